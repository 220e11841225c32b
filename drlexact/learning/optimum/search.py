"""Encloses the least regret of a belief process, expanding it where that can change the answer."""

from fractions import Fraction

import numpy as np
from gmpy2 import mpq
from scipy.sparse import csr_array

from drlexact.exact.enclosure import Enclosure
from drlexact.exact.matrix import Matrix, owners_of, starts_of
from drlexact.exact.rationals import Floats, Indices, Integers, objects, to_fraction
from drlexact.learning.chain.bellman import CostProcess, Side, float_values, safety_margin
from drlexact.learning.chain.float_system import FloatSystem
from drlexact.learning.chain.work import BATCH, INTEGER, Budget
from drlexact.learning.optimum.belief_process import BeliefProcess
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.progress import announce
from drlexact.solver.solution import solve

_WHOLE_NODES = 600  # A process that ends within this many nodes is solved exactly.
_DIRECT_NODES = 3000  # Up to here policy iteration is quick, and beyond it values are iterated.
_SWEEPS = 300
_GROWTH = 0.25  # of the expanded nodes, in each stage
_WAVES, _NODES_AT_ONCE = 16, 5000
_LEAST_FLOW = 1e-100
_PROOF_SHARE = 0.25  # the part of the budget that is kept for the proof
_PREFERENCE = 4  # how strongly the search prefers choices that look best


def least_regret(process: BeliefProcess, width: mpq, work: Budget) -> Enclosure:
    """The least regret from node 0, in parts of the reward span.

    The process is left with the choices that attain the upper end.
    """
    if not process.upper[0]:
        return Enclosure.exactly(Fraction(0))
    stop, aim = work.limit * (1 - _PROOF_SHARE), 0.9 * float(min(width, 1))
    _expand(process, np.ones(1), _WHOLE_NODES, work, stop)
    if not process.is_open().any():
        return Enclosure.exactly(to_fraction(_exact_regret(process)))
    snapshot, proved_at = _Snapshot(process, np.zeros(0), np.zeros(0), work), 0
    while True:
        snapshot.improve(aim)
        announce(f"{len(process):,} beliefs and states, and a width of about {snapshot.width:.2g}")
        is_over = snapshot.width <= aim or work.spent >= stop
        is_last = is_over or not (flows := snapshot.flows(aim)).any()
        if is_last or len(process) >= 2 * proved_at:
            lower, upper = snapshot.proved()
            if is_last:
                return Enclosure(*(Fraction(end[0], process.unit) for end in (lower, upper)))
            process.adopt(lower, upper)
            proved_at = len(process)
        _expand(process, flows, int(_GROWTH * process.is_expanded.all().sum()) + 1, work, stop)
        snapshot = _Snapshot(process, snapshot.lower, snapshot.upper, work)


def _expand(process: BeliefProcess, flows: Floats, count: int, work: Budget, stop: float) -> None:
    """Expand up to `count` open leaves, first those where flow times width is greatest.

    The flow into an expanded leaf is shared equally among its choices, and goes on to new leaves.
    """
    wave = count // _WAVES + 1
    while count and work.spent < stop:
        widths = np.maximum(process.float_upper.all() - process.float_lower.all(), _LEAST_FLOW)
        priorities = flows * widths * process.is_open()
        if not len(leaves := np.flatnonzero(priorities)):
            return
        # Leaves are expanded in waves, so that the new leaves can compete with the old.
        size = min(wave, count, len(leaves), len(process), _NODES_AT_ONCE)
        choices = process.expand(leaves[np.argpartition(-priorities[leaves], size - 1)[:size]])
        per_choice = flows[choices.nodes] / np.bincount(choices.nodes)[choices.nodes]
        onward = np.repeat(per_choice, choices.lengths) * choices.chances * float(process.gamma)
        flows = np.pad(flows, (0, len(process) - len(flows)))
        flows += np.bincount(choices.targets, np.maximum(onward, _LEAST_FLOW), len(flows))
        count -= size
        work.add(4 * len(flows))


def _exact_regret(process: BeliefProcess) -> mpq:
    """By the ordinary solver, for a process in which every leaf has no regret to come."""
    choices, costs = process.choices(), process.exact_costs()
    matrix, leaves = choices.matrix(len(process)).tidied(), process.is_expanded.all() == 0
    transitions: dict[int, dict[int, dict[int, object]]] = {}
    rewards: dict[int, dict[int, object]] = {}
    for choice, (node, kind) in enumerate(zip(choices.nodes.tolist(), choices.kinds.tolist())):
        row = {target: to_fraction(chance) for target, chance in matrix.row(choice).items()}
        transitions.setdefault(node, {})[kind] = dict(row)
        rewards.setdefault(node, {})[kind] = to_fraction(-costs[choice])
    view = row_view(MDP(transitions, rewards, 0, absorbing=np.flatnonzero(leaves).tolist()))
    solution = solve(view).discounted(process.gamma)
    # Delegating is a node's last choice, so it is taken only where it is better than all others.
    pairs = zip(choices.nodes.tolist(), choices.kinds.tolist())
    optimal = np.flatnonzero(solution.optimal_rows[[view.row_of(*pair) for pair in pairs]])
    nodes, firsts = np.unique(choices.nodes[optimal], return_index=True)
    process.best_choice[nodes] = optimal[firsts]
    return -solution.state_values[view.start] / (1 - process.gamma)


class _Snapshot:
    """The process as it stands, with values in floats from below and from above.

    Each node's first choice is to stop, at the cost of its upper bound. For the lower values, a
    leaf stops at its lower bound.
    """

    def __init__(self, process: BeliefProcess, lower: Floats, upper: Floats, work: Budget) -> None:
        self._process, self._work, size = process, work, len(process)
        self._choices = choices = process.choices()
        owners = np.concatenate((np.arange(size), choices.nodes))
        self._order = np.argsort(owners, kind="stable")
        self._firsts = starts_of(np.bincount(owners))
        starts = starts_of(np.concatenate((np.zeros(size, dtype=np.int64), choices.lengths)))
        chances = csr_array((choices.chances, choices.targets, starts), (len(owners), size))
        self._moves = chances[self._order]
        self._floors, stops = process.float_lower.all(), process.float_upper.all()
        self._is_leaf = process.is_expanded.all() == 0
        self._costs = {
            side: np.concatenate((own, choices.float_costs))[self._order]
            for side, own in ((-1, np.where(self._is_leaf, self._floors, stops)), (1, stops))
        }
        self.lower = np.pad(lower, (0, size - len(lower)))
        self.upper = np.pad(upper, (0, size - len(upper)), constant_values=2)

    @property
    def width(self) -> float:
        return float(self.upper[0] - self.lower[0])

    def improve(self, aim: float) -> None:
        self.lower, self.upper = self._values(self.lower, -1, aim), self._values(self.upper, 1, aim)

    def _values(self, values: Floats, side: Side, aim: float) -> Floats:
        gamma, entries = self._process.gamma, self._moves.nnz + self._moves.shape[0]
        bias = 1 + safety_margin(gamma, side)
        costs = self._costs[side] * bias
        values = np.minimum(values, costs[self._firsts[:-1]])
        if len(values) <= _DIRECT_NODES:
            rewards = -self._costs[side]
            for better in float_values(self._moves, self._firsts, rewards, gamma, side, -values):
                values = -better
                self._work.add(BATCH + INTEGER * entries)
            return values
        # These values start on their side of the true ones, and every sweep keeps them there.
        floors, moves = self._floors * bias, self._moves * (float(gamma) * bias)
        for _ in range(_SWEEPS):
            stepped = np.maximum(
                np.minimum.reduceat(costs + moves @ values, self._firsts[:-1]), floors
            )
            change, values = np.abs(stepped - values).max(), stepped
            self._work.add(entries)
            if change <= max(aim, self.width) / 100 or self._work.left <= 0:
                break
        return values

    def flows(self, aim: float) -> Floats:
        """The discounted flow into each open leaf, if choices are made by how good they may be."""
        owners, moves = owners_of(self._firsts), self._moves * float(self._process.gamma)
        scores = self._costs[-1] + moves @ self.lower
        best = np.minimum.reduceat(scores, self._firsts[:-1])
        # A choice counts for less as its lower value nears the node's upper one.
        promise = 1 - (scores - best[owners]) / np.maximum(self.upper - best, _LEAST_FLOW)[owners]
        weights = np.maximum(promise, 0) ** _PREFERENCE * (np.diff(moves.indptr) > 0)
        weights /= np.maximum(np.add.reduceat(weights, self._firsts[:-1]), _LEAST_FLOW)[owners]
        mixture = csr_array((weights, np.arange(len(weights)), self._firsts))
        chain = (mixture @ moves).T * (1 - 1e-9)
        start = np.arange(len(best)) == 0
        flows = FloatSystem(chain, self._work).solve(start * 1.0, aim / 100)
        self._work.add(BATCH + INTEGER * moves.nnz)
        return np.maximum(flows, _LEAST_FLOW) * self._process.is_open()

    def proved(self) -> tuple[Integers, Integers]:
        """Bounds on the least regret of every node, times the unit.

        Where a choice lowers a node's upper bound, the process is told of it.
        """
        process, choices, size = self._process, self._choices, len(self._process)
        lengths = np.concatenate((np.zeros(size, dtype=np.int64), choices.lengths))
        scales = np.concatenate((np.ones(size, dtype=object), choices.scales))
        matrix = Matrix(starts_of(lengths), choices.targets, choices.weights, scales, size)
        matrix = matrix.take(self._order)
        floors = objects(process.lower)
        stops = objects(process.upper)
        self._work.add(2 * INTEGER * (len(choices.targets) + len(scales)))

        def bound(own: Integers, guess: Floats, side: Side) -> tuple[Integers, Indices]:
            costs = np.concatenate((own, choices.costs))[self._order]
            with_stops = CostProcess(matrix, self._firsts, costs, process.gamma)
            return with_stops.bound(guess, side, floors)

        lower, _ = bound(np.where(self._is_leaf, floors, stops), self.lower, -1)
        upper, rows = bound(stops, self.upper, 1)
        improved = np.flatnonzero(upper < stops)
        process.best_choice[improved] = self._order[rows[improved]] - size
        return np.minimum(lower, stops), np.minimum(upper, stops)
