"""The classifier: a Transformer encoder over a video's rows and a learnable class token."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.data import Example
from vsumbench.baselines.model import FoldJob, History
from vsumbench.baselines.models.transformer import AttentionSettings
from vsumbench.baselines.network import Batch, Network
from vsumbench.core.arrays import Floats
from vsumbench.core.video import MAX_FRAMES


class ClassifierSettings(AttentionSettings):
    hidden: PositiveInt = 128
    layers: PositiveInt = 3
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 2048
    inputs: Literal["unit", "raw"] = "unit"  # centring within a video would remove what tells the classes apart
    crop: PositiveInt = MAX_FRAMES  # it learns from full videos
    epochs: PositiveInt = 10
    learning_rate: PositiveFloat = 3e-4
    warmup_epochs: NonNegativeInt = 1
    schedule: Literal["constant", "linear"] = "linear"
    clip_norm: NonNegativeFloat = 1


class ClassifierNetwork(Network):
    """Rows carry no position, so a summary is judged by what it shows and not by where its cuts fall."""

    Settings = ClassifierSettings
    small: ClassVar = {"hidden": 32, "feed_forward": 64, "learning_rate": 2e-3}
    centre: Tensor
    spread: Tensor

    def __init__(self, settings: ClassifierSettings, width: int, classes: list[str]) -> None:
        super().__init__(settings, width)
        self.classes = classes
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(1))
        self.project = nn.Linear(width, settings.hidden)
        self.token = nn.Parameter(0.02 * torch.randn(1, 1, settings.hidden))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                settings.hidden, settings.heads, settings.feed_forward, settings.dropout, norm_first=True
            )
            for _ in range(settings.layers)
        )
        for layer in self.modules():
            if isinstance(layer, nn.TransformerEncoderLayer):
                # Only sub-layers' outputs are dropped; these two masks would cost more than the rest of a step.
                layer.self_attn.dropout = layer.dropout.p = 0
        self.head = nn.Sequential(nn.LayerNorm(settings.hidden), nn.Linear(settings.hidden, len(classes)))

    @classmethod
    def restore(cls, settings: Any, width: int, assets: Mapping[str, Any]) -> Self:
        return cls(settings, width, assets["classes"])

    def assets(self) -> dict[str, Any]:
        return {"classes": self.classes}

    def _target(self, example: Example) -> int:
        return self.classes.index(str(example.class_name))

    def forward(self, batch: Batch) -> Tensor:
        """(videos, classes) logits"""
        rows = self.project((batch.features - self.centre) / self.spread).transpose(0, 1)
        hidden = torch.cat((self.token.expand(-1, rows.shape[1], -1), rows))
        padding = functional.pad(~batch.mask, (1, 0))
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=padding)
        return self.head(hidden[0])

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        wanted = torch.tensor([self._target(example) for example in batch.examples], device=self.device)
        return {"loss": functional.cross_entropy(self(batch), wanted)}

    def predict(self, example: Example) -> Floats:
        """(classes,) probabilities"""
        self.eval()
        with torch.no_grad():
            return self(self.batch([example]))[0].softmax(dim=0).cpu().numpy()

    def validate(self, examples: Sequence[Example]) -> float:
        """The mean probability of the true class: accuracy on a few videos ties between most epochs."""
        return fmean(float(self.predict(example)[self._target(example)]) for example in examples)

    def fit(self, job: FoldJob) -> History:
        moments = [(rows.mean(axis=0), np.square(rows).mean(axis=0)) for rows in map(self.inputs, job.train)]
        mean, square = np.array(moments, np.float64).mean(axis=0)
        self.centre.copy_(torch.from_numpy(mean))
        self.spread.fill_(max(float(np.mean(square - mean**2)), 1e-12) ** 0.5)
        return super().fit(job)
