"""A checkpoint's scores for the videos of any dataset that has the same features."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import replace

from vsumbench.baselines.checkpoints import Checkpoint, load_checkpoint
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, MissingDataError, counted, listed
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Predictions
from vsumbench.core.split import split_key
from vsumbench.core.time_base import TimeBase
from vsumbench.store.library import as_dataset

log = logging.getLogger("vsumbench")


def time_base_of(features: FeatureSet, ids: Collection[str]) -> TimeBase:
    base = features.time_base
    return replace(base, listed={id: base.listed[id] for id in sorted(ids)}) if base.unit == "listed" else base


def predict(
    checkpoint: Checkpoint | PathLike,
    dataset: Dataset | str,
    *,
    features: str | None = None,
    videos: Iterable[str] | None = None,
    include_seen: bool = False,
    device: str = "auto",
) -> Predictions:
    """Scores of `videos`, by default of all that have features. Those that the checkpoint saw are left out."""
    from tqdm import tqdm

    if not isinstance(checkpoint, Checkpoint):
        checkpoint = load_checkpoint(checkpoint, device=device)
    dataset = as_dataset(dataset)
    rows = dataset.features(features) if features else _trained_features(checkpoint, dataset)
    checkpoint.check_features(rows)
    ids = list(rows.ids if videos is None else map(dataset.catalog.resolve, videos))
    seen = set(checkpoint.seen_among(dataset, ids))
    if seen and not include_seen:
        if len(seen) == len(ids):
            raise InputError(
                f"The checkpoint was trained on every one of these videos of {dataset.name}. Choose another dataset, "
                "or --include-seen for scores that are no test."
            )
        log.warning("Left out %s that the checkpoint saw: %s.", counted(len(seen), "video"), listed(sorted(seen), 3))
        ids = [id for id in ids if id not in seen]
    scores = {}
    for id in tqdm(ids, unit="video", delay=2, disable=not log.isEnabledFor(logging.INFO)):
        array, video = rows[id], dataset[id]
        scores[id] = checkpoint.predict(array, video.raw_text, rows.starts(id, len(array)) / video.n_frames)
    first = checkpoint.headers[0]
    meta = {"method": checkpoint.model, "features": checkpoint.features.family, "seed": first.seed}
    meta |= {"preset": first.preset, "epoch": first.settings.get("epoch", "none"), "synthetic": checkpoint.synthetic}
    meta["trained_on"] = sorted({split_key(key)[0] for key in checkpoint.seen_videos})
    meta["includes_seen"] = bool(seen and include_seen)
    return Predictions({None: scores}, time_base_of(rows, ids), "scores", dataset.name, checkpoint.model, meta)


def _trained_features(checkpoint: Checkpoint, dataset: Dataset) -> FeatureSet:
    """Those of the checkpoint's name, or else the default ones, which may have its recipe under another name."""
    try:
        return dataset.features(checkpoint.features.name)
    except MissingDataError:
        if len(dataset.feature_names) != 1:
            raise
        return dataset.features()
