"""FPVSum: `gt_data.mat` (the annotators' consensus) and `raw_data.mat` (each annotator's selection)."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from vsumbench.core.array_files import damage_named, read_mat
from vsumbench.core.catalog import Catalog
from vsumbench.core.files import first_bytes
from vsumbench.core.video import STEP_FRAMES, Record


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
