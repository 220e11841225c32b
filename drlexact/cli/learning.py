"""The commands that run or evaluate the agent on a hypothesis class.

An option that is left out is not passed on, so every default is the library's.
"""

from argparse import Namespace
from typing import Any

import drlexact as dx
from drlexact.cli.arguments import (
    WORKER_FLAGS,
    Commands,
    add_output,
    agent_parameters,
    given_keywords,
)
from drlexact.cli.parser import Parser
from drlexact.errors import InputError
from drlexact.learning import defaults
from drlexact.parallel import workers
from drlexact.results.result import Result

_SWEPT = ("gamma", "eta", "episode_length")
_SWEEPS = "; lists such as --eta 1/10,1/20 make a sweep"
_OPTIONS = {
    "gamma": ("G", "the discount γ, in place of the class's own"),
    "budget": ("NODES", "limit the nodes of the chain for each hypothesis, in place of --effort"),
    "effort": ("X", "allow X times the work (default: 1, up to about half a minute)"),
    "only": (
        "FIGURE,…",
        "compute only the regret and these: expected_delegations, delegations_exceed, "
        "truth_discarded, trap_action; --only regret is the quickest",
    ),
    "max_delegations": (
        "K",
        "give the probability of more than 0, 1, ..., K delegations "
        f"(default: {defaults.MAX_DELEGATIONS})",
    ),
    "confidence": ("C", f"the confidence of each interval (default: {defaults.CONFIDENCE})"),
    "precision": (
        "P",
        "stop once the regret's interval is within this fraction of the estimate "
        f"(default: {defaults.PRECISION})",
    ),
    "seed": ("S", "the seed of the random draws; the same seed gives the same result"),
    "horizon": ("H", "count delegations, traps and discards only in the first H steps"),
    "delegations": ("K", "allow at most K delegations in a run (default: any number)"),
}
_REGRET = ("budget", "effort", "only", "max_delegations")
_ESTIMATE = ("confidence", "precision", "seed", "horizon", "effort")
_OPTIMUM = ("gamma", "delegations", "effort")
_BOUNDS = ("budget", "effort", "max_delegations", "confidence", "seed")


def register(commands: Commands) -> None:
    parser = commands.on_class("simulate", "run the agent against one hypothesis", _simulate)
    add = parser.add_argument
    add("--truth", metavar="NAME", required=True, help="the true hypothesis")
    add("--steps", metavar="N", required=True, help="the number of steps in a run")
    _add(parser, ("seed",))
    add("--no-beliefs", action="store_true", help="leave the beliefs out of the trace")
    add_output(parser, "write the trace here, as JSON Lines", metavar="TRACE")
    add("--runs", metavar="N", help="make N runs, with the seeds S, S + 1, ...")
    add(
        "--information",
        action="store_true",
        help="give the belief's entropy, and the information gained, at each step",
    )
    parser.needs("--no-beliefs", "-o")
    parser.excludes("--runs", "-o", "--information")
    parser.excludes("--information", "-o")
    for flag in WORKER_FLAGS:
        parser.needs(flag, "--runs")

    parser = commands.on_class(
        "regret", "prove the agent's regret and delegations" + _SWEEPS, _regret
    )
    _add_baselines(parser)
    _add(parser, _REGRET, defaults.REGRET_WIDTH)
    parser.excludes("--budget", "--effort")

    parser = commands.on_class("estimate", "estimate the regret by simulation" + _SWEEPS, _estimate)
    _add_baselines(parser, can_compare=True)
    _add(parser, _ESTIMATE)

    parser = commands.on_class(
        "optimum",
        "enclose the least mean regret that any agent can have; η, T and ε play no part",
        _optimum,
        agent=False,
    )
    _add(parser, _OPTIMUM, defaults.OPTIMUM_WIDTH)
    add = parser.add_argument_group("a run of the best agent").add_argument
    add("--truth", metavar="NAME", help="run it under this hypothesis, and list its delegations")
    add("--steps", metavar="N", help="the number of steps in that run")
    add("--seed", metavar="S", help="the seed of that run")
    parser.needs("--truth", "--steps")
    parser.needs("--steps", "--truth")
    parser.needs("--seed", "--truth")

    parser = commands.on_class("bounds", "check the agent against the paper's bounds", _bounds)
    parser.add_argument(
        "--statistical",
        action="store_true",
        help="estimate the agent's figures by simulation, for a class too large to prove them",
    )
    _add(parser, _BOUNDS, defaults.BOUNDS_WIDTH)
    parser.excludes("--budget", "--effort")


def _add(parser: Parser, names: tuple[str, ...], width: str | None = None) -> None:
    if width:
        about = f"the widest interval wanted around a figure that is not exact (default: {width})"
        parser.add_argument("--width", metavar="W", help=about)
    for name in names:
        metavar, about = _OPTIONS[name]
        parser.add_argument("--" + name.replace("_", "-"), metavar=metavar, help=about)


def _add_baselines(parser: Parser, *, can_compare: bool = False) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    names = "never-delegate, always-delegate or imaginary"
    add("--baseline", metavar="NAME", help=f"evaluate {names} in place of the agent")
    add("--policy", metavar="FILE", help="evaluate this stationary policy in place of the agent")
    if can_compare:
        add("--compare", action="store_true", help="estimate the agent and every baseline")


def _strategy(options: Namespace) -> dict[str, Any]:
    """The agent's parameters, with lists if there is a sweep; and the baseline."""
    keywords = agent_parameters(options) | {"baseline": options.loaded_policy or options.baseline}
    lists = {name: keywords[name].split(",") for name in _SWEPT if "," in (keywords[name] or "")}
    return keywords | lists


def _is_sweep(keywords: dict[str, Any]) -> bool:
    return any(isinstance(keywords[name], list) for name in _SWEPT)


def _simulate(hypotheses: "dx.HypothesisClass", options: Namespace) -> Result:
    run = hypotheses, options.truth, options.steps
    keywords = agent_parameters(options) | given_keywords(options, "seed")
    if options.information:
        return dx.information(*run, **keywords)
    if options.runs is None:
        beliefs = not options.no_beliefs
        return dx.simulate(
            *run, trace=options.output, beliefs=beliefs, force=options.force, **keywords
        )
    with workers(options.jobs, options.scheduler) as executor:
        return dx.simulate_many(*run, options.runs, executor=executor, **keywords)


def _regret(hypotheses: "dx.HypothesisClass", options: Namespace) -> Result:
    keywords = _strategy(options) | given_keywords(options, "width", *_REGRET)
    call = dx.sweep if _is_sweep(keywords) else dx.regret
    try:
        with workers(options.jobs, options.scheduler) as executor:
            return call(hypotheses, executor=executor, **keywords)
    except dx.Interrupted as interruption:
        return interruption.result


def _estimate(hypotheses: "dx.HypothesisClass", options: Namespace) -> Result:
    keywords = _strategy(options) | given_keywords(options, *_ESTIMATE)
    call: Any = dx.sweep_estimates if _is_sweep(keywords) else dx.estimate
    if options.compare:
        if _is_sweep(keywords):
            raise InputError("--compare takes one value of each parameter, not a list")
        call = dx.compare
        del keywords["baseline"]
    with workers(options.jobs, options.scheduler) as executor:
        return call(hypotheses, executor=executor, **keywords)


def _optimum(hypotheses: "dx.HypothesisClass", options: Namespace) -> Result:
    if options.truth is not None:
        hypotheses.position_of(options.truth)  # A misspelt name is refused before the search.
    best = dx.optimum(hypotheses, **given_keywords(options, "width", *_OPTIMUM))
    if options.truth is None:
        return best
    return best.simulate(options.truth, options.steps, **given_keywords(options, "seed"))


def _bounds(hypotheses: "dx.HypothesisClass", options: Namespace) -> Result:
    keywords = agent_parameters(options) | given_keywords(options, "width", "statistical", *_BOUNDS)
    with workers(options.jobs, options.scheduler) as executor:
        return dx.bounds(hypotheses, executor=executor, **keywords)
