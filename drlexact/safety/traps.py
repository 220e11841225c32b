"""Traps: actions that lose gain, and states that are worse than the start."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from gmpy2 import mpq

from drlexact.exact.digraph import Digraph
from drlexact.exact.enclosure import Enclosure, reported
from drlexact.exact.rationals import Indices, Mask
from drlexact.graph.paths import Path, Routes
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.analysis import analyze
from drlexact.planning.by_state import marked_actions, marked_values
from drlexact.planning.figures import best_answers, best_gains, measured_gains, row_losses
from drlexact.planning.phrases import measured_noun, optimum_phrase, undecided_lines, with_caveat
from drlexact.planning.scope import ModelResult
from drlexact.results.columns import ByState
from drlexact.results.rendering import ROWS_SHOWN, ResultTable
from drlexact.results.result import Value, fractions_of, plain, texts_of
from drlexact.results.wording import cell, counted
from drlexact.safety.dead_ends import (
    dead_ends,
    draws_the_start,
    nominally_worse,
    worse_than_their_starts,
)
from drlexact.safety.losses import min_loss_lines, read_min_loss
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import (
    RowVerdicts,
    possible_moves,
    possibly_reached,
    row_verdicts,
    sure_entries,
    worse_states,
)

if TYPE_CHECKING:
    import networkx

TrapStateKind = Literal["unlucky", "avoidable", "undecided"]


@dataclass(frozen=True, repr=False, eq=False)
class Traps(ModelResult):
    """The traps of a model. Each part is computed on first use.

    On uncertain numbers, all that is listed holds in every possible model. Gains and losses are
    those of the nominal model, and have bounds beside them.

    Attributes:
        mdp: The model.
        start: The state with which trap states are compared.
        min_loss: Only losses above this count.
    """

    mdp: MDP
    start: str
    min_loss: Fraction

    @property
    def start_gain(self) -> Fraction:
        """V⁰ of the start, in the user's sign."""
        return best_gains(self._view).nominal(self._start)

    @property
    def start_gain_bounds(self) -> Enclosure:
        """V⁰ of the start over all possible models."""
        return best_gains(self._view).bounds(self._start)

    @cached_property
    def trap_actions(self) -> ByState[Mapping[str, Fraction]]:
        """The loss V⁰(s) − Q⁰(s, a) of each action that has one, whether s is reachable or not.

        If a run must arrive and could miss the goal at no cost, the loss is in the probability of
        never arriving."""
        losses = fractions_of(solve(self._view).row_losses)
        return marked_values(self._view, self._verdicts.traps, losses)

    @cached_property
    def loss_bounds(self) -> ByState[Mapping[str, Enclosure]]:
        """The loss of each trap action and each undecided one, over all possible models."""
        return marked_values(self._view, ~self._verdicts.safe, row_losses(self._view).bounds)

    @cached_property
    def undecided(self) -> ByState[list[str]]:
        """The actions that are proved neither safe nor traps."""
        return marked_actions(self._view, self._verdicts.undecided)

    @cached_property
    def trap_states(self) -> ByState[TrapStateKind]:
        """The reachable states that are worse than the start: `"unlucky"` if a path without trap
        actions leads there, `"avoidable"` if none does, and `"undecided"` if neither is proved."""
        return self._by_trap_state(self._kind)

    @cached_property
    def undecided_states(self) -> list[str]:
        """The trap states of the nominal model that are not proved to be so in every one."""
        view = self._view
        if not view.is_uncertain:
            return []
        is_open = _worse_states(view, self._start, self.min_loss, nominal=True)
        is_open &= Routes(view, self._start).reached
        is_open[self._trap_states] = False
        return [view.states[state] for state in np.flatnonzero(is_open).tolist()]

    @cached_property
    def dead_ends(self) -> list[str]:
        """The states from which the goal cannot be reached, or the bad states cannot be avoided.
        Those that nothing reaches are left out."""
        is_listed = dead_ends(self._view) & possibly_reached(self._view, self._start)
        return [self._view.states[state] for state in np.flatnonzero(is_listed).tolist()]

    @cached_property
    def witnesses(self) -> ByState[Path]:
        """A shortest path to each trap state; for an unlucky one, among those without traps."""
        return self._by_trap_state(lambda state: self._routes_to(state).to(state))

    @cached_property
    def irreversible(self) -> ByState[Mapping[str, list[str]]]:
        """`{state: {action: the next states from which no path leads back}}`."""
        states, matrix, is_one_way = self._view.states, self._view.matrix, self._one_way_entries

        def targets(row: int) -> list[str]:
            span = slice(matrix.starts[row], matrix.starts[row + 1])
            return [states[target] for target in matrix.columns[span][is_one_way[span]]]

        return marked_values(self._view, self._one_way_rows, targets)

    def graph(self) -> "networkx.MultiDiGraph":
        """A node per state, with `gain` and `trap` (its kind, or None); and an edge per
        transition, keyed by action, with `probability`, `loss` and `irreversible`. The loss is 0
        unless the action is in `trap_actions`."""
        import networkx

        view, gain = self._view, analyze(self.mdp).gain
        graph = networkx.MultiDiGraph(start=self.start)
        for state in view.states:
            graph.add_node(state, gain=gain[state], trap=self.trap_states.get(state))
        loss, chance = fractions_of(solve(view).row_losses), fractions_of(view.matrix.entries())
        for entry, (row, target) in enumerate(zip(view.matrix.rows, view.matrix.columns)):
            graph.add_edge(
                view.states[view.row_states[row]],
                view.states[target],
                key=view.row_actions[row],
                probability=chance(entry),
                loss=loss(row) if self._verdicts.traps[row] else Fraction(0),
                irreversible=bool(self._one_way_entries[entry]),
            )
        return graph

    @property
    def _view(self) -> RowView:
        return row_view(self.mdp)

    @property
    def _start(self) -> int:
        return self._view.index_of(self.start)

    @cached_property
    def _verdicts(self) -> RowVerdicts:
        return row_verdicts(self._view, mpq(self.min_loss))

    @cached_property
    def _one_way_entries(self) -> Mask:
        view, components = self._view, possible_moves(self._view)[1].components
        sources, targets = view.row_states[view.matrix.rows], view.matrix.columns
        return sure_entries(view) & (components[sources] != components[targets])

    @cached_property
    def _one_way_rows(self) -> Mask:
        return ~self._view.matrix.where(self._one_way_entries).is_empty

    @cached_property
    def _reversible_rows(self) -> Mask:
        """Each move that they may make can be undone in every possible model."""
        view, (rows, moves) = self._view, possible_moves(self._view)
        sure = Digraph.of(view.matrix.where(sure_entries(view)), view.row_states)
        components = replace(sure, size=moves.size).components
        leaving = rows[(components[moves.sources] != components[moves.targets]) & (rows >= 0)]
        return np.bincount(leaving, minlength=len(view.matrix)) == 0

    def _irreversibility(self, row: int) -> str:
        if self._one_way_rows[row]:
            return "yes"
        return "undecided" if self._view.is_uncertain and not self._reversible_rows[row] else "no"

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self._view, self._start, entries=sure_entries(self._view))

    @cached_property
    def _safe_routes(self) -> Routes:
        return Routes(self._view, self._start, self._verdicts.safe, sure_entries(self._view))

    @cached_property
    def _may_be_unlucky(self) -> Mask:
        return possibly_reached(self._view, self._start, ~self._verdicts.traps)

    def _kind(self, state: int) -> TrapStateKind:
        if self._safe_routes.reached[state]:
            return "unlucky"
        return "undecided" if self._may_be_unlucky[state] else "avoidable"

    def _routes_to(self, state: int) -> Routes:
        return self._safe_routes if self._safe_routes.reached[state] else self._routes

    @cached_property
    def _trap_states(self) -> Indices:
        is_worse = _worse_states(self._view, self._start, self.min_loss)
        return np.flatnonzero(is_worse & self._routes.reached)

    def _by_trap_state(self, make: Callable[[int], Value]) -> ByState[Value]:
        view = self._view
        positions = {view.states[state]: state for state in self._trap_states.tolist()}
        return ByState(positions, make, view.states, view.actions)

    def _json(self) -> dict[str, Any]:
        losses, kinds = texts_of(solve(self._view).row_losses), dict(self.trap_states)
        data = {
            "start": self.start,
            "start_gain": plain(self.start_gain),
            "min_loss": plain(self.min_loss),
            "trap_actions": plain(marked_values(self._view, self._verdicts.traps, losses)),
            "undecided": dict(self.undecided),
            "trap_states": kinds,
            "dead_ends": self.dead_ends,
            "last_moves": {
                "avoidable": self._routes.to_json(),
                "unlucky": self._safe_routes.to_json(),
            }
            | ({"undecided": self._routes.to_json()} if "undecided" in kinds.values() else {}),
            "irreversible": plain(self.irreversible),
        } | ({"loss_in": "miss_probability"} if solve(self._view).judges_arrival else {})
        return data | self._bounds_json("start_gain_bounds", "loss_bounds", "undecided_states")

    def _summary(self) -> list[str]:
        view = self._view
        unlucky = int(self._safe_routes.reached[self._trap_states].sum())
        headline = (
            f"{optimum_phrase(view.objective, best_answers(view).shown(self._start))} "
            f"from {cell(self.start)}; {counted(int(self._verdicts.traps.sum()), 'trap action')} "
            f"and {counted(len(self._trap_states), 'trap state')} ({unlucky:,} unlucky)."
        )
        one_way = counted(int(self._one_way_rows.sum()), "action")
        return [
            with_caveat(view, headline),
            *min_loss_lines(self.min_loss),
            *undecided_lines(int(self._verdicts.undecided.sum())),
            *self._undecided_state_lines(),
            *self._dead_end_lines(),
            f"{one_way} can make a move that cannot be undone.",
        ]

    def _undecided_state_lines(self) -> list[str]:
        if not self.undecided_states:
            return []
        return [f"Trap states of the nominal model, not proved: {cell(self.undecided_states)}."]

    def _dead_end_lines(self) -> Iterator[str]:
        view = self._view
        if draws_the_start(view, self._start):
            start = "recorded start" if view.is_sampled else "start"
            yield f"A trap state is worse than every {start} that leads to it."
        # Where a run has ended, that no policy helps is no news.
        if live := [s for s in self.dead_ends if not view.absorbing_states[view.index_of(s)]]:
            yield f"Dead ends, where a run goes on but must fail: {cell(live)}."

    def tables(self) -> list[ResultTable]:
        view, trap_rows = self._view, np.flatnonzero(self._verdicts.traps)
        open_rows = np.flatnonzero(self._verdicts.undecided)

        def actions() -> Iterable[tuple[object, ...]]:
            for row, loss in zip(trap_rows.tolist(), _losses_on_demand(view, trap_rows)):
                state = view.states[view.row_states[row]]
                yield state, view.row_actions[row], loss, self._irreversibility(row)

        def undecided() -> Iterable[tuple[object, ...]]:
            for row in open_rows.tolist():
                state = view.states[view.row_states[row]]
                yield state, view.row_actions[row], row_losses(view).shown(row)

        def states() -> Iterable[tuple[object, ...]]:
            gain = measured_gains(view).shown
            for index, (state, kind) in zip(self._trap_states.tolist(), self.trap_states.items()):
                yield state, kind, gain(index), self._routes_to(index).outline(index)

        by_action = ("state", "trap action", "loss", "irreversible")
        by_state = ("trap state", "kind", measured_noun(view), "shortest path")
        return [
            ResultTable("Trap actions", by_action, actions, len(trap_rows)),
            ResultTable("Trap states", by_state, states, len(self._trap_states)),
            ResultTable(
                "Undecided actions",
                ("state", "undecided action", "loss"),
                undecided,
                len(open_rows),
            ),
        ]


def _worse_states(view: RowView, start: int, min_loss: Fraction, *, nominal: bool = False) -> Mask:
    if draws_the_start(view, start):
        return worse_than_their_starts(view, start, mpq(min_loss), nominal=nominal)
    if nominal:
        return nominally_worse(view, start, mpq(min_loss))
    return worse_states(view, start, mpq(min_loss))


def _losses_on_demand(view: RowView, rows: Indices) -> Iterator[object]:
    """Exact losses can be long, so those past the first printed rows are computed on access."""
    if view.is_uncertain:
        yield from map(row_losses(view).shown, rows.tolist())
        return
    solution, shown = solve(view), rows[:ROWS_SHOWN]
    yield from map(reported, solution.losses_of(shown))
    yield from map(fractions_of(solution.row_losses), rows[ROWS_SHOWN:].tolist())


def traps(mdp: MDP, start: Name | None = None, *, min_loss: Number = 0) -> Traps:
    """Classify the traps of a model.

    A trap action has a loss V⁰(s) − Q⁰(s, a) above 0: after it, the best gain is lower for good. A
    trap state can be reached from the start, and has a worse gain than the start. If the start is
    drawn from a distribution, it has a worse gain than every first state that leads to it.

    Args:
        mdp: The model.
        start: The state with which trap states are compared; by default, the initial state.
        min_loss: Count an action or a state only if it loses more than this.

    Returns:
        The `Traps`.

    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> traps(doors).trap_actions["s"]["b"], traps(doors).trap_states["pit"]
    (Fraction(1, 1), 'avoidable')
    """
    view = row_view(mdp)
    origin = view.start if start is None else view.index_of(start)
    return Traps(mdp, view.states[origin], read_min_loss(min_loss))
