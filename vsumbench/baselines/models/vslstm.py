"""vsLSTM (Zhang et al. 2016): a bidirectional LSTM, then an MLP on both directions' states and the row itself."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vsumbench.baselines.data import Example
from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.settings import TrainingSettings

FIRST_WEIGHTS = 0.02  # in size, at most


class VsLstmSettings(TrainingSettings):
    epochs: PositiveInt = 100
    videos_per_epoch: NonNegativeInt = 10  # drawn at random; 0 takes all
    batch_size: PositiveInt = 10
    learning_rate: PositiveFloat = 1e-3
    hidden: PositiveInt = 256  # of each direction, and of the MLP
    directions: Literal["shared", "separate"] = "shared"  # whether one LSTM's weights serve both
    first_state: Literal["mean", "zero"] = "mean"  # learnt from the video's mean row, or 0
    output: Literal["linear", "sigmoid"] = "linear"
    weights: Literal["uniform", "torch"] = "uniform"  # at the start


class VsLstm(Network):
    Settings = VsLstmSettings
    small = {
        "hidden": 32,
        "inputs": "centred",
        "epochs": 6,
        "videos_per_epoch": 0,
        "batch_size": 1,
        "learning_rate": 3e-3,
        "schedule": "linear",
    }

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        hidden = settings.hidden
        self.lstm = nn.LSTM(width, hidden, bidirectional=settings.directions == "separate")
        self.head = nn.Sequential(nn.Linear(2 * hidden + width, hidden), nn.Sigmoid(), nn.Linear(hidden, 1))
        self.first_state = nn.Linear(width, 2 * hidden) if settings.first_state == "mean" else None
        if settings.weights == "uniform":
            for parameter in self.parameters():
                nn.init.uniform_(parameter, -FIRST_WEIGHTS, FIRST_WEIGHTS)

    def epoch_items(self, examples: Sequence[Example]) -> Sequence[Example]:
        if not self.settings.videos_per_epoch:
            return examples
        return [examples[index] for index in torch.randperm(len(examples))[: self.settings.videos_per_epoch].tolist()]

    def states(self, rows: Tensor) -> Tensor:
        """(rows, width) -> (rows, 2 x hidden), the forward direction first."""
        first = None
        if self.first_state:
            state, cell = self.first_state(rows.mean(dim=0)).tanh().view(2, 1, -1).repeat(1, 2, 1)
            first = (state, cell) if self.lstm.bidirectional else (state[None], cell[None])
        if self.lstm.bidirectional:
            return self.lstm(rows, first)[0]
        forward, backward = self.lstm(torch.stack((rows, rows.flip(0)), dim=1), first)[0].unbind(1)
        return torch.cat((forward, backward.flip(0)), dim=1)

    def forward(self, batch: Batch) -> Tensor:
        # One video at a time: the backward direction must not start in padding, and packed batches are slow on a CPU.
        outputs = [self.head(torch.cat((self.states(rows), rows), dim=1))[:, 0] for rows in batch.videos]
        scores = pad_sequence(outputs, batch_first=True)
        return scores.sigmoid() if self.settings.output == "sigmoid" else scores

    def score(self, batch: Batch) -> Tensor:
        return super().score(batch).clamp(0, 1)


MODEL = VsLstm
