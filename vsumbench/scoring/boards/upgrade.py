"""Boards and entries of earlier versions, turned into today's documents when they are read. No figure changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from vsumbench.core.catalog import builtin_catalog, catalogued_names
from vsumbench.core.provenance import Provenance
from vsumbench.core.spec import dataset_spec
from vsumbench.scoring.answer_record import AnswerRecord
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.result import Result
from vsumbench.scoring.saved_results import earlier_training
from vsumbench.scoring.signature import Signature

Document = dict[str, Any]
_MAP = ("map50", "map15")  # version 1 counted them as 0 where they are undefined
_OWN_FIELDS = ("format", "version", "run_by", "model", "notes", "predictions", "links")


def upgraded_board(old: Document) -> Document:
    board = {key: value for key, value in old.items() if key != "reference_videos"}
    if old["version"] == 1:
        board["undefined_as_zero"] = [name for name in old["metrics"] if name in _MAP]
        # It kept only the protocol's name, but its signature also has the changes to it.
        if old.get("task") != "classification" and "," in (label := Signature(old["signature"] or "").protocol):
            board["protocol"] = label
    board["references"] = {}
    for name, estimates in old["references"].items():
        by_metric = old.get("reference_classes", {}).get(name, {}).values()
        draws = max((len(drawn) for classes in by_metric for drawn in classes.values()), default=1)
        figures = {"signature": old["signature"], "metrics": estimates}
        figures["videos"] = old.get("reference_videos", {}).get(name, [])
        figures["runs"] = [{metric: each["mean"] for metric, each in estimates.items()}] * draws
        board["references"][name] = _result(name, figures, [None] * draws, old.get("own_metrics", []))
    return board


def upgraded_entry(old: Document, own_metrics: Sequence[Document]) -> Document:
    recorded = {name: old[name] for name in Provenance.__dataclass_fields__ if old.get(name)}
    recorded |= {"epoch": old["epoch_choice"], "held_out": old.get("held_out", "unchecked")}
    result = _result(old["method"], old["figures"], old["seeds"], own_metrics)
    # Only a classification's entry names what it trained on, in its settings. No other `checked` has evidence.
    trained_on = old.get("settings", {}).get("trained_on")
    record = Provenance(held_out=recorded["held_out"], trained_on=tuple(trained_on.split("+")) if trained_on else ())
    result["training"] = earlier_training(record, False, [row["fold"] for row in result["videos"]])
    if recorded["held_out"] == "checked" and not result["training"]:
        recorded["held_out"] = "unchecked"
    result |= {"provenance": recorded, "rescale": old.get("rescale")}
    return {key: old[key] for key in _OWN_FIELDS if key in old} | {"result": result}


def _result(name: str, figures: Mapping[str, Any], seeds: Sequence[int | None], own: Sequence[Document]) -> Document:
    videos = [{key: row[key] for key in row if key != "metrics"} | row["metrics"] for row in figures["videos"]]
    signature = Signature(figures["signature"])
    in_catalog = len(builtin_catalog(signature.dataset).labelled_ids) if signature.dataset in catalogued_names() else 0
    return {
        "name": name,
        "signature": figures["signature"],
        "split": signature.tested.split,
        "dataset_videos": in_catalog or dataset_spec(signature.dataset).items or len({row["video"] for row in videos}),
        "own_metrics": own,
        "metrics": {metric: each["mean"] for metric, each in figures["metrics"].items()},
        "intervals": {metric: [each["low"], each["high"]] for metric, each in figures["metrics"].items()},
        "runs": [{"seed": seed, "metrics": means} for seed, means in zip(seeds, figures["runs"], strict=True)],
        "videos": videos,
    }


def as_earlier(result: Result, version: int, zeros: Sequence[Metric]) -> Result:
    """A new result under the rules of an earlier document, so that the two can be set side by side.

    Before version 3, each clip of an upload was resampled by itself, and nothing was recorded about the answers.
    `zeros` are counted as 0 where undefined.
    """
    if version < 3:
        result = replace(result, signature=result.signature.of_data, answers=AnswerRecord(), shifts={})
    filled = {metric.name: 0.0 for metric in zeros}
    runs = tuple(
        tuple(
            row._replace(values=filled | dict(row.values), upload=row.upload if version > 2 else None) for row in rows
        )
        for rows in result.runs
    )
    return replace(result, runs=runs, definitions=tuple(dict.fromkeys([*result.definitions, *zeros])))
