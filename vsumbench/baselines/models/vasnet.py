"""VASNet (Fajtl et al. 2018): one self-attention layer with a residual and a layer norm, then a two-layer regressor."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vsumbench.baselines.data import Example, stretched
from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.parts.layers import Attention, Dropout, attend, regressor, start_from_xavier
from vsumbench.baselines.settings import TrainingSettings


class VasNetSettings(TrainingSettings):
    epochs: PositiveInt = 300
    learning_rate: PositiveFloat = 5e-5
    weight_decay: NonNegativeFloat = 1e-5
    hidden: PositiveInt = 1024  # of queries, keys, values and the regressor
    scale: PositiveFloat = 0.06  # of the attention's dot products
    dropout: float = Field(0.5, ge=0, lt=1)
    attention: Attention = "transposed"  # as the authors' code applies it
    targets: Literal["stretched", "raw"] = "stretched"  # onto 0 to 1, video by video
    weights: Literal["xavier", "torch"] = "xavier"  # at the start
    norm: Literal["sample", "torch"] = "sample"  # the layer norms' standard deviation: with n - 1, or torch's with n


class SampleNorm(nn.LayerNorm):
    """The authors' layer norm. It adds epsilon to the sample's standard deviation, not to the variance."""

    def forward(self, input: Tensor) -> Tensor:
        centred = input.float() - input.mean(dim=-1, keepdim=True, dtype=torch.float32)
        deviation = torch.linalg.vector_norm(centred, dim=-1, keepdim=True) / max(1, input.shape[-1] - 1) ** 0.5
        return torch.addcmul(self.bias, centred * (deviation + self.eps).reciprocal(), self.weight)


class VasNet(Network):
    Settings: ClassVar[type[VasNetSettings]] = VasNetSettings
    suits_bfloat16 = True
    small = {"hidden": 32, "inputs": "centred", "epochs": 10, "learning_rate": 1e-3, "schedule": "linear"}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.query, self.key, self.value = (nn.Linear(width, settings.hidden, bias=False) for _ in range(3))
        self.output = nn.Linear(settings.hidden, width, bias=False)
        kind, eps = (SampleNorm, 1e-6) if settings.norm == "sample" else (nn.LayerNorm, 1e-5)
        self.norm = nn.Sequential(Dropout(settings.dropout), kind(width, eps))
        self.regressor = regressor(width, settings.hidden, settings.dropout, kind(settings.hidden, eps))
        if settings.weights == "xavier":
            start_from_xavier(self)

    def epoch_items(self, examples: Sequence[Example]) -> Sequence[Example]:
        if self.settings.targets == "raw":
            return examples
        return [example.with_labels(target=stretched(example.known_labels.target)) for example in examples]

    def forward(self, batch: Batch) -> Tensor:
        settings, rows, lengths = self.settings, torch.cat(batch.videos), [len(video) for video in batch.videos]
        dropout = settings.dropout if self.training else 0
        videos = zip(
            *(layer(rows)[None].split(lengths, 1) for layer in (self.query, self.key, self.value)), strict=True
        )
        attended = [attend(q, k, v, None, settings.scale, dropout, settings.attention)[0] for q, k, v in videos]
        scores = self.regressor(self.norm(self.output(torch.cat(attended)) + rows)).squeeze(-1).float().sigmoid()
        return pad_sequence(list(scores.split(lengths)), batch_first=True)


MODEL = VasNet
