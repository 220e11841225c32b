"""The verdicts on the rows of an uncertain model, at one reading of the clock.

Bounds on Q count every error up to the deadline, and so decide only the clear cases. The other rows
are compared with a *leader* of their state, so that the errors in what both lead to cancel. No test
takes the numbers of one step to be those of the next.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import gmpy2
import numpy as np
from gmpy2 import mpq

from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, grouped
from drlexact.questions.deadlines import added_starts
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.frames import SIDES, Range
from drlexact.solver.bounds.rivals import cancel_shared, leads_by_cases
from drlexact.solver.bounds.symbols import are_alike, choice_codes, outcomes
from drlexact.solver.deadlines.clocks import final_values
from drlexact.solver.deadlines.level import SURE_DIGITS, Level
from drlexact.solver.deadlines.stage import Stage

_Found = TypeVar("_Found", Level, Mask)


@dataclass(frozen=True, eq=False, kw_only=True)
class UncertainStage(Stage):
    """The nominal model's values, with verdicts that hold in every possible model.

    Attributes:
        sides: Stages with a lower and an upper bound on each value, which have no slack.
        box: The possible rows. Its columns are positions in each side's `later`.
        blocks: By column, a number that only those share whose values are surely equal.
        kinds: By row, a number that only those share which are equal at every reading.
        waits: The rows that surely stay where they are at no cost, so that their Q is V.
    """

    sides: tuple[Stage, Stage]
    box: Box
    blocks: Indices
    kinds: Indices
    waits: Mask

    @property
    def worst_case(self) -> Stage:
        return self.sides[0]

    @property
    def best_case(self) -> Stage:
        return self.sides[1]

    @cached_property
    def loss_bounds(self) -> tuple[Level, Level]:
        least, most = self.worst_case.gaps(self.best_case), self.best_case.gaps(self.worst_case)
        view, owners, leaders = self.view, self.view.row_states, self._leaders
        may_be_best, is_alike = ~least.exceeds(ZERO)[0], self.kinds == self.kinds[leaders]
        is_rival = may_be_best & ~is_alike & ~self.waits
        is_open = view.per_state(np.logical_or, may_be_best & most.exceeds(ZERO)[0])
        is_compared = is_rival & (is_open & ~added_starts(view))[owners]
        if len(rows := np.flatnonzero(is_compared & self._seem_alike)):
            is_alike[rows] = self._by_kind(self._are_alike, rows)
            is_rival &= ~is_alike
        if len(rows := np.flatnonzero(is_compared & ~self._seem_alike)):
            leads = self._by_kind(self._leads, rows)
            is_rival[rows] = (-leads).exceeds(ZERO)[0]
            beaten = np.flatnonzero(leads.exceeds(ZERO)[0])
            least = least.replaced(rows[beaten], leads[beaten])
        if len(rows := np.flatnonzero(self.waits)):  # Waiting for ever is one more rival.
            staying = Level.of(final_values(view)[owners[rows]])
            is_rival[rows] = (staying - self.worst_case.row_values[leaders[rows]]).exceeds(ZERO)[0]
        # Some row of each state is optimal, so one that is as good as all the others is.
        is_best = is_alike & ~view.per_state(np.logical_or, is_rival)[owners]
        best = np.flatnonzero(is_best | self.waits)
        return least, most.replaced(best, Level.of(Pooled.constant(len(best))))

    @cached_property
    def policy(self) -> Indices:
        """Rounded nominal values may miss a difference that the verdicts do not."""
        if self.chosen is not None:
            return self.chosen
        ranks, merits = self.row_values.ranks(), self.safe_rows.astype(int) - self.verdicts()[0]
        return self.view.first_best_rows(merits * (ranks.max() + 1) + ranks)

    @property
    def has_open_ties(self) -> bool:
        """Whether better `blocks` might decide more."""
        is_rival = self.kinds != self.kinds[self._leaders]
        return bool((self.verdicts()[1] & self._seem_alike & is_rival).any())

    def next_blocks(self) -> Indices:
        """The `blocks` with one more step left: states are equal if their best rows are alike."""
        view, blocks = self.view, np.arange(self.box.size)
        levels = self.worst_case.values.ranks()
        is_shared = (np.bincount(levels)[levels] > 1) & ~added_starts(view)
        is_shared &= (self.best_case.values - self.worst_case.values).exceeds(ZERO)[0]
        if len(states := np.flatnonzero(is_shared)):
            box = self.box.take(np.flatnonzero(is_shared[view.row_states] & ~self.verdicts()[0]))
            blocks[states] = box.size + choice_codes(box, self._groups)[states]
        return grouped(blocks)[1]

    def lasting(self, earlier: "UncertainStage", steps: mpq) -> "UncertainStage | None":
        """A stage that stands for this many more steps, if values have grown steadily since the
        `earlier` one, and if no verdict is lost as the two sides drift apart.

        The range of a side's growth never widens, and no loss depends on what all states gain."""
        if self.values is not earlier.values or (self.blocks != earlier.blocks).any():
            return None
        growth = [(now - before).ends(1) for now, before in zip(self._later, earlier._later)]
        worst, best = self.sides
        errors = [steps * (own.max() - own.min()) for own in growth]
        if max(errors) * 10**SURE_DIGITS > 1:
            return None
        drift = steps * max(growth[1].max() - growth[0].min(), ZERO)
        sides = (
            replace(worst, values=worst.values.widened(errors[0])),
            replace(
                best,
                values=best.values.raised(drift),
                row_values=best.row_values.raised(drift),
                later=self._later[1].raised(drift),
            ),
        )
        found = replace(self, sides=sides)
        return found if np.array_equal(found.verdicts(), self.verdicts()) else None

    @cached_property
    def _leaders(self) -> Indices:
        """For each row, the one of its state with the best lower bound, and then upper bound."""
        return self.view.first_best_rows(self._ranks)[self.view.row_states]

    @cached_property
    def _ranks(self) -> Indices:
        lower, upper = (side.row_values.ranks() for side in self.sides)
        return np.where(self.waits, -1, lower * len(upper) + upper)

    @property
    def _seem_alike(self) -> Mask:
        return self._ranks == self._ranks[self._leaders]

    @property
    def _later(self) -> tuple[Level, Level]:
        lower, upper = self.worst_case.later, self.best_case.later
        assert lower and upper
        return lower, upper

    @cached_property
    def _groups(self) -> Indices:
        """By column, a number that only those share which have equal values and equal bounds."""
        lower, upper = self._later
        is_open, size = (upper - lower).exceeds(ZERO)[0], self.box.size
        bounds = grouped(lower.ranks() * size + upper.ranks())[1]
        return grouped(np.where(is_open, self.blocks + 1, 0) * size + bounds)[1]

    def _by_kind(self, compare: Callable[[Indices, Indices], _Found], rows: Indices) -> _Found:
        """Compare rows with their leaders, but only one of several that are equal."""
        samples, images = grouped(self.kinds[rows] * len(self.kinds) + self._leaders[rows])
        return compare(rows[samples], self._leaders[rows[samples]])[images]

    def _are_alike(self, rows: Indices, leaders: Indices) -> Mask:
        both = self.box.take(np.concatenate((rows, leaders)))
        own, others = np.split(np.arange(len(both)), 2)
        return are_alike(both, own, others, outcomes(both, self._groups))

    def _leads(self, rows: Indices, leaders: Indices) -> Level:
        """How much more each leader surely gets than its row; or some negative number."""
        pair, later = (self.box.take(leaders), self.box.take(rows)), self._later
        denominator = gmpy2.lcm(*(side.denominator for side in later))
        ahead = Range.between(*(side.over(denominator).expanded() for side in later))
        values = [ahead.at(box.lower.columns) for box in pair]
        if self.box.has_shared_symbols:
            cancel_shared(self.box, (leaders, rows), values, self._groups)
        amounts = [Range.zero(len(box.widths)) for box in pair]
        if self.view.objective.is_total:
            amounts = _rewards_apart(pair, mpq(denominator))
        leads = leads_by_cases(pair, values, amounts, self._groups) * ONE
        scales = pair[0].lower.scales.astype(object) * pair[1].lower.scales
        return Level(leads / scales, np.arange(len(rows)), denominator, is_rational=True)


def _rewards_apart(pair: tuple[Box, Box], unit: mpq) -> list[Range]:
    """The rewards by entry, but 0 where two rivals surely earn the same."""
    kinds = pair[0].kinds[pair[0].lower.starts[:-1]]
    differs = np.logical_or(*(box.some(box.kinds != kinds[box.lower.rows]) for box in pair))
    return [
        Range.between(
            *(
                np.where(differs[box.lower.rows], (box.rewards(side) * unit).expanded(), 0)
                for side in SIDES
            )
        )
        for box in pair
    ]
