"""Proofs that an action ties with a policy at every γ, or that it does not.

Let d be the action's row minus the policy's. As V = (1−γ)·Σ γᵏPᵏr, the two tie exactly when their
rewards agree and d·Pᵏ·r = 0 for every k. By Cayley–Hamilton, the k below the number of states
decide that. Cheaper proofs are tried first.
"""

from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import Matrix, powers_of
from drlexact.exact.pooled import Pooled, alike_rows
from drlexact.exact.rationals import (
    ZERO,
    Indices,
    Integers,
    Mask,
    Rationals,
    grouped,
)
from drlexact.graph.lumping import Lumped
from drlexact.model.view import RowView
from drlexact.progress import announce
from drlexact.solver.advantages import Advantages
from drlexact.solver.chain import Chain

Sparse = dict[int, mpq]

LOCAL_WORK = 2000  # Following one difference may visit this many entries, and some spare ones.
LOCAL_FAILURES = 16  # After this many, the proof by powers is needed on most states anyway.
# On a chain with more states than this, the proof by powers waits for `_IDLE_ORDERS` orders at
# which no row drops out, as the series is then the cheaper way to refute a tie.
LARGE_CHAIN = 1000
_IDLE_ORDERS = 2
_FIRST_POWERS = 8  # This many powers are tried at once, as they may show a short recurrence.
_WORK_BITS = 256  # Arithmetic on a number this long costs about as much as the interpreter does.
_RANKED_POWERS = 512  # Past this many powers, a dense rank costs more than it is likely to save.


@dataclass(frozen=True)
class Ties:
    """Which differences d are proved to vanish, and the evidence.

    Attributes:
        vanishing: For each d, whether d·Pᵏ·r = 0 for every k.
        silent: Vectors that vanish, and whose span is closed under P. No two end at one state.
        recurrence: Numbers aₖ with Σ aₖPᵏr = 0 wherever the other d lead, if any were found.
    """

    vanishing: Mask
    silent: list[Sparse]
    recurrence: list[mpq]


def differences_from(view: RowView, policy: Indices, rows: Indices) -> Matrix:
    """Each of `rows` minus the policy's row in the same state."""
    return view.matrix.take(rows) - view.matrix.take(policy[view.row_states[rows]])


class TieSearch:
    """Takes the true ties out of the rows that are still tied, as the orders are tested."""

    def __init__(self, view: RowView, policy: Indices) -> None:
        self._view, self._policy = view, policy
        self._hints = np.zeros(len(policy), dtype=np.int64)  # Equal where all terms so far are.
        self._idle_orders, self._has_tried, self._is_done = 0, False, False

    def are_identical(self, rows: Indices) -> Mask:
        """Which rows have the reward and the next states of the policy's row."""
        return self._same_reward(rows) & differences_from(self._view, self._policy, rows).is_empty

    def unproved(self, test: Advantages, states: Indices, chain: Chain, term: Pooled) -> Indices:
        """The rows tied in `test` that are not known to tie at every γ.

        `chain` is the policy's on `states`, which hold all that the rows lead to, and `term` is
        the term of its series that was tested.
        """
        rows = test.tied
        if self._is_done or not len(rows):
            return rows
        self._hints[states] = grouped(self._hints[states] * len(term.values) + term.codes)[1]
        self._idle_orders += not len(test.losing)
        is_last = self._idle_orders > _IDLE_ORDERS or len(states) <= LARGE_CHAIN
        if self._has_tried and not is_last:
            return rows
        # After the last proof, a row that is left is sure to differ at some later order.
        self._has_tried, self._is_done = True, is_last
        most_powers = None if is_last else _FIRST_POWERS
        return self.not_plainly_tied(rows, states, chain, self._hints[states], most_powers)

    def not_plainly_tied(
        self,
        rows: Indices,
        states: Indices,
        chain: Chain,
        hints: Indices,
        most_powers: int | None = _FIRST_POWERS,
    ) -> Indices:
        """The rows that one attempt does not prove tied. States are lumped only if their `hints`
        are equal."""
        is_tied = self._same_reward(rows)
        if is_tied.any():
            lumped = Lumped(chain.matrix, chain.pooled_rewards, hints)
            differences = differences_from(self._view, self._policy, rows[is_tied])
            differences = lumped.merged(differences.restricted(states))
            # With the blocks in topological order, the vectors that are followed stay short.
            order = np.argsort(Digraph.of(lumped.matrix).components, kind="stable")
            parts = lumped.matrix.on(order), lumped.rewards[order], differences.restricted(order)
            is_tied[is_tied] = find_ties(*parts, most_powers=most_powers).vanishing
        return rows[~is_tied]

    def _same_reward(self, rows: Indices) -> Mask:
        codes = self._view.reward_levels[1]
        return codes[rows] == codes[self._policy[self._view.row_states[rows]]]


def find_ties(
    matrix: Matrix, rewards: Rationals, differences: Matrix, *, most_powers: int | None = None
) -> Ties:
    """Which of the `differences` vanish on a chain. With `most_powers`, some may be missed."""
    samples, groups = alike_rows(differences, np.arange(len(matrix)))
    differences = differences.take(samples)
    verdicts = differences.is_empty
    rows = np.flatnonzero(~verdicts)
    last_states = differences.columns[differences.starts[rows + 1] - 1]
    search = _LocalSearch(matrix, rewards, is_brief=most_powers is not None)
    undecided: list[int] = []
    for row in rows[np.argsort(last_states, kind="stable")].tolist():
        verdict = search.decide(differences.row(row)) if len(undecided) < LOCAL_FAILURES else None
        if verdict is None:
            undecided.append(row)
        verdicts[row] = bool(verdict)
    recurrence: list[mpq] = []
    if undecided:
        rest = differences.take(np.array(undecided))
        states = np.flatnonzero(Digraph.of(matrix).reachable(np.unique(rest.columns)))
        reached = matrix.on(states)
        verdicts[undecided], recurrence = _by_powers(
            reached, rewards[states], rest.restricted(states), most_powers
        )
    return Ties(verdicts[groups], list(search.silent.values()), recurrence)


class _LocalSearch:
    """Follows d, dP, dP², … until one is a combination of those before it, or earns a reward.

    This ends in a few steps where two routes merge again, however large the chain is.
    """

    def __init__(self, matrix: Matrix, rewards: Rationals, *, is_brief: bool) -> None:
        self._row, self._rewards = cache(matrix.row), rewards
        self.silent: dict[int, Sparse] = {}  # The vectors proved to vanish, by their last state.
        # All differences share this work, which is a small part of what the powers would cost.
        self._spare_work = len(matrix.columns) * (20 if is_brief else 20 + len(matrix) // 50)

    def decide(self, vector: Sparse) -> bool | None:
        found: dict[int, Sparse] = {}
        work, is_refuted = LOCAL_WORK + self._spare_work, False
        while vector and work > 0:
            last = max(vector)
            if known := found.get(last) or self.silent.get(last):
                _add(vector, -vector[last] / known[last], known)
                work -= len(known) + len(vector)
                continue
            if sum(weight * self._rewards[state] for state, weight in vector.items()):
                is_refuted = True
                break
            found[last], vector = vector, {}  # The vector is about to become found[last]·P.
            for state, weight in found[last].items():
                _add(vector, weight, self._row(state))
                work -= len(self._row(state)) * (1 + weight.denominator.bit_length() // _WORK_BITS)
        self._spare_work = min(self._spare_work, max(work, 0))
        if vector:
            return False if is_refuted else None
        self.silent |= found
        return True


def _add(vector: Sparse, factor: mpq, other: Sparse) -> None:
    for state, weight in other.items():
        if total := vector.get(state, ZERO) + factor * weight:
            vector[state] = total
        else:
            del vector[state]


def _by_powers(
    matrix: Matrix, rewards: Rationals, differences: Matrix, most: int | None
) -> tuple[Mask, list[mpq]]:
    """Tests r, Pr, P²r, … until they span all that they ever will. Also gives the recurrence."""
    verdicts = np.ones(len(differences), dtype=bool)
    # Past a quarter of the states, looking for a recurrence costs more than it can save.
    most_kept, kept = min(_RANKED_POWERS, len(matrix) // 4), []
    for count, (power, multiple) in enumerate(islice(powers_of(matrix, rewards), len(matrix)), 1):
        announce(f"proving ties: step {count:,} of at most {len(matrix):,}")
        verdicts &= differences.weighted_sums(power) == 0
        if not verdicts.any():
            break
        if count <= most_kept:
            kept.append((power, multiple))
            if count.bit_count() == 1 and (relation := _relation([vector for vector, _ in kept])):
                return verdicts, [
                    factor * multiple for factor, (_, multiple) in zip(relation, kept)
                ]
        if count == most:
            return np.zeros_like(verdicts), []
    return verdicts, []


def _relation(vectors: list[Integers]) -> list[int]:
    """Factors that combine the first few vectors to 0, the last of them not 0; if there are any."""
    from flint import fmpz_mat

    columns = fmpz_mat([list(map(int, entries)) for entries in zip(*vectors)])
    if (rank := columns.rank()) == len(vectors):
        return []
    basis = columns.nullspace()[0]  # The first `rank` powers are independent.
    return [int(basis[k, 0]) for k in range(rank + 1)]
