"""The pictures that `vsumbench score` is asked for. They are drawn from the predictions that were scored."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from vsumbench.core.arrays import true_runs
from vsumbench.core.errors import InputError, listed, option, require_extra
from vsumbench.core.outputs import OutputFile
from vsumbench.report.glossary import REFERENCE_ROWS, SIGNATURE, explained, metric_terms
from vsumbench.report.video_plots import Trace, curve, figure_format, page_text, write_figure
from vsumbench.scoring.evaluation import Evaluation
from vsumbench.scoring.measures import find_metric
from vsumbench.scoring.metric import HUMAN, RANDOM, SHIFTED, Metric
from vsumbench.scoring.result import Result
from vsumbench.scoring.scorecard import Scorecard
from vsumbench.scoring.significance import VideoResult

PAGE_VIDEOS, MOST_PAGE_VIDEOS = 200, 2000
FIGURE_VIDEOS, MOST_FIGURE_VIDEOS = 3, 20

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Pictures:
    """Which pictures to write. The options are checked at once, so that a mistake shows before scoring starts."""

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
        """With several seeds, the first is drawn."""
        result, rows, worst_by = card.result, self._named_rows(card), None
        if self.worst_first or self.worst_by:
            wanted = self.worst_by or result.definitions[0].name
            metric = find_metric(wanted, result.definitions, "metric of this result")
            rows.sort(key=lambda row: metric.merit(row.values[metric.name]) if metric.name in row.values else math.inf)
            worst_by = metric.label
        seed = f"seed {result.seeds[0]}" if len(result.runs) > 1 else ""
        if self.page:
            traces = self._traces(card, rows, PAGE_VIDEOS)
            shown = {"name": result.name, "result": result, "table": card.render("html"), "seed": seed}
            terms = metric_terms(result.shown_metrics) | explained(REFERENCE_ROWS, card.references.rows) | SIGNATURE
            self.page.write(page_text(traces, worst_by=worst_by, folds=_folds_of(card), terms=terms, **shown))
            _log_written(self.page, len(traces), len(rows))
        if self.figure:
            traces = self._traces(card, rows, FIGURE_VIDEOS)
            name = f"{result.name}, {seed}" if seed else result.name
            footer = " ".join([f"{result.heading}.", *result.qualifiers])
            with self.figure.writing() as partial:
                write_figure(partial, figure_format(self.figure.path), traces, name, footer)
            _log_written(self.figure, len(traces), len(rows))

    def _traces(self, card: Scorecard, rows: Sequence[VideoResult], usual: int) -> list[Trace]:
        count = self.most or (len(rows) if self.videos else usual)
        return [_trace(row, card) for row in rows[:count]]

    def _named_rows(self, card: Scorecard) -> list[VideoResult]:
        """The named videos in their order, or all."""
        rows = list(card.result.runs[0])
        ids = list(dict.fromkeys(map(_evaluation(card).request.dataset.catalog.resolve, self.videos)))
        check_scored(ids, card.result)
        return [row for id in ids for row in rows if row.video == id] if ids else rows


def _evaluation(card: Scorecard) -> Evaluation:
    if card.evaluation is None:
        raise InputError(f"A result holds no predictions to draw. Give the predictions of {card.result.name}.")
    return card.evaluation


def check_scored(ids: Sequence[str], result: Result) -> None:
    scored = dict.fromkeys(row.video for row in result.videos)
    if missing := [id for id in ids if id not in scored]:
        raise InputError(f"{listed(missing)} was not scored. Choose among {listed(scored)}.")


def _log_written(file: OutputFile, shown: int, videos: int) -> None:
    choose = listed(map(option, ("video", "worst_first", "max_videos")))
    rest = f" of {videos:,}; choose with {choose}" if shown < videos else ""
    log.info("Wrote %s. Videos shown: %d%s.", file.path, shown, rest)


def _folds_of(card: Scorecard) -> dict[str, list[int | None]]:
    """The folds that test each video."""
    folds = defaultdict(list)
    for row in card.result.videos:
        folds[row.video].append(row.fold)
    return folds


def _labelled(values: Mapping[str, float], metrics: Sequence[Metric]) -> dict[str, float]:
    return {metric.label: values[metric.name] for metric in metrics if metric.name in values}


def _trace(row: VideoResult, card: Scorecard) -> Trace:
    metrics = card.result.shown_metrics
    references = {
        name: _labelled(next(each.values for each in result.videos if each.video == row.video), metrics)
        for name, result in card.references.rows.items()
        if name in (SHIFTED, RANDOM, HUMAN)
    }
    return replace(video_trace(row, card.result, _evaluation(card), metrics), references=references)


def video_trace(row: VideoResult, result: Result, evaluation: Evaluation, metrics: Sequence[Metric]) -> Trace:
    """What is drawn for one row of the result's first run."""
    _, prepared, output = evaluation.placed(row.fold, row.video)
    video, selects = prepared.video, any(metric.judges == "summary" for metric in result.definitions)
    by_shots = selects and output.summary is None and result.protocol.selection == "knapsack"
    return Trace(
        video,
        row.fold,
        _labelled(row.values, metrics),
        None if output.summary is not None else curve(output.scaled, output.starts, video.n_frames),
        None if video.gtscore is None else curve(video.gtscore, video.picks, video.n_frames),
        true_runs(prepared.summary(output)) if selects or output.summary is not None else None,
        [] if video.user_summary is None else [true_runs(user) for user in video.user_summary],
        video.shots[:, 0] if by_shots and video.shots is not None else None,
    )
