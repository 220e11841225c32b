"""How likely a Markov chain is to enter a set of states, and how often it visits each state."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq, mpz

from drlexact.errors import LimitError, Option
from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Digits, widened
from drlexact.exact.linear.estimates import estimates
from drlexact.exact.linear.systems import System, TooLong
from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.rationals import (
    ONE,
    ZERO,
    Indices,
    Mask,
    Rationals,
    bit_length,
    filled,
    narrowed,
    objects,
    over_common_denominator,
)
from drlexact.progress import announce

# Each step adds digits, so work grows with the square of the horizon. The limit is about a minute.
MAX_WORD_PRODUCTS = 3 * 10**10
# Python's overhead for one product, counted in products of machine words.
_WORDS_PER_OPERATION = 100
_NEAR_BITS = 128

Near = Any  # An mpq, or an `Enclosure` of it.


def states_between(matrix: Matrix, start: int, targets: Mask) -> Indices:
    """The states on some path from `start` to a target, the targets included."""
    graph = Digraph.of(matrix)
    leads_there = graph.reversed().reachable(np.flatnonzero(targets))
    return np.flatnonzero(graph.reachable(np.array([start])) & leads_there)


def expected_visits(matrix: Matrix, start: int, states: Indices) -> Rationals:
    """The expected number of visits to each of `states`, which the chain must leave for good.

    They must include every state on the way from `start` to one of them.
    """
    return _visits(matrix, np.where(states == start, ONE, ZERO), states)


def visits_from(matrix: Matrix, source: Rationals) -> Rationals:
    """The expected visits to each state of a chain that starts as in `source`, and whose rows may
    sum to less than 1. A state that leads to no such row gets 0."""
    graph, visits = Digraph.of(matrix), filled(len(matrix))
    leaks = np.flatnonzero(segment_sums(matrix.weights, matrix.starts) < matrix.scales)
    is_passed = graph.reachable(np.flatnonzero(source)) & graph.reversed().reachable(leaks)
    if len(states := np.flatnonzero(is_passed)):
        visits[states] = _visits(matrix, source[states], states)
    return visits


def _visits(
    matrix: Matrix, source: Rationals, states: Indices, only_short: bool = False
) -> Rationals:
    """The solution of x(I − P) = source."""
    plain = matrix.on(states).identity_minus()
    scaled = System(_transposed(plain)).solve(source, only_short=only_short)
    return scaled * plain.scales.astype(object)


def _transposed(matrix: Matrix) -> Matrix:
    """Each row has its own denominator. With unknowns that are divided by those, the transposed
    system is one of integers."""
    ones = np.ones(len(matrix), dtype=np.int64)
    return Matrix.from_entries(matrix.columns, matrix.rows, matrix.weights, ones, len(matrix))


class NearVisits(NamedTuple):
    """Expected visits. The true ones differ from each of the `values` by at most `share` of it."""

    values: Rationals
    share: mpq

    def total(self, amounts: Rationals) -> Near:
        """The expected sum of the amounts, one for each visit."""
        if not self.share:
            return (self.values * amounts).sum()
        if not amounts.any():
            return ZERO
        # Amounts can be long too, and are rounded by less than the same share.
        with gmpy2.context(precision=_NEAR_BITS + 2):
            rounded = objects(mpq(mpfr(amount)) for amount in amounts)
        terms = self.values * rounded
        return widened(terms.sum(), 3 * self.share * np.abs(terms).sum())


def near_visits(matrix: Matrix, start: int, states: Indices) -> NearVisits:
    """`expected_visits`: exactly if they are short, and otherwise to far more digits than show."""
    source = np.where(states == start, ONE, ZERO)
    with suppress(TooLong):
        return NearVisits(_visits(matrix, source, states, only_short=True), ZERO)
    plain, share = _with_even_scales(matrix.on(states).identity_minus()), mpq(1, 2**_NEAR_BITS)
    for scaled, error in estimates(_transposed(plain), source):
        if error <= share * scaled.min():
            return NearVisits(scaled * plain.scales, share)
    return NearVisits(_visits(matrix, source, states), ZERO)


def _with_even_scales(matrix: Matrix) -> Matrix:
    """The same numbers over denominators of one length, so that floats see unknowns of one size."""
    longest = bit_length(matrix.scales)
    factors = objects(1 << longest - scale.bit_length() for scale in matrix.scales.tolist())
    weights = narrowed(matrix.weights * factors[matrix.rows])
    return replace(matrix, weights=weights, scales=matrix.scales * factors)


def escape_probability(
    matrix: Matrix, start: int, escapes: Rationals, *, exactly: bool = True
) -> Near:
    """The probability of ever escaping `matrix`. `escapes` is 1 minus the sum of each row.

    Unless it is wanted `exactly`, a very long one is an enclosure."""
    states = states_between(matrix, start, escapes != 0)
    if not len(states):
        return ZERO
    if len(states) == Digraph.of(matrix).reachable(np.array([start])).sum():
        return ONE  # Wherever the chain goes, it can still escape.
    if not exactly:
        found = near_visits(matrix, start, states).total(escapes[states])
        is_beyond_one = isinstance(found, Digits) and found.upper > 1
        return replace(found, upper=Fraction(1)) if is_beyond_one else found
    chances = System(matrix.on(states).identity_minus()).solve(escapes[states])
    return chances[np.searchsorted(states, start)]


def hitting_probability(
    matrix: Matrix, start: int, targets: Mask, horizon: int | None, *, exactly: bool = True
) -> Near:
    """The probability of being in a target at some time; with a `horizon`, by that step."""
    if targets[start]:
        return ONE
    leaving = matrix.where(~targets[matrix.rows])
    inside = leaving.where(~targets[leaving.columns])
    entering = leaving.where(targets[leaving.columns]) @ filled(len(matrix), ONE)
    if horizon is None:
        return escape_probability(inside, start, entering, exactly=exactly)
    states = states_between(inside, start, entering != 0)
    if not len(states):
        return ZERO
    position = int(np.searchsorted(states, start))
    return _escape_within(inside.on(states), position, entering[states], horizon)


def _escape_within(matrix: Matrix, start: int, escapes: Rationals, horizon: int) -> mpq:
    """The probability of escaping in time. It is kept over a power of the rows' common
    denominator, so that no step needs a gcd."""
    if _is_acyclic(matrix):
        horizon = min(horizon, len(matrix))
    scales = objects(map(mpz, matrix.scales.tolist()))
    factors, common = over_common_denominator(ONE / scales)
    _require_affordable(matrix, common, horizon)
    multipliers, first_step = objects(factors), objects(map(mpz, escapes * scales))
    numerators, denominator = filled(len(matrix), mpz(0)), mpz(1)
    for step in range(horizon):
        announce(f"step {step + 1:,} of {horizon:,}")
        numerators = (matrix.weighted_sums(numerators) + first_step * denominator) * multipliers
        denominator *= common
    return mpq(numerators[start], denominator)


def _is_acyclic(matrix: Matrix) -> bool:
    graph = Digraph.of(matrix)
    return bool((graph.components[graph.sources] != graph.components[graph.targets]).all())


def _require_affordable(matrix: Matrix, common: mpz, horizon: int) -> None:
    words, weight_words = (bits / 64 for bits in (common.bit_length(), bit_length(matrix.weights)))
    products = len(matrix.columns) * (1 + weight_words) + len(matrix) * (1 + words)
    overhead = _WORDS_PER_OPERATION * (len(matrix.columns) + len(matrix) + 100)
    # The positive root of overhead·H + products·words·H²/2 = MAX_WORD_PRODUCTS.
    growth = products * words
    most = int(
        2 * MAX_WORD_PRODUCTS / (overhead + (overhead**2 + 2 * growth * MAX_WORD_PRODUCTS) ** 0.5)
    )
    if horizon > most:
        raise LimitError(
            "for this model and policy ",
            Option("horizon"),
            f" is limited to {most:,} steps; without it, the answer is for all time",
        )
