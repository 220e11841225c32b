"""Standard output and standard error, which may be closed, full, or in a narrow encoding."""

import os
import sys
from contextlib import suppress
from typing import IO

from drlexact.errors import DrlexactError, printable

HOLDS, DOES_NOT_HOLD, FAILED, INTERRUPTED = 0, 1, 2, 130  # the exit statuses
_SPELT = {
    "γ": "gamma", "ε": "epsilon", "η": "eta", "π": "pi", "≈": "~", "≤": "<=", "≥": ">=", "−": "-",
    "→": "->", "…": "...", "∞": "inf",
}  # fmt: skip


def show(text: str) -> None:
    """Print the answer. If that cannot be done, the command has failed."""
    if sys.stdout is None:
        raise DrlexactError("cannot write the output: it is closed")
    try:
        _print(text, sys.stdout)
    except OSError as error:
        _discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        raise DrlexactError(f"cannot write the output: {error.strerror or error}") from None


def warn(message: str) -> None:
    """Print a note or an error, if that can be done."""
    if sys.stderr is not None:
        try:
            _print(f"drlexact: {printable(message)}", sys.stderr)
        except OSError:
            _discard(sys.stderr)


def _print(text: str, stream: IO[str]) -> None:
    """A symbol that the stream's encoding lacks is spelt out, and any other character escaped."""
    if not text.isascii() and (encoding := getattr(stream, "encoding", None)):
        lacking = {ord(s): word for s, word in _SPELT.items() if not s.encode(encoding, "ignore")}
        text = text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)
    stream.write(text + "\n")  # In one piece, so that `| head` cannot close the pipe in between.
    stream.flush()


def _discard(stream: IO[str]) -> None:
    """Python would try the failed write again as it exits, and change the status."""
    with suppress(OSError), open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), stream.fileno())
