"""Building over a stored dataset. What is not given again stays, and only `replace` allows more than additions."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from vsumbench.builders.annotation_files import completed, highest_value, is_derived, raw_annotations
from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.errors import InputError, counted, listed, option
from vsumbench.core.video import Record, Video
from vsumbench.store.backings import Stored
from vsumbench.store.contents import FEATURES, Change

_FROM_THE_FILE = ("n_frames", "fps", "picks", "labelled", *ANNOTATIONS)
log = logging.getLogger("vsumbench")


def with_what_stays(stored: Stored, videos: list[Video], keeps_shots: Collection[str]) -> list[Video]:
    """The videos, `completed`, with their stored text, annotations and shots where the build gives none."""
    old = {video.id: stored.video(video.id) for video in videos if video.id in stored.catalog.entries}
    old_highest = highest_value(stored)
    merged = []
    for video in videos:
        if earlier := old.get(video.id):
            video = Video.from_record(video.id, _description(stored, video.id) | _given(video))
            if video.id in keeps_shots and earlier.shots is not None and _same_frames(earlier, video):
                video = video.annotated(shots=earlier.shots)
            if earlier.labelled and not video.labelled:
                video = video.annotated(**_annotations_that_stay(earlier, video, old_highest))
        merged.append(video)
    if any(video.labelled for video in videos):
        left_out = (video.id for video in videos if not video.labelled)
        if kept := [id for id in left_out if id in old and old[id].labelled]:
            log.warning("The annotations do not name %s, which keep their earlier ones.", listed(kept, 5))
    if len({video.user_scores is None for video in merged if raw_annotations(video)}) > 1:
        raise InputError(
            f"{stored.name} would have ratings for some videos and summaries of 0 and 1 for others. Annotate all its "
            f"videos in one way, or choose another {option('name')}."
        )
    highest = highest_value(merged)
    return [completed(video, highest) for video in merged]


def _given(video: Video) -> Record:
    return {field: value for field, value in video.to_record().items() if field != "aliases" or value}


def _description(stored: Stored, id: str) -> Record:
    """The video's names, text and class as they were built or imported, without text that was added later."""
    return {field: value for field, value in stored.parts["videos"].facts(id).items() if field not in _FROM_THE_FILE}


def _annotations_that_stay(old: Video, new: Video, highest: float) -> Record:
    if _same_frames(old, new) and is_derived(old, highest):
        return raw_annotations(old)  # the rest follows the new steps and shots
    if not _same_steps(old, new):
        raise InputError(
            f"{old.id} now has other frames or steps ({new.n_frames:,} and {new.n_steps:,}; before, {old.n_frames:,} "
            f"and {old.n_steps:,}), which its annotations do not fit. Give {option('annotations')} for it, or choose "
            f"another {option('name')}."
        )
    return {name: value for name, value in old.annotations.items() if name != "shots"}


def _same_frames(old: Video, new: Video) -> bool:
    same_rate = not old.fps or not new.fps or math.isclose(old.fps, new.fps, rel_tol=1e-3)
    return old.n_frames == new.n_frames and same_rate


def _same_steps(old: Video, new: Video) -> bool:
    return _same_frames(old, new) and np.array_equal(old.picks, new.picks)


def first_change(stored: Stored, videos: Mapping[str, Video]) -> str | None:
    """The first thing that these videos would change in the stored dataset, in words. Additions do not count."""
    for old in stored:
        if old.id not in videos:
            return f"the video {old.id}, which this build lacks"
        new = videos[old.id]
        if old.n_frames and not _same_steps(old, new):
            return f"other frames or steps for {old.id}"
        if old.shots is not None and not np.array_equal(old.shots, new.shots):
            return f"other shots for {old.id}"
        if old.labelled and not _has_all_annotators(new, old):
            return f"other annotations for {old.id}"
        shown = old.to_record()
        for field, value in new_description(stored, new).items():
            if shown.get(field) and not np.array_equal(shown[field], value):
                return f"another value of `{field}` for {old.id}"
    return None


def new_description(stored: Stored, video: Video) -> Record:
    """The names, text and class that this build gives, and that the last one did not."""
    old = _description(stored, video.id)
    given = {field: value for field, value in _given(video).items() if field not in _FROM_THE_FILE}
    return {field: value for field, value in given.items() if not np.array_equal(value, old.get(field, ()))}


def _has_all_annotators(new: Video, old: Video) -> bool:
    def rows(video: Video) -> Counter[bytes]:
        return Counter(row.astype(float).tobytes() for values in raw_annotations(video).values() for row in values)

    if not raw_annotations(old):
        return np.array_equal(old.gtscore, new.gtscore)
    return old.annotations.keys() <= new.annotations.keys() and rows(old) <= rows(new)


def refit_features(change: Change, stored: Stored, videos: Mapping[str, Video], but: str) -> None:
    """Keep each set's rows for `videos` that still have their frames. Rows keep their frames if the steps change."""
    same = {id for id, new in videos.items() if id in stored.catalog.entries and _same_frames(stored.video(id), new)}
    moved = {id for id in same if not _same_steps(stored.video(id), videos[id])}
    for name, pack in stored.feature_packs.items():
        lost = [id for id in pack if id not in same]
        must_list = pack.header["time_base"][0] == "step" and not moved.isdisjoint(pack)
        if not lost and not must_list:
            continue
        if lost and name != but:
            count = counted(len(lost), "video")
            log.warning("Removing the features %r of %s, now gone or changed: %s.", name, count, listed(lost, 5))
        change.drop(FEATURES + name)
        if kept := [id for id in pack if id in same]:
            starts = {id: {"starts": stored.video(id).picks} if must_list else {} for id in kept}
            header = pack.header | ({"time_base": ("listed", 1)} if must_list else {})
            change.put(FEATURES + name, ((id, pack[id] | starts[id]) for id in kept), header, compress=False)
