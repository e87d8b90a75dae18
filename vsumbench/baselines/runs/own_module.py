"""A user's own `torch.nn.Module` as a model. It is called on (1, rows, width) features and scores each row."""

import copy
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.runs.code_digest import loaded_digest, packaged_digest
from vsumbench.baselines.settings import TrainingSettings
from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError

_PROBE_ROWS = 64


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
            self._probe()

    def forward(self, batch: Batch) -> Tensor:
        return self._scores(batch.features)

    def _scores(self, features: Tensor) -> Tensor:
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

    def _probe(self) -> Tensor:
        self.eval()
        with torch.no_grad():
            return self._scores(torch.randn(1, _PROBE_ROWS, self.width, device=self.device)).cpu()

    def fingerprint(self) -> str:
        """Of its layers, first weights and scores."""
        return digest(self.module, *self.arrays().values(), self._probe().numpy().round(4))

    def code_digest(self) -> str:
        """Of the code that defines and trains it, its layers' options, and its scores in training mode."""
        layers, of_torch = list(self.module.modules()), vars(nn.Module())
        options = [each for layer in layers for each in vars(layer).items() if each[0] not in of_torch]
        code = loaded_digest([*map(type, layers), *options])
        self.train()
        features, probes = torch.randn(1, _PROBE_ROWS, self.width), []
        for _ in range(2):
            with torch.random.fork_rng(devices=[]):
                probes.append(self._scores(features).detach().numpy().round(4))
        # Scores that draw on a generator other than torch's never repeat, and so tell nothing.
        scores = probes[0] if (probes[0] == probes[1]).all() else None
        return digest(packaged_digest(OwnModule), code, scores)
