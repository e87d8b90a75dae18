"""From a method to its result. Every command that shows a score gets it from `Evaluation`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, VsumbenchError, counted, listed, option
from vsumbench.core.predictions import Predictions
from vsumbench.core.protocol import Protocol
from vsumbench.core.provenance import FoldTraining
from vsumbench.core.video import Video
from vsumbench.report.cells import printable
from vsumbench.scoring.align import fitting_dataset
from vsumbench.scoring.answer_record import Fate, record_of
from vsumbench.scoring.coverage import departures, has_official_split, official_split_of
from vsumbench.scoring.epochs import Chosen, EpochChooser, no_validation_choice, path_shown
from vsumbench.scoring.measures import measures_of
from vsumbench.scoring.method import Method, shared_provenance
from vsumbench.scoring.metric import Measure, with_values
from vsumbench.scoring.names import path_names
from vsumbench.scoring.placing import LengthError, Placed, checked_output, prepare
from vsumbench.scoring.protocols import protocol_label
from vsumbench.scoring.request import LAST, VALIDATION, Request
from vsumbench.scoring.result import Result, join_seeds
from vsumbench.scoring.shifts import Kept, Shifts
from vsumbench.scoring.signature import (
    NONSTANDARD,
    OWN_SEGMENTS,
    SEEN,
    SYNTHETIC,
    Signature,
    Tested,
    content_digest,
)
from vsumbench.scoring.significance import VideoResult


class Evaluation:
    """One method under one request. If the request has no split, the run's own is used, or else the official
    one that its predictions are for.
    """

    def __init__(self, method: Method, request: Request) -> None:
        splits = [run.own_split(request.dataset) for run in method.runs]
        if request.split is None and all(splits):
            request = replace(request, split=splits[0])
        runs = list(method.runs)
        if request.split is None and has_official_split(request):
            with path_shown(runs[0], request):
                first = replace(runs[0], kind=request.kind).read_pooled()
            request = replace(request, split=official_split_of(first, request))
            if not runs[0].has_epochs and not runs[0].parts:  # so that a large file is read once
                runs[0] = replace(runs[0], given=first)
        if request.part == VALIDATION and request.split is None:
            raise InputError(f"Validation videos belong to a split. Give {option('split')}.")
        self.method, self.request = method, request
        self.choosers = [EpochChooser(*pair, request, score_aligned) for pair in zip(runs, splits, strict=True)]

    @cached_property
    def chosen(self) -> list[Chosen]:
        """Each run's predictions, as they are scored."""
        return self.at(self.request.epoch)

    @cached_property
    def result(self) -> Result:
        return self.result_of(self.chosen)

    def placed(self, fold: int | None, id: str) -> Placed:
        """The first run's output for one video."""
        return _placed(self.chosen[0].predictions, fold, id, self.request, knapsack=False)

    def at(self, epoch: int | str | None) -> list[Chosen]:
        """Each run's predictions at this choice of epoch."""
        runs = [chooser.choose(epoch) for chooser in self.choosers]
        if len({run.predictions.kind for run in runs}) > 1:
            raise InputError(
                f"Some runs in {self.method.path} hold scores and others summaries. Score them separately."
            )
        if self.method.has_epochs and len({run.predictions.provenance.epoch for run in runs}) > 1:
            runs = [_with_unknown_epoch(run) for run in runs]
        shared_provenance([run.predictions.provenance for run in runs], self.method.path)
        return runs

    def result_of(self, runs: Sequence[Chosen]) -> Result:
        results = [score_aligned(run.predictions, self.request) for run in runs]
        result, path = join_seeds(results, self.method.path), self.method.path
        name = result.provenance.method or (path_names([path], result.dataset)[0] if path else result.name)
        notes = dict.fromkeys([*(note for run in runs for note in run.notes), *result.notes])
        return replace(result, name=printable(" ".join(name.split()))[:200] or result.name, notes=tuple(notes))


def _with_unknown_epoch(run: Chosen) -> Chosen:
    provenance = replace(run.predictions.provenance, epoch="unknown")
    return run._replace(predictions=replace(run.predictions, provenance=provenance))


def check_epoch_applies(evaluations: Sequence[Evaluation]) -> None:
    """Refuse a choice of epoch if no method has epochs to choose from."""
    choosers = [chooser for evaluation in evaluations for chooser in evaluation.choosers]
    if not evaluations or (epoch := evaluations[0].request.epoch) in (None, LAST):
        return
    paths = listed(evaluation.method.path or "the predictions" for evaluation in evaluations)
    if not any(chooser.run.has_epochs for chooser in choosers):
        raise InputError(f"{paths}: not a folder of epochs. Leave out {option('epoch')}.")
    if epoch == VALIDATION and not any(chooser.has_choice for chooser in choosers):
        raise no_validation_choice(paths)


def score_aligned(predictions: Predictions, request: Request) -> Result:
    """Score the predictions of one run, as `align` returned them."""
    dataset, protocol, info = request.dataset, request.protocol, request.dataset.info
    notes: list[str] = []
    ids = list(dict.fromkeys(id for videos in predictions.folds.values() for id in videos))
    measures = _usable_measures(request, ids, predictions.kind == "summary", notes)
    selection = protocol.selection if any(m.judges_summary(info, protocol) for m in measures) else "none"
    knapsack = selection == "knapsack"
    metrics = request.metrics or [metric for measure in measures for metric in measure.metrics]

    rows = []
    signed = [measure for measure in measures if measure.signed]
    fingerprints: dict[str, dict[str, str]] = {measure.name: {} for measure in signed}
    remarks: dict[str, dict[str, None]] = defaultdict(dict)
    fates: list[tuple[Fate, str]] = []
    refitted: dict[str, None] = {}
    nonstandard: dict[str, dict[str, None]] = defaultdict(dict)
    kept: list[Kept] = []
    outputs = (
        _placed(predictions, fold, id, request, knapsack) for fold, own in predictions.folds.items() for id in own
    )
    for (fold, prepared, output), values in with_values(outputs, measures, metrics):
        video, id = prepared.video, prepared.video.id
        kept.append(Kept(fold, prepared, output))
        for kind in signed:
            measure = prepared.measures[kind]
            fingerprints[kind.name][id] = measure.fingerprint
            for field in measure.nonstandard:
                nonstandard[field][id] = None
        if output.uncut is not None:
            refitted[id] = None
        for fate in output.fates:
            fates.append((fate, id))
        for remark in output.remarks:
            remarks[remark][id] = None
        upload = video.youtube_id if video.group else None
        rows.append(VideoResult(fold, id, values, video.group, _category(video, protocol), upload))

    undefined = {m.name: list(dict.fromkeys(row.video for row in rows if m.name not in row.values)) for m in metrics}
    answers = record_of(predictions, selection, fates)
    # A measure's own remark names the flat answers already.
    notes += answers.notes(without=["flat"] if set(answers.flat) <= set().union(*remarks.values()) else [])
    if refitted:
        notes.append(
            f"Cut or padded with zeros {counted(len(refitted), 'prediction')} of another length, as the protocol "
            f"{protocol.name} does: {listed(refitted, 3)}."
        )
    notes += [f"{remark}: {listed(videos)}." for remark, videos in remarks.items()]
    notes += [
        f"{metric.label} is undefined for {counted(len(videos), 'video')}, left out of its mean: {listed(videos)}."
        for metric in metrics
        if (videos := undefined[metric.name])
    ]
    notes += [
        f"Not the standard {field} of {dataset.name} ({listed(videos, 3)}): not comparable with published scores."
        for field, videos in nonstandard.items()
    ]
    departed = departures(request, ids)
    notes += departed
    marks = {
        SYNTHETIC: info.synthetic,
        NONSTANDARD: bool(nonstandard or departed),
        SEEN: predictions.provenance.includes_seen,
        OWN_SEGMENTS: bool(answers.own_segments),
    }
    defined = tuple(metric for metric in metrics if len(undefined[metric.name]) < len(ids))
    return Result(
        signature=_signature(predictions, request, fingerprints, (mark for mark in marks if marks[mark])),
        protocol=protocol,
        runs=(tuple(rows),),
        definitions=defined,
        dataset_videos=len(dataset.catalog.labelled_ids),
        provenance=replace(predictions.provenance, seen={}),
        training=training_record(predictions, request),
        seeds=(predictions.provenance.seed,),
        split=request.split.name if request.split else None,
        rescale=None if predictions.kind == "summary" else request.rescale,
        answers=answers,
        notes=tuple(notes),
        shifts=Shifts([kept], defined, len(dataset.catalog.labelled_ids)),
    )


def training_record(predictions: Predictions, request: Request) -> tuple[FoldTraining, ...]:
    """What each fold of aligned predictions trained on, if their record shows that the scored videos were held out."""
    record, split = predictions.provenance, request.split
    if record.held_out != "checked":
        return ()
    return tuple(
        FoldTraining.of(fold, record.seen_in(fold) or {}, split.fold(fold or 0).training if split else ())
        for fold in predictions.folds
    )


def _placed(predictions: Predictions, fold: int | None, id: str, request: Request, knapsack: bool) -> Placed:
    prepared = prepare(request.dataset.video(id), request.dataset.info, request.protocol)
    try:
        return Placed(fold, prepared, checked_output(predictions, fold, prepared, request.rescale, knapsack))
    except LengthError as error:
        hint = fitting_dataset(predictions, request.dataset)
        raise InputError(f"{error.found} {hint}" if hint else str(error)) from None


def _category(video: Video, protocol: Protocol) -> str | None:
    """The category or group that the video is first averaged in, if the protocol takes a mean of means."""
    if protocol.average == "groups":
        return video.group or video.id
    if protocol.average == "categories" and video.label is None:
        raise InputError(f"The protocol {protocol.name} averages over categories, but {video.id} has no class label.")
    return video.label if protocol.average == "categories" else None


def _signature(
    predictions: Predictions, request: Request, fingerprints: Mapping[str, Mapping[str, str]], marks: Iterable[str]
) -> Signature:
    if request.split is None:
        videos = Tested.in_folds(request.dataset, list(predictions.folds.values()))
    else:
        videos = Tested.in_split(request.split, request.fold, request.part)
    digests = {name: content_digest(by_video.values()) for name, by_video in fingerprints.items()}
    return Signature.of(request.dataset.name, videos, protocol_label(request.protocol), digests, marks)


def _usable_measures(request: Request, ids: Sequence[str], summaries: bool, notes: list[str]) -> list[type[Measure]]:
    """The measures that the data allows. Any other gets a note, or an error if it was asked for or none is left."""
    dataset, usable = request.dataset, []
    reasons: dict[str, tuple[VsumbenchError, list[str]]] = {}
    for measure in measures_of(request.protocol, request.metrics):
        try:
            if summaries and not measure.judges_summary(dataset.info, request.protocol):
                say = option("as_scores", True)
                raise InputError(f"a binary summary ranks nothing. To take it as scores of 1 and 0, give {say}.")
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
    """Download the field, unless these videos have it."""

    def lacking() -> list[str]:
        return [id for id in ids if getattr(dataset.video(id), field) is None]

    if not dataset.holds(field) and lacking():
        dataset.require(field)
        if missing := lacking():
            raise MissingDataError(f"{dataset.name} has no {field} for {listed(missing, 3)}.")
