"""A state dict of the authors' code as the weights of our network. No matrix is transposed."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from vsumbench.baselines.models import model_name
from vsumbench.baselines.runs.configured import ConfiguredModel, configure_model
from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, listed, require_extra

WIDTH = 1024
ASSETS: dict[str, dict[str, Any]] = {"csta": {"image_network": {"torchvision": "googlenet"}}}

# Each model's {pattern in their key: our words}, applied in order. None drops a key that their network never uses.
Renames = Mapping[str, str | None]
_HEAD = {"^norm_y": "norm.1", "^linear_1": "regressor.0", "^norm_linear": "regressor.3", "^linear_2": "regressor.4"}
_PROJECTIONS = {r"\b(Wq|Q)\b": "query", r"\b(Wk|K)\b": "key", r"\b(Wv|V)\b": "value", r"\bout\b": "output"}
_PGL_SUM = {r"^attention\.attention": "whole", r"^attention\.local_attention": "parts", **_PROJECTIONS, **_HEAD}
_VASNET: Renames = {
    r"^k[bc]\.": None,
    r"^att\.": "",
    "^output_linear": "output",
    **_PROJECTIONS,
    "^layer_norm_y": "norm.1",
    "^ka": "regressor.0",
    "^layer_norm_ka": "regressor.3",
    "^kd": "regressor.4",
    "gamma$": "weight",
    "beta$": "bias",
}
_DSNET = {
    r"^base_model\.fc\.0": "attention.output",
    "^base_model": "attention",
    **_PROJECTIONS,
    "^layer_norm": "norm",
    "^fc_cls": "head.confidence",
}
_ANCHOR_BASED = {r"^fc1\.0": "head.project", r"^fc1\.3": "head.shared.2", "^fc_loc": "head.offsets"}
_ANCHOR_FREE = {"^fc1": "head.shared", "^fc_loc": "head.distances", "^fc_ctr": "head.centredness"}
_RENAMES: dict[str, Renames] = {
    "ca-sum": {r"^attention\.": "", **_PROJECTIONS, **_HEAD},
    "csta": {
        r"^googlenet\.fc\.|^Positional_encoding": None,
        "^googlenet": "image_network.trunk",
        "^CLS$": "first_row",
        r"_embedding\.": ".",
        "^layernorm1": "norm",
        "^linear1": "regressor",
        r"^linear2\.0": "regressor.4",
    },
    "dr-dsn": {"^rnn": "lstm", "^fc": "head"},
    "dsnet": _DSNET | _ANCHOR_BASED,
    "pgl-sum": _PGL_SUM,
    "pgl-sum-mrhisum": _PGL_SUM,
    "vasnet": _VASNET,
    "vasnet-mrhisum": _VASNET,
}
_ONE_HEAD = re.compile(r"(.*\.(?:query|key|value))\.(\d+)\.weight")


def released_name(model: str) -> str:
    if (name := model_name(model)) not in _RENAMES:
        raise InputError(f"The checkpoints of {name}'s authors cannot be loaded. Those of {listed(_RENAMES, 9)} can.")
    return name


def read_state_dict(model: str, file: IO[bytes], where: object) -> tuple[ConfiguredModel, dict[str, Array]]:
    """The model with the settings that make it the authors' network, and its weights."""
    theirs, renames = _tensors(file, where), _RENAMES[model]
    settings = {"inputs": "raw"}  # their code takes the rows as they are
    if model == "dsnet" and "fc_ctr.weight" in theirs:
        renames, settings["kind"] = _DSNET | _ANCHOR_FREE, "anchor-free"
    configured, weights = configure_model(model, "paper", settings), _renamed(theirs, renames)
    if "first_row" in weights:
        weights["first_row"] = weights["first_row"][0]
    with configured.kind.session(0, "cpu", 1):
        wanted = configured.kind.restore(configured.settings, WIDTH, ASSETS.get(model, {})).arrays()
    weights = {key: count for key, count in wanted.items() if key.endswith("num_batches_tracked")} | weights
    shapes = [{key: array.shape for key, array in each.items()} for each in (wanted, weights)]
    if wrong := [key for key in weights | wanted if shapes[0].get(key) != shapes[1].get(key)]:
        raise InputError(
            f"{where} is not a checkpoint of the authors' {model}, with its default sizes: it differs in "
            f"{listed(wrong, 3)}. Check the model's name."
        )
    return configured, weights


def _tensors(file: IO[bytes], where: object) -> dict[str, Array]:
    require_extra("baselines", "torch")
    import torch

    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
        return {key.removeprefix("module."): tensor.detach().numpy() for key, tensor in state.items()}
    except Exception:  # torch raises whatever its reader ran into
        raise InputError(
            f"{where} is damaged, or holds more than a state dict and is not opened. Give a file as the authors' code "
            "saves it. A checkpoint of vsumbench opens with load_checkpoint."
        ) from None


def _renamed(theirs: Mapping[str, Array], renames: Renames) -> dict[str, Array]:
    ours: dict[str, Array] = {}
    heads: dict[str, dict[int, Array]] = defaultdict(dict)
    for key, array in theirs.items():
        if any(words is None and re.search(pattern, key) for pattern, words in renames.items()):
            continue
        for pattern, words in renames.items():
            key = re.sub(pattern, words or "", key)
        if head := _ONE_HEAD.fullmatch(key):
            heads[f"{head[1]}.weight"][int(head[2])] = array
        else:
            ours[key] = array
    # PGL-SUM has a matrix for each head, where we have one for all.
    return ours | {key: np.concatenate([each[head] for head in sorted(each)]) for key, each in heads.items()}
