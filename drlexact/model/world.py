"""A model as its user wrote it, before any question is asked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from drlexact.errors import InputError
from drlexact.exact.rationals import Indices
from drlexact.model.policy import Chances
from drlexact.model.rewards import UNNAMED, Rewards, Structures
from drlexact.model.view import RowView


class Rowless(NamedTuple):
    """States whose moves the input does not give. A question must end the run there.

    Attributes:
        states: Those states. Their rows are only placeholders.
        error: Says why a state has no row. It must pickle, as a `partial` of a function does.
    """

    states: Indices
    error: Callable[[int], InputError]


@dataclass(frozen=True, eq=False)
class World:
    """All that a question can refer to. Every question about a model shares its one world.

    Attributes:
        view: The states, transitions and labels, with every reward 0.
        rewards: The reward structures.
        default: The structure that applies if a question chooses none, if there is one.
        rowless: The states whose moves are unknown, if there are any.
        notes: What was assumed, or was not read as written.
        origin: The file and the hypothesis, for errors that arise after loading.
        for_question: For an environment in which the question decides what follows an episode,
            gives the world for another `Question`. It must pickle.
        recorded_policy: For a log, the policy that made it.
    """

    view: RowView
    rewards: Structures[Rewards]
    default: str | None
    rowless: Rowless | None = None
    notes: tuple[str, ...] = ()
    origin: str = ""
    for_question: "Callable[[Any], World] | None" = None
    recorded_policy: Chances | None = None

    @property
    def reward_names(self) -> tuple[str, ...]:
        return tuple(name for name in self.rewards if name != UNNAMED)
