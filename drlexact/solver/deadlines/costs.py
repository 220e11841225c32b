"""Backward induction over an allowance of cost, for the probability of reaching or avoiding.

Each value is a step function of the allowance that is left. It can change only where a successor's
value changed, plus the cost of getting there, so only those allowances are visited, in rising
order. Moves that cost nothing stay within one allowance: their acyclic part is evaluated backward,
and their cycles are solved as a model of their own.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq, mpz

from drlexact.exact.coded import ranked
from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, gather, owners_of, segment_sums, starts_of
from drlexact.exact.pooled import Pooled, product
from drlexact.exact.rationals import (
    ZERO,
    Indices,
    Mask,
    Rationals,
    divided,
    over_common_denominator,
)
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.solver.deadlines.level import (
    LONGEST_BITS,
    grid_for,
    is_too_long,
    longest_for,
    mixture,
    sorted_out,
)
from drlexact.solver.stopping import unnamed_view

# From each of these readings of the clock upward, the probability of each row. Where a state's
# probabilities sum to less than 1, the rest ends the run with the value 0.
Phases = Iterable[tuple[mpq, Rationals]]
# The best gain of each state of a model, and the rows of a policy that earns it.
GainSolver = Callable[[RowView], tuple[Rationals, Indices]]


class _Layer(NamedTuple):
    """States whose free moves lead only to earlier layers, or round the layer's own cycles."""

    states: Indices
    is_cyclic: bool


class FreeModel(NamedTuple):
    """Some cycles of free moves, followed by an absorbing state for each value that they lead to.

    Attributes:
        rows: The rows of the cycles' states, in the whole model.
        owners: The state of each.
        columns: The next state of each of their entries.
        rewards: By state. The last is 0.
    """

    rows: Indices
    owners: Indices
    columns: Indices
    rewards: Rationals


class CostInduction:
    """The values of all states as the allowance rises from 0. `rise` changes the attributes.

    Args:
        view: A model whose deadline is a limit on its `entry_costs`.
        final: The value of a run that ends in each state. It is the same in all that are not held.
        held: The states in which a run ends at once.
        solve_gains: Solves cycles of free moves, unless a subclass does.

    Attributes:
        values: V of each state.
        policy: The row of each state under an optimal policy. It leaves free cycles if that pays.
        outcomes: The value after each entry, given what it costs.
        error: How far rounding may have moved any of them.
    """

    _side = -1  # Numbers are rounded down.

    def __init__(
        self, view: RowView, final: Rationals, held: Mask, solve_gains: GainSolver | None
    ) -> None:
        assert view.objective.deadline and view.entry_costs is not None
        self._view, self._final, self.held, self._solve_gains = view, final, held, solve_gains
        self.allowance = allowance = mpq(view.objective.deadline.allowance)
        costs = Pooled.of(view.entry_costs)
        self._chances: Rationals | None = None
        self._ticks, self._ticks_per_unit = over_common_denominator(costs.values)
        self._cost_codes, self._last = costs.codes, mpz(allowance * self._ticks_per_unit // 1)
        matrix = self._matrix = view.matrix
        self._sources = view.row_states[matrix.rows]
        self._is_free = ~costs.nonzero() & ~held[self._sources]
        open_entries = np.flatnonzero(~held[self._sources])
        targets = matrix.columns[open_entries]
        self._arrivals = open_entries[np.argsort(targets, kind="stable")]
        self._first_arrivals = starts_of(np.bincount(targets, minlength=matrix.width))
        self._layers, self._components = self._free_layers()
        self._due: dict[mpz, list[tuple[Indices, Rationals]]] = defaultdict(list)
        self._times = [mpz(0)]
        self._is_stale = np.zeros(matrix.width, dtype=bool)
        self._grid: mpz | None = None
        self._is_uncertain = view.is_uncertain or solve_gains is None
        self.values, self.policy = final.copy(), view.first_rows[:-1].copy()
        self.outcomes = final[self._sources]  # A move that costs too much ends the run where it is.
        self.error = mpq(0)

    def pay_overrun(self, values: Rationals) -> None:
        """Before `rise`: a move that costs too much is made, and ends the run with the value
        of the state that it leads to."""
        paid = np.flatnonzero(~self._is_free)
        self._deliver(paid, values[self._matrix.columns[paid]])
        self._announce(np.flatnonzero(~self.held), mpz(0))

    def rise(self, phases: Phases = ()) -> Iterator[mpq]:
        """Go through 0 and each later allowance at which anything can change, and yield it.

        With `phases`, the values are those of that policy.
        """
        self._announce(np.flatnonzero(self.held), mpz(0))
        timed = ((mpz(math.ceil(left * self._ticks_per_unit)), chances) for left, chances in phases)
        change = next(timed, None)
        while self._times or (change and change[0] <= self._last):
            is_due = self._times and not (change and change[0] < self._times[0])
            now = heapq.heappop(self._times) if is_due or not change else change[0]
            while change and change[0] <= now:
                self._chances, self._is_stale[:] = change[1], True
                change = next(timed, None)
            for entries, values in self._due.pop(now, ()):
                self._deliver(entries, values)
            for layer in self._layers:
                if len(states := layer.states[self._is_stale[layer.states]]):
                    self._update(states, layer, now)
            yield mpq(now, self._ticks_per_unit)

    def row_values(self, rows: Indices) -> Pooled:
        """Q of these rows."""
        matrix = self._matrix
        entries, starts = gather(matrix.starts, rows)
        places = np.arange(len(entries))
        taken = Matrix(starts, places, matrix.weights[entries], matrix.scales[rows], len(entries))
        return product(taken, Pooled.regathered(self.outcomes[entries]))

    def _update(self, states: Indices, layer: _Layer, now: mpz) -> None:
        if layer.is_cyclic:
            states = layer.states[np.isin(self._components[layer.states], self._components[states])]
        best, self.policy[states] = (self._solved if layer.is_cyclic else self._best)(states)
        values = self._shortened(best.trimmed(), now).expanded()
        is_changed = values != self.values[states]
        self.values[states] = values
        self._announce(states[is_changed], now)
        self._is_stale[states] = False

    def _best(self, states: Indices) -> tuple[Pooled, Indices]:
        rows, firsts = gather(self._view.first_rows, states)
        values = self.row_values(rows)
        if self._chances is not None:
            shares = Pooled.regathered(self._chances[rows])
            places = np.arange(len(rows))
            choices = Matrix.from_codes(firsts, places, shares.codes, shares.values, len(rows))
            return product(choices, values), rows[firsts[:-1]]
        ascending, ranks = sorted_out(values.values)
        # One maximum finds the best rank, and the first row that has it.
        keys = (ranks[values.codes] + 1) * len(rows) - 1 - np.arange(len(rows))
        best, from_end = np.divmod(np.maximum.reduceat(keys, firsts[:-1]), len(rows))
        return Pooled(ascending, best), rows[len(rows) - 1 - from_end]

    def _solved(self, states: Indices) -> tuple[Pooled, Indices]:
        rows, first_rows = gather(self._view.first_rows, states)
        entries, _ = gather(self._matrix.starts, rows)
        sources, targets = self._sources[entries], self._matrix.columns[entries]
        stays = self._is_free[entries] & (self._components[targets] == self._components[sources])
        exits, columns = Pooled.of(self.outcomes[entries[~stays]]), np.searchsorted(states, targets)
        columns[~stays] = len(states) + exits.codes
        rewards = np.concatenate((self._final[states], exits.values, [ZERO]))
        gains, policy = self._gains(FreeModel(rows, owners_of(first_rows), columns, rewards))
        return Pooled.regathered(gains[: len(states)]), rows[policy[: len(states)]]

    def _gains(self, model: FreeModel) -> tuple[Rationals, Indices]:
        assert self._solve_gains
        size, owners = len(model.rewards), model.owners
        moves = replace(self._matrix.take(model.rows), columns=model.columns)
        if self._chances is not None:
            moves = mixture(moves, starts_of(np.bincount(owners)), self._chances[model.rows])
            owners = np.arange(len(moves))
        ends = np.arange(owners[-1] + 1, size)
        ones, owners = np.ones(len(ends), dtype=np.int64), np.append(owners, ends)
        lost = moves.scales - segment_sums(moves.weights, moves.starts)
        matrix = Matrix.from_entries(
            np.append(moves.rows, np.arange(len(owners))),
            np.concatenate((moves.columns, np.full(len(moves), size - 1), ends)),
            np.concatenate((moves.weights, lost, ones)),
            np.append(moves.scales, ones),
            size,
        )
        first_rows, rewards = starts_of(np.bincount(owners)), model.rewards[owners]
        return self._solve_gains(unnamed_view(first_rows, matrix, rewards, Objective()))

    def _shortened(self, values: Pooled, now: mpz) -> Pooled:
        """The values, rounded from the time that they first grow too long."""
        if self._grid is None:
            bits = max(value.denominator.bit_length() for value in values.values)
            last, longest = int(self._last), LONGEST_BITS
            if self._is_uncertain:
                longest = longest_for(last * len(self._matrix.columns), is_uncertain=True)
            if not now or not is_too_long(bits, int(now), last, longest=longest):
                return values
            self._grid = grid_for(last, self._is_uncertain)
            # A run is rounded at most once in each layer of each allowance.
            self.error = mpq((self._last + 1) * len(self._layers), self._grid)
        units = divided(values.values * self._grid, 1, self._side)
        return Pooled(units / mpq(self._grid), values.codes)

    def _announce(self, states: Indices, now: mpz) -> None:
        """Pass the new values of these states to the moves into them, each after its cost."""
        entries = self._arrivals[gather(self._first_arrivals, states)[0]]
        for code, group in _by_key(entries, self._cost_codes[entries]):
            values, due = self.values[self._matrix.columns[group]], now + self._ticks[code]
            if due == now:
                self._deliver(group, values)
            elif due <= self._last:
                if due not in self._due:
                    heapq.heappush(self._times, due)
                self._due[due].append((group, values))

    def _deliver(self, entries: Indices, values: Rationals) -> None:
        self.outcomes[entries] = values
        self._is_stale[self._sources[entries]] = True

    def _free_layers(self) -> tuple[list[_Layer], Indices]:
        """The layers in the order of evaluation, and the strong components of the free moves."""
        matrix = self._matrix
        free = Digraph(self._sources[self._is_free], matrix.columns[self._is_free], matrix.width)
        components = free.components
        origins, targets = components[free.sources], components[free.targets]
        is_cyclic = np.bincount(origins[origins == targets], minlength=matrix.width) > 0
        onward = np.flatnonzero(origins != targets)
        onward = onward[np.argsort(origins[onward])]
        depths = [0] * matrix.width
        for origin, target in zip(origins[onward].tolist(), targets[onward].tolist()):
            depths[origin] = max(depths[origin], depths[target] + 1)
        states = np.flatnonzero(~self.held)
        layers = _by_key(states, (2 * np.array(depths) + is_cyclic)[components[states]])
        return [_Layer(group, key % 2 == 1) for key, group in layers], components


def _by_key(items: Indices, keys: Indices) -> Iterator[tuple[int, Indices]]:
    """Each different key in ascending order, with its items."""
    different, places = ranked(keys)
    ends = np.cumsum(np.bincount(places))
    return zip(different, np.split(items[np.argsort(places, kind="stable")], ends))
