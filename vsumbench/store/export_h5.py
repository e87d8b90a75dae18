"""An h5 in the community layout, for the training code that already exists."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vsumbench.core.dataset import FeatureSet
from vsumbench.core.errors import InputError
from vsumbench.core.files import atomic_path
from vsumbench.core.video import Video
from vsumbench.sources.community import ATTRIBUTE, FACTS, FORMAT, VERSION
from vsumbench.store.selection import Selection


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
