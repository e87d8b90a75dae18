"""Writing the folder that goes to raters: the clips, the page, and the trials without their methods."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path

from vsumbench.core.errors import InputError
from vsumbench.core.files import atomic_path, clear_partials, visible, write_json, write_text
from vsumbench.report.pages import TEMPLATES
from vsumbench.watching.study.key import Key, key_path, read_key

PAGE = Path(__file__).parent / "page"
log = logging.getLogger("vsumbench")


def check_place(folder: Path) -> None:
    """A study goes into a new or empty folder, or continues in its own."""
    if folder.exists() and not key_path(folder).exists() and (not folder.is_dir() or visible(folder)):
        raise InputError(f"{folder} is already there, and is not a study. Give a new folder.")


def write_study(key: Key, videos: Mapping[str, Path], folder: Path) -> Key:
    """The key comes first and the page last, so an unfinished study continues, and cannot be opened."""
    from tqdm import tqdm

    from vsumbench.builders.encode import write_cut

    key = _claim(key, folder)
    # In the order of their random names, so that the files' times do not tell the methods either.
    for name in tqdm(sorted(key.clips), unit=" clips", delay=2, disable=not log.isEnabledFor(logging.INFO)):
        clip, path = key.clips[name], folder / "clips" / f"{name}.mp4"
        if not path.exists():
            clear_partials(path)
            with atomic_path(path) as partial:
                write_cut(videos[clip.video], partial, clip.stretches)
    styles = [path.read_text(encoding="utf-8") for path in (TEMPLATES / "base.css", PAGE / "page.css")]
    write_text(folder / "page.css", "\n".join(styles))
    if not (folder / "trials.js").exists():  # raters' browsers may hold these trials already
        write_text(folder / "trials.js", f"const STUDY = {json.dumps(key.for_raters())};\n")
    for name in ("page.js", "index.html"):
        write_text(folder / name, (PAGE / name).read_text(encoding="utf-8"))
    return key


def _claim(key: Key, folder: Path) -> Key:
    """A key is never replaced, since the votes that raters have saved mean nothing without it."""
    path = key_path(folder)
    if not path.exists():
        write_json(path, key.model_dump())
        return key
    earlier = read_key(path)
    if (earlier.question, list(earlier.clips.values())) != (key.question, list(key.clips.values())):
        raise InputError(
            f"{path} is the key of a study with other methods, videos, summaries or another question. "
            "Its votes need it, so give a new folder."
        )
    return earlier
