"""Asking a model that needs no training. Each answer is kept as it comes, so that nothing is asked twice."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.baselines.data import Example, FeatureInfo
from vsumbench.baselines.model import Model
from vsumbench.baselines.runs.configured import ConfiguredModel
from vsumbench.baselines.runs.options import Resources
from vsumbench.baselines.video_inputs import InputName
from vsumbench.core.arrays import Floats, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import check_format, json_text, write_text
from vsumbench.core.predictions import Answer, Failed, as_scores, is_row
from vsumbench.core.spans import Spans
from vsumbench.core.time_base import TimeBase
from vsumbench.formats.own_predictions import answer_document, answer_from
from vsumbench.formats.run_folder import ANSWERS
from vsumbench.summary.hold import hold

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-answers", 1


@dataclass(frozen=True, eq=False)
class Reply:
    """A model's answer about one video, with what it read to give it."""

    answer: Answer
    time_base: TimeBase | None  # of scores
    read: Mapping[InputName, str]  # each input's fingerprint

    @classmethod
    def of(cls, given: Any, model: Model, example: Example) -> "Reply":
        base = None
        if not isinstance(given, Spans | Failed):
            if not is_row(given):
                raise InputError(f"For {example.key} the model gave {given!r:.60}. Give scores, vb.Spans or vb.Failed.")
            given = as_scores(given, f"The model's answer for {example.key}").copy()
            base = _time_base(given, model, example)
        return cls(given, base, {name: example.source.fingerprint(name) for name in list(example.source.read)})

    def still_holds(self, example: Example) -> bool:
        source = example.source.unread()
        return all(source.fingerprint(name) == known for name, known in self.read.items())

    def to_dict(self) -> dict[str, Any]:
        if isinstance(self.answer, Spans | Failed):
            return {"read": self.read, **answer_document(self.answer)}
        assert self.time_base is not None
        listed_starts = {id: np.asarray(starts).tolist() for id, starts in self.time_base.listed.items()}
        base = {"unit": self.time_base.unit, "size": self.time_base.size, "listed": listed_starts}
        return {"read": self.read, "scores": self.answer.tolist(), "time_base": base}

    @classmethod
    def from_dict(cls, line: Mapping[str, Any]) -> "Reply":
        if "scores" not in line:
            return cls(answer_from(line, ANSWERS), None, line["read"])
        return cls(np.array(line["scores"], np.float64), TimeBase(**line["time_base"]), line["read"])


def _time_base(scores: Floats, model: Model, example: Example) -> TimeBase:
    """The one that the model declares, or else the only one that fits among steps, frames and what the model read."""
    source = example.source
    bases = [model.time_base] if model.time_base else [*_rows_read(example), TimeBase("step"), TimeBase("frame")]
    video = source.timing.as_video()
    if bases[0].unit == "second":
        video = replace(video, fps=source["fps"])
    if model.time_base is None and "shots" in source.read:
        bases.append(TimeBase("shot"))
    if bases[-1].unit == "shot":
        video = video.annotated(shots=source["shots"])
    fitting = [base for base in bases if not base.misfit(video, len(scores))]
    if len({base.placed(scores, video)[1].tobytes() for base in fitting}) == 1:
        return fitting[0]
    counts = listed(f"{base} makes {base.lengths_in_words(video)}" for base in fitting or bases)
    raise InputError(
        f"For {example.key} the model gave {counted(len(scores), 'score')}, and {counts}. Say what a score stands for "
        'in the class, as in time_base = vb.TimeBase("shot") or vb.TimeBase("second", 2). For spans, return '
        "vb.Spans(spans), and for chosen frames, steps or shots, vb.Spans.of_indices(numbers, unit)."
    )


def _rows_read(example: Example) -> list[TimeBase]:
    if "features" not in example.source.read:
        return []
    info: FeatureInfo = example.source["features"][0]
    if info.unit != "listed":
        return [TimeBase(info.unit, info.size)]
    return [TimeBase("listed", listed={example.id: example.row_starts})]


def ask(
    configured: ConfiguredModel, examples: Sequence[Example], resources: Resources, usage: Counter[str] | None = None
) -> Iterator[tuple[Example, Reply]]:
    """Yield each example's reply as it comes. `usage` grows by what the model says that it has spent."""
    from tqdm import tqdm

    if not examples:
        return
    usage, waiting = Counter() if usage is None else usage, {example.key: example for example in examples}
    before = Counter(usage)
    with configured.kind.session(0, resources.device, resources.threads):
        model = configured.create(None, None)
        model.wanted_device = resources.device
        quiet = not log.isEnabledFor(logging.INFO)
        try:
            for asked, given in tqdm(model.predict_all(examples), total=len(examples), delay=2, disable=quiet):
                example = waiting.pop(asked.key)
                usage |= before + Counter(model.usage())
                yield example, Reply.of(given, model, example)
        finally:
            usage |= before + Counter(model.usage())
    if waiting:
        raise InputError(f"predict_all gave no answer for {listed(waiting, 3)}. Yield one, or vb.Failed(reason).")


class KeptAnswers:
    """A file with a line for each reply. `others` are files that are only read, such as those of other seeds."""

    def __init__(self, path: Path, others: Iterable[Path] = ()) -> None:
        self._path, self._replies = path, defaultdict[str, list[Reply]](list)
        self.usage: Counter[str] = Counter()  # of all the files, and so of every attempt
        for file in filter(Path.is_file, dict.fromkeys([path, *others])):
            self._read(file)
        self._usage_on_file = Counter(self.usage)

    def replies(
        self, configured: ConfiguredModel, examples: Sequence[Example], resources: Resources
    ) -> dict[str, Reply]:
        """By key. The model is asked only where nothing is kept, or where what it read has changed."""
        variant = digest(configured.settings.model_dump_json(), configured.identity)
        found, questions = {}, {}
        for example in examples:
            timing = example.source.timing
            questions[example.key] = digest(variant, example.key, example.text, timing.n_frames, timing.picks)[:24]
            kept = (reply for reply in reversed(self._replies[questions[example.key]]) if reply.still_holds(example))
            if reply := next(kept, None):
                found[example.key] = reply
        todo = [example for example in examples if example.key not in found]
        note = f", {len(found)} of them answered already" if found else ""
        log.info("%s: %s%s", configured.default_name, counted(len(examples), "video"), note)
        try:
            for example, reply in ask(configured, todo, resources, self.usage):
                found[example.key] = reply
                self._replies[questions[example.key]].append(reply)
                self._append({"video": example.key, "question": questions[example.key], **reply.to_dict()})
        finally:
            if self.usage != self._usage_on_file:
                self._append({})
        return found

    def _append(self, line: dict[str, Any]) -> None:
        if not self._path.is_file():
            write_text(self._path, json_text({"format": FORMAT, "version": VERSION}, None).strip())
        if spent := self.usage - self._usage_on_file:
            line["usage"] = spent
        with self._path.open("ab") as file:
            # The line break comes first, so that it also ends a line that a kill cut short.
            file.write(b"\n" + json.dumps(line).encode())
        self._usage_on_file = Counter(self.usage)

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            lines = map(_parsed, file)
            check_format(next(lines, None), FORMAT, VERSION, path)
            for line in filter(None, lines):
                self.usage.update(line.get("usage", {}))
                if "question" in line:
                    self._replies[line["question"]].append(Reply.from_dict(line))


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None  # cut short by a kill or a full disk, so that video is asked again


def on_one_time_base(
    by_fold: Mapping[int | None, Mapping[str, Reply]], dataset: Dataset
) -> tuple[dict[int | None, dict[str, Answer]], TimeBase | None]:
    """Each fold's answers by video id, and the time base of those that are scores."""
    answers = {fold: {id: reply.answer for id, reply in replies.items()} for fold, replies in by_fold.items()}
    bases = [(fold, id, reply.time_base) for fold in by_fold for id, reply in by_fold[fold].items() if reply.time_base]
    if not bases:
        return answers, None
    first = bases[0][2]
    if all((base.unit, base.size) == (first.unit, first.size) for _, _, base in bases):
        listed_starts = {id: base.listed[id] for _, id, base in bases if base.listed}
        return answers, TimeBase(first.unit, first.size, listed_starts)
    for fold, id, base in bases:
        scores, starts = base.placed(np.asarray(answers[fold][id]), dataset[id])
        answers[fold][id] = hold(scores, starts, dataset[id].n_frames)
    return answers, TimeBase("frame")
