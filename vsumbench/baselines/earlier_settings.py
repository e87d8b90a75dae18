"""What a model did before it had a setting. A stored run lists every setting that its release had."""

from collections.abc import Mapping
from typing import Any

_EARLIER: dict[str, dict[str, Any]] = {
    "ddpm": {"decay": "l2"},
    "dr-dsn": {"first_baseline": "reward"},
    "dsnet": {"stretch": False},
    "pgl-sum": {"attention": "usual"},
    "vasnet": {"attention": "usual", "targets": "raw", "weights": "torch", "norm": "torch"},
    "vslstm": {
        "videos_per_epoch": 0,
        "directions": "separate",
        "first_state": "zero",
        "output": "sigmoid",
        "weights": "torch",
    },
}


def with_later_settings(model: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored settings, and the newer ones at the values that give the stored model."""
    return _EARLIER.get(model, {}) | dict(stored)
