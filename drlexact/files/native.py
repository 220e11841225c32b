"""The native JSON and YAML files: models, policies and hypothesis classes."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from drlexact import build
from drlexact.build.listing import WrittenRows
from drlexact.build.mappings import mapping_source
from drlexact.build.provenance import PROVENANCE_KEYS, provenance, restore
from drlexact.build.samples.stored import with_recorded_advisor
from drlexact.build.source import ClassSource, Options, Source
from drlexact.errors import InputError, described, located
from drlexact.exact.rationals import exact_text
from drlexact.inputs.documents import (
    document_text,
    keyed,
    parse_document,
    read_document,
    require_version,
    with_entry,
)
from drlexact.inputs.names import name_of, named, require_distinct
from drlexact.inputs.streams import read_text
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP, structure_views
from drlexact.model.memory import MixedPolicy
from drlexact.model.policy import Policy, PolicyLike
from drlexact.model.timetable import CLOCKS, Timetable
from drlexact.model.view import RowView, outline
from drlexact.results.result import plain

VERSION = 1
_ABOUT = ("version", "$schema", "description")
# In a class, some keys stand at the top, some in each hypothesis, and some in either place.
_SHARED = ("states", "actions", "initial", "grid")
_EITHER = ("absorbing", "rewards", "reward_structures", "labels", *PROVENANCE_KEYS)
_OWN = ("transitions", "advisor")


def read(path: Path, options: Options) -> Source | ClassSource:
    """The model or the class in a native file."""
    document = read_document(path)
    if not is_class(document):
        return read_model(document, options)
    options.refuse("constants")
    return read_class(document)


def is_class(document: object) -> bool:
    """Whether a native document holds a class, and not one model."""
    return isinstance(document, dict) and "hypotheses" in (key.strip().lower() for key in document)


def read_model(document: object, options: Options | None = None) -> Source:
    """The model in a document. A parametric one gets its values from `options.constants`."""
    source, ranges = read_with_ranges(document)
    options = options or Options()
    if ranges is not None:
        return build.parameters.with_values(source, build.parameters.read_ranges(ranges), options)
    options.refuse("constants")
    return source


def read_with_ranges(document: object) -> tuple[Source, Any]:
    """The model with its numbers as written, and its `ranges` if it is parametric."""
    entries = keyed(document, (*_ABOUT, *_SHARED, *_EITHER, *_OWN, "ranges"), ["transitions"])
    require_version(entries, VERSION)
    return _source(entries), entries.get("ranges")


def read_class(document: object) -> ClassSource:
    """The class in a document."""
    shared = keyed(
        document, (*_ABOUT, *_SHARED, *_EITHER, "hypotheses", "parameters"), ["hypotheses"]
    )
    require_version(shared, VERSION)
    if not isinstance(shared["hypotheses"], list):
        raise InputError(f"hypotheses: expected a list, found {described(shared['hypotheses'])}")
    names, sources, prior = [], [], []
    for number, hypothesis in enumerate(shared["hypotheses"], 1):
        with located(f"hypothesis {number}"):
            own = keyed(hypothesis, ("name", "prior", *_OWN, *_EITHER), ["name", "transitions"])
            names.append(name_of(own["name"]))
        with located("hypothesis", names[-1]):
            sources.append(_source(shared | own))
        prior.append(own.get("prior"))
    require_distinct("hypothesis", names)
    with located("parameters"):
        parameters = keyed(
            shared.get("parameters", {}), ("gamma", "eta", "episode_length", "epsilon")
        )
    if any(chance is not None for chance in prior):
        parameters["prior"] = dict(zip(names, prior))
    return ClassSource(dict(zip(names, sources)), parameters)


def read_advisor(path: Path, mdp: MDP) -> PolicyLike:
    """A bare mapping by state, a list, a timetable, or the `advisor` entry of any native file."""
    document = read_document(path)
    if isinstance(document, list):
        return document
    for key, value in named("state", document).items():
        is_state = key in outline(mdp).state_index and "version" not in document
        if key.lower() == "advisor" and not is_state:
            require_version(document, VERSION)
            return value
        if key.lower() in CLOCKS and not is_state:
            require_version(document, VERSION)
            return Timetable(value, CLOCKS[key.lower()])
    return document


def _source(entries: dict[str, Any]) -> Source:
    source = mapping_source(entries)
    restore(source.table, entries)
    return source


def model_document(mdp: MDP) -> dict[str, Any]:
    """The data in a model's file."""
    return {"version": VERSION, **_entries(mdp)}


def _entries(mdp: MDP) -> dict[str, Any]:
    """The model for its question, and beside it all its reward structures if it has several."""
    view, structures = outline(mdp), structure_views(mdp)
    entries = with_recorded_advisor(describe(mdp) | provenance(view, structures), mdp)
    if view.refusal:
        del entries["rewards"]
    if structures:
        entries["reward_structures"] = {
            name: _rewards_by_name(own, WrittenRows(own)) for name, own in structures.items()
        }
    return entries


def describe(mdp: MDP) -> dict[str, Any]:
    """The arguments that build `mdp` again, without its provenance, in the user's sign."""
    view = outline(mdp)
    states, written = mdp.states, WrittenRows(view)
    targets = [states[column] for column in written.targets.tolist()]
    chances, bounds = written.chances().tolist(), written.starts.tolist()
    transitions: dict[str, dict[str, Any]] = {state: {} for state in states}
    for row, (owner, action) in enumerate(zip(view.row_states.tolist(), view.row_actions)):
        span = slice(bounds[row], bounds[row + 1])
        outcomes = dict(zip(targets[span], chances[span]))
        transitions[states[owner]][action] = outcomes if len(outcomes) > 1 else targets[span][0]
    return {
        "states": list(states),
        "actions": _common_order(mdp),
        "initial": mdp.initial,
        "rewards": _rewards_by_name(view, written),
        "transitions": transitions,
        **({"grid": [[name or "" for name in row] for row in mdp.grid]} if mdp.grid else {}),
        **({"labels": dict(mdp.labels)} if mdp.labels else {}),
        **({"advisor": dict(mdp.advisor)} if mdp.advisor else {}),
    }


def _rewards_by_name(view: RowView, written: WrittenRows) -> dict[str, Any]:
    """The rewards in the user's sign: by state, by action or by next state, as they need."""
    states, bounds, amounts = view.states, written.starts.tolist(), written.entry_rewards().tolist()
    rewards: dict[str, Any] = {state: {} for state in states}
    for row, (owner, action) in enumerate(zip(view.row_states.tolist(), view.row_actions)):
        span = slice(bounds[row], bounds[row + 1])
        earned = amounts[span.start]
        if amounts[span].count(earned) < span.stop - span.start:
            targets = map(states.__getitem__, written.targets[span].tolist())
            earned = dict(zip(targets, amounts[span]))
        rewards[states[owner]][action] = earned
    for state, by_action in rewards.items():
        first, *others = by_action.values()
        if not isinstance(first, dict) and all(earned == first for earned in others):
            rewards[state] = first
    return {state: earned for state, earned in rewards.items() if earned != 0}


def _common_order(mdp: MDP) -> list[str]:
    """An order of all actions that agrees with each state's own, if there is one."""
    view = outline(mdp)
    rank = {action: position for position, action in enumerate(mdp.actions)}
    rows = np.flatnonzero(view.row_states[1:] == view.row_states[:-1]).tolist()
    pairs = dict.fromkeys((view.row_actions[row], view.row_actions[row + 1]) for row in rows)
    if all(rank[before] < rank[after] for before, after in pairs):
        return list(mdp.actions)
    sorter = TopologicalSorter[str](dict.fromkeys(mdp.actions, ()))
    for before, after in pairs:
        sorter.add(after, before)
    try:
        return list(sorter.static_order())
    except CycleError:
        return list(mdp.actions)


def model_files(mdp: MDP, path: Path) -> dict[Path, Iterable[str]]:
    """The text of a model's file."""
    return {path: [document_text(model_document(mdp), path)]}


def advisor_text(choices: Mapping[str, Mapping[str, Fraction]], path: Path) -> str:
    """The text of an advisor's file."""
    return document_text({"version": VERSION, "advisor": choices}, path)


def timetable_text(timetable: Timetable, path: Path) -> str:
    """The text of a timetable's file. A certain choice is just the action."""
    entries = {
        exact_text(left): {
            state: next(iter(choice)) if len(choice) == 1 else choice
            for state, choice in choices.items()
        }
        for left, choices in timetable.entries.items()
    }
    return document_text({"version": VERSION, str(timetable.clock): entries}, path)


def text_with_advisor(path: Path, choices: Mapping[str, Mapping[str, Fraction]]) -> str:
    """The text of the model's file at `path`, with only its advisor replaced."""
    text, rows = read_text(path), plain(choices)
    before = parse_document(text, path)
    changed = with_entry(text, "advisor", rows)
    expected = {k: rows if k.strip().lower() == "advisor" else v for k, v in before.items()}
    if parse_document(changed, path) != expected:
        raise InputError("its advisor cannot be replaced alone; write to another file")
    return changed


def class_text(hypotheses: HypothesisClass, path: Path) -> str:
    """The text of a class's file. What all hypotheses agree on is written once."""
    models = {name: _entries(mdp) for name, mdp in hypotheses.items()}
    first = next(iter(models.values()))
    shared = {
        key: value
        for key, value in first.items()
        if key in _SHARED or (key in _EITHER and all(m.get(key) == value for m in models.values()))
    }
    prior = hypotheses.prior or {}
    entries = [
        {"name": name}
        | ({"prior": prior[name]} if prior else {})
        | {key: value for key, value in model.items() if key not in (*shared, *_SHARED)}
        for name, model in models.items()
    ]
    parameters = {k: v for k, v in asdict(hypotheses.parameters).items() if v is not None}
    document = {"version": VERSION, **shared, "parameters": parameters, "hypotheses": entries}
    return document_text(document, path)


def mixture_document(policy: MixedPolicy) -> dict[str, Any]:
    return {"version": VERSION, **policy.to_json()}


def is_mixture(document: object) -> bool:
    """A state may be called `mixture` too, but its choice is no list of mappings."""
    parts = document.get("mixture") if isinstance(document, dict) else None
    return isinstance(parts, list) and (not parts or any(isinstance(part, dict) for part in parts))


def read_mixture(document: Any, mdp: MDP, **reading: bool) -> MixedPolicy:
    """The policy in a document. The keywords are those of `Policy`."""
    entries, parts = keyed(document, ("version", "description", "mixture", "remember")), []
    require_version(entries, VERSION)
    for number, part in enumerate(entries["mixture"], 1):
        with located(f"part {number}"):
            if not isinstance(part, dict):
                raise InputError(f"expected a probability and a policy, found {described(part)}")
            own = keyed(part, ("probability", "policy", "after"), ("probability", "policy"))
            policies = [
                Policy(mdp, own[key], **reading) for key in ("policy", "after") if key in own
            ]
        parts.append((own["probability"], *policies))
    return MixedPolicy(mdp, parts, entries.get("remember"))
