"""Confidence intervals that hold for any number of runs, whenever the runs are stopped.

Let X lie in [0, 1] with mean μ, and let m be a guess at μ from earlier runs. For λ in [0, 1),
exp(λ(X − μ) − ψ(λ)·(X − m)²) has mean at most 1, where ψ(λ) = −ln(1 − λ) − λ. The product over
the runs is a supermartingale, and so is its average over several λ. By Ville's inequality it ever
exceeds 1/α with probability at most α, so each μ for which it does is rejected. This is the
empirical Bernstein method of Howard, Ramdas, McAuliffe and Sekhon, and of Waudby-Smith and Ramdas.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from drlexact.exact.rationals import Floats
from drlexact.learning.sampling.results import Interval
from drlexact.learning.sampling.runs import Runs

_BETS = np.array([0.9, 0.7, *(0.5**k for k in range(1, 12))])
_PENALTIES = -np.log1p(-_BETS) - _BETS
_BISECTIONS = 50
_DIGITS = 4
_FLOAT_SLACK = Fraction(1, 10**9)  # far more than the relative rounding of the sums in floats
_TINY = 1e-300


@dataclass(frozen=True)
class Moments:
    """Sums over the runs so far of a quantity in [0, 1].

    Attributes:
        squares: The sum of the squared distances from the mean of the earlier rounds.
    """

    count: float = 0
    total: float = 0
    squares: float = 0

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else 0

    def with_round(self, values: Floats) -> "Moments":
        squares = self.squares + float(np.square(values - self.mean).sum())
        return Moments(self.count + len(values), self.total + float(values.sum()), squares)

    def times(self, factor: float) -> "Moments":
        """What this would be after `factor` times as many runs like these."""
        return Moments(factor * self.count, factor * self.total, factor * self.squares)

    def margin(self, error_rate: float) -> float:
        """The true mean is further than this above `mean` with at most that probability.

        The same holds below.
        """
        needed = math.log(len(_BETS) / error_rate)
        penalties = _PENALTIES * self.squares
        # The best single bet gives a sum that is enough, and the others can only lower it.
        low, high = 0.0, float(((needed + penalties) / _BETS).min())
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            if np.logaddexp.reduce(_BETS * middle - penalties) >= needed:
                high = middle
            else:
                low = middle
        return high / self.count


@dataclass(frozen=True)
class Bracketed:
    """The moments of a quantity of which each run gives only a lower and an upper end."""

    lower: Moments = Moments()
    upper: Moments = Moments()

    def with_round(self, lower: Floats, upper: Floats) -> "Bracketed":
        return Bracketed(self.lower.with_round(lower), self.upper.with_round(upper))

    def times(self, factor: float) -> "Bracketed":
        return Bracketed(self.lower.times(factor), self.upper.times(factor))

    @property
    def middle(self) -> float:
        return (self.lower.mean + self.upper.mean) / 2

    def ends(self, error_rate: float) -> tuple[float, float]:
        """An interval that misses the true mean with at most this probability."""
        low = self.lower.mean - self.lower.margin(error_rate / 2)
        return max(low, 0), min(self.upper.mean + self.upper.margin(error_rate / 2), 1)


class RunTally:
    """Turns rounds of runs into intervals. No run's regret is above `highest` times `span`."""

    def __init__(self, highest: float, span: Fraction, error_rate: float, digits: int) -> None:
        self._highest, self._span, self._error_rate = max(highest, _TINY), span, error_rate
        self._digits, self._regret = max(digits, _DIGITS), Bracketed()
        self._rounds: list[Runs] = []

    @property
    def runs(self) -> int:
        return int(self._regret.lower.count)

    def add(self, runs: Runs) -> None:
        self._rounds.append(runs)
        self._regret = self._regret.with_round(*np.minimum(runs.regret / self._highest, 1))

    def precision(self, factor: float = 1) -> float:
        """The regret's half-width over its estimate, after `factor` times as many runs."""
        low, high = self._regret.times(factor).ends(self._error_rate)
        return (high - low) / 2 / max(self._regret.middle, _TINY)

    def regret(self) -> Interval:
        ends = self._regret.ends(self._error_rate)
        scale = self._span * Fraction(self._highest)
        return self.interval(self._regret.middle, *ends, scale)

    def chance(self, ends_of: Callable[[Runs], np.ndarray]) -> Interval:
        evidence = self._evidence(ends_of)
        found = self.interval(evidence.lower.mean, *evidence.ends(self._error_rate))
        return Interval(found.estimate, found.lower, min(found.upper, Fraction(1)))

    def delegations(self, steps: int, to_come: mpq | None) -> Interval:
        """The mean, if a run has at most `steps` steps, and `to_come` bounds those expected later.

        An interval needs a bounded quantity. Capping the count at c gives one, and a run that
        passes c or is cut off adds at most `to_come` on average. Several caps share the error rate.
        """
        caps = [*(4**k for k in range(1, steps.bit_length() // 2)), steps]
        beyond = math.inf if to_come is None or to_come > 10**100 else float(to_come)
        low, high = 0.0, math.inf
        for cap in caps:
            # Within a horizon, the steps that are left bound the delegations as well.
            rest = beyond if to_come != 0 else float(steps - cap)
            top = cap + (rest if rest < math.inf else 0)

            def capped(runs: Runs, cap: int = cap, top: float = top) -> np.ndarray:
                counts = np.minimum(runs.delegations, cap)
                goes_on = runs.may_delegate | (runs.delegations > cap)
                return np.array([counts / cap, np.where(goes_on, 1, counts / top)])

            ends = self._evidence(capped).ends(self._error_rate / len(caps))
            low, high = max(low, ends[0] * cap), min(high, ends[1] * (cap + rest))
        mean = sum(int(runs.delegations.sum()) for runs in self._rounds) / self.runs
        return self.interval(mean, min(low, mean), max(high, mean))

    def quantile(self, share: Fraction) -> Interval:
        """The least count of delegations that at least `share` of all runs keep to."""

        def keeping_to(count: int) -> Bracketed:
            return self._evidence(lambda runs: 1 - runs.exceeding(count)[::-1])

        seen = np.unique(np.concatenate([[0], *(runs.delegations for runs in self._rounds)]))

        def least(chance: Callable[[Bracketed], float]) -> Fraction | float:
            place = bisect_left(seen, True, key=lambda count: chance(keeping_to(count)) >= share)
            return Fraction(int(seen[place])) if place < len(seen) else math.inf

        # The runs with no later delegation decide the upper end, and all runs the lower one.
        lower = least(lambda evidence: evidence.ends(self._error_rate)[1])
        upper = least(lambda evidence: evidence.ends(self._error_rate)[0])
        return Interval(Fraction(least(lambda e: e.upper.mean)), Fraction(lower), upper)

    def interval(
        self, middle: float, low: float, high: float, scale: Fraction = Fraction(1)
    ) -> Interval:
        """In short decimals, with the ends rounded outward."""
        if high == math.inf:
            upper: Fraction | float = math.inf
        else:
            upper = self._short(Fraction(high) * scale * (1 + _FLOAT_SLACK), math.ceil)
        lower = self._short(Fraction(low) * scale * (1 - _FLOAT_SLACK), math.floor)
        return Interval(self._short(Fraction(middle) * scale, round), lower, upper)

    def _short(self, value: Fraction, rounded: Callable[[Fraction], int]) -> Fraction:
        if not value:
            return value
        magnitude = math.floor(math.log10(value.numerator) - math.log10(value.denominator))
        scale = Fraction(10) ** (self._digits - 1 - magnitude)
        return rounded(value * scale) / scale

    def _evidence(self, ends_of: Callable[[Runs], np.ndarray]) -> Bracketed:
        evidence = Bracketed()
        for runs in self._rounds:
            evidence = evidence.with_round(*ends_of(runs))
        return evidence
