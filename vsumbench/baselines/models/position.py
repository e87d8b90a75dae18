"""Ridge regression on where in the video a row lies. Of the features it reads only their number of rows."""

from typing import Any

import numpy as np
from pydantic import Field

from vsumbench.baselines.models.ridge import Ridge, RidgeSettings
from vsumbench.core.arrays import Floats


class PositionSettings(RidgeSettings):
    bins: int = Field(20, ge=2, le=1000)


class Position(Ridge):
    Settings = PositionSettings

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.weights = np.zeros(settings.bins)

    def design(self, features: Floats) -> Floats:
        rows, bins = len(features), self.settings.bins
        return super().design(np.eye(bins)[np.arange(rows) * bins // rows])


MODEL = Position
