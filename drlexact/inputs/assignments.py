"""Settings that are written as NAME=VALUE, such as constants and ranges."""

from collections.abc import Iterable, Mapping
from typing import Any

from drlexact.errors import InputError, described
from drlexact.inputs.names import require_distinct


def assignments(given: str | Iterable[str] | Mapping[Any, Any], noun: str) -> dict[str, Any]:
    """The values by name, from a mapping, from texts such as `K=2`, or from one such as `K=2,B=0`.

    `noun` says what the names are, in the error for one that is given twice.
    """
    if isinstance(given, Mapping):
        pairs = [(str(name), value) for name, value in given.items()]
    elif isinstance(given, str):
        pairs = [_assignment(part) for part in given.split(",") if part.strip()]
    else:
        pairs = list(map(_assignment, given if isinstance(given, Iterable) else [given]))
    require_distinct(noun, (name for name, _ in pairs))
    return dict(pairs)


def _assignment(text: object) -> tuple[str, str]:
    name, equals, value = str(text).partition("=")
    if not (isinstance(text, str) and name.strip() and equals):
        raise InputError(f"expected NAME=VALUE, found {described(text)}")
    return name.strip(), value.strip()
