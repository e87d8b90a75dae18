"""The diffusion process and the noise predictor of the DDPM paper (Shang et al. 2025). Steps count from 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.network import sinusoids

SCHEDULE_STEPS = 1000
# Index 0 stands for no noise. Fewer steps are the first ones of this schedule, not a steeper schedule.
BETAS = np.concatenate(([0], np.linspace(1e-4, 0.02, SCHEDULE_STEPS)))
ALPHA_BARS = np.cumprod(1 - BETAS)


def add_noise(clean: Tensor, steps: Tensor, noise: Tensor) -> Tensor:
    """Equation 5, for (samples, rows) scores and (samples,) steps."""
    kept = torch.tensor(ALPHA_BARS, dtype=clean.dtype).to(clean.device)[steps, None]
    return kept.sqrt() * clean + (1 - kept).sqrt() * noise


def denoise_step(noisy: Tensor, step: int, predicted: Tensor, noise: Tensor) -> Tensor:
    """Equation 8. At step 1, sigma is 0."""
    beta, kept, kept_before = float(BETAS[step]), float(ALPHA_BARS[step]), float(ALPHA_BARS[step - 1])
    sigma = ((1 - kept_before) / (1 - kept) * beta) ** 0.5
    return (noisy - beta / (1 - kept) ** 0.5 * predicted) / (1 - beta) ** 0.5 + sigma * noise


class _Layer(nn.Module):
    """Scores attend to features, then pass a feed-forward network. They do not attend to each other."""

    def __init__(self, hidden: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, hidden))
        self.key, self.value, self.output = (nn.Linear(hidden, hidden) for _ in range(3))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(hidden), nn.Linear(hidden, feed_forward), nn.ReLU(), nn.Linear(feed_forward, hidden)
        )

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(-1, (self.heads, -1)).transpose(-3, -2)

    def guide(self, frames: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return self._by_head(self.key(frames + positions)), self._by_head(self.value(frames))

    def forward(self, hidden: Tensor, positions: Tensor, guide: tuple[Tensor, Tensor], bias: Tensor) -> Tensor:
        keys, values = (part.expand(len(hidden), -1, -1, -1) for part in guide)
        attended = functional.scaled_dot_product_attention(
            self._by_head(self.query(hidden + positions)), keys, values, bias
        )
        hidden = hidden + self.output(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed_forward(hidden)


class NoisePredictor(nn.Module):
    def __init__(self, settings: Any, width: int) -> None:
        super().__init__()
        self.hidden, self.heads = hidden, _ = settings.hidden, settings.heads
        self.frames = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(width, hidden))
        self.scores = nn.Linear(1, hidden)
        self.step = nn.Sequential(nn.Linear(hidden, hidden), nn.SiLU(), nn.Linear(hidden, hidden))
        self.layers = nn.ModuleList(
            _Layer(hidden, settings.heads, settings.feed_forward) for _ in range(settings.layers)
        )
        self.head = nn.Linear(hidden, 1)

    def forward(self, features: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        """One video's (rows, width) features -> epsilon(x_t, t), which reuses their keys and values at each step."""
        rows = torch.arange(len(features), device=features.device)
        frames, positions = self.frames(features * features.shape[1] ** 0.5), sinusoids(rows, self.hidden)
        layers: list[Any] = list(self.layers)
        guides = [layer.guide(frames, positions) for layer in layers]
        # A penalty on distance lets a query find its own frame from the first step on: the first head stays
        # there, and each further one looks four times as far.
        slopes = 2 / 4.0 ** torch.arange(self.heads, device=features.device)
        bias = -slopes[None, :, None, None] * (rows[:, None] - rows).abs()

        def epsilon(noisy: Tensor, steps: Tensor) -> Tensor:
            hidden = self.scores(noisy[..., None]) + self.step(sinusoids(steps, self.hidden))[:, None]
            for layer, guide in zip(layers, guides, strict=True):
                hidden = layer(hidden, positions, guide, bias)
            return self.head(hidden).squeeze(-1)

        return epsilon
