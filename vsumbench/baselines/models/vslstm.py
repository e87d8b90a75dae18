"""vsLSTM (Zhang et al. 2016): a bidirectional LSTM, then an MLP on both directions' states and the row itself."""

from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.settings import TrainingSettings


class VsLstmSettings(TrainingSettings):
    learning_rate: PositiveFloat = 1e-3
    hidden: PositiveInt = 256  # of each direction, and of the MLP


class VsLstm(Network):
    Settings = VsLstmSettings
    small = {"hidden": 32, "inputs": "centred", "epochs": 6, "learning_rate": 3e-3, "schedule": "linear"}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.lstm = nn.LSTM(width, settings.hidden, bidirectional=True)
        self.head = nn.Sequential(
            nn.Linear(2 * settings.hidden + width, settings.hidden), nn.Sigmoid(), nn.Linear(settings.hidden, 1)
        )

    def forward(self, batch: Batch) -> Tensor:
        # One video at a time: the backward direction must not start in padding, and packed batches are slow on a CPU.
        states = [self.lstm(video[:rows])[0] for video, rows in zip(batch.features, batch.lengths, strict=True)]
        both = torch.cat((pad_sequence(states, batch_first=True), batch.features), dim=-1)
        return self.head(both).squeeze(-1).sigmoid()


MODEL = VsLstm
