"""Files of arrays: NumPy's .npy and .npz, and MATLAB's .mat."""

import math
import struct
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from drlexact.build.arrays import KEYS, array_source
from drlexact.build.arrays.entries import dense
from drlexact.build.arrays.layouts import axis_order
from drlexact.build.source import Options, Source
from drlexact.errors import InputError, listed, located, unknown
from drlexact.files.csv.header import Columns, are_log_titles
from drlexact.inputs.limits import require_small
from drlexact.inputs.names import require_distinct
from drlexact.inputs.streams import reading

_DISCOUNTS = ("beta", "gamma", "discount")  # often saved beside a model, but no part of it
_TAGGED_VERSION, _HDF5_VERSION = 1, 2  # how `matfile_version` reports formats 5 to 7, and 7.3
_COMPRESSED_TAG = 15
_MATLAB_AXES = "sta"
_LISTS = ("s_indices", "a_indices", "initial", "advisor")


def read_model(path: Path, options: Options) -> Source:
    """The model in an .npz or .mat file, whose arrays are named as in `from_arrays`."""
    if is_matlab(path):
        return _read_matlab(path, options)
    stored = load_numpy(path)
    if not isinstance(stored, dict):
        raise InputError("this is a single array, not an .npz archive")
    require_distinct("array", map(str.lower, stored))
    titles, unread = _recognised(stored)
    if unread:
        raise unknown("array", unread[0], KEYS)
    arrays = {key: stored[title][()] for key, title in titles.items()}
    return array_source(arrays, options.axes, options.minimize)


def has_log(path: Path, columns: Columns | None) -> bool:
    """Whether the arrays of an .npz file are the columns of a log, as in D4RL."""
    try:
        with ZipFile(path) as archive:
            titles = [name.removesuffix(".npy") for name in archive.namelist()]
    except Exception:  # The model's reader says what is wrong.
        return False
    if not are_log_titles(titles, columns) or {"P", "Q"} & set(map(str.upper, titles)):
        return False
    return not _is_table_of_next_states(path, titles)


def _is_table_of_next_states(path: Path, titles: list[str]) -> bool:
    """A deterministic model can have a log's titles, but it has a column for each action."""
    known, unread = _recognised(dict.fromkeys(titles))
    if unread or not {"states", "actions", "next_states"} <= known.keys():
        return False
    stored = load_numpy(path)
    states, actions, table = (stored[known[key]] for key in ("states", "actions", "next_states"))
    return table.shape == (*states.shape[:1], *actions.shape[:1])


def _read_matlab(path: Path, options: Options) -> Source:
    """A saved workspace may hold other variables too, and its `P` has the action last."""
    stored = load_matlab(path)
    titles, unread = _recognised(stored)
    if unread and titles.keys().isdisjoint("PQ"):
        raise unknown("array", unread[0], KEYS)
    arrays = {}
    for key, title in titles.items():
        with located(title):
            arrays[key] = from_matlab(key, stored[title])
    axes = _align_axes(arrays, options.axes)
    source = array_source(arrays, axes, options.minimize)
    if unread:
        source.table.notes.append(f"these variables were not read: {listed(unread)}")
    return source


def _align_axes(arrays: dict[str, Any], stated: str | None) -> str | None:
    """Give `R` the axes of the transitions, and return those for `array_source`.

    A cell array has a matrix for each action, while a 3-D array has the stated axes, or MATLAB's.
    Each keeps its own meaning beside the other.
    """
    transitions, rewards = arrays.get("P", arrays.get("Q")), arrays.get("R")
    if transitions is None or "s_indices" in arrays:
        return stated
    axes = axis_order(stated) if stated else _MATLAB_AXES if "P" in arrays else "sat"
    if isinstance(transitions, list):
        if "P" in arrays and isinstance(rewards, np.ndarray) and rewards.ndim == 3:
            arrays["R"] = np.einsum(f"{axes}->ast", rewards)
            return None
        return stated
    if transitions.ndim == 2 and "P" in arrays and stated is None:
        # MATLAB drops a last axis of length 1, so this is the matrix of the only action.
        arrays["P"] = [transitions]
        if getattr(rewards, "shape", None) == transitions.shape:
            arrays["R"] = [rewards]
        return None
    if isinstance(rewards, list):
        with located("R"):
            by_action = dense(list(map(dense, rewards)))
        arrays["R"] = np.einsum(f"ast->{axes}", by_action) if by_action.ndim == 3 else by_action
    return axes


def _recognised(stored: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """The title under which each argument is stored, in any letter case; and the other titles."""
    by_lower_case = {title.lower(): title for title in stored}
    titles = {
        key: key if key in stored else by_lower_case[key.lower()]
        for key in KEYS
        if key.lower() in by_lower_case
    }
    others = [title for title in stored if title not in titles.values()]
    return titles, [title for title in others if title.lower() not in _DISCOUNTS]


def load_arrays(path: Path) -> NDArray[Any] | dict[str, NDArray[Any]]:
    """The contents of a file that is to hold an advisor: one array, or several by name."""
    if not is_matlab(path):
        return load_numpy(path)
    variables = load_matlab(path)
    for key in list(variables) if len(variables) == 1 else variables.keys() & {"advisor"}:
        variables[key] = from_matlab("advisor", variables[key])
    return variables


def is_matlab(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def load_numpy(path: Path) -> NDArray[Any] | dict[str, NDArray[Any]]:
    """The contents of an .npy or .npz file. Nothing is ever unpickled."""
    with reading():
        require_small(path.stat().st_size)
        try:
            loaded = np.load(path, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return _bounded(loaded)
            with loaded:
                require_small(sum(member.file_size for member in loaded.zip.infolist()))
                return {key: _bounded(np.asarray(array)) for key, array in loaded.items()}
        except (InputError, OSError):
            raise
        except Exception as error:  # A damaged archive fails in many ways.
            cause = (
                "it holds pickled objects, or is no NumPy file" if "pickle" in str(error) else error
            )
            raise InputError(f"NumPy cannot read it safely: {cause}") from None


def _bounded(array: NDArray[Any]) -> NDArray[Any]:
    """An array of bits, or with an empty axis, has far more entries than its bytes suggest."""
    require_small(8 * math.prod(filter(None, array.shape)))
    return array


def load_matlab(path: Path) -> dict[str, Any]:
    """The variables of a .mat file, as SciPy gives them."""
    from scipy.io import matlab

    with reading(), path.open("rb") as file:
        require_small(path.stat().st_size)
        try:
            # SciPy only warns of a variable that it cannot read, or that is stored twice.
            with warnings.catch_warnings(action="error"):
                for notice in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
                    warnings.simplefilter("ignore", notice)
                version, _ = matlab.matfile_version(file)
                if version == _HDF5_VERSION:
                    raise InputError("this is MATLAB's format 7.3; write it with save(..., '-v7')")
                if version == _TAGGED_VERSION:
                    _require_small_unpacked(file)
                for _, shape, kind in matlab.whosmat(file):
                    if kind not in ("sparse", "logical"):  # A logical matrix may be sparse too.
                        require_small(8 * math.prod(shape))
                variables = matlab.loadmat(file)
        except InputError:
            raise
        except Exception as error:  # A damaged file fails in many ways.
            raise InputError(f"it cannot be read as a MATLAB file: {error}") from None
    return {key: value for key, value in variables.items() if not key.startswith("__")}


def _require_small_unpacked(file: BinaryIO) -> None:
    """Measure the compressed variables, since the shape of a cell array does not show its size."""
    file.seek(126)  # The header ends in two letters that give the byte order.
    tag, size = struct.Struct("<II" if file.read(2) == b"IM" else ">II"), 0
    while len(start := file.read(tag.size)) == tag.size:
        kind, length = tag.unpack(start)
        end, unpacker = file.tell() + length, zlib.decompressobj()
        while kind == _COMPRESSED_TAG and (data := file.read(min(2**14, end - file.tell()))):
            require_small(size := size + len(unpacker.decompress(data)))
        file.seek(end)


def from_matlab(key: str, value: Any) -> Any:
    """One variable as NumPy would hold it. In MATLAB, even a list or a number is a matrix."""
    if issparse(value):
        if key in ("P", "Q") or (key == "R" and min(value.shape) > 1):
            return value
        value = dense(value)
    value = _bounded(value)
    if value.dtype.kind == "U":
        texts = [text.rstrip() for text in value.ravel().tolist()]
        return texts[0] if len(texts) == 1 else texts
    if value.dtype == object:  # a cell array, of matrices or of names
        cells = list(value.ravel())
        return cells if key in ("P", "Q", "R") else [from_matlab("", cell) for cell in cells]
    if key == "next_states":  # MATLAB stores whole numbers as floats.
        return from_matlab("s_indices", value.reshape(1, -1)).reshape(value.shape)
    if key in ("P", "Q") or value.ndim != 2 or min(value.shape) > 1:
        return value
    flat = value.ravel()
    if key == "R" or flat.dtype.kind not in "iuf" or (flat % 1).any():
        return flat
    if key in _LISTS and flat.all():
        raise InputError(
            "these numbers may count from 1, as in MATLAB, or from 0, as here; "
            "subtract 1, or use names"
        )
    whole = flat.astype(np.int64)
    return whole[0] if len(whole) == 1 and key in ("initial", "") else whole
