"""Conditions that only ask whether one variable lies in a range, as most parts of guards do."""

from typing import NamedTuple

from drlexact.prism.language.arithmetic import COMPARISONS
from drlexact.prism.language.expressions import Expression

_FAR = 2**63  # past the range of any variable
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class RangeTest(NamedTuple):
    """Holds if `low <= variable <= high`, or if not when it is negated. True counts as 1."""

    name: str
    low: int
    high: int
    is_negated: bool = False


def range_test(condition: Expression) -> RangeTest | None:
    """The test that a condition such as `x<3`, `0!=x` or `!done` is, if it is one."""
    symbol, operands = condition.symbol, condition.operands
    if symbol == "variable":
        return RangeTest(condition.value, 1, 1)
    if symbol == "!" and (test := range_test(operands[0])):
        return test._replace(is_negated=not test.is_negated)
    if symbol not in COMPARISONS:
        return None
    left, right = operands
    if left.is_constant:
        symbol, left, right = _MIRRORED.get(symbol, symbol), right, left
    if left.symbol != "variable" or not (right.is_constant and right.is_word):
        return None
    bound = int(right.value)
    low = -_FAR if symbol in ("<", "<=") else bound + (symbol == ">")
    high = _FAR if symbol in (">", ">=") else bound - (symbol == "<")
    return RangeTest(left.value, low, high, is_negated=symbol == "!=")


def fixed_values(guard: Expression) -> dict[str, int]:
    """The values that a guard such as `x=3 & !done & y<7` requires of some variables."""
    tests = map(range_test, guard.operands if guard.symbol == "&" else [guard])
    return {t.name: t.low for t in tests if t and t.low == t.high and not t.is_negated}
