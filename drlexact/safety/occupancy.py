"""Where a run can be at each reading of a deadline's clock, and how often it is there."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, reduce
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.exact.coded import ranked
from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import gather
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, Rationals, filled, objects
from drlexact.model.policy import Policy, mixed_rows
from drlexact.model.view import RowView
from drlexact.questions.deadlines import added_starts
from drlexact.safety.hitting import visits_from


class _Span(NamedTuple):
    """Readings at which a run can be in the same states, with a bit for each state."""

    least: mpq
    most: mpq
    bits: NDArray[np.uint8]
    moves: int


class Occupancy:
    """The runs of a policy from the initial state, or without one, those of any actions."""

    def __init__(self, view: RowView, policy: Policy | None = None) -> None:
        assert view.objective.deadline
        self._view, self._allowance = view, mpq(view.objective.deadline.allowance)
        anything = [(ZERO, filled(len(view.matrix), ONE))]
        phases = anything if policy is None else policy.phases(view.objective.deadline.allowance)
        self._phases = [(left, Pooled.regathered(chances)) for left, chances in phases]
        self._sources = view.row_states[view.matrix.rows]
        self._costs = Pooled(
            objects([ONE, ZERO]), added_starts(view)[self._sources].astype(np.int64)
        )
        if view.entry_costs is not None:
            self._costs = Pooled.of(view.entry_costs)
        self._is_free = ~self._costs.nonzero() & ~view.absorbing_states[self._sources]

    def between(self, least: mpq, stop: mpq | None) -> Mask:
        """The states in which a run can be with at least `least` left, and less than `stop`."""
        spans, size = self._spans, len(self._view.states)
        first = bisect_left(spans, least, key=attrgetter("most"))
        last = len(spans) if stop is None else bisect_left(spans, stop, key=attrgetter("least"))
        none = np.zeros_like(spans[0].bits)
        union = reduce(np.bitwise_or, (span.bits for span in spans[first:last]), none)
        return np.unpackbits(union, count=size).astype(bool)

    @property
    def size(self) -> tuple[int, int]:
        """How many readings `visits` goes through, and how many moves it follows in all."""
        counts = [int(span.most - span.least) + 1 for span in self._spans]
        return sum(counts), sum(count * span.moves for count, span in zip(counts, self._spans))

    def visits(self) -> Iterator[tuple[mpq, Rationals]]:
        """Each reading that a run can have, from the top, and the expected visits to each state.
        States that free moves never leave count as unvisited."""
        view, matrix = self._view, self._view.matrix
        arrivals: dict[mpq, Rationals] = defaultdict(lambda: filled(len(view.states)))
        arrivals[self._allowance][view.start] = ONE
        while arrivals:
            visits, chances = (
                arrivals.pop(left := max(arrivals)),
                self._phase_at(left)[1].expanded(),
            )
            if visits[self._sources[self._is_free]].any():
                free = view.with_same_rows(matrix=matrix.where(self._is_free))
                visits = visits_from(mixed_rows(free, chances), visits)
            yield left, visits
            rows = np.flatnonzero(visits.astype(bool)[view.row_states] & chances.astype(bool))
            per_weight = filled(len(matrix))
            per_weight[rows] = visits[view.row_states[rows]] * chances[rows] / matrix.scales[rows]
            for rest, entries in self._paid(gather(matrix.starts, rows)[0], left):
                flows = per_weight[matrix.rows[entries]] * matrix.weights[entries]
                np.add.at(arrivals[rest], matrix.columns[entries], flows)

    @cached_property
    def _spans(self) -> list[_Span]:
        """In ascending order."""
        view, matrix, spans = self._view, self._view.matrix, []
        arrivals: dict[mpq, Mask] = defaultdict(lambda: np.zeros(len(view.states), dtype=bool))
        arrivals[self._allowance][view.start] = True
        while arrivals:
            reached = arrivals.pop(left := max(arrivals))
            since, chances = self._phase_at(left)
            is_taken = chances.nonzero()[matrix.rows]
            if reached[self._sources[is_free := is_taken & self._is_free]].any():
                free = Digraph(self._sources[is_free], matrix.columns[is_free], len(reached))
                reached = free.reachable(np.flatnonzero(reached))
            moves, least = np.flatnonzero(is_taken & reached[self._sources]), left
            for rest, entries in self._paid(moves, left):
                arrivals[rest][matrix.columns[entries]] = True
            is_by_steps = view.entry_costs is None
            if is_by_steps and left - 1 in arrivals and (arrivals[left - 1] == reached).all():
                least = max(since, ONE)  # Nothing changes until the policy does.
                arrivals[least - 1] = arrivals.pop(left - 1)
            spans.append(_Span(least, left, np.packbits(reached), len(moves)))
        return spans[::-1]

    def _phase_at(self, left: mpq) -> tuple[mpq, Pooled]:
        return self._phases[bisect_right(self._phases, left, key=itemgetter(0)) - 1]

    def _paid(self, entries: Indices, left: mpq) -> Iterator[tuple[mpq, Indices]]:
        """The entries that cost something and are affordable, by what is left after them."""
        codes = self._costs.codes[entries]
        for code in ranked(codes)[0]:
            if 0 < (cost := self._costs.values[code]) <= left:
                yield left - cost, entries[codes == code]
