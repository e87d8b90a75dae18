"""Every scoring choice, as data."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args, get_origin

from vsumbench.core.errors import InputError, unknown_name


@dataclass(frozen=True)
class Protocol:
    """The rules that lead from predicted scores to a metric's value. `get_protocol` returns the built-in ones.

    Attributes:
        name: The name in a signature.
        version: Raised whenever a change to a built-in protocol changes a score.
        budget: The largest share of a video that a summary may keep.
        selection: How scores become a summary.
        shot_values: How a shot is valued: by its mean score (`"float64"`), by that mean in whole thousandths
            (`"thousandths"`), or by a mean that includes the first frame after the shot (`"inclusive"`).
        summaries: The annotation that F is computed against.
        annotators: How the F-scores against several annotators become one. `"dataset"` is the dataset's own rule.
        rating_stride: Correlations with annotators' ratings use every n-th frame.
        correlate: What is correlated on a dataset without ratings: the predicted scores, or their summary.
        clip_seconds: The length of a clip, for the metrics that rank clips.
        description: One line about the protocol.
        measures: The families of metrics that the protocol computes and signs.
        average: A fold's score is the mean over items, or the mean of the means of categories or of groups.
        map_rule: How the positive clips of mAP@50 and mAP@15 are counted.
        lengths: `"exact"` takes a value for each step or frame. `"clips"` also takes one for each clip, and
            `"cut-or-pad"` takes up to three values more or fewer.
        headline: The metrics that a comparison shows. This changes no score.
        ranked_by: The metric that ranks a board. This changes no score.
        correlate_over: Correlations use every frame, or only the frames of the dataset's steps.

    Example:
        ```python
        demo = vb.load("demo")
        scores = {video.id: video.gtscore for video in demo}
        print(vb.evaluate(scores, demo, protocol=vb.Protocol("short", budget=0.1)).signature)
        ```
    """

    name: str = "standard"
    version: int = 1
    budget: float = 0.15
    selection: Literal["knapsack", "top-frames", "threshold", "none"] = "knapsack"
    shot_values: Literal["float64", "thousandths", "inclusive"] = "float64"
    summaries: Literal["user_summary", "binary_summary"] = "user_summary"
    annotators: Literal["dataset", "max", "mean"] = "dataset"
    rating_stride: int = 1
    correlate: Literal["scores", "summary"] = "scores"
    clip_seconds: float = 5
    description: str = field(default="", compare=False)
    measures: tuple[str, ...] = ("f", "rank", "map")
    average: Literal["items", "categories", "groups"] = "items"
    map_rule: Literal["floor", "padded-ceiling"] = "floor"
    lengths: Literal["exact", "clips", "cut-or-pad"] = "exact"
    headline: tuple[str, ...] = field(default=("f1", "kendall", "spearman"), compare=False)
    ranked_by: str = field(default="kendall", compare=False)  # F barely tells a method from random scores
    correlate_over: Literal["frames", "steps"] = "frames"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^|,]+", self.name):
            raise InputError(
                f"{self.name!r} cannot name a protocol: a signature separates its fields with '|' and ','."
            )
        object.__setattr__(self, "measures", tuple(self.measures))
        for setting, hint in Protocol.__annotations__.items():
            if get_origin(hint) is Literal and getattr(self, setting) not in get_args(hint):
                raise unknown_name(f"value of {setting}", str(getattr(self, setting)), get_args(hint))
        if not self.measures:
            raise InputError("A protocol needs at least one measure, such as 'f'.")
        if not 0 < self.budget <= 1:
            raise InputError(f"A budget is a share above 0 and up to 1, such as 0.15; found {self.budget}.")
        if self.rating_stride < 1 or self.clip_seconds <= 0:
            raise InputError("rating_stride and clip_seconds must be positive.")
