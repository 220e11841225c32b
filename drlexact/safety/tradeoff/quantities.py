"""What can stand on either axis of a front, and what a given policy gets of it."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Mask, Rationals, objects
from drlexact.model.memory import Copies
from drlexact.model.policy import mixed_rows
from drlexact.model.view import RowView
from drlexact.questions.dead_ends import arrived_states
from drlexact.safety.hitting import hitting_probability
from drlexact.solver.solution import evaluate_chain, paying_rows, require_limit

Amount: TypeAlias = mpq | float  # The only floats are math.inf and -math.inf.


class Quantity(NamedTuple):
    """An expectation over a policy's runs, in the user's sign.

    Attributes:
        kind: The probability of ever meeting `states`; or of the `rewards`, the total, the
            long-run average, or the value at `gamma`.
        minimize: Whether less is better.
        rewards: By row.
        states: For a total, these are its goal: it ends there, and is +∞ if the run may miss them.
        gamma: The discount.
        is_paying: The rows that can earn something, if that is more than their expectations show.
    """

    kind: Literal["probability", "total", "average", "discounted"]
    minimize: bool
    rewards: Pooled | None = None
    states: Mask | None = None
    gamma: mpq = ONE
    is_paying: Mask | None = None

    @classmethod
    def asked_by(cls, view: RowView, gamma: mpq | None = None) -> "Quantity":
        """The answer to the model's own question, or its value at γ."""
        objective, (levels, codes) = view.objective, view.reward_levels
        rewards = Pooled(objective.signed(levels), codes)
        if gamma is not None:
            return cls("discounted", objective.minimize, rewards, gamma=gamma)
        if not objective.is_total:
            return cls("average", objective.minimize, rewards)
        goal = arrived_states(view) if objective.must_arrive else None
        return cls("total", objective.minimize, rewards, goal, is_paying=paying_rows(view))

    def lifted(self, copies: Copies) -> "Quantity":
        """The same quantity in a model with memory."""
        return self._replace(
            rewards=None if self.rewards is None else self.rewards[copies.rows],
            states=None if self.states is None else copies.lifted(self.states),
            is_paying=None if self.is_paying is None else self.is_paying[copies.rows],
        )

    def paying(self) -> Mask:
        assert self.rewards is not None
        return self.rewards.nonzero() if self.is_paying is None else self.is_paying

    def under(self, view: RowView, chances: Rationals) -> Amount:
        """What a stationary policy gets from the start. A total's goal must be absorbing."""
        matrix = mixed_rows(view, chances)
        if self.rewards is None:
            assert self.states is not None
            return hitting_probability(matrix, view.start, self.states, None)
        is_reached = Digraph.of(matrix).reachable(np.array([view.start]))
        reached, start = np.flatnonzero(is_reached), int(is_reached[: view.start].sum())
        rewards = view.per_state(np.add, chances * self.rewards.expanded())
        chain = evaluate_chain(matrix.on(reached), rewards[reached])
        if self.kind == "discounted":
            return chain.discounted(self.gamma)[start]
        if self.kind == "average":
            return chain.term(0)[start]
        if self.states is not None and not self.states[reached[chain.recurrent]].all():
            return math.inf
        if gain := chain.term(0)[start]:
            return math.inf if gain > 0 else -math.inf
        require_limit(view, np.flatnonzero(chances), self.paying())
        return chain.term(1)[start]


def indicator(marks: Mask) -> Pooled:
    """1 where there is a mark, and 0 elsewhere."""
    return Pooled(objects([ZERO, ONE]), marks.astype(np.int64))
