"""Ablation tables: of any model's settings, and those of the two papers. Each row is an ordinary run."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.experiment import run, tested_on
from vsumbench.baselines.runs.options import RunOptions, TrainingOptions, seeds_in
from vsumbench.baselines.runs.outcome import RunOutcome
from vsumbench.baselines.runs.pretraining import pretrain
from vsumbench.baselines.settings import setting_name, value_lists
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, listed, option, spelled
from vsumbench.core.files import PathLike
from vsumbench.store.library import as_dataset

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
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    vary: Mapping[str, Iterable[Any]] | None = None,
    **options: Unpack[RunOptions],
) -> list[AblationRow]:
    """Run a model as it is and with one setting changed at a time, or every row of a paper's ablation table.

    Args:
        model: With `vary`, a baseline's name or your own model, as for `run`. Without it, `sspvs` for Table 5 of its
            paper, or `ddpm` for Table 4 of its paper.
        dataset: A dataset or its name.
        output: The folder to write. Each row is an ordinary run in a folder inside it.
        vary: The other values of each setting. Each value makes a row.
        **options: The keywords of `run`, for every row. A paper's table takes one seed, and names its rows itself.

    Returns:
        The table's rows.

    Example:
        ```python
        for row in vb.ablate("ridge", "demo", "runs/ablation", {"penalty": [0.1, 1000]}):
            print(row.labels, row.run.metrics["kendall"])
        ```
    """
    check_options(options, RunOptions, "ablate")
    dataset, settings = as_dataset(dataset), dict(options.pop("settings", None) or {})
    options["seed"] = seeds = seeds_in(options)
    if vary:
        return list(_one_change_each(model, dataset, Path(output), vary, {**options, "settings": settings}))
    if not isinstance(model, str) or model not in _TABLES:
        example = spelled("vary={'hidden': [8, 32]}", "--vary hidden=8,32")
        raise InputError(f"Only {listed(_TABLES)} have a paper's table. Say what to change, as in {example}.")
    if len(seeds) > 1 or options.pop("name", None):
        raise InputError(f"The table of {model}'s paper takes one seed, and no {option('name')}.")
    table, varied = _TABLES[model]
    preset = options.get("preset") or "paper"
    configure_model(model, preset, settings)  # a misspelt setting should not wait for the first long training
    if fixed := sorted(set(varied) & set(settings)):
        raise InputError(f"The ablation of {model} varies {listed(fixed)} itself. Leave that setting out.")
    shared = {"dataset": dataset, "split": tested_on(dataset, options)[1], "preset": preset, "seed": seeds[0]}
    return list(table(Path(output), settings, {**options, **shared}))


def _one_change_each(
    model: Any, dataset: Dataset, output: Path, vary: Mapping[str, Iterable[Any]], options: RunOptions
) -> Iterator[AblationRow]:
    preset, settings = options.get("preset"), {setting_name(n): v for n, v in (options.get("settings") or {}).items()}
    full = configure_model(model, preset, settings)
    rows = {"full": (full, settings)}
    for name, values in value_lists(vary, "vary").items():
        for value in values:  # all are checked before the first long training
            changed = configure_model(model, preset, settings | {name: value})
            changed.shown_setting(name)  # refuses one that no row could show
            if changed.settings != full.settings:
                folder = _folder_name(name, changed.settings.model_dump(mode="json")[name])
                rows[folder] = changed, settings | {name: value}
    for folder, (configured, own) in rows.items():
        shown = configured.shared_settings()
        labels = {name: str(shown[name]) for name in map(setting_name, vary)}
        row: RunOptions = {**options, "settings": own}
        yield AblationRow(labels, run(model, dataset, output / folder, **row))


def _folder_name(setting: str, value: object) -> str:
    """A value that would not make a plain name on every system is given by its checksum."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"{setting}={text if re.fullmatch(r'[a-z0-9_.+-]{0,39}[a-z0-9]', text) else digest(text)[:8]}"


def _sspvs(output: Path, settings: Settings, options: dict[str, Any]) -> Iterator[AblationRow]:
    """Unless `pretrained` names an encoder, each fold pretrains one on its own training videos."""
    encoder = settings.get("pretrained")
    if not encoder:
        same_bert = {"bert": settings["bert"]} if "bert" in settings else {}
        unscored = {
            name: options[name]
            for name in options.keys() & {"dataset", "split", "seed", *TrainingOptions.__annotations__}
        }
        encoder = pretrain(output=output / "pretraining", settings=same_bert, **unscored).folder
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
