"""What happens when a policy is followed up to a deadline. The policy may follow the clock.

Probabilities and values are found backward, in memory that does not grow with the allowance. Only
the split of the loss among the traps needs a forward pass, and the losses at every reading.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Option
from drlexact.exact.enclosure import Enclosure, reported
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import (
    ONE,
    ZERO,
    Indices,
    Mask,
    Rationals,
    filled,
    objects,
    to_fraction,
)
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.planning.figures import Ends
from drlexact.planning.timetables import policy_values, timeline
from drlexact.safety.course import Course
from drlexact.safety.occupancy import Occupancy
from drlexact.solver.deadlines import Level, Stage
from drlexact.solver.solution import clock_of
from drlexact.solver.verdicts import deadline_bounds

# The forward pass is made only up to this many products of short numbers, which take seconds.
MAX_FORWARD_WORK = 10**7
_BITS_PER_PRODUCT, _PRODUCTS_PER_READING = 500, 200


def course_of(view: RowView, policy: Policy) -> Course:
    return (TimedCourse if view.objective.deadline else Course)(view, policy)


class _Reading(NamedTuple):
    """From `left` upward: the rows that the policy takes and that may lose."""

    left: mpq
    rows: Indices
    chances: Rationals
    losses: Rationals
    is_trap: Mask


class _Split(NamedTuple):
    """By row, how often it is taken while it is a trap, and the loss in that; and the rest."""

    uses: Rationals
    shares: Rationals
    undecided_loss: mpq


class TimedCourse(Course):
    """A `Course` in which a trap is one at the time that it is taken. Values may be enclosures."""

    def __init__(self, view: RowView, policy: Policy) -> None:
        super().__init__(view, policy)
        assert view.objective.deadline
        self._allowance, self._clock = view.objective.deadline.allowance, clock_of(view)

    @cached_property
    def shown(self) -> Course:
        return self

    @cached_property
    def _values(self) -> Level:
        return policy_values(self.view, self.policy)

    @cached_property
    def gains(self) -> Rationals:
        return self._values.entries()

    @cached_property
    def gain(self) -> Any:
        return self._values.at(self.view.start)

    @property
    def falls_short(self) -> bool:
        return bool(self.shortfall != 0)

    @property
    def shortfall(self) -> Any:
        start = np.array([self.view.start])
        return _at_least_zero((self._clock.values[start] - self._values[start]).at(0))

    @cached_property
    def trap_probability(self) -> Any:
        """1 minus what is left of the policy's probability, if each trap ends the run."""
        if not len(self.trap_rows):
            return ZERO
        changes = self._sparing(lambda stage: stage.verdicts()[0])
        whole = Pooled.constant(len(self.view.states), ONE)
        spent = Level.of(whole) - self._clock.follow(changes, whole)
        return _at_least_zero(spent.at(self.view.start))

    def bad_probability(self, states: Mask, horizon: int | None) -> Any:
        if horizon is not None and self._is_by_cost:
            raise InputError(Option("horizon"), " counts steps, but the deadline counts a cost")
        final = Pooled(objects([ZERO, ONE]), states.astype(np.int64))
        phases = self.policy.phases(self._allowance)
        return self._clock.follow(phases, final, states, horizon=horizon).at(self.view.start)

    def _bad_ends(self, nominal: Any, states: Mask, horizon: int | None) -> Ends:
        phases = self.policy.phases(self._allowance)
        return deadline_bounds(self.view).followed(phases, states, horizon)

    @property
    def _may_take_trap(self) -> bool:
        if not self.policy.is_rounded:
            return True
        return any(
            self.policy.ends_at(to_fraction(left))[1][~stage.safe_rows].any()
            for left, _, stage, _ in timeline(self.view, self.policy)
        )

    def _trap_ends(self) -> Ends:
        """The policy's probability is cut off at each trap, and for the upper end at each doubt."""
        view, blocked = (
            self.view,
            (lambda stage: stage.verdicts()[0], lambda stage: ~stage.safe_rows),
        )
        spared = map(deadline_bounds(view).remaining, map(self._sparing, blocked), (1, -1))
        lower, upper = (ONE - chances for chances in spared)
        return lower, upper

    def _sparing(self, blocked: Callable[[Stage], Mask]) -> Iterator[tuple[mpq, Rationals]]:
        """The policy's phases, with the probability 0 for the rows that are `blocked` by then."""
        sparing = (
            (left, np.where(blocked(stage), ZERO, chances))
            for left, _, stage, chances in timeline(self.view, self.policy)
        )
        return (next(same) for _, same in groupby(sparing, lambda phase: phase[1].tolist()))

    @cached_property
    def trap_loss(self) -> Any:
        if not self._taken[0].any():
            return ZERO
        if not (self._is_by_cost or self.undecided_rows.any()):
            return self.shortfall
        return self._split.shares.sum() if self._split else self._part_of_shortfall

    @cached_property
    def undecided_loss(self) -> Any:
        if not self.undecided_rows.any():
            return ZERO
        return self._split.undecided_loss if self._split else self._part_of_shortfall

    @cached_property
    def idle_loss(self) -> Any:
        """Only moves that cost nothing can go on for ever."""
        if not self._is_by_cost:
            return ZERO
        if not self._split:
            return self._part_of_shortfall
        return self.shortfall - self.trap_loss - self.undecided_loss

    @cached_property
    def trap_rows(self) -> Indices:
        return np.flatnonzero(self._taken[0])

    @cached_property
    def undecided_rows(self) -> Mask:
        return self._taken[1]

    def figures(self, row: int) -> tuple[mpq, mpq, mpq] | None:
        """The loss is the mean over the times that the row is taken as a trap."""
        if not self._split:
            return None
        uses, share = self._split.uses[row], self._split.shares[row]
        return uses, share / uses if uses else ZERO, share

    def worst_first(self, rows: Indices) -> Indices:
        return (
            np.argsort(-self._split.shares[rows], kind="stable")
            if self._split
            else np.arange(len(rows))
        )

    @cached_property
    def occupancy(self) -> Occupancy:
        return Occupancy(self.view, self.policy)

    @property
    def _is_by_cost(self) -> bool:
        return self.view.entry_costs is not None

    @property
    def _part_of_shortfall(self) -> Any:
        whole = self.shortfall
        most = whole.upper if isinstance(whole, Enclosure) else reported(whole)
        return Enclosure(Fraction(0), most) if most else ZERO

    @cached_property
    def _taken(self) -> Mask:
        """The rows that the policy can come to take while they are traps; and while undecided."""
        taken = np.zeros((2, len(self.view.matrix)), dtype=bool)
        for _, stage, _, is_taken in self._timeline():
            taken |= np.array(stage.verdicts()) & is_taken
        return taken

    def _timeline(self) -> Iterator[tuple[mpq, Stage, Rationals, Mask]]:
        """The `timeline`, with the rows that the policy can come to take at each point."""
        for left, stop, stage, chances in timeline(self.view, self.policy):
            is_reached = self.occupancy.between(left, stop)[self.view.row_states]
            yield left, stage, chances, is_reached & chances.astype(bool)

    @cached_property
    def _split(self) -> _Split | None:
        """None if the values are not exact, or if it would take too long."""
        view = self.view
        split = _Split(filled(len(view.matrix)), filled(len(view.matrix)), ZERO)
        if self._values.slack or self._clock.values.slack:
            return None
        if not self._taken.any():
            return split
        if self._forward_work() > MAX_FORWARD_WORK:
            return None
        readings, undecided_loss = list(self._readings()), ZERO
        for left, visits in self.occupancy.visits():
            while readings and readings[-1].left > left:
                readings.pop()
            if not readings:
                break
            reading = readings[-1]
            uses = visits[view.row_states[reading.rows]] * reading.chances
            shares, is_trap = uses * reading.losses, reading.is_trap
            split.uses[reading.rows[is_trap]] += uses[is_trap]
            split.shares[reading.rows[is_trap]] += shares[is_trap]
            undecided_loss += shares[~is_trap].sum()
        return split._replace(undecided_loss=undecided_loss)

    def _forward_work(self) -> int:
        bits = max(value.denominator.bit_length() for value in (self.gain, self.shortfall))
        readings, moves = self.occupancy.size
        return moves * (1 + bits // _BITS_PER_PRODUCT) + readings * _PRODUCTS_PER_READING

    def _readings(self) -> Iterator[_Reading]:
        for left, stage, chances, is_taken in self._timeline():
            rows = np.flatnonzero(is_taken & ~stage.safe_rows)
            losses, is_trap = stage.losses[rows].entries(), stage.verdicts()[0][rows]
            yield _Reading(left, rows, chances[rows], losses, is_trap)


def _at_least_zero(value: mpq | Enclosure) -> mpq | Enclosure:
    if isinstance(value, Enclosure):
        return Enclosure(max(value.lower, Fraction(0)), value.upper)
    return value
