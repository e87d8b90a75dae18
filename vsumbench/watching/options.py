"""The keywords of `summarize_video`, which describes them."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from vsumbench.core.choices import Kind, Precision, Selection, SpanUnit
from vsumbench.core.errors import InputError, listed, option, spelled
from vsumbench.core.files import PathLike
from vsumbench.core.text import Text
from vsumbench.core.time_base import TimeBase


class ChoiceOptions(TypedDict, total=False):
    """How a video is divided into shots, and how many are kept."""

    length: str | float | None
    budget: float | None
    selection: Selection | None
    least_seconds: float | None
    shots: int | Literal["auto"] | None
    shot_seconds: float | None


class DecodingOptions(TypedDict, total=False):
    fps: float | None
    every: int | None
    allow_truncated: bool


class FeatureOptions(TypedDict, total=False):
    """For a model that reads features."""

    extractor: Any
    weights: PathLike | None
    precision: Precision | None
    batch_size: int | None


class ModelOptions(FeatureOptions, total=False):
    model: Any
    preset: str | None
    settings: Mapping[str, Any] | None
    query: str | None
    text: Text | None
    subtitles: PathLike | None
    captions: PathLike | None
    sentence_model: str | None
    device: str | None


class ScoresOptions(TypedDict, total=False):
    """Another method's answers, and how they are read."""

    scores: PathLike | None
    kind: Kind | None
    unit: SpanUnit | None
    column: str | None
    time_base: TimeBase | None


class SummarizerOptions(ChoiceOptions, DecodingOptions, ModelOptions, ScoresOptions, total=False):
    """All that decides a summary."""


class SummaryOptions(SummarizerOptions, total=False):
    """Those, and what is written."""

    key_frames: PathLike | None
    replace: bool


def among(options: Mapping[str, Any], *groups: type) -> dict[str, Any]:
    """The options of these groups that were given."""
    names = {name for group in groups for name in group.__annotations__}
    return {name: value for name, value in options.items() if name in names and _is_given(value)}


def _is_given(value: object) -> bool:
    return bool(value) if isinstance(value, bool | Text | Mapping) else value is not None


def refuse_unused(names: Iterable[str], method: str, advice: str = "") -> None:
    """An option that changed nothing would let the user believe that it had."""
    flags = {"settings": option("set"), "boards_folder": option("boards")}
    flags["time_base"] = f"{option('seconds_per_row')} or {option('frames_per_row')}"
    if shown := [spelled(option(name), flags.get(name, option(name))) for name in names]:
        raise InputError(
            f"{method} cannot use {listed(shown)}. Leave {'it' if len(shown) == 1 else 'them'} out{advice}."
        )
