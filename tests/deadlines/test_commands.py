"""Every other call either follows a deadline's clock, or refuses it by name."""

import copy
import inspect
from fractions import Fraction

import pytest

import drlexact as dx
from drlexact.oracle import checker
from tests.deadlines.test_policies import trip
from tests.deadlines.test_values import QUESTIONS
from tests.reference.unrolled import random_model

FOLLOWING = {"analyze", "traps", "explain", "evaluate", "risk", "check_sanity", "judge", "shield"}
FOLLOWING |= {"certify", "verify", "save", "report", "diagram", "state_map"}
FOLLOWING |= {"collect", "observation_policy", "greedy_policy", "softmax_policy"}
FOLLOWING |= {"check"}  # Each property is a question of its own.
ARGUMENTS = {"gamma": "1/2", "gammas": ["1/2"], "truth": "a_safe", "state": "0", "action": "0"}


def calls_on_models():
    for name in sorted(set(dx.__all__) - FOLLOWING):
        if inspect.isfunction(call := getattr(dx, name)):
            first = next(iter(inspect.signature(call).parameters.values()), None)
            if first and any(kind in str(first.annotation) for kind in ("MDP", "HypothesisClass")):
                yield name


@pytest.mark.parametrize("name", list(calls_on_models()))
def test_no_call_ignores_a_deadline(name):
    first, *others = inspect.signature(call := getattr(dx, name)).parameters.values()
    if "ParametricMDP" in str(first.annotation):
        subject = dx.load_parametric("example:frozen_lake_slip", within=3)
    elif "MDP" in str(first.annotation):
        subject = dx.load("example:two_doors", within=3)
    else:
        subject = dx.load_class("example:two_doors_class", within=3)
    needed = [p.name for p in others if p.default is p.empty and "VAR" not in p.kind.name]
    keywords = {key: ARGUMENTS.get(key, 1) for key in needed}
    with pytest.raises(dx.InputError, match="has a deadline, within 3 steps"):
        str(call(subject, **keywords, **({"bad": "s2"} if name == "tradeoff" else {})))


@pytest.mark.parametrize("seed", list(range(12)))
def test_certificates(seed, tmp_path):
    start = {"0": "1/2", "3": "1/2"} if seed % 2 else None
    mdp = random_model(
        seed, **QUESTIONS[seed % 6], minimize=seed > 5, within=seed % 5, initial=start
    )
    mdp = mdp.with_advisor(dict(dx.analyze(mdp).policy))
    certificate = dx.certify(mdp, claims=["traps"])
    assert certificate["claims"]["sanity"]["sane"] == dx.check_sanity(mdp).sane
    assert dx.verify(mdp, certificate)
    paths = [str(tmp_path / name) for name in ("model.json", "certificate.json")]
    dx.save(mdp, paths[0])
    dx.save(certificate, paths[1])
    assert checker.main(paths) == 0
    assert not dx.verify(mdp.ask(**QUESTIONS[seed % 6], within=9), certificate)
    for claim, key in ("gain", "0"), ("safe_actions", "0"), ("sanity", "sane"):
        forged = copy.deepcopy(certificate)
        own = forged["claims"][claim]
        own[key] = {"gain": "1/1001", "safe_actions": [], "sanity": not own[key]}[claim]
        assert not dx.verify(mdp, forged)


def test_what_has_no_certificate():
    with pytest.raises(dx.InputError, match="deadline in steps"):
        dx.certify(trip("default=1"))
    with pytest.raises(dx.InputError, match="certificate of risk"):
        dx.certify(trip(2), policy={"s": "run"})


def test_the_oracle_grades_at_every_reading():
    timed = {"steps_left": {"1": {"s": "run"}, "2": {"s": "walk"}}}
    assert dx.judge(trip(5), {"policy": timed, "gain": {"s": 1.0}})
    assert dx.judge(trip(5), {"policy": {"s": "walk"}}).policy == "trap-taking"
    far = dx.load("example:frozen_lake", reach="15", within=10**6)
    assert dx.judge(far, {"initial_gain": 14 / 17})
    assert not dx.judge(far, {"initial_gain": 0.82})


@pytest.mark.parametrize("question", QUESTIONS[::3])
def test_a_report_names_the_deadline(question, tmp_path):
    mdp = random_model(2, **question, within=4)
    dx.report(mdp.with_advisor(dx.analyze(mdp).policy), path := tmp_path / "report.html")
    assert "within 4 steps" in path.read_text()


def test_classes_and_parameters():
    own = {name: trip("default=0").ask(reach="home", within="default=0") for name in "ab"}
    own["c"] = dx.MDP(
        {"u": {"on": "home"}}, {"u": 1}, absorbing=["home"], reach="home", within="default=0"
    )
    joined = dx.HypothesisClass(own, own_starts=True)
    assert [dx.analyze(mdp).initial_gain for mdp in joined.values()] == [1, 1, 0]
    moves = {"s": {"try": {"s": "1-p", "home": "p"}}}
    family = dx.ParametricMDP(
        moves, absorbing=["home"], ranges={"p": (0, 1)}, reach="home", within=2
    )
    assert dx.analyze(family.at(p="1/2")).initial_gain == Fraction(3, 4)
