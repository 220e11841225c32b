"""A shield as plain data, from which a program in any language can run it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from gmpy2 import mpq

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import over_common_denominator
from drlexact.model.timetable import clock_name
from drlexact.model.view import RowView
from drlexact.results.result import plain
from drlexact.safety.shield_account import Cost
from drlexact.safety.shield_losses import Losses

FORMAT = "drlexact-shield"
_UNITS = 10**9  # A budget is this many units, so that 32-bit integers hold every amount.
_BUDGET_RULE = (
    "When an episode starts, set the balance of each account to `budget`.",
    "Allow an action only if, in every account, its entry in `losses` is at most the balance.",
    "If no action is allowed, which can happen only with several accounts, stop.",
    "When an action is taken, subtract that entry from the balance of each account.",
    "Without exact fractions, use the integers `budget_units` and `loss_units` in their place. "
    "They are rounded so that the guarantee holds.",
)
_CLOCK_RULE = (
    "When an episode starts, set the clock to `clock.start`.",
    "In each account, use the last of the `tables` whose `from` is at most the clock.",
    "After each move, subtract its entry in `clock.costs`, which may be by next state. The run is "
    "over once the clock is below `clock.least`.",
)


def budget_units(budget: mpq) -> int:
    return _UNITS if budget else 0


def rule(view: RowView) -> list[str]:
    return [*_BUDGET_RULE, *(_CLOCK_RULE if view.objective.deadline else ())]


def clock_data(view: RowView, costs: Sequence[Cost]) -> dict[str, Any] | None:
    """The clock in whole ticks. Its start is rounded down, which changes no comparison."""
    if not (deadline := view.objective.deadline):
        return None
    ticks = ticks_per_unit(costs)

    def in_ticks(row: int) -> int | dict[str, int]:
        if not isinstance(cost := costs[row], dict):
            return int(cost * ticks)
        return {view.states[target]: int(own * ticks) for target, own in cost.items()}

    return {
        "counts": clock_name(deadline),
        "ticks_per_unit": ticks,
        "start": math.floor(deadline.allowance * ticks),
        "least": int(deadline.structure is None),
        "costs": {state: dict(own) for state, own in view.by_action(in_ticks).items()},
    }


def ticks_per_unit(costs: Sequence[Cost]) -> int:
    each = (own for cost in costs for own in (cost.values() if isinstance(cost, dict) else [cost]))
    return int(over_common_denominator(set(each))[1])


def loss_tables(view: RowView, losses: Losses, budget: mpq, ticks: int) -> list[dict[str, Any]]:
    """For each phase of the clock, the losses as fractions and as units of the budget."""

    def units(loss: mpq) -> int:
        """Rounded up. All that can never fit are one unit too many."""
        if loss > budget:
            return budget_units(budget) + 1
        return _rounded_up(loss * _UNITS / budget) if loss else 0

    def by_action(amounts: Pooled, convert: Callable[[mpq], object]) -> dict[str, Any]:
        values, codes = list(map(convert, amounts.values)), amounts.codes.tolist()
        return view.by_action(lambda row: values[codes[row]]).to_json()

    return [
        {
            "from": _rounded_up(left * ticks),
            "losses": by_action(amounts, plain),
            "loss_units": by_action(amounts, units),
        }
        for left, amounts in losses.phases
    ]


def _rounded_up(amount: mpq) -> int:
    return -int(-amount // 1)
