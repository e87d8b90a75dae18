"""What one decoding of a video file yields: its frames' times, its cuts and its features. The store keeps them."""

import logging
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter
from tqdm import tqdm

from vsumbench.builders.decode import Frames, open_video, sampled_pictures
from vsumbench.builders.extractors import DEFAULT_FPS, Extraction, Known, Recipe
from vsumbench.builders.extractors import recipe as recipes
from vsumbench.builders.journal import DONE, Journal, builds_folder, item_key
from vsumbench.builders.pipeline import embed_pictures, lacks_tone_mapping
from vsumbench.builders.seeking import faults_named
from vsumbench.builders.video_files import LocalFiles, plain
from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.home import cache_folder, is_name
from vsumbench.core.video import Video
from vsumbench.watching.shots import find_cuts

log = logging.getLogger("vsumbench")

VERSION = 1  # of what the cache holds
ROWS, COLUMNS, SAMPLES = 9, 16, 3  # a thumbnail's pixel is the mean of SAMPLES x SAMPLES of the frame's
AHEAD_BYTES = 2**27  # of pictures that are decoded before the model asks for them


@dataclass(frozen=True, eq=False)
class Footage:
    times: Floats  # each frame's start, then the video's end
    picks: Ints  # each step's frame
    looks: Array  # each step's thumbnail, as one row
    cuts: Ints  # the first frame after each cut

    @property
    def n_frames(self) -> int:
        return len(self.times) - 1

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def as_video(self, shots: Ints | None = None) -> Video:
        return Video("video", self.n_frames, self.n_frames / self.duration, picks=self.picks, shots=shots)


@dataclass
class ImageFeatures:
    """An image model for many videos. It is loaded when its recipe is first asked for."""

    settings: Extraction
    trained_on: tuple[Recipe, object] | None = None  # the recipe that it must have, and the checkpoint that says so
    threads: int | None = None  # of torch; None leaves them as they are

    @cached_property
    def recipe(self) -> Recipe:
        log.info("Loading the image model %s", self.settings.extractor)
        recipe = recipes.make_recipe(self.settings)
        if self.trained_on and (differing := recipes.differences(self.trained_on[0], recipe)):
            wanted, where = self.trained_on
            raise InputError(
                f"{where} was trained on other features: {recipes.describe(wanted)}. These differ in "
                f"{listed(differing)}: {recipes.describe(recipe)}. "
                f"Give the same model as {option('extractor')} or {option('weights')}, and no other option for it."
            )
        return recipe

    def embed(self, pictures: Iterable[Array], where: Path) -> Floats:
        from vsumbench.modeling.devices import torch_session

        with torch_session(0, "cpu", self.threads) if self.threads else nullcontext():
            return embed_pictures(pictures, self.settings, self.recipe, where)

    def usable_recipes(self) -> list[Recipe]:
        """Where the precision is left open, stored features of full precision serve too."""
        full = {name: value for name, value in self.recipe.items() if name != "precision"}
        return [self.recipe, full] if self.settings.precision == "auto" else [self.recipe]


class VideoFile:
    """Ask for the features before the footage, and the file is decoded once for both."""

    def __init__(self, path: Path, settings: Extraction, name: str | None = None) -> None:
        """`name` is its name among a folder's videos. A video that is summarized alone has none."""
        self.path, self._settings, self.is_alone = path, settings, name is None
        self.name = name or plain(path.stem)
        self._sampling = settings.chosen_sampling or {"fps": DEFAULT_FPS}
        self.identity = LocalFiles({"": path}).identity("")
        self._cache = Journal("videos", cache_folder())
        self._key = item_key(self.identity, self._sampling, settings.allow_truncated, VERSION)
        record = self._cache.get(self._key)
        self._footage = Footage(**record) if record.pop("status") == DONE else None
        self.rows: Floats | None = None  # the first features that were read
        self.recipe: Recipe | None = None  # and their recipe

    @property
    def footage(self) -> Footage:
        if self._footage is None:
            with self._decoding(longest_side=1) as pictures:
                deque(pictures, maxlen=0)
        assert self._footage is not None
        return self._footage

    def features(self, model: ImageFeatures) -> Floats:
        """A row for each step: from a build or an earlier summary of this very file, or made now."""
        found = self._footage and self._stored(model)
        if not found:
            found = self._made(model, unless_stored=self._footage is None) or self._stored(model) or self._made(model)
        assert found is not None
        if self.rows is None:
            self.recipe, self.rows = found
        return found[1]

    def _stored(self, model: ImageFeatures) -> tuple[Recipe, Floats] | None:
        for recipe, record in self._records(model):
            if np.array_equal(record["picks"], self.footage.picks):
                return recipe, record["features"]
        return None

    def _made(self, model: ImageFeatures, unless_stored: bool = False) -> tuple[Recipe, Floats] | None:
        with self._decoding(model.settings.longest_side) as pictures:
            with _sharing_the_interpreter():
                recipe = model.recipe  # loads the model, while the decoder is already at work
            if unless_stored and any(self._records(model)):
                deque(pictures, maxlen=0)
                return None
            rows = model.embed(pictures, self.path)
        record = {"status": DONE, "features": rows, "picks": self.footage.picks}
        self._cache.put(item_key(self.identity, recipes.recipe_digest(recipe)), record)
        return recipe, rows

    def _records(self, model: ImageFeatures) -> Iterator[tuple[Recipe, dict[str, Any]]]:
        builds = [Journal(folder.name) for folder in sorted(builds_folder().glob("*")) if is_name(folder.name)]
        for recipe in model.usable_recipes():
            for journal in (self._cache, *builds):
                record = journal.get(item_key(self.identity, recipes.recipe_digest(recipe)))
                if record["status"] == DONE and (journal is self._cache or not lacks_tone_mapping(record, self.path)):
                    yield recipe, record

    @contextmanager
    def _decoding(self, longest_side: int | None) -> Iterator[Iterator[Array]]:
        """Yields the steps' pictures. Once they have all been taken, the footage is known."""
        picks: list[int] = []
        with faults_named(self.path), open_video(self.path) as container:
            frames = _WatchedFrames(container, self._settings.allow_truncated)
            pictures = sampled_pictures(frames, self._sampling, Known(), picks, longest_side)
            side = longest_side or max(frames.stream.width, frames.stream.height, 1)
            with (
                progress_bar("Reading", frames.declared_seconds) as bar,
                _read_ahead(pictures, min(max(AHEAD_BYTES // (2 * side**2), 2), 1000)) as coming,
            ):
                yield _with_progress(coming, frames, picks, bar)
        thumbnails = np.frombuffer(frames.thumbnails, np.uint8).reshape(len(frames.times) - 1, -1)
        self._footage = Footage(frames.times, np.array(picks, np.int64), thumbnails[picks], find_cuts(thumbnails))
        self._cache.put(self._key, {"status": DONE} | asdict(self._footage))


def progress_bar(doing: str, seconds: float) -> Any:
    """Counts a video's seconds. It appears only if the work lasts."""
    shape = "{desc}: {n:.0f} s of video" + " ({percentage:.0f}%) |{bar}| {remaining} left" * bool(seconds)
    quiet = not log.isEnabledFor(logging.INFO)
    return tqdm(
        desc=doing, total=seconds + 0.01 if seconds else None, bar_format=shape, delay=2, leave=False, disable=quiet
    )


def _with_progress(pictures: Iterable[Array], frames: "_WatchedFrames", picks: list[int], bar: Any) -> Iterator[Array]:
    for step, picture in enumerate(pictures):
        bar.update(min(frames.start_of(picks[step]), bar.total or np.inf) - bar.n)
        yield picture


@contextmanager
def _sharing_the_interpreter() -> Iterator[None]:
    """The decoder needs the interpreter's lock for a moment at every frame. Beside an import it would wait 5 ms."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


@contextmanager
def _read_ahead(items: Iterator[Array], count: int) -> Iterator[Iterator[Array]]:
    """The same items, which a thread makes up to `count` ahead."""
    pool = ThreadPoolExecutor(1)
    coming = deque(pool.submit(next, items, None) for _ in range(count))

    def taken() -> Iterator[Array]:
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item

    try:
        yield taken()
    finally:
        pool.shutdown(cancel_futures=True)


class _WatchedFrames(Frames):
    """Keeps a thumbnail of every frame, in Y, U and V."""

    def __init__(self, container: Any, allow_truncated: bool) -> None:
        super().__init__(container, allow_truncated)
        self.thumbnails, self._converter = bytearray(), VideoReformatter()

    def __iter__(self) -> Iterator[tuple[int, float, Any]]:
        for number, seconds, frame in super().__iter__():
            self.thumbnails += self._thumbnail(frame).tobytes()
            yield number, seconds, frame

    def start_of(self, number: int) -> float:
        return self._times[number]

    def _thumbnail(self, frame: Any) -> Array:
        """Pixels are read from the decoder's own planes, which is ten times as fast as scaling them."""
        if frame.format.name not in ("yuv420p", "yuvj420p"):
            size = 2 * SAMPLES * COLUMNS, 2 * SAMPLES * ROWS
            frame = self._converter.reformat(frame, *size, "yuv420p", interpolation="POINT")
        samples = [np.frombuffer(p, np.uint8)[_places(p.height, p.width, p.line_size)] for p in frame.planes]
        return np.asarray(np.concatenate(samples, axis=1).sum(axis=0, dtype=np.uint16) // SAMPLES**2, np.uint8)


@lru_cache(maxsize=8)
def _places(height: int, width: int, line_size: int) -> Ints:
    """(samples, a thumbnail's pixels) where in a plane each pixel's samples are."""
    down = ((np.arange(ROWS * SAMPLES) + 0.5) * height / (ROWS * SAMPLES)).astype(int)
    across = ((np.arange(COLUMNS * SAMPLES) + 0.5) * width / (COLUMNS * SAMPLES)).astype(int)
    places = (down[:, None] * line_size + across).reshape(ROWS, SAMPLES, COLUMNS, SAMPLES)
    return np.ascontiguousarray(places.transpose(1, 3, 0, 2).reshape(SAMPLES**2, -1))
