"""Making a study: every method's summary of every video."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from vsumbench.builders.video_files import match_files, name_files
from vsumbench.core.arrays import true_runs
from vsumbench.core.choices import QUESTION
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, counted, listed, one_line, option, require_extra
from vsumbench.core.files import PathLike
from vsumbench.scoring.inputs import Input, open_input, score_inputs
from vsumbench.scoring.names import named_sources
from vsumbench.scoring.request import Declared
from vsumbench.store.library import as_dataset
from vsumbench.watching.options import ChoiceOptions, ScoresOptions, among, refuse_unused
from vsumbench.watching.study.folder import check_place, write_study
from vsumbench.watching.study.key import NEITHER, Key, Stretches, key_path

log = logging.getLogger("vsumbench")
MOST_METHODS = 10  # 45 pairs for each video
Summaries = dict[str, dict[str, Stretches]]


def new_study(
    methods: Mapping[str, Any] | Sequence[Any],
    videos: PathLike,
    output: PathLike,
    *,
    dataset: Dataset | str | None = None,
    question: str = QUESTION,
    boards_folder: PathLike | None = None,
    **options: Unpack[ChoiceOptions],
) -> Path:
    """Write a folder in which raters compare the methods' summaries, blind. The same call continues an unfinished one.

    Args:
        methods: A list, or `{name: method}`. A method is a model that needs no training, a checkpoint, or a path of
            scores, spans or summaries. A `Declared` path has options of its own.
        videos: A folder of video files.
        output: The folder to write, which goes to the raters.
        dataset: The benchmark that the videos are from. Each method is then whatever `evaluate` takes, and raters see
            the summaries that `evaluate` scores, of the videos that every method tests.
        question: What raters are asked about each pair.
        boards_folder: Where the boards of `"BOARD:ENTRY"` are. By default, the shipped ones.
        **options: Without `dataset`, the keywords of `summarize_video` that choose shots, such as `length`.

    Returns:
        The path of the key, beside the folder. It alone tells the methods, so keep it and do not send it.

    Example:
        ```python
        # Needs your videos, and a method's scores for them
        vb.new_study({"ours": "scores.json", "ctvsum": "ctvsum"}, "videos", "study")
        ```
    """
    check_options(options, ChoiceOptions, "new_study")
    require_extra("build", "av", "PIL")
    dataset = None if dataset is None else as_dataset(dataset)
    sources, output = named_sources(methods, dataset.name if dataset else ""), Path(output)
    if not 2 <= len(sources) <= MOST_METHODS:
        raise InputError(f"Give 2 to {MOST_METHODS} methods; found {len(sources)}.")
    if NEITHER in sources:
        raise InputError(f"{NEITHER!r} is the name of a vote for no method. Give the method another name.")
    if output.resolve().is_relative_to(Path(videos).resolve()):
        raise InputError(f"{output} lies in {videos}, where its clips would count as videos. Give a folder outside it.")
    question = one_line(question, "The question")
    check_place(output)
    if dataset:
        refuse_unused(among(options, ChoiceOptions), "A study of a benchmark's summaries")
        files = match_files(Path(videos), dataset.catalog)
        inputs = {name: open_input(source, None, boards_folder) for name, source in sources.items()}
        summaries = _as_scored(inputs, dataset, files)
    else:
        refuse_unused(["boards_folder"] * bool(boards_folder), f"A study without {option('dataset')}")
        files = name_files(Path(videos))
        summaries = _summarized(sources, files, options)
    key = write_study(Key.of(summaries, question), files, output)
    _tell(key)
    return key_path(output)


def _summarized(sources: Mapping[str, Any], files: Mapping[str, Path], options: ChoiceOptions) -> Summaries:
    from vsumbench.baselines.runs.predicting import is_a_model
    from vsumbench.watching.models import Trained
    from vsumbench.watching.summarizer import Summarizer

    summarizers = {}
    for name, given in sources.items():
        source, own = (given.source, dict(given.options)) if isinstance(given, Declared) else (given, {})
        refuse_unused(own.keys() - among(own, ScoresOptions), f"{name}, without {option('dataset')},")
        if isinstance(source, str | os.PathLike) and not is_a_model(source) and not Path(source).exists():
            raise InputError(f"{source} is neither a model nor a path. For a board's entry, give {option('dataset')}.")
        summarizers[name] = Summarizer.of(source, **options, **among(own, ScoresOptions))
        if isinstance(method := summarizers[name].method, Trained) and (seen := method.seen_among(files)):
            raise InputError(
                f"{name} is refused: it was trained on {counted(len(seen), 'video')} of the study ({listed(seen, 3)}). "
                f"Give other videos, or give {option('dataset')} to show a run's summaries of its test videos."
            )
    return {name: {id: each.stretches(path, id) for id, path in files.items()} for name, each in summarizers.items()}


def _as_scored(inputs: Mapping[str, Input], dataset: Dataset, files: Mapping[str, Path]) -> Summaries:
    """From a method's first seed, and the first fold that tests a video."""
    from vsumbench.builders.seeking import frame_times, pictures_of

    scored = score_inputs([(each, dataset) for each in inputs.values()], {}, one_protocol=True, afresh=True)
    summaries: Summaries = {name: {} for name in inputs}
    for name, each in zip(inputs, scored, strict=True):
        if each.evaluation is None:
            raise InputError(f"{name} is a result, which holds no summaries. Give its predictions.")
        if each.result.protocol.selection == "none":
            raise InputError(f"{dataset.name} judges no summaries. Leave out {option('dataset')}.")
        for fold, ids in each.evaluation.chosen[0].predictions.folds.items():
            for id in [id for id in ids if id in files and id not in summaries[name]]:
                (_, prepared, output), times = each.evaluation.placed(fold, id), frame_times(files[id])
                pictures_of(files[id], prepared.video, [0])  # refuses another cut of the video
                kept = prepared.summary(output)
                runs = true_runs(kept) * (len(times) - 1) // len(kept)  # the file may have another frame rate
                summaries[name][id] = [(start, end) for start, end in times[runs].round(4).tolist()]
    shared = [id for id in files if all(id in own for own in summaries.values())]
    if not shared:
        raise InputError(f"No video is tested by every method. The folder has {listed(files, 3)}.")
    if empty := [f"{name} of {id}" for name, own in summaries.items() for id in shared if not own[id]]:
        raise InputError(
            f"An empty summary cannot be shown: {listed(empty, 5)}. Take those videos out of the folder, and report "
            "that you did, since it favours that method."
        )
    if others := [id for id in files if id not in shared]:
        log.warning("Left out %s, which not every method tests.", listed(others, len(others)))
    return {name: {id: own[id] for id in shared} for name, own in summaries.items()}


def _tell(key: Key) -> None:
    """Raters tend to prefer the longer summary, and tire."""
    seconds = dict.fromkeys(key.methods, 0.0)
    for clip in key.clips.values():
        seconds[clip.method] += sum(end - start for start, end in clip.stretches)
    means = (f"{method} {total / len(key.videos):,.1f} s" for method, total in seconds.items())
    log.info("A summary lasts on average: %s.", ", ".join(means))
    minutes = sum(seconds.values()) * (len(key.methods) - 1) / 60
    log.info("A rater gets %s, with %.1f minutes of video.", counted(len(key.pairs) * len(key.videos), "pair"), minutes)
