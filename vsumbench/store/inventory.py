"""What the store holds, and whether it is sound."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError
from vsumbench.core.files import sha256
from vsumbench.core.home import dataset_folder
from vsumbench.store.downloads import manifest
from vsumbench.store.library import open_dataset
from vsumbench.store.pack import SUFFIX, Pack

_CONTENT = {
    "shots": ("shots",),
    "summaries": ("user_summary", "binary_summary"),
    "ratings": ("user_scores",),
    "gtscore": ("gtscore",),
}


def describe(name: str) -> dict[str, Any]:
    dataset = open_dataset(name)
    sets = map(dataset.features, dataset.feature_names)
    return {
        "name": name,
        "videos": len(dataset),
        "synthetic": dataset.info.synthetic,
        "training_only": dataset.info.training_only,
        "stored": [title for title, fields in _CONTENT.items() if any(map(dataset.backing.holds, fields))],
        "features": [
            {
                "name": f.name,
                "width": f.width,
                "time_base": str(f.time_base),
                "videos": len(f.arrays),
                "origin": f.origin,
            }
            for f in sets
        ],
    }


def verify(name: str) -> Iterator[tuple[Path, str | None]]:
    """Each of a dataset's files, with what is wrong with it or None."""
    for path in sorted(dataset_folder(name).rglob(f"*{SUFFIX}")):
        try:
            Pack(path).verify()
            yield path, None
        except InputError as error:
            yield path, str(error)
    for part in [*manifest(name).values(), *manifest(name, "splits").values()]:
        for file in part.files:
            if file.path.is_file():
                fault = f"{file.path} has the wrong checksum. Delete it; it is downloaded again when needed."
                yield file.path, None if sha256(file.path) == file.sha256 else fault
