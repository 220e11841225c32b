"""What kind of thing an existing file holds, so that an output replaces only its own kind.

The ending of the name says where to look. Data is known by its format's own header or keys. A page
or a figure could be anyone's, so it is known only by the mark that drlexact puts in it.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from drlexact import files
from drlexact.errors import InputError
from drlexact.files.trace import read_trace
from drlexact.inputs.documents import DOCUMENT_SUFFIXES, read_document
from drlexact.model.timetable import CLOCKS

Kind = Literal[
    "model", "class", "advisor", "certificate", "trace", "report", "figure", "test suite",
    "schema", "shield", "document",
]  # fmt: skip
FIGURE_MARK = "Drawn by drlexact"
# How each sort of figure ends; a figure of the user's that embeds one of ours does not.
SVG_ENDING, DOT_ENDING = f"<!-- {FIGURE_MARK} -->\n", f"// {FIGURE_MARK}\n"
_MARKS: dict[str, tuple[Kind, bytes]] = {
    ".html": ("report", b"Made by drlexact"),
    ".htm": ("report", b"Made by drlexact"),
    ".png": ("figure", f"Software\0{FIGURE_MARK}".encode()),
    ".svg": ("figure", re.escape(SVG_ENDING).encode() + rb"\Z"),
    ".dot": ("figure", re.escape(DOT_ENDING).encode() + rb"\Z"),
}
_HEADER_READERS: dict[str, Callable[[Path], Kind | None]] = {
    **dict.fromkeys(DOCUMENT_SUFFIXES, lambda path: kind_of_document(read_document(path))),
    **dict.fromkeys((".csv", ".tsv", ".txt"), lambda path: files.csv.kind_of(path)),
    ".drn": lambda path: "model" if files.drn.has_header(path) else None,
    ".tra": lambda path: "model" if files.tra.has_header(path) else None,
    ".npy": lambda path: "advisor" if files.advisors.is_advisor_array(path) else None,
}
_KINDS_BY_FORMAT: dict[str, Kind] = {
    "drlexact-certificate": "certificate",
    "drlexact-shield": "shield",
    "drlexact-vectors": "test suite",
}
_POLICY_KEYS = ({"advisor"}, {"mixture"}, {"mixture", "remember"}, *({clock} for clock in CLOCKS))
# The first of these keys that a document has decides, as a model may have an advisor too.
_KINDS_BY_KEY: dict[str, Kind] = {
    "hypotheses": "class",
    "transitions": "model",
    "$schema": "schema",
}


def kind_of_document(document: object) -> Kind:
    """The kind of JSON or YAML data. Any other data, such as a result, is just a `"document"`."""
    if not isinstance(document, dict):
        return "document"
    # Other programs' files may have a list of `transitions`, but a model has a mapping.
    keys = {
        str(key).strip().lower()
        for key, value in document.items()
        if key != "transitions" or isinstance(value, dict)
    }
    if kind := _KINDS_BY_FORMAT.get(str(document.get("format"))):
        return kind
    if keys - {"version", "$schema", "description"} in _POLICY_KEYS:
        return "advisor"
    return next((kind for key, kind in _KINDS_BY_KEY.items() if key in keys), "document")


def kind_of_file(path: Path) -> Kind | None:
    """The kind of what `path` holds, or None if it is nothing that drlexact writes."""
    suffix = path.suffix.lower()
    try:
        if _is_trace(path):  # A trace may have any name.
            return "trace"
        if suffix in _MARKS:
            kind, mark = _MARKS[suffix]
            return kind if re.search(mark, path.read_bytes()) else None
        return _HEADER_READERS[suffix](path) if suffix in _HEADER_READERS else None
    except (InputError, OSError):
        return None


def _is_trace(path: Path) -> bool:
    try:
        return next(read_trace(path), None) is not None
    except InputError:
        return False
