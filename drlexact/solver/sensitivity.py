"""How far the rounding of a model's numbers could move its values, to first order.

A row whose probabilities are off by δ shifts a value by Σ δⱼ·V(j), and such shifts add up along a
run. All of this is in floats. It only ever withholds a verdict that holds for the model as read.
"""

from functools import cached_property
from typing import Any

import gmpy2
import numpy as np
from gmpy2 import mpq
from scipy.sparse import csr_array, eye_array

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable, factorize
from drlexact.exact.rationals import Floats, Indices, Mask, Rationals, distinct, filled, objects
from drlexact.model.rounding import Rounding
from drlexact.model.view import RowView
from drlexact.solver.solution import evaluate_chain

MARGIN = 1.5  # A factor for what the first order leaves out.
_BITS = 1100  # Enough for any difference that a float can hold.
_LONGEST_RUN = 1e12  # Floats cannot add up the shifts along runs that are longer.


class Sensitivity:
    """The rows of a rounded model in floats, with each row's self-loop taken out."""

    def __init__(self, view: RowView, rounding: Rounding) -> None:
        self.view, self.rounding = view, rounding
        matrix = view.matrix
        self.entry_states = view.row_states[matrix.rows]
        chances = np.where(matrix.columns != self.entry_states, matrix.floats.data, 0)
        self.leaving = np.add.reduceat(chances, matrix.starts[:-1])  # The chance of moving on.
        chances /= np.where(self.leaving > 0, self.leaving, 1)[matrix.rows]
        self.jumps = csr_array((chances, matrix.columns, matrix.starts), matrix.floats.shape)

    def per_stay(self, by_row: Floats) -> Floats:
        """The total of an amount per step, when a row is repeated until the state changes."""
        return np.divide(by_row, self.leaving, np.zeros(len(by_row)), where=self.leaving > 0)

    def shifts(self, values: Rationals) -> Floats:
        """For each row, how far its own rounding could move the expectation of `values`.

        The errors of a row sum to 0, so the values may be measured from any centre.
        """
        matrix, radii = self.view.matrix, self.rounding.entries
        firsts, rows = matrix.starts[:-1], matrix.rows
        is_widest = radii == np.maximum.reduceat(radii, firsts)[rows]
        centres = np.maximum.reduceat(np.where(is_widest, matrix.columns, 0), firsts)
        inexact, offsets = np.flatnonzero(radii), np.zeros(len(radii))
        offsets[inexact] = differences(values, matrix.columns[inexact], centres[rows[inexact]])
        total = np.add.reduceat(radii, firsts)
        means = np.add.reduceat(radii * offsets, firsts) / np.where(total > 0, total, 1)
        return MARGIN * np.minimum(
            np.add.reduceat(radii * np.abs(offsets), firsts),
            np.add.reduceat(radii * np.abs(offsets - means[rows]), firsts),
        )

    def shortfalls(self, rows: Indices, values: Rationals, *extras: Rationals) -> Floats:
        """V(s) − E[V] − Σ extras for these rows, with no loss to cancellation."""
        matrix = self.view.matrix.take(rows)
        with gmpy2.context(precision=_BITS):
            wide = _widened(values)
            gaps = wide[self.view.row_states[rows]] - matrix.weighted_sums(wide) / matrix.scales
            return _floats(gaps - sum(map(_widened, extras)))


class Runs:
    """The runs of one policy, which end in the states marked as `ends`."""

    def __init__(self, model: Sensitivity, policy: Indices, ends: Mask, matters: Mask) -> None:
        """States that cannot reach one that `matters` count as ends too, which saves work."""
        self._model, self._policy = model, policy
        ends = ends | (model.leaving[policy] == 0)
        taken = model.view.matrix.take(policy)
        graph = Digraph.of(taken.where(~ends[taken.rows])).reversed()
        self.inner = np.flatnonzero(graph.reachable(np.flatnonzero(matters)) & ~ends)
        self.steps = model.jumps[policy[self.inner]]

    @cached_property
    def factors(self) -> Any:
        """The LU factors of I − P on the inner states, or None if floats are too short for them."""
        size = len(self.inner)
        try:
            factors = factorize(eye_array(size) - self.steps[:, self.inner])
        except Unstable:
            return None
        lengths = factors.solve(np.ones(size))
        return factors if ((lengths > 0.5) & (lengths < _LONGEST_RUN)).all() else None

    def totals(self, by_row: Floats, at_end: Floats) -> Floats:
        """From each state, the expected sum of `by_row` for each stay, and `at_end` at the end."""
        totals = at_end.copy()
        if not len(self.inner):
            return totals
        totals[self.inner] = 0
        rows = self._policy[self.inner]
        source = by_row[rows] + self.steps @ totals
        if self.factors is not None:
            totals[self.inner] = self.factors.solve(source)
            return totals
        view = self._model.view
        chain = evaluate_chain(view.matrix.take(self._policy), filled(len(totals)))
        exact = objects(map(mpq, np.nan_to_num(source * self._model.leaving[rows]).tolist()))
        totals[self.inner] = _floats(_widened(chain.system_on(self.inner).solve(exact)))
        return totals


def differences(values: Rationals, states: Indices, others: Indices) -> Floats:
    """`values[states] − values[others]`, each with a small relative error."""
    levels, codes = distinct(values)
    left, right = codes[states], codes[others]
    with gmpy2.context(precision=_BITS):
        wide = _widened(levels)
        sizes = _floats(wide)
        gaps = sizes[left] - sizes[right]
        near = np.flatnonzero((np.abs(gaps) <= 1e-9 * np.abs(sizes[left])) & (left != right))
        gaps[near] = _floats(wide[left[near]] - wide[right[near]])
    return gaps


def _widened(values: Rationals) -> np.ndarray:
    levels, codes = distinct(values)
    return objects(map(gmpy2.mpfr, levels))[codes]


def _floats(wide: np.ndarray) -> Floats:
    return np.clip(wide.astype(float), -1e150, 1e150)
