"""Whether a policy is optimal as γ → 1, and if not, a better one (Veinott 1969).

In the terms cₖ of `chain`, the coefficient of (1−γ)ᵏ in Q − V for an action a in state s is
Pₐc₀ − c₀(s) for k = 0. If all before it vanish, the next is

    R(s,a) + Pₐcₖ − cₖ(s) − (c₀ + … + cₖ₋₁)(s).

An action whose first non-zero coefficient is positive improves the policy. If there is none, the
policy is Blackwell optimal, and A* holds the actions whose coefficients all vanish.
"""

from functools import cached_property
from typing import NamedTuple

import gmpy2
import numpy as np
from gmpy2 import mpq

from drlexact.exact.pooled import Pooled, coarsened
from drlexact.exact.rationals import Indices, Mask
from drlexact.graph.components import end_components
from drlexact.model.view import RowView
from drlexact.progress import announce
from drlexact.solver.advantages import Advantages, advantages, rough_advantages, sure_advantages
from drlexact.solver.chain import Chain, RoughChain
from drlexact.solver.improvement import propagated, spread, switched
from drlexact.solver.iteration import TIED, PolicyTest
from drlexact.solver.proposals.total import improve_total
from drlexact.solver.stopping import Gains
from drlexact.solver.ties import TieSearch

STATES_PER_VALUE = 8  # With this many states for each different value, exact rounds are cheap.


class _Region(NamedTuple):
    """States that the policy never leaves, and its chain on them."""

    states: Indices
    chain: Chain

    def narrowed(self, states: Indices) -> "_Region":
        """To these states, unless solving the smaller chain anew would cost more than it saves."""
        if 2 * len(states) > len(self.states):
            return self
        return _Region(states, self.chain.restricted(np.searchsorted(self.states, states)))

    def widened(self, values: Pooled, size: int) -> Pooled:
        """`values` as a vector over all states, with arbitrary entries outside the region."""
        codes = np.zeros(size, dtype=np.int64)
        codes[self.states] = values.codes
        return Pooled(values.values, codes)


class Candidate:
    """A policy under exact test: one row of the model for each state.

    If the optimal `gains` are known, a policy that keeps them is spared their equations and tests.
    """

    _chain_type, _advantages = Chain, staticmethod(advantages)
    _is_exact = True

    def __init__(self, view: RowView, policy: Indices, gains: Gains | None = None) -> None:
        self.view, self.policy, self._rewards = view, policy, Pooled(*view.reward_levels)
        self._gains = gains if gains and gains.safe_rows[policy].all() else None
        harmonic = self._gains.values if self._gains else None
        self.chain = self._chain_type(view.matrix.take(policy), self._rewards[policy], harmonic)
        self._whole, self._most_values = _Region(np.arange(len(policy)), self.chain), 0

    def test_gain(self) -> PolicyTest:
        """Whether any policy has a higher gain in some state."""
        finding = self._finding(self._gain_test, 0)
        if finding.better is not None or not len(self._gain_test.tied):
            return finding
        # A class with a higher gain keeps the present gain at each step, and somewhere earns more.
        view, gain = self.view, self.chain.pooled_term(0)
        least_above = np.searchsorted(self._rewards.values, gain.values, "right")
        earns_more = self._rewards.codes >= least_above[gain.codes][view.row_states]
        if not len(rows := self._recurring_rivals(self._gain_test.tied, earns_more)):
            return finding
        region = self._whole.narrowed(self._reached_by(rows))
        test = self._test(rows, 1, region, region.chain.pooled_anchored_term(1))
        return finding._replace(better=spread(view, self.policy, test), test=test, order=1)

    def test_bias(self) -> PolicyTest:
        """Whether any policy has a higher gain, or the same gain and a higher bias."""
        finding = self._finding(self._gain_test, 0)
        if finding.better is not None:
            return finding
        bias = self.chain.pooled_term(1)
        test = self._test(self._gain_test.tied, 1, self._whole, bias)
        finding = self._finding(test, 1, finding)
        if finding.better is not None:
            return finding
        # A policy of tied rows has the present bias minus its long-run average under that policy.
        is_negative = (bias.values < 0)[bias.codes][self.view.row_states]
        if not len(rows := self._recurring_rivals(test.tied, is_negative)):
            return finding
        region = self._whole.narrowed(self._reached_by(rows))
        test = self._test(rows, 2, region, region.chain.pooled_term(2))
        return finding._replace(better=spread(self.view, self.policy, test), test=test, order=2)

    def test_blackwell(self) -> PolicyTest:
        """Whether the policy is Blackwell optimal."""
        finding = self._finding(self._gain_test, 0)
        if finding.better is not None:
            return finding
        rows, region, order = self._gain_test.tied, self._whole, 0
        search = TieSearch(self.view, self.policy)
        rows = rows[~search.are_identical(rows)]
        if len(rows) and self._is_exact:
            region = region.narrowed(self._reached_by(rows))
            if region.chain.is_long(1):
                finding, rows = self._screened(finding, rows, region, search)
                if finding.better is not None:
                    return finding
        while len(rows):
            order += 1
            announce(f"comparing {len(rows):,} tied actions at order {order}")
            region = region.narrowed(self._reached_by(rows))
            term = region.chain.comparable_term(order)
            test = self._test(rows, order, region, term)
            finding = self._finding(test, order, finding)
            if finding.better is not None or not self._is_exact:
                break
            rows = search.unproved(test, region.states, region.chain, term)
        return finding

    def _screened(
        self, finding: PolicyTest, rows: Indices, region: _Region, search: TieSearch
    ) -> tuple[PolicyTest, Indices]:
        """The test at order 1 on estimates of the bias, and the rows that it leaves open."""
        view, size = self.view, len(self.policy)
        for biases, error in region.chain.estimated_biases():
            values = region.widened(Pooled.regathered(biases), size)
            test = sure_advantages(view, rows, values, error, *self._extras(rows, 1, region))
            finding.losing_orders[test.losing] = 1
            if (better := switched(view, self.policy, test)) is not None:
                return PolicyTest(better, test, finding.losing_orders, 1), rows
            if len(rows := test.tied):
                hints = coarsened(biases, error).codes
                rows = search.not_plainly_tied(rows, region.states, region.chain, hints)
            if not len(rows):
                break
        return finding, rows

    def refined(self, better: Indices, test: Advantages) -> Indices | None:
        """Maximise the total of the advantages in floats, if exact rounds are cheap.

        That total is what a policy gains over this one. However small it is beside the values,
        floats see it to their full precision.
        """
        if STATES_PER_VALUE * self._most_values > len(self.policy):
            return None
        rewards, is_stop = np.full(len(self.view.matrix), -np.inf), self.chain.graph.closed()
        rewards[test.rows], rewards[self.policy] = test.sizes / test.sizes.max(), 0
        refined = improve_total(self.view, self.policy, is_stop, rewards)
        return better if refined is None else np.where(is_stop, better, refined)

    def accelerated(self, seeds: Indices) -> Indices | None:
        """None: only exact improvements are sure to make progress."""
        return None

    def _finding(
        self, test: Advantages, order: int, earlier: PolicyTest | None = None
    ) -> PolicyTest:
        orders = np.full(len(self.view.matrix), TIED) if earlier is None else earlier.losing_orders
        orders[test.losing] = order
        return PolicyTest(spread(self.view, self.policy, test), test, orders, order)

    @cached_property
    def _gain_test(self) -> Advantages:
        is_rival = np.ones(len(self.view.matrix), dtype=bool)
        is_rival[self.policy] = False
        rows, gain = np.flatnonzero(is_rival), self.chain.pooled_term(0)
        self._most_values = max(self._most_values, len(gain.values))
        if self._gains and _equal(gain, self._gains.values):
            return Advantages(rows, np.where(self._gains.safe_rows[rows], 0.0, -1.0))
        return self._advantages(self.view, rows, gain)

    def _recurring_rivals(self, tied: Indices, is_wanted: Mask) -> Indices:
        """The `tied` rows that could share a recurrent class with a wanted row, under a policy
        of tied rows. Such a class has one gain, and lies in an end component."""
        view = self.view
        is_allowed = np.zeros(len(view.matrix), dtype=bool)
        is_allowed[tied] = is_allowed[self.policy] = True
        if not len(tied) or not (is_wanted & is_allowed).any():
            return tied[:0]
        gain = self.chain.pooled_term(0)
        if len(gain.values) > 1 and self._is_exact:
            matrix = view.matrix
            own = gain.codes[view.row_states][matrix.rows]
            is_allowed[matrix.rows[gain.codes[matrix.columns] != own]] = False
        allowed = np.flatnonzero(is_allowed)
        rows, _ = end_components(view.matrix, view.row_states, allowed, is_wanted, roughly=True)
        return rows[rows != self.policy[view.row_states[rows]]]

    def _reached_by(self, rows: Indices) -> Indices:
        is_root = np.zeros(len(self.policy), dtype=bool)
        is_root[self.view.row_states[rows]] = is_root[self.view.matrix.take(rows).columns] = True
        return np.flatnonzero(self.chain.graph.reachable(np.flatnonzero(is_root)))

    def _test(self, rows: Indices, order: int, region: _Region, term: Pooled) -> Advantages:
        """The coefficient of (1−γ)^order in Q − V, for rows whose lower coefficients vanish."""
        self._most_values = max(self._most_values, len(term.values))
        values = region.widened(term, len(self.policy))
        return self._advantages(self.view, rows, values, *self._extras(rows, order, region))

    def _extras(self, rows: Indices, order: int, region: _Region) -> tuple[Pooled, Pooled]:
        """What the coefficient has beside the term of its order: R − (c₀ + … + cₖ₋₁)."""
        lower_terms = region.widened(region.chain.sum_below(order), len(self.policy))
        return self._rewards[rows], lower_terms[self.view.row_states[rows]] * -1


class Proposal(Candidate):
    """A policy under test in wide floats. Its findings prove nothing, and only suggest a policy."""

    _chain_type, _advantages = RoughChain, staticmethod(rough_advantages)
    _is_exact = False

    def accelerated(self, seeds: Indices) -> Indices:
        """Improve at a γ so near to 1 that it nearly always ranks policies as the limit does."""
        one_minus_gamma = mpq(1, 2 ** (gmpy2.get_context().precision // 2))
        gamma = 1 - one_minus_gamma
        values = self.chain.discounted(gamma)
        noise = np.abs(values).max() * one_minus_gamma * gmpy2.sqrt(one_minus_gamma)
        return propagated(self.view, self.policy, values, gmpy2.mpfr(gamma), seeds, noise)


def _equal(left: Pooled, right: Pooled) -> bool:
    return left is right or not (left - right).nonzero().any()
