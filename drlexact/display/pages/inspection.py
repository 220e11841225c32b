"""What the page's script shows of a chosen state, as compact data by state, row and entry."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from drlexact.display import possible
from drlexact.display.kinds import KINDS, kind_labels, row_kinds
from drlexact.display.pages.cells import is_named_by_changes
from drlexact.display.pages.numbers import pooled
from drlexact.errors import printable
from drlexact.exact.matrix import Matrix
from drlexact.exact.pooled import Pooled
from drlexact.exact.rationals import ZERO, Mask, Rationals, filled, objects
from drlexact.graph.paths import Routes
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.figures import Ends, best_answers, nominal_title
from drlexact.planning.phrases import loss_unit
from drlexact.safety.dead_ends import dead_ends
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import bounds, row_verdicts, sure_entries

MAX_STATES, MAX_PAIRS = 50_000, 200_000
_TARGETS_SHOWN = 12
_MAX_TRANSITIONS = 500_000  # With more, the page does not say where each action leads.


def can_inspect(view: RowView) -> bool:
    return len(view.states) <= MAX_STATES and len(view.matrix) <= MAX_PAIRS


def inspection(mdp: MDP) -> dict[str, Any]:
    """A number, or a pair of bounds, is given as its position in `numbers`."""
    view = row_view(mdp)
    figures = list(_row_figures(mdp))
    columns = {"values": _state_values(view)} | {key: ends for key, _, ends in figures}
    moves, listed = {}, possible.listed_moves(view)
    if len((likeliest := _likeliest_entries(listed)).columns) <= _MAX_TRANSITIONS:
        columns |= {"chances": possible.chance_ends(view, likeliest)} | _evidence(view, likeliest)
        moves = {
            "firstEntries": likeliest.starts.tolist(),
            "targets": likeliest.columns.tolist(),
            "targetCounts": np.diff(listed.starts).tolist(),
        }
    positions = {action: position for position, action in enumerate(view.actions)}
    labels = kind_labels(view)
    return {
        "noun": view.objective.with_event(view.objective.answer_noun),
        "scope": possible.scope(view),
        "figures": [(key, title) for key, title, _ in figures],
        "namesByChanges": is_named_by_changes(mdp.initial),
        "states": list(map(printable, view.states)),
        "actions": list(map(printable, view.actions)),
        "start": int(view.start),
        "deadEnds": np.flatnonzero(dead_ends(view) & ~view.absorbing_states).tolist(),
        "unknownStates": view.row_states[view.unknown_rows].tolist(),
        "firstRows": view.first_rows.tolist(),
        "rowActions": list(map(positions.__getitem__, view.row_actions)),
        "kinds": row_kinds(view).tolist(),
        "kindNames": [[kind, labels[kind]] for kind in KINDS],
        "routes": _routes(mdp, positions),
        **moves,
        **pooled(columns),
    }


def _has_endless_total(view: RowView) -> bool:
    return view.objective.is_total and not view.objective.deadline


def _totals(gains: Rationals, biases: Rationals) -> Rationals:
    """A total is the bias where the gain is 0. Elsewhere the sign of the gain makes it infinite."""
    return np.select([gains > 0, gains < 0], [math.inf, -math.inf], biases)


def _state_values(view: RowView) -> Ends:
    if view.is_uncertain:
        return possible.signed_ends(view, best_answers(view).ends())
    gains = solve(view).state_gains
    values = _totals(gains, solve(view).biases) if _has_endless_total(view) else gains
    return possible.signed_ends(view, possible.ends_of(view, values))


def _row_figures(mdp: MDP) -> Iterator[tuple[str, str, Ends]]:
    """The key, title and ends of each figure that the panel lists under an action."""
    view = row_view(mdp)
    solution, noun = solve(view), view.objective.answer_noun
    losses = (
        bounds(view).losses if view.is_uncertain else possible.ends_of(view, solution.row_losses)
    )
    least, most = (np.where(row_verdicts(view).safe, ZERO, end) for end in losses)
    yield "losses", f"loss{loss_unit(view)}", (least, most)
    if _has_endless_total(view):
        rows, biases = np.flatnonzero(solution.row_gains == 0), filled(len(view.matrix))
        biases[rows] = solution.action_terms(rows, 1)
        noun, values = nominal_title(view, noun), (_totals(solution.row_gains, biases),) * 2
    elif view.is_uncertain:
        values = bounds(view).row_gains
    else:
        values = possible.ends_of(view, solution.row_gains)
    yield "actionValues", noun, possible.signed_ends(view, values)
    if view.intervals and view.intervals.rewards.is_wide.any():
        nothing = Pooled.constant(len(view.states))
        least, most = (
            bounds(view).expectations(nothing, side, earning=True).expanded() for side in (-1, 1)
        )
        title = f"{'cost' if view.objective.minimize else 'reward'} of the step"
        yield "rewards", title, possible.signed_ends(view, (least, most))
    if mdp.advisor:
        yield "advice", "advisor's probability", mdp.advisor.row_ends


def _evidence(view: RowView, moves: Matrix) -> dict[str, Ends]:
    """For samples: the records of each row and of each move, and the chance of any other move."""
    if (own := view.intervals) is None or own.trials is None:
        return {}
    records = filled(len(view.matrix), ZERO) + own.trials.astype(object)
    counts = possible.entries_at(view.matrix, moves) * records[moves.rows]
    unseen = filled(len(records)), objects(own.unseen_chances())
    return {"records": (records, records), "counts": (counts, counts), "unseen": unseen}


def _likeliest_entries(matrix: Matrix) -> Matrix:
    """The few next states of each row that the page names."""
    order = np.lexsort((-matrix.floats.data, matrix.rows))
    is_kept = np.empty(len(order), dtype=bool)
    is_kept[order] = np.arange(len(order)) - matrix.starts[matrix.rows] < _TARGETS_SHOWN
    return matrix.where(is_kept)


def _routes(mdp: MDP, action_positions: dict[str, int]) -> list[dict[str, Any]]:
    """For each kind of witness path, the last move of a path that every possible model has."""
    view = row_view(mdp)
    allowed: list[tuple[str, str, Mask | None]] = [
        ("safe", "without a trap", row_verdicts(view).safe),
        ("any", "by any actions", None),
    ]
    if view.objective.deadline:
        del allowed[0]  # What is a trap changes along the way, and so may the advisor.
    elif mdp.advisor:
        allowed.append(("advisor", "by the advisor", mdp.advisor.surely_taken))
    routes = []
    for key, label, rows in allowed:
        last_moves = Routes(view, view.start, rows, sure_entries(view)).to_json()
        moves = list(map(last_moves.get, view.states))
        sources = [view.state_index[move["state"]] if move else -1 for move in moves]
        actions = [action_positions[move["action"]] if move else -1 for move in moves]
        routes.append({"key": key, "label": label, "sources": sources, "actions": actions})
    return routes
