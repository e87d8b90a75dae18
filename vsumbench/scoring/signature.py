"""What a result can be compared with. Equal signatures mean comparable numbers."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Self

from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.split import Split
from vsumbench.store.named_splits import known_name

SYNTHETIC, NONSTANDARD, SEEN = "synthetic", "nonstandard", "includes-training-videos"


class Signature(str):
    """`dataset|videos|protocol|family:digest|...|marks`, with those parts as attributes.

    It is a string too, so it prints, compares and goes into JSON as it reads.
    """

    dataset: str
    videos: str  # the split, or the set of videos
    protocol: str
    digests: Mapping[str, str]  # for each family of metrics, of the shots and annotations that it read
    marks: tuple[str, ...]
    split_digest: str | None

    def __new__(cls, text: str) -> Self:
        self = super().__new__(cls, text)
        self.dataset, self.videos, self.protocol = [*text.split("|"), "", ""][:3]
        rest = [part.partition(":") for part in text.split("|")[3:]]
        self.digests = {name: value for name, colon, value in rest if colon}
        self.marks = tuple(name for name, colon, _ in rest if not colon)
        whole_split = re.fullmatch(r"split:.*#(\w+)", self.videos)
        self.split_digest = whole_split[1] if whole_split and "," not in self.videos else None
        return self

    @classmethod
    def of(cls, dataset: str, videos: str, protocol: str, digests: Mapping[str, str], marks: Iterable[str]) -> Self:
        return cls("|".join([dataset, videos, protocol, *(f"{name}:{d}" for name, d in digests.items()), *marks]))

    def agrees_with(self, other: "Signature") -> bool:
        """Whether the metrics that both have can be compared. Training videos among the scored ones never can."""
        same_videos = (self.dataset, self.videos, self.protocol) == (other.dataset, other.videos, other.protocol)
        same_annotations = all(other.digests.get(name, value) == value for name, value in self.digests.items())
        return same_videos and same_annotations and SEEN not in self.marks + other.marks


def content_digest(fingerprints: Iterable[str]) -> str:
    return digest("".join(sorted(fingerprints)))[:8]


def split_label(split: Split, fold: int | None = None, part: str = "test") -> str:
    name = re.sub(r"[^\w.-]+", "-", known_name(split) or split.name)[:60]
    label = f"split:{name}#{split.digest}"
    if fold is not None and len(split.folds) > 1:
        label += f",fold{fold}"
    if part == "validation":  # a split's digest does not say which videos validate
        label += f",validation#{digest(*(sorted(each.validation) for each in split.folds))[:8]}"
    return label


def videos_label(dataset: Dataset, folds: Collection[Collection[str]]) -> str:
    count, total = len({id for ids in folds for id in ids}), len(dataset.catalog.labelled_ids)
    if len(folds) == 1 and count == total:
        return f"videos:{count}/{total}"
    sets = digest(*sorted("\n".join(sorted(ids)) for ids in folds))[:8]
    return f"videos:{count}/{total}{f',{len(folds)}folds' if len(folds) > 1 else ''}#{sets}"
