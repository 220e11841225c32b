"""Bounds on the least regret at a belief that has not been expanded.

An agent can follow a fixed policy, whose regret is linear in the belief. It can also act as if it
had another belief b′, an anchor whose least regret is already enclosed. No regret is negative under
any hypothesis, so the least regret at b is between min(b/b′) and max(b/b′) times that at b′.
"""

import numpy as np

from drlexact.exact.matrix import ratios
from drlexact.exact.rationals import Floats, Indices, Integers
from drlexact.learning.chain.bellman import as_floats, rounded_down
from drlexact.learning.chain.delegated_model import DelegatedModel
from drlexact.learning.chain.future_bounds import extreme_regrets

_POLICY_EVALUATIONS = 300  # Each fixed policy is evaluated under each hypothesis.
_ANCHOR_WEIGHTS, _ALL_ANCHOR_WEIGHTS = 128, 4 * 10**6  # for one place, and for all places
_LEAST_CHANCE = 1e-150  # Floats only choose an anchor, so this may stand for 0.


def _chances(weights: Integers) -> Floats:
    return np.maximum(ratios(weights, weights.sum(axis=1, keepdims=True)), _LEAST_CHANCE)


class FixedPolicies:
    """Policies that are optimal under some hypothesis, and if `delegates`, always delegating.

    Attributes:
        optimal: For each hypothesis, its optimal row in each state.
        policies: The choice in each state, for each policy that is evaluated.
    """

    def __init__(self, models: list[DelegatedModel], unit: int, delegates: bool) -> None:
        self._models, self._unit = models, unit
        view, rows = models[0].view, len(models[0].view.matrix)
        self.optimal = [view.first_best_rows(~model.gaps[:rows].astype(bool)) for model in models]
        different = list(np.unique(self.optimal, axis=0))
        self.policies = different[:: -(-len(different) * len(models) // _POLICY_EVALUATIONS)]
        if delegates:
            self.policies.append(rows + np.arange(len(view.states)))
        self._regrets = np.array(list(map(self._regrets_of, self.policies)))
        self._floats = as_floats(self._regrets, unit)

    def regrets(self, weights: Integers, states: Indices) -> tuple[Indices, Integers]:
        """For each belief and state, the best policy, and a bound on its regret times the unit."""
        chances = _chances(weights)
        best = np.argmin([(chances * own[states]).sum(axis=1) for own in self._floats], axis=0)
        regrets = -(-(weights * self._regrets[best, states]).sum(axis=1) // weights.sum(axis=1))
        regrets[np.count_nonzero(weights, axis=1) == 1] = 0  # An agent that is sure has no regret.
        return best, regrets

    def _regrets_of(self, policy: Indices) -> Integers:
        """By state and hypothesis."""
        possible = np.bincount(policy, minlength=len(self._models[0].owners)).astype(bool)
        regrets = np.zeros((len(policy), len(self._models)), dtype=object)
        for k, model in enumerate(self._models):
            if (can_lose := model.leading_to(possible, model.gaps.astype(bool))).any():
                bound = extreme_regrets(model, possible, 1)
                regrets[can_lose, k] = rounded_down(bound[can_lose], self._unit) + 1
        return regrets


def spread_over(places: Indices, hypotheses: int) -> tuple[Indices, Indices]:
    """The different places, and for each a row of positions in `places` at which it occurs."""
    order = np.argsort(places, kind="stable")
    different, firsts, counts = np.unique(places[order], return_index=True, return_counts=True)
    most = min(_ANCHOR_WEIGHTS, _ALL_ANCHOR_WEIGHTS // len(different)) // hypotheses + 1
    return different, order[firsts[:, None] + counts[:, None] * np.arange(most) // most]


class Anchors:
    """Beliefs whose least regret is enclosed. A place is a state and the delegations left.

    Args:
        places: The places that have anchors, in ascending order.
        nodes: By place and anchor.
        weights: By place, anchor and hypothesis.
        lower, upper: The enclosures times the unit, by place and anchor.
    """

    def __init__(
        self,
        places: Indices,
        nodes: Indices,
        weights: Integers,
        lower: Integers,
        upper: Integers,
        unit: int,
    ) -> None:
        self.places, self.weights, self.lower, self.upper = places, weights, lower, upper
        self._nodes = nodes
        chances = _chances(weights.reshape(-1, weights.shape[-1]))
        self._inverses = np.moveaxis((1 / chances).reshape(weights.shape), -1, 0).copy()
        self._float_lower, self._float_upper = as_floats(lower, unit), as_floats(upper, unit)

    def tighten(
        self, weights: Integers, places: Indices, lower: Integers, upper: Integers
    ) -> tuple[Indices, Indices]:
        """Narrow the bounds `lower` and `upper` of these beliefs, in place.

        Gives the positions at which `upper` fell, and the node of the anchor that lowered each.
        """
        rows = np.minimum(np.searchsorted(self.places, places), len(self.places) - 1)
        known = np.flatnonzero((self.places[rows] == places) & upper.astype(bool))
        weights, rows = weights[known], rows[known]
        least, most = np.inf, 0.0
        for inverses, chances in zip(self._inverses, _chances(weights).T):
            # Where neither belief allows the hypothesis the quotient is 1, which changes nothing.
            quotients = inverses[rows] * chances[:, None]
            least, most = np.minimum(least, quotients), np.maximum(most, quotients)

        anchors = rows, (least * self._float_lower[rows]).argmax(axis=1)
        tops, bottoms = self._quotients(weights, anchors, self.lower)
        scaled = np.where(bottoms == 0, upper[known, None], tops // np.maximum(bottoms, 1))
        lower[known] = np.maximum(lower[known], scaled.min(axis=1))

        anchors = rows, (most * (self._float_upper[rows] + _LEAST_CHANCE)).argmin(axis=1)
        tops, bottoms = self._quotients(weights, anchors, self.upper)
        is_unbounded = (bottoms == 0) & (weights != 0)
        scaled = np.where(is_unbounded, upper[known, None], tops // np.maximum(bottoms, 1) + 1)
        is_lower = scaled.max(axis=1) < upper[known]
        upper[known[is_lower]] = scaled[is_lower].max(axis=1)
        return known[is_lower], self._nodes[anchors][is_lower]

    def _quotients(
        self, weights: Integers, anchors: tuple[Indices, Indices], ends: Integers
    ) -> tuple[Integers, Integers]:
        """b/b′ times the anchor's end, for each hypothesis, as numerators and denominators."""
        own = self.weights[anchors]
        tops = weights * (own.sum(axis=1) * ends[anchors])[:, None]
        return tops, own * weights.sum(axis=1, keepdims=True)
