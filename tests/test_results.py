import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import drlexact as dx
from drlexact.exact.rationals import decimal_text

CALLS = {
    "analyze": dx.analyze,
    "traps": dx.traps,
    "sanity": lambda mdp: dx.check_sanity(mdp, None, "1/2"),
    "repair": lambda mdp: dx.repair(mdp, None, "1/2"),
    "values": lambda mdp: dx.values(mdp, 0.9),
    "evaluate": dx.evaluate,
    "laurent": lambda mdp: dx.laurent(mdp, 2),
    "threshold": dx.threshold,
    "symbolic": dx.symbolic,
    "regret": lambda mdp: dx.regret(dx.HypothesisClass({"h": mdp}), gamma=0.9, epsilon=0.1),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_compare_by_value_and_survive_pickling(name):
    result, again, other = (
        CALLS[name](dx.load(f"example:{model}"))
        for model in ("frozen_lake", "frozen_lake", "two_doors")
    )
    assert result == again != other
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_integers_are_names_in_a_look_up():
    lake = dx.load("example:frozen_lake")
    assert 1 in dx.traps(lake).trap_actions and dx.analyze(lake).gain[np.int64(15)] == 1
    assert lake.advisor[1] == {"up": 1}


def test_an_exact_enclosure_is_its_number():
    assert dx.Enclosure.exactly(Fraction(1, 2)) == 0.5 != dx.Enclosure(Fraction(0), Fraction(1))
    assert float(dx.Enclosure(Fraction(0), Fraction(1))) == 0.5


def test_very_long_fractions_print():
    leak = Fraction(1, 3**10_000)
    rows = {"s": {"a": {"t": 1 - leak, "u": leak}, "b": "t"}}
    mdp = dx.MDP(rows, {"t": 1}, absorbing=["t", "u"], advisor={"s": "a"})
    assert "≈" in repr(dx.check_sanity(mdp).violations) and "≈1-" in repr(
        dx.analyze(mdp).action_gain
    )


def test_a_float_just_below_one_stays_below():
    assert dx.values(dx.load("example:two_doors"), 1 - 2**-53).gamma < 1


def test_long_names_stay_distinguishable():
    names = [f"{'a' * 50}{k}{'z' * 50}" for k in range(3)]
    names += [", ".join(f"v{i}={k if i == 12 else 0}" for i in range(25)) for k in range(3)]
    for states in (names[:3], names[3:], names):
        table = str(dx.analyze(dx.MDP({}, absorbing=states))).split("\n\n")[-1].splitlines()[1:]
        assert len(set(table)) == len(states)


def test_a_notebook_shows_tables_in_which_names_stay_text():
    page = dx.analyze(dx.MDP({}, absorbing=["<b>"]))._repr_html_()
    assert "<td>&lt;b&gt;</td>" in page and "<b>" not in page


@pytest.mark.parametrize("name", [name for name in CALLS if name != "regret"])
def test_a_wrong_kind_of_argument_gets_one_error(name):
    with pytest.raises(dx.InputError, match=r"expected a model, found the text 'lake\.yaml'"):
        CALLS[name]("lake.yaml")
    with pytest.raises(dx.InputError, match="expected a model, found a class"):
        CALLS[name](dx.load_class("example:two_doors_class"))


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (Fraction(10**400), 10, "1e+400"),
        (Fraction(-1, 3 * 10**400), 4, "-3.333e-401"),
        (Fraction(2, 3), 20, "0.66666666666666666667"),
        (Fraction(1, 10**4), 20, "0.0001"),
        (Fraction(99), 20, "99"),
        (Fraction(0), 20, "0"),
    ],
)
def test_a_decimal_that_no_float_can_hold(value, digits, text):
    assert decimal_text(value, digits) == text


def test_numbers_go_to_mpmath_at_any_precision():
    third = dx.Enclosure.exactly(Fraction(1, 3)).to_mpmath()
    with mpmath.workdps(500):
        assert mpmath.mpf(third.a) < mpmath.mpf(1) / 3 < mpmath.mpf(third.b)
        rows = {"s": {"a": "s", "b": "y"}, "y": {"go": "z"}, "z": {"go": "good"}}
        root = dx.threshold(dx.MDP(rows, {"s": "1/2", "good": 1}, absorbing=["good"])).to_mpmath()
        assert abs(root - mpmath.sqrt(0.5)) <= mpmath.eps
