"""Logistic regression on each row by itself."""

from collections.abc import Mapping
from typing import Any

from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.network import Batch, Network, video_means
from vsumbench.baselines.settings import TrainingSettings


class LogisticSettings(TrainingSettings):
    learning_rate: PositiveFloat = 1e-2


class Logistic(Network):
    Settings = LogisticSettings
    small = {"inputs": "centred", "epochs": 10, "schedule": "linear"}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.head = nn.Linear(width, 1)
        nn.init.zeros_(self.head.weight)  # the loss is convex, so a random start would only add noise

    def forward(self, batch: Batch) -> Tensor:
        return self.head(batch.features).squeeze(-1).sigmoid()

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        """Cross-entropy, with the mean annotation as the probability that a row is chosen."""
        logits = self.head(batch.features).squeeze(-1)
        losses = functional.binary_cross_entropy_with_logits(logits, batch.target, reduction="none")
        return {"loss": video_means(losses, batch.mask).mean()}


MODEL = Logistic
