import random
from collections import Counter
from fractions import Fraction as F
from math import comb

import numpy as np
import pandas as pd
import pytest

import drlexact as dx
from drlexact.build.samples.confidence import chance_bounds
from drlexact.safety.logged import GRID

LEDGE = dx.MDP(
    {
        "s": {"go": "t", "wait": "s", "fall": "pit"},
        "t": {"go": "home", "wait": "t", "fall": "pit"},
        "far": {"go": "s", "wait": "far"},
    },
    {"home": 1},
    absorbing=["home", "pit"],
)
RECORDS = [("s", "go"), ("s", "wait"), ("t", "go"), ("s", "go")]
FRAME = pd.DataFrame(RECORDS, columns=["state", "action"])


def test_one_recorded_trap_is_a_proof():
    found = dx.check_log(LEDGE, {"s": {"go": 10**6, "fall": 1}})
    assert found.sane is False and found.trap_records == {"s": {"fall": 1}}
    assert str(found).startswith("The advisor is not sane: it takes a trap in 1 of 1,000,001")
    assert dx.check_log(LEDGE, {"s": {"go": 9, "fall": 1}}, min_loss=1).sane is None


def test_no_log_proves_sanity():
    counts = {"s": {"go": 900, "wait": 100}, "t": {"go": 10, "wait": 990}}
    found = dx.check_log(LEDGE, counts, "1/2")
    assert found.sane is None and not found and found.to_json()["statistical"] is True
    findings = {state: support.finding for state, support in found.states.items()}
    assert findings == {"s": "supported", "t": "too_rare", "far": "unseen"}
    assert found.unseen == ["far"] and not dx.check_log(LEDGE, counts, reachable_only=True).unseen
    assert (
        found.states["far"].trap_probability.upper == 0 < found.states["s"].trap_probability.upper
    )
    assert dx.check_log(LEDGE, RECORDS, "1/2").states["s"].finding == "too_few"


@pytest.mark.parametrize("trials", [0, 1, 7, 300])
def test_bounds_are_the_exact_interval_rounded_outward(trials):
    failure = F(1, 500)
    successes = np.unique(np.linspace(0, trials, 6).astype(np.int64))
    lows, highs = chance_bounds(successes, np.full(len(successes), trials), failure, GRID)
    for k, low, high in zip(successes.tolist(), lows.tolist(), highs.tolist()):

        def is_plausible(point, k=k):
            p = F(point, GRID)
            return (trials + 1) * comb(trials, k) * p**k * (1 - p) ** (trials - k) > failure

        assert (low == 0 or not is_plausible(low)) and is_plausible(low + 2)
        assert (high == GRID or not is_plausible(high)) and is_plausible(high - 2)


def test_bounds_hold_even_if_the_log_ends_when_they_look_worst():
    rng, runs, length = np.random.default_rng(0), 200, 300
    successes = np.cumsum(rng.random((runs, length)) < 0.3, axis=1)
    trials = np.broadcast_to(np.arange(1, length + 1), successes.shape)
    lows, highs = (
        ends.reshape(runs, length)
        for ends in chance_bounds(successes.ravel(), trials.ravel(), F(1, 5), GRID)
    )
    ever_wrong = ((lows > 0.3 * GRID) | (highs < 0.3 * GRID)).any(axis=1)
    assert 0 < ever_wrong.mean() <= 1 / 5


def test_all_bounds_hold_together():
    rng, wrong = random.Random(0), 0
    for _ in range(100):
        log = [(s, a) for s in "st" for a in rng.choices(["go", "wait", "fall"], [6, 3, 1], k=40)]
        states = dx.check_log(LEDGE, log, confidence="0.9").states
        pairs = [(states[s].trap_probability, F(1, 10)) for s in "st"]
        pairs += [(states[s].optimal_probability, F(6, 10)) for s in "st"]
        wrong += not all(bounds.lower <= truth <= bounds.upper for bounds, truth in pairs)
        assert all(bounds.upper - bounds.lower < F(3, 5) for bounds, _ in pairs)
    assert wrong <= 10


@pytest.mark.parametrize(
    "log",
    [
        Counter(RECORDS),
        {"s": {"go": 2.0, "wait": 1, "fall": 0}, "t": {"go": "1"}},
        [{"state": s, "action": a, "reward": 0} for s, a in RECORDS],
        [("s", 0), ("s", 1), ("t", 0), ("s", 0)],
        np.array(RECORDS),
        np.array([[2, 1, 0], [1, 0, 0], [0, 0, 0]]),
        np.array([[2.0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]),
        FRAME,
        FRAME.value_counts(),
        FRAME.value_counts().reset_index(),
        pd.crosstab(FRAME["state"], FRAME["action"]),
    ],
)
def test_shapes_in_python(log):
    assert dx.check_log(LEDGE, log) == dx.check_log(LEDGE, iter(RECORDS))


@pytest.mark.parametrize(
    "name, text",
    [
        ("log.csv", "step,state,action\n1,s,go\n2,s,wait\n\n3,t,go\n4,s,go\n"),
        ("log.csv", "Monday\nState;Action;Count\ns;go;2\ns;wait;1\nt;go;1\n"),
        ("log.yaml", "s: {go: 2, wait: 1}\nt: {go: 1}"),
        ("log.json", '[["s", "go"], ["s", "wait"], ["t", "go"], ["s", "go"]]'),
        ("log.jsonl", "".join(f'{{"state": "{s}", "action": "{a}"}}\n' for s, a in RECORDS)),
    ],
)
def test_files(cli, write, name, text):
    dx.save(LEDGE, "m.json")
    run = cli("sanity", "m.json", "--log", write(name, text), "--confidence", "0.9", "--json")
    assert run.status == 1 and run.json["sane"] is None
    assert run.json["states"] == dx.check_log(LEDGE, RECORDS, confidence=0.9).to_json()["states"]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("state,action\ns,go\ns,goo\n", "line 3: state 's': unknown action 'goo'"),
        ("state,action\nx,go\n", "line 2: unknown state 'x'"),
        ("state,action,count\ns,go,-1\n", "line 2: count must be a whole number"),
        ("state,action,count\ns,go,0.5\n", "whole number"),
        ("state,action,count\ns,go,0\n", "no records"),
        ("state,action,count\ns,go,1e30\n", "limit"),
        ("state,action,picks\ns,go,7\ns,fall,0\n", "is 'picks' the count?"),
        ("state,action,n\ns,go,7\ns,go,1\ns,fall,0\n", "is 'n' the count?"),
        ("where,what\ns,go\n", "--log-columns"),
        ("state,action,probability\ns,go,1\ns,fall,0\n", "has probabilities"),
    ],
)
def test_bad_files(cli, write, text, cause):
    dx.save(LEDGE, "m.json")
    run = cli("sanity", "m.json", "--log", write("log.csv", text))
    assert run.status == 2 and "log.csv" in run.err and cause in run.err


def test_numbers_beside_the_records_are_not_taken_for_counts(write):
    text = "patient,state,action,truncated\n7,s,go,0\n7,s,wait,0\n7,t,go,1\n8,s,go,0\n"
    found = dx.check_log(LEDGE, write("log.csv", text))
    assert found == dx.check_log(LEDGE, RECORDS) and "'patient', 'truncated'" in found.notes[0]
    assert dx.check_log(LEDGE, write("log.csv", "Step,s,a\n0,s,go\n1,t,go\n")).records == 2


def test_the_keys_of_records_are_read_as_titles_are():
    counts = [{"S": "s", "a": "go", "Count": 7}, {"S": "s", "a": "fall", "Count": 0}]
    assert dx.check_log(LEDGE, counts) == dx.check_log(LEDGE, {"s": {"go": 7}})
    with pytest.raises(dx.InputError, match="is 'picks' the count"):
        dx.check_log(LEDGE, [{"state": "s", "action": "fall", "picks": 0}])


def test_an_unvisited_end_state_is_counted_once():
    rows = {"s": {"a": "s", "b": "pit"}, "pit": {"a": "pit", "b": "pit"}}
    found = dx.check_log(dx.MDP(rows, {"s": 1}), {"s": {"a": 50}})
    assert found.states["pit"].finding == "unseen"
    assert "Of 2 states with a choice, 1 shows" in str(found) and "1 was never seen" in str(found)


def test_columns_can_be_named():
    frame = FRAME.value_counts().reset_index().set_axis(["obs", "act", "n"], axis="columns")
    found = dx.check_log(LEDGE, frame, log_columns="state=obs,action=act,count=n")
    assert found == dx.check_log(LEDGE, RECORDS)


def test_ambiguous_shapes_are_refused():
    square = dx.MDP({0: {0: 0, 1: 1}, 1: {0: 1, 1: 1}}, {0: 1})
    with pytest.raises(dx.InputError, match="could hold counts"):
        dx.check_log(square, np.array([[0, 1], [1, 0]]))
    with pytest.raises(dx.InputError, match="record 1: expected a"):
        dx.check_log(square, [(0, 1, 0)])


def test_records_of_states_that_are_left_out_are_noted_and_not_counted():
    rows = {"s": {"a": "s", "b": "pit"}, "far": {"a": "s", "b": "pit"}}
    mdp, log = dx.MDP(rows, {"s": 1}, absorbing=["pit"]), [("s", "a"), ("far", "b")]
    assert dx.check_log(mdp, log).sane is False
    report = dx.check_log(mdp, log, reachable_only=True)
    assert (report.sane, report.records) == (None, 1)
    assert report.notes == ("left out 1 record of states that nothing reaches",)
