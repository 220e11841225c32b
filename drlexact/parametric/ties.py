"""Proofs that an action ties with a policy at every γ, for all values of the parameter or for one.

Let d be the action's row minus the policy's. The two tie exactly when their rewards agree and
d·Pᵏ·r = 0 for every k below the number of states. Merging the states that behave alike for all
values makes that number smaller, and usually makes d itself 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from flint import fmpz_poly
from gmpy2 import mpq

from drlexact.exact.matrix import Matrix, starts_of
from drlexact.exact.polynomial.rational_functions import RationalFunction, over_one_denominator
from drlexact.exact.polynomial.signs import Place, vanishes
from drlexact.exact.rationals import objects
from drlexact.graph.lumping import Lumped
from drlexact.parametric.chain import ONE, ZERO, FunctionRow, graph_of


class TieTest:
    """Tests actions against the policy that has these rows."""

    def __init__(self, rows: Sequence[FunctionRow]) -> None:
        lumped = _lumped(rows)
        self._blocks = lumped.blocks.tolist()
        self._chain = [rows[state].merged(self._blocks) for state in lumped.members.tolist()]

    def ties(self, actions: Mapping[int, tuple[int, FunctionRow]], place: Place) -> set[int]:
        """The keys of those actions, each with its state, that tie with the policy at `place`."""
        tied, differences = set(), {}
        for key, (state, action) in actions.items():
            own, other = self._chain[self._blocks[state]], action.merged(self._blocks)
            if vanishes((own.reward - other.reward).top, place):
                difference = _difference(other, own)
                if all(vanishes(weight, place) for weight in difference.values()):
                    tied.add(key)
                else:
                    differences[key] = difference
        if differences:
            roots = np.array([block for own in differences.values() for block in own])
            reached = np.flatnonzero(graph_of(self._chain).reachable(roots)).tolist()
            for power in islice(self._powers(reached, place), len(reached)):
                differences = {
                    key: own
                    for key, own in differences.items()
                    if vanishes(_dot(own, power), place)
                }
                if not differences:
                    break
        return tied | differences.keys()

    def _powers(self, blocks: list[int], place: Place) -> Iterator[dict[int, fmpz_poly]]:
        """r, Pr, P²r, … on these blocks, each times a factor that is not 0 at `place`."""
        rows = [self._chain[block] for block in blocks]
        if not place.above and (point := place.point.fraction) is not None:
            rows = [row.at(point) for row in rows]  # Numbers stay far shorter than polynomials.
        factors = over_one_denominator([RationalFunction(ONE.top, row.scale) for row in rows])[0]
        power = dict(zip(blocks, over_one_denominator([row.reward for row in rows])[0]))
        while True:
            yield power
            power = {b: _dot(row.weights, power) * f for b, row, f in zip(blocks, rows, factors)}


def _difference(left: FunctionRow, right: FunctionRow) -> dict[int, fmpz_poly]:
    """The probabilities of `left` less those of `right`, times both scales."""
    weights = {block: weight * right.scale for block, weight in left.weights.items()}
    for block, weight in right.weights.items():
        weights[block] = weights.get(block, ZERO.top) - weight * left.scale
    return {block: weight for block, weight in weights.items() if not weight.is_zero()}


def _dot(weights: Mapping[int, fmpz_poly], values: Mapping[int, fmpz_poly]) -> fmpz_poly:
    return sum((weight * values[block] for block, weight in weights.items()), ZERO.top)


def _lumped(rows: Sequence[FunctionRow]) -> Lumped:
    """The states that behave alike for all values of the parameter.

    They are those that do so at one large enough value. Two rewards, or two sums of probabilities,
    are equal where a polynomial ad − bc is 0. The absolute coefficients of a, b, c and d each
    sum to at most `norm`, so by Cauchy's bound it has no root beyond 2·norm² + 1, unless it is 0.
    """
    parts = ((row.scale, *row.weights.values(), row.reward.top, row.reward.bottom) for row in rows)
    norm = max(sum(abs(term) for part in own for term in part.coeffs()) for own in parts)
    point = 2 * norm**2 + 2

    def value(top: fmpz_poly, bottom: fmpz_poly) -> mpq:
        return mpq(int(top(point)), int(bottom(point)))

    chances = objects(value(weight, row.scale) for row in rows for weight in row.weights.values())
    graph, starts = graph_of(rows), starts_of(np.array([len(row.weights) for row in rows]))
    matrix = Matrix.from_codes(starts, graph.targets, np.arange(len(chances)), chances, len(rows))
    return Lumped(matrix, objects(value(row.reward.top, row.reward.bottom) for row in rows))
