"""Seeded models of many shapes and any size, for tests and benchmarks."""

import random
from collections import Counter
from fractions import Fraction as F
from itertools import pairwise, product
from math import comb

import drlexact as dx


def build(choices, rewards, **options):
    """From a list of `[(target, probability), ...]` for each state."""
    transitions = {}
    for state, rows in enumerate(choices):
        transitions[state] = {}
        for action, outcomes in enumerate(rows):
            row = transitions[state][action] = Counter()
            for target, chance in outcomes:
                row[target] += chance
    return dx.MDP(transitions, dict(enumerate(rewards)), **options)


def spread(rng, targets, total=10):
    cuts = set()
    while len(cuts) < len(targets) - 1:
        cuts.add(rng.randrange(1, total))
    shares = pairwise([0, *sorted(cuts), total])
    return [(target, F(high - low, total)) for target, (low, high) in zip(targets, shares)]


def percents(rng, count):
    return [F(rng.randint(0, 100), 100) for _ in range(count)]


def slide(side, cell, direction):
    down, right = [(0, -1), (1, 0), (0, 1), (-1, 0)][direction % 4]
    row, column = cell // side + down, cell % side + right
    return row * side + column if 0 <= row < side and 0 <= column < side else cell


def garnet(size, rng, actions=4, branching=3, total=10):
    """Random sparse rows: one large class, heavy fill and long numbers."""
    rewards = percents(rng, size)
    rows = [
        [spread(rng, rng.sample(range(size), branching), total) for _ in range(actions)]
        for _ in range(size)
    ]
    return build(rows, rewards)


def lake(side, rng):
    """A slippery grid, a tenth of it holes: gains that floats cannot tell apart."""
    goal = side * side - 1
    firm = {0, 1, side, side + 1, goal - 1, goal - side, goal - side - 1}
    ends = {goal} | {cell for cell in range(goal) if rng.random() < 0.1 and cell not in firm}
    rows = [
        [
            [(s if s in ends else slide(side, s, a + d), F(1, 3)) for d in (-1, 0, 1)]
            for a in range(4)
        ]
        for s in range(goal + 1)
    ]
    return build(rows, [0] * goal + [1])


def river(size, rng):
    """RiverSwim: poor policies are singular in floats."""
    rows = []
    for s in range(size):
        back, ahead = max(s - 1, 0), min(s + 1, size - 1)
        rows.append([[(back, 1)], [(back, F(1, 20)), (s, F(3, 5)), (ahead, F(7, 20))]])
    return build(rows, [F(rng.randint(1, 9), 1000)] + [0] * (size - 2) + [1])


def tandem(places, rng):
    """Two queues in series, with control of admission and service: a band matrix."""
    busy, rows, rewards = F(rng.randint(40, 50), 100), [], []
    for s in range(places * places):
        first, second = divmod(s, places)
        admitted = s + places if first + 1 < places else s
        moved = s - places + 1 if first > 0 and second + 1 < places else s
        served = s - 1 if second else s
        rows.append(
            [
                [(arrival, F(2, 5)), (moved, F(effort, 5)), (served, F(3 - effort, 5))]
                for arrival in (s, admitted)
                for effort in (2, 1)
            ]
        )
        rewards.append((busy if second else 0) + F(2 * places - 2 - first - second, 8 * places))
    return build(rows, rewards)


def rooms(count, rng):
    """Rooms of ten states behind one-way doors: many small classes and many traps."""
    rows = []
    for s in range(10 * count):
        room = range(s // 10 * 10, s // 10 * 10 + 10)
        rows.append([spread(rng, rng.sample(room, 3)) for _ in range(2)])
        if room.stop < 10 * count:
            rows[s].append(spread(rng, [rng.randrange(room.stop, 10 * count), rng.choice(room)]))
    return build(rows, percents(rng, 10 * count))


def plaza(side, rng):
    """A windy grid that is symmetric about its diagonal: ties at every order."""
    goal, wind = side * side - 1, F(rng.randint(1, 3), 20)
    gusts = [(-1, wind), (0, 1 - 2 * wind), (1, wind)]
    rows = [[[(slide(side, s, a + d), p) for d, p in gusts] for a in range(4)] for s in range(goal)]
    return build([*rows, [[(0, 1)]]], [0] * goal + [1])


def path(size, rng):
    """A corridor with a small reward at the start and a large one at the far end."""
    rows = [[[(max(s - 1, 0), 1)], [(s, 1)], [(min(s + 1, size - 1), 1)]] for s in range(size)]
    return build(rows, [F(rng.randint(1, 9), 10)] + [0] * (size - 2) + [1])


def ruin(size, rng):
    """A fair walk between two absorbing ends, in which waiting is safe and useless."""
    inner = [[[(s, 1)], [(s - 1, F(1, 2)), (s + 1, F(1, 2))]] for s in range(1, size - 1)]
    return build([[[(0, 1)]], *inner, [[(size - 1, 1)]]], [0] * (size - 1) + [rng.randint(1, 9)])


def ring(size, rng):
    """One long cycle with random rewards, which can be walked in steps of one or two."""
    rows = [[[((s + step) % size, 1)] for step in (1, 2)] for s in range(size)]
    return build(rows, percents(rng, size))


def dense(size, rng):
    return garnet(size, rng, branching=size, total=1000 * size)


def long_denominators(size, rng):
    return garnet(size, rng, total=10**30 + 57)


def many_actions(count, rng):
    return garnet(30, rng, actions=count, total=1000)


def rare_events(size, rng):
    """Clusters of five states that reach each other with probability 1e-400."""
    leak, rows = F(1, 10**400), []
    for s in range(size):
        cluster = range(s - s % 5, min(s - s % 5 + 5, size))
        rows.append([spread(rng, rng.choices(cluster, k=3)) for _ in range(2)])
        if s % 5 == 0:
            rows[s] = [
                [(t, p * (1 - leak)) for t, p in row] + [(rng.randrange(size), leak)]
                for row in rows[s]
            ]
    return build(rows, percents(rng, size))


def late_tie(order, rng):
    """Two corridors whose values differ by a multiple of (1−γ)^order; the second is better."""
    scale = F(rng.randint(1, 9), 2**order)
    surplus = [scale * (-1) ** k * comb(order - 1, k) for k in range(order)]
    end = 2 * order + 1
    onward = [[[(end if s in (order, 2 * order) else s + 1, 1)]] for s in range(1, end)]
    rewards = [0] + [max(-r, 0) for r in surplus] + [max(r, 0) for r in surplus] + [0]
    return build([[[(1, 1)], [(order + 1, 1)]], *onward, [[(end, 1)]]], rewards)


def mixtures(size, rng):
    """Exact ties without symmetry: a lottery between two states, or a state that is their mean."""
    rewards = percents(rng, size)
    moves = [spread(rng, rng.sample(range(2 * size), 3)) for _ in range(size)]
    rows, means = [[row] for row in moves], []
    for fork in range(size):
        lottery = spread(rng, rng.sample(range(size), 2))
        rows.append([lottery, [(2 * size + fork, 1)]])
        means.append([[(t, p * q) for s, p in lottery for t, q in moves[s]]])
        rewards.append(sum(p * rewards[s] for s, p in lottery))
    return build(rows + means, rewards[:size] + percents(rng, size) + rewards[size:])


def shortcuts(size, rng):
    """A leaky corridor in which each state can stop, for a little less than the far end pays."""
    leak, (stop, end, pit) = F(1, 10**18), range(size, size + 3)
    rows = [
        [[(stop, 1)], [(s + 1 if s + 1 < size else end, 1 - leak), (pit, leak)]]
        for s in range(size)
    ]
    rewards = [0] * size + [1, 1 + F(rng.randint(1, 9), 10**12), 0]
    return build(rows + [[[(state, 1)]] for state in (stop, end, pit)], rewards)


def fair_bets(size, rng):
    """The reward is the fortune, so every bet ties at every γ."""
    stakes = [[k for k in (1, 2) if k <= min(s, size - 1 - s)] or [0] for s in range(size)]
    rows = [[[(s - k, F(1, 2)), (s + k, F(1, 2))] for k in own] for s, own in enumerate(stakes)]
    return build(rows, [F(s, size) for s in range(size)])


def tiny(rng, most_states=4):
    """Small enough for brute force, and rich in ties, periodic classes and unreachable states."""
    size = rng.randint(1, most_states)
    levels = rng.choice([[0, 1], [0, 1, F(1, 2)], [-1, 0, 0, 2]])

    def row():
        targets = rng.choices(range(size), k=rng.choice([1, 1, 1, 2, 2, 3]))
        return [(target, F(1, len(targets))) for target in targets]

    rows = [[row() for _ in range(rng.randint(1, 3))] for _ in range(size)]
    if rng.random() < 0.3:
        return build(rows, [{a: rng.choice(levels) for a in range(len(r))} for r in rows])
    return build(rows, rng.choices(levels, k=size))


def islands(count, rng):
    """Many end components of three states, with one-way exits to later ones."""
    rows = []
    for s in range(3 * count):
        island, p = s // 3, F(rng.randint(1, 9), 10)
        rows.append([[(3 * island + (s + 1) % 3, p), (s, 1 - p)]])
        if island < count - 1:
            later = [3 * min(count - 1, island + rng.randrange(1, 20)) for _ in range(2)]
            rows[s].append(list(zip(later, (F(7, 10), F(3, 10)))))
    return build(rows, percents(rng, 3 * count))


def gambler(goal, rng):
    """The gambler's problem with a favourable coin: chances of losing far below 1e-16."""
    p = F(11, 20)
    stakes = [range(1, min(s, goal - s) + 1) or [0] for s in range(goal + 1)]
    rows = [[[(s + k, p), (s - k, 1 - p)] for k in own] for s, own in enumerate(stakes)]
    return build(rows, [0] * goal + [1])


def counts(size, rng):
    """Rows estimated from data, each with its own total."""
    rows = [
        [spread(rng, rng.sample(range(size), 8), rng.randrange(20, 2000)) for _ in range(4)]
        for _ in range(size)
    ]
    return build(rows, percents(rng, size))


def admission(servers, rng):
    """Two kinds of customer, of which each can be turned away."""
    first, second = servers * 6 // 10, servers * 7 // 10
    rate, rows, rewards = first + second + 2 * servers, [], []
    loads = [(i, j) for i in range(servers + 1) for j in range(servers + 1 - i)]
    number = {load: state for state, load in enumerate(loads)}
    for i, j in loads:
        rows.append([])
        rewards.append({})
        for x, y in product(range(2 if i + j < servers else 1), repeat=2):
            rates = {
                (i + 1, j): first * x,
                (i, j + 1): second * y,
                (i - 1, j): i,
                (i, j - 1): 2 * j,
            }
            rates[i, j] = rate - sum(rates.values())
            rewards[-1][len(rows[-1])] = F(10 * first * x + second * y, rate)
            rows[-1].append([(number[load], F(r, rate)) for load, r in rates.items() if r])
    return build(rows, rewards)


def windy(side, rng):
    """A grid with pits, and a wind in floats."""
    winds, goal = [rng.random() * 0.3 for _ in range(side)], side * side - 1
    pits = rng.sample(range(1, goal), side * side // 15)

    def outcomes(cell, down, right):
        (y, x), wind = divmod(cell, side), winds[cell % side]
        steps = (down, right, 0.9 * (1 - wind)), (down + 1, right, 0.9 * wind), (-right, down, 0.1)
        return [
            (chance, min(max(y + i, 0), side - 1) * side + min(max(x + j, 0), side - 1))
            for i, j, chance in steps
        ]

    moves = {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}
    transitions = {
        cell: {name: outcomes(cell, *move) for name, move in moves.items()}
        for cell in sorted(set(range(goal)) - set(pits))
    }
    return dx.MDP(transitions, {goal: 1}, 0, absorbing=[*pits, goal], labels={"pit": pits})


def queue(length, rng):
    """Twenty service rates. Where an early `end` is bad, the best runs are extremely long."""
    transitions, rewards, up = {}, {}, F(3, 10)
    for state in range(length):
        later, earlier = min(state + 1, length - 1), max(state - 1, 0)
        downs = {rate: F(rate, 30) for rate in range(1, 21)}
        transitions[state] = {
            rate: [(up, later), (down, earlier), (1 - up - down, state)]
            for rate, down in downs.items()
        }
        rewards[state] = {rate: -F(5 * state + rate**2, 50) for rate in downs}
    return dx.MDP(transitions, rewards, labels={"end": [length // 2, length - 1]})


def protocol(rng, most_states=6):
    """A model with ends, under a random objective. Like the models of model checkers, it has
    forced steps, few different probabilities, and often few or no cycles."""
    size, ends = rng.randint(1, most_states), rng.randint(1, 3)
    backward = rng.choice([0, 0.1, 0.5])
    rare = F(1, rng.choice([3, 3, 3, 10**25, 10**310, 10**400]))  # The last two defeat floats.

    def target(state):
        if rng.random() < backward:
            return rng.randint(max(state - 6, 0), state)
        return rng.randint(state + 1, min(state + 8, size + ends - 1))

    def row(state):
        p = rng.choice([1, 1, F(1, 2), rare])
        return [(target(state), chance) for chance in (p, 1 - p) if chance]

    rows = [[row(s) for _ in range(rng.choice([1, 1, 2, 3]))] for s in range(size)]
    rows += [[[(end, 1)]] for end in range(size, size + ends)]
    minimize, kind = rng.random() < 0.5, rng.choice(["reach", "avoid", "until", "average"])
    if kind == "average":
        rewards = [1] * size + rng.choices(range(4), k=ends)
        return build(rows, rewards, minimize=minimize)
    rewards = [{a: rng.choice([0, 0, 1, 2, -1]) for a in range(len(own))} for own in rows]
    last = list(range(size, size + ends)) if kind == "until" else [size]
    return build(rows, rewards if kind == "until" else [], minimize=minimize, **{kind: last})


def make(name, size, seed=0):
    return globals()[name](size, random.Random(seed))
