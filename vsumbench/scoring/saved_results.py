"""Reading a result's document, from a file or from a board. What it says about leaks is derived again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any

from vsumbench.core.catalog import builtin_catalog
from vsumbench.core.choices import Rescaling
from vsumbench.core.errors import InputError, one_line
from vsumbench.core.files import PathLike, check_format, read_json, validated
from vsumbench.core.provenance import FoldTraining, HeldOut, Provenance, weakest
from vsumbench.core.spec import builtin_names
from vsumbench.scoring.accuracy import CLASSIFICATION, accuracies
from vsumbench.scoring.answer_record import AnswerRecord
from vsumbench.scoring.measures import METRICS
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.result import FORMAT, VERSION, Result
from vsumbench.scoring.signature import Signature
from vsumbench.scoring.significance import VideoResult


@dataclass
class StoredRun:
    seed: int | None = None
    metrics: dict[str, float] = field(default_factory=dict)  # read only if the run has no videos of its own
    videos: list[dict[str, Any]] | None = None


@dataclass
class StoredShifts:
    videos: list[dict[str, Any]]


@dataclass
class StoredResult:
    """The part of a result's JSON from which the rest is computed. A board stores only this part, and the means."""

    signature: str
    videos: list[dict[str, Any]]
    dataset_videos: int
    name: str = "predictions"
    split: str | None = None
    rescale: Rescaling | None = None
    answers: AnswerRecord = field(default_factory=AnswerRecord)
    notes: tuple[str, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)
    training: tuple[FoldTraining, ...] = ()
    own_metrics: list[dict[str, Any]] = field(default_factory=list)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    runs: list[StoredRun] = field(default_factory=list)
    shifted: StoredShifts | None = None


def load_result(path: PathLike) -> Result:
    """Read a result that `Result.save` or `vsumbench score --json` wrote.

    It needs neither the predictions nor the dataset. `compare` takes a loaded result in place of predictions.

    Args:
        path: The JSON file.

    Returns:
        The result. Its means are computed again from each video's values.

    Raises:
        InputError: The file is not a result, is damaged, or comes from a newer version of vsumbench.

    Example:
        ```python
        demo = vb.load("demo")
        vb.evaluate({video.id: video.gtscore for video in demo}, demo).save("result.json")
        print(vb.load_result("result.json").metrics["f1"])
        ```
    """
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    # Only a board's intervals are checked, so only a board's are believed.
    return replace(result_from(_upgraded(document, path), path), intervals={})


def result_from(document: object, where: object) -> Result:
    stored = validated(StoredResult, document, where)
    signature, runs = Signature(stored.signature), stored.runs or [StoredRun()]
    own = {metric.name: metric for metric in (validated(Metric, each, where) for each in stored.own_metrics)}
    classified = accuracies(name for name in runs[0].metrics if name not in own)
    known = METRICS | classified | own
    rows = [_rows(run.videos, known, where) for run in runs if run.videos] or [_rows(stored.videos, known, where)]
    run_means = () if len(rows) == len(runs) and rows[0] else tuple(run.metrics for run in runs)
    held = {name for row in rows[0] for name in row.values} or runs[0].metrics.keys()
    definitions = tuple(metric for name, metric in known.items() if name in held)
    if not definitions or len({tuple(row[:2] for row in each) for each in rows}) > 1:
        raise InputError(f"{where} holds no scores, or its runs differ in their videos. Score it again.")
    shifted = _rows(stored.shifted.videos, known, where) if stored.shifted else ()
    if shifted and {row[:2] for row in shifted} != {row[:2] for row in rows[0]}:
        raise InputError(f"{where}: its shifted row has other videos than the result. Score it again.")
    provenance = Provenance.from_dict(stored.provenance, where)
    result = Result(
        signature,
        CLASSIFICATION if classified else get_protocol(signature.protocol),
        tuple(rows),
        definitions,
        stored.dataset_videos,
        one_line(stored.name, f"{where}: the name"),
        provenance,
        tuple(run.seed for run in runs),
        split=stored.split,
        rescale=stored.rescale,
        answers=stored.answers,
        notes=stored.notes,
        training=stored.training,
        run_means=run_means,
        intervals=stored.intervals,
        shifts={(row.fold, row.video): row.values for row in shifted},
    )
    return with_derived_held_out(result) if provenance.held_out else result


def _rows(stored: list[dict[str, Any]], known: Mapping[str, Metric], where: object) -> tuple[VideoResult, ...]:
    def parts(row: dict[str, Any]) -> tuple[Any, ...]:
        values = {name: value for name, value in row.items() if name in known and value is not None}
        return row.get("fold"), row.get("video"), values, row.get("group"), row.get("category"), row.get("upload")

    rows = validated(tuple[VideoResult, ...], list(map(parts, stored)), f"{where}: videos")
    if odd := [row.video for row in rows if not all(map(isfinite, row.values.values()))]:
        raise InputError(f"{where}: {odd[0]} has a score that is not finite. Score it again.")
    return rows


def with_derived_held_out(result: Result) -> Result:
    """The result, claiming no more about leaks than its record of training supports."""
    tested = result.signature.tested
    test_part = tested.split is not None and not tested.validation
    seen = {fold.fold: set(fold.others) for fold in result.training if test_part or not fold.split_part}
    supported: HeldOut = "unchecked"
    if all(row.fold in seen and f"{result.dataset}/{row.video}" not in seen[row.fold] for row in result.videos):
        supported = "checked"
    elif test_part and result.held_out == "implied":
        supported = "implied"
    return replace(result, provenance=replace(result.provenance, held_out=weakest(result.held_out, supported)))


def _upgraded(document: dict[str, Any], path: PathLike) -> dict[str, Any]:
    if document["version"] == VERSION:
        return document
    stored = validated(StoredResult, document, path)
    record = stored.provenance or {"epoch": document.get("epoch")}
    match document:  # version 1 said "last" even where the folds ended at different epochs
        case {"version": 1, "epoch": "last", "epochs": {"last": {"epochs": [first, *others]}}}:
            record = record if others.count(first) == len(others) else {"epoch": "unknown"}
    provenance = Provenance.from_dict(record, path)
    own_split = provenance.split_digest == Signature(stored.signature).tested.digest
    folds = [row.get("fold") for row in stored.videos]
    return document | {"provenance": record, "training": earlier_training(provenance, own_split, folds)}


def earlier_training(record: Provenance, under_its_split: bool, folds: list[int | None]) -> tuple[FoldTraining, ...]:
    """Earlier documents list no training videos, but may name the split or the built-in datasets that hold them."""
    named = bool(record.trained_on) and set(record.trained_on) <= set(builtin_names())
    if record.held_out != "checked" or not (under_its_split or named):
        return ()
    datasets = () if under_its_split else record.trained_on
    others = tuple(f"{name}/{id}" for name in datasets for id in builtin_catalog(name).ids)
    return tuple(FoldTraining(fold, under_its_split, others) for fold in dict.fromkeys(folds))
