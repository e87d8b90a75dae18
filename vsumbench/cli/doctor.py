"""`vsumbench doctor`"""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import typer

from vsumbench.cli.display import Formats
from vsumbench.cli.options import with_options
from vsumbench.core.errors import VsumbenchError
from vsumbench.core.version import __version__

commands = typer.Typer()
_REQUIREMENT = re.compile(r"(?m)^([\w-]+)(?:.*extra == .(\w+))?")
# Only their names are shown: a URL may hold a password.
_SETTINGS = re.compile(r"(?i)VSUMBENCH_\w+|HF_(HOME|ENDPOINT|HUB_OFFLINE)|(https?|all|no)_proxy|CUDA_VISIBLE_DEVICES")


@commands.command()
@with_options(display=Formats)
def doctor(display: Formats) -> None:
    """Show versions, devices, the store and what is missing, for a bug report. It uses no network."""
    from vsumbench.core.parallel import usable_cores
    from vsumbench.report.table import Listing, simple_table

    facts = {"vsumbench": __version__, "python": platform.python_version(), "system": platform.platform()}
    facts |= {extra: _versions(extra, names) for extra, names in _libraries().items()}
    facts |= {"cores": str(usable_cores()), "device": _device(), **dict(_store())}
    facts["variables set"] = ", ".join(sorted(filter(_SETTINGS.fullmatch, os.environ))) or "none"
    facts = {name: text.replace(f"{Path.home()}{os.sep}", f"~{os.sep}") for name, text in facts.items()}
    table = simple_table(["what", "found"], list(facts.items()))
    display.show(Listing([table], {"format": "vsumbench-doctor", "version": 1, "facts": facts}))


def _libraries() -> dict[str, list[str]]:
    """What the package requires, by extra."""
    found: dict[str, list[str]] = {}
    for name, extra in _REQUIREMENT.findall("\n".join(metadata.requires("vsumbench") or ())):
        if extra not in ("all", "dev", "docs"):
            found.setdefault(extra or "core", []).append(name)
    return found


def _versions(extra: str, names: list[str]) -> str:
    found = {name: next((each.version for each in metadata.distributions(name=name)), None) for name in names}
    text = ", ".join(f"{name} {version or 'missing'}" for name, version in found.items())
    if all(found.values()):
        return text
    target = "." if extra == "core" else f".[{extra}]"
    return f"{text}; pip install '{target}'"


def _device() -> str:
    try:
        import torch

        from vsumbench.modeling.devices import choose_device

        device = choose_device("auto")
        return f"cuda: {torch.cuda.get_device_name()}, CUDA {torch.version.cuda}" if device == "cuda" else device
    except (ImportError, OSError, RuntimeError) as error:
        return f"cpu; torch does not load: {error}"


def _store() -> Iterator[tuple[str, str]]:
    from vsumbench.core.catalog import builtin_names
    from vsumbench.core.home import home
    from vsumbench.core.spec import generated_names
    from vsumbench.store.backings import dataset_names
    from vsumbench.store.downloads import size_text
    from vsumbench.store.library import open_dataset

    nearest = next(folder for folder in (home(), *home().parents) if folder.exists())
    access = "writable" if os.access(nearest, os.W_OK) else "read-only"
    yield "store", f"{home()}; {access}, {size_text(shutil.disk_usage(nearest).free)} free"
    for name in builtin_names():
        try:
            dataset = open_dataset(name)
            held = [field for field in ("gtscore", "shots") if dataset.catalog.labelled_ids and dataset.holds(field)]
            yield name, ", ".join([*held, *(f"features {each}" for each in dataset.feature_names)]) or "nothing stored"
        except (VsumbenchError, OSError) as error:
            yield name, str(error)
    yield "own datasets", str(len({*dataset_names()} - {*builtin_names(), *generated_names()}))
