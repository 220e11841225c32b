"""Names, numbers and counts in a few characters, for people."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from fractions import Fraction
from itertools import groupby, islice
from operator import itemgetter
from zlib import crc32

from drlexact.errors import printable
from drlexact.exact.rationals import short_text
from drlexact.progress import holding

_NAMES_SHOWN = 6
_NAME_LENGTH = 60
_PART = re.compile(r"[^\s,;&|]+")
_long_name_writer: ContextVar[Callable[[str], str]] = ContextVar("long_name_writer")


def cell(value: object) -> str:
    """A name, a number, or a collection of them, in a few characters."""
    if isinstance(value, str):
        is_short = len(value) <= _NAME_LENGTH
        return printable(value if is_short else _long_name_writer.get(_shortened)(value))
    if isinstance(value, Fraction):
        return short_text(value)
    if isinstance(value, Mapping):
        return "{" + _few((f"{cell(k)}: {cell(v)}" for k, v in value.items()), len(value)) + "}"
    if type(value) in (list, tuple) and isinstance(value, Sequence):
        return _few(map(cell, value), len(value))
    return str(value)


def long_names_written_by(write: Callable[[str], str]) -> AbstractContextManager[None]:
    """For a medium with more room than a terminal's line, in which `cell` need not cut names."""
    return holding(_long_name_writer, write)


def column_cells(values: Sequence[object]) -> list[str]:
    """The cells of one column. Its long names keep just the parts in which they differ.

    >>> column_cells(["x=" + "1" * 60 + ", y=1, z=5", "x=" + "1" * 60 + ", y=2, z=5"])
    ['… y=1 …', '… y=2 …']
    """
    long = [value for value in values if isinstance(value, str) and len(value) > _NAME_LENGTH]
    parts = {name: _PART.findall(name) for name in long}
    differing: dict[object, str] = {}
    if len(parts) > 1 and len(set(map(len, parts.values()))) == 1:
        varies = [len(set(column)) > 1 for column in zip(*parts.values())]
        for name, own in parts.items():
            runs = groupby(zip(own, varies), key=itemgetter(1))
            kept = (" ".join(part for part, _ in run) if shown else "…" for shown, run in runs)
            differing[name] = " ".join(kept)
    is_too_long = any(len(text) > 4 * _NAME_LENGTH for text in differing.values())
    if is_too_long or len(set(differing.values())) < len(parts):
        differing = {}
    return [
        printable(differing[value])
        if isinstance(value, str) and value in differing
        else cell(value)
        for value in values
    ]


def _shortened(name: str) -> str:
    """Both ends of a long name, and a checksum that tells it from others with the same ends."""
    ends, checksum = _NAME_LENGTH // 2 - 4, crc32(name.encode(errors="replace"))
    return f"{name[:ends]}…{checksum >> 8:06x}…{name[-ends:]}"


def _few(texts: Iterable[str], total: int) -> str:
    rest = total - _NAMES_SHOWN
    return ", ".join(islice(texts, _NAMES_SHOWN)) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
