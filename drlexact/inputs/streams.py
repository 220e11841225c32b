"""Reading files within a size limit, and remembering which files a command has read."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from io import BufferedIOBase
from pathlib import Path

from drlexact.errors import InputError, LimitError
from drlexact.progress import holding

FilePath = str | os.PathLike[str]
MAX_BYTES = 2**30
_CHUNK_BYTES = 2**22
_inputs: ContextVar[list[os.stat_result] | None] = ContextVar("inputs", default=None)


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


def require_small(size: int) -> None:
    """Refuse input of more bytes than the limit."""
    if size > MAX_BYTES:
        raise LimitError(f"it is larger than the limit of {MAX_BYTES >> 20:,} MiB")


def read_text(path: FilePath) -> str:
    """The whole of a text file, as `text_chunks` reads it."""
    return "".join(text_chunks(path))


def text_chunks(path: FilePath) -> Iterator[str]:
    """A UTF-8 file in pieces of whole lines that end in "\\n". A .gz or .xz file is unpacked."""
    note_input(path)
    size = lines = 0
    is_empty = True
    with reading(), _opened(path) as file:
        require_small(os.fstat(file.fileno()).st_size)
        while data := file.read(_CHUNK_BYTES):
            data += file.readline(MAX_BYTES)
            try:
                text = data.decode("utf-8" if size else "utf-8-sig")
            except UnicodeDecodeError as error:
                raise _not_text(error, lines) from None
            require_small(size := size + len(data))
            if "\0" in text:
                raise InputError("this is not UTF-8 text; save it as UTF-8")
            text = text.replace("\r\n", "\n").replace("\r", "\n")
            lines += text.count("\n")
            is_empty = is_empty and not text.strip()
            yield text
    if is_empty:
        raise InputError("the file is empty")


@contextmanager
def _opened(path: FilePath) -> Iterator[BufferedIOBase]:
    suffix = Path(path).suffix.lower()
    if suffix not in (".gz", ".xz"):
        with open(path, "rb") as file:
            yield file
        return
    import gzip
    import lzma
    import zlib

    try:
        with gzip.open(path) if suffix == ".gz" else lzma.open(path) as unpacked:
            yield unpacked
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot unpack it: {error}") from None


def _not_text(error: UnicodeDecodeError, earlier_lines: int) -> InputError:
    line = earlier_lines + error.object[: error.start].count(b"\n") + 1
    return InputError(f"line {line}: this is not UTF-8 text; save it as UTF-8")
