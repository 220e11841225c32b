"""The commands for a model with a parameter."""

from argparse import ArgumentParser, Namespace
from typing import Any

import drlexact as dx
from drlexact.cli.arguments import WORKER_FLAGS, Commands, add_output, load_model, reading
from drlexact.cli.running import Load
from drlexact.errors import InputError, Option

_NOT_PARAMETRIC = (
    "hypothesis",
    "terminal",
    "env_args",
    "columns",
    "axes",
    "confidence",
    "support",
    "reward_range",
)


def register(commands: Commands) -> None:
    about = "for which values of a parameter the advisor is sane, and where the action sets change"
    parser = commands.on_models("regions", about, _regions, load=_parametric)
    add_parameters(parser)
    add = parser.add_argument
    add("--epsilon", metavar="E", help="ε; by default, any above 0")
    add("--reachable-only", action="store_true", help="leave out states that nothing reaches")
    add("--bad", metavar="COND", action="append", help="also the advisor's chance of reaching COND")
    add("--advisor-only", action="store_true", help="only the advisor's gain, which costs far less")
    add_output(parser, "also draw the gains against the parameter, as .svg or .png")
    parser.excludes("--advisor-only", "--epsilon", "--reachable-only", "-o")
    parser.excludes("-o", *WORKER_FLAGS)


def add_parameters(parser: ArgumentParser) -> None:
    """Add the flags that choose a parameter and its range."""
    add = parser.add_argument_group("a parametric model").add_argument
    add("--vary", metavar="NAME", help="the parameter that varies; --constants sets the others")
    add("--range", metavar="p=0:1", action="append", help="an open range, in place of the file's")


def ordinary_or_parametric(name: str, options: Namespace, ordinary: Load = load_model) -> Any:
    """A parametric model if a parameter is left open. The parser needs `add_parameters`."""
    from drlexact.build.parameters import OpenParametersError

    if options.vary is not None or options.range:
        return _parametric(name, options)
    try:
        return ordinary(name, options)
    except OpenParametersError:
        return _parametric(name, options)


def _parametric(name: str, options: Namespace) -> "dx.ParametricMDP":
    keywords = reading(options)
    for option in _NOT_PARAMETRIC:
        if keywords.pop(option, None):
            raise InputError(Option(option), " does not apply to a parametric model")
    return dx.load_parametric(name, ranges=",".join(options.range or ()) or None, **keywords)


def _regions(model: "dx.ParametricMDP", options: Namespace) -> "dx.Regions | dx.AdvisorFunctions":
    if options.advisor_only:
        return dx.advisor_functions(model, vary=options.vary, bad=options.bad)
    if options.output:
        from drlexact.files.replacing import require_writable

        require_writable(options.output, "figure", force=options.force)
    found = dx.regions(
        model,
        epsilon=options.epsilon,
        vary=options.vary,
        reachable_only=options.reachable_only,
        bad=options.bad,
    )
    if options.output:
        dx.region_plot(found).save(options.output, force=options.force)
    return found
