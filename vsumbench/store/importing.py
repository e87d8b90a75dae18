"""`data get`: downloading a dataset's parts, or importing files that are known by their content."""

import logging
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from vsumbench.core.array_files import is_npy
from vsumbench.core.catalog import Catalog, DatasetInfo, builtin_catalog, builtin_names
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, unknown_name
from vsumbench.core.files import PathLike, atomic_path, sha256
from vsumbench.core.home import dataset_folder, writing
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Record
from vsumbench.sources import READERS
from vsumbench.sources.archives import Unpacker
from vsumbench.sources.community import is_community
from vsumbench.sources.feature_files import is_one_videos_h5
from vsumbench.sources.text_files import read_text_file
from vsumbench.sources.ytvt import YOUTUBE_ID
from vsumbench.store.adding import matched_text, store_feature_files
from vsumbench.store.downloads import Download, Remote, download, manifest
from vsumbench.store.import_h5 import ImportOptions, import_h5, other_dataset
from vsumbench.store.library import DEMO, dataset_names, open_dataset
from vsumbench.store.saving import check_stored, update_part
from vsumbench.store.stored import Stored, has_fixed_videos

log = logging.getLogger("vsumbench")


def get_data(
    name: str,
    sources: PathLike | Iterable[PathLike] = (),
    *,
    only: Sequence[str] = (),
    replace: bool = False,
    annotators: str | None = None,
    fps: float | None = None,
) -> Dataset:
    """Import files, folders and archives; or, given none, download the dataset's parts (or `only` some).

    A community-layout h5 under a new name becomes a dataset of your own, which `annotators` and `fps` describe.
    """
    name = name.casefold()
    paths = [Path(sources)] if isinstance(sources, str | os.PathLike) else [Path(p) for p in sources]
    if (annotators or fps is not None) and (name in builtin_names() or not paths):
        raise InputError("--annotators and --fps describe an h5 that you import under a new name.")
    if annotators not in (None, "max", "mean"):
        raise unknown_name("value of --annotators", annotators, ("max", "mean"))
    if fps is not None and not 0 < fps < 1e4:
        raise InputError(f"{fps} is not a frame rate.")
    if paths and only:
        raise InputError("--only chooses what to download. Leave it out with --from.")
    if paths:
        check_stored(name)
        _import(name, paths, ImportOptions(replace, annotators, fps))
    elif name != DEMO:
        if name not in dataset_names():
            raise unknown_name("dataset", name, dataset_names())
        parts = manifest(name)
        for wanted in only or parts:
            if wanted not in parts:
                raise unknown_name(f"part of {name}", wanted, parts)
            if not all(map(Stored(name).holds, parts[wanted].provides)):
                install(name, parts[wanted])
    return open_dataset(name)


def install(name: str, part: Download) -> None:
    _import(name, download(part), ImportOptions(replace=True, keep_shots=True))


@dataclass
class _Found:
    """The files under the user's paths, by kind."""

    annotations: dict[str, Record] = field(default_factory=lambda: defaultdict(dict))
    h5: list[Path] = field(default_factory=list)
    features: list[Path] = field(default_factory=list)
    text: dict[Path, dict[str, Record]] = field(default_factory=dict)
    splits: dict[Path, list[Remote]] = field(default_factory=dict)
    passed_over: list[str] = field(default_factory=list)


def _import(name: str, paths: list[Path], options: ImportOptions) -> None:
    with tempfile.TemporaryDirectory(prefix="vsumbench-") as scratch:
        unpacker = Unpacker(Path(scratch))
        try:
            found = _sort_files(name, paths, unpacker)
            with writing(dataset_folder(name)):
                _store(name, found, options)
        except InputError as error:
            message = str(error)
            for unpacked, shown in unpacker.shown.items():
                message = message.replace(str(unpacked), shown)
            raise InputError(message) from None


def _sort_files(name: str, paths: list[Path], unpacker: Unpacker) -> _Found:
    catalog = builtin_catalog(name) if name in builtin_names() else Catalog(DatasetInfo(name), {})
    published = [file for split in manifest(name, "splits").values() for file in split.files]
    found = _Found()
    for given in paths:
        useful = False
        for path in unpacker.files([given]):
            same_size = [file for file in published if file.bytes == path.stat().st_size]
            if same := [file for file in same_size if file.sha256 == sha256(path)]:
                found.splits[path] = same
            elif name in READERS and (records := READERS[name](path, catalog)) is not None:
                for id, record in records.items():
                    found.annotations[id] |= record
            elif is_community(path) and (path == given or other_dataset(name, path) is None):
                found.h5.append(path)
            elif name == "ytvt" and (is_npy(path) or is_one_videos_h5(path)):
                found.features.append(path)
            elif (text := _text_in(path, catalog, strict=path == given)) is not None:
                found.text[path] = text
            else:
                found.passed_over.append(path.name)
                continue
            useful = True
        if not useful:
            raise InputError(
                f"{given} has nothing of {name}: expected its authors' files, an h5 in the community layout, "
                "a published split file, or text as JSON or a table. For features, use `data add-features`."
            )
    return found


def _text_in(path: Path, catalog: Catalog, strict: bool) -> dict[str, Record] | None:
    """In a folder, a file that is not text for this dataset is somebody else's and no error."""
    if path.suffix.casefold() not in (".json", ".csv", ".tsv", ".txt"):
        return None
    try:
        text = read_text_file(path)
    except InputError:
        if strict:
            raise
        return None
    return text if strict or not catalog.ids or any(map(catalog.find, text)) else None


def _store(name: str, found: _Found, options: ImportOptions) -> None:
    if len(found.h5) > 1 and not has_fixed_videos(name):
        raise InputError(f"A dataset of your own comes from one h5; found {listed(found.h5)}.")
    if not found.h5 and name not in dataset_names():
        raise InputError(f"{name} is a new dataset, so it needs an h5 in the community layout.")
    for path in found.h5:
        log.info("%s: %s", path.name, import_h5(name, path, options))
    if name == "ytvt":
        _list_videos(name, found)
    elif found.annotations:
        update_part(name, "annotations", found.annotations)
        log.info("Annotations: %s", counted(len(found.annotations), "video"))
    for path, text in found.text.items():
        records = matched_text(open_dataset(name), text.items(), path)
        update_part(name, "text", records)
        log.info("%s: text for %s", path.name, counted(len(records), "video"))
    if found.features:
        origin = f"files in {found.features[0].resolve().parent.name}"
        count = store_feature_files(name, found.features, "imported", origin, TimeBase(), options.replace)
        log.info("Features as 'imported': %s", counted(count, "video"))
    for path, remotes in found.splits.items():
        for remote in remotes:
            with writing(remote.path.parent), atomic_path(remote.path) as partial:
                shutil.copyfile(path, partial)
    if found.splits:
        log.info("Published splits: %s", counted(len(found.splits), "file"))
    if found.passed_over:
        log.info("Passed over, as not of %s: %s", name, listed(found.passed_over, 4))


def _list_videos(name: str, found: _Found) -> None:
    """YTVT's releases differ, so its videos are whichever its lists, text and features name."""
    known = open_dataset(name).catalog
    named = [*(path.stem for path in found.features), *(key for text in found.text.values() for key in text)]
    new = {id: {"youtube_id": id} for id in named if YOUTUBE_ID.fullmatch(id) and id not in known.entries}
    videos = {id: r if id in known.entries else r | {"labelled": False} for id, r in (new | found.annotations).items()}
    if videos:
        update_part(name, "videos", videos, info=asdict(known.info))
        log.info("Listed: %s", counted(len(videos), "video"))
