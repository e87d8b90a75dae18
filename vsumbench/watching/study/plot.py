"""The plot of a study: each method's share of the votes, with its interval."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

from vsumbench.report.video_plots import COLOURS, saved_figure


def plot_shares(path: Path, format: str, shares: Mapping[str, tuple[float, ...]], title: str, footer: str) -> None:
    """`shares` maps each bar's name to its share and the ends of its interval. The last bar is no method's."""
    with saved_figure(path, format, 1.1 + 0.4 * len(shares), footer) as figure:
        axes = figure.subplots()
        for row, (share, low, high, *_) in enumerate(shares.values()):
            colour = COLOURS["predicted" if row < len(shares) - 1 else "annotator"]
            axes.barh(row, 100 * share, 0.6, color=colour, alpha=0.6)
            axes.errorbar(100 * share, row, xerr=[[100 * (share - low)], [100 * (high - share)]], color="k", capsize=3)
        labels = [f"{textwrap.fill(name, 30, max_lines=2)}: {found[0]:.0%}" for name, found in shares.items()]
        axes.set_yticks(range(len(shares)), labels)
        axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5), xlabel="chosen, of the times shown (%)")
        axes.set_title(title, loc="left")
