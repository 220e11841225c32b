"""The regret of the agent or of a baseline, under each hypothesis and on average."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeVar, Unpack

from drlexact.errors import CommandName, Message, Option
from drlexact.exact.enclosure import Enclosure
from drlexact.inputs.numbers import Number
from drlexact.learning import defaults
from drlexact.learning.agent.setting import AgentParameters, AgentResult, Setting, prior_chances
from drlexact.learning.chain.strategies import Baseline, Strategy
from drlexact.learning.regret.narrowing import Request, improving_figures, request_for
from drlexact.learning.regret.one_hypothesis import Figure, Performance
from drlexact.model.hypotheses import HypothesisClass
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Result

Outcome = TypeVar("Outcome", bound=Result)
INTERRUPTED = "It was interrupted: the enclosures are true, and as narrow as they got."
_WIDE = Fraction(1, 10)  # At this relative width, an estimate is likely to say more.
_COLUMNS = {
    "regret": "regret",
    "expected_delegations": "delegations",
    "truth_discarded": "Pr[truth discarded]",
    "trap_action": "Pr[trap action]",
}


@dataclass(frozen=True, repr=False, eq=False)
class Regret(AgentResult):
    """Proved figures of one strategy. A figure is exact if the ends of its enclosure are equal.

    Means are over the hypotheses, weighted by the prior. A figure that was not asked for is None.

    Attributes:
        strategy: `"agent"`, the name of a baseline, or `"policy"`.
        mean_regret: The mean of the regret of equation (11).
        mean_expected_delegations: The mean expected number of delegations.
        mean_delegations_exceed: For each K, the mean probability of more than K delegations.
        mean_truth_discarded: The mean probability that the truth is ever discarded.
        mean_trap_action: The mean probability that a trap action is ever taken.
        within_width: Whether every enclosure is as narrow as was asked. All are true either way.
        hypotheses: The figures under each hypothesis.
        setting: The class and the parameters.
    """

    strategy: str
    mean_regret: Enclosure
    mean_expected_delegations: Enclosure | None
    mean_delegations_exceed: Mapping[int, Enclosure] | None
    mean_truth_discarded: Enclosure | None
    mean_trap_action: Enclosure | None
    within_width: bool
    hypotheses: Mapping[str, Performance]
    setting: Setting
    _width: Fraction
    _was_interrupted: bool = False

    def _summary(self) -> list[str]:
        lines = [f"Mean regret{of_strategy(self.strategy)}: {self.mean_regret}."]
        lines += self.setting.summary()
        if tail := self.mean_delegations_exceed:
            first = (f"K={k}: {chance.brief()}" for k, chance in list(tail.items())[:5])
            lines.append(f"Mean Pr[D > K]: {', '.join(first)}")
        if self._was_interrupted:
            return [*lines, INTERRUPTED]
        if self.within_width:
            return lines
        parts = self.hypotheses.values()
        counts = [part.expected_delegations for part in parts if part.expected_delegations]
        if any(math.inf == count.upper != count.lower for count in counts):
            lines.append("No upper bound on the expected number of delegations is proved.")
        others = (
            getattr(p, key) for p in parts for key in _COLUMNS if key != "expected_delegations"
        )
        tails = (chance for part in parts for chance in (part.delegations_exceed or {}).values())
        if any(figure and figure.width > self._width for figure in (*others, *tails)):
            ending = "The budget ended first: the enclosures are true, but wider than asked. "
            lines.append(Message(ending, "Raise ", Option("effort"), " to narrow them."))
        elif any(self._width < count.width < math.inf for count in counts):
            ending = "Only the expected delegations are wider than asked; their enclosure is true. "
            lines.append(Message(ending, "A smaller ", Option("width"), " may narrow it."))
        if self.mean_regret.width > _WIDE * self.mean_regret.upper > self._width:
            ending = "For a narrower figure that is statistical, use "
            lines.append(Message(ending, CommandName("estimate"), "."))
        return lines

    def tables(self) -> list[ResultTable]:
        keys = [key for key in _COLUMNS if getattr(self, f"mean_{key}") is not None]

        def rows() -> Iterator[tuple[str, ...]]:
            for name, part in self.hypotheses.items():
                yield name, *(getattr(part, key).brief() for key in keys)

        header = ("truth", *map(_COLUMNS.__getitem__, keys))
        return [ResultTable("By hypothesis", header, rows, len(self.hypotheses))]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `regret` or `sweep`.

    Attributes:
        result: The `Regret` or the `Sweep`, as far as it was proved by then.
    """

    def __init__(self, result: Result) -> None:
        super().__init__(result.summary()[0])
        self.result = result


def of_strategy(name: str) -> str:
    """The words after "Mean regret" that say whose it is."""
    named = {"agent": "", "imaginary": " of the imaginary agent", "own": " of your agent"}
    return named.get(name, f" of the baseline {name}")


def regret(
    hypotheses: HypothesisClass | Setting,
    *,
    baseline: Baseline = None,
    width: Number = defaults.REGRET_WIDTH,
    budget: Number | None = None,
    effort: Number = 1,
    only: Iterable[Figure] | str | None = None,
    max_delegations: Number | None = None,
    executor: Executor | None = None,
    **parameters: Unpack[AgentParameters],
) -> Regret:
    """Prove the agent's regret, its delegations, and its chances of going wrong.

    The regret under a hypothesis is its optimal value at γ less the agent's. Figures are exact
    rationals where the agent's chain is finite and small enough, and enclosures otherwise. The work
    is limited, by default to about half a minute; the enclosures then may be wider than `width`.

    Args:
        hypotheses: The class, or a prepared setting.
        baseline: What to evaluate in place of the reference agent: `"never-delegate"`,
            `"always-delegate"`, `"imaginary"`, or a stationary policy.
        width: The widest enclosure wanted.
        budget: How many nodes to expand for each hypothesis at most, in place of the limit on work.
        effort: How many times the default work is allowed.
        only: The figures to compute beside the regret, by their names in `Performance`.
        max_delegations: The highest K for which Pr[D > K] is given; by default 4.
        executor: Shares out the hypotheses; see `workers`. The result does not depend on it.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        The figures under each hypothesis, and their means.

    Raises:
        Interrupted: On Ctrl-C. This kind of `KeyboardInterrupt` holds the regret so far.

    >>> from drlexact import load_class
    >>> regret(load_class("example:two_doors_class"), baseline="never-delegate").mean_regret
    9/20
    """
    strategy = Strategy.of(hypotheses, baseline, **parameters)
    count = len(strategy.setting.hypotheses)
    request = request_for(count, width, budget, effort, only, max_delegations)
    return proved([strategy], request, executor, lambda points: points[0])


def proved(
    strategies: list[Strategy],
    request: Request,
    executor: Executor | None,
    assembled: Callable[[list[Regret]], Outcome],
) -> Outcome:
    """The result that `assembled` makes of the figures of some strategies on one class."""
    found: list[list[Performance]] = []
    try:
        for improved in improving_figures(strategies, request, executor):
            found = improved
    except KeyboardInterrupt:
        if not found:
            raise
        points = (_combined(*point, request) for point in zip(strategies, found))
        so_far = assembled([replace(point, _was_interrupted=True) for point in points])
        raise Interrupted(so_far) from None
    return assembled([_combined(*point, request) for point in zip(strategies, found)])


def _combined(strategy: Strategy, parts: list[Performance], request: Request) -> Regret:
    setting = strategy.setting
    prior = prior_chances(setting.hypotheses)

    def mean(key: str) -> Any:
        figures = [getattr(part, key) for part in parts]
        if any(figure is None for figure in figures):
            return None
        if isinstance(figures[0], Enclosure):
            return Enclosure.mean(figures, prior)
        return {k: Enclosure.mean([tail[k] for tail in figures], prior) for k in figures[0]}

    return Regret(
        strategy=strategy.name,
        mean_regret=mean("regret"),
        mean_expected_delegations=mean("expected_delegations"),
        mean_delegations_exceed=mean("delegations_exceed"),
        mean_truth_discarded=mean("truth_discarded"),
        mean_trap_action=mean("trap_action"),
        within_width=all(part.within_width for part in parts),
        hypotheses=dict(zip(setting.hypotheses, parts)),
        setting=setting,
        _width=request.width,
    )
