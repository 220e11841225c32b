"""Which commands can run in each of a block of states.

Guards share most of their conjuncts. Each different conjunct is evaluated once, to a bit for each
state, and all guards are then put together at once. So a block takes few calls to NumPy, however
many commands there are.

A generated model may have a command for each state, with a guard such as `x=3 & y=7`. Trying every
one in every state would take quadratic time, so such commands are looked up by the values they fix.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from drlexact.errors import InputError, located
from drlexact.exact.coded import ranked
from drlexact.exact.matrix import gather, owners_of, starts_of
from drlexact.exact.rationals import Indices, Mask
from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.program import Synchronisation, Variable
from drlexact.prism.language.ranges import RangeTest, fixed_values, range_test
from drlexact.prism.states.evaluation import Evaluator
from drlexact.prism.states.valuations import BLOCK, BitLayout, Valuations

_WORTH_A_TABLE = 256  # A look-up costs about as much as trying this many guards.
_MAX_TRUTH_VALUES = 1 << 24
Item = TypeVar("Item")


def run_starts(keys: Indices) -> Indices:
    """Where each run of equal keys starts, and where the last one ends."""
    is_start = np.ones(len(keys) + 1, dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=is_start[1:-1])
    return is_start.nonzero()[0]


class _Circuit(NamedTuple):
    """How the truth of some conjuncts gives the commands that can run."""

    conjuncts: Indices
    guard_conjuncts: Indices  # the conjuncts of each guard in turn, as places in `conjuncts`
    first_conjuncts: Indices  # by guard
    commands: Indices
    command_guards: Indices
    first_commands: Indices  # by participant
    first_participants: Indices  # by synchronisation
    command_synchronisations: Indices


class _RangeTests:
    """The conjuncts such as `x<3`, which are all tested at once, in the narrowest integer type."""

    def __init__(self, conjuncts: Sequence[Expression], layout: BitLayout) -> None:
        found = list(map(range_test, conjuncts))
        self.is_test = np.array([test is not None for test in found], dtype=bool)
        self._places = starts_of(self.is_test)
        tests = [test for test in found if test is not None]
        names, self._variables = numbered([test.name for test in tests])
        slots = [layout.slots[name] for name in names]
        fields = np.array([(slot.word, slot.shift, slot.mask) for slot in slots], dtype=np.int64)
        self._words, self._shifts, self._masks = fields.reshape(-1, 3).T
        self._type = np.min_scalar_type(self._masks.max(initial=0))
        ranges = [_stored_range(test, layout.slots[test.name].variable) for test in tests]
        self._ranges = np.array(ranges, dtype=self._type).reshape(-1, 3, 1)

    def hold(self, conjuncts: Indices, states: Valuations) -> Mask:
        """A row for each of these conjuncts, which must be tests."""
        columns = states.words.T.take(self._words, axis=0)
        columns >>= self._shifts[:, None]
        columns &= self._masks[:, None]
        tests = self._places[conjuncts]
        low, span, is_negated = self._ranges[tests].swapaxes(0, 1)
        # The type has no sign, so a value below the range wraps round to above it.
        distances = columns.astype(self._type).take(self._variables[tests], axis=0) - low
        return (distances <= span) ^ is_negated.astype(bool)


def _stored_range(test: RangeTest, variable: Variable) -> tuple[int, int, bool]:
    """Where the range starts in the variable's bits, how far it goes, and whether it is negated."""
    low, high = max(test.low, variable.low), min(test.high, variable.high)
    if low > high:
        return 0, variable.high - variable.low, not test.is_negated
    return low - variable.low, high - low, test.is_negated


class Guards:
    """The guards of a program. Commands and participants are numbered through the whole of it."""

    def __init__(self, synchronisations: Sequence[Synchronisation], layout: BitLayout) -> None:
        participants = [commands for own in synchronisations for commands in own.participants]
        self.commands = [command for commands in participants for command in commands]
        self.participant_counts = _lengths([own.participants for own in synchronisations])
        self.participants = owners_of(starts_of(_lengths(participants)))  # by command
        self.synchronisations = owners_of(starts_of(self.participant_counts))[self.participants]
        guards, self._command_guards = numbered([command.guard for command in self.commands])
        conjuncts = list(map(_conjuncts, guards))
        self._first_conjuncts = starts_of(_lengths(conjuncts))
        self._conjuncts, self._guard_conjuncts = numbered(list(chain.from_iterable(conjuncts)))
        self._range_tests = _RangeTests(self._conjuncts, layout)
        self._tables, self._untabled = self._look_up_tables(layout)
        self._whole = None if self._tables else self._circuit(np.arange(len(self.commands)))
        # Each conjunct keeps a truth value for each state of a block, so many need small blocks.
        count = max(len(self.commands), len(self._conjuncts), 1)
        self.block_size = min(max(_MAX_TRUTH_VALUES // count, 1024), BLOCK)

    def enabled(self, evaluator: Evaluator) -> tuple[Indices, Indices]:
        """The pairs of a state and a command that can run there, in the order of the commands.

        A command can run if its guard holds, and so does one of every other participant.
        """
        circuit = self._whole or self._circuit(self._candidates(evaluator.states))
        conjuncts = self._truth(circuit.conjuncts, evaluator)
        guards = np.bitwise_and.reduceat(
            conjuncts.take(circuit.guard_conjuncts, axis=0), circuit.first_conjuncts
        )
        commands = guards.take(circuit.command_guards, axis=0)
        participants = np.bitwise_or.reduceat(commands, circuit.first_commands)
        synchronisations = np.bitwise_and.reduceat(participants, circuit.first_participants)
        commands &= synchronisations.take(circuit.command_synchronisations, axis=0)
        used = np.flatnonzero(commands.any(axis=1))
        can_run = np.unpackbits(commands[used].view(np.uint8), axis=1).view(bool)
        places, states = np.divmod(can_run.ravel().nonzero()[0], can_run.shape[1])
        return states, circuit.commands[used][places]

    def _truth(self, conjuncts: Indices, evaluator: Evaluator) -> Indices:
        """A row for each conjunct, with 64 states to a word."""
        count = len(evaluator.states)
        truth = np.zeros((len(conjuncts), count + -count % 64), dtype=bool)
        is_test = self._range_tests.is_test[conjuncts]
        truth[is_test, :count] = self._range_tests.hold(conjuncts[is_test], evaluator.states)
        for row in (~is_test).nonzero()[0].tolist():
            conjunct = self._conjuncts[conjuncts[row]]
            try:
                truth[row, :count] = evaluator.holds(conjunct)
            except InputError:
                with located(next(c.place for c in self.commands if c.guard is conjunct)):
                    raise
        return np.packbits(truth, axis=1).view(np.int64)

    def _circuit(self, commands: Indices) -> _Circuit:
        """Leaves out the commands that lack a partner among these."""
        counts = self.participant_counts
        present = self.synchronisations[commands[run_starts(self.participants[commands])[:-1]]]
        is_complete = np.bincount(present, minlength=len(counts)) == counts
        commands = commands[is_complete[self.synchronisations[commands]]]
        guards, command_guards = np.unique(self._command_guards[commands], return_inverse=True)
        positions, first_conjuncts = gather(self._first_conjuncts, guards)
        conjuncts, guard_conjuncts = np.unique(
            self._guard_conjuncts[positions], return_inverse=True
        )
        first_commands = run_starts(self.participants[commands])[:-1]
        synchronisations = self.synchronisations[commands]
        return _Circuit(
            conjuncts,
            guard_conjuncts,
            first_conjuncts[:-1],
            commands,
            command_guards,
            first_commands,
            run_starts(synchronisations[first_commands])[:-1],
            ranked(synchronisations)[1],
        )

    def _look_up_tables(
        self, layout: BitLayout
    ) -> tuple[list[tuple[Indices, dict[Any, list[int]]]], list[int]]:
        """Tables from the values of some variables to commands, and the commands in no table."""
        fixed = [fixed_values(command.guard) for command in self.commands]
        groups = defaultdict(list)
        for command, values in enumerate(fixed):
            groups[frozenset(values)].append(command)
        tables, untabled = [], []
        for names, commands in groups.items():
            if not names or len({self.commands[own].guard for own in commands}) < _WORTH_A_TABLE:
                untabled += commands
                continue
            columns = ((name, [fixed[command][name] for command in commands]) for name in names)
            table = defaultdict(list)
            for key, command in zip(layout.packed(columns, len(commands)).keys.tolist(), commands):
                table[key].append(command)
            tables.append((layout.bits_of(names), dict(table)))
        return tables, untabled

    def _candidates(self, states: Valuations) -> Indices:
        found = (
            table.get(key, ())
            for bits, table in self._tables
            for key in set(Valuations(states.layout, states.words & bits).keys.tolist())
        )
        return np.sort(np.fromiter(chain(self._untabled, *found), np.int64))


def numbered(items: Sequence[Item]) -> tuple[list[Item], Indices]:
    """The different items, and the place of each item among them."""
    numbers = {item: number for number, item in enumerate(dict.fromkeys(items))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, items), np.int64)


def _lengths(lists: Sequence[Sequence[Any]]) -> Indices:
    return np.fromiter(map(len, lists), np.int64)


def _conjuncts(guard: Expression) -> Sequence[Expression]:
    """A guard that can fail stays whole, since one part may protect another: `x>0 & 1/x<y`."""
    return guard.operands if guard.symbol == "&" and not guard.can_fail else (guard,)
