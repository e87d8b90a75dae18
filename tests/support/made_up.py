"""Made-up files in the layouts that users have."""

import h5py
import numpy as np

import vsumbench as vb
from vsumbench.core.catalog import builtin_catalog


def write_h5(path, tree):
    """{"video_1": {"score": array}} or {"video_1/score": array} as an h5 file."""

    def fill(group, items):
        for name, value in items.items():
            if isinstance(value, dict):
                fill(group.require_group(name), value)
            else:
                group[name] = value

    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        fill(file, tree)
    return path


def community_video(random, n_frames=600, width=4, shot_frames=40, annotators=3):
    picks, first = np.arange(0, n_frames, 15), np.arange(0, n_frames, shot_frames)
    summaries = (random.random((annotators, len(picks))) < 0.2).repeat(15, axis=1)[:, :n_frames]
    return {
        "features": random.random((len(picks), width)).astype(np.float32),
        "gtscore": summaries.mean(axis=0)[picks],
        "picks": picks,
        "n_frames": n_frames,
        "change_points": np.stack((first, np.append(first[1:], n_frames) - 1), axis=1),
        "user_summary": summaries.astype(np.float32),
    }


def community_h5(path, videos=6, seed=0, **options):
    random = np.random.default_rng(seed)
    return write_h5(path, {f"video_{i + 1}": community_video(random, 600 + 31 * i, **options) for i in range(videos)})


def training_only_h5(path, name, width=4):
    """OVP's or YouTube's layout: no shots, picks, frame counts or user summaries."""
    random = np.random.default_rng(0)
    videos = {}
    for index, id in enumerate(builtin_catalog(name).ids):
        scores = random.random(20 + index)
        videos[id] = {"features": random.random((len(scores), width)), "gtscore": scores, "gtsummary": scores > 0.8}
    return write_h5(path, videos)


def random_scores(dataset, seed=0, ids=None):
    random = np.random.default_rng(seed)
    return {id: random.random(dataset[id].n_steps) for id in ids or dataset.catalog.labelled_ids}


def as_lists(scores):
    return {key: np.asarray(values).tolist() for key, values in scores.items()}


def with_copies(path, same="features"):
    """Imports `twins`: ten videos of noise, `v0` to `v9`, and of each a copy that shares `same` and nothing else."""
    random, videos = np.random.default_rng(0), {}
    for number in range(10):
        for id in (f"v{number}", f"v{number} (1)"):
            videos[id] = {"features": random.random((40, 4)), "gtscore": random.random(40)}
        videos[f"v{number} (1)"][same] = videos[f"v{number}"][same]
    return vb.get_data("twins", write_h5(path, videos))


def originals_of(keys):
    return {key.removesuffix(" (1)") for key in keys}
