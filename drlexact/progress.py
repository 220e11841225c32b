"""How long computations say what they are doing. Nothing happens unless someone listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
_draft_listener: ContextVar[Callable[[Path], None] | None] = ContextVar("drafts", default=None)


def announce(activity: str) -> None:
    """Say in a few words what the computation is doing now."""
    if listener := _listener.get():
        listener(activity)


def on_progress(listener: Callable[[str], None]) -> AbstractContextManager[None]:
    """Follow the progress of long computations.

    Args:
        listener: Called with a line of text whenever the work inside reaches a new stage.

    Returns:
        A context manager.

    >>> import drlexact as dx
    >>> stages = []
    >>> with dx.on_progress(stages.append):
    ...     gain = dx.analyze(dx.load("example:river_swim")).initial_gain
    >>> len(stages) > 0
    True
    """
    return holding(_listener, listener)


def announce_draft(path: Path) -> None:
    """Name a file that is about to be written, and that must not outlast the process."""
    if listener := _draft_listener.get():
        listener(path)


def on_draft(listener: Callable[[Path], None]) -> AbstractContextManager[None]:
    """Call `listener` with the absolute path of each draft that the work inside begins."""
    return holding(_draft_listener, listener)


@contextmanager
def holding(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give `variable` this value for the work inside."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
