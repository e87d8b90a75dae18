"""`build captions`: a vision-language model describes a dataset's linked videos."""

import logging
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vsumbench.builders.journal import DONE, FAILED, PENDING, UNREACHED, BuildReport, Journal, failure, item_key
from vsumbench.builders.video_files import LocalFiles
from vsumbench.core.arrays import Array
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, counted, listed, option, require_extra
from vsumbench.core.text import Cue
from vsumbench.core.video import Record, Video
from vsumbench.modeling.chat import LocalChat, Message
from vsumbench.store.library import open_dataset
from vsumbench.store.timed_text import save_timed_text
from vsumbench.store.writer import check_stored

FORMAT, VERSION = "vsumbench-caption-recipe", 1
LONGEST_SIDE = 1024
PICTURES_AT_ONCE = 16
log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Captioning:
    """How captions are written. `build_captions` takes it as `captioning=`.

    Attributes:
        model: The name or folder of a Hugging Face vision-language chat model.
        prompt: What the model is asked about each picture.
        seconds: The time that one caption covers. The model sees the frame in its middle.
        max_tokens: The length at which a caption is cut off.
        device: `"cpu"`, `"cuda"` or `"mps"`. The default is the best one present.

    Example:
        ```python
        captioning = vb.Captioning(prompt="What are the people doing?", seconds=5)
        ```
    """

    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    prompt: str = "Describe this picture in one short sentence."
    seconds: float = 2.0
    max_tokens: int = 80
    device: str | None = None

    def __post_init__(self) -> None:
        if not 0.1 <= self.seconds < math.inf:
            raise InputError(f"{option('seconds')} must be 0.1 or more; found {self.seconds}.")
        if self.max_tokens < 1:
            raise InputError(f"{option('max_tokens')} must be 1 or more; found {self.max_tokens}.")


def build_captions(
    dataset: str,
    *,
    videos: Collection[str] | None = None,
    captioning: Captioning | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """Write captions of a dataset's videos with a vision-language model, and store them as its `captions`.

    The videos' files must be linked, by `add_videos` or by the build that made the dataset. Each caption is recorded
    as it is written, so after an interruption the same call repeats nothing.

    Args:
        dataset: The dataset's name.
        videos: The videos to describe. By default, all of them.
        captioning: The model, the prompt and the rate.
        retry: Try failed videos again.
        replace: Overwrite captions that were made in another way.

    Returns:
        A `BuildReport` with each video's status.

    Raises:
        MissingDataError: No video's file is linked, or none could be used.

    Example:
        ```python
        # Needs the videos
        vb.build_captions("summe", videos=["Jumps"], replace=True)
        print(vb.load("summe").timed_text("captions")["Jumps"][0])
        ```
    """
    require_extra("build", "av")
    target, settings = open_dataset(check_stored(dataset.casefold())), captioning or Captioning()
    ids = list(dict.fromkeys(target.ids if videos is None else map(target.catalog.resolve, videos)))
    files, unlinked = _linked_files(target, ids)
    chat = LocalChat(settings.model, settings.device)
    if not chat.sees:
        raise InputError(f"{chat.name} reads only text. Give a vision-language model as {option('model')}.")
    recipe = {"format": FORMAT, "version": VERSION, "model": chat.name, "weights": chat.weights}
    recipe |= {"prompt": settings.prompt, "seconds": float(settings.seconds), "max_tokens": settings.max_tokens}
    old = target.timed_text("captions") if "captions" in target.timed_text_names else None
    is_other = old is not None and old.recipe != recipe
    if old is not None and is_other and not replace:
        raise InputError(f"{target.name} has other captions, from {old.origin}. Give {option('replace', True)}.")

    # Queries about one video share its file, and so its item.
    journal, source = Journal(target.name), LocalFiles(files)
    keys = {id: item_key(source.identity(id), target[id].n_frames, target[id].fps, recipe) for id in files}
    with journal.held():
        journal.work_through(keys, lambda id: _caption(target[id], files[id], chat, settings, journal, keys[id]), retry)
        records = {id: record for id, key in keys.items() if (record := journal.get(key))["status"] == DONE}
        if not records:
            id, key = next(iter(keys.items()))
            raise MissingDataError(f"No video could be described. The first, {id}: {journal.get(key)['reason']}")
        cues = {id: [Cue(*cue) for cue in record["cues"]] for id, record in records.items()}
        is_mixed = old is not None and is_other and not cues.keys() >= set(old)  # then no one recipe made them all
        origin = f"{chat.name} (weights {chat.weights[:8]}), every {settings.seconds:g} s"
        save_timed_text(target, "captions", cues, origin=origin, recipe=None if is_mixed else recipe, replace=replace)
        if cut_off := sum(record["cut_off"] for record in records.values()):
            log.warning("%s reached %s.", counted(cut_off, "caption"), option("max_tokens", settings.max_tokens))
        items = {**journal.report().items, **unlinked}
    return BuildReport(target.name, {id: items[id] for id in ids})


def _linked_files(dataset: Dataset, ids: list[str]) -> tuple[dict[str, Path], dict[str, Record]]:
    files, unlinked, errors = {}, {}, []
    for id in ids:
        try:
            files[id] = dataset.video_file(id)
        except MissingDataError as error:
            unlinked[id] = failure(UNREACHED, str(error).partition(". Link")[0])
            errors.append(error)
    if not files:
        raise errors[0] if errors else InputError(f"Name some videos of {dataset.name}: {listed(dataset.ids, 3)}.")
    return files, unlinked


def _caption(video: Video, path: Path, chat: LocalChat, settings: Captioning, journal: Journal, key: str) -> Record:
    """Write the captions that the video's item lacks, and return its record."""
    earlier = journal.get(key)
    record = {"status": PENDING, "cues": earlier.get("cues", []), "cut_off": earlier.get("cut_off", 0)}
    shown = _pictures(video, path, settings.seconds, len(record["cues"]))
    while record["status"] == PENDING:
        try:
            start, end, picture = next(shown)
        except StopIteration:
            record["status"] = DONE
        except InputError as error:  # the file's fault; the model's errors end the build
            record |= failure(FAILED, error)
        else:
            answer = chat.answer([Message("user", [picture, settings.prompt])], settings.max_tokens)
            record["cues"].append([start, end, " ".join(answer.text.split())])
            record["cut_off"] += answer.is_cut_off
        journal.put(key, record)
    return record


def _pictures(video: Video, path: Path, seconds: float, done: int) -> Iterator[tuple[float, float, Array]]:
    """The start, the end and the middle picture of each stretch, after the first `done`."""
    from vsumbench.builders.seeking import frame_times, pictures_of

    times = frame_times(path)
    n_frames = video.n_frames or len(times) - 1
    fps = video.fps or n_frames / float(times[-1])
    # Half a frame of slack: ten seconds make five captions of two, however the frame rate was rounded.
    spans = list(pairwise([*np.arange(0, (n_frames - 0.5) / fps, seconds).tolist(), n_frames / fps]))
    with tqdm(desc=video.id, total=len(spans), initial=done, unit="caption", leave=False, disable=None) as bar:
        for first in range(done, len(spans), PICTURES_AT_ONCE):
            batch = spans[first : first + PICTURES_AT_ONCE]
            middles = [int((start + end) / 2 * fps) for start, end in batch]
            pictures = pictures_of(path, Video(video.id, n_frames, fps), middles, LONGEST_SIDE)
            for (start, end), picture in zip(batch, pictures, strict=True):
                yield start, end, picture
                bar.update()
