"""One HTML page that needs no network, and that can be read without its script."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from drlexact.display.pages.about import About
from drlexact.display.pages.cells import PageTable, page_table
from drlexact.display.pages.glossary import terms_in
from drlexact.display.picture import Drawing, Picture, drawing_of
from drlexact.errors import CommandName, Message, Option, printable
from drlexact.results.rendering import ResultTable, templates
from drlexact.results.result import Result

Tone = Literal["plain", "holds", "fails", "undecided"]
TONES: dict[bool | None, Tone] = {True: "holds", False: "fails", None: "undecided"}
_FOLDER = Path(__file__).parent


class Verdict(NamedTuple):
    lines: list[str]
    tone: Tone


@dataclass
class Section:
    """Under one heading: sentences, then figures, then tables."""

    key: str
    heading: str
    lines: list[str]
    drawings: list[Drawing]
    tables: list[PageTable]


@dataclass
class Page:
    """The template escapes every text but the cells of tables and the SVG, which come escaped.

    Attributes:
        about: The title, and where the subject came from.
        states: The position of each state, if the reader can choose among them.
        inspection: What the script shows of a chosen state.
        notes: What the results assumed, beyond the notes of the input.
    """

    about: About
    states: Mapping[str, int] = field(default_factory=dict)
    inspection: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def add_verdict(self, lines: Iterable[str], tone: Tone = "plain") -> None:
        self.verdicts.append(Verdict(list(lines), tone))

    def add_section(
        self,
        key: str,
        heading: str,
        lines: Iterable[str] = (),
        pictures: Iterable[Picture] = (),
        tables: Iterable[ResultTable] = (),
    ) -> None:
        """Add a section, unless there is nothing in it. `key` is its name in links."""
        drawings = list(map(drawing_of, pictures))
        filled = [page_table(table, self.states) for table in tables if table.length]
        section = Section(key, heading, self._unsaid(lines), drawings, filled)
        if section.lines or drawings or filled:
            self.sections.append(section)

    def add_result(
        self, key: str, heading: str, result: Result, pictures: Iterable[Picture] = ()
    ) -> None:
        """Add a section with a result's own summary and tables, and keep its notes."""
        self.add_section(key, heading, result.summary(), pictures, result.tables())
        self.notes += getattr(result, "notes", ())

    def _unsaid(self, lines: Iterable[str]) -> list[str]:
        """Results share some sentences, and a section need not repeat a verdict's."""
        said = {line for verdict in self.verdicts for line in verdict.lines}
        return [line for line in lines if line not in said]

    def _wording(self) -> Iterator[str]:
        """The sentences, captions and titles of columns, in which terms may need explaining."""
        yield self.about.facts.get("Numbers", "")
        for verdict in self.verdicts:
            yield from verdict.lines
        for section in self.sections:
            yield from section.lines
            yield from (drawing.caption for drawing in section.drawings)
            yield from (title for table in section.tables for title in table.header)

    def html(self) -> Iterator[str]:
        """The page, in pieces."""
        style, *scripts = (
            (_FOLDER / name).read_text(encoding="utf-8")
            for name in ("page.css", "tables.js", "pictures.js", "inspector.js")
        )
        script = "\n".join(scripts)
        # The page's policy lets this one script run, and no other.
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        template = templates().get_template("display/pages/page.html")
        return template.generate(
            page=self,
            terms=terms_in(self._wording()),
            spans=_spans,
            style=style,
            script=script,
            script_digest=digest,
        )


def left_out(what: str, command: str) -> Message:
    """The line that stands in place of a costly part."""
    cause = " is left out, as it would cost more than the rest of this page; "
    return Message(what, cause, CommandName(command), " gives it.")


def _spans(line: str) -> Iterator[tuple[str, bool]]:
    """The pieces of a line, and whether each is something to type."""
    for part in Message(line).parts:
        yield (printable(part.flag), True) if isinstance(part, Option) else (printable(part), False)
