"""Groups of named arrays and a JSON header in one safetensors file, so that one rename stores them all."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError
from vsumbench.core.files import atomic_path, check_format, json_text

Groups = Mapping[str, Mapping[str, Array]]
_HEADER = "vsumbench"


def write_tensors(path: Path, format: str, version: int, header: Mapping[str, Any], groups: Groups) -> None:
    from safetensors.numpy import save

    flat = {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}
    content = save(flat, {_HEADER: json_text({"format": format, "version": version, **header}, None)})
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def read_tensors(
    path: Path, format: str, version: int, only: Collection[str] | None = None
) -> tuple[dict[str, Any], dict[str, dict[str, Array]]]:
    """The header and the groups; `only` names those to read."""
    from safetensors import SafetensorError, safe_open

    groups: dict[str, dict[str, Array]] = defaultdict(dict)
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER, "{}"))
            check_format(header, format, version, path)
            for key in file.keys():  # noqa: SIM118 (not a mapping)
                group, _, name = key.partition("/")
                if only is None or group in only:
                    groups[group][name] = file.get_tensor(key)
    except (SafetensorError, json.JSONDecodeError, RecursionError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a {format} file ({error}).") from None
    return header, dict(groups)
