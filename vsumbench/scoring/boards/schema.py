"""The JSON files of a board. `vsumbench leaderboard schema` prints their JSON Schema."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)

from vsumbench.core.arrays import digest
from vsumbench.core.choices import EpochChoice, FailedRule, Kind, OverBudgetRule, SpanUnit
from vsumbench.core.errors import one_line
from vsumbench.core.provenance import Provenance
from vsumbench.scoring.result import Result
from vsumbench.scoring.saved_results import StoredResult, result_from

VERSION = 3  # of boards, entries and reported rows
RANKED_APART = ("test", "unknown")
CHOSEN_APART = "test videos chose the epoch or settings, or the epoch is unknown"
SEGMENTS_APART = "the summaries are not made of the dataset's shots, so their chance level is the shifted row"
MOST_LINKED_BYTES, MOST_LINKED_FILES = 512 * 2**20, 10_000  # of one entry

Name = Annotated[str, AfterValidator(lambda text: one_line(text, "A name"))]
Line = Annotated[str, AfterValidator(lambda text: one_line(text, "This", 1000))]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
ListedUnder = Annotated[Name | None, Field(description="The method whose page lists it, if that has another name.")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


STORED_DIGITS = 12
_KEPT = ("metrics", *StoredResult.__dataclass_fields__)


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return round(value, STORED_DIGITS) + 0.0 if isinstance(value, float) else value  # adding 0 turns -0.0 into 0.0


def result_document(result: Result) -> dict[str, Any]:
    """A result as a board stores it: what it is read from, and its means."""
    whole = result.to_dict()
    figures = {key: _rounded(whole.get(key)) for key in ("metrics", "intervals", "runs", "videos", "shifted")}
    return {
        key: value
        for key, value in (whole | figures).items()
        if key in _KEPT and (value or key in ("videos", "dataset_videos"))
    }


BoardResult = Annotated[
    Result,
    PlainValidator(lambda given: result_from(result_document(given) if isinstance(given, Result) else given, "it")),
    PlainSerializer(result_document),
    WithJsonSchema(
        {
            "description": "A part of a saved result, with each video's mean over the runs and each mean's interval.",
            "type": "object",
            "required": ["signature", "videos", "dataset_videos", "intervals", "runs"],
        }
    ),
]


def _public_https(url: str) -> str:
    """An entry may come from anybody, and `check` fetches what it links to."""
    if not re.fullmatch(r"https://([a-z0-9-]+\.)+(?!(localhost|local|internal)/)[a-z][a-z0-9-]+/[!-~]+", url, re.I):
        raise ValueError(f"{url[:80]!r} should be https://HOST/PATH, with a public host name and no port or password")
    return url


def _inside(path: str) -> str:
    if any(not part or part.startswith(".") or set(part) & set("\\:") for part in path.split("/")):
        raise ValueError(f"{path!r} should be a plain path inside the run's folder, such as split0/scores.json")
    return path


class Link(Strict):
    """A file of predictions that is published elsewhere."""

    path: Annotated[Name, AfterValidator(_inside)] = Field(
        description="Its path in the run's folder, which names the fold and the epoch."
    )
    url: Annotated[Line, AfterValidator(_public_https)]
    bytes: int = Field(gt=0)
    sha256: Digest


class Links(Strict):
    """Each run's files, and how they are read."""

    runs: list[Annotated[list[Link], Field(min_length=1)]] = Field(min_length=1)
    column: Name | None = None
    kind: Kind | None = None
    unit: SpanUnit | None = None
    failed: FailedRule | None = None
    over_budget: OverBudgetRule | None = None
    as_scores: bool | None = None
    row: tuple[Name, float] | None = Field(None, description="The unit and length of a row, if it is not a step.")

    @property
    def files(self) -> list[Link]:
        return [link for run in self.runs for link in run]

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if len(self.files) > MOST_LINKED_FILES or sum(link.bytes for link in self.files) > MOST_LINKED_BYTES:
            raise ValueError(f"an entry links to {MOST_LINKED_FILES:,} files and {MOST_LINKED_BYTES >> 20} MiB at most")
        for run in self.runs:
            paths = {PurePosixPath(link.path) for link in run}
            if len(paths) < len(run) or any(paths.intersection(path.parents) for path in paths):
                raise ValueError("each file of a run needs a path of its own")
        return self


class _Described(BaseModel):
    """What an entry's provenance must hold, in a form that pages and file names can take."""

    method: Name
    features: Name
    epoch: EpochChoice
    preset: Name | None = None
    paper: Line | None = None
    code: Line | None = None
    settings: dict[Name, JsonValue] = {}
    features_digest: Line | None = None
    features_origin: Line | None = None


def file_stem(names: Sequence[str], *hidden: object) -> str:
    """Plain, and different for names that differ only in their punctuation, or in what is `hidden`."""
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", " ".join(names)))
    return f"{'-'.join(words)[:60].rstrip('-') or 'entry'}-{digest(*names, *hidden)[:6]}"


class Entry(Strict):
    """entries/ID.json: a verified entry. Its provenance is what its runs recorded, or what its submitter says."""

    format: Literal["vsumbench-entry"] = "vsumbench-entry"
    version: int = VERSION
    run_by: Literal["authors", "third party", "vsumbench"] | None = None
    model: Name | None = Field(
        None, description="The model of vsumbench that was trained, if the method has another name."
    )
    listed_under: ListedUnder = None
    notes: Line | None = None
    predictions: Digest = Field(
        description="The digest of the arrays in the .npz beside this file, or in the linked files."
    )
    links: Links | None = Field(None, description="If given, there is no .npz.")
    result: BoardResult

    @model_validator(mode="after")
    def _described(self) -> Self:
        _Described(**self.provenance.to_dict())
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and self.model_dump() == other.model_dump()

    @property
    def provenance(self) -> Provenance:
        return self.result.provenance

    @property
    def method(self) -> str:
        return self.provenance.method or ""

    @property
    def features(self) -> str:
        return self.provenance.features or ""

    @property
    def may_be_inflated(self) -> bool:
        return self.result.epoch in RANKED_APART or self.provenance.chosen_on_test

    @property
    def apart(self) -> str:
        """Why it is ranked apart, if it is. Entries with the same reason are ranked and tested together."""
        reasons = {CHOSEN_APART: self.may_be_inflated, SEGMENTS_APART: self.result.own_segments}
        return "; ".join(reason for reason in reasons if reasons[reason])

    @cached_property
    def id(self) -> str:
        """The name of the entry's files."""
        record = self.provenance
        settings = json.dumps(record.settings, sort_keys=True) if record.settings else ""
        parts = [part.casefold() for part in (self.method, self.features, record.preset or "", settings)]
        if record.search:
            parts.append(f"tuned {json.dumps([record.search.grid, record.search.metric], sort_keys=True)}")
        return file_stem(parts, self.may_be_inflated)

    @property
    def predictions_file(self) -> str:
        # Named by content, so that a replaced entry keeps its predictions until the new one is in place.
        return f"{self.id}.{self.predictions[:8]}.npz"


class OwnMetric(Strict):
    """A metric that vsumbench does not have. Only a Python caller who brings its function can recompute it."""

    name: Name
    label: Name
    higher_is_better: bool
    share: bool


class BoardFile(Strict):
    """board.json: what a board fixes, and its reference rows."""

    format: Literal["vsumbench-board"] = "vsumbench-board"
    version: int = VERSION
    title: Name
    notes: Line | None = None
    task: Literal["summarization", "classification"] = "summarization"
    dataset: Name
    split: Name | None = Field(description="A split's name, or split.json in this folder; null for all videos.")
    protocol: Name = Field(description="A protocol's name. A changed protocol is spelled as in the signature.")
    signature: Line | None = Field(description="Null until somebody with the data completes the board.")
    metrics: list[Name] = Field(min_length=1)
    own_metrics: list[OwnMetric] = []
    ranked_by: Name
    cautions: dict[Name, Line] = Field({}, description="By method: a warning to show with its scores.")
    undefined_as_zero: list[Name] = Field([], description="Metrics that a board of version 1 counts so.")
    references: dict[Name, BoardResult] = Field(description="Those that entries are tested against have their videos.")
    reference_classes: dict[Name, dict[str, dict[str, list[str | None]]]] = Field(
        {}, description="For classification: each reference row's predicted classes, by metric, video and draw."
    )


class ReportedRow(Strict):
    table: int | None = None
    method: Name
    listed_under: ListedUnder = None
    year: int | None = Field(None, description="The year of the method's paper.")
    protocol: Line | None = Field(None, description="What is known of the split, the scoring and the choice of epoch.")
    metrics: dict[str, float] = Field(description="As printed, but as fractions.")


class Reported(Strict):
    """reported/NAME.json: scores copied from one paper. They are never recomputed or ranked."""

    format: Literal["vsumbench-reported"] = "vsumbench-reported"
    version: int = VERSION
    name: Name
    paper: Line
    notes: Line | None = None
    rows: list[ReportedRow]


def document(file: BoardFile | Entry | Reported) -> dict[str, Any]:
    return file.model_dump() | {"version": VERSION}


def json_schema() -> dict[str, Any]:
    files = TypeAdapter[Any](Annotated[BoardFile | Entry | Reported, Field(discriminator="format")])
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A file of a vsumbench leaderboard"}
    return head | {key: value for key, value in files.json_schema().items() if key != "discriminator"}
