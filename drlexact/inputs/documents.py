"""JSON and YAML as plain data in which every name and number is still text."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from drlexact.errors import InputError, LimitError, quoted, unknown
from drlexact.inputs.names import named, require_distinct
from drlexact.inputs.streams import FilePath, read_text
from drlexact.results.result import plain

YAML_SUFFIXES = (".yaml", ".yml")
DOCUMENT_SUFFIXES = (".json", *YAML_SUFFIXES)
MAX_DEPTH = 32
MAX_ALIASED = 5_000_000  # values that aliases stand for, in all
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


def read_document(path: FilePath, numbers: type[str] = str) -> Any:
    """The data in a YAML or JSON file. JSON's numbers become texts of the type `numbers`."""
    return parse_document(read_text(path), path, numbers)


def parse_document(text: str, path: FilePath, numbers: type[str] = str) -> Any:
    """As `read_document`, for a text that is to be found at `path`."""
    is_yaml = Path(path).suffix.lower() in YAML_SUFFIXES
    return _parse_yaml(text) if is_yaml else parse_json(text, numbers)


def document_text(document: object, path: FilePath) -> str:
    """Data as YAML if `path` ends so, and otherwise as JSON. Rationals become exact strings."""
    if Path(path).suffix.lower() not in YAML_SUFFIXES:
        return _json_lines(plain(document), 0) + "\n"
    import yaml

    return yaml.dump(
        plain(document),
        Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper),
        allow_unicode=True,
        default_flow_style=None,
        sort_keys=False,
        width=100,
    )


def keyed(document: Any, allowed: Iterable[str], required: Iterable[str] = ()) -> dict[str, Any]:
    """The entries under the fixed keys of a format, in any letter case; empty ones are left out."""
    keys = [key.strip().lower() for key in named("key", document)]
    require_distinct("key", keys)
    allowed = list(allowed)
    for key in keys:
        if key not in allowed:
            raise unknown("key", key, allowed)
    filled = ((key, value) for key, value in zip(keys, document.values()) if value is not None)
    entries = {key: value for key, value in filled if not _is_nothing(key, value)}
    for key in required:
        if key not in entries:
            raise InputError(f"the key {quoted(key)} is missing")
    return entries


def _is_nothing(key: str, value: Any) -> bool:
    """Whether this is YAML's null. Where a name belongs, `null` is a name like any other."""
    nulls = ("",) if key in ("initial", "name") else ("", "null", "~")
    return isinstance(value, str) and value in nulls


def require_version(document: Mapping[str, Any], supported: int) -> None:
    """Refuse a document of another version. One that names none is taken to be `supported`."""
    if str(version := document.get("version", supported)).removesuffix(".0") != str(supported):
        raise InputError(f"this release reads version {supported}, not {quoted(version)}")


def _json_lines(value: Any, depth: int) -> str:
    """JSON with short or innermost collections on one line, which is easier to read and compare."""
    items = list(value.values()) if isinstance(value, dict) else value
    flat = json.dumps(value, ensure_ascii=False) if depth else ""
    if depth and (len(flat) < 80 or not isinstance(value, dict | list)):
        return flat
    if depth and not any(isinstance(item, dict | list) for item in items):
        return flat
    labels = (
        [f"{json.dumps(key, ensure_ascii=False)}: " for key in value]
        if isinstance(value, dict)
        else [""] * len(items)
    )
    lines = (f"{'  ' * (depth + 1)}{k}{_json_lines(v, depth + 1)}" for k, v in zip(labels, items))
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + "\n" + ",\n".join(lines) + "\n" + "  " * depth + closing


class _Repeat(Exception):
    """A key that is given twice in one JSON object."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _Repeat
    return mapping


class Numeral(str):
    """The text of a JSON number, where it matters that it was not in quotes."""


_DECODERS = {
    kind: json.JSONDecoder(
        parse_int=kind, parse_float=kind, parse_constant=kind, object_pairs_hook=_unique
    )
    for kind in (str, Numeral)
}


def parse_json(text: str, numbers: type[str] = str, first_line: int = 1) -> Any:
    """As `json.loads`, but numbers stay text and a repeated key is an error."""
    try:
        return _DECODERS[numbers].decode(text)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the text ends too soon; is it cut off?" if is_cut else f"not JSON: {error.msg}"
        raise InputError(
            f"line {first_line + error.lineno - 1}, column {error.colno}: {cause}"
        ) from None
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except _Repeat:
        raise _repeated_key(text, first_line) from None


def _repeated_key(text: str, first_line: int) -> InputError:
    """Python's parser tells no positions, so walk the strings and braces to find the place."""
    open_objects: list[set[str]] = []
    for token in re.finditer(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]', text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in open_objects[-1]:
                break
            open_objects[-1].add(key)
    line = text.count("\n", 0, token.start()) + first_line
    return InputError(f"line {line}: {quoted(key)} is given twice")


def _yaml_events(text: str) -> Iterable[Any]:
    import yaml

    return yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _parse_yaml(text: str) -> Any:
    import yaml

    builder = _YamlBuilder()
    try:
        for event in _yaml_events(text):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise InputError(
            f"{place}not YAML: {error.problem} {error.context or ''}".strip()
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"not YAML: {str(error).splitlines()[0]}") from None
    except InputError as error:
        raise type(error)(f"line {event.start_mark.line + 1}: ", error.message) from None
    documents = [document for document in builder.documents if document != ""]
    if len(documents) != 1:
        raise InputError(f"expected one YAML document, found {len(documents)}")
    return documents[0]


class _Merge(str):
    """The key `<<` when it is not in quotes."""


class _YamlBuilder:
    """Builds data from parser events: with no recursion, no guessed types and no silent repeats."""

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._items = self.documents  # of the innermost open collection; keys and values alternate
        self._keys: set[str] | None = None  # if that is a mapping
        self._outer: list[tuple[list[Any], set[str] | None, str | None, int]] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = self._aliased = 0

    def take(self, event: Any) -> None:
        match type(event).__name__:
            case "ScalarEvent":
                is_merge = event.value == "<<" and not event.style and self._keys is not None
                self._add(_Merge("<<") if is_merge else event.value, event.anchor, self._count)
            case "MappingStartEvent" | "SequenceStartEvent" as kind:
                if len(self._outer) >= MAX_DEPTH:
                    raise LimitError(_TOO_DEEP)
                self._outer.append((self._items, self._keys, event.anchor, self._count))
                self._items, self._keys = [], set() if kind == "MappingStartEvent" else None
            case "MappingEndEvent" | "SequenceEndEvent":
                value = self._items if self._keys is None else _mapping(self._items)
                self._items, self._keys, anchor, start = self._outer.pop()
                self._add(value, anchor, start)
            case "AliasEvent":
                if event.anchor not in self._anchors:
                    raise unknown("anchor", event.anchor, self._anchors)
                value, size = self._anchors[event.anchor]
                self._count, self._aliased = self._count + size, self._aliased + size
                if self._aliased > MAX_ALIASED:
                    raise LimitError(f"its aliases stand for more than {MAX_ALIASED:,} values")
                self._add(value, None, self._count)

    def _add(self, value: Any, anchor: str | None, start: int) -> None:
        self._count += 1
        if anchor:
            self._anchors[anchor] = value, self._count - start
        if self._keys is not None and not len(self._items) % 2:
            if not isinstance(value, str):
                raise InputError("a key must be a name, not a list or a mapping")
            if value in self._keys:
                raise InputError(f"{quoted(value)} is given twice")
            self._keys.add(value)
        self._items.append(value)


def _mapping(items: list[Any]) -> dict[str, Any]:
    mapping = dict(zip(items[::2], items[1::2]))
    merged = mapping.get("<<") if any(isinstance(key, _Merge) for key in items[::2]) else None
    parents = merged if isinstance(merged, list) else [merged]
    if not all(isinstance(parent, dict) for parent in parents):
        return mapping
    del mapping["<<"]
    return {key: value for source in (*parents[::-1], mapping) for key, value in source.items()}


def with_entry(text: str, key: str, rows: Mapping[str, object]) -> str:
    """`text` with `rows` as the value of its entry `key`, written so that it is JSON and YAML."""
    line_starts = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
    name, last = _span(text, key)
    start, stop = (line_starts[mark.line] + mark.column for mark in (name.end_mark, last.end_mark))
    indent = "\n" + " " * (name.start_mark.column + 2)
    lines = (json.dumps({state: row}, ensure_ascii=False)[1:-1] for state, row in rows.items())
    return f"{text[:start]}: {{{indent}{(',' + indent).join(lines)}}}{text[stop:]}"


def _span(text: str, key: str) -> tuple[Any, Any]:
    """The parser's events for the key, and for the last thing written in its value."""
    import yaml

    depth = nodes = 0
    name = last = None
    try:
        for event in _yaml_events(text):
            if depth == 1 and isinstance(event, yaml.NodeEvent):
                nodes += 1  # Keys and values alternate.
                if nodes % 2 and getattr(event, "value", "").strip().lower() == key:
                    name = event
                    continue
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            # The end of an indented block has no text, and lies beyond any comments that follow.
            if name and (last is None or event.start_mark.index < event.end_mark.index):
                last = event
            if name and depth == 1:
                return name, last
    except yaml.YAMLError:
        pass
    raise InputError(f"there is no {key} in it that can be replaced; write to another file")
