"""From the values in several states to one answer: comparisons and filters."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from gmpy2 import mpq

from drlexact.errors import InputError, Option
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import to_fraction
from drlexact.questions.properties import Inequality

_ORDERS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "=": operator.eq, "!=": operator.ne,
}  # fmt: skip
End: TypeAlias = mpq | float  # The only floats are math.inf and -math.inf.
Value: TypeAlias = End | Enclosure


def ends_of(value: Value) -> tuple[End, End]:
    if not isinstance(value, Enclosure):
        return value, value
    lower, upper = (
        end if isinstance(end, float) else mpq(end) for end in (value.lower, value.upper)
    )
    return lower, upper


def between(lower: End, upper: End) -> Value:
    if lower == upper:
        return lower
    return Enclosure(
        *(end if isinstance(end, float) else to_fraction(end) for end in (lower, upper))
    )


def holds(value: Value, comparison: Inequality) -> bool:
    """The verdict, which must be the same for every number that the value may be."""
    (lower, upper), (symbol, bound) = ends_of(value), comparison
    candidates = [lower, upper, bound] if lower < bound < upper else [lower, upper]
    verdicts = {bool(_ORDERS[symbol](number, bound)) for number in candidates}
    if len(verdicts) > 1:
        raise InputError(f"its value is only known to be {value}, which does not decide it")
    return verdicts.pop()


def combined(function: str, values: Sequence[Value | bool]) -> Value | bool:
    """What the filter `function` makes of the values in its states."""
    match function:
        case "forall":
            return all(values)
        case "exists":
            return any(values)
        case "count":
            return mpq(sum(map(bool, values)))
    if not values:
        raise InputError("its filter holds in no state")
    if function in ("state", "first"):
        if any(value != values[0] for value in values):
            raise InputError(
                f"its value differs among {len(values):,} states; use a filter such as min or "
                "print, or choose an initial state with ",
                Option("initial"),
            )
        return values[0]
    reduction: Any = {"min": min, "max": max, "sum": _sum, "avg": _mean}[function]
    return between(*map(reduction, zip(*map(ends_of, values))))


def _sum(numbers: Sequence[End]) -> End:
    if len(infinite := {number for number in numbers if isinstance(number, float)}) > 1:
        raise InputError("its filter adds ∞ and −∞")
    return infinite.pop() if infinite else sum(numbers, mpq())


def _mean(numbers: Sequence[End]) -> End:
    total = _sum(numbers)
    return total if isinstance(total, float) else total / len(numbers)
