"""Extraction that survives a video which kills its process, by crashing the decoder or using up the memory."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path

from vsumbench.builders.extractors import Extraction, Known
from vsumbench.builders.journal import FAILED, failure
from vsumbench.core.errors import Caller, option
from vsumbench.core.parallel import WorkerDiedError, parallel_map
from vsumbench.core.video import Record

Job = tuple[str, Record, Known]
Work = Callable[[Job], Record]
Outcomes = Generator[tuple[Job, Record], None, None]
log = logging.getLogger("vsumbench")


def extracted(work: Work, jobs: Iterator[Job], count: int, settings: Extraction, folder: Path) -> Outcomes:
    """Yield each job with its record, in any order. There are at most `count` jobs. `folder` is the build's."""
    if settings.scheduler is None and min(settings.workers, count) == 1:
        return _in_this_process(work, jobs, settings, folder / "under-way")
    return _in_workers(work, jobs, min(settings.workers, count), settings.scheduler)


def _in_this_process(work: Work, jobs: Iterator[Job], settings: Extraction, marker: Path) -> Outcomes:
    """The marker names the current video. Only a crash leaves it behind, so the next build can isolate that video."""
    suspect = marker.read_text("utf-8", "replace") if marker.exists() else None
    # A script that asked for no workers may lack the `__main__` guard that they need.
    may_spawn = Caller.on_command_line or settings.workers > 1
    for job in jobs:
        id = job[0]
        if id == suspect and may_spawn:
            record = _alone(work, job, None)
            marker.unlink(missing_ok=True)
        else:
            if id == suspect:
                log.warning("The last build died at %s. If that happens again, give %s.", id, option("workers", 2))
            marker.write_text(id, "utf-8")  # not atomic: a half-written marker does no harm
            try:
                record = work(job)
            finally:
                marker.unlink()
        yield job, record


def _in_workers(work: Work, jobs: Iterator[Job], workers: int, scheduler: str | None) -> Outcomes:
    """When one worker dies, all stop. Each video that was under way is then tried alone, and the rest go on."""
    under_way: dict[str, Job] = {}

    def started() -> Iterator[Job]:
        for job in jobs:
            under_way[job[0]] = job
            yield job

    while True:
        try:
            with closing(parallel_map(work, started(), workers=workers, scheduler=scheduler)) as results:
                for job, record in results:
                    del under_way[job[0]]
                    yield job, record
            return
        except WorkerDiedError:
            # If even a trivial task dies, no video is to blame, and this raises.
            list(parallel_map(abs, [0], workers=2, scheduler=scheduler))
        for job in under_way.values():
            yield job, _alone(work, job, scheduler)
        under_way.clear()


def _alone(work: Work, job: Job, scheduler: str | None) -> Record:
    try:
        [(_, record)] = parallel_map(work, [job], workers=2, scheduler=scheduler)  # 1 would mean this process
    except WorkerDiedError:
        return failure(FAILED, "kills the process that reads it: memory ran out, or the decoder crashed")
    return record
