"""How often each node is visited: floats propose the numbers, and integers prove the error.

Let y be any vector, W the matrix of probabilities, and r = start + y·W − y. Every expected total
x = c + W·x then has start·x = y·c + r·x exactly. So once r is computed in integers, a bound on x
turns y·c into an enclosure, however y was found. What floats miss is solved for again.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq
from scipy.sparse import csc_array

from drlexact.exact.linear.elimination import Elimination, TooMuchFill
from drlexact.exact.rationals import Floats, Indices, Integers, Mask, objects
from drlexact.learning.chain.bellman import as_floats
from drlexact.learning.chain.edge_chain import EdgeChain
from drlexact.learning.chain.float_system import FINEST, FloatSystem
from drlexact.learning.chain.work import BATCH, INTEGER, RECORD, Budget

_WIDE_SIZE, _WIDE_UPDATES = 60_000, 10**6  # the limits of an elimination in wide floats
_SPARE_BITS = 100


class Flows(NamedTuple):
    """Expected numbers, as integers. Together they are off by at most `error`.

    Attributes:
        edges: How often each edge is taken.
        arrivals: How often each node is entered.
    """

    edges: Integers
    arrivals: Integers
    error: int


def summed(positions: Indices, values: Integers, size: int) -> Integers:
    """The sum of the values at each position below `size`."""
    sums = np.zeros(size, dtype=object)
    np.add.at(sums, positions, values)
    return sums


class Visits:
    """The chain until it first leaves the nodes `inner`, which it must do for certain.

    Attributes:
        unit: The integer that stands for 1. It is far finer than `accuracy`.
    """

    def __init__(self, chain: EdgeChain, inner: Mask, accuracy: mpq, work: Budget) -> None:
        self._chain, self._work, self._nodes = chain, work, np.flatnonzero(inner)
        self._bits = int(1 / accuracy).bit_length() + _SPARE_BITS
        self.unit = 1 << self._bits
        self._allowed = int(accuracy * self.unit)
        self._is_inside = inner[chain.sources] & inner[chain.targets]
        numbers, size = np.cumsum(inner) - 1, len(self._nodes)
        self._ends = (
            numbers[chain.targets[self._is_inside]],
            numbers[chain.sources[self._is_inside]],
        )
        moves = csc_array((chain.chances[self._is_inside], self._ends), shape=(size, size))
        self._system = FloatSystem(moves, work)
        work.add(BATCH + INTEGER * len(chain.sources))

    def guessed_arrivals(self) -> Floats:
        """How often each node is entered from the start, without a proof."""
        tolerance = self._allowed / self.unit
        if tolerance < FINEST and not self._system.is_direct:
            return as_floats(self.from_start.arrivals, self.unit)
        chain, visits = self._chain, np.zeros(self._chain.size)
        visits[self._nodes] = np.maximum(self._system.solve((self._nodes == 0) * 1.0, tolerance), 0)
        arrivals = np.bincount(chain.targets, visits[chain.sources] * chain.chances, chain.size)
        return arrivals + (np.arange(chain.size) == 0)

    @cached_property
    def from_start(self) -> Flows:
        start = np.zeros(self._chain.size, dtype=object)
        start[0] = self.unit
        return self.flows(start)

    def flows(self, start: Integers) -> Flows:
        """The flows when `start` says how much enters the chain at each node."""
        visits, residual = np.zeros(self._chain.size, dtype=object), start[self._nodes]
        best = Flows(np.zeros(len(self._chain.sources), dtype=object), start, residual.sum())
        for correction in self._corrections():
            while best.error > self._allowed:
                trial = visits.copy()
                trial[self._nodes] = np.maximum(visits[self._nodes] + correction(residual), 0)
                found, missed = self._checked(start, trial)
                is_quick = found.error * 1000 < best.error
                if found.error < best.error:
                    best, visits, residual = found, trial, missed
                if not is_quick:
                    break
            if best.error <= self._allowed:
                break
        return best

    def lifetime(self) -> mpq | None:
        """A proved bound on the expected number of steps from any node, if floats find one."""
        chain, steps = self._chain, np.zeros(self._chain.size, dtype=object)
        ones = np.ones(len(self._nodes))
        steps[self._nodes] = _integers(np.maximum(self._system.solve(ones, 0.1, "T"), 0), 32)
        highest = self._chances + 2 * len(chain.factors)
        onward = summed(chain.sources, highest * steps[chain.targets], chain.size)
        self._work.add(INTEGER * len(chain.sources))
        fall = (steps * self.unit - onward)[self._nodes].min(initial=self.unit << 32)
        return mpq(steps.max() * self.unit, fall) if fall > 0 else None

    @cached_property
    def _chances(self) -> Integers:
        self._work.add(INTEGER * len(self._chain.sources))
        return self._chain.rounded_chances(self._bits)

    def _checked(self, start: Integers, visits: Integers) -> tuple[Flows, Integers]:
        """The flows that these visits give, and the residual at each inner node."""
        chain = self._chain
        self._work.add(BATCH + 2 * INTEGER * len(chain.sources))
        edges = visits[chain.sources] * self._chances >> self._bits
        arrivals = summed(chain.targets, edges, chain.size) + start
        residual = (arrivals - visits)[self._nodes]
        rounding = len(edges) * (2 * len(chain.factors) * visits.max() // self.unit + 2)
        return Flows(edges, arrivals, np.abs(residual).sum() + rounding), residual

    def _corrections(self) -> Iterator[Callable[[Integers], Integers]]:
        """Ways to solve for a residual: in machine floats, and in wide ones where those fail."""
        yield self._in_floats
        if len(self._nodes) <= _WIDE_SIZE and self._wide_factors:
            yield partial(self._in_wide_floats, self._wide_factors)

    @cached_property
    def _wide_factors(self) -> Elimination | None:
        self._work.add(8 * RECORD * len(self._ends[0]))
        with gmpy2.context(precision=self._bits), suppress(TooMuchFill):
            rows = [{node: mpfr(1)} for node in range(len(self._nodes))]
            for row, column, chance in zip(*self._ends, self._chances[self._is_inside]):
                rows[row][column] = rows[row].get(column, 0) - mpfr(chance) / self.unit
            return Elimination(rows, _WIDE_UPDATES)
        return None

    def _in_wide_floats(self, factors: Elimination, residual: Integers) -> Integers:
        with gmpy2.context(precision=self._bits):
            solution = factors.solve(list(map(mpfr, residual)))
        return objects(int(entry) if gmpy2.is_finite(entry) else 0 for entry in solution)

    def _in_floats(self, residual: Integers) -> Integers:
        scale = int(np.abs(residual).max()).bit_length()
        right = as_floats(residual, 1 << scale)
        # The error is the 1-norm of the residual, but the iteration bounds its 2-norm.
        tolerance = min(self._allowed, 1 << scale) / (1 << scale) / len(right) ** 0.5
        return _integers(self._system.solve(right, tolerance), scale)


def _integers(values: Floats, bits: int) -> Integers:
    """About `values` times 2^`bits`."""
    direct = min(bits, 500)
    scaled = objects(map(int, np.ldexp(values, direct).tolist()))
    return scaled if bits == direct else scaled << bits - direct
