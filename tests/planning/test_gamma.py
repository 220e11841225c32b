"""Values at one γ, series, rational functions, the threshold and explanations."""

import random
from fractions import Fraction as F

import pytest
import sympy

import drlexact as dx
from tests.families import make, tiny
from tests.reference import brute_force

GAMMA, BETA = sympy.symbols("gamma beta")


@pytest.fixture
def mdp(seed):
    """Three small random models, then a Garnet, and so on."""
    garnets, place = divmod(seed, 4)
    return make("garnet", 3, garnets) if place == 3 else tiny(random.Random(seed - garnets))


@pytest.mark.parametrize("seed", range(40))
def test_discounted_values_agree_with_brute_force(mdp):
    pieces = dx.symbolic(mdp)
    for gamma in (F(0), F(1, 2), F(7, 10), 1 - F(1, 10**30)):
        result, expected = dx.values(mdp, gamma), brute_force.discounted_values(mdp, gamma)
        assert result.value == expected
        piece = pieces.piece_at(gamma)
        for state in mdp.states:
            q = {
                a: brute_force.action_value(mdp, expected, state, a, 1 - gamma)
                for a in mdp.actions_at(state)
            }
            assert result.action_value[state] == q
            assert result.optimal_actions[state] == [a for a in q if q[a] == expected[state]]
            assert {a: f.subs(GAMMA, gamma) for a, f in piece.action_value[state].items()} == q
        at_end = piece.lower == gamma
        assert result.optimal_actions == (
            piece.optimal_at_lower if at_end else piece.optimal_actions
        )


@pytest.mark.parametrize("seed", range(20))
def test_the_series_is_sympys_expansion(mdp):
    def expansion(function):
        shifted = function.subs(GAMMA, 1 - BETA)
        return [shifted.diff(BETA, k).subs(BETA, 0) / sympy.factorial(k) for k in range(4)]

    series, last, state = dx.laurent(mdp, 3), dx.symbolic(mdp).pieces[-1], mdp.initial
    assert series.laurent[state] == expansion(last.value[state])
    assert series.action_laurent[state] == {
        a: expansion(q) for a, q in last.action_value[state].items()
    }
    sets = series.optimal_by_order[state]
    assert sets[0] == dx.analyze(mdp).safe_actions[state]
    assert sets[-1] == dx.analyze(mdp).blackwell_actions[state]


@pytest.mark.parametrize("seed", range(60))
def test_the_optimal_sets_are_blackwell_just_above_the_threshold_and_not_at_it(mdp):
    result, blackwell = dx.threshold(mdp, width="1e-40"), dx.analyze(mdp).blackwell_actions
    above = result.threshold.upper + F(1, 10**40)
    for gamma in (above, (above + 1) / 2):
        assert dx.values(mdp, gamma).optimal_actions == blackwell
    if result.threshold.upper > 0:
        values = brute_force.best_values(mdp)
        gap = values[result.state] - brute_force.action_value(
            mdp, values, result.state, result.action
        )
        numerator = sympy.Poly(gap.numer.as_expr().subs(BETA, 1 - GAMMA), GAMMA)
        assert gap and numerator.rem(sympy.Poly(result.polynomial[::-1], GAMMA)).is_zero
        assert result.action in dx.symbolic(mdp).pieces[-1].optimal_at_lower[result.state]
        assert result.threshold.lower <= result.exact <= result.threshold.upper


@pytest.mark.parametrize("seed", range(20))
def test_the_slope_agrees_with_sympy(mdp):
    gamma = (dx.threshold(mdp).threshold.upper * 9 + 1) / 10
    steepest = 0
    for value in brute_force.best_values(mdp).values():
        derivative = value.as_expr().diff(BETA)
        turns = sympy.Poly(sympy.numer(sympy.cancel(derivative.diff(BETA))) or 1, BETA).real_roots()
        points = [0, 1 - gamma, *(point.evalf(40) for point in turns if 0 < point < 1 - gamma)]
        steepest = max(steepest, *(abs(derivative.subs(BETA, point)) for point in points))
    found = dx.slope(mdp, gamma, width="1e-20")
    assert found.lower - F(1, 10**30) <= steepest <= found.upper + F(1, 10**30)
    assert found.width <= F(1, 10**20)


@pytest.mark.parametrize("name", ["garnet", "plaza", "lake", "rooms"])
@pytest.mark.parametrize("gamma", [F(99, 100), 1 - F(1, 10**25)])
def test_larger_models_meet_the_bellman_equation(name, gamma):
    mdp = make(name, 70 if name == "garnet" else 9)
    value = dx.values(mdp, gamma).value
    for state in mdp.states:
        q = (
            brute_force.action_value(mdp, value, state, a, 1 - gamma) for a in mdp.actions_at(state)
        )
        assert max(q) == value[state]


def test_a_policys_value_gain_and_regret():
    mdp = dx.load("example:two_doors")
    result = dx.evaluate(mdp, {"s1": {"a": "1/2", "b": "1/2"}, "s2": "a"}, "9/10")
    assert (result.value["s1"], result.regret["s1"]) == (F(2, 11), F(9, 11))
    assert (result.gain["s1"], result.gain_loss["s1"]) == (0, 1)


def test_symbolic_forms():
    mdp = dx.MDP(
        {"s": {"now": "s", "later": "t"}},
        {"s": "1/2", "t": 1},
        absorbing=["t"],
        actions=["now", "later"],
    )
    slow = dx.MDP(
        {"s": {"now": "s", "later": "t"}, "t": {"go": "u"}}, {"s": "1/2", "u": 1}, absorbing=["u"]
    )
    assert dx.symbolic(mdp).value("s") == GAMMA / 2 + sympy.Rational(1, 2)
    assert dx.symbolic(slow).value("s").subs(GAMMA, F(1, 3)) == F(1, 2)
    assert dx.symbolic(slow).value("s").subs(GAMMA, F(3, 4)) == F(11, 16)
    assert r"\frac{1 - \gamma + 2\gamma^{2}}{2} & 1/2 \le \gamma < 1" in dx.symbolic(slow).latex()


def test_costs_keep_their_sign():
    rows = {"s": {"stay": "s", "go": "t"}, "t": {"on": "u"}}
    mdp = dx.MDP(rows, {"s": 1, "t": 2}, absorbing=["u"], minimize=True)
    pieces = dx.symbolic(mdp)
    assert [piece.value["s"] for piece in pieces.pieces] == [1, 1 + GAMMA - 2 * GAMMA**2]
    assert pieces.pieces[0].action_value["t"]["on"] == 2 - 2 * GAMMA
    assert pieces.value("s").subs(GAMMA, F(3, 4)) == F(5, 8)
    assert pieces.to_json()["pieces"][0]["value"]["s"]["numerator"] == ["1"]


def test_many_choices_that_never_change_do_not_count_as_pieces():
    size = 750
    rows = {s: {"on": (s + 1) % size, "stay": s} for s in range(size)}
    rewards = {s: {"on": F(size + s, size), "stay": 0} for s in range(size)}
    (piece,) = dx.symbolic(dx.MDP(rows, rewards)).pieces
    assert piece.optimal_actions["0"] == ["on"]


def test_work_past_the_stated_cost_is_refused():
    large = make("garnet", 2000)
    with pytest.raises(dx.LimitError, match=r"past the limit.*at one γ"):
        dx.threshold(large)
    with pytest.raises(dx.LimitError, match="piecewise form"):
        dx.symbolic(make("garnet", 400))


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("garnet", 60),
        ("long_denominators", 30),
        ("dense", 30),
        ("ring", 150),
        ("path", 150),
        ("river", 40),
        ("lake", 9),
        ("rooms", 20),
    ],
)
def test_the_optimal_sets_change_at_the_threshold_of_a_larger_model(name, size):
    mdp = make(name, size)
    result, blackwell = dx.threshold(mdp, width="1e-30"), dx.analyze(mdp).blackwell_actions
    above, below = result.threshold.upper, result.threshold.lower
    for share in (0, F(1, 100), F(1, 2), F(99, 100)):
        assert dx.values(mdp, above + (1 - above) * share).optimal_actions == blackwell
    assert dx.values(mdp, below).optimal_actions != blackwell


def test_the_threshold_of_a_long_corridor():
    # Stopping pays 1/2 for ever, and the far end pays 1 after 2,000 steps that pay nothing.
    moves = {s: {"on": s + 1} for s in range(2000)} | {0: {"on": 1, "stop": "half"}}
    mdp = dx.MDP(moves, {"half": "1/2", 2000: 1}, absorbing=["half", 2000])
    assert dx.threshold(mdp).polynomial == (-1, *[0] * 1998, 2)


def test_an_enclosure_does_not_depend_on_earlier_calls():
    lake = dx.load("example:frozen_lake")
    first = dx.threshold(lake)
    assert dx.threshold(lake, width="1e-80").threshold.width <= F(1, 10**80)
    assert dx.threshold(lake) == first


def test_explanations():
    lake = dx.load("example:frozen_lake")
    trap, safe, tied = (dx.explain(lake, *pair) for pair in ((1, "left"), (0, "up"), (6, "left")))
    assert (trap.verdict, trap.loss, trap.leads_to["5"].gain) == ("trap", F(14, 51), 0)
    # Going up from the corner only delays the goal, or takes the longer way.
    series = dx.laurent(lake, 1)
    assert (safe.verdict, safe.order) == ("safe", 1)
    assert safe.loss == series.laurent["0"][1] - series.action_laurent["0"]["up"][1] > 0
    assert tied.ties == {"right": "lumping"} and "ties exactly with right" in str(tied)
    assert dx.explain(make("mixtures", 5), 5, 0).ties == {"1": "rewards"}
