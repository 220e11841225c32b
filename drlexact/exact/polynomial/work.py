"""The work of a job on rational functions, counted from a graph before the job is begun.

The unit is one machine word of a polynomial. The count depends on the model alone, so every machine
refuses the same jobs.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from drlexact.errors import LimitError
from drlexact.exact.digraph import Digraph
from drlexact.exact.rationals import Floats, Indices

MAX_WORDS = 10**10
MAX_MEMORY = 3 * 2**30  # in bytes
_WORD_BITS, _WORD_BYTES = 64, 8
_OBJECT_WORDS = 16  # Even a constant is an object that must be made.
_KEPT_SHARE = 1 / 4  # An earlier policy keeps only its values, and none of the differences Q − V.


@dataclass
class Work:
    """The words that are computed for one policy, and those of them that are held at once.

    Attributes:
        bits: How many bits each degree adds to the coefficients of a polynomial.
        base_bits: How many they have besides.
    """

    bits: float
    base_bits: int = 0
    computed: float = 0
    held: float = 0

    def compute(self, degree: float, count: int = 1) -> None:
        """Count polynomials of this degree that are soon dropped."""
        self.computed += count * (_OBJECT_WORDS + self._words(degree))

    def hold(self, degrees: Floats) -> None:
        """Count a polynomial that is kept for each of these degrees."""
        words = sum(map(self._words, degrees.tolist()))
        self.computed += _OBJECT_WORDS * len(degrees) + words
        self.held += words

    def _words(self, degree: float) -> float:
        return degree * (1 + (degree * self.bits + self.base_bits) / _WORD_BITS)

    def _memory(self, policies: int) -> float:
        return _WORD_BYTES * self.held * max(1, policies * _KEPT_SHARE)

    def fits(self, policies: int = 1) -> bool:
        """Whether this much work for each of so many policies is within the limits."""
        return self.computed * policies <= MAX_WORDS and self._memory(policies) <= MAX_MEMORY

    def require(self, job: str, instead: str, policies: int = 1) -> None:
        """Refuse a job that is past the limits, and say what can be had `instead`."""
        if self.fits(policies):
            return
        if (memory := self._memory(policies)) > MAX_MEMORY:
            need = f"{memory / 2**30:,.1f} GiB, past the limit of {MAX_MEMORY / 2**30:.0f} GiB"
        else:
            words = self.computed * policies
            need = f"{words:.1e} words of polynomials, past the limit of {MAX_WORDS:.0e}"
        raise LimitError(f"{job} of this model would take about {need}; ", instead)


def reached_degrees(graph: Digraph, own: Indices, divisor: Callable[[int], Hashable]) -> Floats:
    """About the degree of each state's value, if each state adds `own` to it.

    That is at least the sum along the longest path, and at least the sum over the different
    denominators that can be reached. Each larger component has its own. A single state has the one
    that `divisor` names, if any.
    """
    successors: list[list[int]] = [[] for _ in range(graph.size)]
    for source, target in zip(graph.sources.tolist(), graph.targets.tolist()):
        successors[source].append(target)
    # A denominator of degree d owns d bits, so the degree of a set of them is its count of bits.
    depths, reached = [0] * graph.size, [0] * graph.size
    kinds: dict[Hashable, int] = {None: 0}
    used_bits = 0
    for component in graph.component_nodes():
        states, degree = component.tolist(), int(own[component].sum())
        targets = {target for state in states for target in successors[state]}
        if (kind := divisor(states[0]) if len(states) == 1 else (states[0],)) not in kinds:
            kinds[kind] = ((1 << degree) - 1) << used_bits
            used_bits += degree
        bits = reduce(or_, map(reached.__getitem__, targets), kinds[kind])
        depth = degree + max(map(depths.__getitem__, targets))
        for state in states:
            depths[state], reached[state] = depth, bits
    return np.maximum(depths, [bits.bit_count() for bits in reached]).astype(float)
