"""The solver under test, run in a process group of its own so that none of it outlives us."""

import json
import multiprocessing
import os
import select
import signal
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Literal

from drlexact.errors import InputError, quoted
from drlexact.inputs.documents import Numeral, parse_json
from drlexact.oracle.problems import Problem
from drlexact.processes import end_with_parent

MAX_REPLY = 2**24
_ERRORS_SHOWN = 400

FailureKind = Literal["crash", "hang", "garbage"]


class SolverFailure(Exception):
    """The program gave no answer that can be judged."""

    def __init__(self, kind: FailureKind, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


class SolverCommand:
    """Speaks JSON Lines on standard input and output. It is started again whenever it has ended."""

    def __init__(self, arguments: Sequence[str], seconds: float) -> None:
        self._arguments, self._seconds = list(arguments), seconds
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, problem: Problem) -> Any:
        used = self._process
        try:
            line = self._exchange(json.dumps(problem.to_json()).encode() + b"\n")
        except SolverFailure as failure:
            self.close()
            if used and failure.kind == "crash" and not used.returncode:
                return self.ask(problem)  # It is a program that exits after each answer.
            detail = f"{failure}, after earlier requests" if used else str(failure)
            raise SolverFailure(failure.kind, detail) from None
        try:
            return parse_json(line.decode(errors="replace"), Numeral)
        except InputError:
            self.close()
            raise SolverFailure(
                "garbage", f"the reply is not JSON: {quoted(line.decode(errors='replace'))}"
            ) from None

    def _start(self) -> "subprocess.Popen[bytes]":
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        try:
            return subprocess.Popen(
                self._arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=os.environ,  # Without the settings that the command makes for itself.
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise InputError(
                f"cannot start {quoted(self._arguments[0])}: {error.strerror}"
            ) from None

    def _exchange(self, request: bytes) -> bytes:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        inward, outward, reply = process.stdin.fileno(), process.stdout.fileno(), b""
        deadline = time.monotonic() + self._seconds
        while not (reply.endswith(b"\n") and reply.strip()):
            left = deadline - time.monotonic()
            readable, writable, _ = select.select(
                [outward], [inward] if request else [], [], max(left, 0)
            )
            if len(reply) > MAX_REPLY:
                raise SolverFailure("garbage", f"the reply is longer than {MAX_REPLY >> 20} MiB")
            if left <= 0:
                raise SolverFailure(
                    "hang", f"no whole line came within {self._seconds:g} s; is the output flushed?"
                )
            if writable:
                try:
                    request = request[os.write(inward, request[: select.PIPE_BUF]) :]
                except BrokenPipeError:
                    request = b""
            if readable:
                if not (chunk := os.read(outward, 2**20)):
                    if reply.strip():
                        break
                    raise SolverFailure("crash", self._cause_of_exit(process))
                reply += chunk
        return reply

    def _cause_of_exit(self, process: "subprocess.Popen[bytes]") -> str:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _ERRORS_SHOWN, 0))
        said = " ".join(self._errors.read(_ERRORS_SHOWN).decode(errors="replace").split())
        ending = f"it ended with status {process.returncode} and no answer"
        return f"{ending}: {said}" if said else ending

    def close(self) -> None:
        if self._process is not None:
            _kill_group(self._process.pid)
            with suppress(BrokenPipeError), self._process, self._errors:
                self._process = None


class SolverFunction:
    """A Python callable. It runs in a fork, so it may be a lambda, and can be stopped."""

    def __init__(self, solve: Callable[[Problem], Any], seconds: float) -> None:
        self._solve, self._seconds = solve, seconds
        self._child: tuple[Any, Connection] | None = None

    def ask(self, problem: Problem) -> Any:
        if self._child is None:
            context = multiprocessing.get_context("fork")
            near, far = context.Pipe()
            process = context.Process(target=_serve, args=(self._solve, far, near, os.getpid()))
            process.start()
            far.close()
            self._child = process, near
        process, connection = self._child
        try:
            connection.send(problem)
            if not connection.poll(self._seconds):
                self.close()
                raise SolverFailure("hang", f"no answer came within {self._seconds:g} s")
            kind, reply = connection.recv()
        except (EOFError, OSError):
            self.close()
            raise SolverFailure(
                "crash", f"the process ended with status {process.exitcode}"
            ) from None
        if kind:
            raise SolverFailure(kind, reply)
        return reply

    def close(self) -> None:
        if self._child is not None:
            (process, connection), self._child = self._child, None
            _kill_group(process.pid)
            process.kill()  # It may not have made its own group yet.
            process.join()
            connection.close()


def _serve(
    solve: Callable[[Problem], Any], connection: Connection, parents_end: Connection, parent: int
) -> None:
    os.setsid()
    end_with_parent(parent)
    parents_end.close()
    os.dup2(2, 1)  # What the solver prints must not mix with the result.
    with suppress(EOFError):
        while True:
            problem = connection.recv()
            try:
                reply = solve(problem)
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                place = f"{os.path.basename(frame.filename)}, line {frame.lineno}"
                connection.send(
                    ("crash", f"{type(error).__name__}: {error} ({place})"[:_ERRORS_SHOWN])
                )
                continue
            try:
                connection.send((None, reply))
            except Exception as error:  # Pickling fails in many ways.
                connection.send(("garbage", f"the answer is not plain data: {error}"))
