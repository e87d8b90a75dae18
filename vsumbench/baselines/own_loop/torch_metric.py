"""`evaluate` as a `torchmetrics.Metric`."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.own_loop.batches import unpad
from vsumbench.core.arrays import Floats
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, require_extra
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.request import ScoringOptions
from vsumbench.store.library import as_dataset

require_extra("baselines", "torch", "torchmetrics")

import torch  # noqa: E402
import torchmetrics  # noqa: E402
from torchmetrics.utilities import dim_zero_cat  # noqa: E402

# Another batch's padding, or another device, changes a video's scores by no more than this share of their range.
_TOLERANCE = 1e-2


class TorchMetric(torchmetrics.Metric):
    """A `torchmetrics.Metric` that gives the same values as `evaluate`.

    It gathers padded batches, also across processes. A video that a sampler repeats counts once.

    Args:
        dataset: A dataset or its name.
        features: The feature set that the model reads. The scores then have its rows.
        **options: Options of `evaluate`, such as `protocol` and `metrics`.

    Example:
        ```python
        import torch

        steps = vb.load("demo")["video_1"].n_steps
        metric = vb.TorchMetric("demo")
        metric.update(["video_1"], torch.rand(1, steps), torch.tensor([steps]))
        print(metric.compute()["kendall"])
        ```
    """

    full_state_update = False
    is_differentiable = False
    scores: list[torch.Tensor]
    videos: list[torch.Tensor]
    rounding: torch.Tensor

    def __init__(
        self, dataset: Dataset | str, *, features: FeatureNames = None, **options: Unpack[ScoringOptions]
    ) -> None:
        super().__init__()
        check_options(options, ScoringOptions, "TorchMetric")
        self._dataset, self._options = as_dataset(dataset), options
        self._numbers = {id: number for number, id in enumerate(self._dataset.ids)}
        if features:
            self._options.setdefault("time_base", FeatureSets.of(self._dataset, features).first.time_base)
        self.add_state("scores", [], dist_reduce_fx="cat")
        self.add_state("videos", [], dist_reduce_fx="cat")  # (videos, 2): each one's number and length
        self.add_state("rounding", torch.tensor(0.0), dist_reduce_fx="max")  # of the scores' type, such as bfloat16

    def update(self, videos: Sequence[str | int], scores: torch.Tensor, lengths: torch.Tensor) -> None:
        """Add a batch.

        Args:
            videos: The videos' ids or keys.
            scores: Padded scores of shape (videos, rows).
            lengths: Each video's number of real rows.
        """
        if torch.is_tensor(scores) and scores.is_floating_point():
            self.rounding = self.rounding.clamp(min=4 * torch.finfo(scores.dtype).eps)
        for video, values in unpad(videos, scores, lengths).items():
            number = self._numbers[self._dataset.catalog.resolve(video)]
            self.scores.append(torch.tensor(values, dtype=self._precision, device=self.device))
            self.videos.append(torch.tensor([[number, len(values)]], device=self.device))

    def compute(self) -> dict[str, torch.Tensor]:
        """Each metric's value over the videos that were added since `reset`."""
        if not sum(map(len, self.videos)):
            raise InputError("The metric has no scores yet. Call update first.")
        numbers, lengths = dim_zero_cat(self.videos).T.tolist()
        ids = self._dataset.ids
        found: dict[str, Floats] = {}
        for number, part in zip(numbers, dim_zero_cat(self.scores).cpu().split(lengths), strict=True):
            id, scores = ids[number], part.numpy()
            if id in found and not self._alike(found[id], scores):
                raise InputError(f"{id} has two different sets of scores. Call reset after each epoch.")
            found[id] = scores  # the latest, so that no earlier epoch's value is ever given
        values = evaluate(found, self._dataset, **self._options).metrics
        return {name: torch.tensor(value, dtype=self._precision, device=self.device) for name, value in values.items()}

    def sync(self, *arguments: Any, **keywords: Any) -> None:
        """Gather every process's scores. One without a video must send tensors of the same type and rank."""
        if not len(self.videos):
            self.scores = [torch.empty(0, dtype=self._precision, device=self.device)]
            self.videos = [torch.empty(0, 2, dtype=torch.int64, device=self.device)]
        super().sync(*arguments, **keywords)

    def _alike(self, one: Floats, other: Floats) -> bool:
        return one.shape == other.shape and np.allclose(one, other, self.rounding.item(), _TOLERANCE * np.ptp(one))

    @property
    def _precision(self) -> torch.dtype:
        return torch.float32 if self.device.type == "mps" else torch.float64
