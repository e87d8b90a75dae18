"""Predictions that stay where their owners published them. An entry has each file's URL, size and checksum."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from vsumbench.core.errors import InputError, counted, option, spelled
from vsumbench.core.files import PathLike, as_paths, sha256, validated
from vsumbench.core.predictions import Predictions
from vsumbench.core.time_base import TimeBase
from vsumbench.scoring.boards.schema import Link, Links
from vsumbench.scoring.epochs import Chosen
from vsumbench.scoring.evaluation import Evaluation
from vsumbench.scoring.method import Method, Run, read_method
from vsumbench.scoring.request import Request
from vsumbench.store.downloads import download
from vsumbench.store.manifest import Download, Remote

LINKED = "linked"  # stands for a dataset's name, in the store's downloads and on a mirror
_READING = ("column", "kind", "unit", "failed", "over_budget", "as_scores")


class Copies:
    """Finds linked files in local folders by their checksums, whatever their names, and downloads the others."""

    def __init__(self, folders: PathLike | Sequence[PathLike] = ()) -> None:
        self._folders = as_paths(folders)
        if missing := [folder for folder in self._folders if not folder.exists()]:
            raise InputError(f"{missing[0]} does not exist. Check the path.")

    @cached_property
    def _by_size(self) -> dict[int, list[Path]]:
        found = defaultdict(list)
        for path in (path for folder in self._folders for path in (folder, *folder.rglob("*")) if path.is_file()):
            found[path.stat().st_size].append(path)
        return found

    def path(self, link: Link) -> Path:
        for path in self._by_size.get(link.bytes, ()):
            if sha256(path) == link.sha256:
                return path
        remote = Remote(LINKED, link.sha256, [link.url], link.bytes, link.sha256)
        advice = f"If you have the file, give its folder with {spelled('copies=', '--from FOLDER')}."
        return download(Download(link.path, [remote], advice=advice))[0]


def links_to(method: Method, chosen: Sequence[Chosen], urls: Sequence[str], request: Request) -> Links:
    """`urls` has the URL of each run's file or folder, or one URL for the folder that holds all seeds."""
    if method.path is None:
        raise InputError(f"Only files can be linked. Save the predictions, or leave out {option('link')}.")
    paths = [run.path or method.path for run in method.runs]
    if len(urls) == 1 and all(path.is_relative_to(method.path) for path in paths):
        urls = [_url_of(path, method.path, urls[0]) for path in paths]
    if len(urls) != len(paths):
        raise InputError(f"Found {counted(len(paths), 'run')}. Give a {option('link')} for each, in order.")
    runs = [
        [
            {
                "path": file.name if file == path else file.relative_to(path).as_posix(),
                "url": _url_of(file, path, url),
                "bytes": file.stat().st_size,
                "sha256": sha256(file),
            }
            for file in _scored_files(run, scored)
        ]
        for run, scored, path, url in zip(method.runs, chosen, paths, urls, strict=True)
    ]
    base = request.time_base
    if base and base.listed:
        raise InputError("A linked entry cannot keep the start of each row. Save them with vb.write_predictions.")
    reading = {name: getattr(request, name) for name in _READING} | {"row": base and (base.unit, base.size)}
    return validated(Links, {"runs": runs, **reading}, "The link")


def _url_of(path: Path, root: Path, url: str) -> str:
    return url if path == root else f"{url.rstrip('/')}/{quote(path.relative_to(root).as_posix())}"


def _scored_files(run: Run, scored: Chosen) -> list[Path]:
    """In a folder of epochs, these are only the chosen epoch's files."""
    return [file for fold, epochs in run.files.items() for file in epochs[scored.epochs.get(fold)]]


def read_linked(links: Links, request: Request, copies: Copies) -> list[Predictions]:
    """The predictions, aligned as `submit` aligned them. No file is parsed before its checksum has matched."""
    base = TimeBase(*links.row) if links.row else None  # type: ignore[arg-type]
    with TemporaryDirectory() as temporary:
        paths = []
        for number, files in enumerate(links.runs):
            folder = Path(temporary, str(number))
            for link in files:
                (folder / link.path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(copies.path(link), folder / link.path)
            paths.append(folder / files[0].path if len(files) == 1 and "/" not in files[0].path else folder)
        request = replace(request, time_base=base, epoch=None, **{name: getattr(links, name) for name in _READING})
        return [run.predictions for run in Evaluation(read_method(paths, links.column), request).chosen]
