"""A model checker's properties, whatever language they were written in, and their questions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from gmpy2 import mpq

from drlexact.errors import InputError
from drlexact.exact.rationals import Mask
from drlexact.model.conditions import Selection
from drlexact.model.objective import Deadline
from drlexact.questions.asking import Question

States = TypeVar("States")  # A set of states: an expression as it is read, and then a mask.
Other = TypeVar("Other")
MeasureKind = Literal["reach", "avoid", "until", "total", "average", "share", "instant"]
PRINTING_FILTERS = ("print", "printall")


class Inequality(NamedTuple):
    """The value stands on the left of `symbol`, and `bound` on its right."""

    symbol: str
    bound: mpq


@dataclass(frozen=True)
class Measure(Generic[States]):
    """One P, R or S operator.

    Attributes:
        kind: The probability to `"reach"` the goal before a forbidden state, or to `"avoid"` those
            states. The rewards `"until"` the goal, in `"total"`, or on long-run `"average"`.
            The long-run `"share"` of time in the goal. At the `"instant"` that `within` names, the
            probability of being in the goal, or else the reward of the state.
        minimize: Whether the policy makes the value least.
        nature: What the choice within a model's intervals makes it: "min", "max", or left open.
        reward: The reward structure. Without one, each step earns 1.
        delay: The steps that pass before the event counts.
        after: The event counts only once the run has overspent this allowance of a reward.
        within: When it no longer counts. Steps are counted from the end of the delay.
    """

    kind: MeasureKind
    minimize: bool
    nature: str = ""
    goal: States | None = None
    forbidden: States | None = None
    reward: str | None = None
    delay: int = 0
    after: Deadline | None = None
    within: Deadline | None = None
    comparison: Inequality | None = None

    @property
    def is_probability(self) -> bool:
        return self.kind in ("reach", "avoid")

    @property
    def is_total(self) -> bool:
        return self.kind in ("until", "total")

    @property
    def allowance(self) -> Deadline | None:
        """The limit on another reward up to which a total counts, if it has one."""
        counts_reward = self.within is not None and self.within.structure is not None
        return self.within if self.is_total and counts_reward else None

    @property
    def starts_late(self) -> bool:
        """Whether a first part of the run does not count."""
        return bool(self.delay or self.after)

    @property
    def ends(self) -> list[States]:
        """The sets of states after which nothing changes the value."""
        if self.starts_late or self.kind in ("share", "instant"):
            return []
        return [states for states in (self.goal, self.forbidden) if states is not None]


@dataclass(frozen=True)
class Property(Generic[States]):
    """What one property asks for.

    Attributes:
        measures: One, or the objectives of a `multi`.
        filter: How the values in several states make one answer, as PRISM calls it.
        states: The states that the filter is over, if not the initial ones.
    """

    measures: tuple[Measure[States], ...]
    filter: str = "state"
    states: States | None = None

    def evaluated(self, where: Callable[[States], Other]) -> "Property[Other]":
        """The same property with each set of states converted."""

        def converted(states: States | None) -> Any:
            return None if states is None else where(states)

        measures: Any = tuple(
            replace(own, goal=converted(own.goal), forbidden=converted(own.forbidden))
            for own in self.measures
        )
        return Property(measures, self.filter, converted(self.states))


class Stated(NamedTuple, Generic[States]):
    """A property as a user knows it. It holds its own fault, so that it spoils no other.

    Attributes:
        name: Its own name, or else its number in the file, or else its formula.
        formula: Its text, if it has one beside its name.
    """

    name: str
    formula: str
    meaning: Property[States] | InputError

    @classmethod
    def reading(
        cls, name: str, formula: str, read: Callable[[], Property[States]]
    ) -> "Stated[States]":
        try:
            return cls(name, formula, read())
        except InputError as error:
            return cls(name, formula, error)

    def required(self) -> Property[States]:
        if isinstance(self.meaning, InputError):
            raise self.meaning
        return self.meaning

    def then(self, change: Callable[[Property[States]], Property[Other]]) -> "Stated[Other]":
        return Stated.reading(self.name, self.formula, lambda: change(self.required()))


def question_of(measure: Measure[Mask], is_real: Mask) -> Question:
    """The question that remains when the event starts to count.

    `is_real` marks the model's own states, as against one that was added to draw the first.
    """
    goal = None if measure.goal is None else Selection(measure.goal, "its goal")
    question = Question(minimize=measure.minimize, within=measure.within, is_property=True)
    if measure.is_probability:
        forbidden = measure.forbidden
        if forbidden is None or (goal and not forbidden.any()):
            return replace(question, reach=goal)
        return replace(question, reach=goal, avoid=Selection(forbidden, "a state that it forbids"))
    if goal and not measure.is_total:
        return replace(question, goal=goal)
    if measure.reward is None:
        return replace(question, goal=Selection(is_real), until=goal)
    return replace(question, reward=measure.reward, until=goal)
