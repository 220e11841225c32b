"""Rational expressions in named parameters, such as `1 - p^2`. They are parsed, and never run."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from drlexact.errors import InputError, LimitError, Option, located, quoted, unknown
from drlexact.inputs.numbers import LONG_DIGITS, parameter
from drlexact.inputs.syntax import NUMBER, Grammar, Syntax, SyntaxParser

Value = TypeVar("Value", bound=Any)
# One step of a stack machine: a number, a parameter's name, an operator, or a whole exponent.
Step = Fraction | str | int

MAX_LENGTH = 20_000
MAX_DEGREE = 500
MAX_DIGITS = 100_000
NAME = re.compile(r"[^\W\d]\w*")
_GRAMMAR = Grammar(
    token=re.compile(
        rf"(?P<skipped>\s+)|(?P<number>{NUMBER})|(?P<name>{NAME.pattern})|(?P<sign>.)"
    ),
    levels=(("+", "-"), ("*", "/"), ("neg", "pos"), ("^",)),
    prefixes={"-": "neg", "+": "pos"},
    synonyms={},
    ambiguous={("^", "^")},
)
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": lambda left, right: left + right,
    "*": lambda left, right: left * right,
}


@dataclass(frozen=True)
class RationalExpression:
    """A parsed expression. It can be evaluated in any field, such as that of the fractions.

    >>> RationalExpression.parse("1 - p^2", ["p"]).evaluate({"p": Fraction(1, 3)}, Fraction)
    Fraction(8, 9)
    """

    steps: tuple[Step, ...]
    text: str = field(compare=False)
    # Each rounded number that was read as a simple fraction, such as "0.3333333333333333 as 1/3".
    readings: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def parse(
        cls, text: str, parameters: Collection[str], *, literal: bool = False
    ) -> "RationalExpression":
        """Read `text`, in which the only names allowed are `parameters`."""
        if len(text) > MAX_LENGTH:
            raise LimitError(f"{quoted(text)} is past the limit of {MAX_LENGTH:,} characters")
        with located(f"in {quoted(text)}"):
            parser = _ArithmeticParser(text.replace("−", "-").replace("**", "^"), _GRAMMAR)
            syntax = parser.expression()
            if parser.peek().kind != "end":
                raise parser.unexpected("+, -, *, / or ^")
            compiler = _StepCompiler(parameters, literal)
            return cls(compiler.steps(syntax), text, tuple(compiler.readings))

    def evaluate(
        self,
        values: Mapping[str, Value],
        constant: Callable[[Fraction], Value],
        divide: Callable[[Value, Value], Value] = lambda top, bottom: top / bottom,
    ) -> Value:
        """The value, given that of each parameter and a way to make one from a fraction."""
        stack: list[Value] = []
        for step in self.steps:
            if isinstance(step, Fraction):
                stack.append(constant(step))
            elif isinstance(step, int):
                stack[-1] = stack[-1] ** step
            elif step == "/" or step in _OPERATORS:
                right = stack.pop()
                stack[-1] = _OPERATORS.get(step, divide)(stack[-1], right)
            else:
                stack.append(values[step])
        return stack[0]

    def __str__(self) -> str:
        return self.text


class _ArithmeticParser(SyntaxParser):
    def operand(self, depth: int) -> Syntax:
        if self.peek().kind == "name" and self.peek(1).text == "(":
            raise InputError(
                f"{quoted(self.peek().text)} is a function here, and an expression can hold only "
                "numbers, parameters, + - * / and whole powers"
            )
        return super().operand(depth)


class _Size(NamedTuple):
    """Upper bounds on an expression once it is multiplied out, found without doing so."""

    top_degree: int
    bottom_degree: int
    digits: int

    def combined(self, operator: str, other: "_Size") -> "_Size":
        other = other.inverse() if operator == "/" else other
        top = self.top_degree + other.top_degree
        if operator == "+":
            top = max(self.top_degree + other.bottom_degree, other.top_degree + self.bottom_degree)
        return _Size(top, self.bottom_degree + other.bottom_degree, self.digits + other.digits)

    def inverse(self) -> "_Size":
        return _Size(self.bottom_degree, self.top_degree, self.digits)

    def checked(self) -> "_Size":
        if max(self.top_degree, self.bottom_degree) > MAX_DEGREE:
            raise LimitError(f"its degree is past the limit of {MAX_DEGREE}")
        if self.digits > MAX_DIGITS:
            raise LimitError(f"it multiplies out past the limit of {MAX_DIGITS:,} digits")
        return self


class _Compiled(NamedTuple):
    steps: list[Step]
    size: _Size

    @classmethod
    def number(cls, value: Fraction) -> "_Compiled":
        digits = 1 + max(abs(value.numerator), value.denominator).bit_length() // 3
        return cls([value], _Size(0, 0, digits))

    def combined(self, operator: str, other: "_Compiled") -> "_Compiled":
        """The result takes over this part's steps, so that a long sum takes linear time."""
        self.steps.extend([*other.steps, operator])
        return _Compiled(self.steps, self.size.combined(operator, other.size).checked())

    def power(self, exponent: int) -> "_Compiled":
        size = _Size(*(part * abs(exponent) for part in self.size)).checked()
        power = _Compiled([*self.steps, abs(exponent)], size)
        return power if exponent >= 0 else _Compiled.number(Fraction(1)).combined("/", power)


class _StepCompiler:
    """Turns syntax into steps, and checks their size."""

    def __init__(self, parameters: Collection[str], literal: bool) -> None:
        self._parameters, self._literal = parameters, literal
        self.readings: list[str] = []

    def steps(self, syntax: Syntax) -> tuple[Step, ...]:
        parts: dict[Syntax, _Compiled] = {}
        for node in syntax.nodes():
            parts[node] = self._part(node, [parts.pop(operand) for operand in node.operands])
        return tuple(parts[syntax].steps)

    def _part(self, node: Syntax, operands: list[_Compiled]) -> _Compiled:
        match node.symbol:
            case "number":
                return _Compiled.number(self._number(node.value))
            case "name":
                if node.value not in self._parameters:
                    raise unknown("parameter", node.value, self._parameters)
                return _Compiled([node.value], _Size(1, 0, 1))
            case "neg":
                return operands[0].combined("*", _Compiled.number(Fraction(-1)))
            case "pos":
                return operands[0]
            case "^":
                return operands[0].power(_exponent(node.operands[1]))
        return reduce(lambda left, right: left.combined(node.symbol, right), operands)

    def _number(self, token: str) -> Fraction:
        written = parameter("a number", token)
        digits = token.lower().partition("e")[0].replace(".", "").strip("0")
        if self._literal or written.denominator == 1 or len(digits) < LONG_DIGITS:
            return written
        # The number rules read a float as the fraction that it stands for, if one is simple.
        if 1e-300 < written < 1e300:
            if (meant := parameter(token, float(token))) != written:
                self.readings.append(f"{token} as {meant}")
                return meant
            # A long decimal may be exactly a simple fraction, such as 1/2¹⁶. That shows in the
            # neighbouring float being read as the same fraction.
            if parameter(token, math.nextafter(float(token), 0)) == written:
                return written
        raise InputError(
            f"{quoted(token)} may have been rounded; write it as a fraction, "
            "or take it as exact with ",
            Option("literal"),
        )


def _exponent(syntax: Syntax) -> int:
    sign = -1 if syntax.symbol == "neg" else 1
    digits = syntax.operands[0] if syntax.symbol in ("neg", "pos") else syntax
    if digits.symbol != "number" or not re.fullmatch(r"[0-9]{1,9}(\.0*)?", digits.value):
        raise InputError("expected a whole exponent of at most 9 digits")
    return sign * int(digits.value.partition(".")[0])
