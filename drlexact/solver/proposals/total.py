"""A policy proposed in machine floats, for the total reward until a run stops.

Without a discount, ties in the total stay ties, and no rounds are spent on breaking them. Nothing
here is trusted: exact policy iteration checks the proposal and finishes from any start. So
overflow and underflow in extreme models are ignored.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.linear.inverses import Unstable
from drlexact.exact.matrix import compressed, gather, owners_of, starts_of
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import Floats, Indices, Mask
from drlexact.graph.components import end_components
from drlexact.graph.layers import layers
from drlexact.model.view import RowView
from drlexact.progress import announce
from drlexact.solver.proposals.policy_iteration import LONGEST_RUN, FloatProcess
from drlexact.solver.stopping import final_states

_ROUNDS = 40  # Past this, exact iteration has faster ways to improve a long chain of states.


@np.errstate(all="ignore")
def propose_ending(view: RowView) -> Indices | None:
    """For a reduced stopping problem, a policy that is likely to have the optimal gain."""
    if len(view.matrix) == view.matrix.width:
        return np.arange(len(view.matrix))
    is_stop, (levels, codes) = final_states(view), view.reward_levels
    if is_stop.all():
        return view.first_rows[:-1]
    outcomes = Pooled(levels, codes[view.first_rows[:-1]])
    running = outcomes.codes[is_stop.argmin()]
    # Measured from the worst outcome, small chances of winning keep their digits. Measured from
    # the best, small chances of losing do.
    ends = [Pooled(levels - level, outcomes.codes).proportions() for level in levels[[0, -1]]]
    problem = _Problem(view, is_stop, np.zeros(len(view.matrix)))
    if problem.layers:
        return problem.by_induction(ends, repeating=True)
    policy = view.first_rows[:-1].copy()
    if running == len(levels) - 1:  # Running on is best, so it is taken wherever it is sure.
        bad_ends = np.flatnonzero(is_stop & (outcomes.codes != running))
        if (doomed := layers(view.matrix, view.row_states, bad_ends)) is None:
            return None
        is_doomed = np.zeros(len(policy), dtype=bool)
        is_doomed[np.concatenate(doomed)] = True
        policy = view.first_best_rows(-(view.matrix.floats @ is_doomed))
        problem = _Problem(view, is_stop | ~is_doomed, problem.rewards)
        return problem.by_iteration(problem.heading(problem.is_stop, policy), ends)
    targets = is_stop & (outcomes.codes > running)
    return problem.by_iteration(problem.heading(targets, policy), ends)


@np.errstate(all="ignore")
def propose_total(view: RowView) -> Indices | None:
    """For a model whose runs should end, a policy that is likely to have the optimal total.
    Gives None if it may be best not to end, which this method cannot weigh."""
    if len(view.matrix) == view.matrix.width:
        return np.arange(len(view.matrix))
    rewards, is_end = Pooled(*view.reward_levels).proportions(), final_states(view)
    can_end = Digraph.of(view.matrix, view.row_states).reversed().reachable(np.flatnonzero(is_end))
    if _has_endless_choice(view, can_end) or _can_linger(view, can_end & ~is_end):
        return None
    problem = _Problem(view, is_end | ~can_end, rewards)
    # A run that goes on earning for ever outweighs any total.
    ends = [view.per_state(np.maximum, rewards) * LONGEST_RUN]
    if problem.layers:
        return problem.by_induction(ends, repeating=False)
    return problem.by_iteration(problem.heading(problem.is_stop, view.first_rows[:-1]), ends)


def _has_endless_choice(view: RowView, can_end: Mask) -> bool:
    """Whether the states that cannot end have a choice, and differ in their rewards."""
    codes = view.reward_levels[1][~can_end[view.row_states]]
    return len(codes) > (~can_end).sum() and codes.min() < codes.max()


def _can_linger(view: RowView, is_running: Mask) -> bool:
    """Whether, in a model with costs, a run seems able to stay among these states at no cost."""
    levels, codes = view.reward_levels
    if levels[0] >= 0:
        return False
    is_free = (levels >= 0)[codes] & is_running[view.row_states]
    rows = np.flatnonzero(is_free)
    return len(end_components(view.matrix, view.row_states, rows, is_free, roughly=True)[0]) > 0


@np.errstate(all="ignore")
def improve_total(view: RowView, policy: Indices, is_stop: Mask, rewards: Floats) -> Indices | None:
    """Improve a policy that surely stops, for these `rewards` by row. −∞ forbids a row."""
    problem, ends = _Problem(view, is_stop, rewards), [np.zeros(len(policy))]
    if problem.layers:
        return np.where(is_stop, policy, problem.by_induction(ends, repeating=False))
    return problem.by_iteration(policy, ends)


class _Problem:
    """Maximise the `rewards` of the rows taken, plus the value of the stop that is reached.

    The values of the stops are given by state as `ends`, in one or more equivalent scales. Each
    state decides in the scale in which floats resolve its choice.
    """

    def __init__(self, view: RowView, is_stop: Mask, rewards: Floats) -> None:
        self._view, self.is_stop, matrix = view, is_stop, view.matrix
        # A row is taken until the state changes, so that a self-loop counts as no cycle.
        moves = matrix.columns != view.row_states[matrix.rows]
        self._matrix = onward = matrix.where(moves & ~is_stop[view.row_states][matrix.rows])
        chances = onward.floats.data
        leaving = np.bincount(onward.rows, chances, len(onward))
        self._is_loop = leaving == 0
        leaving[self._is_loop] = 1
        self._chances = chances / leaving[onward.rows]
        self._moves = compressed(self._chances, onward.columns, onward.starts, onward.width)
        self._process = FloatProcess(self._moves, view.first_rows)
        self.rewards = np.where(self._is_loop, -np.inf, rewards / leaving)
        self._graph = Digraph.of(onward, view.row_states)

    @cached_property
    def layers(self) -> list[Indices]:
        """The states in layers that lead only to earlier ones; none if there is a cycle."""
        graph, count = self._graph, len(self._graph.sources)
        if graph.components.max() + 1 < graph.size:
            return []
        edges = replace(self._matrix, starts=np.arange(count + 1))
        is_root = np.ones(graph.size, dtype=bool)
        is_root[graph.sources] = False
        return layers(edges, graph.sources, np.flatnonzero(is_root)) or []

    def by_induction(self, ends: list[Floats], *, repeating: bool) -> Indices:
        """Backward induction. With `repeating`, a row that only stays has its state's end value."""
        view, order = self._view, np.concatenate(self.layers)
        rows, first_rows = gather(view.first_rows, order)
        entries, starts = gather(self._matrix.starts, rows)
        columns, chances = self._matrix.columns[entries], self._chances[entries]
        bounds = starts_of(np.array([len(layer) for layer in self.layers]))
        spans = list(
            zip(bounds.tolist(), first_rows[bounds].tolist(), starts[first_rows[bounds]].tolist())
        )
        entry_rows, owners = owners_of(starts), view.row_states[rows]
        policies: list[Indices] = []
        for end in ends:
            rewards = np.where(self._is_loop & repeating, end[view.row_states], self.rewards)
            values, ordered = end.copy(), rewards[rows]
            values[order[bounds[1] :]] = -np.inf
            for (_, row, entry), (_, last_row, last_entry) in pairwise(spans[1:]):
                flows = chances[entry:last_entry] * values[columns[entry:last_entry]]
                scores = ordered[row:last_row].copy()
                np.add.at(scores, entry_rows[entry:last_entry] - row, flows)
                np.maximum.at(values, owners[row:last_row], scores)
            scores = np.nan_to_num(rewards + self._moves @ values, nan=-np.inf)
            best = view.first_best_rows(scores)
            if policies:
                is_better = self._process.exceeds(scores[best], scores[policies[-1]])
                best = np.where(is_better, best, policies[-1])
            policies.append(best)
        return policies[-1]

    def heading(self, is_target: Mask, default: Indices) -> Indices:
        """A policy that moves nearer to a target, with the row that is likeliest to do so."""
        graph, view = self._graph, self._view
        order = graph.reversed().breadth_first(np.flatnonzero(is_target))
        places = np.full(graph.size, graph.size)
        places[order] = np.arange(len(order))
        is_nearer = places[graph.targets] < places[graph.sources]
        progress = np.bincount(self._matrix.rows, self._chances * is_nearer, len(self._matrix))
        best = view.first_best_rows(progress)
        return np.where(progress[best] > 0, best, default)

    def by_iteration(self, policy: Indices, ends: list[Floats]) -> Indices | None:
        """Policy iteration from a policy that surely stops; None if floats cannot evaluate one."""
        owners = self._view.row_states
        with suppress(Unstable):
            for end in ends:
                rewards = np.where(self.is_stop[owners], end[owners], self.rewards)
                rounds = islice(self._process.iterate(rewards, policy), _ROUNDS)
                for number, (better, _) in enumerate(rounds, 1):
                    announce(f"proposing a policy in floats: round {number}")
                    policy = better
            return policy
        return None
