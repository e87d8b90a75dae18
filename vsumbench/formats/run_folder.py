"""The folder that `run`, `train` and `pretrain` write: the names in it, its record, and its folders of seeds."""

import re
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError
from vsumbench.core.files import check_format, read_json, visible

FORMAT, VERSION = "vsumbench-run", 2
RECORD, PREDICTIONS, SPLIT, CURVES = "run.json", "predictions.json", "split.json", "curves.json"
TRIALS, EPOCHS, ANSWERS = "trials.json", "epochs", "answers.jsonl"
CHECKPOINTS, PROGRESS, WEIGHTS_SUFFIX = "checkpoints", "progress", ".safetensors"
_SEED = re.compile(r"seed[ _-]?(\d{1,10})", re.IGNORECASE)


def read_record(folder: Path) -> dict[str, Any]:
    record: dict[str, Any] = read_json(folder / RECORD)
    check_format(record, FORMAT, VERSION, folder / RECORD)
    config = record.get("config")
    if record["version"] == 1 and isinstance(config, dict) and ("code_digest" in config or "module_digest" in config):
        # These digests were made in another way, so they tell nothing about today's code.
        config.pop("module_digest", None)
        config["code_digest"] = None
    return record


def recorded_config(folder: Path | None) -> dict[str, Any]:
    """Empty for a folder that `run` did not write."""
    config = read_record(folder).get("config") if folder and (folder / RECORD).is_file() else None
    return config if isinstance(config, dict) else {}


def check_finished(folder: Path) -> None:
    """Refuse an unfinished run. A folder without a record passes."""
    if (folder / RECORD).is_file() and not read_record(folder).get("complete"):
        raise InputError(f"The run in {folder} has not finished. Start it again as before, and it continues.")


def seed_folder(folder: Path, seed: int) -> Path:
    return folder / f"seed{seed}"


def seed_folders(folder: Path) -> list[tuple[int, Path]]:
    """`seed0`, `seed1`, ... in order of their numbers."""
    inside = visible(folder) if folder.is_dir() else []
    return sorted((int(match[1]), path) for path in inside if path.is_dir() and (match := _SEED.fullmatch(path.name)))
