"""The search for a program's reachable states.

It goes breadth first, a block of states at a time. A deep and narrow model has small blocks, which
is slow, so Storm is then asked for the states, if it is installed. Its answer only fills the queue:
every step is still worked out exactly, states that it missed are added, and states that no exact
step reaches are dropped.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from drlexact.errors import InputError, LimitError, located
from drlexact.exact.matrix import gather, starts_of
from drlexact.exact.rationals import Indices
from drlexact.prism.language.expressions import Expression
from drlexact.prism.language.program import Program
from drlexact.prism.search.initial import initial_states
from drlexact.prism.search.outcomes import Outcomes
from drlexact.prism.search.steps import Stepper, require_few
from drlexact.prism.search.storm_proposal import proposed_states
from drlexact.prism.states.valuations import Valuations
from drlexact.progress import announce

# Starting Storm costs about as much as this many rounds, and it finds this many states per round.
ROUNDS_BEFORE_STORM = 300
_STATES_PER_ROUND = 100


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
    outcomes: Outcomes


def search(program: Program, is_final: Expression) -> StateSpace:
    """The states that can be reached without leaving one that `is_final`."""
    with located("the initial states"):
        initial = initial_states(program)
    queue = _Search(program, is_final, initial)
    while not (queue.is_done or queue.is_slow):
        queue.advance()
    if not queue.is_done and (proposal := proposed_states(program, is_final, initial)) is not None:
        queue.number(proposal)
        if (space := queue.checked()) is not None:
            return space
        queue = _Search(program, is_final, initial)
    return queue.finished()


class _Search:
    def __init__(self, program: Program, is_final: Expression, initial: Valuations) -> None:
        self._stepper, self._initial = (
            Stepper(program.synchronisations, is_final, initial.layout),
            initial,
        )
        self._numbers: defaultdict[Any, int] = defaultdict(count().__next__)
        self._waiting: deque[Indices] = deque()
        self._columns: list[list[Indices]] = [[] for _ in range(6)]
        self._rounds = self._transitions = 0
        self.number(initial)

    @property
    def is_done(self) -> bool:
        return not self._waiting

    @property
    def is_slow(self) -> bool:
        """Whether the rounds so far have cost more than Storm would have."""
        return self._rounds > ROUNDS_BEFORE_STORM + len(self._numbers) // _STATES_PER_ROUND

    def number(self, states: Valuations) -> Indices:
        """The number of each state. New ones get the next numbers, and join the queue."""
        known = len(self._numbers)
        numbers = np.fromiter(map(self._numbers.__getitem__, states.keys.tolist()), np.int64)
        if added := len(self._numbers) - known:
            words = np.empty((added, states.layout.width), dtype=np.int64)
            is_new = numbers >= known
            words[numbers[is_new] - known] = states.words[is_new]
            self._waiting.append(words)
        return numbers

    def advance(self, room: int | None = None) -> None:
        """One round: work out the steps of the next states. After an error they are still next."""
        announce(f"building the model: {len(self._numbers):,} states")
        waiting, room = self._waiting, room or self._stepper.block_size
        parts = [waiting.popleft()]
        while waiting and sum(map(len, parts)) < room:
            parts.append(waiting.popleft())
        waiting.appendleft(words := np.concatenate(parts) if len(parts) > 1 else parts[0])
        steps = self._stepper.steps(Valuations(self._initial.layout, words[:room]))
        waiting.popleft()
        if len(words) > room:
            waiting.appendleft(words[room:])
        self._rounds += 1
        self._transitions += len(steps.targets)
        require_few(self._transitions)
        found = words[:room], *steps[:4], self.number(steps.targets)
        for column, part in zip(self._columns, found):
            column.append(part)

    def finished(self) -> StateSpace:
        while not self.is_done:
            self.advance()
        return self._space()

    def checked(self) -> StateSpace | None:
        """Finish a search that has proposed states in its queue, and keep the reachable ones.

        An error stands only if its state is known to be reachable. Otherwise there is no result.
        """
        room = self._stepper.block_size
        while not self.is_done:
            try:
                self.advance(room)
            except LimitError:
                raise
            except InputError:
                if room := room // 2:  # This closes in on the first state that is at fault.
                    continue
                size, space = len(self._numbers), self._space()
                if len(space.states) in _search_order(space, size):
                    raise
                return None
        return _reachable_part(self._space())

    def _space(self) -> StateSpace:
        """The states that have been worked out. They take over the search's memory."""
        self._numbers.clear()
        words, rows, synchronisations, entries, outcomes, targets = (
            np.concatenate(self._columns.pop(0)) for _ in range(6)
        )
        return StateSpace(
            Valuations(self._initial.layout, words),
            len(self._initial),
            starts_of(rows),
            synchronisations,
            starts_of(entries),
            targets,
            outcomes,
            self._stepper.outcomes,
        )


def _search_order(space: StateSpace, size: int) -> Indices:
    """The reachable states, breadth first. Those up to `size` that `space` lacks lead nowhere."""
    # One more node has an edge to each initial state.
    targets = np.concatenate((space.targets, np.arange(space.initial_count))).astype(np.int32)
    starts = np.pad(space.first_entries[space.first_rows], (0, size - len(space.states)), "edge")
    starts = np.append(starts, len(targets)).astype(np.int32)
    graph = csr_array((np.ones(len(targets)), targets, starts), shape=(size + 1, size + 1))
    return breadth_first_order(graph, size, return_predecessors=False)[1:].astype(np.int64)


def _reachable_part(space: StateSpace) -> StateSpace:
    """The states in the order of a search without Storm, so that it changes no result."""
    order = _search_order(space, size := len(space.states))
    if np.array_equal(order, np.arange(size)):
        return space
    numbers = np.zeros(size, dtype=np.int64)
    numbers[order] = np.arange(len(order))
    rows, first_rows = gather(space.first_rows, order)
    entries, first_entries = gather(space.first_entries, rows)
    return StateSpace(
        space.states.take(order),
        space.initial_count,
        first_rows,
        space.row_synchronisations[rows],
        first_entries,
        numbers[space.targets[entries]],
        space.entry_outcomes[entries],
        space.outcomes,
    )
