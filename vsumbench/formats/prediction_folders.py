"""How a folder of predictions is laid out: seeds, folds, epochs, videos, and whatever lies beside them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vsumbench.core.errors import InputError, listed, spelled
from vsumbench.core.files import explain_unreadable, first_bytes, read_text, visible
from vsumbench.core.tables import warn_unread
from vsumbench.formats.declared_paths import SUFFIXES, declared_files
from vsumbench.formats.fields import LayoutError
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.run_folder import PREDICTIONS, RECORD, SPLIT, check_finished, seed_folders

MAX_PARTS = 100  # more files than this are videos, and no split's folds
_LOG = re.compile(r"(?i)(rewards|config|(.*[_.-])?logs?)([_.-].*)?")
_ANSWER = re.compile(r'\[|\d:\d\d|"(failed|start|test_keys)"')
_FOLD = re.compile(r"(?:^|[^a-z])k?(?:split|fold)s?[ _-]?(\d+)", re.IGNORECASE)
_EPOCH = re.compile(r"(?i)(|.*?[_. -]|.*?epoch)((?:(?<=_)-)?\d+)")

Epochs = Mapping[int | None, Sequence[Path]]
"""A fold's files by epoch, or under None if it has no epochs."""


class RunFiles(NamedTuple):
    files: dict[int | None, Epochs]  # by fold
    parts: tuple[Epochs, ...] = ()  # the same files, by the unnumbered file or folder that may each be a fold


def seeds_of(path: Path) -> Sequence[tuple[int | None, Path]]:
    """The folders seed0, seed1, ... in a folder, or else the path itself."""
    found: Sequence[tuple[int | None, Path]] = seed_folders(path)
    if found:
        others = set(visible(path)) - {folder for _, folder in found}
        if rivals := sorted(each.name for each in others if each.name == PREDICTIONS or "seed" in each.name.casefold()):
            raise InputError(
                f"{path} has {listed(rivals)} beside {listed(folder.name for _, folder in found)}. Name every run "
                "seed0, seed1, ..., move the others away, or give the one to score."
            )
        warn_unread([each.name for each in others], path)
    for _, run in (found := found or [(None, path)]):
        folder = run.parent if run.name == PREDICTIONS else run
        check_finished(folder)
        if (folder / RECORD).is_file() and not (folder / PREDICTIONS).is_file():
            predict = spelled("vb.predict", "`vsumbench predict`")
            raise InputError(f"The run in {folder} has no test folds. Make predictions with {predict}.")
    return found


def contents_of(path: Path, column: str | None) -> RunFiles:
    """One run's files. Everything else in its folders is named in a warning."""
    if not path.is_dir():
        return RunFiles({None: {None: [path]}})
    found = _scan(path, column)
    read = [file for epochs in found.files.values() for files in epochs.values() for file in files]
    if read and not (path / RECORD).is_file():
        used = {path / part for file in read for part in (file.relative_to(path), *file.relative_to(path).parents)}
        unread = {each.name for folder in used if folder.is_dir() for each in visible(folder) if each not in used}
        warn_unread(unread - {SPLIT} if path / PREDICTIONS in used else unread, path)
    return found


def _scan(path: Path, column: str | None) -> RunFiles:
    inside = [each for each in visible(path) if each.is_dir()]
    folders = [folder for folder in inside if _FOLD.search(folder.name)]
    folders = [folder for folder in folders if not _LOG.fullmatch(folder.name)] or folders
    if not folders and (declared := declared_files(path, column)):
        return RunFiles({None: {None: declared}})
    if folders and (path / PREDICTIONS).is_file():
        raise InputError(f"{path} has both {PREDICTIONS} and folders of folds. Give that file, or move it away.")
    files = _candidates(path)
    if folders or (files and all(_FOLD.search(file.stem) for file in files)):
        return RunFiles(_folds(path, folders, files, column))
    if files:
        epochs = _epochs(files, column)
        parts: list[Epochs] = [{None: [file]} for file in epochs.get(None, ())]
        return RunFiles({None: epochs}, tuple(parts) if 1 < len(parts) <= MAX_PARTS else ())
    below = [files for folder in inside if not _LOG.fullmatch(folder.name) and (files := _candidates(folder))]
    parts = [_epochs(files, column) for files in below] if len(below) <= MAX_PARTS else []
    return RunFiles({None: {None: [file for files in below for file in files]}}, tuple(parts))


def _folds(path: Path, folders: list[Path], files: list[Path], column: str | None) -> dict[int | None, Epochs]:
    by_fold: dict[int, list[Path]] = defaultdict(list)
    for entry in folders or files:
        by_fold[int(_FOLD.findall(entry.name)[-1])].append(entry)
    folds: dict[int | None, Epochs] = {}
    for fold, found in sorted(by_fold.items()):
        if len(found) > 1 and folders:
            raise InputError(f"{path} has fold {fold} twice: {listed(f.name for f in found)}. Keep one.")
        if folders and (declared := declared_files(found[0], column)):
            folds[fold] = {None: declared}
        else:
            folds[fold] = _epochs(_fold_files(found[0]) if folders else found, column)
    return folds


def _candidates(folder: Path) -> list[Path]:
    if (folder / PREDICTIONS).is_file():
        return [folder / PREDICTIONS]
    return [
        file for file in visible(folder) if file.suffix.casefold() in SUFFIXES and file.is_file() and not _is_log(file)
    ]


def _is_log(file: Path) -> bool:
    """Also true for a split, and for JSON of settings or figures. But a numbered file may be an epoch that failed."""
    if _LOG.fullmatch(file.stem):
        return True
    head = first_bytes(file).lstrip()
    if not head.startswith((b"{", b"[")) or file.stem[-1:].isdigit():
        return False
    if re.search(rb'"(train|test)_keys"', head):
        return True
    return b"[" not in head and not _ANSWER.search(read_text(file))


def _fold_files(folder: Path) -> list[Path]:
    """The prediction files in a fold's folder, or else in its only subfolder that has any, such as `results`."""
    if files := _candidates(folder):
        return files
    inner = [inside for inside in visible(folder) if inside.is_dir() and not _LOG.fullmatch(inside.name)]
    below = [files for files in map(_candidates, inner) if files]
    return below[0] if len(below) == 1 else []


def _epochs(files: list[Path], column: str | None) -> Epochs:
    numbered = {file: match for file in files if (match := _EPOCH.fullmatch(_FOLD.sub("", file.stem)))}
    epochs: dict[int | None, Sequence[Path]] = {int(match[2]): [file] for file, match in numbered.items()}
    names = {match[1].casefold().rstrip("_. -") for match in numbered.values()}
    if len(names) != 1 or len(epochs) < len(files) or (len(files) > 1 and names.pop().endswith(("seed", "run"))):
        return {None: files}
    # Only the content shows that `SumMe_1.json` is an epoch, `video_1.json` a video, and `qfvs_1.json` a fold.
    videos = []
    for file in files[:2]:
        with suppress(InputError):  # whatever is wrong with a file is said when it is scored
            videos.append({key for fold in read_file(file, column).folds.values() for key in fold})
    if not videos or videos[0] == {files[0].stem} or (len(videos) == 2 and videos[0].isdisjoint(videos[1])):
        return {None: files}
    return epochs


def no_files(folder: Path) -> LayoutError:
    inside = listed(entry.name for entry in visible(folder) if entry.is_dir())
    unreadable = next(filter(None, map(explain_unreadable, visible(folder))), None)
    advice = (
        f"Give one of the folders in it: {inside}." if inside else unreadable or f"Expected {listed(SUFFIXES, 20)}."
    )
    return LayoutError(f"{folder} has no prediction files, nor split0, split1, ... folders that each have. {advice}")


def several_files(folder: Path, files: Iterable[Path]) -> LayoutError:
    names = [file.relative_to(folder) for file in files]
    folders = listed(dict.fromkeys(name.parts[0] for name in names if len(name.parts) > 1))
    advice = f"Give one of the folders in it: {folders}." if folders else "Give one file, or move the others away."
    return LayoutError(
        f"{folder} holds several files that are neither one per video, nor the epochs of one run (NAME_1, NAME_2, "
        f"...): {listed(names)}. {advice} If they are seeds, put them in folders seed0, seed1, ... If they are folds, "
        "give their split, or name them split0, split1, ..."
    )
