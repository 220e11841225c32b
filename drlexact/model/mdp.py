"""The Markov decision process."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from drlexact import build  # Only to read the constructor's arguments.
from drlexact.errors import InputError, Option, located
from drlexact.exact.enclosure import Enclosure
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, to_fraction
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number
from drlexact.model.conditions import Condition
from drlexact.model.history import History
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.objective import Objective, Within
from drlexact.model.policy import Policy, PolicyLike, policy_with, traced_to
from drlexact.model.rewards import UNNAMED, Structures
from drlexact.model.view import RowView, Viewed, outline, row_view
from drlexact.model.world import World
from drlexact.questions.asking import Question, asked, ended
from drlexact.results.result import ByName
from drlexact.results.wording import cell, counted


class MDP(Viewed):
    """A finite Markov decision process with named states and actions. It cannot be changed.

    The arguments have the shape of a native model file. A number is a text such as "1/3", an
    integer, a fraction or a float; a name is any hashable value, and stands for its text. In place
    of a probability or a reward, a pair `[lower, upper]` gives an interval.

    Args:
        transitions: `{state: {action: {next state: probability}}}`. A bare next state is certain.
        rewards: `{state: r}`, `{state: {action: r}}` or `{state: {action: {next state: r}}}`. A
            reward that is left out is 0.
        initial: The initial state, or a distribution over states. By default it is the first state.
        absorbing: States that every action stays in. They need no transitions.
        states: The order of the states; by default, that of `transitions` and then `absorbing`.
        actions: The order of the actions; by default, that of first appearance.
        advisor: The model's own advisor, in any shape that `Policy` takes.
        grid: Rows of states, to draw the model as a grid world.
        labels: `{label: states}`, for use in conditions.
        reward_structures: `{name: rewards}`, if there are several kinds to ask about.
        reward, goal, reach, avoid, until, minimize, within: A question, as for `ask`.
        literal: Take every decimal and float as exactly what is written.
        normalize: Divide each row of probabilities by its sum, as for weights.

    >>> mdp = MDP({"ledge": {"wait": "ledge", "jump": {"ledge": "2/3", "pit": "1/3"}}},
    ...           rewards={"ledge": 1}, absorbing=["pit"])
    >>> mdp.transition("ledge", "jump")
    {'ledge': Fraction(2, 3), 'pit': Fraction(1, 3)}
    """

    advisor: Policy | None
    grid: tuple[tuple[str | None, ...], ...] | None
    _world: World
    _question_notes: tuple[str, ...]
    _history = History()

    def __init__(
        self,
        transitions: Mapping[Any, Any],
        rewards: Mapping[Any, Any] | None = None,
        initial: Name | Mapping[Any, Number] | NDArray[Any] | None = None,
        *,
        absorbing: Iterable[Name] | None = None,
        states: Iterable[Name] | None = None,
        actions: Iterable[Name] | None = None,
        advisor: PolicyLike | None = None,
        grid: Sequence[Sequence[Name | None]] | None = None,
        labels: Mapping[str, Iterable[Name]] | None = None,
        reward_structures: Mapping[str, Mapping[Any, Any]] | None = None,
        reward: str | None = None,
        goal: Condition | None = None,
        reach: Condition | None = None,
        avoid: Condition | None = None,
        until: Condition | None = None,
        minimize: bool = False,
        within: Within | None = None,
        literal: bool = False,
        normalize: bool = False,
    ) -> None:
        vars(self).update(vars(build.mdp_from_mappings(locals())))

    @property
    def states(self) -> Sequence[str]:
        """The names of the states, in declared order."""
        return self._view.states

    @property
    def actions(self) -> tuple[str, ...]:
        """The names of all actions, in declared order. A state may have only some of them."""
        return self._view.actions

    @property
    def initial(self) -> str:
        """The initial state."""
        return self._view.states[self._view.start]

    @property
    def labels(self) -> Mapping[str, list[str]]:
        """The states that have each label."""
        names, members = self.states, list(self._view.vocabulary.labels.values())
        positions = {label: k for k, label in enumerate(self._view.vocabulary.labels)}
        return ByName(positions, lambda k: [names[state] for state in members[k].tolist()])

    @property
    def observations(self) -> Mapping[str, Any]:
        """What a simulator showed in each state, for the states that always showed the same."""
        recording = self._view.vocabulary.recording
        seen = {} if recording is None else recording.observations
        names = list(seen)
        return ByName(dict(zip(names, range(len(names)))), lambda k: deepcopy(seen[names[k]]))

    @property
    def objective(self) -> Objective:
        """The question that this model's gain answers."""
        return self._view.objective

    @property
    def reward_structures(self) -> tuple[str, ...]:
        """The names of the reward structures that `ask` can choose among."""
        return self._world.reward_names

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or not read as written, and any condition that no run can meet."""
        of_advisor = () if self.advisor is None else self.advisor.notes
        return tuple(dict.fromkeys((*self._world.notes, *self._question_notes, *of_advisor)))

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
    ) -> "MDP":
        """The model whose gain answers this question, in place of any earlier question.

        A condition is a label, a state, an expression on a PRISM or JANI model, a collection of
        these, or a predicate on states. The states of `reach`, `avoid` and `until` become
        absorbing, and keep their actions. So the advisor and any other policy still fit.

        Args:
            reward: Which reward structure to use, if there are several.
            goal: A condition. Each step there earns 1, and any other step 0.
            reach: A condition. The gain becomes the greatest probability of ever getting there.
            avoid: A condition. The gain becomes the greatest probability of never getting there,
                or with `reach`, of arriving without passing through it.
            until: A condition. Rewards stop there, so that their total can be asked for.
            minimize: Whether less is better, as for costs.
            within: A number of steps after which the run ends; or `{name: B}`, which ends it once
                it would collect more than B of that reward structure.

        >>> from drlexact import analyze
        >>> trip = MDP({"s": {"walk": "home", "run": {"home": "9/10", "pit": "1/10"}}},
        ...            {"s": {"walk": 5, "run": 1}}, absorbing=["home", "pit"])
        >>> analyze(trip.ask(reach="home", minimize=True)).initial_gain
        Fraction(9, 10)
        >>> analyze(trip.ask(until=["home", "pit"])).initial_total
        Fraction(5, 1)
        """
        return with_question(self, Question.among(locals()))

    def with_advisor(
        self, advisor: PolicyLike, *, literal: bool = False, normalize: bool = False
    ) -> "MDP":
        """The same model with this advisor. The keywords are those of `Policy`."""
        with located("advisor"):
            policy = Policy.of(self, advisor, literal=literal, normalize=normalize)
        return _assembled(**vars(self) | {"advisor": policy})

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("an MDP cannot be changed")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("an MDP cannot be changed")

    def __eq__(self, other: object) -> bool:
        """Equality by value. The notes on how a model was read are no part of it."""
        if not isinstance(other, MDP):
            return NotImplemented
        return self._contents() == other._contents()

    def _contents(self) -> tuple[object, ...]:
        # Until a question chooses among the reward structures, all of them matter.
        unchosen = self._world.rewards.faultless() if self._view.refusal else {}
        rewards = {name: list(own.by_row) for name, own in unchosen.items()}
        return self._view, self.advisor, self.grid, self._view.refusal is None, rewards

    def __hash__(self) -> int:
        return hash(self._view)

    def __repr__(self) -> str:
        return (
            f"<MDP: {counted(len(self.states), 'state')}, "
            f"{counted(len(self._view.matrix), 'state-action pair')}, initial {cell(self.initial)}>"
        )

    def actions_at(self, state: Name) -> tuple[str, ...]:
        """The actions that `state` has, in declared order."""
        return self._view.actions_of(self._view.index_of(state))

    def transition(self, state: Name, action: Name) -> dict[str, Fraction]:
        """The probability of each possible next state, in the nominal model."""
        row = self._view.matrix.row(self._view.row_of(state, action))
        return {self.states[target]: to_fraction(chance) for target, chance in row.items()}

    def transition_bounds(self, state: Name, action: Name) -> dict[str, Enclosure]:
        """The interval round the probability of each next state, as given or from rounding.

        >>> leap = MDP({"s": {"go": {"s": [0.6, 0.7], "pit": [0.3, 0.4]}}}, absorbing=["pit"])
        >>> leap.transition_bounds("s", "go")["pit"].upper, leap.transition("s", "go")["pit"]
        (Fraction(2, 5), Fraction(7, 20))
        """
        view, row = self._view, np.array([self._view.row_of(state, action)])
        own = view.intervals
        matrices = (view.matrix, view.matrix) if own is None else (own.lower, own.upper_matrix)
        least, most = (ends.take(row).tidied().row(0) for ends in matrices)
        return {
            self.states[target]: Enclosure(to_fraction(least.get(target, ZERO)), to_fraction(end))
            for target, end in most.items()
        }

    def reward(self, state: Name, action: Name) -> Fraction:
        """R(s, a), expected over the next state."""
        rewards = row_view(self).row_rewards
        return to_fraction(self.objective.signed(rewards[self._view.row_of(state, action)]))


def mdp_of(
    world: World, question: Question, grid: Sequence[Sequence[str | None]] | None = None
) -> MDP:
    """The model for one question about `world`, with no advisor."""
    view, notes = asked(world, question)
    cells = tuple(map(tuple, grid)) if grid else None
    return _assembled(_world=world, _view=view, _question_notes=notes, advisor=None, grid=cells)


def with_question(mdp: MDP, question: Question) -> MDP:
    """What `mdp.ask` gives for the keywords in `question`."""
    world = mdp._world
    if world.for_question is not None:
        with located(world.origin):
            world = replace(world.for_question(question), origin=world.origin)
    new = with_history(mdp_of(world, question, mdp.grid), mdp._history.asked(vars(question)))
    if mdp.advisor is None:
        return new
    if new._view.has_rows_of(mdp._view):
        return new.with_advisor(mdp.advisor)
    if has_recorded_advisor(mdp) and world.recorded_policy is not None:
        recorded = policy_with(new._view, world.recorded_policy)
        return new.with_advisor(traced_to(recorded, mdp.advisor._chances.history))
    # A class or an ending has changed the states, and the actions where they did not matter.
    advice = {
        state: {action: mdp.advisor[state].get(action, 0) for action in new.actions_at(state)}
        for state in new.states
        if state in mdp.advisor
    }
    return new.with_advisor(traced_to(Policy(new, advice), mdp.advisor._chances.history))


def has_recorded_advisor(mdp: MDP) -> bool:
    """Whether its advisor is the policy that made the log from which it was read."""
    own, advisor = mdp._world.recorded_policy, mdp.advisor
    if own is None or advisor is None or not advisor.is_recorded:
        return False
    return np.array_equal(own.by_row, advisor.row_chances)


def with_history(mdp: MDP, history: History, of_advisor: History | None = None) -> MDP:
    """The same model, with a record of where it and its advisor came from."""
    if of_advisor is not None and mdp.advisor is not None:
        mdp = mdp.with_advisor(traced_to(mdp.advisor, of_advisor))
    return _assembled(**vars(mdp) | {"_history": history})


def world_of(mdp: MDP) -> World:
    """The model as its user wrote it, whatever it has been asked."""
    return mdp._world


def question_notes(mdp: MDP) -> tuple[str, ...]:
    """The notes that a verdict should carry, such as that no run can meet a condition."""
    return mdp._question_notes


def structure_views(mdp: MDP) -> dict[str, RowView]:
    """The rows of `mdp` with each of its named reward structures, if it has a choice of rewards.

    They earn nothing in the states that its question has made absorbing. There are none if its
    class has given it other states or actions; such a model needs rewards of its own.
    """
    world, view = mdp._world, mdp._view
    is_replaced = view.objective.goal is not None or (
        view.objective.is_probability and not world.view.objective.is_probability
    )
    has_choice = len(world.rewards) > 1 or (is_replaced and world.reward_names)
    if not (has_choice and view.has_rows_of(world.view)):
        view.require_rewards()
        return {}
    ends = view.absorbing_states & ~world.view.absorbing_states
    views = {name: ended(world, own, ends) for name, own in world.rewards.faultless().items()}
    unnamed = views.pop(UNNAMED, None)
    if world.default == UNNAMED and unnamed is not None and unnamed != view:
        views.setdefault("default", unnamed)
    return views


def structure_rewards(mdp: MDP, name: str) -> Pooled:
    """One of the model's named reward structures, by row and in the user's sign."""
    if not mdp._view.has_rows_of(mdp._world.view):
        raise InputError("the class has given this model other actions; load it on its own")
    return mdp._world.rewards[name].by_row


def with_view(mdp: MDP, view: RowView, notes: Iterable[str]) -> MDP:
    """The model with other rows for its question, more notes, and no advisor."""
    changes = {"_view": view, "_question_notes": (*mdp._question_notes, *notes), "advisor": None}
    return _assembled(**vars(mdp) | changes)


def with_intervals(mdp: MDP, intervals: Intervals | None) -> MDP:
    """A model with exact numbers and one kind of reward, made uncertain for every question.

    The rewards of the `intervals` are in the user's sign.
    """
    if intervals is None:
        return mdp
    world, rewards = mdp._world, replace(mdp._world.rewards[UNNAMED], intervals=intervals)
    unrewarded = intervals.with_rewards(RewardIntervals.exact(world.view.row_rewards))
    view = world.view.with_same_rows(intervals=unrewarded.if_uncertain())
    world = replace(world, view=view, rewards=Structures({UNNAMED: lambda: rewards}))
    return _assembled(**vars(mdp) | {"_world": world, "_view": asked(world, Question()).view})


def _assembled(**attributes: object) -> MDP:
    mdp = MDP.__new__(MDP)
    vars(mdp).update(attributes)
    return mdp


def advisor_of(mdp: MDP, advisor: PolicyLike | None = None, *, partial: bool = False) -> Policy:
    """`advisor` as a checked policy; by default, the model's own. Only if `partial` may it leave
    out the states that it never reaches."""
    view, advisor = outline(mdp), mdp.advisor if advisor is None else advisor
    if advisor is None and len(view.matrix) > len(view.states):
        raise InputError(
            "there is no advisor: put one in the model or, for one model, give ", Option("advisor")
        )
    with located("advisor"):
        policy = Policy.of(mdp, {} if advisor is None else advisor)
        if not partial:
            policy.require_complete()
        if view.objective.deadline:
            policy.require_known("against a deadline")
    return policy
