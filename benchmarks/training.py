"""Peak memory of one epoch on 3,000 videos of 1,024-wide features (2.5 GB), and on 30,000 of narrower ones.

They are read in place, and also from a copy in the store.
"""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
from common import vsumbench

ROWS = 204


def one_epoch(videos, width):
    """Yields what each step took."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, VSUMBENCH_HOME=scratch):
        labels, features = Path(scratch) / "labels.h5", Path(scratch) / "features.h5"
        with h5py.File(labels, "w") as by_group, h5py.File(features, "w") as by_id:
            for id in (f"video_{index + 1}" for index in range(videos)):
                by_group.create_group(id).update({"gtscore": random.random(ROWS), "change_points": [[0, ROWS - 1]]})
                by_id[id] = random.random((ROWS, width), np.float32)
        vsumbench("data", "get", "made-up", "--from", labels)
        settings = ("--preset", "small", "--set", "epochs=1", "--set", "batch_size=16")
        for way in ("in-place", "copy"):
            yield f"add, {way}", vsumbench("data", "add-features", "made-up", features, "--name", way, f"--{way}")
            run = ("--features", way, "-o", f"{scratch}/{way}")
            yield f"one epoch, {way}", vsumbench("train", "logistic", "-d", "made-up", *settings, *run)


if __name__ == "__main__":
    for videos, width in ((3_000, 1024), (30_000, 16)):
        for step, usage in one_epoch(videos, width):
            share = usage.megabytes / (videos * ROWS * width * 4 / 1e6)
            taken = f"{usage.seconds:.0f} s, {usage.megabytes:.0f} MB, {share:.2f} of the features' size"
            print(f"{videos:,} videos, {width:,} wide; {step}: {taken}", flush=True)
