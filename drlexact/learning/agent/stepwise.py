"""The agent of Appendix A, driven one step at a time."""

from abc import ABC, abstractmethod
from fractions import Fraction
from random import Random
from typing import Unpack

from drlexact.errors import InputError
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import count
from drlexact.learning.agent.belief import Belief, draw
from drlexact.learning.agent.setting import AgentParameters, Setting, prepare
from drlexact.learning.agent.update import Observation
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.view import row_view


class Learner(ABC):
    """An agent with a belief over a class. A subclass says how it decides and how it learns."""

    def __init__(self, hypotheses: HypothesisClass, prior: Belief) -> None:
        self._view, self._names = row_view(hypotheses.first), list(hypotheses)
        self._state = self._view.start  # line 1
        self.weights = prior  # line 2
        self.steps = 0
        self._row: int | None = None
        self._has_acted = False

    @property
    def state(self) -> str:
        """The state that the agent is in."""
        return self._view.states[self._state]

    @property
    def belief(self) -> dict[str, Fraction]:
        """The probability of each hypothesis."""
        return dict(zip(self._names, self.weights.probabilities(len(self._names))))

    def act(self) -> str | None:
        """The action to take now, or None to delegate. Asking again gives the same answer."""
        row = self.choose()
        return None if row is None else self._view.row_actions[row]

    def observe(self, next_state: Name, advisor_action: Name | None = None) -> None:
        """Learn from the step: where it led and, if it was delegated, what the advisor did."""
        if not self._has_acted:
            raise InputError("call act() before observe()")
        row = self._row
        if row is None and advisor_action is not None:
            row = self._view.row_of(self.state, advisor_action)
        elif row is None or advisor_action is not None:
            raise InputError("give advisor_action exactly when act() returned None")
        self.learn(Observation(row, self._row is None, self._view.index_of(next_state)))

    def choose(self) -> int | None:
        """`act`, by row number, which is quicker in long simulations."""
        if not self._has_acted:
            self._row, self._has_acted = self._decide(), True
        return self._row

    def learn(self, observation: Observation) -> None:
        """`observe`, by number."""
        self._update(observation)
        self._state = observation.target  # line 39
        self.steps += 1
        self._has_acted = False

    @abstractmethod
    def _decide(self) -> int | None:
        """The row to take now, or None to delegate."""

    @abstractmethod
    def _update(self, observation: Observation) -> None:
        """Change the belief."""


class Agent(Learner):
    """The reference agent. Call `act`, carry the action out, then call `observe`.

    At the start of each episode it samples a hypothesis from its belief. It follows that
    hypothesis's optimal policy, and delegates where an action might be unsafe.

    Args:
        hypotheses: The class, or a prepared setting.
        seed: For the samples. A seed gives the same run on every platform.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Attributes:
        setting: The class and the parameters in use.
        steps: How many steps it has observed.
        was_reset: Whether the last observation was impossible, so that the belief was reset.
        weights: The belief as integers.

    >>> from drlexact import load_class
    >>> agent = Agent(load_class("example:two_doors_class"))
    >>> agent.act() is None  # it delegates
    True
    >>> agent.observe("s1", advisor_action="b")
    >>> agent.belief["b_safe"], agent.act()
    (Fraction(1, 1), 'b')
    """

    def __init__(
        self,
        hypotheses: HypothesisClass | Setting,
        *,
        seed: int = 0,
        **parameters: Unpack[AgentParameters],
    ) -> None:
        self.setting = prepare(hypotheses, **parameters)
        super().__init__(self.setting.hypotheses, self.setting.updater.prior)
        self._random = Random(f"agent {count('seed', seed)}")
        self.was_reset = False
        self._hypothesis: int | None = None

    @property
    def sampled(self) -> str | None:
        """The hypothesis of this episode."""
        return None if self._hypothesis is None else self._names[self._hypothesis]

    def _decide(self) -> int | None:
        if self._hypothesis is None or self.steps % self.setting.episode_length == 0:  # line 5
            drawn = draw(self._random, self.weights.weights)  # line 4
            self._hypothesis = self.weights.members[drawn]
        # Lines 6–26.
        return self.setting.rules.decide(self.weights.support, self._hypothesis, self._state)

    def _update(self, observation: Observation) -> None:
        # Lines 28–38.
        self.weights, self.was_reset = self.setting.updater.update(self.weights, observation)
