"""What is true of every continuation of a run, given its state and which hypotheses are left.

The strategy can make only certain choices from then on. The regret still to come lies between the
least and the greatest that those choices allow, and is known exactly where there is just one.
"""

from enum import IntFlag
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from drlexact.exact.linear.systems import System
from drlexact.exact.rationals import Indices, Mask, Rationals, filled
from drlexact.learning.chain import work as prices
from drlexact.learning.chain.decisions import Decisions, Side, cost_unit, rounded_down
from drlexact.learning.chain.lookup import Column
from drlexact.learning.chain.moves import Moves, reward_span
from drlexact.learning.chain.strategies import Strategy

# Past both sizes, each set of hypotheses gets the outlook of the whole class, which costs less.
_FEW_HYPOTHESES, _FEW_ROWS_IN_ALL = 5, 400
RISK_UNIT = 2**16  # Bounds on the probability of a trap or a discard are counted in these parts.


class Open(IntFlag):
    """What is not settled yet."""

    CHOICE = 1  # The strategy's choices still depend on its samples or its belief.
    REGRET = 2
    DELEGATION = 4
    TRAP = 8
    DISCARD = 16  # of the truth


class Outlooks:
    """The outlooks of one strategy under one true hypothesis. Each has an entry for every state.

    Attributes:
        flags: What is `Open` at each entry.
        lower, upper: The regret still to come at each entry, in units of the reward span.
        float_lower, float_upper: The same in floats.
        work: The work that each outlook took, by its first entry.
        start: The entry at the start of a run.
    """

    def __init__(self, strategy: Strategy, truth: int) -> None:
        self.strategy, self.truth = strategy, truth
        setting = strategy.setting
        self.span = reward_span(setting.hypotheses)
        mdp = list(setting.hypotheses.values())[truth]
        self.moves = moves = Moves(mdp, setting.require_gamma(), self.span, strategy.policy)
        in_transitions, in_advice = setting.updater.disagreements
        delegated = moves.delegates[moves.matrix.rows]
        # Which moves can change a belief.
        self.is_telling = in_transitions[moves.rows] | (delegated & in_advice[moves.rows])
        self.flags, self.float_lower, self.float_upper = Column(), Column(float), Column(float)
        self.lower: list[mpq] = []
        self.upper: list[mpq] = []
        self.work: dict[int, float] = {}
        self._firsts: dict[tuple[bytes, bool], int] = {}
        self._brackets: dict[bytes, tuple[Rationals, Rationals]] = {}
        count, rows = len(setting.hypotheses), len(setting.view.matrix)
        self._is_large = count > _FEW_HYPOTHESES and count * rows > _FEW_ROWS_IN_ALL
        support = setting.updater.prior.support if strategy.learns else 1 << truth
        self.start = self.first_entry(support, None) + moves.view.start

    def first_entry(self, support: int, sample: int | None) -> int:
        """The entry for state 0 of the outlook with this support and this episode's sample."""
        stray = None if sample is None or support >> sample & 1 else sample
        possible = self.strategy.possible_choices(self._widest(support), stray)
        is_at_risk = support != 1 << self.truth and bool(support >> self.truth & 1)
        key = possible.tobytes(), is_at_risk and not self.strategy.is_told
        if key not in self._firsts:
            self._firsts[key] = len(self.flags)
            self._add(possible, key[1])
        return self._firsts[key]

    def risks(self, of_discard: Indices, flag: Open) -> Indices:
        """Bounds on the chance of a trap or of a discard, given `Stepper.risks` of some beliefs."""
        # With a sane advisor, the agent takes a trap only after it has discarded the truth.
        advises_trap = (self.moves.choices_with(self.moves.is_trap) & self.moves.delegates).any()
        if flag == Open.TRAP and (advises_trap or not self.strategy.vets):
            return np.full(len(of_discard), RISK_UNIT)
        return np.where(of_discard < 0, RISK_UNIT, of_discard)

    def can_reset(self, support: int) -> bool:
        """Whether the true environment can show something that one of these hypotheses denies."""
        return not self.strategy.is_told and bool(support & self._surprisable)

    @cached_property
    def _surprisable(self) -> int:
        updater = self.strategy.setting.updater
        return sum(1 << k for k in updater.prior.members if updater.can_surprise(self.truth, k))

    def _widest(self, support: int) -> int:
        """The hypotheses that may ever be believed in again, or more."""
        if (self._is_large and support.bit_count() > 1) or self.can_reset(support):
            return self.strategy.setting.updater.prior.support
        return support

    def _add(self, possible: Mask, can_discard: bool) -> None:
        moves = self.moves
        has_rival = np.bincount(moves.owners[possible])[moves.owners] > 1
        is_free = moves.leading_to(possible, has_rival)
        if (key := possible.tobytes()) not in self._brackets:
            self._brackets[key] = self._bracket(possible, is_free)
        lower, upper = self._brackets[key]
        marks = {
            Open.DELEGATION: moves.delegates,
            Open.TRAP: moves.choices_with(moves.is_trap),
            Open.DISCARD: moves.choices_with(self.is_telling) & can_discard,
        }
        flags = is_free * int(Open.CHOICE) + (lower != upper) * int(Open.REGRET)
        for flag, marked in marks.items():
            flags += moves.leading_to(possible, marked) * int(flag)
        self.work[len(self.flags)] = (
            prices.OUTLOOK
            + prices.OUTLOOK_PER_MOVE * len(moves.rows)
            + prices.OUTLOOK_PER_BIT * sum(end.denominator.bit_length() for end in upper)
        )
        self.flags.extend(flags)
        self.float_lower.extend(lower)
        self.float_upper.extend(upper)
        self.lower += lower.tolist()
        self.upper += upper.tolist()

    def _bracket(self, possible: Mask, is_free: Mask) -> tuple[Rationals, Rationals]:
        moves, lower, upper = self.moves, filled(len(is_free)), filled(len(is_free))
        can_lose = moves.leading_to(possible, moves.gaps.astype(bool))
        if (unknown := can_lose & is_free).any():
            lower[unknown] = extreme_regrets(moves, possible, -1)[unknown]
            upper[unknown] = extreme_regrets(moves, possible, 1)[unknown]
        if len(forced := np.flatnonzero(can_lose & ~is_free)):
            choices, firsts = moves.by_state(possible)
            only = choices[firsts[forced]]
            system = moves.matrix.take(only).restricted(forced).identity_minus(moves.gamma)
            lower[forced] = upper[forced] = System(system).solve(moves.gaps[only])
        return lower, upper


def extreme_regrets(moves: Moves, possible: Mask, side: Side) -> Rationals:
    """By state, a bound below the least regret of the possible choices, or above the greatest."""
    (choices, firsts), unit = moves.by_state(possible), cost_unit(moves.gamma)
    costs, best = rounded_down(moves.gaps[choices], unit), np.maximum if side > 0 else np.minimum
    process = Decisions(moves.matrix.take(choices), firsts, costs, moves.gamma, best)
    ceilings = rounded_down(moves.worst, unit) + 1
    return np.minimum(process.bound(process.guess(side), side), ceilings) * mpq(1, unit)
