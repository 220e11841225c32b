import math

import pytest

import drlexact as dx
from tests.oracle.rounded import undecided_model

BOTH = ["whole", "split"]


def test_either_side_of_an_undecided_tie_is_a_right_answer():
    mdp = undecided_model()
    assert dx.check_sanity(mdp).sane is None
    for actions in (BOTH, BOTH[:1], BOTH[1:]):
        sets = {"safe_actions": {"s": actions}, "blackwell_actions": {"s": actions}}
        verdict = dx.judge(mdp, sets | {"policy": {"s": actions[-1]}}, require="blackwell-optimal")
        assert verdict and verdict.policy == "blackwell-optimal"
    assert dx.judge(mdp, {"sane": True, "epsilon_bound": 0.5})
    assert dx.judge(mdp, {"sane": False, "epsilon_bound": 0})
    assert not dx.judge(mdp, {"epsilon_bound": 0.9})
    assert not dx.judge(mdp, {"blackwell_actions": {"s": []}})


def test_a_real_trap_in_a_rounded_model_is_still_blamed():
    rows = {"good": {"won": 0.7182818284590451, "lost": 0.2817181715409549}, "bad": "lost"}
    mdp = dx.MDP({"s": rows}, {"won": 1}, absorbing=["won", "lost"])
    assert dx.judge(mdp, {"policy": {"s": "bad"}}).policy == "trap-taking"
    assert not dx.judge(mdp, {"safe_actions": {"s": ["good", "bad"]}})


@pytest.mark.parametrize(("action", "line"), [("whole", None), ("split", None), ("quit", 7)])
def test_an_agent_may_take_an_undecided_action_but_no_trap(action, line):
    mdp = undecided_model(quit="lost")
    assert dx.analyze(mdp).blackwell_actions["s"] == ["split"]
    step = {"state": "s", "sampled": "one", "action": action, "next_state": "lost"}
    hypotheses = dx.HypothesisClass({"one": mdp, "two": mdp})
    setting = {"epsilon": "1/4", "eta": "1/10", "episode_length": 5, "allow_insane": True}
    assert dx.check_trace(hypotheses, [step], **setting).line == line
    assert bool(dx.check_trace(hypotheses, [step], strict=True, **setting)) == (action == "split")


def test_a_certificate_tells_the_nominal_verdict_from_the_proved_one():
    certificate = dx.certify(mdp := undecided_model(), claims=["risk"])
    claims, verdict = certificate["claims"], dx.verify(mdp, certificate)
    assert claims["sanity"]["sane"] is False and claims["sanity"]["scope"] == "the model as read"
    assert claims["traps"]["losses"] == {"s": {"whole": "1/10000000000"}}
    assert verdict.undecided == 2 and verdict.sanity["sane"] is None
    assert "leaves the advisor's sanity undecided" in str(verdict)


@pytest.mark.parametrize(
    ("mdp", "is_rounded"),
    [
        (undecided_model(reward=2), True),
        (dx.MDP({0: {"a": {0: "0.333", 1: "0.333", 2: "0.333"}}}, absorbing=[1, 2]), True),
        (dx.load("example:two_doors"), False),
    ],
)
def test_a_refusal_says_when_the_certificate_may_have_to_be_made_again(mdp, is_rounded):
    verdict = dx.verify(mdp, dx.certify(undecided_model()))
    assert not verdict and ("made again" in str(verdict)) == is_rounded


def test_a_certificate_with_an_advisor_is_about_the_same_model():
    rows = {"a": {"won": "0.331", "lost": "0.669"}, "b": {"won": "1/3", "lost": "2/3"}}
    mdp = dx.MDP({"s": rows | {"c": rows["b"]}}, {"won": 1}, absorbing=["won", "lost"])
    advisor = {"s": dict.fromkeys("abc", "0.333")}
    certificate = dx.certify(mdp, advisor, claims="risk")
    verdict = dx.verify(mdp, certificate, advisor)
    assert verdict and verdict.sanity["sane"] == dx.check_sanity(mdp, advisor).sane
    assert dx.verify(mdp, dx.certify(mdp, advisor), advisor)


def tolls(**objective):
    rows = {"s": {"short": "end", "long": "t", "lost": "pit"}, "t": {"on": "end"}}
    return dx.MDP(rows, {"s": 2, "t": 3, "pit": 1}, absorbing=["end", "pit"], **objective)


def test_costs_are_judged_as_costs():
    mdp = tolls(until="end", minimize=True)
    right = {"gain": {"pit": 1}, "bias": {"s": 2}, "total": [2.0, 3.0, 0.0, math.inf]}
    assert dx.judge(mdp, right | {"discounted_value": {"s": 2, "pit": 2}}, gamma="1/2")
    wrong = {"gain": {"pit": -1}, "bias": {"s": -2}, "total": {"pit": "-inf", "s": "inf"}}
    assert len(dx.judge(mdp, wrong).mistakes) == 4
    assert dx.judge(mdp, {"policy": {"s": "short"}}, gamma="1/2")
    assert str(dx.judge(mdp, {"policy": {"s": "long"}}, gamma="1/2").mistakes[0]).endswith("be 1")
    verdict = dx.judge(tolls(minimize=True), {"policy": {"s": "lost"}})
    assert "average cost 1 against 0" in str(verdict)


def test_under_until_a_policy_must_earn_the_best_total():
    mdp = tolls(until="end", minimize=True)
    assert dx.judge(mdp, {"policy": {"s": "short"}})
    assert "total cost 5 against 2" in str(dx.judge(mdp, {"policy": {"s": "long"}}).mistakes[0])
    assert dx.judge(mdp, {"policy": {"s": "long"}}, require="trap-free")


@pytest.mark.parametrize(
    "mdp", [undecided_model(), tolls(until="end", minimize=True), tolls(avoid="pit")]
)
def test_our_own_results_are_right_answers(mdp):
    assert dx.judge(mdp, dx.analyze(mdp)) and dx.judge(mdp, dx.values(mdp, "9/10"))
