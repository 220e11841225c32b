"""Bounds and verdicts over all possible models, against those models one by one."""

import math
import random
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import distinct, objects
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.view import row_view
from drlexact.solver.bounds import values as value_methods
from drlexact.solver.solution import evaluate_chain, policy_totals, solve
from drlexact.solver.verdicts import (
    bounds,
    possibly_optimal_rows,
    row_verdicts,
    surely_optimal_rows,
    worse_states,
)
from tests.solver.boxes import RandomBox, with_intervals

SIDES = (-1, 1)


def as_totals(totals):
    finite = totals.finite().values
    return [math.copysign(math.inf, d) if d else value for d, value in zip(totals.drifts, finite)]


def chain_of(view, chances, rewards, stopped=()):
    """The policy's chain, in which the `stopped` states are absorbing."""
    size = len(view.states)
    moves, earned = np.full((size, size), mpq(0)), np.full(size, mpq(0))
    for row, state in enumerate(view.row_states):
        earned[state] += chances[row] * rewards[row]
        for target, chance in ({state: 1} if state in stopped else view.matrix.row(row)).items():
            moves[state, target] += chances[row] * chance
    return evaluate_chain(sparse(moves), earned)


def sparse(moves):
    (rows, columns), (count, width) = np.nonzero(moves), moves.shape
    starts, codes = np.searchsorted(rows, np.arange(count + 1)), np.arange(len(rows))
    return Matrix.from_codes(starts, columns, codes, moves[rows, columns], width)


def totals_under(view, chances):
    chain = chain_of(view, chances, view.row_rewards)
    return as_totals(policy_totals(view, chances != 0, chain.term))


def assert_extreme(side, exact, outer, by_model):
    """The exact bound is attained, and the outer one holds."""
    best = (np.max if side > 0 else np.min)(np.array(by_model, dtype=object), axis=0)
    assert exact[side > 0].tolist() == best.tolist()
    assert (side * outer[side > 0] >= side * best).all()


@pytest.mark.parametrize("seed", range(16))
def test_values_are_those_of_the_extreme_corners(seed):
    box = RandomBox(seed, most_models=12)
    view, chances = box.uncertain("given"), box.random_policy()
    exact, outer = (
        bounds(view),
        bounds(replace(view, intervals=replace(view.intervals, origin="samples"))),
    )
    is_bad = np.arange(box.size) == seed % box.size
    for side in SIDES:
        models = list(box.corner_models(side))
        if box.objective.is_total:
            assert_extreme(
                side, exact.totals, outer.totals, [as_totals(solve(m).totals) for m in models]
            )
            found = exact.policy_totals(chances), outer.policy_totals(chances)
            assert_extreme(side, *found, [totals_under(m, chances) for m in models])
        if not box.objective.must_arrive:
            assert_extreme(side, exact.gains, outer.gains, [solve(m).state_gains for m in models])
            found = exact.policy_gains(chances), outer.policy_gains(chances)
            assert_extreme(
                side, *found, [chain_of(m, chances, m.row_rewards).term(0) for m in models]
            )
        found = exact.meeting_chances(chances, is_bad), outer.meeting_chances(chances, is_bad)
        chains = (chain_of(m, chances, is_bad[m.row_states] * 1, [seed % box.size]) for m in models)
        assert_extreme(side, *found, [chain.term(0) for chain in chains])


@pytest.mark.parametrize("seed", range(100, 124))
def test_no_possible_model_contradicts_a_verdict(seed):
    box = RandomBox(seed)
    view, least = box.uncertain(box.rng.choice(["given", "rounding"])), mpq(1, 10)
    verdicts, lenient, found = row_verdicts(view), row_verdicts(view, least), bounds(view)
    models = [view, *(box.random_model() for _ in range(8))]
    # If any possible model is judged by its chance to arrive, then so is the nominal one.
    assert solve(view).judges_arrival == any(solve(model).judges_arrival for model in models)
    for solution in (
        s for s in map(solve, models) if s.judges_arrival == solve(view).judges_arrival
    ):
        losses, gains = solution.row_losses, solution.state_gains
        assert (losses[verdicts.traps] > 0).all() and not losses[verdicts.safe].any()
        assert (losses[lenient.traps] > least).all() and (losses[lenient.safe] <= least).all()
        assert (found.losses.lower <= losses).all() and (losses <= found.losses.upper).all()
        assert (gains[worse_states(view, 0)] < gains[0]).all()
        assert solution.blackwell_rows[surely_optimal_rows(view)].all()
        assert possibly_optimal_rows(view)[solution.blackwell_rows].all()


@pytest.mark.parametrize("seed", range(200, 216))
def test_the_cautious_policy_keeps_its_promise(seed):
    box = RandomBox(seed)
    found = bounds(view := box.uncertain(box.rng.choice(["given", "samples"])))
    chances = objects(mpq(int(row in found.cautious_policy)) for row in range(len(box.rows)))
    worst = found.worst_case
    assert not worst.losses[worst.policy].any()
    for model in (box.random_model() for _ in range(5)):
        assert (worst.gains[view.row_states] - model.matrix @ worst.gains <= worst.losses).all()
        if box.objective.is_total:
            assert (
                np.array(totals_under(model, chances), dtype=object) >= found.totals.lower
            ).all()
        else:
            assert (chain_of(model, chances, model.row_rewards).term(0) >= worst.gains).all()


@pytest.mark.parametrize(("seed", "side"), list(product(range(5), SIDES)))
def test_one_step_takes_the_extreme_corner(seed, side):
    box = RandomBox(seed)
    values = objects(1 + mpq(box.rng.randrange(3), 10**30) for _ in range(box.size))
    found = bounds(box.uncertain("given")).expectations(Pooled.of(values), side, earning=True)
    for row, own in zip(box.rows, found.expanded()):
        sums = [
            sum(p * (values[t] + row.rewards[t][side > 0]) for t, p in c.items())
            for c in row.corners()
        ]
        assert own == (max if side > 0 else min)(sums)


def test_nature_may_keep_a_run_in_a_cycle_on_which_every_corner_ties():
    mdp = dx.MDP(
        {"s": {"go": {"t": "1/2", "win": "1/2"}}, "t": {"back": "s"}},
        absorbing=["win"],
        reach="win",
    )
    for origin in ("given", "samples"):
        gains = bounds(with_intervals(mdp, lambda _: 1, origin)).gains
        assert (gains.lower.tolist(), gains.upper.tolist()) == ([0, 0, 1], [1, 1, 1])


def test_exact_bounds_take_over_where_floats_fail(monkeypatch):
    view = RandomBox(1).uncertain("given")
    monkeypatch.setattr(value_methods, "gain_bound", lambda *_: None)
    outer = bounds(replace(view, intervals=replace(view.intervals, origin="samples")))
    assert outer.worst_case.gains.tolist() == bounds(view).gains.lower.tolist()
    assert 0 <= (outer.gains.upper - bounds(view).gains.upper).max() < 1e-20


def names(view, rows):
    return {
        (view.states[view.row_states[row]], view.row_actions[row]) for row in np.flatnonzero(rows)
    }


def test_an_error_that_two_actions_share_cancels():
    rows = {
        "s": {"a": {"t": "9/10", "pit": "1/10"}, "b": {"t": "8/10", "pit": "2/10"}, "wait": "s"},
        "t": {"bet": {"win": "1/2", "pit": "1/2"}},
    }
    mdp = dx.MDP(rows, absorbing=["win", "pit"], reach="win")
    view = with_intervals(mdp, lambda p: "2/5" if p == 0.5 else "1/100")
    verdicts = row_verdicts(view)
    assert names(view, verdicts.traps) == {("s", "b")} and not verdicts.undecided.any()


@pytest.mark.parametrize("seed", [134, 136])
def test_a_gain_is_exact_if_every_way_leads_to_exact_cycles_that_earn_it(seed):
    box = RandomBox(seed, most_models=40)
    least, most = bounds(box.uncertain("rounding")).gains
    gains = np.array([solve(m).state_gains for side in SIDES for m in box.corner_models(side)])
    assert (least <= gains).all() and (gains <= most).all()
    assert least[0] == most[0]


def test_an_unseen_outcome_may_be_the_best_or_the_worst():
    rows = {
        "ill": {"pill": "well", "rest": {"well": "1/4", "gone": "3/4"}, "new": "far"},
        "far": {"?": "far"},
    }
    mdp = dx.MDP(rows, absorbing=["well", "gone"], reach="well")
    unseen = objects(map(mpq, ["1/10", "1/10", "1/10", 1]))
    sampled = with_intervals(
        mdp,
        lambda _: "1/10",
        "samples",
        np.append(unseen, [mpq(0)] * (len(row_view(mdp).matrix) - 4)),
    )
    lower = sampled.intervals.lower
    weights = np.where(lower.rows == 3, 0, lower.weights)
    view = replace(
        sampled, intervals=replace(sampled.intervals, lower=replace(lower, weights=weights))
    )
    (least, most), verdicts = bounds(view).gains, row_verdicts(view)
    assert 0.9 - 1e-12 < least[0] <= mpq(9, 10) and most[0] == 1 and (least[1], most[1]) == (0, 1)
    assert names(view, verdicts.traps) == {("ill", "rest")}
    assert names(view, verdicts.undecided) == {("ill", "pill"), ("ill", "new")}
    worst = bounds(view).expectations(Pooled.of(solve(view).state_gains), -1, (mpq(-1), mpq(1)))
    assert (worst.at(0), worst.at(3)) == (mpq(8, 10), -1)


def symmetric_grid(side, pits, rewards, slip=math.e**-2):
    cells, transitions = list(product(range(side), repeat=2)), {}
    for y, x in (cell for cell in cells[:-1] if cell not in pits):
        transitions[y, x] = {
            (i, j): [
                (p, (min(max(y + down, 0), side - 1), min(max(x + right, 0), side - 1)))
                for down, right, p in ((i, j, 1 - slip), (j, i, slip / 2), (-j, -i, slip / 2))
            ]
            for i, j in ((0, 1), (1, 0), (0, -1), (-1, 0))
        }
    return dx.MDP(transitions, rewards, absorbing=[*pits, cells[-1]])


def random_floats(size, successors, *, ends=False):
    rng, moves = np.random.default_rng(size), np.zeros((3, size, size))
    for row in moves.reshape(-1, size):
        row[rng.choice(size, successors, replace=False)] = rng.dirichlet(np.ones(successors))
    rewards = rng.random((size, 3))
    if ends:
        moves[:, :4], rewards[4:] = np.eye(size)[:4], 0
    return dx.from_arrays(moves, rewards)


@pytest.mark.parametrize(
    "make",
    [
        lambda: symmetric_grid(8, [(1, 4), (4, 1), (5, 5), (6, 2), (2, 6)], {(7, 7): 1}),
        lambda: symmetric_grid(7, [], {(6, 6): math.pi, (0, 0): -math.sqrt(2)}),
        lambda: random_floats(20, 20),
        lambda: random_floats(40, 3),
        lambda: random_floats(40, 4, ends=True),
    ],
)
def test_every_action_of_an_ordinary_float_model_is_decided(make):
    view = row_view(mdp := make())
    assert view.is_uncertain and not row_verdicts(view).undecided.any()
    assert surely_optimal_rows(view).tolist() == solve(view).blackwell_rows.tolist()
    assert dx.check_sanity(mdp, dx.analyze(mdp).policy).sane is True
    assert (bounds(view).gains.upper - bounds(view).gains.lower).max() < 1e-11


def test_short_numbers_that_look_alike_prove_no_tie():
    def bets(win, rest):
        rows = {name: {"win": win, "pit": rest, "pit2": rest} for name in "ab"}
        return dx.MDP({"s": rows}, absorbing=["win", "pit", "pit2"], reach="win")

    assert dx.traps(bets("0.2371", "0.3814")).undecided == {"s": ["a", "b"]}
    assert not dx.traps(bets(math.exp(-1), (1 - math.exp(-1)) / 2)).undecided


def test_noise_in_rewards_leaves_an_infinite_total_in_doubt():
    there, back = math.sqrt(2) - 1, -0.4142135623730951
    rows = {"s": {"on": "t"}, "t": {"back": "s", "on": "end"}}
    mdp = dx.MDP(rows, {"s": there, "t": {"back": back, "on": 1}}, absorbing=["end"], until="end")
    lower, upper = bounds(row_view(mdp)).totals
    assert abs(lower[0] - math.sqrt(2)) < 1e-14 and upper[0] == math.inf


def test_an_exact_model_imports_no_bounds():
    program = (
        "import sys, drlexact as dx; mdp = dx.load('example:frozen_lake'); "
        "dx.traps(mdp).to_json(); dx.check_sanity(mdp, dx.analyze(mdp).policy); "
        "sys.exit(any('.bounds.' in name for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def assert_verdicts_hold(view, model):
    solution, (lower, upper) = solve(model), bounds(view).gains
    assert not (row_verdicts(view).traps & solution.safe_rows).any()
    assert solution.safe_rows[row_verdicts(view).safe].all()
    assert solution.blackwell_rows[surely_optimal_rows(view)].all()
    assert possibly_optimal_rows(view)[solution.blackwell_rows].all()
    assert (lower <= solution.state_gains).all() and (solution.state_gains <= upper).all()


@pytest.mark.parametrize("seed", range(16))
def test_only_numbers_with_one_symbol_are_taken_to_be_the_same(seed):
    """A coin leads into one of two halves. They are alike, but some rows use another symbol."""
    rng, size = random.Random(seed), 5
    shapes = [
        (
            state,
            rng.sample(range(size + 2), 2),
            rng.randrange(2),
            rng.choice([0, 0, 1]) * (seed % 2),
        )
        for state in range(size)
        for _ in range(rng.choice([1, 2]))
    ]
    strays = {rng.randrange(len(shapes))} if seed % 4 > 1 else set()

    def model(numbers):
        transitions, rewards = {"start": {"left": (0, 0), "right": (1, 0)}}, {"win": 1}
        for half, (number, (state, ends, symbol, reward)) in product((0, 1), enumerate(shapes)):
            first, second = ([*((half, t) for t in range(size)), "win", "pit"][end] for end in ends)
            p = numbers[2 * (half and number in strays) + symbol]
            transitions.setdefault((half, state), {})[number] = {first: p, second: 1 - p}
            rewards.setdefault((half, state), {})[number] = mpq(reward, 2)
        return dx.MDP(transitions, rewards, absorbing=["win", "pit"])

    nominal = [mpq(1, 3), mpq(1, 5)] * 2
    view = with_intervals(model(nominal), lambda _: "1/1000", "rounding")
    marked = row_view(model([mpq(1, 7 + k) for k in range(4)])).matrix.entries()
    view = replace(view, intervals=replace(view.intervals, symbols=1 + distinct(marked)[1]))
    assert strays or surely_optimal_rows(view)[:2].all()
    for _ in range(6):
        moved = [p + mpq(rng.randrange(-1, 2), 1000) for p in nominal]
        assert_verdicts_hold(view, row_view(model(moved)))


@pytest.mark.parametrize("seed", range(12))
def test_unseen_weight_may_go_to_any_state(seed):
    box = RandomBox(8 * seed + seed % 5)
    nominal, rng = box.model([row.mixture(box.rng) for row in box.rows], lambda: 0), box.rng
    nominal = replace(nominal, entry_rewards=None)
    unseen = objects(mpq(rng.choice([0, 1, 1]), 50) for _ in box.rows)
    chances, matrix = nominal.matrix.entries(), nominal.matrix
    ends = chances * (1 - unseen[matrix.rows]), chances
    rewards = RewardIntervals(nominal.row_rewards, nominal.row_rewards)
    intervals = Intervals.between(matrix.starts, matrix.columns, ends, rewards, box.size, unseen)
    view = replace(nominal, intervals=replace(intervals, origin="samples"))
    for _ in range(6):
        moves = np.full((len(matrix), box.size), mpq(0))
        taken = unseen * objects(rng.randrange(2) for _ in unseen)
        moves[matrix.rows, matrix.columns] = chances * (1 - taken[matrix.rows])
        moves[np.arange(len(matrix)), [rng.randrange(box.size) for _ in taken]] += taken
        assert_verdicts_hold(view, model := replace(nominal, matrix=sparse(moves)))
        if box.objective.is_total:
            lower, upper = bounds(view).totals
            assert (lower <= (totals := objects(as_totals(solve(model).totals)))).all()
            assert (totals <= upper).all()


def test_a_free_wait_that_may_never_end_is_not_called_safe():
    def drifting(goal, stay):
        rows = {"s": {"pay": "goal", "drift": "d"}, "d": {"wait": {"goal": goal, "d": stay}}}
        return dx.MDP(rows, {"s": {"pay": 1}}, absorbing=["goal"], until="goal", minimize=True)

    mdp = drifting([0, "1/2"], ["1/2", 1])
    assert dx.check_sanity(drifting(0, 1), {"s": "drift"}).sane is False
    assert dx.check_sanity(mdp, {"s": "drift"}).sane is None
    assert dx.traps(mdp).undecided == {"s": ["drift"]}
