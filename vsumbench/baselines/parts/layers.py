"""Parts that several networks share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def check_heads(hidden: int, heads: int, prefix: str = "") -> None:
    """For a validator of settings. `prefix` begins the names of both."""
    if hidden % heads:
        raise ValueError(f"{prefix}hidden ({hidden}) must be a multiple of {prefix}heads ({heads})")


def regressor(size: int, hidden: int, dropout: float, eps: float = 1e-6) -> nn.Sequential:
    """(..., size) -> (..., 1) logits."""
    return nn.Sequential(
        nn.Linear(size, hidden), nn.ReLU(), nn.Dropout(dropout), nn.LayerNorm(hidden, eps), nn.Linear(hidden, 1)
    )


def start_from_xavier(network: nn.Module, norms: bool = False) -> None:
    """Uniform weights with a gain of sqrt 2, and biases of 0.1; with `norms`, the layer norms' biases too."""
    for module in network.modules():
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight, gain=2**0.5)
        if (isinstance(module, nn.Linear) or (norms and isinstance(module, nn.LayerNorm))) and module.bias is not None:
            nn.init.constant_(module.bias, 0.1)


def sinusoids(positions: Tensor, size: int) -> Tensor:
    """(...,) -> (..., size): the encoding of Vaswani et al., the sines first."""
    rates = torch.exp(torch.arange(0, size, 2, device=positions.device) * (-math.log(10_000) / size))
    angles = positions[..., None] * rates
    return torch.cat((angles.sin(), angles.cos()), dim=-1)[..., :size]


def interleaved_sinusoids(rows: int, columns: int, size: int, device: torch.device) -> Tensor:
    """Row p has sin(p / 10000^(2i / size)) in column 2i and the cosine in the next. An odd last column is 0."""
    rates = 10_000 ** (-2 * torch.arange(columns // 2, device=device) / size)
    angles = torch.arange(rows, device=device)[:, None] * rates
    return functional.pad(torch.stack((angles.sin(), angles.cos()), dim=-1).flatten(1), (0, columns % 2))


class SelfAttention(nn.Module):
    """(rows, width) -> (rows, width), without biases. A `scale` of None divides by the root of a head's size."""

    def __init__(self, width: int, hidden: int, heads: int, dropout: float, scale: float | None = None) -> None:
        super().__init__()
        self.heads, self.dropout, self.scale = heads, dropout, scale
        self.query, self.key, self.value = (nn.Linear(width, hidden, bias=False) for _ in range(3))
        self.output = nn.Linear(hidden, width, bias=False)

    def forward(self, rows: Tensor, added_to_logits: Tensor | None = None) -> Tensor:
        query, key, value = (
            layer(rows).unflatten(1, (self.heads, -1)).transpose(0, 1)[None]
            for layer in (self.query, self.key, self.value)
        )
        dropout = self.dropout if self.training else 0
        attended = functional.scaled_dot_product_attention(
            query, key, value, added_to_logits, dropout_p=dropout, scale=self.scale
        )
        return self.output(attended[0].transpose(0, 1).flatten(1))
