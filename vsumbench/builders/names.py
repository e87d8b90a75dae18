"""Names as people type them and file systems keep them."""

import unicodedata


def plain(name: str) -> str:
    """Fit to be an id and to be printed. macOS keeps accents apart from their letters; tables do not."""
    composed = unicodedata.normalize("NFC", name)
    return "".join(c if c.isprintable() and c != "\\" else "_" for c in composed).strip() or "_"


def folded(name: str) -> str:
    """The same for every way of typing one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
