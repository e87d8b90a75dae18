"""Where predictions came from, and the one test for a leak."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self

from vsumbench.core.choices import SettingsChoice
from vsumbench.core.errors import unknown_name
from vsumbench.core.files import validated

Identities = Mapping[str, Sequence[str]]
"""`dataset/video` keys, each with the marks that identify its video in any dataset (see `store.identity`)."""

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

SETTINGS_CHOICES = {
    "fixed": "beforehand",
    "validation": "on validation",
    "test": "on test labels",
    "unknown": "unknown",
}


def leaks(seen: Identities, tested: Identities) -> list[str]:
    """The keys of the tested videos that were seen, under any name."""
    known = {*seen, *(mark for marks in seen.values() for mark in marks)}
    return [key for key, marks in tested.items() if key in known or not known.isdisjoint(marks)]


def weakest(*claims: HeldOut | None) -> HeldOut:
    """The least that any of these says about leaks. None says nothing."""
    return max(filter(None, claims), key=list(HELD_OUT).index)


@dataclass(frozen=True)
class FoldTraining:
    """What one fold's model trained on, in the short form that results keep as the evidence for `checked`."""

    fold: int | None
    split_part: bool = False  # the training videos of this fold of the result's split
    others: tuple[str, ...] = ()  # the `dataset/video` keys of any other videos

    @classmethod
    def of(cls, fold: int | None, seen: Identities, split_part: Collection[str]) -> Self:
        others = seen.keys() - split_part
        return cls(fold, len(others) < len(seen), tuple(sorted(others)))


def joined_training(runs: Iterable[Sequence[FoldTraining]]) -> tuple[FoldTraining, ...]:
    """What any of the runs trained on. It is empty if that is unknown for one of them."""
    return tuple(
        FoldTraining(same[0].fold, any(f.split_part for f in same), tuple(sorted({k for f in same for k in f.others})))
        for same in zip(*runs, strict=False)
    )


@dataclass(frozen=True)
class Tuning:
    """The settings that each fold chose on its own validation videos."""

    grid: dict[str, list[Any]]
    metric: str
    chosen: list[dict[str, Any]]  # by fold


@dataclass(frozen=True)
class Provenance:
    """The record of how predictions were made. A field is None or empty if it is unknown.

    Attributes:
        method: The method's name.
        features: The name of the feature set that it read.
        features_digest: A checksum of those features.
        features_origin: Where those features came from.
        preset: The preset of its settings.
        settings: The settings that differ from the preset's.
        identity: What else the model says decides its answers, such as a revision, or a checksum of its prompt.
        search: What tuning tried, and what each fold chose.
        settings_choice: How its settings or prompts were chosen: `"fixed"` beforehand, on `"validation"` videos, on
            `"test"` labels, or `"unknown"`.
        seed: The training seed.
        split: The name of the split that it was trained under.
        split_digest: A checksum of that split.
        trained_on: The training datasets of a model that was trained without a split.
        epoch: How the epoch was chosen (`"last"`, `"validation"`, `"loss"`, `"none"`, `"test"` or `"unknown"`),
            or its number.
        validation_held_out: Whether the videos that chose the epoch are known to have been kept out of training.
        held_out: What scoring found out about leaks. In a file it is only a ceiling: scoring derives it again from
            `seen`, and keeps the weaker of the two.
        includes_seen: Whether some scores are for videos that the model trained on.
        synthetic: Whether the data was made up by a program.
        paper: The method's paper.
        code: Where the method's code is.
        seen: The videos that the model trained on, including those of any model that it builds on. The keys are
            fold numbers, or None for all folds. `{None: {}}` says that it trained on nothing.
    """

    method: str | None = None
    features: str | None = None
    features_digest: str | None = None
    features_origin: str | None = None
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    identity: Mapping[str, str] = field(default_factory=dict)
    search: Tuning | None = None
    settings_choice: SettingsChoice | None = None
    seed: int | None = None
    split: str | None = None
    split_digest: str | None = None
    trained_on: tuple[str, ...] = ()
    epoch: str | None = None
    validation_held_out: bool = False
    held_out: HeldOut | None = None
    includes_seen: bool = False
    synthetic: bool = False
    paper: str | None = None
    code: str | None = None
    seen: Mapping[int | None, Identities] = field(default_factory=dict, repr=False)

    @property
    def epoch_label(self) -> str:
        """How the epoch was chosen, in the words that tables use."""
        if self.epoch == "validation" and not self.validation_held_out:
            return "chosen on validation (unchecked)"
        return EPOCH_CHOICES.get(self.epoch or "unknown", f"number {self.epoch}")

    @property
    def settings_label(self) -> str:
        """How the settings were chosen, in the words that tables use."""
        return SETTINGS_CHOICES[self.settings_choice or ("validation" if self.search else "unknown")]

    @property
    def chosen_on_test(self) -> bool:
        """Whether test labels chose the epoch or the settings, which inflates a score."""
        return "test" in (self.epoch, self.settings_choice)

    @property
    def variant(self) -> str:
        """The preset, and the settings that differ from it."""
        return ", ".join(self.variant_parts)

    @property
    def variant_parts(self) -> list[str]:
        """`variant`, before its parts are joined."""
        changed = [f"{name}={json.dumps(value)}".replace('"', "") for name, value in sorted(self.settings.items())]
        if self.preset:
            changed.insert(0, f"{self.preset} preset")
        if self.search:
            changed += [f"{name} tuned" for name in self.search.grid]
        return changed

    def with_settings_choice(self, declared: SettingsChoice | None) -> Self:
        """With what a user says of the settings. It cannot clear a choice on test labels, nor hide a search."""
        if declared not in (None, *SETTINGS_CHOICES):
            raise unknown_name("way to choose settings", str(declared), SETTINGS_CHOICES)
        if declared is None or self.settings_choice == "test" or (self.search and declared != "test"):
            return self
        return replace(self, settings_choice=declared)

    def seen_in(self, fold: int | None) -> Identities | None:
        """The videos that this fold's model trained on, or None if they are unknown."""
        return self.seen.get(fold, self.seen.get(None))

    def to_dict(self, with_seen: bool = False) -> dict[str, Any]:
        """The fields that are set, as JSON values. A file of predictions stores `seen` with each fold instead."""
        blank = Provenance()
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "seen"}
        values["search"] = asdict(self.search) if self.search else None
        document = {name: value for name, value in values.items() if value != getattr(blank, name)}
        if with_seen and self.seen:
            document["seen"] = [{"fold": fold, "videos": dict(videos)} for fold, videos in self.seen.items()]
        return document

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], where: object) -> Self:
        """Read what `to_dict` wrote. An error names the file as `where`."""
        folds = validated(list[_SeenInFold], document.get("seen", []), f"{where}: provenance: seen")
        return validated(cls, {**document, "seen": {each.fold: each.videos for each in folds}}, f"{where}: provenance")


@dataclass
class _SeenInFold:
    fold: int | None
    videos: Identities
