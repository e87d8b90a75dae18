"""The groups of options that the build commands share."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from vsumbench.cli.options import Replace, with_options

MOST_DEFAULT_WORKERS = 4  # each holds a model


def _option(panel: str, help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel)


about_features = functools.partial(_option, "Features and shots")
_running = functools.partial(_option, "Running")
_youtube = functools.partial(_option, "YouTube")

Retry = Annotated[bool, typer.Option("--retry", help="Try failed and unavailable videos again.")]


def rebuilding(retry: Retry = False, replace: Replace = False) -> dict[str, Any]:
    return {"retry": retry, "replace": replace}


def searching(
    queries: Annotated[Path | None, typer.Option(help="Your own queries: a table with the column `query`.")] = None,
    manifest: Annotated[Path | None, typer.Option(help="Build the videos of this manifest, with no search.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Search, write the manifest and stop.")] = False,
) -> dict[str, Any]:
    return {"queries": queries, "manifest": manifest, "dry_run": dry_run}


def cutting(
    shots: Annotated[
        str | None, about_features("The number of shots in each video, or auto to let KTS choose.")
    ] = None,
    shot_seconds: Annotated[
        float | None, about_features("A shot's mean length; by default 5, and less in a short video.")
    ] = None,
) -> dict[str, Any]:
    return {"shots": int(shots) if shots and shots.isdecimal() else shots, "shot_seconds": shot_seconds}


@with_options(cutting)
def decoding(
    weights: Annotated[Path | None, about_features("A file with GoogLeNet's weights; saves the download.")] = None,
    allow_truncated: Annotated[
        bool, about_features("Keep the part of a truncated file that decodes.", "--allow-truncated")
    ] = False,
    batch_size: Annotated[int | None, _running("Frames in a batch; by default 4 on a CPU, 32 on a GPU.")] = None,
    device: Annotated[str | None, _running("cpu, cuda or mps; by default the best present.")] = None,
    **options: Any,
) -> dict[str, Any]:
    """The options of an extraction that a checkpoint leaves open. `summarize` has them too."""
    return options | {
        "weights": weights,
        "allow_truncated": allow_truncated,
        "batch_size": batch_size,
        "device": device,
    }


@with_options(decoding)
def extraction(
    extractor: Annotated[
        str, about_features("googlenet, a Hugging Face image model's name or folder, or your FILE.py:CLASS.")
    ] = "googlenet",
    features: Annotated[str | None, about_features("What to call the feature set; by default after the model.")] = None,
    fps: Annotated[float | None, about_features("Steps per second, by timestamp; by default 2.")] = None,
    every: Annotated[int | None, about_features("Make every N-th frame a step, in place of --fps.")] = None,
    workers: Annotated[int | None, _running("Local processes; by default half the cores, up to 4.")] = None,
    scheduler: Annotated[str | None, _running("Extract on a cluster: its Dask scheduler's address.")] = None,
    **options: Any,
) -> Any:
    from vsumbench.builders.extractors import Extraction
    from vsumbench.core.parallel import usable_cores

    if workers is None:
        workers = min(max(1, usable_cores() // 2), MOST_DEFAULT_WORKERS)
    return Extraction(
        extractor, features=features, fps=fps, every=every, workers=workers, scheduler=scheduler, **options
    )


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
