"""Real roots of integer polynomials, isolated by Descartes' rule of signs and compared exactly."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TypeVar

from flint import fmpq, fmpq_poly, fmpz_poly

from drlexact.exact.polynomial.algebraic import Algebraic, without_root
from drlexact.progress import announce

Key = TypeVar("Key")

_SHORT_DEGREE = 24  # Up to this degree, a shorter polynomial saves less than it costs to find.
_GUARD_BITS = 24  # A lower bound keeps this many bits of the values at the ends.
_FLOOR_STEPS = 256  # The floor under the largest root rises by at least this part of what is left.


def roots_between(polynomial: fmpz_poly, low: fmpq, high: fmpq) -> Iterator[Algebraic]:
    """The different roots strictly between `low` and `high`, from the largest down."""
    polynomial = without_root(without_root(polynomial, low), high)
    if _is_clear_of_zero(polynomial, low, high):
        return
    if not (changes := _sign_changes(polynomial, low, high)):
        return
    square_free = polynomial // polynomial.gcd(polynomial.derivative())
    if changes == 1:
        yield Algebraic(square_free, low, high)
        return
    pending = [(square_free, low, high)]
    while pending:
        factor, low, high = pending.pop()
        changes = 1 if low == high else _sign_changes(factor, low, high)
        if changes == 1:
            yield Algebraic(factor, low, high)
        elif changes:
            middle = (low + high) / 2
            rest = without_root(factor, middle)
            pending.append((rest, low, middle))
            if rest.degree() < factor.degree():
                pending.append((factor // rest, middle, middle))
            pending.append((rest, middle, high))


def _sign_changes(polynomial: fmpz_poly, low: fmpq, high: fmpq) -> int:
    """At least the number of roots strictly between, and of the same parity."""
    if low != 0 or high != 1:
        polynomial = fmpq_poly(polynomial)(fmpq_poly([low, high - low])).numer()
    on_positives = fmpz_poly(polynomial.coeffs()[::-1])(fmpz_poly([1, 1]))
    signs = [coefficient > 0 for coefficient in on_positives.coeffs() if coefficient]
    return sum(before != after for before, after in pairwise(signs))


def _is_clear_of_zero(polynomial: fmpz_poly, low: fmpq, high: fmpq) -> bool:
    """A cheap proof that a long polynomial has no root in a part of [0, 1]; False if it fails.

    Descartes' rule is applied to a short polynomial that lies between this one and 0.
    """
    if polynomial.degree() <= _SHORT_DEGREE or low < 0 or high > 1:
        return False
    at_low, at_high = polynomial(low), polynomial(high)
    if (at_low > 0) != (at_high > 0):
        return False
    polynomial, least = (polynomial if at_low > 0 else -polynomial), min(abs(at_low), abs(at_high))
    spare_bits = least.floor().bit_length() - _GUARD_BITS - polynomial.length().bit_length()
    shorter = polynomial
    if spare_bits > 0:
        # Rounding a coefficient to the nearest moves a value on [0, 1] by less than 1.
        rounded = [((part >> (spare_bits - 1)) + 1) >> 1 for part in polynomial.coeffs()]
        shorter, least = fmpz_poly(rounded) - polynomial.length(), least / 2**spare_bits
    if high == 1:
        shorter = _taylor_bound(shorter, 1 - low, least / 2**_GUARD_BITS)
    if shorter is polynomial:
        return False
    return shorter(low) > 0 and shorter(high) > 0 and not _sign_changes(shorter, low, high)


def _taylor_bound(polynomial: fmpz_poly, reach: fmpq, error: fmpq) -> fmpz_poly:
    """A lower bound on [0, 1] from a few terms of the Taylor series at 1, if one is within `error`
    on [1 − reach, 1]. Otherwise the polynomial itself."""
    most_terms = polynomial.degree() // 4
    if reach * polynomial.degree() > most_terms // 2:
        return polynomial
    terms, derived = [], polynomial
    majorant = fmpz_poly(list(map(abs, polynomial.coeffs())))
    for order in range(1, most_terms):
        terms.append(derived(1) if order % 2 else -derived(1))
        derived, majorant = derived.derivative() // order, majorant.derivative() // order
        if majorant(1) * reach**order <= error:  # This is Lagrange's remainder.
            return fmpz_poly([*terms, -majorant(1)])(fmpz_poly([1, -1]))
    return polynomial


def largest_root(
    polynomials: Mapping[Key, fmpz_poly], below: Algebraic
) -> tuple[Algebraic, Key | None]:
    """The largest root in (0, `below`) of any of these non-zero polynomials, and the first key
    that has it; or 0 and None. `below` is at most 1."""
    best: Algebraic = Algebraic.rational(fmpq(0))
    below.narrow(fmpq(1, 2**16))
    owner, floor, top = None, fmpq(0), below.low
    if top < below.high and (short := _short_beyond(top, -1)) > 0:
        top = short
    for polynomial in polynomials.values():
        floor = _raised_floor(polynomial, floor, top)
    for done, (key, polynomial) in enumerate(polynomials.items()):
        announce(f"isolating roots: {done:,} of {len(polynomials):,} polynomials")
        roots = roots_between(polynomial, floor, _short_beyond(below.high, 1))
        root = next((root for root in roots if root < below), None)
        if root is not None and root > best:
            best, owner = root, key
            while 8 * (best.high - best.low) > below.high - best.high:
                best.refine()
            if (under := _short_beyond(best.low, -1)) < best.low:
                floor = max(floor, under)
    return best, owner


def _raised_floor(polynomial: fmpz_poly, floor: fmpq, top: fmpq) -> fmpq:
    """A point from `floor` up that a change of sign shows to be below a root, or else `floor`.

    Values are far cheaper than Descartes' rule, which then has only a short interval to search.
    """
    if top <= floor or polynomial.degree() <= _SHORT_DEGREE:
        return floor
    polynomial = without_root(polynomial, top)
    at_top = polynomial(top)
    probe, ceiling = _short_beyond(floor + (top - floor) / _FLOOR_STEPS, 1), top
    if probe >= top or polynomial(probe) * at_top >= 0:
        return floor
    while ceiling - floor > (top - floor) / _FLOOR_STEPS and floor < probe < ceiling:
        if polynomial(probe) * at_top < 0:
            floor = probe
        else:
            ceiling = probe
        probe = _short_beyond((floor + ceiling) / 2, -1)
    return floor


def _short_beyond(point: fmpq, direction: int) -> fmpq:
    """A fraction with few digits at or just past `point`, in proportion to its distance from 1."""
    if point == 1:
        return point
    scale = 2 ** ((1 / (1 - point)).floor().bit_length() + 10)
    return fmpq((point * scale).floor() if direction < 0 else (point * scale).ceil(), scale)
