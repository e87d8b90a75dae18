"""How a method is to be scored: the options that `evaluate`, `score`, `compare`, `submit` and `classify` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack, get_args
from weakref import WeakKeyDictionary

from vsumbench.core.catalog import Catalog
from vsumbench.core.choices import FailedRule, Kind, OverBudgetRule, Rescaling, ScoredPart, SpanUnit
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, option, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.protocol import Protocol
from vsumbench.core.split import Split
from vsumbench.core.time_base import TimeBase
from vsumbench.scoring.measures import MetricNames, find_metric, wanted_metrics
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import get_protocol
from vsumbench.store.library import as_dataset, with_items
from vsumbench.store.named_splits import load_split

LAST, VALIDATION, BEST_ON_TEST = "last", "validation", "test"
_CHOICES = {"rescale": Rescaling, "kind": Kind, "unit": SpanUnit, "failed": FailedRule, "over_budget": OverBudgetRule}


class ReadingOptions(TypedDict, total=False):
    """How a method's files are read. Every call that takes a method takes these, and `evaluate` describes them."""

    epoch: int | str | None
    select_by: str | Metric | None
    rescale: Rescaling | None
    time_base: TimeBase | None
    kind: Kind | None
    column: str | None
    unit: SpanUnit | None
    failed: FailedRule | None
    over_budget: OverBudgetRule | None
    as_scores: bool | None


class MethodOptions(ReadingOptions, total=False):
    """How a method's files are read, and on which videos and under which protocol they are scored."""

    split: Split | PathLike | None
    fold: int | None
    part: ScoredPart
    protocol: Protocol | str | None


class ScoringOptions(MethodOptions, total=False):
    """All the keywords of `evaluate`."""

    metrics: MetricNames
    include_seen: bool


class Declared:
    """A method with options of its own, for a call that takes several methods.

    Args:
        source: Whatever `evaluate` takes.
        **options: The keywords of `evaluate`, such as `split` and `time_base`. They come before those of the call.

    Example:
        ```python
        demo = vb.load("demo")
        steps = {video.id: video.gtscore for video in demo}
        halves = vb.Declared({id: scores[::2] for id, scores in steps.items()}, time_base=vb.TimeBase("spread"))
        print(vb.compare({"steps": steps, "halves": halves}, demo).to_markdown())
        ```
    """

    def __init__(self, source: Any, **options: Unpack[MethodOptions]) -> None:
        check_options(options, MethodOptions, "a method")
        self.source, self.options = source, options


@dataclass(frozen=True)
class Request:
    """The options of `evaluate`, checked, with the dataset, split, protocol and metrics loaded."""

    dataset: Dataset
    protocol: Protocol
    split: Split | None = None
    fold: int | None = None
    part: str = "test"
    metrics: tuple[Metric, ...] = ()  # empty for all that the data allows
    epoch: int | str | None = None
    select_by: Metric | None = None
    rescale: Rescaling | None = None
    time_base: TimeBase | None = None
    kind: Kind | None = None
    column: str | None = None
    unit: SpanUnit | None = None
    failed: FailedRule | None = None
    over_budget: OverBudgetRule | None = None
    as_scores: bool | None = None
    include_seen: bool = False
    # No public call takes these two.
    any_training: bool = False  # use the split only for its test videos; the method may have trained under another
    leak_advice: str = ""  # replaces the usual advice in the error about a leak

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *get_args(choices)):
                raise unknown_name(f"value of {name}", str(value), get_args(choices))
        if self.unit and self.time_base and self.kind not in ("spans", "indices"):
            raise InputError(f"Say what a row stands for once: with {option('unit')}, or with a time base.")
        if self.part not in get_args(ScoredPart):
            raise unknown_name("part of a fold", self.part, get_args(ScoredPart))

    @classmethod
    def of(cls, dataset: Dataset | str, **options: Unpack[ScoringOptions]) -> Self:
        """Make a request from the names and paths that a user gives."""
        check_options(options, ScoringOptions, "scoring")
        dataset, wanted = check_scorable(with_items(as_dataset(dataset))), wanted_metrics(options.get("metrics"))
        split, epoch, select_by = options.get("split"), options.get("epoch"), options.get("select_by")
        if isinstance(select_by, str):
            select_by = next((metric for metric in wanted if metric.name == select_by), None) or find_metric(select_by)
        if isinstance(epoch, str) and epoch not in (LAST, VALIDATION):
            if not epoch.removeprefix("-").isdecimal():
                raise InputError(
                    f"{option('epoch')} takes a number, {LAST} or {VALIDATION}; found {epoch!r}. The epoch that is "
                    "best on the test videos is shown by `score`, but is never the result."
                )
            epoch = int(epoch)
        loaded = None if split is None else audited_split(split, dataset)
        protocol = get_protocol(options.get("protocol") or (loaded.protocol if loaded else None), dataset.info)
        resolved = {"protocol": protocol, "split": loaded, "metrics": wanted, "epoch": epoch, "select_by": select_by}
        fields: dict[str, Any] = {**options, **resolved}
        return cls(dataset, **fields)


_last_split: WeakKeyDictionary[Catalog, tuple[Split | PathLike, Split]] = WeakKeyDictionary()


def audited_split(split: Split | PathLike, dataset: Dataset) -> Split:
    """Remembers the last split. Users score after every epoch, and a large audit takes longer than the scoring."""
    last = _last_split.get(dataset.catalog)
    if last and (last[0] is split or (isinstance(split, str) and last[0] == split)):
        return last[1]
    loaded = load_split(split, dataset)
    # A file can change between calls, and so can another dataset.
    if loaded.datasets == (dataset.name,) and (isinstance(split, Split) or not Path(split).exists()):
        _last_split[dataset.catalog] = split, loaded
    return loaded


def check_scorable(dataset: Dataset) -> Dataset:
    if dataset.info.training_only:
        raise InputError(f"{dataset.name} is for training only: it has no annotations to score against.")
    return dataset
