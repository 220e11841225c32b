"""Values and traps under a deadline, against the unrolled model."""

import random
from fractions import Fraction

import numpy as np
import pytest

import drlexact as dx
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ONE, ZERO
from drlexact.model.view import row_view
from drlexact.solver.deadlines import level, steps, steps_before
from tests.reference.unrolled import by_steps, random_model, random_parts, with_fuel

QUESTIONS = [
    {"reach": "1"},
    {"avoid": "1"},
    {"reach": "1", "avoid": "2"},
    {"reward": "pay"},
    {"reward": "pay", "until": "1"},
    {"goal": "1"},
]


def holds(found, value):
    return value in found if isinstance(found, dx.Enclosure) else found == value


@pytest.mark.parametrize("seed", range(36))
def test_steps(seed):
    size, count = (150, 9) if seed % 5 == 0 else (5, seed % 7 + 1)  # A large model pools values.
    mdp = random_model(seed, size, **QUESTIONS[seed % 6], minimize=seed % 4 > 1, within=count)
    value, action_value = by_steps(mdp)
    analysis, traps = dx.analyze(mdp), dx.traps(mdp).trap_actions
    for state in mdp.states:
        assert analysis.gain[state] == analysis.total[state] == value(state, count)
        own = {action: action_value(state, action, count) for action in mdp.actions_at(state)}
        assert dict(analysis.action_gain[state]) == own
        losses = {action: abs(value(state, count) - q) for action, q in own.items()}
        assert dict(traps.get(state, {})) == {a: loss for a, loss in losses.items() if loss}


@pytest.mark.parametrize("seed", range(40))
def test_costs_with_free_cycles_and_fractions(seed):
    size, allowance = 90 if seed % 13 == 0 else 5, Fraction(seed % 9, 3)
    question = QUESTIONS[seed % 3] | {"minimize": seed % 4 > 1}
    moves, _, fuel = random_parts(seed, size)
    found = dx.analyze(random_model(seed, size, **question, within={"fuel": allowance}))
    unrolled, left = dx.analyze(with_fuel(moves, fuel, allowance, **question)), int(2 * allowance)
    for state in moves:
        assert found.gain[state] == unrolled.gain[f"{state},{left}"]
        assert found.safe_actions[state] == unrolled.safe_actions[f"{state},{left}"]


@pytest.mark.parametrize("seed", list(range(12)))
def test_rounded_numbers_enclose_the_exact_ones(seed, monkeypatch):
    within = {"fuel": 12} if seed < 3 else 40 if seed == 3 else 700
    size = 120 if seed == 3 else 4
    exact, rounded = (random_model(seed, size, **QUESTIONS[seed % 6], within=within) for _ in "12")
    right, traps = dx.analyze(exact).to_json(), dx.traps(exact).trap_actions
    monkeypatch.setattr(level, "SHORT_BITS", 8)
    monkeypatch.setattr(level, "LONGEST_BITS", 8)
    if seed > 7:  # Machine words take over before any leap.
        monkeypatch.setattr(steps, "_FIRST_LEAP", 16)
        monkeypatch.setattr(steps, "_WORK_BEFORE_WORDS", 0)
    found = dx.analyze(rounded)
    for state in exact.states:
        assert holds(found.gain[state], Fraction(right["gain"][state]))
        assert set(found.safe_actions[state]) <= set(right["safe_actions"][state])
        for action, loss in dx.traps(rounded).trap_actions.get(state, {}).items():
            assert holds(loss, traps[state][action])


@pytest.mark.parametrize("within", [4, 40])
def test_rows_with_denominators_of_their_own(within, monkeypatch):
    """Their common multiple is long, but the values are not until many rows have mixed."""
    rng, size = random.Random(1), 300 if within == 4 else 12
    rows = {
        state: {a: {to: rng.randrange(10**12) for to in rng.sample(range(size), 2)} for a in "ab"}
        for state in range(size)
    }
    if within > 4:
        monkeypatch.setattr(level, "LONGEST_BITS", 3000)
    mdp = dx.MDP(rows, {1: "1/3"}, normalize=True, within=within)
    (value, _), found = by_steps(mdp), dx.analyze(mdp)
    assert all(holds(found.gain[state], value(state, within)) for state in mdp.states)
    assert isinstance(found.initial_gain, Fraction) == (within == 4)
    assert holds(dx.risk(mdp, found.policy).gain, value("0", within))


def test_a_million_steps_give_an_enclosure():
    found = dx.analyze(dx.load("example:frozen_lake", reach="15", within=10**6))
    assert Fraction(14, 17) in found.initial_gain
    assert 0 < found.initial_gain.width < 1e-20
    assert found.gain["15"] == 1
    assert set(found.to_json()["initial_gain"]) == {"lower", "upper"}


def test_totals_leap_over_periods_and_several_gains():
    moves = {"s": {"go": {"s": "1/3", "a": "1/3", "x": "1/3"}}, "a": {"go": "b"}, "b": {"go": "a"}}
    mdp = dx.MDP(moves, {"a": 1, "x": 3}, absorbing=["x"], within=10**12)
    total = dx.analyze(mdp).total
    # From s the gain is 7/4, and after 80 steps the rest has settled.
    value, _ = by_steps(mdp)
    assert abs(value("s", 80) + Fraction(7, 4) * (10**12 - 80) - total["s"].lower) < 1e-20
    assert total["s"].width < 1e-20
    ring = dx.MDP({"a": {"go": "b"}, "b": {"go": "c"}, "c": {"go": "a"}}, {"a": 1})
    assert dx.analyze(ring.ask(within=3 * 10**15 + 1)).initial_total == 10**15 + 1


def test_a_slow_leak_is_enclosed_in_machine_words(monkeypatch):
    monkeypatch.setattr(steps, "_WORK_BEFORE_WORDS", 0)
    moves = {"up": {"run": {"up": "99990/99991", "down": "1/99991"}, "stop": "down"}}
    found = dx.analyze(dx.MDP(moves, absorbing=["down"], avoid="down", within=20_000))
    assert Fraction(99990, 99991) ** 20_000 in found.initial_gain
    assert 1e-20 < found.initial_gain.width < 1e-11
    assert (found.gain["down"], found.safe_actions["up"]) == (0, ["run"])


def test_an_added_start_uses_no_step():
    moves = {"a": {"go": "b"}, "b": {"go": "c"}}
    mdp = dx.MDP(moves, {"a": 4}, {"a": "1/4", "b": "3/4"}, absorbing=["c"])
    chances = [dx.analyze(mdp.ask(reach="c", within=steps)).initial_gain for steps in range(3)]
    assert chances == [0, Fraction(3, 4), 1]
    assert dx.analyze(mdp.ask(reach="b", within=0)).initial_gain == Fraction(3, 4)
    assert dx.analyze(mdp.ask(within=1)).initial_total == 1
    assert not dx.traps(mdp.ask(reach="c", within=1)).trap_actions


def test_states_that_do_not_matter_can_be_left_behind():
    view = row_view(random_model(0, 300, reward="pay"))
    final = Pooled.of(np.where(np.arange(300) % 7 == 0, ONE, ZERO))
    found = (steps_before(view, final, 6, earning=True, only_start=only) for only in (True, False))
    assert len({level.at(view.start) for level in found}) == 1


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"reach": "1", "within": -1}, "whole number"),
        ({"reach": "1", "within": "5/2"}, "whole number"),
        ({"reach": "1", "within": "fule=3"}, "fuel"),
        ({"reach": "1", "within": "fuel=-1"}, "at least 0"),
        ({"reach": "1", "within": "pay=3"}, "is negative in state"),
        ({"reach": "1", "within": {"pay": 1, "fuel": 1}}, "one reward structure"),
        ({"reward": "pay", "within": "fuel=3"}, "needs .*reach"),
    ],
)
def test_bad_deadlines(question, message):
    with pytest.raises(dx.InputError, match=message):
        random_model(0).ask(**question)
