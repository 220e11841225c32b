"""The search for states, with and without its lookahead, against plain Python."""

import math
import operator
from fractions import Fraction as F

import numpy as np
import pytest

import drlexact as dx
from drlexact.prism.search import reachable, steps
from drlexact.prism.search.numbering import StateNumbering
from drlexact.prism.states.valuations import Valuations

COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "=": operator.eq, "!=": operator.ne,
}  # fmt: skip


@pytest.fixture(params=[0, 10**9], ids=["ahead", "by levels"])
def any_search(request, monkeypatch):
    monkeypatch.setattr(reachable, "ROUNDS_BEFORE_LOOKAHEAD", request.param)


@pytest.mark.parametrize("high", [3, 252, 253, 2**40])
def test_a_comparison_with_a_constant_holds_where_it_should(prism, high):
    cases = [(symbol, k) for symbol in COMPARISONS for k in (-(2**50), -4, -3, 0, 3, high, 2**50)]
    commands = "".join(
        f"[a{n}] x{symbol}{k} -> true; [b{n}] {k}{symbol}x -> true; [c{n}] !(x{symbol}{k}) -> true;"
        for n, (symbol, k) in enumerate(cases)
    )
    text = f"module m x : [-3..{high}]; {commands} endmodule init x<=3 | x={high} endinit"
    mdp = prism(text, goal="init")
    for x in {*range(-3, 4), high}:
        expected = {f"{'ca'[COMPARISONS[s](x, k)]}{n}" for n, (s, k) in enumerate(cases)}
        expected |= {f"b{n}" for n, (s, k) in enumerate(cases) if COMPARISONS[s](k, x)}
        assert set(mdp.actions_at(f"x={x}")) == expected


@pytest.mark.parametrize(
    ("update", "step"),
    [
        ("mod(3*x+1, 101)", lambda x: (3 * x + 1) % 101),
        ("mod(x*x*x*x*x*x*x*x*x*x*x+7, 97)", lambda x: (x**11 + 7) % 97),
        ("x>0 & 100/x<2 ? x-50 : x+7", lambda x: x - 50 if x > 50 else x + 7),
        ("mod(floor(x*0.29)+x+5, 150)", lambda x: (29 * x // 100 + x + 5) % 150),
        ("max(-x-1, -90, -99) + (x<0 ? 3 : 0)", lambda x: max(-x - 1, -90) + 3 * (x < 0)),
        ("min(floor(pow(x, 0.5)) + x + 1, 99)", lambda x: min(math.isqrt(x) + x + 1, 99)),
    ],
)  # fmt: skip
def test_an_orbit_is_found_in_order(prism, any_search, update, step):
    padding = "a : [0..1000000000000000000] init 999999999999999999;"  # It fills the first word.
    mdp = prism(f"module m {padding} x : [-200..200] init 0; [] true -> (x'={update}); endmodule",
                goal="init")  # fmt: skip
    orbit = [0]
    while (following := step(orbit[-1])) not in orbit:
        orbit.append(following)
    assert [int(name.rpartition("=")[2]) for name in mdp.states] == orbit


def test_commands_for_single_values_keep_their_order(prism, any_search):
    commands = "".join(f"[] x={k} -> (x'={k + 2}); [] x={k} -> (x'={k + 1});" for k in range(-5, 9))
    text = f"module m x : [-5..30]; [] x=-4 -> (x'=20); [] x=-3|x>8&x<30 -> (x'=30); {commands}"
    order = [-5, -3, -4, 30, -1, -2, 20, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 10]
    assert prism(text + " endmodule", goal="init").states == tuple(f"x={x}" for x in order)


def test_a_deep_model_takes_few_rounds(prism, monkeypatch):
    blocks, own = [], steps.StepFinder.steps
    monkeypatch.setattr(steps.StepFinder, "steps", lambda *both: blocks.append(1) or own(*both))
    mdp = prism(
        """module m x : [0..3000]; [go] x<3000 -> 1/(x+2):true + 1-1/(x+2):(x'=x+1); endmodule
        module n odd : bool; [go] true -> (odd'=mod(x,2)=1) + 0:(odd'=true); endmodule""",
        goal="init",
    )
    assert mdp.transition("odd=false,x=2999", "go")["odd=true,x=3000"] == F(3000, 3001)
    assert len(mdp.states) == 6000 and len(blocks) < 40


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("[] x=60 -> (x'=x+41);", "an update sets x to 101, out of its range"),
        ("[] x=60 -> (x'=x/7+1);", "expected a whole number"),
        ("[] 1/(x-60)>1 -> true;", "there is a division by zero"),
        ("[] x=60 -> 0:true;", "the probabilities sum to 0"),
    ],
)
def test_a_fault_deep_in_a_model_names_its_line_and_state(prism, any_search, command, cause):
    text = f"""module m x : [0..100]; [] x<70 -> (x'=x+1); [] x=0 -> (x'=x+41);
        {command} endmodule"""
    with pytest.raises(dx.InputError, match=f"line 2: in state x=60: {cause}"):
        prism(text, goal="init")


def test_a_counter_without_a_range_must_end(prism, monkeypatch):
    monkeypatch.setattr(reachable, "MAX_UNBOUNDED_VALUES", 1000)
    text = "module m x : int; y : [0..4]; [] x<END -> (x'=x+1); [] y<4 -> (y'=y+1); endmodule"
    assert len(prism(text.replace("END", "999"), goal="init").states) == 5000
    ranged = text.replace("int", "[0..2000]").replace("END", "2000")
    assert len(prism(ranged, goal="init").states) == 10005
    with pytest.raises(dx.LimitError, match=r"m.nm: x has no range.* limit of 1,000"):
        prism(text.replace("x<END", "true"), goal="init")
    monkeypatch.setattr(reachable, "LARGE_MODEL", 50_000)
    with pytest.raises(dx.LimitError, match="limit of 256"):
        prism("module m x : int; y : int; [] true -> 0.5:(x'=x+1) + 0.5:(y'=y+1); endmodule")


def test_a_step_with_too_many_outcomes_is_refused(prism, any_search, monkeypatch):
    monkeypatch.setattr(steps, "MAX_TRANSITIONS", 10_000)
    copies = "".join(f"module m{k} = m [x=x{k}] endmodule " for k in range(40))
    with pytest.raises(dx.LimitError, match="more transitions"):
        prism(f"module m x : bool; [a] true -> 0.5:(x'=!x) + 0.5:true; endmodule {copies}")


def test_a_goal_keeps_its_actions_though_nothing_past_it_is_built(prism, write, any_search):
    write("m.props", "Rmin=? [ F x=1 ]")
    mdp = prism(
        """module m x : [0..2]; [go] true -> (x'=x+1); [rest] x=1 -> (x'=9); endmodule
        rewards [go] true : 3/(1-x); endrewards""",
        property="1",
    )
    assert (mdp.states, mdp.actions_at("x=1")) == (("x=0", "x=1"), ("go", "rest"))
    assert dx.analyze(mdp).initial_total == 3


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("bits", [5, 12, 62])
def test_states_are_numbered_as_a_dict_would_number_them(width, bits):
    rng, numbering, expected = np.random.default_rng(bits), StateNumbering(width), {}
    pool = rng.integers(0, 2**bits, (6000, width))
    states = [sum(word << 64 * k for k, word in enumerate(own)) for own in pool.tolist()]
    for size in (1, 0, 40, 3000, 7, 5000):
        chosen = rng.integers(0, len(pool), size)
        numbers = [expected.setdefault(states[k], len(expected)) for k in chosen]
        assert numbering.numbers(pool[chosen]).tolist() == numbers
        assert (numbering.words[numbers] == pool[chosen]).all() and len(numbering) == len(expected)
        assert list(map(numbering.has, states)) == [state in expected for state in states]


def test_a_summary_names_only_the_states_that_it_shows(prism, monkeypatch):
    mdp = prism("mdp module m x : [0..5000]; [] x<5000 -> (x'=x+1); endmodule", reach="x=5000")
    named, own = [], Valuations._parts
    monkeypatch.setattr(
        Valuations, "_parts", lambda *both: named.append(len(both[0])) or own(*both)
    )
    analysis = dx.analyze(mdp, only="gain")
    assert "x=19" in str(analysis) and sum(named) < 100
    assert [analysis.gain[f"x={x}"] for x in range(0, 5000, 50)] == [1] * 100
    assert "x=5001" not in analysis.gain
    assert list(analysis.gain) == [f"x={x}" for x in range(5001)]
