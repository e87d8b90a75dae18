"""The field's scoring protocols, by name."""

from dataclasses import asdict
from functools import cache

from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.errors import unknown_name
from vsumbench.core.protocol import Protocol

PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("standard", description="knapsack on float64 shot means; correlations over all frames"),
        Protocol("sspvs", shot_values="thousandths", description="shot means truncated to thousandths"),
        Protocol("ca-sum", rating_stride=15, description="TVSum's correlations use every 15th frame"),
        Protocol(
            "csta",
            rating_stride=15,
            correlate="summary",
            description="as ca-sum; on SumMe the binary summary is what is correlated",
        ),
        Protocol(
            "fpvsum",
            selection="top-frames",
            summaries="binary_summary",
            description="no shots: the top 15% of frames against the consensus summary",
        ),
    )
}
ALIASES = {"vasnet": "sspvs", "dsnet": "sspvs", "llmvs": "csta", "summdiff": "csta"}


def get_protocol(protocol: Protocol | str | None, info: DatasetInfo | None = None) -> Protocol:
    """A protocol by name. None gives the dataset's own."""
    if isinstance(protocol, Protocol):
        return protocol
    name = (protocol or (info.protocol if info else "standard")).casefold()
    if ALIASES.get(name, name) not in PROTOCOLS:
        raise unknown_name("protocol", name, [*PROTOCOLS, *ALIASES])
    return PROTOCOLS[ALIASES.get(name, name)]


def protocols_for(info: DatasetInfo) -> list[Protocol]:
    """Those that apply: a dataset has either shots or a consensus summary."""
    selection = get_protocol(None, info).selection
    return [protocol for protocol in PROTOCOLS.values() if protocol.selection == selection]


@cache
def protocol_label(protocol: Protocol) -> str:
    """`standard.v1`, followed by whatever was changed, so that a changed protocol cannot pass for the original."""
    original = asdict(PROTOCOLS.get(protocol.name, PROTOCOLS["standard"]))
    changed = [
        f",{setting}={value}"
        for setting, value in asdict(protocol).items()
        if setting not in ("name", "version", "description") and value != original[setting]
    ]
    return f"{protocol.name}.v{protocol.version}{''.join(changed)}"
