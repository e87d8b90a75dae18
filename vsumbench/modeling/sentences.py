"""Features from text: each step's text or an item's query, embedded by a Hugging Face sentence model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, option, require_extra
from vsumbench.core.timed_text import texts_by_step
from vsumbench.modeling.hub import load_pretrained, model_name

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FORMAT, VERSION = "vsumbench-text-recipe", 1
MAX_TOKENS, BATCH = 256, 64


def embed_timed_text(
    dataset: Dataset, paths: Sequence[Path], model: str = DEFAULT_MODEL
) -> tuple[Iterator[tuple[str, Array]], dict[str, Any]]:
    """(video, a float32 row for each step) for the videos that have text, and the recipe."""
    texts = texts_by_step(dataset, paths)
    rows, recipe = embed_texts(texts, model)
    return rows, recipe | {"text": digest(*texts.items())[:16]}


def embed_texts(texts: Mapping[str, Sequence[str]], model: str) -> tuple[Iterator[tuple[str, Array]], dict[str, Any]]:
    """A row is the mean over a text's tokens, of unit length and rounded to float16. An empty text has zeros."""
    require_extra("baselines", "torch", "transformers")
    from transformers import AutoModel, AutoTokenizer

    advice = "The model is the name or folder of a Hugging Face text encoder, with safetensors weights."
    network = load_pretrained(AutoModel, model, advice, use_safetensors=True).float().eval()
    tokenizer = load_pretrained(AutoTokenizer, model, advice)
    if network.main_input_name != "input_ids" or network.config.is_encoder_decoder or not tokenizer.pad_token:
        raise InputError(f"{model} is not a text encoder. Give one such as {option('model', DEFAULT_MODEL)}.")
    if hasattr(network.config, "vision_config"):
        raise InputError(f"{model} needs pictures too. Give a text encoder such as {option('model', DEFAULT_MODEL)}.")
    recipe = {
        "format": FORMAT,
        "version": VERSION,
        "model": model_name(model),
        "weights": digest(*(weights.numpy() for weights in network.state_dict().values()))[:16],
        "pooling": "mean over tokens, unit length, float16",
        "max_tokens": min(MAX_TOKENS, tokenizer.model_max_length),
    }

    def videos() -> Iterator[tuple[str, Array]]:
        # By length, so that a batch has little padding.
        distinct = sorted({text for steps in texts.values() for text in steps if text}, key=lambda t: (len(t), t))
        batches = (distinct[first : first + BATCH] for first in range(0, len(distinct), BATCH))
        rows = np.concatenate([_embed(network, tokenizer, batch, recipe["max_tokens"]) for batch in batches])
        embedded = dict(zip(distinct, rows, strict=True)) | {"": np.zeros_like(rows[0])}
        for id, steps in texts.items():
            yield id, np.array([embedded[text] for text in steps], np.float32)

    return videos(), recipe


def _embed(network: Any, tokenizer: Any, texts: list[str], max_tokens: int) -> Array:
    import torch

    # A long text goes through the model in pieces of `max_tokens`.
    inputs = tokenizer(texts, padding=True, truncation=True, max_length=max_tokens, return_overflowing_tokens=True)
    owners = torch.tensor(inputs.pop("overflow_to_sample_mapping"))
    sums = torch.zeros(len(texts), network.config.hidden_size)  # a sum has the mean's direction
    with torch.no_grad():
        for first in range(0, len(owners), BATCH):
            pieces = {name: torch.tensor(values[first : first + BATCH]) for name, values in inputs.items()}
            states = network(**pieces).last_hidden_state * pieces["attention_mask"][..., None]
            sums.index_add_(0, owners[first : first + BATCH], states.sum(dim=1))
    return np.asarray(torch.nn.functional.normalize(sums, dim=1).half())
