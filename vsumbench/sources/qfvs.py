"""QFVS: `Tags.mat`, and summaries as text files in a folder for each video. An item is a query; a step is a shot.

The tags in `Dense_per_shot_tags` are not read: they differ a little from `Tags.mat`, which is what papers score with.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vsumbench.core.array_files import damage_named, read_mat
from vsumbench.core.arrays import Mask
from vsumbench.core.errors import InputError
from vsumbench.core.files import read_text
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.sources.releases import Records, merged, timing
from vsumbench.splits.generate import leave_one_video_out

SHOT_SECONDS = 5
_SUMMARY = re.compile(r"(P0[1-4])/(?:([A-Za-z]+_[A-Za-z]+)_)?(oracle|user\d)\.txt")
_PLAIN_WORDS = {"Cupglass": "Glass", "Musicalinstrument": "Instrument", "Petsanimal": "Animal"}


def in_release(path: Path) -> bool:
    return bool(_SUMMARY.fullmatch(f"{path.parent.name}/{path.name}") or read_mat(path, "Tags"))


def read(files: Iterable[Path]) -> Records:
    files = list(files)
    named = [(match, path) for path in files if (match := _SUMMARY.fullmatch(f"{path.parent.name}/{path.name}"))]
    tags = _tags(files) if named else {}
    # By video and query, then by who made the summary. A summary for no query has the query None.
    summaries: dict[tuple[str, str | None], dict[str, Mask]] = defaultdict(dict)
    for match, path in named:
        shots = _shots(path, tags[match[1]].shape[1])
        if not np.array_equal(summaries[match[1], match[2]].setdefault(match[3], shots), shots):
            raise InputError(f"{path} differs from another {match[0]}. Give the files of one release.")

    found = []
    for video, query in sorted(key for key in summaries if key[1]):
        by_maker, words = summaries[video, query], str(query).split("_")
        if "oracle" not in by_maker:
            raise InputError(f"{video}/{query} has users' summaries, but no {query}_oracle.txt. Give it too.")
        oracle = by_maker.pop("oracle")
        record = timing(len(oracle), 1 / SHOT_SECONDS, video) | {"group": video, "tags": tags[video]}
        record["query"] = ", ".join(_PLAIN_WORDS.get(word, word) for word in words)
        record |= {"binary_summary": oracle, "gtscore": oracle.astype(np.float32)}
        if by_maker:
            record["user_summary"] = np.array([by_maker[user] for user in sorted(by_maker)])
        if "oracle" in summaries.get((video, None), ()):
            record["query_free_summary"] = summaries[video, None]["oracle"]
        found.append((f"{video}_{query}", record, video))
    return merged(found, "one of QFVS's oracle summaries, such as P01/Book_Street_oracle.txt, in its video's folder")


def _tags(files: list[Path]) -> dict[str, Mask]:
    """(concepts, shots) for each video."""
    for path in files:
        if mat := read_mat(path, "Tags"):
            with damage_named(path):
                videos = zip(("P01", "P02", "P03", "P04"), mat["Tags"], strict=True)
                return {name: np.stack(list(video["Bin_Vecs"]), axis=1) > 0 for name, video in videos}
    raise InputError("QFVS is scored by the tags in Tags.mat, which is not among these files. Give it too.")


def _shots(path: Path, count: int) -> Mask:
    numbers = read_text(path).split()
    wrong = [word for word in numbers if not (word.isdecimal() and len(word) < 9 and 1 <= int(word) <= count)]
    if wrong or not numbers:
        found = repr(wrong[0][:20]) if wrong else "none"
        raise InputError(f"{path} should list shots from 1 to {count}, one a line; found {found}.")
    chosen = np.zeros(count, bool)
    chosen[[int(word) - 1 for word in numbers]] = True
    return chosen


_CHAN_COMMIT = "fd74d9fa90b61bc587c4af9927697690ee866d8e"
SPEC = DatasetSpec(
    DatasetInfo(
        "qfvs",
        "QFVS",
        credit="Sharghi et al., CVPR 2017; the tags as in showlab/UniVTG",
        licence="No licence is stated",
        protocol="qfvs",
        split="official",
    ),
    annotations=("binary_summary", "gtscore", "user_summary", "query_free_summary", "tags"),
    citation=Citation(
        "misc",
        "sharghi2017qfvs",
        {
            "author": "Aidean Sharghi and others",
            "title": "QFVS",
            "year": "2017",
            "note": "CVPR 2017",
            "url": "https://www.aidean-sharghi.com/cvpr2017/",
        },
    ),
    read_release=read,
    in_release=in_release,
    items=180,
    test_items={"official": 180},
    part_digests={"": "bb1ba3c6038d"},
    digested=("binary_summary", "tags"),
    spare_rows=1,
    parts=[
        Download(
            "annotations",
            [
                published(
                    "https://raw.githubusercontent.com/showlab/UniVTG/32659ac7aeba21742a63274f30eba785fc57e247/"
                    "eval/Tags.mat",
                    bytes=53_859,
                    sha256="a8fa35609e5f45c793fa7461855629ce0cbdd44b9a7b087deedd6f3b946ff9ad",
                ),
                # GitHub zips a commit anew for each request, so only the content can be checked.
                published(f"https://github.com/ckczzj/CHAN/archive/{_CHAN_COMMIT}.zip", name="CHAN.zip"),
            ],
            provides=["binary_summary", "tags", "gtscore"],
            elsewhere=[
                "UniVTG's folder, https://drive.google.com/drive/folders/18RpOVDrroY2gZ82ISObjAwWZz-i84XhD",
                "EgoVLPv2's https://www.cis.jhu.edu/~shraman/EgoVLPv2/datasets/QFVS.tgz, unpacked",
            ],
        )
    ],
    splits={"official": leave_one_video_out},
)
