"""Approximate solutions of large sparse systems, at a bounded cost. They are proposals only."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, eye_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, SuperLU, bicgstab, splu

from drlexact.exact.linear.inverses import Unstable, factorize
from drlexact.exact.rationals import Floats
from drlexact.learning.chain.work import INTEGER, RECORD, Budget

FINEST = 1e-14  # the least relative residual that an iteration is asked for
_DIRECT_SIZE = 1500  # Up to here, a sparse LU is quicker than iterating.
_THIN_BAND = 200  # An LU is also quicker where a band this narrow keeps its fill small.
_MOST_OPERATIONS = 10**10  # of an LU, as estimated from the band
_ITERATIONS = 120


class FloatSystem:
    """The system (I − `moves`)·x = b, where no column of `moves` adds up to more than 1.

    Attributes:
        is_direct: Whether an LU solves it. Even the tiny entries of a solution are accurate then.
    """

    def __init__(self, moves: csc_array, work: Budget) -> None:
        self._matrix, self._work = csc_array(eye_array(moves.shape[0]) - moves), work
        size = moves.shape[0]
        self._operations = 0 if size <= _DIRECT_SIZE else _band_operations(self._matrix)
        self.is_direct = self._operations <= min(size * _THIN_BAND**2, _MOST_OPERATIONS)

    def solve(self, right: Floats, tolerance: float, transposed: str = "N") -> Floats:
        """A solution whose residual is about `tolerance` at most; with "T", of the transpose."""
        solution = np.zeros(len(right))
        if not self.is_direct:
            solution, has_converged = self._iterate(right, tolerance, transposed)
            self.is_direct = not has_converged and self._operations <= _MOST_OPERATIONS
        if len(right) and self.is_direct:
            with suppress(Unstable):
                solution = self._factors.solve(right, transposed)
        return np.where(np.abs(solution) < 1e30, solution, 0)

    @cached_property
    def _factors(self) -> SuperLU:
        factors = factorize(self._matrix)
        self._work.add(INTEGER * self._matrix.nnz + factors.nnz)
        return factors

    @cached_property
    def _sweep(self) -> SuperLU:
        """One Gauss–Seidel sweep. Most flow is forward, as nodes are numbered when found."""
        entries = self._matrix.tocoo()
        kept = entries.row > entries.col
        lower = csc_array(
            (entries.data[kept], (entries.row[kept], entries.col[kept])), entries.shape
        )
        self._work.add(INTEGER * entries.nnz)
        triangle = csc_array(lower + eye_array(entries.shape[0]))
        return splu(triangle, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)

    def _iterate(self, right: Floats, tolerance: float, transposed: str) -> tuple[Floats, bool]:
        matrix = self._matrix.T if transposed == "T" else self._matrix

        def swept(vector: Floats) -> Floats:
            self._work.add(RECORD + 2 * matrix.nnz)
            return self._sweep.solve(vector, transposed)

        # The method breaks down if its first residual is almost all zeros.
        guess = np.full(len(right), np.abs(right).mean())
        sweep = LinearOperator(matrix.shape, swept, dtype=float)
        with np.errstate(all="ignore"):
            solution, status = bicgstab(
                matrix, right, x0=guess, rtol=FINEST, atol=tolerance, maxiter=_ITERATIONS, M=sweep
            )
            missed = np.linalg.norm(matrix @ solution - right) / np.linalg.norm(right)
        return solution, status == 0 or bool(missed < 1e-9)


def _band_operations(matrix: csc_array) -> float:
    """What an LU would take if it filled the band that a good order of the nodes leaves."""
    places = np.argsort(reverse_cuthill_mckee(matrix))
    entries = matrix.tocoo()
    rows, columns = places[entries.row], places[entries.col]
    widths = np.zeros(len(places), np.int64)
    np.maximum.at(widths, np.maximum(rows, columns), np.abs(rows - columns))
    return float(np.square(widths, dtype=float).sum())
