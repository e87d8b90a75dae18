"""Ridge regression on unit-length features. Features and targets are centred per video; the output is a sigmoid."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from vsumbench.baselines.data import Example, scaled
from vsumbench.baselines.model import FoldJob, History, Model
from vsumbench.baselines.settings import Settings
from vsumbench.core.arrays import Array, Floats
from vsumbench.scoring.placing import sigmoid


class RidgeSettings(Settings):
    penalty: PositiveFloat = 10


class Ridge(Model):
    Settings: ClassVar[type[Settings]] = RidgeSettings

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.weights = np.zeros(width)

    def design(self, example: Example) -> Floats:
        return scaled(example.features.astype(np.float64), "centred")

    def fit(self, job: FoldJob) -> History:
        gram, moments = self.settings.penalty * np.eye(len(self.weights)), np.zeros_like(self.weights)
        for example in job.train:
            rows, target = self.design(example), example.known_labels.target.astype(np.float64)
            gram += rows.T @ rows
            moments += rows.T @ (target - target.mean())
        self.weights = np.linalg.solve(gram, moments)
        return History()

    def predict(self, example: Example) -> Floats:
        return sigmoid(self.design(example) @ self.weights)

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights}

    def load_arrays(self, arrays: Mapping[str, Array], device: str = "cpu") -> None:
        self.weights[:] = arrays["weights"]


MODEL = Ridge
