"""Shields: the actions that a learner may take, so that it loses no more than a budget."""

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

from drlexact.errors import InputError, Message, Option, located, not_both, require_extra
from drlexact.exact.rationals import Mask, short_text, to_fraction
from drlexact.inputs.names import Name, name_of
from drlexact.inputs.numbers import Number, parameter
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.scope import ModelResult
from drlexact.results.columns import ByState, array_order
from drlexact.results.rendering import ResultTable
from drlexact.results.result import plain
from drlexact.results.wording import cell, counted
from drlexact.safety import shield_table
from drlexact.safety.losses import read_min_loss
from drlexact.safety.shield_account import Account, Cost, clock_costs
from drlexact.safety.shield_losses import Losses, losses_of
from drlexact.solver.solution import solve

if TYPE_CHECKING:
    import gymnasium

    from drlexact.safety.shield_wrapper import ShieldedEnv

Belief = Mapping[Any, Number] | Iterable[Name]


@dataclass(frozen=True, repr=False, eq=False)
class Shield(ModelResult):
    """The actions whose loss fits in a budget, and what that guarantees.

    `safe_actions`, `mask` and `allows` are for the first step of an episode. With a budget or a
    deadline, the guarantee needs `wrap` or `account`. `numpy.asarray` gives the `mask`.

    Attributes:
        models: The one model, or the hypotheses that are believed in.
        hypotheses: Their names. It is empty for one model.
        budget: The most that the losses of one episode may add up to.
        min_loss: An action that loses no more than this is always allowed.
    """

    models: tuple[MDP, ...]
    hypotheses: tuple[str, ...]
    budget: Fraction
    min_loss: Fraction

    @property
    def guarantee(self) -> Fraction:
        """The gain that stays within reach, in expectation, whatever the learner does.

        It is for one episode, and for costs it is an upper bound. It holds in every possible model,
        and for a class under every hypothesis that is believed in.
        """
        worst = min(losses.kept for losses in self._losses.values())
        return self._less_budget(worst)

    @property
    def guarantees(self) -> dict[str, Fraction]:
        """For a class, the guarantee if each hypothesis is the true one."""
        return {name: self._less_budget(self._losses[name].kept) for name in self.hypotheses}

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

    def account(self) -> Account:
        """A new account, which shields one episode without Gymnasium."""
        return Account(self._view, self._losses, self._clock_costs, mpq(self.budget))

    def wrap(
        self,
        env: "gymnasium.Env[Any, Any]",
        *,
        key: "Callable[[gymnasium.Env[Any, Any]], Hashable] | None" = None,
        check_observations: bool = True,
        observe_budget: bool = False,
    ) -> "ShieldedEnv":
        """`env`, with each action that does not fit replaced by the allowed one that loses least.

        It raises `InputError` as soon as the environment contradicts the model: by a state or a
        move that the model lacks, or by another observation than the model recorded.

        Args:
            env: A Gymnasium environment with discrete actions.
            key: A function from the environment to the name of its present state. By default, the
                observation names the state.
            check_observations: Turn this off if they differ in ways that do not matter, as colours
                that the seed chooses may.
            observe_budget: Make each observation a dictionary with the environment's `observation`,
                `budget_left`, and under a deadline `steps_left` or `cost_left`.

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

        return ShieldedEnv(env, self, key, check_observations, observe_budget)

    @property
    def _view(self) -> RowView:
        return row_view(self.models[0])

    @cached_property
    def _losses(self) -> dict[str, Losses]:
        views = dict(zip(self.hypotheses or [""], map(row_view, self.models)))
        return {name: losses_of(view, mpq(self.min_loss)) for name, view in views.items()}

    @cached_property
    def _clock_costs(self) -> list[Cost]:
        return clock_costs(list(map(row_view, self.models)))

    def _less_budget(self, kept: mpq) -> Fraction:
        return to_fraction(self._view.objective.signed(kept - mpq(self.budget)))

    @cached_property
    def _allowed_rows(self) -> Mask:
        firsts = (losses.at(None) for losses in self._losses.values())
        return np.logical_and.reduce(
            [(own.values <= mpq(self.budget))[own.codes] for own in firsts]
        )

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

    def _models(self) -> tuple[MDP, ...]:
        return self.models

    def _is_only_nominal(self, view: RowView) -> bool:
        return False

    def _json(self) -> dict[str, Any]:
        view, budget, costs = self._view, mpq(self.budget), self._clock_costs
        ticks = shield_table.ticks_per_unit(costs)
        accounts = [
            {
                "hypothesis": name if self.hypotheses else None,
                "guarantee": plain(self._less_budget(losses.kept)),
                "tables": shield_table.loss_tables(view, losses, budget, ticks),
            }
            for name, losses in self._losses.items()
        ]
        return {
            "format": shield_table.FORMAT,
            "version": 1,
            "guarantee": plain(self.guarantee),
            "meaning": list(map(str, self._promise())),
            "rule": shield_table.rule(view),
            "budget": plain(budget),
            "budget_units": shield_table.budget_units(budget),
            "min_loss": plain(self.min_loss),
            "clock": shield_table.clock_data(view, costs),
            "accounts": accounts,
            "safe_actions": plain(self.safe_actions),
        }

    def _summary(self) -> list[str]:
        view, allowed = self._view, self._allowed_rows
        when = " at first" if self.budget or view.objective.deadline else ""
        pairs = counted(len(allowed), "state-action pair")
        lines = [*self._promise(), f"The shield blocks {int((~allowed).sum()):,} of {pairs}{when}."]
        if stuck := np.flatnonzero(~view.per_state(np.logical_or, allowed)).tolist():
            names = cell([view.states[state] for state in stuck])
            how = "fits the budget" if self.budget else "is safe"
            lines.append(f"No action {how} under every hypothesis in: {names}.")
        return lines

    def _promise(self) -> list[str]:
        """The guarantee in words, and then what it does not cover."""
        objective, views = self._view.objective, list(map(row_view, self.models))
        measures = dict(map(_measure, views))
        noun, limit = " or ".join(measures), "at most" if objective.minimize else "at least"
        bound = min(max(self.guarantee, 0), 1) if objective.is_probability else self.guarantee
        amount, is_class = f"{limit} {cell(bound)}", len(views) > 1
        scope = " under each hypothesis" * is_class
        scope += " in every possible model" * any(view.is_uncertain for view in views)
        if all(measures.values()) and not is_class:
            lines = [f"Whatever the learner does, the {noun} is {amount}{scope}."]
        else:
            lines = [
                f"Whatever the learner does, the best {noun} that stays within reach is {amount} "
                f"in expectation{scope}.",
                "That holds up to a state where no action is allowed, if there is one."
                if is_class
                else "The learner need not collect it: it may also idle for ever.",
            ]
        if objective.is_total and not objective.deadline:
            cause = "This bounds no total, as a detour is no trap; for that, ask with "
            lines.append(Message(cause, Option("within"), "."))
        if self.budget:
            lines.append(
                f"That is for one episode, whose losses add up to at most {cell(self.budget)}."
            )
        if self.min_loss:
            lines.append(f"Each step may lose up to {cell(self.min_loss)}, and such losses add up.")
        return lines

    def tables(self) -> list[ResultTable]:
        safe, each = self.safe_actions, self.guarantees
        return [
            ResultTable("Guarantees", ("hypothesis", "guarantee"), each.items, len(each)),
            ResultTable("Allowed actions", ("state", "allowed"), safe.items, len(safe)),
        ]


def _measure(view: RowView) -> tuple[str, bool]:
    """What the guarantee is about, and whether even a learner that idles attains it."""
    objective, judges_arrival = view.objective, solve(view).judges_arrival
    if judges_arrival:
        return "probability of never arriving", not objective.minimize
    noun = objective.with_event(objective.noun)
    if objective.deadline and objective.deadline.structure is None:
        return f"expected {noun}" if objective.is_total else noun, True
    return noun, objective.kind == ("reach" if objective.minimize else "avoid")


def shield(
    model: MDP | HypothesisClass,
    belief: Belief | None = None,
    *,
    budget: Number = 0,
    min_loss: Number = 0,
) -> Shield:
    """A shield that allows an action if its loss fits in what is left of the episode's budget.

    The best gain that a learner can expect then never falls by more than the budget. On uncertain
    numbers, losses and the guarantee are those of the worst case.

    Args:
        model: A model, or a class. For a class, an action must fit under every hypothesis that
            is still believed in.
        belief: For a class, the names of those hypotheses, or `{name: probability}`, in which
            those with a probability above 0 count. By default, all do.
        budget: The most that the losses of one episode may add up to. With 0, only A⁰ is allowed.
        min_loss: In place of a budget, block an action only if it loses more than this. Such losses
            can repeat, so look at the `guarantee`.

    Returns:
        The `Shield`.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}, "pit": {"a": "pit", "b": "pit"}}, {"s": 1})
    >>> shield(doors).mask.tolist()
    [[True, False], [True, True]]
    >>> shield(doors, budget="1/10").guarantee
    Fraction(9, 10)
    """
    if (allowed := parameter(Option("budget"), budget)) < 0:
        raise InputError(Option("budget"), f" must be at least 0, not {short_text(allowed)}")
    if (tolerated := read_min_loss(min_loss)) and allowed:
        raise not_both("budget", "min_loss")
    if isinstance(model, HypothesisClass):
        with located(Option("belief")):
            names = _believed(model, belief)
        return Shield(tuple(model[name] for name in names), names, allowed, tolerated)
    row_view(model)
    if belief is not None:
        raise InputError(Option("belief"), " goes with a class, and this is one model")
    return Shield((model,), (), allowed, tolerated)


def _believed(hypotheses: HypothesisClass, belief: Belief | None) -> tuple[str, ...]:
    if belief is None:
        return tuple(hypotheses)
    chances = belief.items() if hasattr(belief, "items") else _named(belief, hypotheses)
    weights = {hypotheses.position_of(name): parameter(str(name), p) for name, p in chances}
    if min(weights.values(), default=0) < 0 or not any(weights.values()):
        raise InputError("some hypothesis must have a probability above 0, and none below")
    return tuple(name for place, name in enumerate(hypotheses) if weights.get(place))


def _named(belief: Iterable[Name], hypotheses: HypothesisClass) -> list[tuple[Name, int]]:
    """Weight 1 for each name. A vector such as [0, 0, 1] is not taken for the names 0 and 1."""
    is_list = isinstance(belief, Iterable) and not isinstance(belief, str)
    names: list[Any] = list(belief) if is_list else [belief]
    texts = set(map(name_of, names))
    are_numbers = len(names) == len(hypotheses) and all(isinstance(n, Real) for n in names)
    if are_numbers and texts != set(hypotheses):
        raise InputError("a list holds names; give probabilities as {name: probability}")
    return [(name, 1) for name in names]
