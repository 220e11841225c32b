"""A table's cells by column, from a text or from rows that are already split."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from drlexact.build.columns import coded_values
from drlexact.errors import InputError, LimitError, quoted
from drlexact.exact.coded import Coded
from drlexact.files.csv.cells import (
    are_fractions,
    decimal_marks,
    name_in,
    number_text,
    starts_with_number,
)
from drlexact.files.csv.header import (
    Columns,
    Header,
    Layout,
    Naming,
    end_columns,
    find_layout,
    lacking,
)
from drlexact.inputs.streams import read_text, text_chunks
from drlexact.results.naming import text_of

MAX_LINE = 2**22
MAX_MISSING_CELLS = 10_000_000
# These can be large enough to have their thousands grouped.
_AMOUNTS = ("reward", "cost", "count", *end_columns("reward"), *end_columns("cost"))
_INDEX_TITLE = re.compile(r"\s*|Unnamed: 0(\.[0-9]+)?|\.\.\.1")  # as pandas and R write it
_NOT_PLAIN = re.compile(r"[^-0-9.e\n]|[0-9]-|\.[0-9]*\.")  # What plain decimals never have.
_RULE = re.compile(r"[\s:]*+(?:---[-\s:]*+|```\w*)?")  # an empty row, or Markdown's rule or fence


@dataclass
class Sheet:
    """The rows under a header.

    Attributes:
        cells: The cells of each column that has a role, such as "state".
        others: The cells of the other columns that hold anything, by title.
        lines: The line of each row, for messages.
        separator: What stood between the cells.
    """

    cells: dict[str, Sequence[str]]
    others: Mapping[str, Sequence[str]]
    lines: Sequence[int]
    separator: str
    _distinct: dict[str, list[str]] = field(default_factory=dict, init=False)

    def distinct(self, column: str) -> list[str]:
        """The different cells of `column`, in the order of their first appearance."""
        if column not in self._distinct:
            self._distinct[column] = list(dict.fromkeys(self.cells.get(column, ())))
        return self._distinct[column]

    def replace(self, column: str, cells: Sequence[str]) -> None:
        self.cells[column] = cells
        self._distinct.pop(column, None)

    @property
    def numeric(self) -> list[str]:
        """The titles of the other columns that start with a number."""
        return [title for title, own in self.others.items() if starts_with_number(own[0])]

    def names(self, column: str) -> list[str]:
        """The cells of `column` as names, none of which may be empty."""
        cells = self.cells[column]
        may_be_float = not are_fractions(self.distinct("probability"))
        names = {cell: name_in(cell, may_be_float) for cell in self.distinct(column)}
        if empty := [cell for cell, name in names.items() if not name]:
            raise InputError(f"line {self.lines[cells.index(empty[0])]}: the {column} is empty")
        return _translated(cells, names)

    def numbers(self, column: str, empty: str | None = None) -> list[str]:
        """The cells as text that the number rules read. `empty` stands in for an empty cell."""
        return _translated(self.cells[column], self._numbers_by_cell(column, empty))

    def coded_names(self, column: str) -> Coded:
        """As `names`, with each different one held once. They may be empty."""
        cells = coded_values(self.cells[column])
        return Coded(list(map(name_in, cells.values)), cells.codes)

    def coded_numbers(self, column: str) -> Coded:
        """As `numbers`, with each different one held once. They may be empty."""
        cells = coded_values(self.cells[column])
        self._distinct[column] = cells.values
        if self._decimal_mark == "." and not _NOT_PLAIN.search("\n".join(cells.values)):
            return cells
        return Coded(list(self._numbers_by_cell(column, "").values()), cells.codes)

    def _numbers_by_cell(self, column: str, empty: str | None) -> dict[str, str]:
        cells, mark = self.cells[column], self._decimal_mark
        numbers: dict[str, str] = {}
        for cell in self.distinct(column):
            try:
                if not cell.strip() and empty is None:
                    raise InputError("the cell is empty")
                numbers[cell] = number_text(cell.strip(), mark, column in _AMOUNTS) or empty or ""
            except InputError as error:
                line = self.lines[cells.index(cell)]
                raise InputError(f"line {line}, {column}: ", error.message) from None
        return numbers

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the unambiguous cells use, if they agree."""
        marks: set[str] = set()
        for column in self.cells.keys() & {"probability", "lower", "upper", "advisor", *_AMOUNTS}:
            marks |= decimal_marks(set(self.distinct(column)), column in _AMOUNTS)
        if not marks and self.separator != ";":
            amounts = (cell for column in _AMOUNTS for cell in self.distinct(column))
            return None if any("," in cell for cell in amounts) else "."
        return marks.pop() if len(marks) == 1 else None


def _translated(cells: Sequence[str], meanings: dict[str, str]) -> list[str]:
    """Each cell as `meanings` translates it. The look-ups are skipped if none changes anything."""
    is_clean = list(meanings) == list(meanings.values())
    return list(cells if is_clean else map(meanings.__getitem__, cells))


def read_sheet(
    path: Path, required: Sequence[str], columns: Columns | None = None, kind: type[Naming] = Naming
) -> Sheet:
    """The table under the first line that has all the `required` columns."""
    (sheet,) = _sheets([read_text(path, MAX_LINE)], required, kind(columns))
    return sheet


def sheets_in(path: Path, required: Sequence[str], naming: Naming) -> Iterator[Sheet]:
    """The same table in pieces, as a log can have too many cells to hold them all as text."""
    return _sheets(text_chunks(path, MAX_LINE), required, naming)


def _sheets(texts: Iterable[str], required: Sequence[str], naming: Naming) -> Iterator[Sheet]:
    first = next(texts := iter(texts))
    layout = find_layout(first, required, naming)
    header, above, is_empty = layout.header, layout.skipped, True
    if _has_row_names(_body(first, layout), layout):
        header = Header(["", *header.titles], [None, *header.roles])
    for text in chain([_body(first, layout)], texts):
        cells, lines = _cells(text, layout._replace(skipped=above), header)
        above += text.count("\n")
        if header is not layout.header:
            cells[:: len(header.titles)] = [""] * len(lines)
        if lines:
            is_empty = False
            yield _sheet(header, cells, lines, layout.separator, layout.skipped)
    if is_empty:
        raise InputError(f"line {layout.skipped}: nothing follows the header")


def _body(text: str, layout: Layout) -> str:
    return "".join(text.split("\n", layout.skipped)[layout.skipped :])


def _plain_cells(text: str, layout: Layout, width: int) -> list[str] | None:
    """The cells, if each line is a whole row that needs no more than splitting. That is quicker."""
    separator = layout.separator
    if not text.endswith("\n") or any(mark in text for mark in ('"', " ", "#", "---", "```")):
        return None
    cells = text.replace("\n", f"{separator}\n{separator}").split(separator)[:-1]
    if len(cells) != text.count("\n") * (width + 1) or set(cells[width :: width + 1]) != {"\n"}:
        return None
    del cells[width :: width + 1]
    firsts = set(cells[::width])
    is_plain = layout.header.titles[0] not in firsts and all(cell.strip(":\t") for cell in firsts)
    return cells if is_plain else None


def _cells(text: str, layout: Layout, header: Header) -> tuple[list[str], Sequence[int]]:
    """The cells of all rows in one list, and the line of each row. `text` is below the header."""
    width, last_line = len(header.titles), layout.skipped + text.count("\n") + 1
    if plain := _plain_cells(text, layout, width):
        return plain, range(layout.skipped + 1, last_line)
    cells: list[str] = []
    lines: list[int] = []
    for line, row in _rows(text, layout):
        if len(row) != width:
            if len(cells) > len(text) + MAX_MISSING_CELLS:
                raise LimitError(
                    f"line {line}: the rows lack more than the limit of {MAX_MISSING_CELLS:,} "
                    f"cells, as the header has {width:,} columns"
                )
            if "".join(row[width:]).strip():
                raise InputError(
                    f"line {line}: there are more cells than columns; "
                    f"a value with {quoted(layout.separator)} in it needs quotes"
                )
            if line == last_line and any(header.roles[len(row) :]):
                raise InputError(f"line {line}: cells are missing; is the file cut off?")
            row = (row + [""] * width)[:width]
        cells += row
        lines.append(line)
    return cells, lines


def sheet_of(
    titles: Sequence[str],
    rows: Iterable[Sequence[object]],
    required: Sequence[str],
    columns: Columns | None = None,
    kind: type[Naming] = Naming,
) -> Sheet:
    """The table in a data frame's header and rows, where None is empty. Lines count as in CSV."""
    naming = kind(columns)
    header = naming.header(titles)
    if missing := naming.missing(header, required):
        raise lacking(missing, header)
    texts = (list(map(_cell_text, row)) for row in rows)
    filled = {line: row for line, row in enumerate(texts, 2) if any(row)}
    return _sheet(header, [cell for row in filled.values() for cell in row], list(filled), ",", 1)


def _cell_text(cell: object) -> str:
    """A float32 is widened, as the number rules can then tell what it was."""
    if isinstance(cell, np.floating):
        return repr(float(cell))
    return "" if cell is None else text_of(cell)


def _rows(text: str, layout: Layout) -> Iterable[tuple[int, list[str]]]:
    """Each row with its line, but for empty rows, comments and repeats of the header."""
    reader = csv.reader(
        io.StringIO(text), delimiter=layout.separator, skipinitialspace=True, strict=True
    )
    titles = layout.header.titles
    try:
        for row in filter(None, reader):
            is_plain = row[0][:1].isalnum()
            if row != titles and (is_plain or not _is_filler(row, layout)):
                yield layout.skipped + reader.line_num, row
    except csv.Error as error:
        raise InputError(f"line {layout.skipped + reader.line_num}: {error}") from None


def _is_filler(row: list[str], layout: Layout) -> bool:
    """Whether a row is empty, a rule or a comment. A name may start with # too."""
    if not row[0].startswith("#"):
        return bool(_RULE.fullmatch("".join(row)))
    if row[0] == "#" and layout.separator == " ":
        return True
    if row[0].startswith("# ") and len(row) != len(layout.header.titles):
        return True
    return "".join(row[1:]) == "" or "".join(row)[1:].lstrip() == "".join(layout.header.titles)


def _has_row_names(text: str, layout: Layout) -> bool:
    """R's `write.table` starts each row with its name, and gives that column no title."""
    width, names = len(layout.header.titles), []
    for _, row in _rows(text, layout):
        if len(row) != width + 1 or not row[-1].strip():
            return False
        names.append(row[0])
    if not names:
        return False
    if layout.is_quoted:
        return len(set(names)) == len(names)
    return names == list(map(str, range(1, len(names) + 1)))


def _sheet(
    header: Header, cells: list[str], lines: Sequence[int], separator: str, top: int
) -> Sheet:
    if not lines:
        raise InputError(f"line {top}: nothing follows the header")
    known: dict[str, Sequence[str]] = {}
    others = {}
    for place, (title, role) in enumerate(zip(*header)):
        column = cells[place :: len(header.titles)]
        if role in known:
            raise InputError(f"line {top}: two columns are both the {role}")
        if role:
            known[role] = column
        elif (joined := "".join(column).strip()) and not (
            _INDEX_TITLE.fullmatch(title) and joined.isdecimal()
        ):
            others[title.strip() or f"column {place + 1}"] = column
    return Sheet(known, others, lines, separator)
