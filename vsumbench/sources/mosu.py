"""MoSu: `mosu_gt.h5`, `mosu_metadata.csv` and `mosu_split.json`. Its ids differ by case, and some are all digits."""

from collections.abc import Iterable
from pathlib import Path

from vsumbench.core.errors import InputError
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.sources.mrhisum import in_release, in_youtube_8m, read_most_replayed
from vsumbench.sources.releases import Records
from vsumbench.splits.generate import official


def read(files: Iterable[Path]) -> Records:
    records = read_most_replayed(files, "gt_score", "MoSu's mosu_gt.h5, mosu_metadata.csv or mosu_split.json")
    if all(id.startswith("video_") for id in records):
        raise InputError("These files are of a version of Mr.HiSum: MoSu's ids have four characters, such as 34A1.")
    return {id: record | in_youtube_8m(id) for id, record in records.items()}


_ROOT = "https://huggingface.co/datasets/hminjeong/TripleSumm-MoSu/resolve/main"
SPEC = DatasetSpec(
    DatasetInfo(
        "mosu",
        "MoSu",
        credit="The authors of TripleSumm, ICLR 2026",
        licence="Reported to be CC BY 4.0",
        protocol="triplesumm",
        case_sensitive=True,
        split="official",
    ),
    annotations=("shots", "gtscore", "binary_summary"),
    citation=Citation(
        "misc",
        "triplesumm2026",
        {
            "title": "TripleSumm",
            "year": "2026",
            "note": "ICLR 2026",
            "url": "https://github.com/smkim37/TripleSumm-page",
        },
    ),
    read_release=read,
    in_release=in_release,
    items=52_678,
    test_items={"official": 5_263},
    parts=[
        Download(
            "annotations",
            [
                published(f"{_ROOT}/mosu_split.json"),
                published(f"{_ROOT}/mosu_metadata.csv"),
                published(f"{_ROOT}/mosu_gt.h5"),
            ],
            provides=["gtscore", "subset", "fps"],
        )
    ],
    splits={"official": official},
)
