"""`load_released`, and a run whose folds are the authors' own checkpoints."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vsumbench.baselines.checkpoint import CheckpointFile, checkpoint_path
from vsumbench.baselines.data import FeatureInfo
from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.released.releases import RELEASES, File, Release, file_of_fold, located, releases_of
from vsumbench.baselines.released.state_dicts import ASSETS, WIDTH, read_state_dict, released_name
from vsumbench.baselines.runs.options import Resources, RunOptions, seeds_in
from vsumbench.baselines.runs.outcome import RunOutcome, save_and_score
from vsumbench.baselines.runs.predicting import Checkpoint, predict, provenance_of, time_base_of
from vsumbench.baselines.runs.run_record import RunFolders
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, option, spelled
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Provenance
from vsumbench.core.split import Split, split_key
from vsumbench.store.backings import GOOGLENET, family
from vsumbench.store.identity import identify
from vsumbench.store.library import as_dataset, open_dataset
from vsumbench.store.named_splits import load_split

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class ReleasedOutcome(RunOutcome):
    expected_f: float | None  # what the authors report for these files


def load_released(
    model: str,
    path: PathLike,
    *,
    dataset: str | None = None,
    fold: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Checkpoint:
    """Open a checkpoint that a model's authors released, or that their code wrote. Only tensors are read from it.

    Args:
        model: `pgl-sum`, `ca-sum`, `vasnet`, `dsnet`, `dr-dsn`, `csta`, `pgl-sum-mrhisum` or `vasnet-mrhisum`.
        path: One file, whose training videos are then unknown. With `dataset`: the authors' zip, a folder that holds
            their files, or a new folder to download them into.
        dataset: The dataset that the wanted checkpoint was trained on.
        fold: With `dataset`: the fold of the authors' split, from 0.
        settings: With `dataset`: `{"table": 3}` for PGL-SUM, or `{"kind": "anchor-free"}` for DSNet.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.

    Returns:
        The model, ready for `Checkpoint.predict` and `predict`. It takes the authors' features as they are.

    Example:
        ```python
        # Needs the authors' file
        checkpoint = vb.load_released("pgl-sum", "epoch-16.pt")
        scores = checkpoint.predict(vb.load("tvsum").features("googlenet")["video_1"])
        ```
    """
    model, path = released_name(model), Path(path)
    name = next((release.features for release in RELEASES if release.model == model), GOOGLENET)
    features = FeatureInfo(name=name, width=WIDTH, origin="the authors'", recipe={}, unit="step", size=1, digest="")
    if dataset is not None:
        known = as_dataset(dataset)
        release, files = located(releases_of(model, known.name, settings or {}), path, known.name)
        split = load_split(release.split, known)
        split.fold(fold)  # refuses a wrong number
        saved = _of_fold(release, file_of_fold(release, files, known.name, fold, path), features, split, fold)
    elif path.is_file() and not settings and not fold:
        saved = _converted(model, path, features)
    else:
        raise InputError(f"Give one checkpoint's file, or a folder with dataset= and fold=; found {path}.")
    return Checkpoint([path], device, converted=saved)


def _converted(model: str, file: File, features: FeatureInfo) -> CheckpointFile:
    with file.open("rb") as content:
        configured, weights = read_state_dict(model, content, file)
    record = configured.new_record(features, {}, synthetic=False)
    told = {name: value for name, value in record.provenance.settings.items() if name != "inputs"}
    record.assets = ASSETS.get(model, {})
    record.provenance = Provenance(
        method=model,
        settings={"weights": "released", **told},
        epoch="unknown",
        held_out="unchecked",
        seen={None: {}},
        **features.for_provenance(),
    )
    return CheckpointFile(record, weights)


def _of_fold(release: Release, file: File, features: FeatureInfo, split: Split, fold: int) -> CheckpointFile:
    saved = _converted(release.model, file, features)
    if release.chosen_by.get("kind") != saved.record.settings.get("kind"):
        raise InputError(
            f"{file} is not {release.chosen_by['kind']}, as its folder says. Get the authors' files again."
        )
    record = saved.record.with_provenance(
        settings={"weights": "released", **release.chosen_by},
        settings_choice=release.settings_choice,
        epoch=release.epoch,
        validation_held_out=release.epoch == "validation",
        split=split.name,
        split_digest=split.digest,
        held_out=None,
        seen={None: identify(split.folds[fold].training, open_dataset)},
    )
    record.fold, record.tested_on = fold, split.dataset
    return replace(saved, record=record)


def run_released(model: Any, dataset: Dataset, output: PathLike, source: PathLike, options: RunOptions) -> RunOutcome:
    """Nothing is trained. The folder gets our own checkpoints, so it serves wherever a run does."""
    if not isinstance(model, str) or options.get("preset") or seeds_in(options) != [0]:
        raise InputError(f"{option('released')} takes a baseline's name, and no preset or seed: nothing is trained.")
    model, source = released_name(model), Path(source)
    releases = _on_split(releases_of(model, dataset.name, options.get("settings") or {}), dataset, options)
    if options.get("features"):
        _authors_features(dataset, options["features"])  # before a long download
    release, files = located(releases, source, dataset.name)
    split, sets = load_split(release.split, dataset), _authors_features(dataset, options.get("features"))
    paths = [file_of_fold(release, files, dataset.name, fold, source) for fold in range(len(split.folds))]
    folds = [_of_fold(release, path, sets.info, split, fold) for fold, path in enumerate(paths)]
    config = {
        "model": model,
        "settings": folds[0].record.settings,
        "dataset": dataset.name,
        "split": split.name,
        "features": sets.info.model_dump(mode="json"),
        "released": {**release.chosen_by, "weights_digest": digest(*(saved.digest for saved in folds))},
        "code_digest": "released",  # every fold is scored again, so no earlier code's work is reused
    }
    run_folders, device = RunFolders(Path(output), [0], config, options), Resources.of(options).device
    folder, scores = run_folders.by_seed[0], {}
    with run_folders.held(model, [source]) as name:
        for fold, saved in enumerate(folds):
            saved.record.feature_digests = {dataset.name: sets.digests}
            saved.record.provenance = run_folders.with_declared_choice(replace(saved.record.provenance, method=name))
            saved.write(file := checkpoint_path(folder, fold))
            tested = [split_key(key)[1] for key in split.folds[fold].test]
            scores[fold] = predict(file, dataset, videos=tested, features=sets.info.name, device=device).folds[None]
        base = time_base_of(sets.first, {id for videos in scores.values() for id in videos})
        provenance = provenance_of([saved.record for saved in folds])
        predictions = Predictions(
            dict(scores.items()), base, "scores", dataset.name, str(folder), provenance=provenance
        )
        protocol = options.get("protocol") or release.protocol
        result = save_and_score(predictions, folder, dataset, split, {**options, "protocol": protocol})
        expected = release.expected_f[dataset.name]
        facts = [{"fold": fold, "file": path.name} for fold, path in enumerate(paths)]
        run_folders.finish(0, {"epoch": release.epoch, "folds": facts, "expected_f": expected}, result)
    return ReleasedOutcome(model, name, split, {0: folder}, {0: result}, expected)


def _on_split(releases: Sequence[Release], dataset: Dataset, options: RunOptions) -> Sequence[Release]:
    if (given := options.get("split")) is None:
        return [release for release in releases if release.split == releases[0].split]
    split = load_split(given, dataset)
    if found := [release for release in releases if load_split(release.split, dataset).digest == split.digest]:
        return found
    raise InputError(
        f"The released weights were trained on the folds of {releases[0].split!r}, so they may have seen the test "
        f"videos of {split.name!r}. Leave out {option('split')}."
    )


def _authors_features(dataset: Dataset, names: FeatureNames) -> FeatureSets:
    if not (file := dataset.info.community_file):
        sets = FeatureSets.of(dataset, names)
        if sets.info.width != WIDTH or sets.info.recipe or sets.info.parts:
            adding = spelled("add_features()", "`vsumbench data add-features`")
            raise InputError(
                f"The released weights read YouTube-8M's {WIDTH} rgb values a second, not {sets.info.name!r} "
                f"({sets.info.origin}). Add those with {adding}."
            )
        log.warning("%r is taken for YouTube-8M's features. No checksum of them is published.", sets.info.name)
        return sets
    # Several copies of the file circulate, and only one has the checksum that earns the name googlenet.
    theirs = (GOOGLENET, family(file))
    copies = [name for wanted in theirs for name in dataset.feature_names if family(name) == wanted]
    sets = FeatureSets.of(dataset, names or next(iter(copies), GOOGLENET))
    if sets.info.family not in theirs or sets.info.width != WIDTH:
        raise InputError(
            f"The released weights read the GoogLeNet features of {file}.h5, not {sets.info.name!r}. "
            f"Give {option('features', GOOGLENET)}."
        )
    return sets
