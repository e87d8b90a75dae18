"""Published models: loading one from Hugging Face or a folder, and the check made before any other host is reached."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vsumbench.core.arrays import digest
from vsumbench.core.errors import MissingDataError, VsumbenchError
from vsumbench.core.files import remembered_sha256, visible
from vsumbench.core.home import is_offline


def require_online(what: str, otherwise: str = "Unset it to go on.") -> None:
    if is_offline():
        raise MissingDataError(f"This needs {what}, but VSUMBENCH_OFFLINE is set. {otherwise}")


def load_pretrained(
    loader: Any, name: str, advice: str, refusal: type[VsumbenchError] = MissingDataError, **options: Any
) -> Any:
    """`loader.from_pretrained(name, **options)` for a class of transformers. A model's own code is never run."""
    with _loading(name, advice, refusal), _quiet_transformers():
        return loader.from_pretrained(_location(name), trust_remote_code=False, **options)


def model_name(name: str) -> str:
    """A model's name as a recipe records it: a folder's path may be private."""
    return Path(name).resolve().name if Path(name).is_dir() else name


def model_revision(name: str, advice: str) -> str:
    """What tells a model's versions apart without loading it: its commit on the Hub, or a checksum of its folder."""
    from huggingface_hub import hf_hub_download

    if Path(name).is_dir():
        files = filter(Path.is_file, visible(Path(name)))
        return digest(*map(remembered_sha256, files))[:16]
    with _loading(name, advice, MissingDataError):
        return Path(_location(name)).name if is_offline() else Path(hf_hub_download(name, "config.json")).parent.name


def weights_digest(network: Any) -> str:
    """It covers only the values, since libraries rename and reorder parameters between releases."""
    tensors = (tensor for tensor in network.state_dict().values() if tensor.is_floating_point())
    return digest(*sorted(digest(tensor.float().cpu().numpy()) for tensor in tensors))[:16]


def published_file(name: str, file: str, advice: str) -> Path:
    """One file of a model, for those that transformers cannot build."""
    from huggingface_hub import hf_hub_download

    with _loading(name, advice, MissingDataError):
        folder = Path(_location(name))
        return (folder / file).resolve(strict=True) if folder.is_dir() else Path(hf_hub_download(name, file))


@contextmanager
def _loading(name: str, advice: str, refusal: type[VsumbenchError]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub, transformers and safetensors each have errors of their own
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise refusal(f"Could not load {name}: {reason}. {advice}") from None


def _location(name: str) -> str:
    """Offline, the folder in the cache: given a name, transformers asks the Hub even with `local_files_only`."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir() or not is_offline():
        return name
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        raise MissingDataError("VSUMBENCH_OFFLINE is set, so only folders and models already downloaded are found")
    return str(Path(config).parent)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Without the library's bar and its report of unused weights, which each worker and fold would repeat."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
