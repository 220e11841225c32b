"""One reset or step of a simulator, with its draws scripted and its result recorded."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np

from drlexact.build.exploring import StateLimit
from drlexact.build.gym.chance.branching import Branching, Script, Unfollowable, cannot_follow
from drlexact.build.gym.chance.generator import ScriptedGenerator
from drlexact.build.gym.chance.other_sources import generator_states, used_generator
from drlexact.build.gym.chance.thresholds import Thresholds
from drlexact.build.gym.chance.uniform import Uniform
from drlexact.build.gym.observing import Observer
from drlexact.build.gym.snapshots import Snapshot
from drlexact.build.gym.wrappers import layers
from drlexact.build.uncertain import UncertainNumber
from drlexact.errors import DrlexactError, InputError, Message, Option, quoted
from drlexact.inputs.names import is_hashable
from drlexact.model.recording import Appearance, Appearances, Arrival, parts_of

USE_SAMPLES = "give `samples=N` to sample each state-action pair N times"
USE_SEED = Message("give a ", Option("seed"), " to fix what the reset draws")
OWN_DRAW = "np_random."


class OtherChance(InputError):
    """Chance that was not followed. `source` names its draw or its generator, if that is known."""

    source = ""

    def of(self, source: str) -> Self:
        self.source = source
        return self


class Sighting(NamedTuple):
    """What is known of the simulator just after a step."""

    key: Hashable
    ended: bool
    facts: frozenset[str]  # the names of the predicates that hold
    reward: Any


class StepResult(NamedTuple):
    """One outcome of a reset or a step, with the draws that lead to it."""

    seen: Sighting
    chance: UncertainNumber
    taken: Script
    widths: Script


class Simulator:
    """An environment whose draws from `np_random` take the outcomes that they are told to.

    Attributes:
        seed: The seed of every reset, or None if the reset's draws are scripted too.
        actions: The actions, which `step` takes by position.
        thresholds: The numbers that the draws depend on.
        appearances: How each state has looked.
        observations: The observation of each state that has always given the same one.
        is_cut: Whether the latest step was truncated.
        draw: The name of the latest draw.
        noise: The one draw or generator, if any, that is left to chance and must change no result.
        reward: The latest reward, even if rewards are not used.
    """

    def __init__(
        self,
        env: Any,
        actions: Sequence[Any],
        seed: int | None,
        key: Callable[[Any], Hashable],
        predicates: Mapping[str, Callable[[Any], object]],
        *,
        uses_rewards: bool,
        literal: bool,
        limit: int,
    ) -> None:
        self.actions, self._most_states, self._literal = actions, limit, literal
        self._env, self._layers, self._observer = env, list(layers(env)), Observer(env)
        self._key, self._predicates, self.uses_rewards = key, predicates, uses_rewards
        self.start_afresh(seed)

    def start_afresh(self, seed: int | None, noise: str = "") -> None:
        """Forget all that was seen."""
        self._limit = StateLimit(self._most_states, "leave clocks and counters out of the key")
        self.seed, self.noise, self.thresholds = seed, noise, Thresholds(literal=self._literal)
        self._generator = ScriptedGenerator(Branching((), self.thresholds))
        if (draw := noise.removeprefix(OWN_DRAW)) != noise:
            setattr(self._generator, draw, getattr(np.random.default_rng(0), draw))
        self._other_generators = generator_states(self._layers)
        self.appearances = Appearances()
        self.observations: dict[Arrival, Any] = {}
        self._arrivals: dict[tuple[Hashable, bool], Arrival] = {}
        self.is_cut, self.draw, self.reward = False, "", 0

    @property
    def notes(self) -> list[str]:
        """How the thresholds were read, and what was left to chance."""
        noise = f"`{self.noise}` was taken for noise, as it was seen to change only observations"
        return [*self.thresholds.notes, *([noise] if self.noise else [])]

    def reset(self, script: Script) -> StepResult:
        self.require_no_other_chance()

        def act() -> tuple[Any, Any, bool]:
            observation, _ = self._observer.reset(seed=self.seed)
            return observation, 0, False

        self._use(self._generator)
        result = self._scripted(act, script)
        self._use(self._generator)  # A reset with a seed has made a generator of its own.
        before, self._other_generators = self._other_generators, generator_states(self._layers)
        name = used_generator(before, self._other_generators, self.noise, may_be_new=True)
        if name and self.seed is None:
            raise OtherChance(
                f"the reset is not deterministic: it uses `{name}`, and not `np_random`; ", USE_SEED
            ).of(name)
        self.is_cut, self.reward = False, 0
        return result

    def step(self, action: int, script: Script) -> StepResult:
        def act() -> tuple[Any, Any, bool]:
            observation, reward, ended, self.is_cut, _ = self._observer.step(self.actions[action])
            self.reward = reward
            return observation, plain(reward) if self.uses_rewards else 0, bool(ended)

        return self._scripted(act, script)

    def require_no_other_chance(self) -> None:
        """Refuse an environment that has used another generator since the last reset."""
        now = generator_states(self._layers)
        if name := used_generator(self._other_generators, now, self.noise):
            raise OtherChance(
                f"the environment is not deterministic: it draws from `{name}`, and only draws "
                f"from `np_random` can be followed; draw from that, or {USE_SAMPLES}"
            ).of(name)

    def stir_noise(self, times: int) -> None:
        """Advance the generator of the noise, in case each reset gives it the same seed."""
        generator: Any = self._other_generators.get(self.noise, [None])[0]
        for _ in range(times if hasattr(generator, "random") else 0):
            generator.random()

    def shown(self) -> Appearance:
        """What the latest call gave beside its result."""
        return {**self._observer.appearance, ("reward",): parts_of(self.reward)}

    def snapshot(self) -> Snapshot:
        return Snapshot(self._layers)

    def close(self) -> None:
        """Give the environment a real generator again."""
        self._use(np.random.default_rng(self.seed))

    def _use(self, generator: object) -> None:
        with suppress(AttributeError):
            self._layers[-1].np_random = generator

    def _scripted(self, act: Callable[[], tuple[Any, Any, bool]], script: Script) -> StepResult:
        self._generator.branching = path = Branching(script, self.thresholds)
        try:
            observation, reward, ended = act()
            path.is_over = True
            if isinstance(reward, Uniform):
                reward.fail("its value is paid as a reward")
            seen = self._sighting(ended, reward)
        except Exception as error:
            if failure := path.failure or _failure_behind(error, path):
                raise failure from error
            raise
        if path.failure is not None:
            raise path.failure
        self._note(seen, observation)
        self.draw = path.draw
        return StepResult(seen, path.chance(), tuple(path.taken), tuple(path.widths))

    def _sighting(self, ended: bool, reward: Any) -> Sighting:
        if not is_hashable(key := self._key(self._env)):
            raise InputError(
                Option("key"), f" gave {quoted(key)}, which cannot be hashed; use a tuple"
            )
        facts = frozenset(name for name, holds in self._predicates.items() if holds(self._env))
        return Sighting(key, ended, facts, reward)

    def _note(self, seen: Sighting, observation: Any) -> None:
        if (arrival := self._arrivals.get((seen.key, seen.ended))) is None:
            self._limit.admit(seen.key, len(self._arrivals))
            arrival = self._limit.name_of(seen.key), seen.ended
            self._arrivals[seen.key, seen.ended] = arrival
            self.observations[arrival] = deepcopy(observation)
        # An observation that is made of a uniform draw holds that draw, and not a number.
        parts = (part for own in self._observer.appearance.values() for part in own.values())
        holds_draw = self._generator.branching.spans and any(part is None for part in parts)
        if not self.appearances.add(arrival, self._observer.appearance) or holds_draw:
            self.observations.pop(arrival, None)


def _failure_behind(error: Exception, path: Branching) -> Unfollowable | None:
    """The draw that probably caused an error in the simulator's own code, if there is one."""
    cause = f"using it raised {type(error).__name__}: {error}"
    if call := re.match(rf"{ScriptedGenerator.__name__}\.(\w+)", str(error)):
        return cannot_follow(call[1], "it is given an argument that is not supported")
    if path.spans and not isinstance(error, DrlexactError):  # such as a power of a `Uniform`
        return cannot_follow(path.spans[-1].draw, cause)
    return None


def plain(value: Any) -> Any:
    """An array as a tuple, or as its number if it has no axes, so that it can be compared."""
    if not isinstance(value, np.ndarray):
        return value
    return tuple(map(plain, value)) if value.ndim else value[()]
