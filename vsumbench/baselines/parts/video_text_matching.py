"""The pretraining task of SSPVS (3.2): does this text belong to this video?"""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.data import Example
from vsumbench.baselines.model import FoldJob, History, Needs
from vsumbench.baselines.network import Batch
from vsumbench.baselines.parts.bert import BERT_TINY, POSITIONS, BertNetwork, BertSettings, worker_memory_gb
from vsumbench.core.errors import InputError
from vsumbench.core.text import Text

HELD_OUT_NEGATIVES = 3


class MatchingSettings(BertSettings):
    epochs: PositiveInt = 300
    epoch: Literal["last"] = "last"  # the held-out videos give the reported accuracy, so they choose nothing
    validation_share: float = Field(0.1, gt=0, lt=1)
    batch_size: PositiveInt = 4
    crop: int = Field(256, ge=1, le=POSITIONS)


class Matching(BertNetwork):
    Settings = MatchingSettings
    small = {
        "bert": BERT_TINY,
        "gain": 8,
        "crop": 16,
        "description_tokens": 15,
        "dropout": 0,
        "attention_dropout": 0,
        "train_words": False,
        "epochs": 60,
        "learning_rate": 3e-4,
        "schedule": "linear",
    }

    def __init__(self, settings: Any, width: int, assets: Mapping[str, Any]) -> None:
        super().__init__(settings, width, assets)
        size = self.encoder.size
        self.head = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1))
        self._texts: list[Text] = []

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(labels=False, text=True, scores=False, held_out=True, memory_gb=worker_memory_gb(settings))

    def fit(self, job: FoldJob) -> History:
        self._texts = self._distinct(job.train)
        if len(self._texts) < 2:
            raise InputError("The training videos all have the same text, so no pair can be a wrong one.")
        return super().fit(job)

    def _distinct(self, examples: Sequence[Example]) -> list[Text]:
        """As the encoder reads them: a text that differs only past the limits would be a false negative."""
        return list({self.encoder.tokens(example.text): example.text for example in examples}.values())

    def _others(self, text: Text, texts: Sequence[Text]) -> list[Text]:
        own = self.encoder.tokens(text)
        return [other for other in texts if self.encoder.tokens(other) != own]

    def logits(self, texts: Sequence[Text], features: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.encoder(texts, self.encoder.project(features), mask)[:, 0]).squeeze(-1)

    def wrong_texts(self, examples: Sequence[Example]) -> list[Text]:
        """The next video's text where that differs, so that a text too is as often wrong as right; else any other."""
        texts = []
        for example, following in zip(examples, [*examples[1:], examples[0]], strict=True):
            choices = self._others(example.text, [following.text]) or self._others(example.text, self._texts)
            texts.append(choices[int(torch.randint(len(choices), ()))])
        return texts

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        texts = [example.text for example in batch.examples] + self.wrong_texts(batch.examples)
        logits = self.logits(texts, batch.features.repeat(2, 1, 1), batch.mask.repeat(2, 1))
        matches = (torch.arange(len(texts), device=self.device) < len(batch.examples)).float()
        accuracy = ((logits > 0) == (matches > 0)).float().mean()
        return {"loss": functional.binary_cross_entropy_with_logits(logits, matches), "accuracy": accuracy}  # (1)

    @torch.no_grad()
    def validate(self, examples: Sequence[Example]) -> float:
        """Accuracy on the middle of each video, with right and wrong pairs weighing the same: chance is 0.5."""
        self.eval()
        held_out, accuracies = self._distinct(examples), []
        for index, example in enumerate(examples):
            # Held-out texts, or a model could pass by rejecting every text that it was trained on.
            others = self._others(example.text, held_out) or self._others(example.text, self._texts)
            wrong = [others[(index + shift) % len(others)] for shift in range(min(HELD_OUT_NEGATIVES, len(others)))]
            video = self.batch([example])
            first = max(0, (video.mask.shape[1] - self.settings.crop) // 2)
            span, copies = slice(first, first + self.settings.crop), 1 + len(wrong)
            features, mask = video.features[:, span].expand(copies, -1, -1), video.mask[:, span].expand(copies, -1)
            accepted = (self.logits([example.text, *wrong], features, mask) > 0).float()
            accuracies.append((accepted[0] + 1 - accepted[1:].mean()).item() / 2)
        return fmean(accuracies)
