"""Expected totals by trying every deterministic policy, on the model as it is written.

A world is `{state: {action: {next state: (probability, reward)}}}`, and a policy is
`{state: {action: probability}}`. A total that does not exist is None.
"""

import math
from fractions import Fraction
from itertools import product

import networkx as nx


def deterministic_policies(world):
    for actions in product(*world.values()):
        yield {state: {action: 1} for state, action in zip(world, actions)}


def solved(steps, known):
    """x(s) = Σ p·(r + x(t)) over the `steps` (t, p, r) of each state that is not `known`."""
    names = [state for state in steps if state not in known]
    rows = []
    for state in names:
        row = [Fraction(name == state) for name in names] + [Fraction(0)]
        for target, chance, reward in steps[state]:
            row[-1] += chance * (reward + known.get(target, 0))
            if target not in known:
                row[names.index(target)] -= chance
        rows.append(row)
    for k in range(len(rows)):
        rows[k:] = sorted(rows[k:], key=lambda row: not row[k])
        pivot = [entry / rows[k][k] for entry in rows[k]]
        rows = [[a - row[k] * b for a, b in zip(row, pivot)] for row in rows]
        rows[k] = pivot
    return known | {name: row[-1] for name, row in zip(names, rows)}


class Run:
    """What a policy does in a world, where the run ends in the states of `goal`."""

    def __init__(self, world, policy, goal):
        self.steps = {
            state: [(state, 1, 0)]
            if state in goal
            else [
                (target, share * chance, reward)
                for action, share in policy[state].items()
                for target, (chance, reward) in world[state][action].items()
            ]
            for state in world
        }
        graph = nx.DiGraph((s, step[0]) for s in world for step in self.steps[s])
        classes = list(nx.attracting_components(graph))
        recurrent = set().union(*classes)
        self.miss = self._limit({s: Fraction(s not in goal) for s in recurrent})
        self.gain = self._limit({s: self._mean(own) for own in classes for s in own})
        paying = {s for s in recurrent if any(reward for *_, reward in self.steps[s])}
        self.goes_on = {s for s in world if paying & (nx.descendants(graph, s) | {s})}
        self.sums = solved(self.steps, dict.fromkeys(recurrent, 0))

    def _limit(self, on_recurrent):
        unpaid = {s: [(t, p, 0) for t, p, _ in steps] for s, steps in self.steps.items()}
        return solved(unpaid, on_recurrent)

    def _mean(self, members):
        """The reward of a return to one state, over its length."""
        first, totals = min(members), []
        for amount in (lambda reward: reward, lambda reward: 1):
            steps = {s: [(t, p, amount(r)) for t, p, r in self.steps[s]] for s in members}
            back = solved(steps, {first: 0})
            totals.append(sum(p * (r + back[t]) for t, p, r in steps[first]))
        return Fraction(totals[0]) / totals[1]

    def total(self, state, must_arrive):
        if must_arrive:
            return math.inf if self.miss[state] else self.sums[state]
        if self.gain[state]:
            return math.copysign(math.inf, self.gain[state])
        return None if state in self.goes_on else self.sums[state]
