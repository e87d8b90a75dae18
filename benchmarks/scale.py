"""A synthetic dataset of Mr.HiSum's shape and size against a tenth of it, and one three-hour video. In CPU time."""

import json

import h5py
import numpy as np
from common import cpu_seconds, store_with_tvsum, vsumbench

import vsumbench as vb

VIDEOS = 31_892


def shots_of(random, n_frames, count):
    first = np.unique(np.append(random.integers(1, n_frames, count - 1), 0))
    return np.stack((first, np.append(first[1:], n_frames) - 1), axis=1)


def write_like_hisum(stem, count):
    random, scores = np.random.default_rng(0), {}
    with h5py.File(f"{stem}.h5", "w") as file:
        for index in range(count):
            steps, group = random.integers(120, 301), file.create_group(f"video_{index + 1}")
            group["features"], group["gtscore"] = random.random((steps, 4), np.float32), random.random(steps)
            group["change_points"], group["gt_summary"] = (
                shots_of(random, steps, steps // 5),
                random.random(steps) < 0.15,
            )
            scores[f"video_{index + 1}"] = random.random(steps)
    np.savez(f"{stem}.npz", **scores)
    train, validation, test = (part.tolist() for part in np.split(list(scores), [count * 7 // 8, count * 15 // 16]))
    stem.with_suffix(".json").write_text(json.dumps({"train_keys": train, "val_keys": validation, "test_keys": test}))


def measure(home, name, count):
    stem = home / name
    write_like_hisum(stem, count)
    scores, split = f"{stem}.npz", f"{stem}.json"
    yield "import", vsumbench("data", "get", name, "--from", f"{stem}.h5")
    yield "split make", vsumbench("split", "make", "canonical", "-d", name, "-o", home / "split.json")
    yield "export", vsumbench("data", "export", name, home / f"{name}-out", "--split", split)
    yield "score, test part", vsumbench("score", scores, "-d", name, "--split", split, "--json")
    everything = vsumbench("score", scores, "-d", name, "--json")
    assert "map15" in json.loads(everything.output)["metrics"]
    yield "score, all videos", everything


def three_hours(home):
    random, n = np.random.default_rng(0), 3 * 3600 * 30
    shots = shots_of(random, n, n // 150)
    ratings = random.integers(1, 6, (20, n // 60), np.uint8).repeat(60, axis=1)
    with h5py.File(home / "long.h5", "w") as file:
        video = {"n_frames": n, "change_points": shots, "user_scores": ratings, "user_summary": ratings == 5}
        file.create_group("video_1").update(video | {"gtscore": ratings.mean(axis=0)[::15]})
    vb.get_data("long", home / "long.h5", fps=30)
    np.savez(home / "long.npz", video_1=random.random(n // 15))
    return vsumbench("score", home / "long.npz", "-d", "long")


def main():
    with store_with_tvsum() as home:
        tenth = dict(measure(home, "tenth", VIDEOS // 10))
        for job, usage in measure(home, "whole", VIDEOS):
            growth = usage.cpu_seconds / tenth[job].cpu_seconds
            print(f"{job}: {usage.cpu_seconds:.1f} s, {growth:.1f} times a tenth; {usage.megabytes:.0f} MB")

        def read_one(name):
            dataset = vb.load(name)
            return dataset["video_40"], dataset.features()["video_40"]

        large, small = (min(cpu_seconds(read_one, name)[0] for _ in range(20)) for name in ("whole", "tvsum"))
        print(f"Opening and reading one video: {large * 1e3:.1f} ms, {large / small:.1f} times TVSum's")
        usage = three_hours(home)
        print(f"One three-hour video, reference rows included: {usage.cpu_seconds:.1f} s, {usage.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
