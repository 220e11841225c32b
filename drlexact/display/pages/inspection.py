"""What the page's script shows of a chosen state, as compact data by state, row and entry."""

from typing import Any

import numpy as np

from drlexact.display.pages.cells import fraction_text, is_named_by_changes
from drlexact.display.sketch import KIND_LABELS, KINDS, row_kinds
from drlexact.errors import printable
from drlexact.exact.matrix import Matrix
from drlexact.exact.rationals import Indices, Mask, Rationals, distinct, filled
from drlexact.graph.paths import Routes
from drlexact.model.mdp import MDP
from drlexact.model.view import RowView, row_view
from drlexact.planning.phrases import loss_unit
from drlexact.solver.solution import solve
from drlexact.solver.verdicts import row_verdicts

MAX_STATES, MAX_PAIRS = 50_000, 200_000
_TARGETS_SHOWN = 12
_MAX_TRANSITIONS = 500_000  # With more, the page does not say where each action leads.
_MAX_DIGITS = 4_000_000  # Of all the long fractions together. The shortest are kept.


def can_inspect(view: RowView) -> bool:
    return len(view.states) <= MAX_STATES and len(view.matrix) <= MAX_PAIRS


def inspection(mdp: MDP) -> dict[str, Any]:
    """A number is given as its position in `numbers`, which holds each different one once."""
    view, matrix = row_view(mdp), row_view(mdp).matrix
    solution, signed = solve(view), view.objective.signed
    columns = {"values": signed(solution.state_gains), "actionValues": signed(solution.row_gains)}
    columns["losses"] = solution.row_losses
    infinite = {}
    if view.objective.is_total and not view.objective.deadline:
        # A total is the bias where the gain is 0. Elsewhere the sign of the gain makes it infinite.
        infinite = {key: columns[key] for key in ("values", "actionValues")}
        rows = np.flatnonzero(solution.row_gains == 0)
        columns |= {"values": signed(solution.biases), "actionValues": filled(len(matrix))}
        columns["actionValues"][rows] = signed(solution.action_terms(rows, 1))
    # The columns by row that the panel lists under each action, with their titles.
    figures = {"losses": f"loss{loss_unit(view)}", "actionValues": view.objective.answer_noun}
    if mdp.advisor:
        columns["advice"], figures["advice"] = mdp.advisor.row_chances, "advisor's probability"
    moves = {}
    if len((likeliest := _likeliest_entries(matrix)).columns) <= _MAX_TRANSITIONS:
        columns["chances"] = likeliest.entries()
        moves = {
            "firstEntries": likeliest.starts.tolist(),
            "targets": likeliest.columns.tolist(),
            "targetCounts": np.diff(matrix.starts).tolist(),
        }
    numbers, codes = _in_order_of_use(np.concatenate(list(columns.values())))
    ends = np.cumsum([len(column) for column in columns.values()])
    coded = dict(zip(columns, np.split(codes, ends)))
    for key, gains in infinite.items():
        coded[key][gains > 0], coded[key][gains < 0] = len(numbers), len(numbers) + 1
    positions = {action: position for position, action in enumerate(view.actions)}
    return {
        "noun": view.objective.answer_noun,
        "figures": list(figures.items()),
        "namesByChanges": is_named_by_changes(mdp.initial),
        "states": list(map(printable, view.states)),
        "actions": list(map(printable, view.actions)),
        "start": int(view.start),
        "firstRows": view.first_rows.tolist(),
        "rowActions": list(map(positions.__getitem__, view.row_actions)),
        "kinds": row_kinds(view).tolist(),
        "kindNames": [[kind, KIND_LABELS[kind]] for kind in KINDS],
        "numbers": [*_texts(numbers), ["inf"], ["-inf"]],
        "routes": _routes(mdp, positions),
        **moves,
        **{key: column.tolist() for key, column in coded.items()},
    }


def _in_order_of_use(values: Rationals) -> tuple[Rationals, Indices]:
    """As `distinct`, whose own order depends on memory addresses and so varies from run to run."""
    _, firsts, codes = np.unique(distinct(values)[1], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return values[firsts[order]], np.argsort(order)[codes]


def _likeliest_entries(matrix: Matrix) -> Matrix:
    """The few next states of each row that the page names."""
    order = np.lexsort((-matrix.floats.data, matrix.rows))
    is_kept = np.empty(len(order), dtype=bool)
    is_kept[order] = np.arange(len(order)) - matrix.starts[matrix.rows] < _TARGETS_SHOWN
    return matrix.where(is_kept)


def _texts(numbers: Rationals) -> list[list[str]]:
    """For each number its short text; and if that is rounded, the fraction while there is room."""
    texts = [[fraction_text(number)] for number in numbers]
    sizes = {
        position: number.numerator.num_digits() + number.denominator.num_digits()
        for position, number in enumerate(numbers)
        if texts[position][0].startswith("≈")
    }
    room = _MAX_DIGITS
    for position in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[position]) < 0:
            break
        texts[position].append(str(numbers[position]))
    return texts


def _routes(mdp: MDP, action_positions: dict[str, int]) -> list[dict[str, Any]]:
    """For each kind of witness path, the last move of the path to each state."""
    view = row_view(mdp)
    allowed: list[tuple[str, str, Mask | None]] = [
        ("safe", "without a trap", ~row_verdicts(view).traps),
        ("any", "by any actions", None),
    ]
    if mdp.advisor:
        allowed.append(("advisor", "by the advisor", mdp.advisor.row_chances != 0))
    routes = []
    for key, label, rows in allowed:
        moves = list(map(Routes(view, view.start, rows).to_json().get, view.states))
        sources = [view.state_index[move["state"]] if move else -1 for move in moves]
        actions = [action_positions[move["action"]] if move else -1 for move in moves]
        routes.append({"key": key, "label": label, "sources": sources, "actions": actions})
    return routes
