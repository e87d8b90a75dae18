"""What a model was trained on: which videos, and which features."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from vsumbench.builders import extractors
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import listed
from vsumbench.core.split import split_key
from vsumbench.core.time_base import Unit
from vsumbench.store.stored import family

Videos = Mapping[str, str | None]
"""`dataset/video` keys, each with its YouTube id if it has one."""


def videos_of(dataset: Dataset, ids: Iterable[str]) -> dict[str, str | None]:
    return {f"{dataset.name}/{id}": dataset.catalog.entries[id].get("youtube_id") for id in ids}


def among(seen: Videos, videos: Videos) -> list[str]:
    """The keys of those `videos` that were seen, under this key or, by YouTube id, in another dataset."""
    owners: dict[str | None, set[str]] = {}
    for key, youtube_id in seen.items():
        if youtube_id:
            owners.setdefault(youtube_id, set()).add(split_key(key)[0])
    return [key for key, id in videos.items() if key in seen or owners.get(id, set()) - {split_key(key)[0]}]


class FeatureInfo(BaseModel):
    name: str
    width: int
    origin: str
    recipe: dict[str, Any]
    unit: Unit  # with `size`, the time base
    size: float
    digest: str

    @classmethod
    def of(cls, features: FeatureSet) -> "FeatureInfo":
        base = features.time_base
        facts = {name: getattr(features, name) for name in ("name", "width", "origin", "digest")}
        return cls(**facts, recipe=dict(features.recipe), unit=base.unit, size=base.size)

    @property
    def family(self) -> str:
        """The name without a dataset's: `captions` for `tvsum_captions`."""
        return family(self.name)

    def difference(self, other: "FeatureInfo") -> str | None:
        """Why a model of these features cannot read the other ones. Recipes decide; without them, the names."""
        if self.width != other.width:
            return f"{self.name!r} has width {self.width} and {other.name!r} {other.width}"
        if self.recipe and other.recipe:
            changed = _recipe_changes(self.recipe, other.recipe)
            return f"the recipes of {self.name!r} and {other.name!r} differ in {listed(changed)}" if changed else None
        if self.recipe or other.recipe:
            return f"one of {self.name!r} ({self.origin}) and {other.name!r} ({other.origin}) has no recipe"
        if self.family != other.family:
            return f"{self.name!r} and {other.name!r} have different names (if they are alike, import them under one)"
        return None


def _recipe_changes(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    if one.get("format") == other.get("format") == extractors.FORMAT:
        return extractors.differences(one, other)
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))
