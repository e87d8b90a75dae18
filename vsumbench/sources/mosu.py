"""MoSu: `mosu_gt.h5`, `mosu_metadata.csv` and `mosu_split.json`. Its ids differ by case, and some are all digits."""

from collections.abc import Iterable
from pathlib import Path

from vsumbench.sources.mrhisum import read_most_replayed
from vsumbench.sources.releases import Records


def read(files: Iterable[Path]) -> Records:
    return read_most_replayed(files, "MoSu's mosu_gt.h5, mosu_metadata.csv or mosu_split.json")
