"""Shots to watch: they end at a video's real cuts, and a long take is divided where its picture changes."""

import math
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.summary.kts import kts

LEAST_JUMP = 4  # the mean change of a thumbnail at a cut, of 255
JUMP_RATIO, NEIGHBOURS = 2.2, 3  # and how far it exceeds that of each frame this near, which rules out a flash
KTS_FRAMES = 6  # on either side of a jump
KTS_STEPS = 600  # of a take at once, since KTS takes quadratic time
_ROWS_AT_ONCE = 4096


def find_cuts(thumbnails: Array) -> Ints:
    """The first frame after each cut, from a row of pixels for each frame.

    KTS alone also divides fast motion. So a cut is where the picture jumps, and KTS divides the frames around it.
    """
    blocks = (thumbnails[first : first + _ROWS_AT_ONCE + 1] for first in range(0, len(thumbnails), _ROWS_AT_ONCE))
    changes = np.concatenate([[0], *(np.abs(np.diff(block.astype(np.int16), axis=0)).mean(axis=1) for block in blocks)])
    around = np.delete(sliding_window_view(np.pad(changes, NEIGHBOURS), 2 * NEIGHBOURS + 1), NEIGHBOURS, axis=1)
    cuts = []
    for frame in np.flatnonzero(changes >= np.maximum(LEAST_JUMP, JUMP_RATIO * around.max(axis=1))).tolist():
        first = max(0, frame - KTS_FRAMES)
        if first + kts(thumbnails[first : frame + KTS_FRAMES], 2)[1] == frame:
            cuts.append(frame)
    return np.array(cuts, np.int64)


def divided_takes(cuts: Ints, looks: Array, picks: Ints, times: Floats, usual: float, longest: float) -> Ints:
    """The first frame of each shot. `looks` has a row for each step, and `picks` its frame.

    KTS gives each take a shot for every `usual` seconds. A shot of more than `longest` seconds is divided evenly.
    """
    n_frames, firsts = len(times) - 1, []
    for first, after in pairwise([0, *cuts.tolist(), n_frames]):
        firsts.append(first)
        steps = np.arange(*np.searchsorted(picks, (first, after)))
        for block in np.array_split(steps, math.ceil(len(steps) / KTS_STEPS)) if len(steps) else ():
            shots = round((times[after] - times[first]) * len(block) / len(steps) / usual)
            starts = block[kts(looks[block], min(max(shots, 1), len(block)))]
            firsts += picks[starts[starts > steps[0]]].tolist()
    held = np.flatnonzero(np.diff(times) > longest)  # a screen recording may hold one frame for minutes
    edges = np.unique([*firsts, *held, *(held + 1), n_frames]).tolist()
    return np.concatenate([_evenly(first, after, times, longest) for first, after in pairwise(edges)])


def _evenly(first: int, after: int, times: Floats, longest: float) -> Ints:
    """The first frames of the fewest equal parts that are short enough. At worst, each frame is a part."""
    for parts in range(max(1, math.ceil((times[after] - times[first]) / longest - 1e-6)), after - first):
        wanted = np.linspace(times[first], times[after], parts + 1)
        edges = np.unique(first + np.searchsorted(times[first:after], wanted - 1e-6))
        if np.diff(times[edges]).max() <= longest + 1e-6:
            return edges[:-1]
    return np.arange(first, after)


def as_shots(firsts: Ints, n_frames: int) -> Ints:
    """(shots, 2) first and last frames."""
    return np.column_stack((firsts, np.append(firsts[1:], n_frames) - 1)).astype(np.int64)


def mean_looks(looks: Array, picks: Ints, shots: Ints) -> Floats:
    """Each shot's mean row over its steps. A shot between two steps has NaN, and so looks like no other."""
    means = np.full((len(shots), looks.shape[1]), np.nan, np.float32)
    for mean, (first, after) in zip(means, np.searchsorted(picks, shots + np.array([0, 1])), strict=True):
        if first < after:
            mean[:] = looks[first:after].mean(axis=0)
    return means
