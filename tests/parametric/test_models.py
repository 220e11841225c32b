"""Expressions, ranges and the ways to give a parametric model."""

import json
import re
from fractions import Fraction as F

import numpy as np
import pytest
import sympy

import drlexact as dx
from drlexact.build.expressions import RationalExpression

P, Q = sympy.symbols("p q", positive=True)
BET = """mdp
const double p; const double q; const int N;
module bet
  s : [0..3] init 0;
  [bet] s=0 -> p*p/(1+q) : (s'=1) + 1-p*p/(1+q) : (s'=2);
  [keep] s=0 -> 1/N : (s'=1) + 1-1/N : (s'=3);
  [] s>0 -> true;
endmodule
label "win" = s=1;
"""


def bet(win="p", lose="1-p", half="1/2", ranges=None, **others):
    rows = {"s": {"keep": "half", "bet": {"win": win, "pit": lose}}}
    ends = ["half", "win", "pit"]
    rewards = {"half": half, "win": 1}
    return dx.ParametricMDP(rows, rewards, ranges=ranges or {"p": (0, 1)}, absorbing=ends, **others)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 - p - p", F(1, 3)),
        ("1/2/p", F(3, 2)),
        ("-p^2", F(-1, 9)),
        ("2*-p", F(-2, 3)),
        ("(1−p)**3", F(8, 27)),
        ("2*p^-2", 18),
        ("p^-1*2 + +p", F(19, 3)),
        ("1+0*(" * 900 + "p" + ")" * 900, 1),
        ("p**(-1) + p^0", 4),
        ("0.1*p + 1e-2", F(13, 300)),
        ("0.3333333333333333*p", F(1, 9)),
        ("+".join(["p"] * 3000), 1000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_expressions_follow_the_usual_precedence(text, value):
    assert RationalExpression.parse(text, ["p"]).evaluate({"p": F(1, 3)}, F) == value


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"lose": "1-p^2"}, "state 's', action 'bet': the probabilities sum to 1 + p - p^2"),
        ({"win": "(2*p-1)^2", "lose": "1-(2*p-1)^2"}, "is 0 at p = 1/2, inside the range"),
        ({"win": "2*p^2", "lose": "1-2*p^2"}, "'1-2*p^2' is 0 at p ≈ 0.7071067812"),
        ({"win": "1+p", "lose": "-p"}, "the probability '-p' is negative"),
        ({"half": "(3*p-1)/(3*p-1)"}, "reward: a denominator in '(3*p-1)/(3*p-1)' is 0 at p = 1/3"),
        ({"half": "1/(p-p)"}, "divides by zero"),
        ({"win": "P"}, "unknown parameter 'P'; did you mean 'p'?"),
        ({"win": "2p"}, "expected +, -, *, / or ^ after '2', found 'p'"),
        ({"win": "(p"}, "found the end"),
        ({"win": ""}, "state 's', action 'bet'"),
        ({"win": "p^0.5"}, "expected a whole exponent"),
        ({"win": "p^2^2"}, "needs brackets"),
        ({"win": sympy.sqrt(P)}, "'sqrt' is a function"),
        ({"win": "__import__('os').getcwd()"}, "'__import__' is a function"),
        ({"win": [1]}, "expected a number"),
        ({"win": None}, "state 's', action 'bet'"),
        ({"win": "p^501"}, "degree"),
        ({"win": "((p^30)^30)^30"}, "degree"),
        ({"half": "((9^400)^400)^400"}, "digits"),
        ({"win": "1//2"}, "expected a number"),
        ({"half": "0.7310585786300049*p"}, "may have been rounded"),
        ({"half": 0.7310585786300049}, "may have been rounded"),
        (
            {"advisor": {"s": {"keep": "p", "bet": "p"}}},
            "advisor: state 's': the probabilities sum",
        ),
        ({"advisor": {"s": {"keep": "p", "fold": "1-p"}}}, "unknown action 'fold'"),
        ({"ranges": {"p": (1, 0)}}, "ranges: p: 1 is not below 0"),
        ({"ranges": {"p": 1}}, "expected a lower and an upper end"),
        ({"ranges": {"p": np.array(1)}}, "expected a lower and an upper end"),
        ({"ranges": {"p": (0, 1), "q": (0, 1)}}, "only one of 'p', 'q' can vary"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(dx.InputError, match=re.escape(cause)):
        dx.regions(bet(**changes))


def test_a_value_must_lie_in_its_range():
    with pytest.raises(dx.InputError, match="p = 1 is outside the range 0 < p < 1"):
        bet().at(p=1)


def test_rounded_numbers_can_be_taken_as_written():
    (point,) = dx.regions(bet(half=0.7310585786300049, literal=True)).breakpoints
    assert point.enclosure == F("0.7310585786300049")


def test_plain_rows_follow_the_number_rules():
    rows = {"s": {"a": dict.fromkeys("xyz", "0.333333"), "b": {"x": "p", "y": "1-p"}}}
    model = dx.ParametricMDP(rows, {"x": 1}, ranges={"p": (0, 1)}, absorbing=list("xyz"))
    assert str(dx.regions(model).breakpoints) == "(1/3,)"


def test_rows_can_be_normalised():
    model = bet("p", "1", ranges={"p": (0, 5)}, normalize=True)
    assert str(dx.regions(model).breakpoints) == "(1,)"


def test_results_are_in_the_users_own_symbols():
    model = bet(P * Q, 1 - P * Q, 0.25, {P: (0, 1), Q: (0, 1)})
    found = dx.regions(model, vary=Q, constants={P: F(1, 2)})
    assert [cell.initial_gain for cell in found.cells[::2]] == [sympy.Rational(1, 4), Q / 2]
    assert model.at({P: 0.5}, q="1/3").transition("s", "bet")["win"] == F(1, 6)


def test_a_function_can_give_formulas():
    def successors(state):
        if state == 2:
            return {}
        return {"on": [(P, state + 1, 0), (1 - P, state, 0)], "wait": [(1, state, 0.25)]}

    model = dx.explore(0, successors, ranges={P: (0, 1)}, until=lambda state: state == 2)
    assert dx.regions(model).cells[0].initial_gain == sympy.Rational(1, 4)
    walk = dx.explore(0, successors, ranges={P: (0, 1)}, reach=2)
    assert dx.advisor_functions(walk, lambda state: "on" if state < 2 else "stay").initial_gain == 1


def test_models_compare_by_value():
    assert bet() == bet(lose="1 - p") != bet(half="1/3")
    assert hash(bet()) == hash(bet())


def test_the_example_at_two_thirds_is_frozen_lake():
    lake = dx.load("example:frozen_lake")
    assert dx.load("example:frozen_lake_slip", constants="p=2/3") == lake
    assert dx.load_parametric("example:frozen_lake_slip").at(p=2 / 3) == lake


def test_a_prism_constant_can_stay_open(cli, write):
    arguments = write("bet.nm", BET), "--reach", "win", "--constants", "N=4,q=1"
    run = cli("regions", *arguments, "--json")
    assert run.json["breakpoints"][0]["polynomial"] == ["-1", "0", "2"]
    assert "assumed 0 < p < 1; --range" in run.err
    assert cli("regions", *arguments, "--range", "p=0:1/2", "--json").json["breakpoints"] == []
    assert "is 0 at p ≈ 1.414" in cli("regions", *arguments, "--range", "p=0:2").err


def test_an_advisors_file_may_hold_expressions(cli, write):
    advisor = dict(dx.load("example:frozen_lake").advisor)
    choices = {state: next(iter(own)) for state, own in advisor.items()}
    file = write("a.json", json.dumps(choices | {"0": {"left": "p", "up": "1-p"}}))
    run = cli("regions", "example:frozen_lake_slip", "--advisor", file, "--epsilon", "0.6")
    assert run.out.startswith("Sane at ε = 3/5 for 3/5 < p < 1")


@pytest.mark.parametrize("model", ["example:frozen_lake", "example:two_doors_class", "gym:Taxi-v3"])
def test_a_model_without_a_parameter_is_refused(cli, model):
    run = cli("regions", model)
    assert run.status == 2 and "a native file with `ranges`" in run.err


@pytest.mark.parametrize("number", [0.5**0.5, -(0.5**0.5), 0.1 + 0.2, 1e-20 / 3])
def test_a_literal_float_is_the_same_number_inside_a_formula(number):
    rewards = {"s": {"plain": number, "bare": sympy.Float(number), "formula": number / Q}}
    rows = {"s": dict.fromkeys(rewards["s"], "s")}
    model = dx.ParametricMDP(rows, rewards, ranges={Q: (0, 2)}, literal=True)
    assert dx.regions(model).cell_at(1).blackwell_actions["s"] == ["plain", "bare", "formula"]


def test_floats_in_formulas_are_read_as_meant_and_noted():
    model = bet(P**2.0 * (1 / 3), 1 - P**2 / 3, half=0.5**16 * P, ranges={P: (0, 1)})
    assert dx.regions(model).breakpoints[0].exact == sympy.Rational(3, 2**16)
    assert "0.333333333333333 as 1/3" in model.notes[0]
    assert model.at(p="1/2").notes == model.notes and not bet(half=0.1).notes


def test_a_rounded_number_is_refused_with_its_place():
    with pytest.raises(dx.InputError, match=r"state 'half'.*may have been rounded"):
        dx.regions(bet(half=0.5**0.5))


@pytest.mark.parametrize("ranges", ["p=0:inf", {"p": (-sympy.oo, 0)}, {"p": (0, float("inf"))}])
def test_an_unbounded_range_is_refused_with_a_way_round(ranges):
    with pytest.raises(dx.InputError, match=r"must be bounded.*p/\(1-p\)"):
        bet(ranges=ranges)
