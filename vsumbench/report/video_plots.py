"""Predicted against annotated scores, video by video: as a figure for a paper, or as a page."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats, Ints, Mask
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


@dataclass(frozen=True, eq=False)
class Curve:
    """Steps: `heights[i]` lasts from frame `edges[i]` to `edges[i + 1]`. Heights run from 0 at `low` to 1 at `high`."""

    edges: Ints
    heights: Floats
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Trace:
    video: Video
    fold: int | None
    figures: Mapping[str, float]  # by label
    predicted: Curve | None  # None for a binary summary
    annotated: Curve | None
    chosen: Ints | None  # (spans, 2), the second end left out; None if no metric needed a summary
    annotators: list[Ints]
    shots: Ints | None = None  # their first frames, if the summary is made of shots
    references: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by row, then by label

    @property
    def title(self) -> str:
        return self.video.raw_text.title or next(iter(self.video.aliases), "")

    @property
    def kept(self) -> float | None:
        """The summary's share of the frames."""
        return None if self.chosen is None else float(np.diff(self.chosen).sum()) / self.video.n_frames


def spans(mask: Mask) -> Ints:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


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


def write_figure(path: Path, format: str, traces: Sequence[Trace], name: str, footer: str) -> None:
    """The `footer` qualifies the figures."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(WIDTH_INCHES, 0.5 + PANEL_INCHES * len(traces)), layout="constrained")
        keys: dict[str, Any] = {}
        for panel, trace in zip(figure.subfigures(len(traces), squeeze=False).flat, traces, strict=True):
            keys |= _draw(panel, trace, name)
        columns = len(keys) if len(name) <= 10 else 2
        figure.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=columns, frameon=False)
        figure.supxlabel(textwrap.fill(footer, 150), fontsize=6, color=COLOURS["annotator"])
        figure.savefig(path, format=format, dpi=200, metadata=METADATA[format])


def _draw(panel: Any, trace: Trace, name: str) -> dict[str, Any]:
    """Returns what the legend explains."""
    video, keys = trace.video, {}
    heights = [2, 1] if trace.annotators else [1]
    axes = panel.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    rate = video.fps or 1

    def bars(axis: Any, spans: Any, band: tuple[float, float], **style: Any) -> Any:
        return axis.broken_barh(np.column_stack((spans[:, 0], np.diff(spans))) / rate, band, linewidth=0, **style)

    for label, curve, colour, width in (
        ("mean annotation", trace.annotated, COLOURS["annotated"], 0.7),
        (f"predicted: {textwrap.fill(name, 50)}", trace.predicted, COLOURS["predicted"], 1.3),
    ):
        if curve is not None:
            steps = (curve.edges / rate, np.append(curve.heights, curve.heights[-1]))
            (keys[label],) = axes[0].step(*steps, where="post", color=colour, linewidth=width)
    if trace.chosen is not None:
        for axis, band in zip(axes, [(-0.05, 1.1), (0.5, len(trace.annotators))], strict=False):
            keys["chosen for the summary"] = bars(axis, trace.chosen, band, color=COLOURS["chosen"], alpha=0.3)
    for number, spans in enumerate(trace.annotators, 1):
        keys["an annotator's summary"] = bars(axes[1], spans, (number - 0.4, 0.8), color=COLOURS["annotator"])
    if trace.annotators:
        count = len(trace.annotators)
        axes[1].set(ylim=(count + 0.5, 0.5), yticks=sorted({1, count}), ylabel="annotator")
    axes[0].set(xlim=(0, video.n_frames / rate), ylim=(-0.05, 1.05), ylabel="score")
    axes[0].set_yticks([0, 1], ["min", "max"])
    axes[-1].set_xlabel("seconds" if video.fps else "frame", labelpad=1)
    title = video.id if trace.fold is None else f"{video.id}, fold {trace.fold}"
    axes[0].set_title(title, loc="left", fontsize=8, fontweight="bold")
    axes[0].set_title("   ".join(f"{m} {v:z.3f}" for m, v in list(trace.figures.items())[:3]), loc="right", fontsize=8)
    return keys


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
