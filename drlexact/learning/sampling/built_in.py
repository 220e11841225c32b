"""Runs of the reference agent or of a baseline, many at a time and under all hypotheses at once.

Beliefs and decisions are exact. A run stops once nothing is left to find out about it, and the rest
of its regret is then taken from the bounds on its future.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from drlexact.exact.matrix import starts_of
from drlexact.exact.rationals import Floats, Indices, Mask
from drlexact.learning.chain.future_bounds import CHANCE_UNIT, FutureBounds, Unsettled
from drlexact.learning.chain.stepping import Nodes, Stepper
from drlexact.learning.chain.strategies import Strategy
from drlexact.learning.chain.work import BATCH, INTEGER, RECORD, Budget
from drlexact.learning.sampling.runs import Cost, Job, Runs, Sampler
from drlexact.progress import announce

_LONGEST_BELIEF = 100_000  # in bits. A run whose belief outgrows this is cut off.
_REVIEW_STEPS = 8  # After its first steps, a run is tested this often for whether it can stop.
_STEADY_STEPS = 64  # A belief that lasts this long is tested for whether it can ever change.
_STEP_WORK = BATCH / 2  # however few runs make the step
_EVENTS = int(Unsettled.DELEGATION | Unsettled.TRAP | Unsettled.DISCARD)


class AliasTable:
    """Draws an entry from each of many rows of probabilities, in constant time (Walker's method).

    An entry is drawn uniformly from the row, and then kept or replaced by its alias.
    """

    def __init__(self, chances: Floats, starts: Indices) -> None:
        self._firsts, self._lengths = starts[:-1], np.diff(starts).astype(float)
        keep = (chances * np.repeat(self._lengths, np.diff(starts))).tolist()
        aliases = list(range(len(keep)))
        for first, stop in pairwise(starts.tolist()):
            rare = [entry for entry in range(first, stop) if keep[entry] < 1]
            common = [entry for entry in range(first, stop) if keep[entry] >= 1]
            while rare and common:
                entry, alias = rare.pop(), common.pop()
                aliases[entry] = alias
                keep[alias] -= 1 - keep[entry]
                (rare if keep[alias] < 1 else common).append(alias)
        self._keep, self._aliases = np.array(keep), np.array(aliases)

    def draw(self, rows: Indices, source: np.random.Generator) -> Indices:
        tickets = source.random(len(rows)) * self._lengths[rows]
        places = tickets.astype(np.int64)
        entries = self._firsts[rows] + places
        return np.where(tickets - places < self._keep[entries], entries, self._aliases[entries])


@dataclass
class _Live:
    """The runs that are still going, and what has happened in each."""

    numbers: Indices
    lost: Floats  # the regret so far; −∞ once the whole regret is recorded
    delegations: Indices
    trapped: Mask
    discarded: Mask
    earlier_beliefs: Indices  # at the last multiple of `_STEADY_STEPS`

    @classmethod
    def starting(cls, count: int) -> "_Live":
        lost, delegations = np.zeros(count), np.zeros(count, np.int64)
        trapped, discarded = np.zeros((2, count), bool)
        return cls(np.arange(count), lost, delegations, trapped, discarded, np.full(count, -1))

    def take(self, chosen: Mask) -> "_Live":
        return _Live(*(part[chosen] for part in vars(self).values()))


class StrategySampler(Sampler):
    """Simulates a built-in strategy.

    Attributes:
        worlds: What is known of the strategy's future, under each hypothesis.
    """

    def __init__(
        self, strategy: Strategy, steps: int, horizon: int | None, seed: int, limit: float
    ) -> None:
        prior, self._episode_length = strategy.setting.updater.prior, strategy.episode_length
        self.worlds = [FutureBounds(strategy, truth) for truth in prior.members]
        models = [world.model for world in self.worlds]
        possible = strategy.possible_choices(prior.support, None)
        super().__init__(models, possible, steps, horizon, seed, limit)
        self._gamma = float(models[0].gamma)
        self._gaps = np.concatenate([model.gaps.astype(float) for model in models])
        self._delegates = np.concatenate([model.delegates for model in models])
        self._is_trap = np.concatenate([model.is_trap for model in models])
        self._moves = AliasTable(
            np.concatenate([model.matrix.floats.data for model in models]),
            starts_of(np.concatenate([np.diff(model.matrix.starts) for model in models])),
        )
        self._traps_need_discard = all(world.traps_need_discard for world in self.worlds)

    def pilot(self, truths: Indices) -> Cost:
        work = Budget(self._limit / 4)
        runs, steps = self._simulate(truths, (self.seed, 0, 1), work)
        if not len(runs.delegations):
            self.steps = max(steps, 1)
        return Cost(steps * _STEP_WORK, work.spent - steps * _STEP_WORK)

    def run(self, job: Job) -> tuple[Runs, Cost]:
        work = Budget(self._limit)
        runs, steps = self._simulate(job.truths, (self.seed, job.first), work)
        return runs, Cost(steps * _STEP_WORK, work.spent - steps * _STEP_WORK)

    def _simulate(self, truths: Indices, seed: tuple[int, ...], work: Budget) -> tuple[Runs, int]:
        """The runs, or none if the work runs out; and the steps that the longest has made."""
        stepper = Stepper(self.worlds, work)
        source = np.random.default_rng(seed)
        count = len(truths)
        runs, nodes = Runs.empty(count), stepper.start(truths)
        live = _Live.starting(count)
        work.add(RECORD * count + len(self._is_trap))
        for step in range(self.steps + 1):
            is_due = step < _REVIEW_STEPS or step % _REVIEW_STEPS == 0 or step == self.steps
            if is_due or live.lost.max() > self.cutoff:
                if not (goes_on := self._review(stepper, nodes, live, step, runs)).all():
                    nodes, live = nodes.take(goes_on), live.take(goes_on)
                if not len(live.numbers):
                    break
                announce(f"step {step:,} of {len(live.numbers):,} runs")
            if work.left < 0:
                return runs.first(0), step
            if step % self._episode_length == 0:
                nodes.samples[:] = _sampled(stepper, nodes.beliefs, source)
            choices = stepper.choices(nodes)
            moves = self._moves.draw(choices, source)
            nodes = stepper.after(nodes, moves)
            live.lost += self._gamma**step * self._gaps[choices]
            live.delegations += self._delegates[choices]
            live.trapped |= self._is_trap[moves]
            live.discarded |= stepper.discard_bounds[nodes.beliefs] < 0
            work.add(_STEP_WORK + INTEGER * len(moves))
        return runs, step

    def _review(self, stepper: Stepper, nodes: Nodes, live: _Live, step: int, runs: Runs) -> Mask:
        """Record in `runs` whatever is now settled or cut off. Gives the runs that go on."""
        if step % _STEADY_STEPS:
            entries = stepper.entries(nodes)
        else:
            entries = stepper.entries(nodes, sharpen=nodes.beliefs == live.earlier_beliefs)
            live.earlier_beliefs = nodes.beliefs
        seen = live.trapped * int(Unsettled.TRAP) | live.discarded * int(Unsettled.DISCARD)
        flags = stepper.flags[entries] & ~seen
        is_cut = (stepper.belief_bits[nodes.beliefs] > _LONGEST_BELIEF) | (step == self.steps)
        is_known = (flags & int(Unsettled.REGRET) == 0) | (live.lost > self.cutoff)
        done = np.flatnonzero((live.lost >= 0) & (is_known | is_cut))
        rest = np.array([stepper.float_lower[entries[done]], stepper.float_upper[entries[done]]])
        runs.regret[:, live.numbers[done]] = live.lost[done] + self._gamma**step * rest
        live.lost[done] = -np.inf
        goes_on = ((live.lost >= 0) | (flags & _EVENTS != 0)) & ~is_cut
        if len(ended := np.flatnonzero(~goes_on)):
            flags = flags[ended] * (step != self.horizon)
            bounds = stepper.discard_bounds[nodes.beliefs[ended]]
            discard = np.where(bounds < 0, 1, bounds / CHANCE_UNIT)
            numbers = live.numbers[ended]
            runs.delegations[numbers] = live.delegations[ended]
            runs.may_delegate[numbers] = flags & int(Unsettled.DELEGATION) != 0
            trap = discard if self._traps_need_discard else 1
            for ends, happened, flag, chance in (
                (runs.trap, live.trapped, Unsettled.TRAP, trap),
                (runs.discard, live.discarded, Unsettled.DISCARD, discard),
            ):
                ends[0, numbers] = happened[ended]
                ends[1, numbers] = np.where(flags & int(flag), chance, happened[ended])
        return goes_on


def _sampled(stepper: Stepper, beliefs: Indices, source: np.random.Generator) -> Indices:
    """A hypothesis drawn from each belief."""
    entries, starts = stepper.sampling.entries(beliefs)
    sums, lasts = np.cumsum(stepper.sampling.chances[entries]), starts[1:] - 1
    drawn = np.searchsorted(sums, sums[lasts] - source.random(len(beliefs)))
    return stepper.sampling.hypotheses[entries[np.clip(drawn, starts[:-1], lasts)]]
