"""Sampling each state-action pair of a simulator a number of times.

The simulator is never copied. To return to a state, the walk repeats known moves with the state of
`np_random` that made them, so that rare states cost no more than others. Those steps are not
samples. But they also repeat whatever the key leaves out, such as a card that lies face down. So
if the same draws ever give two results, sampling starts again, and every step gets fresh draws.
"""

from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from drlexact.build.columns import coded
from drlexact.build.gym.chance.other_sources import generator_states
from drlexact.build.gym.stepping import Sighting, Simulator, plain
from drlexact.build.samples.records import RecordedAmounts, RecordedSteps
from drlexact.errors import InputError, Option, quoted
from drlexact.exact.rationals import size_of
from drlexact.inputs.numbers import parse
from drlexact.progress import announce
from drlexact.results.naming import text_of

# A state is given up after this many steps that lead to it, and so many more for each sample.
_PATIENCE, _PATIENCE_PER_SAMPLE = 50_000, 1_000
_CHECKS = 50  # This many new arrivals in each state are followed by a repeat of an earlier move.
_RESETS_WATCHED = 20
_STEPS_PER_REPORT = 10_000


class _Move(NamedTuple):
    """A step that was sampled."""

    action: int  # its position
    draws: Any  # the generator's state before it
    seen: Sighting


class _Unrepeatable(Exception):
    """The same draws in the same state gave another result."""


class RandomSimulator(Simulator):
    """An environment whose `np_random` is a real generator, which can be set back."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # A reset makes a generator from the bare seed, whose draws must not come again.
        self.generator = np.random.default_rng([1, self.seed or 0])
        self._resets, self._after_reset = 0, self._others()

    def begin(self) -> Sighting:
        is_watched, self._resets = self._resets < _RESETS_WATCHED, self._resets + 1
        before = self._others() if is_watched else {}
        self._use(self.generator)
        observation, _ = self._observer.reset(seed=self.seed)
        self._use(self.generator)
        if is_watched:
            earlier, self._after_reset = self._after_reset, self._others()
            for name, state in self._after_reset.items():
                if self._resets > 1 and earlier.get(name) == state != before.get(name):
                    raise InputError(
                        f"every reset seeds `{name}` again, so that its draws repeat and are no "
                        "samples; draw from `np_random`, or seed it only once"
                    )
        self.is_cut = False
        return self._seen(observation, 0, False)

    def take(self, action: int) -> Sighting:
        observation, reward, ended, self.is_cut, _ = self._observer.step(self.actions[action])
        return self._seen(observation, plain(reward) if self.uses_rewards else 0, bool(ended))

    def _seen(self, observation: Any, reward: Any, ended: bool) -> Sighting:
        self._note(seen := self._sighting(ended, reward), observation)
        return seen

    def _others(self) -> dict[str, object]:
        found = generator_states(self._layers).items()
        return {name: state for name, (own, state) in found if own is not self.generator}


@dataclass(eq=False, repr=False, slots=True)
class Site:
    """A state in which the episode goes on; or the root, whose one action is the reset.

    Attributes:
        outcomes: The samples of each action.
        ways_in: A move to here from each site that is known to have one.
        latest: The last move that was sampled here, until it has been repeated as a check.
    """

    outcomes: list[Counter[Sighting]]
    wanted: int
    taken: int = 0
    ways_in: "dict[Site, _Move]" = field(default_factory=dict)
    latest: _Move | None = None
    checks: int = 0


class PairSampler:
    """Walks a simulator until each action has been tried `samples` times in each state found.

    Attributes:
        sites: The states in which an episode goes on, by key.
        sightings: The first of each state, by its key and whether the episode had ended.
        given_up: How many states got fewer samples, as the walk could not return to them.
        repeats: Whether it returns to states by repeating draws.
    """

    def __init__(self, simulator: RandomSimulator, samples: int) -> None:
        self._simulator, self._samples, self._steps = simulator, samples, 0
        self._fresh = simulator.generator.bit_generator.state
        self.repeats = True

    def run(self) -> None:
        try:
            self._walk()
        except _Unrepeatable:
            self.repeats = False
            self._walk()

    def _walk(self) -> None:
        self.root = here = Site([Counter()], self._samples)
        self.sites: dict[Hashable, Site] = {}
        self.sightings: dict[tuple[Hashable, bool], Sighting] = {}
        self.given_up, self._pending = 0, deque([self.root])
        while self._pending:
            goal, idle = self._pending.popleft(), 0
            moves = self._moves_to(goal) if goal.taken < goal.wanted else {}
            while goal.taken < goal.wanted and idle < _PATIENCE + _PATIENCE_PER_SAMPLE * goal.taken:
                if here.taken < here.wanted:
                    here = self._checked(self._sample(here))
                elif here in moves:
                    here, idle = self._repeat(here, moves[here]), idle + 1
                else:
                    here = self.root
            self.given_up += goal.taken < goal.wanted

    def transitions(
        self, states: dict[str, Sighting], actions: list[str], has_rewards: bool
    ) -> RecordedSteps:
        """The samples, once the states have names."""
        numbers = {(seen.key, seen.ended): k for k, seen in enumerate(states.values())}
        steps = [
            (
                numbers[key, False],
                action,
                numbers[seen.key, seen.ended],
                seen.ended,
                times,
                seen.reward,
            )
            for key, site in self.sites.items()
            for action, outcomes in enumerate(site.outcomes)
            for seen, times in outcomes.items()
        ]
        *columns, rewards = zip(*steps)
        sizes = np.array([size_of(parse(reward).value) for reward in rewards])
        amounts = {"reward": RecordedAmounts(coded(rewards), sizes)} if has_rewards else {}
        starts = {numbers[seen.key, False]: times for seen, times in self.root.outcomes[0].items()}
        sources, choices, targets, ends, counts = map(np.array, columns)
        return RecordedSteps(
            states, actions, sources, choices, targets, ends, counts, amounts, starts, Counter(), []
        )

    def _moves_to(self, goal: Site) -> dict[Site, _Move]:
        """The first move of a shortest way, from the root and the sites that are no further off."""
        moves: dict[Site, _Move] = {}
        queue = [goal]
        for site in queue:  # The list grows as it is read.
            for source, move in site.ways_in.items():
                if source not in moves and source is not goal:
                    moves[source] = move
                    queue.append(source)
            if self.root in moves:
                break
        return moves

    def _sample(self, site: Site) -> Site:
        action, draws = site.taken % len(site.outcomes), self._fresh
        seen = self._make_afresh(site, action)
        site.latest = move = _Move(action, draws, seen)
        site.outcomes[action][seen] += 1
        site.taken += 1
        if self.sightings.setdefault((seen.key, seen.ended), seen).facts != seen.facts:
            raise InputError(
                Option("key"),
                " does not tell states apart: a predicate is true in one state with the key "
                f"{quoted(text_of(seen.key))}, and false in another",
            )
        if not seen.ended:
            if seen.key not in self.sites:
                actions = self._simulator.actions
                self.sites[seen.key] = Site(
                    [Counter() for _ in actions], self._samples * len(actions)
                )
                self._pending.append(self.sites[seen.key])
            self.sites[seen.key].ways_in.setdefault(site, move)
        return self._site(seen)

    def _checked(self, site: Site) -> Site:
        """Where the walk is after a check of `site`, which new draws have just led to."""
        if not self.repeats or site.latest is None or site is self.root or site.checks >= _CHECKS:
            return site
        move, site.latest, site.checks = site.latest, None, site.checks + 1
        return self._repeat(site, move)

    def _repeat(self, site: Site, move: _Move) -> Site:
        if not self.repeats:
            return self._site(self._make_afresh(site, move.action))
        if self._make(site, move.action, move.draws) != move.seen:
            raise _Unrepeatable
        return self._site(move.seen)

    def _site(self, seen: Sighting) -> Site:
        """Where the walk is. It starts again after an end, or in a state that no sample showed."""
        is_over = seen.ended or self._simulator.is_cut
        return self.root if is_over else self.sites.get(seen.key, self.root)

    def _make_afresh(self, site: Site, action: int) -> Sighting:
        seen = self._make(site, action, self._fresh)
        self._fresh = self._simulator.generator.bit_generator.state
        return seen

    def _make(self, site: Site, action: int, draws: Any) -> Sighting:
        self._steps += 1
        if not self._steps % _STEPS_PER_REPORT:
            announce(f"sampling: {self._steps:,} steps, {len(self.sites):,} states found")
        self._simulator.generator.bit_generator.state = draws
        return self._simulator.begin() if site is self.root else self._simulator.take(action)
