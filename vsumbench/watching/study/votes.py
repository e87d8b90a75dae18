"""Reading the files of votes that the study's page saves. Every file is counted, or named with the reason."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import AwareDatetime, BaseModel

from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import check_format, check_size, read_json, validated, wanted_files
from vsumbench.watching.study.key import Key

FORMAT, VERSION = "vsumbench-votes", 1
MOST_BYTES = 16 * 2**20


class _Answer(BaseModel):
    clips: tuple[str, str]  # in the order shown
    chosen: str | None  # None: neither
    watched: tuple[float, float]  # the share of each clip that was played


class _VoteFile(BaseModel):
    study: str
    rater: str
    saved: AwareDatetime
    synthetic: bool  # a script made it
    answers: list[_Answer]


class Vote(NamedTuple):
    rater: str
    video: str
    shown: tuple[str, str]  # two methods
    chosen: str | None


@dataclass(frozen=True)
class Votes:
    counted: list[Vote]
    files: list[Path]  # all that were read
    synthetic: bool
    left_out: dict[str, str]  # why, by file
    partial: dict[str, int]  # the number of votes, by file
    unwatched: dict[str, int]  # the number of votes given without playing both clips, by file


def read_votes(key: Key, paths: Sequence[Path]) -> Votes:
    """A path is a file of votes, or a folder of them. Each rater counts once, with the file that was saved last."""
    read, files, left_out = _files(paths), {}, {}
    for path in read:
        try:
            files[str(path)] = _read_file(path, key)
        except InputError as error:
            left_out[str(path)] = str(error).removeprefix(str(path)).lstrip(": ")
    synthetic = all(file.synthetic for file in files.values())
    by_rater = defaultdict(list)
    for name, file in files.items():
        if file.synthetic and not synthetic:
            left_out[name] = "is synthetic, and is not mixed with people's votes."
        else:
            by_rater[file.rater].append(name)
    kept = {}
    for names in by_rater.values():
        last = max(names, key=lambda name: files[name].saved)
        kept[last] = files[last]
        left_out |= {name: f"repeats the rater of {last}, which counts." for name in names if name != last}
    if not kept:
        reasons = listed((f"{name} {why}" for name, why in left_out.items()), 3)
        raise InputError(f"No file holds votes of this study. {reasons}".strip())

    votes = [_vote(file.rater, answer, key) for file in kept.values() for answer in file.answers]
    trials = len(key.pairs) * len(key.videos)
    partial = {name: len(file.answers) for name, file in kept.items() if len(file.answers) < trials}
    unwatched = {name: sum(0 in answer.watched for answer in file.answers) for name, file in kept.items()}
    unwatched = {name: count for name, count in unwatched.items() if count}
    return Votes(votes, read, synthetic, left_out, partial, unwatched)


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} is not there. Give files of votes, or a folder of them.")
        files += wanted_files(path, lambda _: True) if path.is_dir() else [path]
    return files


def _read_file(path: Path, key: Key) -> _VoteFile:
    check_size(path, MOST_BYTES)
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    file = validated(_VoteFile, document, path)
    if file.study != key.study:
        raise InputError(f"{path} belongs to another study.")
    if not file.answers:
        raise InputError(f"{path} holds no votes.")
    for number, answer in enumerate(file.answers, 1):
        first, second = map(key.clips.get, answer.clips)
        is_trial = first and second and first.video == second.video and first.method != second.method
        if not is_trial or answer.chosen not in (*answer.clips, None):
            raise InputError(f"{path} was changed: its answer {number} is not one that the study's page can give.")
    if repeats := len(file.answers) - len({frozenset(answer.clips) for answer in file.answers}):
        raise InputError(f"{path} was changed: it gives {counted(repeats, 'answer')} twice.")
    return file


def _vote(rater: str, answer: _Answer, key: Key) -> Vote:
    first, second = (key.clips[name] for name in answer.clips)
    chosen = key.clips[answer.chosen].method if answer.chosen else None
    return Vote(rater, first.video, (first.method, second.method), chosen)
