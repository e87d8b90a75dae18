"""A method's scores by seed, fold and video, with the facts needed to read them. It is saved and loaded as JSON."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple

from vsumbench.core.choices import Rescaling
from vsumbench.core.errors import InputError, counted, option
from vsumbench.core.protocol import Protocol
from vsumbench.core.provenance import HELD_OUT, SETTINGS_CHOICES, FoldTraining, HeldOut, Provenance, joined_training
from vsumbench.report.cells import Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.answer_record import AnswerRecord
from vsumbench.scoring.coverage import partial_release
from vsumbench.scoring.measures import METRICS, find_metric, headline_first, measures_of
from vsumbench.scoring.method import shared_provenance
from vsumbench.scoring.metric import SHIFTED, Metric
from vsumbench.scoring.shifts import ByPlace, joined_shifts
from vsumbench.scoring.signature import NONSTANDARD, OWN_SEGMENTS, SEEN, SYNTHETIC, Signature
from vsumbench.scoring.significance import RESAMPLES, VideoResult, by_video

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "vsumbench-result", 3
Means = dict[str, float]
DIGITS = 4


class Estimate(NamedTuple):
    mean: float
    low: float | None  # None with one video
    high: float | None
    seed_spread: float | None = None  # the standard deviation of the runs' means


@dataclass(frozen=True, eq=False)
class Result(Tabular):
    """A method's scores by seed, fold and video. `evaluate` returns one, and `load_result` reads a saved one.

    `metrics` has the means. A result also has `to_markdown`, `to_latex`, `to_csv` and `save`. F, precision, recall and
    mAP are fractions, not percentages.

    Attributes:
        signature: What the result can be compared with.
        protocol: The protocol that it was scored under.
        runs: For each seed, rows like those of `videos`.
        definitions: The metrics that were computed.
        dataset_videos: How many annotated videos the dataset has.
        name: The method's name.
        provenance: What the predictions record about their training.
        seeds: Each run's seed, or None where it is unknown.
        split: The split's name, if there was one.
        rescale: How the predicted scores were rescaled, if they were.
        answers: How the answers became summaries (`form`, `summary`), the declared rules (`failed_rule`,
            `over_budget_rule`), and the videos whose answers were `failed`, `flat` or `trimmed`, out of `count`.
        notes: What was left out or unusual. Read them before you report a score.
        training: What each fold's model trained on, if that is on record. It is the evidence for `"checked"`.
        run_means: A board keeps one run of rows, averaged over the seeds. These are then each seed's means.
        intervals: The ends of each metric's 95% interval, where a board has stored them.
        shifts: The values of `shifted`, by fold and video.

    Example:
        ```python
        demo = vb.load("demo")
        result = vb.evaluate({video.id: video.gtscore for video in demo}, demo, split="canonical")
        print(result.metrics["f1"], result.spread["f1"], result.folds[0]["f1"])
        print(result.estimate("f1"))
        print(result.to_markdown())
        ```
    """

    signature: Signature
    protocol: Protocol = field(repr=False)
    runs: tuple[tuple[VideoResult, ...], ...] = field(repr=False)
    definitions: tuple[Metric, ...] = field(repr=False)
    dataset_videos: int
    name: str = "predictions"
    provenance: Provenance = field(default_factory=Provenance, repr=False)
    seeds: tuple[int | None, ...] = (None,)
    split: str | None = None
    rescale: Rescaling | None = None
    notes: tuple[str, ...] = ()
    training: tuple[FoldTraining, ...] = field(default=(), repr=False)
    run_means: tuple[Means, ...] = field(default=(), repr=False)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict, repr=False)
    answers: AnswerRecord = field(default_factory=AnswerRecord, repr=False)
    shifts: ByPlace = field(default_factory=dict, repr=False)

    @property
    def dataset(self) -> str:
        """The dataset's name."""
        return self.signature.dataset

    @property
    def standard(self) -> bool:
        """False if shots or annotations are not the dataset's standard ones."""
        return NONSTANDARD not in self.signature.marks

    @property
    def synthetic(self) -> bool:
        """Whether the dataset is made up."""
        return SYNTHETIC in self.signature.marks

    @property
    def own_segments(self) -> bool:
        """Whether its summaries are not made of the dataset's shots. Its chance level is then `shifted`."""
        return OWN_SEGMENTS in self.signature.marks

    @property
    def chose_shots(self) -> bool:
        """Whether the method chose among the dataset's shots. Shifts lose their boundaries, so they are no test."""
        return self.answers.summary == "given" and self.protocol.selection == "knapsack" and not self.own_segments

    @cached_property
    def shifted(self) -> "Result | None":
        """The reference row of its own output, moved by random circular shifts. An older saved result has none."""
        if not self.shifts:
            return None
        rows = []
        for row in self.videos:
            moved = self.shifts.get((row.fold, row.video), {})
            rows.append(row._replace(values={name: moved[name] for name in row.values if name in moved}))
        return Result(
            self.signature,
            self.protocol,
            (tuple(rows),),
            self.definitions,
            self.dataset_videos,
            SHIFTED,
            split=self.split,
        )

    @property
    def held_out(self) -> HeldOut:
        """What is known about leaks: `"checked"`, `"implied"` or `"unchecked"`."""
        return self.provenance.held_out or "unchecked"

    @property
    def epoch(self) -> str:
        """How the epoch was chosen, such as `"last"`, `"validation"` or `"unknown"`."""
        return self.provenance.epoch or "unknown"

    @cached_property
    def videos(self) -> tuple[VideoResult, ...]:
        """A row for each fold and video, with `fold`, `video` and `values`: each metric's mean over seeds."""
        if len(self.runs) == 1:
            return self.runs[0]
        same_video = zip(*self.runs, strict=True)
        return tuple(rows[0]._replace(values=self._means(row.values for row in rows)) for rows in same_video)

    @cached_property
    def folds(self) -> dict[int | None, Means]:
        """Each fold's means, by its number. Without folds, the one key is None."""
        return self._fold_means(self.videos)

    @cached_property
    def metrics(self) -> Means:
        """Each metric's mean: over seeds, then over a fold's videos as the protocol says, then over folds."""
        # Of a reference row that nothing is tested against, a board keeps only the means.
        return self._means(self.folds.values() or self.run_means)

    @cached_property
    def run_metrics(self) -> list[Means]:
        """Each seed's means, in the order of `seeds`."""
        return list(self.run_means) or [self._means(self._fold_means(rows).values()) for rows in self.runs]

    @property
    def spread(self) -> Means:
        """Each metric's sample standard deviation over folds. Empty if there is one fold."""
        return self._spread(self.folds.values())

    @cached_property
    def seed_spread(self) -> Means:
        """Each metric's sample standard deviation over seeds. Empty if there is one seed."""
        return self._spread(self.run_metrics)

    @property
    def scored_videos(self) -> int:
        """How many videos or queries were scored."""
        return len({row.video for row in self.videos})

    @property
    def distinct_videos(self) -> int:
        """How many videos were scored, counting all the queries about one video as one."""
        return len({row.group or row.video for row in self.videos})

    @property
    def categories(self) -> dict[str, Means]:
        """The means of each category or group, if the protocol averages over those. Otherwise empty."""
        names = sorted({row.category for row in self.videos if row.category is not None})
        rows = {name: [row for row in self.videos if row.category == name] for name in names}
        return {name: self._means(self._fold_means(rows[name]).values()) for name in names}

    @property
    def undefined(self) -> dict[str, int]:
        """For how many videos each metric is undefined. They are left out of its mean."""
        counts = {m.name: len({r.video for r in self.videos if m.name not in r.values}) for m in self.definitions}
        return {name: count for name, count in counts.items() if count}

    def estimate(self, metric: str, confidence: float = 0.95, resamples: int = RESAMPLES, seed: int = 0) -> Estimate:
        """A metric's mean, with a bootstrap interval over videos.

        Args:
            metric: The metric's name, such as `"f1"`.
            confidence: The interval's level.
            resamples: The number of bootstrap draws.
            seed: The seed of those draws.

        Returns:
            `mean`, `low`, `high` and `seed_spread`. With one video there is no interval, and its ends are None.
        """
        found = find_metric(metric, self.definitions, "metric of this result")
        if not 0 < confidence < 1:
            raise InputError(f"A confidence level is between 0 and 1, such as 0.95; found {confidence}.")
        mean, spread = self.metrics[found.name], self.seed_spread.get(found.name)
        if found.name in self.intervals and ((confidence, resamples, seed) == (0.95, RESAMPLES, 0) or not self.videos):
            return Estimate(mean, *self.intervals[found.name], spread)
        values, weights = by_video(self.videos, found.name)
        low, high = found.interval(values, weights, confidence, resamples, seed) if len(values) > 1 else (None, None)
        return Estimate(mean, low, high, spread)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each metric's mean, with its 95% interval."""
        return {name: self.estimate(name) for name in self.metrics}

    def _by_metric(self, rows: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
        rows, found = list(rows), {}
        for metric in self.definitions:
            if values := [row[metric.name] for row in rows if metric.name in row]:
                found[metric.name] = values
        return found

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
        """The metrics that tables show. A detail such as precision is shown if it was asked for, or is a headline."""
        details = [metric for measure in measures_of(self.protocol) for metric in measure.metrics if metric.detail]
        hidden = details if all(metric in self.definitions for metric in details) else []
        shown = [metric for metric in self.definitions if metric not in hidden or metric.name in self.protocol.headline]
        return headline_first(shown, self.protocol)

    @property
    def heading(self) -> str:
        """The title of a table: the dataset, its marks, the number of videos and the split."""
        marks = {SYNTHETIC: "SYNTHETIC data", NONSTANDARD: "NON-STANDARD shots or annotations", SEEN: "NO TEST"}
        dataset = " ".join([self.dataset, *(f"({marks.get(mark, mark)})" for mark in self.signature.of_data.marks)])
        items = "videos"
        if any(row.group for row in self.videos):
            items = f"queries on {counted(self.distinct_videos, 'video')}"
        parts = [f"{self.scored_videos:,} of {self.dataset_videos:,} {items}"]
        if self.split:
            parts.append(f"split {self.split}")
        if len(self.folds) > 1:
            parts.append(counted(len(self.folds), "fold"))
        return f"{dataset}: {', '.join(parts)}"

    @property
    def qualifiers(self) -> list[str]:
        """The sentences about leaks, the epoch and the settings that must be shown with the scores."""
        held_out = f"Held out: {self.held_out} ({HELD_OUT[self.held_out]})."
        if SEEN in self.signature.marks:
            held_out = "Not held out: the model was trained on scored videos, so these scores are not comparable."
        return [held_out, f"Epoch: {self.provenance.epoch_label}.", *_settings_sentence(self.provenance.settings_label)]

    def caveats(self, metrics: Iterable[Metric]) -> list[str]:
        """What a paper's caption must add to the qualifiers, if its table shows these metrics."""
        undefined = self.undefined
        found = [f"Scores were rescaled by {self.rescale}."] if self.rescale else []
        found += self.answers.caveats
        found += partial_release(self.dataset, self.dataset_videos, self.split, self.scored_videos)
        return found + [
            f"{metric.label} is undefined for {counted(undefined[metric.name], 'video')}, left out of its mean."
            for metric in metrics
            if metric.name in undefined
        ]

    def cells(self, values: Mapping[str, float]) -> Row:
        """The values as a table's cells, by metric."""
        return {metric.name: metric.cell(values.get(metric.name)) for metric in self.definitions}

    def own_rows(self) -> list[Row]:
        """The method's rows in a table: its means, and how they vary over folds and seeds."""
        facts = {"held_out": self.held_out, "epoch": self.provenance.epoch_label}
        rows = {self.name if len(self.seeds) == 1 else f"{self.name}, mean of {len(self.seeds)} runs": self.metrics}
        rows |= {"  spread over folds (s.d.)": self.spread, "  spread over seeds (s.d.)": self.seed_spread}
        if len(self.seeds) > 1:
            for number, (seed, means) in enumerate(zip(self.seeds, self.run_metrics, strict=True), 1):
                rows[f"  run {number}" if seed is None else f"  seed {seed}"] = means
        return [{"name": name, **self.cells(values), **facts} for name, values in rows.items() if values]

    def tables(self) -> Sequence[Table]:
        """The table of means, as the only item of a list."""
        columns = {"name": "", **{metric.name: metric.label for metric in self.shown_metrics}}
        title = f"{self.heading}, protocol {self.protocol.name}"
        caption = [*self.answers.way, *self.qualifiers]
        table = Table(columns, [self.own_rows()], title, caption, self.signature, self.notes, DIGITS)
        return [replace(table, caveats=[text for text in self.caveats(self.shown_metrics) if text not in caption])]

    @property
    def facts(self) -> dict[str, str]:
        """What each line of a CSV repeats, since it has no caption."""
        facts = {"protocol": self.protocol.name, "signature": self.signature}
        facts |= {"held_out": self.held_out, "epoch": self.provenance.epoch_label}
        return facts | ({"answers": " ".join(self.answers.caveats)} if self.answers.caveats else {})

    def records(self) -> Table:
        """The table behind the CSV: a row for each video, with the signature on each."""
        facts = self.facts
        rows = [{**_place(row), **self.cells(row.values), **facts} for row in self.videos]
        return Table({key: key for row in rows for key in row}, [rows])

    def to_frame(self) -> "pd.DataFrame":
        """A pandas DataFrame with a row for each video: its fold, its id and its metrics."""
        import pandas as pd

        return pd.DataFrame(self._plain(self.videos))

    def _plain(self, rows: Sequence[VideoResult]) -> list[dict[str, Any]]:
        names = [metric.name for metric in self.definitions]
        return [_place(row) | {name: row.values.get(name) for name in names} for row in rows]

    def to_dict(self) -> dict[str, Any]:
        """The document that is saved as JSON."""
        own = [metric for metric in self.definitions if metric.name not in METRICS and type(metric) is Metric]
        seeds = zip(self.seeds, self.run_metrics, strict=True)
        runs: list[dict[str, Any]] = [{"seed": seed, "metrics": means} for seed, means in seeds]
        if len(self.runs) > 1:
            runs = [run | {"videos": self._plain(rows)} for run, rows in zip(runs, self.runs, strict=True)]
        shifted = self.shifted and {"metrics": self.shifted.metrics, "videos": self._plain(self.shifted.videos)}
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
            "answers": self.answers.to_dict(),
            "scored_videos": self.scored_videos,
            "dataset_videos": self.dataset_videos,
            "metrics": self.metrics,
            **({"intervals": self.intervals} if self.intervals else {}),
            "spread": self.spread,
            "seed_spread": self.seed_spread,
            "undefined": self.undefined,
            "folds": [{"fold": fold, **means} for fold, means in self.folds.items() if fold is not None],
            **({"categories": self.categories} if self.protocol.average != "items" else {}),
            "notes": list(self.notes),
            "provenance": self.provenance.to_dict(),
            "training": [asdict(fold) for fold in self.training],
            "own_metrics": [
                {key: getattr(m, key) for key in ("name", "label", "higher_is_better", "share")} for m in own
            ],
            "videos": self._plain(self.videos),
            "runs": runs,
            SHIFTED: shifted,
        }


def _place(row: VideoResult) -> dict[str, Any]:
    sets = {"group": row.group, "category": row.category, "upload": row.upload}
    return {"fold": row.fold, "video": row.video} | {key: name for key, name in sets.items() if name is not None}


def shared_facts(methods: Sequence[Mapping[str, str | None]]) -> tuple[dict[str, str], list[str]]:
    """For a table of several methods: columns for the facts in which they differ, and a caption for the others."""
    titles = {"held_out": "Held out", "epoch": "Epoch", "trained_under": "Trained under"}
    values = {key: list(dict.fromkeys(facts.get(key) for facts in methods)) for key in titles}
    caption = [f"Held out: {name} ({why})." for name, why in HELD_OUT.items() if name in values["held_out"]]
    if len(values["epoch"]) == 1:
        caption.append(f"Epoch: {values['epoch'][0]}.")
    choices = {facts.get("settings_chosen") for facts in methods}
    if len(choices) == 1:
        caption += _settings_sentence(*choices)
    elif SETTINGS_CHOICES["test"] in choices:
        titles["settings_chosen"], values["settings_chosen"] = "Settings chosen", list(choices)
    if len(set(values["trained_under"]) - {None}) > 1:
        caption.append("The methods were trained under different splits.")
    return {key: title for key, title in titles.items() if len(values[key]) > 1}, caption


def _settings_sentence(label: str | None) -> list[str]:
    return [] if label in (None, SETTINGS_CHOICES["unknown"]) else [f"Settings chosen: {label}."]


def shared_remarks(remarks: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    """Merge (name, remarks) pairs. Each remark is given once, after the names that have it, unless all have it."""
    names: dict[str, list[str]] = defaultdict(list)
    everyone = []
    for name, texts in remarks:
        everyone.append(name)
        for text in texts:
            names[text].append(name)
    return [text if holders == everyone else f"{'; '.join(holders)}: {text}" for text, holders in names.items()]


def join_seeds(results: Sequence[Result], where: object) -> Result:
    """One result from those of a method's seeds."""
    first = results[0]
    if len(results) == 1:
        return first
    signature = max((result.signature for result in results), key=lambda each: len(each.marks))
    if other := [result for result in results if result.signature.of_data != first.signature.of_data]:
        raise InputError(
            f"The runs in {where} were not scored on the same videos, folds and protocol:\n  {first.signature}\n  "
            f"{other[0].signature}\nGive {option('split')}, and predictions for all its test videos."
        )
    runs = [rows for result in results for rows in result.runs]
    if len({tuple(row[:2] for row in rows) for rows in runs}) > 1:
        raise InputError(f"The runs in {where} number their folds differently. Give {option('split')}.")
    shared = tuple(metric for metric in first.definitions if all(metric in r.definitions for r in results))
    return replace(
        first,
        signature=signature,
        runs=tuple(runs),
        answers=first.answers.with_those_of([result.answers for result in results[1:]]),
        definitions=shared,
        intervals={},
        shifts=joined_shifts([result.shifts for result in results], shared),
        seeds=tuple(seed for result in results for seed in result.seeds),
        provenance=shared_provenance([result.provenance for result in results], where),
        training=joined_training(result.training for result in results),
        notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
    )
