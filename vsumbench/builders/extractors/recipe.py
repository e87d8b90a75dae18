"""Loading an image model, and the recipe that says exactly how it turns pictures into features."""

import re
import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from vsumbench.builders.extractors import (
    DEFAULT_FPS,
    GOOGLENET,
    OWN,
    Extraction,
    Extractor,
    ImageModel,
    Recipe,
    Sampling,
)
from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, option, require_extra
from vsumbench.core.files import check_format
from vsumbench.modeling.hub import weights_digest
from vsumbench.modeling.model_file import ModelFile, names_file

FORMAT, VERSION = "vsumbench-recipe", 2

# These keys decide the features' values. The rest of a recipe says where the model came from.
_DECISIVE = ("weights", "preprocessing", "output", "sampling")
_OPTIONAL = ("precision", "longest_side")  # these too; a recipe has them only if they are not the default
_loading = threading.Lock()


def load_extractor(settings: Extraction) -> ImageModel:
    """Loaded once in each process, on the CPU. A user's instance has no facts here, since it is no other's copy."""
    require_extra("build", "av", "torch", "torchvision", "transformers", "PIL")
    from vsumbench.builders.extractors import own

    settings = settings.with_absolute_paths()
    name, weights = settings.extractor, None if settings.weights is None else Path(settings.weights)
    if isinstance(name, Extractor):
        return own.load(name, {})
    if names_file(name):
        with _loading:
            file = ModelFile.read(name)
            return _load(file, None, file.digest)
    files = sorted(Path(name).iterdir()) if settings.is_folder else []
    if weights:
        files.append(weights)
    # The cache's key includes the files' times, so that a changed model is loaded again.
    stamp = tuple(file.stat().st_mtime_ns for file in files if file.exists())
    with _loading:  # a cluster's worker has several threads
        return _load(name, weights, stamp)


@lru_cache(maxsize=1)
def _load(name: str | ModelFile, weights: Path | None, stamp: object) -> ImageModel:
    from vsumbench.builders.extractors import googlenet, hugging_face, own

    if isinstance(name, ModelFile):
        return own.from_file(name)
    model = googlenet.load(weights) if name == GOOGLENET else hugging_face.load(name)
    model.network.eval().requires_grad_(False)
    model.facts["weights"] = weights_digest(model.network)
    return model


def make_recipe(settings: Extraction, usual: Sampling | None = None) -> Recipe:
    """`usual` is the sampling to use if the settings choose none."""
    if names_file(settings.extractor):
        _load.cache_clear()  # the class may read weights that have changed
    facts = load_extractor(settings).facts
    if isinstance(settings.extractor, Extractor):
        from vsumbench.builders.extractors import own

        facts = own.facts(settings.extractor)
    sampling = settings.chosen_sampling or usual or {"fps": DEFAULT_FPS}
    recipe = {"format": FORMAT, "version": VERSION, **facts, "sampling": sampling}
    if _uses_bfloat16(settings, recipe):
        recipe["precision"] = "bfloat16"
    if settings.longest_side:
        recipe["longest_side"] = settings.longest_side
    return recipe


def _uses_bfloat16(settings: Extraction, recipe: Recipe) -> bool:
    from vsumbench.modeling.devices import choose_device, has_bfloat16

    if settings.precision == "auto":  # a user's own code may not expect it
        return recipe["library"] != OWN and has_bfloat16(choose_device(settings.device))
    return settings.precision == "bfloat16"


def trusted_name(recipe: Recipe, where: object) -> str:
    """The extractor that a stored recipe names. A file may be a stranger's, so it never leads to code being run."""
    name = str(recipe["extractor"])
    if recipe["library"] == OWN or names_file(name):
        raise InputError(
            f"{where} was trained on the features of somebody's own extractor, {name!r}. "
            f"Give it as {option('extractor', 'FILE.py:CLASS')}."
        )
    if recipe.get("from_folder"):
        raise InputError(
            f"{where} was trained on the features of a model in a folder called {name!r}. "
            f"Give that folder as {option('extractor')}."
        )
    return name


def checked_recipe(recipe: Mapping[str, Any], where: object) -> Recipe:
    check_format(recipe, FORMAT, VERSION, where)
    sampling = recipe.get("sampling")
    named = all(isinstance(recipe.get(name), str) for name in ("extractor", "library", "weights"))
    named &= isinstance(recipe.get("longest_side", 1), int) and isinstance(recipe.get("precision", ""), str)
    if not named or not isinstance(sampling, dict) or list(sampling) not in (["fps"], ["every"]):
        raise InputError(f"The recipe of the features in {where} is damaged.")
    return dict(recipe)


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """The keys in which two recipes differ, among those that change the features."""
    return [name for name in (*_DECISIVE, *_OPTIONAL) if one.get(name) != other.get(name)]


def recipe_digest(recipe: Recipe) -> str:
    return digest(*(recipe[name] for name in (*_DECISIVE, *_OPTIONAL) if name in recipe))


def features_name(recipe: Recipe) -> str:
    """torchvision's GoogLeNet is not the one behind the community's files, so it does not take their name."""
    name = re.sub(r"[^a-z0-9_.-]+", "-", recipe["extractor"].split("/")[-1].casefold()).strip("_.-")[:60]
    return f"{name}-{recipe['library']}" if name == GOOGLENET else name or "features"


def describe(recipe: Mapping[str, Any]) -> str:
    sampling = recipe["sampling"]
    rate = f"{sampling['fps']:g} fps" if "fps" in sampling else f"every {sampling['every']} frames"
    size = recipe.get("longest_side") and f"frames of {recipe['longest_side']} pixels"
    model = f"{recipe['extractor']} ({recipe['library']}, weights {recipe['weights'][:8]})"
    return ", ".join(filter(None, (model, rate, recipe.get("precision"), size)))
