"""What all results share: exact JSON for programs, and short text for people."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any, TypeVar

from gmpy2 import mpq

from drlexact.exact.enclosure import reported
from drlexact.exact.rationals import Rationals, exact_text
from drlexact.results.naming import text_of
from drlexact.results.rendering import ROWS_SHOWN, ResultTable, as_html, as_text
from drlexact.results.wording import cell

Value = TypeVar("Value")
_PLAIN, _SEQUENCES = (str, int, float), (list, tuple)


class Result:
    """The answer to one call. It prints for people, and converts to JSON whole.

    Subclasses are `@dataclass(frozen=True, repr=False, eq=False)`. They define `summary` and
    `tables`, which are data that `results.rendering` lays out. A verdict also defines `__bool__`.
    """

    def summary(self) -> list[str]:
        """The answer in a few sentences, one line each, the headline first."""
        raise NotImplementedError

    def tables(self) -> list[ResultTable]:
        """The evidence for the summary."""
        return []

    def to_json(self) -> dict[str, Any]:
        """What the command line prints as JSON: plain data, with each rational as a string."""
        return _fields(self)

    def __str__(self) -> str:
        return as_text(self.summary(), self.tables())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html(self.summary(), self.tables())

    def __getstate__(self) -> dict[str, Any]:
        """Leave the solver's intermediate results out of a pickle; they are made on demand."""
        return {name: vars(self)[name] for name in getattr(self, "__dataclass_fields__", ())}

    def __eq__(self, other: object) -> bool:
        """Results are equal if their fields are, but for those marked `compare=False`."""
        declared = getattr(self, "__dataclass_fields__", {}).values()
        return type(other) is type(self) and all(
            getattr(self, field.name) == getattr(other, field.name)
            for field in declared
            if field.compare
        )


def key_of(name: Any) -> Any:
    """The name to look up for this key. As in a model, a value is named by its text."""
    return name if type(name) is str else text_of(name)


class ByName(Mapping[str, Value]):
    """A read-only mapping whose values are made on access, as long fractions are costly."""

    def __init__(self, positions: Mapping[str, int], make: Callable[[int], Value]) -> None:
        self._positions, self._make = positions, make

    def __getitem__(self, name: Hashable) -> Value:
        return self._make(self._positions[key_of(name)])

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __contains__(self, name: object) -> bool:
        return key_of(name) in self._positions

    def to_json(self) -> dict[str, Any]:
        """The whole mapping as plain data."""
        return dict(zip(self._positions, map(plain, map(self._make, self._positions.values()))))

    def __reduce__(self) -> tuple[Any, ...]:
        return ByName, ({name: k for k, name in enumerate(self)}, list(self.values()).__getitem__)

    def __repr__(self) -> str:
        items = [f"{cell(name)}: {cell(self[name])}" for name in islice(self, ROWS_SHOWN)]
        return "{" + ", ".join([*items, "…"] if len(self) > ROWS_SHOWN else items) + "}"


def fractions_of(values: Rationals) -> Callable[[int], Fraction]:
    return _converted(values, reported)


def texts_of(values: Rationals) -> Callable[[int], str]:
    return _converted(values, lambda value: str(value) if type(value) is mpq else plain(value))


def _converted(values: Rationals, convert: Callable[[Any], Value]) -> Callable[[int], Value]:
    """Converts on access, and only once where entries share an object."""
    entries = values.tolist()
    done: dict[int, Value] = {}

    def entry(index: int) -> Value:
        if (key := id(entries[index])) not in done:
            done[key] = convert(entries[index])
        return done[key]

    return entry


def plain(value: Any) -> Any:
    """`value` as data that `json` can write, with nothing rounded."""
    if value is None or isinstance(value, _PLAIN):
        return value
    if isinstance(value, _SEQUENCES):
        return [item if type(item) is str else plain(item) for item in value]
    if isinstance(value, Fraction | mpq):
        return exact_text(value)
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return plain(list(value))
    return _fields(value) if dataclasses.is_dataclass(value) else str(value)


def _fields(value: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(value))
    return {name: plain(getattr(value, name)) for name in names if not name.startswith("_")}
