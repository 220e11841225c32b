"""Bounds on what a rounded advisor earns contain the figures of the advisor that was rounded."""

import random
from fractions import Fraction as F

import pytest

import drlexact as dx

QUESTIONS = [
    {},
    {"reach": "town"},
    {"avoid": "lava", "minimize": True},
    {"until": ["town", "lava"], "minimize": True},
    {"within": 4},
    {"within": 4, "minimize": True},
    {"within": 4, "reach": "town"},
    {"within": {"default": 3}, "reach": "town"},
]


def crossing(wade, **question):
    transitions = {
        "camp": {"trail": "ford", "bridge": {"town": "9/10", "lava": "1/10"}, "swim": "lava"},
        "ford": {"wade": wade, "back": "camp", "rest": "ford"},
    }
    rewards = {"camp": {"bridge": 2}, "ford": {"wade": 1, "back": 1}, "town": 1}
    return dx.MDP(transitions, rewards, absorbing=["town", "lava"], **question)


def advisors(seed, spell):
    rng, true = random.Random(seed), {}
    for state, actions in ("camp", ["trail", "bridge", "swim"]), ("ford", ["wade", "back", "rest"]):
        weights = [rng.randrange(10**20, 10**21) for _ in actions]
        weights[2] //= 10**5 if seed % 2 else 1
        true[state] = {action: F(w, sum(weights)) for action, w in zip(actions, weights)}
    written = {s: {a: spell(float(p)) for a, p in row.items()} for s, row in true.items()}
    return true, written


@pytest.mark.parametrize("question", QUESTIONS, ids=str)
@pytest.mark.parametrize("spell", ["{:.11f}".format, float], ids=["places", "floats"])
@pytest.mark.parametrize("has_intervals", [False, True])
def test_bounds_contain_the_true_advisor(question, spell, has_intervals):
    truth = crossing({"town": "19/20", "lava": "1/20"}, **question)
    mdp = crossing({"town": [0.95, 0.96], "lava": [0.04, 0.05]}, **question)
    mdp = mdp if has_intervals else truth
    for seed in range(2):
        true, written = advisors(seed, spell)
        horizon = 3 if seed and not isinstance(question.get("within"), dict) else None
        exact = dx.risk(truth, true, bad="lava", horizon=horizon)
        found = dx.risk(mdp, written, bad="lava", horizon=horizon)
        assert exact.gain in found.gain_bounds
        assert exact.bad_probability in found.bad_probability_bounds
        assert exact.trap_probability in found.trap_probability_bounds
        assert has_intervals or found.gain_bounds.width < 1e-8
        assert "gain_bounds" in found.to_json()
        if (totals := dx.evaluate(truth, true).total) is not None:
            assert totals["camp"] in dx.evaluate(mdp, written).total_bounds["camp"]


def test_text_gives_bounds_on_an_exact_model():
    doors = dx.MDP({"s": {"a": "win", "b": "pit"}}, absorbing=["win", "pit"], reach="win")
    found = dx.risk(doors, {"s": {"a": "0.667", "b": "0.333"}})
    assert F(2, 3) in found.gain_bounds
    assert "takes a trap with probability [0.33" in found.summary()[0]
    assert "nominal value" in dx.evaluate(doors, found.policy, "1/2").summary()[0]


def test_a_rounded_timetable():
    doors = dx.MDP({"s": {"a": "win", "b": "s"}}, absorbing=["win"], reach="win", within=2)
    entries = {1: {"s": {"a": "0.667", "b": "0.333"}}, 2: {"s": "b"}}
    timetable = dx.Timetable(entries)
    assert F(2, 3) in dx.evaluate(doors, timetable).gain_bounds["s"]
    twins = dx.MDP({"s": {"a": "win", "b": "win"}}, absorbing=["win"], reach="win", within=2)
    assert dx.check_sanity(twins, timetable, "0.6668").sane is None
