"""What formats that number their states cannot hold: names, the advisor, the objective.

DRN files keep this in a comment, and PRISM's explicit files in a JSON file beside them.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from drlexact.build.mappings import tabulate_grid
from drlexact.build.provenance import PROVENANCE_KEYS, provenance, restore
from drlexact.build.samples.stored import with_recorded_advisor
from drlexact.build.source import Source
from drlexact.errors import InputError, located, unknown
from drlexact.exact.rationals import Indices
from drlexact.inputs.documents import keyed, parse_json
from drlexact.inputs.names import name_list, name_of, named
from drlexact.model.conditions import INITIAL_LABEL
from drlexact.model.mdp import MDP, structure_views
from drlexact.model.rewards import UNNAMED
from drlexact.model.view import RowView, outline, row_view
from drlexact.results.result import plain

COMMENT_MARK = "drlexact:"
KEYS = (
    "states",
    "actions",
    "renamed",
    "labels",
    "advisor",
    "grid",
    "reward_names",
    *PROVENANCE_KEYS,
)
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_PRISM_KEYWORDS = frozenset(
    """A bool C clock const ctmc ctmdp double dtmc E endinit endinvariant endmodule endobservables
    endrewards endsystem F false filter formula func G global I init int invariant label lts max mdp
    min module nondeterministic observable observables of P Pmax Pmaxmax Pmaxmin Pmin Pminmax
    Pminmin pomdp popta prob probabilistic pta R rate rewards Rmax Rmaxmax Rmaxmin Rmin Rminmax
    Rminmin S stochastic system true U W X maxmax maxmin minmax minmin""".split()  # noqa: SIM905
)


class Export(NamedTuple):
    """A model's names as other tools accept them, and the metadata that restores the real ones."""

    row_actions: Sequence[str]
    labels: dict[str, Indices]  # without "init"
    metadata: dict[str, Any]
    rewards: dict[str, RowView]  # Each reward structure of a DRN file; for PRISM, the named ones.


def export_of(mdp: MDP, *, for_prism: bool) -> Export:
    """PRISM takes fewer names than Storm: no numbers, and none of its language's keywords."""
    view, structures = row_view(mdp) if for_prism else outline(mdp), structure_views(mdp)

    def is_accepted(name: str) -> bool:
        if _IDENTIFIER.fullmatch(name):
            return not (for_prism and name in _PRISM_KEYWORDS)
        return not for_prism and name.isascii() and name.isdecimal()

    metadata: dict[str, Any] = {"actions": mdp.actions, "advisor": mdp.advisor, "grid": mdp.grid}
    if any(state != str(number) for number, state in enumerate(mdp.states)):
        metadata["states"] = list(mdp.states)
    row_actions: Sequence[str] = view.row_actions
    if not all(map(is_accepted, mdp.actions)):
        metadata["renamed"] = True
        tokens = dict(zip(mdp.actions, _numbered_actions(mdp.actions)))
        row_actions = [tokens[action] for action in row_actions]

    def tokens_of(names: Collection[str], kind: str) -> dict[str, str]:
        """For each name, one that is accepted and that stands for it."""
        found = {}
        for number, name in enumerate(names):
            token = name if is_accepted(name) and name != INITIAL_LABEL else f"{kind}{number}"
            while token != name and token in names:
                token += "_"
            found[token] = name
        return found

    labels, rewards = view.vocabulary.labels, {"reward": view}
    if for_prism:
        rewards = structures
    elif structures:
        views = structures if view.refusal else {UNNAMED: view, **structures}
        metadata["reward_names"] = tokens_of(views, "reward")
        rewards = dict(zip(metadata["reward_names"], views.values()))
    names = tokens_of(labels, "label")
    metadata = {key: value for key, value in metadata.items() if value} | {"labels": names}
    metadata = with_recorded_advisor(metadata | provenance(view, structures), mdp)
    return Export(row_actions, dict(zip(names, labels.values())), plain(metadata), rewards)


def labels_by_state(labels: Mapping[str, Indices]) -> dict[int, list[str]]:
    """The labels of each state that has any."""
    by_state: dict[int, list[str]] = {}
    for label, states in labels.items():
        for state in states.tolist():
            by_state.setdefault(state, []).append(label)
    return by_state


def apply_comment(source: Source, comments: list[str]) -> None:
    """Apply the metadata among a file's comments, if there is any."""
    if comment := next((text for text in comments if text.startswith(COMMENT_MARK)), None):
        with located("the drlexact comment"):
            apply_metadata(source, keyed(parse_json(comment.removeprefix(COMMENT_MARK)), KEYS))


def apply_metadata(source: Source, metadata: Mapping[str, Any]) -> None:
    """Restore what `export_of` set aside."""
    table = source.table
    if "states" in metadata:
        states = name_list("state", metadata["states"])
        if len(states) != len(table.states):
            raise InputError(f"it names {len(states)} states, not {len(table.states)}")
        table.states = states
    if "actions" in metadata:
        table.actions = actions = name_list("action", metadata["actions"])
        tokens = _numbered_actions(actions) if metadata.get("renamed") else actions
        names = dict(zip(tokens, actions))
        if strangers := set(table.row_actions) - names.keys():
            raise unknown("action", min(strangers), names)
        table.row_actions = list(map(names.__getitem__, table.row_actions))
    _restore_labels(source, named("label", metadata.get("labels", {})))
    if "grid" in metadata:
        table.grid = tabulate_grid(metadata["grid"], set(table.states))
    if source.rewards and "reward_names" in metadata:
        real = named("reward structure", metadata["reward_names"])
        source.rewards = {str(real.get(token, token)): own for token, own in source.rewards.items()}
    restore(table, metadata)
    source.advisor = metadata.get("advisor")


def _restore_labels(source: Source, names: Mapping[str, Any]) -> None:
    found = dict(source.labels)
    if len(found.get(INITIAL_LABEL, ())) == 1:  # The model may have its own label of that name.
        source.table.initial = int(found.pop(INITIAL_LABEL)[0])
    source.table.labels = {name_of(name): found.pop(token, []) for token, name in names.items()}
    source.labels = {label: states for label, states in found.items() if len(states)}


def _numbered_actions(actions: Sequence[str]) -> list[str]:
    return [f"a{number}" for number in range(len(actions))]
