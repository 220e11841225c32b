"""Where a model or an advisor came from, and the options that it was read and asked with."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drlexact.errors import Option
from drlexact.model.conditions import Selection
from drlexact.results.naming import text_of

_VALUES_KEPT = 50


@dataclass(frozen=True)
class History:
    """What a report says about its subject. It is only text, and no part of the model's value.

    Attributes:
        source: The file, example or environment. It is empty for what was made in Python.
        reading: The options that it was read with.
        question: The options that state its question. A later question replaces them.
    """

    source: str = ""
    reading: tuple[Option, ...] = ()
    question: tuple[Option, ...] = ()

    @property
    def options(self) -> tuple[Option, ...]:
        return (*self.reading, *self.question)

    def read_with(self, keywords: Mapping[str, object]) -> Self:
        reading = dict.fromkeys((*self.reading, *given_options(keywords)))
        return replace(self, reading=tuple(reading))

    def asked(self, keywords: Mapping[str, object]) -> Self:
        return replace(self, question=given_options(keywords))


def given_options(keywords: Mapping[str, object]) -> tuple[Option, ...]:
    """The keywords that are set. One that has several values is repeated, as a flag would be.

    >>> given_options({"avoid": [5, 7], "minimize": True, "until": None})[1:]
    (Option(name='avoid', value='7'), Option(name='minimize', value=None))
    """
    options = []
    for name, value in keywords.items():
        if value is True:
            options.append(Option(name))
        elif value is not None and value is not False:
            texts = _texts(value)
            if len(texts) > _VALUES_KEPT:
                texts[_VALUES_KEPT:] = [f"and {len(texts) - _VALUES_KEPT:,} more"]
            options += [Option(name, text) for text in texts]
    return tuple(options)


def _texts(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{_text(key)}={_text(item)}" for key, item in value.items()]
    if isinstance(value, Set):
        return sorted(map(_text, value))
    return list(map(_text, value)) if isinstance(value, list | range) else [_text(value)]


def _text(value: object) -> str:
    if isinstance(value, Selection):
        return value.text
    if callable(value):
        return f"the function {getattr(value, '__name__', type(value).__name__)}"
    if isinstance(value, np.ndarray) and value.dtype == bool:
        return f"a mask of {value.sum():,} of the states"
    if isinstance(value, Iterable) and not isinstance(value, str | tuple | list | frozenset):
        return f"a {type(value).__name__}"
    return re.sub(r" at 0x\w+>", ">", text_of(value))  # An address would differ in every run.
