"""QVHighlights: `highlight_{train_release,val_release,test_with_gt}.jsonl`. An item is a query; a step is 2 seconds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json_lines, validated
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.core.video import Record
from vsumbench.sources.releases import Records, declared_seconds, has_keys, merged, part_named, timing
from vsumbench.splits.generate import official, official_validation

CLIP_SECONDS, ANNOTATORS, BEST = 2, 3, 4
_Rating = Literal[0, 1, 2, 3, 4]


@dataclass
class _Query:
    qid: int
    query: str
    vid: str  # <YouTube id>_<start>_<end>
    duration: int
    relevant_clip_ids: list[int] | None = None  # the first release of the test part has no labels
    saliency_scores: list[tuple[_Rating, _Rating, _Rating]] | None = None


def in_release(path: Path) -> bool:
    return has_keys(path, "qid", "vid", "duration") and not has_keys(path, "domain")


def read(files: Iterable[Path]) -> Records:
    found = (
        (str(query.qid), _record(query, f"{path}: query {query.qid}") | {"subset": part_named(path)}, path)
        for path in files
        for query in validated(list[_Query], read_json_lines(path), path)
    )
    return merged(found, "QVHighlights' highlight_train_release.jsonl, or its val or test file")


def _record(query: _Query, where: str) -> Record:
    clips, youtube_id = declared_seconds(query.duration, where) // CLIP_SECONDS, query.vid.rsplit("_", 2)[0]
    facts = {"query": query.query, "group": query.vid, "youtube_id": youtube_id}
    record = timing(clips, 1 / CLIP_SECONDS, where) | facts
    if query.relevant_clip_ids is None and query.saliency_scores is None:
        return record
    rated, scores = query.relevant_clip_ids or [], query.saliency_scores or []
    if not len(rated) == len(set(rated)) == len(scores) or not all(0 <= clip < clips for clip in rated):
        raise InputError(
            f"{where}: relevant_clip_ids should be different clips from 0 to {clips - 1}, one for each of the "
            f"{len(scores)} saliency_scores. Download the file again."
        )
    ratings = np.zeros((ANNOTATORS, clips), np.uint8)
    ratings[:, rated] = np.reshape(scores, (-1, ANNOTATORS)).T
    return record | {"user_scores": ratings, "gtscore": (ratings.mean(axis=0) / BEST).astype(np.float32)}


_ROOT = "https://raw.githubusercontent.com/jayleicn/moment_detr/b7e553ac3b0c898ee6b85e03ee507c064eab89ca/data"
SPEC = DatasetSpec(
    DatasetInfo(
        "qvhighlights",
        "QVHighlights",
        credit="The authors of jayleicn/moment_detr",
        licence="CC BY-NC-SA 4.0",
        ranks_against="user_scores",
        protocol="qvhighlights",
        split="official",
    ),
    annotations=("user_scores", "gtscore"),
    citation=Citation(
        "misc", "qvhighlights", {"title": "QVHighlights", "url": "https://github.com/jayleicn/moment_detr"}
    ),
    read_release=read,
    in_release=in_release,
    items=10_310,
    test_items={"official": 1_542, "official-val": 1_550},
    part_digests={"validation": "ae623072d2c1", "test": "bffd259e6f51"},
    digested=("user_scores",),
    spare_rows=1,
    parts=[
        Download(
            "annotations",
            [
                published(
                    f"{_ROOT}/highlight_train_release.jsonl",
                    bytes=3_956_580,
                    sha256="fd28404187468f57cf99242be2963127dc9b4aef26c7de3cb9469569801f2625",
                ),
                published(
                    f"{_ROOT}/highlight_val_release.jsonl",
                    bytes=821_101,
                    sha256="f668a1eaea156ec5315e14718999cea043a8cf948d3cafbd8e8d655318c3cd02",
                ),
                published(
                    f"{_ROOT}/highlight_test_with_gt.jsonl",
                    bytes=824_658,
                    sha256="bd50ec6bb5dd3f72571126ba5fdc7418efdd9219a9487984e483a02e2ce5d493",
                ),
            ],
            provides=["user_scores", "gtscore", "subset"],
        )
    ],
    splits={"official": official, "official-val": official_validation},
)
