"""Backward induction over a number of steps: V ↦ TV, the best reward plus expected value.

Numbers are exact until they grow too long. From then on each step rounds down. T moves no two
vectors further apart, so the errors only add up, and their sum gives a proved enclosure.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import gmpy2
import numpy as np
from gmpy2 import mpq, mpz
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, compressed, gather, owners_of
from drlexact.exact.pooled import FEWEST_ROWS, Pooled
from drlexact.exact.rationals import (
    Indices,
    Integers,
    Mask,
    Rationals,
    bit_length,
    short_common_denominator,
)
from drlexact.solver.deadlines.level import (
    LONGEST_BITS,
    SHORT_BITS,
    Level,
    grid_for,
    is_narrow,
    is_too_long,
    longest_for,
    sorted_out,
    weighted_means,
)
from drlexact.solver.deadlines.long_rows import LongRows, has_long_rows, suits_digits
from drlexact.solver.deadlines.words import in_words

_SPARE_BITS = 200
_FIRST_LEAP = 256  # Up to this many steps, it is quicker to take them all.
_STEPS_PER_PERIOD = 16  # A leap is tried with periods this much shorter than the steps so far.
_WORK_BEFORE_WORDS = 5 * 10**6  # In entries: about a second. A step itself costs like the next.
_ENTRIES_PER_STEP = 100
_MOST_EXACT_PRODUCTS = 10**6  # In long rows of uncertain numbers.
_MOST_STEPS_IN_WORDS = 10**7  # Their errors add up to about 10⁻¹⁰.


class Induction:
    """The step T of one model, whose state s has the rows from `first_rows[s]` on.

    Args:
        rewards: What each row earns, if rewards count.
        held: The states that keep their values.
        is_uncertain: Whether the model stands for many, so that long exact values are worth little.
    """

    _side = -1  # Numbers are rounded down,
    _roundings = 1  # this many times in a step.

    def __init__(
        self,
        matrix: Matrix,
        first_rows: Indices,
        rewards: Pooled | None = None,
        held: Mask | None = None,
        *,
        is_uncertain: bool = False,
    ) -> None:
        self._matrix, self._first_rows, self.is_uncertain = matrix, first_rows, is_uncertain
        self._rewards = Level.of(Pooled.constant(len(matrix)) if rewards is None else rewards)
        self._moving = np.ones(matrix.width, dtype=bool) if held is None else ~held
        self._needs_rationals = not _have_short_multiple(matrix.scales)
        self._has_long_rows = has_long_rows(matrix)
        self._is_small = len(matrix) < FEWEST_ROWS and not (
            self._needs_rationals or self._has_long_rows
        )
        self._is_convex_or_concave = True  # Here T is a maximum of affine maps.
        self._choices: Matrix | None = None  # By state, a policy's probability of each row.
        self._earnings: tuple[mpz, Integers] = mpz(0), self._rewards.numerators

    def under(self, chances: Rationals, held: Mask | None) -> "Induction":
        """The step of a policy, which takes the mean of Q in each state. Unlike a matrix of its
        own, that keeps the rows apart, and costs little each time that the policy changes."""
        shares, firsts = Pooled.regathered(chances), self._first_rows
        is_taken = shares.nonzero()
        is_taken[firsts[:-1]] |= ~np.logical_or.reduceat(is_taken, firsts[:-1])  # No row is empty.
        rows = np.flatnonzero(is_taken)
        choices = Matrix.from_codes(
            rows.searchsorted(firsts), rows, shares.codes[rows], shares.values, len(chances)
        )
        _ = self._backward, self._long_rows  # All policies share these.
        mixed = copy.copy(self)
        mixed._choices, mixed._roundings, mixed._is_small = choices, 2, False
        mixed._moving = self._moving if held is None else ~held
        mixed._needs_rationals |= not _have_short_multiple(choices.scales)
        mixed._is_convex_or_concave = True
        return mixed

    def after(self, final: Level, steps: int, wanted: Indices | None = None) -> Level:
        """The values `steps` steps before the `final` ones. With `wanted`, only those are right."""
        distances = None
        if wanted is not None and not self._is_small:
            distances = dijkstra(self._successors, indices=wanted, unweighted=True, min_only=True)
        level, done = final, 0
        earlier = self.levels(final, steps, distances)
        next_leap = _FIRST_LEAP
        for done, level in enumerate(earlier, 1):
            if done == next_leap < steps // 2:
                if leap := self._leap(level, _period_for(done), steps - done):
                    return self.after(*leap, wanted)
                if level.slack and self._prefers_words(done, steps - done):
                    rewards = self._rewards.over(level.denominator)
                    moving = self._moving & level.inexact
                    return in_words(
                        self._matrix, self._first_rows, rewards, moving, level, steps - done
                    )
                next_leap *= 2
        return (
            replace(level, slack=level.slack + self._roundings * (steps - done))
            if level.slack
            else level
        )

    def levels(
        self, final: Level, steps: int, distances: np.ndarray | None = None
    ) -> Iterator[Level]:
        """The values with 1, 2, … `steps` steps left. They end early if they no longer change;
        if those are rounded, each further step would still add 1 to the slack.

        A state whose distance exceeds the steps still to come does not matter, and is left behind.
        """
        level = final = self.fitted(final)
        states, at_first = self._moving, final.bits
        base = final.denominator if at_first <= SHORT_BITS else self._rewards.denominator
        products = steps * len(self._matrix.columns)
        longest = LONGEST_BITS
        if self.is_uncertain or self._needs_rationals:
            longest = longest_for(products, self.is_uncertain)
        is_heavy = self.is_uncertain and self._has_long_rows and products > _MOST_EXACT_PRODUCTS
        for done in range(1, steps + 1):
            if distances is not None:
                states = states & (distances <= steps - done)
            level, changed = self.step(level, states)
            if not level.slack and (
                is_heavy or is_too_long(level.bits, done, steps, at_first, longest)
            ):
                grid = base * grid_for(steps, self.is_uncertain and not self._has_long_rows)
                level = level.rounded(grid, self._constant(final), self._side)
                changed = self._moving
            elif done == 1 and final.slack:
                level = replace(level, exact=self._constant(final))
            yield level
            if not changed.any():
                return
            states = self._moving
            if not self._is_small:
                states = states & (self._successors @ changed)

    def fitted(self, level: Level) -> Level:
        """The same values, over a denominator that suits the rewards too. Steps need that."""
        if self._needs_rationals and not level.slack:
            level = replace(level, is_rational=True)
        return level.over(gmpy2.lcm(level.denominator, self._rewards.denominator))

    def step(self, level: Level, states: Mask) -> tuple[Level, Mask]:
        """The values one step earlier in these states, and the states in which they changed."""
        if self._is_small and not level.is_rational:
            return self._plain_step(level, states)
        chosen = np.flatnonzero(states)
        values, firsts = self._options(level, chosen)
        factor = values.denominator // level.denominator
        numerators, ranks = sorted_out(values.numerators)
        before = ranks[level.codes]
        codes = before.copy()
        codes[chosen] = np.maximum.reduceat(ranks[values.codes], firsts[:-1])
        used = Pooled(numerators, codes).trimmed()
        found = _following(level, used.values, used.codes, factor, self._roundings)
        return found, codes != before

    def _options(self, level: Level, states: Indices) -> tuple[Level, Indices]:
        """The values among which each state takes the best, and where its own start."""
        if self._choices is None:
            rows, firsts = gather(self._first_rows, states)
            return self._pooled_rows(level, rows), firsts
        choices = self._choices.take(states)
        values = self._pooled_rows(level, choices.columns)
        choices = replace(choices, columns=np.arange(len(choices.columns)))
        means, _ = weighted_means(choices, values, side=self._side)
        return means.with_numerators_of(level), np.arange(len(states) + 1)

    def row_values(self, level: Level, rows: Indices) -> Level:
        """Q of these rows, where `level` has the values after the step."""
        values = self._pooled_rows(self.fitted(level), rows)
        if not level.slack:
            return values
        is_inexact = level.inexact[self._matrix.columns]
        exact = np.flatnonzero(~np.logical_or.reduceat(is_inexact, self._matrix.starts[:-1])[rows])
        return values.replaced(exact, self.row_values(replace(level, slack=0), rows[exact]))

    def _pooled_rows(self, level: Level, rows: Indices) -> Level:
        """Q, computed once for each different row. The numerators start with those of `level`."""
        if self._long_rows and suits_digits(level):
            means = self._long_rows.means(level, self._side)[rows]
            return self._paid(means, self._long_rows.originals.rows).with_numerators_of(level)
        return self._means(level, rows)

    def _means(self, level: Level, rows: Indices) -> Level:
        is_copy = self._copies[rows]
        codes = level.codes[self._matrix.columns[self._matrix.starts[rows]]]
        rows = rows[~is_copy]
        means, samples = weighted_means(self._matrix.take(rows), level, self._rewards.codes[rows])
        means = self._paid(means, rows[samples]).with_numerators_of(level)
        codes[~is_copy] = means.codes
        return replace(means, codes=codes)

    def _paid(self, means: Level, rows: Indices) -> Level:
        """With the reward of a row added to each numerator."""
        if not self._pays:
            return means
        earned = self._earned(means.denominator)[self._rewards.codes[rows]]
        return replace(means, numerators=means.numerators + earned)

    def _plain_step(self, level: Level, states: Mask) -> tuple[Level, Mask]:
        """A small model may take a million steps, so this makes as few calls as it can."""
        matrix, (weights, factor, places) = self._matrix, self._common_weights
        before = level.expanded()
        sums = np.add.reduceat(weights * before[matrix.columns], matrix.starts[:-1])
        if level.slack:
            sums, factor = sums // factor, mpz(1)
        else:
            before = before * factor
        if self._pays:
            sums += self._earned(level.denominator * factor)[self._rewards.codes]
        best = np.where(states, np.maximum.reduceat(sums, self._first_rows[:-1]), before)
        return _following(level, best, places, factor, 1), best != before

    def _leap(self, level: Level, period: int, steps: int) -> tuple[Level, int] | None:
        """Skip nearly all of `steps`, if the values now grow by the same amounts in each period.
        Gives the values then, and the steps that remain.

        With d that growth, take the miss Tᵖ(V + td) − (V + td + d). If it is convex or concave in
        t, and at most ε in size at both ends of a range and in the middle, it is at most 3ε
        throughout. Otherwise d must be alike in all states, as T commutes with adding a constant.
        """
        half = steps // period // 2
        later = self._repeated(level, period)
        start = level.over(later.denominator)
        values = start.expanded()
        growth, places = later.expanded() - values, np.arange(len(values))
        worst = 0 if self._is_convex_or_concave else growth.max() - growth.min() + 4 * later.slack
        for periods in (half, 2 * half):
            guess = replace(start, numerators=values + growth * periods, codes=places)
            found = self._repeated(guess, period)
            expected = replace(guess, numerators=guess.numerators + growth).over(found.denominator)
            worst = max(worst, np.abs(found.expanded() - expected.numerators).max())
            added = 3 * (worst + self._roundings * period) * 2 * half if level.slack else worst
            if added and not (level.slack and is_narrow(added, level.denominator)):
                return None
        return replace(guess, slack=guess.slack + added), steps - 2 * half * period

    def _prefers_words(self, done: int, remaining: int) -> bool:
        """Words are many times quicker, but give fewer digits and cannot leap."""
        work = done * (len(self._matrix.columns) + _ENTRIES_PER_STEP)
        return work > _WORK_BEFORE_WORDS and remaining <= _MOST_STEPS_IN_WORDS and not self._choices

    def _repeated(self, level: Level, steps: int) -> Level:
        for _ in range(steps):
            level, _ = self.step(level, self._moving)
        return level

    def _constant(self, final: Level) -> Mask:
        """The states whose values stay the `final` ones, as nothing that they reach changes."""
        graph = self._backward
        is_open = self._moving[graph.targets]
        backward = Digraph(graph.sources[is_open], graph.targets[is_open], graph.size)
        may_change = backward.reachable(np.flatnonzero(final.inexact))
        _, changed = self.step(self.fitted(replace(final, slack=0)), self._moving & ~may_change)
        return ~backward.reachable(np.flatnonzero(changed | may_change))

    @cached_property
    def _backward(self) -> Digraph:
        """An edge to each state from each that may follow it."""
        moves = self._successors.T.tocsr()
        moves.sum_duplicates()
        return Digraph(
            owners_of(moves.indptr.astype(np.int64)),
            moves.indices.astype(np.int64),
            self._matrix.width,
        )

    @cached_property
    def _long_rows(self) -> LongRows | None:
        return LongRows(self._matrix, self._rewards.codes) if self._has_long_rows else None

    def _earned(self, denominator: mpz) -> Integers:
        """The numerators of the different rewards."""
        earnings = self._earnings
        if earnings[0] != denominator:
            earnings = self._earnings = denominator, self._rewards.over(denominator).numerators
        return earnings[1]

    @cached_property
    def _pays(self) -> bool:
        return any(self._rewards.numerators)

    @cached_property
    def _copies(self) -> Mask:
        """The rows that have one outcome and no reward, and so need no arithmetic."""
        matrix, is_free = self._matrix, (self._rewards.numerators == 0)[self._rewards.codes]
        is_certain = matrix.weights[matrix.starts[:-1]] == matrix.scales
        return is_free & is_certain

    @cached_property
    def _common_weights(self) -> tuple[Integers, mpz, Indices]:
        matrix = self._matrix
        common = gmpy2.lcm(1, *matrix.scales.tolist())
        weights = matrix.weights * (common // matrix.scales.astype(object))[matrix.rows]
        return weights, common, np.arange(matrix.width)

    @cached_property
    def _successors(self) -> csr_array:
        matrix = self._matrix
        marks = np.ones(len(matrix.columns), dtype=bool)
        return compressed(marks, matrix.columns, matrix.starts[self._first_rows], matrix.width)


def _following(
    level: Level, numerators: Integers, codes: Indices, factor: mpz, roundings: int
) -> Level:
    """The level one step before `level`, without the part of `factor` that it does not need."""
    if level.slack:
        return Level(numerators, codes, level.denominator, level.slack + roundings, level.exact)
    if factor > 1 and (spare := gmpy2.gcd(factor, *numerators)) > 1:
        numerators, factor = numerators // spare, factor // spare
    return Level(numerators, codes, level.denominator * factor, is_rational=level.is_rational)


def _have_short_multiple(scales: Integers) -> bool:
    """If not, as when every row has a scale of its own, one denominator would be far too long."""
    shares = (mpq(1, scale) for scale in set(scales.tolist()))
    return short_common_denominator(shares, 4 * bit_length(scales) + _SPARE_BITS) is not None


def _period_for(steps: int) -> int:
    """A multiple of all short periods, whose test costs less than the steps taken so far."""
    period, length = 1, 2
    while (longer := math.lcm(period, length)) * _STEPS_PER_PERIOD <= steps:
        period, length = longer, length + 1
    return period
