"""Fills the folder of real test data from the pinned URLs: `python tests/fetch_data.py FOLDER`."""

import logging
import os
import shutil
import sys
from pathlib import Path

import numpy as np

import vsumbench as vb
from support.made_up import write_h5
from support.real_data import upstream_path
from vsumbench.core.catalog import builtin_names
from vsumbench.core.spec import dataset_spec
from vsumbench.store.downloads import download
from vsumbench.store.manifest import parts_and_splits


def fetch(folder):
    # A store of its own, which a second run resumes from.
    os.environ["VSUMBENCH_HOME"] = str(folder / ".store")
    names = [name for name in builtin_names() if not dataset_spec(name).read_release]
    parts = [part for name in names for part in parts_and_splits(name) if part.name not in ("h5", "videos")]
    parts = [part for part in parts if part.files]  # not those on figshare
    for part in parts:
        download(part)

    rgb = vb.load("tvsum").features("rgb")
    (folder / "features/tvsum-rgb").mkdir(parents=True, exist_ok=True)
    for video in rgb.dataset:
        np.save(folder / f"features/tvsum-rgb/{video.youtube_id}.npy", rgb[video.id].astype(np.float16))
    for name in ("summe", "tvsum"):
        captions = vb.load(name).require("shots", "user_summary").features("captions")
        groups = {video.id: community_group(video, captions[video.id]) for video in captions.dataset}
        write_h5(folder / f"h5/{name}_captions.h5", groups)

    # Last, since the tests take this folder for a sign that the data are there.
    for part in parts:
        for file in part.files:
            (target := folder / upstream_path(part, file)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.path, target)


def community_group(video, features):
    group = {name: getattr(video, name) for name in ("gtscore", "picks", "n_frames", "n_steps")}
    group |= {"change_points": video.shots, "n_frame_per_seg": video.shots[:, 1] - video.shots[:, 0] + 1}
    group |= {"features": features, "user_summary": video.user_summary.astype(np.float32)}
    return group | ({"video_name": video.aliases[0]} if video.aliases else {})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsumbench").setLevel(logging.INFO)
    try:
        fetch(Path(sys.argv[1]).resolve())
    except vb.VsumbenchError as error:
        sys.exit(str(error))
    print(f"Now run the tests with VSUMBENCH_TEST_DATA={Path(sys.argv[1]).resolve()}")
