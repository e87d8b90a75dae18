"""Parts that several networks share."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Attention = Literal["usual", "transposed"]  # a row gathers the others' values, or spreads its own over them
QUERIES_AT_ONCE = 1024


def check_heads(hidden: int, heads: int, prefix: str = "") -> None:
    """For a validator of settings. `prefix` begins the names of both."""
    if hidden % heads:
        raise ValueError(f"{prefix}hidden ({hidden}) must be a multiple of {prefix}heads ({heads})")


def dropped(values: Tensor, share: float) -> Tensor:
    """Dropout. On a CPU torch draws a number for each value; cutting each draw into four is four times as fast."""
    if not share or values.device.type != "cpu":
        return functional.dropout(values, share)
    draws = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.int16)[: values.numel()].view(values.shape) >= int(share * 2**16) - 2**15
    return values * kept.view(torch.uint8).to(values.dtype).div_(1 - share)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropped(input, self.p) if self.training else input


def regressor(size: int, hidden: int, dropout: float, norm: nn.Module | None = None) -> nn.Sequential:
    """(..., size) -> (..., 1) logits."""
    norm = norm or nn.LayerNorm(hidden, 1e-6)
    return nn.Sequential(nn.Linear(size, hidden), nn.ReLU(), Dropout(dropout), norm, nn.Linear(hidden, 1))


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


def attend(
    query: Tensor, key: Tensor, value: Tensor, added: Tensor | None, scale: float, dropout: float, kind: Attention
) -> Tensor:
    """Three (heads, rows, size) -> (heads, rows, size). `added` is (rows, rows), and is added to the logits."""
    # Torch has no fused kernel for dropout on a CPU, and the one that it falls back on works in float32.
    if kind == "usual" and not (dropout and query.device.type == "cpu"):
        return functional.scaled_dot_product_attention(
            query[None], key[None], value[None], added, dropout_p=dropout, scale=scale
        )[0]
    parts = []
    for first in range(0, query.shape[1], QUERIES_AT_ONCE):
        rows = slice(first, first + QUERIES_AT_ONCE)
        logits = (query[:, rows] * scale) @ key.mT
        if added is not None:
            logits += added[rows]
        weights = dropped(logits.softmax(dim=-1), dropout)
        parts.append(weights @ value if kind == "usual" else weights.mT @ value[:, rows])
        if kind == "transposed":
            parts = [sum(parts[1:], parts[0])]
    return torch.cat(parts, dim=1)


class SelfAttention(nn.Module):
    """Attention within each of several sequences, without biases. A `scale` of None is 1 / sqrt(a head's size)."""

    def __init__(
        self, width: int, hidden: int, heads: int, dropout: float, scale: float | None = None, kind: Attention = "usual"
    ) -> None:
        super().__init__()
        self.heads, self.dropout, self.scale, self.kind = heads, dropout, scale or (hidden / heads) ** -0.5, kind
        self.query, self.key, self.value = (nn.Linear(width, hidden, bias=False) for _ in range(3))
        self.output = nn.Linear(hidden, width, bias=False)

    def forward(self, rows: Tensor, lengths: Sequence[int], added: Sequence[Tensor] | None = None) -> Tensor:
        """(rows, width) of sequences that lie end to end -> the same shape. `added` goes to each one's logits."""
        queries, keys, values = (
            layer(rows).unflatten(1, (self.heads, -1)).split(list(lengths))
            for layer in (self.query, self.key, self.value)
        )
        dropout, attended = self.dropout if self.training else 0, []
        for index in range(len(lengths)):
            query, key, value = (each[index].transpose(0, 1) for each in (queries, keys, values))
            by_head = attend(query, key, value, added[index] if added else None, self.scale, dropout, self.kind)
            attended.append(by_head.transpose(0, 1))
        return self.output(torch.cat(attended).flatten(1))
