"""Reading a DRN file: its header here, and its states in `body`."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drlexact.build.source import Source
from drlexact.build.table import Table
from drlexact.errors import InputError, quoted, unknown
from drlexact.exact.coded import Coded
from drlexact.exact.rationals import Indices
from drlexact.files.drn.body import Body, NumberedLines
from drlexact.files.metadata import apply_comment
from drlexact.inputs.streams import text_chunks
from drlexact.model.names import require_distinct
from drlexact.prism.conventions import action_names, require_discrete

_SECTIONS = (
    "@type", "@value_type", "@parameters", "@placeholders", "@reward_models", "@nr_states",
    "@nr_choices",
)  # fmt: skip


class _Header(NamedTuple):
    sections: dict[str, list[str]]  # the lines of each, with their spaces
    comments: list[str]

    def words(self, section: str) -> list[str]:
        return " ".join(self.sections.get(section, ())).split()


def read_model(path: Path) -> Source:
    """The model in a file, which is read a piece at a time."""
    chunks = text_chunks(path)
    lines = enumerate(chain.from_iterable(c.removesuffix("\n").split("\n") for c in chunks), 1)
    header = _header(lines)
    body = Body(lines, has_rewards=bool(header.words("@reward_models")))
    size = len(body.state_rewards)
    for section, found in (("@nr_states", size), ("@nr_choices", len(body.actions))):
        claimed = "".join(header.words(section)) if section in header.sections else str(found)
        if claimed != str(found):
            cause = f"{section} is {quoted(claimed)}, but {found} follow"
            raise InputError(f"line {body.last_line}: {cause}; is the file cut off?")
    definitions = (line.partition(":") for line in header.sections.get("@placeholders", ()))
    placeholders = {name.strip(): value.strip() for name, _, value in definitions}

    def resolved(numbers: Iterable[str]) -> list[str]:
        return [placeholders.get(number, number) for number in map(str.strip, numbers)]

    chances = resolved(body.chances)
    if any("[" in chance for chance in chances):
        require_discrete("IMDP")
    if [word.lower() for word in header.words("@value_type")] == ["double"]:
        # In a file of doubles, "1" may be a rounded number, so it must not read as an integer.
        chances = ["1.0" if chance == "1" else chance for chance in chances]
    table = Table(
        states=list(map(str, range(size))),
        initial=0,
        first_rows=np.array(body.first_rows),
        row_actions=action_names(body.actions, body.first_rows),
        first_entries=np.array(body.first_entries),
        targets=np.frombuffer(body.targets, np.int64),
        probabilities=Coded(chances, np.frombuffer(body.chance_codes, np.int64)),
        row_lines=np.frombuffer(body.row_lines, np.int64),
    )
    vectors = [resolved(text.split(",")) if text else [] for text in body.rewards]
    names = _reward_names(header, vectors, body.reward_lines)
    by_state, by_row = np.array(body.state_rewards), np.array(body.row_rewards)

    def choose(place: int) -> None:
        table.state_rewards = _column(vectors, place, by_state)
        table.row_rewards = _column(vectors, place, by_row)

    structures = {name: partial(choose, place) for place, name in enumerate(names)}
    source = Source(table, structures, dict(body.labels))
    apply_comment(source, header.comments)
    return source


def _column(vectors: list[list[str]], place: int, codes: Indices) -> Coded:
    """One reward from each vector. A vector that is left out is all zeros."""
    used, codes = np.unique(codes, return_inverse=True)
    return Coded([vectors[code][place] if vectors[code] else "0" for code in used.tolist()], codes)


def _reward_names(header: _Header, vectors: list[list[str]], lines: list[int]) -> list[str]:
    names = header.words("@reward_models")
    width = next((len(vector) for vector in vectors if vector), 0)
    if len(names) + 1 == width:
        # Storm writes a structure that has no name as nothing, and a space after each name.
        parts = [*" ".join(header.sections.get("@reward_models", ())).split(" "), ""]
        names.insert(min(parts.index(""), len(names)), "default")
    elif not names:
        names = [f"rew{place}" for place in range(width)]  # as Storm calls them
    require_distinct("reward model", names)
    for vector, line in zip(vectors, lines):
        if vector and len(vector) != len(names):
            raise InputError(f"line {line}: {len(vector)} rewards for {len(names)} reward models")
    return names


def _header(lines: NumberedLines) -> _Header:
    """Take the lines up to `@model`."""
    header, section = _Header({}, []), None
    for number, line in lines:
        text = line.strip()
        if text.startswith("//"):
            header.comments.append(text[2:].strip())
        elif text.lower() == "@model":
            break
        elif text.startswith("@"):
            name, _, rest = text.partition(":")
            if (name := name.strip().lower()) not in _SECTIONS:
                raise InputError(f"line {number}: {unknown('section', name, _SECTIONS)}")
            section = header.sections[name] = rest.split()
        elif text and section is not None:
            section.append(line)
    else:
        raise InputError("there is no @model line; is this a DRN file, and is it whole?")
    if not header.words("@type"):
        raise InputError("there is no @type line before @model")
    values = " ".join(header.words("@value_type")).lower()
    require_discrete(header.words("@type")[0])
    if "interval" in values:
        require_discrete("IMDP")
    if header.words("@parameters") or "parametric" in values:
        require_discrete("PMDP")
    return header
