"""JSON: `{video: [scores]}` (PGL-SUM, Performance over Random), `{video: {summary: [...]}}` (rethinking-evs)."""

from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import first_bytes, read_json
from vsumbench.core.predictions import Predictions
from vsumbench.formats.fields import FIELDS, from_fields, score_field


def accepts(path: Path) -> bool:
    return first_bytes(path).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))


def read(path: Path) -> Predictions:
    document = read_json(path)
    if isinstance(document, list) and document and all(isinstance(fold, dict) for fold in document):
        return from_fields({i: _videos(fold, path) for i, fold in enumerate(document)}, path)
    if isinstance(document, list) or score_field(document):
        return from_fields({None: _videos({path.stem: document}, path)}, path)
    if "format" in document:
        from vsumbench.formats.own_predictions import from_document

        return from_document(document, path)
    return from_fields({None: _videos(document, path)}, path)


def _videos(document: dict[str, Any], path: Path) -> dict[str, tuple[str, Any]]:
    if "test_keys" in document:
        raise InputError(f"{path} is a split file, not predictions. Pass it as --split.")
    videos = {}
    for key, value in document.items():
        field = score_field(value) if isinstance(value, dict) else None
        if field is None and not isinstance(value, list):
            raise InputError(
                f"{path}: {key!r} should be a list of scores, or an object with one of {listed(FIELDS)}; "
                f"found {repr(value)[:60]}."
            )
        videos[key] = (field, value[field]) if field else ("scores", value)
    return videos
