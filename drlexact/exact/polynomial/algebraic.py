"""Real algebraic numbers, each held as a polynomial and an interval that isolates one root."""

import math
from fractions import Fraction
from functools import total_ordering
from threading import RLock
from typing import TYPE_CHECKING, Any

from flint import fmpq, fmpz_poly, nmod_poly
from gmpy2 import mpq, mpz, next_prime

from drlexact.exact.enclosure import DEFAULT_WIDTH, Enclosure
from drlexact.exact.rationals import approximate_text, exact_text, short_text, simplest_between

if TYPE_CHECKING:
    import mpmath
    import sympy

# Threads may share a number. Its interval only ever narrows, so reading it needs no lock.
_NARROWING = RLock()
_PRIMES_TRIED = 24  # A polynomial with no rational root has none modulo about a third of primes.


def to_fmpq(value: Fraction | mpq | int) -> fmpq:
    return fmpq(int(value.numerator), int(value.denominator))


def from_fmpq(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def without_root(polynomial: fmpz_poly, point: fmpq) -> fmpz_poly:
    """`polynomial` divided by its linear factor at `point`, as often as that goes."""
    if point == 0 and polynomial.degree() > 0 and not polynomial[0]:
        return polynomial.right_shift(next(k for k, part in enumerate(polynomial) if part))
    while polynomial.degree() > 0 and polynomial(point) == 0:
        polynomial //= fmpz_poly([-point.p, point.q])
    return polynomial


@total_ordering
class Algebraic:
    """A real algebraic number.

    It is `low` if that equals `high`. Otherwise it is the only root between them of a square-free
    polynomial that is not 0 at either. The interval narrows as questions need it to.
    """

    def __init__(self, polynomial: fmpz_poly, low: fmpq, high: fmpq) -> None:
        self._polynomial, self.low, self.high = polynomial, low, high
        self._parts, self._is_minimal = 4, False
        self._is_rational: bool | None = None

    def __getstate__(self) -> tuple[Any, ...]:
        return self._polynomial.coeffs(), self.low, self.high  # FLINT cannot pickle polynomials.

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self).update(vars(Algebraic(fmpz_poly(state[0]), *state[1:])))

    @classmethod
    def rational(cls, value: fmpq) -> "Algebraic":
        return cls(fmpz_poly([-value.p, value.q]), value, value)

    @property
    def degree_bound(self) -> int:
        """At least the degree of the minimal polynomial, and known without factoring."""
        return self._polynomial.degree()

    @property
    def polynomial(self) -> tuple[int, ...]:
        """The minimal polynomial: constant first, primitive, with a positive leading term."""
        self.minimise()
        return tuple(map(int, self._polynomial.coeffs()))

    def minimise(self) -> None:
        """Keep only the minimal polynomial, which makes later comparisons cheaper."""
        if not self._is_minimal:
            factors = (factor for factor, _ in self._polynomial.factor()[1])
            factor = next(filter(self._has_root_inside, factors))
            with _NARROWING:
                self._polynomial = factor if factor.leading_coefficient() > 0 else -factor
                if factor.degree() == 1:
                    self.low = self.high = fmpq(-factor[0], factor[1])
                self._is_minimal = True

    @property
    def fraction(self) -> Fraction | None:
        """The number, if it is rational. That is nearly always decided without factoring."""
        if self._is_rational is None:
            if self._is_minimal:
                return from_fmpq(self.low) if self.low == self.high else None
            self.narrow(fmpq(1, 2**40))
            self.snap()
            self._is_rational = self.low == self.high or (
                _may_have_rational_root(self._polynomial) and len(self.polynomial) == 2
            )
        return from_fmpq(self.low) if self._is_rational else None

    def enclosure(self, width: Fraction = DEFAULT_WIDTH) -> Enclosure:
        """The decimals on either side, at most `width` apart; the number itself if rational."""
        if (fraction := self.fraction) is not None:
            return Enclosure.exactly(fraction)
        scale = 10 ** (mpz(width.denominator // width.numerator).num_digits() + 1)
        while (digits := int((self.low * scale).floor())) != (self.high * scale).floor():
            self.refine()
        return Enclosure(Fraction(digits, scale), Fraction(digits + 1, scale))

    def to_sympy(self) -> "sympy.Expr":
        """A `Rational`, a radical, or a `CRootOf`."""
        import sympy

        if (fraction := self.fraction) is not None:
            return sympy.Rational(*fraction.as_integer_ratio())
        minimal = sympy.Poly(self.polynomial[::-1], sympy.Symbol("x"))
        # FLINT proves which roots are real, and lists those first, in ascending order.
        reals = [root.real for root, _ in self._polynomial.complex_roots() if root.imag == 0]
        while len(near := [k for k, root in enumerate(reals) if self._may_equal(root)]) > 1:
            self.refine()
        return sympy.rootof(minimal, near[0])

    def to_mpmath(self) -> "mpmath.mpf":
        """The number to mpmath's working precision, within one unit in the last place."""
        import mpmath

        if self.fraction is None:  # So it is not 0, and its relative error can be made small.
            while (self.high - self.low) * 2 ** (mpmath.mp.prec + 2) > abs(self.low):
                self.refine()
        low = self.low
        return mpmath.fdiv(int(low.p), int(low.q))

    def _may_equal(self, ball: Any) -> bool:
        parts = ball.mid().man_exp(), ball.rad().man_exp()
        middle, radius = (digits * fmpq(2) ** int(exponent) for digits, exponent in parts)
        return middle - radius <= self.high and self.low <= middle + radius

    def is_root_of(self, polynomial: fmpz_poly) -> bool:
        if self.low == self.high:
            return polynomial(self.low) == 0
        return self._has_root_inside(self._polynomial.gcd(polynomial))

    def _has_root_inside(self, factor: fmpz_poly) -> bool:
        return factor(self.low) * factor(self.high) <= 0

    def snap(self) -> None:
        """Become exact if this is the simplest fraction in the interval; quicker than factoring."""
        with _NARROWING:
            low, high = (mpq(int(end.p), int(end.q)) for end in (self.low, self.high))
            guess = fmpq(0)
            if low > 0:
                guess = to_fmpq(simplest_between(low, high))
            elif high < 0:
                guess = -to_fmpq(simplest_between(-high, -low))
            if self._polynomial(guess) == 0:
                self.low = self.high = guess

    def narrow(self, width: fmpq) -> None:
        while self.high - self.low > width:
            self.refine()

    def refine(self) -> None:
        """Try the cell that the secant points to, with ever finer cells while that succeeds."""
        with _NARROWING:
            low, high = self.low, self.high
            if low == high:
                return
            at_low, at_high = self._polynomial(low), self._polynomial(high)
            step = (high - low) / self._parts
            start = low + step * (self._parts * at_low / (at_low - at_high)).floor()
            for point in (start, start + step, (low + high) / 2):
                if low < point < high:
                    side = self._polynomial(point) * (1 if at_low > 0 else -1)
                    low, high = point if side >= 0 else low, point if side <= 0 else high
            self._parts = self._parts**2 if high - low <= step else max(4, math.isqrt(self._parts))
            self.low, self.high = low, high

    def fraction_before(self, later: "Algebraic") -> fmpq:
        """A short fraction strictly between this number and a larger one."""
        self._separate(later)
        low, high = self.high, later.low
        scale = 2 ** (1 / (high - low)).ceil().bit_length()
        return fmpq((low * scale).floor() + 1, scale)

    def _separate(self, other: "Algebraic") -> None:
        while max(self.low, other.low) <= min(self.high, other.high):
            max(self, other, key=lambda number: number.high - number.low).refine()

    def _compare(self, other: "Algebraic") -> int:
        if self is other:
            return 0
        low, high = max(self.low, other.low), min(self.high, other.high)
        if low <= high:
            common = self._polynomial.gcd(other._polynomial)
            if common(low) * common(high) <= 0:
                return 0
            self._separate(other)
        return -1 if self.high < other.low else 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Algebraic) and self._compare(other) == 0

    def __lt__(self, other: "Algebraic") -> bool:
        return self._compare(other) < 0

    def __gt__(self, other: "Algebraic") -> bool:
        return self._compare(other) > 0

    def to_json(self) -> dict[str, Any]:
        return self.enclosure().to_json() | {"polynomial": list(map(exact_text, self.polynomial))}

    def approximation(self) -> Fraction:
        """A fraction that has the first dozen digits of the number, and of its distance from 1."""
        if (fraction := self.fraction) is not None:
            return fraction
        while self.high - self.low > min(abs(self.low), abs(1 - self.high)) / 10**14:
            self.refine()
        return from_fmpq(self.low)

    @property
    def equation(self) -> str:
        """What follows the number's name in a sentence: `= 1/2` or `≈ 0.7071067812`."""
        text = str(self)
        return f"≈ {text[1:]}" if text.startswith("≈") else f"= {text}"

    def __repr__(self) -> str:
        text = approximate_text if self.fraction is None else short_text
        return text(self.approximation())


def _may_have_rational_root(polynomial: fmpz_poly) -> bool:
    """A rational root other than 0 and ±1 shows modulo each prime that keeps the degree."""
    for point in (0, 1, -1):
        polynomial = without_root(polynomial, fmpq(point))
    prime = 2**8
    for _ in range(_PRIMES_TRIED):
        prime = int(next_prime(prime))
        residue = nmod_poly(polynomial, prime)
        if residue.degree() == polynomial.degree() and all(map(residue, range(prime))):
            return False
    return True
