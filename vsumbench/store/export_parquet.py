"""Exporting a dataset as a folder of Parquet files with a card, laid out for the Hugging Face Hub."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike, atomic_path, clear_partials, has_format, json_text, partial_of, visible
from vsumbench.core.home import taking_turns
from vsumbench.core.outputs import OutputFile
from vsumbench.core.split import Split
from vsumbench.formats.split_files import split_text
from vsumbench.report.cells import markdown_text
from vsumbench.store.hugging_face import batches, columns
from vsumbench.store.selection import FACTS, Selection

MARKER, SPLIT, CARD = "vsumbench-export.json", "vsumbench-split.json", "README.md"
FORMAT = "vsumbench-export"
log = logging.getLogger("vsumbench")
_OUR_PARQUET = re.compile(r"(videos|(default|fold\d+)-(train|validation|test))-[0-9a-f]{16}\.parquet")


def export_parquet(
    selection: Selection,
    split: Split | None,
    out: Path,
    replace: bool,
    inputs: Sequence[PathLike | None],
    repository: str | None = None,
) -> list[str]:
    """Data files are named after their content and the card is written last, so a reader never sees a mixture.

    It returns the export's files, relative to `out`.
    """
    if out.is_file():
        raise InputError(f"{out} is a file. Give a folder, or {option('format', 'h5')}.")
    if out.is_dir() and visible(out) and not (out / MARKER).is_file() and not replace:
        raise InputError(f"{out} holds other files. Give a new folder, or {option('replace', True)} to add to them.")
    configs: dict[str, Mapping[str, Sequence[str]]]
    if split is None:
        configs = {"default": selection.default_parts()}
    else:
        configs = {f"fold{index}": fold.parts for index, fold in enumerate(split.folds)}
    rows = {f"videos-{selection.digest(keys)}.parquet": keys for keys in _alike_in_every_fold(configs)}
    names = {
        config: {part: _files_of(set(keys), rows) for part, keys in parts.items()} for config, parts in configs.items()
    }
    texts = {
        MARKER: json_text({"format": FORMAT, "version": 1, "dataset": selection.target.name}),
        SPLIT: "" if split is None else split_text(split),
        CARD: f"---\n{_metadata(selection, names)}---\n\n{_card(selection, split, repository)}",
    }

    def loses_nothing(path: Path) -> bool:
        """An earlier release's export has no stamps."""
        return has_format(path, FORMAT) or path.read_text("utf-8", "replace") == texts[path.name]

    files = {name: OutputFile(out / name, "export", replace, inputs, loses_nothing) for name in texts}
    with taking_turns(out):
        for file in files.values():
            file.check()
            clear_partials(file.path)
        files[MARKER].write(texts[MARKER])
        schema = columns(selection).arrow_schema
        for name, keys in rows.items():
            _write_parquet(selection, keys, schema, out / "data" / name)
        files[CARD].write(texts[CARD])
        if split is None:  # `check` has found that nothing of anybody's is lost
            files[SPLIT].path.unlink(missing_ok=True)
        else:
            files[SPLIT].write(texts[SPLIT])
        for path in (out / "data").iterdir():
            if path.name not in rows and _OUR_PARQUET.fullmatch(partial_of(path) or path.name):
                path.unlink()
    return [*(name for name in texts if texts[name]), *(f"data/{name}" for name in rows)]


def push(selection: Selection, out: Path, files: list[str], repository: str, public: bool, replace: bool) -> None:
    """One commit with the export's own files, which takes out those of an earlier export."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    for name, dataset in selection.datasets.items():
        log.warning("The licence of %s: %s.", name, dataset.info.licence or "not recorded")
    api = HfApi()
    try:
        url = api.create_repo(repository, private=not public, exist_ok=True, repo_type="dataset")
        there = api.dataset_info(url.repo_id)
        held = [file.rfilename for file in there.siblings or ()]
        if not public and not there.private:
            raise InputError(f"{url} is public. Choose another repository, or add {option('public', True)}.")
        if CARD in held and MARKER not in held and not replace:
            raise InputError(f"{url} holds another dataset. Choose another, or add {option('replace', True)}.")
        ours = (name for name in held if name == SPLIT or _OUR_PARQUET.fullmatch(name.removeprefix("data/")))
        changes: list[Any] = [CommitOperationDelete(name) for name in ours if name not in files]
        changes += [CommitOperationAdd(name, out / name) for name in files]
        api.create_commit(url.repo_id, changes, commit_message=f"Export {selection.target.name}", repo_type="dataset")
    except InputError as error:
        raise InputError(f"Nothing was pushed. {error}") from None
    except Exception as error:  # its versions use different HTTP libraries, with different error classes
        raise InputError(
            f"Could not push to {repository}: {' '.join(str(error).split())}\nThe export is in {out}. Pushing needs a "
            "token that may write, from `hf auth login` or HF_TOKEN."
        ) from None
    log.info("Pushed to %s, which is %s.", url, "private" if there.private else "public")


def _alike_in_every_fold(configs: Mapping[str, Mapping[str, Sequence[str]]]) -> list[list[str]]:
    """Videos that are always in the same part share a file. So each is written once, however many folds have it."""
    places: dict[str, tuple[str, ...]] = {}
    for config, parts in configs.items():
        for part, keys in parts.items():
            places |= {key: (*places.get(key, ()), config, part) for key in keys}
    groups = defaultdict(list)
    for key, found in places.items():
        groups[found].append(key)
    return list(groups.values())


def _files_of(part: set[str], rows: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"data/{name}" for name, keys in rows.items() if keys[0] in part]


def _write_parquet(selection: Selection, keys: Sequence[str], schema: pa.Schema, path: Path) -> None:
    encoding = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    encoding["use_byte_stream_split"] = ["features.list.element.list.element"]  # floats compress better byte by byte
    with atomic_path(path) as partial, pq.ParquetWriter(partial, schema, **encoding) as writer:
        for table in batches(selection, keys, schema):
            writer.write_table(table)


def _metadata(selection: Selection, files: dict[str, dict[str, list[str]]]) -> str:
    # `datasets` keys its cache on this YAML and not on the data, so the digests keep rows fresh.
    configs = [
        {
            "config_name": config,
            "data_files": [{"split": part, "path": paths} for part, paths in parts.items()],
            "description": digest(parts)[:16],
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
| `youtube_id`, `label` | The video's YouTube id or null, and its class (a `ClassLabel`; -1 or null for none) |
| `category`, `query`, `title`, `description` | Cleaned, lemmatised text; `raw_category` and so on hold the original |
| `n_frames`, `fps`, `picks` | Frames, frame rate (or null), and the frame of each step |
| `shots` | First and last frame of each shot, from 0, both included |
| `gtscore`, `gtsummary` | Per step: the mean annotation, and the key frames of the h5 that was imported |
| `user_summary`, `user_scores` | Annotators x frames: selections and ratings |
| `binary_summary` | A consensus summary, per frame |
"""
_FEATURE_COLUMNS = """\
| `features`, `starts` | Rows x width, and the first frame of each row |
| `target` | The mean of `gtscore` over each row's frames |
"""


def _card(selection: Selection, split: Split | None, repository: str | None) -> str:
    info = selection.target.info
    blocks = [f"# {markdown_text(info.title or info.name)}", "A video summarization dataset, exported by vsumbench."]
    if info.synthetic:
        blocks.append("**This data is synthetic.**")
    if split is not None:
        blocks.append(
            f"The split is {markdown_text(split.name)} (digest `{split.digest}`), with a config for each fold."
        )
    loaded = f'"{repository or "THIS_FOLDER"}"' + (', "fold0"' if split else "")
    blocks += [
        f'```python\nimport datasets\nvideos = datasets.load_dataset({loaded}).with_format("numpy")\n```',
        "## Credit and terms",
        "Check the terms of each source before you publish this folder.",
    ]
    lines = []
    for name, dataset in selection.datasets.items():
        credit, licence = dataset.info.credit or "credit not recorded", dataset.info.licence or "terms not recorded"
        title, credit, licence = map(markdown_text, (dataset.info.title or name, credit, licence))
        lines.append(f"- **{title}**: {credit}. {licence}.")
        for text in selection.timed_text[name]:
            lines.append(f"  {text.name.capitalize()}: {markdown_text(text.origin)}.")
        if features := selection.features.get(name):
            lines.append(f"  Features: {markdown_text(features.origin)}; {features.width} wide, {features.time_base}.")
    blocks += ["\n".join(lines), "## Columns", "What a video lacks is an empty list or empty text."]
    meanings = {name: ANNOTATIONS[name].meaning.capitalize() for name in selection.further_annotations}
    meanings |= {name: FACTS[name] for name in selection.further_facts}
    meanings |= dict.fromkeys(selection.timed_text_names, "Cues: `start` and `end` in seconds, and `text`")
    table = [_COLUMNS, *(f"| `{name}` | {meaning} |\n" for name, meaning in meanings.items())]
    if selection.features:
        table.append(_FEATURE_COLUMNS)
    if selection.queries is not None:
        table.append("| `query_features` | The features of the row's query |\n")
    return "\n\n".join([*blocks, "".join(table)])
