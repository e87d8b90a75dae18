"""A study's key: which method made each clip. It lies beside the study's folder, and is never sent to raters."""

import os
import random
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, check_format, read_json, validated

FORMAT, VERSION = "vsumbench-study", 1
NEITHER = "neither"
Stretches = list[tuple[float, float]]
"""The starts and ends, in seconds, of what a summary keeps."""

_secret = random.SystemRandom()  # nobody may be able to draw the clips' names again


class Clip(BaseModel):
    video: str
    method: str
    stretches: Stretches


class Key(BaseModel):
    format: Literal["vsumbench-study"] = "vsumbench-study"
    version: int = VERSION
    study: str  # the random name by which a file of votes is recognised
    question: str
    methods: list[str]
    clips: dict[str, Clip]  # by the random name of their file

    @classmethod
    def of(cls, summaries: Mapping[str, Mapping[str, Stretches]], question: str) -> "Key":
        """A new key for each method's summaries, by video."""
        clips = {
            _random_name(): Clip(video=video, method=method, stretches=stretches)
            for method, by_video in summaries.items()
            for video, stretches in by_video.items()
        }
        return cls(study=_random_name(), question=question, methods=list(summaries), clips=clips)

    @property
    def videos(self) -> list[str]:
        return list(dict.fromkeys(clip.video for clip in self.clips.values()))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(combinations(self.methods, 2))

    def for_raters(self) -> dict[str, Any]:
        """What the page needs, with nothing that names a method or links its clips across the study.

        Trials come in sets of two that show the same two methods on opposite sides. The page swaps the sides of a
        whole set or not, so every rater sees each method equally often on each side.
        """
        names = {(clip.video, clip.method): name for name, clip in self.clips.items()}
        videos, sets = list(enumerate(self.videos)), []
        for pair in self.pairs:
            order = _shuffled(videos)
            for start in range(0, len(order), 2):
                sides = _shuffled([pair, pair[::-1]])
                trials = zip(order[start : start + 2], sides, strict=False)
                sets.append([{"video": n, "clips": [names[video, m] for m in shown]} for (n, video), shown in trials])
        return {"study": self.study, "question": self.question, "sets": _shuffled(sets)}


def key_path(folder: PathLike) -> Path:
    return Path(f"{os.path.abspath(folder)}.key.json")  # noqa: PTH100 (a link keeps its own name)


def read_key(study: PathLike) -> Key:
    """`study` is the study's folder, or its key."""
    path = Path(study) if Path(study).is_file() else key_path(study)
    if not path.is_file():
        raise InputError(
            f"{study} has no key beside it ({path.name}), so its votes name no methods. "
            "If you moved the key, give its path in place of the folder."
        )
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    return validated(Key, document, path)


def _random_name() -> str:
    return f"{_secret.getrandbits(64):016x}"


def _shuffled(items: Sequence[Any]) -> list[Any]:
    return _secret.sample(items, len(items))
