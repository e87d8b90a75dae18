"""A pretrained image network without its head: (1, 3, height, width) -> (1, channels, less high, less wide)."""

import json
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from vsumbench.builders.extractors import GOOGLENET
from vsumbench.core.errors import InputError, MissingDataError, listed, spelled
from vsumbench.modeling.hub import load_pretrained, published_file

RESNET_18 = "timm/resnet18.a1_in1k"
# timm names the weights of these as torchvision does.
_RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
_HEAD = ("aux1", "aux2", "avgpool", "dropout", "fc")


class ImageNetwork(nn.Module):
    """`design` is all that builds it untrained, as JSON: {"torchvision": a name} or {"transformers": a config}."""

    def __init__(self, design: Mapping[str, Any]) -> None:
        super().__init__()
        self.design = dict(design)
        self.trunk: Any
        if name := design.get("torchvision"):
            from torchvision.models import get_model

            options = {"aux_logits": False, "init_weights": False} if name == GOOGLENET else {}
            whole = get_model(name, **options)
            self.trunk = nn.Sequential(OrderedDict(part for part in whole.named_children() if part[0] not in _HEAD))
            self.channels: int = whole.fc.in_features
        else:
            from transformers import AutoBackbone, AutoConfig

            self.trunk = AutoBackbone.from_config(AutoConfig.for_model(**design["transformers"])).float()
            self.channels = self.trunk.channels[-1]

    def forward(self, image: Tensor) -> Tensor:
        return self.trunk(image) if "torchvision" in self.design else self.trunk(image).feature_maps[-1]

    @classmethod
    def published(cls, name: str) -> Self:
        """`googlenet`, a file of its weights, or the name or folder of a Hugging Face model."""
        other = spelled(f"settings={{'image_network': {RESNET_18!r}}}", f"--set image_network={RESNET_18}")
        advice = f"Give a file of GoogLeNet's weights, or another image model's name or folder, such as {other}."
        if name == GOOGLENET or Path(name).is_file():
            design, weights = _googlenet(name, advice)
        else:
            design, weights = _hugging_face(name, advice)
        network = cls(design)
        wanted = network.trunk.state_dict()
        if wrong := [key for key, value in wanted.items() if getattr(weights.get(key), "shape", None) != value.shape]:
            raise InputError(f"{name} has no weights for {listed(wrong, 3)}, which would be random. {advice}")
        network.trunk.load_state_dict({key: weights[key] for key in wanted})
        return network


def _googlenet(name: str, advice: str) -> tuple[dict[str, Any], Mapping[str, Tensor]]:
    from vsumbench.builders.extractors import googlenet

    try:
        extractor = googlenet.load(None if name == GOOGLENET else Path(name))
    except MissingDataError:  # its advice names the options of a build
        raise MissingDataError(f"GoogLeNet's weights cannot be downloaded from {googlenet.URL}. {advice}") from None
    return {"torchvision": GOOGLENET}, extractor.network.state_dict()


def _hugging_face(name: str, advice: str) -> tuple[dict[str, Any], Mapping[str, Tensor]]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        architecture = json.loads(published_file(name, "config.json", advice).read_bytes()).get("architecture")
        if architecture in _RESNETS:
            return {"torchvision": architecture}, load_file(published_file(name, "model.safetensors", advice))
    except (ValueError, SafetensorError) as error:
        raise InputError(f"{name} is damaged ({error}). {advice}") from None

    from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig

    config = load_pretrained(AutoConfig, name, advice)
    if type(config) not in MODEL_FOR_BACKBONE_MAPPING:
        raise InputError(f"{name} is a {config.model_type} model, which gives no map of an image's features. {advice}")
    kind = MODEL_FOR_BACKBONE_MAPPING[type(config)]
    trunk, loading = load_pretrained(kind, name, advice, use_safetensors=True, output_loading_info=True)
    # A backbone ends in norms of its own, which no classifier has and which start as the identity.
    missing = {key for key in loading["missing_keys"] if not key.startswith("hidden_states_norms.")}
    weights = {key: tensor for key, tensor in trunk.state_dict().items() if key not in missing}
    return {"transformers": json.loads(trunk.config.to_json_string())}, weights
