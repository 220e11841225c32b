"""The question that a model answers, and all that is particular to each kind of question."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

Values = TypeVar("Values", bound=Any)
ObjectiveKind = Literal["average", "reach", "avoid", "until", "arrival"]

_EVENTS = {"reach": "reaching the target", "avoid": "avoiding the bad states"}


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
    """

    kind: ObjectiveKind = "average"
    minimize: bool = False
    goal: str | None = field(default=None, compare=False)
    episodic: bool = field(default=False, compare=False)

    @property
    def is_probability(self) -> bool:
        """Whether the gain is the probability of reaching or avoiding some states."""
        return self.kind in _EVENTS

    @property
    def is_total(self) -> bool:
        """Whether the answer is the expected total, and not the gain."""
        return self.kind in ("until", "arrival")

    @property
    def must_arrive(self) -> bool:
        """Whether the total of a policy that may never arrive is +∞, whatever it earns."""
        return self.kind == "arrival" or (self.is_total and self.minimize)

    @property
    def noun(self) -> str:
        """What people call the gain under this objective."""
        if self.is_probability:
            return "probability"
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
        """The phrase, followed by the event if the objective is a probability."""
        return f"{phrase} of {_EVENTS[self.kind]}" if self.is_probability else phrase

    def signed(self, values: Values) -> Values:
        """The solver's values in the user's sign, or the reverse. Losses need no such change."""
        return -values if self.minimize else values
