"""A report as tables in the terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from vsumbench.cli.printing import print_table, printable, warn
from vsumbench.core.errors import counted
from vsumbench.scoring.markup import METRIC_TITLES

if TYPE_CHECKING:
    from vsumbench.core.result import Result
    from vsumbench.scoring.report import Report

DETAILS = {"precision": "precision", "recall": "recall", "f1_max": "F max", "f1_mean": "F mean"}
EPOCHS = {
    "last": "last epoch",
    "validation": "chosen on validation",
    "best-on-test": "best on test (inflated)",
}
PUBLISHED_HUMAN = "human, as published"


def shown_metrics(result: "Result") -> list[str]:
    """Precision and recall have columns only where they were asked for."""
    everything = set(DETAILS) <= set(result.metrics)
    return [metric for metric in result.metrics if not (everything and metric in DETAILS)]


def _header(metrics: list[str]) -> list[str]:
    return [(METRIC_TITLES | DETAILS).get(metric, metric) for metric in metrics]


def _cells(values: Mapping[str, float], metrics: list[str]) -> list[str]:
    return [f"{values[metric]:z.4f}" if metric in values else "-" for metric in metrics]


def _heading(result: "Result") -> str:
    parts = [f"{result.scored_videos:,} of {result.dataset_videos:,} videos"]
    parts += [f"split {result.split}"] if result.split else []
    parts += [counted(len(result.folds), "fold")] if len(result.folds) > 1 else []
    marks = " (SYNTHETIC data)" * result.synthetic + " (NON-STANDARD shots or annotations)" * (not result.standard)
    return printable(f"{result.dataset}{marks}: {', '.join(parts)}")


def print_report(report: "Report", name: str = "your predictions", per_video: bool = False) -> None:
    result, references = report.result, report.references
    metrics = shown_metrics(result)
    print(f"{_heading(result)}, protocol {result.protocol.name}\n")
    if per_video:
        rows = [
            [row.video, *([] if row.fold is None else [str(row.fold)]), *_cells(row.values, metrics)]
            for row in result.videos
        ]
        print_table(["video", *["fold"] * (None not in result.folds), *_header(metrics)], rows)
        print()

    epoch = EPOCHS.get(report.epoch, f"epoch {report.epoch}") if report.epoch else None
    own = [[f"{name}, {epoch}" if epoch else name, *_cells(result.metrics, metrics)]]
    own += [["  spread over folds (s.d.)", *_cells(result.spread, metrics)]] if result.spread else []
    own += [
        [f"  {EPOCHS[how]}", *_cells(choice.result.metrics, metrics)]
        for how, choice in report.epochs.items()
        if how != report.epoch
    ]
    beside = []
    for row, reference in references.rows.items():
        if row != PUBLISHED_HUMAN:
            label = f"random (mean of {references.draws})" if row == "random" else row
            beside.append([label, *_cells(reference.metrics, metrics)])
        if row == "random" and references.random_spread:
            beside.append(["  spread of one draw (s.d.)", *_cells(references.random_spread, metrics)])
    print_table(["", *_header(metrics)], own, beside)
    print()
    for line in _footer(report):
        print(line)
    print(f"Signature: {result.signature}")
    for note in result.notes:
        warn(f"Note: {note}")


def _footer(report: "Report") -> list[str]:
    result, lines = report.result, []
    if (ratio := report.references.over_random(result)) is not None:
        lines.append(f"Performance over random: {ratio:.1%} of the random F-score.")
    if {"precision", "recall"} <= set(result.metrics) - set(shown_metrics(result)):
        lines.append(f"Precision {result.metrics['precision']:.4f}, recall {result.metrics['recall']:.4f}.")
    lines += [
        f"Epochs, {EPOCHS[how].removesuffix(' epoch')}: {', '.join(map(str, choice.epochs.values()))}."
        for how, choice in report.epochs.items()
    ]
    if published := report.references.rows.get(PUBLISHED_HUMAN):
        figures = " / ".join(f"{value:.4f}" for value in published.metrics.values())
        lines.append(
            f"Papers' way to correlate SumMe's annotators gives {figures} here. It ranks segment\n"
            "numbers, so compare a model with the human row above."
        )
    return lines


def print_protocols(reports: list["Report"]) -> None:
    """One file under each protocol, each beside its own random row."""
    first = reports[0]
    metrics = list(dict.fromkeys(metric for report in reports for metric in shown_metrics(report.result)))
    print(_heading(first.result) + (f", {EPOCHS.get(first.epoch, f'epoch {first.epoch}')}" if first.epoch else ""))
    print()
    sections = [
        [
            [report.result.protocol.name, *_cells(report.result.metrics, metrics)],
            ["  random", *_cells(report.references.rows["random"].metrics, metrics)],
        ]
        for report in reports
    ]
    print_table(["protocol", *_header(metrics)], *sections)
    print()
    for report in reports:
        print(f"{report.result.protocol.name}: {report.result.protocol.description}\n  {report.result.signature}")
    for note in dict.fromkeys(note for report in reports for note in report.result.notes):
        warn(f"Note: {note}")
