"""The built-in measures and metrics, by name, and which of them a protocol computes."""

from collections.abc import Iterable, Sequence

from vsumbench.core.errors import InputError, listed, option, unknown_name
from vsumbench.core.protocol import Protocol
from vsumbench.scoring.highlight_measures import Saliency, TopFive, WholeRanking
from vsumbench.scoring.metric import Measure, Metric, own_measure
from vsumbench.scoring.protocols import PROTOCOLS
from vsumbench.scoring.summary_measures import Correlation, FScore, Highlights, RecomputedFScore, SemanticFScore

MetricNames = Iterable[str | Metric] | str | Metric | None

MEASURES: tuple[type[Measure], ...] = (
    FScore,
    RecomputedFScore,
    SemanticFScore,
    Correlation,
    Highlights,
    TopFive,
    WholeRanking,
    Saliency,
)
METRICS = {metric.name: metric for measure in MEASURES for metric in measure.metrics}


def find_metric(name: str, among: Iterable[Metric] = (), what: str = "metric") -> Metric:
    """Find a metric by its name or an alias, among the given metrics or else the built-in ones."""
    known, spelling = list(among) or list(METRICS.values()), name.strip().casefold()
    found = next((metric for metric in known if spelling in (metric.name, *metric.aliases)), None)
    if found is None:
        raise unknown_name(what, spelling, (metric.name for metric in known))
    return found


def wanted_metrics(metrics: MetricNames) -> tuple[Metric, ...]:
    """The built-in metrics in their usual order, then the user's. A string may hold several names, with commas."""
    if isinstance(metrics, str):
        metrics = metrics.split(",")
    elif isinstance(metrics, Metric):
        metrics = [metrics]
    chosen: dict[str, Metric] = {}
    for each in metrics or ():
        if not isinstance(each, str | Metric):
            raise InputError(f"A metric is a name or a vb.Metric; found {each!r}.")
        metric = find_metric(each) if isinstance(each, str) else each
        if chosen.setdefault(metric.name, METRICS.get(metric.name, metric)) != metric:
            raise InputError(f"Another metric is already named {metric.name}. Choose another name.")
        if metric.function is None and metric.name not in METRICS:
            raise InputError(f"The metric {metric.name} needs a function.")
    return tuple(chosen[name] for name in METRICS | chosen if name in chosen)


def measures_of(protocol: Protocol, metrics: Sequence[Metric] = ()) -> list[type[Measure]]:
    """The measures that compute these metrics under the protocol. Without metrics, all of the protocol's measures."""
    known = [measure.name for measure in MEASURES]
    if unknown := [name for name in protocol.measures if name not in known]:
        raise unknown_name("measure", unknown[0], known)
    own = [measure for measure in MEASURES if measure.name in protocol.measures]
    computed = [metric for measure in own for metric in measure.metrics]
    if len({metric.name for metric in computed}) < len(computed):
        raise InputError(f"The measures {listed(protocol.measures)} give two metrics one name. Leave one out.")
    if protocol.selection == "none":
        selecting = [m.name for m in (*computed, *metrics) if m.judges == "summary" and (m in computed or m.function)]
        if selecting:
            raise InputError(f"{selecting[0]} judges a summary, and the protocol {protocol.name} selects none.")
    for metric in metrics:
        if metric.name in METRICS and metric not in computed:
            computing = {measure.name for measure in MEASURES if metric in measure.metrics}
            others = [name for name, other in PROTOCOLS.items() if computing.intersection(other.measures)]
            raise InputError(
                f"The protocol {protocol.name} has no {metric.name}. Choose among {listed(m.name for m in computed)}, "
                f"or give {option('protocol')} one that has it: {listed(others)}."
            )
    built_in = [measure for measure in own if not metrics or any(metric in metrics for metric in measure.metrics)]
    return built_in + [own_measure(metric) for metric in metrics if metric.function]


def headline_first(metrics: Iterable[Metric], protocol: Protocol) -> list[Metric]:
    """The protocol's headline metrics in its order, then the rest as they were."""
    places = {name: place for place, name in enumerate(protocol.headline)}
    return sorted(metrics, key=lambda metric: places.get(metric.name, len(places)))
