"""A plain Transformer encoder (Vaswani et al. 2017) with a sigmoid on each row."""

from typing import Any, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.parts.layers import check_heads, sinusoids
from vsumbench.baselines.settings import TrainingSettings


class AttentionSettings(TrainingSettings):
    hidden: PositiveInt = 512
    layers: PositiveInt = 6
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 2048
    dropout: float = Field(0.1, ge=0, lt=1)

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        check_heads(self.hidden, self.heads)
        return self


class TransformerSettings(AttentionSettings):
    batch_size: PositiveInt = 2
    crop: PositiveInt = 512
    learning_rate: float = Field(1e-5, gt=0)


class Transformer(Network):
    Settings = TransformerSettings
    windowed = suits_bfloat16 = True
    small = {
        "hidden": 64,
        "layers": 1,
        "heads": 2,
        "feed_forward": 128,
        "inputs": "centred",
        "epochs": 10,
        "learning_rate": 1e-3,
        "schedule": "linear",
    }

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.project = nn.Linear(width, settings.hidden)
        # Rows first: with `batch_first`, torch's inference path builds the whole rows x rows matrix.
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(settings.hidden, settings.heads, settings.feed_forward, settings.dropout)
            for _ in range(settings.layers)
        )
        for module in self.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0  # the paper drops sub-layers' outputs, not attention weights
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Linear(settings.hidden, 1)

    def forward(self, batch: Batch) -> Tensor:
        positions = sinusoids(torch.arange(batch.mask.shape[1], device=self.device), self.settings.hidden)
        # Scaled up as word embeddings are, or the positions would drown rows of length 1.
        hidden = self.dropout(self.project(batch.features * self.width**0.5) + positions).transpose(0, 1)
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=~batch.mask)
        return self.head(hidden).squeeze(-1).T.float().sigmoid()


MODEL = Transformer
