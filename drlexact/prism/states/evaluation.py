"""The exact value of an expression in many states at once.

Truth values, and integers that are sure to fit a word, are NumPy arrays. Every other operation is
done in rationals, once for each different combination of its operands.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.errors import InputError, printable
from drlexact.exact.coded import Coded, compacted, merged, ranked, zipped
from drlexact.exact.rationals import Indices, Mask, first_of
from drlexact.prism.language.arithmetic import COMPARISONS, Value, operation_on
from drlexact.prism.language.expressions import TRUE, ZERO, Expression
from drlexact.prism.language.program import Variable
from drlexact.prism.states.valuations import Valuations

_LONG_SUM = 32
_MAX_KEPT = 1 << 24  # values of subexpressions, which are kept in case they recur
_UNARY: dict[str, Callable[[Any], Any]] = {"!": np.logical_not, "neg": operator.neg}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **COMPARISONS, "&": operator.and_, "|": operator.or_, "+": operator.add, "*": operator.mul,
    "min": np.minimum, "max": np.maximum, "mod": operator.mod,
}  # fmt: skip


def _is_long_sum(expression: Expression) -> bool:
    """Such as a reward structure with an item for each state."""
    return expression.symbol == "+" and len(expression.operands) > _LONG_SUM


class Evaluator:
    """Evaluates expressions in a fixed set of states. An error names a state that causes it."""

    def __init__(self, states: Valuations) -> None:
        self.states, self._size = states, len(states)
        self._arrays: dict[Expression, Any] = {}
        self._coded: dict[Expression, Coded] = {}

    def among(self, positions: Indices) -> "Evaluator":
        """An evaluator for the states at these positions."""
        return Evaluator(self.states.take(positions))

    def error(self, position: int, cause: object) -> InputError:
        return InputError(f"in state {printable(self.states[position])}: ", cause)

    def holds(self, condition: Expression) -> Mask:
        """The states that meet a condition. The array is shared, and must not be changed."""
        if condition.is_constant:
            return np.full(self._size, condition.value)
        return self._array(condition)

    def numbers(self, expression: Expression) -> Coded:
        if expression.is_constant:
            return Coded.repeated(expression.value, self._size)
        if expression not in self._coded:
            if expression.magnitude is None or _is_long_sum(expression):
                self._coded[expression] = self._general(expression)
            else:
                values, codes = ranked(self._array(expression))
                self._coded[expression] = Coded(list(map(mpq, values)), codes)
        return self._coded[expression]

    def stored(
        self, variable: Variable, expression: Expression, positions: Indices
    ) -> NDArray[Any]:
        """What an assignment gives a variable in some of the states. It may be out of range."""
        if expression.variables and not expression.can_fail:
            return self._array(expression)[positions]
        here = self.among(positions)
        if variable.is_bool:
            return here.holds(expression)
        integers = here.mapped(variable.checked, here.numbers(expression))
        return np.array(integers.values)[integers.codes]

    def mapped(self, function: Callable[[Any], Value], column: Coded) -> Coded:
        """The column of results, with one call for each different value."""
        results: list[Value] = []
        try:
            results.extend(map(function, column.values))
        except InputError as error:
            raise self.error(first_of(column.codes == len(results)) or 0, error.message) from None
        return Coded(results, column.codes)

    def _array(self, expression: Expression) -> Any:
        """The values as an array of truth values or words, or as a scalar for a constant."""
        if (found := self._arrays.get(expression)) is None:
            found = self._computed(expression)
            if len(self._arrays) * self._size > _MAX_KEPT:
                self._arrays.clear()
            self._arrays[expression] = found
        return found

    def _computed(self, expression: Expression) -> Any:
        symbol, operands = expression.symbol, expression.operands
        if symbol == "value":
            return expression.value if expression.kind == "bool" else int(expression.value)
        if symbol == "variable":
            return self.states.column(expression.value)
        if symbol in ("&", "|") and expression.can_fail:
            return self._short_circuit(symbol == "&", operands)
        if symbol == "?" and not expression.can_fail:
            result = self._array(operands[-1])
            for condition, value in zip(operands[-3::-2], operands[-2::-2]):
                result = np.where(self._array(condition), self._array(value), result)
            return result
        is_general = symbol in COMPARISONS and not (operands[0].is_word and operands[1].is_word)
        if is_general or symbol in ("?", "fault"):
            found = self._general(expression)
            kind = bool if expression.kind == "bool" else np.int64
            return np.array(list(map(int, found.values)), dtype=kind)[found.codes]
        if symbol in _UNARY:
            return _UNARY[symbol](self._array(operands[0]))
        return reduce(_BINARY[symbol], map(self._array, operands))

    def _short_circuit(self, neutral: bool, operands: Sequence[Expression]) -> Mask:
        """Evaluate an operand that can fail only where the others leave the result open."""
        is_open = np.ones(self._size, dtype=bool)
        for operand in sorted(operands, key=lambda operand: operand.can_fail):
            if not operand.can_fail:
                is_open &= self._array(operand) == neutral
            elif len(positions := is_open.nonzero()[0]):
                is_open[positions] = self.among(positions).holds(operand) == neutral
        return is_open == neutral

    def _general(self, expression: Expression) -> Coded:
        if not self._size:
            return Coded([], np.zeros(0, dtype=np.int64))
        if expression.symbol == "fault":
            raise self.error(0, expression.value)
        if expression.symbol == "?":
            return self._by_cases(expression.operands)
        if _is_long_sum(expression):
            return self._long_sum(expression.operands)
        return self._operated(expression.symbol, list(map(self.numbers, expression.operands)))

    def _operated(self, symbol: str, operands: Sequence[Coded]) -> Coded:
        operation = operation_on(symbol, [value for own in operands for value in own.values])
        results = self.mapped(operation, zipped(operands))
        # Where nearly every state has a value of its own, merging would only take time.
        return results if 2 * len(results.values) > self._size else merged(results)

    def _long_sum(self, terms: Sequence[Expression]) -> Coded:
        """Add a term of the form `condition ? value : 0` only where its condition holds."""
        values, codes = [mpq(0)], np.zeros(self._size, dtype=np.int64)
        for term in terms:
            is_guarded = term.symbol == "?" and term.operands[2:] == (ZERO,)
            condition, value = term.operands[:2] if is_guarded else (TRUE, term)
            if len(positions := self.holds(condition).nonzero()[0]):
                here = self.among(positions)
                so_far = compacted(Coded(values, codes[positions]))
                sums = here._operated("+", [so_far, here.numbers(value)])
                codes[positions] = sums.codes + len(values)
                values += sums.values
        return compacted(Coded(values, codes))

    def _by_cases(self, operands: Sequence[Expression]) -> Coded:
        """Evaluate each case only in the states that come to it."""
        values: list[Value] = []
        codes = np.zeros(self._size, dtype=np.int64)
        rest, left = self, np.arange(self._size)
        for place in range(0, len(operands), 2):
            is_last = place == len(operands) - 1
            holds = np.ones(len(left), dtype=bool) if is_last else rest.holds(operands[place])
            if len(chosen := left[holds]):
                here, value = self.among(chosen), operands[place + (not is_last)]
                is_bool = value.kind == "bool"
                found = Coded(*ranked(here.holds(value) * 1)) if is_bool else here.numbers(value)
                codes[chosen] = found.codes + len(values)
                values += found.values
                if not len(left := left[~holds]):
                    break
                rest = self.among(left)
        return merged(Coded(values, codes))


def holds_in(states: Valuations, condition: Expression) -> Mask:
    """The states that meet a condition, found with little memory however many there are."""
    return np.concatenate([Evaluator(block).holds(condition) for block in states.blocks()])


def numbers_in(states: Valuations, expression: Expression) -> Coded:
    """The value of an expression in each state. A value may be listed more than once."""
    values: list[Value] = []
    codes = []
    for block in states.blocks():
        found = Evaluator(block).numbers(expression)
        codes.append(found.codes + len(values))
        values += found.values
    return Coded(values, np.concatenate(codes))
