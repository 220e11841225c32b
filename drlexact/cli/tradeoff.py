"""The command that weighs a model's value against a cost."""

from argparse import Namespace

import drlexact as dx
from drlexact.cli.arguments import Commands, add_force, given_keywords, refuse_unused_advisor
from drlexact.cli.parser import Parser
from drlexact.errors import InputError


def register(commands: Commands) -> None:
    about = "the most value that can be had for each risk or cost"
    parser = commands.on_models("tradeoff", about, _tradeoff, many=False)
    add_constraint(parser, "give the best value whose cost is at most C", required=True)
    add = parser.add_argument
    add("--gamma", metavar="G", help="the value and a --cost are those at this γ")
    add("--between", metavar="A,B", help="only the part of the front between these costs")
    add("--corners", metavar="N", help="find at most N corners, and bound the rest")
    add("--policy", metavar="FILE|advisor", help="mark this policy; by default, the advisor")
    add("--plot", metavar="FIGURE", help="draw the front, as .svg or .png")
    add("-o", "--output", metavar="FILE", help="with --at-most: write the best policy")
    add_force(parser)
    parser.needs("-o", "--at-most")
    parser.needs("--force", "-o", "--plot")


def add_constraint(parser: Parser, limit: str, *, required: bool = False) -> None:
    """Add the flags that say what the cost is, and its limit."""
    add = parser.add_mutually_exclusive_group(required=required).add_argument
    about = "the cost is the probability of ever meeting COND"
    add("--bad", metavar="COND", action="append", help=about)
    add(
        "--cost",
        metavar="NAME",
        help="the cost is this reward structure, or 1 a step in this label",
    )
    parser.add_argument("--at-most", metavar="C", help=limit)


def _tradeoff(mdp: "dx.MDP", options: Namespace) -> "dx.Tradeoff":
    from drlexact.files.replacing import require_writable
    from drlexact.model.mdp import advisor_of

    refuse_unused_advisor(options)
    if options.output is not None:
        require_writable(options.output, "advisor", force=options.force)
    if options.plot is not None:
        require_writable(options.plot, "figure", force=options.force)
    is_advised = options.advisor is not None or options.policy == "advisor"
    result = dx.tradeoff(
        mdp,
        between=None if options.between is None else options.between.split(","),
        policy=advisor_of(mdp) if is_advised else options.loaded_policy,
        **given_keywords(options, "bad", "cost", "gamma", "at_most", "corners"),
    )
    is_written = options.output is not None and bool(result)
    if is_written and result.policy is None:
        raise InputError(f"-o has no policy to write. {result.summary()[0]}")
    if options.plot is not None:
        dx.tradeoff_plot(result).save(options.plot, force=options.force)
    if is_written and result.policy is not None:
        dx.save(result.policy, options.output, force=options.force)
    return result
