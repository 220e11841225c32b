"""The solved model by state and row number: the way in to the engine for all other packages.

All values are in the solver's sign, in which rewards are maximised.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, Option
from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled, product
from drlexact.exact.rationals import Indices, Mask, Rationals, filled
from drlexact.exact.sharing import shared_property
from drlexact.graph.components import heading_rows
from drlexact.graph.lumping import Lumped
from drlexact.model.objective import Objective, refuse_deadline
from drlexact.model.view import RowView
from drlexact.questions.dead_ends import arrived_states
from drlexact.solver import deadlines
from drlexact.solver.arrival import arriving_totals, can_miss_cheaply, miss_view
from drlexact.solver.chain import Chain
from drlexact.solver.copies import Shortened, shortened
from drlexact.solver.discounted import DiscountedSolution
from drlexact.solver.improvement import Damper
from drlexact.solver.iteration import TIED, PolicyTest, iterate
from drlexact.solver.optimality import Candidate, Proposal
from drlexact.solver.proposals.discounted import propose
from drlexact.solver.proposals.policy_iteration import FloatProcess
from drlexact.solver.proposals.total import improve_total, propose_ending, propose_total
from drlexact.solver.stopping import Gains, Reduction, reduced, unnamed_view
from drlexact.solver.ties import Ties, differences_from, find_ties
from drlexact.solver.totals import (
    FiniteTotals,
    Totals,
    best_rows,
    best_totals,
    may_miss,
    paying_rows,
    policy_totals,
    require_limit,
)

__all__ = [
    "TIED",
    "DiscountedSolution",
    "FloatProcess",
    "Solution",
    "TieProof",
    "Totals",
    "after_overspending",
    "as_written",
    "can_miss_cheaply",
    "clock_of",
    "evaluate_chain",
    "may_miss",
    "paying_rows",
    "policy_totals",
    "propose",
    "refuse_discounting",
    "require_blackwell",
    "require_limit",
    "solve",
    "unnamed_view",
]


def solve(view: RowView) -> "Solution":
    """The solution of a model. It is shared by all calls on that model, and by all threads."""
    return view.cached(_solution_of)


def _solution_of(view: RowView) -> "Solution":
    if view.objective.deadline:
        return _DeadlineSolution(view)
    if view.objective.must_arrive:
        levels, codes = view.reward_levels
        amounts = view.objective.signed(levels)
        if can_miss_cheaply(view, (amounts == 0)[codes], (amounts < 0)[codes]):
            return _ArrivalSolution(view)
        if view.is_uncertain:  # All possible models are judged by the same measure.
            from drlexact.solver.bounds.misses import may_miss_cheaply

            if may_miss_cheaply(view):
                return _ArrivalSolution(view)
    return _CopiedSolution(view, found) if (found := shortened(view)) else Solution(view)


def as_written(view: RowView) -> RowView:
    """The model whose gain is the long-run average of this one's own rewards."""
    return view.cached(_averaged) if solve(view).judges_arrival else view


def _averaged(view: RowView) -> RowView:
    return view.with_same_rows(objective=Objective(minimize=view.objective.minimize))


def clock_of(view: RowView) -> "deadlines.Clock":
    """The solution of a model that has a deadline, at each reading of its clock. It is shared."""
    return view.cached(_clock_of)


def _clock_of(view: RowView) -> "deadlines.Clock":
    if view.entry_costs is None:
        return deadlines.StepClock(view)
    return deadlines.CostClock(view, _gains_and_policy)


def after_overspending(view: RowView, values: Rationals) -> "deadlines.Level":
    """The best expectation of `values` in the state where a run first exceeds its limit on a cost.

    A run that never does gets its usual final value.
    """
    return deadlines.CostClock(view, _gains_and_policy).after_overspending(values)


def _gains_and_policy(view: RowView) -> tuple[Rationals, Indices]:
    return solve(view).state_gains, solve(view).gain_policy


def require_blackwell(view: RowView, job: str) -> None:
    """Refuse a job that takes the optimal actions to be those for every γ near enough to 1."""
    view.require_endless(job)
    if solve(view).judges_arrival:
        refuse_discounting(job)


def refuse_discounting(job: str) -> NoReturn:
    raise InputError(
        f"{job} cannot answer this question: it is about γ near 1, where a run may miss the goal "
        "at no cost, and the question counts such a run as infinite; ask about the way that a run "
        "ends with ",
        Option("reach"),
        ", or give every step a cost",
    )


def evaluate_chain(matrix: Matrix, rewards: Rationals, harmonic: Rationals | None = None) -> Chain:
    """The values of a given Markov reward chain, read-only and computed on first use."""
    return Chain(matrix, rewards, None if harmonic is None else Pooled.regathered(harmonic))


class TieProof(NamedTuple):
    """Why every row of A* is as good as the policy's row at every γ."""

    lumped: Lumped  # The policy's chain, on whose blocks the proof is stated.
    ties: Ties


class _Optimum(NamedTuple):
    """A policy that has passed an exact test, and the order at which each row lost in it."""

    candidate: Candidate
    losing_orders: Indices

    @property
    def gains(self) -> Gains:
        return Gains(self.candidate.chain.pooled_term(0), self.losing_orders > 0)


def _optimum(
    start: Candidate, test: Callable[[Candidate], PolicyTest], goal: str, gains: Gains | None = None
) -> _Optimum:
    evaluate, estimate = (partial(kind, start.view, gains=gains) for kind in (Candidate, Proposal))
    has_choices = len(start.policy) < len(start.view.matrix)
    is_costly = has_choices and start.chain.is_long(int(test is Candidate.test_bias))
    return _Optimum(
        *iterate(
            start,
            evaluate,
            estimate,
            test,
            goal,
            is_costly=is_costly,
            damper=Damper(start.view.matrix),
        )
    )


def _proposed(view: RowView, policy: Indices | None) -> Candidate:
    """A policy from a special method, or else from the one that suits every model."""
    return Candidate(view, propose(view) if policy is None else policy)


class Solution:
    """V⁰, Q⁰, A⁰, A* and the series of V as read-only arrays, each computed on first use.

    The gain, the bias and the Blackwell sets are three stages. Each starts from the policy of the
    gain, and is run only if it is asked for.

    Attributes:
        judges_arrival: Whether the gains and losses here are those of the probability of never
            arriving. They are if a run must arrive, and yet could miss the goal at no cost.
    """

    judges_arrival = False

    def __init__(self, view: RowView) -> None:
        # With one lock for the model and its solution, two threads cannot wait for each other.
        self._view, self._lock = view, vars(view)["lock"]

    @property
    def as_written(self) -> "Solution":
        """The solution whose gain is the long-run average of the model's own rewards."""
        return self

    @property
    def measured(self) -> RowView:
        """The model, with the same states and rows, whose gains and losses these are."""
        return self._view

    def measured_rewards(self, rewards: Rationals) -> Rationals:
        """A policy's rewards by state in `measured`, given those in the model as written."""
        return rewards

    @shared_property
    def state_gains(self) -> Rationals:
        """V⁰ of each state."""
        return self._gains.values.expanded()

    @shared_property
    def row_gains(self) -> Rationals:
        """Q⁰ of each row."""
        gains = self.state_gains[self._view.row_states]
        gains[~self.safe_rows] = self._gains_after_traps.expanded()
        return gains

    @shared_property
    def row_losses(self) -> Rationals:
        """V⁰ − Q⁰ of each row."""
        losses, traps = filled(len(self._view.matrix)), ~self.safe_rows
        before = self._gains.values[self._view.row_states[traps]]
        losses[traps] = (before - self._gains_after_traps).expanded()
        return losses

    def gains_after(self, row: int) -> Rationals:
        """V⁰ after each entry of a row."""
        return self.state_gains[list(self._view.matrix.row(row))]

    def losses_of(self, rows: Indices) -> Rationals:
        """`row_losses` of a few rows, without the cost of the others."""
        return self.state_gains[self._view.row_states[rows]] - self.action_terms(rows, 0)

    @shared_property
    def safe_rows(self) -> Mask:
        """A⁰: the rows that lose no gain."""
        return self._gains.safe_rows

    @shared_property
    def gain_policy(self) -> Indices:
        """The row of each state under some policy that earns V⁰. It costs no more than V⁰."""
        policy = self._gain_optimum.candidate.policy
        return self._reduction.lifted_policy(policy) if self._reduction else policy

    @shared_property
    def biases(self) -> Rationals:
        """c₁ of V for each state. It is `term(1)`, found without the cost of A*."""
        return self._bias_optimum[1].term(1)

    @shared_property
    def totals(self) -> Totals:
        """The best expected total from each state."""
        return Totals(self._view, self.state_gains, lambda: self._finite_totals)

    @shared_property
    def policy(self) -> Indices:
        """The row of each state under some Blackwell optimal policy."""
        return self._blackwell_optimum.candidate.policy

    @shared_property
    def reported_policy(self) -> Indices:
        """The optimal policy that users get. It does not depend on how it was found."""
        return self._view.first_best_rows(self.blackwell_rows)

    @shared_property
    def losing_orders(self) -> Indices:
        """For each row, the first power of 1 − γ at which Q is below V, or `TIED` if none is."""
        return self._blackwell_optimum.losing_orders

    @shared_property
    def blackwell_rows(self) -> Mask:
        """A*: the rows that are optimal for every γ near enough to 1."""
        return self.losing_orders == TIED

    def term(self, order: int) -> Rationals:
        """The coefficient of (1−γ)^order in V, for each state."""
        return self._chain.term(order)

    def anchored_term(self, order: int) -> Rationals:
        """A cheaper solution of the equation for `term(order)`: see `Chain.anchored_term`."""
        return self._chain.anchored_term(order)

    def guessed_term(self, order: int, exact: Indices, *, anchored: bool) -> Rationals:
        """A term that only the `exact` states need in full: see `Chain.guessed_term`."""
        return self._chain.guessed_term(order, exact, anchored=anchored).expanded()

    def action_terms(self, rows: Indices, order: int) -> Rationals:
        """The coefficient of (1−γ)^order in Q, for each of these rows."""
        matrix = self._view.matrix.take(rows)
        if not order:
            return product(matrix, self._gains.values).expanded()
        terms = product(matrix, self._chain.pooled_term(order) - self._chain.pooled_term(order - 1))
        return (terms + Pooled(*self._view.reward_levels)[rows] if order == 1 else terms).expanded()

    def discounted(self, gamma: mpq) -> DiscountedSolution:
        """The solution at one γ in [0, 1). It is not kept, as a sweep would fill the memory."""
        return DiscountedSolution(self._view, gamma)

    @shared_property
    def lumped(self) -> Lumped:
        """The chain of `policy`, with the states that behave alike merged."""
        return Lumped(self._chain.matrix, self._chain.pooled_rewards)

    @shared_property
    def tie_proof(self) -> TieProof:
        """The evidence for A* that a certificate records."""
        chain = self._chain
        lumped = Lumped(chain.matrix, chain.pooled_rewards, chain.comparable_term(1).codes)
        differences = differences_from(self._view, self.policy, np.flatnonzero(self.blackwell_rows))
        return TieProof(
            lumped, find_ties(lumped.matrix, lumped.rewards, lumped.merged(differences))
        )

    @property
    def _asks_for_total(self) -> bool:
        """If so, the gain and the bias are found together."""
        return self._view.objective.is_total

    @shared_property
    def _reduction(self) -> Reduction | None:
        return None if self._asks_for_total else reduced(self._view)

    @shared_property
    def _gain_optimum(self) -> _Optimum:
        """On the smaller model, if there is a reduction."""
        view = self._view
        if self._asks_for_total:
            start = _proposed(view, propose_total(view))
            return _optimum(start, Candidate.test_bias, "maximising the total")
        if self._reduction:
            view = self._reduction.smaller
        start = _proposed(view, propose_ending(view) if self._reduction else None)
        return _optimum(start, Candidate.test_gain, "maximising the gain")

    @shared_property
    def _gains(self) -> Gains:
        gains = self._gain_optimum.gains
        return self._reduction.lifted_gains(gains) if self._reduction else gains

    @shared_property
    def _gains_after_traps(self) -> Pooled:
        return product(self._view.matrix.take(np.flatnonzero(~self.safe_rows)), self._gains.values)

    @shared_property
    def _start(self) -> Candidate:
        """Where the stages after the gain start."""
        if not self._reduction:
            return self._gain_optimum.candidate
        # The reduction ignores time, so floats now look for the best bias among the safe rows.
        view, gains, policy = self._view, self._gains, self.gain_policy
        surplus = (Pooled(*view.reward_levels) - gains.values[view.row_states]).proportions()
        is_stop = Digraph.of(view.matrix.take(policy)).closed()
        better = improve_total(view, policy, is_stop, np.where(gains.safe_rows, surplus, -np.inf))
        return Candidate(view, policy if better is None else better, gains)

    @shared_property
    def _bias_optimum(self) -> tuple[Indices, Chain]:
        if self._asks_for_total:
            best = self._gain_optimum.candidate
        else:
            goal = "maximising the bias"
            best = _optimum(self._start, Candidate.test_bias, goal, self._gains).candidate
        return best.policy, best.chain

    @shared_property
    def _finite_totals(self) -> FiniteTotals:
        policy, chain = self._bias_optimum
        return best_totals(self._view, policy, self._gains.values, chain.pooled_term(1))

    @shared_property
    def _blackwell_optimum(self) -> _Optimum:
        return _optimum(
            self._start, Candidate.test_blackwell, "finding Blackwell sets", self._gains
        )

    @property
    def _chain(self) -> Chain:
        return self._blackwell_optimum.candidate.chain


class _CopiedSolution(Solution):
    """The solution of a model in which many rows are copies, from that of the model without."""

    def __init__(self, view: RowView, found: Shortened) -> None:
        super().__init__(view)
        self._smaller, self._rows, self._images = solve(found.view), found.rows, found.images

    @shared_property
    def row_gains(self) -> Rationals:
        return self._smaller.row_gains[self._images]

    @shared_property
    def row_losses(self) -> Rationals:
        return self._smaller.row_losses[self._images]

    @shared_property
    def gain_policy(self) -> Indices:
        return self._rows[self._smaller.gain_policy]

    @shared_property
    def policy(self) -> Indices:
        return self._rows[self._smaller.policy]

    @shared_property
    def losing_orders(self) -> Indices:
        return self._smaller.losing_orders[self._images]

    @shared_property
    def _gains(self) -> Gains:
        values, safe_rows = self._smaller._gains
        return Gains(values, safe_rows[self._images])

    @shared_property
    def _bias_optimum(self) -> tuple[Indices, Chain]:
        policy, chain = self._smaller._bias_optimum
        return self._rows[policy], chain

    @property
    def _chain(self) -> Chain:
        return self._smaller._chain


class _ArrivalSolution(Solution):
    """The answer where a run must arrive, and yet could miss the goal at no cost: see `arrival`.

    The gain is the probability of never arriving, and the next term is the total where that is
    finite. There are no later terms, so every row that keeps both is optimal.
    """

    judges_arrival = True

    def __init__(self, view: RowView) -> None:
        self._view, self._lock, self._asked = miss_view(view), vars(view)["lock"], view

    @shared_property
    def as_written(self) -> Solution:
        return solve(as_written(self._asked))

    def measured_rewards(self, rewards: Rationals) -> Rationals:
        return self._view.row_rewards[self._view.first_rows[:-1]]

    @shared_property
    def biases(self) -> Rationals:
        return self._finite_totals.values

    @shared_property
    def totals(self) -> Totals:
        return Totals(self._asked, self.state_gains, lambda: self._finite_totals)

    @shared_property
    def policy(self) -> Indices:
        """Optimal rows can go round a free cycle for ever, so this heads for the goal."""
        view, optimal = self._asked, np.flatnonzero(self.blackwell_rows & self._finite_rows)
        goal = np.flatnonzero(arrived_states(view))
        heading = heading_rows(view.matrix, view.row_states, optimal, goal)
        return np.where(heading >= 0, heading, self.gain_policy)

    @shared_property
    def reported_policy(self) -> Indices:
        return self.policy

    @shared_property
    def losing_orders(self) -> Indices:
        self.totals.require_all()
        rows, orders = np.flatnonzero(self._finite_rows), np.where(self.safe_rows, TIED, 0)
        orders[rows] = 1
        orders[best_rows(self._asked, rows, Pooled.regathered(self.biases))] = TIED
        return orders

    def term(self, order: int) -> Rationals:
        if order > 1:
            return super().term(order)
        return self.biases if order else self.state_gains

    def guessed_term(self, order: int, exact: Indices, *, anchored: bool) -> Rationals:
        return self.term(order)

    def action_terms(self, rows: Indices, order: int) -> Rationals:
        if order != 1:
            return super().action_terms(rows, order)
        later = product(self._asked.matrix.take(rows), Pooled.regathered(self.biases))
        return (later + Pooled(*self._asked.reward_levels)[rows]).expanded()

    def discounted(self, gamma: mpq) -> DiscountedSolution:
        return self.as_written.discounted(gamma)

    @shared_property
    def _finite_rows(self) -> Mask:
        """The rows after which the best total is finite."""
        return self.safe_rows & ~self._gains.values.nonzero()[self._view.row_states]

    @shared_property
    def _finite_totals(self) -> FiniteTotals:
        return arriving_totals(self._asked, np.flatnonzero(self._finite_rows), Solution)

    @property
    def _chain(self) -> Chain:
        refuse_discounting("a function of γ")


class _DeadlineSolution(Solution):
    """The values with the whole allowance. The gain and the total are both the answer.

    Every loss is for good, so the safe rows are the optimal ones. A value that would be too long
    is an `Enclosure`.
    """

    @shared_property
    def state_gains(self) -> Rationals:
        return clock_of(self._view).values.entries()

    @shared_property
    def row_gains(self) -> Rationals:
        return self._whole.row_values.entries()

    @shared_property
    def row_losses(self) -> Rationals:
        return self._whole.losses.entries()

    def gains_after(self, row: int) -> Rationals:
        return clock_of(self._view).values_after(row).entries()

    def losses_of(self, rows: Indices) -> Rationals:
        return self._whole.losses[rows].entries()

    @shared_property
    def safe_rows(self) -> Mask:
        return self._whole.safe_rows

    @shared_property
    def totals(self) -> Totals:
        drifts = filled(len(self._view.states))
        return Totals(self._view, drifts, lambda: FiniteTotals(self.state_gains))

    @shared_property
    def biases(self) -> Rationals:
        return self.state_gains

    @shared_property
    def policy(self) -> Indices:
        return self._whole.policy

    @shared_property
    def reported_policy(self) -> Indices:
        return self.policy

    @shared_property
    def losing_orders(self) -> Indices:
        return np.where(self.safe_rows, TIED, 0)

    def term(self, order: int) -> Rationals:
        return (
            refuse_deadline(self._view.objective, "a series in 1 − γ")
            if order
            else self.state_gains
        )

    def action_terms(self, rows: Indices, order: int) -> Rationals:
        return (
            refuse_deadline(self._view.objective, "a series in 1 − γ")
            if order
            else self._whole.row_values[rows].entries()
        )

    def discounted(self, gamma: mpq) -> NoReturn:
        refuse_deadline(self._view.objective, "a value at a discount γ")

    @property
    def _chain(self) -> NoReturn:
        refuse_deadline(self._view.objective, "a function of γ")

    @property
    def _whole(self) -> "deadlines.Stage":
        return clock_of(self._view).whole
