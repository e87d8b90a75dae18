"""PGL-SUM (Apostolidis et al. 2021): global and local self-attention, with positions added to the logits."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from vsumbench.baselines.network import Batch, Network, video_means
from vsumbench.baselines.parts.layers import (
    Attention,
    Dropout,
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

    windowed = in_pieces = True

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.norm = nn.Sequential(Dropout(settings.dropout), nn.LayerNorm(width, 1e-6))
        self.regressor = regressor(width, settings.hidden, settings.dropout)

    def attend(self, rows: Tensor, lengths: list[int]) -> Tensor:
        """(rows, width) of videos that lie end to end -> the same shape."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        rows, lengths = torch.cat(batch.videos), [len(video) for video in batch.videos]
        scores = self.regressor(self.norm(self.attend(rows, lengths) + rows)).squeeze(-1).float().sigmoid()
        return pad_sequence(list(scores.split(lengths)), batch_first=True)


class PglSumSettings(SummedSettings):
    epochs: PositiveInt = 200
    learning_rate: PositiveFloat = 5e-5
    heads: PositiveInt = 8
    parts: PositiveInt = 4  # consecutive, each with a local attention of its own
    local_hidden: PositiveInt = 256
    local_heads: PositiveInt = 4
    attention: Attention = "usual"
    settling_epochs: NonNegativeInt = 15  # epoch=loss ignores changes in these first epochs

    @model_validator(mode="after")
    def _heads_divide_sizes(self) -> Self:
        check_heads(self.hidden, self.heads)
        check_heads(self.local_hidden, self.local_heads, "local_")
        return self


class PglSum(SummedNetwork):
    Settings: ClassVar[type[PglSumSettings]] = PglSumSettings
    suits_bfloat16 = True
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

        def attention(hidden: int, heads: int) -> SelfAttention:
            return SelfAttention(width, hidden, heads, settings.dropout, scale=1, kind=settings.attention)

        self.whole = attention(settings.hidden, settings.heads)
        self.parts = nn.ModuleList(
            attention(settings.local_hidden, settings.local_heads) for _ in range(settings.parts)
        )
        start_from_xavier(self, norms=True)

    def attend(self, rows: Tensor, lengths: list[int]) -> Tensor:
        table = interleaved_sinusoids(max(lengths), max(lengths), POSITION_SIZE, rows.device)

        def through(attention: nn.Module, rows: Tensor, lengths: list[int]) -> Tensor:
            positions = [functional.pad(table[:count, : count - count % 2], (0, count % 2)) for count in lengths]
            return functional.normalize(attention(rows, lengths, positions), dim=1)

        videos = [video.split(math.ceil(len(video) / len(self.parts))) for video in rows.split(lengths)]
        local = []
        for index, attention in enumerate(self.parts):
            if parts := [video[index] for video in videos if index < len(video)]:  # a very short video has fewer
                sizes = [len(part) for part in parts]
                local.append(iter(through(attention, torch.cat(parts), sizes).split(sizes)))
        in_order = [next(outputs) for video in videos for outputs in local[: len(video)]]
        return through(self.whole, rows, lengths) + torch.cat(in_order)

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
