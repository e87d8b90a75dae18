"""`data get --from`: telling by its content what each file is, and handing it to the importer of that kind."""

import logging
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from vsumbench.core.array_files import is_npy
from vsumbench.core.arrays import Ints
from vsumbench.core.catalog import Catalog, builtin_catalog, builtin_names, catalogued_names
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import atomic_path
from vsumbench.core.home import downloads_folder, writing
from vsumbench.core.spec import dataset_spec
from vsumbench.core.video import Record
from vsumbench.sources.archives import Unpacker
from vsumbench.sources.community import is_community
from vsumbench.sources.feature_files import is_one_videos_h5
from vsumbench.sources.text_files import read_text_file
from vsumbench.store.backings import dataset_names, has_fixed_videos, how_to_add_features, open_stored
from vsumbench.store.contents import changing
from vsumbench.store.import_features import store_feature_files
from vsumbench.store.import_h5 import ImportOptions, import_h5, other_dataset
from vsumbench.store.import_release import import_release
from vsumbench.store.import_text import matched_text, text_part
from vsumbench.store.manifest import Remote, parts_and_splits, remote_files
from vsumbench.store.standard_shots import reconcile, standard_shots_in, store_shots
from vsumbench.store.writer import check_stored, update_part

log = logging.getLogger("vsumbench")


@dataclass
class _Found:
    """The files under the user's paths, by kind."""

    annotations: dict[str, Record] = field(default_factory=lambda: defaultdict(dict))
    shots: dict[str, Ints] = field(default_factory=dict)
    h5: list[Path] = field(default_factory=list)
    features: list[Path] = field(default_factory=list)
    text: dict[Path, dict[str, Record]] = field(default_factory=dict)
    published: dict[Path, list[Remote]] = field(default_factory=dict)  # kept as if they had been downloaded
    passed_over: list[str] = field(default_factory=list)


def import_files(name: str, paths: list[Path], options: ImportOptions) -> None:
    check_stored(name)
    with tempfile.TemporaryDirectory(prefix="vsumbench-") as scratch:
        unpacker = Unpacker(Path(scratch))
        try:
            if dataset_spec(name).read_release:
                return import_release(dataset_spec(name), paths, unpacker, options.replace)
            found = _sort_files(name, paths, unpacker)
            with changing(name):
                _store(name, found, options)
                part, names = text_part(name), {path.name for path in (*paths, *found.text)}
                if part and found.text and names & set(part.names):  # fetched by hand, so no download is needed
                    update_part(name, part.name, {}, header={"published": True})
        except InputError as error:
            raise InputError(unpacker.reworded(error)) from None


def _sort_files(name: str, paths: list[Path], unpacker: Unpacker) -> _Found:
    catalog = builtin_catalog(name)
    found = _Found()
    for given in paths:
        useful = False
        refused: dict[Path, InputError] = {}
        files, left = unpacker.readable_files(given)
        for path in files:
            if _take(path, catalog, found, None if path == given else refused):
                useful = True
            elif path not in refused:
                found.passed_over.append(path.name)
        _warn_of_refused(refused, unpacker)
        if left and not useful:
            raise InputError("\n".join(left))
        for why in left:
            log.warning("Left out: %s", why)
        if not useful:
            raise InputError(
                f"{given} has nothing of {name}: expected its authors' files, its standard shots, an h5 in the "
                "community layout, a published split file, or text as JSON or a table. For features, use "
                f"{how_to_add_features(name)}."
            )
    return found


def _take(path: Path, catalog: Catalog, found: _Found, refused: dict[Path, InputError] | None) -> bool:
    """Add a file to `found`, if it is of this dataset. `refused` is None for a file that the user named."""
    name, named = catalog.info.name, refused is None
    spec = dataset_spec(name)
    later = [part for part in parts_and_splits(name) if not part.provides]
    if same := [file for part in later for file in part.files if file.matches(path)]:
        found.published[path] = same
    elif not named and _is_other_datasets_download(path, name):
        return False
    elif spec.read_file and (records := spec.read_file(path, catalog)) is not None:
        for id, record in records.items():
            found.annotations[id] |= record
    elif shots := standard_shots_in(path, catalog):
        found.shots |= shots
    elif is_community(path) and (named or other_dataset(name, path) is None):
        found.h5.append(path)
    elif spec.any_id and _is_feature_file(path) and (named or _name_its_videos([path.stem], catalog)):
        found.features.append(path)
    elif (text := _text_in(path, catalog, refused)) is not None:
        found.text[path] = text
    else:
        return False
    return True


def _is_feature_file(path: Path) -> bool:
    return is_npy(path) or is_one_videos_h5(path)


def _is_other_datasets_download(path: Path, name: str) -> bool:
    size = path.stat().st_size
    owners = [
        other
        for other in builtin_names()
        if any(file.bytes == size and file.matches(path) for file in remote_files(other))
    ]
    return name in builtin_names() and bool(owners) and name not in owners


def _benchmarks_besides(name: str) -> list[Catalog]:
    others = (builtin_catalog(other) for other in catalogued_names() if other != name and name in builtin_names())
    return [other for other in others if not other.info.training_only]


def _name_its_videos(keys: list[str], catalog: Catalog) -> bool:
    """Whether the keys belong to this dataset. One with `any_id` takes any such ids, unless one benchmark has all."""
    if catalog.ids:
        return any(map(catalog.find, keys))
    if (any_id := dataset_spec(catalog.info.name).any_id) is None:
        return True
    of_a_benchmark = any(all(map(other.find, keys)) for other in _benchmarks_besides(catalog.info.name))
    return not of_a_benchmark and any(map(any_id.fullmatch, keys))


def _text_in(path: Path, catalog: Catalog, refused: dict[Path, InputError] | None) -> dict[str, Record] | None:
    """A file in a folder may be unrelated, so its error goes into `refused`. If that is None, the error is raised."""
    if path.suffix.casefold() not in (".json", ".csv", ".tsv", ".txt"):
        return None
    if refused is None:
        return read_text_file(path)
    # Benchmarks share the keys video_1, video_2 and so on, so only a name like SumMe_text.json tells whose they are.
    words, name = re.findall(r"[a-z]+", path.stem.casefold()), catalog.info.name
    if name not in words and any(other.info.name in words for other in _benchmarks_besides(name)):
        return None
    try:
        text = read_text_file(path)
    except InputError as error:
        refused[path] = error
        return None
    return text if _name_its_videos(list(text), catalog) else None


def _warn_of_refused(refused: Mapping[Path, InputError], unpacker: Unpacker) -> None:
    """Once for each reason, since a folder may hold thousands of similar files."""
    by_reason = defaultdict(list)
    for path, error in refused.items():
        by_reason[str(error).replace(str(path), "")].append(path)
    for paths in by_reason.values():
        names = listed((path.name for path in paths), 4)
        log.warning("Passed over %s, as not readable as text: %s", names, unpacker.reworded(refused[paths[0]]))


def _store(name: str, found: _Found, options: ImportOptions) -> None:
    if len(found.h5) > 1 and not has_fixed_videos(name):
        raise InputError(f"A dataset of your own comes from one h5; found {listed(found.h5)}.")
    if not found.h5 and name not in dataset_names():
        raise InputError(f"{name} is a new dataset, so it needs an h5 in the community layout.")
    if found.shots:
        store_shots(name, found.shots, options.keep_shots)
        log.info("Standard shots: %s", counted(len(found.shots), "video"))
    for path in found.h5:
        log.info("%s: %s", path.name, import_h5(name, path, options))
    if any_id := dataset_spec(name).any_id:
        _list_videos(name, found, any_id)
    elif found.annotations:
        update_part(name, "annotations", found.annotations)
        log.info("Annotations: %s", counted(len(found.annotations), "video"))
    if has_fixed_videos(name):
        reconcile(name)
    for path, text in found.text.items():
        records = matched_text(open_stored(name), text.items(), path)
        update_part(name, "text", records)
        log.info("%s: text for %s", path.name, counted(len(records), "video"))
    if found.features:
        origin = f"files in {found.features[0].resolve().parent.name}"
        count = store_feature_files(name, found.features, "imported", {"replace": options.replace}, origin)
        log.info("Features as 'imported': %s", counted(count, "video"))
    for path, remotes in found.published.items():
        for remote in remotes:
            with writing(downloads_folder(remote.dataset)), atomic_path(remote.path) as partial:
                shutil.copyfile(path, partial)
    if found.published:
        log.info("Published splits and features, kept until needed: %s", counted(len(found.published), "file"))
    if found.passed_over:
        log.info("Passed over, as not of %s: %s", name, listed(found.passed_over, 4))


def _list_videos(name: str, found: _Found, any_id: re.Pattern[str]) -> None:
    """For a dataset whose releases differ: its videos are whichever its lists, text and features name."""
    known = open_stored(name).catalog
    named = [*(path.stem for path in found.features), *(key for text in found.text.values() for key in text)]
    new = {id: {"youtube_id": id} for id in named if any_id.fullmatch(id) and id not in known.entries}
    videos = new | found.annotations
    for id in videos.keys() - set(known.ids):
        videos[id] = videos[id] | {"labelled": False}
    if videos:
        update_part(name, "videos", videos, header={"info": asdict(known.info)})
        log.info("Listed: %s", counted(len(videos), "video"))
