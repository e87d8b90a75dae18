"""Ridge regression on where in the video a row lies. It does not look at the features."""

from typing import Any

import numpy as np
from pydantic import Field

from vsumbench.baselines.data import Example, scaled
from vsumbench.baselines.model import Needs
from vsumbench.baselines.models.ridge import Ridge, RidgeSettings
from vsumbench.core.arrays import Floats


class PositionSettings(RidgeSettings):
    bins: int = Field(20, ge=2, le=1000)


class Position(Ridge):
    Settings = PositionSettings

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.weights = np.zeros(settings.bins)

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(features=False)

    def design(self, example: Example) -> Floats:
        places, bins = example.places, self.settings.bins
        if places is None:
            places = np.linspace(0, 1, len(example.features), endpoint=False)
        # The nudge keeps a row that begins exactly on an edge from being rounded into the bin before.
        return scaled(np.eye(bins)[(places * bins + 1e-11).astype(int)], "centred")


MODEL = Position
