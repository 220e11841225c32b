"""A model as a reader finds it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from drlexact.build.columns import Column
from drlexact.errors import quoted
from drlexact.exact.rationals import Floats, Indices
from drlexact.exact.sharing import read_only
from drlexact.model.conditions import Variables, Vocabulary
from drlexact.model.objective import Objective
from drlexact.model.rounding import StatedRounding

Positions = Sequence[int] | Indices


@dataclass
class Table:
    """One row per state and action, grouped by state, with numbers still as written.

    State s has the rows from `first_rows[s]` up to `first_rows[s+1]`, and row r has the entries
    from `first_entries[r]` up to `first_entries[r+1]`. A target may repeat within a row. Rewards on
    states, rows and entries add up.
    """

    states: Sequence[str]
    initial: int
    first_rows: Positions
    row_actions: Sequence[str]
    first_entries: Positions
    targets: Positions
    probabilities: Column
    state_rewards: Column | None = None
    row_rewards: Column | None = None
    entry_rewards: Column | None = None
    actions: Sequence[str] | None = None  # the declared order; by default, first appearance
    row_lines: Positions | None = None  # for error messages
    entry_lines: Positions | None = None
    grid: Sequence[Sequence[str | None]] | None = None  # the state in each cell of a grid world
    labels: dict[str, Positions] = field(default_factory=dict)  # the states with each label
    variables: Variables | None = None  # for conditions on PRISM and JANI models
    state_values: Sequence[Any] | None = None  # what predicates get, in place of the names
    objective: Objective = field(default_factory=Objective)  # Rewards keep the user's sign.
    stated_rounding: StatedRounding | None = None
    entry_radii: Floats | None = None  # Set by a reader that multiplies rounded numbers.
    distinct_names: bool = False  # True if the names are known to differ, and need no check.
    notes: list[str] = field(default_factory=list)

    def vocabulary(self) -> Vocabulary:
        """What conditions on this model can refer to."""
        labels = {
            label: read_only(np.unique(np.asarray(states, dtype=np.int64)))
            for label, states in self.labels.items()
        }
        return Vocabulary(labels, self.variables, self.state_values, int(self.initial))

    def place(self, row: int, entry: int | None = None) -> str:
        state = self.states[int(np.searchsorted(self.first_rows, row, side="right")) - 1]
        line = "" if self.row_lines is None else f"line {self.row_lines[row]}, "
        if entry is not None and self.entry_lines is not None:
            line = f"line {self.entry_lines[entry]}, "
        return f"{line}state {quoted(state)}, action {quoted(self.row_actions[row])}"

    def entry_place(self, entry: int) -> str:
        return self.place(int(np.searchsorted(self.first_entries, entry, side="right")) - 1, entry)
