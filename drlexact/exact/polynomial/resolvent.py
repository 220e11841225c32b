"""Solving (S − γW)·x = b in polynomials of γ, where S and W are a matrix's scales and weights.

Each row keeps its own denominator in S. The determinant D then has about as many digits as those
denominators together, and so does every entry of D·x.
"""

import math
from collections.abc import Sequence

import numpy as np
from flint import fmpz, fmpz_mat, fmpz_poly, nmod_mat, nmod_poly
from gmpy2 import next_prime

from drlexact.exact.matrix import Matrix, segment_sums
from drlexact.exact.rationals import objects
from drlexact.progress import announce

PRIME_BITS = 60


def solve_in_gamma(block: Matrix, sides: Sequence[fmpz_poly]) -> tuple[list[fmpz_poly], fmpz_poly]:
    """D·x and D, for a strongly connected `block` and the right-hand sides b.

    By Cramer's rule N = D·x is a polynomial, and S·N = D·b + γW·N gives one coefficient at a time.
    """
    bottom = determinant(block)
    length = len(block) - 1 + max(side.length() for side in sides)
    known = np.zeros((length, len(block)), dtype=object)
    for state, side in enumerate(sides):
        product = (side * bottom).coeffs()[:length]
        known[: len(product), state] = objects(product)
    weights, scales = (objects(map(fmpz, part.tolist())) for part in (block.weights, block.scales))
    for power in range(length):
        announce(f"finding values as functions of γ: term {power:,} of {length:,}")
        if power:
            known[power] += segment_sums(weights * known[power - 1, block.columns], block.starts)
        known[power] //= scales
    tops = []
    for state in range(len(block)):
        tops.append(fmpz_poly(known[:, state].tolist()))
        known[:, state] = 0  # This halves the peak of memory.
    return tops, bottom


def is_cycle(block: Matrix) -> bool:
    """Whether a strongly connected block is one cycle, perhaps with self-loops."""
    return np.count_nonzero(block.rows != block.columns) == len(block)


def determinant(block: Matrix) -> fmpz_poly:
    """det(S − γW) for a strongly connected block, by the Chinese remainder theorem."""
    size, scales = len(block), list(map(int, block.scales.tolist()))
    entries = list(zip(block.rows.tolist(), block.columns.tolist(), map(int, block.weights)))
    if is_cycle(block):
        loops = {row: weight for row, column, weight in entries if row == column}
        around = math.prod(weight for row, column, weight in entries if row != column)
        staying = math.prod(fmpz_poly([s, -loops.get(row, 0)]) for row, s in enumerate(scales))
        return staying - fmpz_poly([around]).left_shift(size)
    weights, squares = fmpz_mat(size, size), [scale**2 for scale in scales]
    for row, column, weight in entries:
        weights[row, column] = weight
        squares[row] += weight * (weight + 2 * scales[row] if row == column else weight)
    # No coefficient exceeds the largest value on the unit circle, which Hadamard's bound limits.
    bits = math.prod(squares).bit_length() // 2 + 2
    result, modulus, prime, product = fmpz_poly(), 1, 2**PRIME_BITS, math.prod(scales)
    while modulus.bit_length() <= bits:
        announce(f"finding det(I − γP): {modulus.bit_length():,} of {bits:,} bits")
        prime = int(next_prime(prime))
        if product % prime:
            inverses = nmod_mat(size, size, prime)
            for row, scale in enumerate(scales):
                inverses[row, row] = pow(scale, -1, prime)
            residue = (inverses * nmod_mat(weights, prime)).charpoly().reverse(size)
            step = (residue * (product % prime) - nmod_poly(result, prime)) * pow(
                modulus, -1, prime
            )
            result += fmpz_poly(list(map(int, step.coeffs()))) * modulus
            modulus *= prime
    return fmpz_poly([part - modulus if 2 * part > modulus else part for part in result.coeffs()])
