"""ICU-Sepsis, whose environment keeps its dynamics as arrays and not as a table `P`."""

from typing import Any

import numpy as np

from drlexact.errors import InputError


class SepsisTable:
    """The dynamics of an `ICUSepsisEnv`, as Gymnasium's tabular environments give them."""

    def __init__(self, env: Any) -> None:
        from icu_sepsis.utils import constants

        self._constants, self._dynamics = constants, env.dynamics
        if env.spec is None:
            raise InputError("make ICU-Sepsis from its id, so that its arguments are on record")
        # Version 1 ignores this argument.
        asked = (
            env.spec.kwargs.get("inadmissible_action_strategy") if env.spec.version > 1 else None
        )
        self._strategy = asked or constants.inadmissible_action_strategies.MEAN
        self.P = [self._choices(state) for state in range(env.num_states)]
        self.initial_state_distrib = self._dynamics["d_0"]
        self.kinds_of_end = {
            "goal": {str(constants.STATE_SURVIVAL)},
            "death": {str(constants.STATE_DEATH)},
        }

    def _choices(self, state: int) -> dict[int, list[tuple[Any, ...]]]:
        strategies, ends = (
            self._constants.inadmissible_action_strategies,
            self._constants.STATES_TERMINAL,
        )
        choices, admissible = {}, self._dynamics["admissible_actions"][state]
        # All the inadmissible actions of a state have one row, and so share one list.
        listed: dict[bytes, list[tuple[Any, ...]]] = {}
        for action, row in enumerate(self._dynamics["tx_mat"][state]):
            if action in admissible or state in ends or self._strategy == strategies.MEAN:
                chances = row[targets := np.flatnonzero(row)]
            elif self._strategy == strategies.TERMINATE:
                targets, chances = np.array([self._constants.STATE_DEATH]), np.array([1])
            else:  # The environment raises an error, so the state does not have this action.
                continue
            columns = chances, targets, self._dynamics["r_mat"][state, action, targets]
            if (key := b"".join(column.tobytes() for column in columns)) not in listed:
                parts = (column.tolist() for column in columns)
                listed[key] = list(zip(*parts, map(ends.__contains__, targets.tolist())))
            choices[action] = listed[key]
        return choices


def with_sepsis_table(layers: list[Any]) -> list[Any]:
    """The layers of an environment, with a table in place of ICU-Sepsis if that is what it is.

    The package's own wrapper numbers the actions as the arrays do, so it is left out.
    """
    *wrappers, env = layers
    if not _is_from_sepsis(env, "ICUSepsisEnv"):
        return layers
    kept = [each for each in wrappers if not _is_from_sepsis(each, "FlattenActionWrapper")]
    return [*kept, SepsisTable(env)]


def _is_from_sepsis(layer: Any, name: str) -> bool:
    return type(layer).__name__ == name and type(layer).__module__.startswith("icu_sepsis.")
