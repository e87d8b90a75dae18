"""The field's scoring protocols, by name."""

import re
from dataclasses import fields, replace
from functools import cache
from typing import Any

from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.protocol import Protocol
from vsumbench.core.spec import Citation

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
        Protocol(
            "mrhisum",
            shot_values="inclusive",
            summaries="binary_summary",
            measures=("f", "f-recomputed", "rank", "map"),
            headline=("f1", "f1_recomputed", "map50", "map15", "kendall", "spearman"),
            ranked_by="f1",
            description="a shot's mean takes in the next second; F against the stored summary and a recomputed one",
        ),
        Protocol(
            "triplesumm",
            selection="none",
            measures=("rank", "map"),
            map_rule="padded-ceiling",
            headline=("kendall", "spearman", "map50", "map15"),
            description="no F; mAP pads the last clip with zeros, and rounds the number of positive clips up",
        ),
        Protocol(
            "videoxum",
            selection="threshold",
            annotators="mean",
            measures=("f", "rank"),
            headline=("f1", "f1_max", "kendall", "spearman"),
            ranked_by="f1",
            description="no shots: every frame that scores as much as the first one past 15%",
        ),
        Protocol(
            "qfvs",
            budget=0.02,
            selection="top-frames",
            summaries="binary_summary",
            measures=("f-tags",),
            average="groups",
            headline=("f1", "precision", "recall"),
            ranked_by="f1",
            description="the top 2% of shots, matched with the oracle's by their tags; the mean over videos",
        ),
        Protocol(
            "qvhighlights",
            selection="none",
            measures=("saliency",),
            lengths="cut-or-pad",
            headline=("map_very_good", "hit1_very_good"),
            ranked_by="map_very_good",
            description="mAP and Hit@1 of each query's clips, at three levels of rating",
        ),
        Protocol(
            "youtube-highlights",
            selection="none",
            measures=("ranking",),
            average="categories",
            headline=("map",),
            ranked_by="map",
            description="average precision over all of a video's clips; the mean over categories",
        ),
        Protocol(
            "highlights",
            selection="none",
            clip_seconds=2,
            measures=("top5",),
            average="categories",
            lengths="clips",
            headline=("top5_map",),
            ranked_by="top5_map",
            description="average precision of the five best 2-second clips; the mean over categories",
        ),
    )
}
ALIASES = {"vasnet": "sspvs", "dsnet": "sspvs", "llmvs": "csta", "summdiff": "csta"}

_RANK_CORRELATION = Citation(
    "inproceedings",
    "otani2019rethinking",
    {
        "author": "Mayu Otani and Yuta Nakashima and Esa Rahtu and Janne Heikkila",
        "title": "Rethinking the evaluation of video summaries",
        "booktitle": "Proceedings of the IEEE/CVF Conference on Computer Vision and Pattern Recognition",
        "pages": "7596--7604",
        "year": "2019",
    },
)
# A name stands for the paper of that method or dataset. The F-score of a knapsack's summary is from vsLSTM's paper.
CITATIONS: dict[str, tuple[Citation | str, ...]] = {
    "standard": ("vslstm", _RANK_CORRELATION),
    **{name: (name, "vslstm", _RANK_CORRELATION) for name in ("sspvs", "ca-sum", "csta")},
    **{name: (name,) for name in ("fpvsum", "mrhisum", "videoxum", "qfvs", "qvhighlights", "youtube-highlights")},
    "triplesumm": ("mosu",),
}


def get_protocol(protocol: Protocol | str | None, info: DatasetInfo | None = None) -> Protocol:
    """Look up a scoring protocol.

    Args:
        protocol: A name such as `"standard"` or `"csta"`, or the protocol part of a signature, such as
            `"csta.v1,budget=0.1"`. A `Protocol` is returned as it is. None gives the default.
        info: A dataset's `info`. With it, the default is that dataset's protocol, and without it `"standard"`.

    Returns:
        The protocol. Use `dataclasses.replace` to change a setting.

    Raises:
        InputError: There is no such protocol. The message lists the names.

    Example:
        ```python
        from dataclasses import replace

        shorter = replace(vb.get_protocol("csta"), budget=0.1)
        demo = vb.load("demo")
        print(vb.evaluate({video.id: video.gtscore for video in demo}, demo, protocol=shorter).signature)
        ```
    """
    if isinstance(protocol, Protocol):
        return protocol
    if label := re.fullmatch(r"([^,]+)\.v(\d{1,6})((?:,\w+=[^,=]+)*)", protocol or ""):
        return _from_label(label[1], int(label[2]), dict(part.split("=") for part in label[3].split(",")[1:]))
    name = (protocol or (info.protocol if info else "standard")).casefold()
    if ALIASES.get(name, name) not in PROTOCOLS:
        raise unknown_name("protocol", name, [*PROTOCOLS, *ALIASES])
    return PROTOCOLS[ALIASES.get(name, name)]


def _from_label(name: str, version: int, changes: dict[str, str]) -> Protocol:
    def value(setting: str, text: str) -> Any:
        if setting == "measures":
            return text.split("+")
        if text.isdecimal():
            return int(text)
        return float(text) if text[0].isdecimal() else text

    original = PROTOCOLS.get(name) or Protocol(name)
    try:
        return replace(
            original, version=version, **{setting: value(setting, text) for setting, text in changes.items()}
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The protocol {name} cannot have {changes}: {error}") from None


def protocols_for(info: DatasetInfo) -> list[Protocol]:
    """The variants of the dataset's own protocol: those that select in the same way and compute the same measures."""
    own = get_protocol(None, info)
    return [each for each in PROTOCOLS.values() if (each.selection, each.measures) == (own.selection, own.measures)]


@cache
def protocol_label(protocol: Protocol) -> str:
    """`standard.v1`, followed by whatever was changed, so that a changed protocol cannot pass for the original."""
    original = PROTOCOLS.get(protocol.name, PROTOCOLS["standard"])
    settings = {f.name: getattr(protocol, f.name) for f in fields(protocol) if f.compare}
    changed = [
        f",{setting}={'+'.join(value) if isinstance(value, tuple) else value}"
        for setting, value in settings.items()
        if setting not in ("name", "version") and value != getattr(original, setting)
    ]
    return f"{protocol.name}.v{protocol.version}{''.join(changed)}"
