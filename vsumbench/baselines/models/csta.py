"""CSTA (Son, Park and Kim 2024): an image network reads the rows x features matrix, and gives attention over both."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.checkpoint import CheckpointFile
from vsumbench.baselines.model import Needs
from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.parts.image_network import RESNET_18, ImageNetwork
from vsumbench.baselines.parts.layers import interleaved_sinusoids, regressor, start_from_xavier
from vsumbench.baselines.settings import TrainingSettings
from vsumbench.builders.extractors import GOOGLENET

# Image networks shrink their input 32 times, and their batch norms need two values.
LEAST_HEIGHT, LEAST_WIDTH = 32, 64


class CstaSettings(TrainingSettings):
    epochs: PositiveInt = 100
    batch_size: int = Field(1, ge=1, le=1)
    crop: PositiveInt = 2048
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 1e-7
    image_network: str = Field(GOOGLENET, min_length=1)  # or a file of its weights, or a Hugging Face name or folder
    train_image_network: bool = True
    hidden: int = Field(1024, ge=2)  # of keys, values and the regressor, and so the image's width
    attention_dropout: float = Field(0.6, ge=0, lt=1)
    dropout: float = Field(0.5, ge=0, lt=1)


class Csta(Network):
    Settings = CstaSettings
    windowed = True
    small = {
        "image_network": RESNET_18,
        "train_image_network": False,
        "hidden": 64,
        "inputs": "centred",
        "epochs": 5,
        "schedule": "linear",
    }

    def __init__(self, settings: Any, width: int, image_network: ImageNetwork) -> None:
        super().__init__(settings, width)
        hidden, channels = settings.hidden, image_network.channels
        self.first_row = nn.Parameter(torch.zeros(3, 1, width))
        self.key, self.value = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.image_network = image_network.requires_grad_(settings.train_image_network)
        self.resize = nn.Identity() if channels == hidden else nn.Linear(channels, hidden)
        self.norm = nn.BatchNorm2d(1)
        self.dropout = nn.Dropout(settings.attention_dropout)
        self.regressor = regressor(hidden, hidden, settings.dropout)
        start_from_xavier(self.regressor)

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(memory_gb=3 if settings.train_image_network else 1)

    @classmethod
    def create(cls, settings: Any, width: int, base: CheckpointFile | None) -> Self:
        return cls(settings, width, ImageNetwork.published(settings.image_network))

    @classmethod
    def restore(cls, settings: Any, width: int, assets: Mapping[str, Any]) -> Self:
        return cls(settings, width, ImageNetwork(assets["image_network"]))

    def assets(self) -> dict[str, Any]:
        return {"image_network": self.image_network.design}

    def forward(self, batch: Batch) -> Tensor:
        channels = torch.cat((self.first_row, batch.features.expand(3, -1, -1)), dim=1)
        key, value = self.key(channels), self.value(channels[0])
        rows, hidden = value.shape
        image = functional.pad(key, (0, max(0, LEAST_WIDTH - hidden), 0, max(0, LEAST_HEIGHT - rows)))
        seen = self.image_network(image[None])[0].mean(dim=2)
        # Adaptive average pooling, as a product: torch's own has no repeatable gradient on a GPU.
        pooling = functional.adaptive_avg_pool1d(torch.eye(seen.shape[1]), rows).to(self.device)
        logits = self.norm((self.resize((seen @ pooling).T) + key[0])[None, None])[0, 0]
        logits = logits + interleaved_sinusoids(rows, hidden, hidden, self.device)
        mixed = value * (self.dropout(logits.softmax(dim=0)) + self.dropout(logits.softmax(dim=1)))
        return self.regressor((mixed[:-1] + mixed[1:]) / 2).T.sigmoid()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.image_network.train(mode and self.settings.train_image_network)
        return self


MODEL = Csta
