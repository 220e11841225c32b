"""Compressed files and tar archives, which are recognised by their first bytes."""

import bz2
import gzip
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedIOBase, BufferedReader
from typing import Any

from drlexact.errors import InputError, LimitError
from drlexact.inputs.limits import require_small

MAX_HEADER_BYTES = 2**24
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}
_TAR_MAGIC, _TAR_MAGIC_AT = (b"ustar\0", b"ustar  \0"), 257


@contextmanager
def unpacked(file: BufferedReader) -> Iterator[BufferedIOBase]:
    """The contents of an open file, which are decompressed as they are read if need be."""
    start = file.peek()
    opener = next((o for magic, o in _OPENERS.items() if start.startswith(magic)), nullcontext)
    try:
        with opener(file) as stream:
            yield stream
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot unpack it, as it is damaged or cut off: {error}") from None


def single_file_chunks(stream: BufferedIOBase, length: int) -> Iterator[bytes]:
    """The bytes of a stream, or of the one file in it if it is a tar archive, as Storm writes."""
    if not is_tar(stream):
        yield from iter(lambda: stream.read(length), b"")
        return
    for place, (_, size) in enumerate(tar_members(stream)):
        if place:
            raise InputError("it is an archive of several files; unpack it, and give one of them")
        require_small(size)
        for start in range(0, size, length):
            yield stream.read(min(length, size - start))


def is_tar(stream: BufferedIOBase) -> bool:
    """Whether a stream that is at its start holds a tar archive."""
    start = stream.read(tarfile.BLOCKSIZE)
    stream.seek(0)
    return start.startswith(_TAR_MAGIC, _TAR_MAGIC_AT)


def tar_members(stream: BufferedIOBase) -> Iterator[tuple[str, int]]:
    """The name and the size of each file in an archive, with `stream` at the start of its bytes."""
    headers: Any = _HeaderReader(stream)
    try:
        with tarfile.open(fileobj=headers, mode="r:") as archive:
            for member in archive:
                if member.issparse() or member.size < 0 or (member.size and not member.isfile()):
                    raise InputError("its archive holds something other than plain files")
                if member.isfile():
                    stream.seek(member.offset_data)
                    yield member.name.removeprefix(".").removeprefix("/"), member.size
        # `tarfile` takes a damaged or missing header for the end, which would drop files silently.
        if headers.last_block != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError
    except (tarfile.TarError, RecursionError):
        raise InputError("its archive is damaged or cut off") from None


class _HeaderReader:
    """The stream as `tarfile` sees it. That reads a header whole, whatever length it claims."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self.seek, self.tell = stream.seek, stream.tell
        self.last_block = b""
        self._stream, self._bytes_read = stream, 0

    def read(self, size: int) -> bytes:
        self._bytes_read += size
        if size < 0 or self._bytes_read > MAX_HEADER_BYTES:
            raise LimitError(
                f"its tar headers are larger than the limit of {MAX_HEADER_BYTES >> 20} MiB"
            )
        self.last_block = self._stream.read(size)
        return self.last_block
