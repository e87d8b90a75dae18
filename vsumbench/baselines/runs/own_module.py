"""A user's own `torch.nn.Module` as a model. It is called on (1, rows, width) features and scores each row."""

import copy
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.settings import TrainingSettings
from vsumbench.core.errors import InputError

_LAZY_ROWS = 64


class OwnSettings(TrainingSettings):
    batch_size: int = Field(1, ge=1, le=1)  # so the module never meets padding
    output: Literal["scores", "logits"] = "scores"


class OwnModule(Network):
    Settings = OwnSettings
    small = {"epochs": 10, "learning_rate": 1e-3}

    def __init__(self, settings: Any, width: int, source: Any) -> None:
        """`source` is a module, which is copied, or a function from the feature width to a new one."""
        super().__init__(settings, width)
        self.module = copy.deepcopy(source) if isinstance(source, nn.Module) else source(width)
        if not isinstance(self.module, nn.Module) or not any(p.requires_grad for p in self.module.parameters()):
            raise InputError(f"The model must be a torch.nn.Module with parameters to train; found {self.module!r}.")
        if any(map(nn.parameter.is_lazy, self.module.parameters())):
            with torch.no_grad():  # lazy layers get their weights at the first call
                self.module.eval()(torch.zeros(1, _LAZY_ROWS, width, device=self.device))

    def forward(self, batch: Batch) -> Tensor:
        features = batch.features
        output, rows = self.module(features), features.shape[1]
        if not isinstance(output, Tensor) or output.shape not in ((rows,), (1, rows), (rows, 1), (1, rows, 1)):
            found = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise InputError(
                f"For features of shape {tuple(features.shape)} the module gave {found}, not a score for each row."
            )
        if self.settings.output == "logits":
            output = output.sigmoid()
        elif output.min() < 0 or output.max() > 1:
            raise InputError(
                f"The module gave scores from {output.min():.3g} to {output.max():.3g}, outside 0 to 1. End it with a "
                "sigmoid, or pass settings={'output': 'logits'}."
            )
        return output.reshape(1, rows)
