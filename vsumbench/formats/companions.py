"""Recognising what a method writes beside its predictions: logs, settings, rewards and its own metrics."""

import re
from contextlib import suppress
from pathlib import Path

from vsumbench.core.catalog import builtin_names
from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json
from vsumbench.formats.fields import may_be_scores

_RECORDS = re.compile(
    r"(reward|log|loss|losse|config|configuration|cfg|arg|argument|opt|option|setting|param|hparam|hyperparameter"
    r"|metric|stat|scalar|curve|fscore|weight|checkpoint|ckpt|event)s?|history|progress|meta|metadata|tensorboard|wandb"
)
_NEUTRAL = re.compile(r"train(ing)?|val(id|idation)?|test|eval|split|fold|epoch|seed|run|model|best|last|final|all|per")
MAX_SETTINGS_BYTES = 2**16


def is_companion(path: Path) -> bool:
    """True for a name made only of such words (unlike `History of Rome.npy`), or for JSON that holds only settings."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(^|_)f1?[_-]?score", r"\1fscore", path.stem.casefold()))
    telling = [word for word in words if not _NEUTRAL.fullmatch(word) and word not in builtin_names()]
    if telling and all(map(_RECORDS.fullmatch, telling)):
        return True
    # A numbered file may be an epoch or a fold that went wrong, which must be an error.
    if path.suffix.casefold() != ".json" or path.stem[-1:].isdigit() or not path.is_file():
        return False
    with suppress(InputError):
        document = read_json(path) if path.stat().st_size < MAX_SETTINGS_BYTES else None
        first = document[0] if isinstance(document, list) and document else document
        if isinstance(first, dict) and first:
            plain = all(isinstance(value, str | int | float | None) for value in first.values())
            return "test_keys" in first or (plain and not any(map(may_be_scores, first)))
    return False
