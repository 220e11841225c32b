"""Long integers as digits that fit machine words, so that NumPy and SciPy can multiply them."""

from collections.abc import Iterator
from itertools import pairwise

import gmpy2
import numpy as np
from gmpy2 import mpz

from drlexact.exact.matrix import Matrix, compressed
from drlexact.exact.rationals import Integers, bit_length, objects


class DigitMatrix:
    """The weights of a matrix, for exact products that need long arithmetic only once in a row."""

    def __init__(self, matrix: Matrix) -> None:
        bits, longest = bit_length(matrix.weights), int(np.diff(matrix.starts).max())
        # A digit of a result adds up one product for each entry and each digit of its weight.
        self._step = (61 - (longest * (1 + bits // 8)).bit_length()) // 2
        self._parts = [
            compressed(digit, matrix.columns, matrix.starts, matrix.width)
            for digit in self._digits(matrix.weights)
        ]

    def weighted_sums(self, vector: Integers) -> Integers:
        digits = np.column_stack(self._digits(vector))
        length = digits.shape[1]
        sums = np.zeros((len(self._parts) + length - 1, self._parts[0].shape[0]), dtype=np.int64)
        for place, part in enumerate(self._parts):
            sums[place : place + length] += (part @ digits).T
        return joined(list(sums), self._step)

    def _digits(self, integers: Integers) -> list[Integers]:
        return list(split(integers, self._step, 1 + bit_length(integers) // self._step, np.int64))


def split(integers: Integers, step: int, length: int, kind: type) -> Iterator[Integers]:
    """`length` digits of each integer from the top; the first holds the sign and any excess."""
    yield (integers >> step * (length - 1)).astype(kind)
    if kind is object or length <= 4:
        for place in reversed(range(length - 1)):
            yield (integers >> step * place & (1 << step) - 1).astype(kind)
        return
    # Each digit lies within the eight bytes that start at its first one.
    width, rest = length * step // 8 + 8, integers & (mpz(1) << step * (length - 1)) - 1
    data = b"".join(int(integer).to_bytes(width, "little") for integer in rest)
    words = np.ndarray((len(rest), width - 7), "<i8", data, strides=(width, 1))
    for offset in reversed(range(0, step * (length - 1), step)):
        yield words[:, offset // 8] >> offset % 8 & (1 << step) - 1


def joined(digits: list[Integers], step: int) -> Integers:
    """The integers with these signed digits, most significant first."""
    if len(digits) <= 8:
        total = objects(map(mpz, digits[0].tolist()))
        for digit in digits[1:]:
            total = (total << step) + digit
        return total
    table = np.array(digits[::-1])
    for lower, higher in pairwise(table):
        higher += lower >> step
        lower &= (1 << step) - 1
    top = objects(map(mpz, table[-1].tolist())) << step * (len(table) - 1)
    return top + objects(gmpy2.pack(row.tolist(), step) for row in table[:-1].T)
