"""`vsumbench ablate`"""

from typing import Annotated

import typer

from vsumbench.cli import run
from vsumbench.cli.display import Display, warn
from vsumbench.cli.options import DatasetName, FeaturesName, SplitName, with_options


@with_options(display=Display)
def ablate(
    display: Display,
    model: Annotated[str, typer.Argument(help="sspvs (its paper's Table 5) or ddpm (its Table 4).")],
    dataset: DatasetName,
    output: run.Output,
    split: SplitName = None,
    features: FeaturesName = None,
    preset: run.Preset = "paper",
    overrides: run.Overrides = None,
    seed: run.Seed = 0,
    workers: run.Workers = None,
    scheduler: run.Scheduler = None,
    device: run.Device = "auto",
    threads: run.Threads = 1,
    save_every: run.SaveEvery = 30,
    replace: run.Discard = False,
) -> None:
    """Run every row of a paper's ablation table, and print the table."""
    from vsumbench.baselines import ablations
    from vsumbench.baselines.settings import parse_overrides
    from vsumbench.report.table import Listing, Table

    where = {"workers": workers, "scheduler": scheduler, "device": device, "threads": threads, "save_every": save_every}
    options = {"features": features, "seed": seed, "replace": replace, **where}
    settings = parse_overrides(overrides)
    rows = ablations.ablate(model, dataset, output, split=split, preset=preset, settings=settings, **options)
    first = rows[0].run.result
    signature = str(first.signature)
    metrics = [metric for metric in first.definitions if metric.name in ("f1", "kendall", "spearman")]
    columns = {label: label for label in rows[0].labels} | {metric.name: metric.label for metric in metrics}
    shown = [{**row.labels, **row.run.result.cells(row.run.metrics)} for row in rows]
    document = {"format": "vsumbench-ablation", "version": 1, "signature": signature}
    figures = [{**row.labels, "metrics": row.run.metrics} for row in rows]
    display.show(
        Listing(
            [Table(columns, [shown], caption=first.qualifiers[:1], signature=signature, digits=4)],
            document | {"rows": figures},
        )
    )
    warn(f"The runs are in {output}. `vsumbench compare` on their folders tells which differences are more than noise.")


def register(app: typer.Typer) -> None:
    app.command()(ablate)
