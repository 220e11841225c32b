"""Intervals that the user gives, from every source and to every format."""

import json
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
from scipy.sparse import csr_array

import drlexact as dx
from tests.prism.test_umb import INDEX, archive, words

ROWS = {
    "0": {
        "a": {"1": [0.4, 0.9], "2": ["1/2", 0.8]},
        "b": {"0": [0, 0.5], "1": 0.25, "2": (0.25, 1)},
    },
    "1": {"a": "1"},
    "2": {"a": "2"},
}
REWARDS = {"0": {"a": [1, 2]}, "1": 1}
TABLE = """state,action,next_state,lower,upper,reward_lower,reward_upper
0,a,1,0.4,0.9,1,2\n0,a,2,1/2,0.8,1,2\n0,b,0,0,0.5,0,0\n0,b,1,.25,.25,0,0\n0,b,2,25%,1,0,0
1,a,1,1,1,1,1\n2,a,2,1,1,0,0\n"""
DRN = """@type: MDP\n@value_type: double-interval\n@reward_models\nr\n@model
state 0 [[0, 0]] init\n action a [[1, 2]]\n  1 : [0.4, 0.9]\n  2 : [0.5, 0.8]
 action b [0]\n  0 : [0, 0.5]\n  1 : [0.25, 0.25]\n  2 : [0.25, 1]
state 1 [[1, 1]]\n action a [0]\n  1 : [1, 1]\nstate 2 [0]\n action a [0]\n  2 : 1\n"""
TRA = """# Transitions (IMDP)\n3 4 7\n0 0 1 [0.4,0.9] a\n0 0 2 [0.5, 0.8] a\n0 1 0 [0,0.5] b
0 1 1 [0.25,0.25] b\n0 1 2 [0.25,1] b\n1 0 1 [1,1] a\n2 0 2 [1,1] a\n"""


def ends(enclosure):
    return enclosure.lower, enclosure.upper


def model(**options):
    return dx.MDP(ROWS, REWARDS, **options)


def test_the_nominal_model_is_central_and_the_bounds_are_exact():
    mdp = model()
    assert mdp.transition(0, "a") == {"1": F(37, 80), "2": F(43, 80)} and mdp.reward(0, "a") == 1.5
    assert all(mdp.transition(0, "b").values()) and len(mdp.transition(0, "b")) == 3
    assert ends(dx.analyze(mdp).initial_gain_bounds) == (F(2, 5), F(1, 2))
    assert ends(dx.analyze(mdp.ask(avoid=2)).initial_gain_bounds) == (F(2, 5), F(1, 2))
    assert ends(dx.analyze(mdp.ask(until=[1, 2])).initial_total_bounds) == (1, 2)
    assert pickle.loads(pickle.dumps(mdp)) == mdp != dx.MDP(ROWS, REWARDS | {"0": {"a": [0, 3]}})


def test_every_source_gives_the_same_model(write):
    lower = np.array([[[0, 0.4, 0.5], [0, 1, 0], [0, 0, 1]], [[0, 0.25, 0.25], [0] * 3, [0] * 3]])
    upper = lower + np.array([[[0, 0.5, 0.3]], [[0.5, 0, 0.75]]]) * np.array([[1], [0], [0]])
    rewards = {"R": [[1, 0], [1, 0], [0, 0]], "R_upper": [[2, 0], [1, 0], [0, 0]], "actions": "ab"}
    rewards["actions"] = ["a", "b"]

    def successors(state):
        earned = {"a": [1, 2] if state == 0 else int(state == 1), "b": 0}
        rows = {a: {row: 1} if isinstance(row, str) else row for a, row in ROWS[str(state)].items()}
        return {a: [(p, int(t), earned[a]) for t, p in row.items()] for a, row in rows.items()}

    for mdp in (
        dx.load(write("m.json", json.dumps({"transitions": ROWS, "rewards": REWARDS}))),
        dx.load(write("m.csv", TABLE)),
        dx.load(write("m.drn", DRN)),
        dx.from_arrays(lower, upper=upper, **rewards),
        dx.from_arrays(list(map(csr_array, lower)), upper=list(map(csr_array, upper)), **rewards),
        dx.explore(0, successors),
    ):
        assert mdp == model()
    assert dx.load(write("m.tra", TRA), reach=1) == model(reach=1)


def test_a_table_may_mix_probabilities_and_intervals(write):
    text = "state;action;next;p;Lower;Upper\ns;a;s;;0,1;0,3\ns;a;t;0,8;0,7;0,9\nt;a;t;1;;\n"
    mdp = dx.load(write("m.csv", text))
    assert ends(mdp.transition_bounds("s", "a")["s"]) == (F(1, 10), F(3, 10))
    assert "probability is not read in rows that have lower and upper" in mdp.notes[0]
    with pytest.raises(dx.InputError, match="line 2, upper: the cell is empty"):
        dx.load(write("m.csv", text.replace("0,3", "")))


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("double", words(0.39999999999999997, 0.9, 0.5, 0.8, 1, 1, 1, 1, kind="d")),
        ("rational", words(2, 5, 9, 10, 1, 2, 4, 5, *[1] * 8)),
    ],
)
def test_umb(write, kind, data):
    index = json.dumps(INDEX).replace('"rational"', f'"{kind}-interval"')
    mdp = dx.load(write("m.umb", archive(index, {"branch-to-probability.bin": data})))
    assert list(map(ends, mdp.transition_bounds(mdp.states[0], "go").values())) == [
        (F(2, 5), F(9, 10)),
        (F(1, 2), F(4, 5)),
    ]


COINS = """dtmc const double e;
module m x : [0..2]; [a] x=0 -> [0.5-e,0.5+e] : (x'=1) + [0.5-e,0.5+e] : (x'=2); endmodule"""


def test_prisms_language(write):
    one = dx.load(write("m.pm", COINS), constants="e=0.5", reach="x=1")
    assert ends(dx.analyze(one).initial_gain_bounds) == (0, 1)
    path = write("m.pm", COINS + " module n = m [x=y] endmodule")
    two = dx.load(path, constants="e=0.1", reach="x=1 & y=1")
    assert ends(dx.analyze(two).initial_gain_bounds) == (F("0.16"), F("0.36"))
    assert ["end by end" in "".join(mdp.notes) for mdp in (one, two)] == [False, True]
    with pytest.raises(dx.InputError, match=r"line 2.*reversed"):
        dx.load(path, constants="e=-0.1")


def test_float_ends_are_moved_outward():
    row = np.random.default_rng(1).dirichlet(np.ones(6))
    for sign in (-1, 1):
        pairs = {k: sorted([p, p * (1 + sign / 10)]) for k, p in enumerate(row)}
        found = dx.MDP({"s": {"a": pairs}}, absorbing=range(6)).transition("s", "a")
        assert np.allclose(list(map(float, found.values())), row)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"s": [0.1, 0.2], "t": [0.3, 0.4]}, "upper ends sum to 3/5"),
        ({"s": [0.6, 0.7], "t": 0.5}, "lower ends sum to 11/10"),
        ({"s": [0.7, 0.6], "t": [0, 1]}, "reversed"),
        ({"s": [-0.1, 0.6], "t": [0, 1]}, "-1/10 is negative"),
        ({"s": [0, 0.5, 1], "t": [0, 1]}, "expected a number"),
        ({"s": [[0, 1], 1], "t": [0, 1]}, "expected a number"),
        ({"s": [0, "x"], "t": [0, 1]}, "expected a number"),
    ],
)
def test_a_faulty_row_is_named(row, cause):
    with pytest.raises(dx.InputError, match=f"state 's', action 'leap': .*{cause}"):
        dx.MDP({"s": {"wait": "s", "leap": row}}, absorbing="t")


def test_an_advisor_has_no_intervals():
    with pytest.raises(dx.InputError, match="expected a number"):
        model(advisor={"0": {"a": [0, 1], "b": [0, 1]}})


@pytest.mark.parametrize("suffix", [".json", ".yaml", ".drn", ".tra", ".csv"])
def test_writing_keeps_them(tmp_path, suffix):
    for mdp in [
        model(reach=1),
        *[model(), model(until=[1, 2], minimize=True)] * (suffix != ".tra"),
    ]:
        dx.save(mdp, path := tmp_path / f"m{suffix}")
        assert dx.load(path) == mdp


def test_a_format_that_would_lose_them_refuses(tmp_path):
    paid = dx.MDP({"s": {"a": [([0.6, 0.7], "s", 1), ([0.3, 0.4], "t", 0)]}, "t": {"a": "s"}})
    bandit = dx.MDP({"s": {"a": [([0.6, 0.7], "s", 1), ([0.3, 0.4], "s", 0)]}})
    assert ends(dx.analyze(bandit).initial_gain_bounds) == (F(3, 5), F(7, 10))
    for mdp, kept, lost in (
        (model(), "drn", "tra"),
        (paid, "json", "drn"),
        (bandit, "csv", "json"),
    ):
        dx.save(mdp, path := tmp_path / f"kept.{kept}")
        assert dx.load(path) == mdp
        with pytest.raises(dx.InputError, match="keep"):
            dx.save(mdp, tmp_path / f"lost.{lost}")
    assert not list(tmp_path.glob("lost*"))


@pytest.mark.parametrize("suffix", [".json", ".drn"])
def test_the_actions_of_a_state_share_its_reward_only_if_it_is_the_states(tmp_path, suffix):
    for rewards, sane in (([1, 2], True), ({"a": [1, 2], "b": [1, 2]}, None)):
        dx.save(
            dx.MDP({"s": {"a": "s", "b": "s"}}, {"s": rewards}), path := tmp_path / f"m{suffix}"
        )
        assert dx.check_sanity(dx.load(path), {"s": "a"}).sane is sane


def test_a_start_distribution_a_class_and_delegation_keep_them(tmp_path):
    drawn = model(initial={"1": [0.2, 0.3], "2": [0, 1]})
    assert ends(dx.analyze(drawn).initial_gain_bounds) == (F(1, 5), F(3, 10))
    other = dx.MDP(
        {"x": {"a": {"x": [0, 0.5], "1": [0.5, 1]}}, "1": {"a": "1"}}, {"1": [3, 4]}, advisor={}
    )
    joined = dx.HypothesisClass({"m": model(advisor={"0": "a"}), "n": other}, own_starts=True)
    dx.save(joined, path := tmp_path / "class.json")
    for found in (joined, dx.load_class(path)):
        assert ends(dx.analyze(found["m"]).initial_gain_bounds) == (F(2, 5), F(1, 2))
        assert ends(dx.analyze(found["n"]).initial_gain_bounds) == (3, 4)
    delegated = dx.delegated(model(until=[1, 2], minimize=True), {"0": {"a": 0.5, "b": 0.5}})
    assert ends(delegated.transition_bounds("0|a", "⊥")["1|a"]) == (F(1, 5), F(9, 20))
    assert ends(dx.evaluate(delegated, lambda _: "a").total_bounds["0|⊥"]) == (1, 2)


@pytest.mark.parametrize(("given", "lacking"), [("lower", "upper"), ("upper", "lower")])
def test_a_table_with_one_end_is_told_the_other(tmp_path, given, lacking):
    (path := tmp_path / "half.csv").write_text(f"state,action,next_state,{given}\na,x,a,1\n")
    with pytest.raises(dx.InputError, match=f"no column '{lacking}'"):
        dx.load(path)
