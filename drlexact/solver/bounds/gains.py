"""Outer bounds on the gain, for intervals whose exact bounds are not worth their cost."""

from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.matrix import compressed, segment_sums
from drlexact.exact.rationals import Floats, Indices, Integers, Mask, Rationals, divided, objects
from drlexact.solver.bounds.box import Box
from drlexact.solver.bounds.ceiling import Total, outer_bound
from drlexact.solver.bounds.fixed_point import FixedPoint, rough, zeros
from drlexact.solver.proposals.policy_iteration import NEAREST_TO_ONE, FloatProcess

WHOLE = 2**96  # A relative error is held as a multiple of 1 / WHOLE.
_BIAS_ROUNDS = 6
_POLICY_ROUNDS = 20
_SETTLED = 1e-7  # The next correction would be smaller than this by the discount.


def relative_error(box: Box) -> int | None:
    """How far the weights of the rewards in any policy's gain can differ between two possible
    models, as a share of either. None if there is no such bound.

    By the Markov chain tree theorem each weight is a ratio of two sums of products, and a product
    has at most one probability of leaving each state. If those vary by the factor 1 + εₛ, the ratio
    varies by Π(1 + εₛ)², which is at most 1 + 4Σεₛ while Σεₛ ≤ 1/4.
    """
    moves = np.flatnonzero(box.is_wide & (box.graph.sources != box.graph.targets))
    if not box.is_sure[moves].all():
        return None
    errors = zeros(box.size)
    shares = divided(box.widths[moves].astype(object) * WHOLE, box.lower.weights[moves], 1)
    np.maximum.at(errors, box.graph.sources[moves], shares)
    return error if (error := 4 * int(errors.sum())) <= WHOLE else None


def choice_error(ends: tuple[Rationals, Rationals], first_rows: Indices) -> int | None:
    """What a policy adds to the `relative_error`, if its probabilities lie between these ends."""
    lower, upper = ends
    wide, errors = np.flatnonzero(lower != upper), zeros(len(lower))
    if not lower[wide].all():
        return None
    errors[wide] = objects(map(int, (upper[wide] / lower[wide] - 1) * WHOLE + 1))
    return 4 * int(np.maximum.reduceat(errors, first_rows[:-1]).sum())


def near_nominal(
    lasting: Box, scale: FixedPoint, error: int, nominal: Integers, side: int
) -> Integers:
    """A bound from the `relative_error`, given the rows that can be repeated for ever.

    The gain's distance from the least reward, and that from the greatest, is a sum of weights times
    amounts of one sign, and so has that relative error. The rewards' own error is added.
    """
    least, most = (scale.rounded(lasting.rewards(end), end) for end in (-1, 1))
    spreads = lasting.extreme_sums(most) - lasting.extreme_sums(least, -1)
    spread = divided(spreads, lasting.lower.scales, 1).max()
    nearest = np.minimum(nominal - least.min(), most.max() - nominal) + 1
    bound = nominal + side * (divided(nearest * error, WHOLE, 1) + spread)
    return np.minimum(np.maximum(bound, least.min()), most.max())


class Staying(NamedTuple):
    """By state, a bound on the gain of staying in its end component, if it is in one."""

    gains: Integers
    is_possible: Mask
    potential: Integers  # The h that proves the bound.


def staying_gains(box: Box, scale: FixedPoint, side: int) -> Staying:
    """For any h, the mean of r + h(next) − h(state) on a recurrent class is the mean of r."""
    rows, labels = box.end_components()
    inner = box.take(rows)
    inner = inner.where(labels[inner.graph.sources] == labels[inner.graph.targets])
    rewards = side * scale.rounded(inner.rewards(side), side)
    components = labels[inner.graph.sources]

    def greatest(values: Integers, groups: Indices) -> Integers:
        found = np.full(box.size, values.min(initial=0), dtype=object)
        np.maximum.at(found, groups, values)
        return found

    bounds, potential = greatest(rewards, components), zeros(box.size)
    if (rewards != bounds[components]).any():
        bias = objects(map(int, _bias(inner, labels, rough(rewards - bounds[components])).tolist()))
        sums = inner.extreme_sums(rewards + (bias[inner.graph.targets] - bias[inner.graph.sources]))
        means = greatest(divided(sums, inner.lower.scales, 1), labels[inner.owners])
        bounds, potential = np.minimum(bounds, means), np.where((means < bounds)[labels], bias, 0)
    is_possible = inner.states_of(np.ones(len(inner), dtype=bool))
    return Staying(side * bounds[labels], is_possible, side * potential)


@np.errstate(all="ignore")
def _bias(box: Box, labels: Indices, rewards: Floats) -> Floats:
    """About the bias of the best corners and policy, in rows that all stay in their components.

    Each round solves a discounted problem for what the last left over, which also refines it.
    """
    states, first_rows = np.unique(box.owners, return_index=True)
    sources, targets = (np.searchsorted(states, e) for e in (box.graph.sources, box.graph.targets))
    _, firsts, groups = np.unique(labels[states], return_index=True, return_inverse=True)
    bias, gains = np.zeros((2, len(states)))
    policy = None
    with suppress(Unstable):
        for _ in range(_BIAS_ROUNDS):
            left = rewards - gains[sources] + (bias[targets] - bias[sources])
            chances = box.rough_corner(left)
            moves = compressed(chances, targets, box.lower.starts, len(states))
            process = FloatProcess(moves, np.append(first_rows, len(box)), NEAREST_TO_ONE)
            by_row = segment_sums(chances * left, box.lower.starts)
            start = process.greedy(by_row, np.zeros(len(states))) if policy is None else policy
            *_, (policy, values) = islice(process.iterate(by_row, start), _POLICY_ROUNDS)
            levels = values[firsts][groups]
            bias, gains = bias + (values - levels), gains + NEAREST_TO_ONE * levels
            if np.abs(values - levels).max() <= _SETTLED * np.abs(bias).max():
                break
    found = np.zeros(box.size)
    found[states] = np.nan_to_num(bias)
    return found


def gain_bound(
    box: Box, scale: FixedPoint, side: int, nominal: Integers | None = None
) -> Integers | None:
    """A bound on the gain of every policy in every possible model, unless floats find none.

    The gain is the mean of the gains after a step, and on a recurrent class it is that of staying.
    No row of any possible model leads beyond the bound, on average.
    """
    staying, can_stay, _ = staying_gains(box, scale, side)
    least, most = staying[can_stay].min(), staying[can_stay].max()
    entries = len(box.widths)
    total = Total(
        zeros(entries),
        np.zeros(entries, dtype=bool),
        np.ones(len(box), dtype=bool),
        staying,
        zeros(box.size) if nominal is None else nominal,
        min(side * least, side * most) if nominal is None else 0,
    )
    bounds, is_proved = outer_bound(box, total, side)
    if not is_proved.all():
        return None
    return np.minimum(bounds, most) if side > 0 else np.maximum(bounds, least)
