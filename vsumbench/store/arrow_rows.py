"""A video as a typed row of a Hugging Face dataset."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from vsumbench.core.arrays import Array
from vsumbench.core.split import split_key
from vsumbench.core.text import TEXT_FIELDS
from vsumbench.store.selection import Selection
from vsumbench.summary.hold import hold, row_means

# Small videos share a batch up to this size; a larger one has its own.
BATCH_BYTES = 2**18


def columns(selection: Selection) -> datasets.Features:
    text, whole, real = datasets.Value("string"), datasets.Value("int32"), datasets.Value("float32")
    flag, many = datasets.Value("bool"), datasets.List
    found = {
        **dict.fromkeys(("key", "dataset", "video", "youtube_id", "label", *TEXT_FIELDS), text),
        **{f"raw_{name}": text for name in TEXT_FIELDS},
        "n_frames": whole,
        "fps": datasets.Value("float64"),
        "picks": many(whole),
        "shots": many(many(whole)),
        "gtscore": many(real),
        "gtsummary": many(flag),
        "user_summary": many(many(flag)),
        "user_scores": many(many(real)),
        "binary_summary": many(flag),
    }
    if selection.features:
        width = selection.features[selection.target.name].width
        found |= {"features": datasets.Array2D((None, width), "float32"), "starts": many(whole), "target": many(real)}
    return datasets.Features(found)


def _row(selection: Selection, key: str) -> dict[str, Any]:
    (dataset, id), video = split_key(key), selection.video(key)
    row: dict[str, Any] = video.to_record() | asdict(video.text) | {"key": key, "dataset": dataset, "video": id}
    row |= {f"raw_{name}": value for name, value in asdict(video.raw_text).items()}
    if features := selection.features.get(dataset):
        row["features"] = features[id]
        row["starts"] = features.starts(id, len(row["features"]))
        if video.gtscore is not None:
            row["target"] = row_means(hold(video.gtscore, video.picks, video.n_frames), row["starts"])
    return row


def _cell(value: Any, kind: pa.DataType) -> pa.Array:
    """An array of one value. Lists are built from offsets, with no Python object for each number."""
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _cell(value, kind.storage_type))
    if not pa.types.is_list(kind):
        return pa.array([value], kind)
    # Empty, not null: the NumPy and torch formats of `datasets` fail on columns with null lists.
    return pa.array([[]], kind) if value is None else _nested(value[None], kind)


def _nested(array: Array, kind: pa.DataType) -> pa.Array:
    if array.ndim == 1:
        return pa.array(array.astype(kind.to_pandas_dtype(), copy=False))
    count, length, *inner = array.shape
    offsets = pa.array(np.arange(count + 1, dtype=np.int32) * length)
    return pa.ListArray.from_arrays(offsets, _nested(array.reshape(count * length, *inner), kind.value_type))


def batches(selection: Selection, keys: Iterable[str], schema: pa.Schema) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    size = 0
    for key in keys:
        row = _row(selection, key)
        waiting.append(pa.record_batch([_cell(row.get(field.name), field.type) for field in schema], schema=schema))
        size += waiting[-1].get_total_buffer_size()
        if size >= BATCH_BYTES:
            yield pa.Table.from_batches(waiting).combine_chunks()
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting).combine_chunks()
