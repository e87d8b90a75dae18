"""From a method to its result. Every command that shows a figure comes through `Evaluation`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from vsumbench.core.choices import Kind
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, VsumbenchError, counted, listed, option
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Predictions
from vsumbench.core.protocol import Protocol
from vsumbench.core.split import Split
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Video
from vsumbench.report.cells import printable
from vsumbench.scoring.align import fitting_dataset
from vsumbench.scoring.epochs import Chosen, EpochChooser, no_validation_choice
from vsumbench.scoring.measures import MetricNames, measures_of
from vsumbench.scoring.method import Method, Source, read_method, shared_provenance
from vsumbench.scoring.metric import Measure, Metric, measured
from vsumbench.scoring.names import path_names
from vsumbench.scoring.outputs import LengthError, Output, Prepared, checked_output, prepare
from vsumbench.scoring.protocols import protocol_label
from vsumbench.scoring.request import LAST, VALIDATION, Request
from vsumbench.scoring.result import Result
from vsumbench.scoring.signature import (
    NONSTANDARD,
    SEEN,
    SYNTHETIC,
    Signature,
    content_digest,
    split_label,
    videos_label,
)
from vsumbench.scoring.significance import VideoResult
from vsumbench.summary.batches import in_batches


def evaluate(
    predictions: Source,
    dataset: Dataset | str,
    *,
    split: Split | PathLike | None = None,
    fold: int | None = None,
    part: str = "test",
    protocol: Protocol | str | None = None,
    metrics: MetricNames = None,
    epoch: int | str | None = None,
    select_by: str | Metric | None = None,
    rescale: str | None = None,
    time_base: TimeBase | None = None,
    kind: Kind | None = None,
    column: str | None = None,
    include_seen: bool = False,
) -> Result:
    """Score {video: scores}, a list of those (one for each fold), a `Predictions`, or a file or folder.

    split, fold, part: whose videos are scored. A run's folder brings its own split. `part="validation"` scores the
        validation videos in place of the test videos.
    metrics: names, or your own `Metric`s. Each is computed or raises. By default you get every built-in one that the
        data allows, and the notes say why any is missing.
    epoch, select_by: for a folder of epochs, a number, "last" (the default) or "validation", chosen by F unless
        `select_by` names another metric.
    rescale, time_base, kind, column: how the values are read, where a file does not say.
    include_seen: score videos that the model is known to have learnt from. The signature then fits no other.
    """
    request = Request.of(
        dataset,
        split=split,
        fold=fold,
        part=part,
        protocol=protocol,
        metrics=metrics,
        epoch=epoch,
        select_by=select_by,
        rescale=rescale,
        time_base=time_base,
        kind=kind,
        column=column,
        include_seen=include_seen,
    )
    evaluation = Evaluation(read_method(predictions, column), request)
    check_epoch_applies([evaluation])
    return checked_result(evaluation)


class Evaluation:
    """One method under one request. Unless `own_split` is false, a run's split stands in where none is asked for."""

    def __init__(self, method: Method, request: Request, own_split: bool = True) -> None:
        splits = [run.own_split(request.dataset) for run in method.runs]
        if own_split and request.split is None and all(splits):
            request = replace(request, split=splits[0])
        if request.part == VALIDATION and request.split is None:
            raise InputError(f"Validation videos belong to a split. Give {option('split')}.")
        self.method, self.request = method, request
        self.choosers = [EpochChooser(*pair, request, score_aligned) for pair in zip(method.runs, splits, strict=True)]

    @cached_property
    def chosen(self) -> list[Chosen]:
        """Each run's predictions, as they are scored."""
        return self.at(self.request.epoch)

    @cached_property
    def result(self) -> Result:
        return self.result_of(self.chosen)

    def at(self, epoch: int | str | None) -> list[Chosen]:
        runs = [chooser.choose(epoch) for chooser in self.choosers]
        if len({run.predictions.kind for run in runs}) > 1:
            raise InputError(f"Some runs in {self.method.path} are scores and others summaries. Give them apart.")
        if self.method.has_epochs and len({run.predictions.provenance.epoch for run in runs}) > 1:
            unknown = [replace(run.predictions.provenance, epoch="unknown") for run in runs]
            runs = [
                r._replace(predictions=replace(r.predictions, provenance=p)) for r, p in zip(runs, unknown, strict=True)
            ]
        shared_provenance([run.predictions.provenance for run in runs], self.method.path)
        return runs

    def result_of(self, runs: Sequence[Chosen]) -> Result:
        results = [score_aligned(run.predictions, self.request) for run in runs]
        result, path = joined(results, self.method.path), self.method.path
        name = result.provenance.method or (path_names([path], result.dataset)[0] if path else result.name)
        notes = dict.fromkeys([*(note for run in runs for note in run.notes), *result.notes])
        return replace(result, name=printable(" ".join(name.split()))[:200] or result.name, notes=tuple(notes))


def check_epoch_applies(evaluations: Sequence[Evaluation]) -> None:
    """An option that chooses an epoch must find some to choose from."""
    choosers = [chooser for evaluation in evaluations for chooser in evaluation.choosers]
    if not evaluations or (epoch := evaluations[0].request.epoch) in (None, LAST):
        return
    paths = listed(evaluation.method.path or "the predictions" for evaluation in evaluations)
    if not any(chooser.run.has_epochs for chooser in choosers):
        raise InputError(f"{paths}: not a folder of epochs. Leave out {option('epoch')}.")
    if epoch == VALIDATION and not any(chooser.has_choice for chooser in choosers):
        raise no_validation_choice(paths)


def checked_result(evaluation: Evaluation) -> Result:
    """The result, if it has every metric that was asked for by name."""
    result = evaluation.result
    if lacking := [metric.label for metric in evaluation.request.metrics if metric not in result.definitions]:
        raise InputError(f"{listed(lacking)}: undefined for every one of these videos. Choose other metrics.")
    return result


def joined(results: Sequence[Result], where: object) -> Result:
    """The seeds of one method, as one result."""
    first = results[0]
    if len(results) == 1:
        return first
    if other := [result for result in results if result.signature != first.signature]:
        raise InputError(
            f"The runs in {where} were not scored on the same videos, folds and protocol:\n  {first.signature}\n  "
            f"{other[0].signature}\nGive {option('split')}, and predictions for all its test videos."
        )
    runs = [rows for result in results for rows in result.runs]
    if len({tuple(row[:2] for row in rows) for rows in runs}) > 1:
        raise InputError(f"The runs in {where} number their folds differently. Give {option('split')}.")
    return replace(
        first,
        runs=tuple(runs),
        definitions=tuple(metric for metric in first.definitions if all(metric in r.definitions for r in results)),
        seeds=tuple(seed for result in results for seed in result.seeds),
        provenance=shared_provenance([result.provenance for result in results], where),
        notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
    )


def score_aligned(predictions: Predictions, request: Request) -> Result:
    """The figures of one run that `align` has passed."""
    dataset, protocol, info = request.dataset, request.protocol, request.dataset.info
    notes: list[str] = []
    ids = list(dict.fromkeys(id for videos in predictions.folds.values() for id in videos))
    measures = _usable_measures(request, ids, predictions.kind == "summary", notes)
    knapsack = protocol.selection == "knapsack" and any(m.judges_summary(info, protocol) for m in measures)
    metrics = request.metrics or [metric for measure in measures for metric in measure.metrics]
    # Which of each measure's values are kept, and under which names.
    kept = [[(i, metric.name) for i, metric in enumerate(m.metrics) if metric in metrics] for m in measures]

    rows = []
    signed = [measure for measure in measures if measure.signed]
    fingerprints: dict[str, dict[str, str]] = {measure.name: {} for measure in signed}
    remarks: dict[str, dict[str, None]] = defaultdict(dict)
    refitted: dict[str, None] = {}
    nonstandard: dict[str, dict[str, None]] = defaultdict(dict)
    for batch in in_batches(_outputs(predictions, request, knapsack), lambda item: item[1].video.n_frames):
        _, prepared_videos, outputs = zip(*batch, strict=True)
        scored: list[dict[str, float]] = [{} for _ in batch]
        for names, found in zip(kept, measured(measures, prepared_videos, outputs), strict=True):
            for position, name in names:
                for own, values in zip(scored, found, strict=True):
                    if (value := values[position]) is not None:
                        own[name] = value
        for (fold, prepared, output), own in zip(batch, scored, strict=True):
            video, id = prepared.video, prepared.video.id
            for kind in signed:
                measure = prepared.measures[kind]
                fingerprints[kind.name][id] = measure.fingerprint
                for field in measure.nonstandard:
                    nonstandard[field][id] = None
            if output.uncut is not None:
                refitted[id] = None
            for remark in output.remarks:
                remarks[remark][id] = None
            rows.append(VideoResult(fold, id, own, video.group, _category(video, protocol)))

    undefined = {m.name: list(dict.fromkeys(row.video for row in rows if m.name not in row.values)) for m in metrics}
    if refitted:
        notes.append(
            f"Cut or padded with zeros {counted(len(refitted), 'prediction')} of another length, as the protocol "
            f"{protocol.name} does: {listed(refitted, 3)}."
        )
    notes += [f"{remark}: {listed(videos)}." for remark, videos in remarks.items()]
    notes += [
        f"{metric.label} is undefined for {counted(len(videos), 'video')}, left out of its mean: {listed(videos)}."
        for metric in metrics
        if (videos := dict.fromkeys(undefined[metric.name]))
    ]
    notes += [
        f"Not the standard {field} of {dataset.name} ({listed(videos, 3)}): not comparable with published figures."
        for field, videos in nonstandard.items()
    ]
    marks = {SYNTHETIC: info.synthetic, NONSTANDARD: bool(nonstandard), SEEN: predictions.provenance.includes_seen}
    return Result(
        signature=_signature(predictions, request, fingerprints, (mark for mark in marks if marks[mark])),
        protocol=protocol,
        runs=(tuple(rows),),
        definitions=tuple(metric for metric in metrics if len(undefined[metric.name]) < len(ids)),
        dataset_videos=len(dataset.catalog.labelled_ids),
        provenance=replace(predictions.provenance, seen={}),
        seeds=(predictions.provenance.seed,),
        split=request.split.name if request.split else None,
        rescale=None if predictions.kind == "summary" else request.rescale,
        notes=tuple(notes),
    )


def _outputs(
    predictions: Predictions, request: Request, knapsack: bool
) -> Iterator[tuple[int | None, Prepared, Output]]:
    dataset, info = request.dataset, request.dataset.info
    for fold, videos in predictions.folds.items():
        for id in videos:
            prepared = prepare(dataset.video(id), info, request.protocol)
            try:
                yield fold, prepared, checked_output(predictions, fold, prepared, request.rescale, knapsack)
            except LengthError as error:
                hint = fitting_dataset(predictions, dataset)
                raise InputError(f"{error.found} {hint}" if hint else str(error)) from None


def _category(video: Video, protocol: Protocol) -> str | None:
    """The set of items whose mean the video joins first, where the protocol takes a mean of means."""
    if protocol.average == "groups":
        return video.group or video.id
    if protocol.average == "categories" and video.label is None:
        raise InputError(f"The protocol {protocol.name} averages over categories, but {video.id} has no class label.")
    return video.label if protocol.average == "categories" else None


def _signature(
    predictions: Predictions, request: Request, fingerprints: Mapping[str, Mapping[str, str]], marks: Iterable[str]
) -> Signature:
    if request.split is None:
        videos = videos_label(request.dataset, list(predictions.folds.values()))
    else:
        videos = split_label(request.split, request.fold, request.part)
    digests = {name: content_digest(by_video.values()) for name, by_video in fingerprints.items()}
    return Signature.of(request.dataset.name, videos, protocol_label(request.protocol), digests, marks)


def _usable_measures(request: Request, ids: Sequence[str], summaries: bool, notes: list[str]) -> list[type[Measure]]:
    """Why a measure is left out goes into `notes`, or is raised if it was asked for or none is left."""
    dataset, usable = request.dataset, []
    reasons: dict[str, tuple[VsumbenchError, list[str]]] = {}
    for measure in measures_of(request.protocol, request.metrics):
        try:
            if summaries and not measure.judges_summary(dataset.info, request.protocol):
                say = option("kind", "scores")
                raise InputError(f"a binary summary ranks nothing. If its 0s and 1s are scores, say {say}.")
            for field in measure.needs(dataset.info, request.protocol):
                require_field(dataset, ids, field)
            usable.append(measure)
        except (InputError, MissingDataError) as error:
            reasons.setdefault(str(error), (error, []))[1].append(measure.title)
    messages = [f"No {', '.join(titles)}: {reason}" for reason, (_, titles) in reasons.items()]
    if reasons and (request.metrics or not usable):
        raise type(next(iter(reasons.values()))[0])("\n".join(messages))
    notes += messages
    return usable


def require_field(dataset: Dataset, ids: Iterable[str], field: str) -> None:
    """Fetch it, unless these videos have it."""

    def lacking() -> list[str]:
        return [id for id in ids if getattr(dataset.video(id), field) is None]

    if not dataset.holds(field) and lacking():
        dataset.require(field)
        if missing := lacking():
            raise MissingDataError(f"{dataset.name} has no {field} for {listed(missing, 3)}.")
