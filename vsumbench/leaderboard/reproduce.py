"""The commands that reproduce an entry's scores. They are generated from the entry and its board."""

import json
import shlex

from vsumbench.baselines.models import model_names
from vsumbench.baselines.papers import method_papers
from vsumbench.baselines.settings import grid_argument
from vsumbench.baselines.video_inputs import feature_sets_in
from vsumbench.scoring.boards.folder import SPLIT_FILE, Board
from vsumbench.scoring.boards.schema import Entry


def baseline_of(entry: Entry) -> str | None:
    """The model of vsumbench that was run. Only its runs record a preset."""
    model = entry.model or entry.method
    return model if entry.provenance.preset and model in model_names() else None


def who_ran(entry: Entry) -> str | None:
    return entry.run_by or ("vsumbench" if baseline_of(entry) else None)


def is_reimplemented(entry: Entry) -> bool:
    return who_ran(entry) == "vsumbench" and bool(entry.provenance.paper or method_papers(baseline_of(entry) or ""))


def run_by(entry: Entry) -> str:
    """As a board shows it."""
    return "vsumbench (reimplemented)" if is_reimplemented(entry) else who_ran(entry) or "not stated"


def boards_path(board: Board) -> str:
    """What `--boards` takes: the folder as it was given, or the shipped boards' place in a checkout."""
    return "leaderboards" if board.is_shipped else board.folder.parent.as_posix()


def training_commands(board: Board, entry: Entry) -> list[str]:
    """Empty unless the method is one of vsumbench's."""
    model, file, record = baseline_of(entry), board.file, entry.provenance
    seeds = sorted(seed for seed in entry.result.seeds if seed is not None)
    if model is None or record.preset is None or file.split is None or len(seeds) < len(entry.result.seeds):
        return []
    data = ["--dataset", file.dataset, "--split", _split_of(board)]
    if sets := feature_sets_in(entry.features):
        data += ["--features", sets]
    settings = {name: _typed(value) for name, value in record.settings.items()}
    if model == "llm" and "server" in record.identity:
        settings["url"] = "URL"  # the address is not on record
    if file.task == "classification":
        if list(settings) != ["trained_on"] or len(seeds) > 1:
            return []
        training = ["--train-on", settings["trained_on"], "--train-preset", record.preset, "--models", model]
        return [_command("classify", *data, "--selection", file.protocol, *training, "--seed", seeds[0])]
    words = ["tune" if record.search else "run", model, *data, "--preset", record.preset]
    if file.protocol != "standard":
        words += ["--protocol", file.protocol]
    if record.search:
        for name, values in record.search.grid.items():
            words += ["--try", grid_argument(name, map(_typed, values))]
        words += ["--select-by", record.search.metric]
    for name, value in sorted(settings.items()):
        words += ["--set", f"{name}={value}"]
    if record.settings_choice and record.settings and not record.search:
        words += ["--settings-choice", record.settings_choice]
    if rule := entry.result.answers.failed_rule:
        words += ["--failed", rule]
    if trimming := entry.result.answers.over_budget_rule:
        words += ["--over-budget", trimming]
    if entry.method != model:
        words += ["--name", entry.method]
    output = f"runs/{board.name}/{entry.id}"
    if seeds == list(range(seeds[0], seeds[-1] + 1)):
        count = ["--seeds", len(seeds)] if len(seeds) > 1 else []
        commands = [_command(*words, "--seed", seeds[0], *count, "-o", output)]
    else:
        commands = [_command(*words, "--seed", seed, "-o", f"{output}/seed{seed}") for seed in seeds]
    shown_by_run = len(commands) == 1 and not entry.result.rescale
    return commands if shown_by_run else [*commands, _score_command(board, entry, output)]


def rescoring_commands(board: Board, entry: Entry) -> list[str]:
    """These score the entry's own predictions, with no training."""
    boards = [] if board.is_shipped else ["--boards", boards_path(board)]
    if board.file.task == "classification":
        return [_command("leaderboard", "check", board.name, *boards)]
    export = _command("leaderboard", "export", board.name, entry.id, *boards, "-o", entry.id)
    return [export, _score_command(board, entry, entry.id)]


def download_command(board: Board, entry: Entry) -> str:
    """Scores the .npz that the entry's page offers."""
    split = ["--split", _split_of(board)] if board.file.split else []
    return _score_command(board, entry, entry.predictions_file, *split)


def _split_of(board: Board) -> str | None:
    return f"{boards_path(board)}/{board.name}/{SPLIT_FILE}" if board.file.split == SPLIT_FILE else board.file.split


def _score_command(board: Board, entry: Entry, path: str, *options: object) -> str:
    rescale = ["--rescale", entry.result.rescale] if entry.result.rescale else []
    return _command(
        "score", path, "--dataset", board.file.dataset, *options, "--protocol", board.file.protocol, *rescale
    )


def _typed(setting: object) -> str:
    return setting if isinstance(setting, str) else json.dumps(setting)


def _command(*words: object) -> str:
    return shlex.join(["vsumbench", *map(str, words)])
