"""CTVSUM without training (Pang et al. 2023): a row matters if it is unlike its neighbours, yet fits its video."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy.ndimage import gaussian_filter1d

from vsumbench.baselines.data import Example, scaled, stretched
from vsumbench.baselines.model import Model
from vsumbench.baselines.settings import Settings
from vsumbench.core.arrays import Floats

ROWS_AT_ONCE = 512


class CtvsumSettings(Settings):
    neighbours: float = Field(0.1, gt=0, le=1)  # the share of a video's rows that count as a row's nearest
    output: Literal["exp", "shifted"] = "exp"  # the authors' exp(x - 1) on TVSum, or their x + 0.05 on SumMe
    smoothing: NonNegativeFloat = Field(1, le=1000)  # the deviation of a Gaussian over the scores, in rows


class Ctvsum(Model):
    Settings: ClassVar[type[Settings]] = CtvsumSettings

    def predict(self, example: Example) -> Floats:
        rows = scaled(example.features.astype(np.float64), "unit")
        # A row's nearest is itself, so with only that one, every row of a short video would score the same.
        nearest = min(max(2, int(self.settings.neighbours * len(rows))), len(rows))
        dissimilarity, consistency = [], []
        for first in range(0, len(rows), ROWS_AT_ONCE):
            distances = 2 - 2 * rows[first : first + ROWS_AT_ONCE] @ rows.T
            dissimilarity.append(np.partition(distances, nearest - 1)[:, :nearest].mean(axis=1))
            consistency.append(np.log(np.exp(-2 * distances).mean(axis=1)))
        # Rounded, or stretching would blow up the rounding errors among equal values.
        scores = stretched(np.concatenate(dissimilarity).round(12)) * stretched(np.concatenate(consistency).round(12))
        scores = np.exp(scores - 1) if self.settings.output == "exp" else scores + 0.05
        return gaussian_filter1d(scores, self.settings.smoothing) if self.settings.smoothing else scores


MODEL = Ctvsum
