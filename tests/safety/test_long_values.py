"""Text rests on enclosures of very long values. They must hold the exact ones, and print alike."""

import random
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.exact.enclosure import end_of
from drlexact.exact.linear import estimates, systems
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import objects
from drlexact.model.view import row_view
from drlexact.planning.figures import Figure
from drlexact.safety.course import Course
from drlexact.solver import chain
from tests.families import make, protocol


def with_random_advisor(mdp, rng):
    advisor = {}
    for state in mdp.states:
        actions = mdp.actions_at(state)
        taken = rng.sample(actions, rng.randint(1, len(actions)))
        advisor[state] = dict.fromkeys(taken, Fraction(1, len(taken)))
    return mdp.with_advisor(advisor)


def set_long_bits(monkeypatch, bits):
    for module in (systems, chain):
        monkeypatch.setattr(module, "LONG_BITS", bits)


def holds(near, exact):
    lower, upper = end_of(near, -1), end_of(near, 1)
    return lower <= exact <= upper and upper - lower <= abs(exact) / 10**25


@pytest.mark.parametrize("seed", range(40))
def test_enclosures_hold_the_exact_values(seed, monkeypatch):
    set_long_bits(monkeypatch, 0)
    rng = random.Random(seed)
    mdp = protocol(rng, 30) if seed % 4 else make(("garnet", "lake")[seed % 8 > 0], 7, seed)
    view = row_view(mdp := with_random_advisor(mdp, rng))
    exact = Course(view, mdp.advisor)
    for name in ("gain", "trap_probability", "trap_loss", "idle_loss"):
        assert holds(getattr(exact.shown, name), getattr(exact, name)), name
    assert holds(exact.shown._bias(), exact._bias())
    is_bad = np.arange(len(view.states)) % 5 == 4
    assert holds(*(course.bad_probability(is_bad, None) for course in (exact.shown, exact)))
    for row in exact.trap_rows:
        assert all(map(holds, exact.shown.figures(row), exact.figures(row)))


@pytest.mark.parametrize(
    ("name", "size", "question"),
    [
        ("windy", 9, {}),
        ("windy", 9, {"reach": "pit"}),
        ("counts", 40, {}),
        ("garnet", 60, {}),
        ("queue", 40, {"until": "end"}),
    ],
)
def test_results_are_the_same_with_and_without_estimates(name, size, question, monkeypatch):
    def results(bits):
        set_long_bits(monkeypatch, bits)
        mdp = make(name, size)
        mdp = with_random_advisor(mdp.ask(**question) if question else mdp, random.Random(0))
        found = dx.analyze(mdp), dx.check_sanity(mdp), dx.risk(mdp, bad=mdp.states[-1])
        return list(map(str, found)), found[0].to_json(), found[2].gain, found[2].bad_probability

    assert results(100) == results(10**9)


@pytest.mark.parametrize("precision", [4, 8, 16, 64])
def test_the_error_of_an_estimate_holds_at_any_precision(precision, monkeypatch):
    monkeypatch.setattr(estimates, "PRECISIONS", (precision, 100))
    # The expected length of a fair game of ruin from i is i·(n − i).
    size, inner = 50, np.arange(48)
    rows, columns = np.append(inner, inner + 1), np.append(inner + 1, inner)
    moves = Matrix.from_entries(rows, columns, np.ones(96, dtype=int), np.full(49, 2), 49)
    lengths = objects(mpq(i * (size - i), 3) for i in range(1, size))
    found = list(estimates.estimates(moves.identity_minus(), objects([mpq(1, 3)] * 49)))
    assert all(np.abs(values - lengths).max() <= error for values, error in found)
    assert found[-1].error < 1e-20


@pytest.mark.parametrize("question", [{"reach": "win"}, {"until": ["win", "pit"]}])
def test_text_on_given_intervals_solves_no_extreme_model_of_the_advisor(question):
    rng, states = random.Random(0), [*range(110), "win", "pit"]
    rows = {
        s: {a: dict.fromkeys(rng.sample(states, 3), ("3/10", "37/101")) for a in "ab"}
        for s in range(110)
    }
    advisor = {s: {"a": Fraction(1, s + 2), "b": 1 - Fraction(1, s + 2)} for s in rows}
    mdp = dx.MDP(rows, dict.fromkeys(rows, 1), absorbing=states[-2:], advisor=advisor, **question)
    str(dx.analyze(mdp))
    found, stages = dx.risk(mdp, bad="pit"), []
    with dx.on_progress(stages.append):
        text = str(found)
    assert not any("model: round" in stage for stage in stages)
    exact = found.bad_probability_bounds
    assert Figure(exact.lower, exact.upper).brief() in text
    assert Course(row_view(mdp), mdp.advisor).comparison("advisor") in text
