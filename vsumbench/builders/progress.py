"""A line on standard error for each finished item, which reads as well in a log file as in a terminal."""

import logging
import time
from datetime import timedelta

from vsumbench.core.video import Record

log = logging.getLogger("vsumbench")


class Progress:
    def __init__(self, total: int, to_do: int, what: str = "videos") -> None:
        self._total, self._left, self._to_do, self._began = total, to_do, to_do, time.monotonic()
        if to_do < total:
            log.info("An earlier run settled %d of %d %s.", total - to_do, total, what)

    def finished(self, name: str, record: Record) -> None:
        self._left -= 1
        seconds = (time.monotonic() - self._began) * self._left / (self._to_do - self._left)
        reason = f": {record['reason']}" if "reason" in record else ""
        left = f" (about {timedelta(seconds=round(seconds))} left)" if seconds >= 10 else ""
        log.info("[%d/%d] %s %s%s%s", self._total - self._left, self._total, name, record["status"], reason, left)
