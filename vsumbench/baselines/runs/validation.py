"""The metric by which validation videos choose an epoch or a setting."""

from dataclasses import dataclass

import numpy as np

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.core.video import Video
from vsumbench.scoring.measures import find_metric, measures_of
from vsumbench.scoring.metric import Measure
from vsumbench.scoring.placing import Output, Prepared
from vsumbench.scoring.summary_measures import Correlation

TAU = "kendall"


def choosing_metric(protocol: Protocol) -> str:
    """Tau, or the main metric of a protocol that has none."""
    return TAU if Correlation.name in protocol.measures else protocol.ranked_by


def choosing_measure(protocol: Protocol) -> type[Measure]:
    return measures_of(protocol, [find_metric(choosing_metric(protocol))])[0]


@dataclass(frozen=True, eq=False)
class Judge:
    """That metric for one video's scores, on the rows that begin at `starts`."""

    video: Video
    info: DatasetInfo
    protocol: Protocol
    starts: Ints

    def __call__(self, scores: Floats) -> float:
        measure, prepared = choosing_measure(self.protocol), Prepared(self.video, self.info, self.protocol)
        scores = scores.astype(np.float64)
        values = measure.of(prepared)(Output(scores, scores, self.starts))
        return values[measure.metrics.index(find_metric(choosing_metric(self.protocol)))] or 0.0
