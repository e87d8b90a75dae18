"""Exporting a dataset: as a Parquet folder, or as an h5 in the community layout for existing training code."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vsumbench.core.choices import ExportFormat
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, counted, listed, option, unknown_name
from vsumbench.core.files import PathLike, clear_partials
from vsumbench.core.home import is_offline, taking_turns
from vsumbench.core.outputs import OutputFile
from vsumbench.core.split import Split
from vsumbench.core.video import Video
from vsumbench.formats.split_files import split_text
from vsumbench.sources.community import ARRAYS, ATTRIBUTE, FACTS, FORMAT, FURTHER, VERSION
from vsumbench.store.backings import GOOGLENET
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import Selection, select

log = logging.getLogger("vsumbench")


def export(
    name: Dataset | str,
    out: PathLike,
    *,
    split: Split | PathLike | None = None,
    features: str | None = None,
    format: ExportFormat | None = None,
    hold_out_validation: bool = False,
    push: str | None = None,
    public: bool = False,
    replace: bool = False,
) -> list[Path]:
    """Write a dataset as a Parquet folder for Hugging Face `datasets`, or as an h5 in the community layout.

    A Parquet folder has a card, and a config for each fold. An h5 holds one dataset with a row of features per step.
    Its split is written beside it as `STEM_splits.json`, in the format of VASNet and PGL-SUM.

    Args:
        name: The dataset, or its name.
        out: The folder or file to write.
        split: A split, its name or its file.
        features: As for `load_dataset`.
        format: By default `"h5"` if `out` ends in `.h5` or `.hdf5`, and `"hf"` otherwise.
        hold_out_validation: Beside an h5, write the validation videos as `val_keys`, not as training videos.
        push: Also upload the Parquet folder to this repository of the Hugging Face Hub, as in `"user/name"`. The
            licences are logged first.
        public: Let the repository be public. By default a new one is private, and a public one is refused.
        replace: Overwrite files that are not an earlier export.

    Returns:
        The paths that were written.

    Example:
        ```python
        print(vb.export("demo", "demo.h5", split="canonical"))
        ```
    """
    target, out = as_dataset(name), Path(out)
    format = format or ("h5" if out.suffix in (".h5", ".hdf5") else "hf")
    if format not in ("hf", "h5"):
        raise unknown_name("export format", format, ("hf", "h5"))
    if push and format == "h5":
        raise InputError(f"{option('push')} is for Parquet and not for an h5.")
    if public and not push:
        raise InputError(f"{option('public', True)} needs {option('push')}.")
    if push and is_offline():
        raise InputError(f"VSUMBENCH_OFFLINE is set. Unset it, or leave out {option('push')}.")
    found = None if split is None else load_split(split, target)
    if hold_out_validation and found is None:
        raise InputError(f"{option('hold_out_validation', True)} is for a split. Give one with {option('split')}.")
    inputs = [] if isinstance(split, Split) else [split]
    if format == "hf":
        from vsumbench.store import export_parquet

        selection = select(target, found.datasets if found else (), features)
        written = export_parquet.export_parquet(selection, found, out, replace, inputs, push)
        if push:
            export_parquet.push(selection, out, written, push, public, replace)
        return [out]

    files = [OutputFile(out, "export", replace, inputs)]
    text = "" if found is None else split_text(found, "vasnet", hold_out_validation)
    if text:
        beside = out.with_name(f"{out.stem}_splits.json")
        files.append(OutputFile(beside, "export", replace, inputs, lambda old: old.read_bytes() == text.encode()))
    for file in files:
        file.check()
    selection = select(target, (), features)
    with taking_turns(out):
        for file in files:
            clear_partials(file.path)
        _write_h5(selection, files[0])
        if text:
            files[1].write(text)
    return [file.path for file in files]


def _write_h5(selection: Selection, out: OutputFile) -> None:
    """Existing code expects a row of features per step, so each step takes the row that its frame lies in."""
    features = selection.features.get(selection.target.name)
    header: dict[str, Any] = {"format": FORMAT, "version": VERSION, "info": asdict(selection.target.info)}
    if features is not None:
        held = "" if features.time_base.unit == "step" else f", held from {features.time_base} to steps"
        header |= {"origin": features.origin + held, "recipe": dict(features.recipe)}
        if _is_raw_googlenet(features):
            header["origin"] += ", scaled to unit length"
            header["recipe"]["output"] = "pool5, unit length"
    texts = {text.name: text for text in selection.timed_text[selection.target.name]}
    if texts:
        header["timed_text"] = {name: text.origin for name, text in texts.items()}
    unknown = []
    # Through a Python file, a full disk is an OSError; HDF5's own driver can crash on closing instead.
    with out.writing(".h5") as partial, partial.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs[ATTRIBUTE] = json.dumps(header)
        for video in map(selection.video, selection.all_keys()):
            if not video.n_frames:
                unknown.append(video.id)
                continue
            _write_video(group := file.create_group(video.id), video, features)
            # The layout has no arrays for these, so they are attributes.
            group.attrs.update({name: json.dumps(text[video.id]) for name, text in texts.items() if video.id in text})
            if selection.queries is not None:
                group.attrs["query_features"] = selection.queries[video.id][0]
        if not len(file):
            raise InputError(f"The store has only the ids of {selection.target.name}, so there is nothing to export.")
    if unknown:
        log.warning("Left out %s whose length is not known: %s.", counted(len(unknown), "video"), listed(unknown, 5))


def _is_raw_googlenet(features: FeatureSet) -> bool:
    """Code written for the community's GoogLeNet features expects rows of unit length."""
    return features.recipe.get("extractor") == GOOGLENET and features.recipe.get("output") == "pool5"


def _write_video(group: Any, video: Video, features: FeatureSet | None) -> None:
    record = video.to_record()
    group.attrs[ATTRIBUTE] = json.dumps({name: record[name] for name in FACTS if name in record})
    group["n_frames"], group["n_steps"], group["picks"] = video.n_frames, video.n_steps, video.picks
    if video.aliases:
        group["video_name"] = video.aliases[0]
    if features is not None:
        rows = features[video.id]
        if _is_raw_googlenet(features):
            rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
        group["features"] = rows[features.starts(video.id, len(rows)).searchsorted(video.picks, "right") - 1]
    if video.shots is not None:
        group["change_points"] = video.shots.astype(np.int32)
        group["n_frame_per_seg"] = (video.shots[:, 1] - video.shots[:, 0] + 1).astype(np.int32)
    for name in (*ARRAYS, *FURTHER):
        if name in record:
            values = record[name].astype(np.float32) if record[name].dtype == bool else record[name]
            group.create_dataset(name, data=values, compression="gzip" if values.size > 4096 else None)
