"""The true model is a possible one however it was rounded, so no verdict on it is false."""

import json
import math
import random
from fractions import Fraction as F

import numpy as np
import pytest

import drlexact as dx

STYLES = {
    **{f"{k} places": lambda x, k=k: f"{float(x):.{k}f}" for k in (3, 4, 5, 6, 8, 10, 12, 15, 17)},
    "round to 4": lambda x: round(float(x), 4),
    "6 digits": lambda x: f"{float(x):#.6g}",
    "float": float,
    "float32": np.float32,
    "printed float32": lambda x: str(np.float32(x)),
}
ENDS = ["win", "also", "pit"]


def true_model(rng):
    """Each state's `b` is a near tie with its `a`, split otherwise between two equal goals. Its `c`
    may fall rarely. No true number is near a simple fraction, or it would be read as that; and
    different ones differ within 12 digits, or they would be taken to be equal."""

    def shares(count):
        weights = [rng.randint(10**19, 10**20) for _ in range(count)]
        return [F(weight, sum(weights)) for weight in weights]

    inner = [f"s{k}" for k in range(rng.randint(2, 4))]
    rows = {}
    for state in inner:
        a = dict(zip([rng.choice(inner), "win", "pit"], shares(3)))
        shift, part = rng.choice([-1, 0, 1]) * F(1, 10 ** rng.randint(3, 11)), shares(2)[0]
        b = a | {"win": a["win"] * part + shift, "also": a["win"] * (1 - part)}
        b["pit"] -= shift
        rare = shares(2)[0] / 10 ** rng.randint(2, 20)
        c = dict(zip([rng.choice(inner), "win"], (p * (1 - rare) for p in shares(2))))
        rows[state] = {"a": a, "b": b} | ({"c": c | {"pit": rare}} if rng.random() < 0.4 else {})
    # These are the evidence of rounding: some of them will miss 1.
    rows["far"] = {k: dict(zip([*ENDS, *inner], shares(3 + len(inner)))) for k in "abcdefghijkl"}
    costs = {state: dict.fromkeys(own, 1 + shares(2)[0]) for state, own in rows.items()}
    for state in inner:
        costs[state]["b"] += rng.choice([-1, 0, 1]) * F(1, 10 ** rng.randint(3, 10))
    return rows, costs


def rounded(numbers, write):
    if isinstance(numbers, dict):
        return {key: rounded(value, write) for key, value in numbers.items()}
    return write(numbers)


def pairs(by_state):
    return {(state, action) for state, actions in by_state.items() for action in actions}


def holds(enclosure, value):
    return enclosure.lower <= value <= enclosure.upper


def assert_nothing_is_false(mdp, true, rng):
    found, truth = dx.analyze(mdp), dx.analyze(true)
    traps, true_traps = dx.traps(mdp), dx.traps(true)
    assert pairs(traps.trap_actions) <= pairs(true_traps.trap_actions)
    assert pairs(found.safe_actions) <= pairs(truth.safe_actions)
    for state in true.states:
        assert holds(found.gain_bounds[state], truth.gain[state])
        if true.objective.is_total:
            assert holds(found.total_bounds[state], truth.total[state])
    for advisor in (
        truth.policy,
        found.policy,
        {s: rng.choice(true.actions_at(s)) for s in true.states},
    ):
        assert dx.check_sanity(mdp, dict(advisor)).sane in (
            None,
            dx.check_sanity(true, dict(advisor)).sane,
        )
    return len(pairs(traps.trap_actions))


@pytest.mark.parametrize("style", STYLES)
def test_no_verdict_on_a_rounded_model_is_false(style):
    proved = 0
    for seed in range(3):
        rng = random.Random(f"{style} {seed}")
        rows, costs = true_model(rng)
        true = dx.MDP(rows, costs, absorbing=ENDS)
        mdp = dx.MDP(rounded(rows, STYLES[style]), rounded(costs, STYLES[style]), absorbing=ENDS)
        for state, action in pairs(rows):
            bounds, nominal = mdp.transition_bounds(state, action), mdp.transition(state, action)
            assert all(holds(bounds[target], p) for target, p in rows[state][action].items())
            assert all(holds(bounds[target], p) for target, p in nominal.items())
        for question in ({"reach": ["win", "also"]}, {"until": ENDS, "minimize": True}):
            proved += assert_nothing_is_false(mdp.ask(**question), true.ask(**question), rng)
    assert proved


@pytest.mark.parametrize("seed", range(6))
def test_noise_in_shaping_rewards_hides_no_total(seed):
    rng = random.Random(seed)
    potential = [F(rng.randrange(10**20), 10 ** rng.randint(18, 20)) for _ in range(5)]
    rows = {s: {t: t for t in range(5) if t != s} for s in range(4)}

    def shaped(values):
        rewards = {s: {t: values[t] - values[s] for t in rows[s]} for s in rows}
        return dx.MDP(rows, rewards, absorbing=[4], until=4, minimize=True)

    found = dx.analyze(shaped(list(map(float, potential))))
    assert all(holds(found.total_bounds[s], dx.analyze(shaped(potential)).total[s]) for s in rows)
    assert not dx.traps(shaped(list(map(float, potential)))).trap_actions


def bounds_of(row, *others, **options):
    rows = {k: dict(enumerate(own)) for k, own in enumerate([row, *others])}
    mdp = dx.MDP({"s": rows}, absorbing=range(9), **options)
    found = mdp.transition_bounds("s", 0)
    return [found.get(str(k), dx.Enclosure(F(0), F(0))) for k in range(len(row))]


MISSING = ["0.211", "0.317", "0.471"]


@pytest.mark.parametrize(
    ("row", "others", "meant"),
    [
        (["0.333", "0.667"], [], ["1/3", "2/3"]),
        (["0.333", "0.333", "0.334"], [], ["1/3", "1/3", "1/3"]),
        (["0.333", "0.333", "0.333"], [], ["0.3334", "0.3334", "0.3332"]),
        (["0.1429", "0.3571", "0.5"], [], ["1/7", "5/14", "1/2"]),
        ([0.333, 1 - 0.333], [], ["1/3", "2/3"]),
        (["1.000", "0.000"], [MISSING], ["0.9996", "0.0004"]),
        ([1.0, 0.0], [MISSING], ["0.9996", "0.0004"]),
        (
            ["0.500000", "0.500000", "0.000000"],
            [["0.333333"] * 3],
            ["0.4999998", "0.4999998", "4e-7"],
        ),
        (
            ["0.1234567891", "0.1234567891", "0.7530864218"],
            [],
            ["0.12345678914"] * 2 + ["0.75308642172"],
        ),
        ([0.7, 0.3, 1e-20], [], [F(7, 10) - F(1, 10**20), "0.3", "1e-20"]),
    ],
)
def test_an_interval_holds_what_may_have_been_meant(row, others, meant):
    assert all(map(holds, bounds_of(row, *others), map(F, meant)))


@pytest.mark.parametrize(
    ("row", "others", "meant"),
    [
        (["0.731", "0.269"], [], None),
        (["0.125", "0.875", "0.000"], [], None),
        (["0.9999999998", "1e-10", "1e-10"], [["0.999999999", "1e-10", "9e-10"]], None),
        (["0.99999999975", "2.5e-10"], [], None),
        ([1.0, 1e-20], [], [1 - F(1, 10**20), "1e-20"]),
        ([0.7, 0.3, 1 - 0.7 - 0.3], [], ["0.7", "0.3", 0]),
        (["1.000", "0"], [MISSING], None),
        ([1.0, 0.0], [[math.exp(-1), 1 - math.exp(-1)]], None),
        (["1.000000e+00", "0.000000e+00"], [MISSING], None),
    ],
)
def test_what_stays_exact(row, others, meant):
    assert [(own.lower, own.upper) for own in bounds_of(row, *others)] == [
        (F(number), F(number)) for number in meant or row
    ]


@pytest.mark.parametrize(
    "row",
    [[1.0, 2**-64], [1.0, 2**-53], [0.5, 0.5, 2**-54], [0.7, 0.3, 2**-64], [1 - 2**-50, 2**-50]],
)
def test_a_rare_event_that_no_sum_could_leave_is_kept(row):
    assert bounds_of(row)[-1].lower > 0


def test_normalized_weights_hold_every_quotient():
    found = bounds_of(["2.718", "0.368", "7"], normalize=True)
    for first, second in np.ndindex(2, 2):
        weights = [F("2.7175") + F(first, 1000), F("0.3675") + F(second, 1000), 7]
        assert all(holds(own, weight / sum(weights)) for own, weight in zip(found, weights))


@pytest.mark.parametrize(("places", "are_equal"), [(3, False), (11, False), (12, True)])
def test_numbers_written_alike_are_equal_only_if_long(places, are_equal):
    row = {"win": f"{math.exp(-1):.{places}f}", "pit": f"{1 - math.exp(-1):.{places}f}"}
    rows = {"s": {"a": row, "b": row}, "t": {"a": dict(zip(ENDS, MISSING))}}
    assert dx.check_sanity(dx.MDP(rows, absorbing=ENDS, reach="win"), {"s": "a"}).sane is (
        are_equal or None
    )


def test_a_reward_that_rounds_a_simple_fraction_is_not_exact():
    mdp = dx.MDP({"s": {"a": "t", "b": "u"}}, {"t": "0.1429", "u": "1/7"}, absorbing=["t", "u"])
    assert dx.traps(mdp).undecided == {"s": ["a", "b"]}


def test_a_large_reward_may_have_lost_a_zero_of_its_significant_digits():
    row = dict(zip(ENDS, ["0.090031", "0.244728", "0.66524"]))
    mdp = dx.MDP({"s": {"a": row}}, {"s": "1.8129"}, absorbing=ENDS, until=ENDS)
    assert holds(dx.analyze(mdp).initial_total_bounds, F("1.812904"))


def test_the_actions_of_a_state_share_its_rounded_reward():
    mdp = dx.MDP({"s": {"a": "s", "b": "s"}}, {"s": "0.333"})
    assert dx.check_sanity(mdp, {"s": "b"}).sane is True


def test_a_zero_of_an_advisor_may_be_positive_only_if_the_advisor_is_rounded():
    rows = {
        "s": {"a": "win", "b": "win", "c": "win", "d": "pit"},
        "t": {"a": dict(zip(ENDS, MISSING))},
    }
    mdp = dx.MDP(rows, absorbing=ENDS, reach="win")
    assert dx.check_sanity(mdp, {"s": {"a": 0.9, "b": 0.1, "d": 0.0}}).sane is True
    assert dx.check_sanity(mdp, {"s": dict(zip("abcd", [*MISSING, "0.000"]))}).sane is None


@pytest.mark.parametrize(
    ("constant", "chance", "meant"),
    [
        ("0.333", "p/2", F(1, 6)),
        ("0.333", "p+0.1", F(13, 30)),
        ("0.001234567891", "100*p", F("0.12345678914")),
        ("0.7310585786", "pow(p,3)", F("0.73105857864") ** 3),
        ("0.7310585786", "min(1-p,0.5)/7", F("0.26894142136") / 7),
    ],
)
def test_a_prism_expression_is_as_uncertain_as_its_decimals(write, constant, chance, meant):
    text = f"""const double p = {constant};
        module m x : bool; [a] !x & 0 < p -> {chance}:(x'=true) + 1-({chance}):true; endmodule
        module n = m [x=y] endmodule"""
    mdp = dx.load(write("m.prism", text))
    bounds = mdp.transition_bounds(mdp.initial, "a")
    assert holds(bounds["x=true,y=true"], meant**2)
    assert holds(bounds["x=true,y=false"], meant * (1 - meant))
    assert bounds["x=true,y=true"].width < meant / 100


@pytest.mark.parametrize("suffix", [".json", ".yaml", ".drn", ".tra", ".csv"])
def test_a_saved_model_has_the_same_intervals_and_verdicts(tmp_path, suffix):
    p = math.exp(-1)
    rows = {
        "s": {"a": {"win": "1.000", "pit": "0.000"}, "b": "t", "c": "u"},
        "t": {
            "a": [(p, "win", "-0.1429"), (p, "win", 2), (1 - 2 * p, "pit", 1)],
            "b": dict(zip(ENDS, MISSING)),
        },
        "u": {"a": {"win": p, "pit": 1 - p}, "b": {"also": p, "pit": 1 - p}},
        "v": {"a": [("1/2", "win", p), ("1/4", "win", 0), ("1/4", "pit", 1)]},
    }
    for question in ({"reach": ["win", "also"]}, {"until": ENDS}):
        mdp = dx.MDP(rows, absorbing=ENDS, **question)
        dx.save(mdp, path := tmp_path / f"m{suffix}")
        again = dx.load(path)
        for state, action in pairs(rows):
            assert again.transition_bounds(state, action) == mdp.transition_bounds(state, action)
        before, after = dx.analyze(mdp), dx.analyze(again)
        assert pairs(after.undecided) == pairs(before.undecided)
        assert pairs(after.safe_actions) == pairs(before.safe_actions) >= pairs({"u": "ab"})
        if mdp.objective.is_total:
            for state in "tv":
                assert 0 < after.total_bounds[state].width < 1.01 * before.total_bounds[state].width


@pytest.mark.parametrize(
    ("entry", "statement", "cause"),
    [
        ("transitions", {"t": "1/2..1/3"}, "reversed"),
        ("transitions", {"t": "-1/2..1"}, "reaches below 0"),
        ("transitions", {"t": "1/0..1"}, "divides by zero"),
        ("transitions", {"t": "-1e-3"}, "is no radius"),
        ("transitions", {"t": ["1"]}, "expected a number"),
        ("transitions", {"t": "0..0"}, "next state 't': its number is outside"),
        ("transitions", {"x": "0..1"}, "state 'x'"),
        ("rewards", "2..3", "reward: its number is outside"),
        ("rewards", {"t": "0..2 + 0..3"}, "2 rewards for 1 outcomes"),
    ],
)
def test_a_faulty_statement_of_rounding_is_named(tmp_path, entry, statement, cause):
    model = {
        "transitions": {"s": {"b": "s", "a": {"s": "1/3", "t": "2/3"}}},
        "rewards": {"s": 1},
        "absorbing": ["t"],
        "rounding": {entry: {"s": {"a": statement}}},
    }
    (path := tmp_path / "m.json").write_text(json.dumps(model))
    with pytest.raises(dx.InputError, match=f"rounding: state 's', action 'a': .*{cause}"):
        dx.load(path)


def test_a_changed_number_does_not_keep_its_saved_rounding(tmp_path):
    dx.save(
        dx.MDP({"s": {"a": {"s": "0.333", "t": "0.667"}}}, absorbing="t"),
        path := tmp_path / "m.json",
    )
    path.write_text(path.read_text().replace('"333/1000"', '"1/2"').replace('"667/1000"', '"1/2"'))
    with pytest.raises(dx.InputError, match=r"rounding: state 's', action 'a'.*outside these ends"):
        dx.load(path)
