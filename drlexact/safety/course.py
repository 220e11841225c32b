"""What happens when a stationary policy is followed from the initial state.

Under any policy V⁰(Sₙ) is a bounded supermartingale, whose expected fall at a step is the loss of
the action taken. So an action's share of the lost gain is its loss times the expected number of
times that it is taken. The rest is lost by idling: staying safe, but never collecting the gain.
"""

from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any

import gmpy2
import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Enclosure, end_of, reported, widened
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import ZERO, Indices, Mask, Rationals, filled
from drlexact.model.policy import Policy, mixed_rows
from drlexact.model.view import RowView
from drlexact.planning.by_state import Total, shown_total
from drlexact.planning.figures import Bounded, Ends, best_answers, policy_gains, policy_total
from drlexact.results.wording import cell
from drlexact.safety.hitting import (
    Near,
    NearVisits,
    escape_probability,
    expected_visits,
    hitting_probability,
    near_visits,
    states_between,
)
from drlexact.solver.solution import evaluate_chain, policy_totals, solve
from drlexact.solver.verdicts import policy_bounds, possibly_reached, row_verdicts

MANY_STATES = 100
_RANKING_BITS = 100
_rounded = np.frompyfunc(gmpy2.mpfr, 1, 1)


def _may_be_zero(value: Near) -> bool:
    """Only the exact value can then say whether it is."""
    return isinstance(value, Enclosure) and Fraction(0) in value


class Course:
    """One policy from the initial state, in the solver's sign. Parts are computed on first use.

    Unless they are wanted `exactly`, values with thousands of digits are narrow enclosures.
    """

    def __init__(self, view: RowView, policy: Policy, exactly: bool = True) -> None:
        self.view, self.policy, self._exactly = view, policy, exactly

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.view, self.policy)

    @cached_property
    def shown(self) -> "Course":
        """The same course for text, which needs only the first digits."""
        return Course(self.view, self.policy, exactly=False)

    @cached_property
    def _whole(self) -> tuple[Matrix, Rationals]:
        return self.policy.chain()

    @property
    def matrix(self) -> Matrix:
        return self._whole[0]

    @cached_property
    def reached(self) -> Mask:
        """The states that the policy can reach."""
        return Digraph.of(self.matrix).reachable(np.array([self.view.start]))

    @cached_property
    def _early_states(self) -> Indices:
        """The reached states from which the policy can still take a row that loses gain."""
        view = self.view
        is_losing = view.per_state(np.logical_or, self.taken(~solve(view).safe_rows))
        return states_between(self.matrix, view.start, is_losing)

    def _late_gains(self, rewards: Rationals) -> tuple[Rationals, mpq]:
        """The gains of the reached states that are not early, 0 for the others, and their error."""
        is_late, gains = self.reached.copy(), filled(len(rewards))
        is_late[self._early_states] = False
        late = np.flatnonzero(is_late)
        best = solve(self.view).state_gains[late]  # No row that is taken there changes its mean.
        chain = evaluate_chain(self.matrix.on(late), rewards[late], best)
        gains[late], error = (chain.term(0), ZERO) if self._exactly else chain.near_gains()
        return gains, error

    def _on_arrival(self, values: Rationals, error: mpq) -> Near:
        """The expected value of the first state that is not early. The early ones must have 0."""
        if not len(self._early_states):
            return widened(values[self.view.start], error)
        return widened(self._visits.total(self.matrix @ values), error)

    @cached_property
    def _own_late_gains(self) -> tuple[Rationals, mpq]:
        return self._late_gains(self._whole[1])

    @cached_property
    def _measured_late_gains(self) -> tuple[Rationals, mpq]:
        if not (solution := solve(self.view)).judges_arrival:
            return self._own_late_gains
        return self._late_gains(solution.measured_rewards(self._whole[1]))

    @cached_property
    def gain(self) -> Near:
        """The policy's long-run average reward."""
        gain = self._on_arrival(*self._own_late_gains)
        return Course(self.view, self.policy).gain if _may_be_zero(gain) else gain

    @cached_property
    def gains(self) -> Rationals:
        """The same from every state."""
        return evaluate_chain(*self._whole).term(0)

    @cached_property
    def measured_gain(self) -> Near:
        """What the policy gets of the value that traps lose."""
        return self._on_arrival(*self._measured_late_gains)

    @cached_property
    def _total(self) -> Total | str:
        """The policy's expected total, in the user's sign."""
        view = self.view

        def term(order: int) -> Rationals:
            """Only the initial state's total is read, so no other gain is needed."""
            return filled(len(view.states), self._bias() if order else end_of(self.gain, 1))

        taken = self.taken(np.ones(len(view.matrix), dtype=bool))
        return shown_total(view, policy_totals(view, taken, term), view.start)

    def _bias(self) -> Near:
        """If no reward recurs, it is the total over the visits to the transient states."""
        start, states = self.view.start, np.flatnonzero(self.reached)
        chain = evaluate_chain(self.matrix.on(states), self._whole[1][states])
        if self._exactly or chain.rewards[chain.recurrent].any() or not chain.is_long(1):
            return chain.term(1)[np.searchsorted(states, start)]
        visits = near_visits(self.matrix, start, states[chain.transient])
        return visits.total(chain.rewards[chain.transient])

    @cached_property
    def own_gain(self) -> Bounded:
        """`gain` with its bounds. Like the next few, it is for the initial state alone."""
        view = self.view
        return policy_gains(view, self.policy, filled(len(view.states), self.gain), self._is_outer)

    @cached_property
    def _own_answer(self) -> Bounded:
        if self.view.objective.deadline or not self.view.objective.is_total:
            return self.own_gain
        return policy_total(self.view, self.policy, lambda _: self._total, self._is_outer)

    @cached_property
    def trap_chance(self) -> Bounded:
        """`trap_probability` with its bounds. An undecided action may be a trap."""
        ends, policy = cache(self._trap_ends), self.policy if self._may_take_trap else None
        return Bounded(self.view, lambda _: reported(self.trap_probability), ends, False, policy)

    @property
    def _may_take_trap(self) -> bool:
        return bool(self.policy.row_ends[1][~row_verdicts(self.view).safe].any())

    @property
    def _is_outer(self) -> bool:
        """Whether outer bounds will do. Attained ones are seldom short fractions in a large model,
        so text would round them anyway."""
        return not self._exactly and len(self.view.states) > MANY_STATES

    def _trap_ends(self) -> Ends:
        own, verdicts = policy_bounds(self.view, outer=self._is_outer), row_verdicts(self.view)
        near = own.chances_near(self.policy, self.trap_probability)
        if near and not self.undecided_rows.any():
            return near
        is_open = self.policy.row_ends[1][verdicts.undecided].any()
        taking = partial(own.taking_chances, self.policy)
        lower, upper = taking(verdicts.traps)
        return lower, taking(~verdicts.safe).upper if is_open else upper

    def bad_chance(self, states: Mask, horizon: int | None) -> Bounded:
        """`bad_probability` with its bounds."""
        nominal = reported(self.bad_probability(states, horizon))
        ends = cache(partial(self._bad_ends, nominal, states, horizon))
        return Bounded(self.view, lambda _: nominal, ends, False, self.policy)

    def _bad_ends(self, nominal: Near, states: Mask, horizon: int | None) -> Ends:
        own = policy_bounds(self.view, outer=self._is_outer)
        near = own.chances_near(self.policy, nominal) if horizon is None else None
        return near or own.meeting_chances(self.policy, states, horizon)

    def comparison(self, whose: str) -> str:
        """A sentence that sets what the policy earns beside the best."""
        view = self.view
        noun = view.objective.with_event(view.objective.answer_noun)
        own, best = self._own_answer.shown(view.start), best_answers(view).shown(view.start)
        return (
            f"From {cell(view.states[view.start])} the {whose}'s own {noun} is "
            f"{cell(own)}; the best is {cell(best)}."
        )

    def taken(self, marked: Mask) -> Mask:
        """Those of the marked rows that the policy takes in a state that it can reach."""
        return marked & (self.policy.row_chances != 0) & self.reached[self.view.row_states]

    @property
    def falls_short(self) -> bool:
        """Whether the policy gets less than the best of the value that traps lose."""
        return len(self._early_states) > 0 or self.idle_loss != 0

    @cached_property
    def trap_rows(self) -> Indices:
        """The traps that the policy can come to take."""
        return np.flatnonzero(self.taken(row_verdicts(self.view).traps))

    @cached_property
    def undecided_rows(self) -> Mask:
        """The undecided rows that the policy can come to take in some possible model."""
        view, is_chosen = self.view, self.policy.row_chances != 0
        if not (rows := row_verdicts(view).undecided & is_chosen).any():
            return rows
        return rows & possibly_reached(view, view.start, is_chosen)[view.row_states]

    @cached_property
    def trap_probability(self) -> Near:
        """The probability that the policy ever takes a trap."""
        view, chances, traps = self.view, self.policy.row_chances, row_verdicts(self.view).traps
        escapes = view.per_state(np.add, np.where(traps, chances, ZERO))
        spared = mixed_rows(view, chances, ~traps)
        return escape_probability(spared, view.start, escapes, exactly=self._exactly)

    def bad_probability(self, states: Mask, horizon: int | None) -> Near:
        start = self.view.start
        return hitting_probability(self.matrix, start, states, horizon, exactly=self._exactly)

    @cached_property
    def trap_loss(self) -> Near:
        return self.total_share(row_verdicts(self.view).traps)

    @cached_property
    def undecided_loss(self) -> Near:
        return self.total_share(row_verdicts(self.view).undecided)

    @cached_property
    def idle_loss(self) -> Near:
        """What is lost from the first state on in which no trap lies ahead."""
        gains, error = self._measured_late_gains
        deficits = np.where(self.reached, solve(self.view).state_gains, ZERO)
        deficits[self._early_states] = ZERO
        loss = self._on_arrival(deficits - gains, error)
        return Course(self.view, self.policy).idle_loss if _may_be_zero(loss) else loss

    @cached_property
    def _visits(self) -> NearVisits:
        """The expected visits to each state in which the policy loses gain. They are finite."""
        visits, share = filled(len(self.view.states)), ZERO
        question = self.matrix, self.view.start, (early := self._early_states)
        if len(early) and self._exactly:
            visits[early] = expected_visits(*question)
        elif len(early):
            visits[early], share = near_visits(*question)
        return NearVisits(visits, share)

    def figures(self, row: int) -> tuple[Near, mpq, Near] | None:
        """How often a trap is expected to be taken, its loss, and their product, if known."""
        visits, share = self._visits
        uses = visits[self.view.row_states[row]] * self.policy.row_chances[row]
        loss = solve(self.view).row_losses[row]
        lost = uses * loss
        return widened(uses, uses * share), loss, widened(lost, lost * share)

    def total_share(self, marked: Mask) -> Near:
        """The sum of the shares of the marked rows."""
        rows = np.flatnonzero(self.taken(marked))
        per_visit = filled(len(self.view.matrix))
        per_visit[rows] = self.policy.row_chances[rows] * solve(self.view).row_losses[rows]
        return self._visits.total(self.view.per_state(np.add, per_visit))

    def worst_first(self, rows: Indices) -> Indices:
        """The positions of these rows by falling share, and then by falling loss per visit.

        Shares can have very many digits, and this order is only for reading. So they are compared
        after rounding, and those that agree to about 30 digits stay in declared order.
        """
        view, chances = self.view, self.policy.row_chances
        with gmpy2.context(precision=2 * _RANKING_BITS):
            per_visit = _rounded(chances[rows]) * _rounded(solve(view).row_losses[rows])
            shares = _rounded(self._visits.values)[view.row_states[rows]] * per_visit
        with gmpy2.context(precision=_RANKING_BITS):
            keys = list(zip(-shares, -per_visit))  # Negating also rounds to this precision.
        return np.array(sorted(range(len(rows)), key=keys.__getitem__), dtype=np.int64)
