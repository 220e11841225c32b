"""Deadlines by definition: every state with every reading of the clock, in plain fractions."""

import random
from fractions import Fraction
from functools import cache

import drlexact as dx


def random_parts(seed, size=5, costs=(0, 0, 1, 2, Fraction(1, 2))):
    """Transitions, rewards by action, and costs by next state, of a model with few numbers."""
    rng = random.Random(seed)

    def row():
        targets = rng.sample(range(size), rng.randint(1, 3))
        weights = [rng.randint(1, 3) for _ in targets]
        return {str(t): Fraction(w, sum(weights)) for t, w in zip(targets, weights)}

    moves = {str(s): {a: row() for a in "abc"[: rng.randint(1, 3)]} for s in range(size)}
    pay = {s: {a: Fraction(rng.randint(-2, 3), 2) for a in moves[s]} for s in moves}
    fuel = {s: {a: {t: rng.choice(costs) for t in moves[s][a]} for a in moves[s]} for s in moves}
    return moves, pay, fuel


def random_model(seed, size=5, **keywords):
    moves, pay, fuel = random_parts(seed, size)
    return dx.MDP(moves, reward_structures={"pay": pay, "fuel": fuel}, **keywords)


def by_steps(mdp, choose=None):
    """V(state, left) and Q(state, action, left) for a model whose question counts steps.

    With `choose(state, left)`, which gives `{action: probability}`, they are that policy's.
    """
    objective = mdp.objective
    best = min if objective.minimize else max

    @cache
    def value(state, left):
        if not left:
            return mdp.reward(state, mdp.actions_at(state)[0]) if objective.is_probability else 0
        if choose:
            return sum(p * action_value(state, a, left) for a, p in choose(state, left).items())
        return best(action_value(state, action, left) for action in mdp.actions_at(state))

    def action_value(state, action, left):
        later = sum(p * value(to, left - 1) for to, p in mdp.transition(state, action).items())
        return later if objective.is_probability else later + mdp.reward(state, action)

    return value, action_value


def with_fuel(moves, fuel, allowance, *, choose=None, **question):
    """The endless model of (state, halves of fuel left). `question` maps keywords to one state."""

    def outcomes(state, chances, left):
        row = {}
        for action, chance in chances.items():
            for target, p in moves[state][action].items():
                rest = left - int(2 * fuel[state][action][target])
                name = f"{target},{rest}" if rest >= 0 else "late"
                row[name] = row.get(name, 0) + chance * p
        return row

    def actions(state, left):
        if choose:
            return {"own": outcomes(state, choose(state, Fraction(left, 2)), left)}
        return {action: outcomes(state, {action: 1}, left) for action in moves[state]}

    lefts = range(int(2 * allowance) + 1)
    rows = {f"{state},{left}": actions(state, left) for state in moves for left in lefts}
    for keyword in question.keys() & {"reach", "avoid"}:
        question[keyword] = [f"{question[keyword]},{left}" for left in lefts]
    return dx.MDP(rows, absorbing=["late"], **question)
