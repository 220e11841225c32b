"""The one form that PRISM and JANI models are brought into: guarded commands over variables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gmpy2 import mpq

from drlexact.errors import InputError, LimitError
from drlexact.exact.rationals import short_text
from drlexact.prism.language.arithmetic import Value, whole
from drlexact.prism.language.expressions import ZERO, Expression, apply, variable
from drlexact.prism.language.scope import Scope

UNBOUNDED = -(2**31), 2**31 - 1  # the range of an `int` that declares none, as in PRISM
_MAX_BOUND = 2**61
Assignments = tuple[tuple[str, Expression], ...]


@dataclass(frozen=True)
class Variable:
    """A part of the state. A Boolean one has the range from 0 to 1."""

    name: str
    low: int = 0
    high: int = 1
    is_bool: bool = False

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise InputError(f"the range of {self.name}, {self.range}, is empty")
        if max(-self.low, self.high) >= _MAX_BOUND:
            raise LimitError(f"the range of {self.name} is past the limit of ±2^61")

    @property
    def range(self) -> str:
        return f"[{self.low}..{self.high}]"

    @property
    def is_unbounded(self) -> bool:
        return self.low == UNBOUNDED[0] or self.high == UNBOUNDED[1]

    @cached_property
    def expression(self) -> Expression:
        if self.is_bool:
            return variable(self.name, "bool")
        return variable(self.name, "number", max(-self.low, self.high))

    def checked(self, value: Value) -> int:
        """The number that an update gives it, which must be whole and in its range."""
        if not self.low <= (number := whole(value)) <= self.high:
            raise InputError(self.out_of_range(number))
        return number

    def out_of_range(self, value: int) -> str:
        shown = short_text(mpq(value))
        return f"an update sets {self.name} to {shown}, out of its range {self.range}"

    def starts_at(self, value: Expression) -> Expression:
        """The condition that the variable has this initial value."""
        value.expect(self.expression.kind)
        if (
            value.is_constant
            and not self.is_bool
            and not self.low <= whole(value.value) <= self.high
        ):
            raise InputError(f"{self.name} starts at {value.value}, out of its range {self.range}")
        return apply("=", self.expression, value)


class Branch(NamedTuple):
    """One outcome of a command. Its expressions are all about the state before the step."""

    probability: Expression
    assignments: Assignments
    effects: Assignments = ()  # JANI's assignments to transient variables, which carry rewards


@dataclass(frozen=True, eq=False)
class Command:
    place: str  # where the file has it
    guard: Expression
    branches: Sequence[Branch]


def assigned_by(commands: Sequence[Command]) -> set[str]:
    """The variables that any of the commands can assign."""
    branches = (branch for command in commands for branch in command.branches)
    return {name for branch in branches for name, _ in branch.assignments + branch.effects}


class Synchronisation(NamedTuple):
    """A way to take a step: each participant runs one of its enabled commands, all at once.

    No two participants assign the same variable. A command that runs alone is the only one of the
    only participant.
    """

    label: str  # empty if there is none
    participants: Sequence[Sequence[Command]]


def _no_reward(label: str, effects: Assignments) -> Expression:
    return ZERO


class Reward(NamedTuple):
    """What a state earns, and what a step with a given label and effects earns on top of that."""

    of_state: Expression = ZERO
    of_step: Callable[[str, Assignments], Expression] = _no_reward


@dataclass(frozen=True)
class Program:
    """A model whose states have yet to be found."""

    is_chain: bool  # whether the enabled commands are taken with equal probability, as in a DTMC
    variables: Sequence[Variable]
    initial: Expression
    synchronisations: Sequence[Synchronisation]
    scope: Scope  # the names and labels that conditions can use
    labels: Sequence[str]  # the model's own, without those that only its properties declare
    rewards: Mapping[str, Callable[[], Reward]]  # A faulty one matters only if it is chosen.
    notes: Sequence[str] = ()


def deadlock(synchronisations: Sequence[Synchronisation]) -> Expression:
    """The states in which no step can be taken."""
    enabled = (
        apply("&", *(apply("|", *(command.guard for command in part)) for part in participants))
        for _, participants in synchronisations
    )
    return apply("!", apply("|", *enabled))
