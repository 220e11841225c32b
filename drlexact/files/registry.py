"""Every file format: the endings of its names, its options, and how to read and write it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from drlexact import files
from drlexact.build.source import ClassSource, Options, Source
from drlexact.errors import InputError
from drlexact.files.advisors import Advice
from drlexact.inputs.documents import DOCUMENT_SUFFIXES
from drlexact.inputs.streams import FilePath
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.policy import PolicyLike
from drlexact.model.timetable import Timetable

Use = Literal[
    "read_model", "read_advisor", "write_model", "write_advisor", "write_timetable", "write_class"
]
_SAMPLE_OPTIONS = ("confidence", "support", "reward_range")
# The reading options that mean something for only some kinds of model.
SPECIFIC_OPTIONS = ("constants", "terminal", "env_args", "columns", "axes", *_SAMPLE_OPTIONS)


@dataclass(frozen=True)
class Format:
    """What can be done with one format. The functions import its module on first use.

    A writer gives what is to be written, and leaves the writing to `files.replacing`. A model may
    take several files.
    """

    suffixes: tuple[str, ...]
    options: tuple[str, ...] = ()  # which of the specific options it takes
    read_model: Callable[[Path, Options], Source | ClassSource] | None = None
    read_advisor: Callable[[Path, MDP, Options], PolicyLike] | None = None
    write_model: Callable[[MDP, Path], dict[Path, Iterable[str]]] | None = None
    write_advisor: Callable[[Advice, Path], Iterable[str] | bytes] | None = None
    write_timetable: Callable[[Timetable, Path], Iterable[str]] | None = None
    write_class: Callable[[HypothesisClass, Path], str] | None = None
    # Whether the files beside an existing one are an earlier output too.
    is_own: Callable[[Path], bool] = lambda path: False
    # Whether a file has records of transitions in place of a model, so that `LOG` reads it.
    has_log: Callable[[Path, Options], bool] = lambda path, options: False


def _read_program(path: Path, options: Options) -> Source:
    from drlexact import prism

    return prism.read(path, options)


NATIVE = Format(
    DOCUMENT_SUFFIXES,
    options=("constants",),
    read_model=lambda path, options: files.native.read(path, options),
    read_advisor=lambda path, mdp, options: files.native.read_advisor(path, mdp),
    write_model=lambda mdp, path: files.native.model_files(mdp, path),
    write_advisor=lambda advice, path: files.native.advisor_text(advice.choices, path),
    write_timetable=lambda timetable, path: files.native.timetable_text(timetable, path),
    write_class=lambda hypotheses, path: files.native.class_text(hypotheses, path),
)
TABLE = Format(
    (".csv", ".tsv", ".txt"),
    options=("columns",),
    read_model=lambda path, options: files.csv.read_model(path, options),
    read_advisor=lambda path, mdp, options: files.csv.read_advisor(path, options.columns),
    write_model=lambda mdp, path: files.csv.model_files(mdp, path),
    write_advisor=lambda advice, path: files.csv.advisor_lines(advice.choices, path),
    write_timetable=lambda timetable, path: files.csv.timetable_lines(timetable, path),
    has_log=lambda path, options: files.csv.has_log(path, options.columns),
)
LOG = Format(
    (".jsonl", ".jsonl.gz"),
    options=("columns", "terminal", *_SAMPLE_OPTIONS),
    read_model=lambda path, options: files.transitions.read_model(path, options),
)
DRN = Format(
    (".drn",),
    options=("constants",),
    read_model=lambda path, options: files.drn.read_model(path, options),
    write_model=lambda mdp, path: files.drn.model_files(mdp, path),
)
FORMATS = (
    NATIVE,
    DRN,
    Format(
        (".tra",),
        read_model=lambda path, options: files.tra.read_model(path),
        write_model=lambda mdp, path: files.tra.model_files(mdp, path),
        is_own=lambda path: files.tra.is_own(path),
    ),
    TABLE,
    Format((".drn.gz", ".drn.xz"), DRN.options, DRN.read_model),
    Format(
        (".csv.gz", ".tsv.gz"),
        TABLE.options,
        TABLE.read_model,
        TABLE.read_advisor,
        has_log=TABLE.has_log,
    ),
    LOG,
    Format(
        (".npy",),
        read_advisor=lambda path, mdp, options: files.advisors.read_array(path),
        write_advisor=lambda advice, path: files.advisors.array_bytes(advice),
    ),
    Format(
        (".npz", ".mat"),
        options=("axes",),
        read_model=lambda path, options: files.arrays.read_model(path, options),
        has_log=lambda path, options: files.arrays.has_log(path, options.columns),
        read_advisor=lambda path, mdp, options: files.advisors.read_array(path),
    ),
    Format(
        (".prism", ".nm", ".pm", ".sm", ".ma", ".jani"),
        options=("constants",),
        read_model=_read_program,
    ),
    Format((".umb",), read_model=lambda path, options: files.umb.read_umb(path)),
)


def suffixes(use: Use) -> list[str]:
    """The endings of the formats that serve this use."""
    return [suffix for format in FORMATS if getattr(format, use) for suffix in format.suffixes]


def find_format(path: FilePath, use: Use) -> Format | None:
    """The format that the name stands for, if it serves this use."""
    name = os.fspath(path).lower()
    return next((f for f in FORMATS if getattr(f, use) and name.endswith(f.suffixes)), None)


def format_of(path: Path, use: Use) -> Format:
    """As `find_format`, with an error that says what is wrong with the name."""
    if format := find_format(path, use):
        return format
    if use.startswith("read"):
        if not os.path.exists(path):
            raise InputError("there is no such file")
        if path.suffix.lower() in (".sta", ".lab", ".srew", ".trew"):
            raise InputError("give the .tra file; this one is found beside it")
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError("save the sheet as CSV, and give that file")
    raise InputError(f"the name must end in one of {', '.join(suffixes(use))}")
