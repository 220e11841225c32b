"""Gymnasium environments that have no table, and can only be stepped."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from drlexact.build.gym.chance.thresholds import ALWAYS, NEVER
from drlexact.build.gym.endings import Terminal, ending_rules
from drlexact.build.gym.episodes import EpisodicTask, StepOutcome, moves_of
from drlexact.build.gym.probing import Edge, Probe, probed
from drlexact.build.gym.sampler import PairSampler, RandomSimulator
from drlexact.build.gym.stepping import Sighting, Simulator, plain
from drlexact.build.gym.tabular import make
from drlexact.build.gym.tasks import Task
from drlexact.build.gym.wrappers import is_a, layers, time_limits, with_time_limit
from drlexact.build.samples.estimates import estimated, tally_for
from drlexact.build.samples.settings import read_settings
from drlexact.build.source import Options, RewardRange, Source, Support
from drlexact.build.starts import unused_name
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import InputError, Message, Option, located, quoted, wrong_kind
from drlexact.inputs.names import integers_first, name_of, named, names_of
from drlexact.inputs.numbers import Number, count
from drlexact.model.conditions import Condition
from drlexact.model.mdp import MDP
from drlexact.model.objective import Within
from drlexact.model.policy import PolicyLike
from drlexact.model.recording import Recording

_MINIGRID_ENDS = ("goal", "lava")


def from_simulator(
    env: Any,
    key: Callable[[Any], Hashable],
    *,
    seed: int | None = None,
    terminal: Terminal | None = None,
    actions: Iterable[Any] | None = None,
    limit: int = 10**5,
    samples: int | None = None,
    confidence: Number | None = None,
    support: Support | None = None,
    reward_range: RewardRange | None = None,
    advisor: PolicyLike | None = None,
    labels: Mapping[str, Condition] | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    literal: bool = False,
) -> MDP:
    """The model of a Gymnasium environment, found by stepping it, wrappers included.

    Every outcome of the draws from `np_random` is followed, so the probabilities are exact. A draw
    that cannot be followed is an error, and so is chance from another source, unless it is only
    noise in the observations. Each action is tried
    after each way of entering each state. If the same draws then give two results, `key` hides part
    of the state, and the error shows both. Trying cannot prove that there are no such faults, so
    the model's `notes` say what was assumed. Time limits are left out of the model. The environment
    is left in some state, and needs a reset.

    Predicates given here take the environment. End states get the label `end`, and those of
    MiniGrid also `goal` or `lava`.

    Args:
        env: The environment, or its id.
        key: Takes the environment, and gives a hashable value that identifies its current state.
        seed: The seed for every reset, which fixes the layout and the first state. Without one, the
            reset's draws are followed too. If they cannot be, as in MiniGrid, the seed is 0.
        terminal: What follows the end of an episode, as in `from_gymnasium`.
        actions: The actions to try. By default, all of a discrete action space.
        limit: The most states to accept. One more raises `LimitError`.
        samples: Follow no draws, but try each action this many times in each state. The model is
            then statistical, and `key` need only hold all that the probabilities depend on.
        confidence, support, reward_range: With `samples`, as for `from_samples`.
        advisor: A policy, in any shape that `Policy` takes. A function gets the key of a state.
        labels: `{label: states or a predicate}`, for use in conditions.
        reach: Ask for the probability of reaching these states. See `MDP`, also for the next four.
        avoid: Ask for the probability of never entering these states.
        until: Ask for the total reward up to these states.
        minimize: The rewards are costs.
        within: A deadline, as for `MDP.ask`.
        literal: Take every reward and threshold as exact.

    Returns:
        The model.

    >>> import drlexact as dx
    >>> lake = from_simulator("FrozenLake-v1", lambda env: env.unwrapped.s, terminal="hold")
    >>> dx.analyze(lake).initial_gain
    Fraction(14, 17)
    """
    env = make(env, None) if isinstance(env, str) else env
    _require_simulator(env, key)
    is_minigrid = is_a("MiniGridEnv", getattr(env, "unwrapped", env))
    if seed is not None or is_minigrid:
        seed = count("seed", 0 if seed is None else seed)
    limit = count("limit", limit, 1)
    tried = _all_actions(env) if actions is None else list(actions)
    with located(Option("actions")):
        action_names = names_of("action", [plain(action) for action in tried])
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
        within=within,
        literal=literal,
        confidence=confidence,
        support=support,
        reward_range=reward_range,
    )
    own_labels = {
        label: watch.condition(f"the label {quoted(label)}", condition)
        for label, condition in named("label", labels or {}).items()
    }
    uses_rewards = reach is None and avoid is None
    if is_minigrid:
        watch.by_name |= {kind: partial(_stands_on, kind) for kind in _MINIGRID_ENDS}
    layout = _Layout(env, action_names, own_labels)
    arguments = env, tried, seed, key, watch.by_name
    reading: dict[str, Any] = {"uses_rewards": uses_rewards, "literal": literal, "limit": limit}
    if samples is None:
        for name in ("confidence", "support", "reward_range"):
            if getattr(options, name) is not None:
                raise InputError(Option(name), " goes with ", Option("samples"))
        source = _followed(Simulator(*arguments, **reading), layout, options, limit)
    else:
        simulator = RandomSimulator(*arguments, **reading)
        source = _sampled(simulator, layout, options, count("samples", samples, 1))
    table, source.advisor = source.table, advisor
    if is_minigrid and uses_rewards:
        table.notes.append(
            "without its time limit, MiniGrid's goal earns 1 however long the way was"
        )
    options = options.resolved(partial(table.vocabulary().select, states=table.states))
    # From here on, predicates and advisors get keys.
    table.state_values = [seen.key for seen in table.state_values or ()]
    return source.build(options)


class _Layout(NamedTuple):
    """An environment, the names of its actions, and the user's labels."""

    env: Any
    actions: list[str]
    labels: Mapping[str, Any]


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
    if space is not None and is_a("Discrete", space):
        return list(range(int(space.start), int(space.start + space.n)))
    raise InputError(
        f"the action space {quoted(space)} is not Discrete; list the actions to try in ",
        Option("actions"),
    )


@contextmanager
def _without_time_limits(env: Any) -> Iterator[None]:
    """Lift the limits of `TimeLimit`, and of MiniGrid, whose reward depends on its limit."""
    limits = time_limits(env)
    for layer, name, _ in limits:
        setattr(layer, name, math.inf)
    try:
        yield
    finally:
        for layer, name, steps in limits:
            setattr(layer, name, steps)


def _stands_on(kind: str, env: Any) -> bool:
    world = env.unwrapped
    return getattr(world.grid.get(*world.agent_pos), "type", None) == kind


def _followed(simulator: Simulator, layout: _Layout, options: Options, limit: int) -> Source:
    """The model in which every outcome of the draws is followed."""
    with _without_time_limits(layout.env), closing(simulator):
        probe = probed(simulator, limit)
    states = _named_states(_breadth_first(probe))
    names = {(seen.key, seen.ended): name for name, seen in states.items()}

    def outcomes(edges: list[Edge]) -> list[StepOutcome]:
        chances: dict[Sighting, UncertainNumber] = {}
        for edge in edges:
            chances[edge.result.seen] = chances.get(edge.result.seen, NEVER) + edge.result.chance
        return [
            StepOutcome(chance, names[seen.key, seen.ended], seen.reward, seen.ended)
            for seen, chance in chances.items()
        ]

    rows = {
        name: dict(zip(layout.actions, map(outcomes, probe.nodes[seen.key].edges)))
        for name, seen in states.items()
        if not seen.ended
    }
    starts = {outcome.target: outcome.chance for outcome in outcomes(probe.root.edges[0])}
    episodes = _episodes(simulator, layout, states, rows, starts)
    assumed = Message(
        "assumed: that all chance comes from `np_random`, and that ",
        Option("key"),
        f" tells the states apart, as {probe.steps:,} steps bore out; ",
        _conditions(simulator.seed),
    )
    keys = {name: seen.key for name, seen in states.items()}
    notes = [*simulator.notes, assumed]
    return Task(episodes, notes, keys=keys, has_rewards=simulator.uses_rewards).source(options)


def _sampled(simulator: RandomSimulator, layout: _Layout, options: Options, samples: int) -> Source:
    """The model from samples of each state-action pair."""
    settings, sampler = read_settings(options), PairSampler(simulator, samples)
    with _without_time_limits(layout.env), closing(simulator):
        sampler.run()
    states = _named_states(list(sampler.sightings.values()))
    tally = tally_for(sampler.transitions(states, layout.actions, simulator.uses_rewards), options)
    episodes = _episodes(simulator, layout, states, tally.rows(), tally.start_counts())
    enough = "tells the states apart" if sampler.repeats else "is all that the chances depend on"
    assumed = ("assumed: that ", Option("key"), f" {enough}; ")
    notes: list[str] = [Message(*assumed, _conditions(simulator.seed))]
    if sampler.given_up:
        notes.append(f"states that were too hard to reach got fewer samples: {sampler.given_up:,}")
    keys = {name: seen.key for name, seen in states.items()}
    estimate = partial(estimated, tally, settings)
    return Task(episodes, notes, keys=keys, estimate=estimate).source(options)


def _episodes(
    simulator: Simulator,
    layout: _Layout,
    states: dict[str, Sighting],
    live_rows: dict[str, dict[str, list[StepOutcome]]],
    starts: Mapping[str, Any],
) -> EpisodicTask:
    """The recorded results as a task. `live_rows` need not have the ends."""
    rows = {
        name: {action: [StepOutcome(ALWAYS, name, 0, True)] for action in layout.actions}
        if seen.ended
        else live_rows[name]
        for name, seen in states.items()
    }
    kinds = {
        kind: {name for name, seen in states.items() if kind in seen.facts}
        for kind in _MINIGRID_ENDS
    }
    arrivals = {name: (name_of(seen.key), seen.ended) for name, seen in states.items()}
    recording = Recording(
        moves_of(rows, lambda outcome: arrivals[outcome.target]),
        frozenset(name for name, (own, _) in arrivals.items() if name != own),
        simulator.appearances,
        {
            name: simulator.observations[arrival]
            for name, arrival in arrivals.items()
            if arrival in simulator.observations
        },
    )
    return EpisodicTask(
        rows, starts, states, with_time_limit(recording, layout.env), layout.labels, kinds
    )


def _breadth_first(probe: Probe) -> list[Sighting]:
    found: dict[tuple[Hashable, bool], Sighting] = {}
    queue = [probe.root]
    for node in queue:  # The list grows as states are found.
        for edge in chain.from_iterable(node.edges):
            if (place := (edge.result.seen.key, edge.result.seen.ended)) not in found:
                found[place] = edge.result.seen
                queue += [] if edge.target is None else [edge.target]
    return list(found.values())


def _named_states(states: list[Sighting]) -> dict[str, Sighting]:
    """The states by name: integers first, and then the others in the order given.

    An end whose key is also that of a state where the episode goes on is a state of its own.
    """
    live = {seen.key for seen in states if not seen.ended}
    is_copy = [seen.ended and seen.key in live for seen in states]
    taken = set(names_of("state", dict.fromkeys(seen.key for seen in states)))
    names = [
        unused_name(f"{name_of(seen.key)} (ended)", taken) if copy else name_of(seen.key)
        for seen, copy in zip(states, is_copy)
    ]
    order = integers_first([None if copy else seen.key for seen, copy in zip(states, is_copy)])
    return {names[place]: states[place] for place in order}


def _conditions(seed: int | None) -> str:
    start = "" if seed is None else f"the layout and the start are those of seed {seed}, and "
    return f"{start}there is no time limit"
