"""Expected totals as model checkers define them: a run that misses the goal counts as infinite.

Here a total is infinite where the gain is not 0. So the two agree, unless a run can keep away from
the goal for ever and earn nothing. Giving the steps of such a run the reward 1 makes them agree
again. Only a least total can gain from moving round a cycle for free, so there the cycle is first
drawn together into one state, which has every way out of it.
"""

from collections.abc import Callable

import numpy as np

from drlexact.build.columns import Column, coded
from drlexact.build.table import Table
from drlexact.errors import InputError, printable
from drlexact.exact.coded import Coded
from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, gather, owners_of, starts_of
from drlexact.exact.rationals import Indices, Mask, objects
from drlexact.graph.components import staying_rows
from drlexact.prism.language.arithmetic import Value, is_symbolic
from drlexact.results.wording import counted


def charge_for_missing(table: Table, goal: Mask, chooses_least: bool) -> None:
    """Change the table's rewards so that its total up to `goal` is the model checker's."""
    starts, targets = np.asarray(table.first_entries), np.asarray(table.targets)
    owners = owners_of(np.asarray(table.first_rows))
    ones = np.ones(len(targets), dtype=np.int64)
    pattern = Matrix(starts, targets, ones, ones[: len(owners)], len(goal))

    def endless(rows: Mask) -> Indices:
        """The rows in end components: those that a policy can go on taking for ever."""
        kept, count = rows.nonzero()[0], -1
        while len(kept) not in (0, count):
            count, kept = len(kept), staying_rows(pattern, owners, kept)[0]
        return kept

    is_live = ~goal[owners]
    is_negative = _rows_with(table, owners, lambda value: is_symbolic(value) or value < 0) & is_live
    if is_negative.any() and len(rows := endless(is_live)):
        raise InputError(
            f"from state {printable(table.states[int(owners[rows[0]])])}, a run can keep away "
            "from the goal while rewards may be negative, so the total is not defined"
        )
    free = endless(is_live & ~_rows_with(table, owners, lambda value: value != 0))
    if not len(free):
        return
    is_charged = np.bincount(free, minlength=len(owners)) > 0
    if chooses_least:
        # Waiting in one state never helps to reach the goal, so a charge for it changes no total.
        moves = np.logical_or.reduceat(targets != owners[pattern.rows], starts[:-1])
        can_finish = Digraph.of(pattern, owners).reversed().reachable(goal.nonzero()[0])
        if len(cycles := endless(is_charged & moves & can_finish[owners])):
            _contract(table, owners, moves, *staying_rows(pattern, owners, cycles))
            charge_for_missing(table, goal, chooses_least)
            return
    earned = coded(table.row_rewards or Coded([0], np.zeros_like(owners)))
    table.row_rewards = Coded(
        [*earned.values, 1], np.where(is_charged, len(earned.values), earned.codes)
    )
    table.notes.append(
        f"{counted(len(free), 'action')} that can miss the goal for ever at no reward got the "
        "reward 1, since a model checker counts such a run as infinite"
    )


def _contract(
    table: Table, owners: Indices, moves: Mask, rows: Indices, components: Indices
) -> None:
    """Point these free rows at their component's first state, and copy its other moves to there."""
    _, firsts, codes = np.unique(components, return_index=True, return_inverse=True)
    hubs = np.arange(len(table.states))
    hubs[owners[rows]] = owners[rows[firsts]][codes]
    is_free = np.bincount(rows, minlength=len(owners)) > 0
    copied = (moves & ~is_free & (hubs[owners] != owners)).nonzero()[0]
    names = [f"{table.row_actions[row]} at {table.states[owners[row]]}" for row in copied.tolist()]
    new_owners = np.append(owners, hubs[owners[copied]])
    order = np.argsort(new_owners, kind="stable")
    sources = np.append(np.arange(len(owners)), copied)[order]
    entries, first_entries = gather(np.asarray(table.first_entries), sources)
    entry_rows = sources[owners_of(first_entries)]

    def taken(column: Column, positions: Indices) -> Coded:
        own = coded(column)
        return Coded(own.values, own.codes[positions])

    table.first_rows, table.first_entries = starts_of(np.bincount(new_owners)), first_entries
    table.row_actions = objects([*table.row_actions, *names])[order].tolist()
    table.actions, table.distinct_names = None, False
    table.targets = np.where(
        is_free[entry_rows], hubs[owners[entry_rows]], np.asarray(table.targets)[entries]
    )
    table.probabilities = taken(table.probabilities, entries)
    if table.entry_radii is not None:
        table.entry_radii = table.entry_radii[entries]
    if table.row_rewards is not None:
        table.row_rewards = taken(table.row_rewards, sources)
    if table.entry_rewards is not None:
        table.entry_rewards = taken(table.entry_rewards, entries)
    table.notes.append(
        f"in {counted(len(firsts), 'set')} of states that reach each other at no reward, "
        "those moves now lead to the set's first state, which has the actions of all"
    )


def _rows_with(table: Table, owners: Indices, test: Callable[[Value], bool]) -> Mask:
    """The rows in which a reward of the state, the row or an entry passes the test."""

    def passing(column: Column | None, count: int) -> Mask:
        if column is None:
            return np.zeros(count, dtype=bool)
        found = coded(column)
        return np.array([bool(test(value)) for value in found.values])[found.codes]

    by_entry = passing(table.entry_rewards, len(table.targets))
    return (
        passing(table.state_rewards, len(table.states))[owners]
        | passing(table.row_rewards, len(owners))
        | np.logical_or.reduceat(by_entry, np.asarray(table.first_entries)[:-1])
    )
