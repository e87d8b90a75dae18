"""Peak memory of one epoch on 3,000 videos of 1,024-wide features (2.5 GB), and on 30,000 of narrower ones."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
from common import vsumbench

ROWS = 204


def one_epoch(videos, width):
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, VSUMBENCH_HOME=scratch):
        path = Path(scratch) / "made-up.h5"
        with h5py.File(path, "w") as file:
            for index in range(videos):
                video = {"features": random.random((ROWS, width), np.float32), "gtscore": random.random(ROWS)}
                file.create_group(f"video_{index + 1}").update(video | {"change_points": [[0, ROWS - 1]]})
        vsumbench("data", "get", "made-up", "--from", path)
        path.unlink()
        settings = ("--set", "epochs=1", "--set", "batch_size=16")
        return vsumbench("train", "logistic", "-d", "made-up", "--preset", "small", *settings, "-o", f"{scratch}/run")


if __name__ == "__main__":
    wide = one_epoch(3_000, 1024)
    print(f"3,000 videos, 1,024 wide: {wide.seconds:.0f} s, {wide.megabytes:.0f} MB", flush=True)
    many = one_epoch(30_000, 16)
    ratio = many.megabytes / wide.megabytes
    print(f"30,000 videos, 16 wide: {many.seconds:.0f} s, {many.megabytes:.0f} MB, {ratio:.2f} times as much")
