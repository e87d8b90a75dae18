"""The pictures that `vsumbench score` is asked for. They are drawn from the predictions that were scored."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from vsumbench.core.errors import InputError, listed, option, require_extra
from vsumbench.core.outputs import OutputFile
from vsumbench.report.video_plots import Trace, curve, figure_format, page_text, spans, write_figure
from vsumbench.scoring.measures import find_metric
from vsumbench.scoring.outputs import checked_output, prepare
from vsumbench.scoring.scorecard import Scorecard
from vsumbench.scoring.significance import VideoResult

PAGE_VIDEOS, MOST_PAGE_VIDEOS = 200, 2000
FIGURE_VIDEOS, MOST_FIGURE_VIDEOS = 3, 20

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Pictures:
    """Checked when it is made, so that a mistake shows before the scoring starts."""

    page: OutputFile | None = None
    figure: OutputFile | None = None
    videos: Sequence[str] = ()
    worst_first: bool = False
    worst_by: str | None = None  # by default the first metric
    most: int | None = None

    def __post_init__(self) -> None:
        if self.page:
            require_extra("report", "jinja2")
            if self.page.path.suffix.casefold() not in (".html", ".htm"):
                raise InputError(f"{self.page.path} should end in .html.")
            self.page.check()
        if self.figure:
            figure_format(self.figure.path)
            self.figure.check()
        limit = MOST_FIGURE_VIDEOS if self.figure else MOST_PAGE_VIDEOS
        if not 0 <= (count := self.most or len(self.videos)) <= limit:
            raise InputError(f"A {'figure' if self.figure else 'page'} shows 1 to {limit:,} videos, not {count:,}.")

    def write(self, card: Scorecard) -> None:
        """Of several seeds, the first is drawn."""
        result, rows, worst_by = card.result, self._named_rows(card), None
        if self.worst_first or self.worst_by:
            metric = find_metric(
                self.worst_by or result.definitions[0].name, result.definitions, "metric of this result"
            )
            rows.sort(
                key=lambda row: metric.merit(row.values[metric.name]) if metric.name in row.values else float("inf")
            )
            worst_by = metric.label
        seed = f"seed {result.seeds[0]}" if len(result.runs) > 1 else ""
        for file, usual in ((self.page, PAGE_VIDEOS), (self.figure, FIGURE_VIDEOS)):
            if file is None:
                continue
            traces = [_trace(row, card) for row in rows[: self.most or (len(rows) if self.videos else usual)]]
            if file is self.page:
                shown = {"name": result.name, "result": result, "table": card.render("html"), "seed": seed}
                file.write(page_text(traces, worst_by=worst_by, **shown))
            else:
                name, footer = ", ".join(filter(None, (result.name, seed))), " ".join(result.qualifiers)
                with file.writing() as partial:
                    write_figure(partial, figure_format(file.path), traces, name, f"{result.heading}. {footer}")
            choose = listed(map(option, ("video", "worst_first", "max_videos")))
            rest = f" of {len(rows):,}; choose with {choose}" if len(traces) < len(rows) else ""
            log.info("Wrote %s. Videos shown: %d%s.", file.path, len(traces), rest)

    def _named_rows(self, card: Scorecard) -> list[VideoResult]:
        """The named videos in their order, or all."""
        rows = list(card.result.runs[0])
        ids = list(dict.fromkeys(map(card.evaluation.request.dataset.catalog.resolve, self.videos)))
        if missing := [id for id in ids if all(row.video != id for row in rows)]:
            raise InputError(f"{listed(missing)} was not scored. Choose among {listed(row.video for row in rows)}.")
        return [row for id in ids for row in rows if row.video == id] if ids else rows


def _trace(row: VideoResult, card: Scorecard) -> Trace:
    result, dataset = card.result, card.evaluation.request.dataset
    prepared = prepare(dataset[row.video], dataset.info, result.protocol)
    output = checked_output(card.evaluation.chosen[0].predictions, row.fold, prepared, result.rescale, False)
    video, selects = prepared.video, any(metric.judges == "summary" for metric in result.definitions)
    return Trace(
        video,
        row.fold,
        {metric.label: row.values[metric.name] for metric in result.shown_metrics if metric.name in row.values},
        None if output.summary is not None else curve(output.scaled, output.starts, video.n_frames),
        None if video.gtscore is None else curve(video.gtscore, video.picks, video.n_frames),
        spans(prepared.summary(output)) if selects or output.summary is not None else None,
        [] if video.user_summary is None else [spans(user) for user in video.user_summary],
    )
