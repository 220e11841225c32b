"""x = b + Px in machine floats, on states that a chain leaves for good. It only makes proposals.

Nothing is subtracted off the diagonal. So where b has one sign, small entries of x keep their
relative accuracy, and its zeros are exact.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import spsolve_triangular

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable, factorize
from drlexact.exact.matrix import compressed, owners_of, starts_of
from drlexact.exact.rationals import Floats, Indices, Mask, ascending_order

FORCED_SHARE = 0.4  # If this share of the states has only one move, skipping them pays.
SMALL_BLOCK = 64  # Up to here, a block fills in little whatever the order of its states.
ENTRIES_PER_BLOCK = 1000  # Factoring a block by itself costs as much as this many more entries.
# The factors of a block of this size, with rows of this length, can be dense.
TANGLED_SIZE, TANGLED_LENGTH = 1000, 8
_HALF_LIFE = 16  # If half of the runs leave such a block in this many steps, sweeps are faster.
_CYCLE_MARGIN = 2.0**-46
_LARGEST = 1e300

Solver = Callable[[Floats], Floats]


def transient_solver(moves: csr_array, components: Indices | None = None) -> Solver:
    """The function from b to x. Both it and this raise `Unstable` where floats fail.

    `components` are the strong components of P in topological order, if they are known.
    """
    is_forced = np.diff(moves.indptr) == 1
    is_forced[is_forced] = moves.data[moves.indptr[:-1][is_forced]] == 1
    if is_forced.mean() >= FORCED_SHARE:
        unchecked = _skipping(moves, is_forced, components)
    else:
        unchecked = _by_blocks(moves, components)

    @np.errstate(all="ignore")
    def solve(right: Floats) -> Floats:
        solution = unchecked(right)
        if not np.abs(solution).max() < _LARGEST:
            raise Unstable
        return solution

    return solve


def _skipping(moves: csr_array, is_forced: Mask, components: Indices | None) -> Solver:
    """Solves only for the states that branch. Each of the others adds up b on its way to one."""
    size, kept = len(is_forced), np.flatnonzero(~is_forced)
    ends = np.arange(size)
    ends[is_forced] = moves.indices[moves.indptr[:-1][is_forced]]
    jumps: list[Indices] = []  # Each goes twice as far as the one before.
    while is_forced[ends].any():
        if len(jumps) > size.bit_length():  # There is a cycle that floats see no way out of.
            raise Unstable
        jumps.append(ends)
        ends = ends[ends]
    images, rows = starts_of(~is_forced)[ends], moves[kept]
    smaller = compressed(rows.data, images[rows.indices], rows.indptr, len(kept))
    solve_smaller = _by_blocks(smaller, None if components is None else components[kept])

    def solve(right: Floats) -> Floats:
        on_the_way = np.where(is_forced, right, 0)
        for jump in jumps if on_the_way.any() else ():
            on_the_way += on_the_way[jump]
        return on_the_way + solve_smaller(right[kept] + rows @ on_the_way)[images]

    return solve


def _by_blocks(moves: csr_array, components: Indices | None) -> Solver:
    """Solves for each large component by itself, since the factors of all of them together would
    fill in between them. Each stretch of small components is one block."""
    size = moves.shape[0]
    if components is None:
        components = Digraph(owners_of(moves.indptr), moves.indices, size).components
    sizes = np.bincount(components)
    large = np.flatnonzero(sizes > SMALL_BLOCK)
    if (len(large) - 1) * ENTRIES_PER_BLOCK > moves.nnz:
        return _factored(moves, "COLAMD", _CYCLE_MARGIN)
    order, places = ascending_order(components), np.empty(size, dtype=np.int32)
    places[order] = np.arange(size)
    moves = moves[order]
    moves = compressed(moves.data, places[moves.indices], moves.indptr, size)
    firsts, blocks = starts_of(sizes), []
    for low, high in pairwise(sorted({0, len(sizes), *large.tolist(), *(large + 1).tolist()})):
        if (first := firsts[low]) < (stop := firsts[high]):
            rows = moves[first:stop] if len(large) else moves
            inside = rows[:, first:stop] if len(large) else moves
            blocks.append((slice(first, stop), rows, _block(inside, sizes[low:high].max())))

    def solve(right: Floats) -> Floats:
        right, solution = right[order], np.zeros(size)
        for span, rows, solve_block in blocks:
            solution[span] = solve_block(right[span] + (rows @ solution if span.start else 0))
        return solution[places]

    return solve


def _block(moves: csr_array, largest: int) -> Solver:
    """For a block in topological order, whose largest component has this many states."""
    if largest == 1 and not moves.diagonal().any():
        system = _identity_minus(moves)
        return lambda right: spsolve_triangular(system, right, overwrite_A=True, unit_diagonal=True)
    if largest <= SMALL_BLOCK:
        return _factored(moves, "NATURAL", _CYCLE_MARGIN if largest > 1 else 0)
    if largest >= TANGLED_SIZE and moves.nnz >= TANGLED_LENGTH * largest:
        staying = np.ones(largest)
        for _ in range(_HALF_LIFE):
            staying = moves @ staying
        if staying.max() <= 0.5:
            return lambda right: _swept(moves, right)
    return _factored(moves, "COLAMD", _CYCLE_MARGIN)


def _identity_minus(moves: csr_array) -> csr_array:
    size = moves.shape[0]
    return compressed(np.ones(size), np.arange(size), np.arange(size + 1), size) - moves


def _factored(moves: csr_array, order: str, margin: float) -> Solver:
    system = _identity_minus(moves)
    factors, excess = factorize(system, order, 0, margin), margin and system.diagonal() * margin

    def solve(right: Floats) -> Floats:
        solution = factors.solve(right)
        # The second term undoes the margin, to first order.
        return solution + factors.solve(excess * solution) if margin else solution

    return solve


def _swept(moves: csr_array, right: Floats) -> Floats:
    """b + Pb + P²b + …, until it no longer changes, or has had a half-life for each of 64 bits."""
    total = term = right
    for _ in range(64 * _HALF_LIFE):
        term = moves @ term
        earlier, total = total, total + term
        if (total == earlier).all():
            break
    return total
