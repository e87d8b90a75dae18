"""PGL-SUM as Mr.HiSum's code has it (Sul et al. 2023): the same weights' shapes, and another network."""

from collections.abc import Mapping
from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from vsumbench.baselines.models.pgl_sum import PglSum, PglSumSettings
from vsumbench.baselines.network import Batch
from vsumbench.baselines.parts.layers import Attention


class PglSumMrHiSumSettings(PglSumSettings):
    epoch: Literal["last", "validation", "loss"] = "validation"
    batch_size: PositiveInt = 256
    inputs: Literal["raw", "unit", "centred"] = "raw"
    weight_decay: NonNegativeFloat = 1e-4
    clip_norm: NonNegativeFloat = 0
    attention: Attention = "transposed"


class PglSumMrHiSum(PglSum):
    Settings = PglSumMrHiSumSettings
    suits_bfloat16 = False  # raw rows give large logits, and it has not been compared on Mr.HiSum

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        """The mean over all real rows, so a longer video weighs more."""
        errors = ((self(batch) - batch.target) ** 2).masked_fill(~batch.mask, 0)
        return {"loss": errors.sum() / batch.mask.sum() * batch.share}


MODEL = PglSumMrHiSum
