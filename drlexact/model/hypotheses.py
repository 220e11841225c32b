"""Hypothesis classes: the models that an agent holds possible."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from drlexact import build  # Only to read the constructor's arguments.
from drlexact.errors import InputError, located, unknown
from drlexact.inputs.names import Name, named, require_distinct
from drlexact.inputs.numbers import Number, count, proportion
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP, advisor_of, with_question
from drlexact.model.objective import Within
from drlexact.questions.asking import Question
from drlexact.results.naming import text_of
from drlexact.results.result import key_of
from drlexact.results.wording import cell, counted

DELEGATE = "⊥"
_NOTES_KEPT = 3
Prior = Mapping[Any, Number] | Sequence[Number]


@dataclass(frozen=True)
class Parameters:
    """The agent's settings: γ, η, T and ε. Each is None if it is left open.

    Attributes:
        gamma: The discount γ.
        eta: η, the belief below which the agent discards a hypothesis.
        episode_length: T, the number of steps for which the agent keeps one guess.
        epsilon: The ε for which the advisors are taken to be sane.
    """

    gamma: Fraction | None = None
    eta: Fraction | None = None
    episode_length: int | None = None
    epsilon: Fraction | None = None

    def updated(
        self,
        *,
        gamma: Number | None = None,
        eta: Number | None = None,
        episode_length: Number | None = None,
        epsilon: Number | None = None,
    ) -> "Parameters":
        """A copy in which each number that is given is checked, and replaces its field."""
        given = {"gamma": gamma, "eta": eta, "epsilon": epsilon}
        changes: dict[str, Any] = {k: proportion(k, n) for k, n in given.items() if n is not None}
        if episode_length is not None:
            changes["episode_length"] = count("episode_length", episode_length, 1)
        return replace(self, **changes)


class HypothesisClass(Mapping[str, MDP]):
    """The models that an agent holds possible, by name.

    The agent needs an advisor in every model. A class with none still serves for a shield.

    Args:
        models: `{name: model}`. All have the same initial state and objective. Models that
            reach different states are joined on the union of their states.
        prior: The probability of each hypothesis, by name or as a list in their order. Each is
            positive, and they sum to 1. Without it, all are equally likely.
        gamma: The agent's default discount γ.
        eta: The agent's default η, the belief below which it discards a hypothesis.
        episode_length: The agent's default T, the number of steps for which it keeps a guess.
        epsilon: The default ε for which the advisors are taken to be sane.
        own_starts: The models may start in different states. If they do, all get an added state,
            `start`, whose one action earns 0 and leads to the model's own initial state.

    >>> coin = lambda p: MDP({"s": {"toss": {"s": p, "t": 1 - p}}}, absorbing=["t"])
    >>> coins = HypothesisClass({"fair": coin(0.5), "bent": coin(0.25)}, prior=["2/3", "1/3"])
    >>> coins.prior["bent"]
    Fraction(1, 3)
    """

    def __init__(
        self,
        models: Mapping[Any, MDP],
        *,
        prior: Prior | None = None,
        gamma: Number | None = None,
        eta: Number | None = None,
        episode_length: Number | None = None,
        epsilon: Number | None = None,
        own_starts: bool = False,
    ) -> None:
        if isinstance(models, HypothesisClass):
            prior = models.prior if prior is None else prior
            models, own_starts = models._given, True
        # The models before they are joined. That depends on the question, so `ask` starts here.
        self._given: dict[str, MDP] = dict(named("hypothesis", models))
        if not self._given:
            raise InputError("a class needs at least one hypothesis")
        self._parameters = Parameters().updated(
            gamma=gamma, eta=eta, episode_length=episode_length, epsilon=epsilon
        )
        with located("prior"):
            self._prior, self._notes = build.read_prior(prior, list(self._given))
        self._models = build.class_models(self._given, own_starts)
        if epsilon is not None and self.first.advisor is not None:
            # ε is compared with the advisors' probabilities, so it must be read as they are.
            readings = [advisor_of(mdp).reading_of("epsilon", epsilon) for mdp in self.values()]
            self._parameters = replace(self._parameters, epsilon=max(readings))

    @classmethod
    def from_function(
        cls,
        build: Callable[[Any], MDP],
        values: Iterable[Any],
        *,
        prior: Prior | None = None,
        gamma: Number | None = None,
        eta: Number | None = None,
        episode_length: Number | None = None,
        epsilon: Number | None = None,
        own_starts: bool = False,
    ) -> "HypothesisClass":
        """A hypothesis `build(value)` for each of `values`, named by the value.

        The keywords are those of `HypothesisClass`.

        >>> coin = lambda p: MDP({"s": {"toss": {"s": p, "t": 1 - p}}}, absorbing=["t"])
        >>> list(HypothesisClass.from_function(coin, [0.25, 0.5]))
        ['0.25', '0.5']
        """
        values = list(values)
        require_distinct("hypothesis", map(text_of, values))
        return cls(
            {text_of(value): build(value) for value in values},
            prior=prior,
            gamma=gamma,
            eta=eta,
            episode_length=episode_length,
            epsilon=epsilon,
            own_starts=own_starts,
        )

    def ask(
        self,
        *,
        reward: str | None = None,
        goal: Condition | None = None,
        reach: Condition | None = None,
        avoid: Condition | None = None,
        until: Condition | None = None,
        minimize: bool = False,
        within: Within | None = None,
    ) -> "HypothesisClass":
        """The class in which every hypothesis is asked this question, as by `MDP.ask`."""
        question = Question.among(locals())
        asked = copy(self)
        asked._given = {}
        for name, mdp in self._given.items():
            with located("" if mdp._world.origin else "hypothesis", name):
                asked._given[name] = with_question(mdp, question)
        asked._models = build.class_models(asked._given, own_starts=True)
        return asked

    @property
    def parameters(self) -> Parameters:
        """The agent's default settings."""
        return self._parameters

    @property
    def prior(self) -> dict[str, Fraction] | None:
        """The probability of each hypothesis, or None if none was given and all are equal."""
        return None if self._prior is None else dict(self._prior)

    @property
    def first(self) -> MDP:
        """The first model. Its states and actions are those of all the others."""
        return next(iter(self._models.values()))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was not read as written: the first few notes of the models, and the prior's."""
        of_models = dict.fromkeys(note for mdp in self.values() for note in mdp.notes)
        return (*list(of_models)[:_NOTES_KEPT], *self._notes)

    def position_of(self, name: object) -> int:
        """The place of a hypothesis in the class, from 0."""
        if key_of(name) not in self._models:
            raise unknown("hypothesis", name, self._models)
        return list(self._models).index(key_of(name))

    def __getitem__(self, name: Name) -> MDP:
        return self._models[key_of(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __eq__(self, other: object) -> bool:
        """Whether both have equal models in the same order, and equal priors and parameters."""
        if not isinstance(other, HypothesisClass):
            return NotImplemented
        return self._contents() == other._contents()

    def __hash__(self) -> int:
        return hash(tuple(self.items()))

    def _contents(self) -> tuple[object, ...]:
        return list(self.items()), self._prior, self._parameters

    def __repr__(self) -> str:
        size = counted(len(self.first.states), "state")
        return f"<HypothesisClass on {size}: {cell(list(self))}>"
