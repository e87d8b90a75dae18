"""A board's rows in order. Entries chosen on test videos, and reported scores, are never ranked with the others."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, permutations
from typing import Any, NamedTuple

from vsumbench.leaderboard.glossary import run_terms
from vsumbench.leaderboard.reproduce import rescoring_commands, run_by, training_commands
from vsumbench.leaderboard.verdicts import EXPLANATION, Verdicts
from vsumbench.report.cells import Row
from vsumbench.report.table import Listing, Table, Tabular, simple_table
from vsumbench.scoring.boards.folder import Board
from vsumbench.scoring.boards.schema import Entry, Reported
from vsumbench.scoring.comparison import CONSTANT_RULE, SAME_MEAN, SHIFTED_MEANING, direction_captions, judges_f
from vsumbench.scoring.measures import find_metric
from vsumbench.scoring.metric import SHIFTED, Metric
from vsumbench.scoring.result import Result
from vsumbench.store.manifest import feature_parts
from vsumbench.store.selection import NO_FEATURES

UNSIGNED = "This board has no signature, reference rows or entries yet. Somebody who has the data can complete it."
_RECORDED = ["method", "features", "features_digest", "preset", "search", "paper", "code"]
_RECORDED += ["settings_choice", "identity"]


class Ranked(NamedTuple):
    rank: int | None  # None if the entry lacks the metric
    entry: Entry


@dataclass
class Quoted:
    """What one paper says of one method."""

    source: Reported
    method: str
    year: int | None = None
    protocol: str | None = None
    listed_under: str | None = None
    tables: list[int] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    disputed: bool = False  # another paper gives another value

    @property
    def citation(self) -> str:
        if not self.tables:
            return self.source.name
        return f"{self.source.name}, {'Tables' if len(self.tables) > 1 else 'Table'} {', '.join(map(str, self.tables))}"


@dataclass(frozen=True)
class Standings(Tabular):
    board: Board
    metric: Metric  # the one that ranks
    metrics: Sequence[Metric]  # those that are shown
    verified: list[Ranked]
    apart: list[Ranked]
    reported: list[Quoted]
    entries: Sequence[Entry]  # all that are ranked, also those that `top` leaves out

    def view(self, metric: Metric, features: str | None) -> "Standings":
        """With `features`, only the entries that used them, and no reported rows: those do not state theirs."""
        entries = [e for e in self.entries if not features or e.features.casefold() == features.casefold()]
        groups = _ranked_groups(entries, metric)
        verified, apart = groups.pop(""), [row for group in groups.values() for row in group]
        return Standings(self.board, metric, self.metrics, verified, apart, [] if features else self.reported, entries)

    @cached_property
    def verdicts(self) -> dict[str, Verdicts]:
        """The tests among the entries that are ranked together, by their `apart`."""
        groups = _ranked_groups(self.entries, self.metric)
        return {why: Verdicts.of([e for _, e in group], self.board, self.metric) for why, group in groups.items()}

    @property
    def apart_groups(self) -> dict[str, list[Ranked]]:
        """The entries that are ranked apart, by the reason."""
        return {why: list(group) for why, group in groupby(self.apart, lambda row: row.entry.apart)}

    @property
    def verdict(self) -> str:
        """What the data supports, in a sentence or two, with any caution about the first entry."""
        if self.board.file.signature is None:
            return UNSIGNED
        if self.entries and all(entry.apart for entry in self.entries):
            reasons = "; or ".join(why for why in self.verdicts if why)
            return f"Every entry is ranked apart: {reasons}."
        first = [f"{e.method}: {text}" for _, e in self.verified[:1] for text in self.cautions_of(e)]
        return " ".join([*self.verdicts[""].sentences, *first])

    @property
    def cautions(self) -> list[str]:
        return list(dict.fromkeys(f"{e.method}: {text}" for e in self.entries for text in self.cautions_of(e)))

    def cautions_of(self, entry: Entry) -> list[str]:
        return list(filter(None, [self.board.file.cautions.get(entry.method), " ".join(entry.result.answers.caveats)]))

    def other_epoch(self, entry: Entry) -> Entry | None:
        """The same run's other entry, if it is entered both at a fair epoch and at its best on test."""

        def run(each: Entry) -> tuple[object, ...]:
            record = each.provenance
            return each.method, each.features, record.variant, record.search, each.result.seeds, each.run_by

        for other in self.entries:
            inflated = other if other.may_be_inflated else entry
            if (
                other.may_be_inflated != entry.may_be_inflated
                and inflated.result.epoch == "test"
                and run(other) == run(entry)
            ):
                return other
        return None

    @property
    def has_both_epochs(self) -> bool:
        return any(map(self.other_epoch, self.entries))

    def commands(self, entry: Entry) -> list[str]:
        return training_commands(self.board, entry) or rescoring_commands(self.board, entry)

    def metrics_in(self, rows: Sequence[Quoted]) -> list[Metric]:
        return [metric for metric in self.board.metrics if any(metric.name in row.metrics for row in rows)]

    @property
    def reported_notes(self) -> list[str]:
        notes = ["* The papers disagree about this method."] if any(row.disputed for row in self.reported) else []
        return notes + source_notes(self.reported)

    def top(self, count: int) -> "Standings":
        return replace(self, verified=self.verified[:count], apart=[], reported=[])

    def tables(self) -> Sequence[Table]:
        file = self.board.file
        columns = {"rank": "#", "name": "Method", "run_by": "Run by", "features": "Features", "epoch": "Epoch"}
        columns |= {"held_out": "Held out", "runs": "Runs"} | {metric.name: metric.label for metric in self.metrics}
        columns |= {"tests": f"Tests in {self.metric.label}"}
        verified, apart, references, reported = self._rows(self.metric)
        blank = {"rank": "", "runs": ""}
        title = f"{file.title}: ranked by {self.metric.label}"
        caption = [self.verdict, *(each for each in (*self.cautions, file.notes) if each and each not in self.verdict)]
        if self.entries:
            caption += [EXPLANATION, CONSTANT_RULE] if judges_f(self.metric) else [EXPLANATION]
            caption += [SHIFTED_MEANING] if any(entry.result.shifted for entry in self.entries) else []
        shown = [entry for _, entry in self.verified + self.apart]
        caption += [f"{term}: {meaning}." for term, meaning in run_terms(shown).items()]
        caption += direction_captions(self.metrics)
        tables = [
            Table(columns, [verified, [{**row, **blank} for row in references]], title, caption, file.signature or "")
        ]
        for why, ((rank, first), *_) in self.apart_groups.items():
            metric, rows = self.metric, apart
            if rank is None:  # summaries have no tau, and are judged in what they have
                metric = next((each for each in self.metrics if each.name in first.result.metrics), metric)
                rows = self.view(metric, None)._rows(metric)[1]
            own = [row for row in rows if row["apart"] == why]
            tables.append(Table(columns | {"tests": f"Tests in {metric.label}"}, [own], f"Ranked apart: {why}"))
        tables = [replace(table, interval_caption="Brackets hold 95% intervals over videos.") for table in tables]
        if file.signature is None:
            tables = [Table({"name": "Method"}, [], file.title, caption)]
        if reported:
            columns = {"name": "Method", "paper": "Source"} | {m.name: m.label for m in self.metrics_in(self.reported)}
            columns |= {key: key.title() for key in ("year", "protocol") if any(row[key] for row in reported)}
            title = "Reported in papers: other splits, features and scripts; not recomputed, not ranked"
            tables.append(Table(columns, [reported], title, self.reported_notes))
        return tables

    def records(self) -> Table:
        columns = ["group", "rank", "method", "variant", "features", "epoch_choice", "runs", "paper", "signature"]
        columns += [*(metric.name for metric in self.metrics), "held_out", "epoch"]
        columns += ["run_by", "tests", "year", "protocol", "command", "settings_chosen"]
        columns += [f"{SHIFTED}_{metric.name}" for metric in self.metrics]
        groups = zip(("verified", "ranked apart", "reference", "reported"), self._rows(None), strict=True)
        return Table({key: key for key in columns}, [[{"group": name, **row} for row in rows] for name, rows in groups])

    def _rows(self, only_interval: Metric | None) -> list[list[Row]]:
        """The verified entries, those ranked apart, the reference rows and the reported ones."""

        def cells(result: Result) -> Row:
            row = {}
            for metric in self.metrics:
                if found := result.estimates.get(metric.name):
                    row[metric.name] = metric.cell(*found[: 3 if only_interval in (None, metric) else 1])
            return row

        def line(rank: int | None, entry: Entry) -> Row:
            record, result = entry.provenance, entry.result
            return {
                "rank": rank,
                "id": entry.id,
                "name": f"{entry.method} ({record.variant})" if record.variant else entry.method,
                **{name: getattr(record, name) for name in ("method", "features", "variant", "paper")},
                "runs": len(result.seeds),
                "held_out": result.held_out,
                "epoch_choice": result.epoch,
                "epoch": record.epoch_label,
                "settings_chosen": record.settings_label,
                "signature": result.signature,
                "run_by": run_by(entry),
                "tests": ", ".join(self.verdicts[entry.apart].words(entry)),
                "command": " && ".join(self.commands(entry)),
                "apart": entry.apart,
                **cells(result),
                **{f"{SHIFTED}_{name}": cell for name, cell in result.cells(_shifted(entry)).items()},
            }

        def lines(group: Sequence[Ranked]) -> list[Row]:
            rows = []
            for rank, entry in group:
                rows.append(line(rank, entry))
                if only_interval and not entry.apart and (other := self.other_epoch(entry)):
                    beside = {"rank": "", "runs": "", "name": "  the same run", "epoch": "best on test (inflated)"}
                    rows.append(beside | dict(cells(other.result)))
                if only_interval and entry.result.own_segments:
                    beside = {"rank": "", "runs": "", "name": f"  {SHIFTED}", "apart": entry.apart}
                    rows.append(beside | dict(entry.result.cells(_shifted(entry))))
            return rows

        references: list[Row] = [
            {"name": name, "method": name, "signature": self.board.file.signature, **cells(values)}
            for name, values in self.board.file.references.items()
        ]
        reported: list[Row] = [
            {"name": f"{row.method} *" if row.disputed else row.method, "method": row.method, "paper": row.citation}
            | {"year": str(row.year) if row.year else None, "protocol": row.protocol}
            | {metric.name: metric.cell(row.metrics.get(metric.name)) for metric in self.board.metrics}
            for row in self.reported
        ]
        return [lines(self.verified), lines(self.apart), references, reported]

    def to_dict(self) -> dict[str, Any]:
        return Overview([self]).to_dict()

    def content(self) -> dict[str, Any]:
        def intervals(result: Result) -> dict[str, dict[str, float | None]]:
            return {
                name: {"mean": mean, "low": low, "high": high}
                for name, (mean, low, high, _) in result.estimates.items()
            }

        def rows(ranked: Sequence[Ranked]) -> list[dict[str, Any]]:
            return [
                {"rank": rank, "id": e.id, **{key: e.provenance.to_dict().get(key) for key in _RECORDED}}
                | {"settings": e.provenance.settings, "epoch_choice": e.result.epoch, "held_out": e.result.held_out}
                | {"validation_held_out": e.provenance.validation_held_out, "rescale": e.result.rescale}
                | e.model_dump(include={"model", "listed_under", "notes", "predictions", "links"})
                | {"signature": e.result.signature, "metrics": intervals(e.result)}
                | {"answers": e.result.answers.to_dict(), SHIFTED: _shifted(e) or None, "apart": e.apart or None}
                | {"features_origin": features_origin(self.board, e)}
                | {"seeds": list(e.result.seeds), "runs": e.result.run_metrics}
                | {"run_by": run_by(e), "tests": self.verdicts[e.apart].outcomes(e), "commands": self.commands(e)}
                for rank, e in ranked
            ]

        return {
            "name": self.board.name,
            **self.board.file.model_dump(exclude={"format", "version", "reference_classes", "references"}),
            "references": {name: intervals(row) for name, row in self.board.file.references.items()},
            "verdict": self.verdict,
            "cautions": self.cautions,
            "ranked_by": self.metric.name,
            "verified": rows(self.verified),
            "ranked_apart": rows(self.apart),
            "reported": [
                {"method": q.method, "paper": q.source.paper, "tables": q.tables, "metrics": q.metrics}
                | {"year": q.year, "protocol": q.protocol, "listed_under": q.listed_under}
                for q in self.reported
            ],
        }


@dataclass(frozen=True)
class Overview(Tabular):
    """The list of boards. Only its JSON needs their tests."""

    boards: Sequence[Standings]

    def tables(self) -> Sequence[Table]:
        rows = [[t.board.name, t.board.file.title, len(t.verified), len(t.apart), len(t.reported)] for t in self.boards]
        return [simple_table(["board", "title", "verified", "ranked apart", "reported"], rows)]

    def to_dict(self) -> dict[str, Any]:
        return {"format": "vsumbench-standings", "version": 1, "boards": [board.content() for board in self.boards]}


def standings(
    board: Board, metric: str | None = None, features: str | None = None, shown: Sequence[str] = ()
) -> Standings:
    ranking, *columns = (
        find_metric(name, board.metrics, f"metric of {board.name}") for name in (metric or board.file.ranked_by, *shown)
    )
    whole = Standings(board, ranking, columns or board.metrics, [], [], _quoted(board.reported()), board.entries())
    return whole.view(ranking, features)


def source_notes(rows: Sequence[Quoted]) -> list[str]:
    papers = (row.source for row in rows)
    return list(dict.fromkeys(f"{paper.name}: {paper.paper} {paper.notes or ''}".strip() for paper in papers))


def features_origin(board: Board, entry: Entry) -> str | None:
    """Published features are known by their digest. A run may have recorded only the name of its copy."""
    record, published = entry.provenance, (part.features for part in feature_parts(board.file.dataset).values())
    return next((p.origin for p in published if p and record.features_digest in p.same_as), record.features_origin)


def entry_facts(table: Standings, entry: Entry) -> dict[str, str]:
    """An entry's description, by heading."""
    # Earlier entries gave a part of the command as their code.
    record = entry.provenance
    code = None if record.code and record.code.startswith("vsumbench run ") else record.code
    origin = features_origin(table.board, entry) or (None if entry.features == NO_FEATURES else "not stated")
    facts = {"Run by": run_by(entry), "Features": entry.features, "Features' origin": origin}
    facts |= {"Features' digest": (record.features_digest or "")[:12], "Settings": record.variant}
    facts |= {"Epoch": record.epoch_label, "Settings chosen": record.settings_label, "Held out": entry.result.held_out}
    optional: dict[str, str | None] = {
        "Identity": ", ".join(f"{name}: {_short(value)}" for name, value in record.identity.items())
    }
    optional |= {"Rescaled by": entry.result.rescale, "Answers": " ".join(entry.result.answers.caveats)}
    optional |= {"Caution": table.board.file.cautions.get(entry.method), "Notes": entry.notes, "Paper": record.paper}
    return {heading: text for heading, text in {**facts, **optional, "Code": code, "Id": entry.id}.items() if text}


def entry_listing(table: Standings, entry: Entry) -> Listing:
    """One entry, with the commands that reproduce its scores."""
    board, means = table.board, entry.result.estimates
    ways = {"train": training_commands(board, entry), "rescore": rescoring_commands(board, entry)}
    ways["predictions"] = board.predictions_at(entry)
    facts = simple_table(["about", entry.method], [list(pair) for pair in entry_facts(table, entry).items()])
    tests = ", ".join(table.verdicts[entry.apart].words(entry))
    scores = simple_table(
        ["metric", "mean", SHIFTED],
        [
            [m.label, m.cell(*means[m.name][:3]), m.cell(_shifted(entry).get(m.name))]
            for m in table.metrics
            if m.name in means
        ],
        caption=[f"In {table.metric.label}: {tests}.", EXPLANATION] if tests else [],
        signature=entry.result.signature,
    )
    again = simple_table(["reproduce", "with"], [[way, line] for way, lines in ways.items() for line in lines])
    own = replace(table, reported=[], verified=[r for r in table.verified if r.entry.id == entry.id])
    own = replace(own, apart=[r for r in table.apart if r.entry.id == entry.id])
    return Listing([facts, scores, again], own.to_dict() | {"reproduce": ways})


def _short(value: str) -> str:
    """A long checksum is shown by its start, which fits a phone. The entry's file has all of it."""
    return re.sub(r"\b([0-9a-f]{16})[0-9a-f]{24,}\b", r"\1", value)


def _shifted(entry: Entry) -> dict[str, float]:
    return entry.result.shifted.metrics if entry.result.shifted else {}


def _ranked_groups(entries: Sequence[Entry], metric: Metric) -> dict[str, list[Ranked]]:
    """By why they are ranked apart. The others are under ""."""
    reasons = sorted({"", *(entry.apart for entry in entries)})
    return {why: _ranked([entry for entry in entries if entry.apart == why], metric) for why in reasons}


def _ranked(entries: Sequence[Entry], metric: Metric) -> list[Ranked]:
    merits = {e.id: metric.merit(e.result.metrics[metric.name]) for e in entries if metric.name in e.result.metrics}
    ranks = {id: 1 + sum(other > merit + SAME_MEAN for other in merits.values()) for id, merit in merits.items()}
    ordered = sorted(entries, key=lambda entry: (ranks.get(entry.id, len(entries) + 1), entry.id))
    return [Ranked(ranks.get(entry.id), entry) for entry in ordered]


def _quoted(papers: Sequence[Reported]) -> list[Quoted]:
    """In order of method, so that two papers' values for one method are next to each other."""
    by_method: dict[str, list[Quoted]] = defaultdict(list)
    for paper in papers:
        for row in paper.rows:
            claims = by_method[re.sub(r"[\s_-]+", "", row.method.casefold())]
            if not claims or claims[-1].source is not paper or set(claims[-1].metrics) & set(row.metrics):
                claims.append(Quoted(paper, row.method, row.year, row.protocol, row.listed_under))
            if row.table is not None:
                claims[-1].tables.append(row.table)
            claims[-1].metrics |= row.metrics
    for claims in by_method.values():
        for one, other in permutations(claims, 2):
            differs = any(other.metrics.get(metric, value) != value for metric, value in one.metrics.items())
            one.disputed |= differs and one.source is not other.source
    return [quoted for method in sorted(by_method) for quoted in by_method[method]]
