"""Advisors as something to write, and as NumPy arrays."""

import io
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from drlexact import files
from drlexact.errors import InputError, quoted, unknown
from drlexact.model.mdp import MDP
from drlexact.model.policy import Policy
from drlexact.results.columns import array_order


@runtime_checkable
class ActionTable(Protocol):
    """An optimal policy or sets of actions, as `analyze` gives them."""

    @property
    def actions(self) -> Sequence[str]:
        """All the model's actions, in declared order."""

    def as_advice(self) -> Mapping[str, Mapping[str, Fraction]]:
        """`{state: {action: probability}}`."""


class Advice(NamedTuple):
    """An advisor apart from its model."""

    choices: Mapping[str, Mapping[str, Fraction]]
    actions: Sequence[str]


def read_array(path: Path) -> NDArray[Any]:
    """The one array in a file, or else the one that is called `advisor`."""
    arrays = files.arrays.load_arrays(path)
    if not isinstance(arrays, Mapping):
        return arrays
    if len(arrays) != 1 and "advisor" not in arrays:
        raise unknown("array", "advisor", arrays)
    return arrays.get("advisor", next(iter(arrays.values())))


def array_bytes(advice: Advice) -> bytes:
    """An .npy file with a row of floats for each state, provided that they read back exactly."""
    actions, rows = array_order(advice.actions), []
    checked: set[tuple[Fraction, ...]] = {()}  # A state that is left out gets zeros.
    for state in array_order(list(advice.choices)):
        choice = advice.choices[state]
        rows.append([float(choice.get(action, 0)) for action in actions])
        if (chances := tuple(choice.values())) not in checked and not _survives_floats(chances):
            raise InputError(
                f"floats cannot hold the probabilities of state {quoted(state)} exactly; "
                "write a table or a native file"
            )
        checked.add(chances)
    np.save(buffer := io.BytesIO(), np.array(rows))
    return buffer.getvalue()


def is_advisor_array(path: Path) -> bool:
    """Whether an .npy file holds rows of probabilities, as `array_bytes` writes them."""
    array = read_array(path)
    is_matrix = array.ndim == 2 and array.dtype.kind == "f"
    return is_matrix and bool((array >= 0).all() and np.allclose(array.sum(axis=1), 1))


def _survives_floats(chances: Sequence[Fraction]) -> bool:
    model = MDP({"s": dict.fromkeys(range(len(chances)), "s")})
    read = Policy(model, {"s": dict(enumerate(map(float, chances)))})
    return list(read["s"].values()) == list(chances)
