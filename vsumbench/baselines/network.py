"""The base of every torch model, and its training: Adam, a curve, the choice of epoch, and resuming."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vsumbench.baselines.checkpoint import read_tensors, write_tensors
from vsumbench.baselines.data import Example, scaled
from vsumbench.baselines.model import FoldJob, History, Model, derived_seed
from vsumbench.baselines.settings import Settings, TrainingSettings
from vsumbench.core.arrays import Array, Floats
from vsumbench.core.errors import InputError, VsumbenchError, counted, option
from vsumbench.metrics.rank import kendall_tau
from vsumbench.modeling.devices import random_state_kept, seed_torch, torch_session

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-progress", 1
SECONDS_BETWEEN_MESSAGES = 5


@dataclass(frozen=True)
class Batch:
    """Padded videos, as `Network.forward` and `Network.loss` get them."""

    features: Tensor  # (videos, rows, width), padded with zeros at the end
    mask: Tensor  # (videos, rows), True on real rows
    examples: Sequence[Example]
    spans: Sequence[slice]  # the rows of each video that are here
    scaling: str = "raw"

    def input(self, name: str) -> Tensor:
        """(videos, rows, its width): one feature set, scaled and padded as `features` is."""
        # A query is the same on every row, so centring would leave nothing of it.
        scaling = "unit" if self.scaling == "centred" and name == self.examples[0].query else self.scaling
        rows = [scaled(e.input(name), scaling)[span] for e, span in zip(self.examples, self.spans, strict=True)]
        return _padded(rows).to(self.features.device)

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


def windows(rows: int, size: int) -> list[tuple[slice, slice]]:
    """(window, the part to keep). Windows overlap by a quarter or more, and a row takes the one centred nearest."""
    if rows <= size:
        return [(slice(0, rows), slice(0, rows))]
    count = 1 + math.ceil((rows - size) / max(1, size * 3 // 4))
    firsts = [index * (rows - size) // (count - 1) for index in range(count)]
    cuts = [0, *((before + size + after) // 2 for before, after in pairwise(firsts)), rows]
    return [
        (slice(first, first + size), slice(begin - first, end - first))
        for first, (begin, end) in zip(firsts, pairwise(cuts), strict=True)
    ]


class Network(Model, nn.Module):
    """The base class of torch models. A subclass needs only `forward`; most also define `Settings` and `__init__`.

    Args:
        settings: An instance of the class's `Settings`.
        width: The feature width. With `by_name = True`, it is `{name: width}` of the feature sets.

    Example:
        ```python
        import torch

        class Linear(vb.Network):
            def __init__(self, settings, width):
                super().__init__(settings, width)
                self.head = torch.nn.Linear(width, 1)

            def forward(self, batch):
                return self.head(batch.features)[..., 0].sigmoid()

        vb.run(Linear, "demo", "runs/linear", settings={"epochs": 2})
        ```
    """

    Settings: ClassVar[type[Settings]] = TrainingSettings
    uses_torch = True
    windowed: ClassVar[bool] = False  # whether a long video is scored in windows as long as the training crops

    def __init__(self, settings: Any, width: Any) -> None:
        super().__init__(settings, width)
        self.memory: dict[str, float] = {}  # what training keeps besides weights; it survives an interruption

    def forward(self, batch: Batch) -> Tensor:
        """(videos, rows) scores from 0 to 1. Padding must not change the scores of real rows."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Mapping[str, Tensor]:
        """`loss` is minimised; it and any other entry go into the curve. The default is the mean squared error."""
        if (scores := self(batch)).shape != batch.mask.shape:
            raise InputError(
                f"forward gave shape {tuple(scores.shape)}, not (videos, rows): {tuple(batch.mask.shape)}."
            )
        return {"loss": video_means((scores - batch.target) ** 2, batch.mask).mean()}

    def epoch_items(self, examples: Sequence[Example]) -> Sequence[Example]:
        """What one epoch goes through, before shuffling."""
        return examples

    def validate(self, examples: Sequence[Example]) -> float:
        """Higher is better. The default is Kendall's tau over rows, or the main metric of a protocol without tau."""
        judged = [judge(self.predict(example)) for example in examples if (judge := example.known_labels.judge)]
        if judged:
            return fmean(judged)
        return fmean(kendall_tau(self.predict(example), example.known_labels.ranked) for example in examples)

    def choose_epoch(self, curve: list[dict[str, float]]) -> int:
        """With the setting `epoch="loss"`: the epoch to keep, from 1. The default is the one of least loss.

        It is asked after every epoch, with the training curve so far, and its last answer counts.
        """
        return int(min(curve, key=lambda row: row["loss"])["epoch"])

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def inputs(self, example: Example) -> Floats:
        return scaled(example.features, self.settings.inputs)

    def batch(self, examples: Sequence[Example], crop: int | None = None) -> Batch:
        """Pad videos into a batch. A video longer than `crop` rows is cut at a random place."""
        videos = [self.inputs(example) for example in examples]
        spans = []
        for video in videos:
            rows = min(len(video), crop or len(video))
            first = int(torch.randint(len(video) - rows + 1, ())) if rows < len(video) else 0
            spans.append(slice(first, first + rows))
        features = _padded([video[span] for video, span in zip(videos, spans, strict=True)])
        mask = torch.arange(features.shape[1]) < torch.tensor([span.stop - span.start for span in spans])[:, None]
        return Batch(features.to(self.device), mask.to(self.device), examples, spans, self.settings.inputs)

    def score(self, batch: Batch) -> Tensor:
        """(rows,) for a batch of one video or window."""
        return self(batch)[0]

    def predict(self, example: Example) -> Floats:
        self.eval()
        video, parts = self.batch([example]), []
        rows = video.mask.shape[1]
        with torch.no_grad():
            for span, kept in windows(rows, self.settings.crop if self.windowed else rows):
                window = replace(video, features=video.features[:, span], mask=video.mask[:, span], spans=[span])
                parts.append(self.score(window)[kept])
        return torch.cat(parts).float().cpu().numpy()

    def fit(self, job: FoldJob) -> History:
        return _train(self, job)

    @classmethod
    def session(cls, seed: int, device: str, threads: int) -> AbstractContextManager[str]:
        return torch_session(seed, device, threads)

    def arrays(self) -> dict[str, Array]:
        return {name: np.array(tensor.cpu().numpy(), order="C") for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, Array], device: str = "cpu") -> None:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        self.to(device)


@dataclass
class _State:
    network: Network
    optimizer: torch.optim.Optimizer
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Array] = field(default_factory=dict)
    best_epoch: int = 0  # the one whose weights are `best`
    epoch_scores: dict[str, Array] = field(default_factory=dict)

    def train_epoch(self, job: FoldJob, reporter: "_Reporter") -> dict[str, float]:
        epoch = len(self.curve) + 1
        self.curve.append({"epoch": epoch, **_one_epoch(self.network, self.optimizer, job, epoch, reporter)})
        if job.watch:
            with random_state_kept(job.device):
                self.epoch_scores |= {f"{epoch}/{id}": scores for id, scores in job.watch(self.network).items()}
        return self.curve[-1]

    def chosen_epoch(self) -> int:
        """The epoch to keep, given the curve so far. A tie goes to the earlier epoch."""
        if self.network.settings.epoch == "last":
            return len(self.curve)
        if self.network.settings.epoch == "validation":
            return int(max(self.curve, key=lambda row: row["validation"])["epoch"])
        losses = [{name: value for name, value in row.items() if name != "validation"} for row in self.curve]
        if (epoch := self.network.choose_epoch(losses)) not in range(1, len(losses) + 1):
            raise InputError(f"choose_epoch gave {epoch!r}. It must give an epoch from 1 to {len(losses)}.")
        return int(epoch)

    def save(self, path: Path) -> None:
        groups = {"weights": self.network.arrays(), "best": self.best, "epochs": self.epoch_scores}
        for index, moments in self.optimizer.state_dict()["state"].items():
            groups[f"adam{index}"] = {name: tensor.cpu().numpy() for name, tensor in moments.items()}
        header = {"curve": self.curve, "memory": self.network.memory, "best_epoch": self.best_epoch}
        write_tensors(path, FORMAT, VERSION, header, groups)

    def load(self, path: Path, device: str) -> None:
        header, groups = read_tensors(path, FORMAT, VERSION)
        self.curve, self.network.memory, self.best = header["curve"], header["memory"], groups.pop("best", {})
        self.epoch_scores = groups.pop("epochs", {})
        self.best_epoch = header["best_epoch"] if "best_epoch" in header else self.chosen_epoch()
        self.network.load_arrays(groups.pop("weights"), device)
        moments = {
            int(group.removeprefix("adam")): {name: torch.tensor(array) for name, array in arrays.items()}
            for group, arrays in groups.items()
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


def rate_share(settings: TrainingSettings, step: int, steps_per_epoch: int) -> float:
    """The share of the learning rate at a step, counted from 0 over the whole training."""
    warmup, total = settings.warmup_epochs * steps_per_epoch, settings.epochs * steps_per_epoch
    if step < warmup:
        return (step + 1) / warmup
    return (total - step) / (total - warmup) if settings.schedule == "linear" else 1


def _train(network: Network, job: FoldJob) -> History:
    settings: TrainingSettings = network.settings
    network.to(job.device)
    untrained = (network.arrays(), dict(network.memory)) if settings.epoch == "loss" else ({}, {})
    state = _State(network, _adam(network, job.device))
    if job.progress_file and job.progress_file.exists():
        state.load(job.progress_file, job.device)
        log.info("%s: resuming after epoch %d", job.title, len(state.curve))
    saved, reporter = time.monotonic(), _Reporter(job, settings.epochs, len(state.curve), bool(network.small))
    for epoch in range(len(state.curve) + 1, settings.epochs + 1):
        row = state.train_epoch(job, reporter)
        if settings.epoch != "last" and state.chosen_epoch() == epoch:
            state.best, state.best_epoch = network.arrays(), epoch
        reporter.show(epoch, ", ".join(f"{name} {value:.4f}" for name, value in row.items() if name != "epoch"))
        if job.progress_file and time.monotonic() - saved >= job.save_every:
            state.save(job.progress_file)
            saved = time.monotonic()
    chosen = state.chosen_epoch()
    if settings.epoch != "last" and chosen == state.best_epoch:
        network.load_arrays(state.best, job.device)
    elif settings.epoch != "last":
        # The chosen epoch's weights were not kept: keeping every epoch's would take gigabytes.
        log.info("%s: training again up to epoch %d, which the loss chose", job.title, chosen)
        weights, network.memory = untrained
        network.load_arrays(weights, job.device)
        again = _State(network, _adam(network, job.device))
        for _ in range(chosen):
            again.train_epoch(job, reporter)
        if again.curve != state.curve[:chosen]:
            # A GPU need not repeat itself. The curve and the epochs' scores must be those of the weights that are kept.
            log.info("%s: the second training differs from the first, and goes on record in its place", job.title)
            state = again
    network.zero_grad()
    return History(state.curve, chosen, state.epoch_scores)


def _adam(network: Network, device: str) -> torch.optim.Optimizer:
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    rate, decay = network.settings.learning_rate, network.settings.weight_decay
    return torch.optim.Adam(learning, rate, weight_decay=decay, fused=None if device == "mps" else True)


def _one_epoch(network: Network, optimizer: Any, job: FoldJob, epoch: int, reporter: "_Reporter") -> dict[str, float]:
    settings: TrainingSettings = network.settings
    seed_torch(derived_seed(job.epochs_seed, "epoch", epoch), job.device)
    network.train()
    items = network.epoch_items(job.train)
    batches = torch.randperm(len(items)).split(settings.batch_size)
    values = defaultdict(list)
    for step, chosen in enumerate(batches):
        group = optimizer.param_groups[0]
        group["lr"] = settings.learning_rate * rate_share(settings, (epoch - 1) * len(batches) + step, len(batches))
        terms = network.loss(network.batch([items[index] for index in chosen.tolist()], settings.crop))
        for name, term in terms.items():
            values[name].append(term.item())
        if not math.isfinite(values["loss"][-1]):
            raise VsumbenchError(
                f"{job.title}: the loss is {values['loss'][-1]} in epoch {epoch}. Lower learning_rate."
            )
        optimizer.zero_grad()
        terms["loss"].backward()
        if settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(group["params"], settings.clip_norm)
        optimizer.step()
        reporter.estimate(epoch - 1 + (step + 1) / len(batches))
        reporter.show(epoch, f"step {step + 1}/{len(batches)}", patience=3)
    row = {name: fmean(steps) for name, steps in values.items()}
    if job.validation:
        row["validation"] = network.validate(job.validation)
    return row


class _Reporter:
    """Prints a line every few seconds. A progress bar would be garbled by several workers, or in a log file."""

    def __init__(self, job: FoldJob, epochs: int, done: int, has_small: bool) -> None:
        self._title, self._epochs, self._shown = job.title, epochs, time.monotonic()
        self._began, self._done, self._rounds = self._shown, done, job.rounds
        self._record, self._has_small = job.record, has_small

    def estimate(self, epochs_done: float) -> None:
        """Says once how long the run will take, as soon as the pace is known."""
        if not self._rounds or (spent := time.monotonic() - self._began) < SECONDS_BETWEEN_MESSAGES:
            return
        epochs_left = self._rounds * self._epochs - epochs_done
        minutes = epochs_left * spent / max(epochs_done - self._done, 1e-9) / 60
        if minutes < 90:
            log.info("At this pace, training will take about %s more.", counted(math.ceil(minutes), "minute"))
        else:
            smaller = self._has_small and self._record.provenance.preset != "small"
            advice = f" For a quicker run, give {option('preset', 'small')}." if smaller else ""
            log.warning("At this pace, training will take about %.0f hours more.%s", minutes / 60, advice)
        self._rounds = 0

    def show(self, epoch: int, message: str, patience: int = 1) -> None:
        if time.monotonic() - self._shown >= patience * SECONDS_BETWEEN_MESSAGES:
            log.info("%s: epoch %d/%d, %s", self._title, epoch, self._epochs, message)
            self._shown = time.monotonic()
