"""Logarithms and roots as FLINT's `arb` balls, which are proved to contain the true value."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from threading import RLock

from flint import arb, ctx, fmpq

from drlexact.exact.enclosure import Enclosure

_PRECISION_LOCK = RLock()  # FLINT has one precision for the whole process.


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Compute with balls of this many bits inside the block."""
    with _PRECISION_LOCK, ctx.workprec(bits):
        yield


def bits_for(*numbers: Fraction) -> int:
    """A precision that is enough for a width, after the cancellation that numbers can cause."""
    return 128 + sum(4 * number.denominator.bit_length() for number in numbers)


def ball(value: Fraction | int | Enclosure) -> arb:
    """A ball that contains a rational, or all of a finite enclosure."""
    if isinstance(value, Enclosure):
        return ball(Fraction(value.lower)).union(ball(Fraction(value.upper)))
    return arb(fmpq(value.numerator, value.denominator))


def enclosed(value: arb) -> Enclosure:
    """The ball with rational ends, rounded outward."""
    # The ends lie on a grid, because a number such as γ^T can be too tiny to write as a fraction.
    scale = 1 << 2 * ctx.prec
    lower, upper = (value.lower() * scale).floor(), (value.upper() * scale).ceil()
    return Enclosure(*(Fraction(int(end.unique_fmpz()), scale) for end in (lower, upper)))
