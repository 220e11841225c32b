"""Rational expressions in named parameters, such as `1 - p^2`. They are parsed, and never run.

sum     = product {("+" | "-") product}
product = signed {("*" | "/") signed}
signed  = {"+" | "-"} atom [("^" | "**") whole number]
atom    = number | parameter | "(" sum ")"
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

from drlexact.errors import InputError, LimitError, Option, quoted, unknown
from drlexact.model.numbers import LONG_DIGITS, parameter

Value = TypeVar("Value", bound=Any)
# One step of a stack machine: a number, a parameter's name, an operator, or a whole exponent.
Step = Fraction | str | int

MAX_LENGTH = 20_000
MAX_NESTING = 100
MAX_DEGREE = 500
MAX_DIGITS = 100_000
NAME = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|{NAME.pattern}|\*\*|\S")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": lambda left, right: left + right,
    "-": lambda left, right: left - right,
    "*": lambda left, right: left * right,
}


@dataclass(frozen=True)
class Expression:
    """A parsed expression. It can be evaluated in any field, such as that of the fractions.

    >>> Expression.parse("1 - p^2", ["p"]).evaluate({"p": Fraction(1, 3)}, Fraction)
    Fraction(8, 9)
    """

    steps: tuple[Step, ...]
    text: str = field(compare=False)
    # Each rounded number that was read as a simple fraction, such as "0.3333333333333333 as 1/3".
    readings: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def parse(
        cls, text: str, parameters: Collection[str], *, literal: bool = False
    ) -> "Expression":
        """Read `text`, in which the only names allowed are `parameters`."""
        if len(text) > MAX_LENGTH:
            raise LimitError(f"{quoted(text)} is past the limit of {MAX_LENGTH:,} characters")
        parser = _Parser(text, parameters, literal)
        return cls(parser.steps(), text, tuple(parser.readings))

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


class _Size(NamedTuple):
    """Upper bounds on an expression once it is multiplied out, found without doing so."""

    top_degree: int
    bottom_degree: int
    digits: int

    def combined(self, operator: str, other: "_Size") -> "_Size":
        other = other.inverse() if operator == "/" else other
        top = self.top_degree + other.top_degree
        if operator in "+-":
            top = max(self.top_degree + other.bottom_degree, other.top_degree + self.bottom_degree)
        return _Size(top, self.bottom_degree + other.bottom_degree, self.digits + other.digits)

    def inverse(self) -> "_Size":
        return _Size(self.bottom_degree, self.top_degree, self.digits)


class _Parser:
    """Recursive descent, with one method for each line of the grammar."""

    def __init__(self, text: str, parameters: Collection[str], literal: bool) -> None:
        self._text, self._parameters, self._literal = text, parameters, literal
        self._tokens = ["", *reversed(_TOKEN.findall(text.replace("−", "-")))]
        self._steps: list[Step] = []
        self._depth = 0
        self.readings: list[str] = []

    def steps(self) -> tuple[Step, ...]:
        self._sum()
        if self._tokens[-1]:
            raise self._expected("+, -, *, / or ^")
        return tuple(self._steps)

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in wanted else None

    def _expected(self, what: str) -> InputError:
        found = quoted(self._tokens[-1]) if self._tokens[-1] else "the end"
        return InputError(f"in {quoted(self._text)}: expected {what}, found {found}")

    def _checked(self, size: _Size) -> _Size:
        if max(size.top_degree, size.bottom_degree) > MAX_DEGREE:
            raise LimitError(
                f"the degree of {quoted(self._text)} is past the limit of {MAX_DEGREE}"
            )
        if size.digits > MAX_DIGITS:
            raise LimitError(
                f"{quoted(self._text)} multiplies out past the limit of {MAX_DIGITS:,} digits"
            )
        return size

    def _chain(self, operand: Callable[[], _Size], *operators: str) -> _Size:
        size = operand()
        while operator := self._take(*operators):
            size = self._checked(size.combined(operator, operand()))
            self._steps.append(operator)
        return size

    def _sum(self) -> _Size:
        return self._chain(self._product, "+", "-")

    def _product(self) -> _Size:
        return self._chain(self._signed, "*", "/")

    def _signed(self) -> _Size:
        is_negative = False
        while sign := self._take("+", "-"):
            is_negative ^= sign == "-"
        start, size = len(self._steps), self._atom()
        if self._take("^", "**"):
            exponent = self._exponent()
            size = self._checked(_Size(*(part * abs(exponent) for part in size)))
            self._steps.append(abs(exponent))
            if exponent < 0:
                self._steps.insert(start, Fraction(1))
                self._steps.append("/")
                size = size.inverse()
        if is_negative:
            self._steps += [Fraction(-1), "*"]
        return size

    def _exponent(self) -> int:
        bracket, sign = self._take("("), self._take("+", "-")
        if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", self._tokens[-1]):
            raise self._expected("a whole exponent of at most 9 digits")
        exponent = int((sign or "") + self._tokens.pop().partition(".")[0])
        if bracket and not self._take(")"):
            raise self._expected("')' after a whole exponent")
        if self._tokens[-1] in ("^", "**"):
            raise InputError(f"in {quoted(self._text)}: a power of a power needs brackets")
        return exponent

    def _atom(self) -> _Size:
        if self._take("("):
            self._depth += 1
            if self._depth > MAX_NESTING:
                raise LimitError(
                    f"the nesting of {quoted(self._text)} is past the limit of {MAX_NESTING}"
                )
            size = self._sum()
            if not self._take(")"):
                raise self._expected("an operator or ')'")
            self._depth -= 1
            return size
        if _NUMBER.fullmatch(self._tokens[-1]):
            value = self._number(self._tokens.pop())
            self._steps.append(value)
            return _Size(0, 0, 1 + max(value.numerator, value.denominator).bit_length() // 3)
        if not NAME.fullmatch(self._tokens[-1]):
            raise self._expected("a number, a parameter or '('")
        if (name := self._tokens.pop()) in self._parameters:
            self._steps.append(name)
            return _Size(1, 0, 1)
        if self._tokens[-1] == "(":
            raise InputError(
                f"in {quoted(self._text)}: {quoted(name)} is a function, and an expression can "
                "hold only numbers, parameters, + - * / and whole powers"
            )
        raise InputError(f"in {quoted(self._text)}: {unknown('parameter', name, self._parameters)}")

    def _number(self, token: str) -> Fraction:
        written = parameter(f"in {quoted(self._text)}", token)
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
            f"in {quoted(self._text)}: {quoted(token)} may have been rounded; write it as a "
            "fraction, or take it as exact with ",
            Option("literal"),
        )
