"""A language or vision-language model that is prompted to rate a video's scenes, or to name its best spans."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from vsumbench.baselines.data import Example
from vsumbench.baselines.model import Model
from vsumbench.baselines.prompting.asking import Asker, answerer
from vsumbench.baselines.prompting.parsing import Scale, named_spans, numbered_ratings, single_rating
from vsumbench.baselines.prompting.questions import MEDIUM, Prompt, Question, questions_about, scene_times
from vsumbench.baselines.prompting.settings import LlmSettings
from vsumbench.baselines.settings import Settings
from vsumbench.core.errors import InputError, counted, spelled
from vsumbench.core.predictions import Failed
from vsumbench.core.spans import Spans
from vsumbench.modeling.chat import Answer

log = logging.getLogger("vsumbench")


class Llm(Model):
    Settings: ClassVar[type[Settings]] = LlmSettings
    settings: LlmSettings

    def __init__(self, settings: LlmSettings, width: Any) -> None:
        super().__init__(settings, width)
        self._scale = Scale(settings.lowest, settings.highest)
        self._usage: Counter[str] = Counter()

    @classmethod
    def identity(cls, settings: LlmSettings) -> Mapping[str, str]:
        if not settings.model:
            how = spelled("settings={'model': NAME}", "--set model=NAME")
            raise InputError(f"Say which model to ask, with {how}: one on Hugging Face, or with url, on your server.")
        return {"prompt": Prompt(settings).text, **answerer(settings)}

    @cached_property
    def _asker(self) -> Asker:
        return Asker(self.settings, self.wanted_device, self._usage)

    def usage(self) -> Mapping[str, int]:
        return self._usage

    def predict(self, example: Example) -> Spans | Failed:
        [(_, answer)] = self.predict_all([example])
        return answer

    def predict_all(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Spans | Failed]]:
        prompt = Prompt(self.settings)
        questions = [questions_about(example, prompt, self.settings) for example in examples]
        videos = [(example, [each.parts for each in own]) for example, own in zip(examples, questions, strict=True)]
        for place, answers in self._asker.answers(videos):
            example = examples[place]
            if not answers:
                yield example, Failed(f"the video has no {MEDIUM[self.settings.reads]}")
            elif self.settings.asks == "ratings":
                yield example, self._rated_scenes(example, questions[place], answers)
            else:
                yield example, self._spans(example, answers[0])
        if unrated := self._usage["unrated_scenes"]:
            scenes = counted(self._usage["scenes"], "scene")
            log.warning("No usable rating for %d of %s (unrated=%s).", unrated, scenes, self.settings.unrated)

    def _spans(self, example: Example, answer: Answer) -> Spans | Failed:
        if not _is_whole(answer):
            return Failed(_described(answer))
        found = named_spans(answer.text, example.duration, self._scale if self.settings.asks == "rated-spans" else None)
        return Failed(f"{found.reason}; {_described(answer)}") if isinstance(found, Failed) else found

    def _rated_scenes(
        self, example: Example, questions: Sequence[Question], answers: Sequence[Answer]
    ) -> Spans | Failed:
        found = [self._ratings(question, answer) for question, answer in zip(questions, answers, strict=True)]
        ratings = np.array([rating for own in found for rating in own], np.float64)  # None becomes NaN
        unrated = np.isnan(ratings)
        self._usage.update(scenes=len(ratings), unrated_scenes=int(unrated.sum()))
        if unrated.all() or (unrated.any() and self.settings.unrated == "fail"):
            first = next(answer for answer, own in zip(answers, found, strict=True) if None in own)
            rule = "" if unrated.all() else " (the setting unrated=mean or unrated=lowest fills them in)"
            count = f"{unrated.sum()} of {counted(len(ratings), 'scene')}"
            return Failed(f"no usable rating for {count}{rule}; {_described(first)}")
        lowest, highest = self._scale
        ratings[unrated] = np.nanmean(ratings) if self.settings.unrated == "mean" else lowest
        return Spans(np.column_stack((scene_times(example, self.settings), (ratings - lowest) / (highest - lowest))))

    def _ratings(self, question: Question, answer: Answer) -> list[float | None]:
        text = answer.text if _is_whole(answer) else ""
        if self.settings.rates_singly:
            return [single_rating(text, self._scale)]
        numbered = numbered_ratings(text, self._scale)
        if not set(numbered) <= {scene + 1 for scene in question.scenes}:
            numbered = {}  # the model counts in its own way, so no number can be trusted
        return [numbered.get(scene + 1) for scene in question.scenes]


def _is_whole(answer: Answer) -> bool:
    """A cut may turn 10 into 1, or come before the model has changed its mind."""
    return not (answer.is_cut_off or answer.is_refused)


def _described(answer: Answer) -> str:
    if answer.is_cut_off:
        return f"the answer was cut off at the setting max_tokens: {answer.text[:60]!r}"
    return f"the model {'refused' if answer.is_refused else 'answered'}: {answer.text[:60]!r}"


MODEL = Llm
