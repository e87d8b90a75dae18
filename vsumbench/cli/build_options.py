"""The groups of options that the build commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from vsumbench.cli.options import Replace, with_options
from vsumbench.core.choices import Precision

MOST_DEFAULT_WORKERS = 4  # each holds a model


def _option(panel: str, help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel)


about_features = functools.partial(_option, "Features and shots")
_running = functools.partial(_option, "Running")
_search = functools.partial(_option, "Search")
_youtube = functools.partial(_option, "YouTube")

Retry = Annotated[bool, typer.Option("--retry", help="Try failed and unavailable videos again.")]


def rebuilding(retry: Retry = False, replace: Replace = False) -> None:
    """What a build does about an earlier one."""


def searching(videos: int, shortest: float, longest: float) -> Callable[..., None]:
    def group(
        queries: Annotated[Path | None, _search("Your own queries: a table with the column `query`.")] = None,
        manifest: Annotated[Path | None, _search("Build the videos of this manifest, with no search.")] = None,
        per_query: Annotated[int, _search("The number of videos for each query.")] = videos,
        min_minutes: Annotated[float, _search("Skip videos shorter than this.")] = shortest,
        max_minutes: Annotated[float, _search("Skip videos longer than this.")] = longest,
        dry_run: Annotated[bool, _search("Search, write the manifest and stop.", "--dry-run")] = False,
    ) -> None:
        """How videos are found, with a dataset's own defaults."""

    return group


def cutting(
    shots: Annotated[
        str | None, about_features("The number of shots in each video, or auto to let KTS choose.")
    ] = None,
    shot_seconds: Annotated[
        float | None, about_features("A shot's mean length; by default 5, and less in a short video.")
    ] = None,
) -> dict[str, Any]:
    return {"shots": int(shots) if shots and shots.isdecimal() else shots, "shot_seconds": shot_seconds}


def rows(
    seconds_per_row: Annotated[float | None, typer.Option(help="The seconds that one row spans.")] = None,
    frames_per_row: Annotated[float | None, typer.Option(help="The frames that one row spans; needs --fps.")] = None,
    fps: Annotated[float | None, typer.Option(help="The videos' frame rate; by default 30.")] = None,
    suffix: Annotated[str | None, typer.Option(help="With rgb, read only files like ride_rgb.npy.")] = None,
) -> None:
    """Which arrays are read, and what their rows span."""


def decoding(
    weights: Annotated[Path | None, about_features("A file with GoogLeNet's weights; saves the download.")] = None,
    allow_truncated: Annotated[
        bool, about_features("Keep the part of a truncated file that decodes.", "--allow-truncated")
    ] = False,
    batch_size: Annotated[int | None, _running("Frames in a batch; by default 4 on a CPU, 32 on a GPU.")] = None,
    device: Annotated[str | None, _running("cpu, cuda or mps; by default the best present.")] = None,
    precision: Annotated[
        Precision | None, about_features("Of the image model. auto: bfloat16 if the hardware has it.")
    ] = None,
) -> None:
    """The options of an extraction that a checkpoint leaves open. `summarize` has them too."""


@with_options(decode=decoding, cut=cutting)
def extraction(
    extractor: Annotated[
        str, about_features("googlenet, a Hugging Face image model's name or folder, or your FILE.py:CLASS.")
    ] = "googlenet",
    features: Annotated[str | None, about_features("What to call the feature set; by default after the model.")] = None,
    fps: Annotated[float | None, about_features("Steps per second, by timestamp; by default 2.")] = None,
    every: Annotated[int | None, about_features("Make every N-th frame a step, in place of --fps.")] = None,
    longest_side: Annotated[int | None, about_features("Shrink larger frames to this many pixels first.")] = None,
    workers: Annotated[int | None, _running("Local processes; by default half the cores, up to 4.")] = None,
    scheduler: Annotated[str | None, _running("Extract on a cluster: its Dask scheduler's address.")] = None,
    *,
    decode: dict[str, Any],
    cut: dict[str, Any],
) -> Any:
    from vsumbench.builders.extractors import Extraction
    from vsumbench.core.parallel import usable_cores

    if workers is None:
        workers = min(max(1, usable_cores() // 2), MOST_DEFAULT_WORKERS)
    decode |= cut | {"longest_side": longest_side, "precision": decode["precision"] or "float32"}
    return Extraction(
        extractor, features=features, fps=fps, every=every, workers=workers, scheduler=scheduler, **decode
    )


def captioning(
    model: Annotated[str | None, typer.Option(help="A Hugging Face chat model; by default SmolVLM-256M.")] = None,
    prompt: Annotated[str | None, typer.Option(help="What to ask about a picture; by default one sentence.")] = None,
    seconds: Annotated[float, typer.Option(help="The time that one caption covers.")] = 2.0,
    max_tokens: Annotated[int, typer.Option(help="The length at which a caption is cut off.")] = 80,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or mps; by default the best present.")] = None,
) -> Any:
    from vsumbench.builders.captions import Captioning

    return Captioning(model or Captioning.model, prompt or Captioning.prompt, seconds, max_tokens, device)


def youtube(
    cookies: Annotated[Path | None, _youtube("A Netscape cookie file; it is only read.")] = None,
    cookies_from_browser: Annotated[str | None, _youtube("Use the cookies of BROWSER or BROWSER:PROFILE.")] = None,
    limit_rate: Annotated[str | None, _youtube("The highest download rate in bytes/s, such as 2M.")] = None,
    pause: Annotated[float, _youtube("Seconds from one search or video to the next.")] = 5.0,
    backoff: Annotated[float, _youtube("Seconds to wait after a refusal; later waits are longer.")] = 30.0,
    height: Annotated[int, _youtube("The resolution to prefer.")] = 360,
    keep_videos: Annotated[bool, _youtube("Keep each download in the build's folder.", "--keep-videos")] = False,
) -> Any:
    from vsumbench.builders.youtube import YouTube

    return YouTube(cookies, cookies_from_browser, limit_rate, pause, backoff, height, keep_videos)
