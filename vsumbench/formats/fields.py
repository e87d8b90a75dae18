"""The names under which repositories store a video's scores or summary."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vsumbench.core.predictions import Predictions

SCORE_FIELDS = ("score", "scores", "importance_scores", "importance", "prediction", "pred")
SUMMARY_FIELDS = ("machine_summary", "summary")
FIELDS = SCORE_FIELDS + SUMMARY_FIELDS


def score_field(names: Iterable[str]) -> str | None:
    """The one to read. Scores come first: a file's own summary was made with its own shots."""
    present = {name.casefold(): name for name in names}
    return next((present[field] for field in FIELDS if field in present), None)


def from_fields(folds: Mapping[int | None, Mapping[str, tuple[str, Any]]], path: Path) -> Predictions:
    """From {fold: {video: (field, values)}}."""
    fields = {field.casefold() for videos in folds.values() for field, _ in videos.values()}
    return Predictions(
        {fold: {key: values for key, (_, values) in videos.items()} for fold, videos in folds.items()},
        kind="summary" if fields <= set(SUMMARY_FIELDS) else None,
        source=str(path),
    )
