"""A model as a DRN file of exact fractions, with each action's expected reward."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from drlexact.files.metadata import COMMENT_MARK, export_of, labels_by_state
from drlexact.model.mdp import MDP
from drlexact.model.view import row_view


def model_files(mdp: MDP, path: Path) -> dict[Path, Iterable[str]]:
    """The lines of the file."""
    return {path: _lines(mdp)}


def _lines(mdp: MDP) -> Iterator[str]:
    view, export = row_view(mdp), export_of(mdp, for_prism=False)
    matrix, rewards = view.matrix, view.objective.signed(view.row_rewards)
    labels = labels_by_state(export.labels)
    labels.setdefault(view.start, []).insert(0, "init")
    yield f"// {COMMENT_MARK} {json.dumps(export.metadata)}\n@type: MDP\n@value_type: rational\n"
    yield "@parameters\n\n@reward_models\nreward\n"
    yield f"@nr_states\n{len(view.states)}\n@nr_choices\n{len(matrix)}\n@model\n"
    targets, chances, bounds = matrix.columns.tolist(), matrix.entries(), matrix.starts.tolist()
    for state in range(len(view.states)):
        yield " ".join([f"state {state} [0]", *labels.get(state, ())]) + "\n"
        for row in view.rows_of(state):
            yield f"\taction {export.row_actions[row]} [{rewards[row]}]\n"
            for entry in range(bounds[row], bounds[row + 1]):
                yield f"\t\t{targets[entry]} : {chances[entry]}\n"
