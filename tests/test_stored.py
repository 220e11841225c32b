"""Files as each format version wrote them. Never rewrite them: every release must open them."""

import hashlib
import json
import shutil
from fractions import Fraction
from pathlib import Path

import pytest

import drlexact as dx
from drlexact.model.view import row_view
from drlexact.oracle import checker

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", ["model-1.json", "model-1.drn"])
def test_a_model_and_its_certificate(name):
    mdp = dx.load(STORED / name)
    assert dx.check_sanity(mdp).epsilon_bound == Fraction(1, 4)
    assert dx.verify(mdp, STORED / "certificate-1.json")


def test_prisms_explicit_files_with_their_names_in_a_comment():
    mdp = dx.load(STORED / "names-1.tra")
    assert mdp == dx.load(STORED / "names-1.json")
    assert mdp.grid and mdp.advisor and dx.analyze(mdp).initial_gain == Fraction(4, 3)


def test_a_table_and_an_advisors_table():
    table, native = dx.load(STORED / "names-1.csv"), dx.load(STORED / "names-1.json")
    assert (table.initial, set(table.states)) == (native.initial, set(native.states))
    for state in native.states:
        assert table.actions_at(state) == native.actions_at(state)
        assert table.advisor[state] == native.advisor[state]
        for action in native.actions_at(state):
            assert table.transition(state, action) == native.transition(state, action)
            assert table.reward(state, action) == native.reward(state, action)
    assert dx.load_advisor(STORED / "advisor-1.csv", native) == native.advisor


def test_an_export_may_be_written_again(tmp_path):
    for suffix in (".tra", ".lab", ".trew"):
        shutil.copyfile(STORED / f"names-1{suffix}", tmp_path / f"m{suffix}")
    dx.save(doors := dx.load("example:two_doors"), tmp_path / "m.tra")
    assert dx.load(tmp_path / "m.tra") == doors


def test_a_class_and_its_trace():
    assert dx.check_trace(
        dx.load_class(STORED / "class-1.yaml"), STORED / "trace-1.jsonl", strict=True
    )


def test_a_vectors_id_keeps_its_meaning():
    cases = {
        case.id: json.dumps([case.input, case.expected], sort_keys=True)
        for case in dx.vectors().cases
    }
    for name, digest in json.loads((STORED / "vectors-1.json").read_bytes()).items():
        assert hashlib.sha256(cases[name].encode()).hexdigest().startswith(digest)


PROPERTY = STORED / "property-2"  # What release 0.2.0 wrote, for the models that it rewrote.


@pytest.mark.parametrize(
    ("name", "policy"),
    [(name, f"{name}.csv") for name in ("least", "most", "slowest", "chance")]
    + [("least", "least-all.json")],
)
def test_an_optimal_policy_for_a_property_stays_optimal(name, policy):
    mdp = dx.load(PROPERTY / "trip.nm", property=name)
    advisor = dx.load_advisor(PROPERTY / policy, mdp)
    earned, best = dx.evaluate(mdp, advisor), dx.analyze(mdp)
    assert earned.gain == best.gain if name == "chance" else earned.total == best.total
    assert dx.check_sanity(mdp, advisor)
    assert bool(advisor.notes) == (" at at=" in (PROPERTY / policy).read_text(encoding="utf-8"))
    verdict = dx.verify(mdp, PROPERTY / f"{name}-proof.json")
    assert verdict.valid and verdict.sanity["sane"]
    assert verdict.rewritten == (name in ("least", "most")) == ("gain" not in verdict.claims)


def test_a_policy_may_leave_out_the_goal_of_a_property():
    mdp = dx.load(PROPERTY / "trip.nm", property="least")
    assert mdp.actions_at("at=3") == ("rest", "dine")
    assert dx.evaluate(mdp, {"at=0": "walk", "at=1": "walk", "at=2": "ferry"}).total["at=0"] == 3


def test_a_stored_claim_that_is_false_of_the_model_as_written_is_refused():
    mdp = dx.load(PROPERTY / "trip.nm", property="least")
    assert "sanity verdict is false" in dx.verify(mdp, PROPERTY / "misjudged-proof.json").reason
    forged = json.loads((PROPERTY / "least-proof.json").read_bytes())
    forged["claims"]["gain"]["at=0"] = "1"
    assert "gain of 'at=0' is wrong" in dx.verify(mdp, forged).reason
    mdp = dx.load(PROPERTY / "trip.nm", reward="fare", until="at=3", minimize=True)
    assert "totals are false" in dx.verify(mdp, PROPERTY / "until-proof.json").reason


def test_a_certificate_that_lists_undecided_actions(capsys):
    model, proof = STORED / "rounded-2.json", STORED / "rounded-certificate-2.json"
    verdict = dx.verify(dx.load(model), proof)
    assert verdict.valid and verdict.undecided == 1
    assert checker.main([str(model), str(proof)]) == 1
    assert "not proved to be undecided" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["drn", "csv", "tra"])
def test_radii_become_intervals(suffix):
    mdp = dx.load(STORED / "radii-2" / f"radii.{suffix}")
    found, win = dx.traps(mdp), mdp.transition_bounds("s", "a")["win"]
    assert list(found.trap_actions["s"]) == ["c"] and found.undecided == {"s": ["a", "b"]}
    assert win.lower < Fraction("0.7310585786300049") < win.upper < win.lower + Fraction(1, 10**14)
    assert 0 < dx.analyze(mdp.ask(until=["win", "also", "pit"])).initial_total_bounds.width < 1e-12


HARBOUR = STORED / "harbour-2"  # What release 0.2.0 wrote for source.yaml, which has floats.


@pytest.mark.parametrize("suffix", [".yaml", ".drn", ".tra", ".csv"])
def test_labels_an_objective_and_radii(suffix):
    mdp = dx.load(HARBOUR / f"cost{suffix}")
    source = dx.load(HARBOUR / "source.yaml", until="home", minimize=True)
    assert (mdp.labels, mdp.objective, mdp.advisor) == (
        source.labels,
        source.objective,
        source.advisor,
    )
    assert mdp.grid == (None if suffix == ".csv" else source.grid)
    assert mdp.transition("dock", "sail") == source.transition("dock", "sail")
    assert dx.analyze(mdp).total == dx.analyze(source).total and row_view(mdp).is_uncertain
    assert dx.verify(mdp, HARBOUR / "proof-cost.json")


def test_a_question_about_a_probability_alone_and_in_a_class():
    mdp = dx.load(HARBOUR / "reach.json")
    verdict = dx.verify(mdp, HARBOUR / "proof-reach.json")
    assert verdict.valid and verdict.sanity["sane"] is False
    assert list(dx.load_class(HARBOUR / "reachclass.yaml").values()) == [mdp, mdp]
    assert mdp.objective.kind == "reach" and row_view(mdp).is_uncertain


def test_policies_of_release_2():
    mdp = dx.load(HARBOUR / "source.yaml")
    best = dx.Policy(mdp, {"dock": "wait", "sea": "drift", "port": "sail"})
    assert [dx.load_advisor(HARBOUR / name, mdp) for name in ("pol.npy", "pol.yaml")] == [best] * 2
    assert dx.load_advisor(HARBOUR / "adv.json", mdp)["dock"]["wait"] == Fraction(1001, 2000)


def test_a_class_and_a_trace_of_release_2():
    assert dx.check_trace(dx.load_class(HARBOUR / "class.json"), HARBOUR / "trace.jsonl")


def test_an_exported_name_that_looks_like_a_float_of_numpy():
    assert dx.load(STORED / "float-names-1.csv").states == ("1.000000000000000000e+00", "1")


def test_an_exported_lookalike_of_the_initial_state():
    mdp = dx.load(STORED / "lookalikes-1.csv")
    assert mdp.states == ("Go", "go", "x")
    assert mdp.notes == ("'Go' and 'go' were read as two different states",)
