"""The measures of highlight detection. They rank clips, and select no summary."""

from collections.abc import Mapping, Sequence

import numpy as np

from vsumbench.core.arrays import Floats, digest
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.core.time_base import TimeBase
from vsumbench.metrics.average_precision import ClipMeans
from vsumbench.metrics.highlights import above_median, interpolated_precisions, trapezoid_precisions
from vsumbench.scoring.metric import GROUND_TRUTH, HUMAN, Measure, Values, share_metric
from vsumbench.scoring.placing import ByStarts, Output, Prepared
from vsumbench.summary.hold import hold

LUCKY_DRAWS = 200  # papers choose among this many epochs, on the test video
_TIE_DRAWS = 10
_LEAST_RATINGS = {"very_good": 4, "good": 3, "fair": 2}


def _by_position(clips: int) -> dict[str, Floats]:
    """Scores that know nothing of a video but its length."""
    place = np.arange(clips, dtype=np.float64)
    return {"earliest first": -place, "latest first": place, "middle first": -np.abs(place - (clips - 1) / 2)}


class TopFive(Measure):
    """Each whole clip has the ratings of its middle frame, and the mean of its frames' scores."""

    name, title = "top5", "top-5 mAP"
    metrics = (share_metric("top5_map", label="top-5 mAP"),)

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        video, base = self.video, TimeBase("second", self.protocol.clip_seconds)
        assert video.fps is not None
        lengths = base.lengths(video)
        self._count, starts = lengths[0], base.starts(video, lengths[-1])
        middles = ((np.arange(self._count) + 0.5) * base.size * video.fps).astype(np.int64)
        self._ratings = video.user_scores[:, middles.clip(max=video.n_frames - 1)]
        self._positives, self._starts = above_median(self._ratings), starts
        self._clip_means = ByStarts(lambda rows: ClipMeans(starts, rows, video.n_frames))

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return ("user_scores", "fps")

    def depends_on(self) -> Sequence[object]:
        return (self._starts, self._positives)

    def __call__(self, output: Output) -> Values:
        return self._of_clips(self._clip_means(output.starts)(output.scaled)[: self._count])

    def _of_clips(self, scores: Floats) -> list[float]:
        return [float(trapezoid_precisions(scores, self._positives, top=5).mean())]

    def known_rows_read(self) -> Sequence[object]:
        return (self._ratings,)

    def known_rows(self) -> Mapping[str, Values | None]:
        ratings = self._ratings.astype(np.float64)
        rows = {name: self._of_clips(scores) for name, scores in _by_position(self._count).items()}
        random = np.random.RandomState(int(digest(self.video.id)[:8], 16))
        draws = random.random_sample((LUCKY_DRAWS, self._count))
        rows[f"best of {LUCKY_DRAWS} random"] = max(map(self._of_clips, draws))
        if len(ratings) > 1:
            # Ratings tie all the time. Ties fall at random here, or this row would measure the clips' order too.
            places = np.searchsorted(np.unique(ratings), ratings)
            pairs = [
                np.delete(trapezoid_precisions(own + noise, self._positives, top=5), index)
                for index, own in enumerate(places)
                for noise in random.random_sample((_TIE_DRAWS, self._count))
            ]
            rows[HUMAN] = [float(np.mean(pairs))]
        return rows | {GROUND_TRUTH: self._of_clips(ratings.mean(axis=0))}


class WholeRanking(Measure):
    """Each frame is a clip."""

    name, title = "ranking", "mAP"
    metrics = (share_metric("map", label="mAP"),)

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return ("highlights",)

    def __call__(self, output: Output) -> Values:
        if not self.video.highlights.any():
            output.remarks.append("No clip is a highlight, so the average precision counts as 0")
        return self._of_clips(hold(output.scores, output.starts, self.video.n_frames))

    def _of_clips(self, scores: Floats) -> Values:
        return [float(trapezoid_precisions(scores, self.video.highlights[None])[0])]

    def known_rows(self) -> Mapping[str, Values | None]:
        return {name: self._of_clips(scores) for name, scores in _by_position(self.video.n_frames).items()}


class Saliency(Measure):
    """Each frame is a clip, rated from 0 to 4. Hit@1 is 1 if any annotator gives the top clip the level's rating."""

    name, title = "saliency", "mAP and Hit@1"
    metrics = tuple(
        share_metric(f"{name}_{level}", label=f"{label} {level.replace('_', ' ')}")
        for level in _LEAST_RATINGS
        for name, label in (("map", "mAP"), ("hit1", "Hit@1"))
    )

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        self._positives = np.array([self.video.user_scores >= least for least in _LEAST_RATINGS.values()])

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return ("user_scores",)

    def depends_on(self) -> Sequence[object]:
        return (self._positives,)

    def __call__(self, output: Output) -> Values:
        levels, _, clips = self._positives.shape
        scores = hold(output.scores, output.starts, clips)
        precisions = interpolated_precisions(scores, self._positives.reshape(-1, clips)).reshape(levels, -1)
        best = (scores if output.uncut is None else output.uncut).argmax()
        hits = self._positives[:, :, best : best + 1].any(axis=(1, 2))  # past the end, it is a miss
        return list(np.column_stack((precisions.mean(axis=1), hits)).ravel().tolist())
