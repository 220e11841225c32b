"""x = b + Px on states that a chain leaves for good, where many states share a value.

Floats propose which states have equal values. One equation for each class of them is solved
exactly, and the result is accepted only if it meets every equation. If it does not, floats solve
for its error, which shows them differences that they could not see before, and the classes are
split. So a wrong proposal costs time, and never gives a wrong value.
"""

from contextlib import suppress
from functools import cached_property
from threading import RLock

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.linear.systems import System
from drlexact.exact.linear.transient_floats import Solver, transient_solver
from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.pooled import Pooled, alike_rows, product
from drlexact.exact.rationals import Floats, Indices, ascending_order

FEWEST_STATES = 200  # With fewer states, finding the classes costs more than it can save.
LARGEST_SHARE = 0.75  # All rounds together may solve this many equations for each state.
NOISE = 1e-13  # Floats that differ by less than this share are proposed as equal.
_ROUNDS = 10
_FEW_BLOCKS = 16  # Solving this many small blocks without FLINT is faster than loading it.


class TransientSystem:
    """For a non-negative square matrix P whose rows sum to at most 1, and whose powers vanish.

    `components` labels its strong components, so that no entry leads to a higher label.
    """

    def __init__(self, moves: Matrix, components: Indices) -> None:
        self._moves, self._components, self._lock = moves, components, RLock()
        self._has_repeats = len(moves) >= FEWEST_STATES

    def solve(self, right: Pooled, *, only_short: bool = False) -> Pooled:
        """The x with x = right + Px. See `System.solve` for `only_short`."""
        if not right.nonzero().any():
            return Pooled.constant(len(right))
        with self._lock:
            if self._has_repeats:
                with suppress(Unstable):
                    if solution := self._by_refinement(right, only_short):
                        return solution
                self._has_repeats = False  # Later right-hand sides would fare no better.
            return Pooled.of(self._whole.solve(right.expanded(), only_short=only_short))

    def _by_refinement(self, right: Pooled, only_short: bool) -> Pooled | None:
        """The solution, unless finding its classes would cost more than solving every equation."""
        classes, residual = np.zeros(len(right), dtype=np.int64), right
        budget = LARGEST_SHARE * len(right)
        for _ in range(_ROUNDS):
            classes = self._split(classes, residual.proportions())
            if (budget := budget - classes.max() - 1) < 0:
                break
            values, residual = self._by_classes(right, classes, only_short)
            if not residual.nonzero().any():
                return values
        return None

    def _split(self, classes: Indices, residual: Floats) -> Indices:
        """Split the classes where the solution for `residual` differs by more than its noise."""
        errors = self._in_floats(residual)
        has_one_sign = residual.min() >= 0 or residual.max() <= 0
        noise = NOISE * (np.abs(errors) if has_one_sign else self._in_floats(np.abs(residual)))
        order = np.argsort(errors)
        if classes.any():
            order = order[ascending_order(classes[order], stable=True)]
        noise = noise[order]
        is_new = np.diff(errors[order]) > np.maximum(noise[1:], noise[:-1])
        parts = np.zeros(len(classes), dtype=np.int64)
        parts[order[1:]] = np.cumsum(is_new | (np.diff(classes[order]) != 0))
        return parts

    def _by_classes(
        self, right: Pooled, classes: Indices, only_short: bool
    ) -> tuple[Pooled, Pooled]:
        """The vector that is constant on each class and meets the equation of each class's
        leader, and its residual in all equations."""
        moves, count = self._moves, int(classes.max()) + 1
        # A leader is the state of its class that is nearest to an exit. It leaves, or moves to a
        # class with a nearer leader, so the chain of the leaders is left for good as well.
        ranks = np.full(count, len(classes))
        np.minimum.at(ranks, classes[self._nearest_first], np.arange(len(classes)))
        leaders = self._nearest_first[ranks]
        quotient = moves.take(leaders).relabelled(classes, count).identity_minus()
        levels = System(quotient, _FEW_BLOCKS).solve(
            right[leaders].expanded(), only_short=only_short
        )
        values = Pooled(levels, classes)
        samples, groups = alike_rows(moves, classes, classes, right.codes)
        is_open = np.ones(len(samples), dtype=bool)
        is_open[groups[leaders]] = False
        rows = samples[is_open]
        missed = right[rows] + product(moves.take(rows), values) - values[rows]
        residual = Pooled.constant(len(samples)).replaced(np.flatnonzero(is_open), missed)
        return values, residual[groups]

    @cached_property
    def _nearest_first(self) -> Indices:
        """The states in an order in which each one exits, or can move to an earlier one."""
        components = self._components
        if np.bincount(components).max() == 1:
            return ascending_order(components)
        moves = self._moves
        exits = np.flatnonzero(segment_sums(moves.weights, moves.starts) != moves.scales)
        order = Digraph.of(moves).reversed().breadth_first(exits)
        return order[ascending_order(components[order], stable=True)]

    @cached_property
    def _in_floats(self) -> Solver:
        return transient_solver(self._moves.floats, self._components)

    @cached_property
    def _whole(self) -> System:
        return System(self._moves.identity_minus())
