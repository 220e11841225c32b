"""No shield breaks its guarantee: the worst learner is solved for, on states and balances."""

import json
import random
from dataclasses import replace
from fractions import Fraction as F
from functools import cache

import pytest
from gmpy2 import mpq

import drlexact as dx
from drlexact.exact.rationals import filled
from drlexact.model.mdp import with_view
from drlexact.model.objective import Objective
from drlexact.model.view import row_view
from drlexact.solver.arrival import miss_view
from drlexact.solver.deadlines import level
from drlexact.solver.solution import solve
from tests.solver.boxes import RandomBox, with_intervals

QUESTIONS = [{"avoid": "pit"}, {"reach": "home"}, {"reach": "pit", "minimize": True}, {}]
QUESTIONS += [{"minimize": True}, {"until": "home", "minimize": True}]
OVER = "over"


def ledges(rng, **question):
    """A few states with risky moves between them, two ends, and often a start distribution."""

    def row():
        targets = rng.sample([*"abc", *"abc", "home", "pit"], rng.randint(1, 3))
        weights = {target: rng.randint(1, 4) for target in targets}
        return {target: F(weight, sum(weights.values())) for target, weight in weights.items()}

    moves = {state: {action: row() for action in "xyz"} for state in "abc"}
    rewards = {
        s: {a: {t: rng.choice([0, 1, 2]) for t in moves[s][a]} for a in "xyz"} for s in moves
    }
    initial = rng.choice(["a", {"a": "1/3", "b": "2/3"}])
    ends = ["home", "pit"]
    return dx.MDP(moves, {**rewards, "home": 1}, initial=initial, absorbing=ends).ask(**question)


def rows(view):
    """`{state: {action: [(next state, probability, reward)]}}`, in the solver's sign."""
    found, matrix = {}, view.matrix
    entries = zip(matrix.rows, matrix.columns, matrix.entries(), view.rewards_by_entry())
    for row, target, chance, reward in entries:
        actions = found.setdefault(view.states[view.row_states[row]], {})
        actions.setdefault(view.row_actions[row], []).append((view.states[target], chance, reward))
    return found


class Ported:
    """The shield of a file, written from its `rule` alone. A node is (state, balances, clock)."""

    def __init__(self, shield, in_units=False):
        self.table = table = json.loads(json.dumps(shield.to_json()))
        self.key, self.clock = "loss_units" if in_units else "losses", table["clock"]
        self.budget = F(table["budget_units" if in_units else "budget"])

    def start(self, state):
        return (
            state,
            (self.budget,) * len(self.table["accounts"]),
            (self.clock or {}).get("start", 0),
        )

    def is_over(self, node):
        return bool(self.clock) and node[2] < self.clock["least"]

    def after(self, node, action, target):
        """None if the action is not allowed."""
        state, balances, clock = node
        tables = [
            [t for t in a["tables"] if t["from"] <= clock][-1] for a in self.table["accounts"]
        ]
        left = tuple(b - F(t[self.key][state][action]) for b, t in zip(balances, tables))
        cost = self.clock["costs"][state][action] if self.clock else 0
        cost = cost[target] if isinstance(cost, dict) else cost
        return (target, left, clock - cost) if min(left) >= 0 else None


def product(shield, truth, in_units=False):
    """The moves that the shield allows, by node. An `Account` must allow the same ones."""
    ported, moves = Ported(shield, in_units), rows(truth)
    start = ported.start(truth.states[truth.start])
    accounts, pending, found = {start: shield.account()}, [start], {}
    while pending:
        node = pending.pop()
        found[node], account = {}, accounts[node]
        assert account.is_over == ported.is_over(node)
        for action, outcomes in () if account.is_over else moves[node[0]].items():
            for target, chance, reward in outcomes:
                if (later := ported.after(node, action, target)) is None:
                    continue
                found[node].setdefault(action, []).append((later, chance, reward))
                if later not in accounts:
                    accounts[later] = shield.account()
                    accounts[later].carry_over(account)
                    accounts[later].take(node[0], action, target)
                    pending.append(later)
        if not account.is_over:
            assert in_units or account.allowed(node[0]) == list(found[node])
            assert found[node] or len(shield.models) > 1
    return found


def least_kept(nodes, value):
    """The least long-run expectation of `value(node)`. A node without moves stays as it is."""
    number = {node: k for k, node in enumerate(nodes)}
    moves = {
        number[node]: {a: {number[n]: p for n, p, _ in row} for a, row in actions.items()}
        or {OVER: number[node]}
        for node, actions in nodes.items()
    }
    learner = dx.MDP(moves, {number[node]: value(node) for node in nodes}, minimize=True)
    return dx.analyze(learner).initial_gain


def worst_learner(shield, truth, in_units=False):
    gains = dict(zip(truth.states, solve(truth).state_gains))
    return least_kept(product(shield, truth, in_units), lambda node: gains[node[0]])


def worst_result(shield, truth):
    """What the worst learner gets by a deadline in steps."""
    nodes, moves = product(shield, truth), rows(truth)
    earns = truth.objective.is_total

    @cache
    def result(node):
        if not nodes[node]:
            return 0 if earns else next(iter(moves[node[0]].values()))[0][2]
        return min(
            sum(p * (r * earns + result(later)) for later, p, r in row)
            for row in nodes[node].values()
        )

    return result(next(iter(nodes)))


def promised(shield, hypothesis=None):
    return shield.models[0].objective.signed(shield.guarantees.get(hypothesis, shield.guarantee))


def a_few_losses(model, rng):
    """An amount that lets some losses through, but not so many that the product is large."""
    accounts = dx.shield(model).to_json()["accounts"]
    tables = (table["losses"] for account in accounts for table in account["tables"])
    losses = {F(loss) for table in tables for row in table.values() for loss in row.values()} - {0}
    return min(losses, default=1) * rng.choice([1, 2, F(7, 2)])


@pytest.mark.parametrize("seed", range(36))
def test_exact_models(seed):
    rng = random.Random(seed)
    mdp = ledges(rng, **QUESTIONS[seed % len(QUESTIONS)])
    view, budget = row_view(mdp), a_few_losses(mdp, rng)
    shield = dx.shield(mdp, budget=budget)
    assert promised(shield) == solve(view).state_gains[view.start] - budget
    assert worst_learner(shield, view, in_units=True) >= worst_learner(shield, view)
    assert worst_learner(shield, view) >= promised(shield)
    for attained in (dx.shield(mdp), dx.shield(mdp, min_loss=budget)):
        assert worst_learner(attained, view) == promised(attained)


def test_the_worst_learner_can_spend_all():
    moves = {"s": {"stay": "s", "lean": {"s": "9/10", "pit": "1/10"}}}
    ledge = dx.MDP(moves, absorbing=["pit"], avoid="pit")
    once, twice = (dx.shield(ledge, budget=budget) for budget in ("1/10", "2/10"))
    assert worst_learner(once, row_view(ledge)) == once.guarantee == F(9, 10)
    assert worst_learner(twice, row_view(ledge)) == F(81, 100)


def boxed(seed, origin, **changes):
    box = RandomBox(seed, most_models=8)
    view = box.uncertain(origin)
    objective = replace(view.objective, **changes)
    corners = [replace(corner, objective=objective) for corner in box.corner_models(-1)]
    return with_view(dx.MDP({0: {0: 0}}), replace(view, objective=objective), ()), corners


@pytest.mark.parametrize("origin", ["given", "rounding"])
@pytest.mark.parametrize("seed", [*range(24), 70, 86])
def test_uncertain_models(seed, origin):
    mdp, corners = boxed(seed, origin)
    # The nominal model decides whether the gain is the probability of never arriving.
    is_arrival = solve(row_view(mdp)).judges_arrival
    corners = [miss_view(c) if is_arrival else replace(c, objective=Objective()) for c in corners]
    rng, strict = random.Random(seed), dx.shield(mdp)
    amount = a_few_losses(mdp, rng)
    for shield in (strict, dx.shield(mdp, budget=amount), dx.shield(mdp, min_loss=amount)):
        assert min(worst_learner(shield, corner) for corner in corners) >= promised(shield)
    least = min(solve(corner).state_gains[corner.start] for corner in corners)
    assert origin != "given" or promised(strict) == least
    safe, traps = dx.analyze(mdp).safe_actions, dx.traps(mdp).trap_actions
    for state, allowed in strict.safe_actions.items():
        assert set(safe[state]) <= set(allowed) and not set(allowed) & set(traps.get(state, ()))


@pytest.mark.parametrize("within", [None, 3])
@pytest.mark.parametrize("seed", range(4))
def test_an_outcome_that_was_never_seen_may_be_the_worst(seed, within):
    rng = random.Random(seed)
    seen = ledges(rng, reach="home", within=within)
    view, chance = row_view(seen), mpq(1, 50)
    is_open = ~view.absorbing_states[view.row_states]
    unseen = filled(len(is_open), chance) * is_open
    mdp = with_view(seen, with_intervals(seen, lambda p: p * chance, "samples", unseen), ())
    moves = {state: {} for state in view.states}
    for state, actions in rows(view).items():
        leak = chance * (state in "abc")
        for action, outcomes in actions.items():
            moves[state][action] = row = {target: p * (1 - leak) for target, p, _ in outcomes}
            row["pit"] = row.get("pit", 0) + leak
    leaky = row_view(dx.MDP(moves, initial=seen.initial, reach="home"))
    shield = dx.shield(mdp, budget=a_few_losses(mdp, rng))
    assert (worst_result if within else worst_learner)(shield, leaky) >= shield.guarantee


@pytest.mark.parametrize("seed", range(10))
def test_classes(seed):
    rng = random.Random(seed)
    models = {name: ledges(rng, **QUESTIONS[seed % 5]) for name in "gh"}
    hypotheses = dx.HypothesisClass(models, own_starts=True)
    shield = dx.shield(hypotheses, budget=2 * a_few_losses(hypotheses, rng))
    for name, truth in hypotheses.items():
        assert worst_learner(shield, row_view(truth)) >= promised(shield, name) >= promised(shield)


@pytest.mark.parametrize("is_rounded", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_deadlines_in_steps(seed, is_rounded, monkeypatch):
    if is_rounded:
        monkeypatch.setattr(level, "SHORT_BITS", 0)
        monkeypatch.setattr(level, "LONGEST_BITS", 0)
    rng = random.Random(seed)
    mdp = ledges(rng, within=seed % 5 + 2 * is_rounded, **QUESTIONS[seed % len(QUESTIONS)])
    view, amount = row_view(mdp), a_few_losses(mdp, rng)
    budgeted = dx.shield(mdp, budget=amount)
    assert worst_result(budgeted, view) >= promised(budgeted)
    for shield in (dx.shield(mdp), dx.shield(mdp, min_loss=amount)):
        assert 0 <= worst_result(shield, view) - promised(shield) <= is_rounded * F(1, 10**20)


@pytest.mark.parametrize("seed", [seed for seed in range(32) if seed % 8 in (0, 3, 5)])
def test_deadlines_on_uncertain_numbers(seed):
    mdp, corners = boxed(seed, "given", deadline=dx.Deadline(F(3)))
    amount = a_few_losses(mdp, random.Random(seed))
    for shield in (dx.shield(mdp), dx.shield(mdp, budget=amount), dx.shield(mdp, min_loss=amount)):
        assert min(worst_result(shield, corner) for corner in corners) >= promised(shield)


@pytest.mark.parametrize("seed", range(10))
def test_limits_on_a_cost(seed):
    rng = random.Random(seed)
    mdp = ledges(rng, reach="home", within="default=7/2")
    gains = {
        left: dx.analyze(mdp.ask(reach="home", within={"default": left})).gain for left in range(4)
    }
    amount = a_few_losses(mdp, rng)
    for shield in (dx.shield(mdp), dx.shield(mdp, budget=amount), dx.shield(mdp, min_loss=amount)):
        nodes = product(shield, row_view(mdp))
        kept = least_kept(nodes, lambda node: gains[node[2]][node[0]] if node[2] >= 0 else 0)
        assert kept >= shield.guarantee
    assert dx.shield(mdp, budget=amount).guarantee == dx.analyze(mdp).initial_gain - amount
