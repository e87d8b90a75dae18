"""A method's figures by seed, fold and video, with all that qualifies them. It is saved as JSON, and loads again."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple

from vsumbench.core.errors import InputError, counted, one_line
from vsumbench.core.files import PathLike, check_format, read_json, validated
from vsumbench.core.protocol import Protocol
from vsumbench.core.provenance import HELD_OUT, HeldOut, Provenance
from vsumbench.report.cells import Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.measures import METRICS, headline_first, measures_of
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.signature import NONSTANDARD, SEEN, SYNTHETIC, Signature
from vsumbench.scoring.significance import RESAMPLES, VideoResult, bootstrap_intervals, by_video

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "vsumbench-result", 2
Means = dict[str, float]
DIGITS = 4


class Estimate(NamedTuple):
    mean: float
    low: float | None  # None with one video
    high: float | None
    seed_spread: float | None = None  # the standard deviation of the runs' means


@dataclass(frozen=True, eq=False)
class Result(Tabular):
    """`metrics` are means over runs, then over each fold's videos as the protocol says, then over folds."""

    signature: Signature
    protocol: Protocol = field(repr=False)
    runs: tuple[tuple[VideoResult, ...], ...] = field(repr=False)  # one for each seed
    definitions: tuple[Metric, ...] = field(repr=False)
    dataset_videos: int  # how many could have been scored
    name: str = "predictions"
    provenance: Provenance = field(default_factory=Provenance, repr=False)
    seeds: tuple[int | None, ...] = (None,)
    split: str | None = None
    rescale: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def dataset(self) -> str:
        return self.signature.dataset

    @property
    def standard(self) -> bool:
        """False if shots or annotations are not the dataset's standard ones."""
        return NONSTANDARD not in self.signature.marks

    @property
    def synthetic(self) -> bool:
        return SYNTHETIC in self.signature.marks

    @property
    def held_out(self) -> HeldOut:
        return self.provenance.held_out or "unchecked"

    @property
    def epoch(self) -> str:
        return self.provenance.epoch or "unknown"

    @cached_property
    def videos(self) -> tuple[VideoResult, ...]:
        if len(self.runs) == 1:
            return self.runs[0]
        same_video = zip(*self.runs, strict=True)
        return tuple(rows[0]._replace(values=self._means(row.values for row in rows)) for rows in same_video)

    @cached_property
    def folds(self) -> dict[int | None, Means]:
        return self._fold_means(self.videos)

    @cached_property
    def metrics(self) -> Means:
        return self._means(self.folds.values())

    @cached_property
    def run_metrics(self) -> list[Means]:
        return [self._means(self._fold_means(rows).values()) for rows in self.runs]

    @property
    def spread(self) -> Means:
        """The sample standard deviation over folds; empty with one fold."""
        return self._spread(self.folds.values())

    @property
    def seed_spread(self) -> Means:
        return self._spread(self.run_metrics)

    @property
    def scored_videos(self) -> int:
        return len({row.video for row in self.videos})

    @property
    def distinct_videos(self) -> int:
        """Fewer than `scored_videos` where several items are queries about one video."""
        return len({row.unit for row in self.videos})

    @property
    def categories(self) -> dict[str, Means]:
        """Each category's or video's means, where the protocol averages those."""
        names = sorted({row.category for row in self.videos if row.category is not None})
        rows = {name: [row for row in self.videos if row.category == name] for name in names}
        return {name: self._means(self._fold_means(rows[name]).values()) for name in names}

    @property
    def undefined(self) -> dict[str, int]:
        """For how many videos each metric is undefined. They are left out of its mean."""
        counts = {m.name: len({r.video for r in self.videos if m.name not in r.values}) for m in self.definitions}
        return {name: count for name, count in counts.items() if count}

    def estimate(self, metric: str, confidence: float = 0.95, resamples: int = RESAMPLES, seed: int = 0) -> Estimate:
        """The mean, with a bootstrap interval over videos."""
        values, weights = by_video(self.videos, metric)
        low = high = None
        if len(values) > 1:
            low, high = bootstrap_intervals(values[:, None], weights, confidence, resamples, seed)[0].tolist()
        return Estimate(self.metrics[metric], low, high, self.seed_spread.get(metric))

    def _by_metric(self, rows: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
        rows = list(rows)
        return {m.name: values for m in self.definitions if (values := [r[m.name] for r in rows if m.name in r])}

    def _means(self, rows: Iterable[Mapping[str, float]]) -> Means:
        return {name: fmean(values) for name, values in self._by_metric(rows).items()}

    def _spread(self, rows: Iterable[Mapping[str, float]]) -> Means:
        return {name: stdev(values) for name, values in self._by_metric(rows).items() if len(values) > 1}

    def _fold_means(self, rows: Sequence[VideoResult]) -> dict[int | None, Means]:
        by_fold: dict[int | None, dict[str | None, list[Mapping[str, float]]]] = defaultdict(lambda: defaultdict(list))
        for row in rows:
            by_fold[row.fold][row.category].append(row.values)
        return {fold: self._means(map(self._means, categories.values())) for fold, categories in by_fold.items()}

    @property
    def shown_metrics(self) -> list[Metric]:
        """Details such as precision have columns only where they were asked for, or the protocol reports them."""
        details = [metric for measure in measures_of(self.protocol) for metric in measure.metrics if metric.detail]
        hidden = details if all(metric in self.definitions for metric in details) else []
        shown = [metric for metric in self.definitions if metric not in hidden or metric.name in self.protocol.headline]
        return headline_first(shown, self.protocol)

    @property
    def heading(self) -> str:
        marks = {SYNTHETIC: "SYNTHETIC data", NONSTANDARD: "NON-STANDARD shots or annotations", SEEN: "NO TEST"}
        dataset = " ".join([self.dataset, *(f"({marks.get(mark, mark)})" for mark in self.signature.marks)])
        parts = [f"{self.scored_videos:,} of {self.dataset_videos:,} videos"]
        if any(row.group for row in self.videos):
            about = counted(self.distinct_videos, "video")
            parts = [f"{self.scored_videos:,} of {self.dataset_videos:,} queries on {about}"]
        parts += [f"split {self.split}"] if self.split else []
        parts += [counted(len(self.folds), "fold")] if len(self.folds) > 1 else []
        return f"{dataset}: {', '.join(parts)}"

    @property
    def qualifiers(self) -> list[str]:
        """What must stand beside the figures, wherever they are shown."""
        held_out = f"Held out: {self.held_out} ({HELD_OUT[self.held_out]})."
        if SEEN in self.signature.marks:
            held_out = "Not held out: the model was trained on scored videos, so these figures compare with nothing."
        return [held_out, f"Epoch: {self.provenance.epoch_label}."]

    def caveats(self, metrics: Iterable[Metric]) -> list[str]:
        """What a paper's caption must add to the qualifiers, if its table shows these metrics."""
        undefined = self.undefined
        found = [f"Scores were rescaled by {self.rescale}."] if self.rescale else []
        return found + [
            f"{metric.label} is undefined for {counted(undefined[metric.name], 'video')}, left out of its mean."
            for metric in metrics
            if metric.name in undefined
        ]

    def cells(self, values: Mapping[str, float]) -> Row:
        return {metric.name: metric.cell(values.get(metric.name)) for metric in self.definitions}

    def own_rows(self) -> list[Row]:
        """The means, and how they vary over folds and seeds."""
        facts = {"held_out": self.held_out, "epoch": self.provenance.epoch_label}
        rows = {self.name if len(self.runs) == 1 else f"{self.name}, mean of {len(self.runs)} runs": self.metrics}
        rows |= {"  spread over folds (s.d.)": self.spread, "  spread over seeds (s.d.)": self.seed_spread}
        if len(self.runs) > 1:
            numbered = enumerate(zip(self.seeds, self.run_metrics, strict=True), 1)
            rows |= {f"  run {n}" if seed is None else f"  seed {seed}": means for n, (seed, means) in numbered}
        return [{"name": name, **self.cells(values), **facts} for name, values in rows.items() if values]

    def tables(self) -> Sequence[Table]:
        columns = {"name": "", **{metric.name: metric.label for metric in self.shown_metrics}}
        title = f"{self.heading}, protocol {self.protocol.name}"
        table = Table(columns, [self.own_rows()], title, self.qualifiers, self.signature, self.notes, DIGITS)
        return [replace(table, caveats=self.caveats(self.shown_metrics))]

    def video_table(self) -> Table:
        columns = {"video": "video"} if None in self.folds else {"video": "video", "fold": "fold"}
        columns |= {metric.name: metric.label for metric in self.shown_metrics}
        return Table(columns, [self.records().rows], digits=DIGITS)

    def records(self) -> Table:
        """A row for each video."""
        facts = {"protocol": self.protocol.name, "signature": self.signature}
        facts |= {"held_out": self.held_out, "epoch": self.provenance.epoch_label}
        rows = [{**_place(row), **self.cells(row.values), **facts} for row in self.videos]
        return Table({key: key for row in rows for key in row}, [rows])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each video: its fold, its id and its figures."""
        import pandas as pd

        return pd.DataFrame(self._plain(self.videos))

    def _plain(self, rows: Sequence[VideoResult]) -> list[dict[str, Any]]:
        names = [metric.name for metric in self.definitions]
        return [_place(row) | {name: row.values.get(name) for name in names} for row in rows]

    def to_dict(self) -> dict[str, Any]:
        own = [metric for metric in self.definitions if metric.name not in METRICS]
        runs = zip(self.seeds, self.run_metrics, self.runs, strict=True)
        return {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "signature": str(self.signature),
            "dataset": self.dataset,
            "protocol": self.protocol.name,
            "split": self.split,
            "held_out": self.held_out,
            "epoch": self.epoch,
            "validation_held_out": self.provenance.validation_held_out,
            "standard": self.standard,
            "synthetic": self.synthetic,
            "rescale": self.rescale,
            "scored_videos": self.scored_videos,
            "dataset_videos": self.dataset_videos,
            "metrics": self.metrics,
            "spread": self.spread,
            "seed_spread": self.seed_spread,
            "undefined": self.undefined,
            "folds": [{"fold": fold, **means} for fold, means in self.folds.items() if fold is not None],
            **({"categories": self.categories} if self.protocol.average != "items" else {}),
            "notes": list(self.notes),
            "provenance": self.provenance.to_dict(),
            "own_metrics": [
                {key: getattr(m, key) for key in ("name", "label", "higher_is_better", "share")} for m in own
            ],
            "videos": self._plain(self.videos),
            "runs": [
                {"seed": seed, "metrics": means} | ({"videos": self._plain(rows)} if len(self.runs) > 1 else {})
                for seed, means, rows in runs
            ],
        }


def _place(row: VideoResult) -> dict[str, Any]:
    sets = {"group": row.group, "category": row.category}
    return {"fold": row.fold, "video": row.video} | {key: name for key, name in sets.items() if name is not None}


def shared_facts(methods: Sequence[Mapping[str, str | None]]) -> tuple[dict[str, str], list[str]]:
    """For a table of several methods: columns for the facts in which they differ, and a caption for the others."""
    titles = {"held_out": "Held out", "epoch": "Epoch", "trained_under": "Trained under"}
    values = {key: list(dict.fromkeys(facts.get(key) for facts in methods)) for key in titles}
    caption = [f"Held out: {name} ({why})." for name, why in HELD_OUT.items() if name in values["held_out"]]
    if len(values["epoch"]) == 1:
        caption.append(f"Epoch: {values['epoch'][0]}.")
    if len(set(values["trained_under"]) - {None}) > 1:
        caption.append("The methods were trained under different splits.")
    return {key: title for key, title in titles.items() if len(values[key]) > 1}, caption


def shared_remarks(remarks: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    """From (name, its notes or caveats). Each is given once, after the names that have it, unless all do."""
    names: dict[str, list[str]] = defaultdict(list)
    everyone = []
    for name, texts in remarks:
        everyone.append(name)
        for text in texts:
            names[text].append(name)
    return [text if holders == everyone else f"{'; '.join(holders)}: {text}" for text, holders in names.items()]


@dataclass
class _StoredRun:
    seed: int | None = None
    videos: list[dict[str, Any]] | None = None  # None: those of the result


@dataclass
class _Stored:
    """The part of a result's JSON that the rest follows from."""

    signature: str
    videos: list[dict[str, Any]]
    dataset_videos: int
    split: str | None = None
    rescale: str | None = None
    notes: tuple[str, ...] = ()
    name: str = "predictions"
    provenance: dict[str, Any] | None = None
    own_metrics: list[dict[str, Any]] = field(default_factory=list)
    runs: list[_StoredRun] = field(default_factory=list)


def load_result(path: PathLike) -> Result:
    """What `Result.save` or `score --json` wrote. It can be compared without its predictions."""
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    stored = validated(_Stored, document, path)
    known = METRICS | {m.name: m for m in (validated(Metric, own, path) for own in stored.own_metrics)}

    def video(row: dict[str, Any]) -> VideoResult:
        values = {name: value for name, value in row.items() if name in known and value is not None}
        found = validated(
            VideoResult,
            (row.get("fold"), row.get("video"), values, row.get("group"), row.get("category")),
            f"{path}: videos",
        )
        if not all(map(math.isfinite, found.values.values())):
            raise InputError(f"{path}: {found.video} has a figure that is not finite. Score it again.")
        return found

    runs = tuple(tuple(map(video, run.videos or stored.videos)) for run in stored.runs or [_StoredRun()])
    definitions = tuple(metric for name, metric in known.items() if any(name in row.values for row in runs[0]))
    if not definitions or len({tuple(row[:2] for row in rows) for rows in runs}) > 1:
        raise InputError(f"{path} holds no figures, or its runs differ in their videos. Score it again.")
    recorded = stored.provenance if stored.provenance is not None else {"epoch": _epoch_of_version_1(document)}
    signature = Signature(stored.signature)
    return Result(
        signature,
        get_protocol(signature.protocol),
        runs,
        definitions,
        stored.dataset_videos,
        one_line(stored.name, f"{path}: the name"),
        validated(Provenance, recorded, f"{path}: provenance"),
        tuple(run.seed for run in stored.runs) or (None,),
        stored.split,
        stored.rescale,
        stored.notes,
    )


def _epoch_of_version_1(document: Mapping[str, Any]) -> Any:
    """It said "last" also of folds that were picked at different epochs."""
    match document:
        case {"epoch": "last", "epochs": {"last": {"epochs": [first, *others]}}} if others.count(first) < len(others):
            return "unknown"
    return document.get("epoch")
