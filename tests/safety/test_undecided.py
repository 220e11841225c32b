"""Verdicts on models with rounded numbers, and with a threshold on losses."""

import math
import random
from fractions import Fraction as F

import pytest

import drlexact as dx
from tests.safety.models import description, model, random_advisor

P = math.exp(-1)


def near_tie(direction=2):
    """`whole` earns P, and `split` the mean of P/7 and 13P/7, which as floats is not quite P."""
    rewards = {"mean": P, "low": P / 7, "high": 13 * P / 7 + direction * 2**-54}
    rows = {"whole": "mean", "split": {"low": "1/2", "high": "1/2"}, "fall": "pit"}
    return dx.MDP({"s": rows}, rewards, absorbing=[*rewards, "pit"])


@pytest.mark.parametrize("direction", [2, -2])
def test_an_undecided_action_is_no_trap_and_leaves_sanity_open(direction):
    mdp = near_tie(direction)
    both = ["whole", "split"]
    assert dx.analyze(mdp).undecided["s"] == both and dx.analyze(mdp).safe_actions["s"] == []
    assert list(dx.traps(mdp).trap_actions["s"]) == ["fall"]
    assert dx.traps(mdp).to_json()["undecided"] == {"s": both}
    assert set() < set(dx.shield(mdp).safe_actions["s"]) <= set(both)
    assert dx.shield(mdp, budget="1e-12").safe_actions["s"] == both
    for action in both:
        assert dx.explain(mdp, "s", action).verdict == "undecided"
        verdict = dx.check_sanity(mdp, {"s": action}, "1/4")
        assert verdict.sane is None and not verdict and not verdict.violations
        assert verdict.undecided == {"s": [action]} and verdict.epsilon_bound == 0
        assert "cannot be decided at this precision" in verdict.summary()[0]
        assert dx.check_sanity(mdp, {"s": {action: "1/2", "fall": "1/2"}}).sane is False
        assert dx.check_log(mdp, [("s", action)]).sane is None
    assert dx.check_sanity(mdp, {"s": dict.fromkeys(both, "1/2")}, "1/2").sane is False
    repaired = dx.repair(mdp, {"s": "fall"}, "1/4")
    assert dx.check_sanity(mdp, repaired.advisor, "1/4").sane is None
    assert dx.check_sanity(mdp, repaired.advisor, "1/4", min_loss="1e-12").violations == ()
    (noise,) = set(both) - set(dx.analyze(mdp).blackwell_actions["s"])
    found = dx.risk(mdp, {"s": noise})
    assert found.trap_probability == found.trap_loss == found.idle_loss == 0 < found.undecided_loss


def test_clause_two_alone_can_be_undecided():
    rewards = {"s": P / 7, "t": 6 * P / 7 + 2**-53, "wait": 6 * P / 7}
    moves = {"s": {"once": "wait", "twice": "t"}, "t": {"on": "end"}, "wait": {"on": "end"}}
    mdp = dx.MDP(moves, rewards, absorbing=["end"])
    verdicts = {dx.check_sanity(mdp, {"s": action}).sane for action in ("once", "twice")}
    assert verdicts == {None} and not dx.traps(mdp).undecided
    either = dx.check_sanity(mdp, {"s": {"once": "1/3", "twice": "2/3"}})
    assert either.sane is True and either.epsilon_bound == F(1, 3)


def test_a_state_that_is_worse_only_by_rounding_is_no_trap_state():
    mdp = near_tie(2)
    assert dx.analyze(mdp).gain["mean"] < dx.analyze(mdp).gain["s"]
    assert dx.traps(mdp).trap_states == {"low": "undecided", "pit": "avoidable"}


def test_an_undecided_verdict_has_status_one(cli):
    mdp = near_tie()
    dx.save(mdp.with_advisor({"s": dx.traps(mdp).undecided["s"][0]}), "m.json")
    run = cli("sanity", "m.json", "--json")
    assert run.status == 1 and run.json["sane"] is None


def test_epsilon_is_read_like_the_advisor():
    mdp = dx.MDP({"s": dict.fromkeys("abc", "s")})
    advisor = {"s": dict.fromkeys("abc", "0.333")}
    verdicts = [dx.check_sanity(mdp, advisor, e).sane for e in ("0.332", "0.333", "0.335")]
    assert verdicts == [True, None, False]
    assert dx.check_sanity(mdp, {"s": dict.fromkeys("abc", "0.333333")}, "0.333333").sane is False


def test_a_policy_brings_its_notes(cli, write):
    write("p.yaml", "s1: {a: 0.33333333333333337, b: 0.6666666666666666}\ns2: a")
    for command in ("values", "risk"):
        run = cli(command, "example:two_doors", "--policy", "p.yaml")
        assert run.status == 0 and run.err.count("1/3") == 1
    assert dx.evaluate(
        dx.load("example:two_doors"), {"s1": {"a": 1 / 3, "b": 2 / 3}, "s2": "a"}
    ).notes


@pytest.mark.parametrize("seed", range(40))
def test_min_loss_counts_only_larger_losses(seed):
    rng = random.Random(seed)
    mdp = model(rng, minimize=bool(seed % 2))
    every, gain = dx.traps(mdp), dx.analyze(mdp).gain
    losses = {(s, a): loss for s, row in every.trap_actions.items() for a, loss in row.items()}
    least = rng.choice([F(1, 10), *losses.values()])
    large, found = {pair for pair in losses if losses[pair] > least}, dx.traps(mdp, min_loss=least)
    assert {(s, a) for s, row in found.trap_actions.items() for a in row} == large
    assert set(found.trap_states) == {
        s for s in every.trap_states if abs(gain[s] - gain["a"]) > least
    }
    advisor = random_advisor(rng, mdp)
    verdict = dx.check_sanity(mdp, advisor, "1/10", min_loss=least)
    taken = {(s, a) for s, a in large if a in advisor[s]}
    assert {(v.state, v.action) for v in verdict.violations if v.action} == taken
    repaired = dx.repair(mdp, advisor, "1/10", min_loss=least)
    assert dx.check_sanity(mdp, repaired.advisor, "1/10", min_loss=least)
    assert set(repaired.distance) == {violation.state for violation in verdict.violations}
    for state in repaired.distance:
        small = {a for a in advisor[state] if (state, a) not in large}
        assert small <= set(repaired.advisor[state])


@pytest.mark.parametrize("seed", range(60))
def test_rounding_never_condemns_a_sane_advisor(seed):
    rng = random.Random(seed)
    arguments, places = description(rng), rng.choice([4, 6, 10, 17])
    scale = F(rng.randrange(10**20), 10**20)  # It keeps ties, but no simple fractions.
    rewards = {s: {a: r * scale for a, r in row.items()} for s, row in arguments["rewards"].items()}
    exact = dx.MDP(arguments["transitions"], rewards)
    floats = {
        s: {a: {t: f"{float(p):.{places}f}" for t, p in row.items()} for a, row in rows.items()}
        for s, rows in arguments["transitions"].items()
    }
    rounded = dx.MDP(floats, {s: {a: float(r) for a, r in rewards[s].items()} for s in rewards})
    truth = dx.analyze(exact)
    for _ in range(3):
        advisor = {s: {rng.choice(truth.safe_actions[s]): F(1, 3)} for s in exact.states}
        for state, advice in advisor.items():
            best = rng.choice(truth.blackwell_actions[state])
            advice[best] = advice.get(best, 0) + F(2, 3)
        assert dx.check_sanity(exact, advisor, "1/2").sane is True
        assert dx.check_sanity(rounded, advisor, "1/2").sane is not False
    kinds, true_kinds = dx.traps(rounded).trap_states, dx.traps(exact).trap_states
    assert list(kinds) == list(true_kinds)
    assert all(kinds[state] in ("undecided", true_kinds[state]) for state in kinds)


def test_all_calls_on_one_model_solve_that_model():
    thirds = {"win": "1/3", "pit": "2/3"}
    rows = {"a": {"win": "0.333333", "pit": "0.666667"}, "b": thirds, "c": thirds}
    mdp = dx.MDP({"s": rows}, {"win": 1}, absorbing=["win", "pit"])
    advisor = {"s": dict.fromkeys("abc", "0.333333")}
    loss = dx.analyze(mdp).gain["s"] - mdp.transition("s", "a")["win"]
    assert (dx.check_sanity(mdp, advisor).sane is False) == bool(dx.traps(mdp).trap_actions)
    assert dx.evaluate(mdp, advisor).gain_loss["s"] == loss / 3
    assert dx.check_sanity(mdp, dx.repair(mdp, advisor, "1/2").advisor, "1/2").sane is None


def test_the_oracle_does_not_vouch_for_an_undecided_policy():
    rows = {"a": {"win": [0.6, 0.7], "pit": [0.3, 0.4]}, "b": {"win": "2/3", "pit": "1/3"}}
    bet = dx.MDP({"s": rows}, absorbing=["win", "pit"], reach="win")
    found = dx.judge(bet, {"policy": {"s": "a"}})
    assert found.correct and "at best blackwell-optimal" in str(found)
