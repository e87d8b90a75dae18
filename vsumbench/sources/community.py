"""The h5 layout that the field shares: a group per video with features, annotations and shots."""

import difflib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.array_files import MAX_ARRAY_BYTES, child, is_group, is_h5, open_h5, read_h5_member
from vsumbench.core.arrays import Array, Ints
from vsumbench.core.errors import InputError
from vsumbench.core.files import check_format, parse_json, validated
from vsumbench.core.text import TEXT_FIELDS, Cue
from vsumbench.core.time_base import check_starts
from vsumbench.core.video import MAX_FRAMES, STEP_FRAMES, Record
from vsumbench.summary.hold import hold
from vsumbench.summary.knapsack import check_limit
from vsumbench.summary.select import budget_frames

# What our exports add to the layout, as JSON in an attribute of the file and of each group.
ATTRIBUTE, FORMAT, VERSION = "vsumbench", "vsumbench-h5", 1
FACTS = {"fps": int | float} | dict.fromkeys(("youtube_id", "label", "subset", "group", *TEXT_FIELDS), str)
ARRAYS = ("gtscore", "gtsummary", "user_summary", "user_scores", "user_segments", "binary_summary")  # as in a Video
FURTHER = tuple(name for name in ANNOTATIONS if name not in (*ARRAYS, "shots"))  # only our exports have these
_ANNOTATIONS = (*ARRAYS, "gt_summary", "change_points", "picks", "n_frames")
_OTHER_KEYS = ("features", "video_name", "n_steps", "n_frame_per_seg")  # the last two follow from picks and shots
_MARKS = {"features", "gtscore", "gt_score", "user_summary", "user_scores", "change_points", "picks"}


def is_community(path: Path) -> bool:
    if not is_h5(path):
        return False
    with open_h5(path) as file:
        first = next((node for node in (child(file, name) for name in file) if is_group(node)), ())
        # Result files copy gtscore and user_summary, beside what a method made.
        return bool(_MARKS & set(first)) and not {"machine_summary", "score", "scores"} & set(first)


def read_header(path: Path) -> dict[str, Any]:
    """The header of one of our exports. It is empty for any other file."""
    with open_h5(path) as file:
        if ATTRIBUTE not in file.attrs:
            return {}
        header = json.loads(file.attrs[ATTRIBUTE])
        check_format(header, FORMAT, VERSION, path)
        return dict(header)


def read_videos(path: Path) -> tuple[dict[str, Record], set[str]]:
    """Checked fields by group name, and the keys that are not read. A group with features has `feature_rows`."""
    records, unread = {}, set[str]()
    with open_h5(path) as file:
        for name in sorted(file, key=_video_order):
            if is_group(group := child(file, name)):
                keys = frozenset(group)
                further = keys.intersection(FURTHER if ATTRIBUTE in group.attrs else ())
                unread |= _unread(keys - further, f"{path}: {name}")
                records[name] = record = _record(group, keys, f"{path}: {name}")
                record |= {key: _further(group, key, record, f"{path}: {name}/{key}") for key in further}
            else:
                unread.add(name)
    return records, unread


def _video_order(name: str) -> tuple[int, str]:
    """`video_2` comes before `video_10`."""
    return len(name) if name.startswith("video_") else 0, name


def _unread(keys: frozenset[str], where: str) -> frozenset[str]:
    unknown = keys - {*_ANNOTATIONS, *_OTHER_KEYS}
    if "gtscore" not in keys:
        unknown -= {"gt_score"}  # MoSu's spelling
    for key in sorted(unknown):
        if (meant := _annotation_like(key)) and meant not in keys:
            raise InputError(f"{where} has {key} and no {meant}, which is the key that is read. Rename or remove it.")
    if {"gt_summary", "user_summary"} <= keys:  # two spellings, of which user_summary is read
        unknown |= {"gt_summary"}
    return unknown


@cache
def _annotation_like(key: str) -> str | None:
    return next(iter(difflib.get_close_matches(key.casefold(), _ANNOTATIONS, n=1, cutoff=0.8)), None)


def _record(group: Any, names: frozenset[str], where: str) -> Record:
    def numbers(*spellings: str) -> Array | None:
        name = next((name for name in spellings if name in names), None)
        if name is None:
            return None
        array = read_h5_member(group, name)
        if (
            array.dtype.kind not in "biuf"
            or not array.size
            or not -1e30 < float(array.min()) <= float(array.max()) < 1e30
        ):
            raise InputError(f"{where}/{name} should hold finite numbers. Get an undamaged copy of the file.")
        return array

    picks, gtscore, declared = numbers("picks"), numbers("gtscore", "gt_score"), numbers("n_frames")
    summaries, ratings = numbers("user_summary", "gt_summary"), numbers("user_scores")
    shots = numbers("change_points")
    record: Record = {}
    if "features" in names:
        record["feature_rows"] = (child(group, "features").shape or (0,))[0]
    steps = gtscore.size if gtscore is not None else record.get("feature_rows", 0)
    if declared is not None:
        if declared.size > 1:
            raise InputError(f"{where}/n_frames should be one number; it has shape {declared.shape}.")
        n_frames = int(declared.item())
    elif summaries is not None:
        n_frames = summaries.shape[-1]
    else:
        n_frames = steps if shots is None else int(shots.max()) + 1
    if not 0 < n_frames <= MAX_FRAMES:
        raise InputError(f"{where} has {n_frames} frames; from 1 to {MAX_FRAMES:,} are allowed.")
    if declared is None and picks is not None and picks.max() >= n_frames:
        raise InputError(f"{where} has picks but no n_frames. Add the video's number of frames.")
    if picks is None:
        picks = np.arange(0, n_frames, 1 if steps == n_frames else STEP_FRAMES)
    picks = _whole(picks, f"{where}/picks").reshape(-1)
    check_starts(picks, n_frames, f"{where}/picks")
    record |= {"n_frames": n_frames, "picks": picks}

    for name, values in (("gtscore", gtscore), ("gtsummary", numbers("gtsummary"))):
        if values is not None:
            if values.size != len(picks):
                raise InputError(f"{where}/{name} has {values.size} values for {len(picks)} picks.")
            record[name] = values.reshape(-1).astype(np.float32) if name == "gtscore" else values.reshape(-1) > 0
    if ratings is not None:
        ratings = _per_frame(ratings, picks, n_frames, f"{where}/user_scores")
        small = ratings.min() >= 0 and ratings.max() < 256 and not (ratings % 1).any()
        record["user_scores"] = ratings.astype(np.uint8) if small else ratings
    if summaries is not None:
        if summaries.min() > 0 and summaries.max() > summaries.min():
            raise InputError(f"{where}/user_summary selects every frame. If it holds ratings, name it user_scores.")
        record["user_summary"] = _per_frame(summaries, picks, n_frames, f"{where}/user_summary") > 0
    if (segments := numbers("user_segments")) is not None:
        record["user_segments"] = _per_frame(segments, picks, n_frames, f"{where}/user_segments")
    if (consensus := numbers("binary_summary")) is not None:
        record["binary_summary"] = _per_frame(consensus, picks, n_frames, f"{where}/binary_summary")[0] > 0
    per_second = "gt_summary" in names and "picks" not in names and steps == n_frames  # Mr.HiSum's layout
    if shots is not None:
        if per_second and _half_open(shots, n_frames):
            shots = closed_shots(shots, n_frames, f"{where}/change_points")
        record["shots"] = shots = _checked_shots(shots, n_frames, f"{where}/change_points")
        if shots[-1, 1] < n_frames // 2:
            raise InputError(
                f"{where}/change_points end at {shots[-1, 1]} of {n_frames} frames. Give frames, not steps."
            )
    if per_second:
        record["fps"] = 1.0
    if "video_name" in names:
        name = read_h5_member(group, "video_name").item()
        record["aliases"] = [name.decode() if isinstance(name, bytes) else str(name)]
    facts = json.loads(group.attrs.get(ATTRIBUTE, "{}"))
    return record | {name: facts[name] for name, kind in FACTS.items() if isinstance(facts.get(name), kind)}


def read_cues(path: Path, name: str) -> Iterator[tuple[str, list[Cue]]]:
    """The timed text of one of our exports. It is JSON in an attribute, which other programs do not stumble over."""
    with open_h5(path) as file:
        for key in file:
            if text := child(file, key).attrs.get(name):
                where = f"{path}: the {name} of {key}"
                yield key, validated(list[Cue], parse_json(text, where), where)


def _half_open(shots: Array, n_frames: int) -> bool:
    """Whether the last shot ends past the last frame, or the second shot starts where the first ends."""
    return bool(shots.flat[-1] == n_frames or (shots.size > 2 and shots.flat[1] == shots.flat[2]))


def _further(group: Any, name: str, record: Record, where: str) -> Array:
    array, (kind, per, rows, _) = read_h5_member(group, name), ANNOTATIONS[name]
    length = {"frame": record["n_frames"], "step": len(record["picks"]), None: 2}[per]
    if array.dtype.kind not in "biuf" or array.ndim != (2 if rows or not per else 1) or array.shape[-1] != length:
        raise InputError(f"{where} has shape {array.shape}, which does not fit the video. Export the file again.")
    return array > 0 if kind == "mask" else array


def _whole(array: Array, where: str) -> Ints:
    if (array % 1).any():
        raise InputError(f"{where} should hold whole frame numbers.")
    return array.astype(np.int64)


def _per_frame(array: Array, picks: Ints, n_frames: int, where: str) -> Array:
    rows = np.atleast_2d(array)
    if rows.ndim != 2 or rows.shape[1] not in (n_frames, len(picks)):
        raise InputError(
            f"{where} has shape {array.shape}; it should be annotators x {n_frames} frames or {len(picks)} steps."
        )
    if len(rows) * n_frames * rows.itemsize > MAX_ARRAY_BYTES:
        raise InputError(f"{where} would be over the limit of {MAX_ARRAY_BYTES // 2**20} MiB at {n_frames} frames.")
    return rows if rows.shape[1] == n_frames else hold(rows, picks, n_frames)


def _checked_shots(array: Array, n_frames: int, where: str) -> Ints:
    shots = np.atleast_2d(_whole(array, where))
    if shots.ndim != 2 or shots.shape[1] != 2:
        raise InputError(f"{where} has shape {array.shape}; it should be shots x 2.")
    previous_ends = np.concatenate(([-1], shots[:-1, 1]))
    wrong = (shots[:, 0] <= previous_ends) | (shots[:, 1] < shots[:, 0]) | (shots[:, 1] >= n_frames)
    if wrong.any():
        raise InputError(
            f"{where}: shot {wrong.argmax()} is {shots[wrong.argmax()].tolist()}. Shots count from 0, include "
            f"both ends, follow one another without overlap, and end by frame {n_frames - 1}."
        )
    check_limit(len(shots), budget_frames(n_frames), where)
    return shots


def closed_shots(shots: Array, seconds: int, where: str) -> Ints:
    """Half-open shots as first and last seconds. An empty one selects nothing, and is dropped.

    MoSu's last shot ends at the duration. Mr.HiSum's ends a second earlier, so its last second is in no shot.
    """
    if shots.ndim != 2 or shots.shape[1] != 2 or not len(shots) or (shots % 1).any():
        raise InputError(f"{where} has shape {shots.shape}; it should be shots x 2 whole seconds.")
    shots = shots.astype(np.int64)
    starts, ends = shots.T
    adjoining = starts[0] == 0 and (starts[1:] == ends[:-1]).all() and (ends >= starts).all()
    if not adjoining or ends[-1] not in (seconds, max(seconds - 1, 1)):
        raise InputError(
            f"{where} runs from {shots[0].tolist()} to {shots[-1].tolist()}. In this layout each shot starts where "
            f"the one before ends, the first at 0, and the last ends at the duration, {seconds}, or a second before. "
            "A file in the community layout is imported under a name of your own."
        )
    return (shots - (0, 1))[ends > starts]
