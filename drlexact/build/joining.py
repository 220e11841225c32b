"""Giving the models of a class the same rows, so that a row's index means the same in all.

The states are the union of the models' states. A model that lacks a state cannot reach it, so what
happens there changes none of its values. It gets an absorbing state, with the actions and the
rewards that the state has elsewhere in the class. No action there is a trap, and the advisor takes
a best one, so the advisor is as sane as it was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drlexact.build.starts import START, unused_name
from drlexact.errors import InputError, listed, located, quoted
from drlexact.exact.matrix import Matrix, gather, owners_of, starts_of
from drlexact.exact.rationals import Indices, Rationals, filled, objects
from drlexact.model.conditions import Vocabulary
from drlexact.model.mdp import MDP, wrap_view
from drlexact.model.names import Numbering
from drlexact.model.policy import amended
from drlexact.model.rounding import Rounding
from drlexact.model.view import RowView, row_view
from drlexact.results.wording import counted

_NEW = -1  # in place of the number of a row that a model does not have


class _Layout(NamedTuple):
    """The shared states and rows, with the rewards that a model takes for those it lacks."""

    states: tuple[str, ...]
    values: Sequence[Any]
    actions: tuple[str, ...]
    first_rows: Indices
    row_actions: tuple[str, ...]
    rewards: Rationals


def joined(models: Mapping[str, MDP]) -> dict[str, MDP]:
    """The same models with the same states and rows in the same order, and one initial state."""
    if len({mdp.initial for mdp in models.values()}) > 1:
        start = unused_name(START, {state for mdp in models.values() for state in mdp.states})
        models = {name: _with_added_start(mdp, start) for name, mdp in models.items()}
    views = [row_view(mdp) for mdp in models.values()]
    if all(_has_rows_of(view, views[0]) for view in views):
        return dict(models)
    layout, result = _shared_layout(views), {}
    for name, mdp in models.items():
        with located("hypothesis", name):
            result[name] = mdp if _has_rows_of(row_view(mdp), layout) else _rearranged(mdp, layout)
    return result


def _with_added_start(mdp: MDP, name: str) -> MDP:
    """The model with a new initial state, whose one action earns 0 and leads to the old one."""
    view = row_view(mdp)
    layout = _Layout(
        (*view.states, name),
        Numbering(view.states) if view.vocabulary.values is None else view.vocabulary.values,
        tuple(dict.fromkeys((*view.actions, START))),
        np.append(view.first_rows, len(view.matrix) + 1),
        (*view.row_actions, START),
        filled(len(view.matrix) + 1),
    )
    looped = _with_rows(view, layout, np.append(np.arange(len(view.matrix)), _NEW))
    start, columns = len(view.states), np.append(looped.matrix.columns[:-1], view.start)
    started = replace(
        looped,
        start=start,
        matrix=replace(looped.matrix, columns=columns),
        vocabulary=replace(looped.vocabulary, start=start),
    )
    note = f"an added state, {name}, leads to each hypothesis's own start, with reward 0"
    return _changed(mdp, started, [note], {name: START})


def _changed(mdp: MDP, view: RowView, notes: list[str], advice: Mapping[str, str]) -> MDP:
    """`mdp` with another view, more notes, and advice for the states whose actions are new."""
    changed = wrap_view(view, notes=[*mdp.notes, *notes], grid=mdp.grid)
    if mdp.advisor is None:
        return changed
    return changed.with_advisor(amended(mdp.advisor, changed, advice))


def _has_rows_of(view: RowView, other: RowView | _Layout) -> bool:
    return view is other or (
        tuple(view.states) == tuple(other.states)
        and view.row_actions == other.row_actions
        and np.array_equal(view.first_rows, other.first_rows)
    )


def _is_at_rest(view: RowView, state: int) -> bool:
    """Whether all actions stay in `state` and earn the same, so that their names do not matter."""
    rows = view.rows_of(state)
    targets = view.matrix.columns[view.matrix.starts[rows.start] : view.matrix.starts[rows.stop]]
    return bool((targets == state).all()) and len(set(view.row_rewards[rows])) == 1


def _shared_layout(views: list[RowView]) -> _Layout:
    """Each state has the actions of the first model in which they matter."""
    donors: dict[str, tuple[RowView, int]] = {}
    values: dict[str, Any] = {}
    for view in views:
        own_values = view.states if view.vocabulary.values is None else view.vocabulary.values
        values = dict(zip(view.states, own_values)) | values
        for number, state in enumerate(view.states):
            donor = donors.setdefault(state, (view, number))
            if donor[0] is not view and _is_at_rest(*donor) and not _is_at_rest(view, number):
                donors[state] = view, number
    states = tuple(sorted(donors, key=lambda state: state not in values))  # An added start is last.
    rows = [(view, view.rows_of(number)) for view, number in map(donors.__getitem__, states)]
    row_actions = tuple(view.row_actions[row] for view, span in rows for row in span)
    used = set(row_actions)
    is_numbering = all(isinstance(view.vocabulary.values, Numbering | None) for view in views)
    return _Layout(
        states,
        (Numbering if is_numbering else list)(values[s] for s in states if s in values),
        tuple(dict.fromkeys(a for view in views for a in view.actions if a in used)),
        starts_of(np.array([len(span) for _, span in rows])),
        row_actions,
        objects(view.row_rewards[row] for view, span in rows for row in span),
    )


def _rearranged(mdp: MDP, layout: _Layout) -> MDP:
    view = row_view(mdp)
    sources: list[int] = []  # For each shared row, the model's own.
    advice: dict[str, str] = {}  # for the states whose actions are new to the model
    for state, first, stop in zip(layout.states, layout.first_rows, layout.first_rows[1:]):
        actions, number = layout.row_actions[first:stop], view.state_index.get(state)
        if number is None:
            sources += [_NEW] * len(actions)
            advice[state] = actions[np.argmax(layout.rewards[first:stop])]
            continue
        own = dict(zip(view.actions_of(number), view.rows_of(number)))
        if not (odd := sorted(own.keys() ^ actions)):
            sources += map(own.__getitem__, actions)
        elif _is_at_rest(view, number):
            sources += [view.rows_of(number).start] * len(actions)
            advice[state] = actions[0]
        else:
            raise InputError(
                f"state {quoted(state)}: its actions differ from another hypothesis's, "
                f"in {listed(odd)}"
            )
    notes = []
    if len(view.states) < len(layout.states):
        notes.append(
            f"the hypotheses are joined on {counted(len(layout.states), 'state')}; "
            "a state that one of them lacks is absorbing there, and cannot be reached"
        )
    return _changed(mdp, _with_rows(view, layout, np.array(sources)), notes, advice)


def _with_rows(view: RowView, layout: _Layout, sources: Indices) -> RowView:
    """The view whose row r is the old row `sources[r]`, or a new self-loop."""
    index = dict(zip(layout.states, range(len(layout.states))))
    renumbered = np.array([index[state] for state in view.states])
    old, is_new = view.matrix, sources == _NEW
    # The self-loops are put after the old rows and entries, and then all are picked by number.
    count = int(is_new.sum())
    rows = np.where(is_new, len(old) + np.cumsum(is_new) - 1, sources)
    all_starts = np.append(old.starts, old.starts[-1] + 1 + np.arange(count))
    columns = np.append(renumbered[old.columns], owners_of(layout.first_rows)[is_new])
    entries, starts = gather(all_starts, rows)
    entries = entries[np.lexsort((columns[entries], owners_of(starts)))]

    def picked(numbers: NDArray[Any], added: Any, positions: Indices) -> NDArray[Any]:
        return np.append(numbers, np.full(count, added, dtype=numbers.dtype))[positions]

    rewards, by_entry, rounding = layout.rewards[is_new], view.entry_rewards, view.rounding
    weights, scales = picked(old.weights, 1, entries), picked(old.scales, 1, rows)
    labels = {name: np.sort(renumbered[states]) for name, states in view.vocabulary.labels.items()}
    start = int(renumbered[view.start])
    return replace(
        view,
        states=layout.states,
        actions=layout.actions,
        start=start,
        first_rows=layout.first_rows,
        row_actions=layout.row_actions,
        matrix=Matrix(starts, columns[entries], weights, scales, len(index)),
        row_rewards=picked(view.row_rewards, rewards, rows),
        entry_rewards=None if by_entry is None else picked(by_entry, rewards, entries),
        vocabulary=Vocabulary(labels, None, layout.values, start),
        rounding=rounding
        and Rounding(picked(rounding.entries, 0, entries), picked(rounding.rewards, 0, rows)),
    )
