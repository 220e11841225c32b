"""The policy that is best for a weighted sum of a cost and a value.

This is policy iteration with the two amounts kept apart. The weights that prove an edge of a front
are as long as the values themselves, so they never enter a linear system: they only combine the
advantages, most of whose signs a rounded sum already proves. Ties go to the lesser cost, or else
the greater value, so each optimum is a corner of the front.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import NamedTuple

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.pooled import Pooled, product
from drlexact.exact.rationals import ONE, ZERO, Floats, Indices, Mask, magnitude, objects
from drlexact.graph.components import heading_rows
from drlexact.model.view import RowView
from drlexact.solver.advantages import SCREEN_BITS, Advantages, advantages
from drlexact.solver.chain import Chain, RoughChain
from drlexact.solver.improvement import spread, switched
from drlexact.solver.iteration import PolicyTest, iterate
from drlexact.solver.proposals.discounted import propose
from drlexact.solver.proposals.policy_iteration import NEAREST_TO_ONE, FloatProcess
from drlexact.solver.proposals.total import improve_total, propose_total

_FLOAT_ROUNDS = 40
_KEPT_POLICIES = 3  # The two ends of an edge, and a corner between them.
# An advantage adds six numbers, each rounded by less than 2 units, and is then rounded itself.
_ROUNDING_UNITS = 13


class Weights(NamedTuple):
    """What a unit of cost and a unit of value count for: at most 0, and at least 0."""

    cost: mpq
    value: mpq

    def score(self, point: "Corner") -> mpq:
        return self.cost * point.cost + self.value * point.value


LEAST_COST, MOST_VALUE = Weights(-ONE, ZERO), Weights(ZERO, ONE)


class Corner(NamedTuple):
    """A deterministic policy, its cost and value from the start, and weights that it is best at."""

    cost: mpq
    value: mpq
    policy: Indices
    weights: Weights


class Unbounded(Exception):
    """The weighted total has no bound, as repeating the cycle of these rows raises it.

    `cost` and `value` are the cycle's averages for one step.
    """

    def __init__(self, rows: Indices, cost: mpq, value: mpq) -> None:
        self.rows, self.cost, self.value = rows, cost, value


class WeightedProblem:
    """A model whose rows each have a cost and a value. The view's own rewards are not used.

    With `has_end`, the last state is absorbing and free, and every state can surely reach it. The
    amounts are then totals, over the policies that do. Otherwise they are long-run averages.
    """

    def __init__(self, view: RowView, costs: Pooled, values: Pooled, *, has_end: bool) -> None:
        self.view, self.amounts, self.has_end = view, (costs.trimmed(), values.trimmed()), has_end
        self._evaluated = lru_cache(_KEPT_POLICIES)(
            lambda policy: _Candidate(self, np.frombuffer(policy, dtype=np.int64))
        )

    def best(self, weights: Weights, near: Indices | None = None) -> Corner:
        """The proved optimum, sought from the policy `near`. May raise `Unbounded`."""

        def evaluate(policy: Indices) -> _Candidate:
            return self._evaluated(policy.tobytes())

        start = evaluate(self._improved_in_floats(weights, near))
        estimate, goal = partial(_Proposal, self), "weighing the cost against the value"
        best, _ = iterate(start, evaluate, estimate, lambda tested: tested.test(weights), goal)
        order = int(self.has_end)
        cost, value = (chain.pooled_term(order).at(self.view.start) for chain in best.chains)
        return Corner(cost, value, best.policy, weights)

    def guess(self, weights: Weights, near: Indices | None = None) -> Corner:
        """About the same as `best`, in floats. May raise `Unstable`."""
        policy = self._improved_in_floats(weights, near)
        cost, value = (
            mpq(self._process.evaluate(rewards, policy)[self.view.start]) * unit
            for rewards, unit in zip(self._float_amounts, self._units)
        )
        return Corner(cost, value, policy, weights)

    @cached_property
    def is_end(self) -> Mask:
        return np.arange(len(self.view.states)) == len(self.view.states) - 1

    def cycling_states(self, policy: Indices) -> Mask:
        """The states in which the policy stays for ever, if it should end instead."""
        return Digraph.of(self.view.matrix.take(policy)).closed() & ~self.is_end & self.has_end

    @np.errstate(all="ignore")
    def _improved_in_floats(self, weights: Weights, near: Indices | None) -> Indices:
        factors = Pooled.of(objects(weight * unit for weight, unit in zip(weights, self._units)))
        rewards = factors.proportions() @ self._float_amounts
        policy = first = self._first_policy if near is None else near
        with suppress(Unstable):
            for better, _ in islice(self._process.iterate(rewards, first), _FLOAT_ROUNDS):
                policy = better
        return first if self.cycling_states(policy).any() else policy

    @cached_property
    def _first_policy(self) -> Indices:
        """One that ends quickly, so that floats can evaluate it; or else one that earns much."""
        view = self.view
        if not self.has_end:
            return propose(view.with_same_rows(row_rewards=self.amounts[1].expanded()))
        steps = np.where(self.is_end[view.row_states], ZERO, -ONE)
        quickest = propose_total(view.with_same_rows(row_rewards=steps))
        if quickest is not None and not self.cycling_states(quickest).any():
            return quickest
        rows, end = np.arange(len(view.matrix)), np.flatnonzero(self.is_end)
        return np.append(heading_rows(view.matrix, view.row_states, rows, end)[:-1], rows[-1])

    @cached_property
    def _process(self) -> FloatProcess:
        view = self.view
        if not self.has_end:
            return FloatProcess(view.matrix.floats, view.first_rows, NEAREST_TO_ONE)
        moves = view.matrix.where(~self.is_end[view.row_states[view.matrix.rows]])
        return FloatProcess(moves.floats, view.first_rows)

    @cached_property
    def _units(self) -> list[mpq]:
        """What 1 stands for in the floats' totals of the cost, and of the value."""
        share = ONE if self.has_end else mpq(NEAREST_TO_ONE)
        return [mpq(2) ** magnitude(amounts.values) * share for amounts in self.amounts]

    @cached_property
    def _float_amounts(self) -> Floats:
        return np.array([amounts.proportions() for amounts in self.amounts])


class _Term(NamedTuple):
    """One amount's part in an advantage: E[values] − values[its state] + earned."""

    values: Pooled  # by state
    earned: Pooled  # by row


class _Candidate:
    """A policy under exact test. If the problem has an end, the policy surely reaches it."""

    _chain_type = Chain

    def __init__(self, problem: WeightedProblem, policy: Indices) -> None:
        self._problem, self._view, self.policy = problem, problem.view, policy
        matrix = problem.view.matrix.take(policy)
        self.chains = [self._chain_type(matrix, amounts[policy]) for amounts in problem.amounts]

    def test(self, weights: Weights) -> PolicyTest:
        """Compare gains and then biases, each by the weights and then by the rule for ties."""
        rows = np.setdiff1d(np.arange(len(self._view.matrix)), self.policy, assume_unique=True)
        for order in (1,) if self._problem.has_end else (0, 1):
            terms = self._terms(order)
            for direction in (weights, LEAST_COST if weights.value else MOST_VALUE):
                test = Advantages(rows, self._sizes(rows, terms, direction))
                if (test.sizes > 0).any():
                    return PolicyTest(self._improved(test), test, rows[:0])
                rows = test.tied
        return PolicyTest(None, test, rows[:0])

    def refined(self, better: Indices, test: Advantages) -> None:
        """None: weighted values seldom repeat, so exact rounds are costly."""

    def accelerated(self, seeds: Indices) -> None:
        """None: `_improved` already carries an improvement further."""

    def _terms(self, order: int) -> list[_Term]:
        view, gains = self._view, [chain.pooled_term(0) for chain in self.chains]
        if not order:
            return [_Term(gain, Pooled.constant(len(view.matrix))) for gain in gains]
        return [
            _Term(chain.pooled_anchored_term(1), amounts - gain[view.row_states])
            for chain, amounts, gain in zip(self.chains, self._problem.amounts, gains)
        ]

    def _sizes(self, rows: Indices, terms: list[_Term], weights: Weights) -> Floats:
        """The weighted advantages: right in sign, and near enough in size to rank them."""
        sizes = _rounded_advantages(self._view, rows, terms, weights, SCREEN_BITS)
        if (is_open := np.abs(sizes) <= _ROUNDING_UNITS).any():
            sizes[is_open] = _exact_signs(self._view, rows[is_open], terms, weights)
        return sizes

    def _improved(self, test: Advantages) -> Indices | None:
        """A strictly better policy fails to end only if a cycle of it raises the weighted total."""
        problem, view = self._problem, self._view
        better = (switched if problem.has_end else spread)(view, self.policy, test)
        assert better is not None
        if len(cycling := np.flatnonzero(problem.cycling_states(better))):
            states = Digraph.of(view.matrix.take(better)).reachable(cycling[:1])
            rows = better[states]
            moves = view.matrix.take(rows).restricted(np.flatnonzero(states))
            cost, value = (Chain(moves, own[rows]).pooled_term(0).at(0) for own in problem.amounts)
            raise Unbounded(rows, cost, value)
        return better


class _Proposal(_Candidate):
    """A policy under test in wide floats. Its findings only suggest a policy."""

    _chain_type = RoughChain

    def _sizes(self, rows: Indices, terms: list[_Term], weights: Weights) -> Floats:
        bits = min(gmpy2.get_context().precision // 2, 1000)  # Floats end at 2¹⁰²⁴.
        sizes = _rounded_advantages(self._view, rows, terms, weights, bits)
        return np.where(np.abs(sizes) <= _ROUNDING_UNITS, 0, sizes)

    def _improved(self, test: Advantages) -> Indices | None:
        """The total of the advantages is what a policy gains over this one. However small that is
        beside the values, machine floats can maximise it."""
        problem, view = self._problem, self._view
        if not problem.has_end:
            return spread(view, self.policy, test)
        rewards = np.full(len(view.matrix), -np.inf)
        rewards[test.rows], rewards[self.policy] = test.sizes / test.sizes.max(), 0
        better = improve_total(view, self.policy, problem.is_end, rewards)
        if better is None or (better == self.policy).all():
            better = switched(view, self.policy, test)
        return None if better is None or problem.cycling_states(better).any() else better


def _rounded_advantages(
    view: RowView, rows: Indices, terms: list[_Term], weights: Weights, bits: int
) -> Floats:
    """The weighted advantages, in a unit that is about 2^−`bits` of the largest number in them."""
    parts = [(weight, term) for weight, term in zip(weights, terms) if weight]
    largest = max(
        magnitude(objects([weight])) + magnitude(np.concatenate([own.values for own in term]))
        for weight, term in parts
    )
    factors = [mpq(mpfr(weight * mpq(2) ** (bits - largest), 2 * bits)) for weight, _ in parts]

    def in_units(vector_of: Callable[[_Term], Pooled]) -> np.ndarray:
        vectors = (vector_of(term) for _, term in parts)
        return np.sum([_floors(vector, factor) for vector, factor in zip(vectors, factors)], axis=0)

    values, earned = in_units(lambda term: term.values), in_units(lambda term: term.earned[rows])
    matrix = view.matrix.take(rows)
    expected = matrix.weighted_sums(values) // matrix.scales
    return (expected - values[view.row_states[rows]] + earned).astype(float)


def _floors(vector: Pooled, factor: mpq) -> np.ndarray:
    up, down = factor.as_integer_ratio()
    floors = (value.numerator * up // (value.denominator * down) for value in vector.values)
    return objects(floors)[vector.codes]


def _exact_signs(view: RowView, rows: Indices, terms: list[_Term], weights: Weights) -> Floats:
    """The long weights are needed only where the cost and the value disagree about a row."""
    signs = np.zeros((2, len(rows)))
    for own, weight, (values, earned) in zip(signs, weights, terms):
        if weight:
            own[:] = np.sign(advantages(view, rows, values, earned[rows]).sizes) * gmpy2.sign(
                weight
            )
    agreed, is_disputed = np.sign(signs.sum(axis=0)), signs.prod(axis=0) < 0
    disputed = rows[is_disputed]
    matrix, sums = view.matrix.take(disputed), Pooled.constant(len(disputed))
    for weight, (values, earned) in zip(weights, terms if len(disputed) else ()):
        gaps = product(matrix, values) - values[view.row_states[disputed]] + earned[disputed]
        sums += gaps * weight
    agreed[is_disputed] = [gmpy2.sign(total) for total in sums]
    return agreed
