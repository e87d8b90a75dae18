"""Standings as tables, for the terminal, Markdown and CSV."""

from collections.abc import Callable, Mapping, Sequence

from vsumbench.core.tables import csv_text
from vsumbench.leaderboard.schema import EPOCH_CHOICES, Figure
from vsumbench.leaderboard.standings import Ranked, Standings
from vsumbench.scoring.markup import METRIC_TITLES, markdown_table, markdown_text

HEADINGS = {
    "apart": "Ranked apart: the epoch was chosen on test videos, or how is not stated",
    "reported": "Reported in papers: other splits, features and scripts; not recomputed, not ranked",
}
DISPUTED = "The papers disagree about this method."
Cells = list[list[str]]
Text = Callable[[str], str]


def title(metric: str) -> str:
    return METRIC_TITLES.get(metric) or metric + "%" * metric.startswith("accuracy@")


def _figures(table: Standings, figures: Mapping[str, Figure], metrics: Sequence[str]) -> list[str]:
    def cell(metric: str) -> str:
        found = figures[metric]
        wanted = metric == table.metric and found.low < found.high
        return f"{found.mean:z.3f}" + f" [{found.low:z.3f}, {found.high:z.3f}]" * wanted

    return [cell(metric) if metric in figures else "-" for metric in metrics]


def entry_rows(table: Standings, ranked: Sequence[Ranked], metrics: Sequence[str], text: Text = str) -> Cells:
    return [
        [
            str(rank or "-"),
            text(entry.method) + (f" ({text(entry.variant)})" if entry.variant else ""),
            text(entry.features),
            EPOCH_CHOICES[entry.epoch_choice],
            str(len(entry.seeds)),
            *_figures(table, entry.figures.metrics, metrics),
        ]
        for rank, entry in ranked
    ]


def entry_header(metrics: Sequence[str], text: Text = str) -> list[str]:
    return ["#", "Method", "Features", "Epoch", "Runs", *(text(title(metric)) for metric in metrics)]


def reference_rows(table: Standings, metrics: Sequence[str], text: Text = str) -> Cells:
    rows = table.board.file.references.items()
    return [["", text(name), "", "", "", *_figures(table, figures, metrics)] for name, figures in rows]


def reported_metrics(table: Standings) -> list[str]:
    return [m for m in table.board.file.metrics if any(m in quoted.metrics for quoted in table.reported)]


def reported_table(table: Standings, text: Text = str) -> tuple[list[str], Cells]:
    metrics = reported_metrics(table)
    rows = [
        [text(row.method + " *" * row.disputed), text(row.citation)]
        + [f"{row.metrics[metric]:z.3f}" if metric in row.metrics else "-" for metric in metrics]
        for row in table.reported
    ]
    return ["Method", "Source", *(text(title(metric)) for metric in metrics)], rows


def reported_notes(table: Standings) -> list[str]:
    papers = {quoted.source.name: quoted.source for quoted in table.reported}.values()
    notes = [f"* {DISPUTED}"] * any(quoted.disputed for quoted in table.reported)
    return notes + [f"{paper.name}: {paper.paper} {paper.notes or ''}".strip() for paper in papers]


def markdown(table: Standings, metrics: Sequence[str]) -> str:
    text, header = markdown_text, entry_header(metrics, markdown_text)
    rows = entry_rows(table, table.verified, metrics, text) + reference_rows(table, metrics, text)
    blocks = [markdown_table(header, rows, left=4)]
    if table.apart:
        blocks += [f"{HEADINGS['apart']}.\n", markdown_table(header, entry_rows(table, table.apart, metrics, text), 4)]
    if table.reported:
        blocks += [f"{HEADINGS['reported']}.\n", markdown_table(*reported_table(table, text), left=2)]
        blocks += [f"{text(note)}\n" for note in reported_notes(table)]
    return "\n".join(blocks)


def csv(table: Standings, metrics: Sequence[str]) -> str:
    ends = ("mean", "low", "high")

    def numbers(figures: Mapping[str, Figure]) -> list[float | None]:
        return [getattr(figures.get(metric), end, None) for metric in metrics for end in ends]

    signature = table.board.file.signature
    rows: list[list[object]] = []
    for group, ranked in (("verified", table.verified), ("ranked apart", table.apart)):
        for rank, e in ranked:
            about = [e.method, e.variant, e.features, e.epoch_choice, len(e.seeds), e.paper, e.figures.signature]
            rows.append([group, rank, *about, *numbers(e.figures.metrics)])
    rows += [
        ["reference", None, name, *[None] * 5, signature, *numbers(figures)]
        for name, figures in table.board.file.references.items()
    ]
    rows += [
        ["reported", None, row.method, *[None] * 4, row.citation, None]
        + [value for metric in metrics for value in (row.metrics.get(metric), None, None)]
        for row in table.reported
    ]
    header = ["group", "rank", "method", "variant", "features", "epoch_choice", "runs", "paper", "signature"]
    return csv_text([header + [f"{m}_{end}".removesuffix("_mean") for m in metrics for end in ends], *rows])
