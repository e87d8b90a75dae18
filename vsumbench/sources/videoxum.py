"""VideoXum: `train_videoxum.json`, `val_videoxum.json` and `test_videoxum.json`. A step is a second.

`tsum` is not read: it describes the important parts, so a model that read it would be told the answer.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json, validated
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.core.video import Record
from vsumbench.sources.releases import Records, has_keys, merged, part_named, timing
from vsumbench.splits.generate import official


@dataclass
class _Video:
    video_id: str
    sampled_frames: int
    vsum_onehot: list[list[Literal[0, 1]]]


def read(files: Iterable[Path]) -> Records:
    found = (
        (video.video_id, _record(video, f"{path}: {video.video_id}") | {"subset": part_named(path)}, path)
        for path in files
        for video in validated(list[_Video], read_json(path), path)
    )
    return merged(found, "VideoXum's train_videoxum.json, val_videoxum.json or test_videoxum.json")


def _record(video: _Video, where: str) -> Record:
    if {len(row) for row in video.vsum_onehot} != {video.sampled_frames}:
        raise InputError(f"{where}: vsum_onehot should have a row of {video.sampled_frames} frames for each annotator.")
    summaries = np.array(video.vsum_onehot, bool)
    return timing(video.sampled_frames, 1.0, where) | {
        "youtube_id": video.video_id.removeprefix("v_"),
        "user_summary": summaries,
        "gtscore": summaries.mean(axis=0).astype(np.float32),
    }


_ROOT = "https://huggingface.co/datasets/jylins/videoxum/resolve/main"
SPEC = DatasetSpec(
    DatasetInfo(
        "videoxum",
        "VideoXum",
        credit="The authors of jylins/videoxum",
        licence="Reported to be Apache-2.0",
        protocol="videoxum",
        case_sensitive=True,
        split="official",
    ),
    annotations=("user_summary", "gtscore"),
    citation=Citation(
        "misc", "videoxum", {"title": "VideoXum", "url": "https://huggingface.co/datasets/jylins/videoxum"}
    ),
    read_release=read,
    in_release=lambda path: has_keys(path, "video_id", "vsum_onehot"),
    items=14_001,
    test_items={"official": 4_000},
    parts=[
        Download(
            "annotations",
            [published(f"{_ROOT}/{part}_videoxum.json") for part in ("train", "val", "test")],
            provides=["user_summary", "gtscore", "subset"],
        )
    ],
    splits={"official": official},
)
