"""Padded batches for a training loop of one's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.core.catalog import id_text
from vsumbench.core.errors import InputError, listed, require_extra
from vsumbench.core.predictions import as_scores

_BY_ROW = ("features", "target", "starts")


def collate(videos: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Pad rows of `load_dataset` into a batch. Give it to a `DataLoader` as `collate_fn`.

    Args:
        videos: Rows of `load_dataset`.

    Returns:
        A dict. `features`, `target` and `starts` are tensors, padded with zeros at the end. `lengths` has each video's
            number of rows, and `mask` is True on real rows. `query_features` is a tensor with a row for each item.
            Every other column is a list.

    Example:
        ```python
        from torch.utils.data import DataLoader

        train = vb.load_dataset("demo", split="canonical", fold=0)["train"].select_columns(["key", "features"])
        batch = next(iter(DataLoader(train, batch_size=4, collate_fn=vb.collate)))
        print(batch["features"].shape, batch["lengths"])
        ```
    """
    require_extra("baselines", "torch")
    import torch

    batch: dict[str, Any] = {name: [video[name] for video in videos] for name in videos[0]}
    if not (names := [name for name in _BY_ROW if name in batch]):
        raise InputError(f"There is nothing to pad: keep one of the columns {listed(_BY_ROW)}.")
    lengths = [len(rows) for rows in batch[names[0]]]
    for name in names:
        if [len(rows) for rows in batch[name]] != lengths:
            raise InputError(f"Some of these videos have no {name}. Leave that column out, with select_columns.")
        tensors = [rows if torch.is_tensor(rows) else torch.tensor(rows) for rows in batch[name]]
        batch[name] = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)
    if "query_features" in batch:
        batch["query_features"] = torch.tensor(np.stack(batch["query_features"]))
    batch["lengths"] = torch.tensor(lengths)
    return batch | {"mask": torch.arange(max(lengths)) < batch["lengths"][:, None]}


def unpad(videos: Sequence[str | int], scores: Any, lengths: Any) -> dict[str, Floats]:
    """Cut the padding off a batch of scores.

    Args:
        videos: The videos' ids or keys.
        scores: A tensor or array of shape (videos, rows).
        lengths: Each video's number of real rows.

    Returns:
        `{video: scores}`, as `evaluate` and `PredictionWriter.add` take it.

    Example:
        ```python
        vb.unpad(["video_1", "video_2"], [[0.2, 0.9, 0.4], [0.7, 0.1, 0.0]], [3, 2])
        ```
    """
    if isinstance(videos, str) or np.ndim(lengths) != 1 or not len(videos) == len(scores) == len(lengths):
        raise InputError("Give a list of videos, their padded scores, and one length for each video.")
    found = {}
    for video, padded, length in zip(map(id_text, videos), scores, map(int, lengths), strict=True):
        if np.ndim(padded) == 0 or not 0 < length <= len(padded):
            raise InputError(f"{video} has the length {length}, but scores of shape {tuple(np.shape(padded))}.")
        found[video] = as_scores(padded[:length], video).copy()
    return found
