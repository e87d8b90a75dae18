"""A video's four text fields and their cleaning (SSPVS paper, 5.1.2), and a line of its timed text."""

import re
import unicodedata
from dataclasses import astuple, dataclass
from typing import NamedTuple

TEXT_FIELDS = ("category", "query", "title", "description")

_URL_OR_EMAIL = re.compile(r"https?://|www\.|\w@[\w-]+\.\w|\w\.[a-z]{2,4}/|\w\.(?:com|org|net)\b")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
# simplemma gives "playe", and three of SumMe's 25 names have this word.
_CORRECTED = {"playing": "play"}


def clean_text(raw: str) -> str:
    """Lower-case English lemmas, without URLs, e-mail addresses, punctuation or extra spaces."""
    if not raw:
        return ""
    from simplemma import lemmatize

    plain = unicodedata.normalize("NFKC", raw).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    kept = " ".join(token for token in plain.split() if not _URL_OR_EMAIL.search(token))
    return " ".join(_CORRECTED.get(word) or lemmatize(word, lang="en").lower() for word in _WORD.findall(kept))


class Cue(NamedTuple):
    """What is said or shown from `start` to `end`, in seconds."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Text:
    category: str = ""
    query: str = ""
    title: str = ""
    description: str = ""

    def __bool__(self) -> bool:
        return any(astuple(self))

    def cleaned(self) -> "Text":
        return Text(*map(clean_text, astuple(self)))
