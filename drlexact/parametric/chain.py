"""A Markov reward chain whose numbers are rational functions of one parameter.

Its graph is the same throughout the range. So the terms y₀, y₁, … of the series of V near γ = 1
are rational functions with no pole there. In powers of (1−γ)/γ, they solve the equations
of Miller and Veinott (1969):

    (I − P)y₀ = 0,    (I − P)y₁ = r − y₀,    (I − P)yₖ = −yₖ₋₁.

y₀ is the gain, and y₁ is the bias.
"""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from flint import fmpz_poly

from drlexact.exact.digraph import Digraph
from drlexact.exact.polynomial.lu import PolynomialLU
from drlexact.exact.polynomial.rational_functions import (
    RationalFunction,
    over_one_denominator,
    reduced_together,
    weighted_sum,
)

ZERO, ONE = RationalFunction.constant(0), RationalFunction.constant(1)
Gain = TypeVar("Gain")  # A function, or a name for one that has not been found.
Functions = list[RationalFunction]
Terms = list[tuple[fmpz_poly, RationalFunction]]  # Of a sum: each a weight and a function.


class FunctionRow(NamedTuple):
    """One action: it leads to state t with probability `weights[t] / scale`, which is never 0."""

    weights: Mapping[int, fmpz_poly]
    scale: fmpz_poly
    reward: RationalFunction

    @classmethod
    def certain(cls, target: int, reward: RationalFunction) -> "FunctionRow":
        """The action that always leads to `target`."""
        return cls({target: ONE.top}, ONE.top, reward)

    @classmethod
    def mixture(cls, parts: Sequence[tuple[RationalFunction, "FunctionRow"]]) -> "FunctionRow":
        """The action that takes each of these with its probability."""
        if len(parts) == 1:
            return parts[0][1]
        shares = [RationalFunction(chance.top, chance.bottom * row.scale) for chance, row in parts]
        factors, scale = over_one_denominator(shares)
        weights = summed_weights(
            (target, factor * weight)
            for factor, (_, row) in zip(factors, parts)
            for target, weight in row.weights.items()
        )
        return cls(weights, scale, sum((chance * row.reward for chance, row in parts), ZERO))

    def at(self, point: Fraction) -> "FunctionRow":
        """The same action, with constants for its values at `point`."""
        chances = (RationalFunction(weight, self.scale)(point) for weight in self.weights.values())
        tops, scale = over_one_denominator(list(map(RationalFunction.constant, chances)))
        return FunctionRow(
            dict(zip(self.weights, tops)), scale, RationalFunction.constant(self.reward(point))
        )

    def merged(self, blocks: Sequence[int]) -> "FunctionRow":
        """The same action, in which each next state stands for its block."""
        moves = ((blocks[target], weight) for target, weight in self.weights.items())
        return self._replace(weights=summed_weights(moves))

    def terms(self, values: Functions) -> Terms:
        """The terms of the expected next value, times `scale`."""
        return [(weight, values[target]) for target, weight in self.weights.items()]


def summed_weights(moves: Iterable[tuple[int, fmpz_poly]]) -> dict[int, fmpz_poly]:
    """The total weight of each next state."""
    weights: dict[int, fmpz_poly] = {}
    for target, weight in moves:
        weights[target] = weights[target] + weight if target in weights else weight
    return weights


def graph_of(rows: Sequence[FunctionRow]) -> Digraph:
    sources = np.repeat(np.arange(len(rows)), [len(row.weights) for row in rows])
    targets = np.fromiter((target for row in rows for target in row.weights), np.int64)
    return Digraph(sources, targets, len(rows))


class _Component:
    """Strongly connected states, and the equations (I − P)y = b on them.

    In a closed one, the equations are (I − P)u + g = b, where g is the long-run mean of b, and u is
    0 in the first state. So g takes that state's place among the unknowns.
    """

    def __init__(self, rows: Sequence[FunctionRow], states: list[int], is_closed: bool) -> None:
        self.states, self.is_closed = states, is_closed
        self.rows = [rows[state] for state in states]
        self.last = 0 if is_closed else None  # The unknown that must be eliminated last.

    def matrix(self) -> list[dict[int, fmpz_poly]]:
        index, matrix = {state: k for k, state in enumerate(self.states)}, []
        for position, row in enumerate(self.rows):
            entries = {index[t]: -weight for t, weight in row.weights.items() if t in index}
            entries[position] = entries.get(position, ZERO.top) + row.scale
            matrix.append(entries | {0: row.scale} if self.is_closed else entries)
        return matrix

    @cached_property
    def _factors(self) -> PolynomialLU:
        return PolynomialLU(self.matrix(), self.last)

    def solve(self, scaled_sides: Functions) -> Functions:
        """The unknowns, given b with each entry times its row's scale."""
        if not any(scaled_sides):
            return [ZERO] * len(self.states)
        if len(self.states) == 1:  # This is most of a model that has few cycles.
            (side,) = scaled_sides
            return reduced_together([side.top], side.bottom * self.matrix()[0][0])
        tops, bottom = over_one_denominator(scaled_sides)
        return reduced_together(self._factors.solve(tops), bottom * self._factors.determinant)

    def fill_in(self, values: Functions, sources: Sequence[Terms]) -> None:
        """Solve for these transient states, which are 0 in `values`, given those they lead to."""
        sides = [weighted_sum(row.terms(values) + own) for row, own in zip(self.rows, sources)]
        for state, value in zip(self.states, self.solve(sides)):
            values[state] = value

    def evident_gain(self, gains: Sequence[Gain]) -> Gain | RationalFunction | None:
        """The gain, if it takes no solving: the only reward here, or the only gain of the exits."""
        first: Gain | RationalFunction
        if self.is_closed:
            first, *others = (row.reward for row in self.rows)
            return first if all(reward == first for reward in others) else None
        exits = {target for row in self.rows for target in row.weights}.difference(self.states)
        first = gains[exits.pop()]
        return first if all(gains[target] == first for target in exits) else None


class FunctionChain:
    """The values of a chain with one row for each state, each found on first use."""

    def __init__(self, rows: Sequence[FunctionRow]) -> None:
        self.rows, self.graph = rows, graph_of(rows)
        closed = self.graph.closed()
        self.components = [
            _Component(rows, states.tolist(), closed[states[0]])
            for states in self.graph.component_nodes()
        ]
        self._terms: list[Functions] = []
        # On the closed components, the next term less its value in the component's first state.
        self._relative = [ZERO] * len(rows)

    def term(self, order: int) -> Functions:
        """y of this order, for each state."""
        while len(self._terms) <= order:
            self._terms.append(self._next_term())
        return self._terms[order]

    def _next_term(self) -> Functions:
        order, values = len(self._terms), [ZERO] * len(self.rows)
        for component in self.components:
            if not order and (gain := component.evident_gain(values)) is not None:
                for state in component.states:
                    values[state] = gain
            elif component.is_closed:
                self._settle(component, order, values)
            else:
                pairs = zip(component.states, component.rows)
                component.fill_in(values, [self.source(row, state, order) for state, row in pairs])
        return values

    def source(self, row: FunctionRow, state: int, order: int) -> Terms:
        """The terms of the right-hand side of this order, times the row's scale."""
        if not order:
            return []
        earlier = (-row.scale, self._terms[order - 1][state])
        return [earlier, (row.scale, row.reward)] if order == 1 else [earlier]

    def _settle(self, component: _Component, order: int, values: Functions) -> None:
        """The equations of the next order have a solution for just one constant in this term."""
        pairs = list(zip(component.states, component.rows))
        mean, *relative = component.solve(
            [
                weighted_sum([(row.scale, -self._relative[state] if order else row.reward)])
                for state, row in pairs
            ]
        )
        known = [self._relative[state] for state in component.states]
        (constant, *tops), bottom = over_one_denominator([mean, *known])
        settled = reduced_together([constant + top for top in tops], bottom)
        for state, value, following in zip(component.states, settled, [ZERO, *relative]):
            values[state], self._relative[state] = value, following

    def transient_total(self, amounts: Mapping[int, RationalFunction]) -> Functions:
        """The expected sum of these amounts, by state, over all visits to transient states."""
        values = [ZERO] * len(self.rows)
        for component in self.components:
            if not component.is_closed:
                pairs = zip(component.states, component.rows)
                component.fill_in(values, [[(row.scale, amounts.get(s, ZERO))] for s, row in pairs])
        return values
