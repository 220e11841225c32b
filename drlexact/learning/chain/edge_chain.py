"""A Markov chain as a list of edges, whose probabilities are products of a few shared ratios."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul
from typing import NamedTuple

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, ratios
from drlexact.exact.rationals import Floats, Indices, Integers, Mask, narrowed


class Factor(NamedTuple):
    """Edge k has the factor `tops[codes[k]] / bottoms[codes[k]]`, which is at most 1."""

    codes: Indices
    tops: Integers  # as objects
    bottoms: Integers


@dataclass(frozen=True, eq=False)
class EdgeChain:
    """Edge k leads from `sources[k]` to `targets[k]`. The chain starts at node 0.

    The probabilities at a node may add up to less than 1, as they do with a discount.
    """

    size: int
    sources: Indices
    targets: Indices
    factors: tuple[Factor, ...]

    def take(self, edges: Mask | Indices) -> "EdgeChain":
        factors = tuple(factor._replace(codes=factor.codes[edges]) for factor in self.factors)
        return EdgeChain(self.size, self.sources[edges], self.targets[edges], factors)

    def compacted(self) -> tuple["EdgeChain", Indices]:
        """The chain without the nodes that no edge touches, and the new number of each node."""
        is_used = np.zeros(self.size, dtype=bool)
        is_used[self.sources] = is_used[self.targets] = is_used[0] = True
        numbers, size = np.cumsum(is_used) - 1, int(is_used.sum())
        return EdgeChain(size, numbers[self.sources], numbers[self.targets], self.factors), numbers

    def times(self, factor: Factor) -> "EdgeChain":
        return EdgeChain(self.size, self.sources, self.targets, (*self.factors, factor))

    @cached_property
    def graph(self) -> Digraph:
        return Digraph(self.sources, self.targets, self.size)

    def leading_to(self, nodes: Indices) -> Mask:
        """The nodes from which one of `nodes` can be reached."""
        marked = np.bincount(nodes, minlength=self.size)
        return self.graph.reversed().reachable(np.flatnonzero(marked))

    @cached_property
    def chances(self) -> Floats:
        """The probability of each edge, for proposals only."""
        return reduce(mul, (ratios(tops, bottoms)[codes] for codes, tops, bottoms in self.factors))

    def rounded_chances(self, bits: int) -> Integers:
        """Each probability times 2^`bits`, too low by less than twice the number of factors."""
        # Few edges have a combination of factors of their own, so each is multiplied out once.
        products, which = np.array([1 << bits], dtype=object), np.zeros(len(self.sources), np.int64)
        for codes, tops, bottoms in sorted(self.factors, key=lambda factor: len(factor.tops)):
            pairs, which = np.unique(which * len(tops) + codes, return_inverse=True)
            before, own = np.divmod(pairs, len(tops))
            products = products[before] * tops[own] // bottoms[own]
        return products[which]

    def exact_rows(self, columns: Indices, width: int) -> Matrix:
        """The exact matrix with a row for each node, in which edge k adds to `columns[k]`."""
        tops = reduce(mul, (factor.tops[factor.codes] for factor in self.factors))
        bottoms = reduce(mul, (factor.bottoms[factor.codes] for factor in self.factors))
        scales = np.ones(self.size, dtype=object)
        np.lcm.at(scales, self.sources, bottoms)
        weights = narrowed(tops * (scales[self.sources] // bottoms))
        return Matrix.from_entries(self.sources, columns, weights, narrowed(scales), width)
