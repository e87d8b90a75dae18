"""F, tau and rho of TVSum, in CPU time, against a plain scorer: `reference.py`, which lies beside the test data."""

import json
import runpy
import shutil
from statistics import fmean, median

import numpy as np
from common import DATA, cpu_seconds, store_with_tvsum, vsumbench

import vsumbench as vb

METRICS = ("f1", "kendall", "spearman")


def main():
    with store_with_tvsum() as home:
        score_one = runpy.run_path(str(DATA.parent / "reference.py"))["score"]
        tvsum, random = vb.load("tvsum"), np.random.default_rng(0)

        def new_scores():
            return {video.id: random.random(video.n_steps) for video in tvsum}

        def plain(scores):
            return [score_one("tvsum", id, values) for id, values in scores.items()]

        def ours(scores):
            return [row.values for row in vb.evaluate(scores, tvsum, metrics=METRICS).videos]

        plain_times, our_times, all_times, difference = [], [], [], 0
        for _ in range(6):
            scores = new_scores()
            (slow, expected), (_, found) = cpu_seconds(plain, scores), cpu_seconds(ours, scores)
            difference = max(difference, *(abs(a[m] - b[m]) for a, b in zip(expected, found, strict=True) for m in a))
            plain_times.append(slow)
            our_times += [cpu_seconds(ours, new_scores())[0] for _ in range(10)]
            all_times += [cpu_seconds(vb.evaluate, new_scores(), tvsum)[0] for _ in range(10)]
        assert difference < 1e-12
        slow, fast, everything = median(plain_times[1:]), median(our_times), median(all_times)
        print(f"Warm, 50 videos: plain {slow:.2f} s, ours {fast * 1e3:.1f} ms: {slow / fast:.0f} times faster")
        print(f"  with mAP: {everything * 1e3:.1f} ms, {slow / everything:.0f} times; differs by {difference:.0e}")

        (home / "p.json").write_text(json.dumps({id: values.tolist() for id, values in scores.items()}))
        command = ("score", home / "p.json", "--dataset", "tvsum", "--json")
        runs = [vsumbench(*command) for _ in range(5)]
        assert abs(json.loads(runs[0].output)["metrics"]["f1"] - fmean(row["f1"] for row in expected)) < 1e-12
        whole = median(run.cpu_seconds for run in runs)
        print(f"Whole command: {whole:.2f} s, {whole / slow:.2f} of plain's one row; {runs[0].megabytes:.0f} MB")
        shutil.rmtree(home / "cache")
        print(f"  once, if the reference rows are not cached: {vsumbench(*command).cpu_seconds:.2f} s")


if __name__ == "__main__":
    main()
