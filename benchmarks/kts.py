"""KTS against the plain table, in CPU time, and its memory on long videos. Features are synthetic.

Run: OMP_NUM_THREADS=1 python benchmarks/kts.py
"""

import multiprocessing
import resource
import sys
import time
from pathlib import Path

import numpy as np

from vsumbench.summary.kts import kts

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.plain_kts import plain_kts, shot_like

WIDTH = 1024


def timed(function, *arguments, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def long_video(steps):
    features = shot_like(steps, WIDTH).astype(np.float32)
    seconds = [timed(kts, features, segments)[1] for segments in (steps // 10, None)]
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main():
    features = shot_like(1200, WIDTH)
    for title, segments in (("by the penalty, plain table up to n", None), ("120 shots, plain table up to 120", 120)):
        expected, plain = timed(plain_kts, features, segments, repeats=2)
        found, ours = timed(kts, features, segments, repeats=3)
        if not np.array_equal(found, expected):
            raise SystemExit(f"The boundaries differ ({title}).")
        print(f"1,200 steps, {title}: {plain:.2f} s / {ours:.3f} s = {plain / ours:.1f} times; equal boundaries")
    for steps in (7200, 21600):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            counted, penalised, peak = pool.apply(long_video, (steps,))
        print(f"{steps:,} steps: {counted:.1f} s for a count, {penalised:.1f} s by the penalty, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
