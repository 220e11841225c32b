"""The rows that are optimal in every possible model, and those in none, found order by order."""

from contextlib import suppress
from functools import cache, cached_property

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.matrix import starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Indices, Integers, Mask, Rationals, filled, grouped
from drlexact.model.view import RowView
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.comparison import Known, RowComparison, sides
from drlexact.solver.bounds.fixed_point import FixedPoint, zeros
from drlexact.solver.bounds.frames import SIDES, Range, Term, extended, joined
from drlexact.solver.bounds.gains import staying_gains
from drlexact.solver.bounds.symbols import are_alike, outcomes, twins
from drlexact.solver.bounds.values import Nominal, ValueBounds
from drlexact.solver.proposals.discounted import guess_values
from drlexact.solver.solution import TIED, solve

_LAST_ORDER = 2  # Rows that first differ at a higher order stay undecided, unless they are exact.
_QUICK_ROUNDS, _SPLITTING_ROUNDS = 3, 64
_SPLITTING_ENTRIES = 10**6  # A large model gets fewer rounds of lumping.
_HINT_DISCOUNT, _HINT_NOISE = 1e-3, 1e-11


class Padded:
    """The nominal solution, extended to the absorbing states that a box has for unseen outcomes."""

    def __init__(self, view: RowView, box: Box) -> None:
        self._view, self._solution, count = (
            view,
            (solution := solve(view)),
            box.size - len(view.states),
        )
        self._rows = np.arange(len(box) - count, len(box))
        self.is_unseen = np.arange(box.size) >= box.size - count
        rewards = box.rewards(1)[box.entries_of(self._rows)].expanded()
        gains = self._pooled(solution.state_gains, rewards)
        totals = None
        if solution.measured.objective.is_total:
            totals = self._pooled(solution.biases, filled(count))
        self.nominal = Nominal(gains, np.append(solution.gain_policy, self._rows), totals)

    @cached_property
    def policy(self) -> Indices:
        return np.append(self._solution.policy, self._rows)

    def term(self, order: int, is_exact: Mask, *, anchored: bool) -> Pooled:
        """Outside the marked states it may be a guess. If `anchored`, it is right only up to a
        constant on each recurrent class whose rewards differ."""
        values = self._solution.guessed_term(order, np.flatnonzero(is_exact), anchored=anchored)
        return self._pooled(values, filled(len(self._rows)))

    def rough_levels(self) -> Indices:
        """A code for each state, shared by those whose V at one γ near 1 is equal in floats."""
        with suppress(Unstable):
            values = Pooled.regathered(guess_values(self._view, _HINT_DISCOUNT)).proportions()
            levels, codes = np.unique(np.append(values, self._rows * 0), return_inverse=True)
            return starts_of(np.diff(levels) > _HINT_NOISE)[codes]
        return np.zeros(len(self.is_unseen), dtype=np.int64)

    def best_rows(self, order: int) -> Mask:
        """The rows that tie through this order."""
        is_best = self._solution.losing_orders > order if order else self._solution.safe_rows
        return np.append(is_best, np.ones(len(self._rows), dtype=bool))

    @staticmethod
    def _pooled(values: Rationals, more: Rationals) -> Pooled:
        return Pooled.of(np.concatenate((values, more)))


class Twins:
    """Blocks of states that have the same V near γ = 1, in every possible model.

    Only the rows that may be optimal have to match, so blocks grow as other rows are ruled out.
    The nominal values are a hint, since states that differ in them cannot be twins.
    """

    def __init__(self, box: Box, padded: Padded, apart: Mask) -> None:
        """No state that is `apart` is a twin of one that is not."""
        self._box, self._padded, self.blocks = box, padded, np.arange(box.size)
        self._hint = padded.nominal.gains.codes + box.size * (
            2 * np.cumsum(padded.is_unseen) + apart
        )
        self._rounds, self._row_count = _QUICK_ROUNDS, 0

    def __call__(self, possible: Mask) -> Indices:
        if len(rows := np.flatnonzero(possible)) != self._row_count:
            blocks, has_finished = twins(self._box.take(rows), self._hint, self._rounds)
            if not has_finished and self._rounds == _QUICK_ROUNDS:
                self._hint = grouped(self._hint * self._box.size + self._padded.rough_levels())[1]
                affordable = _SPLITTING_ENTRIES // len(self._box.widths)
                self._rounds = min(_SPLITTING_ROUNDS, _QUICK_ROUNDS + 1 + affordable)
                return self(possible)
            self.blocks, self._row_count = joined(self.blocks, blocks), len(rows)
        return self.blocks


def compare_gains(values: ValueBounds, padded: Padded, twins: Twins) -> RowComparison:
    """Order 0, at which a row that loses is a trap, and one that ties is safe."""
    box, scale, (gains, policy, _) = values.box, values.scale, padded.nominal
    absolute, every_row = Range.between(*map(values.gains, SIDES)), np.ones(len(box), dtype=bool)
    # A reward that cannot be earned for ever has no part in the gain.
    is_lasting, is_wide = np.isin(np.arange(len(box)), values.lasting_rows), box.some(box.is_wide)
    matters = is_lasting & box.some(box.has_wide_reward)
    is_exact = ~box.reaching(box.states_of(matters | is_wide))
    # Nor has a probability on the way to exact end components, if all that follows has one gain.
    changes = box.some(gains.codes[box.graph.sources] != gains.codes[box.graph.targets])
    is_exact |= ~box.reaching(box.states_of(matters | (is_lasting & is_wide) | changes))
    is_exact |= absolute.lower == absolute.upper
    if values.is_exact:
        is_exact |= values.exact_gains(-1) == values.exact_gains(1)
    nominal = _enclosed(gains, scale)
    absolute.put(np.flatnonzero(is_exact), nominal.at(np.flatnonzero(is_exact)))

    @cache
    def staying() -> Range:
        return Range(absolute.lower, *staying_gains(box, scale, 1)[:2])

    amounts, widths = Range.zero(len(box.widths)), zeros(box.size)
    term = Term(0, amounts, every_row, widths, nominal.lower, gains.codes, is_exact, staying)
    known = Known(every_row, every_row, ~every_row, policy, padded.best_rows(0))
    return RowComparison(box, term, absolute, known, twins)


def _enclosed(values: Pooled, scale: FixedPoint) -> Range:
    return Range.between(*(scale.rounded(values, side) for side in SIDES))


class LaterOrders:
    """The comparisons after that of the `gains`.

    Args:
        has_arrived: If the gain is the probability of never arriving, the states of the goal. The
            next term is then the total where that is finite, and there are no more.

    Attributes:
        sure: Rows that are optimal in every possible model.
        possible: All rows but some that are optimal in none.
        comparisons: One for each order, from that of the gains on.
    """

    def __init__(
        self,
        box: Box,
        scale: FixedPoint,
        padded: Padded,
        twins: Twins,
        gains: RowComparison,
        has_arrived: Mask | None,
    ) -> None:
        self._box, self._scale, self._padded, self._twins = box, scale, padded, twins
        self._has_arrived, self.comparisons, self.possible = has_arrived, [gains], gains.possible
        self._settle()
        if has_arrived is None:
            self._compare_terms()
        elif (self.sure != self.possible).any():
            self._compare_totals(has_arrived)

    @property
    def _last(self) -> RowComparison:
        return self.comparisons[-1]

    def _compare_terms(self) -> None:
        earlier = Range.zero(self._box.size)._replace(is_bounded=~self._padded.is_unseen)
        for order in range(1, _LAST_ORDER + 1):
            # A row can be ruled out only if it loses in the nominal model. If it lost there at a
            # lower order, it takes a rival that surely tied.
            has_tie = self._box.states_of(self._last.tied)[self._box.owners]
            is_loser = self.possible & ~self._padded.best_rows(TIED - 1)
            if not (is_loser & (self._padded.best_rows(order - 1) | has_tie)).any():
                return
            earlier = earlier.minus(-self._last.values())
            self._compare(order, earlier)

    def _compare_totals(self, has_arrived: Mask) -> None:
        box, gains = self._box, self._last
        lower, upper, _ = gains.values()
        # Rows that a possible model may repeat for ever say nothing about an arriving run's total.
        followed = sides(box, self.possible, gains.tied, self._padded.policy)[-1]
        running = box.take(np.flatnonzero(followed & ~has_arrived[box.owners]))
        is_finite = (lower == 0) & (upper == 0) & ~self._padded.is_unseen
        is_finite[running.owners[running.end_components()[0]]] = False
        self._is_exact &= is_finite
        self._compare(1, Range.zero(box.size)._replace(is_bounded=is_finite))
        self.sure |= self._last.tied | (gains.tied & ((lower > 0) | (upper < 0))[box.owners])

    def _settle(self) -> None:
        """Decide the states that meet no uncertain number, or have in effect one choice left."""
        box, graph, padded = self._box, self._box.graph, self._padded
        # Where only one reward is left to earn, V is that reward, and its later terms are 0.
        kinds = box.kinds[box.lower.starts[padded.policy]]
        changes = (box.kinds != kinds[graph.sources]) | (box.kinds != kinds[graph.targets])
        self._is_steady = ~self._reaching(changes | padded.is_unseen[graph.targets])
        if self._has_arrived is not None:
            self._is_steady = self._has_arrived
        self._is_exact = self._is_steady | ~self._reaching(box.is_wide | box.has_wide_reward)
        is_best, is_exact = padded.best_rows(TIED - 1), self._is_exact[box.owners]
        self.possible = self.possible & (is_best | ~is_exact)
        is_rival = self.possible & ~is_exact
        is_rival[padded.policy] = False
        if len(rows := np.flatnonzero(is_rival & is_best)):
            labels = outcomes(box, self._twins(self.possible))
            is_rival[rows] = ~are_alike(box, rows, padded.policy[box.owners[rows]], labels)
        self.sure = self.possible & ~box.states_of(is_rival)[box.owners]

    def _reaching(self, entries: Mask) -> Mask:
        """The states from which the possible rows can lead to a marked entry."""
        box, rows = self._box, self.possible
        return box.take(np.flatnonzero(rows)).reaching(box.states_of(rows & box.some(entries)))

    def _compare(self, order: int, earlier: Range) -> None:
        """Given bounds on the sum of the `earlier` terms."""
        box, padded, tied = self._box, self._padded, self._last.tied | self.sure
        is_recurrent = Digraph.of(box.lower.take(padded.policy)).closed()
        is_exact = self._is_exact & ~padded.is_unseen
        needs_constants = (is_recurrent & is_exact & ~self._is_steady).any()
        values = padded.term(order, is_exact, anchored=not needs_constants)
        nominal = _enclosed(values, self._scale)
        term = self._term(order, earlier, nominal.lower, values.codes, is_exact)
        rows = sides(box, self.possible, tied, padded.policy)
        absolute = extended(box, term, rows, padded.policy, nominal._replace(is_bounded=is_exact))
        known = Known(self.possible, tied, self.sure, padded.policy, padded.best_rows(order))
        self.comparisons.append(RowComparison(box, term, absolute, known, self._twins))
        self.possible = self._last.possible
        self._settle()

    def _term(
        self, order: int, earlier: Range, nominal: Integers, levels: Indices, is_exact: Mask
    ) -> Term:
        box, possible = self._box, self.possible
        rewards = Range.between(*(self._scale.rounded(box.rewards(s), s) for s in SIDES))
        amounts = rewards.minus(earlier.at(box.graph.sources))
        is_free = ~box.some((amounts.lower != 0) | (amounts.upper != 0) | ~amounts.is_bounded)

        @cache
        def staying() -> Range:
            free = box.take(np.flatnonzero(is_free & possible))
            can_stay = np.isin(np.arange(box.size), free.owners[free.end_components()[0]])
            if self._has_arrived is not None:
                can_stay &= self._has_arrived
            return Range.zero(box.size)._replace(is_bounded=can_stay)

        width = earlier.upper - earlier.lower
        return Term(order, amounts, is_free, width, nominal, levels, is_exact, staying)
