"""The commands that analyse one model."""

import os
from argparse import ArgumentParser, Namespace

import drlexact as dx
from drlexact.cli.arguments import (
    WORKER_FLAGS,
    Commands,
    add_output,
    given_keywords,
    reading,
    refuse_unused_advisor,
)
from drlexact.cli.parametric import add_parameters, ordinary_or_parametric
from drlexact.errors import InputError, quoted
from drlexact.exact.enclosure import DEFAULT_WIDTH
from drlexact.exact.rationals import decimal_text
from drlexact.results.result import Result

_WRITABLE = ("policy", "robust_policy", "safe_actions", "blackwell_actions")


def register(commands: Commands) -> None:
    parser = commands.on_models(
        "analyze", "gain, safe actions and Blackwell optimal actions", _analyze, advised=False
    )
    add = parser.add_argument
    add("--only", metavar="KEY,...", action="append", help="compute only these, such as gain,total")
    add_output(parser, "write an optimal policy as an advisor")
    add("--write", choices=_WRITABLE, help="what -o writes; on a set, the advisor is uniform")
    parser.needs("--write", "-o")
    parser.excludes("-o", *WORKER_FLAGS)

    parser = commands.on_models(
        "traps", "trap actions, their losses, and trap states", _traps, advised=False
    )
    parser.add_argument(
        "--from",
        dest="start",
        metavar="STATE",
        help="compare states with this one, not with the initial state",
    )
    _add_min_loss(parser)

    parser = commands.on_models(
        "sanity", "whether the advisor is ε-sane", _sanity, load=_judged_model
    )
    add = parser.add_argument
    add("--epsilon", metavar="E", help="ε; by default, any above 0")
    add("--reachable-only", action="store_true", help="leave out states that nothing reaches")
    _add_min_loss(parser)
    add("--log", metavar="FILE", help="judge these records or counts, in place of an advisor")
    add("--log-columns", metavar="state=OBS,...", help="what the log calls its columns")
    add("--repair", action="store_true", help="write the nearest ε-sane advisor to the -o file")
    add("--margin", metavar="M", help="how far above ε a repair puts an optimal action")
    add_output(parser, "where the repaired advisor goes")
    parser.needs("--repair", "-o")
    for flag in ("-o", "--margin"):
        parser.needs(flag, "--repair")
    parser.needs("--log-columns", "--log")
    parser.excludes("--log", "--advisor", "--repair", *WORKER_FLAGS)
    parser.excludes("-o", *WORKER_FLAGS)

    about = "for a log: which state-action pairs to sample next"
    commands.on_models("collect", about, _collect, advised=False)

    about = "how likely a policy is to go wrong, and what that costs"
    add = commands.on_models("risk", about, _risk).add_argument
    add("--policy", metavar="FILE", help="the policy to follow; by default, the advisor")
    add(
        "--bad",
        metavar="COND",
        action="append",
        help="give the probability of reaching COND",
    )
    add("--horizon", metavar="H", help="with --bad: within this many steps")

    parser = commands.on_models(
        "values", "V and Q at one γ, as a series, or as functions of γ", _values
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--gamma", metavar="G", help="at this rational γ in [0, 1)")
    add("--laurent", metavar="K", help="as a series, up to (1−γ)^K")
    add("--symbolic", action="store_true", help="as rational functions, piece by piece")
    add = parser.add_argument
    add("--policy", metavar="FILE|advisor", help="what this policy earns, in place of the best")
    add("--latex", nargs="?", const="", metavar="STATE", help="with --symbolic: print V in LaTeX")
    parser.needs("--latex", "--symbolic")
    parser.needs("--advisor", "--policy")
    for flag in ("--symbolic", "--laurent"):
        parser.excludes(flag, "--policy")

    add = commands.on_models(
        "threshold", "the Blackwell threshold γ_M, and t_M(γ)", _threshold, advised=False
    ).add_argument
    add("--gamma", metavar="G", help="also give t_M(G)")
    add(
        "--width",
        metavar="W",
        help=f"the greatest width of an enclosure (default: {decimal_text(DEFAULT_WIDTH)})",
    )

    about = "why an action is a trap, merely safe, or optimal"
    parser = commands.on_models(
        "explain", about, _explain, many=False, advised=False, load=ordinary_or_parametric
    )
    add_parameters(parser)
    add = parser.add_argument
    add("state", metavar="STATE", help="the name of a state")
    add("action", metavar="ACTION", help="one of its actions")


def _add_min_loss(parser: ArgumentParser) -> None:
    parser.add_argument("--min-loss", metavar="D", help="count only losses above D")


def _require_writable_advisor(options: Namespace) -> None:
    from drlexact.files.replacing import require_writable

    require_writable(options.output, "advisor", force=options.force)


def _analyze(mdp: "dx.MDP", options: Namespace) -> Result:
    analysis = dx.analyze(mdp, only=options.only and ",".join(options.only))
    if options.output is not None:
        _require_writable_advisor(options)
        written = getattr(analysis, options.write or "policy")
        if empty := next((state for state, choice in written.items() if not choice), None):
            raise InputError(
                f"state {quoted(empty)}: no action is proved safe at this precision; "
                "--write robust_policy writes the policy with the best worst case"
            )
        dx.save(written, options.output, force=options.force)
    return analysis


def _traps(mdp: "dx.MDP", options: Namespace) -> Result:
    return dx.traps(mdp, **given_keywords(options, "start", "min_loss"))


def _collect(mdp: "dx.MDP", options: Namespace) -> Result:
    return dx.collect(mdp)


def _judged_model(name: str, options: Namespace) -> "dx.MDP":
    """With --log, the confidence is that of the log's bounds, and not the model's."""
    keywords = reading(options)
    return dx.load(name, **keywords if options.log is None else keywords | {"confidence": None})


def _sanity(mdp: "dx.MDP", options: Namespace) -> Result:
    settings = given_keywords(options, "epsilon", "reachable_only", "min_loss")
    if options.log is not None:
        settings |= given_keywords(options, "log_columns")
        if options.log_confidence is not None:
            settings["confidence"] = options.log_confidence
        return dx.check_log(mdp, options.log, **settings)
    if not options.repair:
        return dx.check_sanity(mdp, **settings)
    if not (is_in_place := _repairs_in_place(options)):
        _require_writable_advisor(options)
    repaired = dx.repair(mdp, margin=options.margin, **settings)
    write = dx.update_advisor if is_in_place else dx.save
    write(repaired.advisor, options.output, force=options.force)
    return repaired


def _repairs_in_place(options: Namespace) -> bool:
    """Whether the output is the file of the one model, whose own advisor is being repaired."""
    paths = options.models[0], options.output
    is_own = not (options.advisor or options.hypothesis)
    return is_own and all(map(os.path.exists, paths)) and os.path.samefile(*paths)


def _risk(mdp: "dx.MDP", options: Namespace) -> Result:
    refuse_unused_advisor(options)
    return dx.risk(mdp, options.loaded_policy, bad=options.bad, horizon=options.horizon)


def _values(mdp: "dx.MDP", options: Namespace) -> Result | str:
    if options.latex and options.json:
        raise InputError("--latex STATE has no effect with --json, which has every state's LaTeX")
    if options.policy is not None:
        refuse_unused_advisor(options)
        return dx.evaluate(mdp, options.loaded_policy, options.gamma)
    if options.symbolic:
        pieces = dx.symbolic(mdp)
        return (
            pieces if options.latex is None or options.json else pieces.latex(options.latex or None)
        )
    if options.laurent is not None:
        return dx.laurent(mdp, options.laurent)
    if options.gamma is None:
        raise InputError("give --gamma G, --laurent K, --symbolic or --policy")
    return dx.values(mdp, options.gamma)


def _threshold(mdp: "dx.MDP", options: Namespace) -> Result:
    return dx.threshold(mdp, options.gamma, **given_keywords(options, "width"))


def _explain(model: "dx.MDP | dx.ParametricMDP", options: Namespace) -> Result:
    if isinstance(model, dx.MDP):
        return dx.explain(model, options.state, options.action)
    return dx.explain_range(model, options.state, options.action, vary=options.vary)
