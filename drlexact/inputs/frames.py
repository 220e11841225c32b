"""Recognising lists and pandas objects, without importing pandas for those who do not use it."""

import sys
from typing import Any

import numpy as np


def is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def is_frame(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_series(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "Series", ()))


def is_unlabelled(axis: Any) -> bool:
    """Whether an axis has the labels 0, 1, 2, …, which pandas gives when it is told none."""
    return axis.dtype.kind in "iu" and list(axis) == list(range(len(axis)))


def with_index_columns(frame: Any) -> Any:
    """The frame with a column for each level of its index that has a name."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def header_and_rows(frame: Any) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The titles of the columns, and the cells of each row. An empty cell is None.

    Levels of the index that have a name count as columns. Each cell keeps its column's type.
    """
    flat = with_index_columns(frame)
    columns = [
        [None if is_empty else cell for cell, is_empty in zip(column.array, column.isna())]
        for _, column in flat.items()
    ]
    return list(map(str, flat.columns)), list(zip(*columns))
