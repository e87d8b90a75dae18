"""From a build's records into the store. Without `replace`, a build may only add to what is there."""

import logging
from collections.abc import Callable, Collection, Mapping

import numpy as np

from vsumbench.builders.extractors import Extraction, Sampling
from vsumbench.builders.extractors.recipe import describe, differences, features_name, make_recipe
from vsumbench.builders.journal import Journal
from vsumbench.builders.pipeline import Build, Extracted
from vsumbench.core.arrays import Ints
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, option, spelled
from vsumbench.core.home import check_name
from vsumbench.core.spec import dataset_spec
from vsumbench.core.text import TEXT_FIELDS
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Record, Video
from vsumbench.store.backings import GOOGLENET, Stored, family, has_fixed_videos
from vsumbench.store.contents import FEATURES, PARTS, changing
from vsumbench.store.library import open_dataset
from vsumbench.store.writer import check_stored, save_dataset, save_features, update_part
from vsumbench.summary.knapsack import check_limit
from vsumbench.summary.select import budget_frames

log = logging.getLogger("vsumbench")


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


def new_build(dataset: str, settings: Extraction, retry: bool, replace: bool, usual: Sampling | None = None) -> Build:
    """Load the model, and refuse a feature name that is taken. `usual` is the dataset's own sampling."""
    recipe = make_recipe(settings, usual)
    name = check_features_name(settings.features or features_name(recipe))
    if not replace and (pack := Stored(dataset).feature_packs.get(name)):
        old = pack.header
        if differences(old["recipe"], recipe):
            raise _features_taken(dataset, name, f"from {old['origin']}")
    return Build(Journal(dataset), settings, recipe, name, retry, replace)


def _taken(name: str, what: str) -> InputError:
    adding = spelled(f"vb.build_features({name!r})", f"vsumbench build features {name}")
    return InputError(
        f"The store's {name} has {what}. Choose another {option('name')}, or give {option('replace', True)}. "
        f"To give it more features and change nothing else, use `{adding}`."
    )


def _features_taken(dataset: str, name: str, what: str) -> InputError:
    advice = f"Name these with {option('features')}, or give {option('replace', True)}."
    return InputError(f"{dataset} has other features named {name!r}, {what}. {advice}")


def store_new(info: DatasetInfo, videos: list[Video], extracted: Extracted) -> None:
    """Remove what no longer fits, and write the videos and the features, in one change."""
    name, build = info.name, extracted.build
    with changing(name):
        store_videos(info, videos, build.features, build.replace, lambda: _check_features_kept(name, extracted))
        _store_features(open_dataset(name), extracted)


def store_videos(
    info: DatasetInfo, videos: list[Video], features: str, replace: bool, last_check: Callable[[], None] = lambda: None
) -> None:
    """The caller has begun a change. `features` becomes the default set, unless the videos have one."""
    for video in videos:
        assert video.shots is not None
        _check_scorable(video, video.shots)
    change = _first_change(info, {video.id: video for video in videos})
    if change and not replace:
        raise _taken(info.name, change)
    last_check()
    if change:
        _remove_stale(info.name, videos)
    default = Stored(info.name).parts.get("videos")
    kept = default.header.get("features") if default is not None and not change else None
    save_dataset(info, videos, replace=True, features=kept or features)


def _check_scorable(video: Video, shots: Ints) -> None:
    if video.labelled:
        check_limit(len(shots), budget_frames(video.n_frames), video.id)


def _first_change(info: DatasetInfo, videos: Mapping[str, Video]) -> str | None:
    """The first thing that this build would change in the stored dataset, in words. Additions do not count."""
    stored = Stored(info.name)
    if stored.catalog.labelled_ids and stored.catalog.info.annotators != info.annotators:
        return option("annotators", stored.catalog.info.annotators)
    for id, old in stored.parts.get("videos", {}).items():
        if id not in videos:
            return f"the video {id}, which this build lacks"
        new = videos[id].to_record()
        for field, value in old.items():
            if field != "labelled" and np.size(value) and not np.array_equal(value, new.get(field, ())):
                return f"another value of `{field}` for {id}"
        if stored.video(id).n_frames and not _same_steps(stored.video(id), videos[id]):
            return f"other frames for {id}"
    return None


def _same_steps(one: Video, other: Video) -> bool:
    return one.n_frames == other.n_frames and np.array_equal(one.picks, other.picks)


def _check_features_kept(dataset: str, extracted: Extracted) -> None:
    name = extracted.build.features
    if extracted.build.replace:
        return
    for id, old in Stored(dataset).feature_packs.get(name, {}).items():
        if id not in extracted.keys:
            raise _features_taken(dataset, name, f"which cover {id} as well")
        rows, new = old["features"], extracted.record(id)["features"]
        # Another device or number of threads moves the last digits.
        if rows.shape != new.shape or np.linalg.norm(rows - new) > 0.01 * np.linalg.norm(rows):
            raise _features_taken(dataset, name, f"with other values for {id}")


def _remove_stale(name: str, videos: list[Video]) -> None:
    stored = Stored(name)
    fitting = {v.id for v in videos if v.id in stored.catalog.entries and _same_steps(stored.video(v.id), v)}
    with changing(name) as change:
        for features, pack in stored.feature_packs.items():
            if not fitting.issuperset(pack):
                log.warning("Removing the features %r, which belong to the %s that is replaced.", features, name)
                change.drop(FEATURES + features)
        for part in set(PARTS) - {"videos", "text"}:
            change.drop(part)
    # Text that was added later overrides the videos' own. Keep it only for the fields that this build lacks.
    if added := stored.parts.get("text"):
        kept = {}
        for video in videos:
            if video.id in added:
                new = video.to_record()
                kept[video.id] = {field: text for field, text in added[video.id].items() if field not in new}
        update_part(name, "text", kept, merge=False)


def store_added(name: str, extracted: Extracted) -> None:
    """Store features for an existing dataset. Timing, shots and text are added only where it has none."""
    with changing(name):
        _check_features_kept(name, extracted)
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
                _check_scorable(video, found["shots"])
            timings[id] = {field: found[field] for field in lacking}
            texts[id] = missing_text(dataset, id, record)
        add_fields(name, "timing", timings)
        add_fields(name, "text", texts)
        _store_features(open_dataset(name), extracted)


def add_fields(name: str, part: str, records: Mapping[str, Record]) -> None:
    if filled := {id: record for id, record in records.items() if record}:
        update_part(name, part, filled)


def missing_text(dataset: Dataset, id: str, found: Record, replace: bool = False) -> Record:
    """The text in `found` that the video lacks. The authors' own text stays, even before it is imported."""
    fields = [field for field in TEXT_FIELDS if field not in dataset_spec(dataset.name).authors_text]
    held = dataset[id].raw_text
    return {field: found[field] for field in fields if found.get(field) and (replace or not getattr(held, field))}


def _store_features(dataset: Dataset, extracted: Extracted) -> None:
    name, recipe = extracted.build.features, extracted.build.recipe
    picks = {id: record["picks"].copy() for id, record in extracted.items()}
    on_steps = all(np.array_equal(dataset[id].picks, starts) for id, starts in picks.items())
    time_base = TimeBase() if on_steps else TimeBase("listed", listed=picks)
    rows = ((id, record["features"]) for id, record in extracted.items())
    save_features(dataset, name, rows, origin=describe(recipe), time_base=time_base, recipe=recipe, replace=True)
