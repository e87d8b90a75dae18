"""The one check that every builder makes before it reaches another host."""

import os

from vsumbench.core.errors import MissingDataError


def is_offline() -> bool:
    return os.environ.get("VSUMBENCH_OFFLINE", "0") not in ("", "0")


def require_online(what: str, otherwise: str = "Unset it to go on.") -> None:
    if is_offline():
        raise MissingDataError(f"This needs {what}, but VSUMBENCH_OFFLINE is set. {otherwise}")
