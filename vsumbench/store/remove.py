"""Removing a dataset or a feature set from the store. No pack is opened, so damaged ones go too."""

from pathlib import Path

from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.home import dataset_folder, downloads_folder, writing
from vsumbench.store.backings import dataset_names, features_path
from vsumbench.store.manifest import feature_parts
from vsumbench.store.pack import SUFFIX
from vsumbench.store.writer import check_stored


def stored_files(name: str, features: str | None = None) -> list[Path]:
    """What `remove_data` would delete. Features come first, so that a removal that was killed can be repeated."""
    if check_stored(name := name.casefold()) not in dataset_names():
        raise unknown_name("dataset", name, dataset_names())
    sets = {path.stem: path for path in sorted(dataset_folder(name).glob(f"features/*{SUFFIX}"))}
    if features is None:
        downloaded = sorted(downloads_folder(name).rglob("[!.]*"))
        files = [*sets.values(), *downloaded, *sorted(dataset_folder(name).glob(f"*{SUFFIX}"))]
    elif features in sets:
        part = feature_parts(name).get(features)
        files = [*(file.path for file in (part.files if part else ())), features_path(name, features)]
    else:
        raise unknown_name(f"feature set of {name}", features, sets)
    if not (files := [file for file in files if file.is_file()]):
        raise InputError(f"The store holds nothing of {name}.")
    return files


def remove_data(name: str, features: str | None = None) -> list[Path]:
    """Delete a dataset or one feature set from the store, with its downloads. It does not ask first.

    The files that you imported it from are not touched.

    Args:
        name: The dataset.
        features: Delete only the feature set with exactly this name.

    Returns:
        The files that were deleted.

    Raises:
        InputError: The store has no such dataset or feature set.

    Example:
        ```python
        vb.get_data("scratch", vb.export("demo", "scratch.h5"))
        print(vb.remove_data("scratch"))
        ```
    """
    stored_files(name, features)  # refuses before the lock makes a folder
    with writing(dataset_folder(name.casefold())):
        files = stored_files(name, features)
        for file in files:
            file.unlink()
    return files
