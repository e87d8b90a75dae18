"""Finding the shots of a video that is being built."""

import math
from itertools import pairwise

import numpy as np

from vsumbench.builders.extractors import SHOT_SECONDS, Extraction
from vsumbench.core.arrays import Floats, Ints
from vsumbench.summary.kts import kts
from vsumbench.summary.select import budget_frames

FEWEST_SHOTS = 7  # with fewer, the mean shot is over the standard budget of 15%


def find_shots(features: Floats, picks: Ints, times: Floats, settings: Extraction) -> Ints:
    """(shots, 2) first and last frames, by KTS on unit-length rows."""
    n_frames = len(times) - 1
    # A millisecond of slack: exactly ten seconds make two shots, however the timestamps were rounded.
    by_time = max(1, math.ceil((times[-1] - 1e-3) / (settings.shot_seconds or SHOT_SECONDS)))
    is_short = by_time < FEWEST_SHOTS and settings.shots is None and settings.shot_seconds is None
    wanted = FEWEST_SHOTS if is_short else by_time
    count = None if settings.shots == "auto" else min(settings.shots or wanted, len(picks))
    unit = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    steps = kts(unit, count)
    if is_short:
        steps = _within_budget(steps, picks, n_frames)
    firsts = picks[steps]
    return np.stack((firsts, np.append(firsts[1:], n_frames) - 1), axis=1).astype(np.int64)


def _within_budget(steps: Ints, picks: Ints, n_frames: int) -> Ints:
    """Divide each shot into the fewest equal parts that fit a summary's budget, as far as the steps allow."""
    edges, capacity = np.append(picks, n_frames), budget_frames(n_frames)
    firsts: list[int] = []
    for first, after in pairwise([*steps, len(picks)]):
        for count in range(1, after - first + 1):
            cuts = first + np.arange(count + 1) * (after - first) // count
            if np.diff(edges[cuts]).max() <= capacity:
                break
        firsts += cuts[:-1].tolist()
    return np.array(firsts)
