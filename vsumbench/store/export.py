"""`data export`"""

from pathlib import Path

from vsumbench.core.array_files import is_h5
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import PathLike, clear_partials
from vsumbench.core.home import taking_turns
from vsumbench.core.split import Split
from vsumbench.formats.split_files import write_split
from vsumbench.sources.community import read_header
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import select


def export(
    name: Dataset | str,
    out: PathLike,
    *,
    split: Split | PathLike | None = None,
    features: str | None = None,
    format: str | None = None,
    replace: bool = False,
) -> list[Path]:
    """Write a Parquet folder ("hf") or a community-layout file ("h5"), and return what was written.

    An earlier export is overwritten; anything else only with `replace`. An h5 holds the one dataset, and its
    split goes beside it in the JSON format of VASNet and PGL-SUM.
    """
    target, out = as_dataset(name), Path(out)
    format = format or ("h5" if out.suffix in (".h5", ".hdf5") else "hf")
    if format not in ("hf", "h5"):
        raise unknown_name("export format", format, ("hf", "h5"))
    found = None if split is None else load_split(split, target)
    if format == "hf":
        from vsumbench.store.export_parquet import export_parquet

        export_parquet(select(target, found.datasets if found else (), features), found, out, replace)
        return [out]

    from vsumbench.store.export_h5 import export_h5

    beside = out.with_name(f"{out.stem}_splits.json")
    ours = out.is_file() and is_h5(out) and bool(read_header(out))
    for path in [out, *[beside] * bool(found)]:
        if path.is_file() and not ours and not replace:
            raise InputError(f"{path} exists and is not an earlier export. Give another name, or --replace.")
    selection = select(target, (), features)
    with taking_turns(out):
        clear_partials(out)
        export_h5(selection, out)
        if found is None:
            return [out]
        clear_partials(beside)
        write_split(found, beside, "vasnet")
    return [out, beside]
