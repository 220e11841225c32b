import random
from decimal import Decimal
from fractions import Fraction as F
from math import comb

import numpy as np
import pytest
import sympy

import drlexact as dx


def read(*row, literal=False):
    mdp = dx.MDP({"s": {"go": dict(enumerate(row))}}, absorbing=range(len(row)), literal=literal)
    return list(mdp.transition("s", "go").values()), mdp.notes


@pytest.mark.parametrize(
    ("row", "expected", "is_noted"),
    [
        (["1/3", " 2 / 3 "], [F(1, 3), F(2, 3)], False),
        (["0.333", "0.333", "0.334"], [F(333, 1000), F(333, 1000), F(167, 500)], False),
        (["0.333"] * 3, [F(1, 3)] * 3, True),
        (["0.083"] * 12, [F(1, 12)] * 12, True),
        (["0.07692307692"] * 13, [F(1, 13)] * 13, True),
        ([0.9, 1 - 0.9], [F(9, 10), F(1, 10)], True),
        ([0.999, 1 - 0.999], [F(999, 1000), F(1, 1000)], True),
        (["3.333333333333333148e-01", "6.666666666666666297e-01"], [F(1, 3), F(2, 3)], True),
        ([np.float32(1 / 3), np.float32(2 / 3)], [F(1, 3), F(2, 3)], True),
        (["0.1234567891", "0.8765432109"], [F("0.1234567891"), F("0.8765432109")], False),
        (["0.99999999999999999999", "1e-20"], [1 - F(1, 10**20), F(1, 10**20)], False),
        (["0.167", "0.167", "0.667"], [F(1, 6), F(1, 6), F(2, 3)], True),
        (
            ["0.5", "0.25", "0.249"],
            [F("0.5") + F(1, 3000), F("0.25") + F(1, 3000), F("0.249") + F(1, 3000)],
            True,
        ),
        ([0.7, 0.3, 1 - 0.7 - 0.3], [F(7, 10), F(3, 10)], True),
        ([0.9, 0.1, 1 - 0.9 - 0.1], [F(9, 10), F(1, 10)], True),
        ([0.9999, 0.0001, 1 - 0.9999 - 0.0001], [F("0.9999"), F("0.0001")], True),
        (["0.7", "0.3", "5.551115123e-17"], [F(7, 10), F(3, 10)], True),
        ([float(np.float32(x)) for x in (0.1, 0.2, 0.7)], [F(1, 10), F(1, 5), F(7, 10)], True),
        (["0.667", "0.3333"], [F(2, 3), F(1, 3)], True),
        (["0.33333334", "0.6666667"], [F(1, 3), F(2, 3)], True),
        (np.float32([0.6, 0.4, 1 - np.float32(0.6) - np.float32(0.4)]), [F(3, 5), F(2, 5)], True),
        (np.float32([0.9, 0.1, 1 - np.float32(0.9) - np.float32(0.1)]), [F(9, 10), F(1, 10)], True),
        ([1.0, 1e-30], [1 - F(1, 10**30), F(1, 10**30)], True),
        (
            [sympy.Rational(1, 4), Decimal("0.25"), F(1, 2), np.int64(0)],
            [F(1, 4), F(1, 4), F(1, 2)],
            False,
        ),
    ],
)
def test_rules(row, expected, is_noted):
    values, notes = read(*row)
    assert values == expected and bool(notes) == is_noted


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (["0.33"] * 3, "sum to 99/100"),
        (["1", "1e-30"], "sum to ≈1\\+1e-30"),
        (["1.5", "-0.5"], "-1/2 is negative"),
        ([float("nan"), 1], "'nan'"),
        (["1/0"], "divides by zero"),
        (["__import__('os')"], "expected a number"),
        ([[1]], "found a list"),
        (["1e-99999"], "past the limit"),
    ],
)
def test_refusals_name_the_place(row, cause):
    with pytest.raises(dx.InputError, match=f"state 's', action 'go': .*{cause}"):
        read(*row)


def test_literal_changes_nothing():
    with pytest.raises(dx.InputError, match="999/1000"):
        read(*["0.333"] * 3, literal=True)


def test_random_float_rows_keep_their_edges_and_their_values():
    rng = random.Random(0)
    for _ in range(200):
        weights = [rng.random() ** rng.choice([1, 40]) for _ in range(rng.randint(2, 6))]
        row = [weight / sum(weights) for weight in weights]
        values, _ = read(*row)
        assert sum(values) == 1 and all(
            abs(v - F(x)) < 1e-15 for v, x in zip(values, row, strict=True)
        )


def test_doubles_that_happen_to_fit_float32_are_not_coarsened():
    assert read(*(comb(19, k) / 2**19 for k in range(20)))[0] == [
        F(comb(19, k), 2**19) for k in range(20)
    ]
    assert abs(read(1 - 2**-23, 2**-23)[0][1] * 2**23 - 1) < 1e-8


def test_a_tail_of_true_powers_of_two_stays():
    row = [0.5**k for k in range(1, 57)] + [0.5**56]
    assert len(read(*row)[0]) == len(row)


@pytest.mark.parametrize(
    "kind", [float, repr, np.float32, lambda x: f"{x:.12f}", lambda x: f"{x:.8e}"]
)
def test_numbers_in_bulk_are_parsed_like_single_ones(kind):
    rng = random.Random(1)
    numbers = [kind(rng.uniform(-1, 1) * 10.0 ** rng.randint(-25, 20)) for _ in range(300)]
    numbers += map(kind, [0.0, 1.0, 100.0, 0.5, 1e-5, 1e14])
    loops = {state: {"stay": state} for state in range(len(numbers))}
    mdp = dx.MDP(loops, dict(enumerate(numbers)), literal=True)
    assert [mdp.reward(state, "stay") for state in loops] == [F(str(x)) for x in numbers]


def test_a_number_that_two_rows_share_has_one_reading():
    rows = {
        "a": {"x": "0.412345", "y": "0.587655"},
        "b": {"x": "0.412345", "y": "0.287654", "z": "0.300002"},
    }
    mdp = dx.MDP({"s": rows}, absorbing=["x", "y", "z"])
    assert mdp.transition("s", "a")["x"] == mdp.transition("s", "b")["x"] == F("0.412345")


def test_a_number_has_one_reading_in_a_model_and_its_advisor_and_epsilon():
    thirds = dict.fromkeys("xyz", "0.333333")
    mdp = dx.MDP({"s": {"a": thirds, "b": "x"}}, {"x": "0.333333"}, absorbing=list("xyz"))
    advisor = dx.Policy(mdp, {"s": {"a": "0.333333", "b": "0.666667"}})
    assert mdp.reward("x", "stay") == advisor["s"]["a"] == F(1, 3)
    assert advisor.reading_of("epsilon", "0.333333") == F(1, 3)
    assert advisor.reading_of("epsilon", "0.3333331") >= F(1, 3)
    assert advisor.reading_of("epsilon", "0.3") == F(3, 10)


def test_an_advisor_never_changes_the_model():
    rows = {"a": {"x": "0.333333", "y": "0.666667"}, "b": {"x": "1/3", "y": "2/3"}, "c": "y"}
    mdp = dx.MDP({"s": rows}, absorbing=["x", "y"])
    advised = mdp.with_advisor({"s": dict.fromkeys("abc", "0.333333")})
    assert advised.transition("s", "a") == mdp.transition("s", "a")
    assert advised.advisor["s"]["a"] == F(1, 3)


@pytest.mark.parametrize(
    "row",
    [
        ["1", "1.92875e-22"],
        ["1", "1.05712e-11", "6.62275e-08"],
        np.float32([1.0, 4.487795e-08, 6.0140165e-10]),
        [1.0, 2.2182948811177994e-09],
    ],
)
def test_a_sharp_softmax_keeps_its_edges(row):
    assert len(read(*row)[0]) == len(row)


def test_a_number_has_one_reading_in_what_is_loaded_together(tmp_path):
    rows = {"even": dict.fromkeys("xyz", "0.333333"), "odd": {"x": "0.333333", "y": "0.666667"}}
    models = {
        n: {"transitions": {"s": {"go": row}}, "absorbing": [*"xyz"]} for n, row in rows.items()
    }
    dx.save({"hypotheses": [{"name": n, **m} for n, m in models.items()]}, tmp_path / "class.json")
    paths = [tmp_path / f"{name}.json" for name in models]
    for model, path in zip(models.values(), paths):
        dx.save(model, path)
    for loaded in (dx.load_class(tmp_path / "class.json"), dx.load_class(paths)):
        assert {mdp.transition("s", "go")["x"] for mdp in loaded.values()} == {F(1, 3)}
    apart = {path.stem: dx.load(path) for path in paths}
    assert dict(dx.HypothesisClass(apart)) == {n: m.with_advisor({}) for n, m in apart.items()}


def test_a_shortfall_carries_no_number_past_another():
    rows = {
        "a": {"x": "0.090031", "y": "0.244728", "z": "0.665240"},
        "b": {"x": "0.0900311", "y": "0.9099689"},
    }
    mdp = dx.MDP({"s": rows}, absorbing=list("xyz"))
    assert mdp.transition("s", "a")["x"] <= mdp.transition("s", "b")["x"]


def test_normalize_divides_each_row():
    rows = {"s": {"a": {"x": 3, "y": 9}, "b": {"x": "0.3", "y": "0.3"}}}
    mdp = dx.MDP(rows, absorbing=["x", "y"], normalize=True)
    assert [mdp.transition("s", action)["x"] for action in "ab"] == [F(1, 4), F(1, 2)]
    with pytest.raises(dx.InputError, match="sum to 0"):
        dx.MDP({"s": {"a": {"s": 0}}}, normalize=True)
