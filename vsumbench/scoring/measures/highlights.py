"""mAP@50 and mAP@15 over clips, against the mean annotation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.metrics.average_precision import ClipMeans, average_precisions, clip_starts, positive_clips
from vsumbench.scoring.measures.base import Measure
from vsumbench.scoring.prepared import ByStarts, Output, Prepared


class Highlights(Measure):
    name, title, metrics = "map", "mAP", ("map50", "map15")

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        video, n = self.video, self.video.n_frames
        assert video.fps is not None and video.gtscore is not None
        clips = self._clips = clip_starts(n, video.fps, self.protocol.clip_seconds)
        self._positives = positive_clips(video.gtscore, video.picks, clips, n, [0.5, 0.15])
        self._clip_means = ByStarts(lambda starts: ClipMeans(clips, starts, n))

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return ("gtscore", "fps")

    @cached_property
    def checksums(self) -> dict[str, str]:
        return {}  # the clips and their labels are all that counts

    def also_depends_on(self) -> Sequence[object]:
        return (self._clips.astype(np.int64), self._positives)

    def __call__(self, output: Output) -> Sequence[float]:
        return average_precisions(self._clip_means(output.starts)(output.scaled), self._positives)
