"""CA-SUM (Apostolidis et al. 2022): attention within blocks, with each row's uniqueness and diversity. No labels."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.model import Needs
from vsumbench.baselines.models.pgl_sum import SummedNetwork, SummedSettings
from vsumbench.baselines.network import Batch, video_means
from vsumbench.baselines.parts.layers import start_from_xavier

TINY = 1e-12  # turns 0 / 0 into 0, for a video of one block or one row


class CaSumSettings(SummedSettings):
    epochs: PositiveInt = 400
    epoch: Literal["last", "loss"] = "loss"  # validation would read labels
    learning_rate: PositiveFloat = 5e-4
    block: PositiveInt = 60  # rows
    sigma: float = Field(0.6, gt=0, lt=1)  # the mean score that the loss asks for
    settling_epochs: NonNegativeInt = 20  # epoch=loss ignores these first epochs


class CaSum(SummedNetwork):
    Settings = CaSumSettings
    small = {"hidden": 32, "block": 15, "batch_size": 1, "epochs": 10, "settling_epochs": 5}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.query, self.key, self.value = (nn.Linear(width, settings.hidden, bias=False) for _ in range(3))
        self.output = nn.Linear(settings.hidden + 2, width, bias=False)
        start_from_xavier(self, norms=True)

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(labels=False)

    def attend(self, rows: Tensor, lengths: list[int]) -> Tensor:
        parts = (each.split(lengths) for each in (rows, self.query(rows), self.key(rows), self.value(rows)))
        return self.output(torch.cat(list(map(self._one_video, *parts))))

    def _one_video(self, rows: Tensor, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """(rows, hidden + 2): the attended values, the uniqueness and the diversity."""
        attention = (query @ key.T).softmax(dim=1)
        entropy = torch.special.entr(attention.detach()).sum(dim=1)  # its factor 1 / log(rows) cancels below
        uniqueness = entropy / entropy.sum().clamp(min=TINY)
        blocks = torch.arange(len(rows), device=rows.device) // self.settings.block
        inside, unit = blocks[:, None] == blocks, functional.normalize(rows, dim=1)
        unlike = (1 - unit @ unit.T).clamp(min=0).masked_fill(inside, 0)
        diversity = (unlike * attention).sum(dim=1) / unlike.sum(dim=1).clamp(min=TINY)
        attended = ((attention + diversity) * inside) @ value
        return torch.column_stack((attended, uniqueness, diversity.detach()))

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        scores = self(batch)
        distances = (video_means(scores, batch.mask) - self.settings.sigma).abs()
        return {"loss": distances.sum(), "mean_score": scores.sum() / batch.mask.sum() * batch.share}

    def choose_epoch(self, curve: list[dict[str, float]]) -> int:
        settled = curve[self.settings.settling_epochs :] or curve[-1:]
        return super().choose_epoch(settled)


MODEL = CaSum
