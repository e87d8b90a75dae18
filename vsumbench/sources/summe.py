"""SumMe: a `.mat` file for each video."""

from pathlib import Path

import numpy as np

from vsumbench.core.array_files import read_mat
from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec
from vsumbench.core.video import STEP_FRAMES, Record
from vsumbench.sources.bundles import sspvs_h5, sspvs_text


def read(path: Path, catalog: Catalog) -> dict[str, Record] | None:
    mat = read_mat(path, "user_score")
    if mat is None:
        return None
    segments = np.atleast_2d(mat["user_score"].T).astype(np.int16)
    n_frames = segments.shape[1]
    # The file does not hold the video's name, but no two videos have the same length.
    same_length = (id for id, entry in catalog.entries.items() if entry["n_frames"] == n_frames)
    id = next(same_length, None) or catalog.find(path.name)
    if id is None:
        raise InputError(f"{path} is a SumMe file by its layout, but no SumMe video has {n_frames} frames.")
    catalog.check_frames(id, n_frames, path)
    summaries = segments > 0
    gtscore = summaries.mean(axis=0)[::STEP_FRAMES].astype(np.float32)
    return {id: {"user_segments": segments, "user_summary": summaries, "gtscore": gtscore}}


SPEC = DatasetSpec(
    DatasetInfo(
        name="summe",
        title="SumMe",
        credit="Gygli, Grabner, Riemenschneider and Van Gool, ECCV 2014",
        licence="Research use only",
        annotators="max",
        community_file="eccv16_dataset_summe_google_pool5",
    ),
    annotations=("shots", "gtscore", "gtsummary", "user_summary", "user_segments"),
    citation=Citation(
        "inproceedings",
        "gygli2014summe",
        {
            "author": "Michael Gygli and Helmut Grabner and Hayko Riemenschneider and Luc Van Gool",
            "title": "Creating Summaries from User Videos",
            "booktitle": "ECCV",
            "year": "2014",
        },
    ),
    read_file=read,
    parts=[sspvs_text("summe", "SumMe_text_info.json"), sspvs_h5("summe", "summe.h5", "gtscore", "shots")],
)
