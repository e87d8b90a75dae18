"""Videos as typed rows for Hugging Face `datasets`, and `load_dataset`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.arrays import Array
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, atomic_path
from vsumbench.core.home import cache_folder, writing
from vsumbench.core.split import PARTS, Split, split_key
from vsumbench.core.text import TEXT_FIELDS
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import Selection, select
from vsumbench.summary.hold import hold, row_means

# Small videos share a batch up to this size; a larger one has its own.
BATCH_BYTES = 2**18
_PART = rf"({'|'.join(PARTS)})(\[.*?\])?"
_PARTS = re.compile(rf"{_PART}(\s*\+\s*{_PART})*")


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
    if selection.classes:
        found["label"] = datasets.ClassLabel(names=selection.classes)
    for name in selection.further_annotations:
        kind, _, rows, _ = ANNOTATIONS[name]
        values = many({"mask": flag, "scores": real}.get(kind, whole))
        found[name] = many(values) if rows or kind == "segments" else values
    found |= dict.fromkeys(selection.further_facts, text)
    seconds = datasets.Value("float64")
    found |= dict.fromkeys(selection.timed_text_names, many({"start": seconds, "end": seconds, "text": text}))
    if selection.features:
        width = selection.features[selection.target.name].width
        found |= {"features": datasets.Array2D((None, width), "float32"), "starts": many(whole), "target": many(real)}
    if selection.queries is not None:
        found["query_features"] = many(real)
    return datasets.Features(found)


def _row(selection: Selection, key: str) -> dict[str, Any]:
    (dataset, id), video = split_key(key), selection.video(key)
    row: dict[str, Any] = video.to_record() | asdict(video.text) | {"key": key, "dataset": dataset, "video": id}
    row |= {f"raw_{name}": value for name, value in asdict(video.raw_text).items()}
    if selection.classes:
        row["label"] = selection.classes.index(video.label) if video.label else -1
    row |= {text.name: [cue._asdict() for cue in text[id]] for text in selection.timed_text[dataset] if id in text}
    if features := selection.features.get(dataset):
        row["features"] = features[id]
        row["starts"] = features.starts(id, len(row["features"]))
        if video.gtscore is not None:
            row["target"] = row_means(hold(video.gtscore, video.picks, video.n_frames), row["starts"])
    if selection.queries is not None and dataset == selection.target.name:
        row["query_features"] = selection.queries[id][0]
    return row


def _cell(value: Any, kind: pa.DataType) -> pa.Array:
    """An array of one value. Lists are built from offsets, with no Python object for each number."""
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _cell(value, kind.storage_type))
    if not pa.types.is_list(kind):
        return pa.array([value], kind)
    # Empty, not null: the NumPy and torch formats of `datasets` fail on columns with null lists.
    if value is None or isinstance(value, list):
        return pa.array([value or []], kind)
    return _nested(value[None], kind)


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


def load_dataset(
    name: Dataset | str,
    split: Split | PathLike | datasets.NamedSplit | list[str] | None = None,
    fold: int | None = None,
    features: str | Sequence[str] | None = None,
    *,
    streaming: bool = False,
) -> Any:
    """Load one fold as a Hugging Face `DatasetDict`, or one part of it as a `Dataset`, with a row for each video.

    Rows are NumPy arrays, read from memory-mapped files. Where a dataset's items are queries, a row is a query.
    The published text of TVSum, SumMe and YTVT downloads when first needed.

    Args:
        name: The dataset, or its name.
        split: A split, its name or its file. Or parts as `datasets` writes them: `"test"`, `"train[:10%]"`,
            `"train+validation"`, or a list of these.
        fold: The fold's number, from 0, by default of the dataset's usual split. Without a fold or a named split, the
            parts are those of the dataset's authors. If they made none, every video is in `train`.
        features: A feature set's name, or `"none"`. By default the dataset's default set, if it has one. Several, as
            in `"rgb,captions"`, stand side by side on the rows of the first. The queries' features come too, by
            default or as in `"clip,query"`.
        streaming: Give `IterableDataset`s, which read each video from the store and write no copy.

    Returns:
        The parts `train` and `test`, and `validation` if the fold has one. Or the parts that `split` names.

    Example:
        ```python
        fold = vb.load_dataset("demo", split="canonical", fold=0)
        row = fold["train"][0]
        print(row["video"], row["features"].shape, row["target"].shape)
        print(next(iter(vb.load_dataset("demo", split="test", fold=0, streaming=True)))["video"])
        ```
    """
    target, rows = as_dataset(name), _streamed if streaming else _mapped
    names_parts = isinstance(split, list | datasets.NamedSplit) or (isinstance(split, str) and _PARTS.fullmatch(split))
    named: Any = None if names_parts else split
    if named is None and fold is None:
        selection = select(target, (), features)
        parts: Mapping[str, Sequence[str]] = selection.default_parts()
    else:
        found = load_split(named or target.info.split, target)
        if fold is None and len(found.folds) > 1:
            raise InputError(f"The split {found.name!r} has {len(found.folds)} folds. Choose one with fold=0.")
        parts = found.fold(fold or 0).parts
        selection = select(target, {split_key(key)[0]: 0 for keys in parts.values() for key in keys}, features)
    if not names_parts:
        kind = datasets.IterableDatasetDict if streaming else datasets.DatasetDict
        return kind({part: rows(selection, keys, part) for part, keys in parts.items()})
    wanted = list(map(str, split if isinstance(split, list) else [split]))
    advice = " Give fold=0 for those of a fold." if fold is None else ""
    chosen = [rows(selection, _keys_in(each, parts, advice), re.split(r"\W", each)[0]) for each in wanted]
    return chosen if isinstance(split, list) else chosen[0]


def _keys_in(wanted: str, parts: Mapping[str, Sequence[str]], advice: str) -> list[str]:
    try:
        slices = datasets.ReadInstruction.from_spec(wanted).to_absolute({part: len(parts[part]) for part in parts})
    except ValueError as error:
        raise InputError(f"split={wanted!r} cannot be loaded. {error}{advice}") from None
    return [key for each in slices for key in parts[each.splitname][each.from_ : each.to]]


def _streamed(selection: Selection, keys: Sequence[str], part: str) -> datasets.IterableDataset:
    """Each video is a shard, so that workers share them out, and `shuffle` reorders them."""
    features = columns(selection)
    shards = {"selection": selection, "features": features, "keys": list(keys)}
    rows = datasets.IterableDataset.from_generator(_plain_rows, features, shards, datasets.NamedSplit(part))
    return rows.with_format("numpy")


def _plain_rows(selection: Selection, features: datasets.Features, keys: list[str]) -> Iterator[dict[str, Any]]:
    for key in keys:
        row = _row(selection, key)
        yield {name: row.get(name, [] if isinstance(kind, datasets.List) else None) for name, kind in features.items()}


def _mapped(selection: Selection, keys: Sequence[str], part: str) -> datasets.Dataset:
    path = cache_folder() / "hugging-face" / selection.digest(keys) / "rows.arrow"
    if not path.is_file():
        with writing(path.parent):
            if not path.is_file():  # another process may have written it meanwhile, and have it open
                _write_rows(selection, keys, path)
    return datasets.Dataset.from_file(str(path), split=datasets.NamedSplit(part)).with_format("numpy")


def _write_rows(selection: Selection, keys: Sequence[str], path: Path) -> None:
    schema = columns(selection).arrow_schema
    with atomic_path(path) as partial, partial.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
        for table in batches(selection, keys, schema):
            writer.write_table(table)
