"""Independent pieces of work on many cores or machines. Results never depend on how many."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager
from typing import TypeVar

from drlexact.errors import DrlexactError, InputError, Option, not_both, require_extra
from drlexact.processes import end_with_parent
from drlexact.progress import announce

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
MAX_JOBS = 1024
_CONNECT_SECONDS = 10
_WORKER_DIED = "a worker process died; it may have run out of memory"


def mapped(
    work: Callable[[Item], Outcome], items: Iterable[Item], executor: Executor | None
) -> list[Outcome]:
    """`work` on each item, in the order of the items."""
    if executor is None:
        return list(map(work, items))
    futures = [executor.submit(work, item) for item in items]
    outcomes: list[Outcome] = []
    try:
        for future in futures:
            announce(f"{len(outcomes)} of {len(futures)} parts done")
            outcomes.append(future.result())
    except BrokenExecutor:
        raise DrlexactError(_WORKER_DIED) from None
    finally:
        for future in futures[len(outcomes) :]:
            future.cancel()
    return outcomes


@contextmanager
def workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Executor | None]:
    """An executor for the calls that take one. Their results do not depend on it.

    Args:
        jobs: How many processes to use on this machine.
        scheduler: The address of a running Dask cluster, to use in place of those.

    Returns:
        A context manager that gives the executor, or None for one job.

    >>> import drlexact as dx
    >>> with dx.workers(1) as executor:
    ...     result = dx.regret(dx.load_class("example:two_doors_class"), executor=executor)
    """
    if not 1 <= jobs <= MAX_JOBS:
        raise InputError(Option("jobs"), f" must be from 1 to {MAX_JOBS}")
    if scheduler is not None:
        if jobs > 1:
            raise not_both("jobs", "scheduler")
        with _cluster(scheduler) as executor:
            yield executor
    elif jobs > 1:
        with _processes(jobs) as executor:
            yield executor
    else:
        yield None


@contextmanager
def _processes(jobs: int) -> Iterator[Executor]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")  # forking is unsafe once there are threads
    with ProcessPoolExecutor(jobs, context, _prepare_worker, (os.getpid(),)) as pool:
        try:
            yield pool
        except BaseException:
            for process in set(multiprocessing.active_children()) - others:
                process.terminate()
            raise


def _prepare_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent.
    end_with_parent(parent, outlives_thread=True)  # Any thread that submits work may start one.


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    require_extra("distributed", "dask")
    from distributed import Client, KilledWorker
    from distributed.comm.core import CommClosedError

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(Option("scheduler"), f": cannot reach it: {error}") from None
    with client:
        announce("waiting for the cluster's workers")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker:
            raise DrlexactError(_WORKER_DIED) from None
        except Exception as error:
            is_lost = isinstance(error, CancelledError | CommClosedError)
            if isinstance(error, DrlexactError) or (client.status == "running" and not is_lost):
                raise
            raise DrlexactError("the connection to the cluster's scheduler was lost") from None
