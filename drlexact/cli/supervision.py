"""Stopping a command on a signal, whatever it is doing, and explaining a crash.

Python runs a signal handler only between two steps of its own, and one call to FLINT or GMP can
take minutes. Those libraries also abort the process when memory runs out. So on Linux the command
runs in a forked child, and the process that the user started only watches it. The fork comes before
any heavy import, and costs about a millisecond.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from drlexact.cli.terminal import FAILED, INTERRUPTED, warn
from drlexact.processes import adopt_orphans, end_with_parent
from drlexact.progress import on_draft

_SECONDS_TO_RESPOND = 0.5
_SECONDS_TO_FINISH = 3.0  # A command that has responded may still print what it has so far.
_HIGH_DESCRIPTOR = 100  # Shells hand out numbers up to 63.
_RESTORE_TERMINAL = b"\r\x1b[2K\x1b[?25h"  # Erase the line of progress, and show the cursor again.
# What the child reports through a pipe, besides the absolute path of each draft.
_RESPONDED, _FINISHED = b"responded", b"finished"


def supervised(command: Callable[[], int]) -> int:
    """Run `command` in a child, which returns its status. The watching process never returns."""
    if not _can_supervise():
        return interruptible(command)
    reader, writer = map(_out_of_the_way, os.pipe())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the status would be lost.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _stop_signals())
    parent = os.getpid()
    try:
        child = os.fork()
    except OSError:
        child = None
    if child:
        os._exit(_Watcher(child, reader).status())

    def report(record: bytes) -> None:
        os.write(writer, record + b"\0")

    def unblocked() -> int:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return command()

    if child == 0:
        end_with_parent(parent)
    with on_draft(lambda draft: report(os.fsencode(draft))):
        status = interruptible(unblocked, lambda: report(_RESPONDED))
    report(_FINISHED)
    if status == INTERRUPTED:
        os._exit(status)  # Freeing a large model would take seconds.
    return status


def interruptible(command: Callable[[], int], respond: Callable[[], None] = lambda: None) -> int:
    """Run `command` here. `kill` and a closed terminal act like Ctrl-C, so that it can clean up."""
    received: list[float] = []

    def interrupt(number: int, frame: object) -> None:
        # A terminal signals both processes, and the second signal must not stop the clean-up.
        if not received or time.monotonic() > received[-1] + _SECONDS_TO_RESPOND:
            received.append(time.monotonic())
            respond()
            raise KeyboardInterrupt

    with _handling(_stop_signals(), interrupt):
        try:
            status = command()
        except KeyboardInterrupt:
            warn("interrupted")
            return INTERRUPTED
    return INTERRUPTED if received else status


class _Watcher:
    """Waits for the child, passes signals on to it, and kills it if it does not respond."""

    def __init__(self, child: int, reader: int) -> None:
        self._child, self._reader, self._received = child, reader, b""
        self._is_interrupted = self._was_extended = False
        os.set_blocking(reader, False)
        adopt_orphans()  # So that the workers of a child that is killed can be found.
        self._unrelated = _children() - {child}  # A shell may have left some here, before `exec`.

    def status(self) -> int:
        """The exit status of the command, once it and its workers have ended."""
        with _handling(_stop_signals(), self._pass_on), _handling([signal.SIGALRM], self._expire):
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [*_stop_signals(), signal.SIGALRM])
            os.waitid(os.P_PID, self._child, os.WEXITED | os.WNOWAIT)
            signal.pthread_sigmask(signal.SIG_BLOCK, [*_stop_signals(), signal.SIGALRM])
        code = os.waitstatus_to_exitcode(os.waitpid(self._child, 0)[1])
        has_finished = _FINISHED in self._records()
        if has_finished and code >= 0 and code != INTERRUPTED:
            return code
        self._clean_up()
        if not has_finished and sys.stderr.isatty():
            with suppress(OSError):
                os.write(sys.stderr.fileno(), _RESTORE_TERMINAL)
        if self._is_interrupted or code == INTERRUPTED:
            if not has_finished:
                warn("interrupted")
            return INTERRUPTED
        cause = signal.strsignal(-code) if code < 0 else f"status {code}"
        guess = "" if -code == signal.SIGXCPU else ", most likely for lack of memory"
        warn(f"error: the computation broke off ({cause}){guess}")
        return FAILED

    def _pass_on(self, number: int, frame: object) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            os.kill(self._child, number)
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_RESPOND)

    def _expire(self, number: int, frame: object) -> None:
        if _RESPONDED in self._records() and not self._was_extended:
            self._was_extended = True
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_FINISH)
        else:
            os.kill(self._child, signal.SIGKILL)

    def _records(self) -> list[bytes]:
        with suppress(BlockingIOError):
            self._received += os.read(self._reader, 2**20)
        return self._received.split(b"\0")

    def _clean_up(self) -> None:
        while workers := _children() - self._unrelated:
            for worker in workers:
                try:
                    os.kill(worker, signal.SIGKILL)
                    os.waitpid(worker, 0)
                except OSError:
                    self._unrelated.add(worker)
        for draft in filter(os.path.isabs, self._records()):
            with suppress(OSError):
                os.unlink(draft)


def _out_of_the_way(descriptor: int) -> int:
    """Move a descriptor, so that an output such as /dev/fd/4 cannot name it by mistake."""
    import fcntl

    with suppress(OSError):
        moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR)
        os.close(descriptor)
        return moved
    return descriptor


def _can_supervise() -> bool:
    """Not under a debugger or a profiler, which would see only the watcher, or in an embedding."""
    streams = (sys.stdin, sys.stdout, sys.stderr)
    is_observed = sys.gettrace() is not None or "cProfile" in sys.modules
    is_own = None not in streams and streams == (sys.__stdin__, sys.__stdout__, sys.__stderr__)
    return sys.platform == "linux" and is_own and not is_observed


def _stop_signals() -> list[int]:
    """The signals to handle. Those that are ignored, as under `nohup`, stay ignored."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP"))
    return [n for n in numbers if n is not None and signal.getsignal(n) != signal.SIG_IGN]


@contextmanager
def _handling(numbers: list[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, other in earlier.items():
            signal.signal(number, other)


def _children() -> set[int]:
    found = set()
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((status / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(status.name))
    return found
