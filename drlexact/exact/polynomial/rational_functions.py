"""Rational functions of one variable: FLINT polynomials inside, and SymPy at the edge."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from flint import fmpq, fmpz, fmpz_poly
from gmpy2 import mpq

from drlexact.exact.polynomial.algebraic import from_fmpq, to_fmpq

if TYPE_CHECKING:
    import sympy

_FORMULA_LENGTH = 80
_NEAR_DEGREES = 8  # Between degrees this near, a trial division is far cheaper than a gcd.


@dataclass(frozen=True, repr=False, eq=False)
class RationalFunction:
    """`top` over `bottom`, not always in lowest terms. Arithmetic gives lowest terms."""

    top: fmpz_poly
    bottom: fmpz_poly

    @classmethod
    def constant(cls, value: Fraction | mpq | int) -> "RationalFunction":
        return cls(fmpz_poly([int(value.numerator)]), fmpz_poly([int(value.denominator)]))

    def reduced(self) -> "RationalFunction":
        """In lowest terms, with a denominator whose lowest term is positive."""
        (function,) = reduced_together([self.top], self.bottom)
        if next(part for part in function.bottom if part) > 0:
            return function
        return RationalFunction(-function.top, -function.bottom)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_coefficients, (self.top.coeffs(), self.bottom.coeffs())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RationalFunction):
            return NotImplemented
        if self.bottom == other.bottom or not (self and other):
            return self.top == other.top
        return self.top * other.bottom == other.top * self.bottom

    def __bool__(self) -> bool:
        return not self.top.is_zero()

    def __neg__(self) -> "RationalFunction":
        return RationalFunction(-self.top, self.bottom)

    def __add__(self, other: "RationalFunction") -> "RationalFunction":
        return weighted_sum([(1, self), (1, other)]).reduced()

    def __sub__(self, other: "RationalFunction") -> "RationalFunction":
        return self + -other

    def __mul__(self, other: "RationalFunction") -> "RationalFunction":
        return RationalFunction(self.top * other.top, self.bottom * other.bottom).reduced()

    def __truediv__(self, other: "RationalFunction") -> "RationalFunction":
        if not other:
            raise ZeroDivisionError("the divisor is 0 everywhere")
        return self * RationalFunction(other.bottom, other.top)

    def __pow__(self, exponent: int) -> "RationalFunction":
        return RationalFunction(self.top**exponent, self.bottom**exponent)

    def __call__(self, point: Fraction) -> Fraction:
        return from_fmpq(self.top(to_fmpq(point)) / self.bottom(to_fmpq(point)))

    def derivative(self) -> "RationalFunction":
        top = self.top.derivative() * self.bottom - self.top * self.bottom.derivative()
        return RationalFunction(top, self.bottom**2)

    def magnitude_between(self, low: fmpq, high: fmpq) -> tuple[fmpq, fmpq] | None:
        """Bounds on |f| over a part of [0, 1]; None if that is too wide to keep clear of a pole."""
        (top, top_error), (bottom, bottom_error) = (
            (abs(part(low)), (high - low) * sum(map(abs, part.derivative().coeffs())))
            for part in (self.top, self.bottom)
        )
        if bottom <= bottom_error:
            return None
        least = (top - top_error) / (bottom + bottom_error)
        return least, (top + top_error) / (bottom - bottom_error)

    def _lowest_parts(self) -> tuple[fmpz_poly, fmpz_poly]:
        function = self.reduced()
        return function.top, function.bottom

    def to_sympy(self, variable: "str | sympy.Symbol" = "gamma") -> "sympy.Expr":
        """The function in this SymPy symbol, or in the symbol of this name."""
        import sympy

        symbol = sympy.Symbol(variable) if isinstance(variable, str) else variable
        top, bottom = (
            sympy.Poly([int(c) for c in part.coeffs()[::-1]] or [0], symbol).as_expr()
            for part in self._lowest_parts()
        )
        return top / bottom

    def to_json(self) -> dict[str, list[str]]:
        """The integer coefficients, constant first."""
        parts = zip(("numerator", "denominator"), self._lowest_parts())
        return {name: list(map(str, part.coeffs())) or ["0"] for name, part in parts}

    def latex(self) -> str:
        top, bottom = (_spelled(part, r"\gamma", "^{{{}}}") for part in self._lowest_parts())
        return top if bottom == "1" else rf"\frac{{{top}}}{{{bottom}}}"

    def text(self, variable: str) -> str:
        """The formula for people; or only its degrees, if it is long."""
        top, bottom = self._lowest_parts()
        formula = _spelled(top, variable, "^{}")
        if not bottom.is_one():
            divisor = _spelled(bottom, variable, "^{}")
            is_bare = bottom.is_constant() or (" " not in divisor and divisor.startswith(variable))
            formula = f"({formula})" if " " in formula else formula
            formula += f"/{divisor}" if is_bare else f"/({divisor})"
        if len(formula) <= _FORMULA_LENGTH:
            return formula
        return f"a function of degree {top.degree()} over {bottom.degree()}"

    def __repr__(self) -> str:
        return f"<RationalFunction: {self.text('x')}>"


def _from_coefficients(top: list[fmpz], bottom: list[fmpz]) -> RationalFunction:
    return RationalFunction(fmpz_poly(top), fmpz_poly(bottom))


def _spelled(polynomial: fmpz_poly, variable: str, power: str) -> str:
    terms = []
    for degree, coefficient in enumerate(polynomial.coeffs()):
        if coefficient and not degree:
            terms.append(str(coefficient))
        elif coefficient:
            factor = {1: "", -1: "-"}.get(int(coefficient), coefficient)
            terms.append(f"{factor}{variable}{power.format(degree) if degree > 1 else ''}")
    return " + ".join(terms).replace("+ -", "- ") or "0"


def _cofactors(left: fmpz_poly, right: fmpz_poly) -> tuple[fmpz_poly, fmpz_poly]:
    """What each must be multiplied by to give their least common multiple."""
    if 0 < (excess := left.degree() - right.degree()) <= _NEAR_DEGREES:
        return _cofactors(right, left)[::-1]
    if -_NEAR_DEGREES <= excess <= 0:
        quotient, remainder = divmod(right, left)
        if remainder.is_zero():
            return quotient, fmpz_poly([1])
    common = left.gcd(right)
    return right // common, left // common


def weighted_sum(
    terms: Iterable[tuple[fmpz_poly | fmpz | int, RationalFunction]],
) -> RationalFunction:
    """Σ weight × function over the least common denominator, with nothing else cancelled."""
    # Functions that were solved for together share one denominator object, and need no gcd.
    groups: dict[int, tuple[fmpz_poly, fmpz_poly]] = {}
    for weight, function in terms:
        if not function.top.is_zero():
            top, key = function.top * weight, id(function.bottom)
            groups[key] = (groups[key][0] + top if key in groups else top), function.bottom
    top, bottom = groups.popitem()[1] if groups else (fmpz_poly(), fmpz_poly([1]))
    for other_top, other_bottom in groups.values():
        own, others = _cofactors(bottom, other_bottom)
        top, bottom = top * own + other_top * others, bottom if own.is_one() else bottom * own
    return RationalFunction(top, bottom)


def over_one_denominator(
    functions: Sequence[RationalFunction],
) -> tuple[list[fmpz_poly], fmpz_poly]:
    """The numerators of these functions over their least common denominator, and that."""
    if len(functions) == 1:
        return [functions[0].top], functions[0].bottom
    bottoms = {id(function.bottom): function.bottom for function in functions}
    common = fmpz_poly([1])
    for bottom in bottoms.values():
        common *= _cofactors(common, bottom)[0]
    factors = {key: common // bottom for key, bottom in bottoms.items()}
    return [function.top * factors[id(function.bottom)] for function in functions], common


def reduced_together(tops: Sequence[fmpz_poly], bottom: fmpz_poly) -> list[RationalFunction]:
    """The functions top/bottom over one shared denominator, less any factor common to all."""
    common = bottom
    for count, top in enumerate(tops):
        if common.is_one():
            break
        # After the first gcd, what is left usually divides the others too.
        if not count or not (top % common).is_zero():
            common = common.gcd(top)
    if not common.is_one():
        tops, bottom = [top // common for top in tops], bottom // common
    return [RationalFunction(top, bottom) for top in tops]
