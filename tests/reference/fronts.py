"""The front between a value and a cost, as the convex hull of all deterministic policies.

A world is as in `totals`, but each move has `(probability, reward, cost)`.
"""

import math
from fractions import Fraction

from tests.reference.totals import Run, deterministic_policies, solved


def with_memory(world, start, bad, goal):
    """The reachable world on (state, whether a bad one was met), and its start."""
    product, todo = {}, [first := (start, start in bad)]
    while todo:
        state, met = node = todo.pop()
        if node not in product:
            actions = {"end": {state: (1, 0, 0)}} if state in goal else world[state]
            product[node] = {
                action: {(target, met or target in bad): move for target, move in moves.items()}
                for action, moves in actions.items()
            }
            todo += [target for moves in product[node].values() for target in moves]
    return product, first


def paid(world, amount):
    """The world with `amount(state, move)` as its one reward."""
    return {
        state: {
            action: {target: (move[0], amount(state, move)) for target, move in moves.items()}
            for action, moves in actions.items()
        }
        for state, actions in world.items()
    }


def points(world, start, criterion, *, bad=(), goal=(), gamma=None):
    """The (cost, value) of each deterministic policy with one bit of memory. The criterion is
    "gain", "discounted", "total" or "arrive". A total that does not exist is None."""
    product, first = with_memory(world, start, bad, goal)
    ends = {node for node in product if node[0] in goal}
    values = paid(product, lambda node, move: move[1])
    costs = paid(product, lambda node, move: Fraction(node[1]) if bad else move[2])

    def earned(amounts, policy, criterion):
        if criterion == "discounted":
            steps = {
                node: [("end", 1 - gamma, next(iter(moves.values()))[1])]
                + [(target, gamma * chance, 0) for target, (chance, _) in moves.items()]
                for node, (action,) in policy.items()
                for moves in [amounts[node][action]]
            }
            return solved(steps, {"end": 0})[first]
        run = Run(amounts, policy, () if criterion == "gain" else ends)
        return run.gain[first] if criterion == "gain" else run.total(first, criterion == "arrive")

    return {
        (earned(costs, policy, "gain" if bad else criterion), earned(values, policy, criterion))
        for policy in deterministic_policies(product)
    }


def hull(pairs, sign=1):
    """The corners of the best mixtures of the finite pairs. With sign −1, less value is better."""
    finite = [(c, v * sign) for c, v in pairs if not {c, v} & {None, math.inf, -math.inf}]
    corners = []
    for cost, value in sorted(finite, key=lambda pair: (pair[0], -pair[1])):
        if corners and value <= corners[-1][1]:
            continue
        while (
            len(corners) > 1
            and height(corners[-2], (cost, value), corners[-1][0]) >= corners[-1][1]
        ):
            corners.pop()
        corners.append((cost, value))
    return [(cost, value * sign) for cost, value in corners]


def height(left, right, cost):
    return left[1] + (right[1] - left[1]) * Fraction(cost - left[0]) / (right[0] - left[0])


def best_within(corners, limit):
    """The (cost, value) of the best mixture, or (None, None)."""
    if not corners or limit < corners[0][0]:
        return None, None
    if limit >= corners[-1][0]:
        return corners[-1]
    after = next(k for k, corner in enumerate(corners) if corner[0] > limit)
    return limit, height(corners[after - 1], corners[after], limit)
