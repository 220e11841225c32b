"""Reward structures. A model keeps all of its own, and a question chooses one."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any, Generic, TypeVar

from drlexact.errors import InputError
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Rationals
from drlexact.model.intervals import Intervals
from drlexact.model.objective import Objective

UNNAMED = ""  # The key of rewards that come without a name, such as `rewards` in a native file.
Structure = TypeVar("Structure")


@dataclass(frozen=True, eq=False)
class Rewards:
    """One reward structure, in the user's sign.

    Attributes:
        by_row: The reward of each state-action pair, expected over the next state.
        objective: What their gain stands for, if a question does not say otherwise.
        by_entry: The reward of each transition, if they differ within a row.
        intervals: The world's with these rewards, unless `by_row` says all about them.
        notes: What was assumed in reading them.
        averaged_row: A row that lists one next state with different rewards, if there is one.
            `by_entry` has their mean.
    """

    by_row: Pooled
    objective: Objective
    by_entry: Rationals | None = None
    intervals: Intervals | None = None
    notes: tuple[str, ...] = ()
    averaged_row: int | None = None


class Structures(Mapping[str, Structure], Generic[Structure]):
    """Reward structures by name, each made on first use. A faulty one fails only if it is used."""

    def __init__(self, makers: Mapping[str, Callable[[], Structure]]) -> None:
        self._names, self._makers, self._lock = list(makers), dict(makers), Lock()
        self._made: dict[str, Structure | InputError] = {}

    def __getitem__(self, name: str) -> Structure:
        with self._lock:
            if name not in self._made:
                try:
                    self._made[name] = self._makers[name]()
                except InputError as error:
                    self._made[name] = error
                del self._makers[name]  # This frees what it was made from.
        if isinstance(made := self._made[name], InputError):
            raise type(made)(made.message)
        return made

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def faultless(self) -> dict[str, Structure]:
        """Make them all, and give those that have no fault."""
        found = {}
        for name in self:
            with suppress(InputError):
                found[name] = self[name]
        return found

    def __getstate__(self) -> dict[str, Any]:
        """Functions do not pickle, so a copy gets what they make."""
        self.faultless()
        return {"_names": self._names, "_made": self._made}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _makers={}, _lock=Lock())
