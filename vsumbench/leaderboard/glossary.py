"""What the words on a board mean, for a reader who has not read the manual."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from vsumbench.core.provenance import HELD_OUT
from vsumbench.leaderboard.reproduce import run_by
from vsumbench.report.glossary import REFERENCE_ROWS, SIGNATURE, explained, metric_terms
from vsumbench.scoring.boards.schema import Entry
from vsumbench.scoring.metric import Metric

FEATURES = {
    "rgb": "visual features of each 2-second clip, published with UMT",
    "captions": "sentence embeddings of a machine-made caption of every 15th frame; the model sees no picture",
    "googlenet": "GoogLeNet's features of every 15th frame, which most papers use",
    "googlenet and Places": "GoogLeNet's features together with those of a network that recognises places",
}
PRESETS = {
    "small": "a smaller model or a shorter training than the paper's, so that it runs on a laptop",
    "paper": "the settings of the method's paper",
}
RUN_BY = {
    "authors": "the method's own authors published these predictions",
    "third party": "somebody other than its authors ran the method",
    "vsumbench": "a model that comes with vsumbench",
    "vsumbench (reimplemented)": "our implementation of a paper's method, which may use other features than the paper",
}
BOARD_TERMS = {
    "leader": "the first entry of a table. If no entry beats chance there is no leader, and the tests say 'rank 1'",
    **SIGNATURE,
    "store": "the folder on your computer in which vsumbench keeps the datasets that it downloads or imports",
}


def run_terms(entries: Sequence[Entry]) -> dict[str, str]:
    return _titled("Run by {}", RUN_BY, map(run_by, entries)) | _titled(
        "Held out, {}", HELD_OUT, (entry.result.held_out for entry in entries)
    )


def terms(metrics: Sequence[Metric], entries: Sequence[Entry], references: Iterable[str], *own: str) -> dict[str, str]:
    """The meanings of the words that these metrics, entries and reference rows use, and of the page's `own`."""
    return {
        **metric_terms(metrics),
        **explained(REFERENCE_ROWS, references),
        **_titled("{} features", FEATURES, (name for entry in entries for name in entry.features.split(","))),
        **_titled("{} preset", PRESETS, (entry.provenance.preset for entry in entries)),
        **run_terms(entries),
        **explained(BOARD_TERMS, own),
    }


def _titled(title: str, meanings: Mapping[Any, str], used: Iterable[str | None]) -> dict[str, str]:
    return {title.format(name): meaning for name, meaning in explained(meanings, used).items()}
