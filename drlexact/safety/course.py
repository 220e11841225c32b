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
from drlexact.exact.enclosure import reported
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import ZERO, Indices, Mask, Rationals, filled
from drlexact.model.policy import Policy, mixed_rows
from drlexact.model.view import RowView
from drlexact.planning.by_state import Total, shown_total
from drlexact.planning.figures import Bounded, Ends, best_answers, policy_gains, policy_total
from drlexact.results.wording import cell
from drlexact.safety.hitting import (
    escape_probability,
    expected_visits,
    hitting_probability,
    states_between,
)
from drlexact.solver.solution import evaluate_chain, policy_totals, solve
from drlexact.solver.verdicts import bounds, possibly_reached, row_verdicts

_RANKING_BITS = 100
_rounded = np.frompyfunc(gmpy2.mpfr, 1, 1)


class Course:
    """One policy from the initial state, in the solver's sign. Parts are computed on first use."""

    def __init__(self, view: RowView, policy: Policy) -> None:
        self.view, self.policy = view, policy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.view, self.policy)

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

    def _terms_on(self, closed: Mask, rewards: Rationals, order: int) -> Rationals:
        """A term of the policy's series on states that it never leaves, and 0 on the others."""
        states, terms = np.flatnonzero(closed), filled(len(closed))
        terms[states] = evaluate_chain(self.matrix.on(states), rewards[states]).term(order)
        return terms

    def _gain_of(self, rewards: Rationals) -> mpq:
        """On the early states, `visits` saves solving a second system."""
        early, is_late = self._early_states, self.reached.copy()
        is_late[early] = False
        gains = self._terms_on(is_late, rewards, 0)
        if not len(early):
            return gains[self.view.start]
        return (self.visits[early] * (self.matrix.take(early) @ gains)).sum()

    @cached_property
    def gain(self) -> mpq:
        """The policy's long-run average reward."""
        return self._gain_of(self._whole[1])

    @cached_property
    def gains(self) -> Rationals:
        """The same from every state."""
        return evaluate_chain(*self._whole).term(0)

    @cached_property
    def measured_gain(self) -> mpq:
        """What the policy gets of the value that traps lose."""
        solution = solve(self.view)
        if not solution.judges_arrival:
            return self.gain
        return self._gain_of(solution.measured_rewards(self._whole[1]))

    @cached_property
    def _total(self) -> Total | str:
        """The policy's expected total, in the user's sign."""
        view = self.view

        def term(order: int) -> Rationals:
            """Only the initial state's total is read, so no other gain is needed."""
            if order:
                return self._terms_on(self.reached, self._whole[1], order)
            return filled(len(view.states), self.gain)

        taken = self.taken(np.ones(len(view.matrix), dtype=bool))
        return shown_total(view, policy_totals(view, taken, term), view.start)

    @cached_property
    def own_gain(self) -> Bounded:
        """`gain` with its bounds. Like the next few, it is for the initial state alone."""
        view = self.view
        return policy_gains(view, self.policy, filled(len(view.states), self.gain))

    @cached_property
    def _own_answer(self) -> Bounded:
        if self.view.objective.deadline or not self.view.objective.is_total:
            return self.own_gain
        return policy_total(self.view, self.policy, lambda _: self._total)

    @cached_property
    def trap_chance(self) -> Bounded:
        """`trap_probability` with its bounds. An undecided action may be a trap."""
        return Bounded(
            self.view, lambda _: reported(self.trap_probability), cache(self._trap_ends), False
        )

    def _trap_ends(self) -> Ends:
        if not self.undecided_rows.any() and (
            near := bounds(self.view).chances_near(self.trap_probability)
        ):
            return near
        taking = partial(bounds(self.view).taking_chances, self.policy.row_chances)
        verdicts = row_verdicts(self.view)
        lower, upper = taking(verdicts.traps)
        return lower, taking(~verdicts.safe).upper if self.undecided_rows.any() else upper

    def bad_chance(self, nominal: Fraction, states: Mask, horizon: int | None) -> Bounded:
        """`bad_probability`, which is `nominal`, with its bounds."""
        ends = cache(partial(self._bad_ends, nominal, states, horizon))
        return Bounded(self.view, lambda _: nominal, ends, False)

    def _bad_ends(self, nominal: Fraction, states: Mask, horizon: int | None) -> Ends:
        own = bounds(self.view)
        near = own.chances_near(mpq(nominal)) if horizon is None else None
        return near or own.meeting_chances(self.policy.row_chances, states, horizon)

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
    def shortfall(self) -> mpq:
        """What the policy loses of the value that traps lose."""
        return solve(self.view).state_gains[self.view.start] - self.measured_gain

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
    def trap_probability(self) -> mpq:
        """The probability that the policy ever takes a trap."""
        view, chances, traps = self.view, self.policy.row_chances, row_verdicts(self.view).traps
        escapes = view.per_state(np.add, np.where(traps, chances, ZERO))
        return escape_probability(mixed_rows(view, chances, ~traps), view.start, escapes)

    def bad_probability(self, states: Mask, horizon: int | None) -> mpq:
        return hitting_probability(self.matrix, self.view.start, states, horizon)

    @cached_property
    def trap_loss(self) -> mpq:
        return self.total_share(row_verdicts(self.view).traps)

    @cached_property
    def undecided_loss(self) -> mpq:
        return self.total_share(row_verdicts(self.view).undecided)

    @cached_property
    def idle_loss(self) -> mpq:
        return self.shortfall - self.trap_loss - self.undecided_loss

    @cached_property
    def visits(self) -> Rationals:
        """The expected visits to each state in which the policy loses gain. They are finite."""
        visits, early = filled(len(self.view.states)), self._early_states
        if len(early):
            visits[early] = expected_visits(self.matrix, self.view.start, early)
        return visits

    def figures(self, row: int) -> tuple[mpq, mpq, mpq] | None:
        """How often a trap is expected to be taken, its loss, and their product, if known."""
        uses = self.visits[self.view.row_states[row]] * self.policy.row_chances[row]
        loss = solve(self.view).row_losses[row]
        return uses, loss, uses * loss

    def total_share(self, marked: Mask) -> mpq:
        """The sum of the shares of the marked rows."""
        rows = np.flatnonzero(self.taken(marked))
        per_visit = filled(len(self.view.matrix))
        per_visit[rows] = self.policy.row_chances[rows] * solve(self.view).row_losses[rows]
        return (self.visits * self.view.per_state(np.add, per_visit)).sum()

    def worst_first(self, rows: Indices) -> Indices:
        """The positions of these rows by falling share, and then by falling loss per visit.

        Shares can have very many digits, and this order is only for reading. So they are compared
        after rounding, and those that agree to about 30 digits stay in declared order.
        """
        view, chances = self.view, self.policy.row_chances
        with gmpy2.context(precision=2 * _RANKING_BITS):
            per_visit = _rounded(chances[rows]) * _rounded(solve(view).row_losses[rows])
            shares = _rounded(self.visits)[view.row_states[rows]] * per_visit
        with gmpy2.context(precision=_RANKING_BITS):
            keys = list(zip(-shares, -per_visit))  # Negating also rounds to this precision.
        return np.array(sorted(range(len(rows)), key=keys.__getitem__), dtype=np.int64)
