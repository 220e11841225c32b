"""Policy iteration in machine floats. Its result is only a proposal, for exact tests to judge."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, eye_array

from drlexact.exact.linear.inverses import Unstable, factorize
from drlexact.exact.linear.transient_floats import Solver, transient_solver
from drlexact.exact.matrix import owners_of
from drlexact.exact.rationals import Floats, Indices, Mask

# The least 1−γ at which floats still resolve the bias, which is that much smaller than the gain.
NEAREST_TO_ONE = 1e-9
LONGEST_RUN = 1e11  # Floats cannot evaluate a policy that takes more steps than this to stop.
_SWEEPS = 40  # Together these cost about as much as two factorizations.
_FIRST_SWEEPS = 5  # Where runs end, factors are often cheap, so the sweeps start few and double.
_IDLE_SWEEPS = 6  # After this many sweeps without a switch, the policy is evaluated.


class FloatProcess:
    """A decision process in floats, in which the total of the rewards is to be maximised.

    Args:
        moves: The probabilities of the next states, a row for each action. A row sums to 1, or is
            empty and ends the run.
        first_rows: State s has the rows from `first_rows[s]` up to `first_rows[s + 1]`.
        one_minus_gamma: With 0 there is no discount, and a policy must surely end its runs.
    """

    def __init__(self, moves: csr_array, first_rows: Indices, one_minus_gamma: float = 0) -> None:
        self.moves = moves * (1 - one_minus_gamma) if one_minus_gamma else moves
        self._firsts, self._owners = first_rows[:-1], owners_of(first_rows)
        self._one_minus_gamma = one_minus_gamma
        # A smaller relative improvement is taken for rounding. Discounted values are refined, so
        # they have more digits.
        self._noise = 1e-14 if one_minus_gamma else 2e-13
        self._latest: tuple[Indices, Solver] | None = None

    def greedy(self, rewards: Floats, values: Floats) -> Indices:
        """The first best row of each state, if `values` follow."""
        scores = rewards + self.moves @ values
        is_best = scores == np.maximum.reduceat(scores, self._firsts)[self._owners]
        rows = np.where(is_best, np.arange(len(scores)), len(scores))
        return np.minimum.reduceat(rows, self._firsts)

    def evaluate(self, rewards: Floats, policy: Indices) -> Floats:
        """The policy's total from each state. Raises `Unstable` if floats cannot find it."""
        if self._latest is None or (self._latest[0] != policy).any():
            factorized = self._discounted if self._one_minus_gamma else self._undiscounted
            self._latest = None  # Two factorizations at once would double the memory.
            self._latest = policy, factorized(self.moves[policy])
        return self._latest[1](rewards[policy])

    def iterate(self, rewards: Floats, policy: Indices) -> Iterator[tuple[Indices, Floats]]:
        """`policy` and then ever better ones, each with its values. A reward of −∞ forbids a row.

        Raises `Unstable` at a policy that floats cannot evaluate.
        """
        seen, sweeps = set(), _SWEEPS if self._one_minus_gamma else _FIRST_SWEEPS
        while (key := hash(policy.tobytes())) not in seen:  # Rounding can lead round in a circle.
            seen.add(key)
            values = self.evaluate(rewards, policy)
            yield policy, values
            policy = self._improved(rewards, policy, values.copy(), sweeps)
            sweeps = min(2 * sweeps, _SWEEPS)

    def exceeds(self, scores: Floats, others: Floats) -> Mask:
        """Where the scores are higher by more than rounding explains."""
        return scores > others + self._noise * np.abs(others)

    def _improved(self, rewards: Floats, policy: Indices, values: Floats, sweeps: int) -> Indices:
        """Value iteration from the policy's `values`. A state takes a row only when that raises its
        value, so a policy that surely ends still does, unless a cycle earns something."""
        better, idle_sweeps = policy.copy(), 0
        bars = values + self._noise * np.abs(values)
        for _ in range(sweeps):
            scores = self.moves @ values
            scores += rewards
            rows = np.flatnonzero(scores > bars.take(self._owners))
            states, rising = self._owners[rows], scores[rows]
            np.maximum.at(values, states, rising)
            risen = values[states]
            bars[states] = risen + self._noise * np.abs(risen)
            switches = (rising == risen) & self.exceeds(rising, scores[better[states]])
            better[states[switches]] = rows[switches]
            idle_sweeps = 0 if switches.any() else idle_sweeps + 1
            if not len(rows) or idle_sweeps > _IDLE_SWEEPS:
                break
        return better

    def _discounted(self, moves: csr_array) -> Solver:
        size, sources = moves.shape[0], owners_of(moves.indptr)
        system = eye_array(size, format="csr") - moves
        is_regular = self._one_minus_gamma >= NEAREST_TO_ONE  # The discount is margin enough.
        factors = factorize(system, margin=0) if is_regular else factorize(system)
        ending = np.where(np.diff(moves.indptr), self._one_minus_gamma, 1)

        def solve(rewards: Floats) -> Floats:
            values = factors.solve(rewards)
            # Written as differences, the residual keeps the digits that 1 − γ would cancel.
            changes = moves.data * (values[moves.indices] - values[sources])
            values += factors.solve(rewards - ending * values + np.bincount(sources, changes, size))
            if not np.isfinite(values).all():
                raise Unstable
            return values

        return solve

    @staticmethod
    def _undiscounted(moves: csr_array) -> Solver:
        solve = transient_solver(moves)
        steps = solve(np.ones(moves.shape[0]))
        if not 0 < steps.min() <= steps.max() < LONGEST_RUN:
            raise Unstable
        return solve
