"""Models held as arrays, in the layouts of pymdptoolbox, QuantEcon, R and MATLAB."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from drlexact.build.arrays.axis_labels import AxisLabels, depth_of, has_labels, unstacked
from drlexact.build.arrays.entries import EndArrays, paired
from drlexact.build.arrays.layouts import (
    ArrayRewards,
    Transitions,
    axis_order,
    certain_transitions,
    paired_transitions,
    product_transitions,
    rewards_of,
)
from drlexact.build.mappings import add_labels
from drlexact.build.source import Options, Source
from drlexact.build.starts import Start, is_zero, set_start
from drlexact.build.table import Table
from drlexact.errors import InputError, Option, listed, located, quoted
from drlexact.exact.coded import ranked
from drlexact.exact.matrix import starts_of
from drlexact.exact.rationals import Indices
from drlexact.inputs.frames import is_frame, is_series
from drlexact.inputs.limits import require_filled
from drlexact.inputs.names import Name, is_among, members_of, name_of, names_of, state_values
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.objective import Within
from drlexact.model.policy import PolicyLike
from drlexact.results.wording import counted

KEYS = (
    "P", "R", "Q", "next_states", "s_indices", "a_indices", "states", "actions", "initial",
    "advisor", "upper", "R_upper",
)  # fmt: skip
# A NumPy array, nested lists, a SciPy sparse matrix, a pandas object, or a list or mapping of such.
Array = Any


def from_arrays(
    P: Array = None,
    R: Array = None,
    *,
    Q: Array = None,
    next_states: Array = None,
    upper: Array = None,
    R_upper: Array = None,
    s_indices: Array = None,
    a_indices: Array = None,
    axes: str | None = None,
    states: Iterable[Name] | None = None,
    actions: Iterable[Name] | None = None,
    initial: Start | None = None,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    goal: Condition | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> MDP:
    """A model from arrays. The name of the argument states the layout; shapes never do.

    Below, s is a state, a an action and t the next state. Matrices may be SciPy sparse. The labels
    of pandas objects are followed, and name the states and actions. An action is missing from a
    state if its row of probabilities is all 0, or its reward is −inf (for costs, +inf).

    Args:
        P: `P[a, s, t]`, a list of matrices or `{action: matrix}`, as in pymdptoolbox.
        R: `R[s]`, `R[s, a]`, or a reward for each transition with the axes of `P` or `Q`.
        Q: In place of `P`, QuantEcon's `Q[s, a, t]`; or `Q[k, t]` with `R[k]`, for the pairs
            `s_indices[k]`, `a_indices[k]`.
        next_states: In place of `P`, the number of the state that surely follows, by `[s, a]`.
            It is −1 where a state lacks the action.
        upper: For intervals, the upper ends of the probabilities. `P` or `Q` has the lower ends.
        R_upper: The same for `R`.
        s_indices: The state of each pair.
        a_indices: The action of each pair.
        axes: Another order of the three axes, such as `"sta"` for R and MATLAB.
        states: The names of the states. By default, their labels or their numbers.
        actions: The names of the actions, likewise.
        initial: The initial state, or a distribution over the states. By default, the first.
        advisor: A policy, in any shape that `Policy` takes.
        labels: `{label: states}`, for use in conditions.
        goal: A label or a state that earns 1 a step, in place of `R`.
        reach: Ask for the probability of reaching these states. See `MDP`, also for the next five.
        avoid: Ask for the probability of never entering these states.
        until: Ask for the total reward up to these states.
        minimize: The rewards are costs.
        within: A deadline, as for `MDP.ask`.
        normalize: Divide each row of probabilities by its sum.
        literal: Take every number as exact.

    Returns:
        The model.

    >>> wait, cut = [[0.1, 0.9], [0.1, 0.9]], [[1, 0], [1, 0]]
    >>> forest = from_arrays([wait, cut], [[0, 0], [4, 2]], actions=["wait", "cut"])
    >>> forest.transition(0, "wait"), forest.reward(1, "cut")
    ({'0': Fraction(1, 10), '1': Fraction(9, 10)}, Fraction(2, 1))
    """
    given = {key: value for key, value in locals().items() if key in KEYS and value is not None}
    options = Options.among(locals(), but="initial")
    source = array_source(given, axes, minimize)
    add_labels(source.table, labels)
    return source.build(options)


def array_source(arrays: dict[str, Any], stated_axes: str | None, minimize: bool) -> Source:
    """The model in `arrays`, which has the arguments of `from_arrays` that were given."""
    if len(arrays.keys() & {"P", "Q", "next_states"}) != 1:
        raise InputError("give the transitions as either P[a,s,t] or Q[s,a,t], or next_states[s,a]")
    key, axes = ("P", "ast") if "P" in arrays else ("Q", "sat")
    for upper, lower in (("upper", key), ("R_upper", "R")):
        if upper in arrays and lower not in arrays:
            raise InputError(f"{upper} needs the lower ends in {lower}")
    if "s_indices" in arrays or "a_indices" in arrays:
        if stated_axes is not None:
            raise InputError(Option("axes"), " does not apply to state-action pairs")
        arrays, hint = _with_ends(_without_labels(arrays, key, "kt"), key), None
        moves = paired_transitions(arrays)
    elif "next_states" in arrays:
        if stated_axes is not None:
            raise InputError(Option("axes"), " does not apply to next_states")
        if has_labels(arrays["next_states"]) or has_labels(arrays.get("R")):
            raise InputError("next_states and its R go by position; `load` reads a data frame")
        with located("next_states"):
            moves, hint = certain_transitions(arrays["next_states"]), None
    else:
        axes = axes if stated_axes is None else axis_order(stated_axes)
        arrays = _with_ends(_without_labels(arrays, key, axes), key)
        with located(key):
            moves, hint = product_transitions(key, arrays[key], axes)
    moves, idle = _with_self_loops(moves)
    with located("R"):
        pair_count = None if moves.pairs is None else len(arrays["s_indices"])
        rewards = rewards_of(arrays["R"], moves, axes, pair_count) if "R" in arrays else None
    if rewards is not None and "R_upper" in arrays:
        with located("R_upper"):
            most = rewards_of(arrays["R_upper"], moves, axes, pair_count)
        by_target = rewards.depend_on_target or most.depend_on_target
        rewards = ArrayRewards(paired(rewards.values, most.values), by_target)
    table = _table(arrays, moves, rewards, barred=np.inf if minimize else -np.inf)
    if "next_states" not in arrays:
        table.notes += [hint] if hint else _notes_on_empty_rows(table, moves, idle, pair_count)
    if not hint and rewards is not None:
        _require_no_reward(table, moves, rewards, idle)
    if "initial" in arrays:
        set_start(table, arrays["initial"])
    return Source(table, None if "R" in arrays else {}, advisor=arrays.get("advisor"))


def _with_ends(arrays: dict[str, Any], key: str) -> dict[str, Any]:
    return arrays | {key: EndArrays(arrays[key], arrays["upper"])} if "upper" in arrays else arrays


def _without_labels(arrays: Mapping[str, Any], key: str, axes: str) -> dict[str, Any]:
    """The same arrays with all labelled axes in one order, which `states` and `actions` give."""
    plain = dict(arrays)
    labelled = (key, "R", "s_indices", "a_indices", "upper", "R_upper")
    if not any(has_labels(arrays.get(name)) for name in labelled):
        return plain
    if "upper" in arrays or "R_upper" in arrays:
        raise InputError(
            "give intervals as arrays without labels, or as a table with lower and upper"
        )
    kinds = {"state": "states", "action": "actions"}
    labels = AxisLabels({kind: members_of(arrays[k]) for kind, k in kinds.items() if k in arrays})
    layouts = {key: axes}
    if "k" in axes:
        layouts |= {name: "k" for name in ("R", "s_indices", "a_indices") if name in arrays}
    else:
        plain[key] = unstacked(plain[key])
    with located(key):
        labels.learn(plain[key], axes)
    if "k" not in axes and has_labels(arrays.get("R")):
        with located("R"):
            plain["R"], layouts["R"] = _reward_axes(arrays["R"], axes, labels)
    for name, layout in layouts.items():
        with located(name):
            labels.learn(plain[name], layout)
    for name, layout in layouts.items():
        with located(name):
            plain[name] = labels.arranged(plain[name], layout)
    return plain | {k: values for kind, k in kinds.items() if (values := labels.values(kind))}


def _reward_axes(rewards: Any, axes: str, labels: AxisLabels) -> tuple[Any, str]:
    """Labelled rewards with one index level for each axis, and what those axes are."""
    states = set(map(name_of, labels.values("state") or ()))
    if (is_frame(rewards) or is_series(rewards)) and not all(
        is_among(label, states) for label in rewards.index
    ):
        rewards = unstacked(rewards)
    is_by_target = is_frame(rewards) and states == set(map(name_of, rewards.columns))
    if is_by_target and labels.values("action") is None and "0" not in states:
        raise InputError(
            "its columns are named as the states are, so it could be R[s,a] or R[s,t]: give ",
            Option("actions"),
            " for the first, or a list with a frame for each action for the second",
        )
    return rewards, {1: "s", 2: "sa"}.get(depth_of(rewards), axes)


def _with_self_loops(moves: Transitions) -> tuple[Transitions, Indices]:
    """The moves, where every action stays put in the states that had none; and those states."""
    idle = np.flatnonzero(np.bincount(moves.states, minlength=moves.size) == 0)
    if not len(idle) or moves.pairs is not None:
        return moves, idle[:0]
    require_filled(len(idle) * moves.width, "rows in states without transitions", len(moves.states))
    states = np.repeat(idle, moves.width)
    return moves._replace(
        states=np.append(moves.states, states),
        actions=np.append(moves.actions, np.tile(np.arange(moves.width), len(idle))),
        targets=np.append(moves.targets, states),
        chances=np.append(moves.chances, np.ones(len(states), dtype=moves.chances.dtype)),
    ), idle


def _require_no_reward(
    table: Table, moves: Transitions, rewards: ArrayRewards, idle: Indices
) -> None:
    """Refuse a reward in a state without transitions: it could be earned once, or at every step."""
    for move in np.flatnonzero(np.isin(moves.states, idle)).tolist():
        if not is_zero(reward := rewards.values[move]) and reward not in (np.inf, -np.inf):
            raise InputError(
                f"state {quoted(table.states[moves.states[move]])} has a reward, but all its rows "
                "are 0; give it a self-loop to earn that for ever, or a move to an end state"
            )


def _notes_on_empty_rows(
    table: Table, moves: Transitions, idle: Indices, pair_count: int | None
) -> list[str]:
    notes = []
    filled = len(ranked(moves.states * moves.width + moves.actions)[0])
    if empty := (pair_count or moves.size * moves.width) - filled:
        notes.append(f"a row of zeros is read as a missing action ({counted(empty, 'row')})")
    if len(idle):
        names = listed(table.states[state] for state in idle.tolist())
        notes.append(f"states whose rows are all 0 are read as absorbing: {names}")
    return notes


def _table(
    arrays: Mapping[str, Any], moves: Transitions, rewards: ArrayRewards | None, barred: float
) -> Table:
    """A row whose rewards are all `barred` is an action that its state does not have."""
    keys = moves.states * moves.width + moves.actions
    order = np.argsort(keys, kind="stable")
    if rewards is not None and rewards.values.dtype.kind in "fO":
        is_barred = rewards.values == barred
        if is_barred.any():
            order = order[np.isin(keys[order], keys[~is_barred])]
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    rows = order[firsts]
    values, states = _named("states", arrays, moves.size)
    actions = _named("actions", arrays, moves.width)[1]
    table = Table(
        states=states,
        initial=0,
        first_rows=starts_of(np.bincount(moves.states[rows], minlength=moves.size)),
        row_actions=[actions[action] for action in moves.actions[rows].tolist()],
        first_entries=np.append(firsts, len(order)),
        targets=moves.targets[order],
        probabilities=_numbers(moves.chances[order]),
        actions=actions,
        state_values=state_values(values),
    )
    if rewards is not None and rewards.depend_on_target:
        table.entry_rewards = _numbers(rewards.values[order])
    elif rewards is not None:
        table.row_rewards = _numbers(rewards.values[rows])
    return table


def _numbers(values: Any) -> Any:
    """Floats stay an array, whose dtype tells the number rules their precision."""
    if values.dtype.kind == "f":
        return values
    return (values.astype(np.int8) if values.dtype.kind == "b" else values).tolist()


def _named(key: str, arrays: Mapping[str, Any], count: int) -> tuple[list[Any], list[str]]:
    """The values and the names of the states or the actions."""
    with located(key):
        values = members_of(arrays.get(key, range(count)))
        if len(values) != count:
            raise InputError(f"there are {len(values)} names for {count} {key}")
        return values, names_of(key.removesuffix("s"), values)
