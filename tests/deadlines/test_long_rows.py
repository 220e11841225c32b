"""Products in digits give the same numbers as those in long integers."""

import random
from fractions import Fraction

import numpy as np
import pytest

import drlexact as dx
from drlexact.exact.digits import DigitMatrix
from drlexact.exact.matrix import Matrix, starts_of
from drlexact.exact.rationals import objects


@pytest.mark.parametrize("bits", [1, 26, 27, 54, 100, 600])
def test_digit_products(bits):
    rng, lengths = random.Random(bits), np.array([300, 0, 1, 300])
    weights = objects([2**bits - 1] * 300 + [rng.getrandbits(bits) for _ in range(301)])
    columns = np.array([*range(300), 7, *range(300)])
    matrix = Matrix(starts_of(lengths), columns, weights, np.ones(4, dtype=int), 300)
    for values in ([2**bits - 1] * 300, [rng.getrandbits(200) - 2**199 for _ in range(300)]):
        found = DigitMatrix(matrix).weighted_sums(objects(values))
        assert list(found) == list(matrix.weighted_sums(objects(values)))


def dense(kind, **question):
    rng = np.random.default_rng(0)
    counts, rewards = rng.integers(1, 1000, (2, 36, 36)), rng.integers(-5, 5, (36, 2))
    counts = np.concatenate((counts, counts[:1], counts[:1]))  # Two actions copy the first.
    rewards = np.column_stack((rewards, rewards[:, 0], rewards[:, 0] - 1))
    if kind == "floats":
        return dx.from_arrays(counts**0.5 / (counts**0.5).sum(2)[..., None], rewards, **question)

    def row(state, action):
        own = counts[action, state].tolist()
        shares = {target: Fraction(count, sum(own)) for target, count in enumerate(own)}
        return shares if kind == "exact" else {t: [p / 2, 2 * p] for t, p in shares.items()}

    moves = {s: {a: row(s, a) for a in range(4)} for s in range(36)}
    return dx.MDP(moves, {s: dict(enumerate(rewards[s].tolist())) for s in moves}, **question)


@pytest.mark.parametrize("kind", ["floats", "intervals", "exact"])
@pytest.mark.parametrize("question", [{}, {"reach": [1], "avoid": [2], "minimize": True}])
def test_long_rows_change_no_answer(kind, question, monkeypatch):
    def answers():
        mdp = dense(kind, within=4, **question)
        found = dx.risk(mdp, {s: {"0": "1/3", "1": "2/3"} for s in mdp.states})
        figures = found.best_gain_bounds, found.gain_bounds, found.trap_probability_bounds
        ends = [end for figure in figures for end in (figure.lower, figure.upper)]
        return [*ends, float(found.gain)], dict(dx.analyze(mdp).safe_actions)

    monkeypatch.setattr("drlexact.solver.deadlines.steps._MOST_EXACT_PRODUCTS", 0)
    in_digits = answers()
    monkeypatch.setattr("drlexact.solver.deadlines.long_rows._FEWEST_ENTRIES", 10**9)
    figures, safe = answers()
    assert in_digits[1] == safe
    assert all(abs(own - other) < 1e-25 for own, other in zip(in_digits[0], figures))


def test_rows_with_their_own_denominators_get_enclosures_when_the_work_is_great(monkeypatch):
    exact = dx.analyze(dense("exact", within=16)).initial_total
    monkeypatch.setattr("drlexact.solver.deadlines.level._EXACT_WORK", 0)
    found = dx.analyze(dense("exact", within=16)).initial_total
    assert exact in found and 0 < found.width < 1e-25
