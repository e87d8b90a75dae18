"""What a result can be compared with. Equal signatures mean comparable scores."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Self

from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.split import Split
from vsumbench.store.named_splits import known_name

SYNTHETIC, NONSTANDARD, SEEN = "synthetic", "nonstandard", "includes-training-videos"


class Signature(str):
    """A line that names the dataset, videos, protocol and annotations behind a score.

    It reads `dataset|videos|protocol|family:digest|...|marks`. Equal signatures mean comparable scores. A signature is
    a string, so you can print it, compare it and save it in JSON. `Signature(text)` parses one.

    Attributes:
        dataset: The dataset's name.
        videos: The split, as in `split:canonical#DIGEST`, or the set of videos, as in `videos:10/50#DIGEST`.
        protocol: The protocol's name and version, followed by any setting that was changed.
        digests: For each family of metrics (such as `f`, `rank` and `map`), a digest of the shots and annotations
            that it read.
        marks: Any of `"synthetic"`, `"nonstandard"` and `"includes-training-videos"`.
        split_digest: The split's digest, if the test videos of all its folds were scored. Otherwise None.

    Example:
        ```python
        demo = vb.load("demo")
        scores = {video.id: video.gtscore for video in demo}
        signature = vb.evaluate(scores, demo).signature
        print(signature.protocol, signature.marks)  # standard.v1 ('synthetic',)
        assert signature.agrees_with(vb.evaluate(scores, demo, metrics="f1").signature)
        ```
    """

    dataset: str
    videos: str
    protocol: str
    digests: Mapping[str, str]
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
        """Make a signature from its parts."""
        return cls("|".join([dataset, videos, protocol, *(f"{name}:{d}" for name, d in digests.items()), *marks]))

    def agrees_with(self, other: "Signature") -> bool:
        """Whether the metrics that both results have are comparable. Never, if either scored training videos."""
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
    if part == "validation":  # a split's digest does not tell validation videos from training videos
        label += f",validation#{digest(*(sorted(each.validation) for each in split.folds))[:8]}"
    return label


def videos_label(dataset: Dataset, folds: Collection[Collection[str]]) -> str:
    count, total = len({id for ids in folds for id in ids}), len(dataset.catalog.labelled_ids)
    if len(folds) == 1 and count == total:
        return f"videos:{count}/{total}"
    sets = digest(*sorted("\n".join(sorted(ids)) for ids in folds))[:8]
    in_folds = f",{len(folds)}folds" if len(folds) > 1 else ""
    return f"videos:{count}/{total}{in_folds}#{sets}"
