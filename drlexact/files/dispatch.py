"""From a model's name and the reading options, through its format's reader, to the model."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drlexact import build, files
from drlexact.build.source import ClassSource, Options, Source
from drlexact.errors import InputError, Option, listed, located, quoted, unknown, wrong_kind
from drlexact.files.registry import LOG, SPECIFIC_OPTIONS, TABLE, find_format, format_of
from drlexact.inputs.frames import header_and_rows, is_frame, with_index_columns
from drlexact.inputs.streams import FilePath, note_input
from drlexact.model.history import History
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.policy import Policy, PolicyLike, traced_to
from drlexact.model.view import outline

if TYPE_CHECKING:
    from pandas import DataFrame

    from drlexact.model.memory import MixedPolicy

EXAMPLES = Path(__file__).parent.parent / "examples"


def open_model(
    model: "FilePath | DataFrame", options: Options, advisor: FilePath | PolicyLike | None = None
) -> MDP:
    """As `open_any`, where a class is an error."""
    loaded = open_any(model, options, advisor)
    if isinstance(loaded, HypothesisClass):
        raise _not_one_model(model, loaded)
    return loaded


def open_source(model: "FilePath | DataFrame", options: Options) -> Source:
    """One model as its reader finds it."""
    if isinstance(found := _read(model, options), ClassSource):
        raise _not_one_model(model, found.sources)
    return found


def _not_one_model(model: object, names: Iterable[str]) -> InputError:
    choose = (Option("hypothesis"), f" with one of {listed(names)}")
    return InputError(f"{place_of(model)}: this is a class; give ", *choose)


def open_any(
    model: "FilePath | DataFrame", options: Options, advisor: FilePath | PolicyLike | None = None
) -> MDP | HypothesisClass:
    """What `load_any` gives for these options."""
    advisor_file = advisor if isinstance(advisor, str | os.PathLike) else None
    # The option `columns` describes the model if that is a table, and otherwise the advisor.
    for_model = options
    if advisor_file is not None and _is_table(advisor_file) and not _is_table(model):
        for_model = replace(options, columns=None)
    else:
        options = replace(options, columns=None)
    with located(place_of(model)):
        loaded = _read(model, for_model).build(for_model)
    if advisor is None:
        return loaded
    if not isinstance(loaded, MDP):
        raise InputError(f"{model}: an advisor fits one model; give ", Option("hypothesis"))
    if isinstance(advisor, str | os.PathLike):
        advisor = open_advisor(advisor, loaded, options)
    return loaded.with_advisor(advisor, literal=options.literal, normalize=options.normalize)


def open_advisor(path: FilePath, mdp: MDP, options: Options) -> Policy:
    """What `load_advisor` gives for these options."""
    policy = open_policy(path, mdp, options)
    with located(path):
        return Policy.of(mdp, policy)  # type: ignore[arg-type]  # It refuses a mixed one.


def open_policy(path: FilePath, mdp: MDP, options: Options) -> "Policy | MixedPolicy":
    """What `load_policy` gives for these options."""
    rules = {"literal": options.literal, "normalize": options.normalize}
    with located(path):
        choices = read_advisor_choices(path, mdp, options)
        if files.native.is_mixture(choices):
            return files.native.read_mixture(choices, mdp, **rules)
        if options.constants:
            choices = build.parameters.instantiated_advisor(choices, options)
        choices, notes = files.rewritten.in_own_actions(outline(mdp), choices)
        policy = Policy(mdp, choices, **rules)
    return traced_to(policy, options.added_to(History(os.fspath(path))), notes)


def place_of(model: object) -> str:
    """What messages call the model."""
    if is_frame(model):
        return "the data frame"
    if not isinstance(model, str | os.PathLike):
        raise wrong_kind("the name of a file, or a data frame", model)
    return os.fspath(model)


def _is_table(model: object) -> bool:
    format = TABLE if is_frame(model) else find_format(place_of(model), "read_model")
    return format is not None and "columns" in format.options


def _read(model: Any, options: Options) -> Source | ClassSource:
    """What the reader finds; or of a class, the hypothesis that the options choose."""
    with located(place := place_of(model)):
        found = _found(model, options)
        if options.wanted_properties is not None:
            found = _with_properties(found, model, options)
        if isinstance(found, Source):
            options.refuse("hypothesis")
            return replace(found, origin=place, history=History(place))
        for name, source in found.sources.items():
            source.origin = f"{place}: hypothesis {quoted(name)}"
            source.history = History(place).read_with({"hypothesis": name})
        if options.hypothesis is None:
            return found
        if str(options.hypothesis) not in found.sources:
            raise unknown("hypothesis", options.hypothesis, found.sources)
        return found.sources[str(options.hypothesis)]


def _found(model: Any, options: Options) -> Source | ClassSource:
    if is_frame(model) and files.csv.are_log_titles(with_index_columns(model), options.columns):
        _refuse_all_but(LOG.options, options)
        return files.transitions.source_of(model, options)
    if is_frame(model):
        _refuse_all_but(TABLE.options, options)
        return files.csv.source_of(*header_and_rows(model), options)
    if os.fspath(model).startswith("gym:"):
        _refuse_all_but(("terminal", "env_args"), options)
        options.refuse("hypothesis")
        environment = build.gym.make(os.fspath(model).removeprefix("gym:"), options.env_args)
        return build.gym.read(environment, options)
    note_input(path := model_path(model))
    format = format_of(path, "read_model")
    if format.has_log(path, options):
        format = LOG
    _refuse_all_but(format.options, options)
    assert format.read_model
    return format.read_model(path, options)


def _with_properties(
    found: Source | ClassSource, model: Any, options: Options
) -> Source | ClassSource:
    """A program's reader finds its own properties, since they decide how much of it is built."""
    from drlexact.prism.properties.explicit import with_properties

    is_file = not (is_frame(model) or os.fspath(model).startswith(("gym:", "example:")))
    asking = partial(with_properties, path=Path(model) if is_file else None, options=options)
    if isinstance(found, ClassSource):
        return found._replace(sources={name: asking(own) for name, own in found.sources.items()})
    return found if found.properties else asking(found)


def _refuse_all_but(accepted: tuple[str, ...], options: Options) -> None:
    options.refuse(*(name for name in SPECIFIC_OPTIONS if name not in accepted))


def read_advisor_choices(path: FilePath, mdp: MDP, options: Options | None = None) -> PolicyLike:
    """The choices in an advisor's file, with their numbers as written."""
    note_input(path)
    format, options = format_of(Path(path), "read_advisor"), options or Options()
    if "columns" not in format.options:
        options.refuse("columns")
    assert format.read_advisor
    return format.read_advisor(Path(path), mdp, options)


def model_path(model: FilePath) -> Path:
    """The file that a path or `example:NAME` stands for."""
    if not os.fspath(model).startswith("example:"):
        return Path(model)
    name = os.fspath(model).removeprefix("example:").lower().replace("-", "_")
    if name not in example_files():
        raise unknown("example", name, example_files())
    return example_files()[name]


def example_files() -> dict[str, Path]:
    """The file of each bundled example, by name."""
    return {path.stem: path for path in sorted(EXAMPLES.glob("*.yaml"))}
