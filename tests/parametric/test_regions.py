"""Regions against the ordinary solver, which shares no algorithm with the sweep."""

import json
import pickle
import random
from fractions import Fraction as F
from pathlib import Path

import pytest
import sympy

import drlexact as dx
from tests.parametric import models

P = sympy.Symbol("p")
CASES = Path(__file__).parents[1] / "cases" / "parametric"


def case(name, **changes):
    return dx.ParametricMDP(**json.loads((CASES / f"{name}.json").read_bytes()) | changes)


def rational_points(cell):
    """A rational breakpoint; or points of an interval, two of them very near its ends."""
    low, high = cell.interval.lower.enclosure.upper, cell.interval.upper.enclosure.lower
    if cell.interval.is_point:
        return [low] if low == high else []
    return [low + (high - low) * share for share in (F(1, 10**9), F(3, 7), 1 - F(1, 10**9))]


def assert_agrees(model, epsilon=None):
    found = dx.regions(model, epsilon=epsilon)
    for cell in found.cells:
        for point in rational_points(cell):
            mdp = model.at(p=point)
            analysis = dx.analyze(mdp)
            assert found.cell_at(point) is cell
            assert cell.safe_actions == analysis.safe_actions
            assert cell.blackwell_actions == analysis.blackwell_actions
            assert [cell._gain(s)(point) for s in range(len(mdp.states))] == [
                *analysis.gain.values()
            ]
            if mdp.objective.kind == "until" and cell.initial_total is not None:
                assert cell.initial_total.subs(P, point) == analysis.initial_total
            if mdp.advisor is not None:
                assert_agrees_on_the_advisor(found, cell, mdp, point)
    for around in zip(found.cells[::2], found.cells[1::2], found.cells[2::2]):
        first, *rest = ((c.safe_actions, c.blackwell_actions, c.sane) for c in around)
        assert rest != [first, first]
    return found


def assert_agrees_on_the_advisor(found, cell, mdp, point):
    sanity, risk = dx.check_sanity(mdp, epsilon=found.epsilon), dx.risk(mdp)
    assert cell.sane == sanity.sane == any(point in part for part in found.sane_for)
    listed = {(v.state, v.kind, v.action): v.throughout for v in cell.violations}
    faults = {(v.state, v.kind, v.action) for v in sanity.violations}
    assert {fault for fault, always in listed.items() if always} <= faults <= set(listed)
    gains = [found.advisor._gain(state)(point) for state in range(len(mdp.states))]
    assert gains == [*sanity.advisor_gain.values()]
    for name in ("trap_probability", "trap_loss", "idle_loss"):
        assert cell._risk[name](point) == getattr(risk, name)


@pytest.mark.parametrize("seed", range(60))
def test_the_ordinary_solver_agrees_in_every_cell(seed):
    rng = random.Random(seed)
    arguments = models.random_model(rng, rng.randint(2, 9))
    objective = rng.choice([{}, {}, {"minimize": True}, {"reach": 1}, {"avoid": 1}, {"until": 1}])
    assert_agrees(dx.ParametricMDP(**arguments, **objective), rng.choice([None, "1/4", "1/2"]))


@pytest.mark.parametrize("model", [case("lake8"), dx.ParametricMDP(**models.ruin(12))], ids=str)
def test_the_ordinary_solver_agrees_on_larger_models(model):
    assert assert_agrees(model).breakpoints


@pytest.mark.parametrize("seed", range(40))
def test_irrational_breakpoints_have_the_answers_of_rational_ones(seed):
    """With p³ in place of p, each breakpoint moves to its cube root and no answer changes."""
    arguments = models.random_model(random.Random(seed), 6)
    numbers = {key: arguments[key] for key in ("transitions", "rewards", "advisor")}
    cubed = json.loads(json.dumps(numbers).replace("p", "(p^3)"))
    first, second = (
        [
            (cell.safe_actions, cell.blackwell_actions, cell.sane, cell.violations)
            for cell in dx.regions(dx.ParametricMDP(**given), epsilon="1/3").cells
        ]
        for given in (arguments, arguments | cubed)
    )
    assert first == second


def test_a_tie_without_symmetry_is_proved_at_an_irrational_point():
    # Both ways pay 1 with probability 1/2 or p² after two steps; no states can be merged.
    rows = {
        "s": {"a": {"x": "p", "y": "1-p"}, "b": "z"},
        "x": {"on": {"win": "p", "pit": "1-p"}},
        "y": {"on": "pit"},
        "z": {"on": {"win": "1/2", "pit": "1/2"}},
    }
    model = dx.ParametricMDP(rows, {"win": 1}, ranges={"p": (0, 1)}, absorbing=["win", "pit"])
    found = dx.regions(model)
    assert [point.exact for point in found.breakpoints] == [sympy.sqrt(2) / 2]
    assert [cell.blackwell_actions["s"] for cell in found.cells] == [["b"], ["a", "b"], ["a"]]


def test_a_point_can_have_an_optimal_action_that_neither_side_has():
    rows = {"s": {"low": "x", "high": "y", "quick": "z"}, "z": {"on": "w"}}
    rewards = {"x": "1-p^2", "y": "p^2", "z": 1, "w": "1/2"}
    model = dx.ParametricMDP(rows, rewards, ranges={"p": (0, 1)}, absorbing=["x", "y", "w"])
    cells = dx.regions(model).cells
    assert [cell.blackwell_actions["s"] for cell in cells] == [["low"], ["quick"], ["high"]]


def test_a_late_difference_is_not_taken_for_a_tie():
    # The two corridors differ by (p − 1/3)·(1−γ)⁴.
    rewards = {f"a{k}": f"{c}*(p - 1/3)" for k, c in enumerate((1, -3, 3, -1))}
    rows = {"s": {"a": "a0", "b": "end"}, "a3": {"on": "end"}}
    rows |= {f"a{k}": {"on": f"a{k + 1}"} for k in range(3)}
    found = assert_agrees(dx.ParametricMDP(rows, rewards, ranges="p=-1:1", absorbing=["end"]))
    assert [cell.blackwell_actions["s"] for cell in found.cells] == [["b"], ["a", "b"], ["a"]]


def test_frozen_lake_leads_with_the_answer():
    found = dx.regions(dx.load_parametric("example:frozen_lake_slip"), bad=[5, 7, 11, 12])
    assert not found and str(found).startswith("Sane for 0.514058… ≤ p < 1, and for no other p.")
    assert found.cell_at("2/3").initial_gain.subs(P, F(2, 3)) == F(14, 17)
    assert sympy.cancel(found.advisor.bad_probability + found.advisor.initial_gain) == 1
    explained = found.explain(6, "left")
    assert (str(explained.trap_for), explained.optimal_for) == (
        "(0 < p < 0.514058…,)",
        found.sane_for,
    )


def test_near_breakpoints_print_apart():
    rows = {"s": {"a": "x", "b": "y"}, "t": {"a": "x", "b": "z"}}
    rewards = {"x": "p^2", "y": "2", "z": "2 + 1/10^9"}
    model = dx.ParametricMDP(rows, rewards, ranges={"p": (-2, 2)}, absorbing=["x", "y", "z"])
    assert list(map(str, dx.regions(model).breakpoints)) == [
        "-1.4142135627…",
        "-1.4142135623…",
        "1.4142135623…",
        "1.4142135627…",
    ]


def test_an_action_is_explained_over_the_range():
    explained = dx.explain_range(case("touching"), "s", "bet")
    assert str(explained).startswith("In s, bet is a trap for 0 < p < 1/2 and 1/2 < p < 1.")
    assert [sympy.factor(loss) for _, loss in explained.losses] == [(2 * P - 1) ** 2 / 4] * 2
    assert explained.optimal_for[0].to_sympy() == sympy.FiniteSet(sympy.S.Half)


def test_totals_are_in_the_users_sign():
    rows = {"s": {"try": {"home": "p", "s": "1-p"}, "taxi": "home"}}
    model = dx.ParametricMDP(
        rows,
        {"s": {"try": 1, "taxi": 4}},
        ranges={"p": (0, 1)},
        absorbing=["home"],
        until="home",
        minimize=True,
    )
    found = dx.regions(model, {"s": "try"})
    assert [cell.initial_total for cell in found.cells[::2]] == [4, 1 / P]
    assert found.advisor.initial_total == 1 / P and str(found.sane_for) == "(1/4 ≤ p < 1,)"


@pytest.mark.parametrize("call", [dx.regions, dx.advisor_functions])
def test_results_compare_by_value_and_survive_pickling(call):
    result = call(case("bet"))
    assert result == call(case("bet")) != call(case("touching"))
    again = pickle.loads(pickle.dumps(result))
    assert (str(again), again.to_json()) == (str(result), result.to_json())


def test_a_fixed_policy_reaches_thousands_of_states():
    found = dx.advisor_functions(dx.ParametricMDP(**models.retransmission(400, 5)))
    assert found._gain(0)(F(1, 2)) == F(31, 32) ** 400


def test_work_past_the_stated_cost_is_refused():
    with pytest.raises(dx.LimitError, match=r"past the limit.*`constants`"):
        dx.regions(dx.ParametricMDP(**models.lake(40)))


def test_explain_takes_a_parametric_file(cli):
    arguments = "explain", "example:frozen_lake_slip", 6, "left"
    assert cli(*arguments).out.startswith("In 6, left is a trap for 0 < p < 0.514058….")
    assert cli(*arguments, "--constants", "p=1/2", "--json").json["verdict"] == "trap"


def test_the_figure_marks_breakpoints_and_the_sane_range(cli):
    run = cli("regions", "example:frozen_lake_slip", "-o", "lake.svg")
    figure = Path("lake.svg").read_text(encoding="utf-8")
    assert run.status == 1 and all(text in figure for text in ("0.514058…", "advisor is sane"))


def test_a_gain_that_the_graph_gives_is_not_refused():
    size = 4000
    rows = {s: {"go": {s + 1: "1-p", max(0, s - 1): "p"}, "jump": "pit"} for s in range(size)}
    ends = {"absorbing": [size, "pit"], "rewards": {size: 1}, "ranges": {"p": (0, 1)}}
    found = dx.regions(dx.ParametricMDP(rows, **ends), dict.fromkeys(rows, "go"))
    assert found.sane and found.advisor.initial_gain == 1 and found.cells[0].trap_loss == 0
    with pytest.raises(dx.LimitError, match="the advisor's total"):
        _ = dx.advisor_functions(
            dx.ParametricMDP(rows, **ends | {"rewards": {0: 1}}), dict.fromkeys(rows, "go")
        ).initial_total


def test_a_long_chain_of_retries_is_not_refused():
    size = 3000
    rows = {s: {"a": {s + 1: "1-p", s: "p"}, "b": {s + 1: "1/2", s: "1/2"}} for s in range(size)}
    model = dx.ParametricMDP(rows, {size: 1}, absorbing=[size], ranges={"p": (0, 1)})
    assert [point.exact for point in dx.regions(model).breakpoints] == [sympy.Rational(1, 2)]


def test_a_refusal_does_not_wait_for_the_advisors_gain(monkeypatch):
    monkeypatch.setattr("drlexact.parametric.chain.PolynomialLU", None)
    lake = models.lake(40)
    with pytest.raises(dx.LimitError, match="the regions"):
        dx.regions(dx.ParametricMDP(**lake), dict.fromkeys(lake["transitions"], "down"))


@pytest.mark.parametrize(("reward", "total"), [("p", sympy.oo), ("-p", -sympy.oo), ("p-1/2", None)])
def test_the_advisors_infinite_total_has_its_sign(reward, total):
    rows, ranges = {"s": {"stay": "s"}, "end": {"stay": "end"}}, {"p": (0, 1)}
    model = dx.ParametricMDP(rows, {"s": reward}, ranges=ranges, until="end")
    assert dx.advisor_functions(model).initial_total == total
    assert dx.regions(model).cells[0].initial_total == total
    # As a cost, never arriving is infinite whatever is paid on the way.
    costs = dx.ParametricMDP(rows, {"s": reward}, ranges=ranges, until="end", minimize=True)
    assert dx.advisor_functions(costs).initial_total == sympy.oo


def test_states_are_merged_only_if_they_agree_for_every_value():
    # The two chances agree at p = 1/2, 2 and 3, and "same" is "plain" written in another way.
    chance = "(p + (2*p-1)*(p-2)*(p-3)*p*(1-p)/100)"
    rows = {
        "s": {"plain": "plain", "same": "same", "bent": "bent"},
        "plain": {"go": {"win": "p", "pit": "1-p"}},
        "same": {"go": {"win": "p^2", "other win": "p - p^2", "pit": "1-p"}},
        "bent": {"go": {"win": chance, "pit": f"1 - {chance}"}},
    }
    ends = {"absorbing": ["win", "other win", "pit"], "ranges": {"p": (0, 1)}}
    found = dx.regions(dx.ParametricMDP(rows, {"win": 1, "other win": 1}, **ends))
    optimal = [part.blackwell_actions["s"] for part in found.cells]
    assert optimal == [["plain", "same"], ["plain", "same", "bent"], ["bent"]]
