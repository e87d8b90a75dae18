"""The progressive summarizer of SSPVS (Li et al. 2022), equations 2 to 6."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from vsumbench.baselines.checkpoint import PRETRAINING, TrainingRecord
from vsumbench.baselines.model import Needs
from vsumbench.baselines.network import Batch
from vsumbench.baselines.parts.bert import BERT_TINY, BertNetwork, BertSettings, worker_memory_gb
from vsumbench.core.errors import spelled


class SspvsSettings(BertSettings):
    batch_size: PositiveInt = 2
    category_tokens: NonNegativeInt = Field(1, le=100)
    description_tokens: NonNegativeInt = Field(15, le=200)
    stages: int = Field(3, ge=1, le=3)
    pretrained: str = ""  # what `vsumbench pretrain` wrote; without it, BERT as published


class Sspvs(BertNetwork):
    Settings = SspvsSettings
    windowed = True
    reads_text = False
    small = {
        "bert": BERT_TINY,
        "inputs": "centred",
        "gain": 8,
        "crop": 128,
        "attention_dropout": 0,
        "train_words": False,
        "epochs": 6,
        "learning_rate": 3e-4,
        "schedule": "linear",
    }

    def __init__(self, settings: Any, width: int, assets: Mapping[str, Any]) -> None:
        super().__init__(settings, width, assets)
        self.heads = nn.ModuleList(nn.Linear(self.encoder.size, 1) for _ in range(settings.stages))

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(text=cls.reads_text, checkpoint=settings.pretrained or None, memory_gb=worker_memory_gb(settings))

    @classmethod
    def objection(cls, settings: Any, base: TrainingRecord) -> str | None:
        if base.model != PRETRAINING:
            call = spelled("pretrain()", "`vsumbench pretrain`")
            return f"is of {base.model}. The setting pretrained takes what {call} wrote"
        if (bert := base.settings["bert"]) != settings.bert:
            same = spelled(f"settings={{'bert': {bert!r}}}", f"--set bert={bert}")
            return f"was pretrained from {bert}, not {settings.bert}. Use the same preset, or {same}"
        return None

    def forward(self, batch: Batch) -> Tensor:
        features = self.encoder.project(batch.features)
        text = self.encoder([example.text for example in batch.examples])[:, :1] if self.reads_text else 0  # (7)
        product = features.new_ones(batch.mask.shape)
        for head in self.heads:
            encoded = self.encoder(frames=features, mask=batch.mask)  # (3)
            scores = head(encoded + features + text).sigmoid()  # (4) and (8)
            features = features * scores + features  # (2)
            product = product * scores.squeeze(-1)  # (5)
        return product


MODEL = Sspvs
