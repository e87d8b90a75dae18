"""TripleSumm's version of Mr.HiSum: fewer videos, laid out and scored as MoSu."""

from collections.abc import Iterable
from pathlib import Path

from vsumbench.core.errors import InputError
from vsumbench.core.spec import DatasetInfo, DatasetSpec, Download, published
from vsumbench.sources import mosu, mrhisum
from vsumbench.sources.releases import Records
from vsumbench.splits.generate import official


def read(files: Iterable[Path]) -> Records:
    records = mrhisum.read_most_replayed(
        files, "gt_score", "TripleSumm's mrhisum_gt.h5, mrhisum_metadata.csv or mrhisum_split.json"
    )
    if all(len(id) == 4 for id in records):
        raise InputError("These files are of MoSu, whose ids have four characters. Import them as mosu.")
    # Only the table has YouTube ids, and the labels need not be Mr.HiSum's to the last second.
    return {id: record | {"known_as": [f"mrhisum/{id}"]} for id, record in records.items()}


_ROOT = "https://huggingface.co/datasets/hminjeong/TripleSumm-Mr.HiSum/resolve/main"
SPEC = DatasetSpec(
    DatasetInfo(
        "mrhisum-triplesumm",
        "Mr.HiSum (TripleSumm's version)",
        credit="The authors of Mr.HiSum and of TripleSumm, ICLR 2026",
        licence="Mr.HiSum is CC BY 4.0; see also hminjeong/TripleSumm-Mr.HiSum",
        protocol="triplesumm",
        case_sensitive=True,
        split="official",
    ),
    annotations=("shots", "gtscore", "binary_summary"),
    citation=mosu.SPEC.citation,
    read_release=read,
    in_release=mrhisum.in_release,
    items=30_452,
    parts=[
        Download(
            "annotations",
            [published(f"{_ROOT}/mrhisum_{name}") for name in ("split.json", "metadata.csv", "gt.h5")],
            provides=["gtscore", "subset", "fps"],
        )
    ],
    splits={"official": official},
)
