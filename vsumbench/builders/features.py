"""`build features`: features for a dataset that exists, from a folder of its videos or from YouTube."""

import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np

from vsumbench.builders.downloads import Downloads, youtube_ids
from vsumbench.builders.extractors import FORMAT, make_recipe
from vsumbench.builders.files import LocalFiles, match_files
from vsumbench.builders.journal import BuildReport, Journal
from vsumbench.builders.pipeline import Source, extract_all
from vsumbench.builders.settings import Extraction, Known, Sampling
from vsumbench.builders.storing import checked_features_name, store_added
from vsumbench.builders.youtube import YouTube
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import PathLike
from vsumbench.store.library import open_dataset
from vsumbench.store.writer import check_stored

log = logging.getLogger("vsumbench")


def build_features(
    dataset: str,
    folder: PathLike | None = None,
    *,
    videos: Collection[str] | None = None,
    extraction: Extraction | None = None,
    youtube: YouTube | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """A row for each of the dataset's steps, unless the extraction samples otherwise. Frame counts must agree."""
    target, settings = open_dataset(dataset), extraction or Extraction()
    check_stored(target.name)
    journal = Journal(target.name)
    wanted = set(target.ids if videos is None else map(target.catalog.resolve, videos))
    if folder is None:
        addresses = {id: address for id, address in youtube_ids(target).items() if id in wanted}
        source: Source = Downloads(journal, addresses, youtube or YouTube())
    else:
        source = LocalFiles(
            {id: path for id, path in match_files(Path(folder), target.catalog).items() if id in wanted}
        )
    if not source.ids:
        raise InputError(f"None of the chosen videos of {target.name} was found.")
    known = {}
    for video in (target[id] for id in source.ids):
        if video.n_frames == video.n_steps > 0 and video.shots is None:
            raise InputError(
                f"{target.name} records only steps, so the frames of its videos cannot be matched to them. "
                "Build a dataset of your own from the videos, under another --name."
            )
        known[video.id] = Known(
            video.n_frames, video.picks if video.n_frames and not settings.chosen_sampling else None
        )

    recipe = make_recipe(settings, _usual_sampling(target))
    features = checked_features_name(target.name, settings, recipe, replace)
    with journal.held():
        extracted = extract_all(journal, source, settings, recipe, known, retry)
        store_added(target.name, extracted, features, replace)
        if lacking := [id for id in target.ids if id not in extracted]:
            log.warning("The features %r lack %s: %s.", features, counted(len(lacking), "video"), listed(lacking, 5))
        return journal.report(features)


def _usual_sampling(dataset: Dataset) -> Sampling | None:
    """How the dataset's own steps were chosen."""
    for features in map(dataset.features, dataset.feature_names):
        if features.recipe.get("format") == FORMAT and features.time_base.unit == "step":
            return dict(features.recipe["sampling"])
    if dataset.name == "ytvt":
        return None
    gaps = {gap for video in dataset for gap in np.unique(np.diff(video.picks)).tolist()}
    return {"every": gaps.pop()} if len(gaps) == 1 else None
