"""Totals on models with free cycles, against brute force on the model as it is written."""

import json
import math
import random
from fractions import Fraction as F

import numpy as np
import pytest

import drlexact as dx
from drlexact.graph.components import end_components, lasting_rows
from drlexact.model.view import row_view
from drlexact.oracle import checker
from tests.reference.totals import Run, deterministic_policies

GOAL, SEEDS = "x=0", 12
QUESTIONS = {  # The keywords or the property, whether less is better, and whether it must arrive.
    "until": ({"until": GOAL}, False, False),
    "least": ({"until": GOAL, "minimize": True}, True, True),
    "Rmin": ("Rmin=? [ F x=0 ]", True, True),
    "Rmax": ("Rmax=? [ F x=0 ]", False, True),
}


def random_world(rng, amounts, by_entry):
    states = [f"x={k}" for k in range(rng.randint(3, 5))]

    def action():
        chances = rng.choice([[1], [1], [F(1, 2)] * 2, [F(1, 3), F(2, 3)]])
        shared = rng.choice(amounts)
        return {
            target: (chance, rng.choice([shared, *amounts]) if by_entry else shared)
            for target, chance in zip(rng.sample(states, 2), chances)
        }

    world = {state: {a: action() for a in "abc"[: rng.choice([1, 2, 2, 3])]} for state in states}
    world[GOAL] = {"a": {states[-1]: (1, 5)}}
    # Every state can be reached, since a property builds no others.
    return {"x=9": {"a": dict.fromkeys(states, (F(1, len(states)), 0))}} | world


def random_policy(rng, world):
    chosen = {s: rng.sample(sorted(own), rng.randint(1, len(own))) for s, own in world.items()}
    return {s: dict.fromkeys(own, F(1, len(own))) for s, own in chosen.items() if s != GOAL}


def model_of(world, question, write):
    if isinstance(question, dict):
        moves, rewards = (
            {
                s: {a: {t: pair[k] for t, pair in to.items()} for a, to in own.items()}
                for s, own in world.items()
            }
            for k in range(2)
        )
        return dx.MDP(moves, rewards, **question)
    commands, rewards = [], []
    for state, actions in world.items():
        for action, to in actions.items():
            branches = (f"{p}:(x'={target[2:]})" for target, (p, _) in to.items())
            commands.append(f"[{action}] {state} -> {' + '.join(branches)};")
            rewards.append(f"[{action}] {state} : {next(iter(to.values()))[1]};")
    write("m.props", question)
    text = f"mdp module m x : [0..9] init 9; {' '.join(commands)} endmodule"
    return dx.load(write("m.nm", f"{text} rewards {' '.join(rewards)} endrewards"), property="1")


def total_or_none(read, state):
    try:
        return read()[state]
    except dx.InputError as refusal:
        assert "in the cycle through" in str(refusal)
        return None


def as_advice(policy):
    return {state: {action: 1} for state, action in policy.items()}


@pytest.mark.parametrize("amounts", [[0, 0, 0, 1, 3], [0, 0, 1, -1, 2]], ids=["costs", "signs"])
@pytest.mark.parametrize("name", QUESTIONS)
def test_policies_and_optima_agree_with_brute_force(name, amounts, write):
    question, minimize, must_arrive = QUESTIONS[name]
    for seed in range(SEEDS):
        rng = random.Random(seed)
        world = random_world(rng, amounts, isinstance(question, dict) and seed % 3 == 0)
        mdp = model_of(world, question, write)
        for policy in (random_policy(rng, world) for _ in range(2)):
            check_policy(mdp, policy, Run(world, policy, {GOAL}), must_arrive)
        runs = [Run(world, own, {GOAL}) for own in deterministic_policies(world)]
        check_optimum(mdp, world, runs, min if minimize else max, must_arrive)


def check_policy(mdp, policy, run, must_arrive):
    expected = {state: run.total(state, must_arrive) for state in mdp.states}
    if expected[mdp.initial] is None:
        with pytest.raises(dx.InputError, match="no limit"):
            dx.evaluate(mdp, policy)
        return
    earned, risk = dx.evaluate(mdp, policy), dx.risk(mdp, policy)
    assert {s: total_or_none(lambda: earned.total, s) for s in mdp.states} == expected
    assert earned.gain == run.gain and risk.gain == run.gain[mdp.initial]
    assert risk.miss_probability in (None, run.miss[mdp.initial]) and risk.idle_loss >= 0
    assert f"{mdp.objective.total_noun} is {expected[mdp.initial]};" in str(risk)


def check_optimum(mdp, world, runs, best_of, must_arrive):
    analysis = dx.analyze(mdp)
    assert analysis.gain == {s: best_of(run.gain[s] for run in runs) for s in world}
    found = {state: total_or_none(lambda: analysis.total, state) for state in world}
    for state, total in found.items():
        totals = [run.total(state, must_arrive) for run in runs]
        if total is not None:
            assert total == best_of(own for own in totals if own is not None)
        elif must_arrive:
            assert best_of is min and any(min(run.gain.values()) < 0 for run in runs)
        else:
            assert None in totals
    if None in found.values():
        return
    assert dx.verify(mdp, dx.certify(mdp, policy=random_policy(random.Random(0), world)))
    if not must_arrive:
        return
    chosen = Run(world, as_advice(analysis.policy), {GOAL})
    assert {state: chosen.total(state, True) for state in world} == found
    for state in (state for state in world if state != GOAL and best_of is min):
        for action, to in world[state].items():
            after = sum(p * (reward + found[target]) for target, (p, reward) in to.items())
            if found[state] < math.inf:
                assert (action in analysis.safe_actions[state]) == (after < math.inf)
                assert action not in analysis.blackwell_actions[state] or after == found[state]


@pytest.mark.parametrize("question", ["Pmax=? [ F x=0 ]", "Pmin=? [ F x=0 ]", "Pmax=? [ G x>0 ]"])
def test_a_policys_probability_agrees_with_brute_force(question, write):
    for rng in map(random.Random, range(SEEDS // 2)):
        world = random_world(rng, [0, 1], by_entry=False)
        policy, avoids = random_policy(rng, world), "G" in question
        misses = Run(world, policy, {GOAL}).miss
        for asked in (question, {"avoid" if avoids else "reach": GOAL}):
            gain = dx.evaluate(model_of(world, asked, write), policy).gain
            assert gain == {s: miss if avoids else 1 - miss for s, miss in misses.items()}


def trip(**options):
    moves = {
        "inn": {"walk": "quay", "taxi": "port", "raft": {"port": "9/10", "reef": "1/10"}},
        "quay": {"walk": "inn", "ferry": "port"},
    }
    costs = {"inn": {"taxi": 9, "raft": 1}, "quay": {"ferry": 3}}
    return dx.MDP(moves, costs, absorbing=["port", "reef"], until="port", minimize=True, **options)


def test_a_free_cycle_is_optimal_and_the_policy_leaves_it():
    analysis = dx.analyze(trip())
    assert analysis.total == {"inn": 3, "quay": 3, "port": 0, "reef": math.inf}
    assert set(analysis.gain.values()) == {0}
    assert analysis.blackwell_actions["quay"] == ["walk", "ferry"]
    assert (analysis.policy["inn"], analysis.policy["quay"]) == ("walk", "ferry")
    assert dx.repair(trip(), {"inn": "raft", "quay": "ferry"}, "1/2").advisor["inn"] == {"walk": 1}


def test_an_action_that_may_never_arrive_is_a_trap():
    mdp, rash = trip(), {"inn": {"walk": "1/2", "raft": "1/2"}, "quay": "walk"}
    assert dx.traps(mdp).trap_actions == {"inn": {"raft": F(1, 10)}}
    assert dx.traps(mdp).trap_states == {"reef": "avoidable"}
    assert dx.check_sanity(mdp, rash).sane is False
    risk = dx.risk(mdp, rash)
    assert (risk.gain, risk.miss_probability, risk.trap_loss, risk.idle_loss) == (
        0,
        *[F(1, 10)] * 2,
        0,
    )
    assert dx.risk(mdp, {"inn": "walk", "quay": "walk"}).idle_loss == 1
    assert "least probability of never arriving by 1/10" in str(dx.explain(mdp, "inn", "raft"))
    assert "total cost is 6 more than with walk" in str(dx.explain(mdp, "inn", "taxi"))
    assert dx.explain(mdp, "quay", "ferry").ties == {"walk": "total"}


@pytest.mark.parametrize(
    ("inn", "quay", "grade"),
    [
        ("walk", "ferry", "blackwell-optimal"),
        ("walk", "walk", "trap-free"),
        ("taxi", "ferry", "trap-free"),
        ("raft", "ferry", "trap-taking"),
    ],
)
def test_the_oracle_grades_a_policy_by_its_total(inn, quay, grade):
    assert dx.judge(trip(), {"policy": {"inn": inn, "quay": quay}}).policy == grade


def test_what_is_about_discounts_near_1_is_refused_by_name():
    advised = trip(advisor={"inn": "walk", "quay": "ferry"})
    doors = {"s": {"wait": "s", "go": {"end": "p", "s": "1-p"}}}
    open_model = dx.ParametricMDP(
        doors, {"s": {"go": 1}}, ranges={"p": (0, 1)}, absorbing=["end"], until="end", minimize=True
    )
    for name, call in {
        "the threshold": lambda: dx.threshold(advised),
        "the series": lambda: dx.laurent(advised, 2),
        "the agent": lambda: dx.regret(
            dx.HypothesisClass({"a": advised, "b": advised}), gamma="9/10", epsilon="1/2"
        ),
        "a parameter": lambda: dx.regions(open_model),
    }.items():
        with pytest.raises(dx.InputError, match=f"{name}.* miss the goal at no cost"):
            call()
    assert dx.values(advised, "1/2").value["inn"] == 0


@pytest.mark.parametrize("suffix", ["json", "yaml", "csv", "drn", "tra"])
def test_a_saved_model_keeps_its_goal(suffix, tmp_path):
    dx.save(trip(), path := tmp_path / f"trip.{suffix}")
    assert dx.analyze(dx.load(path)).total == dx.analyze(trip()).total


def swing(quit, **options):
    moves = {"s": {"go": "t", "quit": "end"}, "t": {"back": "s"}}
    rewards = {"s": {"go": 3, "quit": quit}, "t": -3}
    return dx.MDP(moves, rewards, absorbing=["end"], until="end", **options)


def test_a_total_with_no_limit_is_refused_where_it_bears_on_the_answer():
    with pytest.raises(dx.InputError, match=r"no limit.* cycle through 's', 't'"):
        dx.analyze(swing(1)).to_json()
    with pytest.raises(dx.InputError, match="no limit"):
        dx.certify(swing(1))
    assert "total reward undefined from s" in str(dx.traps(swing(1)))
    assert [dx.analyze(swing(quit)).initial_total for quit in ("3/2", 5)] == [F(3, 2), 5]
    assert dx.analyze(swing(5, minimize=True)).total == {"s": 5, "t": 2, "end": 0}
    aside = dx.analyze(swing(1, initial="end")).to_json()
    assert aside["total"] == {"s": None, "t": None, "end": "0"}


def test_a_fair_game_has_no_total_at_any_value_of_a_parameter():
    game = {
        "a": {"toss": {"a": "p", "b": "1-p"}},
        "b": {"toss": {"a": "p", "b": "1-p"}},
        "z": {"toss": "z"},
    }
    stakes = {state: {"toss": {"a": "1-p", "b": "-p"}} for state in "ab"}
    model = dx.ParametricMDP(game, stakes, ranges={"p": (0, 1)}, until="z")
    for call in (dx.regions, lambda model: dx.analyze(model.at({"p": "1/2"})).initial_total):
        with pytest.raises(dx.InputError, match="no limit"):
            call(model)


def checked_alone(mdp, certificate, folder):
    dx.save(mdp, folder / "model.json", force=True)
    (folder / "proof.json").write_text(json.dumps(certificate))
    return checker.main([str(folder / "model.json"), str(folder / "proof.json")])


@pytest.mark.parametrize(
    "forge",
    [
        lambda claims: claims["total"].update(inn="0", quay="0"),
        lambda claims: claims["total"].update(inn="9", quay="9"),
        lambda claims: claims["total"].update(inn="4", quay="4", port="1"),
        lambda claims: claims["total"].update(reef="0"),
        lambda claims: claims["blackwell_actions"].update(quay=["ferry"]),
        lambda claims: claims.update(gain=claims["miss_probability"]),
        lambda claims: claims.pop("total"),
    ],
)
def test_a_forged_total_is_refused(forge, tmp_path):
    certificate = dx.certify(mdp := trip())
    assert checked_alone(mdp, certificate, tmp_path) == 0
    forge(certificate["claims"])
    assert checked_alone(mdp, certificate, tmp_path) == 1 and not dx.verify(mdp, certificate)


def test_the_checker_takes_no_bias_for_a_total(tmp_path, capsys):
    mdp = dx.MDP({"s": {"go": "t"}, "t": {"go": "s"}}, {"s": 1, "t": -1})
    certificate = dx.certify(mdp)
    certificate["claims"]["total"] = {"s": "1/2", "t": "-1/2"}
    terms = dx.laurent(mdp, 2).laurent
    certificate["proof"]["terms"] = [{s: str(terms[s][k]) for s in "st"} for k in range(3)]
    assert checked_alone(mdp, certificate, tmp_path) == 1 and "no limit" in capsys.readouterr().err


def test_the_end_components_of_a_long_corridor():
    size = 3000
    walk = {k: {"wait": k, "step": {k - 1: "1/2", k + 1: "1/2"}} for k in range(1, size)}
    view = row_view(dx.MDP(walk, absorbing=[0, size]))
    rows = np.arange(2 * len(walk))
    assert end_components(view.matrix, view.row_states, rows)[0].tolist() == rows[::2].tolist()
    assert not len(lasting_rows(view.matrix, view.row_states, rows[1::2]))


@pytest.mark.parametrize("seed", range(3 * SEEDS))
def test_a_repaired_advisor_arrives_wherever_some_policy_does(seed):
    rng = random.Random(seed)
    world = random_world(rng, [0, 0, 0, 1], by_entry=False)
    mdp = model_of(world, QUESTIONS["least"][0], None)
    least = dx.analyze(mdp).total
    for advisor in (random_policy(rng, world) for _ in range(4)):
        repaired = dx.repair(mdp, advisor, "1/4")
        totals = dx.evaluate(mdp, repaired.advisor).total
        assert [totals[s] < math.inf for s in world] == [least[s] < math.inf for s in world]
        assert dx.check_sanity(mdp, repaired.advisor, "1/4")
        assert not dx.repair(mdp, repaired.advisor, "1/4").distance


def test_a_repair_gives_what_it_takes_from_a_trap_to_the_way_out():
    moves = {"s": {"wait": "s", "jump": "pit", "sail": "port"}}
    mdp = dx.MDP(moves, {"s": {"sail": 3}}, absorbing=["pit", "port"], until="port", minimize=True)
    repaired = dx.repair(mdp, {"s": {"wait": "1/2", "jump": "1/2"}}, "1/4")
    assert repaired.advisor["s"] == {"wait": F(1, 2), "sail": F(1, 2)}
