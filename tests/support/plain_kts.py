"""KTS as the field computes it: the whole kernel, then a table cell for every number of cuts and every prefix."""

import numpy as np


def plain_kts(features, segments=None, vmax=1.0):
    """The first step of each segment. Given `segments`, the table stops there; otherwise it goes up to n."""
    features = np.asarray(features, np.float64)
    n = len(features)
    kernel = features @ features.T
    diagonal = np.append(0, np.diag(kernel).cumsum())
    sums = np.pad(kernel.cumsum(0).cumsum(1), (1, 0))
    ends, starts = np.ogrid[: n + 1, : n + 1]
    within = np.diag(sums)[ends] + np.diag(sums)[starts] - 2 * sums
    scatter = diagonal[ends] - diagonal[starts] - within / np.maximum(ends - starts, 1)

    most = n - 1 if segments is None else segments - 1
    least, previous = np.full((most + 1, n + 1), np.inf), np.zeros((most + 1, n + 1), int)
    least[0, 1:] = scatter[1:, 0]
    for cuts in range(1, most + 1):
        for end in range(cuts + 1, n + 1):
            options = least[cuts - 1, cuts:end] + scatter[end, cuts:end]
            least[cuts, end] = options.min()
            previous[cuts, end] = options.argmin() + cuts
    if segments is None:
        m = np.arange(1, n)
        most = np.argmin(least[:, n] / n + np.append(0, vmax * m / (2 * n) * (np.log(n / m) + 1)))
    edges = [n]
    for cuts in range(most, -1, -1):
        edges.append(previous[cuts, edges[-1]])
    return np.array(edges[:0:-1])


def shot_like(steps, width, seed=0):
    """Synthetic unit-length features: shots of 2 to 40 steps, each drifting from a look of its own."""
    random = np.random.default_rng(seed)
    shot = np.arange(steps).repeat(random.integers(2, 41, steps))[:steps]
    looks = random.normal(size=(shot[-1] + 1, width))[shot]
    rows = looks + 0.03 * random.normal(size=looks.shape).cumsum(axis=0) + 0.4 * random.normal(size=looks.shape)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
