"""The one training loop: Adam, a curve, the choice of epoch, and resuming from the last saved epoch."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from vsumbench.baselines.checkpoint import read_tensors, write_tensors
from vsumbench.baselines.data import Example
from vsumbench.baselines.model import History, Model, Task, derived_seed
from vsumbench.baselines.settings import Settings, TrainingSettings
from vsumbench.core.arrays import Array
from vsumbench.core.errors import VsumbenchError
from vsumbench.modeling.devices import seed_torch, torch_session

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-progress", 1
SECONDS_BETWEEN_MESSAGES = 5


class Trainable(Model, nn.Module):
    """What the loop asks of a torch model. `network.Network` answers it with batches of videos."""

    Settings: ClassVar[type[Settings]] = TrainingSettings
    uses_torch = True

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__(settings, width)
        self.memory: dict[str, float] = {}  # what training keeps besides weights; it survives an interruption

    def epoch_items(self, examples: Sequence[Example]) -> Sequence[Example]:
        """What one epoch goes through, before shuffling."""
        return examples

    def step_terms(self, examples: Sequence[Example]) -> Mapping[str, Tensor]:
        raise NotImplementedError

    def validate(self, examples: Sequence[Example]) -> float:
        raise NotImplementedError

    def fit(self, task: Task) -> History:
        return train(self, task)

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
    network: Trainable
    optimizer: torch.optim.Optimizer
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Array] = field(default_factory=dict)

    @property
    def best_epoch(self) -> int:
        """The first of those that validate best."""
        return int(max(self.curve, key=lambda row: row["validation"])["epoch"])

    def save(self, path: Path) -> None:
        groups = {"weights": self.network.arrays(), "best": self.best}
        for index, moments in self.optimizer.state_dict()["state"].items():
            groups[f"adam{index}"] = {name: tensor.cpu().numpy() for name, tensor in moments.items()}
        write_tensors(path, FORMAT, VERSION, {"curve": self.curve, "memory": self.network.memory}, groups)

    def load(self, path: Path, device: str) -> None:
        header, groups = read_tensors(path, FORMAT, VERSION)
        self.curve, self.network.memory, self.best = header["curve"], header["memory"], groups.pop("best", {})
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


def train(network: Trainable, task: Task) -> History:
    settings: TrainingSettings = network.settings
    network.to(task.device)
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(
        learning, settings.learning_rate, weight_decay=settings.weight_decay, fused=task.device != "mps" or None
    )
    state = _State(network, optimizer)
    if task.progress_file and task.progress_file.exists():
        state.load(task.progress_file, task.device)
        log.info("%s: resuming after epoch %d", task.title, len(state.curve))
    saved, reporter = time.monotonic(), _Reporter(task.title, settings.epochs)
    for epoch in range(len(state.curve) + 1, settings.epochs + 1):
        seed_torch(derived_seed(task.seed, "epoch", epoch), task.device)
        row = {"epoch": epoch, **_one_epoch(network, optimizer, task, epoch, reporter)}
        if task.validation:
            row["validation"] = network.validate(task.validation)
        state.curve.append(row)
        if settings.epoch == "validation" and state.best_epoch == epoch:
            state.best = network.arrays()
        reporter.show(epoch, ", ".join(f"{name} {value:.4f}" for name, value in row.items() if name != "epoch"))
        if task.progress_file and time.monotonic() - saved >= task.save_every:
            state.save(task.progress_file)
            saved = time.monotonic()
    network.zero_grad()
    if settings.epoch == "validation":
        network.load_arrays(state.best, task.device)
        return History(state.curve, state.best_epoch)
    return History(state.curve, settings.epochs)


def _one_epoch(network: Trainable, optimizer: Any, task: Task, epoch: int, reporter: "_Reporter") -> dict[str, float]:
    settings: TrainingSettings = network.settings
    network.train()
    items = network.epoch_items(task.train)
    batches = torch.randperm(len(items)).split(settings.batch_size)
    values = defaultdict(list)
    for step, chosen in enumerate(batches):
        group = optimizer.param_groups[0]
        group["lr"] = settings.learning_rate * rate_share(settings, (epoch - 1) * len(batches) + step, len(batches))
        terms = network.step_terms([items[index] for index in chosen.tolist()])
        for name, term in terms.items():
            values[name].append(term.item())
        if not math.isfinite(values["loss"][-1]):
            raise VsumbenchError(
                f"{task.title}: the loss is {values['loss'][-1]} in epoch {epoch}. Lower learning_rate."
            )
        optimizer.zero_grad()
        terms["loss"].backward()
        if settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(group["params"], settings.clip_norm)
        optimizer.step()
        reporter.show(epoch, f"step {step + 1}/{len(batches)}", patience=3)
    return {name: fmean(steps) for name, steps in values.items()}


class _Reporter:
    """A line every few seconds: lines, unlike bars, survive several workers and a log file."""

    def __init__(self, title: str, epochs: int) -> None:
        self._title, self._epochs, self._shown = title, epochs, time.monotonic()

    def show(self, epoch: int, message: str, patience: int = 1) -> None:
        if time.monotonic() - self._shown >= patience * SECONDS_BETWEEN_MESSAGES:
            log.info("%s: epoch %d/%d, %s", self._title, epoch, self._epochs, message)
            self._shown = time.monotonic()
