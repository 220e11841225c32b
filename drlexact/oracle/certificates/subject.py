"""The model that a certificate is about, in the checker's own terms."""

from itertools import compress
from math import gcd
from typing import Any

from drlexact.build.provenance import provenance
from drlexact.errors import Option, located
from drlexact.files.native import describe
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view
from drlexact.oracle import checker
from drlexact.questions.dead_ends import arrived_states
from drlexact.results.result import plain
from drlexact.solver.solution import paying_rows


def checkers_model(mdp: MDP) -> checker.Model:
    """What the checker would read from the file that `convert` writes, without that detour."""
    view = row_view(mdp)
    states, matrix = list(view.states), view.matrix
    targets = list(map(states.__getitem__, matrix.columns.tolist()))
    all_weights, bounds = list(map(int, matrix.weights.tolist())), matrix.starts.tolist()
    pays = paying_rows(view).tolist()
    rows: dict[str, dict[str, checker.Action]] = {state: {} for state in states}
    for row, (owner, action, reward, scale) in enumerate(
        zip(view.row_states.tolist(), view.row_actions, view.row_rewards, matrix.scales.tolist())
    ):
        span = slice(bounds[row], bounds[row + 1])
        common = gcd(*(weights := all_weights[span]))
        weights = weights if common == 1 else [weight // common for weight in weights]
        rows[states[owner]][action] = checker.Action(
            (int(reward.numerator), int(reward.denominator)),
            dict(zip(targets[span], weights)),
            int(scale) // common,
            pays[row],
        )
    goal = set(compress(states, arrived_states(view))) if view.objective.must_arrive else None
    added = mdp.labels.get(checker.ADDED_START_LABEL, ())
    with located("a certificate needs the model as JSON"):
        document = plain(describe(mdp) | provenance(view)) if view.is_uncertain else None
    return checker.Model(rows, mdp.initial, objective_of(mdp), mdp.advisor, goal, added, document)


def objective_of(mdp: MDP) -> dict[str, Any]:
    objective = row_view(mdp).objective
    parts = {"kind": objective.kind, "sense": "minimize" if objective.minimize else "maximize"}
    return {**parts, "within": int(objective.deadline.allowance)} if objective.deadline else parts


def is_rounded(mdp: MDP) -> bool:
    """Whether some number of the model may have been rounded, or was not taken as written."""
    intervals = row_view(mdp).intervals
    return (intervals is not None and intervals.origin == "rounding") or any(
        Option("literal") in getattr(note, "parts", ()) for note in mdp.notes
    )
