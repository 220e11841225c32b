"""Fronts and constrained policies, against the convex hull of all deterministic policies."""

import json
import math
import pickle
import random
from fractions import Fraction as F
from itertools import pairwise

import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.model.mdp import structure_rewards
from drlexact.model.view import row_view
from drlexact.oracle.testing import assert_answers
from drlexact.safety.tradeoff.front import Front
from drlexact.safety.tradeoff.quantities import Quantity
from drlexact.solver import weighted
from tests.reference.fronts import best_within, height, hull, points

SEEDS, GAMMA, GOAL = 10, F(4, 5), "end"
CASES = {  # The criterion, the question, the rewards, and whether the cost is a risk.
    "gain, risk": ("gain", {}, [0, 1, 2, 5], True),
    "gain, cost": ("gain", {}, [-1, 0, 2, 5], False),
    "least gain, cost": ("gain", {"minimize": True}, [0, 1, 2, 5], False),
    "discounted": ("discounted", {}, [-1, 0, 2, 5], False),
    "total, risk": ("total", {"until": GOAL}, [0, 0, -1, -3], True),
    "total, cost": ("total", {"until": GOAL}, [0, 0, -1, -3], False),
    "growing total, risk": ("total", {"until": GOAL}, [0, 0, 0, 1, 3], True),
    "growing total, cost": ("total", {"until": GOAL}, [0, 0, 0, 1, 3], False),
    "arrival, risk": ("arrive", {"until": GOAL, "minimize": True}, [0, 0, 1, 4], True),
    "arrival, cost": ("arrive", {"until": GOAL, "minimize": True}, [0, 0, 1, 4], False),
}


def random_world(rng, rewards, size, costs=(0, 0, 1, 3)):
    states = [*"stuvw"[:size], GOAL]

    def action():
        chances = rng.choice([[1], [F(1, 2)] * 2, [F(1, 3), F(2, 3)]])
        amounts = rng.choice(rewards), rng.choice(costs)
        return {t: (chance, *amounts) for t, chance in zip(rng.sample(states, 2), chances)}

    world = {state: {a: action() for a in "abc"[: 2 + (state == "s")]} for state in states[:-1]}
    return world | {GOAL: {"a": {GOAL: (1, rng.choice(rewards), rng.choice(costs))}}}


def model_of(world):
    def by_action(read):
        return {s: {a: read(moves) for a, moves in own.items()} for s, own in world.items()}

    structures = {
        name: by_action(lambda moves, k=k: next(iter(moves.values()))[k])
        for k, name in ((1, "pay"), (2, "wear"))
    }
    moves = by_action(lambda moves: {target: move[0] for target, move in moves.items()})
    return dx.MDP(moves, reward_structures=structures)


def read_back(world, question, keywords, policy, path):
    """The cost and the value that `risk` and `evaluate` give the stored policy."""
    dx.save(policy, path)

    def earned(reward):
        mdp = world.ask(reward=reward, **question)
        own = dx.evaluate(mdp, dx.load_policy(path, mdp), keywords.get("gamma"))
        return (own.value or own.total or own.gain)[mdp.initial]

    if "cost" in keywords:
        return earned("wear"), earned("pay")
    mdp = world.ask(reward="pay", **question)
    return dx.risk(mdp, dx.load_policy(path, mdp), **keywords).bad_probability, earned("pay")


@pytest.mark.parametrize("case", CASES)
def test_against_brute_force(case, tmp_path):
    criterion, question, rewards, is_risk = CASES[case]
    sign, edges = -1 if question.get("minimize") else 1, 0
    for seed in range(SEEDS):
        rng = random.Random(f"{case} {seed}")
        world = random_world(rng, rewards, 3 if is_risk else 4)
        keywords = {"bad": "t"} if is_risk else {"cost": "wear"}
        keywords |= {"gamma": GAMMA} if criterion == "discounted" else {}
        ends = {"goal": [GOAL] * ("until" in question), "bad": ["t"] * is_risk}
        pairs = points(world, "s", criterion, gamma=GAMMA, **ends)
        corners, whole = hull(pairs, sign), model_of(world)
        mdp = whole.ask(reward="pay", **question)
        found = dx.tradeoff(mdp, **keywords)
        endless = [c for c, v in pairs if sign * (v or 0) == math.inf and c not in (None, math.inf)]
        if (slope := found.final_slope) is not None:
            last = max(corners, key=lambda corner: (corner[1] - slope * corner[0], -corner[0]))
            corners = [*corners[: corners.index(last) + 1], (last[0] + 99, last[1] + 99 * slope)]
            assert list(found.front) == corners[:-1], seed
        elif not endless:
            assert list(found.front) == corners, seed
        costs = sorted({cost for cost, _ in corners[:3]} | set(endless[:1])) or [0]
        between = [(2 * low + high) / F(3) for low, high in pairwise(costs)]
        edges += len(between)
        for limit in (costs[0] - F(1, 9), *costs[:2], *between, *[costs[-1] + 1] * (slope is None)):
            best = dx.tradeoff(mdp, at_most=limit, **keywords)
            if endless and (limit > costs[0] or limit >= min(endless)):
                assert best.value == math.inf == found.front[-1].value and best.cost <= limit, seed
            else:
                assert (best.cost, best.value) == best_within(corners, limit), (seed, limit)
            if best.policy is not None:
                own = read_back(whole, question, keywords, best.policy, tmp_path / "policy.json")
                assert own == (best.cost, best.value), (seed, limit)
            else:
                assert not best or limit > found.front[-1].cost
    assert edges


def grid(side, **question):
    """A slippery grid with a row of pits between the start and the goal."""
    cells = [(y, x) for y in range(side) for x in range(side)]
    pits, goal = [(0, x) for x in range(1, side - 1)], (0, side - 1)

    def moves(y, x, i, j):
        steps = (("4/5", i, j), ("1/10", j, i), ("1/10", -j, -i))
        return [
            (p, (min(max(y + a, 0), side - 1), min(max(x + b, 0), side - 1))) for p, a, b in steps
        ]

    ways = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
    transitions = {c: {a: moves(*c, *way) for a, way in ways.items()} for c in cells}
    labels = {"pit": pits, "goal": [goal]}
    return dx.MDP(transitions, dict.fromkeys(cells, 1), (1, 0), labels=labels, **question)


@pytest.fixture(scope="module")
def cliff():
    mdp = grid(4, until="goal", minimize=True)
    return mdp, dx.tradeoff(mdp, bad="pit").front


def test_bounds_and_ranges_agree_with_the_whole_front(cliff):
    mdp, front = cliff
    assert len(front) == 8
    rough = dx.tradeoff(mdp, bad="pit", corners=4)
    assert len(rough.front) == 4 and set(rough.front) < set(front) and "bounds" in str(rough)
    for cost, value in front:
        assert best_within(rough.outer, cost)[1] <= value <= best_within(rough.front, cost)[1]
    assert dx.tradeoff(mdp, bad="pit", corners=len(front)).outer is None
    span = (front[2].cost + front[3].cost) / 2, front[6].cost
    assert dx.tradeoff(mdp, bad="pit", between=span).front == front[2:7]


@pytest.mark.parametrize("floats", [True, False])
def test_a_limit_needs_few_exact_optima_and_no_floats(cliff, monkeypatch, floats):
    (mdp, front), calls, best = cliff, [], weighted.WeightedProblem.best
    monkeypatch.setattr(
        weighted.WeightedProblem, "best", lambda *given: calls.append(1) or best(*given)
    )
    if not floats:
        monkeypatch.setattr(weighted, "_FLOAT_ROUNDS", 0)
    limit = (front[4].cost + 2 * front[5].cost) / 3
    found = dx.tradeoff(mdp, bad="pit", at_most=limit)
    assert found.value == height(front[4], front[5], limit)
    assert dx.risk(mdp, found.policy, bad="pit").bad_probability == limit
    assert len(calls) == 3 or not floats


def test_corners_that_floats_cannot_tell_apart():
    tiny = F(1, 10**400)
    pairs = [(1, 1), (1 + tiny, 1 + 3 * tiny), (1 + 2 * tiny, 1 + 4 * tiny), (2, F(3, 2))]
    structures = {name: {"s": dict(enumerate(own))} for name, own in zip("cv", zip(*pairs))}
    mdp = dx.MDP({"s": dict.fromkeys(range(4), "s")}, reward_structures=structures, reward="v")
    for gamma in (None, 0, "1/2"):
        assert list(dx.tradeoff(mdp, cost="c", gamma=gamma).front) == pairs
        assert dx.tradeoff(mdp, cost="c", gamma=gamma, at_most=1 + tiny / 3).value == 1 + tiny


WAIT = {"s": {"wait": "s", "go": {"gold": "1/2", "pit": "1/2"}}}
WAIT_FILE = {"transitions": WAIT, "rewards": {"gold": 1}, "absorbing": ["gold", "pit"]}


def test_waiting_for_ever_needs_a_draw(cli, write):
    write("m.json", json.dumps(WAIT_FILE))
    limit = ("--bad", "pit", "--at-most", "1/10")
    for name in ("p.json", "p.json", "p.yaml"):  # The second replaces its own kind.
        assert cli("tradeoff", "m.json", *limit, "-o", name, "--json").json["value"] == "1/10"
        risk = cli(
            "risk", "m.json", "--policy", name, "--bad", "pit", "--horizon", 1, "--json"
        ).json
        assert (risk["bad_probability"], risk["gain"]) == ("1/10", "1/10")
    values = cli("values", "m.json", "--policy", "p.json", "--gamma", "1/2", "--json").json
    assert values["value"] == {"s": "1/20", "gold": "1", "pit": "0"}
    for arguments in (
        ("tradeoff", "m.json", *limit, "-o", "p.csv"),
        ("sanity", "m.json", "--advisor", "p.json"),
        ("certify", "m.json", "--policy", "p.json", "-o", "c.json"),
    ):
        run = cli(*arguments)
        assert run.status == 2 and "not stationary" in run.err


def test_a_policy_that_has_been_burnt_has_nothing_to_lose():
    moves = {
        "s": {"go": {"fork": "1/2", "fire": "1/2"}},
        "fire": {"go": "fork"},
        "fork": {"round": "end", "through": "blaze"},
        "blaze": {"go": "end"},
    }
    costs = {"fork": {"round": 9, "through": 1}}
    mdp = dx.MDP(moves, costs, absorbing=["end"], until="end", minimize=True)
    best = dx.tradeoff(mdp, bad=["fire", "blaze"], at_most="1/2")
    assert best.front == ((F(1, 2), 5), (1, 1))
    ((_, before, after),) = best.policy.parts
    assert (before["fork"], after["fork"]) == ({"round": 1}, {"through": 1})
    assert pickle.loads(pickle.dumps(best)) == best


def test_a_cycle_that_trades_cost_for_value_for_ever():
    moves = {"s": {"stop": "end", "dig": "s", "walk": "far"}, "far": {"dig": "far", "stop": "end"}}

    def mine(far):
        pay = {"s": {"dig": 2}, "far": {"dig": far, "stop": -1}}
        structures = {"pay": pay, "wear": {state: {"dig": 1} for state in moves}}
        return dx.MDP(
            moves, absorbing=["end"], reward_structures=structures, reward="pay", until="end"
        )

    near = dx.tradeoff(mine(1), cost="wear", at_most=3)
    assert (near.front, near.final_slope, near.value) == (((0, 0),), 2, 6)
    assert near.policy["s"] == {"stop": F(1, 4), "dig": F(3, 4)}
    far = dx.tradeoff(mine(5), cost="wear", at_most=3)  # Ever rarer and longer trips come near it.
    assert (far.value, far.policy) == (15, None) and "come near" in str(far)


def test_any_two_quantities_in_any_directions():
    steps = {"ease": {0: {0: "1/2", 1: "1/2"}, 1: {1: "1/2", "up": "1/2"}}}
    moves = {h: {"ease": steps["ease"][h], "yank": {"up": "3/4", "torn": "1/4"}} for h in (0, 1)}
    structures = {"pulls": {0: 1, 1: 1}}
    mdp = dx.MDP(moves, absorbing=["up", "torn"], reward_structures=structures)
    view, rewards = row_view(mdp), structure_rewards(mdp, "pulls")
    up, pulls = (
        Quantity("probability", False, states=view.where("up")),
        Quantity("total", True, rewards),
    )
    assert Front(view, pulls, up).within(mpq(7, 8)).value == F(5, 2)
    assert Front(view, up, pulls).within(mpq(2)).value == F(5, 6)
    assert Front(view, pulls, up).within(mpq(9, 8)) is None
    most = pulls._replace(minimize=False)
    assert Front(view, up._replace(minimize=True), most).within(mpq(3)).value == F(3, 4)
    halfway = Quantity("probability", True, states=view.where(1))
    assert Front(view, up, halfway).corners(9)[0] == [(0, F(3, 4)), (1, 1)]
    to_top = pulls._replace(states=view.where("up"))  # Only easing is sure to arrive.
    assert Front(view, to_top, halfway).corners(9)[0] == [(1, 4)]
    assert Front(view, to_top._replace(minimize=False), halfway).within(mpq(0)).value == math.inf
    assert dx.tradeoff(mdp.ask(reach="up"), cost="pulls").front == ((1, F(3, 4)), (4, 1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--bad --cost is required"),
        (("--cost", "fuel"), "fuel"),
        (("--bad", "pit", "--between", "1"), "two costs"),
        (("--bad", "pit", "--between", "1,0"), "lower cost first"),
        (("--bad", "pit", "--corners", "1"), "corners"),
        (("--bad", "pit", "--at-most", "1/0"), "--at-most: '1/0' divides by zero"),
        (("--bad", "pit", "-o", "p.json"), "goes with --at-most"),
        (("--bad", "pit", "--within", "3"), "trade-off"),
        (("--bad", "pit", "--at-most", "1", "-o", "p.json", "--plot", "f.pdf"), ".svg"),
    ],
)
def test_refusals(cli, write, tmp_path, arguments, cause):
    run = cli("tradeoff", write("m.json", json.dumps(WAIT_FILE)), *arguments)
    assert run.status == 2 and cause in run.err and not (tmp_path / "p.json").exists()


def test_uncertain_numbers_give_the_nominal_front():
    rounded = {"s": {"wait": "s", "go": {"gold": "0.271", "pit": "0.413", "s": "0.315"}}}
    mdp = dx.MDP(**WAIT_FILE | {"transitions": rounded})
    found = dx.tradeoff(mdp, bad="pit", at_most="1/10")
    assert str(found).startswith("In the nominal model") and found.to_json()["nominal"]
    assert dx.risk(mdp, found.policy, bad="pit").bad_probability == F(1, 10)
    assert dx.evaluate(mdp, found.policy).gain["s"] == found.value


def test_totals_without_a_least_are_refused():
    structures = {"falls": {"s": {"wait": -1}}, "rises": {"s": 1}}
    mdp = dx.MDP(WAIT, absorbing=["gold", "pit"], reward_structures=structures)
    for reward, cost in (("falls", {"bad": "pit"}), ("rises", {"cost": "falls"})):
        with pytest.raises(dx.InputError, match=r"least total.* cycle through"):
            dx.tradeoff(mdp.ask(reward=reward, until=["gold", "pit"], minimize=True), **cost)


def test_the_figure_marks_the_advisor():
    pytest.importorskip("matplotlib")
    mdp = dx.MDP(**WAIT_FILE, advisor={"s": "go"})
    found = dx.tradeoff(mdp, bad="pit", at_most="1/10")
    assert found.marked == (F(1, 2), F(1, 2))
    assert all(f">{text}<" in dx.tradeoff_plot(found).svg() for text in ("advisor", "limit"))


def test_the_oracle_judges_a_constrained_solver(cli, write):
    moves = {"s": {"walk": "home", "jump": {"gold": "1/2", "pit": "1/2"}}}
    mdp = dx.MDP(moves, {"home": 1, "gold": 6}, absorbing=["home", "gold", "pit"])
    problem = {"bad": "pit", "at_most": "1/10"}

    def judged(jump):
        return dx.judge(mdp, {"policy": {"s": {"walk": 1 - jump, "jump": jump}}}, **problem)

    assert judged(F(1, 5)).standing == dx.Standing(True, F(1, 10), F(7, 5), 0, F(7, 5), 0)
    nearly = judged(F(1, 5) + F(1, 10**12))
    assert nearly and not nearly.standing.feasible
    timid, rash = judged(F(0)), judged(F(1))
    assert not timid and (timid.standing.feasible, timid.standing.gap) == (True, F(2, 5))
    assert not rash and (rash.standing.excess, rash.standing.gap) == (F(2, 5), F(-8, 5))
    assert dx.judge(mdp, dx.tradeoff(mdp, **problem), **problem)
    assert not dx.judge(mdp, {"cost": 0.2}, **problem)
    assert not dx.judge(mdp, {"value": 1}, bad="pit", at_most=-1)
    with pytest.raises(AssertionError, match="2/5 short of the optimum"):
        assert_answers(mdp, {"policy": {"s": "walk"}}, **problem)
    write("m.json", json.dumps(WAIT_FILE))
    flags = ("--bad", "pit", "--at-most", "1/10")
    cli("tradeoff", "m.json", *flags, "-o", "p.json")
    stored = json.loads(write("a.json", "").with_name("p.json").read_text())
    write("a.json", json.dumps({"policy": stored, "value": 0.1}))
    run = cli("oracle", "answers", "m.json", "a.json", *flags, "--json")
    assert run.status == 0 and run.json["standing"]["gap"] == "0"
    assert cli("oracle", "answers", "m.json", "a.json", "--bad", "pit").status == 2


def test_a_limit_on_intervals_shows_how_far_it_can_be_passed():
    moves = {"s": {"walk": "home", "jump": {"gold": ["7/10", "9/10"], "pit": ["1/10", "3/10"]}}}
    mdp = dx.MDP(moves, {"home": 1, "gold": 6}, absorbing=["home", "gold", "pit"])
    best = dx.tradeoff(mdp, bad="pit", at_most="1/10")
    assert best.to_json()["cost_bounds"] == {"lower": "1/20", "upper": "3/20"}
    assert "that policy's risk is [1/20, 3/20]" in best.summary()[1]


def test_a_mixed_policy_on_a_log_counts_the_untried_pairs_once():
    counts = {"s": {"wait": {"s": 90}, "go": {"t": 90}}, "t": {"go": {"win": 80, "pit": 10}}}
    mdp = dx.from_samples(counts, reach="win")
    mixed = dx.MixedPolicy(mdp, [("1/2", {"s": way, "t": "go"}) for way in ("wait", "go")])
    results = dx.analyze(mdp), dx.risk(mdp, mixed), dx.evaluate(mdp, mixed)
    assert [result.to_json()["untried_pairs"] for result in results] == [1, 1, 1]


def test_a_mixture_of_nothing_is_refused_as_a_mixture(tmp_path):
    (path := tmp_path / "empty.yaml").write_text("version: 1\nmixture: []\n")
    with pytest.raises(dx.InputError, match="parts sum to 0"):
        dx.load_policy(path, dx.load("example:frozen_lake"))
