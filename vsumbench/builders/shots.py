"""Shots from features, by KTS on unit-length rows."""

import math

import numpy as np

from vsumbench.builders.settings import Extraction
from vsumbench.core.arrays import Floats, Ints
from vsumbench.summary.kts import kts


def find_shots(features: Floats, picks: Ints, times: Floats, settings: Extraction) -> Ints:
    """(shots, 2) first and last frames. `times` has each frame's start, then the video's end."""
    if settings.shots == "auto":
        count = None
    else:
        # A millisecond of slack: exactly ten seconds make two shots, however the timestamps were rounded.
        count = min(settings.shots or max(1, math.ceil((times[-1] - 1e-3) / settings.shot_seconds)), len(picks))
    unit = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    firsts = picks[kts(unit, count)]
    return np.stack((firsts, np.append(firsts[1:], len(times) - 1) - 1), axis=1).astype(np.int64)
