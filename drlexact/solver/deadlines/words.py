"""Backward induction in machine words, for values that settle too slowly for long numbers.

Values and probabilities are in fixed point, each split into two halves so that products fit a word.
"""

import numpy as np
from gmpy2 import mpz
from scipy.sparse import bmat

from drlexact.exact.matrix import Matrix, compressed
from drlexact.exact.rationals import Indices, Mask, objects
from drlexact.solver.deadlines.level import Level

_HALF = 30
_LOW = 2**_HALF - 1


def in_words(
    matrix: Matrix, first_rows: Indices, rewards: Level, moving: Mask, final: Level, steps: int
) -> Level:
    """As `Induction.after`, where `rewards` has the denominator of `final`.

    With n entries in a row, a step is off by at most 2n + 2 units: one for each probability's
    rounding, one for each product of low halves that is left out, and two for rounding the rest.
    """
    longest = int(np.diff(matrix.starts).max())
    most = abs(final.numerators).max() + final.slack + steps * abs(rewards.numerators).max() + 1
    unit = mpz(most >> (2 * _HALF - longest.bit_length())) + 1  # in numerators of `final`
    values, earned = ((level.expanded() // unit).astype(np.int64) for level in (final, rewards))
    chances = (matrix.weights.astype(object) << 2 * _HALF) // matrix.scales[matrix.rows]
    high, low = (
        compressed(part.astype(np.int64), matrix.columns, matrix.starts, matrix.width)
        for part in (chances >> _HALF, chances & _LOW)
    )
    products, count, firsts = bmat([[high, None], [low, high]], "csr"), len(matrix), first_rows[:-1]
    for _ in range(steps):
        sums = products @ np.concatenate((values >> _HALF, values & _LOW))
        best = np.maximum.reduceat(sums[:count] + (sums[count:] >> _HALF) + earned, firsts)
        later, values = values, np.where(moving, best, values)
        if (values == later).all():
            break
    slack = final.slack + unit * (1 + steps * (2 * longest + 2))
    numerators = objects(map(mpz, values.tolist())) * unit
    found = Level(numerators, np.arange(len(values)), final.denominator, slack)
    return found.replaced(exact := np.flatnonzero(~final.inexact), final[exact])
