"""Videos as typed rows for Hugging Face `datasets`: in a `DatasetDict`, or in Parquet files with a card."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.arrays import Array
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PARTIAL, PathLike, atomic_path, clear_partials, has_format, json_text, visible
from vsumbench.core.home import cache_folder, taking_turns, writing
from vsumbench.core.outputs import OutputFile
from vsumbench.core.split import Split, split_key
from vsumbench.core.text import TEXT_FIELDS
from vsumbench.formats.split_files import split_text
from vsumbench.report.cells import markdown_text
from vsumbench.sources.community import FURTHER
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import Selection, select
from vsumbench.summary.hold import hold, row_means

# Small videos share a batch up to this size; a larger one has its own.
BATCH_BYTES = 2**18
_FACTS = {"group": "The video that the row's query is about", "subset": "The part that the authors put it in"}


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
    for name in _further_annotations(selection):
        kind, _, rows, _ = ANNOTATIONS[name]
        values = many({"mask": flag, "scores": real}.get(kind, whole))
        found[name] = many(values) if rows or kind == "segments" else values
    found |= dict.fromkeys(_further_facts(selection), text)
    if selection.features:
        width = selection.features[selection.target.name].width
        found |= {"features": datasets.Array2D((None, width), "float32"), "starts": many(whole), "target": many(real)}
    return datasets.Features(found)


def _further_annotations(selection: Selection) -> list[str]:
    return [name for name in FURTHER if selection.target.catalog.labelled_ids and selection.target.holds(name)]


def _further_facts(selection: Selection) -> list[str]:
    return [name for name in _FACTS if any(entry.get(name) for entry in selection.target.catalog.entries.values())]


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


def load_dataset(
    name: Dataset | str, split: Split | PathLike | None = None, fold: int | None = None, features: str | None = None
) -> datasets.DatasetDict:
    """One fold as `train`, `validation` (if it has one) and `test`; with no split, all videos as `train`.

    Rows come as NumPy arrays from memory-mapped files. `features="none"` leaves the features out.
    """
    target = as_dataset(name)
    if split is None:
        if fold is not None:
            raise InputError(f'A fold belongs to a split: add split="{target.info.split}".')
        selection = select(target, (), features)
        parts: dict[str, Sequence[str]] = {"train": selection.all_keys()}
    else:
        found = load_split(split, target)
        if fold is None and len(found.folds) > 1:
            raise InputError(f"The split {found.name!r} has {len(found.folds)} folds. Choose one with fold=0.")
        parts = dict(found.fold(fold or 0).parts)
        selection = select(target, {split_key(key)[0]: 0 for keys in parts.values() for key in keys}, features)
    return datasets.DatasetDict({part: _mapped(selection, keys, part) for part, keys in parts.items()})


def _mapped(selection: Selection, keys: Sequence[str], part: str) -> datasets.Dataset:
    path = cache_folder() / "hugging-face" / selection.digest(keys) / "rows.arrow"
    if not path.is_file():
        schema = columns(selection).arrow_schema
        with writing(path.parent), atomic_path(path) as partial, pa.ipc.new_stream(str(partial), schema) as writer:
            for table in batches(selection, keys, schema):
                writer.write_table(table)
    return datasets.Dataset.from_file(str(path), split=datasets.NamedSplit(part)).with_format("numpy")


MARKER, SPLIT, CARD = "vsumbench-export.json", "vsumbench-split.json", "README.md"
FORMAT = "vsumbench-export"
_OUR_PARQUET = re.compile(r"(default|fold\d+)-(train|validation|test)-[0-9a-f]{16}\.parquet")


def export_parquet(
    selection: Selection, split: Split | None, out: Path, replace: bool, inputs: Sequence[PathLike | None]
) -> None:
    """Data files are named after their content and the card is written last, so a reader never sees a mixture."""
    if out.is_file():
        raise InputError(f"{out} is a file. Give a folder, or {option('format', 'h5')}.")
    if out.is_dir() and visible(out) and not (out / MARKER).is_file() and not replace:
        raise InputError(f"{out} holds other files. Give a new folder, or {option('replace', True)} to add to them.")
    configs: dict[str, Mapping[str, Sequence[str]]]
    if split is None:
        configs = {"default": {"train": selection.all_keys()}}
    else:
        configs = {f"fold{index}": fold.parts for index, fold in enumerate(split.folds)}
    names = {
        config: {part: f"{config}-{part}-{selection.digest(keys)}.parquet" for part, keys in parts.items()}
        for config, parts in configs.items()
    }
    rows = {names[config][part]: keys for config, parts in configs.items() for part, keys in parts.items()}
    texts = {
        MARKER: json_text({"format": FORMAT, "version": 1, "dataset": selection.target.name}),
        SPLIT: "" if split is None else split_text(split),
        CARD: f"---\n{_metadata(selection, names)}---\n\n{_card(selection, split)}",
    }

    def loses_nothing(path: Path) -> bool:
        """For a folder that was moved, or written by an earlier release: the same text, but for the files' names."""
        old, new = path.read_text("utf-8", "replace"), texts[path.name]
        return has_format(path, FORMAT) or _OUR_PARQUET.sub("", old) == _OUR_PARQUET.sub("", new)

    files = {name: OutputFile(out / name, "export", replace, inputs, loses_nothing) for name in texts}
    with taking_turns(out):
        for file in files.values():
            file.check()
            clear_partials(file.path)
        files[MARKER].write(texts[MARKER])
        for name, keys in rows.items():
            _write_parquet(selection, keys, out / "data" / name)
        files[CARD].write(texts[CARD])
        if split is None:
            files[SPLIT].path.unlink(missing_ok=True)
        else:
            files[SPLIT].write(texts[SPLIT])
        for path in (out / "data").iterdir():
            if path.name not in rows and (_OUR_PARQUET.fullmatch(path.name) or path.match(f".*.parquet.*{PARTIAL}")):
                path.unlink()


def _write_parquet(selection: Selection, keys: Sequence[str], path: Path) -> None:
    schema = columns(selection).arrow_schema
    with (
        atomic_path(path) as partial,
        pq.ParquetWriter(partial, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer,
    ):
        for table in batches(selection, keys, schema):
            writer.write_table(table)


def _metadata(selection: Selection, files: dict[str, dict[str, str]]) -> str:
    # `datasets` keys its cache on this YAML and not on the data, so the digests in the names keep rows fresh.
    configs = [
        {
            "config_name": config,
            "data_files": [{"split": part, "path": f"data/{name}"} for part, name in parts.items()],
            "description": " ".join(parts.values()),
        }
        for config, parts in files.items()
    ]
    info = selection.target.info
    head = {"pretty_name": info.title or info.name, "license": "other", "task_categories": ["summarization"]}
    tags = ["video", "video-summarization", *(["synthetic"] if info.synthetic else [])]
    return yaml.safe_dump(head | {"tags": tags, "configs": configs}, sort_keys=False, allow_unicode=True)


_COLUMNS = """\
| Column | Meaning |
|---|---|
| `key`, `dataset`, `video` | `dataset/video`, and its two halves |
| `youtube_id`, `label` | The video's YouTube id and class, or null |
| `category`, `query`, `title`, `description` | Cleaned, lemmatised text; `raw_category` and so on hold the original |
| `n_frames`, `fps`, `picks` | Frames, frame rate (or null), and the frame of each step |
| `shots` | First and last frame of each shot, from 0, both included |
| `gtscore`, `gtsummary` | Mean annotation and key frames, per step |
| `user_summary`, `user_scores` | Annotators x frames: selections and ratings |
| `binary_summary` | A consensus summary, per frame |
"""
_FEATURE_COLUMNS = """\
| `features`, `starts` | Rows x width, and the first frame of each row |
| `target` | The mean of `gtscore` over each row's frames |
"""


def _card(selection: Selection, split: Split | None) -> str:
    info = selection.target.info
    blocks = [f"# {markdown_text(info.title or info.name)}", "A video summarization dataset, exported by vsumbench."]
    if info.synthetic:
        blocks.append("**This data is synthetic.**")
    if split is not None:
        blocks.append(
            f"The split is {markdown_text(split.name)} (digest `{split.digest}`), with a config for each fold."
        )
    config = ', "fold0"' if split else ""
    blocks += [
        f'```python\nimport datasets\nvideos = datasets.load_dataset("THIS_FOLDER"{config}).with_format("numpy")\n```',
        "## Credit and terms",
        "Check the terms of each source before you publish this folder.",
    ]
    lines = []
    for name, dataset in selection.datasets.items():
        credit, licence = dataset.info.credit or "credit not recorded", dataset.info.licence or "terms not recorded"
        title, credit, licence = map(markdown_text, (dataset.info.title or name, credit, licence))
        lines.append(f"- **{title}**: {credit}. {licence}.")
        if features := selection.features.get(name):
            lines.append(f"  Features: {markdown_text(features.origin)}; {features.width} wide, {features.time_base}.")
    blocks += ["\n".join(lines), "## Columns", "What a video lacks is an empty list or empty text."]
    meanings = {name: ANNOTATIONS[name].meaning.capitalize() for name in _further_annotations(selection)}
    meanings |= {name: _FACTS[name] for name in _further_facts(selection)}
    table = [_COLUMNS, *(f"| `{name}` | {meaning} |\n" for name, meaning in meanings.items())]
    if selection.features:
        table.append(_FEATURE_COLUMNS)
    return "\n\n".join([*blocks, "".join(table)])
