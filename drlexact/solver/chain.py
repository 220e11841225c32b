"""The value of a Markov reward chain: at one γ, and as a series in β = 1 − γ.

Write V = c₀ + c₁β + c₂β² + …, where c₀ is the gain and c₁ the bias. Comparing powers in
V = βr + (1−β)PV gives

    (I−P)c₀ = 0,    (I−P)cₖ = r − (c₀ + … + cₖ₋₁).

Each equation fixes its term up to a constant on each recurrent class, and the next equation is
solvable for just one choice of those constants.
"""

import math
from collections.abc import Iterator
from threading import RLock

import gmpy2
import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph, ends_of
from drlexact.exact.linear.estimates import Approximation, estimates
from drlexact.exact.linear.systems import LONG_BITS, RoughSystem, System, TooLong
from drlexact.exact.linear.transient import TransientSystem
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled, coarsened, product
from drlexact.exact.rationals import ONE, ZERO, Indices, Mask, Rationals, magnitude, objects
from drlexact.exact.sharing import read_only, shared_property
from drlexact.solver.recurrence import RecurrentClasses, Solver

_GUESS_BITS = 384


class Chain:
    """A Markov reward chain, whose values are computed on first use. Threads can share one.

    `harmonic` is a vector h with Ph = h, if one is known. Where it agrees with the gain on the
    recurrent states it is the gain, and no equation has to be solved for the others.
    """

    def __init__(
        self, matrix: Matrix, rewards: Rationals | Pooled, harmonic: Pooled | None = None
    ) -> None:
        self.matrix, self.graph, self._harmonic = matrix, Digraph.of(matrix), harmonic
        self.pooled_rewards = rewards if isinstance(rewards, Pooled) else Pooled.of(rewards)
        closed = self.graph.closed()
        self.recurrent = read_only(np.flatnonzero(closed))
        self.transient = read_only(np.flatnonzero(~closed))
        self._lock, self._only_short = RLock(), False
        self._long_orders: set[int] = set()
        self._terms: list[Pooled] = []
        self._sums: list[Pooled] = []
        self._anchored: dict[int, Pooled] = {}
        self._expanded: dict[int, Rationals] = {}

    @shared_property
    def rewards(self) -> Rationals:
        return self.pooled_rewards.expanded()

    def term(self, order: int) -> Rationals:
        """cₖ for every state."""
        with self._lock:
            if order not in self._expanded:
                self._expanded[order] = read_only(self.pooled_term(order).expanded())
            return self._expanded[order]

    def pooled_term(self, order: int) -> Pooled:
        """cₖ, in which equal entries have equal codes."""
        with self._lock:
            while (k := len(self._terms)) <= order:
                self._terms.append(self._extended(k, self._classes.term(k)) if k else self._gain())
            return self._terms[order]

    def sum_below(self, order: int) -> Pooled:
        """c₀ + … + cₖ₋₁, for k ≥ 1."""
        with self._lock:
            while (k := len(self._sums)) < order:
                term = self.pooled_term(k)
                self._sums.append(self._sums[-1] + term if k else term)
            return self._sums[order - 1]

    def anchored_term(self, order: int) -> Rationals:
        """The solution of the equation for cₖ, k ≥ 1, that is 0 at the first state of each
        recurrent class. It is far cheaper than cₖ."""
        return read_only(self.pooled_anchored_term(order).expanded())

    def pooled_anchored_term(self, order: int) -> Pooled:
        if not len(self._varied):
            return self.pooled_term(order)
        with self._lock:
            if order not in self._anchored:
                self._anchored[order] = self._extended(order, self._classes.anchored_term(order))
            return self._anchored[order]

    def comparable_term(self, order: int) -> Pooled:
        """cₖ, k ≥ 1, up to one constant that is the same for every state."""
        return self.pooled_anchored_term(order) if self._is_one_class else self.pooled_term(order)

    def is_long(self, order: int) -> bool:
        """Whether the transient states have very long fractions in the gain, or in a later
        `comparable_term`. If they do not, this computes the term."""
        with self._lock:
            if order in self._long_orders:
                return True
            self._only_short = True
            try:
                self.comparable_term(order) if order else self.pooled_term(0)
            except TooLong:
                self._long_orders.add(order)
            finally:
                self._only_short = False
            return order in self._long_orders

    def near_gains(self) -> Approximation:
        """The gain: exactly if it is short, and otherwise to far more digits than show."""
        labels = self.graph.components[self._varied]
        bits = [math.log2(scale) for scale in self.matrix.scales[self._varied].tolist()]
        if np.bincount(labels, bits).max(initial=0) > LONG_BITS:
            on_varied, error = self._estimated_class_gains()
        elif self.is_long(0):
            on_varied, error = self._classes.term(0), ZERO
        else:
            return Approximation(self.term(0), ZERO)
        gains = self._on_classes(self.pooled_rewards, on_varied).expanded()
        if not len(self.transient):
            return Approximation(gains, error)
        system = self.matrix.on(self.transient).identity_minus()
        for found in estimates(system, self._exits @ gains[self.recurrent]):
            gains[self.transient] = found.values
            return Approximation(gains, error + found.error)
        return Approximation(self.term(0), ZERO)

    def _estimated_class_gains(self) -> Approximation:
        """For any h, the gain of a class is a mean of r + Ph − h."""
        matrix, rewards = self.matrix.on(self._varied), self.rewards[self._varied]
        with gmpy2.context(precision=_GUESS_BITS):
            rough = RoughChain(matrix, rewards)
            gains, bias = rough.term(0), rough.anchored_term(1)
        return Approximation(gains, np.abs(rewards + matrix @ bias - bias - gains).max())

    def estimated_biases(self) -> Iterator[Approximation]:
        """Ever closer estimates of `comparable_term(1)`."""
        classes, is_anchored = self._classes, self._is_one_class and len(self._varied)
        on_varied = classes.anchored_term(1) if is_anchored else classes.term(1)
        term = self._on_classes(Pooled.constant(len(self.matrix)), on_varied)
        system, values = self.matrix.on(self.transient).identity_minus(), term.expanded()
        for found in estimates(system, self._remainder(1, term).expanded()):
            values[self.transient] = found.values
            yield Approximation(values.copy(), found.error)

    def guessed_term(self, order: int, exact: Indices, *, anchored: bool) -> Pooled:
        """cₖ or the `anchored_term`, k ≥ 1. If it is long, it is sure to be right only on the
        `exact` states, which the chain must never leave."""

        def term_of(chain: Chain) -> Pooled:
            return chain.pooled_anchored_term(order) if anchored else chain.pooled_term(order)

        if not self.is_long(1):
            return term_of(self)
        with gmpy2.context(precision=_GUESS_BITS):
            rough = RoughChain(self.matrix, self.pooled_rewards, self.pooled_term(0))
            values = term_of(rough).expanded()
        guess = coarsened(values, mpq(2) ** (magnitude(values) - _GUESS_BITS * 3 // 4))
        return guess.replaced(exact, term_of(self.restricted(exact))) if len(exact) else guess

    def discounted(self, gamma: mpq) -> Rationals:
        """V at one γ < 1."""
        if not gamma:
            return self.pooled_rewards.expanded()
        values = self._on_classes(self.pooled_rewards, self._classes.discounted(gamma))
        if len(self.transient):
            earned = self.pooled_rewards[self.transient] * (1 - gamma)
            source = product(self._exits, values[self.recurrent]) * gamma + earned
            system = self._transient_system(self.transient, gamma)
            values = values.replaced(self.transient, system.solve(source))
        return values.expanded()

    def restricted(self, states: Indices) -> "Chain":
        """The chain on a set of states that it never leaves."""
        gain = self.pooled_term(0)[states]
        return type(self)(self.matrix.on(states), self.pooled_rewards[states], gain)

    def _gain(self) -> Pooled:
        gain = self._on_classes(self.pooled_rewards, self._classes.term(0))
        on_classes = gain[self.recurrent].merged()
        if len(on_classes.values) == 1:
            return Pooled.constant(len(self.matrix), on_classes.at(0))
        if self._harmonic and not (self._harmonic[self.recurrent] - on_classes).nonzero().any():
            return self._harmonic
        # Only the states that can reach classes of different gains need an equation solved.
        backward, sources = self.graph.reversed(), self.graph.sources
        gain = gain.replaced(self.recurrent, on_classes)[ends_of(backward.parents(self.recurrent))]
        is_mixed = backward.reachable(
            sources[gain.codes[sources] != gain.codes[self.graph.targets]]
        )
        if len(mixed := np.flatnonzero(is_mixed)):
            is_all = len(mixed) == len(self.transient)
            system = self._transients if is_all else self._transient_system(mixed)
            rows = self.matrix.take(mixed)
            source = product(rows.where(~is_mixed[rows.columns]), gain)
            gain = gain.replaced(mixed, system.solve(source, only_short=self._only_short))
        return gain.merged()

    def _extended(self, order: int, on_varied: Rationals) -> Pooled:
        """The solution of the equation for cₖ, k ≥ 1, with these values on the varied classes."""
        term = self._on_classes(Pooled.constant(len(self.matrix)), on_varied)
        if len(self.transient):
            remainder = self._remainder(order, term)
            solution = self._transients.solve(remainder, only_short=self._only_short)
            term = term.replaced(self.transient, solution)
        return term.merged()

    def _remainder(self, order: int, term: Pooled) -> Pooled:
        """The right-hand side for cₖ on the transient states, given its values on the others."""
        remainder = self.pooled_rewards[self.transient] - self.sum_below(order)[self.transient]
        if len(self._varied):
            remainder += product(self._exits, term[self.recurrent])
        return remainder

    @shared_property
    def _is_one_class(self) -> bool:
        labels = self.graph.components[self.recurrent]
        return bool(labels.min() == labels.max())

    def _on_classes(self, on_others: Pooled, on_varied: Rationals) -> Pooled:
        return on_others.replaced(self._varied, Pooled(on_varied, np.arange(len(on_varied))))

    @shared_property
    def _varied(self) -> Indices:
        """The states of the classes in which rewards differ. On the others, V is the reward."""
        labels = self.graph.components[self.recurrent]
        codes = self.pooled_rewards.codes[self.recurrent]
        some_code = np.empty(len(self.matrix), dtype=np.int64)
        some_code[labels] = codes
        is_varied: Mask = np.zeros(len(self.matrix), dtype=bool)
        is_varied[labels[codes != some_code[labels]]] = True
        return self.recurrent[is_varied[labels]]

    @shared_property
    def _classes(self) -> RecurrentClasses:
        states = self._varied
        rewards, labels = self.pooled_rewards[states].expanded(), self.graph.components[states]
        return RecurrentClasses(self.matrix.on(states), rewards, labels, self._class_system)

    @shared_property
    def _exits(self) -> Matrix:
        return self.matrix.take(self.transient).restricted(self.recurrent)

    @shared_property
    def _transients(self) -> "TransientSystem | _RoundedTransients":
        return self._transient_system(self.transient)

    def _class_system(self, matrix: Matrix) -> Solver:
        return System(matrix)

    def _transient_system(
        self, states: Indices, gamma: mpq = ONE
    ) -> "TransientSystem | _RoundedTransients":
        """The `states` must be whole components."""
        moves = self.matrix.on(states)
        moves = moves if gamma == 1 else moves.times(gamma)
        return TransientSystem(moves, self.graph.components[states])


class RoughChain(Chain):
    """A chain whose equations are solved only to gmpy2's current precision. Its values are
    fractions near the true ones, and are good for proposals only."""

    def _class_system(self, matrix: Matrix) -> Solver:
        return _Rounded(matrix)

    def _transient_system(self, states: Indices, gamma: mpq = ONE) -> "_RoundedTransients":
        return _RoundedTransients(self.matrix.on(states).identity_minus(gamma))


class _Rounded:
    def __init__(self, matrix: Matrix) -> None:
        self._system = RoughSystem(matrix)

    def solve(self, right: Rationals) -> Rationals:
        return objects(map(mpq, self._system.solve(right)))


class _RoundedTransients:
    def __init__(self, matrix: Matrix) -> None:
        self._system = _Rounded(matrix)

    def solve(self, right: Pooled, *, only_short: bool = False) -> Pooled:
        return Pooled(self._system.solve(right.expanded()), np.arange(len(right)))
