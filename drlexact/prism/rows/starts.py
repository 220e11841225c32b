"""The greatest or least value over several initial states, as the value of one added state."""

from dataclasses import replace

import numpy as np

from drlexact.build.columns import Column, coded
from drlexact.build.table import Table
from drlexact.exact.coded import Coded
from drlexact.prism.states.state_conditions import StateVariables

START = "start"  # The name of any other state has an equals sign.


def add_start(table: Table, variables: StateVariables, initial_count: int) -> None:
    """Add a last state, with one action to each of the first states, at no reward."""

    def extended(column: Column, value: int, count: int) -> Coded:
        own = coded(column)
        return Coded([*own.values, value], np.append(own.codes, [len(own.values)] * count))

    names, added = list(table.states), np.arange(initial_count)
    table.states = (*names, START)
    table.first_rows = np.append(table.first_rows, table.first_rows[-1] + initial_count)
    table.first_entries = np.append(table.first_entries, table.first_entries[-1] + 1 + added)
    table.row_actions = [*table.row_actions, *names[:initial_count]]
    table.actions = None
    table.targets = np.append(table.targets, added)
    table.probabilities = extended(table.probabilities, 1, initial_count)
    if table.entry_radii is not None:
        table.entry_radii = np.pad(table.entry_radii, (0, initial_count))
    if table.state_rewards is not None:
        table.state_rewards = extended(table.state_rewards, 0, 1)
    if table.row_rewards is not None:
        table.row_rewards = extended(table.row_rewards, 0, initial_count)
    if table.entry_rewards is not None:
        table.entry_rewards = extended(table.entry_rewards, 0, initial_count)
    table.variables = replace(
        variables,
        states=variables.states.take(np.arange(len(names) + 1) % len(names)),
        has_start=True,
    )
    table.notes.append(
        f"the added state {START!r} chooses among the {initial_count:,} initial states, "
        "as the property's filter does"
    )
