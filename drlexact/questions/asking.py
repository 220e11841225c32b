"""From a world and a question to the rows whose gain answers that question.

A question chooses the rewards, and the states in which a run ends. Those become absorbing but keep
their actions, so that a policy for one question about a model fits every other.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from drlexact.errors import InputError, Message, Option, listed, located, not_both, unknown
from drlexact.exact.digraph import Digraph
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO, Mask, first_of, narrowed, objects
from drlexact.model.conditions import Condition, Selection
from drlexact.model.intervals import RewardIntervals
from drlexact.model.objective import Deadline, Objective, Within
from drlexact.model.rewards import Rewards
from drlexact.model.view import RowView
from drlexact.model.world import World
from drlexact.questions.dead_ends import with_dead_ends
from drlexact.questions.deadlines import (
    counted_costs,
    ignored_time_limit,
    inclusive,
    read_deadline,
    require_state_rewards,
)

_ENDINGS = ("reach", "avoid", "until")
_CONDITIONS = ("goal", *_ENDINGS)
_CONTRADICTIONS = (
    ("goal", "reward"),
    ("goal", "reach"),
    ("goal", "avoid"),
    ("reward", "reach"),
    ("reward", "avoid"),
)
_PARTS_NAMED = 8


@dataclass(frozen=True, kw_only=True)
class Question:
    """The keywords of `MDP.ask`, which documents them."""

    reward: str | None = None
    goal: Condition | None = None
    reach: Condition | None = None
    avoid: Condition | None = None
    until: Condition | None = None
    minimize: bool = False
    within: Within | None = None
    # A property alone says whether less is better, and counts a missed goal as infinite.
    is_property: bool = False

    def __post_init__(self) -> None:
        for first, second in _CONTRADICTIONS:
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise not_both(first, second)
        if self.until is not None and (self.reach is not None or self.avoid is not None):
            other = Option("avoid" if self.reach is None else "reach")
            cause = (" asks for a total and ", other, " for a probability; give one of them")
            raise InputError(Option("until"), *cause)

    @classmethod
    def among(cls, arguments: Mapping[str, Any], *, but: str = "") -> Self:
        """The fields among the arguments of a public call, `but` one that means something else."""
        names = ({own.name for own in fields(cls)} - {but}) & arguments.keys()
        return cls(**{name: arguments[name] for name in names})

    @property
    def conditions(self) -> dict[str, Any]:
        """The conditions that are given, by their keywords."""
        return {key: given for key in _CONDITIONS if (given := getattr(self, key)) is not None}

    def resolved(self, select: Callable[[Condition], Selection]) -> Self:
        """The same question with each condition replaced by the `Selection` that `select` gives."""
        selections: dict[str, Any] = {}
        for keyword, condition in self.conditions.items():
            with located(Option(keyword)):
                selections[keyword] = select(condition)
        return replace(self, **selections)

    def ends(self, size: int) -> Mask:
        """The states in which a run ends. The question must be resolved."""
        ends = np.zeros(size, dtype=bool)
        for keyword, selection in self.conditions.items():
            if keyword in _ENDINGS:
                ends |= selection.states
        return ends

    def structure(self, world: World) -> str | None:
        """The world's reward structure that the question is about, if it is about one."""
        if self.conditions.keys() - {"until"}:
            return None
        if self.reward is not None and str(self.reward) not in world.rewards:
            raise unknown("reward structure", self.reward, world.reward_names)
        return world.default if self.reward is None else str(self.reward)


class Asked(NamedTuple):
    """The rows for one question, and what its user should know about them."""

    view: RowView
    notes: tuple[str, ...]


def asked(world: World, question: Question) -> Asked:
    """The rows for `question`. If it leaves the choice of rewards open, they hold a `refusal`."""
    with located(world.origin):
        question = question.resolved(world.view.select)
        ends, rewards = question.ends(len(world.view.states)), _rewards(world, question)
        if world.rowless and (rewards or ends.any()):
            states, error = world.rowless
            if (needed := first_of(~ends[states])) is not None:
                raise error(int(states[needed]))
    if rewards is None:
        view = world.view.with_same_rows(refusal=_no_rewards(world))
    else:
        view = with_rewards(world.view, rewards, _objective(rewards.objective, question))
    if ends.any():
        view = _absorbing(view, ends, keeps_earning=question.until is None)
    if question.until is not None:
        view = with_dead_ends(view, ends)
    if question.within is not None:
        with located(world.origin), located("" if question.is_property else Option("within")):
            view = _with_deadline(view, world, ends, read_deadline(question.within))
    notes = (*_unmet(view, question), *ignored_time_limit(view))
    return Asked(view, (*(rewards.notes if rewards else ()), *notes))


def ended(world: World, rewards: Rewards, ends: Mask) -> RowView:
    """The world's rows with these rewards, up to the `ends` and the states that have no rows."""
    view, ends = with_rewards(world.view, rewards, rewards.objective), ends.copy()
    if world.rowless:
        ends[world.rowless.states] = True
    return _absorbing(view, ends, keeps_earning=False) if ends.any() else view


def _rewards(world: World, question: Question) -> Rewards | None:
    """One of the world's reward structures, or reward 1 in the states that the question favours."""
    conditions = question.conditions
    if favoured := conditions.get("goal") or conditions.get("reach"):
        earns = favoured.states
    elif "avoid" in conditions:
        earns = ~conditions["avoid"].states
    else:
        name = question.structure(world)
        return None if name is None else world.rewards[name]
    by_row = Pooled(objects([ZERO, ONE]), earns.astype(np.int64)[world.view.row_states])
    return Rewards(by_row, Objective(episodic=world.view.objective.episodic))


def _objective(own: Objective, question: Question) -> Objective:
    """What the gain stands for. `own` is what it would, for the same rewards and no question."""
    conditions = question.conditions
    if question.is_property:
        own = Objective(episodic=own.episodic)
    kind: Any = next((keyword for keyword in _ENDINGS if keyword in conditions), own.kind)
    if question.is_property and kind == "until" and not question.minimize:
        kind = "arrival"
    goal = conditions["goal"].text if "goal" in conditions else None
    return replace(own, kind=kind, minimize=own.minimize or bool(question.minimize), goal=goal)


def with_rewards(view: RowView, rewards: Rewards, objective: Objective) -> RowView:
    """A world's rows with these rewards, in the solver's sign."""

    def signed(amounts: Pooled) -> Any:
        return objective.signed(amounts.values)[amounts.codes]

    by_entry = rewards.by_entry
    if by_entry is not None and objective.minimize:
        by_entry = signed(Pooled.regathered(by_entry))
    by_row, intervals = signed(rewards.by_row), rewards.intervals
    if intervals is not None and objective.minimize:
        span = intervals.reward_range
        intervals = intervals.with_rewards(-intervals.rewards, span and (-span[1], -span[0]))
    elif intervals is None and view.intervals is not None:
        intervals = view.intervals.with_rewards(RewardIntervals.exact(by_row))
    return view.with_same_rows(
        row_rewards=by_row, entry_rewards=by_entry, objective=objective, intervals=intervals
    )


def _absorbing(view: RowView, ends: Mask, *, keeps_earning: bool) -> RowView:
    """The rows in which every action of the `ends` stays put."""
    old, is_ended = view.matrix, ends[view.row_states]
    # The first entry of each such row becomes its self-loop, and the others are dropped.
    loops, kept = old.starts[:-1][is_ended], ~is_ended[old.rows]
    kept[loops] = True
    columns, weights = old.columns.copy(), old.weights.copy()
    columns[loops], weights[loops] = view.row_states[is_ended], 1
    scales = narrowed(np.where(is_ended, 1, old.scales))
    matrix = replace(old, columns=columns, weights=weights, scales=scales).where(kept)
    by_row, by_entry, intervals = view.row_rewards, view.entry_rewards, view.intervals
    if not keeps_earning:
        by_row = by_row.copy()
        by_row[is_ended] = ZERO
    if by_entry is not None:
        by_entry = np.where(is_ended[matrix.rows], by_row[matrix.rows], by_entry[kept])
    if intervals is not None:
        rows = np.where(is_ended, -1, np.arange(len(old)))
        intervals = intervals.rearranged(rows, view.row_states)
        if keeps_earning:  # The rewards are then the question's own, which are exact.
            intervals = replace(intervals, rewards=RewardIntervals.exact(by_row))
        intervals = intervals.if_uncertain()
    return view.with_same_rows(
        matrix=matrix, row_rewards=by_row, entry_rewards=by_entry, intervals=intervals
    )


def _with_deadline(view: RowView, world: World, ends: Mask, deadline: Deadline) -> RowView:
    """The rows of a run that ends at the deadline, or else in the `ends`."""
    costs = None
    if deadline.is_instant:
        require_state_rewards(view)
    if deadline.structure is not None:
        if not view.objective.is_probability:
            raise InputError("a limit on a reward structure needs ", Option("reach"))
        paying = with_rewards(world.view, counted_costs(world, deadline.structure), Objective())
        costs = _absorbing(paying, ends, keeps_earning=False).rewards_by_entry()
        deadline = inclusive(deadline, costs)
    objective = replace(view.objective, deadline=deadline)
    return view.with_same_rows(objective=objective, entry_costs=costs)


def _unmet(view: RowView, question: Question) -> list[str]:
    """A note for each condition that no run can meet, since every policy then passes for safe."""
    if not question.conditions:
        return []
    reached = Digraph.of(view.possible_moves, view.row_states).reachable(np.array([view.start]))
    notes: list[str] = []
    for keyword, selection in question.conditions.items():
        if unmet := _unreached_parts(selection, reached):
            named = ", ".join(unmet[:_PARTS_NAMED])
            more = f" and {len(unmet) - _PARTS_NAMED:,} more" * (len(unmet) > _PARTS_NAMED)
            cause = (
                f": no run from the start can meet {named}{more}, so no policy is judged by that"
            )
            notes.append(Message(Option(keyword if selection.parts else "property"), cause))
    return notes


def _unreached_parts(selection: Selection, reached: Mask) -> list[str]:
    parts: Any = selection.parts or [(selection.text, selection.states)]
    return [name for name, states in parts if not reached[states].any()]


def _no_rewards(world: World) -> Message:
    """Why nothing can be computed until a question chooses or replaces the rewards."""
    origin, names = f"{world.origin}: " if world.origin else "", world.reward_names
    if names:
        choose = ("choose a reward structure with ", Option("reward"), f": {listed(names)}")
        return Message(origin, *choose)
    labels = world.view.vocabulary.labels
    known = f" (labels: {listed(labels)})" if labels else ""
    ways = (Option("reach"), ", ", Option("avoid"), " or ", Option("goal"))
    cause = Message(origin, "there are no rewards; give ", *ways, f" a label or a state{known}")
    return Message.joined("; ", [cause, *world.notes])
