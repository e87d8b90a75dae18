"""What to declare for values that are neither one per step nor one per frame. Only what fits them is offered."""

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.core.errors import option, options, spelled
from vsumbench.core.predictions import Predictions
from vsumbench.core.time_base import MAX_FRAMES_OFF, TimeBase
from vsumbench.core.video import Video

_USUAL_SECONDS = (0.5, 1, 2, 4, 5, 10)
_FEWEST_SPREAD = 16  # methods that resample a video keep at least this many rows


def length_hint(values: Floats, video: Video, predictions: Predictions) -> str:
    if "indices" in predictions.beside:
        chosen = options(column="indices", kind="indices", unit="frame")
        return f"If its 'indices' are the chosen frames, from 0, give {chosen}; if steps or shots, name that unit."
    is_binary = bool(np.isin(values, (0, 1)).all())
    if not is_binary and _may_be_indices(values, video):
        chosen = options(kind="indices", unit="frame")
        return f"If these are the chosen frames, from 0, give {chosen}; if steps, shots or seconds, name that unit."
    if video.shots is not None and len(values) == len(video.shots):
        hints = [("each is for one of the dataset's shots", option("unit", "shot"))]
    else:
        hints = _time_bases(len(values), video, predictions)
    if is_binary and values.min() < values.max():
        hints = [(case, f"{way}{spelled(',', '')} {option('kind', 'summary')}") for case, way in hints]
    rate = spelled("time_base=", "--seconds-per-row or --frames-per-row")
    return " ".join([*(f"If {case}, give {way}." for case, way in hints), f"Declare any other rate with {rate}."])


def _may_be_indices(values: Floats, video: Video) -> bool:
    """Whole numbers within the video. Ratings would repeat, and ranks would leave no number out."""
    are_whole = not (values % 1).any() and values.min() >= 0 and values.max() <= video.n_frames
    are_ranks = values.min() <= 1 and np.ptp(values) < len(values) and not (np.diff(values) > 0).all()
    return bool(are_whole and len(set(values.tolist())) == len(values) and not are_ranks)


def _time_bases(rows: int, video: Video, predictions: Predictions) -> list[tuple[str, str]]:
    for seconds in _USUAL_SECONDS if video.fps else ():
        if rows > 1 and rows in TimeBase("second", seconds).score_lengths(video):
            way = spelled(f"time_base=vb.TimeBase('second', {seconds})", f"--seconds-per-row {seconds}")
            return [(f"a row is {seconds} s long", way), *_spread(rows, predictions, fewest_videos=2)]
    if (off := abs(rows - video.n_frames)) <= MAX_FRAMES_OFF and video.n_frames > 2 * video.n_steps + off:
        way = spelled(f"time_base=vb.TimeBase('decoded', {off})", f"--frames-off-by {off}")
        return [("your decoder counted other frames", way)]
    return _spread(rows, predictions, fewest_videos=1)


def _spread(rows: int, predictions: Predictions, fewest_videos: int) -> list[tuple[str, str]]:
    counts = [
        len(row) for videos in predictions.folds.values() for row in videos.values() if isinstance(row, np.ndarray)
    ]
    if set(counts) != {rows} or rows < _FEWEST_SPREAD or len(counts) < fewest_videos:
        return []
    way = spelled("time_base=vb.TimeBase('spread')", "--spread-rows")
    return [(f"every video is resampled to {rows} rows", way)]
