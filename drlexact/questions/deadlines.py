"""Deadlines as users give them: a number of steps, or a limit on a reward structure."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from drlexact.errors import InputError, Message, Option, quoted, unknown
from drlexact.exact.rationals import Mask, Rationals, distinct, first_of, short_text
from drlexact.exact.sharing import read_only
from drlexact.inputs.numbers import count, parameter
from drlexact.model.conditions import ADDED_START_LABEL
from drlexact.model.objective import Deadline, Within
from drlexact.model.rewards import UNNAMED, Rewards
from drlexact.model.view import RowView
from drlexact.model.world import World
from drlexact.results.wording import counted

_UNNAMED_STRUCTURE = "default"  # What a deadline calls the rewards that came without a name.


def read_deadline(within: Within) -> Deadline:
    """From a number of steps, `"NAME=B"` or `{name: B}`."""
    if isinstance(within, Deadline):
        return within
    if isinstance(within, str) and "=" in within:
        name, _, limit = within.rpartition("=")
        within = {name.strip(): limit}
    if not isinstance(within, Mapping):
        return Deadline(Fraction(count("the number of steps", within)))
    if len(within) != 1:
        raise InputError(f"give a limit on one reward structure, not on {len(within)}")
    ((structure, most),) = within.items()
    if (allowance := parameter("the limit", most)) < 0:
        raise InputError(f"the limit must be at least 0, not {short_text(allowance)}")
    return Deadline(allowance, str(structure))


def counted_costs(world: World, structure: str) -> Rewards:
    """The reward structure that a deadline counts. A clock is exact, and never runs back."""
    keys = {name or _UNNAMED_STRUCTURE: name for name in sorted(world.rewards, key=bool)}
    if structure not in keys and structure not in world.rewards:
        raise unknown("reward structure", structure, keys)
    costs, view = world.rewards[keys.get(structure, UNNAMED)], world.view
    if costs.intervals is not None and costs.intervals.rewards.is_wide.any():
        if view.is_sampled:
            cause = "are estimates of their means, which do not tell what fits in a limit"
            raise InputError(f"the rewards {quoted(structure)} {cause}")
        cause = "are intervals or rounded, so what fits is not known; write fractions, or give "
        raise InputError(f"the rewards {quoted(structure)} {cause}", Option("literal"))
    is_negative = (costs.by_row.values < 0)[costs.by_row.codes]
    if costs.by_entry is not None:
        is_negative = ~view.matrix.where(costs.by_entry < 0).is_empty
    faults = {
        "is negative": first_of(is_negative),
        "has different rewards for one next state": costs.averaged_row,
    }
    for fault, row in faults.items():
        if row is not None:
            place = view.place_of(row)
            raise InputError(f"{quoted(structure)} cannot be limited: it {fault} in {place}")
    return costs


def require_state_rewards(view: RowView) -> None:
    """An instant has a state, and no move."""
    columns, by_entry = [view.row_rewards], view.entry_rewards is not None
    if view.intervals is not None:
        ends = view.intervals.rewards
        columns, by_entry = [*columns, ends.lower, ends.upper], by_entry or ends.by_entry
    firsts = view.first_rows[view.row_states]
    if by_entry or any((rewards != rewards[firsts]).any() for rewards in columns):
        raise InputError("it asks for a state's reward, but these rewards depend on the move")


def inclusive(deadline: Deadline, costs: Rationals) -> Deadline:
    """The same limit, with the greatest sum of costs that it could allow as its allowance."""
    if not deadline.exclusive:
        return deadline
    ticks = math.lcm(*(int(cost.denominator) for cost in distinct(costs)[0]))
    return Deadline(Fraction(math.ceil(deadline.allowance * ticks) - 1, ticks), deadline.structure)


def added_starts(view: RowView) -> Mask:
    """The states that only draw the first state. That uses up no step."""
    return view.cached(_added_starts)


def _added_starts(view: RowView) -> Mask:
    is_added, matrix = np.zeros(len(view.states), dtype=bool), view.matrix
    is_added[view.vocabulary.labels.get(ADDED_START_LABEL, [])] = True
    entry = first_of(is_added[matrix.columns] & ~is_added[view.row_states[matrix.rows]])
    if entry is not None:
        state = quoted(view.states[matrix.columns[entry]])
        raise InputError(
            f"a move leads to {state}, so it cannot have the label {ADDED_START_LABEL}"
        )
    return read_only(is_added)


def ignored_time_limit(view: RowView) -> list[str]:
    """A note if the environment cuts episodes off sooner than the question ends its run."""
    recording, deadline = view.vocabulary.recording, view.objective.deadline
    if recording is None or (limit := recording.time_limit) is None:
        return []
    if deadline and deadline.structure is None and deadline.allowance <= limit:
        return []
    fact = f"the environment cuts an episode off after {counted(limit, 'step')}, "
    return [Message(fact, "which this question ignores; see ", Option("within", str(limit)))]
