"""Asking a model about a video file: one that needs no training, or a checkpoint."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.baselines.data import Example, FeatureInfo
from vsumbench.baselines.examples import example_of_file
from vsumbench.baselines.model import Model
from vsumbench.baselines.models import model_names
from vsumbench.baselines.runs.answers import Reply
from vsumbench.baselines.runs.configured import ConfiguredModel
from vsumbench.baselines.runs.predicting import Checkpoint, predict
from vsumbench.baselines.video_inputs import InputName
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.extractors import recipe as recipes
from vsumbench.builders.seeking import UnusableVideoError
from vsumbench.builders.video_files import plain
from vsumbench.core.arrays import Floats, Ints, digest
from vsumbench.core.errors import InputError, MissingDataError, option, spelled
from vsumbench.core.parallel import usable_cores
from vsumbench.core.text import TEXT_FIELDS, Cue, Text
from vsumbench.core.time_base import TimeBase
from vsumbench.core.timed_text import cues_on_steps, read_subtitles
from vsumbench.modeling import sentences
from vsumbench.store.backings import dataset_names
from vsumbench.store.library import open_dataset
from vsumbench.watching.answers import FrameScores, LinkedVideos, on_frames
from vsumbench.watching.footage import ImageFeatures, VideoFile
from vsumbench.watching.options import DecodingOptions, FeatureOptions, among, refuse_unused

log = logging.getLogger("vsumbench")

# The default image model, and the size to which frames are shrunk for it: its own input is 256 pixels high.
SMALL_EXTRACTOR, SMALL_SIDE = "timm/mobilenetv3_small_100.lamb_in1k", 456
TIMED_TEXT: dict[InputName, str] = {"transcript": "subtitles", "captions": "captions"}  # and the option that gives each
FOR_QUERIES = ". The model similarity reads a query, and is the default with one"


def subtitle_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.rglob("*")) if file.suffix.casefold() in (".srt", ".vtt")]


class _Asker:
    """Gives a model what the options name, and refuses those that it leaves unread."""

    name: str

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options, self._read = options, set[str]()
        self._text: Text = options.get("text") or Text()
        self._device: str = options.get("device") or "auto"

    def _example(self, video: VideoFile, shots: Callable[[], Ints], features: Callable[[], Any]) -> Example:
        makers: dict[InputName, Callable[[], Any]] = {"shots": shots, "features": features}
        makers |= {name: partial(self._cues, given, video) for name, given in TIMED_TEXT.items()}
        return example_of_file(video.path, video.footage.picks, self._watched_text(), makers, video.footage.times)

    def _watched_text(self) -> Text:
        read = self._read

        class WatchedText(Text):
            def __getattribute__(self, name: str) -> Any:
                read.add(name)
                return super().__getattribute__(name)

        return WatchedText(*astuple(self._text))

    def _features(self, video: VideoFile, model: ImageFeatures) -> Floats:
        self._read.update(FeatureOptions.__annotations__)
        return video.features(model)

    def _cues(self, given: str, video: VideoFile) -> list[Cue]:
        """`given` names a file, or a folder with a file for each video."""
        if not self._options.get(given):
            raise InputError(f"{self.name} reads {given}. Give an SRT or WebVTT file as {option(given)}.")
        self._read.add(given)
        path = Path(self._options[given])
        if path.is_dir():
            files = subtitle_files(path)
            # The name may have a language before its suffix, as in holiday.en.srt.
            own = [file for file in files if plain(file.stem) == video.name]
            own = own or [file for file in files if plain(Path(file.stem).stem) == video.name]
            if len(own) != 1:
                raise UnusableVideoError(f"{path} has {len(own)} SRT or WebVTT files named {video.name}. Give one.")
            path = own[0]
        try:
            return read_subtitles(path)
        except InputError as error:
            raise UnusableVideoError(str(error)) from None

    def _refuse_unread(self, *groups: str) -> None:
        """Of the groups `text`, `timed text` and `features`."""
        given = {
            "text": [name for name in TEXT_FIELDS if getattr(self._text, name)],
            "timed text": [name for name in (*TIMED_TEXT.values(), "sentence_model") if self._options.get(name)],
            "features": list(among(self._options, FeatureOptions)),
        }
        unread = [name for group in groups or given for name in given[group] if name not in self._read]
        refuse_unused(unread, self.name, FOR_QUERIES if "query" in unread else "")


class Untrained(_Asker):
    def __init__(self, configured: ConfiguredModel, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._configured, self.name, self.checkpoint = configured, configured.default_name, None
        self.files = [configured.file.path] if configured.file else []
        if configured.kind.learns():
            training = spelled("vb.train", "`vsumbench train`")
            raise InputError(f"{self.name} must be trained. Give what {training} wrote as {option('checkpoint')}.")
        chosen: dict[str, Any] = {"precision": "auto"} | among(options, FeatureOptions, DecodingOptions)
        if configured.name == "similarity":
            refuse_unused(
                {"extractor", "weights"} & set(chosen), self.name, f", and name a model with {_setting('model')}"
            )
            chosen["extractor"] = configured.settings.model_dump()["model"]
        elif configured.name == "ctvsum":
            self._refuse_unread("text", "timed text")
        # These surely read features, which are then made while the video is first decoded.
        self._reads_features = configured.name == "ctvsum" or "extractor" in chosen or "weights" in chosen
        threads = None
        if "extractor" not in chosen and "weights" not in chosen:
            threads = max(1, usable_cores() // 4)  # the decoder has more to do, and idle threads of torch spin
            chosen |= {"extractor": SMALL_EXTRACTOR, "longest_side": SMALL_SIDE}
        self.extraction = Extraction(**chosen, device=options.get("device"))
        self._image_model = ImageFeatures(self.extraction, threads=threads)

    @property
    def identity(self) -> str:
        return digest(self._configured.settings, self._configured.identity, self._configured.digests(None))

    @cached_property
    def _model(self) -> Model:
        model = self._configured.create(None, None)
        model.wanted_device = self._device
        return model

    def scores(self, video: VideoFile, shots: Callable[[], Ints]) -> FrameScores:
        if self._reads_features:
            video.features(self._image_model)
        example = self._example(video, shots, lambda: (self._features(video, self._image_model), video.recipe))
        with self._configured.kind.session(0, self._device, 1):
            [(_, given)] = self._model.predict_all([example])
        reply = Reply.of(given, self._model, example)
        timing = video.footage.as_video(shots())
        scores = on_frames(reply.answer, reply.time_base, timing, video.footage, str(video.path))
        self._refuse_unread()
        return scores


def _setting(name: str) -> str:
    return spelled(f"settings={{{name!r}: ...}}", f"--set {name}=...")


class Trained(_Asker):
    """A video gets the features that the checkpoint's recipes describe."""

    def __init__(self, checkpoint: Checkpoint, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._checkpoint, self.name, self.files = checkpoint, checkpoint.model, list(checkpoint.files)
        self._parts = dict(
            zip(checkpoint.features.widths, checkpoint.features.parts or [checkpoint.features], strict=True)
        )
        self._links, self._image_models = LinkedVideos(), dict[str, ImageFeatures]()
        self.extraction = Extraction(**among(options, DecodingOptions))
        for name, part in self._parts.items():
            if part.recipe.get("format") == recipes.FORMAT:
                self._image_models[name] = self._image_model(part)
                self.extraction = next(iter(self._image_models.values())).settings
        if not self._image_models:
            self._refuse_unread("features")
        if checkpoint.model in model_names() and not checkpoint.features.query and not checkpoint.reads_text:
            self._refuse_unread("text")

    @cached_property
    def checkpoint(self) -> str:
        return self._checkpoint.digest[:16]

    @property
    def identity(self) -> str:
        return self.checkpoint

    def seen_among(self, files: Mapping[str, Path]) -> list[str]:
        """The videos that it was trained on, as told by a file's name or by a dataset's link to it."""
        trained_on = [open_dataset(name) for name in self._checkpoint.provenance.trained_on if name in dataset_names()]

        def is_seen(name: str, path: Path) -> bool:
            named = [(dataset, id) for dataset in trained_on if (id := dataset.catalog.find(name))]
            return any(self._checkpoint.seen_among(dataset, [id]) for dataset, id in [*named, *self._links.of(path)])

        return [name for name, path in files.items() if is_seen(name, path)]

    def _image_model(self, part: FeatureInfo) -> ImageFeatures:
        """All sets are made on the steps of the first. The options name the first set's model."""
        where, is_first = self.files[0], not self._image_models
        wanted = recipes.checked_recipe(part.recipe, where)
        chosen = among(self._options, DecodingOptions, *[FeatureOptions] * is_first)
        if not is_first:
            wanted["sampling"] = self.extraction.chosen_sampling
        if "fps" not in chosen and "every" not in chosen:
            chosen |= wanted["sampling"]
        if chosen.get("precision", "auto") == "auto":
            chosen["precision"] = wanted.get("precision", "float32")
        chosen["extractor"] = chosen.get("extractor") or recipes.trusted_name(wanted, where)
        settings = Extraction(**chosen, longest_side=wanted.get("longest_side"), device=self._options.get("device"))
        return ImageFeatures(settings, (wanted, where))

    def scores(self, video: VideoFile, shots: Callable[[], Ints]) -> FrameScores:
        if lacking := [part for part in self._parts.values() if not self._can_make(part)]:
            scores = self._from_store(video) or self._refuse(lacking[0])
        else:
            inputs = {name: self._features(video, model) for name, model in self._image_models.items()}
            inputs = {
                name: inputs[name] if name in inputs else self._embedded(part, video)
                for name, part in self._parts.items()
            }
            timing = video.footage.as_video()
            example = self._example(video, shots, lambda: None).holding(inputs)
            example = replace(example, query=self._checkpoint.features.query, places=timing.picks / timing.n_frames)
            scores = on_frames(self._checkpoint.scores_of(example), TimeBase(), timing, video.footage, str(video.path))
        self._refuse_unread()
        return scores

    def _text_option(self, part: FeatureInfo) -> str:
        """The option that gives the text of a set of embedded text."""
        if part.unit == "query":
            return "query"
        only_captions = self._options.get("captions") and not self._options.get("subtitles")
        return "captions" if part.recipe.get("text") == "captions" or only_captions else "subtitles"

    def _can_make(self, part: FeatureInfo) -> bool:
        if part.recipe.get("format") != sentences.FORMAT:
            return part.recipe.get("format") == recipes.FORMAT
        return bool(self._text.query if part.unit == "query" else self._options.get(self._text_option(part)))

    def _embedded(self, part: FeatureInfo, video: VideoFile) -> Floats:
        if part.unit == "query":
            texts = [self._text.query] * len(video.footage.picks)
        else:
            cues = self._cues(self._text_option(part), video)
            texts = cues_on_steps(cues, video.footage.as_video(), video.footage.times)
        self._read |= {self._text_option(part), "sentence_model"}
        if not any(texts):
            return np.zeros((len(texts), part.width), np.float32)
        model = self._options.get("sentence_model") or str(part.recipe.get("model"))
        try:
            rows, recipe = sentences.embed_texts({"video": texts}, model)
        except MissingDataError as error:
            raise MissingDataError(f"{error} If it is a folder, give it as {option('sentence_model')}.") from None
        if recipe["weights"] != part.recipe.get("weights"):
            raise InputError(
                f"{self.files[0]} was trained on text that another model embedded: {part.recipe.get('model')}. "
                f"Give the same model as {option('sentence_model')}."
            )
        return dict(rows)["video"]

    def _from_store(self, video: VideoFile) -> FrameScores | None:
        """A dataset that links the file may have features that cannot be made from it."""
        for dataset, id in self._links.of(video.path):
            with suppress(MissingDataError, InputError):
                found = predict(self._checkpoint, dataset, videos=[id], include_seen=True)
                if found.provenance.includes_seen:
                    log.warning("%s was trained on %s, which is %s of %s.", self.name, video.path, id, dataset.name)
                return on_frames(found.folds[None][id], found.time_base, dataset[id], video.footage, str(video.path))
        return None

    def _refuse(self, part: FeatureInfo) -> FrameScores:
        if part.recipe.get("format") == sentences.FORMAT:
            given = self._text_option(part)
            raise InputError(f"{self.files[0]} reads the video's {given}. Give {option(given)}.")
        adding = spelled("vb.build_features(DATASET, VIDEOS)", "vsumbench build features DATASET VIDEOS")
        raise InputError(
            f"{self.files[0]} was trained on other features: {part.name!r} ({part.origin}), which vsumbench cannot "
            f"make from a video. Add features with `{adding}`, and train on those."
        )
