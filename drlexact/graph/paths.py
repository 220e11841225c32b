"""Shortest witness paths: how a state can be reached."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.rationals import Indices, Mask
from drlexact.exact.sharing import read_only
from drlexact.model.view import RowView
from drlexact.results.wording import cell

_MOVES_SHOWN = 5


class Move(NamedTuple):
    """One step of a path: taking `action` in `state` can lead to `next_state`."""

    state: str
    action: str
    next_state: str


class Path(tuple[Move, ...]):
    """A sequence of moves, each with a positive probability. A long one prints only its ends."""

    def __str__(self) -> str:
        return str(Outline(self[0].state if self else "", len(self), self[-_MOVES_SHOWN:]))


@dataclass(frozen=True)
class Outline:
    """As much of a path as is printed: its first state, its length and its last few moves."""

    start: str
    length: int
    last_moves: Sequence[Move]

    def __str__(self) -> str:
        if not self.length:
            return "the start"
        moves, middle = self.last_moves, ""
        if self.length > _MOVES_SHOWN:
            moves = moves[-2:]
            middle = f" … {self.length - 2:,} moves … {cell(moves[0].state)}"
        steps = (f" -{cell(move.action)}-> {cell(move.next_state)}" for move in moves)
        return cell(self.start) + middle + "".join(steps)


def path_lengths(parents: Indices) -> Indices:
    """The steps from the root to each node of a tree from `Digraph.parents`; −1 outside it."""
    own = np.arange(len(parents))
    ancestors = np.where(parents >= 0, parents, own)
    steps = (ancestors != own).astype(np.int64)
    while (ancestors != ancestors[ancestors]).any():  # Each round doubles the distance to them.
        steps, ancestors = steps + steps[ancestors], ancestors[ancestors]
    return np.where(parents >= 0, steps, -1)


class Routes:
    """Shortest paths from one state that use only the `allowed` rows, and the marked `entries`.

    Attributes:
        reached: The states to which there is such a path.
    """

    def __init__(
        self, view: RowView, start: int, allowed: Mask | None = None, entries: Mask | None = None
    ) -> None:
        rows = np.arange(len(view.matrix)) if allowed is None else np.flatnonzero(allowed)
        taken = (view.matrix if entries is None else view.matrix.where(entries)).take(rows)
        graph = Digraph.of(taken, view.row_states[rows])
        parents = graph.parents(np.array([start]))
        edges = np.flatnonzero(parents[graph.targets] == graph.sources)
        states, firsts = np.unique(graph.targets[edges], return_index=True)
        self._last_rows = dict(zip(states.tolist(), rows[taken.rows[edges[firsts]]].tolist()))
        self._last_rows.pop(start, None)
        self._view, self._start, self._parents = view, start, parents.tolist()
        self.reached = read_only(parents >= 0)

    def to(self, state: int) -> Path:
        """The path to a state that is reached."""
        return Path(reversed(list(self._moves_backward(state))))

    def outline(self, state: int) -> Outline:
        """What `to(state)` prints, in a time that does not grow with the length of the path."""
        last_moves = list(islice(self._moves_backward(state), _MOVES_SHOWN))[::-1]
        return Outline(self._view.states[self._start], int(self._lengths[state]), last_moves)

    def _moves_backward(self, state: int) -> Iterator[Move]:
        names, actions = self._view.states, self._view.row_actions
        while (row := self._last_rows.get(state)) is not None:
            yield Move(names[self._parents[state]], actions[row], names[state])
            state = self._parents[state]

    @cached_property
    def _lengths(self) -> Indices:
        return path_lengths(np.array(self._parents))

    def to_json(self) -> dict[str, dict[str, str]]:
        """The last move of each path. Whole paths would take space quadratic in the states."""
        names, actions = self._view.states, self._view.row_actions
        return {
            names[state]: {"state": names[self._parents[state]], "action": actions[row]}
            for state, row in self._last_rows.items()
        }
