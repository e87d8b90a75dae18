"""A user's own `Extractor`, and what tells its features from any other's."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from vsumbench.builders.extractors import OWN, Extractor, ImageModel, Recipe
from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError
from vsumbench.modeling.hub import weights_digest
from vsumbench.modeling.model_file import ModelFile
from vsumbench.modeling.source_files import source_digest


def from_file(file: ModelFile) -> ImageModel:
    extractor = file.load()()
    if not isinstance(extractor, Extractor):
        raise InputError(f"{file.name} in {file.path} must be a subclass of vsumbench.Extractor.")
    return load(extractor, facts(extractor, file))


def load(extractor: Extractor, known: Recipe) -> ImageModel:
    def embed(inputs: list[Any], device: str) -> Any:
        extractor.device = device
        return extractor.embed(inputs)

    network = torch.nn.ModuleList(value for value in vars(extractor).values() if isinstance(value, torch.nn.Module))
    return ImageModel(network.eval(), extractor.prepare, embed, known)


def facts(extractor: Extractor, file: ModelFile | None = None) -> Recipe:
    """The digests of its code and of its attributes. Where those cannot tell all, it must declare a version."""
    if isinstance(extractor, torch.nn.Module):
        raise InputError("An Extractor holds its torch modules as attributes, and is not one itself.")
    name, code = type(extractor).__name__, file.digest if file else source_digest(type(extractor))
    attributes = {key: value for key, value in sorted(vars(extractor).items()) if key != "device"}
    parts = list(_parts(attributes))
    unread = [part.__name__ for part in parts if isinstance(part, type)] + ["source file"] * (code is None)
    if unread and extractor.version is None:
        raise InputError(
            f"vsumbench cannot see a change in the {unread[0]} of {name}, and would take old features for new ones. "
            'Give the class `version = "1"`, and change that whenever its features would change.'
        )
    return {
        "extractor": name,
        "library": OWN,
        "preprocessing": f"{name}, version {extractor.version}, code {(code or 'unknown')[:16]}",
        "output": "embed",
        "weights": digest(*parts)[:16],
    }


def _parts(value: object) -> Iterator[object]:
    """What `digest` can take. A value that cannot be read gives its type."""
    if isinstance(value, torch.nn.Module):
        yield from (repr(value), weights_digest(value))
    elif isinstance(value, torch.Tensor):
        yield value.detach().cpu().double().numpy()
    elif isinstance(value, Mapping | list | tuple):
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _parts(each)
    elif isinstance(value, np.ndarray | np.generic | int | float | str | PurePath | None):
        yield value
    else:
        yield type(value)
