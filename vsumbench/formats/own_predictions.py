"""Our prediction format: versioned JSON in which scores may declare their kind and time base."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, check_format, validated, write_json
from vsumbench.core.predictions import Kind, Predictions, as_scores
from vsumbench.core.time_base import TimeBase, Unit

FORMAT, VERSION = "vsumbench-predictions", 1


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _TimeBase(_Strict):
    unit: Unit
    size: float = 1
    listed: dict[str, list[int]] = {}


class _Fold(_Strict):
    fold: int | None = None
    videos: dict[str, Any]


class _File(_Strict):
    format: Literal["vsumbench-predictions"]
    version: int
    dataset: str | None = None
    kind: Kind | None = None
    time_base: _TimeBase | None = None
    meta: dict[str, Any] = {}
    folds: list[_Fold]


def from_document(document: Any, source: Path | str) -> Predictions:
    check_format(document, FORMAT, VERSION, source)
    file = validated(_File, document, source)
    folds = {fold.fold: fold.videos for fold in file.folds}
    if len(folds) < len(file.folds) or (None in folds and len(folds) > 1):
        raise InputError(f"{source}: give each entry of 'folds' a 'fold' number of its own.")
    time_base = TimeBase(**file.time_base.model_dump()) if file.time_base else None
    return Predictions(folds, time_base, file.kind, file.dataset, str(source), file.meta)


def to_document(predictions: Predictions) -> dict[str, Any]:
    def plain(key: str, values: Any) -> list[float]:
        scores = as_scores(values, f"{predictions.source}: {key}")
        return scores.astype(int).tolist() if set(scores.tolist()) <= {0, 1} else scores.tolist()

    document: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    document |= {"dataset": predictions.dataset, "kind": predictions.kind, "meta": dict(predictions.meta)}
    if (base := predictions.time_base) is not None:
        document["time_base"] = {"unit": base.unit, "size": base.size}
        if base.unit == "listed":
            document["time_base"]["listed"] = {id: list(map(int, base.listed[id])) for id in base.listed}
    document["folds"] = [
        {"fold": fold, "videos": {key: plain(key, values) for key, values in videos.items()}}
        for fold, videos in predictions.folds.items()
    ]
    return document


def write_predictions(predictions: Predictions | Mapping[str, Any], path: PathLike) -> None:
    whole = predictions if isinstance(predictions, Predictions) else Predictions({None: predictions})
    write_json(path, to_document(whole), indent=None)
