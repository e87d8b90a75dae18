"""Reading what `classify --json` wrote."""

from dataclasses import dataclass, field
from typing import Any

from vsumbench.classification.result import FORMAT, REFERENCES, VERSION, Answers, Classification, Summaries
from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, check_format, read_json, validated
from vsumbench.core.provenance import FoldTraining, HeldOut, Provenance
from vsumbench.formats.own_predictions import provenance_in_meta
from vsumbench.scoring.saved_results import earlier_training
from vsumbench.scoring.signature import SYNTHETIC, Signature


@dataclass
class _StoredRow:
    name: str
    kind: str
    cells: list[Answers]
    provenance: dict[str, Any] = field(default_factory=dict)
    seeds: list[int | None] = field(default_factory=list)
    training: tuple[FoldTraining, ...] = ()
    held_out: HeldOut | None = None
    meta: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Stored:
    signature: str
    synthetic: bool
    split: str
    features: str
    selection: str
    ratios: list[float]
    classifier: dict[str, Any]
    classes: list[str]
    labels: dict[str, str]
    notes: list[str]
    rows: list[_StoredRow]


def read_classification(path: PathLike) -> Classification:
    """Accuracies, tests and what is known of leaks are derived again."""
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    stored = validated(_Stored, document, path)
    signature, names, rows = Signature(stored.signature), {kind: name for name, kind in REFERENCES.items()}, []
    if stored.synthetic != (SYNTHETIC in signature.marks) or not stored.ratios:
        raise InputError(f"{path} has no ratios, or disagrees with its signature on whether it is synthetic.")
    for row in stored.rows:
        if document["version"] == 1:  # its leak check missed a copy of a dataset under another name
            row.provenance, row.held_out = provenance_in_meta({"method": row.name} | row.meta), "unchecked"
            row.seeds = seeds if isinstance(seeds := row.meta.get("seed"), list) else [seeds]
        record = Provenance.from_dict(row.provenance | {"held_out": row.held_out}, path)
        if document["version"] < VERSION:
            row.training = earlier_training(record, record.split_digest == signature.tested.digest, [None])
        rows.append(Summaries(names.get(row.kind, row.name), row.cells, record, row.seeds, row.training, row.meta))
    if len({row.name for row in rows}) < len(rows):
        raise InputError(f"{path} has a row's name twice. Give each method a name of its own.")
    fields: dict[str, Any] = {name: value for name, value in vars(stored).items() if name != "synthetic"}
    fields |= {"signature": signature, "rows": rows}
    return Classification(**fields)
