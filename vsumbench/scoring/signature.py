"""The string that says what a result can be compared with. Equal signatures mean comparable numbers."""

import re
from collections.abc import Mapping, Sequence

from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.protocol import Protocol
from vsumbench.core.split import Split
from vsumbench.scoring.protocols import protocol_label
from vsumbench.store.named_splits import known_name


def videos_label(
    dataset: Dataset, folds: Mapping[int | None, Sequence[str]], split: Split | None, fold: int | None
) -> str:
    if split is not None:
        name = re.sub(r"[^\w.-]+", "-", known_name(split) or split.name)[:60]
        return f"split:{name}#{split.digest}" + (f",fold{fold}" if fold is not None and len(split.folds) > 1 else "")
    count, total = len({id for ids in folds.values() for id in ids}), len(dataset.catalog.labelled_ids)
    if len(folds) == 1 and count == total:
        return f"videos:{count}/{total}"
    sets = digest(*sorted("\n".join(sorted(ids)) for ids in folds.values()))[:8]
    return f"videos:{count}/{total}{f',{len(folds)}folds' if len(folds) > 1 else ''}#{sets}"


def signature(
    dataset: Dataset,
    videos: str,
    protocol: Protocol,
    fingerprints: Mapping[str, Mapping[str, str]],
    standard: bool,
) -> str:
    """`fingerprints` is {measure: {video id: fingerprint}}. Each measure signs the annotations that it read."""
    content = [f"{name}:{digest(''.join(sorted(prints.values())))[:8]}" for name, prints in fingerprints.items()]
    marks = ["synthetic"] * dataset.info.synthetic + ["nonstandard"] * (not standard)
    return "|".join([dataset.name, videos, protocol_label(protocol), *content, *marks])
