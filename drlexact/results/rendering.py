"""Laying out a result's summary and tables, as text or as HTML."""

import html
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Self

from drlexact.errors import Message
from drlexact.results.wording import column_cells

if TYPE_CHECKING:
    import jinja2

ROWS_SHOWN = 20


@dataclass(frozen=True)
class ResultTable:
    """Rows of names and exact numbers. Only the rows that are looked at are computed.

    Attributes:
        title: What the rows are, such as "Trap actions". A terminal leaves it out.
        header: The name of each column.
        rows: A function that gives the rows, afresh at each call.
        length: How many rows there are.
        shown: How many of them are printed.
    """

    title: str
    header: Sequence[str]
    rows: Callable[[], Iterable[Sequence[object]]]
    length: int
    shown: int = ROWS_SHOWN

    @classmethod
    def of(cls, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Self:
        """A table whose rows cost little, and so are computed at once."""
        listed = list(rows)
        return cls(title, header, listed.__iter__, len(listed))


def html_cell(text: str, *, state: int | None = None, rank: int | None = None) -> str:
    """A cell of an HTML table, with its text escaped. A template is too slow for so many.

    Args:
        state: The state that it names, if the reader can choose that.
        rank: The position of its number in sorted order, from 1.
    """
    names = "" if state is None else f' data-state="{state}"'
    sorts = "" if rank is None else f' data-rank="{rank}"'
    return f"<td{names}{sorts}>{html.escape(text, quote=False)}</td>"


def as_text(summary: Iterable[str], tables: Iterable[ResultTable], more: str = "") -> Message:
    """The summary, then the first rows of each table. `more` says where to find the other rows."""
    parts = [_aligned(table, more) for table in tables if table.length]
    lead = Message.joined("\n", summary)
    return Message.joined("\n\n", [lead, *parts] if lead else parts)


def as_html(summary: Iterable[str], tables: Iterable[ResultTable]) -> str:
    """The same as a fragment of HTML, in which users' names stay text."""
    shown = [
        (table, ["".join(map(html_cell, row)) for row in _first_rows(table)], _rest(table))
        for table in tables
        if table.length
    ]
    return templates().get_template("results/notebook.html").render(summary=summary, tables=shown)


@cache
def templates() -> "jinja2.Environment":
    """The package's HTML templates, by their path in it. They escape all that they are given."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("drlexact", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _first_rows(table: ResultTable) -> list[list[str]]:
    columns = map(column_cells, zip(*islice(table.rows(), table.shown)))
    return list(map(list, zip(*columns)))


def _rest(table: ResultTable) -> str:
    return f"… and {table.length - table.shown:,} more" if table.length > table.shown else ""


def _aligned(table: ResultTable, more: str) -> str:
    lines = [list(table.header), *_first_rows(table)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    if rest := _rest(table):
        text.append(f"{rest}; {more}" if more else rest)
    return "\n".join(text)
