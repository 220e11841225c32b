"""Gymnasium's tabular environments: those with a table `P[state][action]` of outcomes."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from drlexact.build.gym.cliff import bare_rewards
from drlexact.build.gym.endings import Terminal
from drlexact.build.gym.episodes import EpisodicTask, StepOutcome, moves_of, once_per_row
from drlexact.build.gym.sepsis import SepsisTable, with_sepsis_table
from drlexact.build.gym.tasks import Task
from drlexact.build.gym.wrappers import (
    effect_of,
    is_a,
    layers,
    own,
    require_own_dynamics,
    with_time_limit,
)
from drlexact.build.source import Options, Source
from drlexact.build.starts import Start, is_zero, start_chances
from drlexact.errors import InputError, located, pair_place, require_extra, wrong_kind
from drlexact.inputs.frames import is_list
from drlexact.inputs.names import is_among, is_hashable, name_of, names_of
from drlexact.inputs.numbers import Number
from drlexact.model.conditions import Condition
from drlexact.model.history import History
from drlexact.model.mdp import MDP
from drlexact.model.objective import Within
from drlexact.model.policy import PolicyLike
from drlexact.model.recording import Recording

_LAKE_LABELS = {"goal": b"G", "hole": b"H"}
_WITH_ONE_KIND_OF_END = {"CliffWalkingEnv", "TaxiEnv"}


def from_gymnasium(
    env: Any,
    *,
    terminal: Terminal | None = None,
    env_args: Mapping[str, Any] | None = None,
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
    """The model of a tabular Gymnasium environment. States and actions keep their numbers as names.

    End states get the label `end`. Those of Gymnasium's own environments also get `goal` or `hole`,
    and those of ICU-Sepsis `goal` or `death`. If `terminal` or the question names CliffWalking's
    `cliff`, a fall ends the episode there.

    Args:
        env: An environment, its id, or a bare table `P[state][action]` of outcomes
            `(probability, next state, reward, terminated)`. A wrapper is followed or refused.
        terminal: What follows the end of an episode: `"absorb"` stays with reward 0, `"hold"`
            stays and repeats the last reward, and `"restart"` goes to the start in place of the
            end state. Ends can differ, as in `{"goal": "restart", "hole": "absorb"}`.
        env_args: The keywords for `gymnasium.make`, if `env` is an id.
        initial: The initial state, or a start distribution in place of the environment's.
        advisor: A policy, in any shape that `Policy` takes.
        labels: More labels, as `{label: states}`.
        goal: A label or a state that earns 1 a step, in place of the rewards.
        reach: Ask for the probability of reaching these states. See `MDP`, also for the next five.
        avoid: Ask for the probability of never entering these states.
        until: Ask for the total reward up to these states.
        minimize: The rewards are costs.
        within: A deadline, as for `MDP.ask`.
        normalize: Divide each row of probabilities by its sum.
        literal: Take every number as exact.

    Returns:
        The model.

    >>> import drlexact as dx
    >>> lake = from_gymnasium("FrozenLake-v1", reach="goal", avoid="hole")
    >>> dx.analyze(lake).initial_gain
    Fraction(14, 17)
    """
    state: Any = initial if is_hashable(initial) else None
    options = replace(Options.among(locals(), but="env_args"), initial=state)
    history = History()
    if isinstance(env, str):
        history = History(f"gym:{env}").read_with({"env_args": env_args})
        env = make(env, env_args)
    else:
        replace(options, env_args=env_args).refuse("env_args")
    source = read(env, options, labels, initial if state is None else None)
    source.advisor, source.history = advisor, history
    return source.build(options)


def make(env_id: str, arguments: Mapping[str, Any] | None) -> Any:
    require_extra("gymnasium", "gym")
    import gymnasium

    try:
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(env_id, **(arguments or {}))
    except Exception as error:  # An environment can raise anything for a bad argument.
        raise InputError(f"Gymnasium cannot make it: {type(error).__name__}: {error}") from None


def read(
    env: Any,
    options: Options,
    labels: Mapping[str, Condition] | None = None,
    start: Start | None = None,
) -> Source:
    """The model of an environment or a bare table. `start` replaces its start distribution."""
    transitions, wrappers, inner = _located_table(env)
    change_reward, notes = effect_of(wrappers)
    values = _by_name("state", transitions, keys=True)
    outcomes = once_per_row(partial(_outcomes, change_reward, values))
    rows = {
        state: _rows_of(state, choices, outcomes)
        for state, choices in _by_name("state", transitions).items()
    }
    if not rows:
        raise InputError("the model has no states")
    if inner:
        require_own_dynamics(inner[0], needs_start=start is None and options.initial is None)
    if start is None:
        start = _stated(inner, ("initial_state_distrib", "isd"), len(rows))
    if start is None and options.initial is not None and is_among(options.initial, rows):
        start = name_of(options.initial)
    if start is None:
        start = "0" if "0" in rows else next(iter(rows))
        if options.initial is None:
            notes.append(f"no start distribution is stated, so state {start} is initial")
    with located("the start distribution"):
        starts = start_chances(start, list(rows))
    all_rows = {state: rows.get(state, {}) for state in values}
    recording = with_time_limit(Recording(moves_of(all_rows, attrgetter("target", "ends"))), env)
    kinds = _kinds_of_end(inner, list(rows))
    episodes = EpisodicTask(all_rows, starts, values, recording, labels or {}, kinds)
    is_cliff = len(inner) == 1 and is_a("CliffWalkingEnv", inner[0])
    cliff_rewards = bare_rewards(transitions) if is_cliff else None
    return Task(episodes, notes, _grid(inner, rows), cliff_rewards).source(options)


def _located_table(env: Any) -> tuple[Any, list[Any], list[Any]]:
    """The outermost table, the wrappers around its holder, and the layers from its holder in."""
    if isinstance(env, Mapping | list):
        return env, [], []
    if not (hasattr(env, "step") or hasattr(env, "P")):
        raise wrong_kind("a Gymnasium environment or its table", env)
    stack = with_sepsis_table(list(layers(env)))
    tables = [own(layer, "P") for layer in stack]
    table = next((each for each in tables if isinstance(each, Mapping | list)), None)
    if table is None:
        raise InputError(
            "this environment is not tabular: it has no transition table P. `from_simulator` "
            "steps one, and `from_arrays` takes matrices"
        )
    # A wrapper may only pass on the table of the environment inside it.
    depth = max(place for place, each in enumerate(tables) if each is table)
    return table, stack[:depth], stack[depth:]


def _by_name(kind: str, container: Any, *, keys: bool = False) -> dict[str, Any]:
    """The entries, or with `keys` the keys, of a mapping or a list, by name."""
    if not (isinstance(container, Mapping) or is_list(container)):
        raise InputError(f"expected a mapping or a list by {kind}")
    entries = container if isinstance(container, Mapping) else dict(enumerate(container))
    return dict(zip(names_of(kind, entries), entries if keys else entries.values()))


def _rows_of(
    state: str, choices: Any, outcomes: Callable[[Any], list[StepOutcome]]
) -> dict[str, list[StepOutcome]]:
    with located("state", state):
        rows = _by_name("action", choices)
    for action, row in rows.items():
        with located(pair_place(state, action)):
            rows[action] = outcomes(row)
    return rows


def _outcomes(
    change_reward: Callable[[Number], Number], values: dict[str, Any], row: Any
) -> list[StepOutcome]:
    """End states that the table leaves out are added to `values`."""
    if not (is_list(row) and all(is_list(item) and len(item) == 4 for item in row)):
        raise InputError("expected outcomes (probability, next state, reward, terminated)")
    for _, target, _, ends in row:
        if ends:
            values.setdefault(name_of(target), target)
    return [
        StepOutcome(chance, name_of(target), change_reward(reward), bool(ends))
        for chance, target, reward, ends in row
        if not is_zero(chance)
    ]


def _stated(inner: list[Any], names: tuple[str, ...], size: int) -> Any:
    """The first of these arrays that the table's holder has, or a layer inside it if it fits."""
    for layer in inner:
        for name in names:
            array = own(layer, name)
            if array is not None and (layer is inner[0] or np.size(array) == size):
                return array
    return None


def _kinds_of_end(inner: list[Any], states: list[str]) -> dict[str, set[str]]:
    if inner and isinstance(inner[-1], SepsisTable):
        return inner[-1].kinds_of_end
    kinds = {kind.__name__ for layer in inner for kind in type(layer).__mro__}
    if "FrozenLakeEnv" in kinds and np.size(inner[-1].desc) == len(states):
        cells = np.ravel(inner[-1].desc)
        return {
            label: set(map(str, np.flatnonzero(cells == letter)))
            for label, letter in _LAKE_LABELS.items()
        }
    is_standard = len(inner) == 1 and kinds & _WITH_ONE_KIND_OF_END
    return {"goal": set(states)} if is_standard else {}


def _grid(inner: list[Any], states: Mapping[str, Any]) -> list[list[str]] | None:
    for layer in inner:
        match own(layer, "shape") or (own(layer, "nrow"), own(layer, "ncol")):
            case (int(height), int(width)) if height * width == len(states):
                grid = [[str(y * width + x) for x in range(width)] for y in range(height)]
                return grid if all(name in states for row in grid for name in row) else None
    return None
