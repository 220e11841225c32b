"""The properties beside a PRISM model, against answers that are worked out by hand."""

from fractions import Fraction as F

import pytest

import drlexact as dx

# From 0, `safe` leads to the goal 2 by way of 1; `risky` goes there at once, or to the dead end 3.
MODEL = """module m x : [0..4];
[safe] x=0 -> (x'=1); [risky] x=0 -> 0.75:(x'=2) + 0.25:(x'=3);
[on] x=1 -> 0.5:(x'=2) + 0.5:true; [wait] x=1 -> true; [past] x=2 -> (x'=4);
endmodule label "goal" = x=2;
rewards "cost" [safe] true : 3; [on] true : 1; endrewards rewards "rest" x=3 : 2; endrewards"""


@pytest.fixture
def ask(cli, write):
    def run(properties, *arguments, name="1", model=MODEL):
        write("m.props", properties)
        return cli("analyze", write("m.3.nm", model), "--property", name, *arguments, "--json")

    return run


@pytest.mark.parametrize(
    ("query", "key", "value"),
    [
        ('Pmax=? [ F "goal" ]', "gain", "1"),
        ('Pmin=? [ F "goal" ]', "gain", "0"),
        ('P max=? [ x!=1 U "goal" ]', "gain", "3/4"),
        ("Pmin=? [ G x!=3 ]", "gain", "3/4"),
        ("(Pmax=? [ ((F x=3)) ])", "gain", "1/4"),
        ('Pmax=? [ ((x!=1) U ("goal")) ]', "gain", "3/4"),
        ("Pmin=? [ !(F x=3) ]", "gain", "3/4"),
        ('Rmin=? [ (F "goal") ]', "total", "5"),
        ("Pmax=? [ F x>9 ]", "gain", "0"),
        ('Pmax=? [ F "deadlock" & x<4 ]', "gain", "1/4"),
        ('filter(max, Pmax=? [ F (x=3) ], "init")', "gain", "1/4"),
        ('R{"cost"}min=? [ F "goal" ]', "total", "5"),
        ('Rmin=? [ F "goal" ]', "total", "5"),
        ('Rmax=? [ F "goal" ]', "total", "inf"),
        ("Rmin=? [ F x=3 ]", "total", "inf"),
        ("Rmin=? [ F false ]", "total", "inf"),
        ('Tmin=? [ F "goal" ]', "total", "3"),
        ("R{2}max=? [ S ]", "gain", "1/2"),
        ("LRAmax=? [ x=4 ]", "gain", "1"),
        ('Pmax=? [ F<=3 "goal" ]', "gain", "3/4"),
        ('Pmax=? [ F<5 "goal" ]', "gain", "7/8"),
        ('Pmax=? [ F{"cost"}<=6 "goal" ]', "gain", "7/8"),
        ('Pmax=? [ F{"cost"}<7 "goal" ]', "gain", "7/8"),
        ("Rmax=? [ C<=3 ]", "total", "9/2"),
        ('P>=1 [ F "goal" ]', "gain", "0"),
        ('P<1 [ F "goal" ]', "gain", "1"),
        ('1 <= Rmin=? [ F "goal" ]', "total", "5"),
        ('Rmin=? [ F "goal" {x=1} ]', "total", "2"),
        ("filter(max, Rmax=? [ C<=2 ], x>0)", "total", "3/2"),
        ("Pminmax=? [ G x!=3 ]", "gain", "3/4"),
    ],
)
def test_answers(ask, query, key, value):
    assert ask(query).json[f"initial_{key}"] == value


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ('Pmax=? [ true U[1,2] "goal" ]', "starts to count late"),
        ('P=? [ F "goal" ]', "neither min nor max"),
        ('Pmax=? [ F P>0 [ F "goal" ] ]', "nested"),
        ('Pmax=? [ G F "goal" ]', "LTL"),
        ('Pmax=? [ x=0 U x=1 U "goal" ]', "LTL"),
        ('filter(min, Pmax=? [ F "goal" ])', "where its policy does the opposite"),
        ('Pmax=? [ F "goal" ]\n / Pmin=? [ F "goal" ]', "combines"),
        ('1 - Pmax=? [ F "goal" ]', "combines"),
        ("x=0", "has no P"),
        ('Rmax=? [ X X "goal" ]', "LTL"),
        ('Rmax=? [ x=0 U "goal" ]', "LTL"),
        ("Pmax=? [ false R<=3 x=0 ]", "LTL"),
        ("Pmax=? [ (F x=1) | (F x=3) ]", "LTL"),
        ("multi(Rmax=? [ C ], P>0 [ F x=3 ])", "two objectives"),
        ("E [ F x=3 ]", "asks about paths"),
        ("<<a>> Pmax=? [ F x=3 ]", "games"),
        ("Pmax=? [ F[2,1] x=3 ]", "no step lies within"),
        ("Pmax=? [ F<=-1 x=3 ]", "at least 0"),
        ("Pmax=? [ F<=1.5 x=3 ]", "whole number"),
        ("Pmax=? [ F<=x x=3 ]", "depends on x"),
        ('Pmax=? [ F{"cost"}<=1,{"rest"}<=1 x=3 ]', "several quantities"),
        ('Rmax=? [ C{"cost"}<=1 ]', "only drlexact check answers it"),
        ("Rmax=? [ F<=2 x=3 ]", "cannot have a bound"),
        ("P>=2 [ F x=3 ]", "compares a probability with 2"),
        ("filter(forall, Pmax=? [ F x=3 ])", "needs a comparison"),
        ("filter(argmin, Pmax=? [ F x=3 ])", "unknown filter"),
        ("Pmax=? [ F x=3 {x=9} ]", "holds in no state"),
        ('Pmax=? [ F "sure" ]; "sure": P>=1 [ F x=2 ]', "nested"),
        ('R{"cast"}max=? [ S ]', "did you mean 'cost'"),
        ('\nPmax=? [ F "gaol" ]', "m.props: line 2: unknown label 'gaol'"),
    ],
)
def test_refusals(ask, query, cause):
    run = ask(query)
    assert run.status == 2 and "property '" in run.err and cause in run.err


def test_a_file_has_names_constants_and_labels(ask):
    text = """const int T; label "end" = x=T; // a comment
        "bounded": Pmax=? [ F<=T "end" ]
        "ends": Pmax=? [ F "end" ]
        Pmin=? [ F "end" ]; "free": Pmax=? [ F x=1 ]"""
    assert ask(text, "--constants", "T=3", name="ends").json["initial_gain"] == "1/4"
    assert ask(text, "--constants", "T=3", name="3").json["initial_gain"] == "0"
    assert ask(text, name="free").json["initial_gain"] == "1"
    assert "the constant T of the properties has no value" in ask(text, name="ends").err
    assert "did you mean 'ends'" in ask(text, name="end").err
    assert "not both" in ask(text, "--minimize", name="ends").err


@pytest.mark.parametrize(
    "second",
    [
        "(x=0) => P>0 [ F x=1 ]",
        "!P>=1 [ F x=1 ]",
        '"goal"',
        "x = floor\n(0.5)",
        "P\nmax=?\n[ F x=1 ]\n - 1",
        'filter\n(max, Pmax=? [ F x=1 ],\n"init")',
        "Pmax=? [ F<=!? ]",
    ],
)
@pytest.mark.parametrize("first", ["Pmin=? [ F x=1 ]\n", "Pmin=? [ F x=1 ] ", "x=x\n", "true\n"])
def test_properties_keep_their_numbers_without_semicolons(ask, first, second):
    text = f"{first}{second}\nPmax=? [ F x=3 ]\nPmax=? [ F x=2 ]"
    assert ask(text, name="3").json["initial_gain"] == "1/4"


def test_an_open_bracket_does_not_renumber_the_properties(ask):
    text = "Pmax=? [ F (x=1 ]\nPmax=? [ F x=3 ];\nPmax=? [ F x=2 ];"
    assert "brackets of the property on line 1" in ask(text, name="2").err


def test_states_past_the_goal_are_built_only_if_the_run_may_start_there(write):
    write("m.props", 'Pmax=? [ F "goal" ]')
    path = write("m.nm", MODEL)
    assert "x=4" not in dx.load(path, property="1").states
    assert dx.analyze(dx.load(path, property="1", initial="x=4")).initial_gain == 0


def test_a_log_may_go_on_past_the_goal(write):
    mdp = dx.load(write("m.nm", MODEL), property='Pmax=? [ F "goal" ]')
    records = [("x=0", mdp.actions_at("x=0")[0])] * 3
    longer = dx.check_log(mdp, [*records, ("x=4", "on")], epsilon="1/10").to_json()
    assert "records in 'x=4'" in longer["notes"][-1]
    assert longer["states"] == dx.check_log(mdp, records, epsilon="1/10").to_json()["states"]


def test_one_of_several_initial_states_must_be_chosen(ask):
    model, query = MODEL + " init x<2 endinit", 'Rmin=? [ F "goal" ]'
    assert "2 initial states" in ask(query, model=model).err
    assert ask(query, "--initial", "x=1", model=model).json["initial_total"] == "2"


@pytest.mark.parametrize(
    ("kind", "query", "key", "value"),
    [
        ("mdp", 'filter(min, Rmin=? [ F "goal" ], "init")', "total", "2"),
        ("mdp", 'filter(max, Pmax=? [ F x=3 ], "init")', "gain", "1/4"),
        ("mdp", 'filter(min, Pmin=? [ G x!=3 ], "init")', "gain", "3/4"),
        ("dtmc", 'filter(max, Rmin=? [ F "goal" ], "init")', "total", "inf"),
        ("dtmc", 'filter(min, T=? [ F "goal" ], "init")', "total", "4"),
        ("dtmc", 'filter(max, T=? [ F x>1 ], "init")', "total", "4"),
        ("dtmc", 'filter(min, T=? [ F x>1 ], "init")', "total", "3"),
        ("dtmc", 'filter(max, R{"rest"}=? [ S ], "init")', "gain", "1/4"),
    ],
)
def test_a_filter_takes_the_least_or_greatest_over_the_initial_states(ask, kind, query, key, value):
    assert ask(query, model=f"{kind} {MODEL} init x<2 endinit").json[f"initial_{key}"] == value


def test_a_filter_against_the_policy_is_refused(ask):
    run = ask('filter(max, Rmin=? [ F "goal" ], "init")', model=MODEL + " init x<2 endinit")
    assert "its filter takes the max where its policy does the opposite" in run.err


def test_no_condition_holds_in_the_added_start(write):
    write("m.props", 'filter(max, Pmax=? [ F x=3 ], "init")')
    mdp = dx.load(write("m.nm", MODEL + " init x<2 endinit"), property="1")
    assert (mdp.initial, mdp.actions_at("start")) == ("start", ("x=0", "x=1"))
    policy = {state: mdp.actions_at(state)[-1] for state in mdp.states}
    assert dx.risk(mdp, policy, bad="x=0 | x=3").bad_probability == 0


CYCLE = MODEL.replace("[wait] x=1 -> true", "[wait] x=1 -> (x'=0)")


def test_a_least_total_cannot_put_the_goal_off_in_a_free_cycle(ask):
    total = ask('Rmin=? [ F "goal" ]', model=CYCLE.replace(": 3", ": 0")).json["total"]
    assert total == {"x=0": "2", "x=1": "2", "x=2": "0", "x=3": "inf"}


def test_a_total_with_negative_rewards_in_a_cycle_is_refused(ask):
    assert "negative" in ask('Rmin=? [ F "goal" ]', model=CYCLE.replace(": 3", ": -1")).err


def test_a_property_takes_long_decimals_as_written(ask):
    model = MODEL.replace("0.75", "0.6666666667").replace("0.25", "0.3333333333")
    assert F(ask("Pmax=? [ F x=3 ]", model=model).json["initial_gain"]) == F("0.3333333333")


def test_a_policy_for_the_whole_model_fits_a_property(write, cli):
    commands = "[go] x<3 -> (x'=x+1); [run] x<2 -> (x'=x+2); [flip] x=3 -> (b'=!b);"
    path = write("long.nm", f"mdp module m x : [0..3]; b : bool; {commands} endmodule")
    whole = dx.load(path, reach="b")
    goal = "Pmax=? [ F x=1|x=2 ]"
    cut, best = dx.load(path, property=goal), dx.analyze(whole)
    assert len(cut.states) < len(whole.states)
    for policy in (best.policy, dict(best.policy), dx.Policy(whole, best.blackwell_actions)):
        assert dx.evaluate(cut, policy).gain[cut.initial] == 1
    dx.save(best.policy, saved := path.with_suffix(".csv"))
    assert cli("sanity", path, "--property", goal, "--advisor", saved).status == 0
    for mdp, stranger in ((cut, "b=true,y=3"), (cut, "x=3"), (whole, "b=true,x=0")):
        with pytest.raises(dx.InputError, match="unknown state"):
            dx.Policy(mdp, dict(best.policy) | {stranger: "go"})
