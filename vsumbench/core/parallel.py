"""One function over many items: in this process, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from itertools import islice
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from vsumbench.core.errors import Caller, InputError, VsumbenchError, require_extra

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# One item running and one waiting keeps a worker busy.
_ITEMS_PER_WORKER = 2
_CONNECT_SECONDS = 10


class WorkerDiedError(VsumbenchError):
    """A worker process ended without an answer: it crashed, or the system killed it."""


def parallel_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], *, workers: int, scheduler: str | None = None
) -> Generator[tuple[Item, Outcome], None, None]:
    """Yield `(item, function(item))` as each one finishes, in any order.

    With a `scheduler` address, the work runs on that Dask cluster and `workers` is not used. Otherwise one worker
    means this process, and more mean spawned processes. Workers need a picklable function and picklable items.

    Items are drawn only as workers come free. The first exception is raised here and ends the rest of the work.
    Closing the generator ends it too. If a local worker dies, `WorkerDiedError` is raised. A cluster first tries
    the item on other workers.
    """
    if workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    if scheduler is None and workers == 1:
        return ((item, function(item)) for item in items)
    elsewhere = partial(_for_caller, Caller.on_command_line, function)
    if scheduler is None:
        return _in_processes(elsewhere, iter(items), workers)
    require_extra("cluster", "distributed")
    return _on_cluster(elsewhere, iter(items), scheduler)


def threaded_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Generator[tuple[Item, Outcome], None, None]:
    """As `parallel_map`, for work that mostly waits. However it ends, the calls that have begun are finished first."""
    if threads == 1:
        yield from ((item, function(item)) for item in items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _as_finished(iter(items), lambda item: pool.submit(function, item), wait, lambda: threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _for_caller(on_command_line: bool, function: Callable[[Item], Outcome], item: Item) -> Outcome:
    Caller.on_command_line = on_command_line
    return function(item)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _as_finished(
    items: Iterator[Item], submit: Callable[[Item], Any], wait_for: Callable[..., Any], width: Callable[[], int]
) -> Iterator[tuple[Item, Any]]:
    running: dict[Any, Item] = {}
    while True:
        for item in islice(items, max(0, _ITEMS_PER_WORKER * width() - len(running))):
            running[submit(item)] = item
        if not running:
            return
        finished = wait_for(list(running), return_when=FIRST_COMPLETED).done
        # Failures come last, so that finished work reaches the caller before an exception does.
        for future in sorted(finished, key=lambda future: future.exception() is not None):
            yield running.pop(future), future.result()


def _start_worker(lifeline: Connection, threads: int) -> None:
    """End this worker when the lifeline closes. The system closes it if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))

    def follow_parent() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _in_processes(
    function: Callable[[Item], Outcome], items: Iterator[Item], workers: int
) -> Generator[tuple[Item, Outcome], None, None]:
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    threads = max(1, usable_cores() // workers)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (lifeline, threads))
    try:
        yield from _as_finished(items, lambda item: pool.submit(function, item), wait, lambda: workers)
        pool.shutdown()
    except BrokenProcessPool:
        raise WorkerDiedError(
            "A worker process died. If memory ran out, use fewer workers. "
            "A script that uses several workers must start its work under `if __name__ == '__main__':`."
        ) from None
    finally:
        held_end.close()
        pool.shutdown(cancel_futures=True)
        lifeline.close()


def _on_cluster(
    function: Callable[[Item], Outcome], items: Iterator[Item], scheduler: str
) -> Generator[tuple[Item, Outcome], None, None]:
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). Give the address that `dask scheduler` printed."
        ) from None

    def submit(item: Item) -> Any:
        # Bound in a partial, since Dask would search a plain argument for keys and tasks of its own.
        return client.submit(partial(function, item), pure=False)

    def wait_for(futures: list[Any], return_when: str) -> Any:
        with client.as_current():
            return distributed.wait(futures, return_when=return_when)

    try:
        yield from _as_finished(items, submit, wait_for, lambda: max(1, sum(client.nthreads().values())))
    except distributed.KilledWorker as error:
        raise WorkerDiedError(f"One task killed every worker that tried it. Memory may have run out: {error}") from None
    finally:
        client.close()
