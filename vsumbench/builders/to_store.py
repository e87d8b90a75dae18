"""From a build's videos and features into the store, in one change."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from vsumbench.builders.extractors import Extraction, Sampling
from vsumbench.builders.extractors.recipe import FORMAT, describe, differences, features_name, make_recipe
from vsumbench.builders.journal import Journal
from vsumbench.builders.pipeline import Build, Extracted
from vsumbench.builders.rebuilding import first_change, new_description, refit_features, with_what_stays
from vsumbench.core.arrays import Array, Ints, digest
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.choices import Annotators
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, option, spelled, unknown_name
from vsumbench.core.home import check_name
from vsumbench.core.spec import dataset_spec
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Record, Video
from vsumbench.store.backings import GOOGLENET, Stored, family, has_fixed_videos
from vsumbench.store.contents import PARTS, changing
from vsumbench.store.import_text import missing_text
from vsumbench.store.library import open_dataset
from vsumbench.store.video_links import link_videos
from vsumbench.store.writer import check_stored, save_dataset, save_features, update_part
from vsumbench.summary.knapsack import check_limit
from vsumbench.summary.select import budget_frames

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class NewFeatures:
    """A feature set to store. Its rows are read one video at a time."""

    name: str
    origin: str
    recipe: Mapping[str, Any]
    starts: Mapping[str, Ints]  # for each video, the first frame of each row
    rows: Callable[[str], Array]
    files: Mapping[str, Path] = field(default_factory=dict)  # the videos that they came from, to be linked

    @classmethod
    def of(cls, extracted: Extracted) -> "NewFeatures":
        build, starts = extracted.build, {id: record["picks"].copy() for id, record in extracted.items()}
        return cls(build.features, describe(build.recipe), build.recipe, starts, extracted.features, extracted.files)


def timing(record: Record) -> Record:
    """The fields of a video that come from its file. Arrays are copied, or they would keep its features in memory."""
    n_frames = len(record["times"]) - 1
    fps = round(n_frames / float(record["times"][-1]), 4)
    return {"n_frames": n_frames, "fps": fps, "picks": record["picks"].copy(), "shots": record["shots"].copy()}


def check_new(name: str, ids: Collection[str] | None, replace: bool) -> None:
    """Refuse a name early, before the long work. `ids` is None while the videos are not known."""
    check_stored(name)
    if has_fixed_videos(name):
        raise InputError(f"{name} is a built-in dataset. Choose another {option('name')}.")
    if not replace and ids is not None and (lost := [id for id in Stored(name).ids if id not in ids]):
        raise _taken(name, f"{counted(len(lost), 'video')} that this build lacks ({listed(lost, 3)})")


def check_features_name(name: str) -> str:
    if family(check_name(name, "feature set")) == GOOGLENET:
        raise InputError(
            f"The name {GOOGLENET!r} is kept for the community's files. Choose another name with {option('features')}."
        )
    return name


def own_info(name: str, annotators: Annotators | None) -> DatasetInfo:
    if annotators not in (None, *get_args(Annotators)):
        raise unknown_name(f"value of {option('annotators')}", str(annotators), get_args(Annotators))
    return DatasetInfo(name, annotators=annotators or Stored(name).info.annotators)


def with_stored_shot_rule(dataset: str, settings: Extraction) -> Extraction:
    """Unless the settings say how to find shots, new videos get theirs as the dataset's others did."""
    built = Stored(dataset).parts.get("videos")
    return settings if settings.chosen_shots or built is None else replace(settings, **built.header.get("shots", {}))


def new_build(dataset: str, settings: Extraction, retry: bool, replace: bool) -> Build:
    """Load the model, and refuse a feature name that is taken."""
    stored = Stored(dataset)
    recipe = make_recipe(settings, _usual_sampling(stored))
    name = check_features_name(settings.features or features_name(recipe))
    if not replace and (pack := stored.feature_packs.get(name)) and differences(pack.header["recipe"], recipe):
        raise _features_taken(dataset, name, f"from {pack.header['origin']}")
    return Build(Journal(dataset), with_stored_shot_rule(dataset, settings), recipe, name, retry, replace)


def _usual_sampling(dataset: Stored) -> Sampling | None:
    """The sampling that gave the dataset its steps, if that is known."""
    default = _default_features(dataset)
    for features in map(dataset.features, sorted(dataset.feature_names, key=lambda name: name != default)):
        if features.recipe.get("format") == FORMAT and features.time_base.unit == "step":
            return dict(features.recipe["sampling"])
    if dataset_spec(dataset.name).any_id:  # its steps are the rows of imported features, not sampled frames
        return None
    gaps = {gap for video in dataset for gap in np.unique(np.diff(video.picks)).tolist()}
    return {"every": gaps.pop()} if len(gaps) == 1 else None


def _default_features(dataset: Stored) -> str | None:
    return dataset.parts["videos"].header.get("features") if "videos" in dataset.parts else None


def _taken(name: str, what: str) -> InputError:
    adding = spelled(f"vb.build_features({name!r})", f"vsumbench build features {name}")
    return InputError(
        f"The store's {name} has {what}. Choose another {option('name')}, or give {option('replace', True)}. "
        f"To give it more features and change nothing else, use `{adding}`."
    )


def _features_taken(dataset: str, name: str, what: str) -> InputError:
    advice = f"Name these with {option('features')}, or give {option('replace', True)}."
    return InputError(f"{dataset} has other features named {name!r}, {what}. {advice}")


def store_new(
    info: DatasetInfo, given: list[Video], features: NewFeatures, settings: Extraction, may_replace: bool
) -> None:
    """Store these as the dataset's videos. `settings` are the user's, which say whether shots were asked for."""
    name = info.name
    with changing(name) as change:
        stored, rule = Stored(name), with_stored_shot_rule(name, settings).chosen_shots
        # One recipe gives other values only for a file that has changed.
        edited = set(_other_values(stored, features) if features.recipe else ())
        keeps_shots = () if settings.chosen_shots else features.starts.keys() - edited
        videos = {video.id: video for video in with_what_stays(stored, given, keeps_shots)}
        if not may_replace:
            if stored.catalog.labelled_ids and stored.info.annotators != info.annotators:
                raise _taken(name, option("annotators", stored.info.annotators))
            if changed := first_change(stored, videos):
                raise _taken(name, changed)
            _check_features_kept(stored, features)
        if gone := [id for id in stored.ids if id not in videos]:
            log.warning("Removing %s that this build lacks: %s.", counted(len(gone), "video"), listed(gone, 5))
        refit_features(change, stored, {id: videos[id] for id in videos.keys() - edited}, features.name)
        # Text that was added later overrides the videos' own, unless this build gives a field anew.
        added = {}
        for id, fields in stored.parts.get("text", {}).items():
            if id in videos:
                added[id] = {key: fields[key] for key in fields.keys() - new_description(stored, videos[id]).keys()}
        for part in PARTS[1:]:
            change.drop(part)
        default = Stored(name).feature_packs.get(_default_features(stored) or "")
        is_on_steps = default is not None and default.header["time_base"][0] == "step"
        is_rated = any(video.user_scores is not None for video in videos.values())
        info = replace(info, ranks_against="user_scores" if is_rated else "gtscore")
        save_dataset(
            info, videos.values(), replace=True, features=_default_features(stored) if is_on_steps else features.name
        )
        if rule:
            update_part(name, "videos", {}, header={"shots": rule})
        add_fields(name, "text", added)
        store_features(open_dataset(name), features, may_replace=True)


def store_added(name: str, extracted: Extracted) -> None:
    """Store features for an existing dataset. Timing, shots and text are added only where it has none."""
    with changing(name):
        dataset = open_dataset(name)
        timings, texts = {}, {}
        for id, record in extracted.items():
            video, found = dataset[id], timing(record)
            lacking = [] if video.n_frames else ["n_frames", "picks"]
            if video.fps is None:
                lacking.append("fps")
            # A video with standard shots never gets ours, even if the standard ones are not imported yet.
            if video.shots is None and "shots" not in dataset.catalog.entries[id].get("checksums", {}):
                lacking.append("shots")
                if video.labelled:
                    check_limit(len(found["shots"]), budget_frames(video.n_frames), id)
            timings[id] = {field: found[field] for field in lacking}
            texts[id] = missing_text(dataset, id, record)
        add_fields(name, "timing", timings)
        add_fields(name, "text", texts)
        store_features(open_dataset(name), NewFeatures.of(extracted), extracted.build.replace)


def add_fields(name: str, part: str, records: Mapping[str, Record]) -> None:
    if filled := {id: record for id, record in records.items() if record}:
        update_part(name, part, filled)


def store_features(dataset: Dataset, new: NewFeatures, may_replace: bool) -> None:
    """A stored set of this name and recipe keeps its rows for the other videos."""
    with changing(dataset.name):
        stored, starts, recipe = Stored(dataset.name), dict(new.starts), dict(new.recipe)
        if not may_replace:
            _check_features_kept(stored, new)
        if _is_continued(stored, new):
            old = stored.features(new.name)
            starts |= {id: old.starts(id, len(old[id])) for id in old.ids if id not in starts}
            if "text" in recipe and len(starts) > len(new.starts):
                recipe["text"] = digest(old.recipe["text"], recipe["text"])[:16]
        on_steps = all(np.array_equal(dataset[id].picks, firsts) for id, firsts in starts.items())
        base = TimeBase() if on_steps else TimeBase("listed", listed=starts)
        rows = ((id, new.rows(id) if id in new.starts else old[id]) for id in dataset.ids if id in starts)
        save_features(dataset, new.name, rows, origin=new.origin, time_base=base, recipe=recipe, replace=True)
        link_videos(dataset.name, new.files)
    if lacking := [id for id in dataset.ids if id not in starts]:
        log.warning("The features %r lack %s: %s.", new.name, counted(len(lacking), "video"), listed(lacking, 5))


def _is_continued(stored: Stored, new: NewFeatures) -> bool:
    """Whether a stored set has this name and was made in the same way, from whichever videos or text."""
    if new.name not in stored.feature_packs:
        return False
    old = stored.feature_packs[new.name].header["recipe"]
    if new.recipe.get("format") == FORMAT:
        return not differences(old, new.recipe)
    return bool(old | {"text": None} == {**new.recipe, "text": None})


def _other_values(stored: Stored, new: NewFeatures) -> list[str]:
    """The videos whose rows in the continued set differ."""
    found = []
    if _is_continued(stored, new):
        old = stored.features(new.name)
        for id in (id for id in old.ids if id in new.starts):
            before, rows = old[id], new.rows(id).astype(np.float32)
            # Another device or number of threads moves the last digits of computed features.
            slack = 0.01 * np.linalg.norm(before) if new.recipe else 0
            if before.shape != rows.shape or np.linalg.norm(before - rows) > slack:
                found.append(id)
    return found


def _check_features_kept(stored: Stored, new: NewFeatures) -> None:
    if new.name in stored.feature_packs and not _is_continued(stored, new):
        raise _features_taken(stored.name, new.name, f"from {stored.feature_packs[new.name].header['origin']}")
    if other := _other_values(stored, new):
        raise _features_taken(stored.name, new.name, f"with other values for {listed(other, 3)}")
