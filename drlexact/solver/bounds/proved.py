"""The bounds and verdicts of an uncertain model, by state and row number."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Enclosure, end_of
from drlexact.exact.matrix import ratios
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Indices, Integers, Mask, Rationals, filled, objects
from drlexact.exact.sharing import read_only, shared_property
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.policy import Policy
from drlexact.model.view import RowView
from drlexact.solver.bounds.arrival import arriving_totals
from drlexact.solver.bounds.box import Box, box_of, model_box, under_policy, under_uncertain_policy
from drlexact.solver.bounds.comparison import RowComparison, sides
from drlexact.solver.bounds.evidence import Advocate, Judge
from drlexact.solver.bounds.fixed_point import FixedPoint
from drlexact.solver.bounds.frames import SIDES
from drlexact.solver.bounds.gains import WHOLE, choice_error
from drlexact.solver.bounds.misses import goal_states
from drlexact.solver.bounds.orders import LaterOrders, Padded, Twins, compare_gains
from drlexact.solver.bounds.values import Totals, ValueBounds
from drlexact.solver.solution import solve

Followed = Rationals | Policy  # The probability of each row, or a policy that may be recorded.

_FINE = 1e-11  # A narrower interval does not show in the ten digits that are printed.
_CHANCE_BITS = 128


class Ends(NamedTuple):
    """A lower and an upper bound for each state or row. A total may be ±`math.inf`."""

    lower: Rationals
    upper: Rationals


class WorstCase(NamedTuple):
    """What can be relied on, whichever possible model is the true one.

    Attributes:
        gains: The least gain L of each state, or a lower bound on it.
        policy: A row for each state. It earns at least L in every possible model.
        losses: By row, L(s) − min Σ p·L, or 0 if that is less. If the losses of a run add up to at
            most δ, its expected best gain stays at least L(start) − δ.
    """

    gains: Rationals
    policy: Indices
    losses: Rationals


def _shortened(chance: mpq, side: int) -> mpq:
    """Rounded outward if it is long, so that a further step costs no more than the last."""
    if chance.numerator.bit_length() <= _CHANCE_BITS:
        return chance
    scale = 2 ** (_CHANCE_BITS + chance.denominator.bit_length() - chance.numerator.bit_length())
    return mpq(-side * (-side * chance.numerator * scale // chance.denominator), scale)


class ModelBounds:
    """Read-only arrays, each computed on first use.

    Bounds on gains and totals are attained if the intervals were given, and are otherwise outer.
    With `outer` they need never be attained, which spares the exact solution of extreme models.
    """

    def __init__(self, view: RowView, *, outer: bool = False) -> None:
        self._view, self._lock = view, vars(view)["lock"]
        # An exact model has bounds only for a rounded policy.
        self.intervals = view.intervals or Intervals.exact(
            view.matrix, RewardIntervals.exact(view.row_rewards)
        )
        self._size, self._count = len(view.states), len(view.matrix)
        self._is_exact = self.intervals.origin == "given" and not outer
        self._miss = view.objective.signed(
            1
        )  # The sign of the total of a run that must arrive, and does not.

    @shared_property
    def gains(self) -> Ends:
        """Of V⁰, by state."""
        if self._is_exact:
            return self._by_state(*map(self._values.exact_gains, SIDES))
        found, is_exact = self._comparison.values(), self._comparison.is_exact_state
        nominal, exact = self._padded.nominal.gains.expanded(), self._values.scale.exact
        return self._by_state(*(np.where(is_exact, nominal, exact(found.end(s))) for s in SIDES))

    @shared_property
    def totals(self) -> Ends:
        """Of the best expected total, by state. Where partial sums have no limit, they are bounds
        on their long-run average."""
        return self._by_state(*map(self._total_end, SIDES))

    def one_end(self, side: int, *, of_totals: bool) -> Totals:
        """One side of `gains` or of `totals`. For given intervals it costs half of both."""
        if not self._is_exact or self._view.objective.deadline:
            return (self.totals if of_totals else self.gains)[side > 0]
        with self._lock:
            end = self._total_end(side) if of_totals else self._values.exact_gains(side)
        return read_only(end[: self._size])

    def _total_end(self, side: int) -> Totals:
        if self._may_miss_cheaply:
            return self._arriving(self._box, side)[0]

        def known(side: int) -> tuple[Integers, Integers, Mask]:
            gains, policy = self._comparison, self._padded.nominal.policy
            return *gains.values()[:2], sides(self._box, gains.possible, gains.tied, policy)[side]

        return self._values.totals(side, known)

    @shared_property
    def cautious_policy(self) -> Indices:
        """A row for each state, which in every possible model earns the lower bound on the answer:
        the total if that is asked for, and otherwise the gain."""
        if not self._view.objective.is_total:
            return self.worst_case.policy
        if self._may_miss_cheaply:
            return self._arriving(self._box, -1)[1][: self._size]
        return self._values.extreme(-1, total=True).policy[: self._size]

    @shared_property
    def losses(self) -> Ends:
        """Of V⁰ − Q⁰, by row. They are outer bounds even for given intervals."""
        comparison, rows = self._comparison, slice(self._count)
        scales = self._values.scale.one * self._box.lower.scales[rows].astype(object)
        ends = [np.maximum(sums[rows], 0) / scales for sums in comparison.losses()]
        if (is_exact := comparison.is_exact[rows]).any():
            ends = [np.where(is_exact, solve(self._view).row_losses, end) for end in ends]
        return Ends(*map(read_only, ends))

    @shared_property
    def traps(self) -> Mask:
        """The rows that lose gain in every possible model."""
        return ~self._comparison.possible[: self._count]

    @shared_property
    def safe_rows(self) -> Mask:
        """The rows that lose gain in none."""
        return self._comparison.tied[: self._count]

    @shared_property
    def optimal_rows(self) -> tuple[Mask, Mask]:
        """The rows that are Blackwell optimal in every possible model, and those that may be."""
        if self._may_miss_cheaply:
            found = self._later_orders(FixedPoint.resolving(self._box.reward_ends))
        else:
            found = self._later_orders(self._values.scale)
        return read_only(found.sure[: self._count]), read_only(found.possible[: self._count])

    def _later_orders(self, scale: FixedPoint) -> LaterOrders:
        has_arrived = self._has_arrived if self._may_miss_cheaply else None
        return LaterOrders(
            self._box, scale, self._padded, self._twins, self._comparison, has_arrived
        )

    @property
    def unit(self) -> mpq:
        """The number 1, as `convince` counts it."""
        return self._values.scale.one

    def convince(self, judge: Judge, *, of_totals: bool, is_content: Callable[[], bool]) -> None:
        """Offer proofs of the bounds, traps and safe rows; and then of the optimal rows, order by
        order, until the judge `is_content`."""
        with self._lock:
            values, advocate = self._values, Advocate(judge, self._box, self._values, self._twins)
            advocate.show_gains(self._comparison, self._padded)
            for side in SIDES if of_totals else ():
                totals = self.totals[side > 0]
                if advocate.show_totals(side, totals, self._padded.nominal.policy):
                    continue
                if self._may_miss_cheaply:
                    advocate.show_totals(side, totals, self._arriving(self._box, side)[1])
                else:
                    advocate.show_extreme_totals(side, totals)
            if not is_content():
                advocate.show_later(self._later_orders(values.scale).comparisons[1:], is_content)

    @shared_property
    def worst_case(self) -> WorstCase:
        return self._relying_on(*self._values.guarantee)

    def worst_case_under(self, allowed: Mask) -> WorstCase:
        """With L replaced by its least long-run expectation under the `allowed` rows. Those then
        lose nothing, in any possible model. Every state needs one."""
        gains, policy = self._values.guarantee
        costs, box = Pooled.regathered(gains) * -1, self._within(allowed)
        kinds = costs.codes[box.graph.sources]
        box = replace(box, kinds=kinds, reward_ends=(costs.values, costs.values))
        return self._relying_on(-ValueBounds(box, None, is_exact=self._is_exact).ceiling, policy)

    def least_gains(self, allowed: Mask) -> Rationals:
        """A lower bound on the gain of every policy that takes only these rows."""
        least, most = self._measured.reward_ends
        negated = replace(self._within(allowed), reward_ends=(-most, -least))
        return -ValueBounds(negated, None, is_exact=self._is_exact).ceiling[: self._size]

    def _within(self, allowed: Mask) -> Box:
        box = self._measured
        return box.take(np.append(np.flatnonzero(allowed), np.arange(self._count, len(box))))

    def _relying_on(self, gains: Rationals, policy: Indices) -> WorstCase:
        box, values = self._measured, Pooled.regathered(gains)
        drops = values[box.owners] - box.expectations(values[box.lower.columns], -1)
        losses = np.maximum(drops.values, ZERO)[drops.codes[: self._count]]
        return WorstCase(
            read_only(gains[: self._size]), read_only(policy[: self._size]), read_only(losses)
        )

    def expectations(
        self,
        values: Pooled,
        side: int,
        unseen: tuple[mpq, mpq] | None = None,
        *,
        earning: bool = False,
    ) -> Pooled:
        """By row, the least or greatest expectation of `values` after one step, exactly.

        Args:
            unseen: The least and the greatest value of an outcome that was never seen; by default,
                those of `values`.
            earning: Whether to add the reward of the step.
        """
        box = self._box
        if box.size > self._size:
            used = values.trimmed().values
            levels = np.append(values.values, objects(unseen or (used.min(), used.max())))
            values = Pooled(levels, np.append(values.codes, len(levels) - np.array([2, 1])))
        by_entry = values[box.lower.columns]
        found = box.expectations(by_entry + box.rewards(side) if earning else by_entry, side)
        return found[np.arange(self._count)]

    def gains_under(self, policy: Policy, nominal: Rationals) -> Ends:
        """Of a policy's gain, given that in the nominal model. Under a deadline, the policy may
        follow the clock."""
        if (error := self._error_under(policy)) is None:
            return self.policy_gains(policy)
        values, levels = self._values, Pooled.regathered(nominal)
        ends = (objects(end_of(level, side) for level in levels.values) for side in SIDES)
        found = (
            values.near(Pooled(end, levels.codes), side, error) for end, side in zip(ends, SIDES)
        )
        return self._by_state(*map(values.scale.exact, found))

    def _error_under(self, policy: Policy) -> int | None:
        if policy.is_recorded:
            return None
        own = choice_error(policy.row_ends, self._view.first_rows) if policy.is_rounded else 0
        return self._values.policy_error(own)

    def chances_near(self, policy: Policy, nominal: mpq | Fraction | Enclosure) -> Ends | None:
        """Of a policy's probability of an event, which is `nominal` in the nominal model, if the
        numbers are so precise that this suffices. The ends stand at every state."""
        if self._view.is_sampled or (error := self._error_under(policy)) is None:
            return None

        def bound(side: int) -> Rationals:
            end = end_of(nominal, side)
            margin = min(end, 1 - end) * mpq(error, WHOLE)
            return filled(self._size, _shortened(end + side * margin, side))

        return Ends(*map(bound, SIDES))

    def totals_under(self, policy: Policy) -> Ends:
        """Of a policy's total."""
        return self.policy_totals(policy)

    def policy_gains(self, chances: Followed) -> Ends:
        """Of the gain of the stationary policy that takes each row with these `chances`."""
        return self._gains_of(self._under(self._measured, chances))

    def policy_totals(self, chances: Followed) -> Ends:
        """Of that policy's expected total."""
        values = self._under(self._box, chances)
        box = values.box

        def known(side: int) -> tuple[Integers, Integers, Mask]:
            return values.gains(-1), values.gains(1), np.ones(len(box), dtype=bool)

        if self._may_miss_cheaply:
            return self._by_state(*(self._arriving(box, side)[0] / 2 for side in SIDES))
        return self._by_state(*(values.totals(side, known) / 2 for side in SIDES))

    def meeting_chances(self, chances: Followed, states: Mask, horizon: int | None = None) -> Ends:
        """Of the probability that the policy is ever in one of these states, or within `horizon`
        steps. Those are outer bounds, as they let the model change from step to step."""
        if horizon is None:
            return self.taking_chances(chances, states[self._view.row_states])
        if isinstance(chances, Policy):
            chances.require_known("within a horizon")
        ends = chances.row_ends if isinstance(chances, Policy) else (chances, chances)
        none, rows = RewardIntervals.exact(filled(self._size)), np.arange(self._count)
        choices = Intervals.between(self._view.first_rows, rows, ends, none, self._count)
        box = box_of(choices, np.arange(self._size))
        return Ends(*(self._meeting_within(box, states, horizon, side) for side in SIDES))

    def _meeting_within(self, choices: Box, states: Mask, steps: int, side: int) -> Rationals:
        """The `choices` lead from each state to its rows."""
        found = np.where(states, ONE, ZERO)
        for _ in range(steps):
            after = self.expectations(Pooled.of(found), side, (ZERO, ONE))
            later = choices.expectations(after[choices.lower.columns], side).expanded()
            later = objects(_shortened(chance, side) for chance in np.where(states, ONE, later))
            if np.array_equal(later, found):
                break
            found = later
        return found

    def taking_chances(self, chances: Followed, rows: Mask) -> Ends:
        """Of the probability that the policy ever takes one of these rows."""
        # They lead to an added absorbing state, which alone earns anything.
        kept = np.append(np.where(rows, -1, np.arange(self._count)), -1)
        intervals = self.intervals.rearranged(kept, np.full(len(kept), self._size))
        rewards = np.append(filled(self._count), ONE)
        earning = intervals.with_rewards(RewardIntervals(rewards, rewards), (ZERO, ONE))
        box = box_of(earning, np.append(self._view.row_states, self._size))
        return self._gains_of(self._under(box, chances))

    @shared_property
    def row_gains(self) -> Ends:
        """Of Q⁰, by row."""
        span = tuple(self._measured.reward_ends[side > 0] for side in SIDES)
        unseen = span[0].min(), span[1].max()
        ends = zip(map(Pooled.regathered, self.gains), SIDES)
        return Ends(*(read_only(self.expectations(*end, unseen).expanded()) for end in ends))

    @shared_property
    def is_coarse(self) -> bool:
        """Whether some number is uncertain in the digits that are printed."""
        intervals, lower, rewards = self.intervals, self.intervals.lower, self.intervals.rewards
        if intervals.origin != "rounding":
            return True
        least, most = map(Pooled.regathered, (rewards.lower, rewards.upper))
        if (most - least).values.max() > mpq(_FINE) * np.abs(most.values).max():
            return True
        return bool(ratios(intervals.upper - lower.weights, lower.scales[lower.rows]).max() > _FINE)

    @shared_property
    def sure_entries(self) -> Mask:
        """The entries of the nominal matrix that are positive in every possible model."""
        box, matrix = self._box, self._view.matrix
        sure = (box.lower.rows * box.size + box.lower.columns)[box.is_sure]
        sure, own = np.sort(sure), matrix.rows * box.size + matrix.columns
        return np.searchsorted(sure, own, "left") < np.searchsorted(sure, own, "right")

    def possible_moves(self) -> tuple[Indices, Digraph]:
        """Each move that some possible model has: its row, and its edge in a graph.

        The graph may have further states. They stand for unseen outcomes, and so lead to every
        state, by edges with the row −1.
        """
        box = self._box
        is_own, unseen = box.lower.rows < self._count, np.arange(self._size, box.size)
        sources = np.append(box.graph.sources[is_own], np.repeat(unseen, self._size))
        targets = np.append(box.graph.targets[is_own], np.tile(np.arange(self._size), len(unseen)))
        rows = np.append(box.lower.rows[is_own], np.full(len(unseen) * self._size, -1))
        return rows, Digraph(sources, targets, box.size)

    def _rewarding(self, intervals: Intervals, rewards: Rationals, span: tuple[mpq, mpq]) -> Box:
        exact = RewardIntervals(rewards, rewards)
        return box_of(intervals.with_rewards(exact, span), self._view.row_states)

    def _under(self, box: Box, chances: Followed) -> ValueBounds:
        if isinstance(chances, Policy) and chances.is_rounded:
            added = filled(len(box) - self._count, ONE)
            lower, upper = (np.append(ends, added) for ends in chances.row_ends)
            return ValueBounds(under_uncertain_policy(box, (lower, upper)), None, is_exact=False)
        if isinstance(chances, Policy) and chances.is_recorded and self._view.is_sampled:
            return ValueBounds(self._under_recorded(box, chances), None, is_exact=False)
        chances = chances.row_chances if isinstance(chances, Policy) else chances
        chances = np.append(chances, filled(len(box) - self._count, ONE))
        return ValueBounds(under_policy(box, chances), None, is_exact=self._is_exact)

    def _under_recorded(self, box: Box, policy: Policy) -> Box:
        """Its choices are intervals too, and an action never recorded is an unseen outcome."""
        assert policy.unrecorded_chances is not None
        is_free, added = self._view.choosing_states, filled(len(box) - self._count, ONE)
        lower, upper = (
            np.append(np.where(is_free[self._view.row_states], ends, policy.row_chances), added)
            for ends in policy.row_ends
        )
        unrecorded = np.append(policy.unrecorded_chances * is_free, added * 0)
        return under_uncertain_policy(box, (lower, upper), unrecorded)

    def _arriving(self, box: Box, side: int) -> tuple[Totals, Indices]:
        """The box may be a policy's, in which the goal leads to further states."""
        has_arrived = box.graph.reachable(np.flatnonzero(self._has_arrived))
        return arriving_totals(box, has_arrived, self._miss, side)

    def _gains_of(self, values: ValueBounds) -> Ends:
        if self._is_exact:
            return self._by_state(*map(values.exact_gains, SIDES))
        return self._by_state(*(values.scale.exact(values.gains(side)) for side in SIDES))

    def _by_state(self, lower: Totals, upper: Totals) -> Ends:
        return Ends(read_only(lower[: self._size]), read_only(upper[: self._size]))

    @shared_property
    def _box(self) -> Box:
        view = self._view
        return (
            view.cached(model_box) if view.is_uncertain else box_of(self.intervals, view.row_states)
        )

    @shared_property
    def _measured(self) -> Box:
        """The box whose gains and losses are judged: see `Solution.measured`."""
        if not (solution := solve(self._view)).judges_arrival:
            return self._box
        return self._rewarding(
            self.intervals, solution.measured.row_rewards, (ZERO, mpq(self._miss))
        )

    @shared_property
    def _has_arrived(self) -> Mask:
        return goal_states(self._view, self._box)

    @property
    def _may_miss_cheaply(self) -> bool:
        return solve(self._view).judges_arrival

    @shared_property
    def _padded(self) -> Padded:
        return Padded(self._view, self._measured)

    @shared_property
    def _twins(self) -> Twins:
        apart = self._has_arrived & solve(self._view).judges_arrival
        return Twins(self._box, self._padded, apart)

    @shared_property
    def _values(self) -> ValueBounds:
        return ValueBounds(self._measured, self._padded.nominal, is_exact=self._is_exact)

    @shared_property
    def _comparison(self) -> RowComparison:
        return compare_gains(self._values, self._padded, self._twins)
