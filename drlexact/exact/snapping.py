"""Finding the simple fraction that a rounded number stands for."""

import numpy as np

from drlexact.exact.rationals import Floats, Indices

# A random number lies within r of a fraction with denominator up to q with a chance of about r·q².
CHANCE = 1e-4
_LARGEST_DENOMINATOR = 10**7
_BATCH = 2**14  # Arrays of this length stay in the processor's cache, which is twice as fast.
_LARGEST_NUMBER = 1e9  # Numerators then stay exact in a float.


def snapping_tolerances(sizes: Floats, half_digits: Floats, epsilons: Floats) -> Floats:
    """How far a number may be from the fraction that it is taken for.

    A probability is often computed as 1 − x, so a small float has the error of numbers near 1.
    """
    return np.maximum(half_digits, epsilons * np.clip(2 * np.abs(sizes), 0.5, _LARGEST_NUMBER))


def simple_fractions(
    sizes: Floats, tolerances: Floats, chance: float = CHANCE
) -> tuple[Indices, Indices]:
    """For each number, the fraction within its tolerance that is too simple to be `chance`.

    This gives numerators and denominators, with denominator 0 where there is no such fraction. It
    follows the continued fractions of all numbers at once. No number is ever taken for 0.
    """
    tops, bottoms = np.zeros((2, len(sizes)), dtype=np.int64)
    if len(sizes) > _BATCH:
        for first in range(0, len(sizes), _BATCH):
            part = slice(first, first + _BATCH)
            tops[part], bottoms[part] = simple_fractions(sizes[part], tolerances[part], chance)
        return tops, bottoms
    magnitudes = np.abs(sizes)
    open_ = np.flatnonzero(
        (tolerances > 0) & (tolerances < magnitudes) & (magnitudes < _LARGEST_NUMBER)
    )
    number, tolerance = sizes[open_], tolerances[open_] * (1 + 1e-9)
    largest = np.sqrt(chance / np.maximum(tolerance, chance / _LARGEST_DENOMINATOR**2))
    top, bottom = np.rint(number), np.ones(len(open_))
    rest, last_top, last_bottom = number - top, bottom, np.zeros(len(open_))
    while len(open_):
        is_simple = np.abs(bottom) <= largest
        is_found = is_simple & (np.abs(number - top / bottom) <= tolerance)
        tops[open_[is_found]] = (top * np.sign(bottom))[is_found]
        bottoms[open_[is_found]] = np.abs(bottom[is_found])
        going = np.flatnonzero(is_simple & ~is_found & (np.abs(rest) * largest * 2 > 1))
        open_, number = open_[going], number[going]
        tolerance, largest = tolerance[going], largest[going]
        inverse = 1 / rest[going]
        quotient = np.rint(inverse)
        rest = inverse - quotient
        top, last_top = quotient * top[going] + last_top[going], top[going]
        bottom, last_bottom = quotient * bottom[going] + last_bottom[going], bottom[going]
    return tops, bottoms
