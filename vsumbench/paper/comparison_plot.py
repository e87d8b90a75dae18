"""Several methods on one video, with frames of what each of them chose."""

from collections.abc import Sequence
from pathlib import Path

from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, listed, option, require_extra
from vsumbench.core.files import PathLike
from vsumbench.core.outputs import OutputFile
from vsumbench.core.video import Video
from vsumbench.report.video_plots import figure_format, key_frames, write_methods_figure
from vsumbench.scoring.compare import Comparison
from vsumbench.scoring.pictures import check_scored, video_trace

MOST_METHODS = 10
THUMBNAIL_PIXELS = 480  # the longer side


def plot_file(path: PathLike, video_file: PathLike | None, replace: bool) -> OutputFile:
    """Checks what it can before any scoring."""
    figure_format(path)
    if video_file is not None:
        require_extra("build", "av")
        if not Path(video_file).is_file():
            raise InputError(f"{video_file} is not a file. Give the file of the video that is drawn.")
    file = OutputFile(Path(path), "compare", replace, [video_file])
    file.check()
    return file


def plot_comparison(
    comparison: Comparison,
    path: PathLike,
    *,
    video: str | None = None,
    video_file: PathLike | None = None,
    replace: bool = False,
) -> str:
    """Draw each method's scores and summary for one video.

    With several seeds or folds, the first is drawn. It needs the extra `report`.

    Args:
        comparison: What `compare` returned, for up to 10 methods. Saved results hold no predictions to draw.
        path: The .pdf, .svg or .png file to write.
        video: The video's id. By default, the one that `video_file` is named after, or else the first that was scored.
        video_file: The video's own file, for thumbnails. It must be as long as the dataset's video. This needs the
            extra `build`.
        replace: Overwrite a file that is not an earlier plot.

    Returns:
        The id of the video that was drawn.

    Example:
        ```python
        demo = vb.load("demo")
        truth = {video.id: video.gtscore for video in demo}
        backwards = {video.id: video.gtscore[::-1] for video in demo}
        comparison = vb.compare({"truth": truth, "backwards": backwards}, demo)
        vb.plot_comparison(comparison, "methods.pdf", video="video_1")
        ```
    """
    file, evaluations = plot_file(path, video_file, replace), comparison.evaluations
    methods = [row for row in comparison.rows if not row.reference]
    if saved := [row.name for row in methods if row.name not in evaluations]:
        raise InputError(f"A result holds no predictions to draw. Give the predictions of {listed(saved)}.")
    if len(methods) > MOST_METHODS:
        raise InputError(f"A plot shows up to {MOST_METHODS} methods, not {len(methods)}.")
    id = _video_id(comparison, video, video_file)
    traces = {}
    for row in methods:
        scored = next(each for each in row.result.runs[0] if each.video == id)
        name = f"{row.name}, first of {row.runs} runs" if row.runs > 1 else row.name
        traces[name] = video_trace(scored, row.result, evaluations[row.name], comparison.definitions)
    frames = sorted({frame for trace in traces.values() for frame in key_frames(trace)})
    thumbnails = _thumbnails(Path(video_file), next(iter(traces.values())).video, frames) if video_file else {}
    facts = [f"{row.name}: held out {row.facts['held_out']}, epoch {row.facts['epoch']}." for row in methods]
    footer = " ".join([f"{comparison.result.heading}.", *facts])
    with file.writing() as partial:
        write_methods_figure(partial, figure_format(path), traces, thumbnails, footer)
    return id


def _video_id(comparison: Comparison, video: str | None, video_file: PathLike | None) -> str:
    catalog = next(iter(comparison.evaluations.values())).request.dataset.catalog
    if video is not None:
        id = catalog.resolve(video)
    elif video_file is not None:
        try:
            id = catalog.resolve(Path(video_file).stem)
        except InputError:
            raise InputError(f"{video_file} is not named after a video. Name one with {option('video')}.") from None
    else:
        id = comparison.result.videos[0].video
    check_scored([id], comparison.result)
    return id


def _thumbnails(path: Path, video: Video, frames: Sequence[int]) -> dict[int, Array]:
    from vsumbench.builders.seeking import pictures_of

    return dict(zip(frames, pictures_of(path, video, frames, THUMBNAIL_PIXELS), strict=True))
