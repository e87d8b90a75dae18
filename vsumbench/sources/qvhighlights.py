"""QVHighlights: `highlight_{train_release,val_release,test_with_gt}.jsonl`. An item is a query; a step is 2 seconds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json_lines, validated
from vsumbench.core.video import Record
from vsumbench.sources.releases import Records, has_keys, merged, part_named, timing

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


def read(files: Iterable[Path]) -> Records:
    found = (
        (str(query.qid), _record(query, f"{path}: query {query.qid}") | {"subset": part_named(path)}, path)
        for path in files
        if has_keys(path, "qid", "vid", "duration") and not has_keys(path, "domain")
        for query in validated(list[_Query], read_json_lines(path), path)
    )
    return merged(found, "QVHighlights' highlight_train_release.jsonl, or its val or test file")


def _record(query: _Query, where: str) -> Record:
    clips, youtube_id = query.duration // CLIP_SECONDS, query.vid.rsplit("_", 2)[0]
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
