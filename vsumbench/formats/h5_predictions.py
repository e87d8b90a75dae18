"""HDF5: `[dataset file/]video/score`, `scores` or `importance_scores` (DR-DSN, VASNet, Summarizer, CSNet)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vsumbench.core.array_files import MAX_ARRAY_BYTES, child, is_group, is_h5, open_h5, read_h5_array
from vsumbench.core.errors import InputError, listed
from vsumbench.core.predictions import Predictions
from vsumbench.formats.fields import FIELDS, from_fields, score_field

MAX_DEPTH = 8

accepts = is_h5


def read(path: Path) -> Predictions:
    videos, room = {}, MAX_ARRAY_BYTES
    with open_h5(path) as file:
        for key, field, node in _score_arrays(file, path, {file.id}):
            values = read_h5_array(node)
            room -= values.nbytes
            if room < 0:
                raise InputError(f"{path} holds over the limit of {MAX_ARRAY_BYTES // 2**20} MiB of scores.")
            videos[key] = (field, values)
    return from_fields({None: videos}, path)


def _score_arrays(group: Any, path: Path, seen: set[Any], depth: int = 0) -> Iterator[tuple[str, str, Any]]:
    for name in group:
        node = child(group, name)
        key = node.name.lstrip("/")
        if not is_group(node):
            if node.shape != ():  # a lone number beside the videos is a mean or a setting
                yield key, "scores", node
        elif field := score_field(node):
            yield key, field, child(node, field)
        elif {"gtscore", "features", "user_summary"} & set(node):
            raise InputError(
                f"{path}: {key} has {listed(node)} but none of {listed(FIELDS)}. If this is a dataset "
                "rather than predictions, import it with `vsumbench data get NAME --from FILE`."
            )
        elif depth == MAX_DEPTH or node.id in seen:
            raise InputError(f"{path}: {key} is a repeated group, or over {MAX_DEPTH} groups deep.")
        else:
            seen.add(node.id)
            yield from _score_arrays(node, path, seen, depth + 1)
