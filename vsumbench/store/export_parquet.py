"""A folder of Parquet files and a card, which plain `datasets.load_dataset` opens and the Hub accepts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow.parquet as pq
import yaml

from vsumbench.core.errors import InputError
from vsumbench.core.files import PARTIAL, atomic_path, clear_partials, visible, write_json, write_text
from vsumbench.core.home import taking_turns
from vsumbench.core.split import Split
from vsumbench.formats.split_files import write_split
from vsumbench.store.arrow_rows import batches, columns
from vsumbench.store.export_card import card_text
from vsumbench.store.selection import Selection

MARKER, SPLIT = "vsumbench-export.json", "vsumbench-split.json"
_OUR_PARQUET = re.compile(r"(default|fold\d+)-(train|validation|test)-[0-9a-f]{16}\.parquet")


def export_parquet(selection: Selection, split: Split | None, out: Path, replace: bool) -> None:
    """Data files are named after their content and the card is written last, so a reader never sees a mixture."""
    if out.is_file():
        raise InputError(f"{out} is a file. Give a folder, or --format h5.")
    if out.is_dir() and visible(out) and not (out / MARKER).is_file() and not replace:
        raise InputError(f"{out} holds other files. Give a new folder, or --replace to write among them.")
    configs: dict[str, Mapping[str, Sequence[str]]]
    if split is None:
        configs = {"default": {"train": selection.all_keys()}}
    else:
        configs = {f"fold{index}": fold.parts for index, fold in enumerate(split.folds)}
    with taking_turns(out):
        for name in (MARKER, SPLIT, "README.md"):
            clear_partials(out / name)
        write_json(out / MARKER, {"format": "vsumbench-export", "version": 1, "dataset": selection.target.name})
        files = {
            config: {part: _write(selection, keys, out, f"{config}-{part}") for part, keys in parts.items()}
            for config, parts in configs.items()
        }
        write_text(out / "README.md", f"---\n{_metadata(selection, files)}---\n\n{card_text(selection, split)}")
        if split is None:
            (out / SPLIT).unlink(missing_ok=True)
        else:
            write_split(split, out / SPLIT)
        current = {name for parts in files.values() for name in parts.values()}
        for path in (out / "data").iterdir():
            if (_OUR_PARQUET.fullmatch(path.name) and path.name not in current) or path.suffix == PARTIAL:
                path.unlink()


def _write(selection: Selection, keys: Sequence[str], out: Path, stem: str) -> str:
    name, schema = f"{stem}-{selection.digest(keys)}.parquet", columns(selection).arrow_schema
    with (
        atomic_path(out / "data" / name) as partial,
        pq.ParquetWriter(partial, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer,
    ):
        for table in batches(selection, keys, schema):
            writer.write_table(table)
    return name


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
    tags = ["video", "video-summarization", *["synthetic"] * info.synthetic]
    return yaml.safe_dump(head | {"tags": tags, "configs": configs}, sort_keys=False, allow_unicode=True)
