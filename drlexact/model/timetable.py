"""Policies that follow a deadline's clock, as users give and get them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from drlexact.model.objective import Deadline
from drlexact.results.columns import ByState
from drlexact.results.result import Value

ClockName = Literal["steps_left", "cost_left"]
CLOCKS: dict[str, ClockName] = {name: name for name in get_args(ClockName)}


def clock_name(deadline: Deadline) -> ClockName:
    """What files call a reading of this deadline's clock."""
    return "steps_left" if deadline.structure is None else "cost_left"


@dataclass(frozen=True)
class Timetable:
    """Choices that depend on how much of a deadline is left. Give it wherever a policy is wanted.

    Attributes:
        entries: `{left: choices}`. The least `left` has a whole policy, in any shape that `Policy`
            takes. Each other has `{state: choice}` for the states that change, from that much up.
        clock: What `left` counts; by default, whatever the model's deadline does.

    >>> import drlexact as dx
    >>> moves = {"s": {"walk": "t", "run": {"home": "1/2", "pit": "1/2"}}, "t": {"on": "home"}}
    >>> trip = dx.MDP(moves, absorbing=["home", "pit"], reach="home", within=5)
    >>> policy = dx.Policy(trip, Timetable({1: {"s": "run"}, 2: {"s": "walk"}}))
    >>> policy["s"], policy.at(1)["s"]
    ({'walk': Fraction(1, 1)}, {'run': Fraction(1, 1)})
    """

    entries: Mapping[Any, Any]
    clock: ClockName | None = None


class TimedActions(ByState[Value]):
    """Actions by state for the whole allowance. As a policy or a file, they follow the clock."""

    def __init__(self, whole: ByState[Value], timetable: Callable[[], Timetable]) -> None:
        vars(self).update(vars(whole))
        self._timetable = timetable

    @cached_property
    def timetable(self) -> Timetable:
        return self._timetable()

    def __reduce__(self) -> tuple[Any, ...]:
        _, parts = super().__reduce__()
        return TimedActions, (ByState(*parts), None), {"timetable": self.timetable}


def timetable_in(choices: object) -> Timetable | None:
    """The timetable that these choices are or have, if any."""
    if isinstance(choices, Timetable):
        return choices
    return getattr(choices, "timetable", None) if isinstance(choices, Mapping) else None
