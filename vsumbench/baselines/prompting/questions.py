"""From a video and a prompt file to the questions about it. No frame is decoded until a question is sent."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np

from vsumbench.baselines.data import Example
from vsumbench.baselines.prompting.settings import LlmSettings
from vsumbench.core.arrays import Floats, digest
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import read_text, remembered_sha256
from vsumbench.core.text import Cue

SHIPPED = Path(__file__).with_name("prompts")
PLACEHOLDERS = ("content", "topic", "query", "title", "medium", "duration", "budget", "lowest", "highest")
MEDIUM = {"captions": "captions", "transcript": "spoken words", "frames": "frames"}
NOTHING = "(none)"
MAX_PROMPT_BYTES = 2**20


class Still(NamedTuple):
    """Stands for a picture, and is all that decides it."""

    video: str  # a digest of the file, and of how the dataset counts its frames
    second: float
    longest_side: int


Parts = tuple[str | Still, ...]


class Question(NamedTuple):
    parts: Parts
    scenes: range  # those that it is about, from 0


class Prompt:
    def __init__(self, settings: LlmSettings) -> None:
        shipped: str = settings.asks
        if settings.asks == "ratings":
            shipped = "rating" if settings.rates_singly else "numbered-ratings"
        path = Path(settings.prompt or SHIPPED / f"{shipped}.txt")
        self.text = read_text(path, MAX_PROMPT_BYTES).strip()
        marks = list(Template.pattern.finditer(self.text))
        if unknown := [mark[0] for mark in marks if not mark["escaped"] and _name(mark) not in PLACEHOLDERS]:
            known = listed(f"${name}" for name in PLACEHOLDERS)
            raise InputError(f"{path} has {unknown[0]}, which is no placeholder. Use {known}, or $$ for a dollar sign.")
        content = [mark for mark in marks if _name(mark) == "content"]
        if len(content) != 1:
            raise InputError(f"{path} must have $content once, where the {MEDIUM[settings.reads]} go.")
        self.names = set(map(_name, marks))
        self._around = Template(self.text[: content[0].start()]), Template(self.text[content[0].end() :])

    def filled(self, values: Mapping[str, object], content: Sequence[str | Still]) -> Parts:
        """What is filled in is never searched for placeholders."""
        before, after = (half.substitute(values) for half in self._around)
        parts: list[str | Still] = []
        for is_text, run in groupby([before, *content, after], lambda part: isinstance(part, str)):
            alike = list(run)
            parts += ["".join(map(str, alike))] if is_text else alike
        return tuple(filter(None, parts))


def _name(mark: re.Match[str]) -> str | None:
    return mark["named"] or mark["braced"]


def scene_times(example: Example, settings: LlmSettings) -> Floats:
    """(scenes, 2) starts and ends. What is left at the end joins the last scene, if it is under half a scene."""
    if settings.scenes == "shots":
        return example.shot_times
    starts = np.arange(max(1, round(example.duration / settings.scenes))) * float(settings.scenes)
    return np.column_stack((starts, np.append(starts[1:], example.duration)))


def questions_about(example: Example, prompt: Prompt, settings: LlmSettings) -> list[Question]:
    """There are none if the video has nothing to read, as one without speech has no transcript."""
    times = scene_times(example, settings)
    scenes = list(_stills(example, times, settings) if settings.reads == "frames" else _texts(example, times, settings))
    if not any(scenes):
        return []
    scenes = [scene or (NOTHING,) for scene in scenes]
    values = {name: read() for name, read in _values(example, settings).items() if name in prompt.names}
    if settings.rates_singly:
        return [Question(prompt.filled(values, scene), range(n, n + 1)) for n, scene in enumerate(scenes)]
    if settings.asks != "ratings":
        lines = []
        for scene, alike in groupby(range(len(scenes)), scenes.__getitem__):
            numbers = list(alike)
            lines.append((f"{_clock(times[numbers[0], 0])}-{_clock(times[numbers[-1], 1])} ", *scene))
        return [Question(prompt.filled(values, _joined(lines)), range(len(scenes)))]
    lines = [(f"{n + 1} ({_clock(times[n, 0])}-{_clock(times[n, 1])}) ", *scene) for n, scene in enumerate(scenes)]
    size = settings.scenes_per_request
    groups = (range(len(scenes))[first : first + size] for first in range(0, len(scenes), size))
    return [Question(prompt.filled(values, _joined(lines[group.start : group.stop])), group) for group in groups]


def _values(example: Example, settings: LlmSettings) -> dict[str, Callable[[], object]]:
    """Only what the prompt uses is read, so that `summarize` can refuse a query that would change nothing."""
    return {
        "topic": lambda: _one_line(example.text.query) or _one_line(example.text.title) or NOTHING,
        "query": lambda: _one_line(example.text.query) or NOTHING,
        "title": lambda: _one_line(example.text.title) or NOTHING,
        "medium": lambda: MEDIUM[settings.reads],
        "duration": lambda: int(example.duration),
        "budget": lambda: max(1, int(settings.budget * example.duration)),
        "lowest": lambda: settings.lowest,
        "highest": lambda: settings.highest,
    }


def _texts(example: Example, times: Floats, settings: LlmSettings) -> Iterator[Parts]:
    cues: Sequence[Cue] = example.captions if settings.reads == "captions" else example.transcript
    starts, ends = np.array([cue.start for cue in cues]), np.array([cue.end for cue in cues])
    for start, end in times:
        # Rounded, so that rounding errors neither break ties nor bring in a neighbour.
        overlaps = (np.minimum(ends, end) - np.maximum(starts, start)).round(3)
        numbers = np.flatnonzero(overlaps > 0).tolist()
        inside = [(_one_line(cues[n].text), overlaps[n]) for n in numbers if cues[n].text.strip()]
        if settings.reads == "transcript":
            text = " ".join(text for text, _ in inside)
        else:
            held: Counter[str] = Counter()
            for caption, seconds in inside:
                held[caption] += round(1000 * seconds)
            longest = dict(held.most_common(settings.captions_per_scene))
            text = "; ".join(caption for caption in held if caption in longest)
        yield (text,) if text else ()


def _stills(example: Example, times: Floats, settings: LlmSettings) -> Iterator[Parts]:
    video = digest(remembered_sha256(example.source["file"]), example.n_frames, example.duration)
    middles = (np.arange(settings.frames_per_scene) + 0.5) / settings.frames_per_scene
    for start, end in times:
        yield tuple(
            Still(video, second, settings.longest_side) for second in (start + middles * (end - start)).tolist()
        )


def _joined(lines: Sequence[Parts]) -> list[str | Still]:
    return [part for line in lines for part in ("\n", *line)][1:]


def _one_line(text: str) -> str:
    """So that a title or caption cannot pass for another scene's line."""
    return " ".join(text.split())


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(int(seconds * 10 + 1e-6), 600)
    return f"{minutes}:{tenths / 10:04.1f}".removesuffix(".0")
