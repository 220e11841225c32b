"""Verdicts at every reading, against possible models that are fixed and ones that change."""

import itertools
import math
import random
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from gmpy2 import mpz

import drlexact as dx
from drlexact.model.view import row_view
from drlexact.solver.verdicts import deadline_bounds
from tests.reference.unrolled import random_parts


@pytest.fixture(params=["exact", "rounded"])
def rounding(request, monkeypatch):
    """Rounded at once, and so coarsely that a wrong direction would show."""
    if request.param == "rounded":
        for module in ("steps", "costs"):
            name = f"drlexact.solver.deadlines.{module}"
            monkeypatch.setattr(f"{name}.is_too_long", lambda *_, **__: True)
            monkeypatch.setattr(f"{name}.grid_for", lambda *_: mpz(50))
    return request.param == "rounded"


def corner(intervals, rng):
    row = {target: low for target, (low, _) in intervals.items()}
    for target in rng.sample(list(row), len(row)):
        row[target] = min(intervals[target][1], 1 - sum(row.values()) + row[target])
    return row


def assert_sound(mdp, draw, final, cost=lambda state, action: 1):
    """`draw(state, action, left)` gives a reward and a row. States in `final` end the run."""
    view, allowance = row_view(mdp), int(mdp.objective.deadline.allowance)
    sign, least = (-1 if mdp.objective.minimize else 1), view.entry_costs is None

    @cache
    def value(state, left):
        if state in final or left < least:
            return sign * final.get(state, 0) if left >= 0 else 0
        return max(action_value(state, action, left) for action in mdp.actions_at(state))

    @cache
    def action_value(state, action, left):
        (reward, row), rest = draw(state, action, left), left - cost(state, action)
        return sign * reward + sum(p * value(target, rest) for target, p in row.items())

    bounds = deadline_bounds(view)
    stages = list(bounds.stages())
    readings = [
        (left, [stage for stage in stages if stage.left <= left][-1])
        for left in range(1, allowance + 1)
    ]
    for left, stage in [*readings, (allowance, bounds.whole)]:
        lower, upper = (side.ends(1) for side in stage.loss_bounds)
        for row, action in enumerate(view.row_actions):
            if (state := view.states[view.row_states[row]]) not in final:
                loss = value(state, left) - action_value(state, action, left)
                assert lower[row] <= loss <= upper[row]
    for index, state in enumerate(view.states):
        assert bounds.gains.lower[index] <= value(state, allowance) <= bounds.gains.upper[index]


@pytest.mark.parametrize("seed", list(range(24)))
def test_intervals(seed, rounding):
    rng, (moves, pay, _) = random.Random(seed), random_parts(seed, 6)
    radius, is_total, by_cost = Fraction(1, rng.choice((4, 10, 50))), seed % 3 == 0, seed % 3 == 1
    fuel = {s: {a: rng.randint(1, 2) for a in moves[s]} for s in moves}
    pay = {
        s: {a: [r, r + rng.choice((0, radius))] for a, r in own.items()} for s, own in pay.items()
    }
    for row in (row for own in moves.values() for row in own.values()):
        row |= {t: [max(p - radius, 0), min(p + radius, 1)] for t, p in row.items()}
    question = {} if is_total else {"reach": "1", "avoid": "2"}
    within = {"default": 6} if by_cost else 6
    mdp = dx.MDP(
        moves, pay if is_total else fuel, minimize=seed % 4 == 3, within=within, **question
    )

    def draw(state, action, left):
        return is_total * rng.choice(pay[state][action]), corner(moves[state][action], rng)

    final = {} if is_total else {"1": 1, "2": 0}
    cost = (lambda state, action: fuel[state][action]) if by_cost else (lambda *_: 1)
    for _ in range(4):
        assert_sound(mdp, draw, final, cost)
        fixed = {(s, a): draw(s, a, 0) for s in moves for a in moves[s]}
        assert_sound(mdp, lambda s, a, _, fixed=fixed: fixed[s, a], final, cost)


@pytest.mark.parametrize("seed", list(range(8)))
def test_bounds_on_a_policy_are_those_of_the_worst_and_best_corners(seed, rounding):
    rng, (moves, pay, _) = random.Random(seed), random_parts(seed)
    for row in (row for own in moves.values() for row in own.values()):
        row |= {t: [p * Fraction(6, 7), min(p * Fraction(8, 7), 1)] for t, p in row.items()}
    corners = {(s, a): [corner(moves[s][a], rng) for _ in range(60)] for s in pay for a in pay[s]}

    @cache
    def value(state, left, best):
        def action_value(action):
            rows = corners[state, action]
            ahead = (sum(p * value(t, left - 1, best) for t, p in row.items()) for row in rows)
            return pay[state][action] + best(ahead)

        return sum(map(action_value, pay[state])) / len(pay[state]) if left else 0

    policy = {s: dict.fromkeys(pay[s], Fraction(1, len(pay[s]))) for s in pay}
    found = dx.risk(dx.MDP(moves, pay, within=4), policy).gain_bounds
    margins = value("0", 4, min) - found.lower, found.upper - value("0", 4, max)
    assert all(0 <= margin <= Fraction(rounding * 8, 50) for margin in margins)


SIDE, SLIP, PITS, GOAL = 5, math.exp(-2), ["1,3", "3,1"], "4,4"
MOVES = {"down": (1, 0), "right": (0, 1), "up": (-1, 0), "left": (0, -1)}


def slips(state, action, slip):
    (y, x), (i, j) = map(int, state.split(",")), MOVES[action]
    for chance, (down, right) in ((1 - 2 * slip, (i, j)), (slip, (j, i)), (slip, (-j, -i))):
        yield chance, f"{min(max(y + down, 0), SIDE - 1)},{min(max(x + right, 0), SIDE - 1)}"


def lake(within):
    cells = {f"{y},{x}" for y, x in itertools.product(range(SIDE), repeat=2)} - {*PITS, GOAL}
    moves = {cell: {a: list(slips(cell, a, SLIP)) for a in MOVES} for cell in sorted(cells)}
    return dx.MDP(moves, absorbing=[*PITS, GOAL], reach=[GOAL], within=within)


def test_ties_by_symmetry_hold_for_every_slip(rounding):
    def draw(state, action, left):
        row = {}
        for chance, target in slips(state, action, Fraction(SLIP) + Fraction(left % 3, 10**19)):
            row[target] = row.get(target, 0) + chance
        return 0, row

    assert_sound(lake(12), draw, dict.fromkeys(PITS, 0) | {GOAL: 1})


@pytest.mark.parametrize("within", [8, 60])
def test_the_timetable_of_a_symmetric_float_grid_is_sane(within, monkeypatch):
    monkeypatch.setattr("drlexact.solver.deadlines.level._UNCERTAIN_WORK", 0)
    analysis = dx.analyze(mdp := lake(within))
    assert not analysis.undecided and analysis.safe_actions["0,0"] == ["down", "right"]
    assert dx.check_sanity(mdp, analysis.policy).sane is True


@pytest.mark.parametrize("within", [5, "default=5"])
def test_errors_that_two_actions_share_cancel(within):
    moves = {
        "s": {
            "steady": {"t": [0.3, 0.7], "u": [0.3, 0.7]},
            "risky": {"t": [0.2, 0.6], "u": [0.2, 0.6], "pit": [0.2, 0.3]},
        },
        "t": {"go": {"win": [0.5, 0.8], "pit": [0.2, 0.5]}},
        "u": {"go": {"win": [0.5, 0.8], "pit": [0.2, 0.5]}},
    }
    mdp = dx.MDP(moves, {"s": 1}, absorbing=["win", "pit"], reach="win", within=within)
    assert list(dx.traps(mdp).trap_actions["s"]) == ["risky"]
    assert dx.analyze(mdp).safe_actions["s"] == ["steady"]


def test_waiting_with_time_to_spare_is_safe(rounding):
    moves = {
        "s": {"wait": {"s": [0.2, 0.8], "t": [0.2, 0.8]}, "go": "win"},
        "t": {"go": "win", "try": {"win": [0.3, 0.4], "t": [0.6, 0.7]}},
    }
    analysis = dx.analyze(dx.MDP(moves, absorbing=["win"], reach="win", within=4))
    assert analysis.safe_actions["s"] == ["wait", "go"] and not analysis.undecided


@pytest.mark.parametrize(("question", "safe"), [("reach", ["wait", "go"]), ("avoid", ["wait"])])
def test_waiting_at_no_cost_is_safe(question, safe):
    moves = {"s": {"wait": "s", "go": {"win": [0.6, 0.7], "pit": [0.3, 0.4]}}}
    end = {question: "win" if question == "reach" else "pit"}
    mdp = dx.MDP(moves, {"s": {"go": 1}}, absorbing=["win", "pit"], within="default=3", **end)
    assert dx.analyze(mdp).safe_actions["s"] == safe and not dx.analyze(mdp).undecided


def test_a_lead_that_the_errors_overtake_is_not_taken_to_last():
    moves = {"s": {"a": "t", "b": "u"}}
    pay = {"s": {"a": 100, "b": 0}, "t": [1, 2], "u": [1, 2]}
    mdp = dx.MDP(moves, pay, absorbing=["t", "u"], within=10**9)
    assert dx.check_sanity(mdp, {"s": "a"}).sane is None
    assert dx.check_sanity(mdp.ask(within=100), {"s": "a"}).sane is True
    assert dx.check_sanity(mdp.ask(within=102), {"s": "a"}).sane is None


def test_a_far_deadline_on_floats_takes_only_the_steps_until_they_settle():
    rng = np.random.default_rng(0)
    mdp = dx.from_arrays(rng.dirichlet(np.ones(6), (2, 6)), rng.random((6, 2)), within=10**9)
    assert dx.check_sanity(mdp, dx.analyze(mdp).policy).sane is True
