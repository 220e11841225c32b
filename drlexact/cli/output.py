"""What a command prints."""

import json
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from drlexact.cli.terminal import show, warn
from drlexact.errors import as_flags, printable
from drlexact.progress import on_progress
from drlexact.results.rendering import as_text
from drlexact.results.result import Result

_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Output:
    """A result, reduced to plain data so that a worker can send it back."""

    content: str | dict[str, Any]  # for people, or for --json
    holds: bool = True
    notes: tuple[str, ...] = ()
    is_complete: bool = True  # False if a part of the work has no answer

    @classmethod
    def of(cls, result: Any, as_json: bool, notes: Iterable[str] = ()) -> "Output":
        notes = tuple(dict.fromkeys(map(as_flags, (*notes, *getattr(result, "notes", ())))))
        content = {**result.to_json(), "notes": notes} if as_json else _for_people(result)
        return cls(content, bool(result), notes)

    @classmethod
    def joined(cls, key: str, parts: Mapping[str, "Output"], as_json: bool) -> "Output":
        notes = tuple(f"{name}: {note}" for name, part in parts.items() for note in part.notes)
        data = {key: {name: part.content for name, part in parts.items()}, "notes": notes}
        texts = (f"== {printable(name)}\n{part.content}" for name, part in parts.items())
        holds = all(part.holds for part in parts.values())
        return cls(data if as_json else "\n\n".join(texts), holds, notes)

    def print(self) -> None:
        for note in self.notes:
            warn(f"note: {note}")
        content = self.content
        show(content if isinstance(content, str) else json.dumps(content, check_circular=False))


@dataclass(frozen=True)
class Wrote:
    """The result of a command whose work is a file."""

    path: str

    def to_json(self) -> dict[str, str]:
        return {"wrote": self.path}

    def __str__(self) -> str:
        return f"Wrote {printable(self.path)}."


def _for_people(result: Any) -> str:
    if isinstance(result, Result):
        return as_flags(as_text(result.summary(), result.tables(), "--json lists them all"))
    return str(result)


@contextmanager
def progress_shown() -> Iterator[None]:
    """On a terminal, a line that says what a long run is doing, and that is gone afterwards."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    latest, done = ["reading"], threading.Event()

    def display() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            while not done.wait(0.1):
                status.update(Text(printable(latest[0])))

    thread = threading.Thread(target=display, daemon=True)
    thread.start()
    try:
        with on_progress(lambda activity: latest.__setitem__(0, activity)):
            yield
    finally:
        done.set()
        thread.join()
