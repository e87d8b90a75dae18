"""Ridge regression with a Gaussian kernel. Rows are compared with a bounded number of landmarks (Nystrom's method)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.ndimage import gaussian_filter1d
from scipy.stats import rankdata

from vsumbench.baselines.data import Example, scaled
from vsumbench.baselines.model import FoldJob, History, Model, Needs
from vsumbench.baselines.settings import Settings
from vsumbench.core.arrays import Array, Floats
from vsumbench.scoring.placing import sigmoid

ROWS_AT_ONCE = 1024
JITTER = 1e-6  # equal landmarks would make the system singular


class KernelRidgeSettings(Settings):
    penalty: PositiveFloat = 1
    gamma: PositiveFloat = 0.5  # the kernel is exp(-gamma) at the mean squared distance between landmarks
    inputs: Literal["raw", "unit", "centred"] = "centred"
    targets: Literal["ranks", "scores"] = "ranks"  # either less its mean over the video
    smoothing: NonNegativeFloat = Field(1, le=1000)  # the deviation of a Gaussian over the scores, in rows
    landmarks: int = Field(2048, ge=1, le=16_384)  # with no more training rows than this, the solution is exact


class KernelRidge(Model):
    Settings: ClassVar[type[Settings]] = KernelRidgeSettings
    designed_on = ("tvsum",)

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.landmarks: Floats = np.zeros((0, width), np.float32)
        self.weights: Floats = np.zeros(0)

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(memory_gb=0.5 + 3 * 8 * settings.landmarks**2 / 2**30)

    def inputs(self, example: Example) -> Floats:
        return scaled(example.features, self.settings.inputs)

    def target(self, example: Example) -> Floats:
        target = example.known_labels.target.astype(np.float64)
        if self.settings.targets == "ranks":
            target = rankdata(target) / len(target)
        return target - target.mean()

    def spaced_rows(self, examples: Sequence[Example]) -> Floats:
        """Evenly through all the videos, so nothing is random."""
        firsts = np.cumsum([0, *(len(example.known_labels.target) for example in examples)])
        count = min(self.settings.landmarks, firsts[-1])
        chosen = np.arange(count) * firsts[-1] // count
        by_video = zip(examples, firsts, np.split(chosen, np.searchsorted(chosen, firsts[1:-1])), strict=False)
        return np.concatenate([self.inputs(example)[own - first] for example, first, own in by_video if len(own)])

    def use_landmarks(self, landmarks: Floats) -> None:
        self.landmarks, self._exact = landmarks, landmarks.astype(np.float64)
        self._squares = (self._exact**2).sum(axis=1)
        self._rate = self.settings.gamma / (2 * self._exact.var(axis=0).sum() or 1)

    def kernel(self, rows: Floats) -> Floats:
        """(rows, width) -> (rows, landmarks)"""
        rows = rows.astype(np.float64)
        distances = (rows**2).sum(axis=1, keepdims=True) - 2 * rows @ self._exact.T + self._squares
        return np.exp(-self._rate * distances.clip(min=0))

    def fit(self, job: FoldJob) -> History:
        self.use_landmarks(self.spaced_rows(job.train))
        gram, moments = self.settings.penalty * self.kernel(self.landmarks), np.zeros(len(self.landmarks))
        gram[np.diag_indices_from(gram)] += JITTER
        for example in job.train:
            for rows, target in zip(_pieces(self.inputs(example)), _pieces(self.target(example)), strict=True):
                kernel = self.kernel(rows)
                gram += kernel.T @ kernel
                moments += kernel.T @ target
        self.weights = np.linalg.solve(gram, moments)
        return History()

    def predict(self, example: Example) -> Floats:
        scores = np.concatenate([self.kernel(rows) @ self.weights for rows in _pieces(self.inputs(example))])
        if self.settings.smoothing:
            scores = gaussian_filter1d(scores, self.settings.smoothing, mode="nearest")
        return sigmoid(scores)

    def arrays(self) -> dict[str, Array]:
        return {"landmarks": self.landmarks, "weights": self.weights}

    def load_arrays(self, arrays: Mapping[str, Array], device: str = "cpu") -> None:
        self.use_landmarks(arrays["landmarks"].reshape(len(arrays["weights"]), self.width))
        self.weights = arrays["weights"]


def _pieces(rows: Floats) -> Iterator[Floats]:
    return (rows[first : first + ROWS_AT_ONCE] for first in range(0, len(rows), ROWS_AT_ONCE))


MODEL = KernelRidge
