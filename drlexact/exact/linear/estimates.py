"""Solutions with a proved error, for systems whose exact solutions are too long to be worth having.

Let A have no positive entry off its diagonal. If some t > 0 has At ≥ m > 0, then A⁻¹ has no
negative entry, and A⁻¹1 ≤ t/m. So a vector x misses the solution of Ax = b by at most
max |b − Ax| · max t / m. Wide floats propose x and t, and the rest is done in integers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import gmpy2
import numpy as np
from gmpy2 import mpq, mpz

from drlexact.exact.linear.systems import RoughSystem
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import ONE, Integers, Rationals, WideFloats, filled, floors, objects

PRECISIONS = (320, 640, 1280, 5120)


class Approximation(NamedTuple):
    """Each of the `values` is proved to be within `error` of the true one."""

    values: Rationals
    error: mpq


def estimates(matrix: Matrix, right: Rationals) -> Iterator[Approximation]:
    """Ever closer solutions of A·x = `right`, where A is I − P on states that are left for good,
    or its transpose."""
    system, stretch = RoughSystem(matrix), None
    for precision in PRECISIONS:
        with gmpy2.context(precision=max(precision // 4, 2)):  # A rough bound will do.
            if (stretch := stretch or _inverse_norm(matrix, system)) is None:
                continue
        with gmpy2.context(precision=precision):
            units, one = _in_fixed_point(system.solve(right))
        # Each of the two parts is rounded down by less than a unit.
        residual = floors(right, one) - matrix.weighted_sums(units) // matrix.scales
        yield Approximation(units / one, (np.abs(residual).max() + 1) * stretch / one)


def _inverse_norm(matrix: Matrix, system: RoughSystem) -> mpq | None:
    """An upper bound on the entries of A⁻¹1, if the current precision finds one."""
    times = _in_fixed_point(system.solve(filled(len(matrix), ONE)))[0]
    least = (matrix.weighted_sums(times) // matrix.scales).min()
    return mpq(times.max(), least) if least > 0 and times.min() > 0 else None


def _in_fixed_point(values: WideFloats) -> tuple[Integers, mpq]:
    """The values as integers of the current precision, and the integer that stands for 1."""
    shift = gmpy2.get_context().precision - gmpy2.get_exp(np.abs(values).max())
    return objects(map(mpz, values * gmpy2.exp2(shift))), mpq(2) ** shift
