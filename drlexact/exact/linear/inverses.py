"""Approximate inverses of integer matrices. They only guess digits, which lifting then proves."""

import math
from itertools import pairwise
from typing import Any, Protocol

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpz
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import splu

from drlexact.exact.linear.elimination import Elimination
from drlexact.exact.matrix import Matrix, compressed, owners_of, ratios
from drlexact.exact.rationals import WORD_BITS, Floats, Integers, objects


class Unstable(Exception):
    """The precision is too low for this matrix."""


class Inverse(Protocol):
    step: int  # One application gives this many bits of the solution.
    growth: int  # This is about log₂ of the norm of the inverse, with rows scaled to 1.
    ceiling: int  # `nearest` raises `Unstable` rather than give a number of more bits.

    def nearest(self, right: Integers) -> Integers:
        """Integers near A⁻¹·right."""


def factorize(
    matrix: csr_array, order: str = "COLAMD", pivoting: float = 0.1, margin: float = 2.0**-49
) -> Any:
    """Sparse LU in floats. `order` and `pivoting` are SuperLU's column order and threshold.

    SuperLU can corrupt memory on a singular matrix, and I − P is one wherever floats lose the
    chance of leaving a cycle. So the diagonal is first raised by the share `margin`.
    """
    columns = csc_array(matrix, dtype=float, copy=True)
    columns.sum_duplicates()
    if not (diagonal := columns.diagonal()).all():
        raise Unstable
    columns.data[columns.indices == owners_of(columns.indptr)] = diagonal * (1 + margin)
    columns.indices, columns.indptr = (
        part.astype(np.int32, copy=False) for part in (columns.indices, columns.indptr)
    )
    # Wide supernodes cost more than they save at the little fill that most models have.
    try:
        return splu(columns, order, diag_pivot_thresh=pivoting, relax=1, panel_size=1)
    except RuntimeError:
        raise Unstable from None


def _probe(size: int) -> Floats:
    """A right-hand side with a constant and an irregular part, to estimate the inverse's norm."""
    return 0.5 + np.cos(np.arange(size, dtype=float) ** 2)


class DoubleInverse:
    """One sparse LU factorization in machine floats."""

    ceiling = 60

    def __init__(self, matrix: Matrix) -> None:
        self._norms = matrix.norms()
        entries = ratios(matrix.weights, self._norms[matrix.rows])
        scaled = compressed(entries, matrix.columns, matrix.starts, matrix.width)
        self._factors = factorize(scaled)
        probe = _probe(len(matrix))
        stretched = self._factors.solve(probe)
        if not np.isfinite(stretched).all():
            raise Unstable
        self.growth = max(0, math.frexp(np.abs(stretched).max())[1])
        missed = np.abs(scaled @ stretched - probe).max()
        self.step = min(WORD_BITS - self.growth, -math.frexp(missed + 2.0**-60)[1] - 1)

    def determinant_bits(self) -> float:
        """About log₂ of the size of the integer matrix's determinant."""
        norms = sum(map(math.log2, self._norms.tolist()))
        return float(norms + np.log2(np.abs(self._factors.U.diagonal())).sum())

    def nearest(self, right: Integers) -> Integers:
        solution = self._factors.solve(ratios(right, self._norms))
        if not np.abs(solution).max() < 2.0**self.ceiling:
            raise Unstable
        return np.rint(solution).astype(np.int64)


class WideInverse:
    """Sparse LU in floats of any precision."""

    def __init__(self, matrix: Matrix, precision: int, work: int) -> None:
        self.ceiling = precision
        columns, bounds = matrix.columns.tolist(), matrix.starts.tolist()
        norms = matrix.norms().astype(object)
        with gmpy2.context(precision=precision):
            entries = list(map(mpfr, matrix.weights.tolist()))
            rows = [dict(zip(columns[a:b], entries[a:b])) for a, b in pairwise(bounds)]
            self._factors = Elimination(rows, work)
            probe = objects(map(mpfr, _probe(len(matrix)).tolist()))
            stretched = objects(self._factors.solve((probe * norms).tolist()))
            missed = np.abs(matrix.weighted_sums(stretched) / norms - probe).max()
        if not all(map(gmpy2.is_finite, stretched)):
            raise Unstable
        self.growth = max(0, *map(gmpy2.get_exp, stretched))
        accuracy = -gmpy2.get_exp(missed) if missed else precision
        self.step = min(precision - self.growth, accuracy) - 16
        if self.step < precision // 3:
            raise Unstable

    def nearest(self, right: Integers) -> Integers:
        with gmpy2.context(precision=self.ceiling):
            solution = self._factors.solve(right.tolist())
        if max(map(gmpy2.get_exp, solution)) > self.ceiling:
            raise Unstable
        return objects(map(mpz, solution))
