"""Putting a simulator back in an earlier state, where replaying the way there takes too long.

Nothing is copied. The contents of its objects are written back into those same objects, so a
function that refers to one of them still sees the simulator. State that is held anywhere else, as
in a C library, is not put back, and so the caller must test the outcome.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np


class Snapshot:
    """The present contents of the containers and objects that belong to an environment's layers.

    Attributes:
        size: How many items it holds.
    """

    def __init__(self, layers: Sequence[Any]) -> None:
        packages = set(map(_package_of, layers))
        self._contents: list[tuple[Any, Any]] = []
        self.size, seen, waiting = 0, set[int](), list(layers)
        while waiting:
            self.size += 1
            if id(value := waiting.pop()) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, np.ndarray) and value.flags.writeable:
                self._contents.append((value, value.copy()))
                self.size += value.size
            elif isinstance(value, dict):
                self._contents.append((value, dict(value)))
                waiting += value.values()
            elif isinstance(value, list | set | deque):
                self._contents.append((value, list(value)))
                waiting += value
            elif isinstance(value, tuple):
                waiting += value
            elif hasattr(value, "__dict__") and _package_of(value) in packages:
                waiting.append(vars(value))

    def restore(self) -> None:
        for container, contents in self._contents:
            if isinstance(container, np.ndarray):
                container[...] = contents
            else:
                container.clear()
                fill = container.update if isinstance(container, dict | set) else container.extend
                fill(contents)


def _package_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]
