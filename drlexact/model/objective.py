"""The question that a model answers, and all that is particular to each kind of question."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, NoReturn, TypeVar

from drlexact.errors import InputError, Option
from drlexact.inputs.numbers import Number
from drlexact.results.wording import cell, counted

Values = TypeVar("Values", bound=Any)
ObjectiveKind = Literal["average", "reach", "avoid", "until", "arrival"]

_EVENTS = {"reach": "reaching the target", "avoid": "avoiding the bad states"}


@dataclass(frozen=True)
class Deadline:
    """How much a run may use before it ends.

    Attributes:
        allowance: The number of steps, or the most that may be collected of `structure`.
        structure: The reward structure that the clock counts; None if it counts steps.
        exclusive: Whether the run must collect less than that. A question's own deadline never is.
        is_instant: Whether only the reward of the state after the last step counts.
    """

    allowance: Fraction
    structure: str | None = None
    exclusive: bool = False
    is_instant: bool = False

    def amount(self, left: Fraction | int) -> str:
        """A reading of the clock in words, such as "6 steps" or "3 of fuel"."""
        if self.structure is None:
            return counted(int(left), "step")
        return f"{cell(Fraction(left))} of {cell(self.structure)}"

    def __str__(self) -> str:
        return f"{'after' if self.is_instant else 'within'} {self.amount(self.allowance)}"


Within = Number | Mapping[str, Number] | Deadline  # Text may also be "NAME=B".


@dataclass(frozen=True)
class Objective:
    """What is asked of a model, once its states and rewards have been changed to suit.

    Attributes:
        kind: `"average"` for the long-run average of the model's own rewards; `"reach"` or
            `"avoid"` for a probability; `"until"` for the total up to a set of states; `"arrival"`
            for that total as a model checker maximises it, where a run that misses the set earns ∞.
        minimize: Whether less is better.
        goal: The condition that the option `goal` rewarded, if it was given.
        episodic: Whether the option `terminal` decided what follows the end of an episode.
        deadline: When the run ends, if it does. The gain is then the probability of an event by
            that time, or else the total of the rewards up to it.
    """

    kind: ObjectiveKind = "average"
    minimize: bool = False
    goal: str | None = field(default=None, compare=False)
    episodic: bool = field(default=False, compare=False)
    deadline: Deadline | None = None

    @property
    def is_probability(self) -> bool:
        """Whether the gain is the probability of reaching or avoiding some states."""
        return self.kind in _EVENTS

    @property
    def is_total(self) -> bool:
        """Whether the answer is the expected total, and not the gain."""
        if self.deadline:
            return not (self.is_probability or self.deadline.is_instant)
        return self.kind in ("until", "arrival")

    @property
    def must_arrive(self) -> bool:
        """Whether the total of a policy that may never arrive is +∞, whatever it earns."""
        if self.deadline:
            return False
        return self.kind == "arrival" or (self.is_total and self.minimize)

    @property
    def noun(self) -> str:
        """What people call the gain under this objective."""
        if self.is_probability:
            return "probability"
        if self.deadline and self.deadline.is_instant:
            return "expected reward" if self.goal is None else "probability"
        if self.deadline:
            return self.total_noun
        if self.minimize:
            return "average cost"
        return "average reward" if self.is_total else "gain"

    @property
    def total_noun(self) -> str:
        """What people call the expected total."""
        return "total cost" if self.minimize else "total reward"

    @property
    def answer_noun(self) -> str:
        """What people call the answer: the total if that is asked for, and otherwise the gain."""
        return self.total_noun if self.is_total else self.noun

    def with_event(self, phrase: str) -> str:
        """The phrase, followed by the event of a probability, and by any deadline."""
        event = f"{phrase} of {_EVENTS[self.kind]}" if self.is_probability else phrase
        return f"{event} {self.deadline}" if self.deadline else event

    def signed(self, values: Values) -> Values:
        """The solver's values in the user's sign, or the reverse. Losses need no such change."""
        return -values if self.minimize else values


def refuse_deadline(objective: Objective, job: str) -> NoReturn:
    cause = f"{job} needs an endless run, but this question has a deadline, {objective.deadline}"
    raise InputError(cause, "; ask without ", Option("within"))
