"""Storing what is said and shown in a dataset's videos, with its times."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from vsumbench.core.choices import TimedTextName
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, option, unknown_name
from vsumbench.core.files import PathLike, as_paths
from vsumbench.core.text import Cue
from vsumbench.core.timed_text import read_timed_text
from vsumbench.store.backings import open_stored
from vsumbench.store.contents import TIMED_TEXT, changing
from vsumbench.store.writer import check_stored

log = logging.getLogger("vsumbench")


def add_timed_text(
    dataset: str, path: PathLike | Sequence[PathLike], name: TimedTextName, *, replace: bool = False
) -> int:
    """Store the captions or the transcript of a dataset's videos. `Dataset.timed_text` reads them.

    Videos that the files do not name keep the text that they have. If any file is refused, nothing is stored.

    Args:
        dataset: The name of a stored dataset.
        path: One or more files or folders. An SRT or WebVTT file is named after its video. A JSON file has the form
            `{video: {"picks": [frames], "captions": [texts]}}`.
        name: `"captions"` for what is shown, or `"transcript"` for what is said.
        replace: Overwrite other text that these videos have under this name.

    Returns:
        The number of videos that the files name.

    Example:
        ```python
        from pathlib import Path

        vb.get_data("spoken", vb.export("demo", "spoken.h5"))
        Path("video_1.srt").write_text("1\\n00:00:01,000 --> 00:00:02,500\\nFry the onions.\\n")
        vb.add_timed_text("spoken", "video_1.srt", "transcript")
        print(vb.load("spoken").timed_text("transcript")["video_1"])
        ```
    """
    paths = as_paths(path)
    target = open_stored(check_stored(dataset.casefold()))
    cues = read_timed_text(target, paths)
    save_timed_text(target, name, cues, origin=listed((each.resolve().name for each in paths), 3), replace=replace)
    return len(cues)


def save_timed_text(
    dataset: Dataset,
    name: str,
    cues: Mapping[str, Iterable[Cue]],
    *,
    origin: str,
    recipe: Mapping[str, Any] | None = None,
    replace: bool = False,
) -> None:
    """Add these videos' cues to those that the dataset has under this name. `recipe` says how a model made them."""
    if name not in get_args(TimedTextName):
        raise unknown_name("kind of timed text", name, get_args(TimedTextName))
    new = {id: {"cues": [[float(start), float(end), text] for start, end, text in said]} for id, said in cues.items()}
    with changing(check_stored(dataset.name)) as change:
        earlier = change.get(TIMED_TEXT + name)
        old = dict(earlier or {})
        if not replace and (changed := [id for id in new if old.get(id, new[id]) != new[id]]):
            raise InputError(
                f"{dataset.name} has other text as the {name} of {listed(changed, 3)}. To overwrite it, give "
                f"{option('replace', True)}."
            )
        if earlier and old.keys() - new.keys():
            origin = "; ".join(dict.fromkeys([*earlier.header["origin"].split("; "), origin]))
        records = old | new
        header = {"origin": origin, "recipe": dict(recipe or {})}
        change.put(TIMED_TEXT + name, ((id, records[id]) for id in dataset.ids if id in records), header)
    late = [id for id, record in new.items() if _runs_past_end(dataset, id, record["cues"])]
    remarks = {
        "no text was given for": [id for id in dataset.ids if id not in records],
        "the text is empty for": [id for id, record in new.items() if not record["cues"]],
        "text is kept that runs past the end of": late,
    }
    for remark, ids in remarks.items():
        if ids:
            videos = f"{counted(len(ids), 'video')}: {listed(ids, 5)}"
            log.warning("In the %s of %s, %s %s.", name, dataset.name, remark, videos)


def _runs_past_end(dataset: Dataset, id: str, cues: Iterable[Sequence[Any]]) -> bool:
    video = dataset.video(id)
    return bool(video.fps) and any(end > (video.n_frames + 1) / (video.fps or 1) for _, end, _ in cues)
