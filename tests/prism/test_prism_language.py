"""Reading the PRISM language. None of this needs stormpy."""

import math
import pickle
from fractions import Fraction as F

import pytest
import sympy

import drlexact as dx
from drlexact import prism as programs
from drlexact.build.parameters import OpenParametersError
from drlexact.build.source import Options
from drlexact.model.view import row_view
from drlexact.prism.search import guards
from drlexact.prism.states.valuations import Valuations

PROGRAM = """mdp
const double p;
module m
  x : [0..2]; lit : bool;
  [go] x=0 -> p:(x'=1)&(lit'=true) + 1-p:(x'=2);
  [go] x=0 -> 1/10:(x'=1)&(lit'=true) + 9/10:(x'=2);
  [] x>0 -> true;
endmodule
rewards x=1 : 3; endrewards
rewards "named" x=2 : 1; endrewards
"""
COUNTER = """const int N = 100; formula even = mod(x,2)=0; label "top" = x=N;
module m x : [0..N]; [up] x<N -> (x'=x+1); endmodule
rewards true : 1; endrewards"""


def successors(mdp):
    return {s: {a: mdp.transition(s, a) for a in mdp.actions_at(s)} for s in mdp.states}


def test_names_constants_and_reward_structures(prism):
    mdp = prism(PROGRAM, constants={"p": F(1, 3)}, reward="default")
    assert (mdp.initial, mdp.actions_at(mdp.initial)) == ("lit=false,x=0", ("go", "go#2"))
    assert dx.analyze(mdp).initial_gain == 1
    assert dx.analyze(prism(PROGRAM, constants="p=0.5", reward="named")).initial_gain == F(9, 10)
    assert mdp == prism(PROGRAM, constants="p = 1/3", reward="default")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("9/10", "8/10", "line 6: in state lit=false,x=0: the probabilities sum to 9/10"),
        ("1/10:", "-1/10:", "negative"),
        ("const double p;", "const double p; const int K;", "--constants K="),
        ("const double p;", "const int p;", "the constant p: expected a whole number, found 1/2"),
        ("const double p;", "const double pp;", "did you mean 'pp'"),
        ("mdp", "ctmc", "continuous-time"),
        ("mdp", "pomdp", "partially observable"),
        ("1/10:", "[0.2,0.3]:", "hold no distribution"),
        (
            "(x'=2);\n  []",
            "(x'=x+7);\n  []",
            "lit=false,x=0: an update sets x to 7, out of its range",
        ),
        ("(x'=2);\n  []", "(x'=x+1/2);\n  []", "expected a whole number, found 1/2"),
        ("(x'=2);\n  []", "(x'=1)&(x'=2);\n  []", "sets x twice"),
        ("(x'=2);\n  []", "(p'=1);\n  []", "p is not a variable"),
        ("x>0 ->", "1/x>0 ->", "line 7: in state lit=false,x=0: there is a division by zero"),
        ("x>0 ->", "x ->", "line 7: expected true or false, found a number"),
        ("x>0 ->", "lot ->", "did you mean 'lit'"),
        ("x>0 ->", "x>0 & (lit ->", "line 7: expected ')' after 'lit', found '->'"),
        ("x=2 : 1", "[og] x=2 : 1", "line 10: unknown action 'og'"),
        ("x=2 : 1", "x=2 : 2*x%3", "line 10: a*b%c needs brackets"),
        ("x=2 : 1", "x=2 : 2/-x%3", "a/b%c needs brackets"),
        ("x=2 : 1", "x=2 : 7%x^2", "a%b^c needs brackets"),
        ("x=2 : 1", "x=2 : 2^3^x", "write (a^b)^c or a^(b^c)"),
        ("x=2 : 1", "lit => lit | lit => lit : 1", "a=>b=>c needs brackets"),
        ("x=2 : 1", "x=2 : log(x, 6)", "irrational"),
        ("mdp", "init true endinit init true endinit", "two init blocks"),
        ("mdp", "system m || m ||| m endsystem", "a || b ||| c needs brackets"),
        ("mdp", "system m ||| m |[go]| m endsystem", "a ||| b |[…]| c needs brackets"),
        ("mdp", 'system "a" m endsystem system "b" m endsystem', "any of the systems 'a', 'b'"),
        ("mdp", 'system "a" "a" || m endsystem', "in terms of themselves"),
        ("mdp", 'system "part" endsystem', "unknown system 'part'"),
        ("x=2 : 1", "x=2 : pow(x, 0.5)", "irrational"),
        ("x=2 : 1", "x=2 : pow(x, pow(10, 12))", "limit"),
        ("lit : bool", "lit : bool; y : [1..2] init 0", "y starts at 0, out of its range [1..2]"),
        ("lit : bool", "x : bool", "'x' is declared twice"),
        ("mdp", 'formula f = g; formula g = f; label "l" = f;', "in terms of itself"),
        ("endmodule", "", "line 9: expected a variable, a command or endmodule"),
        ("endmodule", "endmodule module n [] true -> (x'=0); endmodule", "may update"),
    ],
)
def test_refusals(cli, write, old, new, cause):
    path = write("m.nm", PROGRAM.replace(old, new))
    run = cli("analyze", path, "--constants", "p=0.5", "--reward", "named")
    assert (run.status, run.out) == (2, "") and cause in run.err


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x*0.1 <= 0.3 ? 1 : 0", lambda x: x <= 3),
        ("x*0.1 = 0.7 ? 1 : 0", lambda x: x == 7),
        ("floor(x*0.29)", lambda x: 29 * x // 100),
        ("ceil(x*0.07) + round(x/4)", lambda x: -(-7 * x // 100) + (x + 2) // 4),
        ("0.1+0.2 = 0.3 ? x/3 : 0", lambda x: F(x, 3)),
        ("mod(x-50, 7) + mod(x, x+1)", lambda x: (x - 50) % 7 + x),
        ("pow(x, 12) + 1 > pow(x, 12) ? pow(2, -x) : 0", lambda x: F(1, 2**x)),
        ("x*x*x*x*x*x*x*x*x*x*x - 1", lambda x: x**11 - 1),
        ("x>0 & 1/x < 0.1 ? 1 : x=0 ? 2 : 3/x", lambda x: 1 if x > 10 else F(3, x) if x else 2),
        ("(x>5 => (x>9 => x>20)) ? 1 : 0", lambda x: not 9 < x <= 20),
        ("(x>5 => x>9 | even) ? 1 : 0", lambda x: x not in (7, 9)),
        ("x%3*2 + 2*(x%5) + (2^3)^2 + -x%4", lambda x: x % 3 * 2 + 2 * (x % 5) + 64 + -x % 4),
        ("log(2, 4) + log(pow(2, x), 1/8) + log(8/27, 4/9)", lambda x: 2 - F(x, 3)),
        ("(x>5 <=> x>9) ? 1 : 0", lambda x: not 5 < x <= 9),
        ("!x=3 & x<5 | x=9 ? 1 : 0", lambda x: x in (0, 1, 2, 4, 9)),
        ("100 - x - 2*x/4/2 - -2^2", lambda x: 96 - x - F(x, 4)),
        ("floor(log(x+1, 3))", lambda x: max(k for k in range(5) if 3**k <= x + 1)),
        ("floor(pow(x, 0.5)) + (pow(x, 1/2) < 7 ? 1 : 0)", lambda x: math.isqrt(x) + (x < 49)),
        ("floor(x*pow(2, 0.5)) + ceil(log(N, 2))", lambda x: math.isqrt(2 * x * x) + 7),
        ("exactlyOneOf(x>5, x>9, even) ? 1 : 0", lambda x: (x > 5) + (x > 9) + 1 - x % 2 == 1),
        ("func(max, x, 7, 9) + min(x, 2.5e1)", lambda x: max(x, 9) + min(x, 25)),
    ],
)  # fmt: skip
def test_arithmetic_is_exact(prism, expression, expected):
    mdp = prism(COUNTER.replace("true : 1", f"true : {expression}"))
    found = [mdp.reward(state, mdp.actions_at(state)[0]) for state in mdp.states]
    assert found == list(map(expected, range(101)))


def test_decimals_are_exact_in_guards_updates_labels_and_constants(prism):
    mdp = prism(
        """const int K = floor(100*0.29); label "edge" = y*0.1 = 2.9;
        module m x : [0..100] init 100; y : [0..K];
        [] x*0.07 = 7 & y=0 -> (y'=floor(x*0.29)); endmodule""",
        reach="edge",
    )
    assert mdp.states == ("x=100,y=0", "x=100,y=29") and dx.analyze(mdp).initial_gain == 1
    assert repr(mdp.states) == "('x=100,y=0', 'x=100,y=29')"


@pytest.mark.parametrize("header", ["mdp", "\ufeffdtmc", ""])
def test_a_deadlock_state_keeps_its_reward_and_its_name(prism, header):
    text = " module m b : bool; [] !b -> 0.667:(b'=true) + 0.3333:true; endmodule"
    mdp = prism(header + text + " rewards b : 5; [] b : 1; endrewards")
    assert dx.analyze(mdp).gain == {"b=false": 5, "b=true": 5} and "self-loop" in mdp.notes[0]


def test_unnamed_reward_structures_go_by_their_numbers(prism):
    text = COUNTER + " rewards true : 2; endrewards"
    assert dx.analyze(prism(text, reward="2")).initial_gain == 2
    with pytest.raises(dx.InputError, match="choose a reward structure"):
        dx.analyze(prism(text))


@pytest.mark.parametrize("kind", ["mdp", "dtmc"])
def test_each_command_must_sum_to_one_on_its_own(prism, kind):
    text = """ module m x : bool; [a] true -> 0.5:(x'=true) + 1.5:true; endmodule
        module n [a] true -> 0.5:true; endmodule"""
    with pytest.raises(dx.InputError, match=r"line 1: in state x=false: .* sum to 2"):
        prism(kind + text, goal="x")


def test_rounded_commands_are_read_before_they_are_multiplied(prism):
    text = """module m x : [0..2]; [a] x=0 -> 0.333:(x'=0) + 0.333:(x'=1) + 0.333:(x'=2); endmodule
        module n = m [x=y] endmodule"""
    assert set(prism(text, goal="x=1").transition("x=0,y=0", "a").values()) == {F(1, 9)}
    with pytest.raises(dx.InputError, match="sum to 999/1000"):
        prism(text, goal="x=1", literal=True)


@pytest.mark.parametrize(
    "other", ["", "module n y : bool; [a] true -> 0.5:true + 0.5:(y'=true); endmodule"]
)
@pytest.mark.parametrize("same", ["0.2718281828459046", "0.03883259754941493 + 6*p/7"])
def test_rounding_makes_no_trap(prism, other, same):
    text = f"""const double p = 0.2718281828459045; const double q = {same};
        module m x : [0..2]; [a] x=0 -> p:(x'=1) + 1-p:(x'=2); [b] x=0 -> q:(x'=1) + 1-q:(x'=2);
        endmodule {other}"""
    assert not any(dx.traps(prism(text, reach="x=1")).trap_actions)
    assert any(dx.traps(prism(text, reach="x=1", literal=True)).trap_actions)


def test_a_reward_structure_can_have_an_item_for_each_state(prism):
    items = "".join(f"x={k} : {k}/3; x>{k} : 1;" for k in range(100))
    mdp = prism(COUNTER.replace("true : 1;", items))
    assert [mdp.reward(f"x={k}", "up") for k in range(100)] == [F(4 * k, 3) for k in range(100)]


def test_a_product_of_short_decimals_stays_exact(prism):
    text = """module m x : bool; [a] !x -> 0.314159:(x'=true) + 0.685841:true; endmodule
        module n = m [x=y] endmodule"""
    mdp = prism(text, goal="x")
    assert mdp.transition(mdp.initial, "a")["x=true,y=true"] == F(314159, 10**6) ** 2
    assert not row_view(mdp).is_uncertain


def test_a_chain_takes_its_enabled_commands_equally_often(prism):
    mdp = prism(
        """dtmc module m x : [0..2]; [a] x=0 -> (x'=1); [b] x=0 -> 0.5:(x'=1) + 0.5:(x'=2);
        [] x>0 -> (x'=0); endmodule rewards [a] true : 4; endrewards"""
    )
    assert mdp.transition("x=0", "ab") == {"x=1": F(3, 4), "x=2": F(1, 4)}
    assert dx.analyze(mdp).initial_gain == 1


def test_a_branch_of_probability_zero_leads_nowhere(prism):
    text = "module m x : [0..2]; [] true -> 1-x/2:(x'=x+1) + x/2:true + 0:(x'=9); endmodule"
    assert dx.analyze(prism(text, reach="x=2")).initial_gain == 1


def test_renaming_reaches_into_formulas_and_can_swap(prism):
    mdp = prism(
        """formula behind = x<=y; const a = 1; const b = 2*a; const same = a;
        module m x : [0..a]; [left] behind & x<a & same=1 -> (x'=x+1); endmodule
        module n = m [x=y, y=x, a=b, left=right] endmodule""",
        goal="y=2",
    )
    assert mdp.actions_at("x=1,y=0") == ("right",) and mdp.actions_at("x=0,y=1") == ("left",)
    assert len(mdp.states) == 5


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("m || n", {"a": {"x=true,y=true": 1}}),
        ("m ||| n", {"a": {"x=true,y=false": 1}, "a#2": {"x=false,y=true": 1}}),
        ("m/{a} || n", {"0": {"x=true,y=false": 1}, "a": {"x=false,y=true": 1}}),
        ('"top" m || n', {"a": {"x=true,y=true": 1}}),
        ('"in" m/{a} endsystem system "out" "in" |[a]| n', {"0": {"x=true,y=false": 1}}),
        ("(m{a<-b} |[b]| n{a<-b})", {"b": {"x=true,y=true": 1}}),
    ],
)
def test_a_system_block_says_what_synchronises(prism, system, expected):
    text = "module m x : bool; [a] true -> (x'=true); endmodule module n = m [x=y] endmodule"
    assert (
        successors(prism(f"{text} system {system} endsystem", goal="x"))["x=false,y=false"]
        == expected
    )


@pytest.mark.parametrize(
    ("system", "moves"),
    [
        ("(m |[a]| idle) || n", False),
        ("m |[a]| idle || n", False),
        ("(m |[a]| idle){a<-b} || n{a<-b}", False),
        ("(m |[a]| idle)/{a} || n", True),
    ],
)
def test_a_blocked_action_still_blocks_the_modules_that_share_it(prism, system, moves):
    text = f"""module m x : bool; [a] true -> (x'=true); endmodule module n = m [x=y] endmodule
        module idle [] true -> true; endmodule system {system} endsystem"""
    assert ("x=false,y=true" in prism(text, goal="init").states) == moves


def test_a_function_can_be_renamed(prism):
    text = """formula step = min(1, 3); module m x : [0..9];
        [go] x=0 -> (x'=step + func(min, 1, 2) + floor(1.5)); endmodule
        module n = m [x=y, min=max, floor=ceil] endmodule"""
    assert prism(text, goal="init").states == ("x=0,y=0", "x=3,y=7")


def test_several_initial_states(prism):
    text = "module m x : [0..9]; y : int; endmodule init x>7 & y=5 | x=y & y=1 endinit"
    mdp = prism(text, goal="x=9")
    assert list(mdp.states) == ["x=1,y=1", "x=8,y=5", "x=9,y=5"] and "3 initial" in mdp.notes[1]
    with pytest.raises(dx.LimitError, match="give it an initial value"):
        prism(text.replace("& y=5", ""), goal="x=9")


def test_a_state_can_need_several_words(prism):
    variables = "".join(f"v{k} : [-5..1000000] init -5;" for k in range(8))
    commands = "".join(f"[] v{k}<0 -> (v{k}'=1000000);" for k in range(8))
    mdp = prism(f"module m {variables} {commands} endmodule", reach="v0>0 & v7>0")
    assert len(set(mdp.states)) == 256 and dx.analyze(mdp).initial_gain == 1
    assert [mdp.states.index(name) for name in mdp.states] == list(range(256))


def test_commands_that_are_looked_up_by_their_values_give_the_same_model(prism, monkeypatch):
    cells = [(x, y) for x in range(-4, 9) for y in range(9)]
    commands = "".join(
        f"[{'ab'[x % 2]}] x={x} & y={y} -> 0.5:(x'={min(x + 1, 7)}) + 0.5:(y'={(x + y) % 9});"
        for x, y in cells + cells[::3]
    )
    text = f"""module m x : [-4..7]; y : [0..8]; {commands} [] y>6 -> (x'=-4); endmodule
        module n z : bool; [a] true -> (z'=!z); endmodule"""
    monkeypatch.setattr(guards, "_WORTH_A_TABLE", 10)
    looked_up = prism(text, goal="z")
    monkeypatch.setattr(guards, "_WORTH_A_TABLE", 10**6)
    assert len(looked_up.states) > 100 and looked_up == prism(text, goal="z")


def test_long_chains_are_no_nesting_and_deep_nesting_is_refused(prism):
    table = "".join(f"x={k} ? {k % 7} : " for k in range(1500)) + "0"
    guard = "(" * 2000 + "x=0" + "".join(f"|x={k})" for k in range(2000))
    mdp = prism(COUNTER.replace("true : 1", f"{guard} : {table}"))
    assert mdp.reward("x=20", "up") == 6
    formulas = "".join(f"formula f{k} = f{k + 1}/2;" for k in range(5000)) + "formula f5000 = x;"
    signs, calls = "-" * 5000 + "x", "floor(" * 5000 + "x" + ")" * 5000
    for deep in (formulas, f"formula f = {signs};", f"formula f = {calls};"):
        with pytest.raises(dx.LimitError, match="nested"):
            prism(deep + COUNTER)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('"top" | x<2', [0, 1, 100]),
        ("even & x>N-3", [98, 100]),
        ("top", [100]),
        ('"deadlock" | "init"', [0, 100]),
        ("x*0.1 = 0.3", [3]),
        ("x!=0 & 100/x = 50", [2]),
    ],
)
def test_conditions_serve_after_loading_and_pickling(prism, condition, expected):
    view = row_view(pickle.loads(pickle.dumps(prism(COUNTER))))
    assert view.where(condition).nonzero()[0].tolist() == expected


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("evn & x>1", "did you mean 'even'"),
        ('"tip" & x>1', "did you mean 'top'"),
        ("x+1", "expected true or false"),
        ("x>N", "holds in no state"),
        ("x==1", "expected a number, a name or '\\(' after '='"),
        ("x=1,y=2", "no state has this name"),
        ("x<1 x", "expected the end"),
        ("__import__(x)", "unknown function"),
        ("!" * 999 + "even", "nested"),
    ],
)
def test_faulty_conditions(prism, condition, cause):
    with pytest.raises(dx.InputError, match=cause):
        prism(COUNTER, reach=condition)


def test_a_real_constant_can_stay_open(write, prism):
    path, p = write("open.nm", PROGRAM), sympy.Symbol("p")
    assert programs.open_constants(path, Options()) == ["p"]
    table = programs.read_open(path, Options(), {"p": p}).table
    assert list(table.probabilities)[:3] == [p, 1 - p, F(1, 10)]
    with pytest.raises(OpenParametersError):
        prism(PROGRAM)
    with pytest.raises(dx.InputError, match=r"line 7: .*p is left open"):
        programs.read_open(write("open.nm", PROGRAM.replace("x>0", "x>p")), Options(), {"p": p})


def test_a_long_decimal_can_stand_beside_an_open_constant(write):
    text = PROGRAM.replace("1/10", "0.333333333333333").replace("9/10", "0.666666666666667")
    family = dx.load_parametric(write("open.nm", text), reach="x=1")
    assert dx.analyze(family.at(p="1/4")).initial_gain == F(1, 3)
    assert [point.exact for point in dx.regions(family).breakpoints] == [sympy.Rational(1, 3)]


def test_no_names_are_made_until_they_are_asked_for(prism, monkeypatch):
    monkeypatch.setattr(Valuations, "__iter__", None)
    mdp = prism(COUNTER, reach="top", initial="x=7")
    assert (mdp.initial, dx.analyze(mdp).initial_gain) == ("x=7", 1)


def test_an_update_cuts_off_a_quotient_of_integers(prism):
    mdp = prism("module m x : [-7..7] init 7; [] true -> (x'=-x/2); endmodule", goal="x=0")
    assert mdp.states == ("x=7", "x=-3", "x=1", "x=0")


@pytest.mark.parametrize("reward", ["100*p/7", "100*p*0.7/7"])
def test_a_reward_inherits_the_rounding_of_a_long_decimal(prism, reward):
    text = f"""const double p = 0.333333333333; module m x : [0..3];
        [a] x=0 -> (x'=1); [b] x=0 -> (x'=2); [c] x=0 -> (x'=3); [d] x>0 -> true; endmodule
        rewards x=1 : {reward}; x=2 : {reward.replace("p", "(1/3)")}; x=3 : 3; endrewards"""
    assert list(dx.traps(prism(text)).trap_actions["x=0"]) == ["c"]
    assert list(dx.traps(prism(text, literal=True)).trap_actions["x=0"]) == ["a", "c"]


def test_thousands_of_different_distributions_in_one_level(prism):
    text = """module m x : [0..5000]; won : bool;
        [go] true -> 1/(x+2):(won'=true) + CHANCE:(won'=false); endmodule
        module n y : bool; [go] true -> 1/3:(y'=true) + 2/3:(y'=false); endmodule
        init !won & !y endinit"""
    mdp = prism(text.replace("CHANCE", "1-1/(x+2)"), goal="won")
    for x in (0, 77, 5000):
        row = mdp.transition(f"won=false,x={x},y=false", "go")
        assert row[f"won=true,x={x},y=true"] == F(1, 3 * (x + 2)) and len(row) == 4
    with pytest.raises(dx.InputError, match=r"line 2: in state won=false,x=77,y=false: .*sum"):
        prism(text.replace("CHANCE", "(x=77 ? 1/2 : 1-1/(x+2))"), goal="won")
