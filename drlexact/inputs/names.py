"""The names of states, actions and hypotheses. Any hashable value is a name, through its text."""

from collections import Counter
from collections.abc import Collection, Container, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from drlexact.errors import InputError, described, quoted
from drlexact.inputs.frames import is_series
from drlexact.inputs.numbers import Number
from drlexact.results.naming import text_of

MAPPINGS = (dict, Mapping)  # `dict` comes first because it is far quicker to test.
Name = Hashable


class Numbering(list[Any]):
    """The values of states that are only numbered, as in arrays and Gymnasium's tables.

    A predicate gets these values, but an advisor that is a function gets the names.
    """


def name_of(value: object) -> str:
    """The name of a value: its text, which must not be empty."""
    if type(value) is str and value:
        return value
    if type(value) is int:
        return str(value)
    if not is_hashable(value):
        raise InputError(f"expected a name, found {described(value)}")
    if not (text := text_of(value)):
        raise InputError("expected a name, found nothing (an empty text is no name)")
    return text


def is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def is_mask(value: object) -> bool:
    """Whether `value` gives a set of states as a boolean for each."""
    return isinstance(value, np.ndarray) and value.dtype == bool


def is_among(value: object, names: Container[str]) -> bool:
    """Whether `value` is one of `names`. This tells a tuple that is a name from one that lists."""
    return is_hashable(value) and text_of(value) in names


def require_distinct(kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the {kind} {quoted(name)} is given twice")


def names_of(kind: str, values: Collection[Any]) -> list[str]:
    """The names of different values. Two values with one text are an error."""
    names = list(map(name_of, values))
    if len(set(names)) < len(names):
        owners: dict[str, Any] = {}
        for name, value in zip(names, values):
            if (first := owners.setdefault(name, value)) is not value and first != value:
                raise InputError(
                    f"the {kind} {quoted(name)} is given twice: two different values have this "
                    f"text, of types {type(first).__name__} and {type(value).__name__}"
                )
        require_distinct(kind, names)
    return names


def named(kind: str, value: Any) -> Mapping[str, Any]:
    """A mapping or a pandas series, with the names of its keys for keys."""
    if isinstance(value, MAPPINGS):
        if all(type(key) is str and key for key in value):
            return value
        return dict(zip(names_of(kind, value), value.values()))
    if is_series(value):
        return dict(zip(names_of(kind, value.index), value.to_numpy()))
    raise InputError(f"expected a mapping by {kind}, found {described(value)}")


def weighted(kind: str, value: object) -> Mapping[str, Number]:
    """`{name: probability}`, for which a bare name is short."""
    if isinstance(value, MAPPINGS) or (type(value) is not str and is_series(value)):
        return named(kind, value)
    if value is None:
        raise InputError("expected a name, found nothing")
    return {name_of(value): 1}


def members_of(value: Any, known: Container[str] = ()) -> list[Any]:
    """The members of a collection. A single name, or one in `known`, is its only member."""
    if isinstance(value, Mapping):
        raise InputError("expected a list of names, found a mapping")
    if isinstance(value, np.ndarray) and value.ndim == 2:  # Each row is a tuple of coordinates.
        return list(map(tuple, value.tolist()))
    is_one = isinstance(value, str) or not isinstance(value, Iterable) or is_among(value, known)
    return [value] if is_one else list(value)


def name_list(kind: str, value: Any, known: Container[str] = ()) -> list[str]:
    """The names in a collection, none of which may repeat."""
    return names_of(kind, members_of(value, known))


def integers_first(values: Sequence[Any]) -> list[int]:
    """The positions of the integers in ascending order, and then those of the other values.

    This orders what was found by a search, so that arrays by state can be indexed by the state.
    """
    whole = {kind for kind in set(map(type, values)) if issubclass(kind, int | np.integer)}
    if not whole:
        return list(range(len(values)))
    integers = [place for place, value in enumerate(values) if type(value) in whole]
    others = [place for place, value in enumerate(values) if type(value) not in whole]
    return sorted(integers, key=values.__getitem__) + others


def state_values(values: Iterable[Any]) -> list[Any]:
    """What predicates get for the states that were given as these values."""
    values = list(values)
    is_numbering = all(issubclass(kind, str | int | np.integer) for kind in set(map(type, values)))
    return Numbering(values) if is_numbering else values
