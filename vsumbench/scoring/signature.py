"""What a result can be compared with. Equal signatures mean comparable scores."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.split import Split
from vsumbench.store.named_splits import known_name

SYNTHETIC, NONSTANDARD, SEEN = "synthetic", "nonstandard", "includes-training-videos"
OWN_SEGMENTS = "own-segments"  # of the method, where the other marks are of the data


_IN_SPLIT = re.compile(r"split:([^#]*)#(\w+)(?:,fold(\d+))?(?:,validation#(\w+))?")


@dataclass(frozen=True)
class Tested:
    """The videos of a score: a part of a split, or else a set of them."""

    split: str | None = None  # its name
    digest: str = ""  # of the split or the set; empty for all videos
    fold: int | None = None  # if only one of the split's folds was scored
    validation: str | None = None  # a digest of the validation videos, if those were scored
    count: str = ""  # of a set, such as 10/50 or 50/50,5folds

    @classmethod
    def in_split(cls, split: Split, fold: int | None = None, part: str = "test") -> Self:
        name = re.sub(r"[^\w.-]+", "-", known_name(split) or split.name)[:60]
        validation = None
        if part == "validation":  # a split's digest does not tell validation videos from training videos
            validation = digest(*(sorted(each.validation) for each in split.folds))[:8]
        return cls(name, split.digest, fold if len(split.folds) > 1 else None, validation)

    @classmethod
    def in_folds(cls, dataset: Dataset, folds: Collection[Collection[str]]) -> Self:
        count, total = len({id for ids in folds for id in ids}), len(dataset.catalog.labelled_ids)
        if len(folds) == 1 and count == total:
            return cls(count=f"{count}/{total}")
        sets = digest(*sorted("\n".join(sorted(ids)) for ids in folds))[:8]
        return cls(digest=sets, count=f"{count}/{total}" + (f",{len(folds)}folds" if len(folds) > 1 else ""))

    @classmethod
    def parse(cls, text: str) -> Self:
        if found := _IN_SPLIT.fullmatch(text):
            return cls(found[1], found[2], int(found[3]) if found[3] else None, found[4])
        count, _, sets = text.removeprefix("videos:").partition("#")
        return cls(digest=sets, count=count)

    def __str__(self) -> str:
        if self.split is None:
            return f"videos:{self.count}#{self.digest}".removesuffix("#")
        fold = "" if self.fold is None else f",fold{self.fold}"
        return f"split:{self.split}#{self.digest}{fold}" + (f",validation#{self.validation}" if self.validation else "")

    @property
    def words(self) -> list[str]:
        """For a heading: the split's name with the fold or part that was scored, or else the number of videos."""
        if self.split is None:
            return [f"videos {self.count}"]
        fold = [] if self.fold is None else [f"fold{self.fold}"]
        return [self.split, *fold, *(["validation"] if self.validation else [])]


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
        marks: Any of `"synthetic"`, `"nonstandard"`, `"includes-training-videos"` and `"own-segments"`, which says
            that the method's summaries are not made of the dataset's shots.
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
    tested: Tested
    protocol: str
    digests: Mapping[str, str]
    marks: tuple[str, ...]

    def __new__(cls, text: str) -> Self:
        self = super().__new__(cls, text)
        self.dataset, videos, self.protocol = [*text.split("|"), "", ""][:3]
        rest = [part.partition(":") for part in text.split("|")[3:]]
        self.tested = Tested.parse(videos)
        self.digests = {name: value for name, colon, value in rest if colon}
        self.marks = tuple(name for name, colon, _ in rest if not colon)
        return self

    @classmethod
    def of(cls, dataset: str, tested: Tested, protocol: str, digests: Mapping[str, str], marks: Iterable[str]) -> Self:
        """Make a signature from its parts."""
        marks = tuple(marks)
        text = "|".join([dataset, str(tested), protocol, *(f"{name}:{d}" for name, d in digests.items()), *marks])
        self = str.__new__(cls, text)
        self.dataset, self.tested, self.protocol, self.digests, self.marks = dataset, tested, protocol, digests, marks
        return self

    @property
    def videos(self) -> str:
        return str(self.tested)

    @property
    def split_digest(self) -> str | None:
        whole = self.tested.split is not None and self.tested.fold is None and not self.tested.validation
        return self.tested.digest if whole else None

    @property
    def of_data(self) -> Self:
        """Without the mark of the method's own segments, and so what all results on these videos share."""
        marks = (mark for mark in self.marks if mark != OWN_SEGMENTS)
        return self.of(self.dataset, self.tested, self.protocol, self.digests, marks)

    def agrees_with(self, other: "Signature") -> bool:
        """Whether the metrics that both results have are comparable. Never, if either scored training videos."""
        return self.tested == other.tested and self.same_rules(other)

    def same_rules(self, other: "Signature") -> bool:
        """Whether the dataset, protocol and annotations agree, whichever split the videos come from."""
        same_annotations = all(other.digests.get(name, value) == value for name, value in self.digests.items())
        same_protocol = (self.dataset, self.protocol) == (other.dataset, other.protocol)
        return same_protocol and same_annotations and SEEN not in self.marks + other.marks


def content_digest(fingerprints: Iterable[str]) -> str:
    return digest("".join(sorted(fingerprints)))[:8]
