"""What an environment was seen to do, whatever the model made of its episodes afterwards."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrival = tuple[str, bool]  # a state, and whether the episode ends on entering it
Path = tuple[Hashable, ...]  # the keys and positions that lead to a part of an observation
Parts = dict[Path, NDArray[Any] | None]
# An observation, as the bare environment gives it and as its wrappers do, by the wrappers' names.
Appearance = dict[tuple[str, ...], Parts]


def parts_of(observation: Any) -> Parts:
    """Copies of the numbers, texts and arrays in an observation. Other objects are None."""
    return dict(_parts(observation, ()))


def _parts(value: Any, path: Path) -> Iterator[tuple[Path, NDArray[Any] | None]]:
    if isinstance(value, Mapping | tuple | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _parts(part, (*path, key))
    else:
        array = np.array(value)
        yield path, None if array.dtype == object else array


class Appearances:
    """How each state looks.

    An entry that was seen to differ within any one state, such as a clock or an earlier frame, says
    nothing about the state. It is ignored in every state, also where it happened not to differ.
    """

    def __init__(self) -> None:
        self._first: dict[Hashable, Appearance] = {}
        self._varying: dict[tuple[tuple[str, ...], Path], Any] = {}  # a mask, or True for all

    def add(self, state: Hashable, appearance: Appearance) -> bool:
        """Record one sight of a state, and say whether it looks as it did at first."""
        differences = list(_differences(self._first.setdefault(state, appearance), appearance))
        for place, differs in differences:
            known = self._varying.get(place, differs)
            self._varying[place] = known | differs if np.shape(known) == np.shape(differs) else True
        return not differences

    def fits(self, state: Hashable, appearance: Appearance) -> bool:
        """Whether a state may look like this. One that was never seen may look like anything."""
        for place, differs in _differences(self._first.get(state, {}), appearance):
            ignored = self._varying.get(place, False)
            if np.shape(ignored) not in ((), np.shape(differs)) or np.any(differs > ignored):
                return False
        return True


def _differences(first: Appearance, second: Appearance) -> Iterator[tuple[Any, Any]]:
    """Each part that differs, with a mask of where; or with True, if its shape differs too."""
    for wrappers in first.keys() & second.keys():
        for path in first[wrappers].keys() | second[wrappers].keys():
            if not (path in first[wrappers] and path in second[wrappers]):
                yield (wrappers, path), True
            elif (old := first[wrappers][path]) is None or (new := second[wrappers][path]) is None:
                continue
            elif old.shape != new.shape:
                yield (wrappers, path), True
            elif old.tobytes() != new.tobytes() and np.any(differs := old != new):
                yield (wrappers, path), differs


@dataclass(frozen=True, eq=False)
class Recording:
    """The environment behind a model, so that a shield can tell when it faces another one.

    Attributes:
        moves: Where each action can lead, by state and action.
        copies: The states that the model added for the time after an episode.
        appearances: By `Arrival`, for a simulator.
        observations: By the model's state, for those that always gave the same one.
        time_limit: The number of steps after which it cuts an episode off, if it does.
    """

    moves: Mapping[str, Mapping[str, tuple[Arrival, ...]]]
    copies: frozenset[str] = frozenset()
    appearances: Appearances = field(default_factory=Appearances)
    observations: Mapping[str, Any] = field(default_factory=dict)
    time_limit: int | None = None
