"""The decision process on (belief, state, delegations left), unfolded as far as is needed.

A choice costs its gap V − Q, averaged over the belief, so that the least discounted total is the
least mean regret (Proposition 1). Each node also has proved bounds of its own on that total,
which are all that is known at a leaf. With each upper bound it keeps a way to attain it.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from drlexact.exact.matrix import Matrix, gather, owners_of, ratios, starts_of
from drlexact.exact.rationals import Floats, Indices, Integers, Mask, Rationals
from drlexact.learning.agent.setting import prior_of
from drlexact.learning.chain.bellman import as_floats, cost_unit, rounded_down
from drlexact.learning.chain.delegated_model import DelegatedModel, reward_span
from drlexact.learning.chain.growing_tables import GrowingArray, KeyNumbers
from drlexact.learning.chain.work import BATCH, INTEGER, Budget
from drlexact.learning.optimum.leaf_bounds import Anchors, FixedPolicies, spread_over
from drlexact.model.hypotheses import HypothesisClass

_LEAVES_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class NodeChoices:
    """The choices of some expanded nodes.

    Attributes:
        nodes: The node of each.
        kinds: Its number in a `DelegatedModel`.
        costs: Its cost times the unit, rounded down.
        lengths: How many edges it has. An edge has a move, a target, and a weight over the
            choice's scale.
    """

    nodes: Indices
    kinds: Indices
    costs: Integers
    scales: Integers
    lengths: Indices
    moves: Indices
    targets: Indices
    weights: Integers
    float_costs: Floats
    chances: Floats

    @classmethod
    def joined(cls, parts: list["NodeChoices"]) -> "NodeChoices":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def matrix(self, nodes: int) -> Matrix:
        return Matrix(starts_of(self.lengths), self.targets, self.weights, self.scales, nodes)


class BeliefProcess:
    """The process for an agent that may delegate `delegations` times, or always if that is None.

    Attributes:
        unit: The denominator of all costs, which are parts of the reward span.
        lower, upper: For each node, proved bounds on its least regret, times `unit`.
        float_lower, float_upper: The same in floats.
        is_expanded: 1 for each node whose choices are known.
        best_choice, anchor, fixed_policy: How each node attains its upper bound: by a position in
            `choices()`; or if that is −1, by acting as another node; or else by a fixed policy.
        move_keys: For each move that some hypothesis allows, its choice, row and next state as one
            number, in ascending order.
    """

    def __init__(
        self, hypotheses: HypothesisClass, gamma: Fraction, delegations: int | None, work: Budget
    ) -> None:
        self.span, self.gamma, self._work = reward_span(hypotheses), mpq(gamma), work
        self.unit, self._is_limited = cost_unit(self.gamma), delegations is not None
        self.models = models = [
            DelegatedModel(mdp, gamma, self.span, None) for mdp in hypotheses.values()
        ]
        self._model = first = models[0]
        self._gaps = np.column_stack([rounded_down(model.gaps, self.unit) for model in models])
        self._kinds, self._first_kinds = first.by_state(np.ones(len(first.owners), dtype=bool))
        self._join_moves()
        self.fixed = FixedPolicies(models, self.unit, not self._is_limited)
        self._anchors: Anchors | None = None
        self._beliefs: list[tuple[int, ...]] = []
        self._belief_numbers: dict[tuple[int, ...], int] = {}
        self._numbering = KeyNumbers()
        self._nodes = [GrowingArray() for _ in range(3)]  # belief, state and delegations left
        self.is_expanded, self.best_choice = GrowingArray(), GrowingArray()
        self.anchor, self.fixed_policy = GrowingArray(), GrowingArray()
        self.float_lower, self.float_upper = GrowingArray(float), GrowingArray(float)
        self._can_lose = GrowingArray()  # A float would round a tiny upper bound to 0.
        self.lower: list[int] = []
        self.upper: list[int] = []
        self._choices: list[NodeChoices] = []
        # No budget can unfold a run with more delegations than this.
        self._most = min(delegations or 0, 2**40)
        prior = self._number_beliefs(np.array([prior_of(hypotheses).weights], dtype=object))
        self._number(prior, np.array([first.view.start]), np.array([self._most]))

    def __len__(self) -> int:
        return len(self.upper)

    def is_open(self) -> Mask:
        """The nodes that are not expanded, and whose regret is not known to be 0."""
        return (self.is_expanded.all() == 0) & (self._can_lose.all() == 1)

    def choices(self) -> NodeChoices:
        self._choices[:] = [NodeChoices.joined(self._choices)]
        return self._choices[0]

    def exact_costs(self) -> Rationals:
        """The cost of each choice, with no rounding."""
        choices, gaps = self.choices(), np.column_stack([model.gaps for model in self.models])
        weights = self._weights(self._nodes[0][choices.nodes])
        return (weights * gaps[choices.kinds]).sum(axis=1) / weights.sum(axis=1)

    def expand(self, numbers: Indices) -> NodeChoices:
        """Find the choices of these nodes, and the nodes that they lead to."""
        beliefs, states, left = (column[numbers] for column in self._nodes)
        self.is_expanded[numbers] = 1
        positions, starts = gather(self._first_kinds, states)
        kinds, owners = self._kinds[positions], owners_of(starts)
        spent = self._model.delegates[kinds] & self._is_limited
        allowed = spent <= left[owners]
        kinds, owners, left = kinds[allowed], owners[allowed], (left[owners] - spent)[allowed]
        weights = self._weights(beliefs)[owners]
        totals = weights.sum(axis=1)
        costs = (weights * self._gaps[kinds]).sum(axis=1) // totals
        moves, starts = gather(self._first_moves, kinds)
        branches = owners_of(starts)
        posteriors = weights[branches] * self._likelihoods[moves]
        sums = posteriors.sum(axis=1)
        kept = np.flatnonzero(sums)
        moves, branches, sums = moves[kept], branches[kept], sums[kept]
        after, informative = beliefs[owners[branches]], np.flatnonzero(self._is_informative[moves])
        after[informative] = self._number_beliefs(posteriors[kept[informative]])
        scales = totals * self._scales[kinds]
        self._choices.append(
            NodeChoices(
                nodes=numbers[owners],
                kinds=kinds,
                costs=costs,
                scales=scales,
                lengths=np.bincount(branches, minlength=len(kinds)),
                moves=moves,
                targets=self._number(after, self._targets[moves], left[branches]),
                weights=sums,
                float_costs=as_floats(costs, self.unit),
                chances=ratios(sums, scales[branches]),
            )
        )
        # Each weight of a posterior is multiplied, summed and reduced.
        per_weight = 3 * INTEGER + int(totals.max()).bit_length()
        self._work.add(BATCH + per_weight * len(posteriors) * (len(self.models) + 1))
        return self._choices[-1]

    def adopt(self, lower: Integers, upper: Integers) -> None:
        """Take these proved bounds for the nodes, and carry them over to the leaves near them."""
        beliefs, states, left = (column.all() for column in self._nodes)
        places, expanded = self._places(states, left), np.flatnonzero(self.is_expanded.all())
        different, positions = spread_over(places[expanded], len(self.models))
        nodes = expanded[positions]
        weights = self._weights(beliefs[nodes.ravel()]).reshape(*nodes.shape, -1)
        self._anchors = Anchors(different, nodes, weights, lower[nodes], upper[nodes], self.unit)
        leaves = np.flatnonzero(self.is_open())
        for some in np.array_split(leaves, len(leaves) // _LEAVES_AT_ONCE + 1):
            ends = lower[some], upper[some]
            self._tighten(some, self._weights(beliefs[some]), places[some], *ends)
            lower[some], upper[some] = ends
        self.lower, self.upper, everyone = lower.tolist(), upper.tolist(), np.arange(len(self))
        self.float_lower[everyone] = as_floats(lower, self.unit)
        self.float_upper[everyone] = as_floats(upper, self.unit)

    def _tighten(
        self, nodes: Indices, weights: Integers, places: Indices, lower: Integers, upper: Integers
    ) -> None:
        if self._anchors:
            improved, anchors = self._anchors.tighten(weights, places, lower, upper)
            self.anchor[nodes[improved]] = anchors
            self._work.add(2 * INTEGER * len(nodes) * (len(self.models) + 1))

    def _places(self, states: Indices, left: Indices) -> Indices:
        return (self._most - left) * self._model.matrix.width + states

    def _join_moves(self) -> None:
        """Number the moves that any hypothesis allows, with their whole-number likelihoods."""
        rows, states = len(self._model.view.matrix), self._model.matrix.width
        own = [(m.matrix.rows * rows + m.rows) * states + m.matrix.columns for m in self.models]
        self.move_keys = keys = np.unique(np.concatenate(own))
        kinds, self._targets = keys // (rows * states), keys % states
        self._first_moves = starts_of(np.bincount(kinds))
        self._scales = np.lcm.reduce([m.matrix.scales.astype(object) for m in self.models])
        self._likelihoods = np.zeros((len(keys), len(own)), dtype=object)
        for k, matrix in enumerate(model.matrix for model in self.models):
            factors = (self._scales // matrix.scales)[matrix.rows]
            self._likelihoods[np.searchsorted(keys, own[k]), k] = matrix.weights * factors
        self._is_informative = (self._likelihoods != self._likelihoods[:, :1]).any(axis=1)

    def _weights(self, beliefs: Indices) -> Integers:
        rows = [self._beliefs[number] for number in beliefs.tolist()]
        return np.array(rows, dtype=object).reshape(len(rows), len(self.models))

    def _number_beliefs(self, weights: Integers) -> Indices:
        lowest = weights // np.gcd.reduce(weights, axis=1, keepdims=True, initial=0)
        numbers = []
        for belief in map(tuple, lowest.tolist()):
            numbers.append(self._belief_numbers.setdefault(belief, len(self._beliefs)))
            if numbers[-1] == len(self._beliefs):
                self._beliefs.append(belief)
        return np.array(numbers, dtype=np.int64)

    def _number(self, beliefs: Indices, states: Indices, left: Indices) -> Indices:
        places = self._places(states, left)
        numbers, new = self._numbering.add(places.astype(object) << 32 | beliefs)
        for column, part in zip(self._nodes, (beliefs, states, left)):
            column.extend(part[new])
        weights = self._weights(beliefs[new])
        policies, upper = self.fixed.regrets(weights, states[new])
        self.fixed_policy.extend(policies)
        for column in (self.best_choice, self.anchor):
            column.extend(np.full(len(new), -1))
        lower = np.zeros(len(new), dtype=object)
        self._tighten(numbers[new], weights, places[new], lower, upper)
        self.lower += lower.tolist()
        self.upper += upper.tolist()
        self.float_lower.extend(as_floats(lower, self.unit))
        self.float_upper.extend(as_floats(upper, self.unit))
        self._can_lose.extend(upper.astype(bool))
        self.is_expanded.extend(np.zeros(len(new)))
        return numbers
