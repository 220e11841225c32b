"""Bounded paths on random models, against the same model with a counter in its states."""

import math
import operator
import random
from fractions import Fraction as F
from itertools import product

import pytest

import drlexact as dx

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def random_world(seed):
    """Moves as `{state: {action: [(chance, next state, cost)]}}`, two labels, and the model."""
    rng, states = random.Random(seed), range(5)

    def row():
        targets = rng.sample(states, rng.choice([1, 1, 2, 3]))
        weights = [rng.randint(1, 3) for _ in targets]
        costs = [rng.choice([0, 0, 1, F(3, 2)]) for _ in targets]
        return [(F(w, sum(weights)), t, c) for w, t, c in zip(weights, targets, costs)]

    moves = {s: {action: row() for action in "uv"[: rng.randint(1, 2)]} for s in states}
    a, b = {0, *rng.sample(states, 3)}, set(rng.sample(states, 2))

    def table(pick):
        return {s: {u: dict(map(pick, row)) for u, row in own.items()} for s, own in moves.items()}

    model = dx.MDP(
        table(lambda move: (move[1], move[0])),
        labels={"a": a, "b": b},
        reward_structures={"c": table(lambda move: move[1:]), "own": {s: s * s for s in states}},
    )
    return moves, a, b, model


def chance_of_until(moves, before, goal, counts, minimize, in_steps):
    """`counts` says of an amount used whether a goal counts then. It is the same from 6 on."""

    def successors(node):
        state, used = node
        if (state in goal and counts(used)) or state not in before:
            return {}
        return {
            action: [(p, (t, min(6, used + (1 if in_steps else c)))) for p, t, c in row]
            for action, row in moves[state].items()
        }

    def has_arrived(node):
        return node[0] in goal and counts(node[1])

    try:
        unrolled = dx.explore((0, 0), successors, reach=has_arrived, minimize=minimize)
    except dx.InputError:  # No run arrives.
        return 0
    return dx.analyze(unrolled).initial_gain


@pytest.mark.parametrize("seed", range(12))
def test_every_bound_of_until_and_always(seed):
    moves, a, b, model = random_world(seed)
    rng = random.Random(seed)
    bounds = [("[2,4]", lambda used: 2 <= used <= 4), ("=3", lambda used: used == 3)]
    for unit in ("", '{"c"}'):
        for symbol, order in ORDERS.items():
            k = rng.randint(1, 4)
            bounds.append((f"{unit}{symbol}{k}", lambda used, k=k, order=order: order(used, k)))
    for text, counts in bounds:
        way, in_steps = rng.choice(["min", "max"]), "{" not in text
        until, always = dx.check(
            model, f'P{way}=? [ "a" U{text} "b" ]', f'P{way}=? [ G{text} "a" ]'
        )
        assert until.value == chance_of_until(moves, a, b, counts, way == "min", in_steps), text
        leaving = chance_of_until(moves, moves, moves.keys() - a, counts, way == "max", in_steps)
        assert always.value == 1 - leaving, text


@pytest.mark.parametrize("seed", range(8))
def test_the_next_state_an_instant_and_a_sum(seed):
    moves, _, b, model = random_world(seed)

    def best(choose, state, steps, final, earning=0):
        if not steps:
            return final(state)
        return choose(
            sum(p * (earning * c + best(choose, t, steps - 1, final, earning)) for p, t, c in row)
            for row in moves[state].values()
        )

    for choose in (min, max):
        way = choose.__name__
        asked = f'P{way}=? [ X "b" ]', f'R{{"own"}}{way}=? [ I=3 ]', f'R{{"c"}}{way}=? [ C<=3 ]'
        assert [answer.value for answer in dx.check(model, *asked)] == [
            best(choose, 0, 1, lambda state: state in b),
            best(choose, 0, 3, lambda state: state * state),
            best(choose, 0, 3, lambda state: 0, earning=1),
        ]


@pytest.mark.parametrize("seed", range(25))
def test_the_graph_decides_as_the_numbers_do(seed):
    model = random_world(seed)[-1]
    for operator_, path in [(o, p) for o in ("Pmin", "Pmax") for p in ('"a" U "b"', 'G "a"')]:
        asked = [f"filter(printall, {operator_}{c} [ {path} ])" for c in ("=?", ">0", ">=1")]
        values, positive, sure = (answer.values for answer in dx.check(model, *asked))
        assert positive == {state: value > 0 for state, value in values.items()}
        assert sure == {state: value == 1 for state, value in values.items()}


def test_a_value_that_is_too_long_is_an_enclosure_and_may_still_decide():
    model = dx.MDP({"s": {"a": {"s": "999999/1000000", "t": "1/1000000"}}}, absorbing=["t"])
    value, verdict = dx.check(model, 'P=? [ F<=20000 "t" ]', 'P<0.02 [ F<=20000 "t" ]')
    assert isinstance(value.value, dx.Enclosure) and verdict.value is True
    assert math.isclose(float(value.value), 1 - (1 - 1e-6) ** 20000, rel_tol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_traps_and_risk_at_an_instant(seed, tmp_path):
    moves, _, b, model = random_world(seed)
    dx.save(model, path := tmp_path / "m.yaml")
    policy = dict.fromkeys(moves, "u")

    def after(row, steps, final, actions):
        def value(state):
            if steps == 1:
                return final(state)
            rows = (row for action, row in moves[state].items() if action in actions)
            return max(after(row, steps - 1, final, actions) for row in rows)

        return sum(p * value(t) for p, t, _ in row)

    for formula, steps, final in [
        ('Pmax=? [ X "b" ]', 1, lambda state: state in b),
        ('Pmax=? [ F=3 "b" ]', 3, lambda state: state in b),
        ('R{"own"}max=? [ I=3 ]', 3, lambda state: state * state),
    ]:
        asked = dx.load(path, property=formula)
        worth = {action: after(row, steps, final, "uv") for action, row in moves[0].items()}
        best, earned = max(worth.values()), after(moves[0]["u"], steps, final, "u")
        losses = {action: best - value for action, value in worth.items() if value < best}
        assert dict(dx.traps(asked).trap_actions.get("0", {})) == losses
        assert dx.risk(asked, policy).trap_loss == best - earned
        with pytest.raises(dx.InputError, match="cannot keep"):
            dx.save(asked, tmp_path / "asked.yaml")


@pytest.mark.parametrize("seed", range(12))
def test_a_total_until_another_reward_would_be_overspent(seed):
    moves, _, _, model = random_world(seed)
    for (symbol, limit), way in product([("<=", 0), ("<=", 4), ("<", 3)], ("min", "max")):

        def successors(node, symbol=symbol, limit=limit):
            if node == "over":
                return {}
            state, used = node
            return {
                action: [
                    (p, (t, used + c), state**2) if ORDERS[symbol](used + c, limit) else (p, "over")
                    for p, t, c in row
                ]
                for action, row in moves[state].items()
            }

        unrolled = dx.explore((0, F(0)), successors, minimize=way == "min")
        (answer,) = dx.check(model, f'R{{"own"}}{way}=? [ C{{"c"}}{symbol}{limit} ]')
        assert answer.value == dx.analyze(unrolled).initial_total


def test_an_allowance_is_refused_where_it_has_no_answer():
    model = random_world(0)[3]
    far, late = dx.check(model, *(f'R{{"own"}}max=? [ C{{"c"}}{b} ]' for b in ("<=1e9", ">=1")))
    assert "more than 10,000,000 transitions" in far.refused and "an upper one" in late.refused


def test_rewards_without_a_name_can_bound_their_own_total():
    steps = dx.MDP({"s": {"small": "s", "big": "s"}}, {"s": {"small": 3, "big": 5}})
    answers = dx.check(steps, *(f'R{way}=? [ C{{"default"}}<=7 ]' for way in ("min", "max")))
    assert [answer.value for answer in answers] == [3, 6]
