"""Every scoring choice, as data."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args, get_origin, get_type_hints

from vsumbench.core.errors import InputError, unknown_name


@dataclass(frozen=True)
class Protocol:
    name: str = "standard"
    version: int = 1
    budget: float = 0.15
    selection: Literal["knapsack", "top-frames", "threshold", "none"] = "knapsack"
    # "inclusive": the mean also takes in the first frame after the shot.
    shot_values: Literal["float64", "thousandths", "inclusive"] = "float64"
    summaries: Literal["user_summary", "binary_summary"] = "user_summary"  # what F is taken against
    annotators: Literal["dataset", "max", "mean"] = "dataset"
    rating_stride: int = 1  # correlations with annotators' ratings use every n-th frame
    correlate: Literal["scores", "summary"] = "scores"  # where there are no ratings
    clip_seconds: float = 5
    description: str = field(default="", compare=False)
    measures: tuple[str, ...] = ("f", "rank", "map")  # the families of metrics that it computes and signs
    average: Literal["items", "categories", "groups"] = "items"  # a fold's figure is the mean of these means
    map_rule: Literal["floor", "padded-ceiling"] = "floor"  # how clips become positive in mAP@50 and mAP@15
    # Beside a value for each step or frame, "clips" takes one for each clip, and "cut-or-pad" any number.
    lengths: Literal["exact", "clips", "cut-or-pad"] = "exact"
    # These two change no figure: the metrics that a comparison shows, and the one that ranks a board.
    headline: tuple[str, ...] = field(default=("f1", "kendall", "spearman"), compare=False)
    ranked_by: str = field(default="kendall", compare=False)  # F barely tells a method from random scores

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^|,]+", self.name):
            raise InputError(f"{self.name!r} cannot name a protocol: a signature parts its fields with '|' and ','.")
        object.__setattr__(self, "measures", tuple(self.measures))
        for setting, hint in get_type_hints(Protocol).items():
            if get_origin(hint) is Literal and getattr(self, setting) not in get_args(hint):
                raise unknown_name(f"value of {setting}", str(getattr(self, setting)), get_args(hint))
        if not self.measures:
            raise InputError("A protocol needs at least one measure, such as 'f'.")
        if not 0 < self.budget <= 1:
            raise InputError(f"A budget is a share above 0 and up to 1, such as 0.15; found {self.budget}.")
        if self.rating_stride < 1 or self.clip_seconds <= 0:
            raise InputError("rating_stride and clip_seconds must be positive.")
