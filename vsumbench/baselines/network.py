"""The base of every torch model, and its training: Adam, a curve, the choice of epoch, and resuming."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.optim import Optimizer

from vsumbench.baselines.checkpoint import read_tensors, write_tensors
from vsumbench.baselines.data import Example, scaled
from vsumbench.baselines.model import FoldJob, History, Model, derived_seed
from vsumbench.baselines.settings import Settings, TrainingSettings
from vsumbench.core.arrays import Array, Floats
from vsumbench.core.choices import Precision
from vsumbench.core.errors import InputError, VsumbenchError, counted, option
from vsumbench.metrics.rank import kendall_tau
from vsumbench.modeling.devices import has_bfloat16, random_state_kept, seed_torch, torch_session

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-progress", 1
SECONDS_BETWEEN_MESSAGES = 5
MOST_KEPT_BYTES = 2**28  # of scaled features; TVSum's GoogLeNet features take a third of it
ROWS_AT_ONCE = 4096  # of a batch that is worked out in pieces
LARGE = 10**6  # parameters; a smaller network spends on conversions what bfloat16 saves


@dataclass(frozen=True)
class Batch:
    """Padded videos, as `Network.forward` and `Network.loss` get them."""

    features: Tensor  # (videos, rows, width), padded with zeros at the end
    mask: Tensor  # (videos, rows), True on real rows
    examples: Sequence[Example]
    spans: Sequence[slice]  # the rows of each video that are here
    scaling: str = "raw"
    share: float = 1  # of the rows of the batch that this is a piece of

    def input(self, name: str) -> Tensor:
        """(videos, rows, its width): one feature set, scaled and padded as `features` is."""
        # A query is the same on every row, so centring would leave nothing of it.
        scaling = "unit" if self.scaling == "centred" and name == self.examples[0].query else self.scaling
        rows = [scaled(e.input(name), scaling)[span] for e, span in zip(self.examples, self.spans, strict=True)]
        return _padded(rows, self.features.device)

    @property
    def target(self) -> Tensor:
        """(videos, rows)"""
        rows = [e.known_labels.target[span] for e, span in zip(self.examples, self.spans, strict=True)]
        return _padded(rows, self.features.device)

    @property
    def lengths(self) -> Tensor:
        """(videos,), on the CPU as `pack_padded_sequence` wants them."""
        return self.mask.sum(dim=1).cpu()

    @property
    def videos(self) -> list[Tensor]:
        """Each video's (rows, width) features, without the padding."""
        return [rows[: span.stop - span.start] for rows, span in zip(self.features, self.spans, strict=True)]

    def pieces(self, most_rows: int) -> Iterator["Batch"]:
        """Consecutive videos, with no more than `most_rows` real rows together unless one alone has more."""
        lengths, first = [span.stop - span.start for span in self.spans], 0
        for after in range(1, len(lengths) + 1):
            if after == len(lengths) or sum(lengths[first : after + 1]) > most_rows:
                part, first = slice(first, after), after
                rows, share = max(lengths[part]), sum(lengths[part]) / sum(lengths)
                features, mask = self.features[part, :rows], self.mask[part, :rows]
                yield Batch(features, mask, self.examples[part], self.spans[part], self.scaling, share)


def sent(array: Array, device: torch.device) -> Tensor:
    """A float32 copy on the device. CUDA takes it without first finishing its earlier work."""
    return torch.tensor(array, dtype=torch.float32).to(device, non_blocking=device.type == "cuda")


def _padded(arrays: Sequence[Array], device: torch.device) -> Tensor:
    tensors = [sent(array, device) for array in arrays]
    return tensors[0][None] if len(tensors) == 1 else pad_sequence(tensors, batch_first=True)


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
    in_pieces: ClassVar[bool] = False  # whether the terms of `loss` add up over `Batch.pieces`, which saves memory
    suits_bfloat16: ClassVar[bool] = False  # whether `precision="auto"` may train it in bfloat16

    def __init__(self, settings: Any, width: Any) -> None:
        super().__init__(settings, width)
        self.memory: dict[str, float] = {}  # what training keeps besides weights; it survives an interruption
        self._kept_inputs: dict[str, tuple[Example, Floats]] = {}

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
        source, rows = self._kept_inputs.get(example.key, (None, None))
        # `epoch_items` may give other features under the same key.
        if source and rows is not None and source.arrays is example.arrays and source.inputs is example.inputs:
            return rows
        return scaled(example.features, self.settings.inputs)

    @contextmanager
    def _inputs_kept(self, examples: Sequence[Example]) -> Iterator[None]:
        """Reads and scales the features once for all epochs, as far as `MOST_KEPT_BYTES` allows."""
        room = MOST_KEPT_BYTES if isinstance(examples, tuple) else 0  # a larger set makes new examples every time
        for example in examples:
            if room <= 0:
                break
            rows = scaled(example.features, self.settings.inputs)
            rows.flags.writeable = False
            self._kept_inputs[example.key], room = (example, rows), room - rows.nbytes
        try:
            yield
        finally:
            self._kept_inputs = {}

    def batch(self, examples: Sequence[Example], crop: int | None = None) -> Batch:
        """Pad videos into a batch. A video longer than `crop` rows is cut at a random place."""
        videos = [self.inputs(example) for example in examples]
        spans = []
        for video in videos:
            rows = min(len(video), crop or len(video))
            first = int(torch.randint(len(video) - rows + 1, ())) if rows < len(video) else 0
            spans.append(slice(first, first + rows))
        features = _padded([video[span] for video, span in zip(videos, spans, strict=True)], self.device)
        lengths = np.array([span.stop - span.start for span in spans])
        mask = sent(np.arange(lengths.max()) < lengths[:, None], self.device).bool()
        return Batch(features, mask, examples, spans, self.settings.inputs)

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
        with self._inputs_kept(job.train):
            return _train(self, replace(job, precision=_precision(self, job)))

    def make_optimizer(self, kind: type[torch.optim.Adam | torch.optim.AdamW] = torch.optim.Adam) -> Optimizer:
        learning = [parameter for parameter in self.parameters() if parameter.requires_grad]
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        return kind(learning, rate, weight_decay=decay, fused=None if self.device.type == "mps" else True)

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
    optimizer: Optimizer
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
    state = _State(network, network.make_optimizer())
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
        again = _State(network, network.make_optimizer())
        for _ in range(chosen):
            again.train_epoch(job, reporter)
        if again.curve != state.curve[:chosen]:
            # A GPU need not repeat itself. The curve and the epochs' scores must be those of the weights that are kept.
            log.info("%s: the second training differs from the first, and goes on record in its place", job.title)
            state = again
    network.zero_grad()
    return History(state.curve, chosen, state.epoch_scores, job.precision)


def _precision(network: Network, job: FoldJob) -> Precision:
    if job.precision == "bfloat16" and not has_bfloat16(job.device):
        raise InputError(f"This {job.device} has no bfloat16 instructions. Leave out {option('precision')}.")
    if job.precision != "auto":
        return job.precision
    large = network.suits_bfloat16 and sum(parameter.numel() for parameter in network.parameters()) >= LARGE
    return "bfloat16" if large and has_bfloat16(job.device) else "float32"


def _backward(network: Network, batch: Batch, precision: Precision) -> dict[str, float]:
    """Leaves the batch's gradient in the parameters, which stay float32, and returns the terms of its loss."""
    terms: dict[str, Any] = defaultdict(float)
    for piece in batch.pieces(ROWS_AT_ONCE) if network.in_pieces else [batch]:
        with torch.autocast(network.device.type, torch.bfloat16) if precision == "bfloat16" else nullcontext():
            found = network.loss(piece)
        found["loss"].backward()
        for name, term in found.items():
            terms[name] += term.detach()
    return {name: term.item() for name, term in terms.items()}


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
        optimizer.zero_grad()
        batch = network.batch([items[index] for index in chosen.tolist()], settings.crop)
        for name, term in _backward(network, batch, job.precision).items():
            values[name].append(term)
        if not math.isfinite(values["loss"][-1]):
            raise VsumbenchError(
                f"{job.title}: the loss is {values['loss'][-1]} in epoch {epoch}. Lower learning_rate."
            )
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
