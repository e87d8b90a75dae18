"""FPVSum: `gt_data.mat` (the annotators' consensus) and `raw_data.mat` (each annotator's selection)."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from vsumbench.core.array_files import damage_named, read_mat
from vsumbench.core.catalog import Catalog
from vsumbench.core.files import first_bytes
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.core.split import Fold
from vsumbench.core.video import STEP_FRAMES, Record
from vsumbench.splits.generate import Recipe, from_others, other_datasets


def read(path: Path, catalog: Catalog) -> dict[str, Record] | None:
    if b"video_name,youtube_id,category,split" in first_bytes(path):
        return {}  # the catalog already holds this list
    with damage_named(path):
        if mat := read_mat(path, "gt_data"):
            records = {}
            for video in mat["gt_data"]:
                id = catalog.resolve(video["Name"])
                catalog.check_frames(id, len(video["Score"]), path)
                gtscore = video["Score"][::STEP_FRAMES].astype(np.float32)
                records[id] = {"gtscore": gtscore, "binary_summary": video["Binary_score"] > 0}
            return records
        if mat := read_mat(path, "raw_data"):
            summaries = defaultdict(list)
            for annotation in mat["raw_data"]:
                id = catalog.resolve(annotation["Name"])
                catalog.check_frames(id, len(annotation["Label"]), path)
                # The frame at either end of a selection may have a fraction.
                summaries[id].append(annotation["Label"] >= 0.5)
            return {id: {"user_summary": np.array(rows)} for id, rows in summaries.items()}
    return None


def from_third_person(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    """Trains on the benchmarks' third-person videos, and tests on all of FPVSum."""
    others = other_datasets(catalog, recipe, scorable=True)
    training = (
        f"{other.info.name}/{id}"
        for other in others
        for id in other.labelled_ids
        if not other.entries[id].get("first_person")
    )
    return from_others(catalog, tuple(training), recipe)


SPEC = DatasetSpec(
    DatasetInfo(
        name="fpvsum",
        title="FPVSum",
        credit="Ho, Chiu and Wang, ECCV 2018",
        licence="See the authors' repository, azuxmioy/fpvsum",
        protocol="fpvsum",
        split="fpvsum",
    ),
    annotations=("gtscore", "user_summary", "binary_summary"),
    citation=Citation(
        "inproceedings",
        "ho2018fpvsum",
        {
            "author": "Hsuan-I Ho and Wei-Chen Chiu and Yu-Chiang Frank Wang",
            "title": "Summarizing First-Person Videos from Third Persons' Points of Views",
            "booktitle": "ECCV",
            "year": "2018",
        },
    ),
    read_file=read,
    parts=[
        Download(
            "annotations",
            [
                published(
                    "https://raw.githubusercontent.com/azuxmioy/fpvsum/9af31f9027ef2b3f5f34a39bf17df5b120a9cc25/"
                    "annotation/gt_data.mat",
                    bytes=135_060,
                    sha256="666887c310cadc748e9b2092acd1010b4d32375ce9a01fca1e229b16cd0a784b",
                ),
                published(
                    "https://raw.githubusercontent.com/azuxmioy/fpvsum/9af31f9027ef2b3f5f34a39bf17df5b120a9cc25/"
                    "annotation/raw_data.mat",
                    bytes=219_046,
                    sha256="ab04c231467a1e25d7c59a92f7786289580801a1cea062275164616081c53bc5",
                ),
            ],
            provides=["binary_summary", "gtscore", "user_summary"],
        ),
    ],
    splits={"fpvsum": from_third_person},
)
