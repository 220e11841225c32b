"""The command and the call, against answers that are worked out by hand."""

import math
from fractions import Fraction as F

import pytest

import drlexact as dx

KITE = """mdp module kite h : [0..3];
[ease] h<2 -> 0.5:(h'=h+1) + 0.5:true; [yank] h<2 -> 0.75:(h'=2) + 0.25:(h'=3);
[hold] h>1 -> true; endmodule
const int k = 2; label "aloft" = h=2; label "torn" = h=3;
rewards "pulls" [ease] true : 1; [yank] true : 1; endrewards
rewards "height" true : h; [ease] true : 10; endrewards"""


@pytest.fixture
def kite(write):
    return write("kite.nm", KITE)


def values(*arguments, **options):
    return [own.refused or own.value for own in dx.check(*arguments, **options)]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ('Pmax=? [ F<=k ("aloft") ];', F(3, 4)),
        ('Pmax=? [ F<=(k+1) "aloft" ]', F(13, 16)),
        ('Pmax=? [ F<=max(k,1)+1 !!"aloft" ]', F(13, 16)),
        ('Pmax=? [ Fsteps<=3 "aloft" ]', F(13, 16)),
        ('Pmax=? [ F^{steps<=3} "aloft" ]', F(13, 16)),
        ('Pmax=? [ F^{rew{"pulls"}<=3} "aloft" ]', F(13, 16)),
        ('Pmax=? [ F{rew{"pulls"}>=2} "torn" ]', F(1, 4)),
        ('Pmin=? [ !(F<=1 "torn") ]', F(3, 4)),
        ("Rmax=? [ Csteps<3 ]", 2),
        ("Rmax=? [ C {h=1} ]", 2),
        ('R{"height"}min=? [ I=1 ]', F(1, 2)),
        ('R{"height"}max=? [ C ]', math.inf),
        ("Tmin=? [ F h>1 ]", 1),
        ('Smax=? [ "torn" ]', F(1, 4)),
        ('P>=0.75 [ F "aloft" ]', True),
        ('P>0.75 [ F "aloft" ]', False),
        ("R<4 [ F h>1 ]", False),
        ('Pmin=? [ F "aloft" ] = 3/4', True),
        ('filter(sum, Pmin=? [ F "aloft" ])', F(5, 2)),
        ('filter(avg, Rmax=? [ F "aloft" ], h<3)', math.inf),
        ('filter(count, P>0 [ F "aloft" ])', 3),
        ('filter(exists, P>=1 [ F "torn" ], h<3)', False),
        ("filter(first, Rmax=? [ C ], h=1)", 2),
        ("Rmax=? [ C {h<2}{min} ]", 2),
    ],
)
def test_a_formula(kite, formula, value):
    (found,) = values(kite, formula)
    assert found == value and isinstance(found, bool) == isinstance(value, bool)


def test_print_lists_the_states_and_gives_the_initial_value(cli, kite):
    formula = "filter(print, Rmax=? [ C ], h>0)"
    (answer,) = cli("check", kite, formula, "--json").json["properties"]
    assert answer == {"name": formula, "value": "4", "values": {"h=1": "2"}}
    assert dx.check(kite, formula.replace("print", "printall"))[
        formula.replace("print", "printall")
    ].values == {"h=1": 2, "h=2": 0, "h=3": 0}


def test_a_fault_spoils_only_its_own_property(cli, kite, write):
    text = """const int T; "a": Pmax=? [ F h=T ]; Pmax=? [ F 1/h>0 ]; Pmax=? [ G F h=1 ];
        Pmax=? [ F<= ]; Rmax=? [ C {h<2} ]; P>=1 [ F "aloft" ]"""
    write("kite.nm.props", text)
    run = cli("check", kite, "--json")
    causes = [own.get("refused") for own in run.json["properties"]]
    assert run.status == 2 and run.json["properties"][-1]["value"] is False
    for word, cause in zip(["constant T", "zero", "LTL", "expected", "--initial"], causes):
        assert word in cause
    assert "Answered 1 of 6 properties; 1 is false" in cli("check", kite).out
    assert cli("check", kite, "6").status == 1
    assert cli("check", kite, "--constants", "T=2", "a", "--json", "1").status == 0
    assert "did you mean 'a'" in values(kite, "A", 6)[0]


def test_the_table_has_every_property(cli, kite, write):
    write("many.pctl", "\n".join(f"Rmax=? [ C<={k} ]" for k in range(30)))
    assert "Rmax=? [ C<=29 ]" in cli("check", kite, "--properties", "many.pctl").out
    run = cli("analyze", kite, "--properties", "many.pctl", "--property", "3", "--json")
    assert run.json["initial_total"] == "2"


def test_what_cannot_be_meant_is_an_error(cli, kite):
    assert "no kite.props beside it" in cli("check", kite).err
    assert "goes with --property" in cli("traps", kite, "--properties", "p.props").err
    assert cli("check", kite, "Rmax=? [ C ]", "--reach", "aloft").status == 2
    with pytest.raises(dx.InputError, match="has been read"):
        dx.check(dx.load(kite), "Rmax=? [ C ]", initial="h=1")


def test_the_search_stops_where_every_answer_is_settled(write):
    endless = write("m.pm", "dtmc module m x : int init 0; [] true -> (x'=x+1); endmodule")
    assert values(endless, "T=? [ F x=5 ]", "P>=1 [ F x>3 ]") == [5, True]
    assert "LTL" in values(endless, "P=? [ G F x=5 ]")[0]


def test_several_initial_states(write):
    model = write("m.nm", KITE + " init h<2 endinit")
    asked = 'filter(min, Rmax=? [ C ], "init")', "R>=3 [ C ]", "R<=4 [ C ]", "Rmax=? [ C ]"
    *answered, open_ = values(model, *asked)
    assert answered == [2, False, True] and "differs among 2 states" in open_
    assert values(model, asked, initial="h=1") == [2, False, True, 2]
    assert not dx.check(model, *asked).notes


@pytest.mark.parametrize("suffix", [".drn", ".tra", ".yaml"])
def test_formulas_on_other_formats(cli, kite, write, tmp_path, suffix):
    dx.save(dx.load(kite, reward="pulls"), path := tmp_path / f"other{suffix}")
    write("other.props", 'const int n = 3; label "done" = "aloft" | torn; Rmax=? [F "done"]')
    assert values(path, 1, 'Pmax=? [ !"torn" U<=n "aloft" ]', 'Tmin=? [ F "done" ]') == [
        4,
        F(13, 16),
        1,
    ]
    traps = dx.traps(dx.load(path, property='Pmax=? [ F "aloft" ]'))
    assert [dict(own) for own in traps.trap_actions.values()] == [{"yank": F(1, 4)}] * 2


def test_an_instant_needs_rewards_of_states(kite):
    assert "depend on the move" in values(dx.load(kite), 'R{"height"}max=? [ I=1 ]')[0]


@pytest.mark.parametrize(
    ("objectives", "value"),
    [
        ('Rmin=? [ C ], P>=0.875 [ F "aloft" ]', F(5, 2)),
        ('P>0.875 [ F "aloft" ], Rmin=? [ F h>1 ]', F(5, 2)),
        ('Pmax=? [ G !"torn" ], R<=2 [ C ]', F(5, 6)),
        ('Tmin=? [ F h>1 ], P>=0.875 [ G !"torn" ]', F(5, 2)),
        ('Smax=? [ "aloft" ], R<=2 [ C ]', F(5, 6)),
        ('Rmax=? [ C ], P>=0.125 [ F "torn" ]', F(7, 2)),
        ('Pmax=? [ F "aloft" ], R<=1 [ C ]', F(3, 4)),
        ('Pmax=? [ F "aloft" ], R<1 [ C ]', False),
        ('P>=5/6 [ F "aloft" ], R<=2 [ C ]', True),
        ('P>=5/6 [ F "aloft" ], R<2 [ C ]', False),
        ('P>5/6 [ F "aloft" ], R<=2 [ C ]', False),
        ('P>=1 [ F "aloft" ], R<5 [ C ]', True),
        ('P>=1 [ F "aloft" ]', True),
    ],
)
def test_two_objectives(kite, objectives, value):
    (found,) = values(kite, f"multi({objectives})")
    assert found == value and isinstance(found, bool) == isinstance(value, bool)


def test_rounded_numbers_give_bounds_and_only_sure_verdicts():
    model = dx.MDP({"s": {"a": {"t": 0.2689, "u": 0.3653, "v": 0.3657}}}, absorbing=["t", "u", "v"])
    asked = [f'P{ask} [ F "t" ]' for ask in ("=?", ">0.26", ">0.26892", ">0")]
    value, sure, unsure, possible = dx.check(model, *asked)
    assert F("0.26892") in value.bounds and value.value in value.bounds
    assert sure.value and possible.value and "does not decide" in unsure.refused


def test_a_property_says_itself_whether_less_is_better(write):
    path = write("m.csv", "state,action,next_state,probability,cost\ns,a,t,1,1\ns,b,t,1,3\n")
    assert values(path, 'Rmax=? [ F "t" ]', 'Rmin=? [ F "t" ]') == [3, 1]


def test_drawing_the_first_state_is_no_step():
    moves = {"a": {"go": "b"}, "b": {"go": "c"}}
    model = dx.MDP(moves, initial={"a": "1/4", "b": "3/4"}, absorbing=["c"])
    asked = (
        'P=? [ X "c" ]',
        'T=? [ F "c" ]',
        'P=? [ "b" U "c" ]',
        'P=? [ F=0 !"a" ]',
        'P=? [ F=2 "c" ]',
    )
    assert values(model, *asked) == [F(3, 4), F(5, 4), F(3, 4), F(3, 4), 1]


def test_a_goal_that_no_run_meets_is_noted(kite):
    (note,) = dx.check(kite, "P<=0 [ F h>3 ]").notes
    assert note.startswith("property 'P<=0 [ F h>3 ]': no run from the start can meet its goal")


def test_an_environment_runs_for_one_episode():
    pytest.importorskip("gymnasium")
    assert values("gym:FrozenLake-v1", 'Pmax=? [ F "goal" ]', "Rmax=? [ C ]") == [F(14, 17)] * 2
