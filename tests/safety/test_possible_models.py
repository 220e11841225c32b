"""Every claim about a model with intervals, tested in models that the intervals allow."""

import math
from dataclasses import replace
from fractions import Fraction as F

import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.model.mdp import with_view
from drlexact.model.view import row_view
from tests.solver.boxes import RandomBox, with_intervals

BLANK = dx.MDP({}, absorbing=["s"])


def as_model(view):
    return with_view(BLANK, view, ())


def pairs(table):
    return {(state, action) for state, actions in table.items() for action in actions}


class Sample:
    """An uncertain model, an advisor, and some possible models."""

    def __init__(self, seed):
        box = RandomBox(seed)
        self.mdp = as_model(box.uncertain(box.rng.choice(["given", "rounding"])))
        view, chances = row_view(self.mdp), box.random_policy()
        self.advisor = {s: dict(row) for s, row in view.by_action(chances.__getitem__).items()}
        self.truths = [as_model(box.random_model()) for _ in range(4)]
        self.bad, self.reachable_only = box.rng.choice(view.states), box.rng.random() < 0.5


def has_totals(sample):
    """Whether no model refuses the question, for a cycle of rewards of both signs."""
    try:
        for mdp in (sample.mdp, *sample.truths):
            dict(dx.analyze(mdp).total) if mdp.objective.is_total else None
    except dx.InputError:
        return False
    return True


@pytest.mark.parametrize("seed", range(48))
def test_values_and_traps(seed):
    sample = Sample(seed)
    found, traps = dx.analyze(sample.mdp), dx.traps(sample.mdp)
    for truth in sample.truths:
        true, true_traps = dx.analyze(truth), dx.traps(truth)
        assert all(true.gain[s] in found.gain_bounds[s] for s in truth.states)
        assert all(
            set(targets) <= set(true_traps.irreversible[state][action])
            for state, row in traps.irreversible.items()
            for action, targets in row.items()
        )
        assert pairs(traps.trap_actions) <= pairs(true_traps.trap_actions)
        assert pairs(found.safe_actions) <= pairs(true.safe_actions)
        for state, action in pairs(true_traps.trap_actions):
            assert true_traps.trap_actions[state][action] in traps.loss_bounds[state][action]
        for state, kind in traps.trap_states.items():
            assert kind in ("undecided", true_traps.trap_states[state])
            assert all(move[2] in truth.transition(*move[:2]) for move in traps.witnesses[state])


@pytest.mark.parametrize("seed", range(48))
def test_sanity_repair_and_risk(seed):
    sample = Sample(seed)
    if not has_totals(sample):
        return
    mdp, advisor, only = sample.mdp, sample.advisor, {"reachable_only": sample.reachable_only}
    verdict = dx.check_sanity(mdp, advisor, "1/4", **only)
    repaired = dx.repair(mdp, advisor, "1/4", **only)
    assert dx.check_sanity(mdp, repaired.advisor, "1/4", **only).sane is repaired.sane
    risks = {steps: dx.risk(mdp, advisor, bad=sample.bad, horizon=steps) for steps in (None, 3)}
    for truth in sample.truths:
        true = dx.check_sanity(truth, advisor, "1/4", **only)
        assert verdict.sane in (None, true.sane) and true.epsilon_bound in verdict.epsilon_range
        assert not repaired or dx.check_sanity(truth, dict(repaired.advisor), "1/4", **only)
        for steps, risk in risks.items():
            own = dx.risk(truth, advisor, bad=sample.bad, horizon=steps)
            assert own.gain in risk.gain_bounds
            assert own.bad_probability in risk.bad_probability_bounds
            assert own.trap_probability in risk.trap_probability_bounds


@pytest.mark.parametrize("seed", range(32))
def test_the_oracle_blames_no_solver_of_a_possible_model(seed):
    sample = Sample(seed)
    if not has_totals(sample):
        return
    keys = ["gain", "action_gain", "safe_actions", "blackwell_actions", "policy"]
    for truth in sample.truths:
        answers = dx.analyze(truth, only=keys + ["total"] * truth.objective.is_total).to_json()
        assert dx.judge(sample.mdp, answers, require="blackwell-optimal")


def bet(reach="1/20", **changes):
    """`bold` wins with probability 3/5, `shy` with 11/20 and `rash` with 1/5, within `reach`."""
    odds = {"bold": F(3, 5), "shy": F(11, 20), "rash": F(1, 5)}
    rows = {action: {"win": p, "pit": 1 - p} for action, p in odds.items()}
    exact = dx.MDP({"s": rows}, {"win": 1}, absorbing=["win", "pit"])
    view = with_intervals(exact, lambda _: mpq(reach))
    return with_view(exact, replace(view, intervals=replace(view.intervals, **changes)), ())


def test_text_leads_with_the_bounds():
    mdp = bet()
    assert "Gain [11/20, 13/20] from" in dx.analyze(mdp).summary()[0]
    assert "bold?, shy?" in str(dx.analyze(mdp))
    assert "[3/10, 1/2]" in str(dx.traps(mdp)) and "[3/10, 1/2]" in str(
        dx.explain(mdp, "s", "rash")
    )
    assert "gain [1/2, 3/5]" in dx.evaluate(mdp, {"s": "shy"}).summary()[0]
    assert "probability [0, 1]" in dx.risk(mdp, {"s": "shy"}).summary()[0]
    assert not dx.judge(mdp, {"initial_gain": "7/10"}) and not dx.judge(
        mdp, {"policy": {"s": "rash"}}
    )
    assert dx.judge(mdp, dx.analyze(mdp))


def test_an_exact_model_has_equal_ends_and_no_new_keys():
    lake = dx.load("example:frozen_lake")
    assert dx.analyze(lake).initial_gain_bounds == F(14, 17) == dx.risk(lake).best_gain_bounds
    assert dx.traps(lake).loss_bounds["2"]["left"] == F(5, 51)
    assert dx.analyze(lake).total_bounds["0"].to_json() == {"lower": "inf", "upper": "inf"}
    for call in (dx.analyze, dx.traps, dx.check_sanity, dx.risk, dx.evaluate):
        assert not [key for key in call(lake).to_json() if key.endswith(("bounds", "range"))]


CALLS = {
    "analyze": (False, dx.analyze),
    "traps": (False, dx.traps),
    "explain": (False, lambda mdp: dx.explain(mdp, "s", "shy")),
    "sanity": (False, dx.check_sanity),
    "repair": (False, lambda mdp: dx.repair(mdp, None, "1/4")),
    "risk": (False, dx.risk),
    "evaluate": (False, dx.evaluate),
    "judge": (False, lambda mdp: dx.judge(mdp, {"initial_gain": 0.6})),
    "values": (True, lambda mdp: dx.values(mdp, "1/2")),
    "laurent": (True, lambda mdp: dx.laurent(mdp, 1)),
    "threshold": (True, dx.threshold),
    "symbolic": (True, dx.symbolic),
    "regret": (
        True,
        lambda mdp: dx.regret(
            dx.HypothesisClass({"h": mdp}), gamma="1/2", epsilon="1/2", allow_insane=True
        ),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_says_what_it_is_true_of(name):
    is_nominal, call = CALLS[name]
    result = call(with_advisor(bet(origin="samples", confidence=mpq(19, 20))))
    assert result.statistical and result.confidence == F(19, 20)
    assert result.to_json().items() >= {"statistical": True, "confidence": "19/20"}.items()
    assert str(result).count("confidence 19/20") == 1
    assert result.summary()[0].startswith("In the nominal model only") == is_nominal
    assert "statistical" not in call(with_advisor(bet())).to_json()


def with_advisor(mdp):
    return mdp.with_advisor({"s": "bold"})


def test_floats_are_too_precise_for_a_warning():
    p = math.exp(-1)
    mdp = dx.MDP({"s": {"a": {"win": p, "pit": 1 - p}}}, {"win": 1}, absorbing=["win", "pit"])
    assert "nominal" not in str(dx.values(mdp, "1/2")) + str(dx.threshold(mdp))
    assert "Gain ≈0.3678794412 " in str(dx.analyze(mdp))
    assert "probability ≈0.6321205588," in str(dx.risk(mdp, {}, bad="pit"))


def test_a_policy_on_rounded_numbers_has_tight_bounds():
    rows = {"a": {"win": "0.731", "pit": "0.268"}, "b": "pit"}
    mdp = dx.MDP({"s": rows}, {"win": 1}, absorbing=["win", "pit"])
    found = dx.risk(mdp, {"s": "a"}, bad="pit")
    assert F(73, 100) < found.gain_bounds.lower and found.bad_probability_bounds.width < F(1, 400)


def test_a_repair_is_proved_sane_or_says_that_none_can_be():
    assert dx.repair(bet("1/100"), {"s": "shy"}, "1/4").advisor["s"] == {"bold": 1}
    failed = dx.repair(bet(), {"s": "rash"}, "1/4")
    assert not failed and failed.unproved == ["s"] and failed.to_json()["sane"] is None
    assert failed.summary()[0].startswith("No advisor can be proved sane")


def test_a_repair_raises_each_action_that_may_be_optimal():
    rows = {"a": {"s": "1/2", "win": "1/2"}, "b": {"s": "11/20", "win": "9/20"}, "wait": "s"}
    exact = dx.MDP({"s": rows}, {"win": 1}, absorbing=["win"])
    mdp = with_view(exact, with_intervals(exact, lambda _: mpq(1, 10)), ())
    repaired = dx.repair(mdp, {"s": {"a": "1/2", "wait": "1/2"}}, "1/4", margin="1/20")
    assert repaired.distance == {"s": F(3, 10)} and dx.check_sanity(mdp, repaired.advisor, "1/4")
    assert not dx.repair(mdp, {"s": "a"}, "1/2")


def test_a_rounded_advisor_is_an_interval_too():
    mdp = dx.MDP({"s": {"a": "win", "b": "s", "c": "s"}}, {"win": 1}, absorbing=["win"])
    advisor = {"s": {"a": "0.269", "b": "0.413", "c": "0.317"}}
    verdicts = [dx.check_sanity(mdp, advisor, e).sane for e in ("4/15", "2693/10000", "3/11")]
    assert verdicts == [True, None, False]
    timed = dx.MDP({"s": dict.fromkeys("abc", "s")}, {"s": {"a": 1}}).ask(within=2)
    assert dx.check_sanity(timed, advisor, "2693/10000", min_loss=1).sane is None


def test_a_log_supports_nothing_that_is_undecided():
    found = dx.check_log(bet(), {"s": {"bold": 1000}}, "1/2").states["s"]
    assert found.finding == "undecided" and found.trap_probability.upper == 1
    assert dx.check_log(bet("1/100"), {"s": {"bold": 1000}}).states["s"].finding == "supported"


def test_a_tolerance_states_its_cost():
    rows = {"go": "win", "rest": "s", "slip": {"s": "999/1000", "pit": "1/1000"}}
    mdp = dx.MDP({"s": rows}, absorbing=["win", "pit"], advisor={"s": "go"})
    verdict = dx.check_sanity(mdp.ask(avoid="pit"), min_loss="1/1000")
    assert verdict and verdict.to_json()["worst_gain"] == "0"
    assert "probability of avoiding the bad states is 0." in verdict.summary()[0]
    idle = dx.check_sanity(mdp.ask(reach="win"), min_loss="1/2000")
    assert (idle.worst_gain, idle.guarantee) == (0, 1)
    assert dx.check_sanity(bet(), {"s": "shy"}, min_loss="1/5").worst_gain == F(1, 2)


def test_noise_in_shaping_rewards_makes_no_policy_circle():
    rng = range(4)
    height = {(x, y): -math.hypot(3 - x, 3 - y) for x in rng for y in rng}
    steps = {"E": (1, 0), "W": (-1, 0), "N": (0, 1), "S": (0, -1)}
    moves = {
        (x, y): {a: (min(max(x + i, 0), 3), min(max(y + j, 0), 3)) for a, (i, j) in steps.items()}
        for x, y in height
    }
    rewards = {s: {a: height[t] - height[s] for a, t in row.items()} for s, row in moves.items()}
    mdp = dx.MDP(moves, rewards).ask(until=[(3, 3)])
    found = dx.analyze(mdp)
    assert found.initial_total_bounds.upper == math.inf
    assert found.initial_total == pytest.approx(math.hypot(3, 3))
    assert dx.risk(mdp, found.policy, bad=[(3, 3)]).bad_probability == 1


def test_the_robust_policy_has_the_best_worst_case():
    rows = {"gamble": {"win": "3/5", "pit": "2/5"}, "bank": "half"}
    exact = dx.MDP({"s": rows}, {"win": 1, "half": "1/2"}, absorbing=["win", "half", "pit"])
    found = dx.analyze(with_view(exact, with_intervals(exact, lambda _: mpq(1, 5)), ()))
    assert (found.policy["s"], found.robust_policy["s"]) == ("gamble", "bank")
