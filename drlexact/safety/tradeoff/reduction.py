"""From two quantities to a problem for the solver, and from its policies back to the model.

A probability becomes a reward of 1 for each step after its event, so the model gets one bit of
memory for an event whose states can be left. A long-run average as the cost is solved as it is,
and so is a risk beside a discounted value. Every other problem becomes one whose runs end:

- A discount is a chance of 1 − γ to end at each step.
- Otherwise a run may *rest*: stay for ever in an end component in which no total grows. Resting
  is one more row, which ends the run and pays the best long-run averages of that component.

A policy that may go on paying for ever never rests, and so does not count.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, listed
from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, filled, multiplied
from drlexact.graph.components import end_components, surely_reaching
from drlexact.model.memory import Copies, copies_of
from drlexact.model.objective import Objective
from drlexact.model.view import RowView
from drlexact.safety.tradeoff.discounted_risk import DiscountedRisk
from drlexact.safety.tradeoff.quantities import Quantity, indicator
from drlexact.solver.solution import solve, unnamed_view
from drlexact.solver.weighted import WeightedProblem

_RESTS = -1  # In place of the row that a row of a problem is a copy of.
_NOWHERE = np.arange(0)


class _Rests(NamedTuple):
    """Where a run may rest. Each is by state; −1 stands for a state in which it may not."""

    components: Indices
    rows: Indices  # The row to take for ever.
    gains: Pooled


class Reduced(NamedTuple):
    """A problem for the solver, and how it lies in the model with memory."""

    problem: WeightedProblem | DiscountedRisk
    states: Indices  # The state that each of its states stands for, but for an added end.
    rows: Indices  # The same for its rows.
    view: RowView
    rests: _Rests | None = None

    def lifted(self, policy: Indices) -> Indices:
        """The policy in the model. All states of an end component are worth the same, so where one
        of them rests, all can."""
        lifted, rows = self.view.first_rows[:-1].copy(), self.rows[policy[: len(self.states)]]
        lifted[self.states] = rows
        if self.rests is None:
            return lifted
        components = self.rests.components
        is_resting = np.isin(components, components[self.states[rows == _RESTS]])
        return np.where(is_resting, self.rests.rows, lifted)


@dataclass(frozen=True)
class FrontReduction:
    """A value to maximise and a cost to minimise, whatever their signs for the user.

    Attributes:
        copies: The model with memory.
        finite: The problem of the policies whose amounts are finite, if there are any.
        endless: If the value can be +∞ at a finite cost, a problem whose value is the probability
            that it is.
    """

    copies: Copies
    finite: Reduced | None
    endless: Reduced | None = None


def reduced(view: RowView, value: Quantity, cost: Quantity) -> FrontReduction:
    copies, (has_met_value, has_met_cost) = _with_memory(view, [value.states, cost.states])
    model, owners = copies.view, copies.view.row_states
    value, cost = value.lifted(copies), cost.lifted(copies)
    value, cost = _after(value, has_met_value, owners), _after(cost, has_met_cost, owners)
    assert value.rewards is not None and cost.rewards is not None
    values = value.rewards * (-1 if value.minimize else 1)
    costs = cost.rewards * (1 if cost.minimize else -1)
    rows = _reachable_rows(model, np.arange(len(model.matrix)))
    if cost.kind == "average":
        if value.kind == "total":
            raise InputError("a total cannot be optimised under a limit on a long-run average")
        part, states = _part_of(model, rows)
        problem = WeightedProblem(part, costs[rows], values[rows], has_end=False)
        return FrontReduction(copies, Reduced(problem, states, rows, model))
    if cost.kind == "discounted":
        amounts = costs * (1 - cost.gamma), values * (1 - cost.gamma)
        return FrontReduction(copies, _ending(model, rows, amounts, gamma=cost.gamma))
    if value.kind == "discounted":
        part, states = _part_of(model, rows)
        earning = part.with_same_rows(row_rewards=values[rows].expanded())
        risk = DiscountedRisk(earning, costs[rows].nonzero(), value.gamma)
        return FrontReduction(copies, Reduced(risk, states, rows, model))

    def refuse_cycle(marked: Mask, cause: str) -> None:
        inner, components = end_components(model.matrix, owners, rows, marked)
        if len(inner):
            states = np.unique(owners[inner[components == components[0]]] // copies.modes)
            raise InputError(
                f"{cause} in the cycle through {listed(view.states[s] for s in states)}"
            )

    # No policy that counts stays for ever where the cost grows, or short of a goal that it needs.
    may_stay = np.ones(len(model.matrix), dtype=bool)
    if cost.kind == "total":
        falls = (costs.values < 0)[costs.codes] | _misses(cost, owners, minimize=False)
        refuse_cycle(falls, "the cost need not have a least total: it can fall again and again")
        may_stay = ~cost.paying() & ~_misses(cost, owners, minimize=True)
    staying, nothing = rows[may_stay[rows]], Pooled.constant(len(model.matrix))
    running, final = (costs, nothing) if cost.kind == "total" else (nothing, costs)
    if value.kind != "total":
        rests = _best_rests(model, staying, values)
        return FrontReduction(copies, _resting(model, rows, (running, nothing), final, rests))

    # The total value is +∞ where it grows for ever, or where a miss of its goal counts as that.
    missed = _misses(value, owners, minimize=False)
    endless = _best_rests(model, staying, indicator(missed) if missed.any() else values)
    is_endless = (endless.gains.values > 0)[endless.gains.codes] & (endless.rows >= 0)
    is_idle = ~value.paying() & ~_misses(value, owners, minimize=True)
    rests = _best_rests(model, staying[is_idle[staying]], nothing)
    others = rows[~is_endless[owners[rows]]]
    finite = _resting(model, others, (running, values), final, rests, forbidden=is_endless)
    if not is_endless.any():
        return FrontReduction(copies, finite)
    if value.minimize and value.states is not None:
        can_arrive = surely_reaching(model.matrix, owners, rows, np.flatnonzero(rests.rows >= 0))
        cause = "there is no least total: a run can lower it at will before it arrives,"
        refuse_cycle((is_endless & can_arrive)[owners], cause)
        return FrontReduction(copies, finite)
    either = _Rests(
        np.where(is_endless, endless.components + len(model.states), rests.components),
        np.where(is_endless, endless.rows, rests.rows),
        indicator(is_endless),
    )
    return FrontReduction(copies, finite, _resting(model, rows, (running, nothing), final, either))


def _with_memory(view: RowView, events: list[Mask | None]) -> tuple[Copies, list[Mask | None]]:
    """The model with a bit for each event that can be left, and where each has been met."""
    sources, targets = view.row_states[view.matrix.rows], view.matrix.columns
    bits: list[int] = []
    entered = np.zeros(len(view.states), dtype=np.int64)
    for event in events:
        is_left = event is not None and (event[sources] & ~event[targets]).any()
        bits.append(sum(bits) + 1 if is_left else 0)
        if is_left:
            entered[event] |= bits[-1]
    modes = range(sum(bits) + 1)
    copies = copies_of(view, int(entered[view.start]), [(mode, mode | entered) for mode in modes])
    own_modes = np.tile(modes, len(view.states))
    return copies, [
        None if event is None else copies.lifted(event) | (own_modes & bit > 0)
        for event, bit in zip(events, bits)
    ]


def _after(quantity: Quantity, has_met: Mask | None, owners: Indices) -> Quantity:
    """A probability earns 1 once its event has been met, and a total earns nothing more."""
    if has_met is None:
        return quantity
    if quantity.rewards is None:
        return quantity._replace(rewards=indicator(has_met[owners]), states=has_met)
    is_paying = quantity.paying() & ~has_met[owners]
    return quantity._replace(
        rewards=kept(quantity.rewards, is_paying), states=has_met, is_paying=is_paying
    )


def kept(rewards: Pooled, marks: Mask) -> Pooled:
    """The rewards of the marked rows, and 0 for the others."""
    dropped = np.flatnonzero(~marks)
    return rewards.replaced(dropped, Pooled.constant(len(dropped)))


def _misses(total: Quantity, owners: Indices, *, minimize: bool) -> Mask:
    """The rows before the goal of a total, if it has one and is sought in this direction."""
    if total.states is None or total.minimize != minimize:
        return np.zeros(len(owners), dtype=bool)
    return ~total.states[owners]


def _reachable_rows(view: RowView, rows: Indices) -> Indices:
    owners = view.row_states[rows]
    return rows[
        Digraph.of(view.matrix.take(rows), owners).reachable(np.array([view.start]))[owners]
    ]


def _part_of(view: RowView, rows: Indices) -> tuple[RowView, Indices]:
    """The model of rows that lead only to each other's states, and those states."""
    states, counts = np.unique(view.row_states[rows], return_counts=True)
    moves = view.matrix.take(rows).restricted(states)
    part = unnamed_view(starts_of(counts), moves, filled(len(rows)), Objective())
    return part.with_same_rows(start=int(np.searchsorted(states, view.start))), states


def _best_rests(view: RowView, rows: Indices, rewards: Pooled) -> _Rests:
    """The end components of these rows, and the best way to stay in each."""
    inner, components = end_components(view.matrix, view.row_states, rows)
    size = len(view.states)
    rests = _Rests(np.full(size, -1), np.full(size, -1), Pooled.constant(size))
    if not len(inner):
        return rests
    part, states = _part_of(view, inner)
    best = solve(part.with_same_rows(row_rewards=rewards[inner].expanded(), start=0))
    rests.components[view.row_states[inner]], rests.rows[states] = (
        components,
        inner[best.gain_policy],
    )
    return rests._replace(gains=rests.gains.replaced(states, Pooled.regathered(best.state_gains)))


def _resting(
    view: RowView,
    rows: Indices,
    amounts: tuple[Pooled, Pooled],
    final_costs: Pooled,
    rests: _Rests,
    forbidden: Mask | None = None,
) -> Reduced | None:
    """The problem of the policies that keep to `rows` and surely rest; None if none does."""
    may_rest = rests.rows >= 0 if forbidden is None else (rests.rows >= 0) & ~forbidden
    can_rest = surely_reaching(view.matrix, view.row_states, rows, np.flatnonzero(may_rest))
    if not can_rest[view.start]:
        return None
    taken = view.matrix.take(rows)
    rows = _reachable_rows(view, rows[taken.where(~can_rest[taken.columns]).is_empty])
    resting = np.intersect1d(view.row_states[rows], np.flatnonzero(may_rest))
    payments = final_costs[rests.rows[resting]], rests.gains[resting]
    return _ending(view, rows, amounts, resting=resting, payments=payments)._replace(rests=rests)


def _ending(
    view: RowView,
    rows: Indices,
    amounts: tuple[Pooled, Pooled],
    *,
    gamma: mpq = ONE,
    resting: Indices = _NOWHERE,
    payments: tuple[Pooled, Pooled] = (Pooled.constant(0), Pooled.constant(0)),
) -> Reduced:
    """The problem of these rows with an added end, to which each `resting` state gets a row."""
    part, states = _part_of(view, rows)
    end, moves = len(states), part.matrix.times(gamma)
    owners = np.concatenate((part.row_states, np.searchsorted(states, resting), [end]))
    count, ones = len(owners), np.ones(len(resting) + 1, dtype=np.int64)
    ending = multiplied(part.matrix.scales, int(gamma.denominator - gamma.numerator))
    matrix = Matrix.from_entries(
        np.concatenate((moves.rows, np.arange(count))),
        np.concatenate((moves.columns, np.full(count, end))),
        np.concatenate((moves.weights, ending, ones)),
        np.concatenate((moves.scales, ones)),
        end + 1,
    )
    order, own = np.argsort(owners, kind="stable"), np.arange(len(rows))
    costs, values = (
        Pooled.constant(count, ZERO)
        .replaced(own, running[rows])
        .replaced(np.arange(len(rows), count - 1), paid)[order]
        for running, paid in zip(amounts, payments)
    )
    first_rows = starts_of(np.bincount(owners))
    ended = unnamed_view(first_rows, matrix.take(order), filled(count), Objective("until"))
    problem = WeightedProblem(ended.with_same_rows(start=part.start), costs, values, has_end=True)
    return Reduced(problem, states, np.append(rows, _RESTS * ones)[order], view)
