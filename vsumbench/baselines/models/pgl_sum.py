"""PGL-SUM (Apostolidis et al. 2021): global and local self-attention, with positions added to the logits."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from vsumbench.baselines.network import Batch, Network, video_means
from vsumbench.baselines.parts.layers import (
    SelfAttention,
    check_heads,
    interleaved_sinusoids,
    regressor,
    start_from_xavier,
)
from vsumbench.baselines.settings import TrainingSettings

POSITION_SIZE = 1024  # sets the wavelengths, whatever the features' width
NOTABLE_CHANGE = 0.01  # of the loss, from one epoch to the next


class SummedSettings(TrainingSettings):
    epoch: Literal["last", "validation", "loss"] = "loss"
    batch_size: PositiveInt = 40  # all of a TVSum or SumMe fold
    weight_decay: NonNegativeFloat = 1e-5
    clip_norm: NonNegativeFloat = 5
    hidden: PositiveInt = 1024  # of queries, keys, values and the regressor
    dropout: float = Field(0.5, ge=0, lt=1)


class SummedNetwork(Network):
    """What PGL-SUM and CA-SUM share: attention within one video, a residual and a regressor. Gradients are summed."""

    windowed = True

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.norm = nn.Sequential(nn.Dropout(settings.dropout), nn.LayerNorm(width, 1e-6))
        self.regressor = regressor(width, settings.hidden, settings.dropout)

    def attend(self, rows: Tensor) -> Tensor:
        """(rows, width) -> (rows, width)"""
        raise NotImplementedError

    def score_rows(self, rows: Tensor) -> Tensor:
        return self.regressor(self.norm(self.attend(rows) + rows)).squeeze(-1).sigmoid()

    def forward(self, batch: Batch) -> Tensor:
        videos = [rows[:length] for rows, length in zip(batch.features, batch.lengths.tolist(), strict=True)]
        if len(videos) == 1:
            return self.score_rows(videos[0])[None]
        # Worked out again for the gradient, so that memory holds the attention of one video and not of forty.
        scores = [checkpoint(self.score_rows, rows, use_reentrant=False) for rows in videos]
        return pad_sequence(scores, batch_first=True)


class PglSumSettings(SummedSettings):
    epochs: PositiveInt = 200
    learning_rate: PositiveFloat = 5e-5
    heads: PositiveInt = 8
    parts: PositiveInt = 4  # consecutive, each with a local attention of its own
    local_hidden: PositiveInt = 256
    local_heads: PositiveInt = 4
    settling_epochs: NonNegativeInt = 15  # epoch=loss ignores changes in these first epochs

    @model_validator(mode="after")
    def _heads_divide_sizes(self) -> Self:
        check_heads(self.hidden, self.heads)
        check_heads(self.local_hidden, self.local_heads, "local_")
        return self


class PglSum(SummedNetwork):
    Settings = PglSumSettings
    small = {
        "hidden": 32,
        "heads": 2,
        "local_hidden": 8,
        "local_heads": 2,
        "inputs": "raw",  # the attention adds two vectors of length 1, which drown centred rows
        "batch_size": 1,
        "epochs": 10,
        "epoch": "last",
        "learning_rate": 3e-3,
        "schedule": "linear",
    }

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.whole = SelfAttention(width, settings.hidden, settings.heads, settings.dropout, scale=1)
        self.parts = nn.ModuleList(
            SelfAttention(width, settings.local_hidden, settings.local_heads, settings.dropout, scale=1)
            for _ in range(settings.parts)
        )
        start_from_xavier(self, norms=True)

    def attend(self, rows: Tensor) -> Tensor:
        def through(attention: nn.Module, part: Tensor) -> Tensor:
            positions = interleaved_sinusoids(len(part), len(part), POSITION_SIZE, part.device)
            return functional.normalize(attention(part, positions), dim=1)

        parts = rows.split(math.ceil(len(rows) / len(self.parts)))  # a very short video has fewer
        return through(self.whole, rows) + torch.cat(list(map(through, self.parts, parts)))

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        return {"loss": video_means((self(batch) - batch.target) ** 2, batch.mask).sum()}

    def choose_epoch(self, curve: Sequence[Mapping[str, float]]) -> int:
        """The lower side of the loss's first notable change, or the least loss if the change into that was smaller."""
        losses = [row["loss"] for row in curve]
        change_into = [math.inf, *((now - before) / (now or 1e-12) for before, now in pairwise(losses))]
        least = losses.index(min(losses))
        for index in range(self.settings.settling_epochs + 1, len(losses)):
            if abs(change := change_into[index]) >= NOTABLE_CHANGE:
                candidate = index if change < 0 else index - 1
                return 1 + (least if abs(change_into[least]) < abs(change) else candidate)
        return 1 + least


MODEL = PglSum
