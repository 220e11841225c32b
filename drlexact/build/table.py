"""A model as a reader finds it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.columns import Column, extended
from drlexact.build.samples.sampling import Sampling
from drlexact.errors import pair_place
from drlexact.exact.rationals import Indices
from drlexact.exact.sharing import read_only
from drlexact.inputs.numbers import Number
from drlexact.model.conditions import Variables, Vocabulary
from drlexact.model.objective import Objective
from drlexact.model.recording import Recording
from drlexact.model.world import Rowless, World

Positions = Sequence[int] | Indices


class RewardColumns(NamedTuple):
    """One reward structure as written. Rewards on states, rows and entries add up."""

    by_state: Column | None = None
    by_row: Column | None = None
    by_entry: Column | None = None
    notes: Sequence[str] = ()


@dataclass
class Table:
    """One row per state and action, grouped by state, with numbers still as written.

    State s has the rows from `first_rows[s]` up to `first_rows[s+1]`, and row r has the entries
    from `first_entries[r]` up to `first_entries[r+1]`. A target may repeat within a row. The
    rewards are those that have no name; see `RewardColumns`. In place of a number, a column may
    hold a pair of ends or an `Interval`.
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
    costs: Sequence[str] = ()  # the reward structures of which less is better
    stated_rounding: Mapping[str, Any] | None = None  # by name, as `provenance` gives it
    sampling: Sampling | None = None  # if the numbers are estimates from samples
    rowless: Rowless | None = None
    for_question: Callable[[Any], World] | None = None  # as for a `World`
    distinct_names: bool = False  # True if the names are known to differ, and need no check.
    recording: Recording | None = None  # of the Gymnasium environment, if there is one
    notes: list[str] = field(default_factory=list)

    @property
    def rewards(self) -> RewardColumns:
        return RewardColumns(self.state_rewards, self.row_rewards, self.entry_rewards)

    def set_rewards(self, rewards: RewardColumns) -> None:
        own = self.padded(rewards)
        self.state_rewards, self.row_rewards = own.by_state, own.by_row
        self.entry_rewards = own.by_entry

    def with_rewards(self, rewards: RewardColumns) -> "Table":
        (copy := replace(self)).set_rewards(rewards)
        return copy

    def padded(self, rewards: RewardColumns) -> RewardColumns:
        """`rewards` with 0 for the states that have been added since they were written down."""

        def pad(column: Any, size: int) -> Any:
            if column is None or len(column) == size:
                return column
            zero = column.dtype.type(0) if isinstance(column, np.ndarray) else 0
            return extended(column, [zero] * (size - len(column)))

        return rewards._replace(
            by_state=pad(rewards.by_state, len(self.states)),
            by_row=pad(rewards.by_row, len(self.row_actions)),
            by_entry=pad(rewards.by_entry, len(self.targets)),
        )

    def add_states(self, states: Mapping[str, Mapping[str, Mapping[int, Number]]]) -> None:
        """Append `{state: {action: {next state's number: probability}}}`, with no rewards."""
        actions = [action for own in states.values() for action in own]
        rows = [row for own in states.values() for row in own.values()]
        chances = [chance for row in rows for chance in row.values()]
        row_stops = len(self.row_actions) + np.cumsum(list(map(len, states.values())))
        entry_stops = len(self.targets) + np.cumsum(list(map(len, rows)))
        self.states = (*self.states, *states)
        self.first_rows = np.append(self.first_rows, row_stops)
        self.row_actions = [*self.row_actions, *actions]
        if self.actions is not None:
            self.actions = list(dict.fromkeys([*self.actions, *actions]))
        self.first_entries = np.append(self.first_entries, entry_stops)
        self.targets = np.append(self.targets, [target for row in rows for target in row])
        self.probabilities = extended(self.probabilities, chances)
        self.set_rewards(self.rewards)

    def vocabulary(self) -> Vocabulary:
        """What conditions on this model can refer to."""
        # Without counts, NumPy hashes where it could sort, which is far slower on a sorted array.
        labels = {
            label: read_only(np.unique(np.asarray(states, dtype=np.int64), return_counts=True)[0])
            for label, states in self.labels.items()
        }
        return Vocabulary(
            labels, self.variables, self.state_values, int(self.initial), self.recording
        )

    def place(self, row: int, entry: int | None = None) -> str:
        state = self.states[int(np.searchsorted(self.first_rows, row, side="right")) - 1]
        line = "" if self.row_lines is None else f"line {self.row_lines[row]}, "
        if entry is not None and self.entry_lines is not None:
            line = f"line {self.entry_lines[entry]}, "
        return line + pair_place(state, self.row_actions[row])

    def entry_place(self, entry: int) -> str:
        return self.place(int(np.searchsorted(self.first_entries, entry, side="right")) - 1, entry)
