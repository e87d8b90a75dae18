"""The plot of a summary: scores over time, with the chosen shots shaded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

SCORE, CHOSEN, CUT = "#1f4e79", "#f2b35c", "#d5d5d5"
MOST_CUTS_DRAWN = 150


def plot_summary(summary: Mapping[str, Any], path: Path) -> None:
    seconds, shots = summary["seconds"], summary["shots"]
    scale, unit = (60, "minutes") if seconds > 300 else (1, "seconds")
    figure = Figure(figsize=(10, 3), layout="constrained")
    axes = figure.subplots()
    full_height = axes.get_xaxis_transform()
    chosen = [(shot["start"] / scale, (shot["end"] - shot["start"]) / scale) for shot in shots if shot["selected"]]
    axes.broken_barh(chosen, (0, 1), transform=full_height, color=CHOSEN, linewidth=0, label="in the summary")
    if 1 < len(shots) <= MOST_CUTS_DRAWN:
        cuts = [shot["start"] / scale for shot in shots[1:]]
        axes.vlines(cuts, 0, 1, transform=full_height, color=CUT, linewidth=0.8, label="shot boundary")
    edges = [time / scale for time in (*summary["steps"]["seconds"], seconds)]
    axes.stairs(summary["steps"]["scores"], edges, baseline=None, color=SCORE, linewidth=1.2, zorder=3, label="score")
    axes.set(xlim=(0, seconds / scale), xlabel=unit, ylabel=f"score of {summary['model']}")
    title = f"{summary['video'][:70]}: {summary['summary_seconds']:,.1f} s of {seconds:,.1f} s"
    axes.set_title(title, loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower right", ncols=3, frameon=False)
    figure.savefig(path, format="png", dpi=130)
