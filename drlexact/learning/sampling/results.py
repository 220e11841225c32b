"""The results of simulation. Each is marked as statistical, and has its confidence."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from drlexact.errors import Message, Option
from drlexact.exact.enclosure import End
from drlexact.exact.rationals import decimal_text, exact_text
from drlexact.learning.agent.setting import AgentResult, Setting
from drlexact.learning.regret.mean_regret import of_strategy
from drlexact.model.mdp import MDP
from drlexact.planning.scope import NominalResult
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import counted


@dataclass(frozen=True, repr=False)
class Interval:
    """A statistical estimate with its confidence interval. Unlike an `Enclosure`, it can miss.

    Attributes:
        estimate: The best guess.
        lower: The lower end of the interval.
        upper: The upper end, which is `math.inf` if the runs cannot bound the figure.
    """

    estimate: Fraction
    lower: Fraction
    upper: End

    def __contains__(self, value: End) -> bool:
        return self.lower <= value <= self.upper

    def __float__(self) -> float:
        return float(self.estimate)

    def scaled(self, factor: Fraction) -> "Interval":
        """Times a positive factor."""
        return Interval(self.estimate * factor, self.lower * factor, self.upper * factor)

    def to_json(self) -> dict[str, str]:
        return {k: "inf" if v == math.inf else exact_text(v) for k, v in vars(self).items()}

    def brief(self) -> str:
        """The estimate, and the interval in brackets."""
        upper = "inf" if isinstance(self.upper, float) else decimal_text(self.upper)
        return f"{decimal_text(self.estimate)} [{decimal_text(self.lower)}, {upper}]"

    __repr__ = brief


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(AgentResult):
    """Statistical figures of one strategy. Each run's true hypothesis is drawn from the prior.

    Attributes:
        statistical: Always True: these figures are not proved.
        confidence: Each interval contains its true value with at least this probability.
        runs: How many runs were made.
        seed: The seed of the runs.
        strategy: `"agent"`, the name of a baseline, `"policy"`, or `"own"` for your own agent.
        horizon: If it is not None, delegations, traps and discards are counted only in this many
            steps. Regret is always that of the endless run.
        mean_regret: The mean regret.
        mean_expected_delegations: The mean number of delegations.
        delegation_quantiles: For `"50%"`, `"90%"` and `"99%"`, the least number of delegations
            that at least this share of runs keeps to.
        mean_delegations_exceed: For each K, the probability of more than K delegations.
        mean_truth_discarded: The probability that the truth is discarded; None for your own agent.
        mean_trap_action: The probability that the agent or the advisor takes a trap action.
        within_precision: Whether the interval of the regret is as narrow as was asked.
        setting: The class and the parameters.
    """

    statistical: Literal[True] = field()
    confidence: Fraction = field()
    runs: int
    seed: int
    strategy: str
    horizon: int | None
    mean_regret: Interval
    mean_expected_delegations: Interval
    delegation_quantiles: Mapping[str, Interval]
    mean_delegations_exceed: Mapping[int, Interval]
    mean_truth_discarded: Interval | None
    mean_trap_action: Interval
    within_precision: bool
    setting: Setting

    def caveat(self) -> str:
        """The sentence that marks these figures as statistical."""
        percent = decimal_text(100 * self.confidence, 20)
        return f"Statistical, not proved: each interval holds with {percent}% confidence."

    def _summary(self) -> list[str]:
        lines = [
            f"Estimated mean regret{of_strategy(self.strategy)}: {self.mean_regret}, "
            f"from {counted(self.runs, 'run')}.",
            self.caveat(),
            *self.setting.summary(),
            *_horizon_line(self.horizon),
        ]
        if not self.within_precision and not self.mean_regret.estimate:
            lines.append("No run had any regret, so there is no precision relative to it.")
        elif not self.within_precision:
            ending = "The interval is wider than asked, as the budget ended or runs were cut off. "
            lines.append(
                Message(ending, "Raise ", Option("effort"), " or ", Option("horizon"), ".")
            )
        return lines

    def tables(self) -> list[ResultTable]:
        figures = {"regret": self.mean_regret, "delegations": self.mean_expected_delegations}
        figures |= {f"{q} quantile of delegations": v for q, v in self.delegation_quantiles.items()}
        if self.mean_truth_discarded:
            figures["Pr[truth discarded]"] = self.mean_truth_discarded
        figures["Pr[trap action]"] = self.mean_trap_action
        rows = [(name, *figure.brief().split(" ", 1)) for name, figure in figures.items()]
        return [ResultTable.of("Estimates", ("figure", "estimate", "interval"), rows)]


def _horizon_line(horizon: int | None) -> list[str]:
    return [f"Events are counted in the first {counted(horizon, 'step')}."] if horizon else []


def _relation(own: Interval, other: Interval) -> str:
    return (
        "below" if own.upper < other.lower else "above" if own.lower > other.upper else "overlaps"
    )


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(NominalResult):
    """Statistical figures of several strategies on one class.

    Attributes:
        statistical: Always True: these figures are not proved.
        estimates: The figures by strategy. Your own agent, if you gave one, is `"own"`.
    """

    statistical: Literal[True] = field()
    estimates: Mapping[str, Estimate]

    def _models(self) -> Iterable[MDP]:
        return next(iter(self.estimates.values()))._models()

    def _summary(self) -> list[str]:
        first = next(iter(self.estimates.values()))
        own, others = first.mean_regret, list(self.estimates.items())[1:]
        verdicts = (f"{_relation(own, other.mean_regret)} {name}" for name, other in others)
        return [
            f"Estimated mean regret{of_strategy(first.strategy)}: {own}; {', '.join(verdicts)}.",
            first.caveat(),
            *first.setting.summary(),
            *_horizon_line(first.horizon),
        ]

    def tables(self) -> list[ResultTable]:
        rows = (
            (name, own.mean_regret, own.mean_expected_delegations, own.mean_trap_action, own.runs)
            for name, own in self.estimates.items()
        )
        header = ("strategy", "mean regret", "delegations", "Pr[trap action]", "runs")
        return [ResultTable.of("By strategy", header, rows)]
