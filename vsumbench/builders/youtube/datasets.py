"""`build ytvt` and `build classification` (SSPVS paper, 3.1 and 4): datasets from YouTube searches."""

import logging
from collections import Counter
from dataclasses import replace as changed
from pathlib import Path
from statistics import fmean
from typing import TypedDict, Unpack

from vsumbench.builders.existing_dataset import build_features
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.journal import PENDING, BuildReport, Journal
from vsumbench.builders.pipeline import extract_all
from vsumbench.builders.queries import LISTS, Query, live_trends, read_queries, read_tree, without
from vsumbench.builders.to_store import NewFeatures, check_new, new_build, store_new, timing
from vsumbench.builders.youtube import Downloads, YouTube
from vsumbench.builders.youtube.manifest import (
    FILE_NAME,
    ListedVideo,
    Manifest,
    Purpose,
    VideoSearch,
    choose_videos,
    published_ids,
    read_manifest,
    stored_list,
    write_manifest,
)
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, listed, option
from vsumbench.core.files import PathLike
from vsumbench.core.video import Record, Video

# Table 1 of the SSPVS paper.
PAPER = {
    "videos": 1069,
    "categories": 23,
    "queries": 198,
    "mean title length (words)": 9.6,
    "mean description length (words)": 111.6,
    "min duration (s)": 300,
    "max duration (s)": 1198,
    "mean duration (s)": 640.1,
}
log = logging.getLogger("vsumbench")


class CollectingOptions(TypedDict, total=False):
    """The keywords that `build_ytvt` and `build_classification` share."""

    queries: PathLike | None
    manifest: PathLike | None
    per_query: int
    min_minutes: float
    max_minutes: float
    dry_run: bool
    extraction: Extraction | None
    youtube: YouTube | None
    retry: bool
    replace: bool


def build_ytvt(
    name: str = "ytvt",
    *,
    trends: PathLike | None = None,
    exclude: PathLike | None = None,
    published: bool = False,
    **options: Unpack[CollectingOptions],
) -> BuildReport:
    """Collect YouTube videos with their text for pretraining, as in section 3.1 of the SSPVS paper.

    Each video has a category, a query, a title and a description. By default, the queries are the shipped copy of
    Google Trends' categories. Give at most one of `queries`, `trends`, `published` and `manifest`.

    Args:
        name: The dataset's name in the store.
        trends: `"live"` to ask Google Trends, or a JSON file with a saved category tree.
        exclude: A file of categories and queries to leave out, one per line. It replaces the shipped list.
        published: Take the authors' list of ids, with no search.

    Keyword Args:
        queries (PathLike): Your own queries: a table with the column `query` and, optionally, `category`.
        manifest (PathLike): Build the videos of this manifest, with no search.
        per_query (int): The number of videos for each query. The default is 5.
        min_minutes (float): The length of the shortest video to take. The default is 5.
        max_minutes (float): The length of the longest video to take. The default is 20.
        dry_run (bool): Search, write the manifest and stop.
        extraction (Extraction): The image model, the sampling, the shots and the workers.
        youtube (YouTube): Cookies and pace for the requests.
        retry (bool): Try failed and unavailable videos again.
        replace (bool): Allow changes to a dataset of this name, and overwrite an edited manifest.

    Returns:
        A `BuildReport` with each video's status and the manifest's path.

    Raises:
        MissingDataError: No video could be used, or YouTube refused the requests. The same call continues later.

    Example:
        ```python
        # Needs the internet
        report = vb.build_ytvt("small-ytvt", per_query=1, dry_run=True)
        print(report.manifest)
        ```
    """
    check_options(options, CollectingOptions, "build_ytvt")
    name, queries, manifest = name.casefold(), options.get("queries"), options.get("manifest")
    _one_of(queries=queries, trends=trends, published=published, manifest=manifest)
    _one_of(exclude=exclude, published=published, manifest=manifest)
    plan: VideoSearch | Manifest
    if manifest is not None:
        plan = read_manifest(Path(manifest), "ytvt")
    elif published:
        entries = [ListedVideo.model_validate(entry | {"id": id}) for id, entry in published_ids().items()]
        plan = Manifest(kind="ytvt", videos=entries)
    else:
        if trends is not None:
            found = live_trends() if trends == "live" else read_tree(Path(trends))
        else:
            found = read_queries(Path(queries or LISTS / "ytvt.tsv"))
        if exclude is not None or queries is None:
            found = without(found, None if exclude is None else Path(exclude))
        plan = _search(found, {"per_query": 5, "min_minutes": 5, "max_minutes": 20, **options})

    if published and name == "ytvt" and not options.get("dry_run") and stored_list():
        # The list and any text that the user imported stay as they are, and gain what YouTube still has.
        planned = _build(name, "ytvt", plan, {**options, "dry_run": True})
        report = build_features(
            name,
            videos=planned.items,
            extraction=options.get("extraction"),
            youtube=options.get("youtube"),
            retry=options.get("retry", False),
            replace=options.get("replace", False),
        )
        return changed(report, manifest=planned.manifest)
    return _build(name, "ytvt", plan, options)


def build_classification(name: str = "classification", **options: Unpack[CollectingOptions]) -> BuildReport:
    """Collect YouTube videos by class for `classify`, as in section 4 of the SSPVS paper.

    A video's class is the query that found it. Videos of YTVT, TVSum and FPVSum are left out. The dataset's split
    `classification` tests on 30% of each class.

    Args:
        name: The dataset's name in the store.
        **options: The keyword arguments of `build_ytvt`. The default is 80 videos of 8 to 16 minutes for each of our
            own ten queries, since the paper's are unpublished.

    Returns:
        A `BuildReport` with each video's status and the manifest's path.

    Raises:
        MissingDataError: No video could be used, or YouTube refused the requests. The same call continues later.

    Example:
        ```python
        # Needs the internet
        print(vb.build_classification(per_query=20).counts)
        ```
    """
    check_options(options, CollectingOptions, "build_classification")
    queries, manifest = options.get("queries"), options.get("manifest")
    _one_of(queries=queries, manifest=manifest)
    plan: VideoSearch | Manifest
    if manifest is not None:
        plan = read_manifest(Path(manifest), "classification")
    else:
        found = read_queries(Path(queries or LISTS / "classification.tsv"))
        if len(found) < 2 or len({query.casefold() for _, query in found}) < len(found):
            raise InputError(f"{queries} must have two or more queries, all different, since each is a class.")
        if queries is None:
            log.info("The paper's ten queries are unpublished. These are our own; %s takes yours.", option("queries"))
        plan = _search(found, {"per_query": 80, "min_minutes": 8, "max_minutes": 16, **options})
    return _build(name.casefold(), "classification", plan, options)


def _search(queries: list[Query], options: CollectingOptions) -> VideoSearch:
    return VideoSearch(queries, options["per_query"], options["min_minutes"], options["max_minutes"])


def _one_of(**options: object) -> None:
    given = [option(name) for name, value in options.items() if value]
    if len(given) > 1:
        raise InputError(f"Give only one of {listed(given)}.")


def _build(name: str, kind: Purpose, plan: VideoSearch | Manifest, options: CollectingOptions) -> BuildReport:
    youtube, settings = options.get("youtube") or YouTube(), options.get("extraction") or Extraction()
    given, dry_run, replace = options.get("manifest"), options.get("dry_run"), options.get("replace", False)
    journal = Journal(name)
    if name == "ytvt" and kind != "ytvt":
        raise InputError(f"The classification set cannot be called ytvt. Choose another {option('name')}.")
    check_new(name, None, replace)
    if not dry_run:
        if name == "ytvt" and isinstance(plan, VideoSearch) and stored_list():
            check_new(name, (), replace)  # a search would replace the published list
        build = new_build(name, settings, options.get("retry", False), replace)
    path = journal.folder / FILE_NAME
    with journal.held():
        manifest = choose_videos(journal, youtube, plan, kind)
        if not dry_run:
            check_new(name, set(manifest.ids), replace)
        if not (given and path.exists() and path.samefile(given)):  # an input stays as it is
            write_manifest(journal, manifest, replace)
        if dry_run:
            return BuildReport(name, {id: {"status": PENDING} for id in manifest.ids}, manifest=path)

        source = Downloads(journal, {id: id for id in manifest.ids}, youtube, manifest.seconds)
        extracted = extract_all(build, source)
        entries = {entry.id: entry for entry in manifest.videos}
        videos = [_video(entries[id], record, kind) for id, record in extracted.items()]
        title = "YTVT, as built here" if kind == "ytvt" else "YouTube videos by class"
        info = DatasetInfo(name, title, "The videos' uploaders", "YouTube's terms", training_only=kind == "ytvt")
        store_new(info, videos, NewFeatures.of(extracted), settings, replace)
        sizes = Counter(video.label for video in videos if video.label)
        if lone := [label for label, size in sizes.items() if size < 2]:
            log.warning("%s: one video cannot be both training and test. Raise %s.", listed(lone), option("per_query"))
        return journal.report(build.features, path)


def _video(entry: ListedVideo, record: Record, kind: Purpose) -> Video:
    """A classification video's query is its class, so it is kept out of the text that a summarizer may read."""
    text = {"title": record["title"], "description": record["description"]}
    found = {"label": entry.query} if kind == "classification" else {"category": entry.category, "query": entry.query}
    return Video.from_record(entry.id, timing(record) | text | found | {"youtube_id": entry.id, "subset": entry.subset})


def statistics(dataset: Dataset, ids: list[str]) -> dict[str, float]:
    """The rows of PAPER for these videos. Words are counted before cleaning."""
    entries = [dataset.catalog.entries[id] for id in ids]
    seconds = [entry["n_frames"] / entry["fps"] for entry in entries]
    distinct = [len({entry.get(field) for entry in entries} - {None, ""}) for field in ("category", "query")]
    words = [fmean(len(entry.get(field, "").split()) for entry in entries) for field in ("title", "description")]
    values = [len(entries), *distinct, *words, round(min(seconds)), round(max(seconds)), fmean(seconds)]
    return dict(zip(PAPER, values, strict=True))
