"""A result's table as the page shows it: with whole names, and with what sorting needs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import gmpy2

from drlexact.display.labels import valuation
from drlexact.errors import printable
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.rationals import decimal_text, short_text
from drlexact.graph.paths import Move, Outline
from drlexact.learning.sampling.results import Interval
from drlexact.progress import announce
from drlexact.results.rendering import ResultTable, html_cell
from drlexact.results.wording import cell

MAX_ROWS = 200_000
_ROWS_OF_A_LONGER_TABLE = 1000
_LONGEST_LIST = 100
_LONGEST_NAME_IN_A_PATH = 24
_SORTING_BITS = 128  # Numbers that agree to more bits than this are compared exactly.


class PageTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: list[str]  # The cells of each, as HTML.
    length: int  # It is more than the rows if the table was too long for a page.


def page_table(table: ResultTable, states: Mapping[str, int]) -> PageTable:
    """The names of these `states` can be chosen, in a column whose title ends in "state"."""
    announce(f"laying out {table.length:,} rows: {table.title}")
    shown = table.length if table.length <= MAX_ROWS else _ROWS_OF_A_LONGER_TABLE
    columns = [
        _state_cells(values, states)
        if states and title.split()[-1:] == ["state"]
        else _cells(values)
        for title, values in zip(table.header, zip(*islice(table.rows(), shown)))
    ]
    return PageTable(table.title, table.header, list(map("".join, zip(*columns))), table.length)


def _state_cells(names: Sequence[str], states: Mapping[str, int]) -> list[str]:
    cells = {name: html_cell(_text(name), state=states.get(name)) for name in set(names)}
    return [cells[name] for name in names]


def _cells(values: Sequence[object]) -> list[str]:
    """Each object is converted once, because most columns repeat a few numbers or action sets."""
    identities = [tuple(map(id, value)) if type(value) is list else id(value) for value in values]
    objects = dict(zip(identities, values))
    numbers = {key: n for key, value in objects.items() if (n := _number(value)) is not None}
    keys = {key: (gmpy2.mpfr(number, _SORTING_BITS), number) for key, number in numbers.items()}
    ranks, rank, previous = {}, 0, None
    for key in sorted(keys, key=keys.__getitem__):
        rank += keys[key] != previous
        ranks[key], previous = rank, keys[key]
    fractions = {key for key in numbers if isinstance(objects[key], Fraction)}
    cells = {
        key: html_cell(
            fraction_text(numbers[key]) if key in fractions else _text(value),
            rank=ranks.get(key),
        )
        for key, value in objects.items()
    }
    return [cells[identity] for identity in identities]


def fraction_text(number: gmpy2.mpq) -> str:
    """A fraction that is hard to size up at a glance is followed by its decimal."""
    text = short_text(number)
    return f"{text} ≈{decimal_text(number, 4)}" if "/" in text and len(text) > 7 else text


def _number(value: object) -> "gmpy2.mpq | float | None":
    if type(value) in (str, list):
        return None
    value = value.upper if isinstance(value, Enclosure | Interval) else value
    if isinstance(value, Fraction | int):
        return gmpy2.mpq(value)
    return value if isinstance(value, float) and not math.isnan(value) else None


def _text(value: object) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, Enclosure | Interval):
        return value.brief()
    if type(value) is list and len(value) <= _LONGEST_LIST:
        return ", ".join(map(_text, value))
    if isinstance(value, Outline) and is_named_by_changes(value.start):
        moves = [move._replace(next_state=_changes(move)) for move in value.last_moves]
        return str(replace(value, last_moves=moves))
    return cell(value)


def is_named_by_changes(name: str) -> bool:
    """Whether states like this one are named in a path by the variables that each move changes."""
    return len(name) > _LONGEST_NAME_IN_A_PATH and len(valuation(name)) > 1


def _changes(move: Move) -> str:
    earlier = set(move.state.split(","))
    return "… " + ", ".join(part for part in move.next_state.split(",") if part not in earlier)
