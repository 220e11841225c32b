"""Judging a solver of constrained problems: the most value at no more than a given cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from drlexact.errors import located
from drlexact.oracle.referee import Mistake
from drlexact.oracle.reported import Reported
from drlexact.planning.by_state import Total, total_text
from drlexact.results.wording import cell
from drlexact.safety.tradeoff.result import Tradeoff

CONSTRAINED_ANSWERS = ("value", "cost", "policy")


@dataclass(frozen=True)
class Standing:
    """How a policy compares with the best one under a limit on the cost. All of it is exact.

    Attributes:
        feasible: Whether its cost is within the limit.
        cost: Its own cost.
        value: Its own value.
        excess: How far its cost is above the limit, or 0.
        best_value: The best value within the limit; None if no policy keeps the limit.
        gap: How much worse its value is than that. Only an infeasible policy has a negative gap.
    """

    feasible: bool
    cost: Total
    value: Total
    excess: Total
    best_value: Total | None
    gap: Total | None

    def to_json(self) -> dict[str, Any]:
        return {
            key: own if own is None or isinstance(own, bool) else total_text(own)
            for key, own in vars(self).items()
        }

    def __str__(self) -> str:
        limit = "within the limit" if self.feasible else f"{cell(self.excess)} over the limit"
        own = f"The policy has cost {cell(self.cost)}, {limit}, and value {cell(self.value)}"
        if self.gap is None:
            return f"{own}; no policy keeps the limit."
        if not self.gap:
            return f"{own}, which is the optimum."
        side = "short of" if self.gap > 0 else "beyond"
        return f"{own}, {cell(abs(self.gap))} {side} the optimum {cell(self.best_value)}."


def standing_of(best: Tradeoff) -> Standing:
    """That of the policy that was given to `tradeoff`, with a limit."""
    assert best.marked is not None and best.at_most is not None
    (cost, value), gap = best.marked, None
    if best.value is not None:
        gap = Fraction(0) if value == best.value else best.mdp.objective.signed(best.value - value)
    excess = max(cost - best.at_most, Fraction(0))
    return Standing(not excess, cost, value, excess, best.value, gap)


def constrained_mistakes(
    best: Tradeoff, given: Mapping[str, Any], standing: Standing | None, tolerance: Fraction
) -> list[Mistake]:
    """A policy may miss the limit and the optimum by the tolerance, as its numbers may be floats.

    The optimum can often be had at several costs. So a cost is right if it is that of the given
    policy, or without one, if it lies between the least of those and the limit.
    """
    mistakes, limit = [], best.at_most
    assert limit is not None

    def is_near(own: Total, right: Total) -> bool:
        return Reported(own, True).meets(right, tolerance)

    for key in filter(given.__contains__, ("value", "cost")):
        with located(key):
            number = Reported.of(given[key])
        right = best.value if key == "value" else standing.cost if standing else best.cost
        if key == "cost" and not standing and best.cost is not None and number.value > best.cost:
            right = min(number.value, limit)
        if right is None or not number.meets(right, tolerance):
            mistakes.append(Mistake(key, "", str(number), "infeasible" if right is None else right))
    if standing is None:
        return mistakes
    if not standing.feasible and not is_near(standing.cost, limit):
        mistakes.append(
            Mistake("policy", "its cost", cell(standing.cost), f"at most {cell(limit)}")
        )
    if best.value is None:
        if not mistakes:
            mistakes.append(Mistake("policy", "", "given", "infeasible"))
    elif standing.gap and standing.gap > 0 and not is_near(standing.value, best.value):
        mistakes.append(Mistake("policy", "its value", cell(standing.value), best.value))
    return mistakes
