"""One video file and a checkpoint -> the summary video, its shots as JSON, and a plot."""

import logging
from contextlib import ExitStack
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.baselines.runs.predicting import Checkpoint, load_checkpoint
from vsumbench.builders.extractors import Extraction, Recipe
from vsumbench.builders.extractors import recipe as recipes
from vsumbench.builders.video_files import plain
from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.errors import InputError, listed, option, require_extra, spelled
from vsumbench.core.files import PathLike, json_text
from vsumbench.core.outputs import OutputFile
from vsumbench.core.text import Text
from vsumbench.summary.knapsack import knapsack
from vsumbench.summary.select import ShotMeans, budget_frames

FORMAT, VERSION = "vsumbench-summary", 1
log = logging.getLogger("vsumbench")


def summarize_video(
    video: PathLike,
    checkpoint: Checkpoint | PathLike,
    output: PathLike,
    *,
    budget: float = 0.15,
    text: Text | None = None,
    extractor: str | None = None,
    replace: bool = False,
    **extraction: Any,
) -> dict[str, Any]:
    """Summarize a video file with a trained model.

    The video's features are made as the model's training features were, so those must have been built by vsumbench.

    Args:
        video: The video file.
        checkpoint: A `Checkpoint`, a checkpoint file, or a folder that `train` or `run` wrote.
        output: The summary video to write. A `.json` with the shots and a `.png` plot go beside it.
        budget: The largest share of the video's length to keep.
        text: The video's text, for a model that reads text.
        extractor: The image model's folder, if the training features came from one.
        replace: Overwrite the three files.
        **extraction: Options of `Extraction`, such as `weights`, `shots` and `device`.

    Returns:
        The content of the `.json` file.

    Example:
        ```python
        # Needs your video, and a model that was trained on built features
        summary = vb.summarize_video("holiday.mp4", "runs/model", "short.mp4", budget=0.1)
        print([(shot["start"], shot["end"]) for shot in summary["shots"] if shot["selected"]])
        ```
    """
    require_extra("build", "av", "matplotlib")
    from vsumbench.builders.decode import BadVideoError
    from vsumbench.builders.encode import CONTAINERS, write_cut
    from vsumbench.builders.pipeline import extract
    from vsumbench.report.summary_plot import plot_summary

    video, output = Path(video), Path(output)
    if not 0 < budget <= 1:
        raise InputError(f"{option('budget')} is a share of the video, above 0 and up to 1; found {budget}.")
    if output.suffix.casefold() not in CONTAINERS:
        raise InputError(f"The name of {output} must end in one of {listed(CONTAINERS)}.")
    model_files = checkpoint.files if isinstance(checkpoint, Checkpoint) else [checkpoint]
    targets = _outputs(video, output, replace, [*model_files, extractor, extraction.get("weights")])
    if not isinstance(checkpoint, Checkpoint):
        checkpoint = load_checkpoint(checkpoint, device=extraction.get("device") or "auto")
    settings, recipe = _extraction_of(checkpoint, extractor, extraction)

    try:
        found = extract(video, settings, recipe)
    except BadVideoError as error:
        raise InputError(f"{video} {error}.") from None
    picks, shots, times = found["picks"], found["shots"], found["times"]
    scores = checkpoint.predict(found["features"], text, picks / (len(times) - 1))
    values = ShotMeans(shots, picks)(scores)
    chosen = np.zeros(len(shots), bool)
    chosen[_choose(values, shots, times, budget)] = True

    starts, ends = times[shots[:, 0]].round(4), times[shots[:, 1] + 1].round(4)
    columns = {"first_frame": shots[:, 0], "last_frame": shots[:, 1], "start": starts, "end": ends}
    columns |= {"score": values.round(6), "selected": chosen}
    summary = {
        "format": FORMAT,
        "version": VERSION,
        "video": plain(video.name),
        "frames": len(times) - 1,
        "seconds": round(float(times[-1]), 4),
        "budget": budget,
        "summary_seconds": round(float((ends - starts)[chosen].sum()), 4),
        "model": checkpoint.model,
        "checkpoint": checkpoint.digest[:16],
        "recipe": recipe,
        "shots": [{name: column[i].item() for name, column in columns.items()} for i in range(len(shots))],
        "steps": {"seconds": times[picks].round(4).tolist(), "scores": scores.astype(float).round(6).tolist()},
    }
    with ExitStack() as stack:
        film, facts, plot = (stack.enter_context(target.writing()) for target in targets)
        write_cut(
            video, film, np.column_stack((starts, ends))[chosen], CONTAINERS[output.suffix.casefold()], times=times
        )
        facts.write_bytes(json_text(summary).encode())
        plot_summary(summary, plot)
    return summary


def _outputs(video: Path, output: Path, replace: bool, other_inputs: list[Any]) -> list[OutputFile]:
    if not video.is_file():
        raise InputError(f"{video} is {'not a file' if video.exists() else 'not there'}. Give one video file.")
    paths = [output, output.with_suffix(".json"), output.with_suffix(".png")]
    # Unlike other commands, this one keeps its own earlier output too: that may be another video's summary.
    if not replace and (existing := [path for path in paths if path.exists()]):
        raise InputError(f"Already there: {listed(existing)}. Give another output, or {option('replace', True)}.")
    files = [OutputFile(path, "summarize", replace, [video, *other_inputs]) for path in paths]
    for file in files:
        file.check()
    return files


def _extraction_of(checkpoint: Checkpoint, extractor: str | None, options: dict[str, Any]) -> tuple[Extraction, Recipe]:
    trained, where = checkpoint.features, checkpoint.files[0]
    if trained.recipe.get("format") != recipes.FORMAT:
        adding = spelled("vb.build_features(DATASET, VIDEOS)", "vsumbench build features DATASET VIDEOS")
        raise InputError(
            f"{where} was trained on other features: {trained.name!r} ({trained.origin}), which vsumbench cannot make "
            f"from a video. Add features with `{adding}`, and train on those."
        )
    wanted = recipes.checked_recipe(trained.recipe, where)
    settings = Extraction(extractor or recipes.trusted_name(wanted, where), **options)
    if settings.chosen_sampling is None:
        settings = changed(settings, **wanted["sampling"])
    recipe = recipes.make_recipe(settings)
    if differing := recipes.differences(wanted, recipe):
        raise InputError(
            f"{where} was trained on other features: {recipes.describe(wanted)}. These differ in "
            f"{listed(differing)}: {recipes.describe(recipe)}. "
            f"Give the same model as {option('extractor')} or {option('weights')}."
        )
    return settings, recipe


def _choose(values: Floats, shots: Ints, times: Floats, budget: float) -> Any:
    """The standard knapsack. Lengths are in frames of the mean rate, so the budget is a share of the time."""
    n_frames = len(times) - 1
    seconds = times[shots[:, 1] + 1] - times[shots[:, 0]]
    lengths = np.maximum(np.rint(seconds * n_frames / times[-1]), 1).astype(np.int64)
    capacity = budget_frames(n_frames, budget)
    if lengths.min() > capacity:
        raise InputError(
            f"No shot fits: the shortest lasts {seconds.min():.1f} s and the budget is {budget * times[-1]:.1f} s. "
            f"Raise {option('budget')}, or lower {option('shot_seconds')}."
        )
    # A shot that scores exactly 0 would never be taken, even with room for it.
    return knapsack(np.maximum(values, 1e-12), lengths, capacity)
