"""VASNet (Fajtl et al. 2018): one self-attention layer with a residual and a layer norm, then a two-layer regressor."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.settings import TrainingSettings


class VasNetSettings(TrainingSettings):
    epochs: PositiveInt = 200
    learning_rate: PositiveFloat = 5e-5
    weight_decay: NonNegativeFloat = 1e-5
    hidden: PositiveInt = 1024  # of queries, keys, values and the regressor
    scale: PositiveFloat = 0.06  # of the attention's dot products
    dropout: float = Field(0.5, ge=0, lt=1)


class VasNet(Network):
    Settings = VasNetSettings
    small = {"hidden": 32, "inputs": "centred", "epochs": 10, "learning_rate": 1e-3, "schedule": "linear"}

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.query, self.key, self.value = (nn.Linear(width, settings.hidden, bias=False) for _ in range(3))
        self.output = nn.Linear(settings.hidden, width, bias=False)
        self.norm = nn.Sequential(nn.Dropout(settings.dropout), nn.LayerNorm(width))
        self.regressor = nn.Sequential(
            nn.Linear(width, settings.hidden),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.LayerNorm(settings.hidden),
            nn.Linear(settings.hidden, 1),
        )

    def forward(self, batch: Batch) -> Tensor:
        rows = batch.features[:, None]  # one head; in this shape torch never builds the rows x rows matrix to predict
        attended = functional.scaled_dot_product_attention(
            self.query(rows),
            self.key(rows),
            self.value(rows),
            attn_mask=batch.mask[:, None, None],
            dropout_p=self.settings.dropout * self.training,
            scale=self.settings.scale,
        )
        return self.regressor(self.norm(self.output(attended[:, 0]) + batch.features)).squeeze(-1).sigmoid()


MODEL = VasNet
