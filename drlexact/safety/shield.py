"""Shields: the actions that a learner may take without ever falling into a trap."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import DTypeLike, NDArray

from drlexact.errors import InputError, Option, located, require_extra
from drlexact.exact.rationals import Mask
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.names import Name, name_of
from drlexact.model.numbers import Number, parameter
from drlexact.model.view import RowView, row_view
from drlexact.results.columns import ByState, array_order
from drlexact.results.rendering import ResultTable
from drlexact.results.result import Result, plain
from drlexact.results.wording import cell, counted
from drlexact.safety.losses import min_loss_lines, read_min_loss
from drlexact.solver.verdicts import row_verdicts

if TYPE_CHECKING:
    import gymnasium

    from drlexact.safety.shield_wrapper import ShieldedEnv

Belief = Mapping[Any, Number] | Iterable[Name]


@dataclass(frozen=True, repr=False, eq=False)
class Shield(Result):
    """The actions that are not traps in any of the models. `numpy.asarray` gives its `mask`.

    Attributes:
        models: The one model, or the hypotheses that are believed in.
        min_loss: An action is blocked only if it loses more than this.
    """

    models: tuple[MDP, ...]
    min_loss: Fraction

    @property
    def states(self) -> list[str]:
        """The state that each row of `mask` stands for. States that were added have no row."""
        return list(array_order(self._own_states))

    @property
    def actions(self) -> list[str]:
        """The action that each column of `mask` stands for."""
        view = self._view
        used = {action for s in self._own_states for action in view.actions_of(view.state_index[s])}
        return list(array_order([action for action in view.actions if action in used]))

    @cached_property
    def safe_actions(self) -> ByState[list[str]]:
        """The actions that are allowed in each state. For a class, a state may have none."""
        return self._view.action_sets(self._allowed_rows)

    @property
    def mask(self) -> Mask:
        """A new array by `states` and `actions`, which is True where the action is allowed."""
        return self._mask.copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.mask, dtype=dtype)

    def allows(self, state: Name, action: Name) -> bool:
        """Whether this action, which the state must have, is allowed."""
        return bool(self._allowed_rows[self._view.row_of(state, action)])

    def wrap(
        self,
        env: "gymnasium.Env[Any, Any]",
        *,
        key: "Callable[[gymnasium.Env[Any, Any]], Hashable] | None" = None,
        check_observations: bool = True,
    ) -> "ShieldedEnv":
        """`env`, with each trap action replaced by the first action that is allowed.

        It raises `InputError` as soon as the environment contradicts the model: by a state or a
        move that the model lacks, or by another observation than the model recorded.

        Args:
            env: A Gymnasium environment with discrete actions.
            key: A function from the environment to the name of its present state. By default, the
                observation names the state.
            check_observations: Turn this off if they differ in ways that do not matter, as colours
                that the seed chooses may.

        Returns:
            The wrapped environment, which also has `action_masks()`.

        >>> import drlexact as dx, gymnasium
        >>> lake = dx.load("example:frozen_lake", avoid=[5, 7, 11, 12])
        >>> env = shield(lake).wrap(gymnasium.make("FrozenLake-v1"))
        >>> _ = env.reset(seed=0)
        >>> env.step(1)[4]["shield"]
        {'replaced': True, 'proposed': 1, 'taken': 3}
        """
        require_extra("gymnasium", "gym")
        from drlexact.safety.shield_wrapper import ShieldedEnv

        return ShieldedEnv(env, self, key, check_observations)

    @property
    def _view(self) -> RowView:
        return row_view(self.models[0])

    @cached_property
    def _allowed_rows(self) -> Mask:
        traps = [row_verdicts(row_view(mdp), mpq(self.min_loss)).traps for mdp in self.models]
        return ~np.logical_or.reduce(traps)

    @cached_property
    def _mask(self) -> Mask:
        actions, allowed = self.actions, (set(self.safe_actions[s]) for s in self.states)
        return np.array([[action in row for action in actions] for row in allowed])

    @cached_property
    def _own_states(self) -> list[str]:
        """The states but an added start, which has no value, and the copies of ends."""
        values = self._view.vocabulary.values
        recordings = [row_view(mdp).vocabulary.recording for mdp in self.models]
        copies = {state for each in recordings if each is not None for state in each.copies}
        states = islice(self._view.states, None if values is None else len(values))
        return [state for state in states if state not in copies]

    def to_json(self) -> dict[str, Any]:
        return {"safe_actions": plain(self.safe_actions), "min_loss": plain(self.min_loss)}

    def summary(self) -> list[str]:
        view, allowed = self._view, self._allowed_rows
        pairs = counted(len(allowed), "state-action pair")
        lines = [f"The shield blocks {int((~allowed).sum()):,} of {pairs}."]
        if stuck := np.flatnonzero(~view.per_state(np.logical_or, allowed)).tolist():
            names = cell([view.states[state] for state in stuck])
            lines.append(f"No action is safe under every hypothesis in: {names}.")
        return [*lines, *min_loss_lines(self.min_loss)]

    def tables(self) -> list[ResultTable]:
        safe = self.safe_actions
        return [ResultTable("Allowed actions", ("state", "allowed"), safe.items, len(safe))]


def shield(
    model: MDP | HypothesisClass, belief: Belief | None = None, *, min_loss: Number = 0
) -> Shield:
    """The actions of A⁰, as a mask and as a wrapper for a Gymnasium environment.

    A learner that takes only these actions never lowers the best gain that it can expect. Undecided
    actions are allowed too, so that rounding blocks nothing.

    Args:
        model: A model, or a class. For a class, an action must be safe under every hypothesis that
            is still believed in.
        belief: For a class, the names of those hypotheses, or `{name: probability}`, in which
            those with a probability above 0 count. By default, all do.
        min_loss: Block an action only if it loses more than this.

    Returns:
        The `Shield`.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}, "pit": {"a": "pit", "b": "pit"}}, {"s": 1})
    >>> shield(doors).mask.tolist()
    [[True, False], [True, True]]
    """
    if isinstance(model, HypothesisClass):
        with located(Option("belief")):
            return Shield(_believed(model, belief), read_min_loss(min_loss))
    row_view(model)
    if belief is not None:
        raise InputError(Option("belief"), " goes with a class, and this is one model")
    return Shield((model,), read_min_loss(min_loss))


def _believed(hypotheses: HypothesisClass, belief: Belief | None) -> tuple[MDP, ...]:
    if belief is None:
        return tuple(hypotheses.values())
    chances = belief.items() if hasattr(belief, "items") else _named(belief, hypotheses)
    weights = {hypotheses.position_of(name): parameter(str(name), p) for name, p in chances}
    if min(weights.values(), default=0) < 0 or not any(weights.values()):
        raise InputError("some hypothesis must have a probability above 0, and none below")
    return tuple(mdp for place, mdp in enumerate(hypotheses.values()) if weights.get(place))


def _named(belief: Iterable[Name], hypotheses: HypothesisClass) -> list[tuple[Name, int]]:
    """Weight 1 for each name. A vector such as [0, 0, 1] is not taken for the names 0 and 1."""
    is_list = isinstance(belief, Iterable) and not isinstance(belief, str)
    names: list[Any] = list(belief) if is_list else [belief]
    texts = set(map(name_of, names))
    are_numbers = len(names) == len(hypotheses) and all(isinstance(n, Real) for n in names)
    if are_numbers and texts != set(hypotheses):
        raise InputError("a list holds names; give probabilities as {name: probability}")
    return [(name, 1) for name in names]
