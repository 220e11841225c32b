"""From a model back to nested mappings by name, as a native file holds it."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, outline


def describe(mdp: MDP) -> dict[str, Any]:
    """The arguments that build `mdp` again, without its provenance, in the user's sign."""
    view = outline(mdp)
    states, matrix = mdp.states, view.matrix
    targets = [states[column] for column in matrix.columns.tolist()]
    chances, bounds = matrix.entries().tolist(), matrix.starts.tolist()
    transitions: dict[str, dict[str, Any]] = {state: {} for state in states}
    for row, (owner, action) in enumerate(zip(view.row_states.tolist(), view.row_actions)):
        span = slice(bounds[row], bounds[row + 1])
        outcomes = dict(zip(targets[span], chances[span]))
        transitions[states[owner]][action] = outcomes if len(outcomes) > 1 else targets[span][0]
    return {
        "states": list(states),
        "actions": _common_order(mdp),
        "initial": mdp.initial,
        "rewards": rewards_by_name(view),
        "transitions": transitions,
        **({"grid": [[name or "" for name in row] for row in mdp.grid]} if mdp.grid else {}),
        **({"labels": dict(mdp.labels)} if mdp.labels else {}),
        **({"advisor": dict(mdp.advisor)} if mdp.advisor else {}),
    }


def rewards_by_name(view: RowView) -> dict[str, Any]:
    """The rewards in the user's sign: by state, by action or by next state, as they need."""
    states, signed, bounds = view.states, view.objective.signed, view.matrix.starts.tolist()
    entry_rewards = None if view.entry_rewards is None else signed(view.entry_rewards)
    rewards: dict[str, Any] = {state: {} for state in states}
    for row, (owner, action) in enumerate(zip(view.row_states.tolist(), view.row_actions)):
        span, earned = slice(bounds[row], bounds[row + 1]), signed(view.row_rewards[row])
        if entry_rewards is not None and (entry_rewards[span] != earned).any():
            targets = map(states.__getitem__, view.matrix.columns[span].tolist())
            earned = dict(zip(targets, entry_rewards[span]))
        rewards[states[owner]][action] = earned
    for state, by_action in rewards.items():
        first, *others = by_action.values()
        if not isinstance(first, dict) and all(earned == first for earned in others):
            rewards[state] = first
    return {state: earned for state, earned in rewards.items() if earned}


def _common_order(mdp: MDP) -> list[str]:
    """An order of all actions that agrees with each state's own, if there is one."""
    view = outline(mdp)
    rank = {action: position for position, action in enumerate(mdp.actions)}
    rows = np.flatnonzero(view.row_states[1:] == view.row_states[:-1]).tolist()
    pairs = dict.fromkeys((view.row_actions[row], view.row_actions[row + 1]) for row in rows)
    if all(rank[before] < rank[after] for before, after in pairs):
        return list(mdp.actions)
    sorter = TopologicalSorter[str](dict.fromkeys(mdp.actions, ()))
    for before, after in pairs:
        sorter.add(after, before)
    try:
        return list(sorter.static_order())
    except CycleError:
        return list(mdp.actions)
