"""DSNet (Zhu et al. 2021): summaries as detected segments, with or without anchors. A segment is [first, after)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from vsumbench.baselines.data import Example, Labels, stretched
from vsumbench.baselines.model import FoldJob, History, Needs
from vsumbench.baselines.network import Batch, Network
from vsumbench.baselines.parts.layers import Dropout, SelfAttention, check_heads, start_from_xavier
from vsumbench.baselines.settings import TrainingSettings
from vsumbench.core.arrays import Floats, Mask
from vsumbench.core.errors import InputError
from vsumbench.summary.knapsack import knapsack
from vsumbench.summary.select import ShotMeans, budget_frames, shot_mask, top_frames

POSITIVE_IOU, INCOMPLETE_IOU = 0.6, 0.3
SUPPRESSED_IOU = {"anchor-based": 0.5, "anchor-free": 0.4}


class DsNetSettings(TrainingSettings):
    epochs: PositiveInt = 300
    batch_size: int = Field(1, ge=1, le=1)
    learning_rate: PositiveFloat = 5e-5
    weight_decay: NonNegativeFloat = 1e-5
    kind: Literal["anchor-based", "anchor-free"] = "anchor-based"
    hidden: PositiveInt = 1024  # of queries, keys and values
    heads: PositiveInt = 8
    head_hidden: PositiveInt = 128
    dropout: float = Field(0.5, ge=0, lt=1)
    shortest_anchor: PositiveInt = 4  # in rows; the other three are 2, 4 and 8 times as long
    targets: Literal["shots", "rows"] = "shots"  # the knapsack's shots, or the highest rows
    stretch: bool = True  # whether the knapsack gets each video's scores stretched onto 0 to 1
    budget: float = Field(0.15, gt=0, lt=1)  # the share of a video that its targets cover

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        check_heads(self.hidden, self.heads)
        return self


def summary_rows(labels: Labels, settings: DsNetSettings) -> Mask:
    shots, edges = labels.shots, labels.edges
    if settings.targets == "rows" or shots is None or edges is None:
        return top_frames(labels.target, settings.budget)
    scores = stretched(labels.target).astype(np.float32) if settings.stretch else labels.target
    values = ShotMeans(shots, edges[:-1])(scores, thousandths=True)
    chosen = knapsack(values, shots[:, 1] - shots[:, 0] + 1, budget_frames(int(edges[-1]), settings.budget))
    return shot_mask(shots[chosen], int(edges[-1]))[edges[:-1]]


def runs_of_ones(target: Tensor) -> Tensor:
    """(rows,) of 0 and 1 -> (segments, 2)"""
    return functional.pad(target, (1, 1)).diff().nonzero().view(-1, 2).float()


def overlaps(these: Tensor, those: Tensor) -> Tensor:
    """(a, 2) and (b, 2) segments -> (a, b) intersections over unions."""
    shared = (torch.minimum(these[:, 1:], those[:, 1]) - torch.maximum(these[:, :1], those[:, 0])).clamp(min=0)
    return shared / (these.diff() + those.diff().T - shared)


def covering_scores(confidences: Tensor, segments: Tensor, rows: int, suppressed_iou: float) -> Floats:
    """Each row's best confidence among the segments that greedy suppression leaves."""
    order = confidences.argsort(descending=True, stable=True)
    segments = segments[order].clamp(0, rows).round()
    left, scores = segments[:, 0] < segments[:, 1], np.zeros(rows, np.float32)
    for index, confidence in enumerate(confidences[order].tolist()):
        if left[index]:
            covered = scores[int(segments[index, 0]) : int(segments[index, 1])]
            np.maximum(covered, confidence, out=covered)
            left &= overlaps(segments[index, None], segments)[0] < suppressed_iou
    return scores


def _mean(values: Tensor) -> Tensor:
    """0 if there are no values: a crop may hold no segment, and a segment may fit no anchor."""
    return values.sum() / max(1, values.numel())


def _drawn(allowed: Tensor, count: int) -> Tensor:
    indices = allowed.nonzero()[:, 0]
    return indices[torch.randperm(len(indices))[:count]]


class AnchorBased(nn.Module):
    def __init__(self, settings: Any, width: int) -> None:
        super().__init__()
        size = settings.head_hidden
        self.lengths = [settings.shortest_anchor * factor for factor in (1, 2, 4, 8)]
        self.project = nn.Linear(width, size)
        self.shared = nn.Sequential(nn.Tanh(), nn.Dropout(settings.dropout), nn.LayerNorm(size))
        self.confidence, self.offsets = nn.Linear(size, 1), nn.Linear(size, 2)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(4 x rows, 2) anchors, their logits, and their offsets."""
        # Pooling and projecting commute, and the projection is the narrower.
        projected, places = self.project.weight @ rows.T, torch.arange(len(rows), device=rows.device)
        pooled = [
            functional.avg_pool1d(functional.pad(projected, (length // 2, (length - 1) // 2)), length, 1).T
            for length in self.lengths
        ]
        anchors = [torch.stack((places, places + length), dim=1) - length // 2 for length in self.lengths]
        hidden = self.shared(torch.cat(pooled) + self.project.bias)
        return torch.cat(anchors).float(), self.confidence(hidden)[:, 0].float(), self.offsets(hidden).float()

    def loss(self, rows: Tensor, target: Tensor) -> dict[str, Tensor]:
        anchors, logits, offsets = self(rows)
        segments = runs_of_ones(target)
        ious = overlaps(anchors, segments)
        best = functional.pad(ious, (1, 0)).amax(dim=1)
        positive, numbers = best > POSITIVE_IOU, torch.arange(len(segments), device=rows.device)
        own = segments[functional.pad((ious[positive] > POSITIVE_IOU) * numbers, (1, 0)).amax(dim=1)]  # the later
        lengths, count = anchors[positive].diff(), len(own)
        shifts = (own - anchors[positive]).mean(dim=1, keepdim=True) / lengths
        wanted = torch.cat((shifts, (own.diff() / lengths).log()), dim=1)
        negative = torch.cat((_drawn(best == 0, 2 * count), _drawn((best > 0) & (best <= INCOMPLETE_IOU), count)))
        return {
            "class": (_mean(functional.softplus(-logits[positive])) + _mean(functional.softplus(logits[negative]))) / 2,
            "location": _mean(functional.smooth_l1_loss(offsets[positive], wanted, reduction="none")),
        }

    def propose(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        anchors, logits, offsets = self(rows)
        lengths = anchors.diff()[:, 0]
        centres, halves = anchors.mean(dim=1) + offsets[:, 0] * lengths, offsets[:, 1].exp() * lengths / 2
        return logits.sigmoid(), torch.stack((centres - halves, centres + halves), dim=1)


class AnchorFree(nn.Module):
    def __init__(self, settings: Any, width: int) -> None:
        super().__init__()
        size = settings.head_hidden
        self.shared = nn.Sequential(nn.Linear(width, size), nn.ReLU(), nn.Dropout(settings.dropout), nn.LayerNorm(size))
        self.confidence, self.distances, self.centredness = nn.Linear(size, 1), nn.Linear(size, 2), nn.Linear(size, 1)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's logit, its distances to its segment's first and last row, and the logit of its centredness."""
        hidden = self.shared(rows)
        logits, distances, centredness = (
            layer(hidden).float() for layer in (self.confidence, self.distances, self.centredness)
        )
        return logits[:, 0], distances.exp(), centredness[:, 0]

    def loss(self, rows: Tensor, target: Tensor) -> dict[str, Tensor]:
        logits, distances, centredness = self(rows)
        positive, segments = target > 0, runs_of_ones(target)
        places = positive.nonzero()[:, 0]
        own = segments[(segments[:, 1] <= places[:, None]).sum(dim=1)]
        wanted, found = torch.stack((places - own[:, 0], own[:, 1] - 1 - places), dim=1), distances[positive]
        ious = torch.minimum(found, wanted).sum(dim=1) / torch.maximum(found, wanted).sum(dim=1).clamp(min=1e-8)
        centred = wanted.amin(dim=1) / (wanted.amax(dim=1) + 1e-8)
        log_right = functional.logsigmoid(torch.where(positive, logits, -logits))
        return {
            "class": -((1 - log_right.exp()) ** 2 * log_right).sum() / max(1, len(places)),
            "location": _mean(-(ious + 1e-8).log()),
            "centredness": _mean(
                functional.binary_cross_entropy_with_logits(centredness[positive], centred, reduction="none")
            ),
        }

    def propose(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        logits, distances, centredness = self(rows)
        confidences, places = logits.sigmoid() * centredness.sigmoid(), torch.arange(len(rows), device=rows.device)
        segments = torch.stack((places - distances[:, 0], places + distances[:, 1] + 1), dim=1)
        return confidences / (confidences.max() + 1e-8), segments


class DsNet(Network):
    Settings = DsNetSettings
    without_shots = "With the setting targets=rows, it needs none."
    small = {
        "hidden": 32,
        "heads": 2,
        "head_hidden": 32,
        "shortest_anchor": 1,
        "inputs": "centred",
        "epochs": 10,
        "learning_rate": 1e-2,
        "schedule": "linear",
    }

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.attention = SelfAttention(width, settings.hidden, settings.heads, settings.dropout)
        self.dropout, self.norm = Dropout(settings.dropout), nn.LayerNorm(width)
        self.head = AnchorBased(settings, width) if settings.kind == "anchor-based" else AnchorFree(settings, width)
        if settings.kind == "anchor-based":
            start_from_xavier(self)

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(shots=settings.targets == "shots")

    def trunk(self, batch: Batch) -> Tensor:
        rows = batch.features[0]
        return self.norm(self.dropout(self.attention(rows, [len(rows)])) + rows)

    def fit(self, job: FoldJob) -> History:
        return super().fit(replace(job, train=self.summaries(job.train)))

    def summaries(self, examples: Sequence[Example]) -> tuple[Example, ...]:
        """The videos that have a summary, with that as their target."""
        items = []
        for example in examples:
            summary = summary_rows(example.known_labels, self.settings)
            if summary.any():
                items.append(example.with_labels(target=summary.astype(np.float32)))
        if not items:
            raise InputError("No training video has a shot within DSNet's budget. Raise budget, or set targets=rows.")
        return tuple(items)

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        terms = self.head.loss(self.trunk(batch), batch.target[0])
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def score(self, batch: Batch) -> Tensor:
        confidences, segments = (part.cpu() for part in self.head.propose(self.trunk(batch)))
        if confidences.isnan().any() or segments.isnan().any():
            return torch.full(batch.mask.shape[1:], torch.nan)  # suppression would hide it from the caller's check
        iou = SUPPRESSED_IOU[self.settings.kind]
        return torch.from_numpy(covering_scores(confidences, segments, batch.mask.shape[1], iou))


MODEL = DsNet
