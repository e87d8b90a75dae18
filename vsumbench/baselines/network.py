"""The base of every torch model. Most define only `Settings`, `small`, `__init__` and `forward`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vsumbench.baselines.data import Example, scaled
from vsumbench.baselines.trainer import Trainable
from vsumbench.core.arrays import Array, Floats
from vsumbench.metrics.rank import kendall_tau


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (videos, rows, width), padded with zeros at the end
    mask: Tensor  # (videos, rows), True on real rows
    examples: Sequence[Example]
    spans: Sequence[slice]  # the rows of each video that are here

    @property
    def target(self) -> Tensor:
        """(videos, rows)"""
        rows = [e.known_labels.target[span] for e, span in zip(self.examples, self.spans, strict=True)]
        return _padded(rows).to(self.features.device)

    @property
    def lengths(self) -> Tensor:
        """(videos,), on the CPU as `pack_padded_sequence` wants them."""
        return self.mask.sum(dim=1).cpu()


def _padded(arrays: Sequence[Array]) -> Tensor:
    return pad_sequence([torch.tensor(array, dtype=torch.float32) for array in arrays], batch_first=True)


def video_means(values: Tensor, mask: Tensor) -> Tensor:
    """(videos, rows) -> (videos,), without the padding."""
    return values.masked_fill(~mask, 0).sum(dim=1) / mask.sum(dim=1)


def sinusoids(positions: Tensor, size: int) -> Tensor:
    """(...,) -> (..., size): the encoding of Vaswani et al., the sines first."""
    rates = torch.exp(torch.arange(0, size, 2, device=positions.device) * (-math.log(10_000) / size))
    angles = positions[..., None] * rates
    return torch.cat((angles.sin(), angles.cos()), dim=-1)[..., :size]


def windows(rows: int, size: int) -> list[tuple[slice, slice]]:
    """Windows that overlap by a quarter or more, each with the part of it whose rows lie nearest to its middle."""
    if rows <= size:
        return [(slice(0, rows), slice(0, rows))]
    count = 1 + math.ceil((rows - size) / max(1, size * 3 // 4))
    firsts = [index * (rows - size) // (count - 1) for index in range(count)]
    cuts = [0, *((before + size + after) // 2 for before, after in pairwise(firsts)), rows]
    return [
        (slice(first, first + size), slice(begin - first, end - first))
        for first, (begin, end) in zip(firsts, pairwise(cuts), strict=True)
    ]


class Network(Trainable):
    windowed: ClassVar[bool] = False  # whether a long video is scored in windows as long as the training crops

    def forward(self, batch: Batch) -> Tensor:
        """(videos, rows) scores from 0 to 1. Padding must not change the scores of real rows."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        """`loss` is minimised; it and any other entry go into the curve. The default is the mean squared error."""
        return {"loss": video_means((self(batch) - batch.target) ** 2, batch.mask).mean()}

    def step_terms(self, examples: Sequence[Example]) -> Mapping[str, Tensor]:
        return self.loss(self.batch(examples, self.settings.crop))

    def validate(self, examples: Sequence[Example]) -> float:
        """Higher is better. The default is Kendall's tau as the dataset is scored, over rows."""
        return fmean(kendall_tau(self.predict(example), example.known_labels.ranked) for example in examples)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def inputs(self, example: Example) -> Floats:
        return scaled(example.features, self.settings.inputs)

    def batch(self, examples: Sequence[Example], crop: int | None = None) -> Batch:
        videos = [self.inputs(example) for example in examples]
        spans = []
        for video in videos:
            rows = min(len(video), crop or len(video))
            first = int(torch.randint(len(video) - rows + 1, ())) if rows < len(video) else 0
            spans.append(slice(first, first + rows))
        features = _padded([video[span] for video, span in zip(videos, spans, strict=True)])
        mask = torch.arange(features.shape[1]) < torch.tensor([span.stop - span.start for span in spans])[:, None]
        return Batch(features.to(self.device), mask.to(self.device), examples, spans)

    def score(self, batch: Batch) -> Tensor:
        """(rows,) for a batch of one video or window."""
        return self(batch)[0]

    def predict(self, example: Example) -> Floats:
        self.eval()
        video, parts = self.batch([example]), []
        rows = video.mask.shape[1]
        with torch.no_grad():
            for span, kept in windows(rows, self.settings.crop if self.windowed else rows):
                parts.append(self.score(Batch(video.features[:, span], video.mask[:, span], [example], [span]))[kept])
        return torch.cat(parts).float().cpu().numpy()
