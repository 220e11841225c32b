"""Finding the states of a deep, narrow model one at a time.

NumPy needs hundreds of states at once to be fast, and a counter has one to a level. There, closures
over Python integers run ahead, and fill the queue in the search's own order. The search then works
out the steps of those states in large blocks, and it alone reports errors.

A state is one integer here: its words, with the first as the least significant.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import product

import numpy as np
from gmpy2 import mpq

from drlexact.errors import InputError, LimitError
from drlexact.prism.language.arithmetic import OPERATIONS, Value, operate
from drlexact.prism.language.expressions import TRUE, Expression
from drlexact.prism.language.program import Assignments, Command, Synchronisation
from drlexact.prism.language.ranges import RangeTest, fixed_values, range_test
from drlexact.prism.search.numbering import StateNumbering
from drlexact.prism.states.valuations import BLOCK, BitLayout, Valuations

# One round of the search takes about as long as this many states, or nodes of expressions, do here.
_MAX_WIDTH = 100
_MAX_NODES = 5000
_MAX_SUCCESSORS = 4096
Function = Callable[[int], Value]  # of a state
Changes = Callable[[int], Sequence[int]]  # what each transition adds to a state
Move = tuple[Function, Changes]  # with the condition under which it may be taken
Participants = Sequence[Sequence[Command]]


class Lookahead:
    """Commands are looked up by the variable that most guards fix, as `x=3` does."""

    def __init__(
        self, synchronisations: Sequence[Synchronisation], is_final: Expression, layout: BitLayout
    ) -> None:
        self._is_final, self._layout = is_final, layout
        self._ways: list[Participants] = []  # A command that runs alone is a way of its own.
        for _, parts in synchronisations:
            self._ways += [[[command]] for command in parts[0]] if len(parts) == 1 else [parts]
        fixed = [fixed_values(way[0][0].guard) if len(way) == 1 else {} for way in self._ways]
        uses = Counter(name for values in fixed for name in values)
        self._selector = max(uses, key=uses.__getitem__, default="")
        self._by_value: dict[int | None, list[int]] = {None: []}  # None has those for any value.
        for number, values in enumerate(fixed):
            self._by_value.setdefault(values.get(self._selector), []).append(number)
        sizes = {k: sum(_size(self._ways[n]) for n in own) for k, own in self._by_value.items()}
        nodes = is_final.size + sizes.pop(None) + max(sizes.values(), default=0)
        self.max_width = min(_MAX_WIDTH, _MAX_NODES // nodes)  # of a level that is quicker here

    def beyond(self, waiting: Valuations, known: StateNumbering) -> Valuations:
        """The next new states, up to a wide level or an error. `known` has the old ones."""
        length, widest = 8 * self._layout.width, self.max_width
        queue = [int.from_bytes(words, "little") for words in waiting.words.astype("<i8")]
        seen = set(queue)
        is_final, moves_at = self._functions
        with suppress(InputError):
            for done, state in enumerate(queue):
                if done == BLOCK or len(queue) - done > widest:
                    break
                for guard, changes in () if is_final(state) else moves_at(state):
                    for change in changes(state) if guard(state) else ():
                        if (target := state + change) not in seen:
                            seen.add(target)
                            if not known.has(target):
                                queue.append(target)
        found = b"".join([state.to_bytes(length, "little") for state in queue[len(waiting) :]])
        return Valuations(self._layout, np.frombuffer(found, "<i8").reshape(-1, length // 8))

    @cached_property
    def _functions(self) -> tuple[Function, Callable[[int], list[Move]]]:
        """Whether a state is final, and the moves that are worth trying in it."""
        compiler = _ClosureCompiler(self._layout)
        moves = list(map(compiler.move, self._ways))
        general = self._by_value[None]
        table = {
            value: [moves[number] for number in sorted({*general, *own})]
            for value, own in self._by_value.items()
        }
        others = table[None]
        low, shift, mask = compiler.field(self._selector) if self._selector else (0, 0, 0)
        return (
            compiler.of(self._is_final),
            lambda state: table.get((state >> shift & mask) + low, others),
        )


def _size(participants: Participants) -> int:
    commands = [command for own in participants for command in own]
    return sum(command.guard.size for command in commands) + sum(
        branch.probability.size + sum(value.size for _, value in branch.assignments)
        for command in commands
        for branch in command.branches
    )


def _joint(participants: Sequence[Sequence[Move]]) -> Changes:
    def changes(state: int) -> list[int]:
        enabled = []
        for commands in participants:
            enabled.append([own for guard, own in commands if guard(state)])
            if not enabled[-1]:
                return []
        choices = [[own(state) for own in commands] for commands in enabled]
        if math.prod(sum(map(len, own)) for own in choices) > _MAX_SUCCESSORS:
            raise LimitError("a state has too many successors to take one at a time")
        return [sum(parts) for choice in product(*choices) for parts in product(*choice)]

    return changes


class _ClosureCompiler:
    """Makes functions of a state. Their operators are those of `arithmetic`."""

    def __init__(self, layout: BitLayout) -> None:
        self._layout = layout

    def move(self, participants: Participants) -> Move:
        compiled = [list(map(self._command, commands)) for commands in participants]
        return compiled[0][0] if len(compiled) == 1 else (self.of(TRUE), _joint(compiled))

    def _command(self, command: Command) -> Move:
        chances = [self.of(branch.probability) for branch in command.branches]
        updates = [self._update(branch.assignments) for branch in command.branches]

        def varying(state: int) -> list[int]:
            return [update(state) for chance, update in zip(chances, updates) if chance(state)]

        def fixed(state: int) -> list[int]:
            return [update(state) for update in updates]

        is_fixed = all(p.is_constant and p.value for p, _, _ in command.branches)
        return self.of(command.guard), fixed if is_fixed else varying

    def of(self, expression: Expression) -> Function:
        """Its result is a Python int if the expression has a `magnitude`."""
        symbol, value = expression.symbol, expression.value
        if symbol == "value":
            value = value if expression.magnitude is None else int(value)
            return lambda state: value
        if symbol == "variable":
            low, shift, mask = self.field(value)
            return lambda state: (state >> shift & mask) + low
        if expression.kind == "bool" and (test := range_test(expression)):
            return self._range_test(test)
        if symbol == "fault":
            return _failing(value)
        if symbol == "?":
            return _cases(list(map(self.of, expression.operands)))
        if symbol in ("&", "|"):
            safe_first = sorted(expression.operands, key=lambda operand: operand.can_fail)
            return _junction(symbol == "&", list(map(self.of, safe_first)))
        operands = list(map(self.of, expression.operands))
        if not all(own.is_word for own in (expression, *expression.operands)):
            return lambda state: operate(symbol, [_exact(own(state)) for own in operands])
        operation, first, last = OPERATIONS[symbol], operands[0], operands[-1]
        if len(operands) == 1:
            return lambda state: operation(first(state))
        if len(operands) > 2:
            return lambda state: reduce(operation, [own(state) for own in operands])
        if expression.operands[1].is_constant:
            second = last(0)
            return lambda state: operation(first(state), second)
        return lambda state: operation(first(state), last(state))

    def field(self, name: str) -> tuple[int, int, int]:
        """A variable's least value, and the shift and the mask that give its distance from it."""
        variable, word, shift, mask = self._layout.slots[name]
        return variable.low, 64 * word + shift, mask

    def _range_test(self, test: RangeTest) -> Function:
        offset, shift, mask = self.field(test.name)
        low, high, is_negated = test.low - offset, test.high - offset, test.is_negated
        return lambda state: (low <= (state >> shift & mask) <= high) != is_negated

    def _update(self, assignments: Assignments) -> Function:
        parts = [self._assignment(*assignment) for assignment in assignments]
        if len(parts) < 2:
            return parts[0] if parts else lambda state: 0
        return lambda state: sum([part(state) for part in parts])

    def _assignment(self, name: str, expression: Expression) -> Function:
        variable, new = self._layout.slots[name].variable, self.of(expression)
        (low, shift, mask), high = self.field(name), variable.high

        def change(state: int) -> int:
            if type(value := new(state)) not in (int, bool) or not low <= value <= high:
                value = variable.checked(_exact(value))
            return (value - low - (state >> shift & mask)) << shift

        return change


def _exact(value: Value) -> Value:
    return mpq(value) if type(value) is int else value


def _failing(cause: str) -> Function:
    def fail(state: int) -> Value:
        raise InputError(cause)

    return fail


def _cases(operands: Sequence[Function]) -> Function:
    cases, otherwise = list(zip(operands[::2], operands[1::2])), operands[-1]

    def chosen(state: int) -> Value:
        for condition, value in cases:
            if condition(state):
                return value(state)
        return otherwise(state)

    return chosen


def _junction(neutral: bool, operands: Sequence[Function]) -> Function:
    def holds(state: int) -> bool:
        for operand in operands:
            if operand(state) != neutral:
                return not neutral
        return neutral

    return holds
