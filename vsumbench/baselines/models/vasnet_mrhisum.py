"""VASNet as Mr.HiSum's code has it (Sul et al. 2023): it takes the rows and the targets as they are."""

from typing import Literal

from vsumbench.baselines.models.vasnet import VasNet, VasNetSettings


class VasNetMrHiSumSettings(VasNetSettings):
    epoch: Literal["last", "validation", "loss"] = "validation"
    inputs: Literal["raw", "unit", "centred"] = "raw"
    targets: Literal["stretched", "raw"] = "raw"


class VasNetMrHiSum(VasNet):
    Settings = VasNetMrHiSumSettings
    small = {**VasNet.small, "epoch": "last"}
    suits_bfloat16 = False  # raw rows give large logits, and it has not been compared on Mr.HiSum


MODEL = VasNetMrHiSum
