"""Signals, crashes and broken streams, on the command as a process of its own."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="supervision needs Linux")
PATIENCE = 30  # seconds; far more than is needed, and far less than the work would take
# Stands in for a command: it begins a file, starts a worker, and then does what the test says.
BUSY = """
import os, subprocess, sys
from drlexact.cli.supervision import supervised

def command():
    import gmpy2
    from drlexact.files.replacing import replacing

    with replacing("out.txt", "trace"):
        worker = subprocess.Popen(["sleep", "100"])
        print(worker.pid, os.getpid(), flush=True)
        {}
    return 0

sys.exit(supervised(command))
"""
ONE_LONG_CALL = "gmpy2.powmod(3, 5**500_000, 7**500_000 + 2)"


def bounded():
    import resource

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits it as ignored.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**28, 2**28))
    resource.setrlimit(resource.RLIMIT_CPU, (2 * PATIENCE, 2 * PATIENCE))


@contextmanager
def started(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([sys.executable, *arguments], preexec_fn=bounded, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome(command, **options):
    with started("-m", "drlexact", *command.split(), **options) as process:
        out, err = process.communicate(timeout=PATIENCE)
    assert "Traceback" not in (err or "")
    return process.returncode, out, err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_long_run_shows_progress_and_stops_cleanly(tmp_path, stop):
    terminal, its_end = os.openpty()
    command = "-m drlexact simulate example:bandit_class --truth a_better --steps 1e11 -o t.jsonl"
    environment, deadline = os.environ | {"TERM": "xterm"}, time.monotonic() + PATIENCE
    with started(*command.split(), stderr=its_end, cwd=tmp_path, env=environment) as process:
        os.close(its_end)
        shown = b""
        while b"step " not in shown:
            assert select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]
            shown += os.read(terminal, 4096)
        process.send_signal(stop)
        assert process.wait(PATIENCE) == 130 and not os.listdir(tmp_path)
    assert b"Traceback" not in os.read(terminal, 65536)
    os.close(terminal)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_long_library_call_and_its_workers(tmp_path, stop):
    with started("-c", BUSY.format(ONE_LONG_CALL), cwd=tmp_path) as process:
        others = process.stdout.readline().split()
        time.sleep(0.2)
        process.send_signal(stop)
        assert process.wait(PATIENCE) == 130 and "interrupted" in process.stderr.read()
    assert not os.listdir(tmp_path) and not any(os.path.exists(f"/proc/{pid}") for pid in others)


@pytest.mark.parametrize("crash", ["os.kill(os.getpid(), 9)", "os._exit(1)"])
def test_a_crash_is_no_verdict(tmp_path, crash):
    with started("-c", BUSY.format(crash), cwd=tmp_path) as process:
        assert "memory" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 2 and not os.listdir(tmp_path)


def test_a_command_may_print_what_it_has_when_interrupted(tmp_path):
    work = """try: print(flush=True); worker.wait()
        except KeyboardInterrupt: print("so far", flush=True)"""
    with started("-c", BUSY.format(work), cwd=tmp_path) as process:
        process.stdout.readline(), process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130 and process.stdout.read() == "so far\n"


@pytest.mark.parametrize("command", ["sanity example:river_swim", "--help"])
def test_an_answer_that_cannot_be_printed_is_a_failure(command):
    with open("/dev/full", "w") as full:
        status, _, err = outcome(command, stdout=full)
    assert status == 2 and "No space left" in err


def test_a_closed_pipe_is_a_quiet_failure():
    reader, writer = os.pipe()
    os.close(reader)
    assert outcome("sanity example:river_swim", stdout=writer) == (2, None, "")
    os.close(writer)


def test_an_error_that_cannot_be_printed_keeps_its_status():
    with open("/dev/full", "w") as full:
        assert outcome("sanity missing.json", stderr=full)[0] == 2


def test_help_fits_any_encoding():
    status, out, _ = outcome("sanity --help", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert status == 0 and "epsilon-sane" in out and "\\u" not in out


def test_standard_output_as_a_file_is_appended_to(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with open(log, "a") as file:
        command = "simulate example:two_doors_class --truth a_safe --steps 2 -o /dev/stdout"
        assert outcome(command, stdout=file)[0] == 0
    assert log.read_text().startswith('earlier\n{"state"')


def test_a_descriptor_that_is_not_open_is_an_error():
    status, _, err = outcome(
        "simulate example:bandit_class --truth a_better --steps 2 -o /dev/fd/4"
    )
    assert status == 2 and "cannot write it" in err


def test_a_program_that_calls_main_is_not_forked():
    script = """import os, threading; from drlexact.cli.main import main
before = os.getpid(); main(); print(os.getpid() == before); threading.Thread(target=main).start()"""
    with started("-c", script, "--version") as process:
        out, err = process.communicate(timeout=PATIENCE)
    assert (out.count("drlexact"), "True" in out, err) == (2, True, "")


def test_workers_end_when_their_parent_is_killed():
    script = """import time, drlexact as dx
with dx.workers(2) as executor:
    executor.submit(int).result(); print(flush=True); executor.submit(time.sleep, 40).result()"""
    with started("-c", script) as process:
        process.stdout.readline()
        process.kill()
        process.communicate(timeout=PATIENCE)  # The pipes close only when every worker has ended.
    assert process.returncode == -signal.SIGKILL
