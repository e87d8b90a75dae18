"""Table 1 of the SSPVS paper, for any dataset."""

from statistics import fmean

from vsumbench.core.dataset import Dataset

PAPER = {
    "videos": 1069,
    "categories": 23,
    "queries": 198,
    "mean title length (words)": 9.6,
    "mean description length (words)": 111.6,
    "min duration (s)": 300,
    "max duration (s)": 1198,
    "mean duration (s)": 640.1,
}


def statistics(dataset: Dataset, ids: list[str]) -> dict[str, float]:
    """The rows of PAPER for these videos. Words are counted before cleaning."""
    entries = [dataset.catalog.entries[id] for id in ids]
    seconds = [entry["n_frames"] / entry["fps"] for entry in entries]
    distinct = [len({entry.get(field) for entry in entries} - {None, ""}) for field in ("category", "query")]
    words = [fmean(len(entry.get(field, "").split()) for entry in entries) for field in ("title", "description")]
    values = [len(entries), *distinct, *words, round(min(seconds)), round(max(seconds)), fmean(seconds)]
    return dict(zip(PAPER, values, strict=True))
