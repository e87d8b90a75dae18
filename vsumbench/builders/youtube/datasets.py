"""`build ytvt` and `build classification` (SSPVS paper, 3.1 and 4): datasets from YouTube searches."""

import logging
from collections import Counter
from dataclasses import replace as changed
from pathlib import Path
from statistics import fmean

from vsumbench.builders.existing_dataset import build_features
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.journal import PENDING, BuildReport, Journal
from vsumbench.builders.pipeline import extract_all
from vsumbench.builders.queries import LISTS, live_trends, read_queries, read_tree, without
from vsumbench.builders.to_store import check_new, new_build, store_new, timing
from vsumbench.builders.youtube import Downloads, YouTube
from vsumbench.builders.youtube.manifest import (
    FILE_NAME,
    Entry,
    Kind,
    Manifest,
    Search,
    choose_videos,
    published_ids,
    read_manifest,
    stored_list,
    write_manifest,
)
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, option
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


def build_ytvt(
    name: str = "ytvt",
    *,
    queries: PathLike | None = None,
    trends: PathLike | None = None,
    exclude: PathLike | None = None,
    published: bool = False,
    manifest: PathLike | None = None,
    per_query: int = 5,
    min_minutes: float = 5,
    max_minutes: float = 20,
    dry_run: bool = False,
    extraction: Extraction | None = None,
    youtube: YouTube | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """Collect YouTube videos with their text for pretraining, as in section 3.1 of the SSPVS paper.

    Each video has a category, a query, a title and a description. By default, the queries are the shipped copy of
    Google Trends' categories. Give at most one of `queries`, `trends`, `published` and `manifest`.

    Args:
        name: The dataset's name in the store.
        queries: Your own queries: a table with the column `query` and, optionally, `category`.
        trends: `"live"` to ask Google Trends, or a JSON file with a saved category tree.
        exclude: A file of categories and queries to leave out, one per line. It replaces the shipped list.
        published: Take the authors' list of ids, with no search.
        manifest: Build the videos of this manifest, with no search.
        per_query: The number of videos for each query.
        min_minutes: The length of the shortest video to take.
        max_minutes: The length of the longest video to take.
        dry_run: Search, write the manifest and stop.
        extraction: The image model, the sampling, the shots and the workers.
        youtube: Cookies and pace for the requests.
        retry: Try failed and unavailable videos again.
        replace: Allow changes to a dataset of this name, and overwrite an edited manifest.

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
    name = name.casefold()
    _one_of(queries=queries, trends=trends, published=published, manifest=manifest)
    _one_of(exclude=exclude, published=published, manifest=manifest)
    plan: Search | Manifest
    if manifest is not None:
        plan = read_manifest(Path(manifest), "ytvt")
    elif published:
        entries = [Entry.model_validate(entry | {"id": id}) for id, entry in published_ids().items()]
        plan = Manifest(kind="ytvt", videos=entries)
    else:
        if trends is not None:
            found = live_trends() if trends == "live" else read_tree(Path(trends))
        else:
            found = read_queries(Path(queries or LISTS / "ytvt.tsv"))
        if exclude is not None or queries is None:
            found = without(found, None if exclude is None else Path(exclude))
        plan = Search(found, per_query, min_minutes, max_minutes)

    if published and name == "ytvt" and not dry_run and stored_list():
        # The list and any text that the user imported stay as they are, and gain what YouTube still has.
        planned = _build(name, "ytvt", plan, manifest, dry_run=True, youtube=youtube, replace=replace)
        report = build_features(
            name, videos=planned.items, extraction=extraction, youtube=youtube, retry=retry, replace=replace
        )
        return changed(report, manifest=planned.manifest)
    return _build(name, "ytvt", plan, manifest, dry_run, extraction, youtube, retry, replace)


def build_classification(
    name: str = "classification",
    *,
    queries: PathLike | None = None,
    manifest: PathLike | None = None,
    per_query: int = 80,
    min_minutes: float = 8,
    max_minutes: float = 16,
    dry_run: bool = False,
    extraction: Extraction | None = None,
    youtube: YouTube | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """Collect YouTube videos by class for `classify`, as in section 4 of the SSPVS paper.

    A video's class is the query that found it. Videos of YTVT, TVSum and FPVSum are left out. The dataset's split
    `classification` tests on 30% of each class.

    Args:
        name: The dataset's name in the store.
        queries: A table with the column `query`. The default is our own ten, since the paper's are unpublished.
        manifest: Build the videos of this manifest, with no search.
        per_query: The number of videos for each query.
        min_minutes: The length of the shortest video to take.
        max_minutes: The length of the longest video to take.
        dry_run: Search, write the manifest and stop.
        extraction: The image model, the sampling, the shots and the workers.
        youtube: Cookies and pace for the requests.
        retry: Try failed and unavailable videos again.
        replace: Allow changes to a dataset of this name, and overwrite an edited manifest.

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
    _one_of(queries=queries, manifest=manifest)
    plan: Search | Manifest
    if manifest is not None:
        plan = read_manifest(Path(manifest), "classification")
    else:
        found = read_queries(Path(queries or LISTS / "classification.tsv"))
        if len(found) < 2 or len({query.casefold() for _, query in found}) < len(found):
            raise InputError(f"{queries} must have two or more queries, all different, since each is a class.")
        if queries is None:
            log.info("The paper's ten queries are unpublished. These are our own; %s takes yours.", option("queries"))
        plan = Search(found, per_query, min_minutes, max_minutes)
    return _build(name.casefold(), "classification", plan, manifest, dry_run, extraction, youtube, retry, replace)


def _one_of(**options: object) -> None:
    given = [option(name) for name, value in options.items() if value]
    if len(given) > 1:
        raise InputError(f"Give only one of {listed(given)}.")


def _build(
    name: str,
    kind: Kind,
    plan: Search | Manifest,
    given: PathLike | None,
    dry_run: bool,
    extraction: Extraction | None = None,
    youtube: YouTube | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """`given` is the file that the plan was read from, if it is a manifest."""
    youtube, journal = youtube or YouTube(), Journal(name)
    if name == "ytvt" and kind != "ytvt":
        raise InputError(f"The classification set cannot be called ytvt. Choose another {option('name')}.")
    check_new(name, None, replace)
    if not dry_run:
        if name == "ytvt" and isinstance(plan, Search) and stored_list():
            check_new(name, (), replace)  # a search would replace the published list
        build = new_build(name, extraction or Extraction(), retry, replace)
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
        store_new(info, videos, extracted)
        sizes = Counter(video.label for video in videos if video.label)
        if lone := [label for label, size in sizes.items() if size < 2]:
            log.warning("%s: one video cannot be both training and test. Raise %s.", listed(lone), option("per_query"))
        return journal.report(build.features, path)


def _video(entry: Entry, record: Record, kind: Kind) -> Video:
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
