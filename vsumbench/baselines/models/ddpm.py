"""Summarization by denoising diffusion (Shang et al. 2025), started from DR-DSN's scores. Steps count from 1."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.checkpoint import CheckpointFile, TrainingRecord
from vsumbench.baselines.data import Example
from vsumbench.baselines.model import FoldJob, History, Needs, derived_seed
from vsumbench.baselines.models.dr_dsn import DrDsn, DrDsnSettings
from vsumbench.baselines.models.transformer import AttentionSettings
from vsumbench.baselines.network import Batch, Network, sent
from vsumbench.baselines.parts.layers import sinusoids
from vsumbench.baselines.settings import resolve_settings
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import InputError
from vsumbench.formats.run_folder import CHECKPOINTS, WEIGHTS_SUFFIX

SCHEDULE_STEPS = 1000
# Index 0 stands for no noise. Fewer steps are the first ones of this schedule, not a steeper schedule.
BETAS = np.concatenate(([0], np.linspace(1e-4, 0.02, SCHEDULE_STEPS)))
ALPHA_BARS = np.cumprod(1 - BETAS)


def add_noise(clean: Tensor, steps: Tensor, noise: Tensor) -> Tensor:
    """Equation 5, for (samples, rows) scores and (samples,) steps."""
    kept = sent(ALPHA_BARS, clean.device)[steps, None]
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
        hidden = settings.hidden
        self.hidden, self.heads = hidden, settings.heads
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


DR_DSN, NOISE = "dr-dsn", "noise"


class DdpmSettings(AttentionSettings):
    epochs: PositiveInt = 100
    batch_size: int = Field(1, ge=1, le=1)
    crop: PositiveInt = 2048
    learning_rate: PositiveFloat = 2e-4
    warmup_epochs: NonNegativeInt = 10
    weight_decay: NonNegativeFloat = 0.01
    decay: Literal["l2", "decoupled"] = "l2"  # added to the gradient, or taken from the weights as in AdamW
    hidden: PositiveInt = 256
    layers: PositiveInt = 2
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 1024
    annotators_per_step: PositiveInt = 1
    steps: int = Field(200, ge=0, le=SCHEDULE_STEPS)  # 0 is the paper's "w/o DDPM"
    start: str = Field(DR_DSN, min_length=1)  # noise ("w/o unsup"), or the path of predictions or of a dr-dsn run
    start_preset: Literal["paper", "small"] = "paper"  # of the DR-DSN that is trained here
    samples: PositiveInt = 1  # averaged
    # Between the rows of a sample. The paper's is independent, which ranks frames at about chance.
    sampling_noise: Literal["independent", "shared", "none"] = "none"

    @model_validator(mode="before")
    @classmethod
    def _noise_takes_every_step(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"steps": SCHEDULE_STEPS} | values if values.get("start") == NOISE else values

    @model_validator(mode="after")
    def _noise_needs_steps(self) -> Self:
        if self.start == NOISE and not self.steps:
            raise ValueError("start=noise needs steps above 0")
        return self


class Ddpm(Network):
    Settings = DdpmSettings
    windowed = True
    small = {
        "hidden": 32,
        "layers": 1,
        "heads": 2,
        "feed_forward": 64,
        "inputs": "centred",
        "crop": 128,
        "dropout": 0.5,
        "annotators_per_step": 4,
        "epochs": 6,
        "warmup_epochs": 1,
        "learning_rate": 3e-3,
        "schedule": "linear",
        "weight_decay": 0,
        "start_preset": "small",
        "samples": 4,
        "sampling_noise": "shared",
    }

    def __init__(self, settings: Any, width: int, start: DrDsnSettings | None = None) -> None:
        super().__init__(settings, width)
        # Made first, so that its weights are those that `run dr-dsn` draws with this seed.
        self.starter = DrDsn(start, width) if start else None
        self.predictor = NoisePredictor(settings, width)
        self.sampling_seed = nn.Parameter(torch.randint(2**62, ()), requires_grad=False)

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        if settings.start in (DR_DSN, NOISE):
            return Needs()
        path = Path(settings.start)
        trained = next(path.glob(f"{CHECKPOINTS}/*{WEIGHTS_SUFFIX}"), None)
        if path.suffix == WEIGHTS_SUFFIX or (
            trained and CheckpointFile.read(trained, weights=False).record.model == DR_DSN
        ):
            return Needs(checkpoint=settings.start)
        return Needs(start_scores=settings.start)

    @classmethod
    def objection(cls, settings: Any, base: TrainingRecord) -> str | None:
        return None if base.model == DR_DSN else f"is of {base.model}, not dr-dsn. Give its predictions as the start"

    @classmethod
    def create(cls, settings: Any, width: int, base: CheckpointFile | None) -> Self:
        if base:
            model = cls.restore(settings, width, {"start": base.record.settings})
            model.get_submodule("starter").load_state_dict({k: torch.from_numpy(v) for k, v in base.weights.items()})
            return model
        own = resolve_settings(DrDsnSettings, DrDsn.small, settings.start_preset, None)
        return cls(settings, width, own if settings.start == DR_DSN else None)

    @classmethod
    def restore(cls, settings: Any, width: int, assets: Mapping[str, Any]) -> Self:
        return cls(settings, width, DrDsnSettings(**assets["start"]) if assets else None)

    def assets(self) -> dict[str, Any]:
        return {"start": self.starter.settings.model_dump()} if self.starter else {}

    def fit(self, job: FoldJob) -> History:
        self.to(job.device)
        if self.starter and self.settings.start == DR_DSN:
            videos = tuple(replace(e, labels=None) for e in sorted([*job.train, *job.validation], key=lambda e: e.key))
            progress = job.progress_file.with_suffix(f".start{WEIGHTS_SUFFIX}") if job.progress_file else None
            first = replace(job, train=videos, validation=(), title=f"{job.title}, DR-DSN", progress_file=progress)
            # The diffusion takes far longer, so its pace says how long the run will take.
            self.starter.fit(replace(first, rounds=0) if self.settings.steps else first)
        return super().fit(job) if self.settings.steps else History()

    def make_optimizer(self, kind: Any = torch.optim.Adam) -> torch.optim.Optimizer:
        return super().make_optimizer(torch.optim.AdamW if self.settings.decay == "decoupled" else kind)

    def epoch_items(self, examples: Sequence[Example]) -> Sequence[Example]:
        """Every annotator's own scores, once."""
        size, items = self.settings.annotators_per_step, []
        for example in examples:
            rows = example.known_labels.annotations
            for first in range(0, len(rows), size):
                items.append(example.with_labels(annotations=rows[first : first + size]))
        return items

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        clean = 2 * sent(batch.examples[0].known_labels.annotations[:, batch.spans[0]], self.device) - 1
        steps = torch.randint(1, self.settings.steps + 1, (len(clean),), device=self.device)
        noise = torch.randn_like(clean)
        epsilon = self.predictor(batch.features[0])
        return {"loss": functional.mse_loss(epsilon(add_noise(clean, steps, noise), steps), noise)}

    def predict(self, example: Example) -> Floats:
        if self.starter:
            example = replace(example, start=self.starter.predict(example))
        elif example.start is None and self.settings.start != NOISE:
            raise InputError(
                "This ddpm was started from a predictions file, so it scores only that file's videos. For new videos, "
                "train it with start=dr-dsn."
            )
        if not self.settings.steps and example.start is not None:
            return example.start
        # A video's noise depends on it alone, so a checkpoint repeats its run's scores in any order.
        self._video_seed = derived_seed(int(self.sampling_seed), example.features, 0)
        return super().predict(example)

    def score(self, batch: Batch) -> Tensor:
        settings, example, span = self.settings, batch.examples[0], batch.spans[0]
        shared = settings.sampling_noise != "independent"
        random = torch.Generator().manual_seed(self._video_seed + (0 if shared else span.start))

        def draw() -> Tensor:
            rows = batch.mask.shape[1]
            if settings.sampling_noise == "none":
                return torch.zeros(settings.samples, rows, device=self.device)
            noise = torch.randn(settings.samples, 1 if shared else rows, generator=random)
            return noise.to(self.device).expand(-1, rows)

        if example.start is None:
            noisy = draw()
        else:
            noisy = (2 * torch.tensor(example.start[span]).to(self.device) - 1).expand(settings.samples, -1)
        epsilon = self.predictor(batch.features[0])
        steps = torch.arange(settings.steps + 1, device=self.device)
        for step in range(settings.steps, 0, -1):
            noisy = denoise_step(noisy, step, epsilon(noisy, steps[step, None]), draw())
        return ((noisy.mean(dim=0) + 1) / 2).clamp(0, 1)


MODEL = Ddpm
