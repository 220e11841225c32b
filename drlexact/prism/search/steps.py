"""Every step that can be taken from a block of states, worked out exactly."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.errors import LimitError, located
from drlexact.exact.coded import zipped
from drlexact.exact.matrix import gather, starts_of
from drlexact.exact.rationals import Indices, Mask
from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.program import Assignments, Command, Synchronisation
from drlexact.prism.search.dispatch import Dispatcher
from drlexact.prism.search.outcomes import Outcomes
from drlexact.prism.states.evaluation import Evaluator
from drlexact.prism.states.valuations import BLOCK, Layout, Valuations

MAX_TRANSITIONS = 50_000_000
_MAX_TRUTH_VALUES = 1 << 24
_FEW_DISTRIBUTIONS = 4096  # With more in one block, most states have their own, and few will recur.
SELF_LOOP = -1  # in place of a synchronisation, for the row that is added to a state without any


def require_few(count: int) -> None:
    if count > MAX_TRANSITIONS:
        raise LimitError(f"it has more transitions than the limit of {MAX_TRANSITIONS:,}")


class _Entries(NamedTuple):
    states: Indices
    choices: Indices  # which of its state's choices each entry belongs to
    changes: Indices  # what it adds to the words of its state
    outcomes: Indices

    @classmethod
    def joined(cls, parts: Sequence["_Entries"]) -> "_Entries":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts)))


class _Update(NamedTuple):
    """A branch's assignments. Those of constants in range are made at once, on the packed words."""

    bits: Indices
    values: Indices
    rest: Assignments


def _update(assignments: Assignments, layout: Layout) -> _Update:
    bits, values, rest = [0] * layout.width, [0] * layout.width, []
    for name, expression in assignments:
        variable, word, shift, mask = layout.slots[name]
        is_plain = expression.is_constant and (variable.is_bool or expression.magnitude is not None)
        if is_plain and variable.low <= (value := int(expression.value)) <= variable.high:
            bits[word] |= mask << shift
            values[word] |= (value - variable.low) << shift
        else:
            rest.append((name, expression))
    return _Update(np.array(bits, dtype=np.int64), np.array(values, dtype=np.int64), tuple(rest))


class Steps(NamedTuple):
    """The rows of some states, and the entries of those rows, in order."""

    row_counts: Indices  # by state
    row_synchronisations: Indices
    entry_counts: Indices  # by row
    outcomes: Indices
    targets: Valuations


class Stepper:
    """Finds the steps of a program. A state that `is_final`, or has no step, gets a self-loop."""

    def __init__(
        self, synchronisations: Sequence[Synchronisation], is_final: Expression, layout: Layout
    ) -> None:
        self._dispatcher, self._is_final = Dispatcher(synchronisations, layout), is_final
        # Each guard keeps a truth value for each state of a block, so many need small blocks.
        self.block_size = min(max(_MAX_TRUTH_VALUES // (len(self._dispatcher) + 1), 1024), BLOCK)
        self.outcomes = Outcomes()
        self._updates: dict[Command, list[_Update]] = {}
        self._fixed_outcomes: dict[Command, tuple[int, ...]] = {}

    def steps(self, states: Valuations) -> Steps:
        live = (~Evaluator(states).holds(self._is_final)).nonzero()[0]
        evaluator = Evaluator(states.take(live))
        row_counts = np.zeros(len(states), dtype=np.int64)
        parts, origins = [], []
        for number, participants in self._dispatcher.candidates(evaluator.states):
            if found := self._synchronised(evaluator, participants):
                enabled, counts, entries = found
                owners = live[entries.states]
                parts.append(_Entries(owners, entries.choices + row_counts[owners], *entries[2:]))
                origins.append(number)
                row_counts[live[enabled]] += counts
        stuck = (row_counts == 0).nonzero()[0]
        zeros, width = np.zeros_like(stuck), states.layout.width
        parts.append(_Entries(stuck, zeros, np.zeros((len(stuck), width), np.int64), zeros))
        row_counts[stuck] = 1
        entries = _Entries.joined(parts)
        first_rows = starts_of(row_counts)
        rows = first_rows[entries.states] + entries.choices
        row_synchronisations = np.empty(first_rows[-1], dtype=np.int64)
        row_synchronisations[rows] = np.repeat(
            [*origins, SELF_LOOP], [len(p.states) for p in parts]
        )
        order = np.argsort(rows, kind="stable")
        targets = (states.words.take(entries.states, axis=0) + entries.changes).take(order, axis=0)
        return Steps(
            row_counts,
            row_synchronisations,
            np.bincount(rows),
            entries.outcomes[order],
            Valuations(states.layout, targets),
        )

    def _synchronised(
        self, evaluator: Evaluator, participants: Sequence[Sequence[Command]]
    ) -> tuple[Indices, Indices | int, _Entries] | None:
        """The states in which all can move, the number of choices in each, and their entries."""
        guards: list[list[tuple[Command, Mask]]] = []
        can_move: Mask | None = None
        for commands in participants:
            guards.append([])
            for command in commands:
                with located(command.place):
                    if np.count_nonzero(holds := evaluator.holds(command.guard)):
                        guards[-1].append((command, holds))
            if not guards[-1]:
                return None
            own = reduce(operator.or_, (holds for _, holds in guards[-1]))
            can_move = own if can_move is None else can_move & own
        if can_move is None or not len(enabled := can_move.nonzero()[0]):
            return None
        here = evaluator.among(enabled)
        counts, entries = self._participant(here, enabled, guards[0])
        for own_guards in guards[1:]:
            more_counts, more = self._participant(here, enabled, own_guards)
            entries = self._product(entries, more, more_counts)
            counts = counts * more_counts
        return enabled, counts, entries._replace(states=enabled[entries.states])

    def _participant(
        self, evaluator: Evaluator, enabled: Indices, guards: Sequence[tuple[Command, Mask]]
    ) -> tuple[Indices, _Entries]:
        counts, parts = np.zeros(len(enabled), dtype=np.int64), []
        for command, holds in guards:
            if len(states := holds[enabled].nonzero()[0]):
                here = evaluator if len(states) == len(enabled) else evaluator.among(states)
                with located(command.place):
                    parts += self._branches(here, command, states, counts[states])
                counts[states] += 1
        return counts, _Entries.joined(parts)

    def _branches(
        self, evaluator: Evaluator, command: Command, states: Indices, choices: Indices
    ) -> list[_Entries]:
        layout, parts = evaluator.states.layout, []
        if command not in self._updates:
            self._updates[command] = [_update(own.assignments, layout) for own in command.branches]
        for update, outcomes in zip(self._updates[command], self._outcomes_of(evaluator, command)):
            here, kept = evaluator, (outcomes >= 0).nonzero()[0]
            if not len(kept):
                continue
            if len(kept) < len(states):
                here = evaluator.among(kept)
            changes = update.values - (here.states.words & update.bits)
            for name, expression in update.rest:
                variable, word, shift, _ = layout.slots[name]
                changes[:, word] += here.change(variable, expression) << shift
            parts.append(_Entries(states[kept], choices[kept], changes, outcomes[kept]))
        return parts

    def _outcomes_of(self, evaluator: Evaluator, command: Command) -> Indices:
        """For each branch, its outcome in each state."""
        if command not in self._fixed_outcomes:
            columns = [evaluator.numbers(branch.probability) for branch in command.branches]
            chances = zipped(columns)
            if len(chances.values) > max(_FEW_DISTRIBUTIONS, len(chances.codes) // 2) and all(
                type(value) is mpq and value > 0 for own in columns for value in own.values
            ):
                return self.outcomes.of_different(command, chances.values).T[:, chances.codes]
            numbers = evaluator.mapped(lambda c: self.outcomes.of_branches(command, c), chances)
            if not all(branch.probability.is_constant for branch in command.branches):
                return np.array(numbers.values).T[:, numbers.codes]
            self._fixed_outcomes[command] = numbers.values[0]
        return np.array(self._fixed_outcomes[command])[:, None].repeat(len(evaluator.states), 1)

    def _product(self, left: _Entries, right: _Entries, right_choices: Indices) -> _Entries:
        """Pair each entry with each entry that the next participant has in the same state."""
        sizes = np.bincount(right.states)
        require_few(int((repeats := sizes[left.states]).sum()))
        seconds = np.argsort(right.states, kind="stable")[gather(starts_of(sizes), left.states)[0]]
        firsts = np.arange(len(repeats)).repeat(repeats)
        states = left.states[firsts]
        return _Entries(
            states,
            left.choices[firsts] * right_choices[states] + right.choices[seconds],
            left.changes.take(firsts, axis=0) + right.changes.take(seconds, axis=0),
            self.outcomes.joint(left.outcomes[firsts], right.outcomes[seconds]),
        )
