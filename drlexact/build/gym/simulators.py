"""Deterministic Gymnasium environments that have no table, and can only be stepped."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from drlexact.build.gym.continuing import continuing_table
from drlexact.build.gym.endings import Terminal, ending_rules
from drlexact.build.gym.episodes import Episodes, Outcome
from drlexact.build.gym.probing import Probe, Sighting
from drlexact.build.gym.tabular import make
from drlexact.build.gym.wrappers import layers
from drlexact.build.source import Options, Source
from drlexact.build.starts import unused_name
from drlexact.errors import InputError, Message, Option, located, quoted, wrong_kind
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.names import integers_first, name_of, named, names_of
from drlexact.model.numbers import count
from drlexact.model.policy import PolicyLike

_MINIGRID_ENDS = ("goal", "lava")


def from_simulator(
    env: Any,
    key: Callable[[Any], Hashable],
    *,
    seed: int = 0,
    terminal: Terminal | None = None,
    actions: Iterable[Any] | None = None,
    limit: int = 10**5,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    literal: bool = False,
) -> MDP:
    """The model of a deterministic Gymnasium environment, found by stepping it, wrappers included.

    Each action is tried after each way of entering each state. If one action has two results, the
    environment is random or `key` hides part of its state, and the error shows both results. Trying
    cannot prove that there are no such faults, so the model's `notes` say what was assumed. Time
    limits are left out of the model. The environment is left in some state, and needs a reset.

    Predicates given here take the environment. End states get the label `end`, and those of
    MiniGrid also `goal` or `lava`.

    Args:
        env: The environment, or its id.
        key: Takes the environment, and gives a hashable value that identifies its current state.
        seed: The seed for every reset. It fixes the layout and the first state.
        terminal: What follows the end of an episode, as in `from_gymnasium`.
        actions: The actions to try. By default, all of a discrete action space.
        limit: The most states to accept. One more raises `LimitError`.
        advisor: A policy, in any shape that `Policy` takes. A function gets the key of a state.
        labels: `{label: states or a predicate}`, for use in conditions.
        reach: Ask for the probability of reaching these states. See `MDP`, also for the next four.
        avoid: Ask for the probability of never entering these states.
        until: Ask for the total reward up to these states.
        minimize: The rewards are costs.
        literal: Take every reward as exact.

    Returns:
        The model.

    >>> import drlexact as dx
    >>> cliff = from_simulator("CliffWalking-v1", lambda env: env.unwrapped.s, until="end")
    >>> dx.analyze(cliff).initial_total
    Fraction(-13, 1)
    """
    env = make(env, None) if isinstance(env, str) else env
    _require_simulator(env, key)
    seed, limit = count("seed", seed), count("limit", limit, 1)
    tried = _all_actions(env) if actions is None else list(actions)
    with located(Option("actions")):
        action_names = names_of("action", [_plain(action) for action in tried])
        if not tried:
            raise InputError("there are none")
    watch = _Predicates()
    rules = [(watch.condition("`terminal`", c), ending) for c, ending in ending_rules(terminal)]
    options = Options(
        terminal=rules or None,
        reach=watch.condition("`reach`", reach),
        avoid=watch.condition("`avoid`", avoid),
        until=watch.condition("`until`", until),
        minimize=minimize,
        literal=literal,
    )
    own_labels = {
        label: watch.condition(f"the label {quoted(label)}", condition)
        for label, condition in named("label", labels or {}).items()
    }
    uses_rewards = reach is None and avoid is None
    with _without_minigrid_clock(env, watch) as clock_notes:
        record = _plain if uses_rewards else lambda reward: 0
        probe = Probe(env, tried, seed, key, watch.by_name, record, limit)
        probe.run()
    episodes = _episodes(probe, action_names, own_labels)
    table = continuing_table(episodes, options)
    table.notes += [_assumptions(probe, seed), *(clock_notes if uses_rewards else ())]
    options = options.resolved(partial(table.vocabulary().select, states=table.states))
    # From here on, predicates and advisors get keys.
    table.state_values = [seen.key for seen in table.state_values or ()]
    return Source(table, None if uses_rewards else {}, advisor=advisor).build(options)


class _Predicates:
    """The predicates on the environment, which can be asked only while it is in a state."""

    def __init__(self) -> None:
        self.by_name: dict[str, Callable[[Any], object]] = {}

    def condition(self, name: str, condition: Any) -> Any:
        """`condition`, with each predicate in it replaced by a look at what was recorded."""
        if isinstance(condition, list | set | tuple) and any(map(callable, condition)):
            return tuple(self.condition(name, part) for part in condition)
        if not callable(condition):
            return condition
        name = unused_name(name, self.by_name)
        self.by_name[name] = condition
        return _Recorded(name)


class _Recorded:
    """A predicate on the recorded states: whether the predicate of this name held there."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, seen: Sighting) -> bool:
        return self._name in seen.facts

    def __str__(self) -> str:
        return "the predicate"


def _require_simulator(env: Any, key: Any) -> None:
    if not (hasattr(env, "step") and hasattr(env, "reset")):
        raise wrong_kind("a Gymnasium environment", env)
    if not callable(key):
        raise InputError(Option("key"), " must be a function that takes the environment")
    if hasattr(env, "num_envs") or any(type(each).__name__ == "Autoreset" for each in layers(env)):
        raise InputError(
            "Autoreset and vector environments hide the ends of episodes; pass a plain one"
        )


def _all_actions(env: Any) -> list[Any]:
    space = getattr(env, "action_space", None)
    kinds = {kind.__name__ for kind in type(space).__mro__}
    if space is not None and "Discrete" in kinds:
        return list(range(int(space.start), int(space.start + space.n)))
    raise InputError(
        f"the action space {quoted(space)} is not Discrete; list the actions to try in ",
        Option("actions"),
    )


def _plain(value: Any) -> Any:
    """An array as a tuple, or as its number if it has no axes, so that it can be compared."""
    if not isinstance(value, np.ndarray):
        return value
    return tuple(map(_plain, value)) if value.ndim else value[()]


@contextmanager
def _without_minigrid_clock(env: Any, watch: _Predicates) -> Iterator[list[str]]:
    """Lift MiniGrid's time limit, on which its reward depends, and watch for its kinds of end."""
    world = getattr(env, "unwrapped", env)
    if all(kind.__name__ != "MiniGridEnv" for kind in type(world).__mro__):
        yield []
        return
    for kind in _MINIGRID_ENDS:
        watch.by_name[kind] = partial(_stands_on, kind)
    max_steps, world.max_steps = world.max_steps, math.inf
    try:
        yield ["without its time limit, MiniGrid's goal earns 1 however long the way was"]
    finally:
        world.max_steps = max_steps


def _stands_on(kind: str, env: Any) -> bool:
    world = env.unwrapped
    return getattr(world.grid.get(*world.agent_pos), "type", None) == kind


def _episodes(probe: Probe, actions: list[str], labels: Mapping[str, Any]) -> Episodes:
    """The recorded results as a task. Integer states come first, and then others as found."""
    found = {(probe.start.key, False): probe.start}
    queue = [probe.start]
    for here in queue:  # The list grows as states are found.
        for _, seen in () if here.ended else sorted(probe.results[here.key].items()):
            if (seen.key, seen.ended) not in found:
                found[seen.key, seen.ended] = seen
                queue.append(seen)
    is_copy = [seen.ended and seen.key in probe.results for seen in queue]
    order = integers_first([None if copy else seen.key for seen, copy in zip(queue, is_copy)])
    found = {(queue[k].key, queue[k].ended): queue[k] for k in order}
    taken = set(names_of("state", dict.fromkeys(seen.key for seen in queue)))
    names = {
        (key, ended): unused_name(f"{name_of(key)} (ended)", taken)
        if ended and key in probe.results
        else name_of(key)
        for key, ended in found
    }
    rows = {}
    for place, here in found.items():
        resting = here._replace(reward=0)
        results = [
            resting if here.ended else probe.results[here.key][k] for k in range(len(actions))
        ]
        rows[names[place]] = {
            action: [Outcome(1, names[seen.key, seen.ended], seen.reward, seen.ended)]
            for action, seen in zip(actions, results)
        }
    values = {names[place]: seen for place, seen in found.items()}
    kinds = {
        kind: {name for name, seen in values.items() if kind in seen.facts}
        for kind in _MINIGRID_ENDS
    }
    return Episodes(rows, {names[probe.start.key, False]: 1}, values, labels, kinds)


def _assumptions(probe: Probe, seed: int) -> Message:
    chance = " although it draws random numbers" if probe.drew_numbers else ""
    return Message(
        f"assumed: that the environment is deterministic{chance}, and that ",
        Option("key"),
        f" tells its states apart, as {probe.steps:,} steps bore out; the layout and the start are "
        f"those of seed {seed}, and there is no time limit",
    )
