"""The trace of an agent's run: JSON Lines, with one step on each line.

The first step also names the format and its version. They have no line of their own, so that every
line is a step. A trace that names no version is read as version 1.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import IO, Any, NamedTuple

from gmpy2 import mpq

from drlexact.errors import InputError, LimitError, described, located, quoted, wrong_kind
from drlexact.exact.rationals import exact_text
from drlexact.inputs.documents import Numeral, parse_json, require_version
from drlexact.inputs.streams import FilePath, note_input, reading

FORMAT, VERSION = "drlexact-trace", 1
MAX_LINE = 2**26
_REQUIRED_KEYS = ("state", "sampled", "action", "next_state")
_CACHED_LINES, _CACHED_LENGTH = 1024, 10_000

Trace = FilePath | Iterable[Mapping[str, Any]]


class Step(NamedTuple):
    """What happened in one step, by name."""

    state: str
    sampled: str  # The hypothesis of the episode.
    action: str | None  # None if the agent delegated.
    advisor_action: str | None  # None unless the agent delegated.
    next_state: str


class TraceWriter:
    """Writes a run to an open text file, a step at a time."""

    def __init__(self, file: IO[str], hypotheses: Iterable[str]) -> None:
        self._file = file
        self._keys = [json.dumps(name) for name in hypotheses]
        self._step_text = cache(lambda step: json.dumps(step._asdict())[:-1])
        self._belief_text = ""
        self._version_text = f', "format": "{FORMAT}", "version": {VERSION}'

    def set_belief(self, chances: Sequence[Fraction | mpq]) -> None:
        """Write this belief, a probability for each hypothesis, with each step from now on."""
        entries = (f'{key}: "{exact_text(chance)}"' for key, chance in zip(self._keys, chances))
        self._belief_text = ', "belief": {' + ", ".join(entries) + "}"

    def write(self, step: Step, reset: bool = False) -> None:
        """Write one step. `reset` marks an observation that the belief held to be impossible."""
        flag = ', "reset": true' if reset else ""
        self._file.write(
            f"{self._step_text(step)}{self._belief_text}{flag}{self._version_text}}}\n"
        )
        self._version_text = ""


def read_trace(trace: Trace) -> Iterator[tuple[str, Step, Any]]:
    """Stream a file, or an iterable of mappings. Each step comes after its place, for use in
    messages, and before its belief as given, or None. Names are not checked here."""
    if isinstance(trace, str | os.PathLike):
        return _read_file(trace)
    if isinstance(trace, Mapping) or not isinstance(trace, Iterable):
        raise wrong_kind("a trace: a file, or a list of steps", trace)
    return ((f"step {k}", *_read_step(f"step {k}", record)) for k, record in enumerate(trace))


def _read_file(path: FilePath) -> Iterator[tuple[str, Step, Any]]:
    # Once beliefs settle, a few different lines make up the whole trace.
    known: dict[str, tuple[Step, Any]] = {}
    note_input(path)
    with reading(), open(path, encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            place = f"line {number}"
            if len(line) == MAX_LINE:
                raise LimitError(f"{place} is longer than the limit of {MAX_LINE >> 20} MiB")
            if line in known:
                yield place, *known[line]
            elif line.strip():
                step = _read_step(place, parse_json(line.rstrip(), Numeral, number))
                if len(known) == _CACHED_LINES:
                    known.clear()
                if len(line) < _CACHED_LENGTH:
                    known[line] = step
                yield place, *step


def _read_step(place: str, record: object) -> tuple[Step, Any]:
    with located(place):
        if not isinstance(record, dict | Mapping):
            raise InputError(f"expected a step, found {described(record)}")
        if "format" in record:
            if record["format"] != FORMAT:
                raise InputError(f"the format is {described(record['format'])}, not {FORMAT!r}")
            require_version(record, VERSION)
        for key in _REQUIRED_KEYS:
            if key not in record:
                raise InputError(f"the key {quoted(key)} is missing")
    return Step._make(map(record.get, Step._fields)), record.get("belief")
