"""Options that take one of a few words. The command line lists them in its help, so this file imports nothing heavy."""

from typing import Literal

Annotators = Literal["mean", "max"]
EpochChoice = Literal["last", "validation", "loss", "none", "test", "unknown"]
TimedTextName = Literal["captions", "transcript"]
ExportFormat = Literal["hf", "h5"]
FailedRule = Literal["flat"]
Judged = Literal["scores", "summary"]
Kind = Literal["scores", "summary", "spans", "indices"]
OverBudgetRule = Literal["trim"]
Precision = Literal["auto", "float32", "bfloat16"]
Preset = Literal["paper", "small"]
Rescaling = Literal["sigmoid", "minmax"]
Grouping = Literal["category", "length"]
ScoredPart = Literal["test", "validation"]
SettingsChoice = Literal["fixed", "validation", "test", "unknown"]
SpanUnit = Literal["second", "frame", "step", "shot"]
SplitFormat = Literal["vsumbench", "vasnet", "pgl-sum", "sspvs", "dsnet", "csta"]
Selection = Literal["best", "knapsack"]

QUESTION = "Which is the better summary of the video?"  # what a study asks by default
TableFormat = Literal["terminal", "markdown", "latex", "csv", "json"]
