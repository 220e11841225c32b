"""The operators of PRISM and JANI on single values, without rounding.

A value is a bool or a rational. An irrational number, such as a root, is held as an enclosure. That
can settle a comparison or a `floor`, but cannot be a probability or a reward. An `UncertainNumber`
is a given interval, or comes from a decimal that may have been rounded. Any other object is an
expression in an open constant, for which only the four basic operations and powers are defined.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial, reduce
from itertools import chain
from typing import Any

import gmpy2
from gmpy2 import mpq

from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, LimitError
from drlexact.exact.rationals import short_text, to_fraction
from drlexact.inputs.syntax import ASSOCIATIVE

Value = Any
_MAX_BITS = 1 << 22
_SHORT_BITS = 1 << 10
_ENCLOSURE_BITS = 512
_PLAIN = {mpq, bool}
_RATIONAL_OPERATORS = ("+", "*", "/", "neg", "pow")
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def is_irrational(value: Value) -> bool:
    return type(value).__name__ == "arb"


def is_symbolic(value: Value) -> bool:
    return not (type(value) in _PLAIN or type(value) is UncertainNumber or is_irrational(value))


def nominal(value: Value) -> Value:
    """What a condition or an update goes by: a decimal as it is written."""
    return value.value if type(value) is UncertainNumber else value


def whole(value: Value) -> int:
    """The value as an integer. Any other number is an error."""
    _refuse_symbols([value := nominal(value)])
    if is_irrational(value) or value.denominator != 1:
        found = "an irrational number" if is_irrational(value) else short_text(value)
        raise InputError(f"expected a whole number, found {found}; round it with floor or ceil")
    return int(value)


def operation_on(symbol: str, values: Sequence[Value]) -> Callable[[Sequence[Value]], Value]:
    """`operate` for operands drawn from `values`, without its checks if those need none."""
    parts = chain(map(gmpy2.numer, values), map(gmpy2.denom, values))
    if set(map(type, values)) == {mpq} and max(map(gmpy2.bit_length, parts)) < _SHORT_BITS:
        return partial(_applied, OPERATIONS, symbol)
    return partial(operate, symbol)


def operate(symbol: str, values: Sequence[Value]) -> Value:
    """The result of one operator. Where it has none, the error says why."""
    if not _PLAIN.issuperset(map(type, values)):
        if UncertainNumber in map(type, values):
            return _on_intervals(symbol, values)
        if any(map(is_irrational, values)):
            _refuse_symbols(values)
            return _enclosed(symbol, values)
        if symbol not in _RATIONAL_OPERATORS:
            _refuse_symbols(values)
        if symbol != "pow":  # GMP would turn a SymPy product into floats.
            values = [value if is_symbolic(value) else to_fraction(value) for value in values]
    result = _applied(OPERATIONS, symbol, values)
    if isinstance(result, mpq) and _bits(result) > _MAX_BITS:
        raise _too_long()
    return result


def _on_intervals(symbol: str, values: Sequence[Value]) -> Value:
    """Arithmetic contains every possible result. Any other operator takes the nominal values."""
    result = operate(symbol, list(map(nominal, values)))
    if type(result) is not mpq or not set(map(type, values)) <= {mpq, UncertainNumber}:
        return result
    first, *others = map(UncertainNumber.of, values)
    if symbol == "neg":
        return -first
    is_monotone = symbol in ("+", "*", "min", "max") or (
        symbol == "/" and others[0].lower * others[0].upper > 0
    )
    if symbol == "pow":
        is_monotone = first.lower >= 0 and type(values[1]) is mpq and values[1].denominator == 1
    if not is_monotone:
        return result
    return reduce(
        lambda left, right: left.combined(OPERATIONS[symbol], right), others, first
    ).plain()


def _applied(
    operations: Mapping[str, Callable[..., Value]], symbol: str, values: Sequence[Value]
) -> Value:
    operation = operations[symbol]
    return reduce(operation, values) if symbol in ASSOCIATIVE else operation(*values)


def _refuse_symbols(values: Sequence[Value]) -> None:
    for value in filter(is_symbolic, values):
        raise InputError(
            f"{value} is left open, so it may only be added, multiplied and divided, "
            "in a probability or a reward"
        )


def _bits(value: mpq) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _too_long() -> LimitError:
    return LimitError(f"a number is longer than the limit of {_MAX_BITS:,} bits")


def _quotient(top: Value, bottom: Value) -> Value:
    if bottom == 0:
        raise InputError("there is a division by zero")
    return top / bottom


def _remainder(value: mpq, divisor: mpq) -> mpq:
    if divisor <= 0:
        raise InputError(f"mod needs a divisor above 0, not {short_text(divisor)}")
    return value % divisor


def _power(base: Value, exponent: Value) -> Value:
    _refuse_symbols([exponent])
    if exponent < 0:
        return operate("/", [mpq(1), _power(base, -exponent)])
    if is_symbolic(base):
        return base ** whole(exponent)
    if base in (0, 1) and exponent:
        return base
    if exponent.denominator > 1:
        if base < 0:
            raise InputError(f"a root of {short_text(base)} is not a real number")
        if exponent.denominator > _bits(base):
            return _enclosed("pow", [base, exponent])
        top, is_top_exact = gmpy2.iroot(base.numerator, exponent.denominator)
        bottom, is_bottom_exact = gmpy2.iroot(base.denominator, exponent.denominator)
        if not (is_top_exact and is_bottom_exact):
            return _enclosed("pow", [base, exponent])
        base = mpq(top, bottom)
    if (_bits(base) - 1) * exponent.numerator > _MAX_BITS:
        raise _too_long()
    return base**exponent.numerator


def _logarithm(value: mpq, base: mpq) -> Value:
    if value <= 0 or base <= 0 or base == 1:
        raise InputError(f"log({short_text(value)}, {short_text(base)}) is not defined")
    enclosure = _enclosed("log", [value, base])
    # If the logarithm is p/q, the base is a q-th power, so q is at most its length in bits.
    nearest = mpq(Fraction(float(enclosure)).limit_denominator(_bits(base)))
    if (_bits(base) - 1) * abs(nearest) <= _bits(value):
        power = _power(base, nearest)
        if not is_irrational(power) and power == value:
            return nearest
    return enclosure


def _enclosed(symbol: str, values: Sequence[Value]) -> Value:
    """The same operators on enclosures. A comparison of enclosures is true only if it is proved."""
    from drlexact.exact.balls import precision

    with precision(_ENCLOSURE_BITS):
        return _on_balls(symbol, values)


def _on_balls(symbol: str, values: Sequence[Value]) -> Value:
    from flint import arb, fmpq

    balls = [
        v if is_irrational(v) else arb(fmpq(int(v.numerator), int(v.denominator))) for v in values
    ]
    if symbol in COMPARISONS:
        if (holds := COMPARISONS[symbol](*balls)) or COMPARISONS[_OPPOSITES[symbol]](*balls):
            return holds
    elif symbol in ("floor", "ceil"):
        if (integer := getattr(balls[0], symbol)().unique_fmpz()) is not None:
            return mpq(int(integer))
    elif symbol != "mod":
        on_balls: dict[str, Callable[..., Value]] = {
            "pow": operator.pow, "log": lambda value, base: value.log() / base.log(),
            "min": arb.min, "max": arb.max,
            "sin": arb.sin, "cos": arb.cos, "π": arb.pi, "e": arb.const_e,
        }  # fmt: skip
        if (ball := _applied(OPERATIONS | on_balls, symbol, balls)).is_finite():
            return mpq(int(ball.unique_fmpz())) if ball.is_integer() else ball
    raise InputError(f"the result of {symbol} on an irrational number cannot be proved")


OPERATIONS: dict[str, Callable[..., Value]] = {
    **COMPARISONS,
    "!": operator.not_,
    "+": operator.add,
    "*": operator.mul,
    "/": _quotient,
    "neg": operator.neg,
    "min": min,
    "max": max,
    "floor": lambda value: mpq(math.floor(value)),
    "ceil": lambda value: mpq(math.ceil(value)),
    "mod": _remainder,
    "pow": _power,
    "log": _logarithm,
    "interval": UncertainNumber.given,
    **{
        name: lambda *values, name=name: _enclosed(name, values)
        for name in ("sin", "cos", "π", "e")
    },
}
