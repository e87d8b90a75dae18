"""F, tau, rho and both mAPs of 2,000 made-up videos of Mr.HiSum's test durations, against a plain scorer."""

import csv
import json
from statistics import median

import h5py
import numpy as np
from common import DATA, cpu_seconds, empty_store, vsumbench
from scipy.stats import kendalltau, spearmanr
from sklearn.metrics import average_precision_score

import vsumbench as vb

METADATA, SPLIT = (DATA / "benchmarks" / "mrhisum" / name for name in ("metadata.csv", "mr_hisum_split.json"))
METRICS = ("f1", "kendall", "spearman", "map50", "map15")


def plain_summary(scores, shots):
    values = [scores[start : end + 1].mean() for start, end in shots]
    lengths, capacity = [int(end - start) for start, end in shots], len(scores) * 15 // 100
    table = [[0] * (capacity + 1) for _ in range(len(shots) + 1)]
    for i in range(len(shots)):
        for room in range(capacity + 1):
            if lengths[i] <= room:
                table[i + 1][room] = max(values[i] + table[i][room - lengths[i]], table[i][room])
            else:
                table[i + 1][room] = table[i][room]
    summary = np.zeros(len(scores), bool)
    for i in reversed(range(len(shots))):
        if table[i + 1][capacity] != table[i][capacity]:
            summary[shots[i][0] : shots[i][1]] = True
            capacity -= lengths[i]
    return summary


def plain(scores, video):
    """One video, as the authors score it: a knapsack in Python, SciPy and scikit-learn."""
    summary, wanted, truth = plain_summary(scores, video["change_points"]), video["gt_summary"] > 0, video["gtscore"]
    row = [2 * (summary & wanted).sum() / (summary.sum() + wanted.sum())]
    row += [kendalltau(scores, truth)[0], spearmanr(scores, truth)[0]]
    ours, theirs = (np.array([each[i : i + 5].mean() for i in range(0, len(each), 5)]) for each in (scores, truth))
    for percent in (50, 15):
        positives = np.zeros(len(theirs), int)
        positives[np.argsort(-theirs, kind="stable")[: len(theirs) * percent // 100]] = 1
        row.append(average_precision_score(positives, ours))
    return row


def write_release(path, random):
    """Made-up labels for every video: 100 bins of replays, and a shot every 5 seconds or so. Returns the test part."""
    tested, videos = set(json.loads(SPLIT.read_text())["test_keys"]), {}
    with METADATA.open() as table, h5py.File(path, "w") as file:
        for row in csv.DictReader(table):
            id, n = row["video_id"], int(row["duration"])
            edges = np.unique([0, *random.integers(1, n, n // 5), n])
            truth, shots = random.random(100)[np.arange(n) * 100 // n], np.stack((edges[:-1], edges[1:]), axis=1)
            video = {"gtscore": truth, "change_points": shots}
            video["gt_summary"] = plain_summary(truth, shots) if id in tested else truth > 0.85
            file.create_group(id).update(video)
            if id in tested:
                videos[id] = video
    return videos


def main():
    random = np.random.default_rng(0)
    with empty_store() as home:
        videos = write_release(home / "mr_hisum.h5", random)
        vsumbench("data", "get", "mrhisum", "--from", home / "mr_hisum.h5", "--from", METADATA, "--from", SPLIT)
        dataset = vb.load("mrhisum")

        def new_scores():
            return {id: random.random(len(video["gtscore"])) for id, video in videos.items()}

        def theirs(scores):
            return [plain(scores[id], video) for id, video in videos.items()]

        def ours(scores):
            return vb.evaluate(scores, dataset, split="official", metrics=METRICS)

        plain_times, our_times = [], []
        for _ in range(3):
            scores = new_scores()
            slow, expected = cpu_seconds(theirs, scores)
            rows = {row.video: row.values for row in ours(scores).videos}
            found = [[rows[id][name] for name in METRICS] for id in videos]
            # Clips whose means differ by under 1e-6 tie for us, which can move a positive clip in a rare video.
            agree = (np.abs(np.subtract(expected, found)) < 1e-12).all(axis=1)
            assert agree.mean() > 0.999
            plain_times.append(slow)
            our_times += [cpu_seconds(ours, new_scores())[0] for _ in range(5)]
        slow, fast = median(plain_times), median(our_times)
        print(f"Warm, in CPU time: plain {slow:.1f} s, ours {fast * 1e3:.0f} ms: {slow / fast:.0f} times faster")
        print(f"  {agree.sum():,} of {len(videos):,} videos agree to 1e-12")

        (home / "p.json").write_text(json.dumps({id: values.tolist() for id, values in scores.items()}))
        for state in ("first time", "with its reference rows cached"):
            run = vsumbench("score", home / "p.json", "--dataset", "mrhisum", "--split", "official", "--json")
            print(
                f"Whole command, {state}: {run.cpu_seconds:.1f} s, "
                f"{run.cpu_seconds / slow:.2f} of plain's one row; {run.megabytes:.0f} MB"
            )
        print(f"  the random row's spread of F: {json.loads(run.output)['random_spread']['f1']:.4f}")


if __name__ == "__main__":
    main()
