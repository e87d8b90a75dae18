"""Ratings and spans in a model's text. Numbers in prose count for nothing, since a refusal may have some too."""

import re
from collections import defaultdict
from typing import NamedTuple

from vsumbench.core.errors import InputError
from vsumbench.core.predictions import Failed
from vsumbench.core.spans import LATE_SECONDS, SPAN, Spans
from vsumbench.core.time_base import parse_seconds

_DECORATION = str.maketrans("", "", "*`\"'{}[]")  # of Markdown and JSON
_RATING = r"(?P<rating>(?:0|[1-9]\d{0,8})(?:\.\d+)?)(?: ?(?:/|out of) ?(?P<top>\d{1,9}))?\.?"
_ALONE = re.compile(rf"(?:(?:rating|score) ?[:=] ?)?{_RATING}", re.IGNORECASE)
_NUMBERED = re.compile(rf"(?:- )?(?:[^\W\d]+ ?)?(?P<number>\d{{1,9}})(?: ?[:=] ?|[.)] ){_RATING}")
_AFTER_SPAN = re.compile(rf" ?[:=] ?{_RATING}")
_LIST_MARK = re.compile(r"^(?:[-\u2022]|\d{1,3}[.)]) ")


class Scale(NamedTuple):
    lowest: int
    highest: int

    def rating_in(self, match: re.Match[str] | None) -> float | None:
        """None, unless the match is a rating on this scale."""
        if match is None or int(match["top"] or self.highest) != self.highest:
            return None
        return float(match["rating"]) if self.lowest <= float(match["rating"]) <= self.highest else None


def single_rating(text: str, scale: Scale) -> float | None:
    """From a line that is only a rating, such as `4` or `Rating: 4/5`. Lines that disagree give none."""
    found = {scale.rating_in(match) for match in map(_ALONE.fullmatch, _pieces(text, "\n")) if match}
    return found.pop() if len(found) == 1 else None


def numbered_ratings(text: str, scale: Scale) -> dict[int, float]:
    """From lines or JSON members such as `7: 4` and `"Scene7": 4`. A number that is given two ratings has none."""
    found = defaultdict(set)
    for match in filter(None, map(_NUMBERED.fullmatch, _pieces(text, r"[;\n]|,(?!\d+ *$)"))):
        found[int(match["number"])].add(scale.rating_in(match))
    agreed = {number: ratings.pop() for number, ratings in found.items() if len(ratings) == 1}
    return {number: rating for number, rating in agreed.items() if rating is not None}


def named_spans(text: str, duration: float, scale: Scale | None = None) -> Spans | Failed:
    """From lines or list items that begin with a span. With a scale, each must go on with its rating."""
    rows: list[tuple[str | float, ...]] = []
    for piece in _pieces(text, r"[,;\n]"):
        piece = _LIST_MARK.sub("", piece)
        if lost := next((each[0] for each in SPAN.finditer(piece) if _is_choice_in_prose(each, duration)), None):
            return Failed(f"{lost} begins no line or list item")
        if not (span := SPAN.match(piece)):
            continue
        rest = piece[span.end() :].removeprefix(" seconds")
        if ":" not in span[0] and any(map(str.isalpha, rest)):
            return Failed(f"{span[0]} may be no times, as in '2-3 people'")
        if scale is None:
            rows.append(span.groups())
        elif (rating := scale.rating_in(_AFTER_SPAN.fullmatch(rest))) is not None:
            # The lowest rating still beats the 0 outside every span.
            rows.append((*span.groups(), (rating - scale.lowest + 1) / (scale.highest - scale.lowest + 1)))
        else:
            return Failed(f"{span[0]} has no rating from {scale.lowest} to {scale.highest}")
    if not rows:
        return Failed("no line begins with a span")
    try:
        spans = Spans(rows)
    except InputError as error:
        return Failed(str(error).rstrip("."))
    if (end := spans.bounds.max()) > duration + LATE_SECONDS:
        return Failed(f"a span ends at {end:g} s, and the video at {duration:.1f} s")
    return spans


def _is_choice_in_prose(span: re.Match[str], duration: float) -> bool:
    """Clock times for a part of the video. Reading only the other spans would score half of the answer."""
    if not span.start() or ":" not in span[0]:
        return False
    start, end = map(parse_seconds, span.groups())
    return end - start < duration - LATE_SECONDS


def _pieces(text: str, between: str) -> list[str]:
    """What a reasoning model thinks before it answers is left out."""
    answer = text.rpartition("</think>")[2].partition("<think>")[0].translate(_DECORATION)
    return [" ".join(piece.split()) for piece in re.split(between, answer, flags=re.MULTILINE)]
