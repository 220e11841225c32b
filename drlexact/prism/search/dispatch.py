"""Which commands are worth trying in a block of states.

A generated model may have a command for each state, with a guard such as `x=3 & y=7`. Trying every
one in every state would take quadratic time, so such commands are looked up by the values they fix.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.program import Command, Synchronisation
from drlexact.prism.states.valuations import Layout, Valuations

_WORTH_A_TABLE = 64  # A look-up costs about as much as trying this many commands.


class Dispatcher:
    def __init__(self, synchronisations: Sequence[Synchronisation], layout: Layout) -> None:
        self._synchronisations = synchronisations
        self._commands = [
            (number, place, command)
            for number, (_, participants) in enumerate(synchronisations)
            for place, commands in enumerate(participants)
            for command in commands
        ]
        fixed = [dict(_fixed_values(command.guard)) for _, _, command in self._commands]
        groups = defaultdict(list)
        for index, values in enumerate(fixed):
            groups[frozenset(values)].append(index)
        self._always: list[int] = []
        self._tables: list[tuple[Any, dict[Any, list[int]]]] = []
        for names, indices in groups.items():
            if not names or len(indices) < _WORTH_A_TABLE:
                self._always += indices
                continue
            columns = ((name, [fixed[index][name] for index in indices]) for name in names)
            table = defaultdict(list)
            for key, index in zip(layout.packed(columns, len(indices)).keys.tolist(), indices):
                table[key].append(index)
            self._tables.append((layout.bits_of(names), table))

    def __len__(self) -> int:
        return len(self._commands)

    def candidates(self, states: Valuations) -> Iterator[tuple[int, Sequence[Sequence[Command]]]]:
        """The synchronisations by number, with those of their commands that may be enabled."""
        if not self._tables:
            yield from enumerate(participants for _, participants in self._synchronisations)
            return
        found = (
            table.get(key, ())
            for bits, table in self._tables
            for key in np.unique(Valuations(states.layout, states.words & bits).keys).tolist()
        )
        chosen: dict[int, list[list[Command]]] = {}
        for index in sorted(chain(self._always, *found)):
            number, place, command = self._commands[index]
            if number not in chosen:
                chosen[number] = [[] for _ in self._synchronisations[number].participants]
            chosen[number][place].append(command)
        yield from chosen.items()


def _fixed_values(guard: Expression) -> Iterator[tuple[str, int]]:
    for part in guard.operands if guard.symbol == "&" else [guard]:
        if part.symbol == "=" and part.operands[0].symbol == "variable":
            name, value = part.operands[0].value, part.operands[1]
            if value.is_constant and value.magnitude is not None:
                yield name, int(value.value)
