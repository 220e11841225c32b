"""One step of a strategy, for many nodes at once.

A node is a belief, a state, the hypothesis sampled for the episode, and the phase, which counts the
steps of the episode. Exact regret follows every move from a node, and an estimate draws one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.matrix import gather, starts_of
from drlexact.exact.rationals import Indices, Mask
from drlexact.learning.agent.belief import Belief
from drlexact.learning.agent.update import Observation, told
from drlexact.learning.chain.future_bounds import CHANCE_UNIT, FutureBounds
from drlexact.learning.chain.growing_tables import GrowingArray, Memo
from drlexact.learning.chain.work import INTEGER, RECORD, Budget

UNSAMPLED = -1  # the sample at the start of an episode
_LIKELIHOOD_BITS = 28
_LONGEST_PHASE = 2**62  # No run gets this far, so a longer episode never ends either.


class Nodes(NamedTuple):
    beliefs: Indices  # by number
    states: Indices
    samples: Indices
    phases: Indices

    def take(self, chosen: Indices | Mask) -> "Nodes":
        return Nodes(*(part[chosen] for part in self))


class SamplingTable:
    """The hypotheses that each belief can sample, one entry for each. Entry 0 has probability 1.

    Attributes:
        hypotheses: The hypothesis of each entry.
        tops, bottoms, chances: Its probability, exactly and as a float.
    """

    def __init__(self, beliefs: list[Belief], work: Budget) -> None:
        self._beliefs, self._work = beliefs, work
        self.hypotheses, self.chances = GrowingArray(int, [0]), GrowingArray(float, [1])
        self.tops, self.bottoms = [1], [1]
        self._places, self._starts = Memo(self._add), GrowingArray(int, [1])

    def entries(self, beliefs: Indices) -> tuple[Indices, Indices]:
        """The entries of these beliefs one after another, and where each belief's begin."""
        places = self._places.at(beliefs)
        ends = np.column_stack((self._starts[places], self._starts[places + 1])).ravel()
        return gather(ends, np.arange(0, len(ends), 2))

    def _add(self, number: int) -> int:
        belief = self._beliefs[number]
        total = sum(belief.weights)
        for member, weight in zip(belief.members, belief.weights):
            self.hypotheses.append(member)
            self.chances.append(weight / total)
        self.tops += belief.weights
        self.bottoms += [total] * len(belief.weights)
        self._starts.append(len(self.tops))
        self._work.add(INTEGER * len(belief.weights))
        return len(self._starts) - 2


class Stepper:
    """Numbers the exact beliefs as they appear, and makes each update and decision only once.

    It serves one or more true hypotheses, the `worlds`. Their choices and moves are numbered one
    world after another, and a belief has a number of its own in each world.

    Attributes:
        beliefs: The beliefs, by number.
        discard_bounds: For each belief, a bound on the probability that the truth is ever
            discarded, in parts of `CHANCE_UNIT`; or −1 if it is not believed in.
        belief_bits: The length of each belief's weights.
        flags, lower, upper, float_lower, float_upper: Each `Future` met so far, one after another.
    """

    def __init__(self, worlds: Sequence[FutureBounds], work: Budget) -> None:
        self.worlds, self._work, self._strategy = worlds, work, worlds[0].strategy
        setting, matrices = self._strategy.setting, [world.model.matrix for world in worlds]
        self._updater, self._eta = setting.updater, setting.eta.as_integer_ratio()
        self._count, self._states = len(setting.hypotheses), len(setting.view.states)
        self._episode_length = min(self._strategy.episode_length, _LONGEST_PHASE)
        self._choices_per_world = len(matrices[0])
        self._first_moves = starts_of(np.array([len(matrix.columns) for matrix in matrices]))
        self._targets = np.concatenate([matrix.columns for matrix in matrices])
        self._is_informative = np.concatenate([world.is_informative for world in worlds])
        self.beliefs: list[Belief] = []
        self.sampling = SamplingTable(self.beliefs, work)
        self.discard_bounds, self.belief_bits = GrowingArray(), GrowingArray()
        self._belief_numbers: list[dict[Belief, int]] = [{} for _ in worlds]
        # Choices depend on a belief only through its support, so each world numbers those too.
        self._support_numbers: dict[tuple[int, int], int] = {}
        self._supports: list[tuple[int, int]] = []
        self._support_of = GrowingArray()
        # Moves with equal likelihoods give the same belief update, so it is computed once.
        self._likelihood_numbers: dict[tuple[int, tuple[mpq, ...]], int] = {}
        self._observations: list[tuple[int, Observation]] = []
        self._likelihoods, self._updates = Memo(self._likelihood_number), Memo(self._update)
        self._choices, self._futures = Memo(self._choice), Memo(self._first_entry)
        self._first_entries: dict[int, int] = {}
        self.flags = GrowingArray()
        self.float_lower, self.float_upper = GrowingArray(float), GrowingArray(float)
        self.lower: list[mpq] = []
        self.upper: list[mpq] = []
        for number, world in enumerate(worlds):
            self._number(number, world.first_belief)

    def start(self, worlds: Indices) -> Nodes:
        """The first node of a run in each of these worlds."""
        others = self._strategy.setting.view.start, UNSAMPLED, 0
        return Nodes(worlds.copy(), *(np.full(len(worlds), part) for part in others))

    def choices(self, nodes: Nodes) -> Indices:
        """The choice at each node, which must have a sample."""
        pairs = self._support_of[nodes.beliefs] * self._count + nodes.samples
        return self._choices.at(pairs * self._states + nodes.states)

    def after(self, nodes: Nodes, moves: Indices) -> Nodes:
        """The node that each move leads to."""
        phases = nodes.phases + 1
        phases[phases == self._episode_length] = 0
        samples = np.where(phases, nodes.samples, UNSAMPLED)
        return Nodes(self.updated(nodes.beliefs, moves), self.targets(moves), samples, phases)

    def targets(self, moves: Indices) -> Indices:
        return self._targets[moves]

    def updated(self, beliefs: Indices, moves: Indices) -> Indices:
        """Each belief after its move."""
        beliefs = beliefs.copy()
        if len(informative := self._is_informative[moves].nonzero()[0]):
            likelihoods = self._likelihoods.at(moves[informative])
            keys = beliefs[informative] << _LIKELIHOOD_BITS | likelihoods
            beliefs[informative] = self._updates.at(keys)
        return beliefs

    def entries(self, nodes: Nodes, sharpen: Mask | bool = False) -> Indices:
        """Each node's entry in the tables of futures; if `sharpen`, in a sharpened future."""
        pairs = self._support_of[nodes.beliefs] * (self._count + 1) + nodes.samples + 1
        return self._futures.at(2 * pairs + sharpen) + nodes.states

    def _choice(self, key: int) -> int:
        pair, state = divmod(key, self._states)
        number, sample = divmod(pair, self._count)
        world, support = self._supports[number]
        self._work.add(RECORD / 2)
        return world * self._choices_per_world + self._strategy.choice(support, sample, state)

    def _first_entry(self, key: int) -> int:
        pair, sharpen = divmod(key, 2)
        number, sample = divmod(pair, self._count + 1)
        world, support = self._supports[number]
        find = self.worlds[world].sharpened if sharpen else self.worlds[world].given
        future = find(support, sample - 1 if sample else None)
        self._work.add(RECORD)
        if id(future) not in self._first_entries:
            self._first_entries[id(future)] = len(self.flags)
            self.flags.extend(future.flags)
            self.float_lower.extend(future.float_lower)
            self.float_upper.extend(future.float_upper)
            self.lower += future.lower.tolist()
            self.upper += future.upper.tolist()
            # A cached future is charged too, or the work would depend on which worker ran what.
            self._work.add(future.work * (future is not self.worlds[world].at_start))
        return self._first_entries[id(future)]

    def _likelihood_number(self, move: int) -> int:
        world = int(np.searchsorted(self._first_moves, move, "right")) - 1
        observation = self.worlds[world].model.observation(move - self._first_moves[world])
        chances = [self._updater.likelihood(k, observation) for k in range(self._count)]
        key = world, tuple(chance / chances[self.worlds[world].truth] for chance in chances)
        self._work.add(RECORD / 2 * self._count)
        # At first, every move of a row is marked if the hypotheses disagree on any of them.
        self._is_informative[move] = len(set(chances)) > 1
        if key not in self._likelihood_numbers:
            self._likelihood_numbers[key] = len(self._observations)
            self._observations.append((world, observation))
        return self._likelihood_numbers[key]

    def _update(self, key: int) -> int:
        number, likelihood = divmod(key, 1 << _LIKELIHOOD_BITS)
        (world, observation), before = self._observations[likelihood], self.beliefs[number]
        belief = self._updater.update(before, observation)[0]
        self._work.add(RECORD + (INTEGER + belief.weights[0].bit_length()) * len(belief.weights))
        if belief is before:
            return number
        if self._strategy.is_imaginary:
            belief = told(belief, self.worlds[world].truth)
        return self._number(world, belief)

    def _number(self, world: int, belief: Belief) -> int:
        number = self._belief_numbers[world].setdefault(belief, len(self.beliefs))
        if number == len(self.beliefs):
            key = world, belief.support
            if self._support_numbers.setdefault(key, len(self._supports)) == len(self._supports):
                self._supports.append(key)
            self.beliefs.append(belief)
            self._support_of.append(self._support_numbers[key])
            self.belief_bits.append(belief.weights[0].bit_length() * len(belief.weights))
            self.discard_bounds.append(self._discard_bound(belief, self.worlds[world].truth))
        return number

    def _discard_bound(self, belief: Belief, truth: int) -> int:
        """By Ville's inequality, since the odds against the truth are a supermartingale."""
        if not belief.believes(truth):
            return -1
        own = belief.weights[(belief.support & ((1 << truth) - 1)).bit_count()]
        top, bottom = self._eta
        return -(-CHANCE_UNIT * (sum(belief.weights) - own) * top // (own * (bottom - top)))
