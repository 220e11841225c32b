"""Bounds on probabilities that hold however the number of trials came about.

How often a log visits a state depends on what happened before, so bounds for a fixed number of
trials would not be valid. These come from Robbins's mixture: after k successes in n trials,

    M(p) = 1 / ((n + 1) · C(n, k) · pᵏ(1 − p)ⁿ⁻ᵏ)

is the likelihood ratio of a uniform mixture of coins to the coin p. For the true p it is a
martingale with mean 1, so by Ville's inequality it ever reaches 1/δ with probability at most δ.
The bounds are the ends of the interval on which M(p) < 1/δ. As log M is convex and M(k/n) ≤ 1, one
point that is ruled out rules out all beyond it. Floats propose that point, and balls prove it.

All bounds are integers, in units of 1/`grid`.
"""

import math
from fractions import Fraction
from functools import cache

import numpy as np
from flint import arb

from drlexact.build.samples.sampling import GRID
from drlexact.exact.balls import ball, enclosed, precision
from drlexact.exact.rationals import Indices, Mask, grouped

# The parts of the chance of failure. Bounds on what was never seen, and on means, gain least from
# a larger one. The advisor's part is kept for a result that also bounds the recorded policy.
OUTCOME_PART = Fraction(7, 10)
UNSEEN_PART = MEAN_PART = ADVISOR_PART = Fraction(1, 10)

_BITS = 96
_FLOAT_SLACK = 1e-12  # For each trial; this is far more than the error of the logarithms.


def share_of_each(failure: Fraction, count: int) -> Fraction:
    """The chance of failure to allow each of `count` things, if the data decided their number.

    An equal part would be too much: one could go on to a further thing only if none has failed yet.
    So the j-th that is found gets the part j^(−1/4) − (j + 1)^(−1/4). These parts add up to 1, and
    they fall, so the last one is safe for all, and the order need not be known.
    """
    with precision(_BITS):
        first, second = (1 / arb(j).root(4) for j in (count, count + 1))
        return failure * Fraction(enclosed(first - second).lower)


def chance_bounds(
    successes: Indices, trials: Indices, failure: Fraction, grid: int = GRID
) -> tuple[Indices, Indices]:
    """Bounds on the probability of an event. Each pair fails with probability at most `failure`."""
    return _bounds(successes, trials, failure, grid, discount=0)


def outcome_bounds(counts: Indices, trials: Indices, failure: Fraction) -> tuple[Indices, Indices]:
    """Bounds on outcomes that were seen, out of any number of possible ones.

    An outcome of probability p is allowed to fail with probability p·`failure`. So the bounds on
    all the outcomes of one experiment fail with at most `failure`, whichever were seen.
    """
    return _bounds(counts, trials, failure, GRID, discount=1)


def unseen_bounds(kinds: Indices, trials: Indices, failure: Fraction) -> Indices:
    """Upper bounds on the probability u of all outcomes but the `kinds` that were seen.

    While the unseen probability is v, the number of trials before the next new outcome, times
    −ln(1 − v), is at most an exponential variable. As v only falls, (n − m)·−ln(1 − u) is at most
    a sum of m such variables after n trials with m kinds. That sum has a gamma distribution, whose
    tail is given the part 1/(m·(m + 1)) of `failure`.
    """
    firsts, codes = _distinct_pairs(kinds, trials)

    @cache
    def limit(count: int) -> arb:
        return _gamma_quantile(count, failure / (count * (count + 1)))

    def bound(count: int, repeats: int) -> int:
        if not repeats:
            return GRID
        unseen = -(-limit(count) / repeats).expm1()
        return min(GRID, math.ceil(enclosed(unseen).upper * GRID))

    with precision(_BITS):
        found = list(map(bound, kinds[firsts].tolist(), (trials - kinds)[firsts].tolist()))
    return np.array(found, dtype=np.int64)[codes]


def _gamma_quantile(count: int, tail: Fraction) -> arb:
    """A number that a sum of `count` exponential variables passes with probability below `tail`."""
    from scipy.special import gammainccinv

    point = arb(float(gammainccinv(count, max(float(tail), 1e-300))) * (1 + 1e-9))
    while not _gamma_tail(count, point) < ball(tail):
        point = (point * 1.01).mid()
    return point


def _gamma_tail(count: int, point: arb) -> arb:
    """It is the probability that a Poisson variable with the mean `point` is below `count`."""
    term = total = arb(1)
    for k in range(1, count):
        term *= point / k
        total += term
    return total * (-point).exp()


def _distinct_pairs(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    return grouped(grouped(first)[1] * len(second) + grouped(second)[1])


def _bounds(
    successes: Indices, trials: Indices, failure: Fraction, grid: int, discount: int
) -> tuple[Indices, Indices]:
    """The ends of the interval on which M(p)·p^`discount` < 1/`failure`."""
    firsts, codes = _distinct_pairs(successes, trials)
    wins, losses = successes[firsts], (trials - successes)[firsts]
    lower = _ruled_out((wins, losses), (wins - discount, losses), failure, grid)
    upper = grid - _ruled_out((losses, wins), (losses, wins - discount), failure, grid)
    return lower[codes], upper[codes]


def _ruled_out(
    counts: tuple[Indices, Indices], powers: tuple[Indices, Indices], failure: Fraction, grid: int
) -> Indices:
    """The greatest point below the frequency at which B(k + 1, l + 1) / (pᵃ(1 − p)ᵇ) ≥ 1/`failure`,
    for the counts k, l and the powers a, b; or else 0."""
    from scipy.special import betaln, xlog1py, xlogy

    (wins, losses), trials = counts, sum(counts)
    limit = math.log(failure.denominator) - math.log(failure.numerator)
    margins = betaln(wins + 1, losses + 1) - limit - _FLOAT_SLACK * (trials + 1000)

    def seems_out(points: Indices) -> Mask:
        return margins >= xlogy(powers[0], points / grid) + xlog1py(powers[1], -points / grid)

    low = np.zeros_like(wins)
    high = (wins.astype(object) * grid // np.maximum(trials, 1)).astype(np.int64)
    while (low < high).any():
        middle = (low + high + 1) // 2
        is_out = seems_out(middle)
        low = np.where(is_out, middle, low)
        high = np.where(is_out, high, np.maximum(middle - 1, low))

    with precision(_BITS):
        allowed, log_factorial = ball(failure).log(), cache(lambda n: arb(n + 1).lgamma())

        def is_out_surely(point: int, wins: int, losses: int, a: int, b: int) -> bool:
            mixture = log_factorial(wins) + log_factorial(losses) - log_factorial(wins + losses + 1)
            chance = arb(point) / grid
            return bool(mixture + allowed >= a * chance.log() + b * (1 - chance).log())

        cases = zip(*(column.tolist() for column in (low, *counts, *powers)))
        return low * np.array([case[0] > 0 and is_out_surely(*case) for case in cases], dtype=bool)
