"""Rows and frames. Row i covers the frames from `starts[i]` up to the next start; `starts[0]` is 0."""

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints


def row_lengths(starts: Ints, n_frames: int) -> Ints:
    return np.concatenate((starts[1:], [n_frames])) - starts


def hold(values: Array, starts: Ints, n_frames: int) -> Array:
    """(..., rows) -> (..., frames): each value lasts until the next row starts."""
    if len(starts) == n_frames:
        return np.array(values)
    return np.repeat(values, row_lengths(starts, n_frames), axis=-1)


def row_means(frames: Array, starts: Ints) -> Floats:
    """(..., frames) -> (..., rows): the mean over each row's frames."""
    sums = np.add.reduceat(frames, starts, axis=-1, dtype=np.float64)
    return sums / row_lengths(starts, frames.shape[-1])


def on_rows(rows: Array, own_starts: Ints, starts: Ints, n_frames: int) -> Array:
    """(rows, width) on other rows: each is the mean over its frames."""
    if np.array_equal(own_starts, starts):
        return rows
    if len(rows) == 1:
        return np.broadcast_to(rows, (len(starts), rows.shape[1]))
    # Between the starts of either set nothing changes, so no array needs a row for each frame.
    cuts = merged_starts(own_starts, starts)
    pieces = rows[np.searchsorted(own_starts, cuts, "right") - 1] * row_lengths(cuts, n_frames)[:, None]
    return np.add.reduceat(pieces, np.searchsorted(cuts, starts)) / row_lengths(starts, n_frames)[:, None]


def run_starts(frames: Array) -> Ints:
    """(frames,) or (annotators, frames) -> frame 0 and each frame at which any value changes."""
    rows, begins = frames.reshape(-1, frames.shape[-1]), np.ones(frames.shape[-1], bool)
    (rows[:, 1:] != rows[:, :-1]).any(axis=0, out=begins[1:])
    return begins.nonzero()[0]


def merged_starts(one: Ints, other: Ints) -> Ints:
    """Where a row of either starts. Several times quicker than `np.union1d`, which also loads `numpy.ma`."""
    both = np.concatenate((one, other))
    both.sort(kind="stable")
    return both[np.concatenate(([True], both[1:] != both[:-1]))]
