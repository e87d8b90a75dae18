"""The groups of options that the build commands share."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

MOST_DEFAULT_WORKERS = 4  # each holds a model


def _option(panel: str, help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel)


about_features = functools.partial(_option, "Features and shots")
_running = functools.partial(_option, "Running")
_youtube = functools.partial(_option, "YouTube")

Weights = Annotated[Path | None, about_features("GoogLeNet's weights, in place of the download.")]
Shots = Annotated[str | None, about_features("A number for each video, or auto for KTS's penalty.")]
ShotSeconds = Annotated[float, about_features("Otherwise, one shot for this many seconds.")]
AllowTruncated = Annotated[bool, about_features("Keep what decodes of a cut-off file.", "--allow-truncated")]
BatchSize = Annotated[int | None, _running("Frames in a batch; by default 4 on a CPU, 32 on a GPU.")]
Device = Annotated[str | None, _running("cpu, cuda or mps; by default the best present.")]


def shot_count(text: str | None) -> Any:
    return int(text) if text and text.isdecimal() else text


def extraction(
    extractor: Annotated[
        str, about_features("googlenet, or a Hugging Face image model's name or folder.")
    ] = "googlenet",
    weights: Weights = None,
    features: Annotated[str | None, about_features("What to call the feature set; by default after the model.")] = None,
    fps: Annotated[float | None, about_features("Frames a second, by timestamp; by default 2.")] = None,
    every: Annotated[int | None, about_features("Take every N-th frame instead.")] = None,
    shots: Shots = None,
    shot_seconds: ShotSeconds = 5.0,
    allow_truncated: AllowTruncated = False,
    batch_size: BatchSize = None,
    device: Device = None,
    workers: Annotated[int | None, _running("Local processes; by default one for two cores, up to 4.")] = None,
    scheduler: Annotated[str | None, _running("Extract on the Dask cluster at this address.")] = None,
) -> Any:
    from vsumbench.builders.extractors import Extraction
    from vsumbench.core.parallel import usable_cores

    if workers is None:
        workers = min(max(1, usable_cores() // 2), MOST_DEFAULT_WORKERS)
    return Extraction(
        extractor,
        weights,
        features,
        fps,
        every,
        shot_count(shots),
        shot_seconds,
        allow_truncated=allow_truncated,
        batch_size=batch_size,
        device=device,
        workers=workers,
        scheduler=scheduler,
    )


def youtube(
    cookies: Annotated[Path | None, _youtube("A Netscape cookie file; it is only read.")] = None,
    cookies_from_browser: Annotated[str | None, _youtube("BROWSER or BROWSER:PROFILE, such as firefox.")] = None,
    limit_rate: Annotated[str | None, _youtube("Bytes a second, such as 2M.")] = None,
    pause: Annotated[float, _youtube("Seconds from one search or video to the next.")] = 5.0,
    backoff: Annotated[float, _youtube("Seconds to wait when refused; then 4 and 16 times that.")] = 30.0,
    height: Annotated[int, _youtube("The resolution to prefer.")] = 360,
    keep_videos: Annotated[bool, _youtube("Keep each download in the build's folder.", "--keep-videos")] = False,
) -> Any:
    from vsumbench.builders.youtube import YouTube

    return YouTube(cookies, cookies_from_browser, limit_rate, pause, backoff, height, keep_videos)
