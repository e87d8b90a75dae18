"""An entry's description, from what the submitter says and what the runs recorded of themselves."""

from collections.abc import Mapping, Sequence
from typing import Any

from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import validated
from vsumbench.leaderboard.schema import EPOCH_CHOICES, Description

_RECORDED = ("method", "features", "epoch_choice", "preset", "paper", "code", "settings")
_NEEDED = {
    "method": "--method NAME",
    "features": "--features NAME (what the model sees, such as googlenet, or none)",
    "epoch_choice": f"--epoch-choice {'|'.join(EPOCH_CHOICES)}",
}


def _epoch_choice(meta: Mapping[str, Any]) -> str | None:
    """Other writers keep the epoch's number under this name."""
    return next((choice for choice in EPOCH_CHOICES if choice == meta.get("epoch")), None)


def describe(given: Mapping[str, Any], recorded: Sequence[Mapping[str, Any]]) -> Description:
    """`recorded` has the `meta` of each run's predictions. What is given comes first, but cannot undo a record."""
    if any(meta.get("synthetic") for meta in recorded):
        raise InputError("This run used synthetic data, which never enters a leaderboard.")
    if any(meta.get("includes_seen") for meta in recorded):
        raise InputError("These predictions include videos that the model was trained on, so they are no test.")
    recorded = [{**meta, "epoch_choice": _epoch_choice(meta)} for meta in recorded]
    found = {}
    for field in _RECORDED:
        values = [meta.get(field) for meta in recorded]
        if other := [value for value in values if value != values[0]]:
            raise InputError(
                f"These runs differ in their {field} ({values[0]!r} and {other[0]!r}), so they are not one method's "
                "seeds. Submit them apart."
            )
        found[field] = values[0]
    found["seeds"] = [meta.get("seed") for meta in recorded]
    if found["epoch_choice"] and given.get("epoch_choice") not in (None, found["epoch_choice"]):
        raise InputError(f"The run records its epoch's choice as {found['epoch_choice']!r}. Leave out --epoch-choice.")
    fields = {name: value for part in (found, given) for name, value in part.items() if value is not None}
    if missing := [option for field, option in _NEEDED.items() if field not in fields]:
        raise InputError(f"The predictions do not describe themselves. Give {listed(missing)}.")
    description = validated(Description, fields, "The entry")
    known = [seed for seed in description.seeds if seed is not None]
    if len(description.seeds) != len(recorded) or len(set(known)) < len(known):
        raise InputError(
            f"Found {counted(len(recorded), 'run')} and the seeds {listed(description.seeds)}. Each run needs a seed "
            "of its own."
        )
    return description
