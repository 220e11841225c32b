"""What is true of every continuation of a run, given its state and which hypotheses are left.

The strategy can make only certain choices from then on. The regret still to come lies between the
least and the greatest that those choices allow, and is known exactly where there is just one.
"""

from enum import IntFlag
from functools import cached_property
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from drlexact.exact.linear.systems import System
from drlexact.exact.rationals import Floats, Indices, Mask, Rationals, filled
from drlexact.learning.agent.belief import Belief
from drlexact.learning.chain.bellman import CostProcess, Side, cost_unit, rounded_down
from drlexact.learning.chain.delegated_model import DelegatedModel, reward_span
from drlexact.learning.chain.strategies import Strategy
from drlexact.learning.chain.work import BATCH, INTEGER, RECORD

# A class past both sizes has too many supports, so each shares the bounds of the whole class.
_FEW_HYPOTHESES, _FEW_ROWS_IN_ALL = 5, 400
CHANCE_UNIT = 2**16  # Bounds on the probability of a trap or a discard are counted in these parts.


class Unsettled(IntFlag):
    """The figures that the rest of a run can still change."""

    CHOICE = 1  # The strategy's choices still depend on its samples or its belief.
    REGRET = 2
    DELEGATION = 4
    TRAP = 8
    DISCARD = 16  # of the truth


class Future(NamedTuple):
    """What can still happen, from each state.

    Attributes:
        flags: What is `Unsettled`.
        lower, upper: The regret still to come, in units of the reward span.
        float_lower, float_upper: The same in floats.
        work: What it took to find this.
    """

    flags: Indices
    lower: Rationals
    upper: Rationals
    float_lower: Floats
    float_upper: Floats
    work: float


class FutureBounds:
    """The futures of one strategy under one true hypothesis. Each is found when first needed.

    Attributes:
        is_informative: Which moves can change a belief.
        traps_need_discard: Whether a trap is taken only after the truth has been discarded. That
            is so for the agent with a sane advisor.
        first_belief, at_start: The belief and the future at the start of a run.
    """

    def __init__(self, strategy: Strategy, truth: int) -> None:
        self.strategy, self.truth, setting = strategy, truth, strategy.setting
        self.span, prior = reward_span(setting.hypotheses), setting.updater.prior
        mdp = list(setting.hypotheses.values())[truth]
        self.model = model = DelegatedModel(
            mdp, setting.require_gamma(), self.span, strategy.policy
        )
        self.is_informative = self._informative_moves(prior.support)
        self._can_trap, self._has_gap = model.choices_with(model.is_trap), model.gaps.astype(bool)
        advises_trap = (self._can_trap & model.delegates).any()
        self.traps_need_discard = strategy.avoids_traps and not advises_trap
        self._futures: dict[tuple[bytes, bool], Future] = {}
        self._sharpened: dict[int, Future] = {}
        self._brackets: dict[bytes, tuple[Rationals, Rationals]] = {}
        count, rows = len(setting.hypotheses), len(setting.view.matrix)
        self._is_large = count > _FEW_HYPOTHESES and count * rows > _FEW_ROWS_IN_ALL
        self.first_belief = prior if strategy.learns else Belief.certain(truth)
        self.at_start = self.given(self.first_belief.support, None)

    def given(self, support: int, sample: int | None) -> Future:
        """The future with these hypotheses believed in, and this episode's sample."""
        discarded = None if sample is None or support >> sample & 1 else sample
        possible = self.strategy.possible_choices(self._widest(support), discarded)
        is_at_risk = support != 1 << self.truth and bool(support >> self.truth & 1)
        key = possible.tobytes(), is_at_risk and not self.strategy.is_imaginary
        if key not in self._futures:
            self._futures.setdefault(key, self._future(possible, key[1]))  # Threads may race here.
        return self._futures[key]

    def sharpened(self, support: int, sample: int | None) -> Future:
        """`given`, but sharper at the states from which the belief can never change again.

        There the strategy makes only the choices of this very support.
        """
        needed = 1 << self.truth | (0 if sample is None else 1 << sample)
        if needed & ~support or support == 1 << self.truth:
            return self.given(support, sample)
        if support not in self._sharpened:
            self._sharpened.setdefault(support, self._sharpen(self.given(support, None), support))
        return self._sharpened[support]

    def can_reset(self, support: int) -> bool:
        """Whether the true environment can show something that one of these hypotheses denies."""
        return not self.strategy.is_imaginary and bool(support & self._surprisable)

    @cached_property
    def _surprisable(self) -> int:
        updater = self.strategy.setting.updater
        return sum(1 << k for k in updater.prior.members if updater.can_surprise(self.truth, k))

    def _widest(self, support: int) -> int:
        """The hypotheses that may ever be believed in again, or more."""
        if (self._is_large and support.bit_count() > 1) or self.can_reset(support):
            return self.strategy.setting.updater.prior.support
        return support

    def _informative_moves(self, support: int) -> Mask:
        in_transitions, in_advice = self.strategy.setting.updater.disagreements(support)
        rows, delegated = self.model.rows, self.model.delegates[self.model.matrix.rows]
        return in_transitions[rows] | (delegated & in_advice[rows])

    def _flags(self, possible: Mask, marks: dict[Unsettled, Mask]) -> Indices:
        """By state, the flags whose marked choices can be reached."""
        reached = (self.model.leading_to(possible, own) * int(flag) for flag, own in marks.items())
        return sum(reached, np.zeros(self.model.matrix.width, dtype=np.int64))

    def _future(self, possible: Mask, can_discard: bool) -> Future:
        model = self.model
        flags = self._flags(
            possible,
            {
                Unsettled.CHOICE: np.bincount(model.owners[possible])[model.owners] > 1,
                Unsettled.DELEGATION: model.delegates,
                Unsettled.TRAP: self._can_trap,
                Unsettled.DISCARD: model.choices_with(self.is_informative) & can_discard,
            },
        )
        if (key := possible.tobytes()) not in self._brackets:
            self._brackets[key] = self._bracket(possible, flags & int(Unsettled.CHOICE) != 0)
        lower, upper = self._brackets[key]
        flags += (lower != upper) * int(Unsettled.REGRET)
        bits = sum(end.denominator.bit_length() for end in (*lower, *upper))
        work = 16 * BATCH + RECORD / 2 * len(model.rows) + 2 * bits
        return Future(flags, lower, upper, lower.astype(float), upper.astype(float), work)

    def _sharpen(self, future: Future, support: int) -> Future:
        model, possible = self.model, self.strategy.choices_with(support)
        can_learn = model.leading_to(possible, model.choices_with(self._informative_moves(support)))
        marks = {
            Unsettled.REGRET: self._has_gap,
            Unsettled.DELEGATION: model.delegates,
            Unsettled.TRAP: self._can_trap,
        }
        left = np.where(can_learn, -1, self._flags(possible, marks))
        can_lose = left & int(Unsettled.REGRET) != 0
        ends = future.lower, future.upper, future.float_lower, future.float_upper
        work = 4 * BATCH + INTEGER * (len(model.rows) + support.bit_count() * len(left))
        return Future._make((future.flags & left, *(end * can_lose for end in ends), work))

    def _bracket(self, possible: Mask, has_choice: Mask) -> tuple[Rationals, Rationals]:
        """The least and the greatest regret. They are exact where only one choice can be made."""
        model, lower, upper = self.model, filled(len(has_choice)), filled(len(has_choice))
        can_lose = model.leading_to(possible, self._has_gap)
        if (unknown := can_lose & has_choice).any():
            lower[unknown] = extreme_regrets(model, possible, -1)[unknown]
            upper[unknown] = extreme_regrets(model, possible, 1)[unknown]
        if len(forced := np.flatnonzero(can_lose & ~has_choice)):
            choices, firsts = model.by_state(possible)
            only = choices[firsts[forced]]
            system = model.matrix.take(only).restricted(forced).identity_minus(model.gamma)
            lower[forced] = upper[forced] = System(system).solve(model.gaps[only])
        return lower, upper


def extreme_regrets(model: DelegatedModel, possible: Mask, side: Side) -> Rationals:
    """By state, a bound below the least regret of the possible choices, or above the greatest."""
    (choices, firsts), unit = model.by_state(possible), cost_unit(model.gamma)
    costs, best = rounded_down(model.gaps[choices], unit), np.maximum if side > 0 else np.minimum
    process = CostProcess(model.matrix.take(choices), firsts, costs, model.gamma, best)
    ceilings = rounded_down(model.worst_regrets, unit) + 1
    return np.minimum(process.bound(process.guess(side), side)[0], ceilings) * mpq(1, unit)
