"""Each method of the solver is forced in turn, and held against independent answers."""

import random
from fractions import Fraction as F

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.exact import long_fractions, pooled
from drlexact.exact.linear import estimates, transient
from drlexact.exact.linear import systems as linear
from drlexact.exact.rationals import objects
from drlexact.graph import lumping
from drlexact.model.view import row_view
from drlexact.solver import advantages, improvement, iteration, optimality, solution, stopping, ties
from drlexact.solver.solution import solve
from tests.families import build, make, protocol, tiny
from tests.reference import brute_force

pytestmark = pytest.mark.filterwarnings("error")


def first_rows(view, *_):
    return view.first_rows[:-1]


def no_hash(*columns):
    return np.zeros(len(columns[0]), dtype=np.uint64)


AT_ANY_SIZE = [
    (pooled, "FEWEST_ROWS", 1),
    (transient, "FEWEST_STATES", 1),
    (transient, "LARGEST_SHARE", 2),
    (stopping, "FEWEST_STATES", 1),
    (lumping, "FEWEST_STATES", 1),
    (advantages, "FEW_LEVELS", 0),
    (ties, "LARGE_CHAIN", 0),
]
NO_PROPOSALS = [
    (solution, name, first_rows) for name in ("propose", "propose_ending", "propose_total")
]
METHODS = {
    "as for small models": [],
    "as for large models": AT_ANY_SIZE,
    "floats merge different values": [*AT_ANY_SIZE, (transient, "NOISE", 0.5)],
    "every hash collides": [*AT_ANY_SIZE, (pooled, "_hashed", no_hash)],
    "exact rounds only": [
        *AT_ANY_SIZE,
        *NO_PROPOSALS,
        (iteration, "PRECISIONS", ()),
        (iteration, "CHEAP_ROUNDS", 0),
    ],
    "refined in floats": [*AT_ANY_SIZE, *NO_PROPOSALS, (optimality, "STATES_PER_VALUE", 0)],
    "rough rounds": [*NO_PROPOSALS, (iteration, "CHEAP_ROUNDS", 0), (iteration, "PATIENCE", 0)],
    "damped rounds": [
        *NO_PROPOSALS,
        (iteration, "CHEAP_ROUNDS", 0),
        (improvement, "LEAST_SWING", 1),
    ],
    "as for long numbers": [
        (linear, "DENSE_SIZE", 1),
        (advantages, "SCREEN_BITS", 2),
        (long_fractions, "LONG_BITS", 0),
    ],
    "estimates first": [(linear, "LONG_BITS", 0), (advantages, "SCREEN_BITS", 1)],
    "poor estimates of poor policies": [
        *NO_PROPOSALS,
        (linear, "LONG_BITS", 0),
        (estimates, "PRECISIONS", (6, 12)),
        (iteration, "PRECISIONS", ()),
    ],
    "ties by powers": [(ties, "LOCAL_FAILURES", 0), (ties, "LARGE_CHAIN", 0)],
}


def answers(make_model, seed):
    """What each method finds for a fresh copy of one model."""
    for method, settings in METHODS.items():
        with pytest.MonkeyPatch.context() as patch:
            for setting in settings:
                patch.setattr(*setting)
            yield method, make_model(random.Random(seed))


def in_solver_sign(mdp):
    """The same rows and rewards with no objective, as brute force knows none."""
    view = row_view(mdp)
    states = [view.rows_of(state) for state in range(len(view.states))]
    rows = [[list(view.matrix.row(row).items()) for row in own] for own in states]
    return build(rows, [dict(enumerate(view.row_rewards[own])) for own in states])


def gains_under(view, policy):
    return list(solution.evaluate_chain(view.matrix.take(policy), view.row_rewards[policy]).term(0))


@pytest.mark.parametrize("seed", range(48))
def test_every_method_agrees_with_brute_force(seed):
    make_model = protocol if seed % 4 else tiny
    plain = in_solver_sign(make_model(random.Random(seed)))
    best, expected = brute_force.best_values(plain).values(), brute_force.analysis(plain)
    gains = list(expected["gain"].values())
    biases = [
        brute_force.limit((value - brute_force.lift(gain, brute_force.BETA)) / brute_force.BETA)
        for value, gain in zip(best, gains)
    ]
    for method, mdp in answers(make_model, seed):
        found, names = solve(row_view(mdp)).as_written, row_view(plain)
        assert list(found.state_gains) == gains == gains_under(names, found.gain_policy), method
        assert list(found.biases) == biases, method
        assert names.action_sets(found.safe_rows) == expected["safe_actions"], method
        assert names.action_sets(found.blackwell_rows) == expected["blackwell_actions"], method


@pytest.mark.parametrize("seed", range(16))
def test_every_method_finds_what_the_checker_accepts(seed):
    results = {}
    for method, mdp in answers(lambda rng: protocol(rng, 60), seed):
        view = row_view(mdp)
        found = solve(view).as_written
        parts = found.biases, found.row_gains, found.losing_orders
        results[method] = list(map(list, (*parts, found.discounted(mpq(2, 3)).row_values)))
        assert results[method] == results["as for small models"], method
        assert gains_under(view, found.gain_policy) == list(found.state_gains), method
        assert list(found.biases) == list(found.term(1)), method
        try:
            assert dx.verify(mdp, dx.certify(mdp)), method
        except dx.InputError as refusal:
            assert "there is no total" in str(refusal), method


def test_a_cycle_of_no_cost_beats_paying_to_end():
    moves = {"a": {"pay": "end", "wait": "b"}, "b": {"pay": "end", "wait": "a"}}
    rewards = {state: {"pay": -5, "wait": 0} for state in moves}
    mdp = dx.MDP(moves, rewards, absorbing=["end"], until="end")
    assert list(solve(row_view(mdp)).biases) == [0, 0, 0]


def test_equal_values_are_computed_once():
    """A thousand copies of one gamble with a retry have one equation between them."""
    rows = []
    for s in range(0, 2000, 2):
        rows.append([[(s + 1, F(1, 2)), (2000, F(1, 4)), (2001, F(1, 4))]])
        rows.append([[(s, F(1, 3)), (2000, F(2, 3))]])
    gains = solve(
        row_view(build([*rows, [[(2000, 1)]], [[(2001, 1)]]], [], reach=2000))
    ).state_gains
    assert list(gains[:4]) == [F(7, 10), F(9, 10)] * 2
    assert len(set(map(id, gains))) == 4


def test_chances_of_losing_below_float_precision_need_no_further_round():
    stages = []
    with dx.on_progress(stages.append):
        gain = dx.analyze(make("gambler", 300)).gain["150"]
    assert gain == (1 - F(9, 11) ** 150) / (1 - F(9, 11) ** 300)  # Timid play is optimal.
    assert [stage for stage in stages if "maximising" in stage] == [
        "maximising the gain: round 1, exactly"
    ]


def test_values_and_series_of_costs_are_in_the_users_sign():
    mdp = dx.MDP({"s": {"a": "s", "b": "s"}}, {"s": {"a": 2, "b": 5}}, minimize=True)
    at_half, series = dx.values(mdp, "1/2"), dx.laurent(mdp, 1)
    assert at_half.action_value["s"] == {"a": 2, "b": F(7, 2)}
    assert at_half.to_json()["value"] == {"s": "2"}
    assert str(at_half).startswith("Cost 2 from")
    assert series.laurent["s"] == [2, 0]
    assert series.action_laurent["s"]["b"] == [2, 3]


@pytest.mark.parametrize("has_end", [True, False])
def test_a_total_is_proposed_well_where_it_is_best_not_to_end(has_end):
    """A corridor of tolls leads to a cheaper place to wait; the end, if any, costs far more."""
    size, waiting = 300, 0 if has_end else F(1, 2)
    rows = [[[(size if has_end else s, 1)], [(min(s + 1, size - 1), 1)]] for s in range(size)]
    rewards = [{0: -1000, 1: -1}] * (size - 1) + [{0: -1000, 1: -waiting}, {0: 0}]
    mdp, stages = build([*rows, [[(size, 1)]]], rewards, until=size), []
    with dx.on_progress(stages.append):
        found = solve(row_view(mdp))
        assert found.state_gains[0] == -waiting
        assert found.biases[0] == (waiting - 1) * (size - 1)
    assert [stage for stage in stages if "maximising" in stage] == [
        "maximising the total: round 1, exactly"
    ]


def test_refuting_ties_uses_up_the_spare_work(monkeypatch):
    """Each pair of neighbours on a long corridor differs only at its far end."""
    size, steps, add = 400, [], ties._add
    corridor = build([[[(min(s + 1, size - 1), 1)]] for s in range(size)], [0] * (size - 1) + [1])
    view, starts = row_view(corridor), np.arange(size // 2)
    monkeypatch.setattr(ties, "LOCAL_WORK", 10)
    monkeypatch.setattr(ties, "_add", lambda *terms: steps.append(add(*terms)))
    differences = view.matrix.take(starts) - view.matrix.take(starts + 1)
    assert not ties.find_ties(view.matrix, view.row_rewards, differences).vanishing.any()
    assert len(steps) < 40 * size  # Following every pair to the end takes 300 × size.


def test_a_queue_whose_policies_swing_takes_few_rounds():
    mdp, stages = make("queue", 300).ask(until="end", minimize=True), []
    with dx.on_progress(stages.append):
        assert dx.analyze(mdp).initial_total < 0
    assert sum("round" in stage for stage in stages) < 30  # Undamped, it takes over 60.
    assert dx.verify(mdp, dx.certify(mdp))


def test_ties_that_a_higher_order_settles_do_not_widen_the_floats():
    mdp, stages = make("ring", 10_000), []
    with dx.on_progress(stages.append):
        assert dx.analyze(mdp).blackwell_actions[mdp.initial]
    assert any("at order 2" in stage for stage in stages)
    assert not any("512-bit" in stage for stage in stages)


@pytest.mark.parametrize(
    ("size", "up", "is_long"), [(12_000, F(1, 2), False), (2_000, F(501, 1000), True)]
)
def test_a_walk_counts_as_long_only_if_its_fractions_are(size, up, is_long):
    inner = [[[(s - 1, 1 - up), (s + 1, up)]] for s in range(1, size)]
    view = row_view(build([[[(0, 1)]], *inner, [[(size, 1)]]], [0] * size + [1]))
    chain = solution.evaluate_chain(view.matrix, view.row_rewards)
    assert chain.is_long(0) == is_long
    assert (chain.term(0)[1].denominator.bit_length() > linear.LONG_BITS) == is_long


def test_advantages_too_small_for_a_float_keep_their_order():
    view = row_view(build([[[(target, 1)] for target in range(4)]] * 4, []))
    values = pooled.Pooled(objects(map(mpq, (0, 1, 2, 2**3000))), np.arange(4))
    with gmpy2.context(precision=8192):
        sizes = advantages.rough_advantages(view, np.arange(4), values).sizes
    assert 0 == sizes[0] < sizes[1] < sizes[2] < sizes[3]
