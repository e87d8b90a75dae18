"""Extraction that outlives a video which kills its process, by a crash of the decoder or by memory."""

import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from pathlib import Path

from vsumbench.builders.extractors import Extraction, Known
from vsumbench.builders.journal import FAILED, failure
from vsumbench.core.errors import Caller, VsumbenchError, option
from vsumbench.core.parallel import parallel_map
from vsumbench.core.video import Record

Job = tuple[str, Record, Known]
Work = Callable[[Job], Record]
Outcomes = Generator[tuple[Job, Record], None, None]
log = logging.getLogger("vsumbench")


def extracted(work: Work, jobs: Iterator[Job], count: int, settings: Extraction, folder: Path) -> Outcomes:
    """Each of up to `count` jobs with its record, in any order. `folder` is the build's."""
    if settings.scheduler is None and min(settings.workers, count) == 1:
        return _in_this_process(work, jobs, settings, folder / "under-way")
    return _in_workers(work, jobs, min(settings.workers, count), settings.scheduler)


def _in_this_process(work: Work, jobs: Iterator[Job], settings: Extraction, marker: Path) -> Outcomes:
    """Only a death leaves the marker behind, so the next build knows which video to keep at a distance."""
    suspect = marker.read_text("utf-8", "replace") if marker.exists() else None
    for job in jobs:
        # A script that asked for no workers may lack the `__main__` guard that they need.
        if job[0] == suspect and (Caller.on_command_line or settings.workers > 1):
            record = _alone(work, job, None)
            marker.unlink(missing_ok=True)
        else:
            if job[0] == suspect:
                log.warning("The last build ended at %s. If it does again, give %s.", suspect, option("workers", 2))
            marker.write_text(job[0], "utf-8")  # a torn one names no video, and does no harm
            try:
                record = work(job)
            finally:
                marker.unlink()
        yield job, record


def _in_workers(work: Work, jobs: Iterator[Job], workers: int, scheduler: str | None) -> Outcomes:
    """One death ends the work of all, so each video that was under way is then tried alone."""
    under_way: dict[str, Job] = {}
    while True:
        noted = (under_way.setdefault(job[0], job) for job in jobs)
        try:
            with closing(parallel_map(work, noted, workers=workers, scheduler=scheduler)) as results:  # type: ignore[type-var]
                for job, record in results:
                    yield under_way.pop(job[0]), record
            return
        except VsumbenchError as error:
            if not _is_death(error):
                raise
        list(parallel_map(abs, [0], workers=2, scheduler=scheduler))  # raises if no worker starts at all
        for id in list(under_way):
            yield under_way[id], _alone(work, under_way.pop(id), scheduler)


def _alone(work: Work, job: Job, scheduler: str | None) -> Record:
    try:
        [(_, record)] = parallel_map(work, [job], workers=2, scheduler=scheduler)
    except VsumbenchError as error:
        if not _is_death(error):
            raise
        return failure(FAILED, "kills the process that reads it: memory ran out, or the decoder crashed")
    return record


def _is_death(error: VsumbenchError) -> bool:
    return isinstance(error.__context__, BrokenProcessPool) or type(error.__context__).__name__ == "KilledWorker"
