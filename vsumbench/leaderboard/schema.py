"""The JSON files of a board. `vsumbench leaderboard schema` prints their JSON Schema."""

import json
import re
import unicodedata
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    model_serializer,
    model_validator,
)

from vsumbench.core.arrays import digest
from vsumbench.core.choices import EpochChoice
from vsumbench.core.errors import one_line
from vsumbench.core.provenance import HeldOut, Provenance, Tuning

VERSION = 2  # of boards, entries and reported rows
RANKED_APART = ("test", "unknown")
# The reference rows that entries are tested against: what chance gets, and the level to reach.
CHANCE_ROWS, GOAL_ROWS = ("random", "random crops"), ("human", "full videos")
MOST_LINKED_BYTES, MOST_LINKED_FILES = 512 * 2**20, 10_000  # of one entry

Name = Annotated[str, AfterValidator(lambda text: one_line(text, "A name"))]
Line = Annotated[str, AfterValidator(lambda text: one_line(text, "This", 1000))]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class MetricValue(Strict):
    """A mean as a fraction, and its 95% interval over videos."""

    mean: float
    low: float
    high: float


class VideoValues(Strict):
    """One test video's values, averaged over the entry's runs."""

    fold: int | None
    video: str
    group: str | None = Field(default=None, description="For a query, the video that it is about.")
    category: str | None = Field(
        default=None, description="Its category, if the protocol first averages within categories."
    )
    metrics: dict[str, float]

    @model_serializer(mode="wrap")
    def _without_empty_sets(self, usual: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in usual(self).items() if value is not None or key == "fold"}


class Values(Strict):
    """Everything that `vsumbench leaderboard check` recomputes for an entry."""

    signature: Line
    metrics: dict[str, MetricValue]
    runs: list[dict[str, float]] = Field(description="The means of each run, in the order of `seeds`.")
    videos: list[VideoValues]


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
    kind: Literal["scores", "summary"] | None = None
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


class Description(Strict):
    """What an entry's runs recorded, or what its submitter says. Nothing here can be recomputed."""

    method: Name
    features: Name
    epoch_choice: EpochChoice
    preset: Name | None = None
    seeds: list[int | None] = Field(description="One for each run; null if it is not known.", min_length=1)
    run_by: Literal["authors", "third party", "vsumbench"] | None = None
    model: Name | None = Field(
        None, description="The model of vsumbench that was trained, if the method has another name."
    )
    paper: Line | None = None
    code: Line | None = None
    notes: Line | None = None
    settings: dict[Name, JsonValue] = Field({}, description="The settings that differ from the preset's.")
    search: Tuning | None = Field(None, description="The grid, the metric and each fold's choice, if it was tuned.")
    rescale: Literal["sigmoid", "minmax"] | None = None
    features_digest: Line | None = None
    held_out: HeldOut = Field("unchecked", description="What the submitted files showed about leaks.")
    validation_held_out: bool = Field(
        False, description="Whether the videos that chose the epoch were kept out of training."
    )

    @property
    def provenance(self) -> Provenance:
        shared = self.model_dump(include=set(Provenance.__dataclass_fields__) - {"search"})
        return Provenance(epoch=self.epoch_choice, search=self.search, **shared)

    @property
    def apart(self) -> bool:
        return self.epoch_choice in RANKED_APART

    @property
    def variant(self) -> str:
        return self.provenance.variant

    @property
    def id(self) -> str:
        """The name of the entry's files: plain, and different for names that differ only in their punctuation."""
        settings = json.dumps(self.settings, sort_keys=True) if self.settings else ""
        parts = [part.casefold() for part in (self.method, self.features, self.preset or "", settings)]
        if self.search:
            parts.append(f"tuned {json.dumps([self.search.grid, self.search.metric], sort_keys=True)}")
        words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", " ".join(parts)))
        return f"{'-'.join(words)[:60].rstrip('-') or 'entry'}-{digest(*parts, self.apart)[:6]}"


class Entry(Description):
    """entries/ID.json: a verified entry."""

    format: Literal["vsumbench-entry"] = "vsumbench-entry"
    version: int = VERSION
    predictions: Digest = Field(
        description="The digest of the arrays in the .npz beside this file, or in the linked files."
    )
    links: Links | None = Field(None, description="If given, there is no .npz.")
    figures: Values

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
    references: dict[Name, dict[str, MetricValue]]
    reference_videos: dict[Name, list[VideoValues]] = Field(
        {}, description="Each video's values, for the reference rows that entries are tested against."
    )
    reference_classes: dict[Name, dict[str, dict[str, list[str | None]]]] = Field(
        {}, description="For classification: each reference row's predicted classes, by metric, video and draw."
    )


class ReportedRow(Strict):
    table: int | None = None
    method: Name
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
    return {"format": file.format, "version": file.version} | file.model_dump()


def json_schema() -> dict[str, Any]:
    files = TypeAdapter[Any](Annotated[BoardFile | Entry | Reported, Field(discriminator="format")])
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A file of a vsumbench leaderboard"}
    return head | {key: value for key, value in files.json_schema().items() if key != "discriminator"}
