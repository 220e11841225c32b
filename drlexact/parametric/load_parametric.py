"""Opening a parametric model: a native file with `ranges`, or PRISM or JANI with open constants."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from drlexact import files, prism
from drlexact.build.parameters import RangesLike, read_ranges
from drlexact.build.parametric_model import ParametricMDP, Values, build_parametric
from drlexact.build.source import Options, Source
from drlexact.errors import InputError, Message, Option, located, unknown
from drlexact.files.dispatch import model_path, read_advisor_choices
from drlexact.files.registry import DRN, NATIVE, format_of
from drlexact.inputs.documents import read_document
from drlexact.inputs.names import Name
from drlexact.inputs.streams import FilePath, note_input, require_file_name
from drlexact.model.conditions import Condition
from drlexact.model.history import History
from drlexact.model.objective import Within
from drlexact.model.policy import PolicyLike
from drlexact.prism.properties.explicit import with_properties

_KINDS = (
    "a native file with `ranges`, a PRISM or JANI file with an open real constant, "
    "or a DRN file with parameters"
)


def load_parametric(
    model: FilePath,
    *,
    ranges: RangesLike | None = None,
    constants: Values | None = None,
    advisor: FilePath | PolicyLike | None = None,
    reward: str | None = None,
    goal: Condition | None = None,
    reach: Condition | None = None,
    avoid: Condition | None = None,
    until: Condition | None = None,
    minimize: bool = False,
    within: Within | None = None,
    property: str | int | None = None,
    properties: FilePath | None = None,
    initial: Name | None = None,
    normalize: bool = False,
    literal: bool = False,
) -> ParametricMDP:
    """Read a model whose numbers depend on parameters.

    Args:
        model: A native file with `ranges`, a PRISM or JANI file with open real constants, or a
            DRN file with parameters.
        ranges: Open intervals, as `{"p": (0, "1/2")}` or `"p=0:1/2"`, in place of the file's own.
            A parameter of PRISM, JANI or DRN has the range from 0 to 1 unless it is given one.
        constants: Values for the parameters and constants that are not to vary.
        advisor: A file, or anything that `Policy` takes. Its probabilities may be expressions.
        reward, goal, reach, avoid, until, minimize, within, property, properties: As for `load`.
        initial, normalize, literal: As for `load`.

    Returns:
        The model.

    >>> load_parametric("example:frozen_lake_slip")
    <ParametricMDP: 16 states, 0 < p < 1>
    """
    require_file_name(model)
    options = Options.among(locals())
    with located(model):
        if os.fspath(model).startswith("gym:"):
            raise InputError(f"this model has no parameter; expected {_KINDS}")
        note_input(path := model_path(model))
        found = format_of(path, "read_model")
        if "constants" not in found.options:
            raise InputError(f"this format has no parameters; expected {_KINDS}")
        readers = {NATIVE.read_model: _native, DRN.read_model: _drn}
        read = readers.get(found.read_model, _with_open_constants)
        loaded = read(path, History(os.fspath(model)), options, ranges)
    if not isinstance(advisor, str | os.PathLike):
        return loaded if advisor is None else loaded.with_advisor(advisor)
    with located(advisor):
        choices = read_advisor_choices(advisor, loaded._outline)
        return loaded._advised(choices, History(os.fspath(advisor)))


def _native(
    path: Path, history: History, options: Options, ranges: RangesLike | None
) -> ParametricMDP:
    document = read_document(path)
    if files.native.is_class(document):
        raise InputError(f"a class has no parameters; expected {_KINDS}")
    source, own = files.native.read_with_ranges(document)
    if own is None and ranges is None:
        raise InputError(f"this model has no parameter; expected {_KINDS}")
    declared = read_ranges(ranges if own is None else own)  # type: ignore[arg-type]
    return _family(replace(source, history=history), path, options, _overridden(declared, ranges))


def _drn(
    path: Path, history: History, options: Options, ranges: RangesLike | None
) -> ParametricMDP:
    source, names = files.drn.read_with_parameters(path)
    if not names:
        raise InputError(f"this model has no parameter; expected {_KINDS}")
    chosen = _unit_ranges(source, names, ranges)
    return _family(replace(source, history=history), path, options, chosen)


def _family(source: Source, path: Path, options: Options, ranges: RangesLike) -> ParametricMDP:
    """The model of a file that holds expressions, with the `constants` fixed."""
    if options.property is not None:
        source = with_properties(source, path, options)
    family = build_parametric(source, replace(options, constants=None), ranges)
    return family.fixing(options.constants)


def _with_open_constants(
    path: Path, history: History, options: Options, ranges: RangesLike | None
) -> ParametricMDP:
    import sympy

    if not (names := prism.open_constants(path, options)):
        raise InputError(f"this model has no constant left open; expected {_KINDS}")
    source = prism.read_open(path, options, {name: sympy.Symbol(name) for name in names})
    chosen = _unit_ranges(source, names, ranges)
    return build_parametric(replace(source, history=history), options, chosen)


def _unit_ranges(source: Source, names: list[str], ranges: RangesLike | None) -> dict[Any, Any]:
    """A parameter that is given no range lies between 0 and 1, with a note."""
    if assumed := [name for name in names if ranges is None or name not in read_ranges(ranges)]:
        bounds = ", ".join(f"0 < {name} < 1" for name in assumed)
        source.table.notes.append(Message(f"assumed {bounds}; ", Option("ranges"), " sets another"))
    return _overridden(dict.fromkeys(names, (0, 1)), ranges)


def _overridden(declared: Mapping[str, Any], ranges: RangesLike | None) -> dict[Any, Any]:
    """The declared ranges, with those that are given in their place, under the user's own keys."""
    if ranges is None:
        return dict(declared)
    given = read_ranges(ranges)
    for name in given:
        if name not in declared:
            with located(Option("ranges")):
                raise unknown("parameter", name, declared)
    keys = {str(key): key for key in ranges} if isinstance(ranges, Mapping) else {}
    return {keys.get(name, name): given.get(name, ends) for name, ends in declared.items()}
