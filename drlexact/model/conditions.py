"""Conditions, which name sets of states: for objectives, and for the bad states of `risk`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Real
from typing import Any, Protocol

import numpy as np

from drlexact.errors import InputError, quoted, unknown
from drlexact.exact.rationals import Indices, Mask
from drlexact.inputs.names import is_mask, name_of
from drlexact.model.recording import Recording
from drlexact.results.naming import text_of

# A label, a state or an expression; a collection of them; a predicate; or a boolean per state.
Condition = Hashable | Iterable[Any] | Callable[[Any], object] | Mask
INITIAL_LABEL = "init"
ADDED_START_LABEL = "added_start"  # A state that only draws the first one. It uses up no step.
_BOOLEANS = (bool, np.bool_)


class Variables(Protocol):
    """The variables of a PRISM or JANI model, with their values in each state."""

    def where(self, expression: str, labels: Mapping[str, Indices]) -> Mask:
        """The states in which `expression` holds. A faulty one raises `InputError`."""

    def may_lie_past_goal(self, name: str) -> bool:
        """Whether a name that the model lacks could be that of a state which was not built."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The states that a condition names. As a condition itself, it may be empty.

    Attributes:
        states: Those states.
        text: What messages call the condition.
        parts: Each alternative that the condition joins, as messages call it, and its states.
    """

    states: Mask
    text: str = "its condition"
    parts: Sequence[tuple[str, Indices | list[int]]] = ()


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What a condition can refer to, beside the names of states."""

    labels: Mapping[str, Indices] = field(default_factory=dict)
    variables: Variables | None = None
    # What a predicate gets for each state, if not its name. States past the end meet no predicate.
    values: Sequence[Any] | None = None
    start: int = 0  # The state that has the label "init", unless `labels` says otherwise.
    recording: Recording | None = None  # of the Gymnasium environment, if there is one

    def where(self, condition: Condition, states: Sequence[str]) -> Mask:
        return self.select(condition, states).states

    def select(self, condition: Condition, states: Sequence[str]) -> Selection:
        """The states that meet `condition`. One that no state meets is an error."""
        if isinstance(condition, Selection):
            return condition

        @cache
        def index() -> Mapping[str, int]:
            return dict(zip(states, range(len(states))))

        def find(name: str) -> int | None:
            if self.variables is None:
                return index().get(name)
            return states.index(name) if name in states else None  # No index of names is built.

        parts = _parts(condition, find, len(states))
        holds = np.zeros(len(states), dtype=bool)
        selected = []
        for part in parts:
            found: Any
            if is_mask(part):
                if part.shape != holds.shape:
                    raise InputError(f"there are {part.size} booleans for {len(states)} states")
                what, found = "the condition", np.flatnonzero(part)
            elif callable(part):
                subjects = states if self.values is None else self.values
                what, found = "the predicate", np.flatnonzero([bool(part(s)) for s in subjects])
            else:
                what, found = quoted(text_of(part)), self._named(name_of(part), states, find)
            if not len(found):
                raise InputError(f"{what} holds in no state")
            holds[found] = True
            selected.append((what, found))
        if not parts:
            raise InputError("the set of states is empty")
        return Selection(holds, "the goal" if callable(condition) else text_of(condition), selected)

    def _named(
        self, name: str, states: Sequence[str], find: Callable[[str], int | None]
    ) -> Indices | list[int]:
        if len(self.labels.get(name, ())):
            return self.labels[name]
        if (state := find(name)) is not None:
            return [state]
        labels = {INITIAL_LABEL: np.array([self.start]), **self.labels}
        if name in labels:
            return labels[name]
        if self.variables is not None:
            return np.flatnonzero(self.variables.where(name, labels))
        # People quote a label as PRISM does, whatever the format.
        if len(name) > 2 and name[0] == name[-1] == '"' and name[1:-1] in labels:
            return labels[name[1:-1]]
        raise unknown("label or state", name, [*self.labels, *states])


def _parts(condition: Any, find: Callable[[str], int | None], size: int) -> list[Any]:
    """The alternatives that a condition joins. A tuple is one state, if one has that name."""
    if is_mask(condition) or isinstance(condition, str) or not isinstance(condition, Iterable):
        return [condition]
    if isinstance(condition, Hashable) and find(text_of(condition)) is not None:
        return [condition]
    if hasattr(condition, "items"):  # A mapping, or a pandas series.
        pairs = list(condition.items())
        if all(isinstance(holds, _BOOLEANS) for _, holds in pairs):
            return [state for state, holds in pairs if holds]
        if isinstance(condition, Mapping):
            raise InputError("a mapping must give True or False for each of its states")
    parts = list(condition)
    if parts and all(isinstance(part, _BOOLEANS) for part in parts) and find("True") is None:
        return [np.array(parts)]
    if len(parts) == size > 2 and all(isinstance(p, Real) and p in (0, 1) for p in parts):
        raise InputError("these 0s and 1s could be states or a mask; give a mask as booleans")
    return parts
