"""YouTube Highlights, from Lighthouse's `youtube_highlight_{train,val}_release.jsonl`.

A step is a clip of about 100 frames, which overlaps the next by half. So steps have no rate.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json_lines, validated
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.core.video import Record
from vsumbench.sources.releases import Records, has_keys, merged, part_named, timing
from vsumbench.splits.generate import official_by_class


@dataclass
class _Video:
    vid: str
    domain: str
    clip: list[tuple[int, int]]
    match: list[Literal[-1, 0, 1]]  # 0 is borderline, and no highlight


def read(files: Iterable[Path]) -> Records:
    found = (
        (video.vid, _record(video, path), path)
        for path in files
        for video in validated(list[_Video], read_json_lines(path), path)
    )
    return merged(found, "Lighthouse's youtube_highlight_train_release.jsonl or youtube_highlight_val_release.jsonl")


def _record(video: _Video, path: Path) -> Record:
    where, highlights = f"{path}: {video.vid}", np.array(video.match) > 0
    if len(video.clip) != len(video.match):
        raise InputError(f"{where} has {len(video.clip)} clips and {len(video.match)} labels. Download the file again.")
    return timing(len(highlights), None, where) | {
        "youtube_id": video.vid,
        "label": video.domain,
        "category": video.domain,
        "subset": "train" if part_named(path) == "train" else "test",  # papers test on the file that is named val
        "highlights": highlights,
        "gtscore": highlights.astype(np.float32),
        "source_frames": np.array(video.clip, np.int64),
    }


_ROOT = (
    "https://raw.githubusercontent.com/line/lighthouse/d095eaa552cecef240897a8b750306b3b2a08740/data/youtube_highlight"
)
SPEC = DatasetSpec(
    DatasetInfo(
        "youtube-highlights",
        "YouTube Highlights",
        credit="Sun et al., 2014; the files of line/lighthouse",
        licence="No licence is stated",
        protocol="youtube-highlights",
        case_sensitive=True,
        split="official",
    ),
    annotations=("highlights", "gtscore", "source_frames"),
    citation=Citation(
        "misc",
        "sun2014highlights",
        {
            "author": "Sun and others",
            "title": "YouTube Highlights",
            "year": "2014",
            "url": "https://github.com/aliensunmin/DomainSpecificHighlight",
        },
    ),
    read_release=read,
    in_release=lambda path: has_keys(path, "vid", "domain", "match"),
    items=385,
    test_items={"official": 152},
    part_digests={"test": "de8092cb1a9c"},
    digested=("label", "highlights"),
    parts=[
        Download(
            "annotations",
            [
                published(
                    f"{_ROOT}/youtube_highlight_train_release.jsonl",
                    bytes=447_223,
                    sha256="42eeb3ff6a600edadb8174cba3051cea2b323029b71e6aee750fef70f606a71e",
                ),
                published(
                    f"{_ROOT}/youtube_highlight_val_release.jsonl",
                    bytes=232_614,
                    sha256="3a0ffaa30695952f9f8c882947825328f4fea71dd34ce47b30d4160c79b37785",
                ),
            ],
            provides=["highlights", "gtscore", "subset"],
        )
    ],
    splits={"official": official_by_class},
)
