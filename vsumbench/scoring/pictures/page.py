"""`score --report`: one page with a picture of each video."""

from collections.abc import Sequence

from vsumbench.core.arrays import Ints
from vsumbench.core.files import PathLike, write_text
from vsumbench.core.video import Video
from vsumbench.scoring.markup import METRIC_TITLES
from vsumbench.scoring.pictures.html import environment
from vsumbench.scoring.pictures.traces import COLOURS, Curve, Trace
from vsumbench.scoring.report import Report

TICKS = 4


def _line(curve: Curve) -> str:
    """An SVG path. x is the frame, and y runs from 100 at the lowest score to 0 at the highest."""
    steps = zip(curve.heights.tolist(), curve.edges[1:].tolist(), strict=True)
    return "M0 " + "V".join(f"{100 * (1 - height):.1f}H{end}" for height, end in steps)


def _blocks(spans: Ints, top: float, height: float) -> str:
    return "".join(f"M{first} {top:g}H{after}v{height:g}H{first}z" for first, after in spans.tolist())


def _ticks(video: Video) -> list[str]:
    frames = [video.n_frames * step / TICKS for step in range(TICKS + 1)]
    if not video.fps:
        return ["frame 0", *(f"{frame:,.0f}" for frame in frames[1:])]
    return ["{}:{:02}".format(*divmod(round(frame / video.fps), 60)) for frame in frames]


def write_page(path: PathLike, report: Report, traces: Sequence[Trace], name: str, worst_by: str | None) -> None:
    pages = environment()
    pages.filters |= {"line": _line, "blocks": _blocks, "ticks": _ticks}
    result = report.result
    metrics = [metric for metric in METRIC_TITLES if metric in result.metrics] or list(result.metrics)
    text = pages.get_template("report.html").render(
        name=name,
        report=report,
        result=result,
        traces=traces,
        metrics=metrics,
        titles=METRIC_TITLES,
        worst_by=worst_by,
        colours=COLOURS,
    )
    write_text(path, text)
