"""Where predictions came from, and the one test for a leak."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

Identities = Mapping[str, Sequence[str]]
"""`dataset/video` keys, each with the marks by which its video is known anywhere else (see `store.identity`)."""

HeldOut = Literal["checked", "implied", "unchecked"]
HELD_OUT: dict[HeldOut, str] = {
    "checked": "a record of the training videos has none of the scored ones",
    "implied": "each fold's predictions hold none of its training videos, but nothing records the training",
    "unchecked": "nothing shows that the model did not train on the scored videos",
}

EPOCH_CHOICES = {
    "last": "last",
    "validation": "chosen on validation",
    "loss": "chosen on training loss",
    "none": "no epochs",
    "test": "best on test",
    "unknown": "unknown",
}


def leaks(seen: Identities, tested: Identities) -> list[str]:
    """The keys of the tested videos that were seen, under any name."""
    known = {*seen, *(mark for marks in seen.values() for mark in marks)}
    return [key for key, marks in tested.items() if key in known or not known.isdisjoint(marks)]


@dataclass(frozen=True)
class Search:
    """The settings that each fold chose on its own validation videos."""

    grid: dict[str, list[Any]]
    metric: str
    chosen: list[dict[str, Any]]  # by fold


@dataclass(frozen=True)
class Provenance:
    """What is on record about a run. A field is None or empty where nothing is."""

    method: str | None = None
    features: str | None = None
    features_digest: str | None = None
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that differ from the preset's
    search: Search | None = None
    seed: int | None = None
    split: str | None = None  # the name of the split that it was trained under
    split_digest: str | None = None
    trained_on: tuple[str, ...] = ()  # the datasets, for a model that was trained under no split
    epoch: str | None = None  # one of EPOCH_CHOICES, or an epoch's number
    validation_held_out: bool = False  # whether the videos that chose the epoch are known not to have trained it
    held_out: HeldOut | None = None  # set by scoring; predictions that were cut down to their test videos keep it
    includes_seen: bool = False  # some scores are of videos that the model learnt from
    synthetic: bool = False
    paper: str | None = None
    code: str | None = None
    # By fold, or under None for all folds: the videos that the model, or anything that it builds on, learnt from.
    seen: Mapping[int | None, Identities] = field(default_factory=dict, repr=False)

    @property
    def epoch_label(self) -> str:
        if self.epoch == "validation" and not self.validation_held_out:
            return "chosen on validation (unchecked)"
        return EPOCH_CHOICES.get(self.epoch or "unknown", f"number {self.epoch}")

    @property
    def variant(self) -> str:
        """The preset, and the settings that differ from it."""
        changed = [f"{name}={json.dumps(value)}".replace('"', "") for name, value in sorted(self.settings.items())]
        changed += [f"{name} tuned" for name in self.search.grid] if self.search else []
        return ", ".join([f"{self.preset} preset", *changed] if self.preset else changed)

    def seen_in(self, fold: int | None) -> Identities | None:
        return self.seen.get(fold, self.seen.get(None))

    def to_dict(self) -> dict[str, Any]:
        """The fields that say anything, but for `seen`, which is stored with each fold."""
        blank = Provenance()
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "seen"}
        values["search"] = self.search and asdict(self.search)
        return {name: value for name, value in values.items() if value != getattr(blank, name)}
