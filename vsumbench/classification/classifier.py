"""The frozen classifier: trained once for its videos and settings, stored, and reused."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from vsumbench.baselines.checkpoint import read_tensors, with_marks, write_tensors
from vsumbench.baselines.data import Example, FeatureInfo
from vsumbench.baselines.model import Task, derived_seed
from vsumbench.baselines.settings import resolve_settings
from vsumbench.classification.videos import Videos, choose_videos
from vsumbench.core.arrays import Array, Floats, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, VsumbenchError, counted, listed, require_extra
from vsumbench.core.files import PathLike, check_size, clear_partials, validated
from vsumbench.core.home import home, taking_turns
from vsumbench.core.provenance import leaks
from vsumbench.core.split import Split
from vsumbench.splits.generate import shuffled
from vsumbench.store.identity import identities

if TYPE_CHECKING:
    from vsumbench.classification.network import ClassifierSettings

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-classifier", 2
_RECIPE_VERSION = 1  # in the name of a stored classifier
MAX_BYTES = 2**32


class Header(BaseModel):
    classes: list[str]
    preset: str
    settings: dict[str, Any]
    seed: int
    features: FeatureInfo
    seen: dict[str, list[str]]  # `Identities`
    synthetic: bool
    epoch: int | None
    curve: list[dict[str, float]]


@dataclass(frozen=True, eq=False)
class Classifier:
    path: Path
    header: Header = field(repr=False)
    weights: Mapping[str, Array] = field(repr=False)

    @property
    def digest(self) -> str:
        """Of everything that decides its answers."""
        shape = [self.header.settings.get(name) for name in ("heads", "inputs")]  # the weights show the rest
        return digest(*self.header.classes, *shape, *(digest(n, self.weights[n]) for n in sorted(self.weights)))

    def check(self, videos: Videos) -> None:
        """Refuse to judge test videos that it saw, or whose features or classes it does not know."""
        why = self.header.features.difference(FeatureInfo.of(videos.features))
        if not why and not self.header.features.recipe and self._rows_changed(videos):
            why = f"{videos.features.name!r} of {videos.dataset.name} holds other values now"
        if why:
            raise InputError(f"The classifier {self.path} was trained on other features: {why}.")
        if seen := leaks(self.header.seen, identities(videos.dataset, videos.test, videos.features)):
            raise InputError(
                f"The classifier {self.path} was trained on the test videos {listed(seen)}. Give the split that it "
                "was trained with."
            )
        if unknown := sorted(set(videos.test.values()) - set(self.header.classes)):
            raise InputError(f"The classifier {self.path} knows {listed(self.header.classes)}, not {listed(unknown)}.")

    def _rows_changed(self, videos: Videos) -> bool:
        """Whether a video that it learnt from has other features now, by their mark."""
        now = identities(videos.dataset, videos.training, videos.features)
        then = (
            (key, mark) for key, marks in self.header.seen.items() for mark in marks if mark.startswith("features:")
        )
        return any(key in now and mark not in now[key] for key, mark in then)

    @contextmanager
    def judging(self, device: str = "auto", threads: int = 1) -> Iterator[Callable[[Floats], str]]:
        """Yields a function from (rows, width) features to a class."""
        require_extra("baselines", "torch")
        from vsumbench.classification.network import ClassifierNetwork, ClassifierSettings

        header = self.header
        settings = validated(ClassifierSettings, header.settings, self.path)
        with ClassifierNetwork.session(0, device, threads) as device:
            network = ClassifierNetwork(settings, header.features.width, len(header.classes))
            try:
                network.load_arrays(self.weights, device)
            except RuntimeError as error:
                raise InputError(f"The weights in {self.path} do not fit its settings: {error}") from None

            def judge(rows: Floats) -> str:
                probabilities = network.predict(Example.of(rows))
                if not np.isfinite(probabilities).all():
                    raise VsumbenchError(f"The classifier {self.path} gives NaN. Train one with a lower learning_rate.")
                return header.classes[probabilities.argmax()]

            yield judge


def load_classifier(path: PathLike) -> Classifier:
    path = Path(path)
    check_size(path, MAX_BYTES)
    header, groups = read_tensors(path, FORMAT, VERSION)
    if header["version"] == 1:
        header["seen"] = with_marks(validated(dict[str, str | None], header.get("seen"), path))
    return Classifier(path, validated(Header, header, path), groups.get("weights", {}))


def classifier_settings(preset: str, overrides: Mapping[str, Any] | None) -> "ClassifierSettings":
    require_extra("baselines", "torch")
    from vsumbench.classification.network import ClassifierNetwork, ClassifierSettings

    return resolve_settings(ClassifierSettings, ClassifierNetwork.small, preset, overrides)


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
    """The stored classifier of these videos and settings. It is trained only if the store has none."""
    videos, chosen = choose_videos(dataset, features, split), classifier_settings(preset, settings)
    validation = _validation(videos, chosen)
    recipe = digest(
        _RECIPE_VERSION, videos.digest(videos.training), sorted(validation), preset, chosen.model_dump(), seed
    )
    path = home() / "classifiers" / f"{videos.dataset.name}-{videos.features.name}-{recipe[:12]}.safetensors"
    with taking_turns(path):
        if not path.is_file():
            log.info("Training the classifier on %s.", counted(len(videos.training), "full video"))
            _train(path, videos, validation, preset, chosen, seed, device, threads)
    log.info("The classifier is %s.", path)
    return load_classifier(path)


def _validation(videos: Videos, settings: "ClassifierSettings") -> frozenset[str]:
    if settings.epoch != "validation":
        return frozenset()
    count = max(1, int(settings.validation_share * len(videos.training)))
    held = videos.validation or frozenset(shuffled(videos.training, 0, "validation")[:count])
    if lost := set(videos.training.values()) - {label for id, label in videos.training.items() if id not in held}:
        raise InputError(f"Validation would take every video of {listed(sorted(lost))}. Use epoch=last.")
    return held


def _train(
    path: Path,
    videos: Videos,
    validation: frozenset[str],
    preset: str,
    settings: "ClassifierSettings",
    seed: int,
    device: str,
    threads: int,
) -> None:
    from vsumbench.classification.network import ClassifierNetwork

    classes, progress = sorted(set(videos.training.values())), path.parent / "progress" / path.name
    examples = [Example(f"{videos.dataset.name}/{id}", videos.features.arrays) for id in videos.training]
    train, held = (tuple(e for e in examples if (e.id in validation) == wanted) for wanted in (False, True))
    for target in (path, progress):
        clear_partials(target)
    with ClassifierNetwork.session(derived_seed(seed, "classifier"), device, threads) as device:
        network = ClassifierNetwork(settings, videos.features.width, len(classes))
        network.targets = {id: classes.index(label) for id, label in videos.training.items()}
        history = network.fit(Task(train, held, seed, "classifier", device, progress))
    header = Header(
        classes=classes,
        preset=preset,
        settings=settings.model_dump(),
        seed=seed,
        features=FeatureInfo.of(videos.features),
        seen=identities(videos.dataset, videos.training, videos.features),
        synthetic=videos.dataset.info.synthetic,
        epoch=history.epoch,
        curve=history.curve,
    )
    write_tensors(path, FORMAT, VERSION, header.model_dump(), {"weights": network.arrays()})
    progress.unlink(missing_ok=True)
