"""The delegated environment M[υ] of Definition 9."""

from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from drlexact.build.listing import Outcome, intervals_of, outcomes_by_row
from drlexact.build.mappings import tabulate
from drlexact.build.source import Options, Source
from drlexact.errors import InputError
from drlexact.exact.rationals import Rationals
from drlexact.model.conditions import Selection
from drlexact.model.hypotheses import DELEGATE
from drlexact.model.intervals import Intervals
from drlexact.model.mdp import MDP, advisor_of, with_intervals
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.view import RowView, row_view
from drlexact.questions.dead_ends import arrived_states


def delegated(mdp: MDP, advisor: PolicyLike | None = None) -> MDP:
    """M[υ]: the model as it is for an agent that can also delegate, by taking the action `⊥`.

    A state is named `s|c`, where c is the action that the advisor has just taken, or `⊥` if the
    agent acted itself. A delegated step earns the reward of the advisor's action.

    Args:
        mdp: The model M.
        advisor: The advisor υ. By default, the model's own.

    Returns:
        The model M[υ], with the labels and the objective of M. If M is uncertain, its intervals
        hold the M[υ] of every possible model. They hold more, as each copy varies on its own.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}, "pit": {}}, {"s": 1})
    >>> delegated(doors, {"s": {"a": "3/4", "b": "1/4"}}).transition("s|⊥", "⊥")
    {'s|a': Fraction(3, 4), 'pit|b': Fraction(1, 4)}
    """
    policy = advisor_of(mdp, advisor)
    row_view(mdp).require_endless("the model with delegation")
    if DELEGATE in mdp.actions:
        raise InputError(f"the model already has an action named {DELEGATE}")
    copies = {s: [f"{s}|{last}" for last in (DELEGATE, *mdp.actions)] for s in mdp.states}
    if len({name for names in copies.values() for name in names}) < sum(map(len, copies.values())):
        raise InputError("names with | in them make two states of M[υ] look alike")
    chances = {s: {a: mdp.transition(s, a) for a in mdp.actions_at(s)} for s in mdp.states}
    rewards = {s: {a: mdp.reward(s, a) for a in mdp.actions_at(s)} for s in mdp.states}
    table = tabulate(
        _by_target(chances, policy, copies),
        _by_action(rewards, policy, copies),
        copies[mdp.initial][0],
        actions=[*mdp.actions, DELEGATE],
        labels={
            label: [name for state in states for name in copies[state]]
            for label, states in mdp.labels.items()
        },
    )
    table.objective = mdp.objective
    result, view = Source(table).build(Options()), row_view(mdp)
    if view.is_uncertain:
        result = with_intervals(result, _intervals(view, policy.row_chances, row_view(result)))
    if view.objective.must_arrive:  # Delegating at the goal would move on to another copy of it.
        result = result.ask(until=Selection(np.repeat(arrived_states(view), len(mdp.actions) + 1)))
    return result


def _intervals(view: RowView, chances: Rationals, result: RowView) -> Intervals | None:
    """Those of the `result` M[υ], in the user's sign, from those of M."""
    assert view.intervals is not None
    own, rows = outcomes_by_row(view), []

    def after(row: int, last: str) -> list[Outcome]:
        share = mpq(1) if last == DELEGATE else chances[row]
        return [
            Outcome(
                result.state_index[f"{view.states[target]}|{last}"],
                chance * share,
                view.objective.signed(reward),
            )
            for target, chance, reward in (own[row] if share else ())
        ]

    for state in range(len(view.states)):
        by_action = dict(zip(view.actions_of(state), view.rows_of(state)))
        moves = {action: after(row, DELEGATE) for action, row in by_action.items()}
        moves[DELEGATE] = [each for action, row in by_action.items() for each in after(row, action)]
        copies = len(view.actions) + 1
        rows += [moves[action] for action in result.actions_of(state * copies)] * copies
    return intervals_of(rows, len(result.states), view.intervals.origin)


def _by_target(numbers: Any, policy: Policy, copies: dict[str, list[str]]) -> dict[str, Any]:
    """`{state: {action: {next state: number}}}` for M[υ], from the same for M."""
    result: dict[str, Any] = {}
    for state, moves in numbers.items():
        rows = {a: {f"{t}|{DELEGATE}": p for t, p in row.items()} for a, row in moves.items()}
        rows[DELEGATE] = {
            f"{target}|{action}": chance * Fraction(number)
            for action, chance in policy[state].items()
            for target, number in moves.get(action, {}).items()
        }
        result |= dict.fromkeys(copies[state], rows)
    return result


def _by_action(numbers: Any, policy: Policy, copies: dict[str, list[str]]) -> dict[str, Any]:
    """`{state: {action: number}}` for M[υ], from the same for M."""
    result: dict[str, Any] = {}
    for state, own in numbers.items():
        mean = sum(chance * Fraction(own.get(a, 0)) for a, chance in policy[state].items())
        result |= {name: {**own, DELEGATE: mean} for name in copies[state]}
    return result
