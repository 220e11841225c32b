"""The JSON Schemas of the files that drlexact defines."""

import json
from pathlib import Path
from typing import Any, Literal

from drlexact.errors import unknown

NAMES = ("model", "vectors")


def schema(name: Literal["model", "vectors"] = "model") -> dict[str, Any]:
    """A JSON Schema, with which editors and other programs can check a file.

    Args:
        name: `"model"` for native models, classes and advisors, or `"vectors"` for test vectors.

    Returns:
        The schema, as plain data.

    >>> schema()["$defs"]["model"]["required"]
    ['transitions']
    """
    if name not in NAMES:
        raise unknown("schema", name, NAMES)
    return json.loads(Path(__file__).with_name(f"{name}.schema.json").read_bytes())
