"""Lumping: merging the states of a Markov chain that behave alike."""

from collections import defaultdict

import numpy as np
from gmpy2 import mpq, to_binary

from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled, alike_rows
from drlexact.exact.rationals import ZERO, Indices, Rationals, grouped
from drlexact.exact.sharing import read_only

FEWEST_STATES = 1000  # From this size on, splitting all blocks at once beats splitting one by one.
_ROUNDS = 12


class Lumped:
    """The smallest chain whose states are blocks of a given one, with the same values at every γ.

    A `hint`, such as a number for each value of the bias, saves work: states whose hints differ are
    kept apart.
    """

    def __init__(
        self, matrix: Matrix, rewards: Rationals | Pooled, hint: Indices | None = None
    ) -> None:
        rewards = rewards.merged() if isinstance(rewards, Pooled) else Pooled.of(rewards)
        labels = rewards.codes
        if hint is not None:
            labels = labels + hint * len(labels)
        _, firsts, blocks = np.unique(
            _coarsest_blocks(matrix, labels), return_index=True, return_inverse=True
        )
        self.members = np.sort(firsts)  # The first state of each block.
        self.blocks = np.searchsorted(self.members, firsts)[blocks]  # The block of each state.
        self.matrix = self.merged(matrix.take(self.members))
        self.rewards = rewards[self.members].expanded()
        for array in (self.members, self.blocks, self.rewards):
            read_only(array)

    def merged(self, rows: Matrix) -> Matrix:
        """`rows` with a column for each block."""
        return rows.relabelled(self.blocks, len(self.members))


def _coarsest_blocks(matrix: Matrix, labels: Indices) -> Indices:
    """A few rounds that split all blocks at once mostly suffice. Long chains of states need more
    rounds, and are finished one splitter at a time."""
    samples, labels = grouped(labels)
    for _ in range(_ROUNDS if len(matrix) >= FEWEST_STATES else 0):
        count, merged = len(samples), matrix.relabelled(labels, len(samples))
        divisors = np.gcd.reduceat(merged.weights, merged.starts[:-1])
        weights, scales = merged.weights // divisors[merged.rows], merged.scales // divisors
        lowest_terms = Matrix(merged.starts, merged.columns, weights, scales, count)
        samples, labels = alike_rows(lowest_terms, np.arange(count), labels)
        if len(samples) == count:
            return labels
    return _by_splitters(matrix, labels)


def _by_splitters(matrix: Matrix, labels: Indices) -> Indices:
    """The coarsest blocks within `labels` whose states enter each block with equal probability.

    Blocks are split by the probability of entering a splitter. Once a block has served as one, its
    largest part need not, as the other parts determine it: so a state is in O(log n) splitters.
    """
    _, first_blocks, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # A block of one state cannot split.
    shared = matrix.where(sizes[first_blocks[matrix.rows]] > 1)
    order, bounds = shared.by_column()
    arrivals = list(zip(shared.rows[order].tolist(), shared.entries()[order]))
    blocks: list[int] = first_blocks.tolist()
    members: list[set[int]] = [set() for _ in sizes]
    for state, block in enumerate(blocks):
        members[block].add(state)
    waiting = set(first_blocks[shared.columns].tolist())
    while waiting:
        entering: dict[int, mpq] = {}
        for target in members[waiting.pop()]:
            for state, chance in arrivals[bounds[target] : bounds[target + 1]]:
                entering[state] = entering.get(state, ZERO) + chance
        groups: dict[int, dict[bytes, set[int]]] = defaultdict(lambda: defaultdict(set))
        for state, chance in entering.items():
            groups[blocks[state]][to_binary(chance)].add(state)
        for block, by_chance in groups.items():
            parts = list(by_chance.values())
            if sum(map(len, parts)) == len(members[block]):
                parts.remove(max(parts, key=len))  # The largest part keeps the block's number.
            numbers = [block]
            for part in parts:
                members[block] -= part
                for state in part:
                    blocks[state] = len(members)
                numbers.append(len(members))
                members.append(part)
            if block not in waiting:
                numbers.remove(max(numbers, key=lambda number: len(members[number])))
            waiting.update(numbers)
    return np.array(blocks, dtype=np.int64)
