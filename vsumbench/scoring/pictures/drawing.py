"""The pictures that `vsumbench score` is asked for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, require_extra
from vsumbench.core.predictions import Predictions
from vsumbench.scoring.availability import wanted_metrics
from vsumbench.scoring.markup import one_line
from vsumbench.scoring.pictures.figure import figure_format, write_figure
from vsumbench.scoring.pictures.page import write_page
from vsumbench.scoring.pictures.traces import pick_rows, trace
from vsumbench.scoring.report import Report

PAGE_VIDEOS, MOST_PAGE_VIDEOS = 200, 2000
FIGURE_VIDEOS, MOST_FIGURE_VIDEOS = 3, 20

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Pictures:
    """Checked when it is made, so that a mistake shows before the scoring starts."""

    name: str
    page: Path | None = None
    figure: Path | None = None
    videos: Sequence[str] = ()
    worst_first: bool = False
    worst_by: str | None = None  # by default the first metric
    most: int | None = None

    def __post_init__(self) -> None:
        one_line(self.name, "A method's name")
        wanted_metrics(self.worst_by)
        if self.page:
            require_extra("report", "jinja2")
            if self.page.suffix.casefold() not in (".html", ".htm"):
                raise InputError(f"{self.page} should end in .html.")
        if self.figure:
            figure_format(self.figure)
        limit = MOST_FIGURE_VIDEOS if self.figure else MOST_PAGE_VIDEOS
        if not 0 <= (count := self.most or len(self.videos)) <= limit:
            raise InputError(f"A {'figure' if self.figure else 'page'} shows 1 to {limit:,} videos, not {count:,}.")

    def write(self, report: Report, predictions: Predictions, dataset: Dataset) -> None:
        result = report.result
        worst_by = (
            (wanted_metrics(self.worst_by) or [*result.metrics])[0] if self.worst_first or self.worst_by else None
        )
        rows = pick_rows(result, dataset, self.videos, worst_by)
        for path, usual in ((self.page, PAGE_VIDEOS), (self.figure, FIGURE_VIDEOS)):
            if path is None:
                continue
            shown = rows[: self.most or (len(rows) if self.videos else usual)]
            traces = [trace(row, result, predictions, dataset) for row in shown]
            if path is self.page:
                write_page(path, report, traces, self.name, worst_by)
            else:
                write_figure(path, traces, self.name, result.synthetic)
            rest = f" of {len(rows):,}; choose with --video, --worst-first or --max-videos" * (len(shown) < len(rows))
            log.info("Wrote %s. Videos shown: %d%s.", path, len(shown), rest)
