"""H-RNN (Zhao, Li and Lu 2017): an LSTM within sub-shots of fixed length, and a bidirectional one across them."""

from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.settings import TrainingSettings


class HRnnSettings(TrainingSettings):
    learning_rate: PositiveFloat = 1e-3
    hidden: PositiveInt = 128
    sub_shot: PositiveInt = 8  # rows


class HRnn(Network):
    Settings = HRnnSettings
    small = {"hidden": 32, "sub_shot": 4, "inputs": "centred", "epochs": 6, "learning_rate": 3e-3, "schedule": "linear"}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.within = nn.LSTM(width, settings.hidden, batch_first=True)
        self.across = nn.LSTM(settings.hidden, settings.hidden, bidirectional=True)
        self.head = nn.Linear(3 * settings.hidden, 1)

    def forward(self, batch: Batch) -> Tensor:
        videos = zip(batch.features, batch.lengths.tolist(), strict=True)
        return pad_sequence([self._one_video(video[:rows]) for video, rows in videos], batch_first=True)

    def _one_video(self, features: Tensor) -> Tensor:
        """(rows, width) -> (rows,): each row has its sub-shot's score."""
        rows = len(features)
        size = min(self.settings.sub_shot, rows)
        sub_shots = functional.pad(features, (0, 0, 0, -rows % size)).unflatten(0, (-1, size))
        states = self.within(sub_shots)[0].flatten(0, 1)
        # The state at each sub-shot's last real row: the final one may be shorter.
        encoded = states[torch.arange(size - 1, len(states), size, device=self.device).clamp(max=rows - 1)]
        scores = self.head(torch.cat((self.across(encoded)[0], encoded), dim=-1)).squeeze(-1).sigmoid()
        return scores.repeat_interleave(size)[:rows]


MODEL = HRnn
