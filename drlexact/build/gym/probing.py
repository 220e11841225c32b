"""Finding out what a deterministic simulator does, by stepping it.

The simulator is never copied. It is reset with one seed, and walked. The walk goes on until each
action has been tried after each way of entering each state, so that a key which hides something
shows as two different results of one action. After every reset, the simulator's random generator
is replaced by a new one, so that chance shows in the same way.
"""

from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.exploring.search import too_many_states
from drlexact.errors import InputError, Option, quoted
from drlexact.model.names import is_hashable
from drlexact.progress import announce
from drlexact.results.naming import text_of

_RANDOM_STEPS = 2_000  # Longer walks find what shows only after several steps, such as a counter.
_RANDOM_WALK_LENGTH = 200
_REPLAYS = 30  # This many repeats of a disagreement tell chance from a key that hides something.
_STEPS_PER_REPORT = 1_000
_ACTIONS_SHOWN = 12


class Sighting(NamedTuple):
    """What is known of the simulator just after a step."""

    key: Hashable
    ended: bool
    facts: frozenset[str]  # the names of the predicates that hold
    reward: Any


# A way of entering a state: the state before, and the number of the action. None is the reset.
_Entry = tuple[Hashable, int] | None


class Probe:
    """Walks a simulator, and records the result of each action in each state.

    Attributes:
        start: The state after a reset.
        results: For each state, the result of each action by its number.
        steps: How many steps were taken.
        drew_numbers: Whether a step used the simulator's random generator.
    """

    def __init__(
        self,
        env: Any,
        actions: Sequence[Any],
        seed: int,
        key: Callable[[Any], Hashable],
        predicates: Mapping[str, Callable[[Any], object]],
        reward: Callable[[Any], Any],
        limit: int,
    ) -> None:
        """`reward` turns the reward of a step into the one to record."""
        self._env, self._actions, self._seed, self._limit = env, actions, seed, limit
        self._key, self._predicates, self._reward = key, predicates, reward
        self._generators = map(np.random.default_rng, count())
        self.steps, self.drew_numbers = 0, False
        self.start = self._reset()
        self.results: dict[Hashable, dict[int, Sighting]] = {self.start.key: {}}
        self._facts = {(self.start.key, False): self.start.facts}
        self._trails: dict[tuple[Hashable, int], Any] = {}  # how each result was first got
        self._routes: dict[Hashable, tuple[int, _Entry]] = {self.start.key: (0, None)}
        self._untried: dict[_Entry, list[int]] = {None: list(range(len(actions)))[::-1]}
        self._waiting: deque[_Entry] = deque([None])
        # The walk so far, as a linked list of (earlier trail, action), and where it has led.
        self._trail: Any = None
        self._length, self._here, self._is_cut = 0, self.start, False

    def run(self) -> None:
        """Try every action after every way of entering every state, and then walk at random."""
        while self._waiting:
            if not self._untried[entry := self._waiting[0]]:
                self._waiting.popleft()
                continue
            self._go_through(entry)
            while self._untried.get(entry):
                entry = self._take(self._untried[entry].pop())
                if self._must_stop():
                    break
        generator, last = np.random.default_rng(0), self.steps + _RANDOM_STEPS
        while self.steps < last:
            self._go_through(None)
            while not self._must_stop() and self._length < _RANDOM_WALK_LENGTH:
                results = self.results[self._here.key]
                going_on = [action for action, result in results.items() if not result.ended]
                is_free = not going_on or generator.random() < 1 / 4
                self._take(int(generator.choice(list(results) if is_free else going_on)))

    def _must_stop(self) -> bool:
        """Whether the episode is over. A time limit counts only if there is a shorter way here."""
        here = self._here
        return here.ended or (self._is_cut and self._length > self._routes[here.key][0])

    def _go_through(self, entry: _Entry) -> None:
        """Reset, and take the shortest known way that ends with `entry`."""
        route = []
        while entry is not None:
            route.append(entry[1])
            entry = self._routes[entry[0]][1]
        if (first := self._reset()) != self.start:
            raise InputError(
                f"the environment is not deterministic: with seed {self._seed}, the reset led once "
                f"{_told(self.start, first)} and once {_told(first, self.start)}"
            )
        self._trail, self._length, self._here, self._is_cut = None, 0, first, False
        for action in reversed(route):
            self._take(action)

    def _take(self, action: int) -> _Entry:
        """Step, and compare the result with what the action did in this state before."""
        entry = state, _ = self._here.key, action
        self._trail, self._length = (self._trail, action), self._length + 1
        self._here = seen = self._step(action)
        if (known := self.results[state].get(action)) is None:
            self._record(entry, seen)
        elif known != seen:
            raise self._disagreement(entry, known, seen)
        depth = self._routes[state][0] + 1
        if not seen.ended and depth < self._routes.get(seen.key, (np.inf,))[0]:
            self._routes[seen.key] = depth, entry
        return entry

    def _record(self, entry: tuple[Hashable, int], seen: Sighting) -> None:
        self.results[entry[0]][entry[1]], self._trails[entry] = seen, self._trail
        if odd := self._facts.setdefault((seen.key, seen.ended), seen.facts) ^ seen.facts:
            raise InputError(
                Option("key"),
                f" does not tell states apart: {min(odd)} is true in one state with the key "
                f"{quoted(text_of(seen.key))}, and false in another; one of them comes "
                f"{self._after(_listed(self._trail))}",
            )
        if len(self._facts) > self._limit:
            raise too_many_states(self._limit, seen.key, "leave clocks and counters out of the key")
        if not seen.ended:
            self.results.setdefault(seen.key, {})
            self._untried[entry] = list(range(len(self._actions)))[::-1]
            self._waiting.append(entry)

    def _reset(self) -> Sighting:
        self._env.reset(seed=self._seed)
        self._generator = next(self._generators)
        self._fresh_state = self._generator.bit_generator.state
        with suppress(AttributeError):
            getattr(self._env, "unwrapped", self._env).np_random = self._generator
        return self._sighting(False, 0)

    def _step(self, action: int) -> Sighting:
        answer = self._env.step(self._actions[action])
        if not isinstance(answer, tuple) or len(answer) != 5:
            raise InputError(
                "`step` must give Gymnasium's (observation, reward, terminated, truncated, info)"
            )
        _, reward, ended, is_cut, _ = answer
        self.steps, self._is_cut = self.steps + 1, bool(is_cut)
        if not self.steps % _STEPS_PER_REPORT:
            announce(f"simulating: {self.steps:,} steps, {len(self.results):,} states found")
        self.drew_numbers |= self._generator.bit_generator.state != self._fresh_state
        return self._sighting(bool(ended), self._reward(reward))

    def _sighting(self, ended: bool, reward: Any) -> Sighting:
        if not is_hashable(key := self._key(self._env)):
            raise InputError(
                Option("key"), f" gave {quoted(key)}, which cannot be hashed; use a tuple"
            )
        facts = frozenset(name for name, holds in self._predicates.items() if holds(self._env))
        return Sighting(key, ended, facts, reward)

    def _disagreement(
        self, entry: tuple[Hashable, int], known: Sighting, seen: Sighting
    ) -> InputError:
        """The error for two results of one action. Replays tell which of two causes it has."""
        first, second = _listed(self._trails[entry]), _listed(self._trail)
        step = f"in state {quoted(text_of(entry[0]))}, action {quoted(self._actions[entry[1]])} led"
        told = _told(known, seen), _told(seen, known)
        replays = [(first, known), (second, seen)] * _REPLAYS
        if first == second or any(self._replayed(path) != result for path, result in replays):
            return InputError(
                f"the environment is not deterministic: {step} once {told[0]} and once {told[1]}. "
                "Give its probabilities to `from_gymnasium` or `explore`"
            )
        advice: list[object] = ["add what differs to the key"]
        if known._replace(reward=0) == seen._replace(reward=0):
            advice += [", or replace the rewards with ", Option("reach"), " or ", Option("avoid")]
        return InputError(
            Option("key"),
            f" does not tell states apart: {step} {told[0]} {self._after(first[:-1])}, but "
            f"{told[1]} {self._after(second[:-1])}. Either the environment draws from a generator "
            "of its own and is not deterministic, or you need to ",
            *advice,
        )

    def _replayed(self, path: list[int]) -> Sighting:
        seen = self._reset()
        for action in path:
            if not seen.ended:
                seen = self._step(action)
        return seen

    def _after(self, path: list[int]) -> str:
        shown = ", ".join(text_of(self._actions[action]) for action in path[-_ACTIONS_SHOWN:])
        if len(path) > _ACTIONS_SHOWN:
            return f"after {len(path):,} actions that end with [{shown}]"
        return f"after the actions [{shown}]" if path else "right after the reset"


def _listed(trail: Any) -> list[int]:
    actions = []
    while trail is not None:
        trail, action = trail
        actions.append(action)
    return actions[::-1]


def _told(seen: Sighting, other: Sighting) -> str:
    """The state of `seen` in words, with whatever else distinguishes it from `other`."""
    details = []
    if seen.reward != other.reward:
        details.append(f"reward {seen.reward}")
    if seen.ended != other.ended:
        details.append("ended" if seen.ended else "not ended")
    details += [f"{fact} is {fact in seen.facts}" for fact in sorted(seen.facts ^ other.facts)]
    return f"to {quoted(text_of(seen.key))}" + (f" ({', '.join(details)})" if details else "")
