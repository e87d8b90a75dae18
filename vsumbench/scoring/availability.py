"""Which metrics can be computed, fetching only the data that they need."""

from collections.abc import Iterable, Sequence

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, VsumbenchError, listed, unknown_name
from vsumbench.core.protocol import Protocol
from vsumbench.scoring.measures import MEASURES, Measure

ALIASES = {"f": "f1", "tau": "kendall", "rho": "spearman", "map@50": "map50", "map@15": "map15"}


def check_scorable(dataset: Dataset) -> Dataset:
    if dataset.info.training_only:
        raise InputError(f"{dataset.name} is for training only: it has no annotations to score against.")
    return dataset


def wanted_metrics(metrics: Iterable[str] | None) -> list[str]:
    """Empty for all. A string may hold several names with commas between."""
    known = [metric for measure in MEASURES for metric in measure.metrics]
    given = metrics.split(",") if isinstance(metrics, str) else metrics or ()
    names = [ALIASES.get(name, name) for name in (name.strip().casefold() for name in given)]
    for name in names:
        if name not in known:
            raise unknown_name("metric", name, known)
    return [metric for metric in known if metric in names]


def usable_measures(
    dataset: Dataset,
    ids: Sequence[str],
    protocol: Protocol,
    wanted: Sequence[str],
    summaries: bool,
    notes: list[str],
) -> list[type[Measure]]:
    """Why a measure is left out goes into `notes`, or is raised if it was asked for or none is left."""
    usable = []
    reasons: dict[str, tuple[VsumbenchError, list[str]]] = {}
    for measure in MEASURES:
        if wanted and not set(wanted) & set(measure.metrics):
            continue
        try:
            if summaries and not measure.judges_summary(dataset.info, protocol):
                raise InputError("a binary summary ranks nothing. If its 0s and 1s are scores, say --kind scores.")
            for field in measure.needs(dataset.info, protocol):
                _require(dataset, ids, field)
            usable.append(measure)
        except (InputError, MissingDataError) as error:
            reasons.setdefault(str(error), (error, []))[1].append(measure.title)
    messages = [f"No {', '.join(titles)}: {reason}" for reason, (_, titles) in reasons.items()]
    if reasons and (wanted or not usable):
        raise type(next(iter(reasons.values()))[0])("\n".join(messages))
    notes += messages
    return usable


def _require(dataset: Dataset, ids: Sequence[str], field: str) -> None:
    if dataset.backing.holds(field):
        return

    def lacking() -> list[str]:
        return [id for id in ids if getattr(dataset.backing.video(id), field) is None]

    if lacking():
        dataset.require(field)
        if missing := lacking():
            raise MissingDataError(f"{dataset.name} has no {field} for {listed(missing, 3)}.")
