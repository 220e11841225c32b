"""States as the values of their variables, packed into machine words and named on demand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, count
from operator import eq
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from drlexact.exact.rationals import Indices, first_of
from drlexact.prism.language.program import Variable

_WORD_BITS = 62  # The difference of two words then fits an int64.
BLOCK = 1 << 15
_FEW_NAMES = 32


class Slot(NamedTuple):
    """Where a variable's distance from its lower bound is stored."""

    variable: Variable
    word: int
    shift: int
    mask: int


class BitLayout:
    """The slot of each variable, in alphabetical order, and the number of words in a state."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.slots: dict[str, Slot] = {}
        word = shift = 0
        for variable in sorted(variables, key=lambda variable: variable.name):
            bits = (variable.high - variable.low).bit_length()
            if shift + bits > _WORD_BITS:
                word, shift = word + 1, 0
            self.slots[variable.name] = Slot(variable, word, shift, (1 << bits) - 1)
            shift += bits
        self.width = word + 1

    def bits_of(self, names: Iterable[str]) -> Indices:
        """The words in which just the bits of these variables are set."""
        slots = map(self.slots.__getitem__, names)
        return self.packed(((v.name, v.low + mask) for v, _, _, mask in slots), 1).words

    def packed(self, columns: Iterable[tuple[str, Any]], count: int) -> "Valuations":
        """States from an array or a single value for each variable. Any other is at its least."""
        words = np.zeros((count, self.width), dtype=np.int64)
        for name, column in columns:
            variable, word, shift, mask = self.slots[name]
            words[:, word] |= ((np.asarray(column, dtype=np.int64) - variable.low) & mask) << shift
        return Valuations(self, words)


@dataclass(frozen=True, eq=False, repr=False)
class Valuations(Sequence[str]):
    """Some states, one to a row of `words`.

    It serves as the tuple of their names, such as `done=false,x=1`, without holding them.
    """

    layout: BitLayout
    words: Indices

    def column(self, name: str) -> NDArray[Any]:
        """The value of one variable in each state."""
        variable, word, shift, mask = self.layout.slots[name]
        stored = (self.words[:, word] >> shift) & mask
        if variable.is_bool:
            return stored != 0
        return stored + variable.low if variable.low else stored

    def take(self, states: Indices) -> "Valuations":
        return Valuations(self.layout, self.words.take(states, axis=0))

    def blocks(self) -> Iterator["Valuations"]:
        """The states in parts that are small enough for the processor's cache."""
        for first in range(0, max(len(self), 1), BLOCK):
            yield Valuations(self.layout, self.words[first : first + BLOCK])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Valuations | tuple):
            return NotImplemented
        return self is other or (len(self) == len(other) and all(map(eq, self, other)))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))

    def __len__(self) -> int:
        return len(self.words)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[str, ...]: ...
    def __getitem__(self, index: int | slice) -> str | tuple[str, ...]:
        if isinstance(index, slice):
            return tuple(Valuations(self.layout, self.words[index]))
        if (name := self._names.get(index)) is None:
            name = self._names[index] = self._name(self.words[index].tolist())
        return name

    @cached_property
    def _names(self) -> dict[int, str]:
        """A cache of the names by state number, since reports ask for the same ones many times."""
        return {}

    def _name(self, words: list[int]) -> str:
        parts = (
            _part(variable, ((words[word] >> shift) & mask) + variable.low)
            for variable, word, shift, mask in self.layout.slots.values()
        )
        return ",".join(parts) or "0"

    def __iter__(self) -> Iterator[str]:
        if not self.layout.slots:
            yield from ["0"] * len(self)
        first, rest = (Valuations(self.layout, own) for own in np.split(self.words, [_FEW_NAMES]))
        for some in chain([first], rest.blocks()):  # Often only the first few are wanted.
            yield from map(",".join, zip(*map(some._parts, self.layout.slots)))

    def _parts(self, name: str) -> list[str]:
        values, codes = np.unique(self.column(name), return_inverse=True)
        parts = [_part(self.layout.slots[name].variable, value) for value in values.tolist()]
        return np.array(parts, dtype=object)[codes].tolist()

    def __contains__(self, name: object) -> bool:
        return self._find(name) is not None

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        if (found := self._find(value)) is None or found not in range(len(self))[start:stop]:
            raise ValueError(f"{value!r} is not a state")
        return found

    def _find(self, name: object) -> int | None:
        """Look a state up by the values in its name, so that no other name has to be made."""
        texts = [part.partition("=")[2] for part in str(name).split(",")]
        try:
            values = [int({"true": "1", "false": "0"}.get(text, text)) for text in texts if text]
            wanted = self.layout.packed(zip(self.layout.slots, values), 1).words
        except (ValueError, OverflowError):
            return None
        found = first_of(reduce(np.logical_and, map(eq, self.words.T, wanted[0])))
        return found if found is not None and self[found] == name else None

    @property
    def positions(self) -> Mapping[str, int]:
        """The number of each state, by its name."""
        return _Positions(self)

    @cached_property
    def keys(self) -> NDArray[Any]:
        """One hashable value for each state."""
        if self.layout.width == 1:
            return self.words[:, 0]
        return np.ascontiguousarray(self.words, "<i8").view(f"V{8 * self.layout.width}")[:, 0]


class _Positions(Mapping[str, int]):
    """Searches for the first few states asked for, and only then makes the names of all."""

    def __init__(self, states: Valuations) -> None:
        self._states = states
        self._found: dict[str, int | None] = {}

    @cached_property
    def _all(self) -> dict[str, int]:
        return dict(zip(self._states, count()))

    def __getitem__(self, name: str) -> int:
        if len(self._found) < _FEW_NAMES and name not in self._found:
            self._found[name] = self._states._find(name)
        position = self._found.get(name)
        return self._all[name] if position is None else position

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._states)

    def values(self) -> ValuesView[int]:
        return self._all.values()


def _part(variable: Variable, value: int) -> str:
    return f"{variable.name}={('false', 'true')[value] if variable.is_bool else value}"
