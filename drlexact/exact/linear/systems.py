"""Sparse linear systems, solved exactly, one strongly connected block at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, pairwise
from threading import Lock
from typing import Any

import numpy as np
from gmpy2 import mpfr, mpq, mpz
from numpy.typing import NDArray

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.elimination import TooMuchFill
from drlexact.exact.linear.inverses import DoubleInverse, Unstable, WideInverse
from drlexact.exact.linear.lifting import Lifting, Solution
from drlexact.exact.long_fractions import fractions_over
from drlexact.exact.matrix import Matrix, segment_sums, starts_of
from drlexact.exact.rationals import (
    Integers,
    Rationals,
    WideFloats,
    bit_length,
    objects,
    over_common_denominator,
)

DENSE_SIZE = 32  # Up to this size, FLINT finishes before SciPy has set up a factorization.
_LEAST_STEP = 8  # If machine floats give fewer bits than this at each step, wide ones are faster.
_WIDE_BITS = 512  # Up to about this precision, the interpreter costs more than the arithmetic.
_FLINT_ADVANTAGE = 200  # FLINT does this many dense operations for the price of one in Python.
# From about this length of its fractions on, a solution costs many times more than an estimate.
LONG_BITS = 10_000


class TooLong(Exception):
    """A short solution was asked for, and this one is likely to have more than `LONG_BITS`."""


class _Blocked:
    """A matrix in block triangular form, with a solver for each block that is made on first use.

    Small blocks go to FLINT, but only if there are more blocks than `few_blocks`.
    """

    _is_exact = True

    def __init__(self, matrix: Matrix, few_blocks: int = 0) -> None:
        labels = Digraph.of(matrix).components
        self._order = np.argsort(labels, kind="stable")
        ordered = matrix.take(self._order).relabelled(np.argsort(self._order), len(matrix))
        labels = labels[self._order]
        is_inside = labels[ordered.rows] == labels[ordered.columns]
        self._inside, outside = ordered.where(is_inside), ordered.where(~is_inside)
        self._scales = ordered.scales.astype(object)
        self._outside = outside.starts.tolist(), outside.columns.tolist(), outside.weights.tolist()
        self._diagonal = segment_sums(
            np.where(ordered.rows == ordered.columns, ordered.weights, 0), ordered.starts
        ).tolist()
        sizes = np.bincount(labels)
        self._bounds = starts_of(sizes).tolist()
        self._dense_size = DENSE_SIZE if (sizes > 1).sum() > few_blocks else 0
        self._blocks: dict[int, _Dense | _Sparse] = {}
        self._lock = Lock()  # The solvers of blocks learn from each right-hand side.

    def _substituted(
        self,
        right: NDArray[np.object_],
        solve_block: Callable[[Any, list[Any]], list[Any]],
        only_short: bool = False,
    ) -> NDArray[np.object_]:
        values = (right[self._order] * self._scales).tolist()
        starts, columns, weights = self._outside
        with self._lock:
            for first, stop in pairwise(self._bounds):
                for index in range(first, stop):
                    for entry in range(starts[index], starts[index + 1]):
                        values[index] -= weights[entry] * values[columns[entry]]
                if only_short and self._length(first, stop, values) > LONG_BITS:
                    raise TooLong
                if stop - first == 1:
                    values[first] /= self._diagonal[first]
                elif any(part := values[first:stop]):
                    values[first:stop] = solve_block(self._block(first, stop), part)
        solution = np.empty(len(values), dtype=object)
        solution[self._order] = objects(values)
        return solution

    def _length(self, first: int, stop: int, right: list[mpq]) -> float:
        """About the bits of the denominator of a block's solution."""
        if stop - first == 1:
            return right[first].denominator.bit_length()
        bits = [value.denominator.bit_length() for value in right[first:stop] if value]
        if not bits:
            return 0
        determinant_bits = sum(math.log2(abs(pivot)) for pivot in self._diagonal[first:stop])
        if max(bits) <= LONG_BITS < determinant_bits:
            # The product of the diagonal is only an upper bound, and far too high in a fair walk.
            block = self._block(first, stop)
            if isinstance(block, _Sparse) and block.double_inverse:
                determinant_bits = block.double_inverse.determinant_bits()
        return max(bits) + determinant_bits

    def _block(self, first: int, stop: int) -> "_Dense | _Sparse":
        if first not in self._blocks:
            inside, size = self._inside, stop - first
            starts = inside.starts[first : stop + 1]
            span = slice(starts[0], starts[-1])
            columns, scales = inside.columns[span] - first, inside.scales[first:stop]
            block = Matrix(starts - starts[0], columns, inside.weights[span], scales, size)
            is_small = size <= self._dense_size
            self._blocks[first] = _Dense(block) if is_small else _Sparse(block, self._is_exact)
        return self._blocks[first]


class System(_Blocked):
    """A·x = b, for a square matrix with no zero principal minor, such as I − P on states that are
    left for good. The factors are kept for further right-hand sides."""

    def solve(self, right: Rationals, *, only_short: bool = False) -> Rationals:
        """With `only_short`, it raises `TooLong` before it has spent much on a long solution."""
        return self._substituted(right, self._solve_block, only_short)

    @staticmethod
    def _solve_block(block: "_Dense | _Sparse", right: list[mpq]) -> list[mpq]:
        integers, common = over_common_denominator(right)
        numerators, denominator = block.exact(objects(integers))
        return fractions_over(numerators, denominator * common)


class RoughSystem(_Blocked):
    """The same system in floats of gmpy2's current precision. Its solutions are only proposals."""

    _is_exact = False

    def solve(self, right: Rationals | WideFloats) -> WideFloats:
        return self._substituted(objects(map(mpfr, right)), self._solve_block)

    @staticmethod
    def _solve_block(block: "_Dense | _Sparse", right: list[mpfr]) -> list[mpfr]:
        integers, common = over_common_denominator(map(mpq, right))
        numerators, denominator = block.leading_bits(objects(integers))
        denominator *= common
        return [mpfr(numerator) / denominator for numerator in numerators]


class _Dense:
    """FLINT's solver: cubic, but indifferent to conditioning and to long entries."""

    def __init__(self, matrix: Matrix) -> None:
        from flint import fmpz_mat

        size = len(matrix)
        entries = [0] * (size * size)
        starts, columns = matrix.starts.tolist(), matrix.columns.tolist()
        weights = matrix.weights.tolist()
        for row in range(size):
            for entry in range(starts[row], starts[row + 1]):
                entries[row * size + columns[entry]] = int(weights[entry])
        self._matrix = fmpz_mat(size, size, entries)

    def exact(self, right: Integers) -> Solution:
        column = type(self._matrix)(len(right), 1, list(map(int, right)))
        numerators, denominator = self._matrix.solve(column).numer_denom()
        return objects(map(int, numerators.entries())), mpz(int(denominator))

    leading_bits = exact


class _Sparse:
    """Uses the cheapest method that has not yet failed on this block."""

    def __init__(self, matrix: Matrix, is_exact: bool) -> None:
        self._matrix, size = matrix, len(matrix)
        # With long and dense rows, each of the many residuals of an exact solution would cost a
        # long product per entry.
        is_sparse = len(matrix.columns) * 12 <= size * size
        self._suits_lifting = not is_exact or bit_length(matrix.weights) <= 40 or is_sparse
        self._solvers: Iterator[Lifting | _Dense] = iter(())
        self._solver: Lifting | _Dense | None = None

    @cached_property
    def double_inverse(self) -> DoubleInverse | None:
        """The inverse in machine floats, if lifting can use it."""
        with suppress(Unstable):
            if self._suits_lifting and (inverse := DoubleInverse(self._matrix)).step > _LEAST_STEP:
                return inverse
        return None

    def exact(self, right: Integers) -> Solution:
        return self._first_stable(lambda solver: solver.exact(right))

    def leading_bits(self, right: Integers) -> Solution:
        return self._first_stable(lambda solver: solver.leading_bits(right))

    def _first_stable(self, solve: Callable[[Lifting | _Dense], Solution]) -> Solution:
        while True:
            # The methods are listed on first use, and anew if an interruption has ended the list.
            while not (solver := self._solver or next(self._solvers, None)):
                self._solvers = _solvers(self._matrix, self.double_inverse, self._suits_lifting)
            self._solver = solver
            try:
                return solve(solver)
            except Unstable:
                self._solver = None


def _solvers(
    matrix: Matrix, double: DoubleInverse | None, suits_lifting: bool
) -> Iterator[Lifting | _Dense]:
    """Lifting from machine floats, then from ever wider ones; or FLINT, if the block is dense."""
    if double:
        for step in range(double.step, _LEAST_STEP, -8):
            yield Lifting(matrix, double, step)
    if suits_lifting:
        work = len(matrix) ** 3 // _FLINT_ADVANTAGE
        with suppress(TooMuchFill):
            for doublings in count():
                with suppress(Unstable):
                    wide = WideInverse(matrix, _WIDE_BITS << doublings, work)
                    yield Lifting(matrix, wide, wide.step)
    yield _Dense(matrix)
