import gc
import random
import weakref
from contextlib import suppress
from fractions import Fraction

import flint
import gmpy2
import numpy as np
import pytest
from gmpy2 import mpq
from scipy.sparse import block_diag, csr_array, eye_array

import drlexact as dx
from drlexact.exact.linear import systems, transient_floats
from drlexact.exact.linear.inverses import DoubleInverse, Unstable, factorize
from drlexact.exact.linear.systems import RoughSystem, System
from drlexact.exact.linear.transient_floats import transient_solver
from drlexact.exact.rationals import objects, simplest_between, to_fraction
from drlexact.model.view import row_view
from tests.families import make


def leaky(size, total, leak, width, rng):
    """I − P for a ring with chords, which only state 0 leaves."""
    rows = []
    for state in range(size):
        weights = {
            t: rng.randrange(1, total)
            for t in [(state + 1) % size, *rng.sample(range(size), width)]
        }
        scale = (1 - leak * (state == 0)) / mpq(sum(weights.values()))
        rows.append({target: weight * scale for target, weight in weights.items()})
    rows[0][size] = leak
    mdp = dx.MDP({state: {"go": row} for state, row in enumerate(rows)}, absorbing=[size])
    moves = row_view(mdp).matrix
    return moves.on(np.arange(size)).identity_minus()


def dense_solution(matrix, right):
    def lifted(value):
        return flint.fmpq(int(value.numerator), int(value.denominator))

    size = len(matrix)
    entries = [lifted(matrix.row(i).get(j, mpq(0))) for i in range(size) for j in range(size)]
    solution = flint.fmpq_mat(size, size, entries).solve(
        flint.fmpq_mat(size, 1, list(map(lifted, right)))
    )
    return [mpq(int(entry.p), int(entry.q)) for entry in solution.entries()]


@pytest.mark.parametrize(
    ("size", "total", "leak", "width"),
    [
        pytest.param(10, 9, mpq(1, 2), 2, id="small"),
        pytest.param(90, 9, mpq(1, 2), 2, id="machine floats"),
        pytest.param(90, 2**45, mpq(1, 2), 2, id="weights near a word"),
        pytest.param(60, 10**30, mpq(1, 2), 1, id="long weights"),
        pytest.param(150, 9, mpq(1, 10**30), 0, id="wide floats"),
        pytest.param(150, 9, mpq(1, 10**400), 0, id="very wide floats"),
        pytest.param(50, 9, mpq(1, 10**30), 20, id="dense and ill conditioned"),
    ],
)
def test_every_method_agrees_with_a_dense_solve(size, total, leak, width):
    rng = random.Random(size)
    matrix = leaky(size, total, leak, width, rng)
    system, rough = System(matrix), RoughSystem(matrix)
    right = objects(mpq(rng.randint(-9, 9), rng.randint(1, 9)) for _ in range(size))
    for _ in range(2):  # the second right-hand side is long, and reuses the factors
        expected = dense_solution(matrix, right)
        assert list(system.solve(right)) == expected
        with gmpy2.context(precision=200):
            errors = np.abs(objects(map(mpq, rough.solve(right))) - objects(expected))
        assert errors.max() < max(map(abs, expected)) / 2**150
        right = objects(expected)


def test_simplest_fraction_against_search():
    rng = random.Random(0)
    for _ in range(200):
        low = mpq(rng.randint(1, 999), rng.randint(1, 999))
        high = low + mpq(rng.randint(0, 5), 999)
        least = next(
            q for q in range(1, 1000) if gmpy2.c_div(low.numerator * q, low.denominator) <= high * q
        )
        found = simplest_between(low, high)
        assert low <= found <= high and found.denominator == least


def test_public_fractions_hold_python_integers():
    value = to_fraction(mpq(10**5000 + 1, 3))
    assert value == Fraction(10**5000 + 1, 3) and type(value.numerator) is int


@pytest.mark.parametrize("leak", [0, 1e-30])
def test_cycles_whose_exits_floats_lose_are_never_factored_as_singular(leak):
    """SuperLU can corrupt memory before it reports a singular matrix."""
    cycles = block_diag([np.array([[0, 1.0], [1.0, leak]])] * 50, format="csr")
    steps = factorize(eye_array(100, format="csr") - cycles).solve(np.ones(100))
    assert (steps > 1e13).all()
    with suppress(Unstable):
        assert (transient_solver(csr_array(cycles))(np.ones(100)) > 1e13).all()
    with pytest.raises(Unstable):
        factorize(csr_array(np.array([[0, 1.0], [1.0, 1.0]])))


FLOAT_METHODS = {
    "by default": {},
    "nothing skipped": {"FORCED_SHARE": 2},
    "always skipping": {"FORCED_SHARE": 0},
    "block by block": {"SMALL_BLOCK": 2, "ENTRIES_PER_BLOCK": 0},
    "all blocks at once": {"SMALL_BLOCK": 1, "ENTRIES_PER_BLOCK": 10**6},
    "sweeps": {"SMALL_BLOCK": 1, "ENTRIES_PER_BLOCK": 0, "TANGLED_SIZE": 0, "TANGLED_LENGTH": 0},
}


@pytest.mark.parametrize("method", FLOAT_METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_each_float_method_solves_a_transient_chain(seed, method, monkeypatch):
    for name, value in FLOAT_METHODS[method].items():
        monkeypatch.setattr(transient_floats, name, value)
    rng, size = np.random.default_rng(seed), 120
    moves = np.zeros((size, size))
    for state in range(1, size):
        if rng.random() < 0.6:
            moves[state, max(state - rng.integers(1, 4), 0)] = 1
        else:  # It stays among its twenty, or falls below them. Odd seeds have no cycles.
            targets = rng.integers(max(state // 20 * 20 - 3, 0), state // 20 * 20 + 20, 3)
            np.add.at(moves[state], targets % state if seed % 2 else targets, 0.25)
    order = rng.permutation(size)
    moves, right = moves[order][:, order], rng.random(size) * (rng.random(size) < 0.3)
    expected = np.linalg.solve(np.eye(size) - moves, right)
    assert transient_solver(csr_array(moves))(right) == pytest.approx(expected, rel=1e-10)


def test_a_system_frees_its_factors_without_the_garbage_collector(monkeypatch):
    made = []

    def watched(matrix):
        made.append(weakref.ref(inverse := DoubleInverse(matrix)))
        return inverse

    monkeypatch.setattr(systems, "DoubleInverse", watched)
    view = row_view(make("garnet", 200))
    matrix = view.matrix.take(view.first_rows[:-1]).identity_minus(mpq(9, 10))
    gc.disable()  # Commands collect garbage only rarely.
    try:
        assert set(System(matrix).solve(objects([mpq(1)] * 200))) == {10}
        assert [reference() for reference in made] == [None]
    finally:
        gc.enable()
