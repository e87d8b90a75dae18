"""DR-DSN (Zhou, Qiao and Xiang 2018): REINFORCE on a reward for diverse and representative frames. No labels."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from vsumbench.baselines.model import Needs
from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.settings import TrainingSettings


class DrDsnSettings(TrainingSettings):
    epochs: PositiveInt = 60
    epoch: Literal["last"] = "last"  # choosing one would read labels
    batch_size: int = Field(1, ge=1, le=1)
    learning_rate: PositiveFloat = 1e-5
    weight_decay: NonNegativeFloat = 1e-5
    clip_norm: NonNegativeFloat = 5
    hidden: PositiveInt = 256
    episodes: PositiveInt = 5
    far: NonNegativeInt = 20  # rows further apart than this count as wholly different
    penalty: NonNegativeFloat = 0.01
    share: float = Field(0.5, ge=0, le=1)  # the mean probability that the penalty pulls toward
    baseline_momentum: float = Field(0.9, ge=0, lt=1)
    first_baseline: Literal["zero", "reward"] = "zero"  # of each video: 0, or its first mean reward


def rewards(features: Tensor, chosen: Tensor, far: int) -> Tensor:
    """(rows, width) features and (episodes, rows) selections -> (episodes,). An empty selection earns 0."""
    products = features @ features.T
    squares = products.diagonal()
    lengths = squares.sqrt().clamp(min=1e-12)
    dissimilarity = (1 - products / lengths / lengths[:, None]).clamp(min=0).fill_diagonal_(0)
    rows = torch.arange(len(features), device=features.device)
    apart = dissimilarity.masked_fill((rows[:, None] - rows).abs() > far, 1)
    picked, counts = chosen.float(), chosen.sum(dim=1)
    diversity = ((picked @ apart) * picked).sum(dim=1) / (counts * (counts - 1)).clamp(min=1)
    distances = (squares[:, None] + squares - 2 * products).clamp(min=0)  # squared
    nearest = [(distances + barred).amin(dim=1).mean() for barred in torch.where(chosen, 0, torch.inf)]
    return (diversity + torch.exp(-torch.stack(nearest))) / 2


class DrDsn(Network):
    Settings = DrDsnSettings
    # A baseline that starts at 0 needs more than these ten epochs to reach the reward.
    small = {"hidden": 32, "epochs": 10, "learning_rate": 1e-3, "crop": 320, "first_baseline": "reward"}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.lstm = nn.LSTM(width, settings.hidden, bidirectional=True, batch_first=True)
        self.head = nn.Linear(2 * settings.hidden, 1)

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(labels=False)

    def logits(self, batch: Batch) -> Tensor:
        return self.head(self.lstm(batch.features)[0]).squeeze(-1)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(batch).sigmoid()

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        settings, example = self.settings, batch.examples[0]
        policy = torch.distributions.Bernoulli(logits=self.logits(batch)[0], validate_args=False)
        actions = policy.sample((settings.episodes,))
        earned = rewards(batch.features[0], actions > 0, settings.far)
        mean = earned.mean().item()
        baseline = self.memory.get(example.key, mean if settings.first_baseline == "reward" else 0)
        self.memory[example.key] = settings.baseline_momentum * baseline + (1 - settings.baseline_momentum) * mean
        reinforce = -(policy.log_prob(actions).mean(dim=1) * (earned - baseline)).sum()
        penalty = settings.penalty * (policy.probs.mean() - settings.share) ** 2
        return {"loss": reinforce + penalty, "reward": earned.mean()}


MODEL = DrDsn
