"""Small random models with intervals, and the possible models that they allow."""

import random
from dataclasses import dataclass, replace
from itertools import permutations, product
from math import prod

import numpy as np
from gmpy2 import mpq

import drlexact as dx
from drlexact.exact.rationals import objects
from drlexact.model.intervals import Intervals, RewardIntervals
from drlexact.model.objective import Objective
from drlexact.model.view import row_view
from drlexact.questions.dead_ends import with_dead_ends

# An objective, and the rewards before the end, in the solver's sign.
QUESTIONS = [
    (Objective(), [0, 1, 2]),
    (Objective(), [0]),
    (Objective(), [1]),
    (Objective("until"), [0, -1, -2]),
    (Objective("until"), [0, 0, 1]),
    (Objective("until"), [-1, 0, 1]),
    (Objective("until", minimize=True), [0, 0, -1, -2]),
    (Objective("arrival"), [0, 0, 1, 2]),
]
WIDTHS = [mpq(1, 5), mpq(1, 5), mpq(1, 20), mpq(1, 1000), mpq(1, 10**15)]


@dataclass
class Row:
    """`ends` is `{next state: (lower, upper)}`, and `rewards` has the same shape."""

    state: int
    ends: dict
    rewards: dict

    def corners(self):
        found = []
        for order in permutations(self.ends):
            chances = {t: low for t, (low, _) in self.ends.items()}
            for t in order:
                chances[t] += min(1 - sum(chances.values()), self.ends[t][1] - chances[t])
            found += [chances] * (chances not in found)
        return found

    def mixture(self, rng):
        weighted = [(rng.randrange(1, 5), corner) for corner in self.corners()]
        total = sum(weight for weight, _ in weighted)
        return {
            t: sum(weight * corner[t] for weight, corner in weighted) / total for t in self.ends
        }


class RandomBox:
    """Multichain, often periodic, and with many ties, exact rows and lower ends of 0."""

    def __init__(self, seed, most_models=10**6):
        self.rng = rng = random.Random(seed)
        (self.objective, amounts), self.rows = QUESTIONS[seed % len(QUESTIONS)], []
        self.size, self.width = rng.randrange(3, 7), rng.choice(WIDTHS)
        for state in range(self.size):
            is_last = state == self.size - 1
            if state >= self.size - 2 and (
                rng.random() < 0.6 or (is_last and amounts != [0, 1, 2])
            ):
                reward = mpq(0 if self.objective.is_total else is_last)
                self.rows.append(Row(state, {state: (mpq(1),) * 2}, {state: (reward, reward)}))
                continue
            for _ in range(rng.choice([1, 2, 2, 3])):
                may_vary = 4 * prod(len(row.corners()) for row in self.rows) <= most_models
                self.rows.append(self._row(state, amounts, may_vary))

    def _row(self, state, amounts, may_vary):
        rng = self.rng
        weights = {
            t: rng.randrange(1, 4) for t in rng.sample(range(self.size), rng.choice([1, 2, 2, 3]))
        }
        centres = {t: mpq(weight, sum(weights.values())) for t, weight in weights.items()}
        reach, noise = (
            self.width * rng.choice([0, 1, 1, 3]) * may_vary,
            self.width * (rng.random() < 0.3),
        )
        ends = {t: (max(p - reach, mpq(0)), min(p + reach, mpq(1))) for t, p in centres.items()}
        rewards = {t: mpq(rng.choice(amounts)) for t in ends}
        if rng.random() < 0.7:
            rewards = dict.fromkeys(ends, mpq(rng.choice(amounts)))
        return Row(state, ends, {t: (r, r + noise * abs(r)) for t, r in rewards.items()})

    def model(self, chances, share):
        """With these distributions, and each reward the `share()` of the way to its upper end."""
        transitions, rewards = {}, {}
        for number, (row, own) in enumerate(zip(self.rows, chances)):
            transitions.setdefault(row.state, {})[number] = {t: p for t, p in own.items() if p}
            earned = {t: low + share() * (high - low) for t, (low, high) in row.rewards.items()}
            rewards.setdefault(row.state, {})[number] = {t: earned[t] for t in own if own[t]}
        view = replace(row_view(dx.MDP(transitions, rewards)), objective=self.objective)
        return with_dead_ends(view, np.arange(self.size) == self.size - 1)

    def corner_models(self, side):
        for chances in product(*(row.corners() for row in self.rows)):
            yield self.model(chances, lambda: int(side > 0))

    def random_model(self):
        """Each row is a corner, or lies inside."""
        chances = [self.rng.choice([row.mixture(self.rng), *row.corners()]) for row in self.rows]
        return self.model(chances, lambda: mpq(self.rng.randrange(3), 2))

    def random_policy(self):
        weights = np.array([self.rng.choice([0, 1, 2]) for _ in self.rows])
        owners = np.array([row.state for row in self.rows])
        weights += (np.bincount(owners, weights) == 0)[owners]
        totals = np.bincount(owners, weights).astype(int)[owners]
        return objects(map(mpq, weights.tolist(), totals.tolist()))

    def uncertain(self, origin):
        """A nominal model, with the intervals."""
        rows = self.rows
        nominal = self.model([row.mixture(self.rng) for row in rows], lambda: mpq(1, 2))
        ends = [objects(pair[k] for row in rows for pair in row.ends.values()) for k in (0, 1)]
        earned = [objects(row.rewards[t][k] for row in rows for t in row.ends) for k in (0, 1)]
        starts = np.cumsum([0, *(len(row.ends) for row in rows)])
        targets = np.array([t for row in rows for t in row.ends])
        rewards = RewardIntervals(*earned, by_entry=True)
        intervals = Intervals.between(starts, targets, ends, rewards, self.size)
        return replace(nominal, intervals=replace(intervals, origin=origin))


def with_intervals(mdp, reach, origin="given", unseen=None):
    """The model's rows, with each probability that is not 1 off by at most `reach(p)`."""
    view = row_view(mdp)
    chances = view.matrix.entries()
    reaches = objects(mpq(reach(p)) if p < 1 or unseen is not None else mpq(0) for p in chances)
    ends = np.maximum(chances - reaches, mpq(0)), np.minimum(chances + reaches, mpq(1))
    rewards = RewardIntervals(view.row_rewards, view.row_rewards)
    matrix = view.matrix
    intervals = Intervals.between(
        matrix.starts, matrix.columns, ends, rewards, matrix.width, unseen
    )
    return replace(view, intervals=replace(intervals, origin=origin))
