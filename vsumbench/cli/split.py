"""`vsumbench split`"""

from pathlib import Path
from typing import Annotated

import typer

from vsumbench.cli.options import AsJson, DatasetName
from vsumbench.cli.printing import print_json, print_table, printable
from vsumbench.core.errors import counted, listed

commands = typer.Typer(help="Make, list, audit and export splits.", no_args_is_help=True)
Named = Annotated[str, typer.Argument(help="A split's name, or a file.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Format = Annotated[str, typer.Option("--format", help="vsumbench, vasnet, pgl-sum, sspvs, dsnet or csta.")]


@commands.command()
def make(
    kind: Annotated[str, typer.Argument(help="canonical, augmented, transfer, fpvsum or classification.")],
    dataset: DatasetName,
    output: Output,
    seed: Annotated[int, typer.Option(help="Seed 0 gives the frozen splits.")] = 0,
    folds: Annotated[int, typer.Option(help="For canonical and augmented.")] = 5,
    random: Annotated[bool, typer.Option("--random", help="Independent 80/20 draws, not a partition.")] = False,
    validation: Annotated[float, typer.Option(help="The share of training videos that validate; 0 for none.")] = 0.2,
    without: Annotated[list[str] | None, typer.Option(help="Training datasets to leave out: ovp,youtube.")] = None,
    format: Format = "vsumbench",
) -> None:
    """Generate a split. A seed gives the same bytes on any machine, and nothing is downloaded."""
    from vsumbench.formats.split_files import write_split
    from vsumbench.store.named_splits import make_split

    left_out = [name.strip() for names in without or () for name in names.split(",")]
    split = make_split(kind, dataset, seed, folds=folds, random=random, validation=validation, without=left_out)
    write_split(split, output, format)
    print(f"Wrote {output}: {split.name}#{split.digest}, {counted(len(split.folds), 'fold')}.")


@commands.command("list")
def list_splits(dataset: DatasetName) -> None:
    """Show the splits that a dataset knows by name."""
    from vsumbench.store.downloads import manifest
    from vsumbench.store.library import open_dataset
    from vsumbench.store.named_splits import split_names

    target = open_dataset(dataset)
    published = manifest(target.name, "splits")

    def origin(name: str) -> str:
        if name not in published:
            return "ours, seed 0"
        return "published, " + ("stored" if published[name].files[0].path.is_file() else "downloads when needed")

    print_table(["split", "origin"], [[name, origin(name)] for name in split_names(target)], left=2)


@commands.command()
def audit(split: Named, dataset: DatasetName, as_json: AsJson = False) -> None:
    """Report leaks, repeated and never-tested videos, and unknown keys. Exits with 1 if the split is unfit."""
    from vsumbench.store.named_splits import audit_split

    found = audit_split(split, dataset)
    if as_json:
        print_json(found.to_dict())
    else:
        print(printable(f"{found.dataset}, split {found.split}#{found.digest}\n"))
        rows = [
            [str(index), *map(str, (size["train"] + size["validation"], size["validation"], size["test"]))]
            for index, size in enumerate(found.sizes)
        ]
        print_table(["fold", "training", "of which validation", "test"], rows)
        findings = {
            "Tested in several folds": [f"{key} ({count}x)" for key, count in found.repeated.items()],
            "Never tested": found.never_tested,
            "Leaks": [f"{key} (fold {i})" for i, keys in found.leaks.items() for key in keys],
            "In both train and validation": [
                f"{k} (fold {i})" for i, keys in found.validation_leaks.items() for k in keys
            ],
            "Unknown keys": found.unknown,
        }
        print(f"\nDistinct test videos: {found.distinct_test_videos} of {found.dataset_videos}")
        for title, items in findings.items():
            print(printable(f"{title}: {f'{len(items)}: {listed(items, 5)}' if items else 'none'}"))
        print(printable(f"Unfit for scoring: {'; '.join(found.faults)}." if found.faults else "Fit for scoring."))
    if found.faults:
        raise typer.Exit(1)


@commands.command()
def export(split: Named, dataset: DatasetName, output: Output, format: Format = "vsumbench") -> None:
    """Write a split in the format that a paper's training code reads."""
    from vsumbench.formats.split_files import write_split
    from vsumbench.store.named_splits import load_split

    write_split(load_split(split, dataset), output, format)
    print(f"Wrote {output}")


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="split")
