"""A frame matters as far as it matches the video's query or title, to a model of pictures and text such as SigLIP."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from vsumbench.baselines.data import Example, scaled, stretched
from vsumbench.baselines.model import Model, Needs
from vsumbench.baselines.settings import Settings
from vsumbench.builders.extractors import Extraction, Recipe
from vsumbench.builders.extractors.recipe import differences, load_extractor, make_recipe
from vsumbench.builders.pipeline import embed_pictures
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import InputError, MissingDataError, option, spelled
from vsumbench.modeling.hub import load_pretrained

SIGLIP = "google/siglip-base-patch16-224"
STEPS_AT_ONCE = 16  # whose pictures are in memory together


class SimilaritySettings(Settings):
    model: str = SIGLIP  # a SigLIP or CLIP model's name or folder
    text: Literal["either", "query", "title"] = "either"  # `either` is the query, or without one the title


class Similarity(Model):
    Settings: ClassVar[type[Settings]] = SimilaritySettings

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(labels=False, text=True, memory_gb=2)

    @classmethod
    def identity(cls, settings: Any) -> Mapping[str, str]:
        return {"weights": load_extractor(Extraction(settings.model)).facts["weights"]}

    def predict(self, example: Example) -> Floats:
        fields = ("query", "title") if self.settings.text == "either" else (self.settings.text,)
        words = next(filter(str.strip, (getattr(example.text, field) for field in fields)), None)
        if words is None:
            raise MissingDataError(f"similarity needs a {' or a '.join(fields)}, and {example.key} has none.")
        wanted = self._embedded(words)
        rows = self._stored_rows(example) if example.source.offers_features else self._rows_of_frames(example)
        # A model's cosines lie in a narrow range, in which a knapsack would take all shots for equal.
        return stretched(scaled(rows, "unit") @ wanted)

    @cached_property
    def _extraction(self) -> Extraction:
        return Extraction(self.settings.model, device=self.wanted_device)

    @cached_property
    def _recipe(self) -> Recipe:
        return make_recipe(self._extraction)

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return load_pretrained(AutoTokenizer, self.settings.model, "Choose a SigLIP or CLIP model.", InputError)

    def _embedded(self, words: str) -> Floats:
        import torch

        network = load_extractor(self._extraction).network
        if not hasattr(network, "get_text_features"):
            raise InputError(
                f"{self.settings.model} does not embed text. Choose a SigLIP or CLIP model, such as {SIGLIP}."
            )
        # SigLIP was trained on padded text, and reads its last position.
        length = network.config.text_config.max_position_embeddings
        tokens = self._tokenizer([words], padding="max_length", truncation=True, max_length=length, return_tensors="pt")
        with torch.inference_mode():
            found = network.get_text_features(**tokens.to(network.device))
        return np.asarray(getattr(found, "pooler_output", found)[0].float().cpu())

    def _stored_rows(self, example: Example) -> Floats:
        info = example.source["features"][0]
        if {"weights", "output"} & set(differences(info.recipe, self._recipe)):
            building = spelled(
                "vb.build_features", f"`vsumbench build features DATASET --extractor {self.settings.model}`"
            )
            raise InputError(
                f"The features {info.name!r} were not built with {self.settings.model}. Make its own with {building}, "
                f"or leave out {option('features')}, and it reads the linked videos."
            )
        return example.features

    def _rows_of_frames(self, example: Example) -> Floats:
        times = example.step_times
        batches = (times[first : first + STEPS_AT_ONCE] for first in range(0, len(times), STEPS_AT_ONCE))
        pictures = (picture for batch in batches for picture in example.frames(batch))
        return embed_pictures(pictures, self._extraction, self._recipe, example.key)


MODEL = Similarity
