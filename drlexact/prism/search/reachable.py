"""The search for a program's reachable states: breadth first, a block of states at a time."""

from dataclasses import dataclass

import numpy as np

from drlexact.errors import LimitError, located
from drlexact.exact.matrix import starts_of
from drlexact.exact.rationals import Indices
from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.program import Program
from drlexact.prism.search.guards import run_starts
from drlexact.prism.search.initial import initial_states
from drlexact.prism.search.lookahead import Lookahead
from drlexact.prism.search.numbering import StateNumbering
from drlexact.prism.search.outcomes import OutcomeTable
from drlexact.prism.search.steps import StepFinder, require_few
from drlexact.prism.states.valuations import Valuations
from drlexact.progress import announce

# A variable without a range may take many values, or be part of a large model, but not both.
MAX_UNBOUNDED_VALUES = 2**20
LARGE_MODEL = 2**22  # states
_MAX_UNBOUNDED_VALUES_IF_LARGE = 256
ROUNDS_BEFORE_LOOKAHEAD = 32  # Every model is narrow at first.


@dataclass(frozen=True)
class StateSpace:
    """The reachable states in breadth-first order, with rows and entries as in a `Table`."""

    states: Valuations
    initial_count: int  # The initial states come first.
    first_rows: Indices
    row_synchronisations: Indices
    first_entries: Indices
    targets: Indices
    entry_outcomes: Indices
    outcomes: OutcomeTable


def search(program: Program, is_final: Expression) -> StateSpace:
    """The states that can be reached without leaving one that `is_final`."""
    with located("the initial states"):
        initial = initial_states(program)
    return _BreadthFirstSearch(program, is_final, initial).finished()


class _BreadthFirstSearch:
    def __init__(self, program: Program, is_final: Expression, initial: Valuations) -> None:
        self._layout, self._initial_count = initial.layout, len(initial)
        self._finder = StepFinder(program.synchronisations, is_final, self._layout)
        self._lookahead = Lookahead(program.synchronisations, is_final, self._layout)
        self._numbers = StateNumbering(self._layout.width)
        self._done = self._rounds = 0  # The states from `_done` on are the queue.
        self._columns: list[list[Indices]] = [[] for _ in range(5)]
        self._transitions = 0
        self._unbounded = [variable.name for variable in program.variables if variable.is_unbounded]
        self._next_check = MAX_UNBOUNDED_VALUES
        self._number(initial)

    def finished(self) -> StateSpace:
        while self._done < len(self._numbers):
            announce(f"building the model: {len(self._numbers):,} states")
            self._look_ahead()
            self._advance()
            self._require_an_end()
        states = Valuations(self._layout, self._numbers.words.copy())
        del self._numbers
        rows, synchronisations, entries, outcomes, targets = (
            np.concatenate(self._columns.pop(0)) for _ in range(5)
        )
        return StateSpace(
            states,
            self._initial_count,
            starts_of(rows),
            synchronisations,
            starts_of(entries),
            targets,
            outcomes,
            self._finder.outcomes,
        )

    def _number(self, states: Valuations) -> Indices:
        """The number of each state. New ones get the next numbers, and join the queue."""
        return np.concatenate([self._numbers.numbers(some.words) for some in states.blocks()])

    def _waiting(self, most: int) -> Valuations:
        return Valuations(self._layout, self._numbers.words[self._done : self._done + most])

    def _look_ahead(self) -> None:
        width = len(self._numbers) - self._done
        if width <= self._lookahead.max_width and self._rounds >= ROUNDS_BEFORE_LOOKAHEAD:
            self._number(self._lookahead.beyond(self._waiting(width), self._numbers))

    def _advance(self) -> None:
        """One round: work out the steps of the next block of states."""
        block = self._waiting(self._finder.block_size)
        steps = self._finder.steps(block)
        self._done, self._rounds = self._done + len(block), self._rounds + 1
        self._transitions += len(steps.targets)
        require_few(self._transitions)
        for column, part in zip(self._columns, (*steps[:4], self._number(steps.targets))):
            column.append(part)

    def _require_an_end(self) -> None:
        """Stop a counter without a range, long before it overflows or fills the memory."""
        if not self._unbounded or len(self._numbers) <= self._next_check:
            return
        size = len(self._numbers)
        self._next_check = size * 5 // 4
        most = _MAX_UNBOUNDED_VALUES_IF_LARGE if size > LARGE_MODEL else MAX_UNBOUNDED_VALUES
        states = Valuations(self._layout, self._numbers.words)
        for name in self._unbounded:
            if len(run_starts(np.sort(states.column(name)))) - 1 > most:
                raise LimitError(
                    f"{name} has no range, and takes more values than the limit of {most:,} "
                    f"in the first {size:,} states; if the model is finite, give {name} a range"
                )
