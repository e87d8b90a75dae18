"""One video file -> its features, frame times and shots. Decoding runs one batch ahead of the model."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.builders.decode import BadVideoError, Frames, open_video
from vsumbench.builders.extractors import Recipe, differences, load_extractor
from vsumbench.builders.settings import Extraction, Known, Sampling
from vsumbench.builders.shots import find_shots
from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError
from vsumbench.core.video import Record
from vsumbench.summary.kts import MAX_STEPS

FRAME_SLACK = 3  # decoders disagree about the last few frames of a file
_CLOCK_SLACK = 1e-3  # Matroska rounds timestamps to milliseconds


def extract(
    path: Path,
    settings: Extraction,
    recipe: Recipe,
    known: Known | None = None,
    progress: Callable[[int], object] | None = None,
) -> Record:
    """`features`, `picks`, `shots`, and `times`: when each frame begins, then when the video ends."""
    import torch

    from vsumbench.modeling.devices import choose_device

    known = known or Known()
    extractor, device = load_extractor(settings), choose_device(settings.device)
    if differing := differences(recipe, recipe | extractor.facts):
        raise InputError(f"A worker's copy of {settings.extractor} has other {differing[0]} than the build's.")
    extractor.network.to(device)
    picks: list[int] = []
    rows = []
    with open_video(path) as container, ThreadPoolExecutor(1) as decoder:
        frames = Frames(container, settings.allow_truncated)
        inputs = map(extractor.prepare, _pictures(frames, recipe["sampling"], known, picks))

        def next_batch() -> list[Any]:
            return list(islice(inputs, settings.frames_per_batch(device)))

        coming = decoder.submit(next_batch)
        while batch := coming.result():
            coming = decoder.submit(next_batch)
            with torch.inference_mode():
                # Copied, since a class token is a view that would keep every token of the batch alive.
                rows.append(extractor.embed(torch.stack(batch).to(device)).float().cpu().numpy().copy())
            if progress:
                progress(len(batch))
    features, times, steps = np.concatenate(rows), frames.times, np.array(picks, np.int64)
    if not np.isfinite(features).all():
        raise InputError(f"{settings.extractor} gives NaN or infinity for {path}. Check its weights.")
    if known.n_frames:
        times = np.pad(times, (0, FRAME_SLACK), "edge")[: known.n_frames + 1]
    shots = find_shots(features, steps, times, settings)
    facts = {"shot_rule": settings.shot_rule, "truncated": frames.truncated}
    return {"features": features, "picks": steps, "times": times, "shots": shots, **facts}


def _pictures(frames: Frames, sampling: Sampling, known: Known, picks: list[int]) -> Iterator[Array]:
    """Adds each picture's frame number to `picks`."""
    too_long = BadVideoError(f"has more than the limit of {MAX_STEPS:,} steps. Sample it less densely, or cut it")
    per_second = min(sampling.get("fps", math.inf), frames.rate / sampling.get("every", 1))
    if known.picks is None and frames.declared_seconds * per_second > 2 * MAX_STEPS:
        raise too_long
    listed = None if known.picks is None else set(known.picks.tolist())
    last_tick = -1
    for number, seconds, frame in frames:
        tick = int((seconds + _CLOCK_SLACK) * sampling["fps"]) if "fps" in sampling else number // sampling["every"]
        wanted = tick > last_tick if listed is None else number in listed
        last_tick = int(tick)
        if wanted and number < (known.n_frames or math.inf):
            if len(picks) == MAX_STEPS:
                raise too_long
            picks.append(number)
            yield frames.picture(frame)
    if known.n_frames and abs(number + 1 - known.n_frames) > FRAME_SLACK:
        raise BadVideoError(
            f"has {number + 1:,} frames, but the dataset has {known.n_frames:,}. It is another cut or frame rate"
        )
    for missing in sorted(pick for pick in listed or () if pick > number):
        picks.append(missing)
        yield frames.picture(frame)
