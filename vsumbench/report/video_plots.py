"""Predicted against annotated scores, video by video: as a figure for a paper, or as a page."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.core.errors import InputError, require_extra
from vsumbench.core.files import PathLike
from vsumbench.core.video import Video
from vsumbench.report.pages import environment
from vsumbench.summary.hold import hold, row_means, run_starts

TICKS = 4
MOST_POINTS = 2000
COLOURS = {"annotated": "#009e73", "predicted": "#0072b2", "chosen": "#e69f00", "annotator": "#5c6672"}
# No dates, so that the same figure gives the same file.
METADATA: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
STYLE: Any = {
    "font.size": 8,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "vsumbench",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
WIDTH_INCHES, PANEL_INCHES = 7, 1.9
METHOD_INCHES, THUMBNAIL_INCHES, THUMBNAILS = 0.7, 0.6, 6
CHOSEN: dict[str, Any] = {"color": COLOURS["chosen"], "alpha": 0.3}


@dataclass(frozen=True, eq=False)
class Curve:
    """Steps: `heights[i]` lasts from frame `edges[i]` to `edges[i + 1]`. Heights run from 0 at `low` to 1 at `high`."""

    edges: Ints
    heights: Floats
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Trace:
    """What is drawn for one method on one video."""

    video: Video
    fold: int | None
    metrics: Mapping[str, float]  # by label
    predicted: Curve | None  # None for a binary summary
    annotated: Curve | None
    chosen: Ints | None  # (spans, 2) as [first, after); None if no metric needed a summary
    annotators: list[Ints]
    shots: Ints | None = None  # their first frames, if the summary is made of shots
    references: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by row, then by label

    @property
    def title(self) -> str:
        return self.video.raw_text.title or next(iter(self.video.aliases), "")

    @property
    def rate(self) -> float:
        """Frames in one unit of the time axis."""
        return self.video.fps or 1

    @property
    def kept(self) -> float | None:
        """The summary's share of the frames."""
        return None if self.chosen is None else float(np.diff(self.chosen).sum()) / self.video.n_frames


def curve(values: Floats, starts: Ints, n_frames: int) -> Curve:
    if len(starts) > MOST_POINTS:
        frames, starts = hold(values, starts, n_frames), np.arange(MOST_POINTS) * n_frames // MOST_POINTS
        values = row_means(frames, starts)
    changes = run_starts(values)
    low, high = float(values.min()), float(values.max())
    heights = (values[changes] - low) / (high - low) if high > low else np.full(len(changes), 0.5)
    return Curve(np.append(starts[changes], n_frames), heights, low, high)


def figure_format(path: PathLike) -> str:
    require_extra("report", "matplotlib")
    format = Path(path).suffix.casefold().removeprefix(".")
    if format not in METADATA:
        raise InputError(f"{path} should end in .pdf, .svg or .png.")
    return format


def key_frames(trace: Trace) -> list[int]:
    """The frames for thumbnails: the middles of the summary's longest parts, or else the peak of each sixth."""
    if trace.chosen is not None:
        longest = trace.chosen[np.argsort(trace.chosen[:, 0] - trace.chosen[:, 1], kind="stable")[:THUMBNAILS]]
        return sorted((longest.sum(axis=1) // 2).tolist())
    if trace.predicted is None:
        return []
    middles, heights = (trace.predicted.edges[:-1] + trace.predicted.edges[1:]) // 2, trace.predicted.heights
    parts = middles * THUMBNAILS // trace.video.n_frames
    return [int(middles[parts == part][heights[parts == part].argmax()]) for part in np.unique(parts)]


@contextmanager
def saved_figure(path: Path, format: str, inches: float, footer: str) -> Iterator[Any]:
    """A figure that is saved when the block ends. The `footer` says how its values were computed."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(WIDTH_INCHES, inches), layout="constrained")
        yield figure
        figure.supxlabel(textwrap.fill(footer, 150), fontsize=6, color=COLOURS["annotator"])
        figure.savefig(path, format=format, dpi=200, metadata=METADATA[format])


def write_figure(path: Path, format: str, traces: Sequence[Trace], name: str, footer: str) -> None:
    """One method, with a panel for each video."""
    with saved_figure(path, format, 0.5 + PANEL_INCHES * len(traces), footer) as figure:
        keys: dict[str, Any] = {}
        for panel, trace in zip(figure.subfigures(len(traces), squeeze=False).flat, traces, strict=True):
            heights = [2, 1] if trace.annotators else [1]
            axes = panel.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
            keys |= _draw_scores(axes[0], trace, _place(trace), f"predicted: {textwrap.fill(name, 50)}")
            if trace.annotators:
                if trace.chosen is not None:
                    _bars(axes[1], trace, trace.chosen, (0.5, len(trace.annotators)), **CHOSEN)
                keys |= _draw_annotators(axes[1], trace)
            axes[-1].set_xlabel("seconds" if trace.video.fps else "frame", labelpad=1)
        columns = len(keys) if len(name) <= 10 else 2
        figure.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=columns, frameon=False)


MethodsOnVideo = tuple[Mapping[str, Trace], Mapping[int, Array]]
"""Each method's trace of one video, and either no thumbnails or those of every trace's `key_frames`."""


def write_methods_figure(path: Path, format: str, videos: Sequence[MethodsOnVideo], footer: str) -> None:
    """For each video, a panel for each method."""
    heights: list[float] = []
    for traces, thumbnails in videos:
        heights += ([METHOD_INCHES, THUMBNAIL_INCHES] if thumbnails else [METHOD_INCHES]) * len(traces)
        heights += [METHOD_INCHES] if next(iter(traces.values())).annotators else []
    titles = sum(len(traces) + 1 for traces, _ in videos)
    with saved_figure(path, format, 0.8 + sum(heights) + 0.4 * titles, footer) as figure:
        axes = iter(figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0])
        keys: dict[str, Any] = {}
        for traces, thumbnails in videos:
            for name, trace in traces.items():
                axis = next(axes)
                keys |= _draw_scores(axis, trace, name if len(name) <= 60 else f"{name[:57]}...", "predicted")
                if thumbnails:
                    _draw_thumbnails(next(axes), axis, trace, thumbnails)
            if trace.annotators:
                axis = next(axes)
                keys |= _draw_annotators(axis, trace)
            axis.set_xlabel(f"{'seconds' if trace.video.fps else 'frame'} of {_place(trace)}", labelpad=1)
        figure.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=len(keys), frameon=False)


def _place(trace: Trace) -> str:
    return trace.video.id if trace.fold is None else f"{trace.video.id}, fold {trace.fold}"


def _bars(axis: Any, trace: Trace, spans: Ints, band: tuple[float, float], **style: Any) -> Any:
    ranges = np.column_stack((spans[:, 0], np.diff(spans))) / trace.rate
    return axis.broken_barh(ranges, band, linewidth=0, **style)


def _draw_scores(axis: Any, trace: Trace, title: str, predicted: str) -> dict[str, Any]:
    """Returns what the legend explains."""
    keys = {}
    for label, curve, colour, width in (
        ("mean annotation", trace.annotated, COLOURS["annotated"], 0.7),
        (predicted, trace.predicted, COLOURS["predicted"], 1.3),
    ):
        if curve is not None:
            steps = (curve.edges / trace.rate, np.append(curve.heights, curve.heights[-1]))
            (keys[label],) = axis.step(*steps, where="post", color=colour, linewidth=width)
    if trace.chosen is not None:
        keys["chosen for the summary"] = _bars(axis, trace, trace.chosen, (-0.05, 1.1), **CHOSEN)
    axis.set(xlim=(0, trace.video.n_frames / trace.rate), ylim=(-0.05, 1.05), ylabel="score")
    axis.set_yticks([0, 1], ["min", "max"])
    axis.set_title(title, loc="left", fontsize=8, fontweight="bold")
    axis.set_title("   ".join(f"{m} {v:z.3f}" for m, v in list(trace.metrics.items())[:3]), loc="right", fontsize=8)
    return keys


def _draw_annotators(axis: Any, trace: Trace) -> dict[str, Any]:
    count = len(trace.annotators)
    for number, spans in enumerate(trace.annotators, 1):
        bars = _bars(axis, trace, spans, (number - 0.4, 0.8), color=COLOURS["annotator"])
    axis.set(xlim=(0, trace.video.n_frames / trace.rate), ylim=(count + 0.5, 0.5))
    axis.set(yticks=sorted({1, count}), ylabel="annotator")
    return {"an annotator's summary": bars}


def _draw_thumbnails(strip: Any, scores: Any, trace: Trace, thumbnails: Mapping[int, Array]) -> None:
    """A number ties each one to its moment in the scores above it."""
    strip.set_axis_off()
    tag = {"fontsize": 6, "ha": "center", "va": "center", "bbox": {"boxstyle": "circle,pad=0.15", "fc": "w", "lw": 0.5}}
    frames = key_frames(trace)
    for position, frame in enumerate(frames):
        left = (position + (THUMBNAILS - len(frames)) / 2) / THUMBNAILS
        inset = strip.inset_axes((left + 0.004, 0, 1 / THUMBNAILS - 0.008, 1))
        inset.imshow(thumbnails[frame])
        inset.set_axis_off()
        inset.annotate(str(position + 1), (0, 1), (6, -6), "axes fraction", "offset points", **tag)
        scores.text(frame / trace.rate, 0.05, str(position + 1), **tag)


def _line(curve: Curve) -> str:
    """An SVG path. x is the frame, and y runs from 100 at the lowest score to 0 at the highest."""
    steps = zip(curve.heights.tolist(), curve.edges[1:].tolist(), strict=True)
    return "M0 " + "V".join(f"{100 * (1 - height):.1f}H{end}" for height, end in steps)


def _blocks(spans: Ints, top: float, height: float) -> str:
    return "".join(f"M{first} {top:g}H{after}v{height:g}H{first}z" for first, after in spans.tolist())


def _marks(frames: Ints, top: float, height: float) -> str:
    return "".join(f"M{frame} {top:g}v{height:g}" for frame in frames.tolist() if frame)


def _ticks(video: Video) -> list[str]:
    frames = [video.n_frames * step / TICKS for step in range(TICKS + 1)]
    if not video.fps:
        return ["frame 0", *(f"{frame:,.0f}" for frame in frames[1:])]
    return ["{}:{:02}".format(*divmod(round(frame / video.fps), 60)) for frame in frames]


def page_text(traces: Sequence[Trace], **shown: Any) -> str:
    pages = environment()
    pages.filters |= {"line": _line, "blocks": _blocks, "marks": _marks, "ticks": _ticks}
    return pages.get_template("report.html").render(traces=traces, colours=COLOURS, **shown)
