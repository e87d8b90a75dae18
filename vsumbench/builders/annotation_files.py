"""A user's annotations: a table of spans, or JSON with a value for each frame or step. Labels follow from them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from vsumbench.builders.video_files import folded
from vsumbench.core.arrays import Array, Floats
from vsumbench.core.choices import SpanUnit
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_size, read_json
from vsumbench.core.predictions import as_scores
from vsumbench.core.span_tables import SPAN_COLUMNS, SpanRow, read_span_table
from vsumbench.core.spans import PastEndError, Spans
from vsumbench.core.tables import is_json, plain_name, warn_unread
from vsumbench.core.video import Video
from vsumbench.sources.text_files import COLUMNS as TEXT_COLUMNS
from vsumbench.summary.hold import hold
from vsumbench.summary.knapsack import check_limit
from vsumbench.summary.select import budget_frames, summarize

COLUMNS = {
    "video": TEXT_COLUMNS["video"],
    "annotator": ("annotator", "annotator_id", "annotator_name", "user", "user_id", "user_name", "rater", "rater_id"),
}
REMARKS = ("note", "comment", "remark", "title", "description", "category", "query", "url")
MAX_ANNOTATORS = 200


@dataclass(frozen=True)
class Annotations:
    """`videos` maps a video, as the file names it, to each annotator's spans or values."""

    path: Path
    videos: dict[str, list[list[SpanRow]]] | dict[str, list[Floats]]
    rated: bool  # True for ratings on a scale, False for summaries of 0 and 1
    unit: SpanUnit = "second"

    def put_on(self, video: Video, key: str, times: Floats, unseen: float = 0) -> Video:
        """The video with the ratings or summaries that the file lists under `key`. `completed` adds the rest.

        `times` has each frame's start, then the video's end. The real video may last `unseen` seconds longer, as when
        features lack a last, partial row.
        """
        rows = []
        for given in self.videos[key]:
            if isinstance(given, list):
                rows.append(self._from_spans(given, video, times, unseen))
            elif len(given) in (video.n_frames, video.n_steps):
                rows.append(given if len(given) == video.n_frames else hold(given, video.picks, video.n_frames))
            else:
                raise InputError(
                    f"{self.path}: {key} has {len(given)} values, but the video has {video.n_frames} frames and "
                    f"{video.n_steps} steps."
                )
        values = np.array(rows)
        if not self.rated:
            return video.annotated(user_summary=values > 0)
        is_small = values.max() < 256 and not (values % 1).any()
        return video.annotated(user_scores=values.astype(np.uint8 if is_small else float))

    def _from_spans(self, rows: list[SpanRow], video: Video, times: Floats, unseen: float) -> Floats:
        try:
            return Spans([row.span for row in rows], self.unit).on_frames(video, times, unseen)
        except PastEndError as error:
            advice = " Times are seconds, not frames." if self.unit == "second" else ""
            raise InputError(f"{rows[error.index].where}: {error}{advice}") from None


def read_annotations(path: Path) -> Annotations:
    check_size(path)
    found = _read_json(path) if is_json(path) else _read_spans(path)
    if crowded := [video for video, annotators in found.videos.items() if len(annotators) > MAX_ANNOTATORS]:
        raise InputError(f"{path}: {crowded[0]} has more than the limit of {MAX_ANNOTATORS} annotators.")
    return found


def _read_json(path: Path) -> Annotations:
    document = read_json(path)
    if not isinstance(document, dict):
        raise InputError(
            f"{path} should be a JSON object that maps each video to its values, or to a list for each annotator."
        )
    videos = {}
    for video, values in document.items():
        several = isinstance(values, list) and values and isinstance(values[0], list)
        videos[video] = [as_scores(row, f"{path}: {video}") for row in (values if several else [values])]
        if min(row.min() for row in videos[video]) < 0:
            raise InputError(f"{path}: {video} has a value below 0. Use a scale that begins at 0 or above.")
    used = {value for annotators in videos.values() for row in annotators for value in np.unique(row).tolist()}
    return Annotations(path, videos, _is_rated(used, path))


def _read_spans(path: Path) -> Annotations:
    table = read_span_table(path, COLUMNS)
    # Any other column may hold ratings, tell annotators apart, or give the times another unit.
    if unknown := [name for name in table.unread if plain_name(name).removesuffix("s") not in REMARKS]:
        raise InputError(
            f"{path} has {listed(map(repr, unknown))}, which may change the annotations. Rename each such column to "
            f"one of {listed([*COLUMNS, *SPAN_COLUMNS])}. To leave a column out, rename it to `note` or remove it."
        )
    if table.blank:
        raise InputError(f"{table.blank[0][0]}: the start is empty. Fill it in on every row.")
    warn_unread(table.unread, path)
    videos: dict[str, dict[str, list[SpanRow]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(table.rows, key=lambda row: row.start):
        videos[row.cells["video"]][folded(row.cells.get("annotator", ""))].append(row)
    spans = {video: [annotators[name] for name in sorted(annotators)] for video, annotators in videos.items()}
    for one, other in (pair for annotators in spans.values() for rows in annotators for pair in pairwise(rows)):
        if other.start < one.end and not np.isclose(other.start, one.end, rtol=1e-12):  # a start plus a duration
            raise InputError(
                f"{other.where}: the span overlaps that of {one.where}. "
                "If they come from two people, add a column `annotator`."
            )
    used = {1 if row.score is None else row.score for row in table.rows}
    return Annotations(path, spans, _is_rated(used, path), table.unit or "second")


def _is_rated(used: set[float], path: Path) -> bool:
    if not any(used):
        raise InputError(f"{path} has no annotation above 0.")
    return not used <= {0, 1}


def raw_annotations(video: Video) -> dict[str, Array]:
    """What the annotators gave: ratings, or else summaries."""
    name = "user_summary" if video.user_scores is None else "user_scores"
    return {name: video.annotations[name]} if name in video.annotations else {}


def highest_value(videos: Iterable[Video]) -> float:
    return max((float(values.max()) for video in videos for values in raw_annotations(video).values()), default=0) or 1


def completed(video: Video, highest: float) -> Video:
    """The video with `gtscore`, and with a summary of each annotator's ratings, unless it has `gtscore` already."""
    if video.labelled:
        check_limit(len(video.shots), budget_frames(video.n_frames), video.id)
    if video.gtscore is not None or not video.labelled:
        return video
    [values] = raw_annotations(video).values()
    video = video.annotated(gtscore=(values[:, video.picks].mean(axis=0) / highest).astype(np.float32))
    if video.user_scores is None:
        return video
    return video.annotated(user_summary=np.array([summarize(row.astype(float), video.shots) for row in values]))


def is_derived(video: Video, highest: float) -> bool:
    """Whether all its annotations follow from the annotators' own, as they do in a build and need not in an import."""
    if video.shots is None or not (raw := raw_annotations(video)):
        return False
    bare = Video(video.id, video.n_frames, picks=video.picks, annotations={"shots": video.shots, **raw})
    again = completed(bare, highest).annotations
    return all(np.array_equal(values, again.get(name, ())) for name, values in video.annotations.items())
