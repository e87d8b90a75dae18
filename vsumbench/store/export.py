"""Exporting a dataset: as a Parquet folder, or as an h5 in the community layout for existing training code."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vsumbench.core.array_files import is_h5
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import PathLike, atomic_path, clear_partials
from vsumbench.core.home import taking_turns
from vsumbench.core.split import Split
from vsumbench.core.video import Video
from vsumbench.formats.split_files import write_split
from vsumbench.sources.community import ATTRIBUTE, FACTS, FORMAT, VERSION, read_header
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import Selection, select


def export(
    name: Dataset | str,
    out: PathLike,
    *,
    split: Split | PathLike | None = None,
    features: str | None = None,
    format: str | None = None,
    replace: bool = False,
) -> list[Path]:
    """Write a Parquet folder ("hf") or a community-layout file ("h5"), and return what was written.

    An earlier export is overwritten; anything else only with `replace`. An h5 holds the one dataset, and its
    split goes beside it in the JSON format of VASNet and PGL-SUM.
    """
    target, out = as_dataset(name), Path(out)
    format = format or ("h5" if out.suffix in (".h5", ".hdf5") else "hf")
    if format not in ("hf", "h5"):
        raise unknown_name("export format", format, ("hf", "h5"))
    found = None if split is None else load_split(split, target)
    if format == "hf":
        from vsumbench.store.hugging_face import export_parquet

        export_parquet(select(target, found.datasets if found else (), features), found, out, replace)
        return [out]

    beside = out.with_name(f"{out.stem}_splits.json")
    ours = out.is_file() and is_h5(out) and bool(read_header(out))
    for path in [out, *[beside] * bool(found)]:
        if path.is_file() and not ours and not replace:
            raise InputError(f"{path} exists and is not an earlier export. Give another name, or --replace.")
    selection = select(target, (), features)
    with taking_turns(out):
        clear_partials(out)
        export_h5(selection, out)
        if found is None:
            return [out]
        clear_partials(beside)
        write_split(found, beside, "vasnet")
    return [out, beside]


def export_h5(selection: Selection, out: Path) -> None:
    """Existing code expects a row of features per step, so each step takes the row that its frame lies in."""
    features = selection.features.get(selection.target.name)
    header: dict[str, Any] = {"format": FORMAT, "version": VERSION, "info": asdict(selection.target.info)}
    if features is not None:
        held = f", held from {features.time_base} to steps" * (features.time_base.unit != "step")
        header |= {"origin": features.origin + held, "recipe": dict(features.recipe)}
    # Through a Python file, a full disk is an OSError; HDF5's own driver can crash on closing instead.
    with atomic_path(out) as partial, partial.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs[ATTRIBUTE] = json.dumps(header)
        for video in map(selection.video, selection.all_keys()):
            if video.n_frames:
                _write_video(file.create_group(video.id), video, features)
        if not len(file):
            raise InputError(f"The store has only the ids of {selection.target.name}, so there is nothing to export.")


def _write_video(group: Any, video: Video, features: FeatureSet | None) -> None:
    record = video.to_record()
    group.attrs[ATTRIBUTE] = json.dumps({name: record[name] for name in FACTS if name in record})
    group["n_frames"], group["n_steps"], group["picks"] = video.n_frames, video.n_steps, video.picks
    if video.aliases:
        group["video_name"] = video.aliases[0]
    if features is not None:
        rows = features[video.id]
        group["features"] = rows[features.starts(video.id, len(rows)).searchsorted(video.picks, "right") - 1]
    if video.shots is not None:
        group["change_points"] = video.shots.astype(np.int32)
        group["n_frame_per_seg"] = (video.shots[:, 1] - video.shots[:, 0] + 1).astype(np.int32)
    for name in ("gtscore", "gtsummary", "user_summary", "user_scores", "user_segments", "binary_summary"):
        if name in record:
            values = record[name].astype(np.float32) if record[name].dtype == bool else record[name]
            group.create_dataset(name, data=values, compression="gzip" if values.size > 4096 else None)
