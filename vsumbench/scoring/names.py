"""The names that methods get in a table: from their paths, from the user, or from their provenance."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed, one_line
from vsumbench.core.files import PathLike
from vsumbench.formats.run_folder import PREDICTIONS
from vsumbench.scoring.request import Declared


def path_names(paths: Sequence[PathLike], dataset: str = "") -> list[str]:
    """Name each path by the part that differs: `sum-ind/TVSum` and `mcsf/TVSum` give `sum-ind` and `mcsf`."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (a link keeps its own name)
    whole = [path.parent if path.name.casefold() in (PREDICTIONS, dataset) else path for path in whole]
    bare = [path if path.is_dir() else path.with_name(path.stem) for path in whole]
    whole = bare if len(set(bare)) == len(set(whole)) else whole
    # Folders above all the paths do not count, so the names are the same wherever the command is run.
    depth = len(set.intersection(*(set(path.parents) for path in whole))) if whole else 0
    shared = set.intersection(*(set(path.parts[depth:]) for path in whole)) if whole else set()
    own = [[part for part in path.parts[depth:] if part not in shared] or [path.name] for path in whole]
    last = [parts[-1] for parts in own]
    names = last if len(set(last)) == len(set(whole)) else ["/".join(parts) for parts in own]
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered


def named_sources(methods: Mapping[str, Any] | Sequence[Any], dataset: str) -> dict[str, Any]:
    """{name: predictions}. In a list of paths, each is named after its path."""
    if not isinstance(methods, Mapping):
        given = [None] if isinstance(methods, str | os.PathLike) else methods
        paths: list[Any] = [each.source if isinstance(each, Declared) else each for each in given]
        if not all(isinstance(p, str | os.PathLike) for p in paths):
            raise InputError("Give a list of paths, or {name: predictions}.")
        methods = dict(zip(path_names(paths, dataset), methods, strict=True))
    found = {one_line(str(name), "A method's name"): method for name, method in methods.items()}
    if len(found) < len(methods):
        raise InputError(f"Two methods have the same name: {listed(map(repr, methods))}.")
    return found


def recorded_names(recorded: Mapping[str, str | None], taken: Sequence[str] = ()) -> dict[str, str]:
    """Map each name from a path to the name that the method recorded, unless another row has that name too."""
    counts = Counter([*recorded.values(), *taken])
    return {
        name: one_line(own, "A method's name") if own and counts[own] == 1 and own not in recorded else name
        for name, own in recorded.items()
    }
