"""The shortcuts for repeated and for long values, against plain sums of `Fraction`s."""

import random
from fractions import Fraction

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpq, mpz

from drlexact.exact.long_fractions import fractions_over, weighted_sums
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled, alike_rows, product
from drlexact.exact.rationals import ascending_order, distinct, grouped, objects, to_fraction


def random_rows(rng, count, width, largest):
    """Some rows are empty, and weights have either sign."""
    rows, columns = (np.array(rng.choices(range(n), k=2 * count)) for n in (count, width))
    kind = object if largest > 2**40 else np.int64
    weights = np.array(rng.choices([-1, 1, 2, largest], k=2 * count), dtype=kind)
    scales = np.array(rng.choices([3, largest], k=count), dtype=kind)
    return Matrix.from_entries(rows, columns, weights, scales, width)


def parts(values):
    return [(value.numerator, value.denominator) for value in values]


@pytest.mark.parametrize("largest", [5, 10**30])
@pytest.mark.parametrize("bits", [4, 300, 4000])
def test_products_are_right_and_in_lowest_terms(bits, largest):
    rng = random.Random(bits)
    shared, *own = (rng.getrandbits(bits) + 1 for _ in range(4))
    bottoms = [1, shared, *(shared * factor for factor in own)]
    levels = [mpq(rng.getrandbits(bits), rng.choice(bottoms) * rng.randint(1, 6)) for _ in range(9)]
    vector = objects(rng.choices([*levels, -levels[0], 1 - levels[1], mpq(0)], k=40))
    matrix = random_rows(rng, 500, 40, largest)
    expected = [
        sum((to_fraction(p) * to_fraction(vector[t]) for t, p in matrix.row(i).items()), Fraction())
        for i in range(500)
    ]
    assert parts(matrix @ vector) == parts(expected)
    assert parts(product(matrix, Pooled.of(vector)).expanded()) == parts(expected)


def test_unrelated_denominators_are_compared_only_where_a_row_adds_them(monkeypatch):
    """Each block has three values over one long denominator, and a fourth over a multiple of it."""
    rng, values, rows = random.Random(0), [], []
    for first in range(0, 200, 4):
        bottom, factor = rng.getrandbits(3000), rng.getrandbits(1000)
        values += [mpq(rng.getrandbits(3000), bottom * k) for k in (1, 2, 3, factor)]
        rows += [[(first + k, rng.randint(1, 9)) for k in range(size)] for size in (0, 3, 4, 4)]
    lcm, growths = gmpy2.lcm, []

    def recorded(left, right):
        common = lcm(left, right)
        growths.append(common.bit_length() - max(left, right).bit_length())
        return common

    monkeypatch.setattr(gmpy2, "lcm", recorded)
    expected = [sum((values[k] * weight for k, weight in row), mpq(0)) for row in rows]
    assert parts(weighted_sums(rows, objects(values))) == parts(expected)
    assert len(growths) == 150
    assert max(growths) < 100


def test_numerators_may_share_long_factors_with_the_denominator():
    left, right = mpz(3) ** 2000, mpz(7) ** 2000
    tops = [left * 5, -right, mpz(0), left * right * 2, mpz(21), mpz(11)]
    assert parts(fractions_over(tops, left * right)) == parts(mpq(t, left * right) for t in tops)


def test_rows_are_grouped_exactly_if_they_are_equal():
    rng = random.Random(0)
    matrix, labels = random_rows(rng, 3000, 30, 5), np.arange(30) % 2
    keys = np.arange(3000) % 2
    samples, groups = alike_rows(matrix, labels, keys)

    def content(row):
        span = slice(*matrix.starts[row : row + 2])
        return keys[row], matrix.scales[row], *labels[matrix.columns[span]], *matrix.weights[span]

    assert all(content(row) == content(samples[group]) for row, group in enumerate(groups))
    assert len(samples) == len(set(map(content, range(3000))))


@pytest.mark.parametrize("count", [1, 5, 300])
@pytest.mark.parametrize("bits", [3, 51, 52, 53, 63])
def test_many_keys_are_ordered_and_grouped_as_numpy_does_it(count, bits):
    rng = np.random.default_rng(bits)
    keys = rng.choice(rng.integers(-(2**bits), 2**bits, count), 1500)
    assert (ascending_order(keys, stable=True) == np.argsort(keys, kind="stable")).all()
    samples, groups = grouped(keys)
    assert (keys[samples] == np.unique(keys)).all() and (keys[samples][groups] == keys).all()
    levels, codes = distinct(objects(map(mpq, keys[samples].tolist()))[groups])
    assert len(levels) == len(samples) and levels[codes].tolist() == keys.tolist()
