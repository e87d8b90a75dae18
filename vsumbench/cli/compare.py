"""`vsumbench compare`"""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vsumbench.cli.options import (
    AsJson,
    DatasetName,
    FramesPerRow,
    PredictionsKind,
    Rescale,
    SecondsPerRow,
    SelectBy,
    SplitName,
    with_names,
)
from vsumbench.cli.printing import print_table, printable, warn
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import json_text, write_text

if TYPE_CHECKING:
    from vsumbench.scoring.comparison import Comparison

SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json"}


def compare(
    paths: Annotated[list[Path], typer.Argument(help="A file or folder for each method. A folder of seeds is one.")],
    dataset: DatasetName,
    split: SplitName = None,
    name: Annotated[list[str] | None, typer.Option(help="A name for each path, in order.")] = None,
    baseline: Annotated[str | None, typer.Option(help="Test only against this method, or random or human.")] = None,
    protocol: Annotated[str | None, typer.Option(help="standard, sspvs, ca-sum, csta or fpvsum.")] = None,
    metrics: Annotated[str | None, typer.Option(help="f1,kendall,spearman by default.")] = None,
    epoch: Annotated[str | None, typer.Option(help="For folders of epochs: a number, last or validation.")] = None,
    select_by: SelectBy = None,
    rescale: Rescale = None,
    kind: PredictionsKind = None,
    seconds_per_row: SecondsPerRow = None,
    frames_per_row: FramesPerRow = None,
    alpha: Annotated[float, typer.Option(help="The tests' level; intervals cover 1 - alpha.")] = 0.05,
    resamples: Annotated[int, typer.Option(help="For the bootstrap and the permutations.")] = 9999,
    seed: Annotated[int, typer.Option(help="Of the resampling.")] = 0,
    intervals: Annotated[bool, typer.Option(help="Show each mean's interval.")] = True,
    digits: Annotated[int, typer.Option(min=1, max=8, help="Decimals in a table.")] = 3,
    format: Annotated[str | None, typer.Option(help="terminal, markdown, latex, csv or json.")] = None,
    as_json: AsJson = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write a .md, .tex, .csv or .json.")] = None,
) -> None:
    """Compare methods on the same videos: intervals, paired tests, and a table for a paper."""
    from vsumbench.core.time_base import declared_time_base
    from vsumbench.scoring.compare import compare as run

    if as_json and format not in (None, "json"):
        raise InputError("Give --json or --format, not both.")
    format = "json" if as_json else format or (SUFFIXES.get(output.suffix.casefold()) if output else "terminal")
    if format is None or (output and format == "terminal"):
        raise InputError(f"{output} should end in {', '.join(SUFFIXES)}; or say which it is with --format.")
    if format not in ("terminal", *SUFFIXES.values()):
        raise unknown_name("format", format, ("terminal", *SUFFIXES.values()))
    if output and any(output.resolve() == path.resolve() for path in paths):
        raise InputError(f"{output} holds predictions. Write the table to another file.")
    methods = with_names(paths, name)
    comparison = run(
        methods,
        dataset,
        split=split,
        protocol=protocol,
        metrics=metrics,
        baseline=baseline,
        alpha=alpha,
        resamples=resamples,
        seed=seed,
        epoch=epoch,
        select_by=select_by,
        rescale=rescale,
        time_base=declared_time_base(seconds_per_row, frames_per_row),
        kind=kind,  # type: ignore[arg-type]
    )
    if format == "terminal":
        print_comparison(comparison, intervals, digits)
    else:
        text = {
            "markdown": lambda: comparison.to_markdown(intervals, digits),
            "latex": lambda: comparison.to_latex(intervals, digits),
            "csv": comparison.to_csv,
            "json": lambda: json_text(comparison.to_dict()),
        }[format]()
        if output:
            write_text(output, text)
        sys.stdout.write(f"Wrote {output}\n" if output else text)
    for note in comparison.notes:
        warn(f"Note: {note}")


def print_comparison(comparison: "Comparison", intervals: bool = True, digits: int = 3) -> None:
    from vsumbench.scoring.comparison_tables import LEGEND, PLAIN, means_table, pairs_table

    header, methods, references = means_table(comparison, PLAIN, intervals, digits)
    print_table(header, methods, references, left=len(header))
    print()
    header, sections = pairs_table(comparison, PLAIN, digits)
    print_table(header, *sections, left=2)
    print(f"\n{printable(textwrap.fill(f'{comparison.sentence} {LEGEND}', 100))}\nSignature: {comparison.signature}")


def register(app: typer.Typer) -> None:
    app.command()(compare)
