import random
from fractions import Fraction as F
from functools import partial

import numpy as np
import pytest

import drlexact as dx
from drlexact.model.view import row_view
from drlexact.solver.iteration import iterate
from drlexact.solver.optimality import Candidate, Proposal
from drlexact.solver.solution import solve
from tests.families import build, make, spread, tiny
from tests.reference import brute_force

SHAPES = {
    "garnet": 120, "lake": 20, "river": 200, "tandem": 9, "rooms": 20, "plaza": 10, "path": 300,
    "ruin": 200, "ring": 200, "dense": 40, "long_denominators": 50, "many_actions": 100,
    "rare_events": 45, "late_tie": 50, "mixtures": 60, "shortcuts": 100, "fair_bets": 400,
    "islands": 100, "gambler": 120, "counts": 30, "admission": 10,
}  # fmt: skip


@pytest.mark.parametrize("seed", range(150))
def test_agrees_with_brute_force(seed):
    mdp = tiny(random.Random(seed))
    for key, expected in brute_force.analysis(mdp).items():
        assert getattr(dx.analyze(mdp), key) == expected


@pytest.mark.parametrize("name", SHAPES)
def test_larger_models_pass_the_independent_checker(name):
    mdp = make(name, SHAPES[name], seed=3)
    assert dx.verify(mdp, dx.certify(mdp))


@pytest.mark.parametrize("seed", range(60))
def test_iteration_finishes_from_any_start(seed):
    rng = random.Random(seed)
    mdp = tiny(rng, 40) if seed % 4 else make(rng.choice(["lake", "plaza", "rooms"]), 7, seed)
    view = row_view(mdp)
    start = np.array([rng.choice(view.rows_of(state)) for state in range(len(mdp.states))])
    evaluate, estimate, solution = partial(Candidate, view), partial(Proposal, view), solve(view)
    in_gain, _ = iterate(evaluate(start), evaluate, estimate, Candidate.test_gain, "")
    assert list(in_gain.chain.term(0)) == list(solution.state_gains)
    in_bias, _ = iterate(evaluate(start), evaluate, estimate, Candidate.test_bias, "")
    assert list(in_bias.chain.term(1)) == list(solution.biases) == list(solution.term(1))
    _, orders = iterate(evaluate(start), evaluate, estimate, Candidate.test_blackwell, "")
    assert list(orders) == list(solution.losing_orders)
    assert dx.verify(mdp, dx.certify(mdp))


def test_a_tie_that_falls_at_order_50():
    mdp = make("late_tie", 50)
    assert dx.analyze(mdp).blackwell_actions["0"] == ["1"]
    assert dx.explain(mdp, 0, 0).order == 50


def test_ties_without_symmetry_are_all_found():
    optimal = dx.analyze(make("mixtures", 80)).blackwell_actions
    assert all(optimal[str(fork)] == ["0", "1"] for fork in range(80, 160))


@pytest.mark.parametrize("nudge", [0, F(1, 10**60)])
def test_a_tie_between_two_independent_chains_added_up(nudge):
    """V(x, y) = V(x) + V(y), so swapping partners ties, though no two routes ever merge."""
    rng, side = random.Random(1), 14
    moves = [[spread(rng, rng.sample(range(side), 3)) for _ in range(side)] for _ in "xy"]
    parts = [[F(rng.randrange(1000), 1000) for _ in range(side)] for _ in "xy"]
    pairs = [(x, y) for x in range(side) for y in range(side)]
    rows = [
        [[(s * side + t, p * q) for s, p in moves[0][x] for t, q in moves[1][y]]] for x, y in pairs
    ]
    rewards = [parts[0][x] + parts[1][y] for x, y in pairs]
    rewards[side + 1] += nudge
    fork = [[(0, F(1, 2)), (side + 1, F(1, 2))], [(1, F(1, 2)), (side, F(1, 2))]]
    mdp = build([*rows, fork], [*rewards, 0])
    assert len(dx.analyze(mdp).blackwell_actions[str(side * side)]) == (1 if nudge else 2)
    assert dx.verify(mdp, dx.certify(mdp))


def test_a_long_path_needs_no_deep_stack():
    result = dx.traps(make("ruin", 20_000), start=10_000)
    assert result.start_gain == dx.analyze(result.mdp).gain["19999"] * F(10_000, 19_999)
    assert len(result.witnesses["0"]) == 10_000


@pytest.mark.parametrize(
    "solve",
    [
        lambda: dx.analyze(make("shortcuts", 400)).policy["0"],
        lambda: dx.analyze(make("islands", 1500)).initial_gain,
        lambda: dx.values(make("path", 5000), "1/2").optimal_actions["0"],
    ],
)
def test_a_corridor_does_not_take_a_round_per_state(solve):
    stages = []
    with dx.on_progress(stages.append):
        solve()
    assert 0 < sum("round" in stage for stage in stages) < 80


def test_published_values():
    # Puterman and Chan, example 7.5; and pymdptoolbox's forest.
    two = dx.MDP(
        {0: {0: {0: "4/5", 1: "1/5"}, 1: 1}, 1: {0: 1, 1: {0: "2/5", 1: "3/5"}}},
        {0: {0: 3, 1: 5}, 1: {0: -5, 1: 2}},
    )
    assert dx.laurent(two, 1).laurent == {"0": [F(20, 7), F(75, 49)], "1": [F(20, 7), F(-30, 49)]}
    from mdptoolbox.example import forest

    assert dx.analyze(dx.from_arrays(*forest())).initial_gain == F("3.24")


def test_the_text_of_a_large_model_finds_no_blackwell_set():
    mdp, stages = make("rooms", 200), []
    with dx.on_progress(stages.append):
        text = str(dx.analyze(mdp))
    assert "blackwell_actions" in text
    assert not any("Blackwell" in stage for stage in stages)
    with dx.on_progress(stages.append):
        assert "Blackwell actions" in str(dx.analyze(mdp, only="blackwell_actions"))
    assert any("Blackwell" in stage for stage in stages)
    assert "Blackwell actions" in str(dx.analyze(make("rooms", 20)))
