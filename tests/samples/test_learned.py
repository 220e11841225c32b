"""Policies as learners hold them."""

import math
from fractions import Fraction as F

import mpmath
import numpy as np
import pandas as pd
import pytest

import drlexact as dx

FORK = dx.MDP(
    {"s": {"a": "win", "b": "t"}, "t": {"a": "pit", "b": "win"}},
    absorbing=["win", "pit"],
    reach="win",
)


@pytest.fixture(scope="module")
def lake():
    return dx.from_simulator(
        "FrozenLake-v1", lambda env: divmod(env.unwrapped.s, 4), reach="(3, 3)"
    )


def test_a_function_of_the_observation(lake):
    table = np.array([0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0])
    for act in (table.__getitem__, lambda cell: np.eye(4, dtype=np.float32)[table[[cell]]]):
        assert dx.risk(lake, dx.observation_policy(lake, act)).gain == F(14, 17)
    draws = iter(range(10**6))
    with pytest.raises(dx.InputError, match="two different answers"):
        dx.observation_policy(lake, lambda cell: next(draws) % 4)
    with pytest.raises(dx.InputError, match="no observations"):
        dx.observation_policy(FORK, lambda cell: 0)


@pytest.mark.parametrize(
    "q",
    [
        np.array([[0.5, 0.5], [-3, np.nextafter(-3, 0)], [0, 0], [0, 0]]),
        {"s": [1, 1], "t": [-math.inf, -5]},
        {("s", "a"): 2.0, ("s", "b"): 2.0, ("t", "b"): -1.0},
        pd.DataFrame({"a": {"s": 0.0, "t": 1.0}, "b": {"s": 0.0, "t": 2.0}}),
        lambda state: [0, (state == "t" and 1) or 0],
    ],
    ids=["array", "rows", "pairs", "frame", "function"],
)
def test_a_greedy_policy(q):
    policy = dx.greedy_policy(FORK, q)
    assert (policy["s"], policy["t"]) == ({"a": 1}, {"b": 1})
    assert dx.greedy_policy(FORK, q, ties="all")["s"] == {"a": F(1, 2), "b": F(1, 2)}


def test_a_softmax_is_as_near_as_it_says_and_keeps_every_action():
    policy = dx.softmax_policy(FORK, {"s": [0.25, -1.5], "t": [-400, 0]}, "1/2")
    with mpmath.workdps(60):
        for chance, gap in ((policy["s"]["b"], 3.5), (policy["t"]["a"], 800)):
            assert (
                abs(mpmath.mpf(chance.numerator) / chance.denominator * (1 + mpmath.exp(gap)) - 1)
                < 1e-18
            )
    assert dx.check_sanity(FORK, policy).sane is False and "rounded" in policy.notes[0]
    assert dx.check_sanity(FORK, dx.softmax_policy(FORK, {"s": [1, 0], "t": [-math.inf, 0]}))
    with pytest.raises(dx.LimitError, match=r"state 't'.*masked"):
        dx.softmax_policy(FORK, {"s": [0, 0], "t": [-1e9, 0]})
    with pytest.raises(dx.InputError, match="state 's'"):
        dx.greedy_policy(FORK, {"s": [math.nan, 0]})


@pytest.mark.parametrize("suffix", ["yaml", "csv", "npy"])
def test_a_state_that_is_never_reached_may_be_left_out(tmp_path, suffix):
    dx.save(dx.Policy(FORK, {"s": "a"}), path := tmp_path / f"policy.{suffix}")
    policy = dx.load_advisor(path, FORK)
    assert policy["t"] == {} and dx.risk(FORK, policy).gain == 1
    # Its first action is a trap, which the policy must not be blamed for.
    assert dx.check_sanity(FORK, policy).sane is None
    for needs_it_all in (dx.certify, lambda mdp, own: dx.repair(mdp, own, "1/2")):
        with pytest.raises(dx.InputError, match="state 't'"):
            needs_it_all(FORK, policy)


def test_a_state_that_only_some_possible_models_reach_may_not():
    rows = {"s": {"a": {"win": [0, 1], "t": [0, "1/10"]}}, "t": {"a": "win", "b": "t"}}
    with pytest.raises(dx.InputError, match="state 't'"):
        dx.risk(dx.MDP(rows, absorbing=["win"], reach="win"), {})


def test_a_policy_may_know_more_than_a_log_shows():
    log = {(0, 1, 5): 99, (0, 0, 2): 99, (2, 0, 5): 99}
    mdp, q = dx.from_samples(log, reach=5), np.tile([0.0, 1.0], (8, 1))
    assert dx.risk(mdp, dx.greedy_policy(mdp, q)).gain == dx.risk(mdp, q.argmax(axis=1)).gain == 1
    q[0, 0] = 2
    with pytest.raises(dx.InputError, match=r"state '2'.*never tried"):
        dx.greedy_policy(mdp, q)
