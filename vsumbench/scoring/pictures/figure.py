"""`score --plot`: a figure for a paper, with a panel for each video."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.errors import InputError, require_extra
from vsumbench.core.files import PathLike, atomic_path
from vsumbench.scoring.pictures.traces import COLOURS, Trace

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


def figure_format(path: PathLike) -> str:
    require_extra("report", "matplotlib")
    format = Path(path).suffix.casefold().removeprefix(".")
    if format not in METADATA:
        raise InputError(f"{path} should end in .pdf, .svg or .png.")
    return format


def write_figure(path: PathLike, traces: Sequence[Trace], name: str, synthetic: bool) -> None:
    format = figure_format(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(WIDTH_INCHES, 0.3 + PANEL_INCHES * len(traces)), layout="constrained")
        keys: dict[str, Any] = {}
        for panel, trace in zip(figure.subfigures(len(traces), squeeze=False).flat, traces, strict=True):
            keys |= _draw(panel, trace, name, synthetic)
        columns = len(keys) if len(name) <= 10 else 2
        figure.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=columns, frameon=False)
        with atomic_path(path) as partial:
            figure.savefig(partial, format=format, dpi=200, metadata=METADATA[format])


def _draw(panel: Any, trace: Trace, name: str, synthetic: bool) -> dict[str, Any]:
    """Returns what the legend explains."""
    video, row, keys = trace.video, trace.row, {}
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
    title = video.id + f", fold {row.fold}" * (row.fold is not None) + " (synthetic)" * synthetic
    axes[0].set_title(title, loc="left", fontsize=8, fontweight="bold")
    axes[0].set_title("   ".join(f"{m} {v:z.3f}" for m, v in list(trace.figures.items())[:3]), loc="right", fontsize=8)
    return keys
