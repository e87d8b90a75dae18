"""From the files that datasets' authors publish to videos, one dataset a module.

A reader takes a file and the dataset's catalog. It returns {video id: fields}, or None if the file is not of
its kind. Files in the community h5 layout and text files serve every dataset, and need no entry here.
"""

from collections.abc import Callable
from pathlib import Path

from vsumbench.core.catalog import Catalog
from vsumbench.core.video import Record
from vsumbench.sources import fpvsum, summe, tvsum, ytvt

Reader = Callable[[Path, Catalog], dict[str, Record] | None]

READERS: dict[str, Reader] = {
    "fpvsum": fpvsum.read,
    "summe": summe.read,
    "tvsum": tvsum.read,
    "ytvt": ytvt.read,
}
