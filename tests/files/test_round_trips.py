import csv
import json
import os
import random
from fractions import Fraction as F

import jsonschema
import pytest

import drlexact as dx
from tests.families import make, tiny
from tests.learning.classes import case

SUFFIXES = [".json", ".yaml", ".drn", ".tra", ".csv", ".tsv"]
NAMES = ["=1+1", "on", "007", 'a "b", c', "'x", "é\n#", "-", "<<", "null", "a0", "1e3", "[x]: y"]
AWKWARD = dx.MDP(
    {
        name: {name: NAMES[k - 1], NAMES[k - 2]: {name: "1/3", NAMES[k - 3]: "2/3"}}
        for k, name in enumerate(NAMES)
    },
    {name: {name: F(-k, 7), NAMES[k - 2]: {name: k}} for k, name in enumerate(NAMES)},
    initial="007",
    labels={"min": NAMES[:3], "label0": ["on"], 'a "b" [c]': NAMES[2:], "deadlock": ["-"]},
    advisor={name: {name: "1/4", NAMES[k - 2]: "3/4"} for k, name in enumerate(NAMES)},
)


def meaning(mdp):
    rows = {
        (s, a): (mdp.transition(s, a), mdp.reward(s, a))
        for s in mdp.states
        for a in mdp.actions_at(s)
    }
    labels = {label: set(states) for label, states in mdp.labels.items()}
    return mdp.initial, rows, mdp.advisor and dict(mdp.advisor), mdp.notes, labels, mdp.objective


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_round_trip_keeps_everything(tmp_path, suffix):
    models = [AWKWARD, make("rare_events", 10), dx.load("example:cliff_walk")]
    for mdp in models + [tiny(random.Random(seed)) for seed in range(20)]:
        dx.save(mdp, path := tmp_path / f"model{suffix}")
        again = dx.load(path)
        assert meaning(again) == meaning(mdp)
        assert dx.analyze(again).blackwell_actions == dx.analyze(mdp).blackwell_actions


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "objective",
    [{"reach": "15", "avoid": "6"}, {"avoid": "5", "minimize": True}, {"until": "15"}],
)
def test_a_round_trip_keeps_the_objective(tmp_path, suffix, objective):
    dx.save(mdp := dx.load("example:frozen_lake", **objective), path := tmp_path / f"m{suffix}")
    assert meaning(again := dx.load(path)) == meaning(mdp)
    assert dx.analyze(again).gain == dx.analyze(mdp).gain


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_round_trip_makes_no_trap_of_rounding(tmp_path, suffix):
    whole = {"won": 0.7310585786300049, "lost": 0.2689414213699951}
    split = {"won": 0.10443693980428641, "won too": 0.6266216388257184, "lost": 0.2689414213699952}
    rows = {"s": {"whole": whole, "split": split}}
    mdp = dx.MDP(rows, {"won": 1, "won too": 1}, absorbing=list(split))
    dx.save(mdp, path := tmp_path / f"m{suffix}")
    found = dx.traps(dx.load(path)).to_json()
    assert not any(found["trap_actions"].values()) and found["undecided"] == {"s": list(rows["s"])}


def test_a_class_keeps_its_prior_and_each_models_labels(tmp_path):
    models = {name: dx.MDP({"s": {"a": "s"}}, labels={name: ["s"]}, minimize=True) for name in "xy"}
    dx.save(hypotheses := dx.HypothesisClass(models, prior=["1/3", "2/3"]), tmp_path / "c.json")
    again = dx.load_class(tmp_path / "c.json")
    assert dict(again) == dict(hypotheses) and again.prior == {"x": F(1, 3), "y": F(2, 3)}
    jsonschema.validate(json.loads((tmp_path / "c.json").read_bytes()), dx.schema())


def test_explicit_files_follow_the_rules_of_prisms_importer(tmp_path):
    close = F(1, 3) + F(1, 10**30)
    rows = {"s": {"0": {"s": "1/3", "t": "2/3"}, "min": {"s": close, "t": 1 - close}}}
    mdp = dx.MDP(rows, {"s": {"0": {"t": 1}}}, absorbing=["t"], labels={"a b": ["t"]})
    dx.save(mdp, tmp_path / "m.tra")
    assert dx.load(tmp_path / "m.tra") == mdp
    counts, *lines = [line.split(" ") for line in (tmp_path / "m.tra").read_text().splitlines()]
    assert counts == ["2", "3", "5"] and [line[4] for line in lines[:3]] == ["a0", "a0", "a1"]
    assert [float(line[3]) for line in lines] == [1 / 3, 2 / 3, 1 / 3, 2 / 3, 1]
    two_thirds = lines[1][3]
    assert (tmp_path / "m.trew").read_text() == f"2 3 2\n0 0 0 {two_thirds}\n0 0 1 {two_thirds}\n"
    assert (tmp_path / "m.lab").read_text() == '0="init" 1="deadlock" 2="label0"\n0: 0\n1: 2\n'


def test_the_data_beside_a_tra_file_is_not_applied_to_another_model(tmp_path):
    dx.save(dx.MDP({"s": {"a": "s"}}, {"s": 1}, minimize=True), tmp_path / "m.tra")
    (tmp_path / "m.trew").write_text("1 1 1\n0 0 0 5\n")
    with pytest.raises(dx.InputError, match="has changed"):
        dx.load(tmp_path / "m.tra")


def test_a_tra_file_with_its_names_in_a_comment(write):
    comment = '# drlexact: {"actions": ["go on"], "states": ["s"], "renamed": true}'
    write("m.trew", "1 1 1\n0 0 0 1/3\n")
    path = write("m.tra", f"# Transitions (MDP)\n{comment}\n1 1 1\n0 0 0 1 a0\n")
    assert dx.load(path) == dx.MDP({"s": {"go on": "s"}}, {"s": "1/3"})


@pytest.mark.parametrize("suffix", [".yaml", ".csv", ".npy"])
def test_a_policy_and_safe_sets_become_advisors(tmp_path, suffix):
    found, path = dx.analyze(lake := dx.load("example:frozen_lake")), tmp_path / f"a{suffix}"
    dx.save(found.safe_actions, path)
    uniform = {s: dict.fromkeys(safe, F(1, len(safe))) for s, safe in found.safe_actions.items()}
    assert dx.load_advisor(path, lake) == uniform
    dx.save(found.policy, path)
    assert dx.load_advisor(path, lake) == {s: {action: 1} for s, action in found.policy.items()}


@pytest.mark.parametrize("suffix", [".json", ".yaml", ".csv", ".npy"])
def test_advisors(tmp_path, suffix):
    dx.save(AWKWARD.advisor, path := tmp_path / f"advisor{suffix}")
    assert dx.load_advisor(path, AWKWARD) == AWKWARD.advisor


def test_a_class_from_several_files(cli):
    for name, mdp in case("fallback").items():
        dx.save(mdp, f"{name}.drn")
    assert cli("convert", "h0.drn", "h1.drn", "h2.drn", "class.yaml").status == 0
    flags = (
        "--gamma",
        "9/10",
        "--eta",
        "1/10",
        "--epsilon",
        "1/4",
        "--episode-length",
        4,
        "--json",
    )
    for models in (["class.yaml"], ["h0.drn", "h1.drn", "h2.drn"]):
        assert cli("regret", *models, *flags).json["mean_regret"]["lower"] == "5517/100000"


def test_no_name_becomes_a_formula(tmp_path):
    dx.save(AWKWARD, tmp_path / "model.csv")
    with open(tmp_path / "model.csv", encoding="utf-8", newline="") as file:
        assert not any(
            cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row[:3]
        )


def test_a_failed_write_leaves_the_old_file(write):
    old = write("model.csv", "old")
    with pytest.raises(dx.InputError, match="spaces"):
        dx.save(dx.MDP({" s": {"a": " s"}}), old, force=True)
    assert old.read_text() == "old" and os.listdir(old.parent) == ["model.csv"]


def test_native_files_fit_the_schema(tmp_path):
    for thing in (AWKWARD, AWKWARD.advisor, case("fallback"), dx.load("example:frozen_lake")):
        dx.save(thing, tmp_path / "file.json", force=True)
        jsonschema.validate(json.loads((tmp_path / "file.json").read_bytes()), dx.schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"transitions": {}, "reward": {}}, dx.schema())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_damaged_file_gives_a_model_or_a_clear_error(tmp_path, suffix):
    dx.save(dx.load("example:river_swim"), path := tmp_path / f"model{suffix}")
    originals = {file: file.read_bytes() for file in sorted(tmp_path.iterdir())}
    scraps = [
        b"",
        b"\n",
        b" ",
        b'"',
        b"[",
        b"]",
        b"{",
        b":",
        b",",
        b"-",
        b"0",
        b"9" * 30,
        b"/",
        b"*a",
        b"\xff",
        b"\xc2\xb2",
    ]
    rng, refused = random.Random(suffix), 0
    for _ in range(400):
        file = rng.choice(list(originals))
        data = bytearray(originals[file])
        for _ in range(rng.randint(1, 3)):
            start, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
            data[start : start + rng.choice([0, 1, 1, 8, 9999])] = rng.choice(
                [*scraps, data[other : other + 20]]
            )
        file.write_bytes(data)
        try:
            mdp = dx.load(path)
            assert all(
                sum(mdp.transition(s, a).values()) == 1
                for s in mdp.states
                for a in mdp.actions_at(s)
            )
        except dx.InputError as error:
            refused += 1
            assert str(error).startswith(str(path))
        file.write_bytes(originals[file])
    assert refused > 200


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_positions_mean_the_same_afterwards(tmp_path, suffix):
    rows = {0: {1: 1}, 1: {0: 0, 1: 1}, 2: {0: 0, 1: 1}}
    dx.save(
        dx.MDP(rows, {1: 1}, 2, actions=[0, 1], grid=[[0, None], [1, 2]]), tmp_path / f"m{suffix}"
    )
    for advisor in ([1, 1, 0], [[0, 1], [0, 1], [1, 0]]):
        assert dx.load(tmp_path / f"m{suffix}", advisor=advisor).advisor == {
            "0": {"1": 1},
            "1": {"1": 1},
            "2": {"0": 1},
        }


def test_states_that_differ_only_in_case_survive_a_table(tmp_path):
    dx.save(mdp := dx.MDP({"A": {"go": "a"}, "a": {"go": "a"}}), tmp_path / "m.csv")
    assert meaning(dx.load(tmp_path / "m.csv")) == meaning(mdp)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_prism_model_keeps_its_names_labels_and_objective(write, suffix):
    text = "mdp module m x:[0..2]; [go] x=0 -> 1/3:(x'=1) + 2/3:(x'=2); [stay] true -> true;"
    path = write("m.nm", text + ' endmodule label "won" = x=1;')
    mdp = dx.load(path, reach="won")
    dx.save(mdp, copy := path.with_suffix(suffix))
    again = dx.load(copy)
    assert list(again.states) == list(mdp.states) and list(again.labels["won"]) == ["x=1"]
    assert again.objective == mdp.objective and dx.analyze(again).initial_gain == F(1, 3)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_label_called_init_does_not_move_the_initial_state(tmp_path, suffix):
    mdp = dx.MDP({"s": {"a": "t"}, "t": {"a": "s"}}, initial="t", labels={"init": ["s"]})
    dx.save(mdp, path := tmp_path / f"m{suffix}")
    assert meaning(dx.load(path)) == meaning(mdp)


@pytest.mark.parametrize("keyword", ["minmax", "maxmin", "minmin", "maxmax", "Pminmax", "module"])
def test_no_keyword_of_prism_is_exported_as_a_name(tmp_path, keyword):
    mdp = dx.MDP({"s": {keyword: "s"}}, {"s": 1}, labels={keyword: ["s"]})
    dx.save(mdp, tmp_path / "m.tra")
    assert keyword not in (tmp_path / "m.tra").read_text() + (tmp_path / "m.lab").read_text()
    assert dx.load(tmp_path / "m.tra") == mdp


@pytest.mark.parametrize("suffix", [".json", ".drn", ".tra"])
@pytest.mark.parametrize(
    "question",
    [{"reward": "fuel"}, {"reach": "port"}, {"reward": "time", "until": "port"}, {"goal": "port"}],
)
@pytest.mark.parametrize("chance", ["1/3", ["1/4", "1/2"]])
def test_a_question_keeps_the_other_reward_structures(tmp_path, suffix, question, chance):
    sail = {"port": chance, "sea": "2/3" if chance == "1/3" else ["1/2", "3/4"]}
    moves = {"sea": {"sail": sail, "row": "port"}, "port": {"leave": "sea"}}
    structures = {"time": {"sea": {"sail": 1, "row": 7}, "port": 1}, "fuel": {"sea": "1/7"}}
    whole = dx.MDP(moves, reward_structures=structures)
    dx.save(asked := whole.ask(**question), path := tmp_path / f"m{suffix}")
    for _ in range(2):
        read = dx.load(path)
        assert read.reward_structures == ("time", "fuel")
        assert dx.analyze(read).initial_gain == dx.analyze(asked).initial_gain
        for name in structures:
            cheapest = {"reward": name, "until": "port", "minimize": True}
            assert read.ask(**cheapest) == whole.ask(**cheapest)
        dx.save(read, path)


@pytest.mark.parametrize("suffix", [".json", ".drn", ".tra"])
def test_a_property_keeps_the_reward_structures(write, suffix):
    text = (
        'mdp module m x : [0..3]; [] x<3 -> (x\'=x+1); endmodule rewards "t" true : 2; endrewards'
    )
    path = write("m.nm", text)
    dx.save(dx.load(path, property="Pmax=? [ F x=2 ]"), saved := path.with_suffix(suffix))
    assert dx.analyze(dx.load(saved)).initial_gain == 1
    assert dx.analyze(dx.load(saved, reward="t", until="x=2")).initial_total == 4
