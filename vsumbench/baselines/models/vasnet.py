"""VASNet (Fajtl et al. 2018): one self-attention layer with a residual and a layer norm, then a two-layer regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.data import Example, stretched
from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.parts.layers import regressor, start_from_xavier
from vsumbench.baselines.settings import TrainingSettings

QUERIES_AT_ONCE = 1024


class VasNetSettings(TrainingSettings):
    epochs: PositiveInt = 300
    learning_rate: PositiveFloat = 5e-5
    weight_decay: NonNegativeFloat = 1e-5
    hidden: PositiveInt = 1024  # of queries, keys, values and the regressor
    scale: PositiveFloat = 0.06  # of the attention's dot products
    dropout: float = Field(0.5, ge=0, lt=1)
    attention: Literal["transposed", "usual"] = "transposed"  # as the authors' code applies it
    targets: Literal["stretched", "raw"] = "stretched"  # onto 0 to 1, video by video
    weights: Literal["xavier", "torch"] = "xavier"  # at the start


class VasNet(Network):
    Settings = VasNetSettings
    small = {"hidden": 32, "inputs": "centred", "epochs": 10, "learning_rate": 1e-3, "schedule": "linear"}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.query, self.key, self.value = (nn.Linear(width, settings.hidden, bias=False) for _ in range(3))
        self.output = nn.Linear(settings.hidden, width, bias=False)
        self.norm = nn.Sequential(nn.Dropout(settings.dropout), nn.LayerNorm(width))
        self.regressor = regressor(width, settings.hidden, settings.dropout, eps=1e-5)
        if settings.weights == "xavier":
            start_from_xavier(self)

    @classmethod
    def restore(cls, settings: Any, width: int, assets: Mapping[str, Any]) -> Self:
        # A checkpoint records every setting, so one without this is of release 0.1.0.
        if "attention" not in settings.model_fields_set:
            settings = settings.model_copy(update={"attention": "usual", "targets": "raw", "weights": "torch"})
        return cls(settings, width)

    def epoch_items(self, examples: Sequence[Example]) -> Sequence[Example]:
        if self.settings.targets == "raw":
            return examples
        return [example.with_labels(target=stretched(example.known_labels.target)) for example in examples]

    def forward(self, batch: Batch) -> Tensor:
        rows = batch.features
        attended = self.attend(self.query(rows), self.key(rows), self.value(rows), batch.mask)
        return self.regressor(self.norm(self.output(attended) + rows)).squeeze(-1).sigmoid()

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        """Neither way builds the whole rows x rows matrix to predict."""
        scale = self.settings.scale
        dropout = self.settings.dropout if self.training else 0
        if self.settings.attention == "usual":
            return functional.scaled_dot_product_attention(
                query[:, None], key[:, None], value[:, None], mask[:, None, None], dropout, scale=scale
            )[:, 0]
        # Each row spreads its value over the others by its own softmax. Padding's values are 0: they have no bias.
        attended = torch.zeros_like(value)
        for queries, values in zip(query.split(QUERIES_AT_ONCE, 1), value.split(QUERIES_AT_ONCE, 1), strict=True):
            weights = (queries @ key.mT * scale).masked_fill(~mask[:, None], -torch.inf).softmax(dim=-1)
            attended = attended + functional.dropout(weights, dropout).mT @ values
        return attended


MODEL = VasNet
