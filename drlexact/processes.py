"""Tying a child process to its parent, so that no computation outlives the one who asked for it."""

import os
import signal
import sys
import threading

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36  # from prctl(2)


def end_with_parent(parent: int, *, outlives_thread: bool = False) -> None:
    """End this process as soon as the process `parent` ends, however that ends.

    Linux can do so even during a long call to a library, but it also does so when the thread that
    started this process ends. Elsewhere, or if the process `outlives_thread`, a thread keeps watch.
    That needs a process that `multiprocessing` has started.
    """
    if sys.platform == "linux" and not outlives_thread:
        _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        if os.getppid() != parent:  # It had already ended.
            os._exit(1)
    else:
        threading.Thread(target=_watch_parent, daemon=True).start()


def adopt_orphans() -> None:
    """On Linux, make descendants that lose their parent children of this process."""
    _prctl(_SET_CHILD_SUBREAPER, 1)


def _watch_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _prctl(option: int, value: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
