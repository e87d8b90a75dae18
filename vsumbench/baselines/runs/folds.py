"""What each fold may see. Datasets, features and whatever a model builds on are checked before any training."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vsumbench.baselines.checkpoint import OWN_MODEL, CheckpointFile, TrainingRecord, checkpoint_files, checkpoint_path
from vsumbench.baselines.data import Example, in_unit_range, labels_of, merged_identities, row_scores
from vsumbench.baselines.examples import DatasetExamples
from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.model import FoldJob
from vsumbench.baselines.runs.configured import ConfiguredModel
from vsumbench.baselines.runs.spool import Spool
from vsumbench.baselines.runs.validation import TAU, Judge, choosing_measure, choosing_metric
from vsumbench.baselines.settings import VALIDATION_SHARE
from vsumbench.core.arrays import Floats, Ints, digest
from vsumbench.core.dataset import Dataset, query_sets
from vsumbench.core.errors import InputError, MissingDataError, listed, option, spelled
from vsumbench.core.protocol import Protocol
from vsumbench.core.provenance import Identities, Provenance, leaks
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.core.text import Text
from vsumbench.scoring.evaluation import Evaluation
from vsumbench.scoring.method import read_method
from vsumbench.scoring.request import Request
from vsumbench.splits.generate import kinds, shuffled
from vsumbench.store.identity import identify, originals
from vsumbench.store.import_text import need_text
from vsumbench.store.library import dataset_finder, open_dataset

log = logging.getLogger("vsumbench")

MOST_IN_MEMORY = 1000  # examples of one part of a fold


class Trial(NamedTuple):
    """One of a search's candidates, on one fold."""

    fold: int
    number: int
    configured: ConfiguredModel


class SplitVideos:
    """The datasets of a split, and which of its videos are the same."""

    def __init__(self, dataset: Dataset, split: Split) -> None:
        self.dataset, self.find = dataset, dataset_finder(dataset)
        self.keys = dict.fromkeys(key for fold in split.folds for key in fold.training + fold.test)

    def dataset_of(self, name: str) -> Dataset:
        found = self.find(name)
        return open_dataset(name) if found is None else found  # which says that it is unknown

    def need_text(self) -> None:
        for name in dict.fromkeys(split_key(key)[0] for key in self.keys):
            need_text(self.dataset_of(name))

    @cached_property
    def originals(self) -> dict[str, str]:
        """For the key of a copy, or of one of several queries about a video: the one key that stands for them all."""
        return originals(identify(self.keys, self.find))

    def apart_from(self, held_out: Iterable[str], keys: Iterable[str]) -> list[str]:
        """The keys that are neither held out nor copies of a video that is."""
        videos = {self.originals.get(key, key) for key in held_out}
        return [key for key in keys if self.originals.get(key, key) not in videos]


class TrainingData(SplitVideos):
    def __init__(self, dataset: Dataset, features: FeatureNames, split: Split, protocol: Protocol) -> None:
        super().__init__(dataset, split)
        self.features, self.protocol = FeatureSets.of(dataset, features), protocol
        self.info = self.features.info
        if choosing_metric(protocol) != TAU:
            dataset.require(*choosing_measure(protocol).needs(dataset.info, protocol))
        self.sets = {dataset.name: self.features}
        self._examples: dict[tuple[str, bool, bool], Example] = {}
        self._spools: dict[str, Spool] = {}
        names, lacking = [part.name for part in self.features.parts], {}
        for name in split.datasets:
            try:
                self.sets[name] = self.sets.get(name) or FeatureSets.of(self.dataset_of(name), names)
            except MissingDataError as error:
                lacking[name] = error
        if lacking:
            raise MissingDataError(_lacking_message(split, self.info.family, lacking))
        for name, other in self.sets.items():
            if why := self.info.difference(other.info):
                raise InputError(f"{dataset.name} and {name} have different features: {why}.")
        self._inputs = {name: DatasetExamples(sets.dataset, names) for name, sets in self.sets.items()}
        for index, wanted in enumerate(names):
            arrays = {name: sets.parts[index].arrays for name, sets in self.sets.items()}
            if absent := [key for key in self.keys if split_key(key)[1] not in arrays[split_key(key)[0]]]:
                raise MissingDataError(
                    f"The features {wanted!r} lack {listed(absent)}. Import a set that has every video of "
                    f"the split with {spelled('add_features()', '`vsumbench data add-features`')}."
                )
        self._marks: dict[str, list[str]] = {}
        for name, own in self.sets.items():
            self._marks |= own.identities(id for of, id in map(split_key, self.keys) if of == name)

    def videos(self, keys: Iterable[str]) -> dict[str, list[str]]:
        return {key: self._marks[key] for key in keys}

    def require_shots(self, configured: ConfiguredModel, keys: Iterable[str]) -> None:
        """Refuse a dataset without shots. Training-only datasets are let through: they were published without."""
        for name in sorted({split_key(key)[0] for key in keys}):
            if not (dataset := self.sets[name].dataset).info.training_only and not dataset.holds("shots"):
                try:
                    dataset.require("shots")
                except MissingDataError as error:
                    message = f"{configured.default_name} learns from shots. {error} {configured.kind.without_shots}"
                    raise MissingDataError(message.strip()) from None
                self._examples, self._spools = {}, {}

    def starts(self, key: str) -> Ints:
        name, id = split_key(key)
        return self.sets[name].starts(id)

    def examples(
        self, keys: Sequence[str], labelled: bool, text: bool, starts: Mapping[str, Floats]
    ) -> Sequence[Example]:
        """Examples are cached, so that folds share them. A large part of a fold goes into a temporary file instead."""
        if len(keys) > MOST_IN_MEMORY:
            made = (replace(self._example(key, labelled, text), start=starts.get(key)) for key in keys)
            files = [part.arrays for sets in self.sets.values() for part in sets.parts]
            name = digest(labelled, text, *keys, *starts.values())
            if name not in self._spools:
                self._spools[name] = Spool(Path(self._scratch.name) / name, made, files)
            return self._spools[name]
        for key in keys:
            if (key, labelled, text) not in self._examples:
                self._examples[key, labelled, text] = self._example(key, labelled, text)
        return tuple(replace(self._examples[key, labelled, text], start=starts.get(key)) for key in keys)

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="vsumbench-")

    def _example(self, key: str, labelled: bool, text: bool) -> Example:
        name, id = split_key(key)
        sets = self.sets[name]
        video, example = sets.dataset[id], sets.example(id)
        labels = labels_of(video, sets.dataset.info, sets.starts(id)) if labelled else None
        if labels and name == self.dataset.name and choosing_metric(self.protocol) != TAU:
            labels = replace(labels, judge=Judge(video, self.dataset.info, self.protocol, sets.starts(id)))
        inputs = dict(zip(self.info.widths, example.inputs.values(), strict=True))  # under the tested dataset's names
        words = video.raw_text if text else Text()
        return replace(
            example,
            text=words,
            labels=labels,
            inputs=inputs,
            query=self.info.query,
            video=self._inputs[name].inputs(id),
        )


def _lacking_message(split: Split, features: str, lacking: Mapping[str, Exception]) -> str:
    message = f"The split {split.name!r} trains on {listed(lacking)}, whose features {features!r} are not in the store."
    kind = split.recipe.get("kind")
    if kind in kinds(split.dataset) and len(lacking) < len(split.datasets) - 1:
        without = "-".join(sorted({*lacking, *split.recipe.get("without", ())}))
        lesser = option("split", f"{kind}-without-{without}")
        message += f" Add them, or train without them under another name and signature: {lesser}."
    return "\n".join([message, *(f"  {error}" for error in lacking.values())])


def plan_folds(configured: ConfiguredModel, data: TrainingData, split: Split) -> list[FoldJob]:
    """A job for each fold, which has yet to be given a seed and a place to run."""
    if configured.needs.text and configured.needs.scores:  # pretraining has chosen its videos by their text
        data.need_text()
    jobs = [plan_fold(configured, data, split, number) for number in range(len(split.folds))]
    if configured.needs.text and not any(example.text for job in jobs for example in job.train):
        adding = spelled("vb.add_text", "`vsumbench data add-text`")
        log.warning("No training video has text, so %s can learn nothing from text. Use %s.", configured.name, adding)
    return jobs


def warn_if_blind_to_queries(configured: ConfiguredModel, data: TrainingData) -> None:
    needs, name = configured.needs, data.dataset.name
    if not data.dataset.catalog.has_queries or needs.text or (needs.features and data.info.query):
        return
    if not needs.features:
        advice = "It reads no features."
    elif stored := query_sets(data.dataset):
        advice = f"Give {option('features', f'{data.info.name},{stored[0].name}')}."
    else:
        adding = spelled(f"`vb.add_queries({name!r})`", f"`vsumbench data add-queries {name}`")
        advice = f"Store the queries' features with {adding}."
    log.warning(
        "%s ignores the queries of %s, so all queries about a video get the same scores. %s",
        configured.default_name,
        name,
        advice,
    )


def plan_fold(
    configured: ConfiguredModel, data: TrainingData, split: Split, number: int, tuned: bool = False
) -> FoldJob:
    """With `tuned`, the fold's validation videos chose the settings, and so count as seen."""
    needs, fold = configured.needs, split.folds[number]
    synthetic = any(features.dataset.info.synthetic for features in data.sets.values())
    train, validation = _parts(split, fold, configured, data)
    seen = fold.train if split.reserves_validation and not (validation or tuned) else fold.training
    _refuse_other_datasets_copies(split, number, data)
    record = configured.new_record(data.info, data.videos(seen), synthetic)
    record.feature_digests = {name: features.digests for name, features in data.sets.items()}
    if fold.test:
        record.fold, record.tested_on = number, split.dataset
        record = record.with_provenance(split=split.name, split_digest=split.digest)
    if needs.shots:
        data.require_shots(configured, fold.training)
    base = _base_file(Path(needs.checkpoint), record.fold) if needs.checkpoint else None
    inherited: Identities = {}
    starts: dict[str, Floats] = {}
    if base:
        built_on = _checked_base(base, configured, data)
        inherited = built_on.seen
        record.feature_digests = built_on.feature_digests | record.feature_digests
        record = _building_on(record, built_on.provenance, built_on.provenance.held_out is None)
    elif needs.start_scores:
        starts, start = _start_scores(needs.start_scores, data, split, record.fold, validation)
        inherited = start.seen_in(record.fold) or {}
        record = _building_on(record, start, start.held_out == "checked")
    if leaked := leaks(inherited, data.videos(fold.test)):
        raise InputError(
            f"{base or needs.start_scores} is refused for fold {number}: it saw the test videos {listed(leaked)}. "
            f"Train it on other videos, or on each fold's training videos with {option('split', split.name)}."
        )
    if inherited:
        record = record.with_provenance(seen={None: merged_identities(inherited, record.seen)})
    record = record.with_provenance(settings_choice=configured.provenance(split.dataset).settings_choice)
    labelled, text = needs.labels and needs.scores, needs.text or configured.name == OWN_MODEL
    return FoldJob(
        record,
        train=data.examples(train, labelled, text, starts),
        validation=data.examples(validation, labelled, text, starts),
        test=data.examples(fold.test if needs.scores else (), False, text, starts),
        base=base,
        learns_from_shots=needs.shots,
    )


def _building_on(record: TrainingRecord, start: Provenance, knows_its_videos: bool) -> TrainingRecord:
    synthetic = record.provenance.synthetic or start.synthetic
    return record.with_provenance(synthetic=synthetic, held_out=None if knows_its_videos else "unchecked")


def _checked_base(base: Path, configured: ConfiguredModel, data: TrainingData) -> TrainingRecord:
    record = CheckpointFile.read(base, weights=False).record
    if why := configured.kind.objection(configured.settings, record):
        raise InputError(f"{base} {why}.")
    for features in data.sets.values():
        record.check_sets(features.parts, base)
    return record


def _refuse_other_datasets_copies(split: Split, number: int, data: TrainingData) -> None:
    """The audit does not compare the features of different datasets."""
    fold = split.folds[number]
    others = data.videos(key for key in fold.training if split_key(key)[0] != split.dataset)
    if others and (leaked := leaks(others, data.videos(fold.test))):
        raise InputError(
            f"Fold {number} of the split {split.name!r} tests on {listed(leaked)}, and trains on videos of another "
            "dataset that have the same features. Leave those out of the split."
        )


def _parts(
    split: Split, fold: Fold, configured: ConfiguredModel, data: TrainingData
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """(train, validation), sorted so that the order in a split's file changes nothing."""
    if not fold.training:
        name = data.dataset.name
        getting = spelled(f"vb.get_data({name!r})", f"`vsumbench data get {name}`")
        raise InputError(f"A fold has no training video. If you have only part of {name}, get the rest: {getting}.")
    if configured.needs_reserved and not split.reserves_validation:
        raise InputError(
            f"{configured.default_name} has no epochs, and the split {split.name!r} reserves no validation videos. "
            "Leave out epoch=validation."
        )
    validation: Sequence[str] = ()
    if configured.epoch_choice == "validation" or configured.needs.held_out:
        validation = fold.validation or drawn_for_validation(fold.train, configured, data)
    held_out = {*validation, *(fold.validation if split.reserves_validation else ())}
    if not (train := data.apart_from(held_out, fold.training) if held_out else fold.training):
        raise InputError(f"A fold has no video left to train on ({len(held_out)} are held out for validation).")
    return tuple(sorted(set(train))), tuple(sorted(set(validation)))


def drawn_for_validation(train: Sequence[str], configured: ConfiguredModel, data: SplitVideos) -> Sequence[str]:
    """A share of the training videos. A video's copies, and all queries about it, go together."""
    share = getattr(configured.settings, "validation_share", VALIDATION_SHARE)
    videos = shuffled({data.originals.get(key, key) for key in train}, 0, "validation")
    fewest = 2 if configured.needs.held_out else 1  # pretraining needs a second video for a wrong pair
    drawn = set(videos[: max(fewest, round(share * len(videos)))])
    return [key for key in train if data.originals.get(key, key) in drawn]


def _base_file(path: Path, fold: int | None) -> Path:
    if (own := checkpoint_path(path, fold)).is_file():
        return own
    files = checkpoint_files(path)
    if len(files) > 1:
        raise InputError(f"{path} has a checkpoint for each of its folds, and no {own.name}. Give one of its files.")
    return files[0]


def _start_scores(
    path: str, data: TrainingData, split: Split, fold: int | None, validation: tuple[str, ...]
) -> tuple[dict[str, Floats], Provenance]:
    """Another method's scores of a fold's test and validation videos, on the rows of the features, and its record."""
    dataset, method, starts = data.dataset, read_method(path), {}
    if fold is None:
        raise InputError(f"{path} has start scores only for test videos, so it needs a test fold.")
    if len(method.runs) > 1:
        raise InputError(f"{path} holds several seeds. Give one of the folders in it as the start.")
    split = replace(split, folds=tuple(replace(each, validation=validation) for each in split.folds))
    advice = "Start from a method that did not see this fold's test videos."
    request = Request(dataset, Protocol(), split, fold, kind="scores", any_training=True, leak_advice=advice)
    for part in ("validation", "test") if validation else ("test",):
        evaluation = Evaluation(method, replace(request, part=part))
        scores = evaluation.chosen[0].predictions
        for id in scores.folds[fold]:
            key, output = f"{dataset.name}/{id}", evaluation.placed(fold, id).output
            starts[key] = in_unit_range(
                row_scores(output.scores, output.starts, data.starts(key), dataset[id].n_frames)
            )
    return starts, scores.provenance
