"""Claiming a folder for a run, and its record there. A folder holds one method: the same run continues in it."""

import logging
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from vsumbench.baselines.checkpoint import PRETRAINING
from vsumbench.baselines.earlier_settings import with_later_settings
from vsumbench.baselines.runs.options import RunOptions
from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.files import visible, write_json
from vsumbench.core.home import writing
from vsumbench.core.provenance import Provenance
from vsumbench.core.version import __version__
from vsumbench.formats import run_folder
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.run_folder import (
    ANSWERS,
    CHECKPOINTS,
    CURVES,
    EPOCHS,
    PREDICTIONS,
    PROGRESS,
    RECORD,
    SPLIT,
    TRIALS,
    read_record,
    recorded_config,
)
from vsumbench.scoring.result import Result

log = logging.getLogger("vsumbench")

WHOLE_DATASET = "all"  # the name of the split without a test fold
_LIBRARIES = ("numpy", "safetensors", "torch", "transformers")
_WEIGHTS = re.compile(rf"(all|fold\d+)(\.trial\d+)?(\.start)?{re.escape(run_folder.WEIGHTS_SUFFIX)}")


class RunFolders:
    """The folder of each seed of the run that `config` describes. Nothing is written before `held`."""

    def __init__(self, output: Path, seeds: Sequence[int], config: Mapping[str, Any], options: RunOptions) -> None:
        replace, self._resume = options.get("replace", False), options.get("resume", False)
        if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
            raise InputError(f"Seeds must be different numbers from 0 up; found {list(seeds)}.")
        inside = [output, *(folder for _, folder in run_folder.seed_folders(output))]
        self._earlier = [folder for folder in inside if (folder / RECORD).is_file()]
        if len(seeds) > 1 and output in self._earlier and not replace:
            raise InputError(f"{output} holds a run of one seed. Give a new folder, or move that run into seedN in it.")
        several = len(seeds) > 1 or (bool(self._earlier) and output not in self._earlier and not replace)
        self.by_seed = {seed: run_folder.seed_folder(output, seed) if several else output for seed in sorted(seeds)}
        self._others = [folder for folder in self._earlier if folder not in self.by_seed.values()]
        self._output, self._config, self._replace = output, config, replace
        self._name, self._choice = options.get("name"), options.get("settings_choice")
        self.with_declared_choice(Provenance())  # refuses a wrong word before any work

    @property
    def folders(self) -> list[Path]:
        """The folders of all seeds, including those that an earlier command ran."""
        return [*self.by_seed.values(), *self._others]

    @contextmanager
    def held(self, default_name: str, inputs: Sequence[Path]) -> Iterator[str]:
        """Hold the folders, and yield the method's name: the one given, or else the one that it has there."""
        name = self._name
        for folder in self.by_seed.values():
            self._refuse_foreign_files(folder)
        if self._replace:
            self._discard_others(inputs)
        names = [] if self._replace else [self._name_of_same_run(folder, name) for folder in self._others]
        with ExitStack() as locks:
            for folder in self.by_seed.values():
                locks.enter_context(_locked(folder))
            continued = [] if self._replace else [folder for folder in self.by_seed.values() if _written(folder)]
            names += [self._name_of_same_run(folder, None) for folder in continued]
            name = name or next(filter(None, names), default_name)
            # As a run keeps its name, it keeps what was said of its settings.
            said = (
                () if self._replace else (read_record(each).get("settings_choice") for each in continued + self._others)
            )
            self._choice = self._choice or next(filter(None, said), None)
            for seed, folder in self.by_seed.items():
                if folder not in continued:
                    _clear(folder)
                record = read_record(folder) if folder in continued else new_record()
                record |= {"version": run_folder.VERSION, "name": name, "config": {**self._config, "seed": seed}}
                write_json(folder / RECORD, record | {"settings_choice": self._choice})
            yield name

    def with_declared_choice(self, provenance: Provenance) -> Provenance:
        return provenance.with_settings_choice(self._choice)

    def drop_progress(self, seed: int, fold: str) -> None:
        _delete([path for path in _weights(self.by_seed[seed] / PROGRESS) if path.name.startswith(f"{fold}.")])

    def finish(self, seed: int, outcome: Mapping[str, Any], result: Result | None = None) -> None:
        if result is not None:
            outcome = {**outcome, "signature": result.signature, "metrics": result.metrics}
        folder = self.by_seed[seed]
        _delete(_weights(folder / PROGRESS), folder / PROGRESS)
        record = read_record(folder)
        # A finished run's record keeps naming the versions that trained it.
        record |= {} if record["complete"] else new_record()
        write_json(folder / RECORD, {**record, "complete": True, **outcome})

    def _refuse_foreign_files(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give a folder to write the run in.")
        found = visible(folder) if folder.is_dir() else []
        if (folder / RECORD).is_file():
            own = _files_of(recorded_config(folder))
            found = [path for path in found if path.name in _files_of(self._config) and path.name not in own]
        elif folder == self._output and self._earlier:
            found = [path for path in found if path.name in (*_files_of(self._config), CHECKPOINTS, PROGRESS)]
        if found:
            raise InputError(f"{folder} holds {listed((path.name for path in found), 3)}. Give a new or empty folder.")

    def _name_of_same_run(self, folder: Path, name: str | None) -> str | None:
        """The name that the folder's run has on record. A folder with a different run is refused."""
        # Release 0.1.0 recorded no digest of the code.
        earlier = {"code_digest": self._config["code_digest"]} | recorded_config(folder)
        earlier["settings"] = with_later_settings(earlier.get("model", ""), earlier.get("settings", {}))
        seeds = {own: seed for seed, own in self.by_seed.items()}
        now = {**self._config, "seed": seeds.get(folder, earlier.get("seed"))}
        if code_unknown := None in (earlier["code_digest"], now["code_digest"]):
            earlier = {name: now[name] for name in ("layers_digest",) if name in now} | earlier
            earlier["code_digest"] = now["code_digest"]
        changes = _changes(earlier, now)
        known = recorded_name(folder)
        if name and known and name != known:
            changes.append(f"name was {known}, not {name}")
        if changes:
            raise InputError(
                f"{folder} holds another run ({listed(changes, 5)}). Give a new folder, or {option('replace', True)} "
                f"to discard every seed in {self._output}."
            )
        if code_unknown and not self._resume:
            raise InputError(
                f"{folder} holds a run, and no source file shows whether the model has changed since. If it has not, "
                f"give {option('resume', True)}. Otherwise give a new folder, or {option('replace', True)} to discard "
                f"every seed in {self._output}."
            )
        return known

    def _discard_others(self, inputs: Sequence[Path]) -> None:
        doomed = {path.resolve() for folder in self._earlier for path in _written(folder)}
        if needed := [path for path in inputs if path.resolve() in doomed]:
            raise InputError(f"This run builds on {needed[0]}, which it would discard. Give a new folder.")
        for folder in self._others:
            with _locked(folder):
                _clear(folder)
                (folder / RECORD).unlink(missing_ok=True)
            _delete([folder / ".lock"], folder)


def recorded_name(folder: Path) -> str | None:
    """Release 0.1.0 kept a method's name in the predictions alone."""
    name: str | None = read_record(folder).get("name") if (folder / RECORD).is_file() else None
    if not name and folder / PREDICTIONS in _written(folder):
        return read_file(folder / PREDICTIONS).provenance.method
    return name


def _locked(folder: Path) -> AbstractContextManager[None]:
    return writing(folder, lambda: log.warning("Another run is writing in %s. Waiting for it to end.", folder))


def new_record() -> dict[str, Any]:
    versions = {"vsumbench": __version__, "python": platform.python_version(), "platform": platform.platform()}
    versions |= {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    return {"format": run_folder.FORMAT, "version": run_folder.VERSION, "complete": False, "versions": versions}


def _files_of(config: Mapping[str, Any]) -> list[str]:
    """Only a run that is scored has predictions and a split; elsewhere, files of those names are the user's."""
    scored = config.get("split") != WHOLE_DATASET and config.get("model") != PRETRAINING
    files = [PREDICTIONS, SPLIT, CURVES] if scored else [CURVES]
    if config.get("learns") is False:
        files = [PREDICTIONS, SPLIT, ANSWERS]
    if "search" in config:
        files.append(TRIALS)
    if "keep_epochs" in config:
        files.append(EPOCHS)
    return files


def _weights(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if _WEIGHTS.fullmatch(path.name)]


def _written(folder: Path) -> list[Path]:
    """What the run in a folder has written besides its record."""
    if not (folder / RECORD).is_file():
        return []
    named = [folder / name for name in _files_of(recorded_config(folder))]
    epochs = folder.glob(f"{EPOCHS}/fold*/epoch*.json") if folder / EPOCHS in named else ()
    return [*filter(Path.is_file, named), *epochs, *_weights(folder / CHECKPOINTS), *_weights(folder / PROGRESS)]


def _clear(folder: Path) -> None:
    if files := _written(folder):
        # The old record outlives the old files, so that a kill here cannot pass them off as the new run's.
        write_json(folder / RECORD, read_record(folder) | {"complete": False})
        _delete(files, folder / CHECKPOINTS, folder / PROGRESS, *folder.glob(f"{EPOCHS}/fold*"), folder / EPOCHS)


def _delete(files: Sequence[Path], *folders: Path) -> None:
    """The folders go only if that leaves them empty."""
    for file in files:
        file.unlink(missing_ok=True)
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changes = []
    for name in {**new, **old}:
        before, now = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(now, dict):
            changes += _changes(before, now)
        elif before != now:
            long = "digest" in name or name in ("parts", "search", "candidates")
            changes.append(f"{name} differs" if long else f"{name} was {before}, not {now}")
    return changes
