"""The ablation tables of the two papers. Each row is an ordinary run in a folder of its own."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.experiment import RunOutcome, run
from vsumbench.baselines.runs.options import TrainingOptions
from vsumbench.baselines.runs.pretraining import pretrain
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.split import Split
from vsumbench.scoring.request import check_options
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class AblationRow:
    """One row of an ablation table.

    Attributes:
        labels: What the row varies, by column.
        run: Its run.
    """

    labels: dict[str, str]
    run: RunOutcome


def ablate(
    model: str,
    dataset: Dataset | str,
    output: PathLike,
    *,
    split: Split | PathLike | None = None,
    seed: int = 0,
    **options: Unpack[TrainingOptions],
) -> list[AblationRow]:
    """Run every row of a paper's ablation table.

    Args:
        model: `sspvs` for Table 5 of its paper, or `ddpm` for Table 4 of its paper.
        dataset: A dataset or its name.
        output: The folder to write. Each row is an ordinary run in a folder inside it.
        split: A split, its name or its file. By default, the dataset's own.
        seed: The random seed.
        **options: `features`, `preset`, `settings` for every row, `replace` and where to train, as for `run`.

    Returns:
        The table's rows.

    Example:
        ```python
        # Needs several minutes
        for row in vb.ablate("ddpm", "demo", "runs/ablation", preset="small"):
            print(row.labels, row.run.metrics["kendall"])
        ```
    """
    if model not in _TABLES:
        raise unknown_name("ablation", model, _TABLES)
    table, varied = _TABLES[model]
    check_options(options, TrainingOptions, "ablate")
    settings, preset = dict(options.pop("settings", None) or {}), options.get("preset") or "paper"
    configure_model(model, preset, settings)  # a misspelt setting should not wait for the first long training
    if fixed := sorted(set(varied) & set(settings)):
        raise InputError(f"The ablation of {model} varies {listed(fixed)} itself. Leave that setting out.")
    dataset = as_dataset(dataset)
    shared = {"dataset": dataset, "split": load_split(split or dataset.info.split, dataset), "preset": preset}
    return list(table(Path(output), settings, {**options, **shared, "seed": seed}))


def _sspvs(output: Path, settings: Settings, options: dict[str, Any]) -> Iterator[AblationRow]:
    """Unless `pretrained` names an encoder, each fold pretrains one on its own training videos."""
    encoder = settings.get("pretrained")
    if not encoder:
        same_bert = {"bert": settings["bert"]} if "bert" in settings else {}
        encoder = pretrain(output=output / "pretraining", settings=same_bert, **options).folder
    # Every row gets the inputs that pretraining has, so that only the table's columns differ between rows.
    settings = {"inputs": "unit", **settings}
    for stages in (1, 2, 3):
        for variant, pretrained, text in (("", "", ""), ("-pretrained", "yes", ""), ("-pretrained-text", "yes", "yes")):
            name, model = f"{stages}-stage{variant}", "sspvs-text" if text else "sspvs"
            own = {**settings, "stages": stages, "pretrained": encoder if pretrained else ""}
            done = run(model, output=output / name, settings=own, name=f"sspvs-{name}", **options)
            yield AblationRow({"stages": str(stages), "pretrain": pretrained, "text": text}, done)


def _ddpm(output: Path, settings: Settings, options: dict[str, Any]) -> Iterator[AblationRow]:
    start_preset = configure_model("ddpm", options["preset"], settings).settings.model_dump()["start_preset"]
    start = run("dr-dsn", output=output / "without-ddpm", **options | {"preset": start_preset})
    yield AblationRow({"method": "w/o DDPM"}, start)
    every_step = {name: value for name, value in settings.items() if name != "steps"} | {"start": "noise"}
    alone = run("ddpm", output=output / "without-unsup", settings=every_step, name="ddpm-without-unsup", **options)
    yield AblationRow({"method": "w/o unsup"}, alone)
    [folder] = start.folders.values()
    yield AblationRow(
        {"method": "full"}, run("ddpm", output=output / "full", settings={**settings, "start": folder}, **options)
    )


_TABLES: dict[str, tuple[Callable[[Path, Settings, dict[str, Any]], Iterator[AblationRow]], tuple[str, ...]]] = {
    "sspvs": (_sspvs, ("stages",)),
    "ddpm": (_ddpm, ("start",)),
}
