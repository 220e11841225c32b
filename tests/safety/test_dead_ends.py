"""Dead ends, and trap states under a start distribution."""

import random
from fractions import Fraction as F

import networkx
import pytest

import drlexact as dx

WARD = {
    "mild": {"treat": {"well": "9/10", "grave": "1/10"}},
    "grave": {"treat": {"well": "1/2", "gone": "1/2"}, "wait": "doomed"},
    "doomed": {"treat": "gone"},
}


def ward(**question):
    return dx.MDP(
        WARD, {"mild": 1}, {"mild": "1/2", "grave": "1/2"}, absorbing=["well", "gone"], **question
    )


def test_a_start_below_average_is_no_trap_state():
    found = dx.traps(ward(reach="well"))
    assert list(found.trap_states) == ["doomed", "gone"]
    assert list(dx.traps(ward(reach="well"), "mild").trap_states) == ["grave", "doomed", "gone"]
    assert "must fail: doomed" in str(found)


@pytest.mark.parametrize(
    "question",
    [
        {"reach": "well"},
        {"avoid": "gone"},
        {"reach": "gone", "minimize": True},
        {"until": "well", "minimize": True},
        {"reach": "well", "within": 2},
    ],
)
def test_dead_ends(question):
    assert dx.traps(ward(**question)).to_json()["dead_ends"] == ["doomed", "gone"]


def test_only_what_must_fail_in_every_possible_model_is_a_dead_end():
    log = {("s", "a", "t"): 99, ("s", "a", "well"): 99, ("t", "a", "gone"): 99}
    for support, expected in (("open", ["gone"]), ("seen", ["t", "gone"])):
        mdp = dx.from_samples(log, reach="well", avoid="gone", support=support)
        assert dx.traps(mdp).dead_ends == expected
    assert dx.traps(ward()).dead_ends == []


@pytest.mark.parametrize("seed", range(12))
def test_trap_states_are_worse_than_every_start_that_leads_to_them(seed):
    rng = random.Random(seed)
    rows = {
        s: {"a": dict.fromkeys(rng.sample(range(max(s - 1, 0), 10), 2), F(1, 2))} for s in range(8)
    }
    starts = rng.sample(range(8), 3)
    mdp = dx.MDP(rows, initial=dict.fromkeys(starts, F(1, 3)), absorbing=[8, 9], reach=9)
    gain, graph = (
        dx.analyze(mdp).gain,
        networkx.DiGraph({s: list(own["a"]) for s, own in rows.items()}),
    )
    leading = {t: [gain[s] for s in starts if networkx.has_path(graph, s, t)] for t in graph}
    expected = {str(t) for t, gains in leading.items() if gains and gain[t] < min(gains)}
    assert set(dx.traps(mdp).trap_states) == expected
