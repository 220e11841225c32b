"""Arrays whose axes have labels: data frames, series, and mappings of them."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import coo_array, issparse

from drlexact.build.arrays.entries import dense
from drlexact.errors import InputError, Option, listed, located, unknown
from drlexact.inputs.frames import is_frame, is_series, is_unlabelled
from drlexact.inputs.names import names_of
from drlexact.results.columns import array_order

# An axis is a letter: s is the state, a the action, t the next state, and k a state-action pair.
_KINDS = {"s": "state", "t": "state", "a": "action", "k": "pair"}


def has_labels(given: Any) -> bool:
    if _is_mapping(given) or is_frame(given) or is_series(given):
        return True
    return _may_hold_labels(given) and any(map(has_labels, given))


def _is_mapping(given: Any) -> bool:
    return isinstance(given, Mapping) and not issparse(given)  # SciPy's DOK format is a dict.


def _may_hold_labels(given: Any) -> bool:
    """Whether `given` is a list of more than numbers. Rows of numbers are many, and are skipped."""
    is_list = isinstance(given, list | tuple) or (
        isinstance(given, np.ndarray) and given.dtype == object and given.ndim == 1
    )
    return is_list and len(given) > 0 and np.iterable(given[0]) and not isinstance(given[0], str)


def depth_of(given: Any) -> int:
    """The number of axes."""
    if _is_mapping(given):
        return 1 + max(map(depth_of, given.values()), default=0)
    return 1 + depth_of(given[0]) if _may_hold_labels(given) else np.ndim(given)


def unstacked(given: Any) -> Any:
    """A frame or series whose index has two levels, as a mapping by the first of them."""
    if (is_frame(given) or is_series(given)) and given.index.nlevels == 2:
        return {key: part.droplevel(0) for key, part in given.groupby(level=0, sort=False)}
    return given


class AxisLabels:
    """The labels that the axes of a model's arrays share, each kind in one order."""

    def __init__(self, declared: Mapping[str, Sequence[Any]]) -> None:
        """`declared` has the values of the kinds that the user has listed, such as `"state"`."""
        self._values = {kind: self._by_name(kind, values) for kind, values in declared.items()}

    @staticmethod
    def _by_name(kind: str, values: Any) -> dict[str, Any]:
        return dict(zip(names_of(kind, values), values))

    def values(self, kind: str) -> list[Any] | None:
        return list(self._values[kind].values()) if kind in self._values else None

    def learn(self, given: Any, axes: str) -> None:
        """Take the kinds that are still unknown from the labels of `given`."""
        found = sorted(_axes_of(given, axes), key=lambda item: item[0] == "t")  # rows come first
        for kind in dict.fromkeys(_KINDS.values()):
            own = [(axis, labels) for axis, labels in found if _KINDS[axis] == kind]
            if kind not in self._values and (by_name := self._gathered(kind, own)):
                order = by_name if kind == "pair" else array_order(list(by_name))
                self._values[kind] = {name: by_name[name] for name in order}

    def _gathered(self, kind: str, axes: list[tuple[str, Any]]) -> dict[str, Any]:
        """The labels on all the axes of one kind, by name."""
        labelled = [(axis, labels) for axis, labels in axes if not _is_from_zero(labels)]
        from_zero = [labels for _, labels in axes if _is_from_zero(labels)]
        if not all(isinstance(label, Integral) for _, labels in labelled for label in labels):
            # Beside names, 0, 1, 2… are positions; and a next state with no row may be misspelt.
            axes = [item for item in labelled if item[0] != "t"] or labelled
        elif not labelled and all(labels.name is None for labels in from_zero):
            return {}
        else:
            # A pivot lists only the numbers that occur, so its rows and columns may differ.
            _refuse_shifted(kind, from_zero, {label for _, own in labelled for label in own})
        by_name: dict[str, Any] = {}
        for _, labels in axes:
            by_name |= self._by_name(kind, labels)
        return by_name

    def arranged(self, given: Any, axes: str) -> Any:
        """`given` without labels, with its axes in the shared order. What is left out is 0."""
        if is_frame(given) or is_series(given):
            places, shape = zip(*map(self._places, given.axes, axes))
            values = given.to_numpy()
            array = np.zeros(shape, dtype=values.dtype)
            array[np.ix_(*places)] = values
            if axes[-1] == "t":  # Pivoting leaves a cell empty where there is no such transition.
                array[np.ix_(*places)] = np.where(given.isna(), 0, values)
            return array
        if _is_mapping(given):
            positions, size = self._places(list(given), axes[0])
            parts = {}
            for position, (label, part) in zip(positions, given.items()):
                with located(_KINDS[axes[0]], label):
                    parts[position] = self.arranged(part, axes[1:])
            blank = _zeros_like(next(iter(parts.values()), 0))
            return [parts.get(position, blank) for position in range(size)]
        return [self.arranged(part, axes[1:]) for part in given] if has_labels(given) else given

    def _places(self, labels: Any, axis: str) -> tuple[Sequence[int], int]:
        """Where each label goes, and the length of the arranged axis."""
        kind = _KINDS[axis]
        index = {name: place for place, name in enumerate(self._values.get(kind, ()))}
        names = names_of(kind, labels)
        stranger = next((name for name in names if name not in index), None)
        if stranger is None:
            return [index[name] for name in names], len(index)
        if _is_from_zero(labels):
            return range(len(labels)), len(labels)
        raise unknown(kind, stranger, index)


def _is_from_zero(labels: Any) -> bool:
    """Whether this is a pandas axis with the labels 0, 1, 2, …"""
    return hasattr(labels, "dtype") and is_unlabelled(labels)


def _refuse_shifted(kind: str, from_zero: list[Any], numbers: set[int]) -> None:
    """Refuse an axis whose 0, 1, 2, … could be labels, or the positions of the other `numbers`."""
    for labels in from_zero:
        if labels.name is None and len(labels) == len(numbers) and set(labels) != numbers:
            raise InputError(
                f"one axis has the {kind}s {listed(sorted(numbers))}, and another has 0, 1, …, "
                "which could be labels or positions; label both, or list them all in ",
                Option("actions" if kind == "action" else "states"),
            )


def _zeros_like(part: Any) -> Any:
    return coo_array(part.shape, dtype=part.dtype) if issparse(part) else np.zeros_like(dense(part))


def _axes_of(given: Any, axes: str) -> Iterator[tuple[str, Any]]:
    """The letter and the labels of each axis that pandas or a mapping labels."""
    if not has_labels(given):
        return
    is_pandas = is_frame(given) or is_series(given)
    if not axes or (is_pandas and given.ndim != len(axes)):
        raise InputError("it has too few or too many axes; a data frame has two")
    if is_pandas:
        yield from zip(axes, given.axes)
        return
    if _is_mapping(given):
        yield axes[0], list(given)
    for part in given.values() if _is_mapping(given) else given:
        yield from _axes_of(part, axes[1:])
