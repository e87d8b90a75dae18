"""A manifest: the videos that a search chose, so that anybody can build the same set."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat

from vsumbench.core.errors import InputError
from vsumbench.core.files import check_format, read_json, validated, write_json
from vsumbench.sources.ytvt import YOUTUBE_ID

FORMAT, VERSION = "vsumbench-manifest", 1
FILE_NAME = "manifest.json"
Kind = Literal["ytvt", "classification"]


class Entry(BaseModel):
    id: Annotated[str, Field(pattern=f"^{YOUTUBE_ID.pattern}$")]
    category: str = ""
    query: str = ""
    title: str = ""
    seconds: FiniteFloat | None = None
    subset: str | None = None


class Manifest(BaseModel):
    kind: Kind
    seconds: tuple[FiniteFloat, FiniteFloat] | None = None  # the shortest and longest that a video may be
    videos: Annotated[list[Entry], Field(min_length=1)]

    @property
    def ids(self) -> list[str]:
        return [video.id for video in self.videos]


def write_manifest(path: Path, manifest: Manifest) -> None:
    write_json(path, {"format": FORMAT, "version": VERSION} | manifest.model_dump(exclude_defaults=True))


def read_manifest(path: Path, kind: Kind | None = None) -> Manifest:
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    manifest = validated(Manifest, document, path)
    if kind not in (None, manifest.kind):
        raise InputError(f"{path} is a manifest for `build {manifest.kind}`, not `build {kind}`.")
    if len(set(manifest.ids)) < len(manifest.ids):
        raise InputError(f"{path} lists a video twice. Keep one of each.")
    if manifest.kind == "classification" and not all(video.query for video in manifest.videos):
        raise InputError(f"{path} has a video without a `query`, which is its class.")
    return manifest
