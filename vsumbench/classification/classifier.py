"""The frozen classifier: trained once for its videos and settings, stored, and reused."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vsumbench.baselines.checkpoint import CLASSIFIER, CLASSIFIER_FORMAT, CheckpointFile, TrainingRecord
from vsumbench.baselines.data import Example, FeatureInfo
from vsumbench.baselines.model import FoldJob, Model, checked_scores, derived_seed
from vsumbench.baselines.runs.configured import ConfiguredModel, load_model
from vsumbench.baselines.runs.workers import run_job
from vsumbench.classification.videos import Videos, choose_videos
from vsumbench.core.arrays import Floats, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, require_extra
from vsumbench.core.files import PathLike, check_size, clear_partials, validated
from vsumbench.core.home import home, taking_turns
from vsumbench.core.provenance import leaks
from vsumbench.core.split import Split, split_key
from vsumbench.splits.generate import shuffled
from vsumbench.store.identity import identities, originals

log = logging.getLogger("vsumbench")

_RECIPE_VERSION = 1  # in the name of a stored classifier
MAX_BYTES = 2**32


@dataclass(frozen=True, eq=False)
class Classifier:
    """A trained classifier: its file, and the classes that it knows."""

    path: Path
    saved: CheckpointFile = field(repr=False)
    classes: list[str]

    @property
    def record(self) -> TrainingRecord:
        return self.saved.record

    @property
    def digest(self) -> str:
        """Of everything that decides its answers."""
        weights = self.saved.weights
        shape = [self.record.settings.get(name) for name in ("heads", "inputs")]  # the weights show the rest
        return digest(*self.classes, *shape, *(digest(name, weights[name]) for name in sorted(weights)))

    def check(self, videos: Videos) -> None:
        """Refuse to judge test videos that it saw, or whose features or classes it does not know."""
        where = f"The classifier {self.path}"
        self.record.check_features(videos.features, where)
        if not self.record.features.recipe and self._rows_changed(videos):
            raise InputError(
                f"{where} was trained on other features: {videos.features.name!r} of {videos.dataset.name} holds "
                "other values now."
            )
        if seen := leaks(self.record.seen, identities(videos.dataset, videos.test, videos.features)):
            raise InputError(
                f"{where} was trained on the test videos {listed(seen)}. Give the split that it was trained with."
            )
        if unknown := sorted(set(videos.test.values()) - set(self.classes)):
            raise InputError(f"{where} knows {listed(self.classes)}, not {listed(unknown)}.")

    def _rows_changed(self, videos: Videos) -> bool:
        """Whether a video that it was trained on has other features now."""
        now = identities(videos.dataset, videos.training, videos.features)
        return any(
            mark.startswith("features:") and mark not in marks_now
            for key, marks_now in now.items()
            for mark in self.record.seen.get(key, ())
        )

    @contextmanager
    def judging(self, device: str = "auto", threads: int = 1) -> Iterator[Callable[[Floats], str]]:
        """Yields a function from (rows, width) features to a class."""
        network = load_model(_network(), self.saved, self.path, device)
        with network.session(0, device, threads):
            yield lambda rows: self.classes[checked_scores(network, Example.of(rows)).argmax()]


def load_classifier(path: PathLike) -> Classifier:
    """Open a classifier's file, such as a colleague's, to give to `classify`.

    Args:
        path: A file that `train_classifier` or `classify` wrote.

    Returns:
        The classifier.

    Example:
        ```python
        path = vb.train_classifier("demo", preset="small").path
        print(vb.load_classifier(path).classes)
        ```
    """
    path = Path(path)
    check_size(path, MAX_BYTES)
    saved = CheckpointFile.read(path, format=CLASSIFIER_FORMAT)
    return Classifier(path, saved, validated(list[str], saved.record.assets.get("classes"), f"The classes in {path}"))


def _network() -> type[Model]:
    require_extra("baselines", "torch")
    from vsumbench.classification.network import ClassifierNetwork

    return ClassifierNetwork


def configure_classifier(preset: str, settings: Mapping[str, Any] | None) -> ConfiguredModel:
    return ConfiguredModel.of(CLASSIFIER, _network(), preset, settings)


def train_classifier(
    dataset: Dataset | str,
    *,
    features: str | None = None,
    split: Split | PathLike | None = None,
    preset: str = "paper",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int = 1,
) -> Classifier:
    """Train the classifier that `classify` uses, or return the stored one for the same videos and settings.

    Args:
        dataset: A dataset whose videos have classes, or its name.
        features: A feature set's name. By default, the dataset's own.
        split: A split with one fold. By default, `classification`.
        preset: `paper` or `small`.
        settings: Settings that override the preset.
        seed: The random seed.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        threads: CPU threads.

    Returns:
        The classifier. Its `path` is the file to share.

    Example:
        ```python
        classifier = vb.train_classifier("demo", preset="small")
        print(classifier.classes, classifier.path)
        ```
    """
    videos, method = choose_videos(dataset, features, split), configure_classifier(preset, settings)
    validation, chosen = _validation(videos, method.settings), method.settings.model_dump()
    recipe = digest(_RECIPE_VERSION, videos.digest(videos.training), sorted(validation), preset, chosen, seed)
    path = home() / "classifiers" / f"{videos.dataset.name}-{videos.features.name}-{recipe[:12]}.safetensors"
    with taking_turns(path):
        if not path.is_file():
            log.info("Training the classifier on %s.", counted(len(videos.training), "full video"))
            progress = path.parent / "progress" / path.name
            clear_partials(path)
            clear_partials(progress)
            job = replace(_job(method, videos, validation, seed, threads), device=device, progress_file=progress)
            run_job(method, job).write(path, CLASSIFIER_FORMAT)
            progress.unlink(missing_ok=True)
    log.info("The classifier is %s.", path)
    return load_classifier(path)


def _validation(videos: Videos, settings: Any) -> frozenset[str]:
    if settings.epoch != "validation" and not videos.split.reserves_validation:
        return frozenset()
    count = max(1, int(settings.validation_share * len(videos.training)))
    held = videos.validation or frozenset(shuffled(videos.training, 0, "validation")[:count])
    copies = originals(identities(videos.dataset, videos.training))
    video_of = {split_key(key)[1]: original for key, original in copies.items()}
    held_videos = {video_of[id] for id in held if id in video_of}
    held |= {id for id, video in video_of.items() if video in held_videos}
    if lost := set(videos.training.values()) - {label for id, label in videos.training.items() if id not in held}:
        raise InputError(f"Validation would take every video of {listed(sorted(lost))}. Use epoch=last.")
    return held


def _job(method: ConfiguredModel, videos: Videos, validation: frozenset[str], seed: int, threads: int) -> FoldJob:
    dataset, features = videos.dataset, videos.features
    seen = identities(dataset, videos.training, features)
    record = method.new_record(FeatureInfo.of(features), seen, dataset.info.synthetic).with_provenance(seed=seed)
    record.threads, record.assets = threads, {"classes": sorted(set(videos.training.values()))}
    examples = [Example(f"{dataset.name}/{id}", features.arrays, class_name=c) for id, c in videos.training.items()]
    train = tuple(example for example in examples if example.id not in validation)
    held = tuple(example for example in examples if example.id in validation)
    return FoldJob(record, train, held, weights_seed=derived_seed(seed, CLASSIFIER), epochs_seed=seed, title=CLASSIFIER)
