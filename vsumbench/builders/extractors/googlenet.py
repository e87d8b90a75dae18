"""GoogLeNet's pool5 through torchvision, with its ImageNet weights or a file of them."""

import logging
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torchvision.models import GoogLeNet, GoogLeNet_Weights

from vsumbench.builders.extractors import GOOGLENET, ImageModel
from vsumbench.core.errors import InputError, MissingDataError, listed, option
from vsumbench.core.files import check_size
from vsumbench.modeling.hub import require_online

PUBLISHED = GoogLeNet_Weights.IMAGENET1K_V1
URL = PUBLISHED.url
log = logging.getLogger("vsumbench")


def load(weights: Path | None) -> ImageModel:
    path = weights or _downloaded()
    # transform_input is what torchvision itself sets for these weights.
    network = GoogLeNet(aux_logits=False, transform_input=True, init_weights=False)
    network.fc = torch.nn.Identity()
    state = _read(path)
    wanted = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    if wrong := [name for name, value in wanted.items() if getattr(state.get(name), "shape", None) != value.shape]:
        raise InputError(f"{path} is not torchvision's GoogLeNet: it lacks {listed(wrong, 3)}. Get {URL}")
    network.load_state_dict({name: state[name] for name in wanted}, strict=False)
    transform = PUBLISHED.transforms()
    facts = {
        "extractor": GOOGLENET,
        "library": "torchvision",
        "preprocessing": "shorter side 256, centre 224, ImageNet mean and deviation",
        "output": "pool5",
    }

    def embed(inputs: list[Any], device: str) -> Any:
        return network(torch.stack(inputs).to(device))

    return ImageModel(network, lambda picture: transform(Image.fromarray(picture)), embed, facts)


def _read(path: Path) -> dict[str, Any]:
    check_size(path)
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception:  # torch raises whatever its reader ran into
        raise InputError(
            f"{path} is damaged, or holds more than tensors and is not opened. Give a state dict, such as {URL}"
        ) from None


def _downloaded() -> Path:
    """The published weights in torchvision's own cache, downloaded if they are not there yet."""
    path = Path(torch.hub.get_dir()) / "checkpoints" / URL.rsplit("/", 1)[1]
    if not path.is_file():
        advice = f"Get {URL} and give it as {option('weights')}, or choose another {option('extractor')}."
        require_online("GoogLeNet's weights", advice)
        log.info("Downloading GoogLeNet's weights (50 MB)")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(URL, str(path), hash_prefix=path.stem.split("-")[-1], progress=False)
        except (OSError, RuntimeError) as error:
            raise MissingDataError(f"Could not download GoogLeNet's weights: {error}. {advice}") from None
    return path
