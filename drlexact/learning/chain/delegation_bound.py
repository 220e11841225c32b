"""A proved bound on the expected number of delegations still to come, from any node.

While the truth j is believed in, the sum over the others k of √(belief in k / belief in j)
is a supermartingale. The agent delegates only where two advisors allow different actions, so each
delegation lowers that sum by a fixed amount on average. Once the truth is discarded, delegations
end with a lucky path, one that discards another hypothesis. A reset starts all of this again.
"""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
from gmpy2 import isqrt, mpq

from drlexact.exact.matrix import gather, owners_of
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, objects
from drlexact.learning.agent.belief import members_of
from drlexact.learning.agent.setting import prior_chances
from drlexact.learning.chain.future_bounds import FutureBounds
from drlexact.model.mdp import advisor_of
from drlexact.progress import announce

_ROOT_UNIT = 2**64
_LOG_UNIT = 16  # Logarithms to base 2 are counted in sixteenths.
_LONGEST_PATH = 300
_MOST_MOVES = 10**5  # over all the sets and pairs of hypotheses that lucky paths are sought for
_ENDED = 2**40  # the logarithm that marks a move which completes a lucky path at once


def delegation_bound(world: FutureBounds) -> mpq | None:
    """The bound, or None if none is proved."""
    strategy, truth = world.strategy, world.truth
    setting = strategy.setting
    announce("bounding the delegations to come")
    singles = (strategy.possible_choices(1 << k, None) for k in range(len(setting.hypotheses)))
    if not strategy.avoids_traps or any((own & world.model.delegates).any() for own in singles):
        return None  # It delegates even when it is sure.
    if strategy.is_imaginary:
        return _while_believed(world)
    others = setting.updater.prior.support & ~(1 << truth)
    if (after_discard := _while_discarded(world, others)) is None:
        return None
    if (before_discard := _while_believed(world)) is None:
        return None
    if not world.can_reset(others):
        return before_discard + after_discard
    # The probability of discarding the truth again after a reset, by Ville's inequality.
    prior = prior_chances(setting.hypotheses)[truth]
    again = mpq((1 - prior) / prior * setting.eta / (1 - setting.eta))
    if again >= 1:
        return None
    return before_discard + after_discard + (before_discard + again * after_discard) / (1 - again)


def _root_above(value: mpq) -> mpq:
    return mpq(isqrt(math.ceil(value * _ROOT_UNIT**2)) + 1, _ROOT_UNIT)


def _while_believed(world: FutureBounds) -> mpq | None:
    """The sum is at most √((N−1)/η), and a delegation lowers it by √η·(1 − overlap) or more."""
    setting = world.strategy.setting
    advice = [advisor_of(mdp).row_chances for mdp in setting.hypotheses.values()]
    true, overlap = advice[world.truth], ZERO
    for other in advice:
        differs = setting.view.per_state(np.logical_or, other.astype(bool) != true.astype(bool))
        if differs.any():
            roots = objects(map(_root_above, other * true))
            overlap = max(overlap, setting.view.per_state(np.add, roots)[differs].max())
    if overlap >= 1:
        return None
    return _root_above(mpq(len(advice) - 1)) / (mpq(setting.eta) * (1 - overlap))


def _while_discarded(world: FutureBounds, others: int) -> mpq | None:
    """Until a reset, the support only shrinks, so it has each size at most once."""
    strategy, model, members = world.strategy, world.model, members_of(others)
    if not others or not (strategy.possible_choices(others, None) & model.delegates).any():
        return ZERO
    if 2 ** len(members) * len(members) ** 2 * len(model.rows) > _MOST_MOVES:
        return None
    observations = list(map(model.observation, range(len(model.rows))))
    likelihood = strategy.setting.updater.likelihood
    chances = {k: objects(likelihood(k, seen) for seen in observations) for k in members}
    total = ZERO
    for size in range(2, len(members) + 1):
        bounds = []
        for group in combinations(members, size):
            if (bound := _with_support(world, {k: chances[k] for k in group})) is None:
                return None
            bounds.append(bound)
        total += max(bounds)
    return total


def _with_support(world: FutureBounds, chances: dict[int, np.ndarray]) -> mpq | None:
    """The delegations until this support changes, given each member's likelihood of each move.

    A lucky path samples the same member in every episode. Either the path rules
    a member out, or leads where no delegation can follow, or it changes the odds between two
    members by more than 1/η², which no two beliefs of at least η allow.
    """
    strategy, model, support = world.strategy, world.model, sum(1 << k for k in chances)
    eta, length, matrix = mpq(strategy.setting.eta), strategy.episode_length, model.matrix
    can_delegate: Mask = model.leading_to(strategy.possible_choices(support, None), model.delegates)
    if not can_delegate.any():
        return ZERO
    rules_out = ~np.array(list(chances.values())).astype(bool).all(axis=0)
    ends = ~can_delegate[matrix.columns] | rules_out
    surprisals, needed = -_logs_below(matrix.entries()), -int(_logs_below(objects([eta**2]))[0])
    # For each state, the likeliest such path found: its surprisal, samples included, and length.
    least, steps = np.where(can_delegate, _ENDED, 0), 0
    per_episode = -int(_logs_below(objects([eta]))[0])
    for sample, own in chances.items():
        choices = np.array([strategy.choice(support, sample, s) for s in range(matrix.width)])
        taken, starts = gather(matrix.starts, choices)
        targets = matrix.columns[taken]
        for other in (chance for k, chance in chances.items() if k != sample):
            odds = np.where(ends, ONE, own) / np.where(ends, ONE, other)
            for logs in (_logs_below(odds[taken]), _logs_below(1 / odds[taken])):
                logs[ends[taken]] = _ENDED
                costs, lengths = _lucky_paths(logs, surprisals[taken], targets, starts, needed)
                costs += per_episode * -(-lengths // min(length, _LONGEST_PATH))
                steps = max(steps, int(lengths[costs < least].max(initial=0)))
                least = np.minimum(least, costs)
    if (worst := int(least.max())) >= _ENDED:
        return None
    # Each attempt waits for the next episode, and then succeeds with this probability or more.
    chance = Fraction(1, 2 ** -(-worst // _LOG_UNIT))
    return mpq((2 * length + steps) / chance)


def _lucky_paths(
    logs: Indices, surprisals: Indices, targets: Indices, starts: Indices, needed: int
) -> tuple[Indices, Indices]:
    """For each state, the surprisal and the length of a path whose logs add up to over `needed`."""
    size, owners = len(starts) - 1, owners_of(starts)
    gained, paid = np.zeros(size, dtype=np.int64), np.zeros(size, dtype=np.int64)
    costs, lengths = np.full(size, _ENDED), np.zeros(size, dtype=np.int64)
    for length in range(1, _LONGEST_PATH + 1):
        is_last = logs == _ENDED
        gains = np.where(is_last, _ENDED, np.minimum(logs + gained[targets], _ENDED))
        totals = surprisals + np.where(is_last, 0, paid[targets])
        best = np.lexsort((totals, -gains, owners))[starts[:-1]]
        gained, paid = gains[best], totals[best]
        is_new = (gained > needed) & (costs == _ENDED)
        costs[is_new], lengths[is_new] = paid[is_new], length
        if lengths.all():
            break
    return costs, lengths


def _logs_below(values: np.ndarray) -> Indices:
    """Whole numbers that are at most `_LOG_UNIT` times the logarithms of positive rationals."""
    powers = (value**_LOG_UNIT for value in values)
    return np.array(
        [
            int(power).bit_length() - 1 if power >= 1 else -(math.ceil(1 / power) - 1).bit_length()
            for power in powers
        ],
        dtype=np.int64,
    )
