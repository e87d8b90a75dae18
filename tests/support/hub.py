"""Small published models, for the few tests that need the Hugging Face Hub."""

from functools import cache

from support.real_data import lacking


def fetch_model(name, *files):
    """Puts a model's weights, configuration and other `files` in Hugging Face's cache, or skips the test."""
    if fault := _download(name, ("config.json", "model.safetensors", *files)):
        lacking(f"needs {name} from the Hugging Face Hub, which cannot be reached ({fault})")


@cache  # so that a dead network is waited for once
def _download(name, files):
    from huggingface_hub import hf_hub_download

    try:
        for file in files:
            hf_hub_download(name, file)
    except Exception as error:  # the Hub's library passes on its HTTP client's own errors
        return type(error).__name__
    return None
