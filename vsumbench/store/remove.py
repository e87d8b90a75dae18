"""Removing a dataset or a feature set from the store. No pack is opened, so damaged ones go too."""

from pathlib import Path

from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import sha256
from vsumbench.core.home import home
from vsumbench.store.backings import dataset_names
from vsumbench.store.contents import FEATURES, TIMED_TEXT, changing, erase, own_files, pack_files
from vsumbench.store.downloads import checksum_file
from vsumbench.store.manifest import Remote, feature_parts, files_of, remote_files
from vsumbench.store.writer import check_stored


def stored_files(name: str, features: str | None = None, timed_text: str | None = None) -> list[Path]:
    """What `remove_data` would delete."""
    name = check_stored(name.casefold())
    if name not in dataset_names() and not own_files(name):
        raise unknown_name("dataset", name, dataset_names())
    keys = _keys(name, features, timed_text)
    packs = [pack_files(name)[key] for key in keys] or own_files(name)
    downloads = (path for remote in _remotes(name, features, timed_text) for path in _downloaded(remote))
    files = [*filter(Path.is_file, packs), *downloads]
    if not files:
        raise InputError(f"The store holds nothing of {name}.")
    return list(dict.fromkeys(files))


def _keys(name: str, features: str | None, timed_text: str | None) -> list[str]:
    keys = []
    for what, prefix, wanted in (("feature set", FEATURES, features), ("timed text", TIMED_TEXT, timed_text)):
        if wanted is not None:
            stored = [key.removeprefix(prefix) for key in pack_files(name) if key.startswith(prefix)]
            if wanted not in stored:
                raise unknown_name(f"{what} of {name}", wanted, stored)
            keys.append(prefix + wanted)
    return keys


def _remotes(name: str, features: str | None, timed_text: str | None) -> list[Remote]:
    """Timed text is small, so its downloads go only with the whole dataset."""
    if features is None and timed_text is None:
        return remote_files(name)
    part = feature_parts(name).get(features or "")
    return files_of(part) if part else []


def _downloaded(remote: Remote) -> list[Path]:
    """The files that vsumbench downloaded as this one. Behind a link, even an exact copy may be the user's own."""
    if (noted := checksum_file(remote)).is_file():
        copies = remote.path.parent.iterdir()  # also those that were set aside
        named = (path for path in copies if path.name.replace(".refused", "") == remote.path.name and path.is_file())
        return [path for path in sorted(named) if not path.is_symlink() and sha256(path) == noted.read_text("ascii")]
    is_linked = remote.path.resolve() != home().resolve() / remote.path.relative_to(home())
    return [remote.path] if not is_linked and remote.matches(remote.path) else []


def remove_data(name: str, features: str | None = None, timed_text: str | None = None) -> list[Path]:
    """Delete a dataset or one feature set from the store, with its downloads. It does not ask first.

    Only what vsumbench wrote or downloaded is deleted: never the files that you imported, linked or put in the store.

    Args:
        name: The dataset.
        features: Delete only the feature set with exactly this name.
        timed_text: Delete only the `"captions"` or the `"transcript"`.

    Returns:
        The files that were deleted. One that a loaded dataset still reads goes when that dataset is closed.

    Raises:
        InputError: The store has no such dataset or feature set.

    Example:
        ```python
        vb.get_data("scratch", vb.export("demo", "scratch.h5"))
        print(vb.remove_data("scratch"))
        ```
    """
    name, files = name.casefold(), stored_files(name, features, timed_text)
    if keys := _keys(name, features, timed_text):
        with changing(name) as change:
            for key in keys:
                change.drop(key)
    else:
        erase(name)
    for file in files:
        if file.is_relative_to(home() / "downloads"):
            file.unlink(missing_ok=True)
    for remote in _remotes(name, features, timed_text):
        checksum_file(remote).unlink(missing_ok=True)
    return files
