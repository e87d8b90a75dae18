"""Notes for a score that is not of the test videos that a benchmark's authors chose."""

from collections import Counter
from collections.abc import Sequence

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import option
from vsumbench.core.spec import dataset_spec
from vsumbench.core.split import PARTS


def partial_release(dataset: str, labelled: int, split: str | None, scored: int) -> list[str]:
    """The authors' split is made from the store's items, so it keeps its name even if most of them are missing."""
    spec = dataset_spec(dataset)
    whole = spec.test_items.get(split or "", 0)
    if scored >= whole or labelled >= spec.items:
        return []
    return [
        f"Only part of the release was imported, and {scored:,} of the {whole:,} test items of the split {split} were "
        "scored. This is not comparable with published scores."
    ]


def without_official_split(dataset: Dataset, ids: Sequence[str], trained_on: Sequence[str]) -> list[str]:
    """Says which of the authors' parts the videos are from, if they were scored without a split."""
    if not (splits := dataset_spec(dataset.name).splits) or not dataset.video(ids[0]).subset:
        return []
    counts = Counter(dataset.video(id).subset for id in ids)
    parts = ", ".join(f"{counts[part]:,} {part}" for part in PARTS if counts[part])
    found = f"No split was given, so every prediction was scored. By the authors' parts, they are {parts}."
    choices = " or ".join(option("split", name) for name in splits)
    if set(trained_on) <= {dataset.name}:
        return [f"{found} For a score that compares with published ones, give {choices}."]
    # The authors' split refuses a model of another dataset.
    return [f"{found} To test on the authors' test videos, give `predict` {choices}." if len(counts) > 1 else found]
