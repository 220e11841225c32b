"""The prior and the models of a hypothesis class, checked and made to fit one another.

The models are joined: they get the same rows, so that a row's index means the same in all.
The states are the union of the models' states. A model that lacks a state cannot reach it, so what
happens there changes none of its values. It gets an absorbing state, with the actions and the
rewards that the state has elsewhere in the class. No action there is a trap, and the advisor takes
a best one, so the advisor is as sane as it was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.build.number_rules.distributions import read_distribution
from drlexact.build.policies import read_policy
from drlexact.build.source import Options, Source
from drlexact.build.starts import START, add_start, unused_name
from drlexact.build.table import Table
from drlexact.errors import InputError, listed, located, quoted, unknown
from drlexact.exact.matrix import Matrix, gather, owners_of, starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Indices, Rationals, objects, to_fraction
from drlexact.inputs.frames import is_list
from drlexact.inputs.names import Numbering, named
from drlexact.inputs.numbers import parse
from drlexact.model.conditions import Vocabulary
from drlexact.model.hypotheses import Prior
from drlexact.model.intervals import Intervals
from drlexact.model.mdp import MDP, advisor_of, with_view
from drlexact.model.policy import policy_with
from drlexact.model.view import RowView, outline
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


def read_prior(
    prior: Prior | None, names: list[str]
) -> tuple[dict[str, Fraction] | None, tuple[str, ...]]:
    """The probability of each hypothesis, and the notes on how they were read."""
    if prior is None:
        return None, ()
    if is_list(prior) and len(prior) != len(names):
        raise InputError(f"there are {len(prior)} probabilities for {len(names)} hypotheses")
    given = dict(zip(names, prior)) if is_list(prior) else named("hypothesis", prior)
    for name in given:
        if name not in names:
            raise unknown("hypothesis", name, names)
    if missing := [name for name in names if given.get(name) is None]:
        raise InputError(f"there is none for {listed(missing)}; give every hypothesis one, or none")
    for name in names:
        with located("hypothesis", name):
            if parse(given[name]).value <= 0:
                raise InputError("it must be above 0; leave out a hypothesis that is impossible")
    chances, notes = read_distribution(given[name] for name in names)
    if not all(chances):
        raise InputError("a probability is so small that it looks like a float's error for 0")
    return dict(zip(names, map(to_fraction, chances))), notes


def class_models(models: Mapping[str, MDP], own_starts: bool) -> dict[str, MDP]:
    """The models as a class holds them."""
    first = next(iter(models.values()))
    for name, mdp in models.items():
        with located("hypothesis", name):
            _require_same_question(mdp, first, own_starts)
    return _joined(_advised(models))


def _require_same_question(mdp: MDP, first: MDP, own_starts: bool) -> None:
    outline(mdp)
    if mdp.initial != first.initial and not own_starts:
        raise InputError(
            f"it starts in {quoted(mdp.initial)}, not {quoted(first.initial)}; if that is meant, "
            "give all one first state that leads on, as `HypothesisClass` does with `own_starts`"
        )
    if mdp.objective != first.objective:
        raise InputError("its objective differs from the first hypothesis's")


def _advised(models: Mapping[str, MDP]) -> dict[str, MDP]:
    """The models, which must all have an advisor or all lack one, unless they offer no choice."""
    choosing = [mdp for mdp in models.values() if len(outline(mdp).matrix) > len(mdp.states)]
    if choosing and all(mdp.advisor is None for mdp in models.values()):
        return dict(models)
    advised = {}
    for name, mdp in models.items():
        with located("hypothesis", name):
            advised[name] = mdp.with_advisor(advisor_of(mdp))
    return advised


def _joined(models: Mapping[str, MDP]) -> dict[str, MDP]:
    """The same models with the same states and rows in the same order, and one initial state."""
    if len({mdp.initial for mdp in models.values()}) > 1:
        start = unused_name(START, {state for mdp in models.values() for state in mdp.states})
        models = {name: _with_added_start(mdp, start) for name, mdp in models.items()}
    views = [outline(mdp) for mdp in models.values()]
    if all(view.has_rows_of(views[0]) for view in views):
        return dict(models)
    layout, result = _shared_layout(views), {}
    for name, mdp in models.items():
        with located("hypothesis", name):
            result[name] = mdp if outline(mdp).has_rows_of(layout) else _rearranged(mdp, layout)
    return result


def _with_added_start(mdp: MDP, name: str) -> MDP:
    """The model with a new initial state, whose one action earns 0 and leads to the old one."""
    view = outline(mdp)
    table = _table_of(view)
    add_start(table, {START: {view.start: 1}}, name)
    rows = outline(Source(table).build(Options()))
    started = replace(
        rows, objective=view.objective, coarseness=view.coarseness, refusal=view.refusal
    )
    if view.intervals is not None:  # The new row is like a self-loop of the old start.
        sources, owners = np.append(np.arange(len(view.matrix)), _NEW), view.row_states
        intervals = view.intervals.rearranged(sources, np.append(owners, view.start))
        started = replace(started, intervals=intervals.renumbered(np.arange(len(started.states))))
    if view.entry_costs is not None:
        started = replace(started, entry_costs=np.append(view.entry_costs, mpq(0)))
    note = f"an added state, {name}, leads to each hypothesis's own start, with reward 0"
    return _changed(mdp, started, [note], {name: START})


def _table_of(view: RowView) -> Table:
    """The rows as a table of exact fractions, with the rewards in the solver's sign."""
    matrix = view.matrix
    return Table(
        view.states,
        view.start,
        view.first_rows,
        view.row_actions,
        matrix.starts,
        matrix.columns,
        Pooled.of(matrix.entries()),
        entry_rewards=Pooled.of(view.rewards_by_entry()),
        actions=view.actions,
        labels=dict(view.vocabulary.labels),
        state_values=view.vocabulary.values,
        recording=view.vocabulary.recording,
    )


def _changed(mdp: MDP, view: RowView, notes: list[str], advice: Mapping[str, str]) -> MDP:
    """`mdp` with another view, more notes, and advice for the states whose actions are new."""
    changed = with_view(mdp, view, notes)
    if mdp.advisor is None:
        return changed
    by_row = read_policy(view, {**mdp.advisor, **advice}, literal=True, normalize=False).by_row
    chances = mdp.advisor._chances._replace(by_row=by_row, blank_states=())
    return changed.with_advisor(policy_with(view, chances))


def _is_at_rest(view: RowView, state: int) -> bool:
    """Whether all actions stay in `state` and earn the same, so that their names do not matter."""
    rows, own = view.rows_of(state), view.intervals
    moves = view.possible_moves
    first, stop = moves.starts[[rows.start, rows.stop]]
    earned = [view.row_rewards[rows]]
    if own is not None:
        places = slice(first, stop) if own.rewards.by_entry else rows
        earned = [own.rewards.lower[places], own.rewards.upper[places]]
    return bool((moves.columns[first:stop] == state).all()) and len(set(zip(*earned))) == 1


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
    view = outline(mdp)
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

    rewards, by_entry = layout.rewards[is_new], view.entry_rewards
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
        entry_costs=None if view.entry_costs is None else picked(view.entry_costs, mpq(0), entries),
        entry_rewards=None if by_entry is None else picked(by_entry, rewards, entries),
        vocabulary=Vocabulary(labels, None, layout.values, start, view.vocabulary.recording),
        intervals=view.intervals and _shared_intervals(view.intervals, layout, sources, renumbered),
    )


def _shared_intervals(
    own: Intervals, layout: _Layout, sources: Indices, renumbered: Indices
) -> Intervals:
    """The intervals for `_with_rows`. A new self-loop earns exactly what the layout says."""
    found = own.renumbered(renumbered).rearranged(sources, owners_of(layout.first_rows))
    earned, is_new = found.rewards, sources == _NEW
    rows = found.lower.rows if earned.by_entry else np.arange(len(sources))
    lower, upper = (
        np.where(is_new[rows], layout.rewards[rows], ends) for ends in (earned.lower, earned.upper)
    )
    return replace(found, rewards=replace(earned, lower=lower, upper=upper))
