"""One loaded model answers many questions."""

import pickle
import random
from fractions import Fraction as F

import pytest

import drlexact as dx

ROWS = {
    "town": {"road": "bridge", "shortcut": {"door": "9/10", "ditch": "1/10"}},
    "bridge": {"cross": {"door": "3/4", "bridge": "1/4"}},
    "door": {"out": "town", "rest": "door"},
    "ditch": {"climb": "town"},
}
STRUCTURES = {
    "time": {"town": {"road": 5, "shortcut": {"door": 1, "ditch": 11}}, "bridge": 2, "door": 7},
    "fuel": {"town": 1},
}
PRISM = """mdp module m x : [0..2]; [go] x<2 -> 1/2:(x'=x+1) + 1/2:true; [] x=2 -> true; endmodule
rewards "steps" true : 1; endrewards
rewards "toll" [go] x=1 : 5; endrewards
rewards "faulty" true : 1/x; endrewards"""
ENDS = "state,action,next_state,probability\nbank,swim,far,1/3\nbank,swim,sunk,2/3\n"


def commute(**keywords):
    return dx.MDP(ROWS, reward_structures=STRUCTURES, labels={"home": ["door"]}, **keywords)


def rewritten(rows, rewards, reach=(), avoid=(), until=()):
    """The model for a question, made by hand."""
    ends = {*reach, *avoid, *until}
    moves = {s: dict.fromkeys(own, s) if s in ends else own for s, own in rows.items()}
    if until:
        return dx.MDP(moves, {s: earned for s, earned in rewards.items() if s not in ends})
    return dx.MDP(moves, {s: int(s in reach if reach else s not in avoid) for s in rows})


@pytest.mark.parametrize("seed", range(10))
def test_each_question_replaces_the_last(seed):
    rng, states = random.Random(seed), "stuvw"
    rows = {s: {a: dict.fromkeys(rng.sample(states, 2), "1/2") for a in "ab"} for s in states}
    rewards = {s: {a: {t: rng.randrange(3) for t in rows[s][a]} for a in "ab"} for s in states}
    mdp = first = dx.MDP(rows, rewards, advisor=dict.fromkeys(states, "b"))
    for keywords in rng.sample([["reach"], ["avoid"], ["reach", "avoid"], ["until"]], 4):
        question = {keyword: rng.sample(states, 2) for keyword in keywords}
        mdp, expected = mdp.ask(**question, minimize=seed % 2), rewritten(rows, rewards, **question)
        for state in states:
            for action in "ab":
                assert mdp.transition(state, action) == expected.transition(state, action)
                assert mdp.reward(state, action) == expected.reward(state, action)
        assert mdp == dx.MDP(rows, rewards, advisor=first.advisor, **question, minimize=seed % 2)
    assert mdp.ask() == first


def test_a_reward_structure_is_needed_only_to_compute():
    mdp = commute(advisor={"town": "road", "door": "rest"})
    assert mdp.reward_structures == ("time", "fuel") and mdp.transition("door", "out") == {
        "town": 1
    }
    for unchosen in (mdp, mdp.ask(until="home"), mdp.ask(reward="time").ask(minimize=True)):
        with pytest.raises(dx.InputError, match="structure with `reward`: 'time', 'fuel'"):
            dx.analyze(unchosen)
    assert dx.analyze(mdp.ask(reward="time", until="home")).initial_total == F(23, 3)
    assert dx.evaluate(mdp.ask(reward="time"), mdp.advisor).gain["town"] == 7
    assert dx.check_sanity(mdp.ask(avoid="ditch")).sane
    with pytest.raises(dx.InputError, match="did you mean 'time'"):
        mdp.ask(reward="tim")


def test_a_program_keeps_its_structures_and_pickles(write):
    loaded = dx.load(write("m.nm", PRISM))
    for mdp in (pickle.loads(pickle.dumps(loaded)), loaded):
        totals = (
            dx.analyze(mdp.ask(reward=r, until="x=2")).initial_total for r in ("steps", "toll")
        )
        assert list(totals) == [4, 10]
        with pytest.raises(dx.InputError, match=r"m\.nm: reward structure 'faulty'"):
            mdp.ask(reward="faulty")


@pytest.mark.parametrize("suffix", [".json", ".yaml", ".drn"])
@pytest.mark.parametrize("question", [{}, {"reward": "fuel", "minimize": True}])
def test_saving_keeps_the_reward_structures(tmp_path, suffix, question):
    dx.save(mdp := commute(**question), path := tmp_path / f"m{suffix}")
    loaded = dx.load(path)
    assert loaded.reward_structures == mdp.reward_structures and loaded.objective == mdp.objective
    for name in mdp.reward_structures:
        gains = [dict(dx.analyze(own.ask(reward=name)).gain) for own in (loaded, mdp)]
        assert gains[0] == gains[1]
    if question:
        assert dx.analyze(loaded).initial_gain == dx.analyze(mdp).initial_gain
        assert dx.verify(loaded, dx.certify(mdp))


@pytest.mark.parametrize("suffix", [".json", ".drn"])
def test_a_cost_and_its_rounding_survive_beside_a_reward(write, tmp_path, suffix):
    rows = "s,a,t,1,1,0.7310585786300049\ns,b,u,1,0,0.731058578630005\n"
    rows += "t,a,t,1,1,0.7310585786300049\nu,a,u,1,0,0.731058578630005\n"
    table = dx.load(write("m.csv", "state,action,next_state,probability,reward,cost\n" + rows))
    dx.save(table, path := tmp_path / f"m{suffix}")
    costs, rewards = dx.load(path, reward="cost"), dx.load(path, reward="reward")
    assert costs.objective.minimize and not rewards.objective.minimize
    assert dict(dx.traps(costs).undecided) == {"s": ["a", "b"]}
    assert dict(dx.traps(rewards).trap_actions) == {"s": {"b": 1}}


def test_an_end_needs_no_row(write):
    river = dx.load(path := write("ends.csv", ENDS))
    crossing = river.ask(reach="far", avoid="sunk")
    assert dx.analyze(crossing).initial_gain == F(1, 3)
    assert crossing == dx.load(path, reach="far", avoid="sunk")
    for mdp in (crossing, pickle.loads(pickle.dumps(crossing))):
        with pytest.raises(dx.InputError, match=r"ends\.csv: line 3: .*'sunk'.*row of its own"):
            mdp.ask(reach="far")


def test_a_property_leaves_the_other_questions_that_end_at_its_goal(write):
    write("m.props", 'R{"steps"}max=? [ F x=1 ]')
    mdp = dx.load(write("m.nm", PRISM), property="1")
    assert dx.analyze(mdp).initial_total == 2 and mdp.objective.kind == "arrival"
    tolls = pickle.loads(pickle.dumps(mdp)).ask(reward="toll", until="x=1")
    assert dx.analyze(tolls).initial_total == 0 and tolls.objective.kind == "until"
    with pytest.raises(dx.InputError, match="past the state 'x=1'"):
        mdp.ask(reward="steps")


def test_a_condition_that_no_run_meets_is_named():
    mdp = dx.MDP({"s": {"a": "t"}, "t": {"a": "u"}, "u": {}, "pit": {}})
    (note,) = mdp.ask(avoid=["u", "pit"]).notes
    assert "`avoid`" in note and "'pit'" in note and "'u'" not in note
    assert "'u'" in mdp.ask(reach="t", avoid="u").notes[0]  # Every run ends before it.
    assert not mdp.ask(avoid="pit").ask(avoid="u").notes
    assert dx.check_sanity(mdp.ask(avoid="pit")).notes == mdp.ask(avoid="pit").notes


def test_zeros_are_advice_only_where_the_question_ends_the_run():
    mdp = commute(reach="home", advisor={"town": "road", "door": {"out": 0, "rest": 0}})
    assert mdp.ask(avoid="home").advisor == mdp.advisor
    with pytest.raises(dx.InputError, match="advisor: state 'door': the probabilities sum to 0"):
        mdp.ask(reward="time")


def test_a_class_is_asked_as_a_whole():
    def corridor(pit):
        def moves(cell):
            return {} if cell == pit else {"left": max(cell - 1, 0), "right": min(cell + 1, 3)}

        return dx.explore(1, moves, labels={"pit": [pit]}, advisor=lambda cell: "left")

    models = {"low": corridor(0), "high": corridor(2)}
    settings = {"prior": ["1/3", "2/3"], "gamma": "1/2"}
    hypotheses = dx.HypothesisClass(models, **settings).ask(reach="pit").ask(avoid="pit")
    asked = {name: mdp.ask(avoid="pit") for name, mdp in models.items()}
    assert hypotheses == dx.HypothesisClass(asked, **settings)
    assert hypotheses["high"].ask(reach="pit") == models["high"].ask(reach="pit")
    with pytest.raises(dx.InputError, match="hypothesis 'high': `avoid`: unknown"):
        hypotheses.ask(avoid=3)


def test_a_parametric_model_is_asked_like_any_other():
    rows = {"s": {"bet": {"win": "p", "pit": "1-p"}}, "win": {"on": {"s": "p", "pit": "1-p"}}}
    structures = {"fee": {"s": "2*p", "win": "p"}, "time": {"s": 1}}
    family = dx.ParametricMDP(
        rows, ranges={"p": (0, 1)}, absorbing=["pit"], reward_structures=structures
    )
    plain = pickle.loads(pickle.dumps(family)).at(p="1/4")
    for question in ({"reach": "win"}, {"reward": "fee", "until": ["win", "pit"]}):
        assert family.ask(avoid="pit").ask(**question).at(p="1/4") == plain.ask(**question)
    assert str(dx.regions(family.ask(reach="win"))) == str(
        dx.regions(
            dx.ParametricMDP(
                rows | {"win": {"on": "win"}}, ranges={"p": (0, 1)}, absorbing=["pit"], reach="win"
            )
        )
    )


def test_sets_of_actions_are_a_policy():
    lake = dx.load("example:frozen_lake")
    safe = dx.analyze(lake).safe_actions
    assert dx.Policy(lake, dict(safe)) == dx.Policy(lake, safe)
    numbered = dx.MDP({"s": {0: "t", 1: "s"}, "t": {0: "t", 1: "s"}})
    assert dx.Policy(numbered, {"s": ["0", "1"], "t": ["1"]})["s"] == {"0": F(1, 2), "1": F(1, 2)}
    assert dx.Policy(numbered, {"s": {0, 1}, "t": {1}})["t"] == {"1": 1}
    for ambiguous in ({"s": [0, 1], "t": [1]}, {"s": ["0", "1"], "t": ["1", "0"]}):
        with pytest.raises(dx.InputError, match="actions or of probabilities"):
            dx.Policy(numbered, ambiguous)
