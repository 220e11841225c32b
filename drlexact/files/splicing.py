"""Changing one top-level entry of a YAML or JSON text, and leaving its other lines as they are."""

import json
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from drlexact.errors import InputError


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
    event: Any
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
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
