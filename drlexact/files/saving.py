"""Writing models, classes and advisors exactly, by the ending of the file's name."""

import os
from collections.abc import Mapping
from pathlib import Path

from drlexact.errors import InputError, located, wrong_kind
from drlexact.files import native
from drlexact.files.advisors import ActionTable, Advice
from drlexact.files.native import mixture_document
from drlexact.files.registry import NATIVE, find_format, format_of
from drlexact.files.replacing import (
    replacing,
    require_absent,
    write_document,
    write_text,
)
from drlexact.inputs.streams import FilePath, inputs_protected, require_file_name
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.memory import MixedPolicy
from drlexact.model.policy import Policy
from drlexact.model.timetable import Timetable, timetable_in


def save(
    thing: MDP | HypothesisClass | Policy | MixedPolicy | ActionTable | Mapping[str, object],
    path: FilePath,
    *,
    force: bool = False,
) -> None:
    """Write a file whole, or not at all. The ending of its name decides the format.

    Args:
        thing: A model (.json, .yaml, .drn, .tra, .csv, .tsv); an advisor, or the policy or the sets
            of actions that `analyze` gives (.json, .yaml, .csv, .tsv, .npy); or a class, a
            `MixedPolicy`, a certificate or other plain data (.json, .yaml). A set becomes a uniform
            choice. Under a deadline, a policy or sets are written with their timetable.
        path: Where to write. An earlier file of the same kind is replaced.
        force: Also replace a read-only file, a file of another kind, and files beside a .tra.

    >>> import tempfile, drlexact as dx
    >>> doors = dx.load("example:two_doors")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dx.save(doors, f"{folder}/doors.drn")
    ...     dx.load(f"{folder}/doors.drn") == doors
    True
    """
    require_file_name(path)
    if isinstance(thing, MDP):
        _save_model(thing, Path(path), force)
    elif isinstance(thing, HypothesisClass):
        _save_class(thing, Path(path), force)
    elif timetable := timetable_in(thing):
        _save_timetable(timetable, Path(path), force)
    elif isinstance(thing, Policy):
        _save_advisor(Advice(thing, thing.actions), Path(path), force)
    elif isinstance(thing, MixedPolicy):
        if find_format(path, "write_advisor") is not NATIVE:
            raise InputError(f"{path}: this policy is not stationary, so it needs .json or .yaml")
        write_document(path, mixture_document(thing), force=force)
    elif isinstance(thing, ActionTable):
        _save_advisor(Advice(thing.as_advice(), thing.actions), Path(path), force)
    elif isinstance(thing, dict):
        if not os.fspath(path).lower().endswith(NATIVE.suffixes):
            raise InputError(f"{path}: the name must end in one of {', '.join(NATIVE.suffixes)}")
        write_document(path, thing, force=force)
    else:
        raise InputError(
            f"a {type(thing).__name__} cannot be saved; for a result, save its to_json()"
        )


def update_advisor(advisor: Policy, path: FilePath, *, force: bool = False) -> None:
    """Replace the advisor in a model's native file. Its other lines and comments stay.

    Args:
        advisor: A policy for that model, such as the one that `repair` gives.
        path: A .json or .yaml file with a model that has an advisor.
        force: Also change a read-only file.

    >>> import tempfile, drlexact as dx
    >>> doors = dx.load("example:two_doors")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dx.save(doors, path := f"{folder}/doors.yaml")
    ...     dx.update_advisor(dx.Policy(doors, {"s1": "b", "s2": "a"}), path)
    ...     dx.load(path).advisor["s1"]
    {'b': Fraction(1, 1)}
    """
    if not isinstance(advisor, Policy):
        raise wrong_kind("a policy", advisor)
    with located(path):
        if find_format(path, "write_model") is not NATIVE:
            raise InputError("only a .json or .yaml model is changed in place; name another file")
        text = native.text_with_advisor(Path(path), advisor)
    with inputs_protected():  # A new record of inputs, because this one is meant to change.
        write_text(path, "model", text, force=force)


def _save_model(mdp: MDP, path: Path, force: bool) -> None:
    with located(path):
        if timetable_in(mdp.advisor):
            raise InputError("a model's file holds no advisor that follows a clock; save it apart")
        format = format_of(path, "write_model")
        assert format.write_model
        beside = format.write_model(mdp, path)
    text = beside.pop(path)
    with inputs_protected():  # This look at the files does not make them inputs of the command.
        may_replace = force or format.is_own(path)
    if not may_replace:
        require_absent(beside, path)
    write_text(path, "model", text, force=force, beside=beside)


def _save_class(hypotheses: HypothesisClass, path: Path, force: bool) -> None:
    with located(path):
        write = format_of(path, "write_class").write_class
    assert write
    write_text(path, "class", write(hypotheses, path), force=force)


def _save_timetable(timetable: Timetable, path: Path, force: bool) -> None:
    with located(path):
        if timetable.clock is None:
            raise InputError("make this timetable a `Policy` of its model, and save that")
        write = format_of(path, "write_timetable").write_timetable
    assert write
    write_text(path, "advisor", write(timetable, path), force=force)


def _save_advisor(advice: Advice, path: Path, force: bool) -> None:
    with located(path):
        write = format_of(path, "write_advisor").write_advisor
        assert write
        content = write(advice, path)
    if isinstance(content, bytes):
        with replacing(path, "advisor", force=force, binary=True) as file:
            file.write(content)
    else:
        write_text(path, "advisor", content, force=force)
