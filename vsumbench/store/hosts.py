"""Files on Google Drive and in the Hugging Face Hub's datasets, each through the library that knows its host."""

import re
import shutil
import tempfile
from pathlib import Path

# No other host: the library sends the user's token along.
_HUB_FILE = re.compile(r"https://huggingface\.co/datasets/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_SCRATCH = ".vsumbench-hub-"
TIMEOUT_SECONDS = 20


class UrlError(Exception):
    """Why one URL did not give the file."""


def is_on_drive(url: str) -> bool:
    return url.startswith("https://drive.google.com/")


def is_on_hub(url: str) -> bool:
    return bool(_HUB_FILE.fullmatch(url))


def from_drive(url: str, target: Path | None, quiet: bool = True) -> None:
    """Without a target, it only asks whether the file is there."""
    import gdown
    from requests import RequestException

    try:
        if target is None:
            gdown.download(url, quiet=True, use_cookies=False, timeout=TIMEOUT_SECONDS, skip_download=True)
        else:
            with target.open("wb") as file:
                gdown.download(url, file, quiet=quiet, use_cookies=False, timeout=TIMEOUT_SECONDS)
    except (gdown.DownloadError, RequestException) as error:
        raise UrlError(" ".join(str(error).split())) from None


def from_hub(url: str, target: Path) -> None:
    """Uses the user's token and `HF_ENDPOINT`, and leaves no second copy in the Hub's cache."""
    from huggingface_hub import hf_hub_download

    ((repository, revision, name),) = _HUB_FILE.findall(url)
    for killed in target.parent.glob(f"{_SCRATCH}*"):  # the caller holds the folder's lock
        shutil.rmtree(killed, ignore_errors=True)
    folder = tempfile.mkdtemp(prefix=_SCRATCH, dir=target.parent)
    try:
        path = hf_hub_download(repository, name, repo_type="dataset", revision=revision, local_dir=folder)
        Path(path).replace(target)
    except Exception as error:  # its versions use different HTTP libraries, with different error classes
        raise UrlError(" ".join(str(error).split())) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
