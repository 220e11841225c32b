"""A Gymnasium wrapper that holds a learner to a shield."""

from collections.abc import Callable, Hashable
from fractions import Fraction
from typing import Any, Protocol, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from drlexact.build.gym.observing import Observer
from drlexact.build.starts import START
from drlexact.errors import DrlexactError, InputError, Option, described, listed, quoted
from drlexact.model.mdp import MDP
from drlexact.model.timetable import clock_name
from drlexact.model.view import RowView, row_view
from drlexact.results.naming import text_of
from drlexact.safety.shield_account import Account
from drlexact.solver.verdicts import bounds


class Allowance(Protocol):
    """What the wrapper needs of a `Shield`."""

    @property
    def models(self) -> tuple[MDP, ...]: ...

    @property
    def actions(self) -> list[str]: ...

    @property
    def budget(self) -> Fraction: ...

    def account(self) -> Account: ...


class ShieldedEnv(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """An environment in which an action that the shield does not allow is replaced.

    After each step `info["shield"]` has the `proposed` action, the one `taken`, and whether it was
    `replaced`. The environment's action i is the model's action with that name or, if the model's
    actions are not numbered, the one at that position. One that the model lacks is not allowed.

    With a budget it also has `budget_left`, and under a deadline `steps_left` or `cost_left`; so it
    does after `reset`. A deadline truncates the episode.

    `reset` and `step` raise an error once the episode has contradicted every model of the shield.

    Attributes:
        account: What is left in this episode.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        shield: Allowance,
        key: Callable[[gymnasium.Env[Any, Any]], Hashable] | None,
        check_observations: bool = True,
        observe_budget: bool = False,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"expected a Gymnasium environment, found {described(env)}")
        if not isinstance(space := env.action_space, gymnasium.spaces.Discrete):
            raise InputError(f"a shield needs discrete actions, not {space}")
        # With its arguments on record, Gymnasium can make the environment again from its `spec`.
        RecordConstructorArgs.__init__(
            self,
            shield=shield,
            key=key,
            check_observations=check_observations,
            observe_budget=observe_budget,
            _disable_deepcopy=True,
        )
        super().__init__(env)
        self._shield, self.account = shield, shield.account()
        self._key, self._observation, self._observes_budget = key, None, observe_budget
        self._observer, self._checks_observations = Observer(env), check_observations
        self._ruled_out: list[RowView] = []  # the models that this episode has contradicted
        self._is_running = self._is_over = False
        self._numbers = range(int(space.start), int(space.start + space.n))
        self._names = _action_names(self._numbers, shield.actions)
        if observe_budget:
            spaces = {
                name: gymnasium.spaces.Box(0, float(most), (1,), np.float64)
                for name, most in self._amounts_left().items()
            }
            self.observation_space = gymnasium.spaces.Dict(
                {"observation": env.observation_space, **spaces}
            )

    @property
    def shield(self) -> Allowance:
        """The shield in force. Assign another when the belief changes: what was spent stays so."""
        return self._shield

    @shield.setter
    def shield(self, shield: Allowance) -> None:
        account = shield.account()
        account.carry_over(self.account)
        self._shield, self.account = shield, account

    def action_masks(self) -> NDArray[np.int8]:
        """1 for each action that is allowed now, as `action_space.sample(mask)` takes it."""
        allowed = self.account.allowed(self._state())
        return np.array([name in allowed for name in self._names], dtype=np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._observation, info = self._observer.reset(seed=seed, options=options)
        self._is_running, self._is_over, self.account = True, False, self.shield.account()
        self._require_fit(None, False)
        report = self._reported_amounts()
        return self._shown(), {**info, "shield": report} if report else info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if np.size(action) != 1 or (number := np.asarray(action).item()) not in self._numbers:
            raise InputError(f"the action {quoted(action)} is not in {self.action_space}")
        state, proposed = self._state(), int(number)
        taken = self._corrected(state, proposed)
        move, was_over = (state, self._names[self._numbers.index(taken)]), self._is_over
        self._observation, reward, ended, cut, info = self._observer.step(taken)
        self._is_over = bool(ended or cut)
        # A step after the end of an episode is no move of the model: it may be an automatic reset.
        self._require_fit(None if was_over else move, bool(ended))
        if was_over and not self._is_over:
            self.account = self.shield.account()
        else:
            self.account.take(*move, self._state())
        report = {"replaced": taken != proposed, "proposed": proposed, "taken": taken}
        info = {**info, "shield": report | self._reported_amounts()}
        return self._shown(), reward, ended, cut or self.account.is_over, info

    def _corrected(self, state: str, proposed: int) -> int:
        """The proposed action if it is allowed, and otherwise the first that loses least."""
        fitting = self.account.allowed(state)
        allowed = {n: name for n, name in zip(self._numbers, self._names) if name in fitting}
        if not allowed:
            raise DrlexactError(f"in state {quoted(state)} the shield allows no action")
        if proposed in allowed:
            return proposed
        return min(allowed, key=lambda number: self.account.loss(state, allowed[number]))

    def _amounts_left(self) -> dict[str, Fraction]:
        amounts, clock = {"budget_left": self.account.budget_left}, self.account.clock_left
        if (deadline := self.shield.models[0].objective.deadline) and clock is not None:
            amounts[clock_name(deadline)] = clock
        return amounts

    def _reported_amounts(self) -> dict[str, Fraction]:
        amounts = self._amounts_left()
        if not self.shield.budget:
            del amounts["budget_left"]
        return amounts

    def _shown(self) -> Any:
        if not self._observes_budget:
            return self._observation
        amounts = {name: np.array([float(left)]) for name, left in self._amounts_left().items()}
        return {"observation": self._observation, **amounts}

    def _state(self) -> str:
        if not self._is_running:
            raise gymnasium.error.ResetNeeded("call reset() before using a shielded environment")
        value = self._observation if self._key is None else self._key(self.env)
        if (state := text_of(value)) in row_view(self.shield.models[0]).state_index:
            return state
        raise self._stopped(f"it is in the state {quoted(state)}, which the model does not have")

    def _require_fit(self, move: tuple[str, str] | None, ended: bool) -> None:
        """Rule out the models that what just happened contradicts, and stop if none is left."""
        state = self._state()
        if move is None:
            self._ruled_out = []
        cause, fits = "this episode has ruled out the models of the new shield", False
        for view in map(row_view, self.shield.models):
            if any(view is other for other in self._ruled_out):
                continue
            if found := self._contradiction(view, move, state, ended):
                cause = found
                self._ruled_out.append(view)
            else:
                fits = True
        if not fits:
            raise self._stopped(cause)

    def _contradiction(
        self, view: RowView, move: tuple[str, str] | None, state: str, ended: bool
    ) -> str | None:
        if move is not None and not _can_lead(view, *move, state, ended):
            how = "ended the episode in" if ended else "went on to"
            return (
                f"in state {quoted(move[0])}, action {quoted(move[1])} {how} {quoted(state)}, "
                "which is no move of the model"
            )
        if (recording := view.vocabulary.recording) is None:
            return None
        if state not in recording.moves:
            return f"it is in the state {quoted(state)}, which the model does not have"
        if self._checks_observations and not recording.appearances.fits(
            (state, ended), self._observer.appearance
        ):
            return f"in state {quoted(state)} it shows another observation than the model recorded"
        return None

    def _stopped(self, cause: str) -> InputError:
        """The error for a contradiction, after which the episode cannot go on."""
        self._is_running = False
        return InputError(
            f"the environment contradicts the shield's model: {cause}; use the environment, the ",
            Option("key"),
            " and the seed that the model was built with",
        )


def _can_lead(view: RowView, state: str, action: str, target: str, ended: bool) -> bool:
    """Whether the model lets this action lead to `target`, and the episode end or go on there."""
    unseen = bounds(view).intervals.unseen if view.is_uncertain else None
    if unseen is not None and unseen[view.row_of(state, action)]:
        return True
    if (recording := view.vocabulary.recording) is not None:
        return (target, ended) in recording.moves.get(state, {}).get(action, ())
    targets = _targets(view, view.row_of(state, action))
    if target in targets:
        return True
    # The question may have made the state absorbing, whatever the environment does there.
    if view.objective.kind != "average" and targets == {state}:
        return True
    # A model that was saved to a file has a copy, or the next start, in place of an end.
    starts = {view.states[view.start]}
    if view.actions_of(view.start) == (START,):
        starts = _targets(view, view.rows_of(view.start).start)
    return ended and (starts <= targets or any(t.startswith(f"{target} (ended") for t in targets))


def _targets(view: RowView, row: int) -> set[str]:
    """Where the row leads in any possible model."""
    matrix = bounds(view).intervals.lower if view.is_uncertain else view.matrix
    first, stop = matrix.starts[row : row + 2]
    return {view.states[target] for target in matrix.columns[first:stop].tolist()}


def _action_names(numbers: range, actions: list[str]) -> list[str]:
    """The model's name for each of the environment's actions."""
    if any(str(number) in actions for number in numbers):
        if strays := [name for name in actions if name.isdecimal() and int(name) not in numbers]:
            raise InputError(f"the environment does not have the model's actions {listed(strays)}")
        return list(map(str, numbers))
    if len(actions) < len(numbers):
        raise InputError(
            f"the environment has {len(numbers)} actions, but the model only {listed(actions)}"
        )
    return actions[: len(numbers)]
