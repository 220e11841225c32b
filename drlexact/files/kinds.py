"""What kind of thing an existing file holds, so that an output replaces only its own kind."""

import re
from pathlib import Path
from typing import Literal

from drlexact import files
from drlexact.errors import InputError
from drlexact.inputs.documents import DOCUMENT_SUFFIXES, parse_json, read_document

Kind = Literal[
    "model", "class", "advisor", "certificate", "trace", "report", "figure", "test suite",
    "schema", "document",
]  # fmt: skip
_PEEKED_BYTES = 2**20
_KINDS_BY_FORMAT: dict[str, Kind] = {
    "drlexact-certificate": "certificate",
    "drlexact-vectors": "test suite",
    "drlexact-trace": "trace",
}
# The first of these keys that a document has decides, as a model may have an advisor too.
_KINDS_BY_KEY: dict[str, Kind] = {
    "hypotheses": "class",
    "transitions": "model",
    "sampled": "trace",
    "$schema": "schema",
}
_KINDS_BY_START: dict[bytes, Kind] = {
    rb"\x89PNG|digraph\b|<(?:\?xml|svg)\b": "figure",
    rb"(?:\s*+//.*+)*+\s*+@type": "model",
    rb"(?://|# Transitions \(MDP\)\n#) drlexact:": "model",  # This comment may be very long.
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
    if keys - {"version", "$schema", "description"} == {"advisor"}:
        return "advisor"
    return next((kind for key, kind in _KINDS_BY_KEY.items() if key in keys), "document")


def kind_of_file(path: Path) -> Kind | None:
    """The kind of what `path` holds, or None if it is nothing that drlexact writes."""
    try:
        return _kind_of_file(path)
    except (InputError, OSError):
        return None


def _kind_of_file(path: Path) -> Kind | None:
    suffix = path.suffix.lower()
    with open(path, "rb") as file:
        start = file.read(_PEEKED_BYTES)
        file.seek(max(0, path.stat().st_size - _PEEKED_BYTES))
        end = file.read()
    text = start.decode("utf-8-sig", "replace")
    if re.match(r'\{.*"sampled".*\}\r?\n', text):  # A trace is JSON only line by line.
        return kind_of_document(parse_json(text.partition("\n")[0]))
    if suffix in DOCUMENT_SUFFIXES:
        return kind_of_document(read_document(path))
    if suffix in (".html", ".htm"):
        return "report" if b"Made by drlexact" in start + end else None
    if suffix == ".npy":
        return "advisor" if files.advisors.is_advisor_array(path) else None
    if suffix == ".tra" and re.match(r"(?:\s*+#.*+)*+\s*+[0-9]+\s+[0-9]", text):
        return "model"
    for pattern, kind in _KINDS_BY_START.items():
        if re.match(pattern, start):
            return kind
    return files.csv.kind_of(text)
