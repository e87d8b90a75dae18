"""The one check that every builder makes before it reaches another host."""

from vsumbench.core.errors import MissingDataError
from vsumbench.store.downloads import is_offline


def require_online(what: str, otherwise: str = "Unset it to go on.") -> None:
    if is_offline():
        raise MissingDataError(f"This needs {what}, but VSUMBENCH_OFFLINE is set. {otherwise}")
