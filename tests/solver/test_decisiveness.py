"""On slippery grids of floats, ties and tiny losses are decided as on exact numbers."""

import itertools
import math
import random
from fractions import Fraction

import pytest

import drlexact as dx

SLIP = math.exp(-2)
MOVES = {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}


def grid(side, pits, slip, **question):
    def outcomes(y, x, i, j):
        steps = (1 - 2 * slip, i, j), (slip, j, i), (slip, -j, -i)
        return [(p, (inside(y + i), inside(x + j))) for p, i, j in steps]

    def inside(place):
        return min(max(place, 0), side - 1)

    *cells, goal = itertools.product(range(side), repeat=2)
    transitions = {
        cell: {name: outcomes(*cell, *move) for name, move in MOVES.items()}
        for cell in cells
        if cell not in pits
    }
    return dx.MDP(transitions, absorbing=[*pits, goal], reach=[goal], **question)


def scattered(side, seed, share):
    cells = list(itertools.product(range(side), repeat=2))
    return set(random.Random(seed).sample(cells[1:-1], len(cells) // share))


def mirrored(pits):
    return pits | {(x, y) for y, x in pits}


@pytest.mark.parametrize(
    ("side", "pits", "question"),
    [
        (
            28,
            mirrored(scattered(28, 2, 30)),
            {},
        ),  # A pocket between pits has a symmetry of its own.
        (
            28,
            scattered(28, 3, 15),
            {},
        ),  # Two actions risk one pit alike, and differ by very little.
        (8, mirrored(scattered(8, 1, 30)), {"within": 32}),
    ],
    ids=["pocket", "shared pit", "deadline"],
)
def test_no_action_is_undecided(side, pits, question):
    found = dx.analyze(grid(side, pits, SLIP, **question))
    exact = dx.analyze(grid(side, pits, Fraction(SLIP), **question))
    assert not any(found.undecided.values())
    assert dict(found.safe_actions) == dict(exact.safe_actions)


def test_losses_behind_several_bottlenecks():
    """They are 10⁻⁷⁴ and less, in gains that are known to 10⁻⁷⁰."""
    assert dx.analyze(grid(40, scattered(40, 1, 15), SLIP)).safe_actions[0, 35] == ["east"]
