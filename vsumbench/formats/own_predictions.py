"""Our prediction format: versioned JSON in which scores may declare their kind, time base and provenance."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from vsumbench.core.catalog import id_text
from vsumbench.core.choices import FailedRule, Kind, OverBudgetRule, SpanUnit
from vsumbench.core.errors import InputError, spelled
from vsumbench.core.files import PathLike, check_format, json_text, validated
from vsumbench.core.outputs import OutputFile
from vsumbench.core.predictions import Failed, Predictions, as_scores, is_row
from vsumbench.core.provenance import EPOCH_CHOICES, Provenance
from vsumbench.core.spans import Spans
from vsumbench.core.time_base import TimeBase, Unit

FORMAT, VERSION = "vsumbench-predictions", 3


class _TimeBase(BaseModel, extra="forbid"):
    unit: Unit
    size: float = 1
    listed: dict[str, list[int]] = {}


class _Fold(BaseModel, extra="forbid"):
    fold: int | None = None
    videos: dict[str, Any]
    seen: dict[str, list[str]] | None = None


class _File(BaseModel, extra="forbid"):
    format: Literal["vsumbench-predictions"]
    version: int
    dataset: str | None = None
    kind: Kind | None = None
    unit: SpanUnit | None = None
    failed: FailedRule | None = None
    over_budget: OverBudgetRule | None = None
    time_base: _TimeBase | None = None
    meta: dict[str, Any] = {}
    provenance: dict[str, Any] = {}
    folds: list[_Fold]


def from_document(document: Any, source: Path | str) -> Predictions:
    if document.get("format") == "vsumbench-result":
        load = spelled("vb.load_result reads it, and vb.compare takes it", "`vsumbench compare` takes it")
        raise InputError(f"{source} is a saved result, not predictions: {load}.")
    check_format(document, FORMAT, VERSION, source)
    file = validated(_File, document, source)
    folds = {
        fold.fold: {key: answer_from(value, f"{source}: {key}") for key, value in fold.videos.items()}
        for fold in file.folds
    }
    if len(folds) < len(file.folds) or (None in folds and len(folds) > 1):
        raise InputError(f"{source}: give each entry of 'folds' a 'fold' number of its own.")
    time_base = TimeBase(**file.time_base.model_dump()) if file.time_base else None
    recorded = provenance_in_meta(file.meta) if file.version == 1 else file.provenance
    seen = {fold.fold: fold.seen for fold in file.folds if fold.seen is not None}
    provenance = validated(Provenance, recorded | {"seen": seen}, f"{source}: provenance")
    found = Predictions(folds, time_base, file.kind, file.dataset, str(source), file.meta, provenance)
    return replace(found, unit=file.unit, failed=file.failed, over_budget=file.over_budget)


def answer_document(answer: Spans | Failed) -> dict[str, Any]:
    if isinstance(answer, Failed):
        return {"failed": answer.reason}
    return {"spans": answer.to_list(), "unit": answer.unit}


def answer_from(value: Any, where: str) -> Any:
    """The reverse of `answer_document`. Any other value is returned as it is."""
    match value:
        case {"failed": str(reason)}:
            return Failed(reason)
        case {"spans": spans, "unit": unit}:
            try:
                return Spans(spans, unit)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
    return value


def _as_json(answer: Any, where: str) -> Any:
    try:
        return json.loads(json.dumps(answer, allow_nan=False, default=lambda array: array.tolist()))
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{where} has {answer!r:.60}. Give finite scores, vb.Spans or vb.Failed.") from None


def provenance_in_meta(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 kept its provenance in `meta`, where users also keep notes. Their notes count only as warnings."""
    record = {name: True for name in ("includes_seen", "synthetic") if meta.get(name) is True}
    texts = {name: text for name, text in meta.items() if isinstance(text, str)}
    if not {"method", "features"} <= set(texts) or texts.get("epoch") not in EPOCH_CHOICES:
        return record | {name: texts[name] for name in ("split",) if name in texts}
    kinds: dict[str, type] = dict.fromkeys(("method", "features", "preset", "split", "epoch", "paper", "code"), str)
    kinds |= {"settings": dict, "seed": int, "trained_on": list}
    # `run` and `predict`, which name a preset, kept validation videos out of training.
    record["validation_held_out"] = texts["epoch"] == "validation" and "preset" in texts
    return record | {name: meta[name] for name, kind in kinds.items() if isinstance(meta.get(name), kind)}


def predictions_text(predictions: Predictions) -> str:
    def plain(key: str, answer: Any) -> Any:
        if isinstance(answer, Spans | Failed):
            return answer_document(answer)
        where = f"{predictions.source}: {key}"
        if not is_row(answer):  # pairs, or spans as a file had them; scoring checks these
            return _as_json(answer, where)
        scores = as_scores(answer, where)
        return scores.astype(int).tolist() if set(scores.tolist()) <= {0, 1} else scores.tolist()

    document: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    document |= {"dataset": predictions.dataset, "kind": predictions.kind, "meta": dict(predictions.meta)}
    declared = {"unit": predictions.unit, "failed": predictions.failed, "over_budget": predictions.over_budget}
    document |= {key: value for key, value in declared.items() if value is not None}
    if (base := predictions.time_base) is not None:
        document["time_base"] = {"unit": base.unit, "size": base.size}
        if base.unit == "listed":
            document["time_base"]["listed"] = {id: list(map(int, base.listed[id])) for id in base.listed}
    document |= {"provenance": predictions.provenance.to_dict(), "folds": []}
    for fold, videos in predictions.folds.items():
        entry: dict[str, Any] = {
            "fold": fold,
            "videos": {id_text(key): plain(key, values) for key, values in videos.items()},
        }
        seen = predictions.provenance.seen_in(fold)
        document["folds"].append(entry if seen is None else entry | {"seen": seen})
    return json_text(document, indent=None)


def write_predictions(predictions: Predictions | Mapping[str, Any], path: PathLike, *, replace: bool = False) -> None:
    """Write predictions in vsumbench's JSON format, which keeps their folds, time base, kind and provenance.

    Args:
        predictions: A `Predictions`, or `{video: scores}`. Scores are lists, arrays or tensors. A video may
            have `Spans` or `Failed` in their place.
        path: The file to write. Earlier predictions in this format are overwritten.
        replace: Also overwrite a file of any other kind.

    Raises:
        InputError: A score is not a finite number, or another kind of file is in the way.

    Example:
        ```python
        demo = vb.load("demo")
        vb.write_predictions({video.id: video.gtscore for video in demo}, "mine.json")
        print(vb.evaluate("mine.json", demo).metrics["f1"])
        ```
    """
    whole = predictions if isinstance(predictions, Predictions) else Predictions({None: predictions})
    file = OutputFile(Path(path), "write_predictions", replace)
    file.write(predictions_text(whole))
