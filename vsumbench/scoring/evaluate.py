"""Scoring predictions."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Kind, Predictions, as_scores
from vsumbench.core.protocol import Protocol
from vsumbench.core.result import Result, VideoResult
from vsumbench.core.split import Split
from vsumbench.core.time_base import TimeBase
from vsumbench.formats.prediction_folders import read_predictions
from vsumbench.scoring.availability import check_scorable, usable_measures, wanted_metrics
from vsumbench.scoring.matching import fitting_dataset, match
from vsumbench.scoring.outputs import LengthError, check_reading, is_summary, scores_output, summary_output
from vsumbench.scoring.prepared import prepare
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.signature import signature, videos_label
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

AnyPredictions = Predictions | Mapping[str, Any] | Sequence[Mapping[str, Any]] | PathLike


def as_predictions(given: AnyPredictions) -> Predictions:
    if isinstance(given, Predictions):
        return given
    if isinstance(given, str | os.PathLike):
        return read_predictions(given)
    if isinstance(given, Mapping):
        return Predictions({None: given})
    folds: Any = given
    if isinstance(folds, Sequence) and all(isinstance(fold, Mapping) for fold in folds):
        return Predictions(dict(enumerate(folds)))
    raise InputError(f"Predictions are {{video: scores}}, a list of those, or a path; found {type(given).__name__}.")


def evaluate(
    predictions: AnyPredictions,
    dataset: Dataset | str,
    *,
    split: Split | PathLike | None = None,
    fold: int | None = None,
    protocol: Protocol | str | None = None,
    metrics: Iterable[str] | None = None,
    rescale: str | None = None,
    time_base: TimeBase | None = None,
    kind: Kind | None = None,
) -> Result:
    """Score {video: scores}, a list of those (one for each fold), a `Predictions`, or a file or folder.

    By default every metric that the data allows is computed, and the notes say why any is not. A metric that
    is asked for by name is computed or raises.
    """
    dataset = check_scorable(as_dataset(dataset))
    protocol = get_protocol(protocol, dataset.info)
    wanted = wanted_metrics(metrics)
    check_reading(rescale, kind)
    given = as_predictions(predictions)
    given = replace(given, time_base=time_base or given.time_base, kind=kind or given.kind)
    split = None if split is None else load_split(split, dataset)
    notes: list[str] = []
    matched = match(given, dataset, split, fold, notes)

    def where(index: int | None, id: str) -> str:
        return f"{given.source}: {id}" + (f" in fold {index}" if index in given.folds and index is not None else "")

    folds = {i: {id: as_scores(raw, where(i, id)) for id, raw in videos.items()} for i, videos in matched.items()}
    pairs = ((dataset.backing.video(id), values) for videos in folds.values() for id, values in videos.items())
    summaries = given.kind == "summary" if given.kind else is_summary(pairs)
    ids = list(dict.fromkeys(id for videos in folds.values() for id in videos))
    measures = usable_measures(dataset, ids, protocol, wanted, summaries, notes)
    info = dataset.info
    knapsack = protocol.selection == "knapsack" and any(m.judges_summary(info, protocol) for m in measures)

    rows = []
    fingerprints: dict[str, dict[str, str]] = {measure.name: {} for measure in measures}
    remarks: dict[str, dict[str, None]] = defaultdict(dict)
    nonstandard: dict[str, dict[str, None]] = defaultdict(dict)
    for index, videos in folds.items():
        for id, values in videos.items():
            prepared = prepare(dataset.backing.video(id), info, protocol)
            try:
                if summaries:
                    output = summary_output(values, prepared, given.time_base, where(index, id))
                else:
                    output = scores_output(values, prepared.video, given.time_base, rescale, knapsack, where(index, id))
            except LengthError as error:
                hint = fitting_dataset(given, dataset)
                raise InputError(f"{str(error).partition(' Nothing is')[0]} {hint}" if hint else str(error)) from None
            scored: dict[str, float] = {}
            for measure in (cls.of(prepared) for cls in measures):
                scored.update(zip(measure.metrics, measure(output), strict=True))
                fingerprints[measure.name][id] = measure.fingerprint
                for field in measure.nonstandard:
                    nonstandard[field][id] = None
            for remark in output.remarks:
                remarks[remark][id] = None
            rows.append(VideoResult(index, id, {name: scored[name] for name in wanted} if wanted else scored))

    notes += [f"{remark}: {listed(videos)}." for remark, videos in remarks.items()]
    notes += [
        f"Not the standard {field} of {dataset.name} ({listed(videos, 3)}): not comparable with published figures."
        for field, videos in nonstandard.items()
    ]
    label = videos_label(dataset, {index: list(videos) for index, videos in folds.items()}, split, fold)
    return Result(
        dataset=dataset.name,
        signature=signature(dataset, label, protocol, fingerprints, not nonstandard),
        protocol=protocol,
        videos=tuple(rows),
        dataset_videos=len(dataset.catalog.labelled_ids),
        split=split.name if split else None,
        standard=not nonstandard,
        synthetic=info.synthetic,
        rescale=None if summaries else rescale,
        notes=tuple(notes),
    )
