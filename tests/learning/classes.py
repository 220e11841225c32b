"""Seeded hypothesis classes with sane advisors."""

import itertools
import random
from collections import Counter
from fractions import Fraction as F
from pathlib import Path

import drlexact as dx

CASES = Path(__file__).parent.parent / "cases/agent"


def case(name):
    return dx.load_class(CASES / f"{name}.json")


def random_class(seed, count=3, on_actions=False):
    """Probabilities of 1 and 1/2 keep the beliefs, and so the agent's chain, finite."""
    rng, states, actions = random.Random(seed), "stu", "ab"
    rewards = {
        s: {a: rng.randint(-2, 3) for a in actions} if on_actions else F(rng.randint(0, 2), 2)
        for s in states
    }

    def hypothesis(_):
        def row():
            targets = rng.sample(states, rng.choice([1, 1, 2]))
            return dict.fromkeys(targets, F(1, len(targets)))

        mdp = dx.MDP({state: {action: row() for action in actions} for state in states}, rewards)
        sets = [dx.analyze(mdp).safe_actions, dx.analyze(mdp).policy]
        advised = {state: rng.choice(sets)[state] for state in states}
        return mdp.with_advisor(
            {s: dict.fromkeys(own, F(1, len(own))) for s, own in advised.items()}
        )

    parameters = {"eta": F(1, rng.randint(count, count + 2)), "episode_length": rng.randint(1, 2)}
    return dx.HypothesisClass.from_function(
        hypothesis, range(count), gamma="9/10", epsilon="1/4", **parameters
    )


def coins(count):
    """A bandit with one unknown lever, whose neighbouring hypotheses are hard to tell apart."""

    def hypothesis(k):
        rows = {
            "known": {"win": F(1, 2), "lose": F(1, 2)},
            "unknown": {"win": F(k, count + 1), "lose": 1 - F(k, count + 1)},
        }
        advice = {"known": F(1, 2), "unknown": F(1, 2)}
        return dx.MDP(
            {"lose": rows, "win": rows}, {"win": 1}, advisor={"lose": advice, "win": advice}
        )

    parameters = {
        "gamma": "99/100",
        "eta": F(1, 100 * count),
        "episode_length": 5,
        "epsilon": "1/4",
    }
    return dx.HypothesisClass.from_function(hypothesis, range(1, count + 1), **parameters)


def with_prior(hypotheses, *weights, **parameters):
    prior = [F(weight, sum(weights)) for weight in weights]
    own = vars(hypotheses.parameters) | {"eta": min(prior)} | parameters
    return dx.HypothesisClass(dict(hypotheses), prior=prior, **own)


def noisy_class(seed, count=2):
    """Uneven probabilities and advisors, so that beliefs take endlessly many values."""
    rng, actions = random.Random(seed), "ab"

    def spread(names):
        weights = {name: rng.randint(1, 4) for name in names}
        return {name: F(weight, sum(weights.values())) for name, weight in weights.items()}

    def hypothesis(_):
        rows = {state: {action: spread("st") for action in actions} for state in "st"}
        rows["t"][rng.choice(actions)] = spread(["s", "pit"])
        mdp = dx.MDP(rows, {"t": 1}, absorbing=["pit"])
        return mdp.with_advisor({s: spread(own) for s, own in dx.analyze(mdp).safe_actions.items()})

    parameters = {"eta": F(1, 4 * count), "episode_length": rng.randint(1, 3), "epsilon": "1/6"}
    return dx.HypothesisClass.from_function(hypothesis, range(count), gamma="9/10", **parameters)


def rare_trap():
    """One run in 200 sees a sign that misleads the agent into a pit. That is most of the regret."""

    def hypothesis(safe):
        other = "b" if safe == "a" else "a"
        signs = {f"sign {safe}": F(199, 200), f"sign {other}": F(1, 200)}
        door = {safe: "win", other: "pit"}
        rows = {"start": {"a": signs}, "sign a": door, "sign b": door}
        rows["win"] = {safe: "win", other: {"win": F(9999, 10000), "start": F(1, 10000)}}
        advice = {"sign a": safe, "sign b": safe, "win": safe, "pit": "a"}
        return dx.MDP(rows, {"win": 1}, absorbing=["pit"], actions=["a", "b"], advisor=advice)

    parameters = {"gamma": "9/10", "eta": "1/100", "episode_length": 1, "epsilon": "1/4"}
    return dx.HypothesisClass.from_function(hypothesis, "ab", **parameters)


def _advised(models, gamma, eta):
    """Each advisor takes an optimal action half the time, and otherwise any safe one."""
    hypotheses = {}
    for number, mdp in enumerate(models):
        result, advisor = dx.analyze(mdp), {}
        for state, safe in result.safe_actions.items():
            advisor[state] = dict.fromkeys(safe, F(1, 2 * len(safe)))
            advisor[state][result.blackwell_actions[state][0]] += F(1, 2)
        hypotheses[f"h{number}"] = mdp.with_advisor(advisor)
    return dx.HypothesisClass(hypotheses, gamma=gamma, eta=eta, episode_length=10, epsilon="1/4")


def lava(count, side):
    """A wall of lava crosses a grid, and the place of its one gap is unknown."""
    moves = {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}

    def world(gap):
        def after(row, column, move):
            if row == column == side - 1:
                return "0,0"
            row, column = (min(max(x + d, 0), side - 1) for x, d in zip((row, column), move))
            return "dead" if column == side // 2 and row != gap else f"{row},{column}"

        cells = itertools.product(range(side), repeat=2)
        rows = {f"{r},{c}": {a: after(r, c, move) for a, move in moves.items()} for r, c in cells}
        return dx.MDP(rows, {f"{side - 1},{side - 1}": 1}, absorbing=["dead"], actions=list(moves))

    gaps = [k * (side - 1) // (count - 1) for k in range(count)]
    return _advised(map(world, gaps), "999/1000", F(1, 10 * count))


def pits(count, side, slips):
    """Each hypothesis hides one pit in a grid. One step in ten slips, as `slips(move)` lists."""
    moves = {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}
    cells = list(itertools.product(range(side), repeat=2))

    def world(pit):
        def row(cell, move):
            chances, others = Counter(), slips(move)
            for step, chance in [(move, F(9, 10)), *((o, F(1, 10 * len(others))) for o in others)]:
                after = tuple(min(max(x + d, 0), side - 1) for x, d in zip(cell, step))
                chances[cells[0] if cell == cells[-1] else "dead" if after == pit else after] += (
                    chance
                )
            return dict(chances)

        rows = {cell: {a: row(cell, move) for a, move in moves.items()} for cell in cells}
        return dx.MDP(rows, {cells[-1]: 1}, absorbing=["dead"], actions=list(moves))

    places = random.Random(0).sample(cells[1:-1], count)
    return _advised(map(world, places), "999/1000", F(1, 10 * count))


def sideways(move):
    return [move[::-1], (-move[1], -move[0])]


def in_place(move):
    return [(0, 0)]


def current(count, states):
    """A river whose current has an unknown strength."""

    def river(p):
        rows = {}
        for s in range(states):
            swim = Counter({s: F(9, 10) - p})
            swim[min(s + 1, states - 1)] += p
            swim[max(s - 1, 0)] += F(1, 10)
            rows[s] = {"drift": max(s - 1, 0), "swim": dict(swim)}
        return dx.MDP(rows, {0: "1/20", states - 1: 1})

    rivers = [river(F(1, 10) + F(7 * k, 10 * count)) for k in range(count)]
    return _advised(rivers, "99/100", F(1, 4 * count))
