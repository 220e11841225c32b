"""The index and the binary arrays in a UMB file, which is a tar archive and may be compressed."""

import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from drlexact.errors import InputError, LimitError, quoted
from drlexact.exact.coded import Coded, zipped
from drlexact.exact.rationals import Indices, Mask
from drlexact.inputs.limits import require_modest_packing
from drlexact.inputs.packed import is_tar, tar_members, unpacked
from drlexact.inputs.streams import reading
from drlexact.prism.language.program import Variable

_INDEX = "index.json"
_MAX_INDEX_BYTES = 2**24
_PACKING_ALLOWANCE = 2**27  # bytes; arrays of equal numbers pack far more tightly than text


class Archive:
    """The members of a UMB file."""

    def __init__(self, path: Path) -> None:
        self._files: dict[str, bytes] = {}
        with reading(), path.open("rb") as file, unpacked(file) as stream:
            if not is_tar(stream):
                raise InputError("this is not a UMB file, or it is cut off")
            total, packed_size = 0, path.stat().st_size
            for name, size in tar_members(stream):
                if name == _INDEX and size > _MAX_INDEX_BYTES:
                    limit = f"{_MAX_INDEX_BYTES >> 20} MiB"
                    raise LimitError(f"its {_INDEX} is larger than the limit of {limit}")
                require_modest_packing(total := total + size, packed_size, _PACKING_ALLOWANCE)
                self._files[name] = stream.read(size)
        try:
            self.index: dict[str, Any] = json.loads(self._bytes(_INDEX))
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise InputError(f"its {_INDEX} is not JSON") from None

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def count(self, entities: str) -> int:
        """The number of "states", "choices" or "branches"."""
        count = self.index["transition-system"][f"#{entities}"]
        if type(count) is not int or count < 1:
            raise InputError(f"its {_INDEX} gives {quoted(count)} {entities}")
        return count

    def _bytes(self, name: str, length: int | None = None) -> bytes:
        if name not in self._files:
            raise InputError(f"it lacks {name}")
        if length not in (None, found := len(self._files[name])):
            raise InputError(f"its {name} has {found:,} bytes, where the index implies {length:,}")
        return self._files[name]

    def integers(self, name: str, count: int, size: int = 8) -> Indices:
        return np.frombuffer(self._bytes(name, count * size), f"<u{size}").astype(np.int64)

    def starts(self, name: str, count: int, total: int) -> Indices:
        """Where each of `count` runs of `total` items starts. Without the file, each has one."""
        if name not in self and count == total:
            return np.arange(count + 1)
        starts = self.integers(name, count + 1)
        if starts[0] or starts[-1] != total or (np.diff(starts) < 0).any():
            raise InputError(f"its {name} does not rise from 0 to {total:,}")
        return starts

    def bits(self, name: str, count: int) -> Mask:
        """Without the file, none is set."""
        if name not in self:
            return np.zeros(count, dtype=bool)
        data = np.frombuffer(self._bytes(name, -(-count // 64) * 8), np.uint8)
        return np.unpackbits(data, count=count, bitorder="little").view(bool)

    def numbers(self, name: str, count: int, declared: dict[str, Any]) -> Coded:
        """Floats, rationals or pairs of them, as the type that is `declared` says."""
        if (kind := declared["type"]) in ("double-interval", "rational-interval"):
            end = {"type": kind.removesuffix("-interval"), "size": declared.get("size", 256) // 2}
            ends = self.numbers(name, 2 * count, end)
            return zipped([Coded(ends.values, ends.codes[side::2]) for side in (0, 1)])
        if kind == "double":
            floats = np.frombuffer(self._bytes(name, 8 * count), "<f8")
            values, codes = np.unique(floats, return_inverse=True)
            return Coded(values.tolist(), codes)
        if kind != "rational":
            raise InputError(f"its {name} has the type {quoted(kind)}, not double or rational")
        half = declared.get("size", 128) // 16
        pairs = np.frombuffer(self._bytes(name, 2 * half * count), f"V{2 * half}")
        values, codes = np.unique(pairs, return_inverse=True)
        parts = [
            (int.from_bytes(v[:half], "little", signed=True), int.from_bytes(v[half:], "little"))
            for v in values.tolist()
        ]
        if not all(bottom for _, bottom in parts):
            raise InputError(f"its {name} has a fraction with the denominator 0")
        return Coded([mpq(*part) for part in parts], codes)

    def strings(self, folder: str, count: int) -> list[str]:
        text = self._bytes(f"{folder}/strings.bin")
        starts = self.starts(f"{folder}/string-mapping.bin", count, len(text)).tolist()
        with reading():
            return [text[first:stop].decode() for first, stop in pairwise(starts)]

    def variables(self) -> Iterator[tuple[Variable, NDArray[Any]]]:
        """The Boolean and integer variables that all states have, with their values."""
        classes = self.index.get("valuations", {}).get("states", {}).get("classes", ())
        if len(classes) != 1:
            return
        fields = classes[0]["variables"]
        ends = np.cumsum([0, *map(_field_size, fields)]).tolist()
        count, width = self.count("states"), ends[-1] // 8
        if not width:
            return
        data = self._bytes("valuations/states/valuations.bin", count * width) + bytes(8)
        for item, first, stop in zip(fields, ends, ends[1:]):
            kind = item.get("type", {}).get("type")
            if kind in ("bool", "int", "uint") and not item.get("is-optional"):
                column = _bit_field(data, count, width, first, stop - first, kind == "int")
                if kind == "bool":
                    yield Variable(item["name"], is_bool=True), column != 0
                else:
                    column += item.get("offset", 0)
                    yield Variable(item["name"], int(column.min()), int(column.max())), column


def _field_size(item: dict[str, Any]) -> int:
    if "padding" in item:
        return item["padding"]
    default = {"bool": 1, "rational": 128}.get(item["type"]["type"], 64)
    return item["type"].get("size", default) + bool(item.get("is-optional"))


def _bit_field(data: bytes, count: int, width: int, first: int, size: int, signed: bool) -> Indices:
    """One field of each record of `width` bytes. The data has 8 bytes to spare at its end."""
    if not 0 < size <= 64:
        raise InputError(f"a variable has {size} bits, and from 1 to 64 can be read")
    byte, shift = divmod(first, 8)
    value = np.ndarray(count, "<u8", data, byte, (width,)) >> shift
    if shift + size > 64:
        value |= np.ndarray(count, "<u8", data, byte + 1, (width,)) << (8 - shift)
    value <<= 64 - size
    return value.view(np.int64) >> (64 - size) if signed else (value >> (64 - size)).view(np.int64)
