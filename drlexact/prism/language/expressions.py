"""Expressions over a model's variables, with their types checked and their constants folded.

Equal expressions are one object, so what several guards have in common is evaluated once.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal
from weakref import WeakValueDictionary

from gmpy2 import mpq

from drlexact.errors import InputError, LimitError
from drlexact.inputs.syntax import ASSOCIATIVE, MAX_DEPTH, too_deep
from drlexact.prism.language.arithmetic import COMPARISONS, Value, is_irrational, operate

Kind = Literal["bool", "number", "array"]
_MAX_MAGNITUDE = 2**62
_MAX_MERGED = 1000  # Merging longer lists of operands would take quadratic time.
_NOUNS = {"bool": "true or false", "number": "a number", "array": "an array"}
_known: WeakValueDictionary[tuple[object, ...], "Expression"] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Expression:
    """An operator with its operands; or a "value", a "variable", or a "fault" with its cause.

    The operands of "?" are conditions and values in turn, and last the value where none holds.
    """

    symbol: str
    kind: Kind
    operands: tuple["Expression", ...]
    value: Value
    magnitude: int | None  # a bound on the value, if it is sure to be an integer that fits a word
    can_fail: bool  # whether it may have no value in some state, as 1/x has none at x=0
    variables: frozenset[str]
    depth: int
    size: int  # the number of nodes, if it were written out

    @property
    def is_constant(self) -> bool:
        return self.symbol == "value"

    @property
    def is_word(self) -> bool:
        """Whether its values are sure to be truth values, or integers that fit a word."""
        return self.kind == "bool" or self.magnitude is not None

    def expect(self, kind: Kind) -> "Expression":
        if self.kind != kind:
            raise InputError(f"expected {_NOUNS[kind]}, found {_NOUNS[self.kind]}")
        return self


@contextmanager
def nesting_limited() -> Iterator[None]:
    """Report a stack overflow, as from a long chain of formulas, as too much nesting."""
    try:
        yield
    except RecursionError:
        raise too_deep() from None


def _node(
    symbol: str,
    kind: Kind,
    operands: Sequence[Expression] = (),
    value: Value = None,
    magnitude: int | None = None,
) -> Expression:
    identity = id(value) if is_irrational(value) else value  # An enclosure has no hash.
    key = symbol, kind, type(value), identity, magnitude, *operands
    if (found := _known.get(key)) is None:
        if (depth := 1 + max((operand.depth for operand in operands), default=0)) > MAX_DEPTH:
            raise too_deep()
        is_plain = symbol in ("value", "variable") or kind == "bool" or magnitude is not None
        found = _known[key] = Expression(
            symbol,
            kind,
            tuple(operands),
            value,
            magnitude,
            can_fail=symbol == "fault" or not is_plain or any(o.can_fail for o in operands),
            variables=frozenset([value] if symbol == "variable" else ()).union(
                *(operand.variables for operand in operands)
            ),
            depth=depth,
            size=1 + sum(operand.size for operand in operands),
        )
    return found


def constant(value: Value) -> Expression:
    if isinstance(value, bool):
        return _node("value", "bool", value=value)
    value = mpq(value) if isinstance(value, int) else value
    is_word = isinstance(value, mpq) and value.denominator == 1 and abs(value) < _MAX_MAGNITUDE
    return _node("value", "number", value=value, magnitude=abs(int(value)) if is_word else None)


TRUE, FALSE, ZERO, ONE = map(constant, (True, False, 0, 1))


def variable(name: str, kind: Kind, magnitude: int | None = None) -> Expression:
    return _node("variable", kind, value=name, magnitude=magnitude)


def fault(cause: str, kind: Kind) -> Expression:
    """An expression that is an error, but only in a state where its value is needed."""
    return _node("fault", kind, value=cause)


def array(elements: Sequence[Expression]) -> Expression:
    return _node("array", "array", elements)


def apply(symbol: str, *operands: Expression) -> Expression:
    """The expression for an operator and its operands."""
    if symbol == "?":
        return _cases(operands)
    is_logical = symbol in ("!", "&", "|") or (symbol in ("=", "!=") and operands[0].kind == "bool")
    for operand in operands:
        if operand.kind != (needed := "bool" if is_logical else "number"):
            name = "-" if symbol == "neg" else symbol
            raise InputError(f"'{name}' needs {_NOUNS[needed]}, not {_NOUNS[operand.kind]}")
    if symbol in ASSOCIATIVE:
        operands = tuple(part for operand in operands for part in _merged(symbol, operand))
    if symbol in ("&", "|"):
        return _junction(symbol, operands)
    if symbol in ASSOCIATIVE and len(operands) < 2:
        return operands[0] if operands else ZERO
    kind: Kind = "bool" if is_logical or symbol in COMPARISONS else "number"
    if all(operand.is_constant for operand in operands):
        try:
            return constant(operate(symbol, [operand.value for operand in operands]))
        except LimitError:
            raise
        except InputError as error:
            return fault(str(error), kind)
    return _node(symbol, kind, operands, magnitude=_magnitude(symbol, operands))


def _merged(symbol: str, operand: Expression) -> Sequence[Expression]:
    is_same = operand.symbol == symbol and len(operand.operands) < _MAX_MERGED
    return operand.operands if is_same else (operand,)


def _junction(symbol: str, operands: Sequence[Expression]) -> Expression:
    neutral = symbol == "&"
    if any(operand.is_constant and operand.value != neutral for operand in operands):
        return constant(not neutral)
    kept = [operand for operand in dict.fromkeys(operands) if not operand.is_constant]
    if len(kept) < 2:
        return kept[0] if kept else constant(neutral)
    return _node(symbol, "bool", kept)


def _cases(operands: Sequence[Expression]) -> Expression:
    kept: list[Expression] = []
    last = operands[-1]
    for condition, value in zip(operands[:-1:2], operands[1::2]):
        value.expect(last.kind)
        if not condition.expect("bool").is_constant:
            kept += [condition, value]
        elif condition.value:
            last = value
            break
    if not kept:
        return last
    kept += _merged("?", last)
    values = [*kept[1::2], kept[-1]]
    if last.kind == "array":
        if len({len(value.operands) for value in values}) > 1:
            raise InputError("arrays whose length varies cannot be read")
        return array(
            [
                _cases([part.operands[i] if part.kind == "array" else part for part in kept])
                for i in range(len(last.operands))
            ]
        )
    return _node("?", last.kind, kept, magnitude=_magnitude("max", values))


def _magnitude(symbol: str, operands: Sequence[Expression]) -> int | None:
    bounds = [operand.magnitude for operand in operands if operand.magnitude is not None]
    if len(bounds) < len(operands):
        return None
    if symbol in ("+", "*"):
        # A factor counts as at least 1, so that the bound also covers the partial products.
        bound = sum(bounds) if symbol == "+" else math.prod(max(b, 1) for b in bounds)
        return bound if bound < _MAX_MAGNITUDE else None
    if symbol == "mod" and operands[1].is_constant and operands[1].value > 0:
        return bounds[1]
    return max(bounds) if symbol in ("neg", "min", "max") else None


def substituted(expression: Expression, values: Mapping[str, Expression]) -> Expression:
    """The expression with some of its variables replaced."""
    if values.keys().isdisjoint(expression.variables):
        return expression
    done: dict[Expression, Expression] = {}

    def visit(node: Expression) -> Expression:
        if values.keys().isdisjoint(node.variables):
            return node
        if node.symbol == "variable":
            return values[node.value]
        if node not in done:
            operands = list(map(visit, node.operands))
            done[node] = (
                array(operands) if node.symbol == "array" else apply(node.symbol, *operands)
            )
        return done[node]

    return visit(expression)


def value_of(expression: Expression) -> Value:
    """The value of an expression that must be the same in every state."""
    if expression.is_constant:
        return expression.value
    if expression.variables:
        raise InputError(f"expected a constant, but it depends on {min(expression.variables)}")
    while expression.symbol != "fault" and expression.operands:
        expression = max(expression.operands, key=lambda operand: operand.can_fail)
    raise InputError(expression.value if expression.symbol == "fault" else "expected one value")
