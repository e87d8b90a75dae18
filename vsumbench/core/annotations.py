"""The named annotations that a video may have. A new one is a line in this table."""

from typing import Literal, NamedTuple


class Annotation(NamedTuple):
    """The type and shape of an annotation.

    A `mask` is true or false. `scores` are numbers, where more is better. `numbers` identify things. In these three,
    time is the last axis, with a value for each step or frame. `segments` are (count, 2) first and last frames, from 0.
    """

    kind: Literal["mask", "scores", "numbers", "segments"]
    per: Literal["step", "frame"] | None
    rows: str | None  # what the first axis lists, if the array has two
    meaning: str


ANNOTATIONS = {
    "shots": Annotation("segments", None, None, "the shots, in order"),
    "gtscore": Annotation("scores", "step", None, "the mean annotation"),
    "gtsummary": Annotation("mask", "step", None, "key frames, for training"),
    "user_summary": Annotation("mask", "frame", "annotators", "each annotator's summary"),
    "user_scores": Annotation("scores", "frame", "annotators", "each annotator's ratings"),
    "user_segments": Annotation("numbers", "frame", "annotators", "the numbers of each annotator's segments"),
    "binary_summary": Annotation("mask", "frame", None, "the one summary that the authors made of all annotations"),
    "query_free_summary": Annotation("mask", "frame", None, "the video's summary, whatever the query"),
    "tags": Annotation("mask", "frame", "concepts", "the concepts that can be seen"),
    "highlights": Annotation("mask", "frame", None, "the highlights"),
    "source_frames": Annotation("segments", None, None, "each step's frames in the video file; they may overlap"),
}
