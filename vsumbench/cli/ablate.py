"""`vsumbench ablate`"""

from typing import Annotated

import typer

from vsumbench.cli import run
from vsumbench.cli.options import AsJson, DatasetName, FeaturesName, SplitName
from vsumbench.cli.printing import print_json, print_table, warn
from vsumbench.scoring.markup import METRIC_TITLES


def ablate(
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
    as_json: AsJson = False,
) -> None:
    """Run every row of a paper's ablation table, and print the table."""
    from vsumbench.baselines import ablations
    from vsumbench.baselines.settings import parse_overrides

    where = {"workers": workers, "scheduler": scheduler, "device": device, "threads": threads, "save_every": save_every}
    options = {"features": features, "seed": seed, "replace": replace, **where}
    settings = parse_overrides(overrides)
    cells = ablations.ablate(model, dataset, output, split=split, preset=preset, settings=settings, **options)
    first = cells[0].run.result
    if as_json:
        rows = [cell.labels | {"metrics": cell.run.metrics} for cell in cells]
        print_json({"format": "vsumbench-ablation", "version": 1, "signature": first.signature, "rows": rows})
    else:
        metrics = [metric for metric in ("f1", "kendall", "spearman") if metric in first.metrics]
        print_table(
            [*cells[0].labels, *(METRIC_TITLES[metric] for metric in metrics)],
            [[*cell.labels.values(), *(f"{cell.run.metrics[m]:z.4f}" for m in metrics)] for cell in cells],
            left=len(cells[0].labels),
        )
        print(f"\nSignature: {first.signature}")
    warn(f"The runs are in {output}. `vsumbench compare` on their folders tells which differences are more than noise.")


def register(app: typer.Typer) -> None:
    app.command()(ablate)
