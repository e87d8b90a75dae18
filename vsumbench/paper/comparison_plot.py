"""Several methods on the same videos, with frames of what each of them chose."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, listed, option, require_extra
from vsumbench.core.files import PathLike, as_paths
from vsumbench.core.outputs import OutputFile
from vsumbench.core.video import Video
from vsumbench.report.video_plots import MethodsOnVideo, figure_format, key_frames, write_methods_figure
from vsumbench.scoring.comparison_table import ComparisonTable
from vsumbench.scoring.pictures import check_scored, video_trace

MOST_METHODS, MOST_VIDEOS = 10, 6
THUMBNAIL_PIXELS = 480  # the longer side


def plot_file(path: PathLike, video_files: Sequence[PathLike], replace: bool) -> OutputFile:
    """Checks what it can before any scoring."""
    figure_format(path)
    for video_file in video_files:
        require_extra("build", "av")
        if not Path(video_file).is_file():
            raise InputError(f"{video_file} is not a file. Give the file of the video that is drawn.")
    file = OutputFile(Path(path), "compare", replace, video_files)
    file.check()
    return file


def plot_comparison(
    comparison: ComparisonTable,
    path: PathLike,
    *,
    video: str | Sequence[str] | None = None,
    video_file: PathLike | Sequence[PathLike] | None = None,
    replace: bool = False,
) -> str:
    """Draw each method's scores and summary for one video, or for several.

    With several seeds or folds, the first is drawn. It needs the extra `report`.

    Args:
        comparison: What `compare` returned, for up to 10 methods. Saved results hold no predictions to draw.
        path: The .pdf, .svg or .png file to write.
        video: A video's id, or a list of up to 6. By default, those that the files are named after, or else the first
            that was scored.
        video_file: Each video's own file, for thumbnails. It must be as long as the dataset's video. This needs the
            extra `build`.
        replace: Overwrite a file that is not an earlier plot.

    Returns:
        The id of the video that was drawn. Several have commas between them.

    Example:
        ```python
        demo = vb.load("demo")
        truth = {video.id: video.gtscore for video in demo}
        backwards = {video.id: video.gtscore[::-1] for video in demo}
        comparison = vb.compare({"truth": truth, "backwards": backwards}, demo)
        vb.plot_comparison(comparison, "methods.pdf", video="video_1")
        ```
    """
    names = [video] if isinstance(video, str) else list(video or ())
    files = as_paths(video_file)
    if (names and files and len(names) != len(files)) or len(names or files) > MOST_VIDEOS:
        raise InputError(f"Give up to {MOST_VIDEOS} videos, and a {option('video_file')} for each or for none.")
    file = plot_file(path, files, replace)
    methods = [row for row in comparison.rows if not row.reference]
    if saved := [row.name for row in methods if row.name not in comparison.evaluations]:
        raise InputError(f"A result holds no predictions to draw. Give the predictions of {listed(saved)}.")
    if len(methods) > MOST_METHODS:
        raise InputError(f"A plot shows up to {MOST_METHODS} methods, not {len(methods)}.")
    ids = [_video_id(comparison, *pair) for pair in list(zip_longest(names, files)) or [(None, None)]]
    drawn = [_on_video(comparison, *pair) for pair in zip_longest(ids, files)]
    facts = [f"{row.name}: held out {row.facts['held_out']}, epoch {row.facts['epoch']}." for row in methods]
    footer = " ".join([f"{comparison.result.heading}.", *facts])
    with file.writing() as partial:
        write_methods_figure(partial, figure_format(path), drawn, footer)
    return ", ".join(ids)


def _on_video(comparison: ComparisonTable, id: str, video_file: PathLike | None) -> MethodsOnVideo:
    traces = {}
    for name, evaluation in comparison.evaluations.items():
        result = evaluation.result
        scored = next(each for each in result.runs[0] if each.video == id)
        title = f"{name}, first of {len(result.runs)} runs" if len(result.runs) > 1 else name
        traces[title] = video_trace(scored, result, evaluation, comparison.definitions)
    frames = sorted({frame for trace in traces.values() for frame in key_frames(trace)})
    return traces, _thumbnails(Path(video_file), next(iter(traces.values())).video, frames) if video_file else {}


def _video_id(comparison: ComparisonTable, video: str | None, video_file: PathLike | None) -> str:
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
