"""Exact solutions from an approximate inverse (Wan 2006).

Each step takes the next digit of x = A⁻¹b from the inverse, and keeps the residual in exact
integers. The digits then suggest fractions over one denominator, and those are accepted only if
they satisfy A·x = b exactly.
"""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import gmpy2
import numpy as np
from gmpy2 import mpz
from scipy.sparse import csr_array

from drlexact.exact.digits import joined, split
from drlexact.exact.linear.inverses import Inverse
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import WORD_BITS, Integers, bit_length
from drlexact.progress import announce

Solution = tuple[Integers, mpz]  # numerators over one denominator

_MARGIN = 24  # With this many spare bits, a wrong guess is rarely even checked.
_EUCLID_BITS = 1024  # Below this length, splitting Euclid's algorithm in halves saves nothing.


class Lifting:
    """Solves A·x = b for the integer weights A of `matrix`."""

    def __init__(self, matrix: Matrix, inverse: Inverse, step: int) -> None:
        self._matrix, self._inverse = matrix, inverse
        self._norms = matrix.norms().astype(object)
        self._kind: type = object
        self._multiply = matrix.weighted_sums
        self._step = step
        room = 60 - bit_length(matrix.weights) - int(np.diff(matrix.starts).max()).bit_length()
        if step <= WORD_BITS and room >= step // 3:
            # A shorter step in machine words beats a full one in long integers. A product may
            # wrap around: the residual is small, so it is enough to know it modulo 2⁶⁴.
            self._kind, self._step = np.int64, min(step, room)
            weights = matrix.weights.astype(np.int64)
            self._multiply = csr_array((weights, matrix.columns, matrix.starts)).dot
        self._denominator = mpz(1)  # Later solutions mostly share it, which halves their digits.

    def leading_bits(self, right: Integers) -> Solution:
        """An approximate solution, good to gmpy2's current precision."""
        step, bits = self._step, gmpy2.get_context().precision
        # The right-hand side is shifted so that the solution's first digit has all its bits.
        spare = bit_length(self._norms)
        lead = spare + step - bit_length((right << spare) // self._norms)
        lead = max(lead, lead % step)
        right = right << lead
        count = -(-(bits + self._inverse.growth) // step) + 1
        numerators = joined(list(islice(self._digits(right), count)), step)
        shift = (count - self._length(right)) * step + lead
        return numerators << max(-shift, 0), mpz(1) << max(shift, 0)

    def exact(self, right: Integers) -> Solution:
        """The solution, checked against every equation."""
        step, whole = self._step, self._length(right)
        stream = self._digits(right)
        digits = list(islice(stream, whole))
        watched = [0, len(right) // 2, len(right) - 1]
        while True:
            known = self._denominator.bit_length()
            more = max((len(digits) - whole) // 5, (known + 96) // step + 1 + whole - len(digits))
            digits += islice(stream, max(more, 1))
            shift = (len(digits) - whole) * step
            announce(f"solving {len(right):,} equations exactly: {shift * 3 // 10:,} digits so far")
            sample = joined([digit[watched] for digit in digits], step)
            if not self._fit(sample, shift):
                continue
            scaled = joined(digits, step)
            if self._fit(scaled, shift, watched):
                numerators = (scaled * self._denominator + (mpz(1) << (shift - 1))) >> shift
                if (self._matrix.weighted_sums(numerators) == right * self._denominator).all():
                    return numerators, self._denominator
                self._denominator = mpz(1)

    def _length(self, right: Integers) -> int:
        """How many digits of the solution come before the point."""
        return max(-(-bit_length(right // self._norms) // self._step), 1)

    def _digits(self, right: Integers) -> Iterator[Integers]:
        """The solution in base 2^step, from the most significant digit down, without end."""
        step, kind = self._step, self._kind
        residual: Integers = np.zeros(len(right), dtype=kind)
        incoming: Any
        for incoming in chain(split(right, step, self._length(right), kind), repeat(0)):
            residual = (residual << step) + incoming
            digit = self._inverse.nearest(residual)
            residual -= self._multiply(digit.astype(kind, copy=False))
            yield digit

    def _fit(self, scaled: Integers, shift: int, misfits: list[int] | None = None) -> bool:
        """Extend the denominator until it suits every entry of `scaled / 2^shift`, if it can."""
        denominator, unit = self._denominator, mpz(1) << shift
        for index, entry in enumerate(scaled):
            # What the digits miss is the next digit, which is below the inverse's ceiling.
            error_bits = denominator.bit_length() + self._inverse.ceiling - self._step + 1
            rest = gmpy2.f_mod_2exp(entry * denominator, shift)
            if min(rest, unit - rest).bit_length() <= error_bits < shift - _MARGIN:
                continue
            factor = _denominator_near(rest, unit, error_bits)
            if not factor or 2 * factor.bit_length() + error_bits + _MARGIN > shift:
                if misfits is not None:
                    misfits.append(index)
                return False
            denominator *= factor
        self._denominator = denominator
        return True


def _denominator_near(top: mpz, bottom: mpz, error_bits: int) -> mpz:
    """The denominator of the first convergent that is within 2^error_bits/bottom of top/bottom."""
    # Remainders and cofactors cross where the fraction is found, if it is there to be found.
    a, b, (_, last, _, cofactor) = _reduced(bottom, top, (bottom.bit_length() + error_bits) // 2)
    while b.bit_length() > error_bits + cofactor.bit_length():
        quotient, rest = divmod(a, b)
        a, b, last, cofactor = b, rest, cofactor, last - quotient * cofactor
    return abs(cofactor)


def _reduced(a: mpz, b: mpz, bits: int) -> tuple[mpz, mpz, tuple[mpz, mpz, mpz, mpz]]:
    """Euclid's steps from a ≥ b until b has at most `bits` bits, and the matrix that they make.

    The leading parts of long numbers decide most quotients, so those are found by recursion.
    """
    p, q, r, s = mpz(1), mpz(0), mpz(0), mpz(1)
    while (excess := b.bit_length() - bits) > 0:
        span = min(excess, a.bit_length() // 4)
        if span > _EUCLID_BITS // 8 and a.bit_length() - b.bit_length() < span // 2:
            cut = a.bit_length() - 2 * span - 32
            _, _, (e, f, g, h) = _reduced(a >> cut, b >> cut, span + 48)
            if 0 <= (low := g * a + h * b) < (high := e * a + f * b) < a:
                a, b = high, low
                p, q, r, s = e * p + f * r, e * q + f * s, g * p + h * r, g * q + h * s
                continue
        quotient, rest = divmod(a, b)
        a, b, p, q, r, s = b, rest, r, s, p - quotient * r, q - quotient * s
    return a, b, (p, q, r, s)
