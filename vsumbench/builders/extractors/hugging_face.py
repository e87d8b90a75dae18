"""Any Hugging Face image model, by name or from a folder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from vsumbench.builders.extractors import ImageModel
from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, listed
from vsumbench.modeling.hub import load_pretrained, model_name

Inputs = dict[str, Any]
_PATCHES = (
    "pixel_values",
    "pixel_attention_mask",
    "spatial_shapes",
)  # as NaFlex keeps a picture's shape


def load(name: str) -> ImageModel:
    from transformers import AutoImageProcessor, AutoModel

    advice = "It is neither googlenet nor a Hugging Face image model that loads."
    processor = load_pretrained(AutoImageProcessor, name, advice, InputError)
    network, loading = load_pretrained(AutoModel, name, advice, InputError, output_loading_info=True)
    network, missing = network.float(), loading["missing_keys"]
    # A captioning model's checkpoint, such as BLIP's, has only the image half of the class that transformers builds.
    if missing and hasattr(network, "vision_model"):
        network, prefix = network.vision_model, "vision_model."
        missing = [key.removeprefix(prefix) for key in missing if key.startswith(prefix)]
    # A classifier's checkpoint has no pooler, and transformers would fill one with random numbers.
    if lacking := sorted(key for key in missing if not key.startswith("pooler.")):
        raise InputError(f"{name} has no weights for {listed(lacking, 3)}, which would be random. Choose another.")
    if missing:
        network.pooler = None
    if hasattr(network.config, "mask_ratio"):
        network.config.mask_ratio = 0.0  # a masked autoencoder would hide random patches

    is_timm = network.config.model_type == "timm_wrapper"  # its transforms take a tensor for one that is scaled already

    if is_timm or network.config.model_type == "resnet":  # other models may not expect this layout
        network.to(memory_format=torch.channels_last)  # in which a CPU runs its convolutions up to twice as fast

    def prepare(picture: Array) -> Inputs:
        image = Image.fromarray(picture) if is_timm else torch.from_numpy(picture).permute(2, 0, 1)
        found = processor(images=image, return_tensors="pt")
        return {key: found[key] for key in (_PATCHES if "spatial_shapes" in found else ["pixel_values"])}

    def embed(batch: list[Inputs], device: str) -> Any:
        return _pooled(network, {key: torch.cat([inputs[key] for inputs in batch]).to(device) for key in batch[0]})[1]

    try:
        with torch.no_grad():
            output, _ = _pooled(network.eval(), prepare(np.zeros((240, 320, 3), np.uint8)))
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} does not turn one picture into features ({error}). Choose an image model.") from None
    facts = {
        "extractor": model_name(name),
        "library": "transformers",
        "from_folder": Path(name).is_dir(),
        "preprocessing": _preprocessing(prepare),
        "output": output,
    }
    return ImageModel(network, prepare, embed, facts)


def _preprocessing(prepare: Any) -> str:
    """Describe the preprocessing by its effect on a grey picture, which outlasts renamed settings."""
    inputs = prepare(np.full((240, 320, 3), 200, np.uint8))
    plain = inputs["pixel_values"][0]
    if "spatial_shapes" in inputs:
        down, across = inputs["spatial_shapes"][0].tolist()
        return f"the model's own: 320 x 240 becomes {across} x {down} patches, and grey 200 becomes {plain[0, 0]:.2f}"
    levels = ", ".join(f"{level:.2f}" for level in plain[:, plain.shape[1] // 2, plain.shape[2] // 2].tolist())
    return f"the model's own: 320 x 240 becomes {plain.shape[2]} x {plain.shape[1]}, and grey 200 becomes {levels}"


def _pooled(network: Any, inputs: Inputs) -> tuple[str, Any]:
    """The name of the output that serves as features, and its (batch, width) values."""
    if hasattr(network, "get_image_features"):
        found = network.get_image_features(**inputs)
        return "image embedding", getattr(found, "pooler_output", found)
    found = network(**inputs)
    if getattr(found, "pooler_output", None) is not None:
        return "pooled output", found.pooler_output.flatten(1)
    states = found.last_hidden_state
    if states.ndim == 4:
        return "mean of the last feature map", states.mean((2, 3))
    if hasattr(getattr(network, "embeddings", None), "cls_token"):
        return "class token", states[:, 0]
    return "mean of the tokens", states.mean(1)
