"""What a solver under test is asked."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from drlexact.exact.rationals import Floats
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.results.columns import array_order
from drlexact.results.result import plain


@dataclass(frozen=True)
class Problem:
    """A model with exact numbers, and the same as float arrays.

    Attributes:
        mdp: The model, which holds the advisor.
        gamma: The discount that the solver works at, or None for the long run.
        epsilon: The ε for a sanity verdict, or None.

    >>> Problem(MDP({"s": {"a": "s", "b": "s"}}, {"s": {"a": "1/4", "b": 1}})).R.tolist()
    [[0.25, 1.0]]
    """

    mdp: MDP
    gamma: Fraction | None = None
    epsilon: Fraction | None = None

    def __post_init__(self) -> None:
        row_view(self.mdp).require_endless("a solver under test")

    @property
    def P(self) -> Floats:
        """P[a, s, t]. An action that a state does not have stays put."""
        view, order = row_view(self.mdp), self._state_order
        moves = np.tile(np.eye(len(view.states)), (len(view.actions), 1, 1))
        moves[self._row_positions, view.row_states] = view.matrix.floats.toarray()
        return moves[:, order][:, :, order]

    @property
    def R(self) -> Floats:
        """R[s, a]. An action that a state does not have earns −inf, or as a cost, inf."""
        view = row_view(self.mdp)
        rewards = np.full((len(view.states), len(view.actions)), -np.inf)
        rewards[view.row_states, self._row_positions] = view.row_rewards.astype(float)
        return view.objective.signed(rewards[self._state_order])

    @property
    def _row_positions(self) -> list[int]:
        return list(map(array_order(self.mdp.actions).index, row_view(self.mdp).row_actions))

    @property
    def _state_order(self) -> list[int]:
        return list(map(row_view(self.mdp).index_of, array_order(self.mdp.states)))

    def to_json(self) -> dict[str, Any]:
        """A request of the JSON Lines protocol."""
        rewards = [[r if np.isfinite(r) else None for r in row] for row in self.R.tolist()]
        settings = plain({"gamma": self.gamma, "epsilon": self.epsilon})
        return {"model": spelled_out(self.mdp), **settings, "P": self.P.tolist(), "R": rewards}


def spelled_out(mdp: MDP) -> dict[str, Any]:
    """A native model with no short forms, so that a few lines of any language can read it."""

    def by_action(read: Callable[[str, str], object]) -> dict[str, Any]:
        return {s: {action: read(s, action) for action in mdp.actions_at(s)} for s in mdp.states}

    parts: dict[str, object] = {
        "states": mdp.states,
        "actions": mdp.actions,
        "initial": mdp.initial,
        "transitions": by_action(mdp.transition),
        "rewards": by_action(mdp.reward),
    }
    if mdp.advisor:
        parts["advisor"] = mdp.advisor
    if row_view(mdp).objective.minimize:
        parts["minimize"] = True
    return plain(parts)
