"""A result and its reference rows by the videos' class or length, and what a table says about each video."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, get_args

from vsumbench.core.choices import Grouping
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, option, unknown_name
from vsumbench.core.video import Video
from vsumbench.report.cells import Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.result import DIGITS, Means, Result

NO_CLASS = "no class"
FACTS = {"class": "class", "length_seconds": "seconds", "length_frames": "frames", "title": "title"}


class Group(NamedTuple):
    videos: list[str]
    metrics: Means
    references: dict[str, Means]


@dataclass(frozen=True)
class Breakdown(Tabular):
    """`groups` maps each class or range of lengths to its `videos`, the method's `metrics` and the `references`."""

    result: Result
    by: Grouping
    groups: Mapping[str, Group]

    @classmethod
    def of(cls, result: Result, references: Mapping[str, Result], dataset: Dataset, by: Grouping) -> Self:
        if by not in get_args(Grouping):
            raise unknown_name("way to group videos", by, get_args(Grouping))
        videos = scored_videos(result, dataset)
        groups = {}
        for name, ids in (_by_class(videos, dataset.name) if by == "category" else _by_length(videos)).items():
            beside = {label: means for label, row in references.items() if (means := _means(row, set(ids)))}
            groups[name] = Group(ids, _means(result, set(ids)), beside)
        return cls(result, by, groups)

    def tables(self) -> Sequence[Table]:
        [whole] = self.result.tables()
        sections = [
            [rows[0], *({**row, self.by: "", "videos": ""} for row in rows[1:])] for rows in self.records().sections
        ]
        columns = {self.by: self.by, "videos": "videos", **whole.columns}
        thirds = ["The videos are divided into thirds by length, and equal lengths stay together."] * (
            self.by == "length"
        )
        caption = [
            *thirds,
            "Each value is the mean over the group's videos, whatever their folds.",
            *self.result.qualifiers,
        ]
        title = f"{whole.title}, by {self.by}"
        return [
            Table(
                columns,
                sections,
                title,
                caption,
                whole.signature,
                digits=DIGITS,
                caveats=self.result.caveats(self.result.shown_metrics),
            )
        ]

    def records(self) -> Table:
        result = self.result
        sections: list[list[Row]] = [
            [
                {self.by: label, "videos": len(group.videos), "name": name, **result.cells(means), **result.facts}
                for name, means in [(result.name, group.metrics), *group.references.items()]
            ]
            for label, group in self.groups.items()
        ]
        return Table({key: key for key in sections[0][0]}, sections)

    def to_dict(self) -> dict[str, Any]:
        return {self.by: {name: group._asdict() for name, group in self.groups.items()}}


def scored_videos(result: Result, dataset: Dataset) -> dict[str, Video]:
    return {row.video: dataset.video(dataset.catalog.resolve(row.video)) for row in result.videos}


def video_facts(videos: Mapping[str, Video]) -> dict[str, dict[str, Any]]:
    """Each video's class, length and title, as far as the store has them."""
    found = {}
    for id, video in videos.items():
        length = (
            {"length_seconds": round(video.n_frames / video.fps, 1)} if video.fps else {"length_frames": video.n_frames}
        )
        facts = {"class": video.label, **length, "title": " ".join(video.raw_text.title.split())}
        found[id] = {key: value for key, value in facts.items() if value}
    return found


def _means(result: Result, ids: set[str]) -> Means:
    # Pooled, since a fold may hold one video of a group, which would then weigh as much as another fold's five.
    return replace(
        result, runs=(tuple(row._replace(fold=None) for row in result.videos if row.video in ids),), run_means=()
    ).metrics


def _by_class(videos: Mapping[str, Video], dataset: str) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for id, video in videos.items():
        groups[video.label or NO_CLASS].append(id)
    if list(groups) == [NO_CLASS]:
        raise InputError(f"The videos of {dataset} have no classes. Give {option('by', 'length')}, or leave it out.")
    return dict(sorted(groups.items()))


def _by_length(videos: Mapping[str, Video]) -> dict[str, list[str]]:
    unit = "s" if all(video.fps for video in videos.values()) else "frames"
    lengths = {id: round(v.n_frames / v.fps, 1) if v.fps and unit == "s" else v.n_frames for id, v in videos.items()}
    thirds: dict[float, int] = {}
    groups = defaultdict(list)
    for place, id in enumerate(sorted(lengths, key=lengths.__getitem__)):
        groups[thirds.setdefault(lengths[id], 3 * place // len(lengths))].append(id)
    return {f"{lengths[ids[0]]:,} to {lengths[ids[-1]]:,} {unit}": ids for ids in groups.values()}
