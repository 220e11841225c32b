"""Bounds and verdicts under a deadline hold in every possible model."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.view import row_view
from drlexact.solver.deadlines import final_values
from drlexact.solver.solution import clock_of
from drlexact.solver.verdicts import deadline_bounds
from tests.deadlines.test_policies import random_policy
from tests.deadlines.test_values import QUESTIONS
from tests.reference.unrolled import random_model

RADIUS = mpq(1, 50)


def widened(view):
    """Each probability below 1 may be off by the radius."""
    matrix, chances = view.matrix, view.matrix.entries()
    radii = np.where(chances < 1, RADIUS, mpq(0))
    rewards = RewardIntervals(view.row_rewards, view.row_rewards)
    ends = chances - radii, chances + radii
    return replace(
        view,
        intervals=Intervals.between(matrix.starts, matrix.columns, ends, rewards, matrix.width),
    )


def possible(view, rng):
    matrix, weights = view.matrix, view.matrix.weights * 50
    for row in range(len(matrix)):
        if len(entries := range(*matrix.starts[row : row + 2])) > 1:
            more, less = rng.sample(entries, 2)
            weights[more] += matrix.scales[row]
            weights[less] -= matrix.scales[row]
    return replace(view, matrix=replace(matrix, weights=weights, scales=matrix.scales * 50))


@pytest.mark.parametrize("seed", list(range(12)))
def test_bounds_and_verdicts(seed):
    by_cost = seed % 6 < 3 and seed < 9
    question = QUESTIONS[seed % 6] | {"minimize": seed % 2, "within": "fuel=2" if by_cost else 5}
    mdp, rng = random_model(seed, **question), random.Random(seed)
    view, phases = row_view(mdp), list(random_policy(mdp, seed, [0, 2])[0].phases(Fraction(2)))
    bounds = deadline_bounds(widened(view))
    own = bounds.followed(phases)
    for model in (possible(view, rng) for _ in range(6)):
        clock = clock_of(model)
        followed = clock.follow(phases, final_values(model), earning=view.objective.is_total)
        pairs = (bounds.gains, clock.values), (bounds.losses, clock.whole.losses), (own, followed)
        for (lower, upper), level in pairs:
            assert ((lower <= level.entries()) & (level.entries() <= upper)).all()
        assert not (bounds.traps & clock.whole.safe_rows).any()
        assert not (bounds.safe_rows & ~clock.whole.safe_rows).any()


@pytest.mark.parametrize("within", [3, "default=2"])
def test_the_bounds_are_attained(within):
    moves = {"s": {"try": {"s": "1/2", "home": "1/2"}, "quit": "pit"}}
    mdp = dx.MDP(
        moves, {"s": {"try": {"s": 1}}}, absorbing=["home", "pit"], reach="home", within=within
    )
    bounds = deadline_bounds(widened(row_view(mdp)))
    assert [ends[0] for ends in bounds.gains] == [1 - mpq(13, 25) ** 3, 1 - mpq(12, 25) ** 3]
    assert (list(bounds.traps[:2]), list(bounds.safe_rows[:2])) == ([False, True], [True, False])


def test_rounding_leaves_a_near_tie_undecided():
    a, b = {"home": "0.333", "s": "0.667"}, {"home": "1/3", "s": "2/3"}
    moves = {"s": {"a": {"home": "0.271", "s": "0.271", "pit": "0.457"}, "b": b, "c": a}}
    moves["s"]["d"] = {"home": "0.333", "s": "0.666"}
    mdp = dx.MDP(moves, absorbing=["home", "pit"], reach="home", within=4)
    assert list(dx.traps(mdp).trap_actions["s"]) == ["a"]
    assert "d" in dx.analyze(mdp).undecided["s"]
    assert dx.check_sanity(mdp, {"s": "d"}).sane is None
    assert dx.check_sanity(mdp, {"s": "a"}).sane is False


@pytest.mark.parametrize("within", [2, "default=2"])
def test_an_unseen_outcome_may_be_the_best_or_the_worst(within):
    moves = {"s": {"try": {"s": "1/2", "home": "1/2"}}}
    view = row_view(dx.MDP(moves, {"s": 1}, absorbing=["home"], reach="home", within=within))
    matrix, chances = view.matrix, view.matrix.entries()
    lower, unseen = np.where(chances < 1, mpq(2, 5), chances), np.array([mpq(1, 5), mpq(0)])
    rewards = RewardIntervals(view.row_rewards, view.row_rewards)
    intervals = Intervals.between(
        matrix.starts, matrix.columns, (lower, chances), rewards, 2, unseen
    )
    bounds = deadline_bounds(replace(view, intervals=intervals))
    expected = [mpq(2, 5) + mpq(2, 5) ** 2, mpq(3, 5) + mpq(2, 5) * mpq(3, 5)]
    assert [ends[0] for ends in bounds.gains] == expected
    assert [ends[0] for ends in bounds.followed([(mpq(0), np.array([mpq(1)] * 2))])] == expected


def test_risk_of_a_trap_in_a_free_cycle_under_a_limit_on_a_cost():
    moves = {"go": {"win": [0.8, 0.9], "pit": [0.1, 0.2]}, "wait": "s", "fall": "pit"}
    mdp = dx.MDP({"s": moves}, {"s": {"go": 1}}, absorbing=["win", "pit"])
    advisor = {"s": {"go": "1/2", "wait": "1/4", "fall": "1/4"}}
    found = dx.risk(mdp.ask(reach="win", within={"default": 1}), advisor)
    assert found.trap_probability_bounds.lower == Fraction(1, 3)


def test_long_nominal_values_become_enclosures(monkeypatch):
    def sampled():
        rng, ends = random.Random(0), ("win", "pit")
        counts = {
            s: {a: {t: rng.randrange(10**6) for t in (s + 1, 0, rng.choice(ends))} for a in "ab"}
            for s in range(12)
        }
        return dx.from_samples(counts, reach="win", within=60, support="seen")

    exact = dx.traps(mdp := sampled()).to_json()
    monkeypatch.setattr("drlexact.solver.deadlines.level._UNCERTAIN_WORK", 0)
    found = dx.analyze(rounded := sampled()).initial_gain
    assert (
        found.lower
        <= dx.analyze(mdp).initial_gain
        <= found.upper
        < found.lower + Fraction(1, 10**20)
    )
    for key in ("trap_states", "undecided_states", "undecided"):
        assert list(dx.traps(rounded).to_json()[key]) == list(exact[key])
