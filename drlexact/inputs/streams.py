"""Reading files within the limits, and remembering which files a command has read."""

import os
from codecs import getincrementaldecoder
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from io import IncrementalNewlineDecoder
from itertools import chain
from operator import itemgetter
from pathlib import Path

from drlexact.errors import InputError, LimitError, wrong_kind
from drlexact.inputs.limits import MAX_BYTES, require_modest_packing, require_small
from drlexact.progress import holding

FilePath = str | os.PathLike[str]
NumberedLines = Iterator[tuple[int, str]]
MAX_LINE = 2**28  # bytes; an export may have the names of all its states in one comment
_CHUNK_BYTES = 2**22
_PACKING_ALLOWANCE = 2**24  # bytes of text that may be packed however tightly
_inputs: ContextVar[list[os.stat_result] | None] = ContextVar("inputs", default=None)


def require_file_name(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise wrong_kind("the name of a file", path)


def inputs_protected() -> AbstractContextManager[None]:
    """Remember each file that is read inside, so that no output replaces it."""
    return holding(_inputs, [])


def note_input(path: FilePath) -> None:
    """Record that `path` is read. `read_text` does this by itself."""
    if (inputs := _inputs.get()) is not None:
        with suppress(OSError, ValueError):
            inputs.append(os.stat(path))


def was_read(path: FilePath) -> bool:
    """Whether this file, under any name, is among the protected inputs."""
    status = os.stat(path)
    return any(os.path.samestat(status, other) for other in _inputs.get() or ())


@contextmanager
def reading() -> Iterator[None]:
    """Turn the ways in which reading a file fails into input errors."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        raise _not_text(error, 0) from None


def read_text(path: FilePath, max_line: int = MAX_BYTES) -> str:
    """The whole of a text file, as `text_chunks` reads it."""
    return "".join(text_chunks(path, max_line))


def text_lines(path: FilePath) -> NumberedLines:
    """Each line that is not empty, with its number. The file is read a piece at a time."""
    chunks = text_chunks(path, MAX_LINE)
    lines = chain.from_iterable(chunk.removesuffix("\n").split("\n") for chunk in chunks)
    return filter(itemgetter(1), enumerate(lines, 1))


def text_chunks(path: FilePath, max_line: int = MAX_BYTES) -> Iterator[str]:
    """A UTF-8 file in pieces of whole lines that end in "\\n". A .gz or .xz file is unpacked.

    `max_line` limits the length of a line, and is at least the 4 MiB of a piece.
    """
    note_input(path)
    is_empty, lines = True, 0
    unfinished: list[str] = []  # the pieces of a line that has not ended yet
    decoder = IncrementalNewlineDecoder(getincrementaldecoder("utf-8-sig")(), translate=True)
    with reading():
        for data in chain(_byte_chunks(path), [b""]):
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeDecodeError as error:
                raise _not_text(error, lines) from None
            if "\0" in text:
                raise InputError("this is not UTF-8 text; save it as UTF-8")
            is_empty = is_empty and not text.strip()
            if sum(map(len, unfinished)) + len(text.partition("\n")[0]) > max_line:
                raise LimitError(
                    f"line {lines + 1} is longer than the limit of {max_line >> 20:,} MiB"
                )
            finished, ending, rest = text.rpartition("\n")
            if ending:
                yield "".join([*unfinished, finished, ending])
                lines, unfinished = lines + text.count("\n"), []
            unfinished.append(rest)
    if is_empty:
        raise InputError("the file is empty")
    if any(unfinished):
        yield "".join(unfinished)


def _byte_chunks(path: FilePath) -> Iterator[bytes]:
    size = 0
    with open(path, "rb") as file:
        require_small(os.fstat(file.fileno()).st_size)
        if Path(path).suffix.lower() not in (".gz", ".xz"):
            while data := file.read(_CHUNK_BYTES):
                require_small(size := size + len(data))  # A pipe does not state its size.
                yield data
            return
        from drlexact.inputs.packed import single_file_chunks, unpacked

        with unpacked(file) as stream:
            for data in single_file_chunks(stream, _CHUNK_BYTES):
                require_modest_packing(size := size + len(data), file.tell(), _PACKING_ALLOWANCE)
                yield data


def _not_text(error: UnicodeDecodeError, earlier_lines: int) -> InputError:
    line = earlier_lines + error.object[: error.start].count(b"\n") + 1
    return InputError(f"line {line}: this is not UTF-8 text; save it as UTF-8")
