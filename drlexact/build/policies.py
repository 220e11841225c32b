"""From a policy in any of its Python shapes to the probability of each row of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.build.columns import coded
from drlexact.build.number_rules.distributions import Distributions, Draft, read_drafts
from drlexact.build.positions import built_part, choices_by_state
from drlexact.errors import InputError, located, quoted, unknown
from drlexact.exact.matrix import gather
from drlexact.exact.rationals import filled
from drlexact.inputs.frames import is_list
from drlexact.inputs.names import named, weighted
from drlexact.inputs.numbers import Number, count, parameter, parse
from drlexact.model.policy import Chances, Change, Policy, PolicyLike, allowance_for
from drlexact.model.timetable import clock_name, timetable_in
from drlexact.model.view import RowView


class WrittenPolicy(NamedTuple):
    """A policy as it was given, the rows that it is for, and what errors call it."""

    view: RowView
    choices: PolicyLike
    origin: str = ""


def read_policy(view: RowView, choices: PolicyLike, *, literal: bool, normalize: bool) -> Chances:
    """What a `Policy` holds."""
    (chances,) = read_policies([WrittenPolicy(view, choices)], literal=literal, normalize=normalize)
    return chances


def read_policies(
    policies: Sequence[WrittenPolicy], *, literal: bool, normalize: bool
) -> list[Chances]:
    """Read policies together. Their decimals are taken to be as coarse as their models' are."""
    timetables = [_entries(policy) for policy in policies]
    policies = [
        policy._replace(choices=entries[0][1]) if entries else policy
        for policy, entries in zip(policies, timetables)
    ]
    drafts, all_gaps = [], []
    for view, choices, origin in policies:
        with located(origin):
            draft, gaps = _draft(view, choices)
        drafts.append(replace(draft, normalize=normalize, origin=origin))
        all_gaps.append(gaps)
    coarseness = max(policy.view.coarseness for policy in policies)
    read = read_drafts(drafts, literal=literal, coarseness=coarseness)
    found = [_chances(*parts) for parts in zip(policies, drafts, read, all_gaps)]
    return [
        _with_changes(policy, chances, entries, literal, normalize) if entries else chances
        for policy, chances, entries in zip(policies, found, timetables)
    ]


def _entries(policy: WrittenPolicy) -> list[tuple[mpq, Any]]:
    """The entries of a timetable in ascending order, or none for a stationary policy."""
    if (timetable := timetable_in(policy.choices)) is None:
        return []
    with located(policy.origin):
        allowance_for(policy.view, timetable.clock)
        is_in_steps = policy.view.entry_costs is None
        read = count if is_in_steps else parameter
        given = named("reading of the clock", timetable.entries)
        entries = {mpq(read("what is left", left)): choices for left, choices in given.items()}
        if len(entries) < len(given):
            raise InputError("a reading of the clock is given twice")
        if not entries or not 0 <= min(entries) <= is_in_steps:
            raise InputError(f"a timetable must start with the choices at {is_in_steps:d} left")
    return [(left, entries[left]) for left in sorted(entries)]


def _with_changes(
    policy: WrittenPolicy,
    first: Chances,
    entries: list[tuple[mpq, Any]],
    literal: bool,
    normalize: bool,
) -> Chances:
    """Each later entry is read as a policy of just the states that it names."""
    view, notes = policy.view, first.notes
    assert view.objective.deadline
    changes = [Change(entries[0][0], np.arange(len(view.matrix)), first.by_row, first.ends)]
    for left, choices in entries[1:]:
        with located(policy.origin), located(f"with {left} left"):
            if not (by_state := built_part(view, named("state", choices))):
                continue
            states = np.array([view.index_of(state) for state in by_state])
            rows, first_rows = gather(view.first_rows, states)
            part = replace(
                view,
                states=tuple(by_state),
                first_rows=first_rows,
                row_actions=tuple(view.row_actions[row] for row in rows.tolist()),
                matrix=view.matrix.take(rows),
                row_rewards=view.row_rewards[rows],
                intervals=None,
            )
            read = read_policy(part, by_state, literal=literal, normalize=normalize)
            for state in (*read.blank_states, *read.omitted_states):
                with located("state", part.states[state]):
                    raise InputError("the probabilities sum to 0, not 1")
        changes.append(Change(left, rows, read.by_row, read.ends))
        notes += read.notes
    clock, notes = clock_name(view.objective.deadline), tuple(dict.fromkeys(notes))
    return first._replace(
        notes=notes, readings=None, ends=None, changes=tuple(changes), clock=clock
    )


def _chances(policy: WrittenPolicy, draft: Draft, read: Distributions, gaps: "_Gaps") -> Chances:
    entries, by_row = read.matrix.entries(), filled(draft.width)
    by_row[draft.columns] = entries
    if isinstance(policy.choices, Policy):  # Its fractions no longer show how they were written.
        own, omitted = policy.choices._chances, tuple(gaps.omitted)
        return own._replace(
            by_row=by_row, blank_states=(), omitted_states=omitted, ends=None, unrecorded=None
        )
    readings = (read.sizes, entries) if read.notes and not draft.normalize else None
    ends = None
    if read.intervals is not None:
        ends = by_row.copy(), by_row.copy()
        ends[0][draft.columns], ends[1][draft.columns] = read.intervals.ends()
    blank, omitted = map(tuple, gaps)
    return Chances(by_row, read.notes, readings, blank, ends=ends, omitted_states=omitted)


def has_choice(view: RowView, state: int) -> bool:
    """Whether a policy has a say in this state, and the question has not ended the run there."""
    if view.is_sampled or not (view.objective.is_total or view.objective.is_probability):
        return bool(view.choosing_states[state])
    rewards = view.row_rewards[view.rows_of(state)]
    has_ended = view.absorbing_states[state] and (rewards == rewards[0]).all()
    return bool(view.choosing_states[state] and not has_ended)


def choices_within(view: RowView, choices: PolicyLike) -> Mapping[str, Any]:
    """`choices_by_state` for states of the model. A policy may know more states than samples do."""
    by_state = choices_by_state(view, choices)
    if view.is_sampled:
        sampled = set(compress(view.states, view.choosing_states))
        return {state: choice for state, choice in by_state.items() if state in sampled}
    for state in by_state:
        view.index_of(state)
    return by_state


class _Gaps(NamedTuple):
    """See `Chances`."""

    blank: list[int]
    omitted: list[int]


def _given(view: RowView, index: int, choice: Any, gaps: _Gaps) -> Mapping[str, Number]:
    """The numbers of one state. If it has none to use, it takes its first action."""
    actions, given = view.actions_of(index), weighted("action", choice)
    taken = [action for action, number in given.items() if is_list(number) or number != 0]
    if view.is_sampled and any(a not in actions and parse(given[a]).value for a in taken):
        gaps.omitted.append(index)
    elif not given:
        gaps.omitted.extend([index] * (len(actions) > 1 and has_choice(view, index)))
    elif not taken:  # Arrays of advice often have a row of zeros for an end state.
        gaps.blank.append(index)
    else:
        return {a: given[a] for a in given if a in actions} if view.is_sampled else given
    return {actions[0]: 1}


def _draft(view: RowView, choices: PolicyLike) -> tuple[Draft, _Gaps]:
    """A row for each state, whose columns are rows of the model."""
    by_state = choices_within(view, choices)
    rows: list[int] = []
    numbers: list[Number] = []
    starts, gaps = [0], _Gaps([], [])
    for index, state in enumerate(view.states):
        own = dict(zip(view.actions_of(index), view.rows_of(index)))
        with located("state", state):
            for action, number in _given(view, index, by_state.get(state, {}), gaps).items():
                if action in own:
                    rows.append(own[action])
                    numbers.append(number)
                elif action not in view.actions or parse(number).value:
                    raise unknown("action", action, own)
            if len(rows) == starts[-1]:
                raise InputError("the probabilities sum to 0, not 1")
        starts.append(len(rows))

    def place(state: int) -> str:
        return f"state {quoted(view.states[state])}"

    draft = Draft(
        coded(numbers),
        np.array(starts),
        np.array(rows),
        len(view.matrix),
        place,
        lambda entry: place(view.row_states[rows[entry]]),
        lambda entry: quoted(view.row_actions[rows[entry]]),
    )
    return draft, gaps
