"""The methods to judge: their outputs for the test videos, from predictions, checkpoints or a training here."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from vsumbench.baselines.checkpoint import CheckpointFile, checkpoint_files
from vsumbench.baselines.data import FeatureInfo, features_like
from vsumbench.baselines.models import model_name
from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.experiment import train
from vsumbench.baselines.runs.options import TrainingOptions
from vsumbench.baselines.runs.predicting import Checkpoint, load_checkpoint, predict
from vsumbench.classification.result import Summaries
from vsumbench.classification.videos import Videos
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, listed, option
from vsumbench.core.files import PathLike
from vsumbench.core.home import home
from vsumbench.core.provenance import Identities, joined_training
from vsumbench.formats.run_folder import CHECKPOINTS, PREDICTIONS, WEIGHTS_SUFFIX, check_finished, seed_folders
from vsumbench.scoring.align import refuse_seen
from vsumbench.scoring.evaluation import Evaluation, training_record
from vsumbench.scoring.inputs import Given, open_input
from vsumbench.scoring.method import Method, Run, read_method, shared_provenance
from vsumbench.scoring.placing import Output, Prepared, checked_output
from vsumbench.scoring.request import Declared, ReadingOptions, Request
from vsumbench.store.identity import identities
from vsumbench.summary.select import budget_frames

log = logging.getLogger("vsumbench")

TABLE_4 = ("logistic", "vslstm", "dr-dsn", "h-rnn", "vasnet", "transformer", "sspvs", "sspvs-text")
ADVICE = "Train it on another dataset, or on this split's training videos."


@dataclass(frozen=True, eq=False)
class JudgedMethod:
    row: Summaries  # without its cells
    draws: Sequence[Mapping[str, Output]]  # one for each seed
    notes: Sequence[str]

    def fits(self, ratio: float) -> bool:
        """Scores fit any ratio. A binary summary cannot be shortened."""
        given = [output.summary for draw in self.draws for output in draw.values() if output.summary is not None]
        return all(frames.sum() <= budget_frames(len(frames), ratio) for frames in given)


def refuse_leak(what: object, seen: Identities, videos: Videos) -> None:
    refuse_seen(what, seen, identities(videos.dataset, videos.test, videos.features), ADVICE)


def evaluation_of(
    source: Given | Checkpoint, videos: Videos, request: Request, device: str, boards_folder: PathLike | None = None
) -> Evaluation:
    if isinstance(source, Declared):
        check_options(source.options, ReadingOptions, "a method in classify")
        own = Request.of(request.dataset, **source.options)
        source, request = source.source, replace(request, **{name: getattr(own, name) for name in source.options})
    if isinstance(source, Checkpoint):
        method = Method((_predicted(source, videos),))
    elif isinstance(source, str | os.PathLike) and _has_weights(Path(source)):
        seeds: list[tuple[int | None, Path]] = [*seed_folders(Path(source))] or [(None, Path(source))]
        runs = (replace(_run_in(path, videos, request, device), seed=seed) for seed, path in seeds)
        method = Method(tuple(runs), Path(source))
    else:
        opened = open_input(source, request.column, boards_folder)
        method = opened.predictions()
        if opened.entry:
            request = replace(request, rescale=opened.entry.result.rescale, time_base=None, kind=None)
    for given in (run.read() for run in method.runs):
        if len(given.folds) > 1:
            raise InputError(
                f"{given.source} is refused: it is a cross-validation, in which each fold's model learns from test "
                f"videos of the classifier. {ADVICE}"
            )
    return Evaluation(method, request)


def summarizer_of(name: str, evaluation: Evaluation) -> JudgedMethod:
    request, runs = evaluation.request, [chosen.predictions for chosen in evaluation.chosen]
    dataset, knapsack = request.dataset, request.protocol.selection == "knapsack"
    draws = [
        {
            id: checked_output(run, 0, Prepared(dataset[id], dataset.info, request.protocol), request.rescale, knapsack)
            for id in run.folds[0]
        }
        for run in runs
    ]
    records = [run.provenance for run in runs]
    notes = list(dict.fromkeys(note for chosen in evaluation.chosen for note in chosen.notes))
    record = replace(shared_provenance(records, name), seen={})
    training = joined_training([replace(fold, fold=None) for fold in training_record(run, request)] for run in runs)
    return JudgedMethod(Summaries(name, (), record, [r.seed for r in records], training, runs[0].meta), draws, notes)


def _has_weights(path: Path) -> bool:
    folder = path.parent if path.name in (PREDICTIONS, CHECKPOINTS) else path
    runs = [folder, *(each for _, each in seed_folders(folder))]
    return path.suffix.casefold() == WEIGHTS_SUFFIX or any((run / CHECKPOINTS).is_dir() for run in runs)


def _run_in(path: Path, videos: Videos, request: Request, device: str) -> Run:
    if path.suffix.casefold() == WEIGHTS_SUFFIX or path.name == CHECKPOINTS:
        return _predicted(load_checkpoint(path, device=device), videos)
    folder = path.parent if path.name == PREDICTIONS else path
    check_finished(folder)
    if not (folder / CHECKPOINTS).is_dir():
        return read_method(path, request.column).runs[0]
    checkpoint = load_checkpoint(folder, device=device)
    refuse_leak(path, checkpoint.seen, videos)
    # Prefer the run's own predictions: a checkpoint holds neither a user's code nor DDPM's start scores.
    if (folder / PREDICTIONS).is_file():
        [run] = read_method(folder).runs
        own = run.read()
        if own.dataset == videos.dataset.name and all(videos.test.keys() <= fold.keys() for fold in own.folds.values()):
            return run
    return _predicted(checkpoint, videos)


def _predicted(checkpoint: Checkpoint, videos: Videos) -> Run:
    refuse_leak(checkpoint.files[0], checkpoint.seen, videos)
    features = None if checkpoint.features.difference(FeatureInfo.of(videos.features)) else videos.features.name
    return Run(None, given=predict(checkpoint, videos.dataset, features=features, videos=videos.test))


def model_list(models: Iterable[str] | None, videos: Videos) -> list[str]:
    """A string may hold several names with commas between. By default no model reads a text that is the class."""
    given = models.split(",") if isinstance(models, str) else models or TABLE_4
    if not models and all(label in astuple(videos.dataset[id].raw_text) for id, label in videos.test.items()):
        log.info("Leaving out sspvs-text, since the text of %s's videos names their class.", videos.dataset.name)
        given = [name for name in given if name != "sspvs-text"]
    return list(dict.fromkeys(model_name(name.strip()) for name in given))


def train_summarizers(
    source: Dataset,
    models: list[str],
    videos: Videos,
    seed: int,
    pretrained: PathLike | None,
    **options: Unpack[TrainingOptions],
) -> dict[str, Checkpoint]:
    """Each is trained once on all of `source`, and kept in the store. Leaks and other features are refused first."""
    refuse_leak(f"A summarizer of all of {source.name}", identities(source, source.ids), videos)
    features = features_like(videos.features.name, source)
    if why := FeatureInfo.of(features).difference(FeatureInfo.of(videos.features)):
        raise InputError(f"{source.name} and {videos.dataset.name} have different features: {why}.")
    preset = options["preset"]
    methods = {name: configure_model(name, preset, None) for name in models}
    builds_on = [name for name, method in methods.items() if hasattr(method.settings, "pretrained")]
    base = checkpoint_files(pretrained)[0] if pretrained else None
    if base:
        if not builds_on:
            raise InputError(f"{option('pretrained')} is for sspvs and sspvs-text; {listed(methods)} cannot use it.")
        refuse_leak(base, CheckpointFile.read(base, weights=False).record.seen, videos)
    content = digest(features.digest, *(digest(v.id, v.gtscore, v.user_summary, v.raw_text) for v in source))
    checkpoints = {}
    for name, method in methods.items():
        settings: dict[str, Any] = {"pretrained": base.resolve()} if base and name in builds_on else {}
        built_on = (settings, CheckpointFile.read(base).digest) if base and settings else None
        recipe = digest(content, method.settings.model_dump(), built_on, seed, method.digests(FeatureInfo.of(features)))
        folder = home() / "summarizers" / f"{source.name}-{name}-{preset}-{recipe[:12]}"
        log.info("%s, trained on %s: %s", name, source.name, folder)
        checkpoints[name] = train(
            name, source, folder, seed=seed, **options | {"features": features.name, "settings": settings}
        )
    return checkpoints
