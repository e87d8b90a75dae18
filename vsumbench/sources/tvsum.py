"""TVSum: one MATLAB 7.3 file, or the same as two TSVs (ratings, and titles)."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from vsumbench.core.array_files import child, is_h5, open_h5, read_h5_array
from vsumbench.core.arrays import Array
from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError
from vsumbench.core.files import first_bytes, read_text
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec
from vsumbench.core.split import Fold
from vsumbench.core.video import STEP_FRAMES, Record
from vsumbench.sources.bundles import sspvs_h5, sspvs_text
from vsumbench.splits.generate import Recipe, by_class

ANNOTATORS = 20
# One of each category, as in UMT and Lighthouse.
_HIGHLIGHT_TESTS = """Se3oxnaPsz0 JgHubY5Vw3Y E11zDS9XGzg JKpqYvAdIsw Bhxk-O1Y7Ho
Yi4Ij2NM7U4 cjibtmSLxQ4 fWutDQy1nnY J0nA4VgnoCo sTEELN-vY30"""
_RATINGS_LINE = re.compile(r'([\w-]{11})\t[A-Z]{2}\t"?(\d,[\d,]*)"?\s*')


def read(path: Path, catalog: Catalog) -> dict[str, Record] | None:
    if is_h5(path):
        return _read_mat(path, catalog)
    head = first_bytes(path).decode("utf-8-sig", errors="replace").lstrip()
    if head.startswith("category\tvideo_id\ttitle\turl"):
        # Its `category` is a two-letter class code, not the text field of that name.
        rows = [line.split("\t") for line in read_text(path).strip().splitlines()[1:]]
        return {catalog.resolve(row[1]): {"title": row[2]} for row in rows if len(row) > 2 and row[1]}
    return _read_ratings(path, catalog) if _RATINGS_LINE.match(head) else None


def _read_mat(path: Path, catalog: Catalog) -> dict[str, Record] | None:
    with open_h5(path) as file:
        if "tvsum50" not in file:
            return None

        def column(name: str) -> list[Array]:
            references = read_h5_array(child(child(file, "tvsum50"), name)).ravel()
            return [read_h5_array(file[reference]) for reference in references]

        def text(characters: Array) -> str:
            # Each 16-bit character holds one byte of UTF-8.
            return characters.astype(np.uint8).tobytes().decode()

        records = {}
        for name, title, ratings in zip(column("video"), column("title"), column("user_anno"), strict=True):
            id = catalog.resolve(text(name))
            records[id] = _record(ratings, id, catalog, path) | {"title": text(title)}
        return records


def _read_ratings(path: Path, catalog: Catalog) -> dict[str, Record]:
    rows = defaultdict(list)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        match = _RATINGS_LINE.fullmatch(line)
        if match is None or set(match[2][1::2]) != {","} or "," in match[2][::2]:
            raise InputError(f"{path}, line {number}: expected a video id, a class and ratings such as 4,4,1.")
        id = catalog.resolve(match[1])
        ratings = np.frombuffer(match[2][::2].encode(), np.uint8) - ord("0")
        catalog.check_frames(id, len(ratings), f"{path}, line {number}")
        rows[id].append(ratings)
    return {id: _record(np.array(ratings), id, catalog, path) for id, ratings in rows.items()}


def _record(ratings: Array, id: str, catalog: Catalog, path: Path) -> Record:
    catalog.check_frames(id, ratings.shape[1], path)
    if len(ratings) != ANNOTATORS or not 1 <= ratings.min() <= ratings.max() <= 5:
        raise InputError(
            f"{path}: {id} should have {ANNOTATORS} rows of ratings from 1 to 5; found {len(ratings)} rows "
            f"from {ratings.min()} to {ratings.max()}. Download the file again."
        )
    gtscore = (ratings[:, ::STEP_FRAMES].mean(axis=0) - 1) / 4
    return {"user_scores": ratings.astype(np.uint8), "gtscore": gtscore.astype(np.float32)}


def highlights(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    return by_class(catalog, map(catalog.resolve, _HIGHLIGHT_TESTS.split()), recipe)


SPEC = DatasetSpec(
    DatasetInfo(
        name="tvsum",
        title="TVSum",
        credit="Song, Vallmitjana, Stent and Jaimes, CVPR 2015",
        licence="Research use; the archive's terms are reported to forbid redistribution",
        annotators="mean",
        ranks_against="user_scores",
        community_file="eccv16_dataset_tvsum_google_pool5",
    ),
    annotations=("shots", "gtscore", "gtsummary", "user_summary", "user_scores"),
    citation=Citation(
        "inproceedings",
        "song2015tvsum",
        {
            "author": "Yale Song and Jordi Vallmitjana and Amanda Stent and Alejandro Jaimes",
            "title": "TVSum: Summarizing Web Videos Using Titles",
            "booktitle": "CVPR",
            "year": "2015",
        },
    ),
    read_file=read,
    parts=[
        sspvs_text("tvsum", "TVSum_text_info.json", fills=["description"]),
        sspvs_h5("tvsum", "tvsum.h5", "gtscore", "shots"),
    ],
    authors_text=("title",),
    splits={"highlights": highlights},
    split_protocols={"highlights": "highlights"},
)
