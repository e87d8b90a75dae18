"""The summarizers of the paper's Table 4, each trained once on the whole of another dataset and kept in the store."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from vsumbench.baselines.checkpoint import CheckpointFile, checkpoint_files
from vsumbench.baselines.data import FeatureInfo
from vsumbench.baselines.experiment import train
from vsumbench.baselines.models import configure_model, model_name
from vsumbench.baselines.predicting import Checkpoint
from vsumbench.classification.methods import refuse_leak
from vsumbench.classification.videos import Videos
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.files import PathLike
from vsumbench.core.home import home
from vsumbench.store.identity import identities

log = logging.getLogger("vsumbench")

TABLE_4 = ("logistic", "vslstm", "dr-dsn", "h-rnn", "vasnet", "transformer", "sspvs", "sspvs-text")


def model_list(models: Iterable[str] | None) -> list[str]:
    """A string may hold several names with commas between."""
    given = models.split(",") if isinstance(models, str) else models or TABLE_4
    return list(dict.fromkeys(model_name(name.strip()) for name in given))


@dataclass(frozen=True)
class Training:
    dataset: Dataset
    models: list[str]
    preset: str
    pretrained: PathLike | None
    seed: int
    device: str
    threads: int


def train_summarizers(training: Training, videos: Videos) -> dict[str, Checkpoint]:
    """Leaks and mismatched features are refused before any training."""
    source = training.dataset
    refuse_leak(f"A summarizer of all of {source.name}", identities(source, source.ids), videos)
    features = source.features(videos.features.name if len(source.feature_names) != 1 else None)
    if why := FeatureInfo.of(features).difference(FeatureInfo.of(videos.features)):
        raise InputError(f"{source.name} and {videos.dataset.name} have different features: {why}.")
    methods = {name: configure_model(name, training.preset, None) for name in training.models}
    builds_on = [name for name, method in methods.items() if hasattr(method.settings, "pretrained")]
    base = checkpoint_files(training.pretrained)[0] if training.pretrained else None
    if base:
        if not builds_on:
            raise InputError(f"{option('pretrained')} is for sspvs and sspvs-text; {listed(methods)} cannot use it.")
        refuse_leak(base, CheckpointFile.read(base, weights=False).header.seen, videos)
    content = digest(features.digest, *(digest(v.id, v.gtscore, v.user_summary, v.raw_text) for v in source))
    checkpoints = {}
    for name, method in methods.items():
        settings: dict[str, Any] = {"pretrained": base.resolve()} if base and name in builds_on else {}
        built_on = (settings, CheckpointFile.read(base).digest) if base and settings else None
        recipe = digest(content, method.settings.model_dump(), built_on, training.seed, method.digests(features.width))[
            :12
        ]
        folder = home() / "summarizers" / f"{source.name}-{name}-{training.preset}-{recipe}"
        log.info("%s, trained on %s: %s", name, source.name, folder)
        options: dict[str, Any] = {"seed": training.seed, "device": training.device, "threads": training.threads}
        checkpoints[name] = train(
            name, source, folder, features=features.name, preset=training.preset, settings=settings, **options
        )
    return checkpoints
