"""Our split format: versioned JSON with `folds` of `train`, `validation` and `test` keys."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from vsumbench.core.files import check_format, json_text, validated
from vsumbench.core.split import PARTS, Fold, Split

FORMAT, VERSION = "vsumbench-split", 1


class _Fold(BaseModel):
    model_config = ConfigDict(extra="forbid")
    train: list[str]
    validation: list[str] = []
    test: list[str]


class _File(BaseModel):
    name: str = "custom"
    dataset: str | None = None
    recipe: dict[str, Any] = {}
    folds: list[_Fold]


def from_document(document: dict[str, Any], path: Path, dataset: str) -> Split:
    if "format" in document:
        check_format(document, FORMAT, VERSION, path)
    file = validated(_File, document, path)
    folds = tuple(Fold(tuple(f.train), tuple(f.validation), tuple(f.test)) for f in file.folds)
    return Split(file.name, file.dataset or dataset, folds, file.recipe)


def to_text(split: Split) -> str:
    head = {"format": FORMAT, "version": VERSION, "name": split.name, "dataset": split.dataset}
    folds = [{part: list(getattr(fold, part)) for part in PARTS} for fold in split.folds]
    return json_text(head | {"recipe": dict(split.recipe), "folds": folds})
