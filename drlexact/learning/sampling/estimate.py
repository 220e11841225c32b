"""Estimates of regret by simulation, for the built-in strategies and for a user's own agent."""

import math
from concurrent.futures import Executor
from fractions import Fraction
from operator import methodcaller
from typing import Unpack, get_args

import numpy as np
from gmpy2 import mpq

from drlexact.errors import LimitError, not_both
from drlexact.exact.rationals import ZERO, to_fraction
from drlexact.inputs.numbers import Number, count, proportion
from drlexact.learning import defaults
from drlexact.learning.agent.setting import (
    AgentParameters,
    Setting,
    prepare,
    prepare_without_belief,
    prior_chances,
)
from drlexact.learning.chain.delegated_model import reward_span
from drlexact.learning.chain.delegation_bound import delegation_bound
from drlexact.learning.chain.future_bounds import FutureBounds, Unsettled
from drlexact.learning.chain.strategies import Baseline, Strategy, StrategyName
from drlexact.learning.chain.work import Budget, allowed_work
from drlexact.learning.regret.narrowing import highest_count
from drlexact.learning.sampling.built_in import StrategySampler
from drlexact.learning.sampling.confidence import RunTally
from drlexact.learning.sampling.own_agent import AgentSource, OwnSampler, is_reference
from drlexact.learning.sampling.results import Estimate, Interval, Ranking
from drlexact.learning.sampling.rounds import simulate_rounds
from drlexact.model.hypotheses import HypothesisClass

MAX_HORIZON = 10**9
_LEAST_RATE = Fraction(1, 10**100)  # for the precision, and for one minus the confidence
_QUANTILES = {"50%": Fraction(1, 2), "90%": Fraction(9, 10), "99%": Fraction(99, 100)}
_LEAST_STEPS, _MOST_STEPS = 2000, 20_000  # of a run, unless a horizon is given


def estimate(
    hypotheses: HypothesisClass | Setting,
    *,
    agent: AgentSource | None = None,
    baseline: Baseline = None,
    confidence: Number = defaults.CONFIDENCE,
    precision: Number = defaults.PRECISION,
    seed: int = 0,
    horizon: Number | None = None,
    effort: Number = 1,
    max_delegations: Number | None = None,
    executor: Executor | None = None,
    **parameters: Unpack[AgentParameters],
) -> Estimate:
    """Estimate regret, delegations and the chances of going wrong, by simulation.

    The result is statistical. Runs are added until the regret is known to `precision` or the
    budget of work ends. Each interval holds at `confidence` for that finite number of runs, even
    if a rare trap carries most of the regret.

    Args:
        hypotheses: The class, or a prepared setting.
        agent: Your own agent, in place of the reference one: an object with `act` and `observe`,
            as `Agent` has. It is copied for each run, and the random generators in the copy are
            seeded anew. Or give a class or function that makes one, with or without a `seed`.
        baseline: A built-in strategy or a stationary policy, as for `regret`.
        confidence: The probability with which each interval contains its true value.
        precision: The half-width wanted of the regret's interval, over the estimate.
        seed: The same seed gives the same result, unless the clock stops a slow agent.
        horizon: Count delegations, traps and discards only in this many steps. Your own agent
            always has one: by default, enough steps for the discount to make the rest negligible.
        effort: How many times the default work is allowed. That takes up to about half a minute,
            and the runs of your own agent are stopped after that time.
        max_delegations: The highest K for which Pr[D > K] is given; by default 4.
        executor: Shares out the runs; see `workers`. The result does not depend on it.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        The estimates with their intervals.

    >>> from drlexact import load_class
    >>> result = estimate(load_class("example:two_doors_class"), baseline="never-delegate")
    >>> result.statistical, Fraction(9, 20) in result.mean_regret
    (True, True)
    """
    if agent is not None and baseline is not None:
        raise not_both("agent", "baseline")
    if agent is not None and not is_reference(agent):
        hypotheses, parameters = prepare_without_belief(hypotheses, "your agent", **parameters), {}
    strategy = Strategy.of(hypotheses, baseline, **parameters)
    setting = strategy.setting
    level, aim = proportion("confidence", confidence), proportion("precision", precision)
    if min(1 - level, aim) < _LEAST_RATE:
        raise LimitError("the precision, and one minus the confidence, must be at least 1e-100")
    given = None if horizon is None else count("horizon", horizon, 1)
    if given and given > MAX_HORIZON:
        raise LimitError(f"the horizon is limited to {MAX_HORIZON:,} steps")
    counts, work = range(highest_count(max_delegations) + 1), Budget(allowed_work(effort))
    seed, steps = count("seed", seed), given or _discount_horizon(setting, aim)
    sampler: StrategySampler | OwnSampler
    if agent is None:
        steps = given or max(steps, _LEAST_STEPS)
        sampler = StrategySampler(strategy, steps, given, seed, work.limit)
        worlds = sampler.worlds
    else:
        sampler, worlds = OwnSampler(setting, agent, steps, given, seed, work.limit), []
    prior = prior_chances(setting.hypotheses)
    digits = math.ceil(-math.log10(aim)) + 2
    tally = RunTally(sampler.highest, reward_span(setting.hypotheses), float(1 - level), digits)
    known = None if _is_unsettled(worlds, Unsettled.REGRET) else _known_regret(worlds, prior)
    # The margin makes up for rounding the interval outward.
    target = math.inf if known else 0.97 * float(aim)
    simulate_rounds(sampler, np.array(prior, dtype=float), tally, target, work, executor)
    regret, none = known or tally.regret(), Interval(Fraction(0), Fraction(0), Fraction(0))
    events = Unsettled.DELEGATION, Unsettled.TRAP, Unsettled.DISCARD
    delegates, traps, discards = (_is_unsettled(worlds, event) for event in events)
    delegations = none
    if delegates:
        to_come = ZERO if sampler.horizon else _delegations_to_come(worlds)
        delegations = tally.delegations(sampler.horizon or sampler.steps, to_come)
    discarded = tally.chance(lambda runs: runs.discard) if discards else none
    return Estimate(
        statistical=True,
        confidence=level,
        runs=tally.runs,
        seed=seed,
        strategy=strategy.name if agent is None else "own",
        horizon=sampler.horizon,
        mean_regret=regret,
        mean_expected_delegations=delegations,
        delegation_quantiles={
            name: tally.quantile(share) if delegates else none for name, share in _QUANTILES.items()
        },
        mean_delegations_exceed={
            k: tally.chance(methodcaller("exceeding", k)) if delegates else none for k in counts
        },
        mean_truth_discarded=discarded if agent is None else None,
        mean_trap_action=tally.chance(lambda runs: runs.trap) if traps else none,
        within_precision=regret.upper - regret.lower <= 2 * aim * regret.estimate,
        setting=setting,
    )


def _is_unsettled(worlds: list[FutureBounds], flag: Unsettled) -> bool:
    """Whether runs must find this out. Of a user's agent, which has no worlds, nothing is known."""
    return not worlds or any(w.at_start.flags[w.model.view.start] & flag for w in worlds)


def _known_regret(worlds: list[FutureBounds], prior: list[Fraction]) -> Interval:
    regrets = (w.span * to_fraction(w.at_start.lower[w.model.view.start]) for w in worlds)
    mean = sum((chance * regret for chance, regret in zip(prior, regrets)), Fraction(0))
    return Interval(mean, mean, mean)


def _delegations_to_come(worlds: list[FutureBounds]) -> mpq | None:
    """A bound on the expected delegations after any step, if one is proved."""
    highest = ZERO
    for world in worlds:
        if (bound := delegation_bound(world)) is None:
            return None
        highest = max(highest, bound)
    return highest


def compare(
    hypotheses: HypothesisClass | Setting,
    agent: AgentSource | None = None,
    *,
    confidence: Number = defaults.CONFIDENCE,
    precision: Number = defaults.PRECISION,
    seed: int = 0,
    horizon: Number | None = None,
    effort: Number = 1,
    executor: Executor | None = None,
    **parameters: Unpack[AgentParameters],
) -> Ranking:
    """Estimate your own agent beside the reference agent and the baselines, on one horizon.

    Args:
        hypotheses: The class, or a prepared setting.
        agent: Your own agent, as for `estimate`. Without one, the others are compared.
        confidence, precision, seed, horizon, effort, executor: As for `estimate`, and for each
            strategy.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        The statistical figures of each strategy.

    >>> from drlexact import load_class
    >>> class Stubborn:
    ...     def act(self): return "a"
    ...     def observe(self, next_state, advisor_action): pass
    >>> result = compare(load_class("example:two_doors_class"), Stubborn(), effort="0.05")
    >>> result.estimates["own"].mean_regret.lower > result.estimates["agent"].mean_regret.upper
    True
    """
    setting = prepare(hypotheses, **parameters)
    if horizon is None:
        horizon = _discount_horizon(setting, proportion("precision", precision))
    estimates = {}
    for name in ("own", *get_args(StrategyName))[agent is None :]:
        estimates[name] = estimate(
            setting,
            agent=agent if name == "own" else None,
            baseline=None if name == "own" else name,
            confidence=confidence,
            precision=precision,
            seed=seed,
            horizon=horizon,
            effort=effort,
            executor=executor,
        )
    return Ranking(True, estimates)


def _discount_horizon(setting: Setting, precision: Fraction) -> int:
    """The steps after which the discount is a small part of the precision, within a limit."""
    steps = Fraction(math.log(500 / max(precision, _LEAST_RATE))) / (1 - setting.require_gamma())
    return min(math.ceil(steps), _MOST_STEPS)
