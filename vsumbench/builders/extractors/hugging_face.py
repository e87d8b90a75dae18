"""Any Hugging Face image model, by name or from a folder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from vsumbench.builders.extractors import Extractor
from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, listed
from vsumbench.modeling.hub import load_pretrained


def load(name: str) -> Extractor:
    from transformers import AutoImageProcessor, AutoModel

    advice = "It is neither googlenet nor a Hugging Face image model that loads."
    processor = load_pretrained(AutoImageProcessor, name, advice, InputError)
    network, loading = load_pretrained(AutoModel, name, advice, InputError, output_loading_info=True)
    network, missing = network.float(), loading["missing_keys"]
    # A classifier's checkpoint has no pooler, and transformers would fill one with random numbers.
    if lacking := sorted(key for key in missing if not key.startswith("pooler.")):
        raise InputError(f"{name} has no weights for {listed(lacking, 3)}, which would be random. Choose another.")
    if missing:
        network.pooler = None
    if hasattr(network.config, "mask_ratio"):
        network.config.mask_ratio = 0  # a masked autoencoder would hide random patches

    def prepare(picture: Array) -> Any:
        image = torch.from_numpy(picture).permute(2, 0, 1)
        return processor(images=image, return_tensors="pt")["pixel_values"][0]

    try:
        with torch.no_grad():
            output, _ = _pooled(network.eval(), prepare(np.zeros((240, 320, 3), np.uint8))[None])
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} does not turn one picture into features ({error}). Choose an image model.") from None
    facts = {
        "extractor": Path(name).resolve().name if Path(name).is_dir() else name,
        "library": "transformers",
        "from_folder": Path(name).is_dir(),
        "preprocessing": _preprocessing(prepare),
        "output": output,
    }
    return Extractor(network, prepare, lambda pixels: _pooled(network, pixels)[1], facts)


def _preprocessing(prepare: Any) -> str:
    """Describe the preprocessing by its effect on a grey picture, which outlasts renamed settings."""
    plain = prepare(np.full((240, 320, 3), 200, np.uint8))
    levels = ", ".join(f"{level:.2f}" for level in plain[:, plain.shape[1] // 2, plain.shape[2] // 2].tolist())
    return f"the model's own: 320 x 240 becomes {plain.shape[2]} x {plain.shape[1]}, and grey 200 becomes {levels}"


def _pooled(network: Any, pixels: Any) -> tuple[str, Any]:
    """The name of the output that serves as features, and its (batch, width) values."""
    if hasattr(network, "get_image_features"):
        found = network.get_image_features(pixel_values=pixels)
        return "image embedding", getattr(found, "pooler_output", found)
    found = network(pixel_values=pixels)
    if getattr(found, "pooler_output", None) is not None:
        return "pooled output", found.pooler_output.flatten(1)
    states = found.last_hidden_state
    if states.ndim == 4:
        return "mean of the last feature map", states.mean((2, 3))
    if hasattr(getattr(network, "embeddings", None), "cls_token"):
        return "class token", states[:, 0]
    return "mean of the tokens", states.mean(1)
