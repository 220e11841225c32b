"""M[υ] as a Gymnasium environment."""

from random import Random
from typing import Any

import gymnasium
import numpy as np

from drlexact.errors import InputError
from drlexact.exact.rationals import to_fraction
from drlexact.learning.agent.truth import TrueEnvironment
from drlexact.model.mdp import MDP, advisor_of
from drlexact.model.policy import PolicyLike
from drlexact.model.view import row_view


class DelegatedEnv(gymnasium.Env[Any, Any]):
    """An action is a position in `mdp.actions`, or `delegate`, which is one past the last.

    An observation is the state's position in `mdp.states`, and the position of the action that the
    advisor just took, or `delegate` if it took none. `info` has the same by name, the exact reward,
    and `action_mask`. An action that the state does not have delegates. Episodes never end.
    Gymnasium's agents maximise, so for a model with costs each reward is minus the cost.
    """

    def __init__(self, mdp: MDP, advisor: PolicyLike | None = None) -> None:
        self.mdp = mdp.with_advisor(advisor_of(mdp, advisor))
        self._view = row_view(self.mdp)
        self.delegate = len(mdp.actions)
        self.action_space = gymnasium.spaces.Discrete(self.delegate + 1)
        self.observation_space = gymnasium.spaces.MultiDiscrete(
            [len(mdp.states), self.delegate + 1]
        )
        self._environment = TrueEnvironment(self.mdp)
        self._positions = {a: k for k, a in enumerate(mdp.actions)}
        self._state, self._random = self._view.start, Random(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._random = self._view.start, Random(self.np_random.bytes(32))
        return self._observed(None)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if action not in self.action_space:
            raise InputError(f"an action is a whole number from 0 to {self.delegate}")
        row, delegated, self._state = self._environment.step(
            self._random, self._state, self._rows().get(int(action))
        )
        reward = to_fraction(self._view.reward_of_move(row, self._state))
        observation, info = self._observed(self._view.row_actions[row] if delegated else None)
        return observation, float(reward), False, False, info | {"reward": reward}

    def _rows(self) -> dict[int, int]:
        return {
            self._positions[self._view.row_actions[row]]: row
            for row in self._view.rows_of(self._state)
        }

    def _observed(self, advised: str | None) -> tuple[Any, dict[str, Any]]:
        mask = np.zeros(self.delegate + 1, dtype=np.int8)
        mask[[*self._rows(), self.delegate]] = 1
        info = {
            "state": self.mdp.states[self._state],
            "advisor_action": advised,
            "action_mask": mask,
        }
        last = self.delegate if advised is None else self._positions[advised]
        return np.array([self._state, last], dtype=np.int64), info
