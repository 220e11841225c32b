"""The layouts of arrays: which axis is the state, the action and the next state."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drlexact.build.arrays.entries import Entries, dense, entries_of, is_sparse
from drlexact.errors import InputError, Message, Option, located, quoted
from drlexact.exact.rationals import Indices
from drlexact.inputs.limits import MAX_EMPTY_ROWS, require_filled

# Sums of floats only choose a hint for the user. This is wider than any rounding of a row.
_NEAR = 0.02


class Transitions(NamedTuple):
    """The transitions of a model, one for each entry of its array that is not 0."""

    size: int  # the number of states
    width: int  # the number of actions
    states: Indices
    actions: Indices
    targets: Indices
    chances: NDArray[Any]
    pairs: Indices | None = None  # the row of `Q[k, t]` that each comes from


def axis_order(text: str) -> str:
    """The letters of an order of axes, which may be written as `sta` or `P[s, t, a]`."""
    letters = "".join(
        c for c in str(text).lower().removeprefix("p").removeprefix("q") if c.isalpha()
    )
    if sorted(letters) != sorted("sat"):
        raise InputError(
            Option("axes"),
            f" is {quoted(text)}, not an order of s (state), a (action) and t (next state)",
        )
    return letters


def spelt(key: str, axes: str) -> str:
    return f"{key}[{','.join(axes)}]"


def product_transitions(key: str, given: Any, axes: str) -> tuple[Transitions, Message | None]:
    """The transitions in a 3-D array; and a hint, if only other orders of axes give rows of 1."""
    entries = entries_of(given)
    require_filled(max(entries.shape), "states or actions", len(entries.values))
    hint = None
    if len(entries.shape) == 3 and not _fits(entries, axes):
        orders = ("".join(order) for order in permutations("ast"))
        if fitting := [order for order in orders if _fits(entries, order)]:
            options = Message.joined(" or ", (Option("axes", order) for order in fitting))
            hint = Message(
                f"the rows sum to 1 as {' or '.join(spelt(key, order) for order in fitting)}, ",
                f"not as {spelt(key, axes)}: if that is the layout, give ",
                options,
            )
    if not _is_square(entries.shape, axes):
        problem = f"the shape {entries.shape} does not fit {spelt(key, axes)}"
        if len(entries.shape) == 2 and key == "P":
            hint = Message(
                "a single matrix goes in a list, as the one action; a table of next states is ",
                Option("next_states"),
            )
        raise InputError(Message.joined("; ", filter(None, [problem, hint])))
    length, place = dict(zip(axes, entries.shape)), dict(zip(axes, entries.places))
    indices = place["s"], place["a"], place["t"]
    return Transitions(length["s"], length["a"], *indices, entries.values), hint


def _is_square(shape: tuple[int, ...], axes: str) -> bool:
    return len(shape) == 3 and 0 not in shape and shape[axes.index("s")] == shape[axes.index("t")]


def _fits(entries: Entries, axes: str) -> bool:
    """Whether every row that is not empty sums to about 1 in this order of the axes."""
    if not _is_square(entries.shape, axes):
        return False
    state, action = (entries.places[axes.index(axis)] for axis in "sa")
    try:
        weights = entries.values.astype(np.float64)
    except (TypeError, ValueError, OverflowError):  # Text such as "1/3" gets no hint.
        return False
    _, rows = np.unique(state * entries.shape[axes.index("a")] + action, return_inverse=True)
    sums = np.bincount(rows, weights)
    return bool(((sums == 0) | (abs(sums - 1) < _NEAR)).all())


def certain_transitions(given: Any) -> Transitions:
    """The transitions of a deterministic model, from the number of each next state."""
    table = dense(given)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "iu":
        raise InputError(
            "expected integers, with a row for each state and a column for each action"
        )
    size, width = table.shape
    for state, action in np.argwhere((table < -1) | (table >= size))[:1]:
        raise InputError(
            f"[{state}, {action}] is {table[state, action]}, but the states are 0 to {size - 1}"
        )
    states, actions = np.nonzero(table >= 0)
    targets = table[states, actions].astype(np.int64)
    return Transitions(size, width, states, actions, targets, np.ones_like(targets))


def paired_transitions(arrays: dict[str, Any]) -> Transitions:
    """The transitions in `Q[k, t]`, whose row k is the pair `s_indices[k]`, `a_indices[k]`."""
    if not {"Q", "s_indices", "a_indices"} <= arrays.keys():
        raise InputError("state-action pairs need all of Q, s_indices and a_indices")
    with located("Q"):
        shape, places, chances = entries_of(arrays["Q"])
        if len(shape) != 2 or 0 in shape:
            raise InputError(f"the shape {shape} does not fit Q[pair,t]")
        (count, size), (pairs, targets) = shape, places
        require_filled(count, "state-action pairs", len(chances))
        if size > count:
            raise InputError(f"{count} pairs cannot give each of {size} states an action")
    states, actions = _indices(arrays, count, s_indices=size, a_indices=count + MAX_EMPTY_ROWS)
    width = int(actions.max()) + 1
    keys = np.sort(states * width + actions)
    for key in keys[1:][keys[1:] == keys[:-1]][:1].tolist():
        raise InputError(
            f"the pair of state {key // width} and action {key % width} is given twice"
        )
    return Transitions(size, width, states[pairs], actions[pairs], targets, chances, pairs)


def _indices(arrays: dict[str, Any], count: int, **limits: int) -> Iterator[Indices]:
    for key, limit in limits.items():
        given = dense(arrays[key])
        is_whole = given.shape == (count,) and given.dtype.kind in "iu"
        if not (is_whole and 0 <= given.min() <= given.max() < limit):
            raise InputError(f"{key}: expected {count} whole numbers from 0 to below {limit}")
        yield given.astype(np.int64)


class ArrayRewards(NamedTuple):
    """The rewards of a model, as one of them for each transition."""

    values: NDArray[Any]
    depend_on_target: bool


def rewards_of(
    given: Any, transitions: Transitions, axes: str, pair_count: int | None
) -> ArrayRewards:
    """The rewards in `R[s]`, `R[s, a]`, `R[k]`, or an array with the axes of the transitions."""
    size, width = transitions.size, transitions.width
    by_axis = {"s": transitions.states, "a": transitions.actions, "t": transitions.targets}
    full_shape = tuple(width if axis == "a" else size for axis in axes)
    array: Any = entries_of(given, summed=True) if is_sparse(given) else dense(given)
    shapes: dict[str, tuple[int, ...]] = {"s": (size,), "sa": (size, width), axes: full_shape}
    if transitions.pairs is not None and pair_count is not None:
        shapes, by_axis["k"] = {"k": (pair_count,)}, transitions.pairs
    for layout, shape in shapes.items():
        if array.shape == shape:
            places = tuple(by_axis[axis] for axis in layout)
            values = array.at(places) if isinstance(array, Entries) else array[places]
            return ArrayRewards(values, "t" in layout)
    layouts = " or ".join(spelt("R", layout) for layout in shapes).replace("[k]", "[pair]")
    raise InputError(
        f"the shape {array.shape} does not fit {layouts}, for {size} states and {width} actions"
    )
