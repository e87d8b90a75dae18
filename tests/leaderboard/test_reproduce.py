import json
import shlex

import pytest

from vsumbench.baselines.runs.configured import configure_model
from vsumbench.leaderboard.reproduce import rescoring_commands, training_commands
from vsumbench.scoring.boards.folder import open_board, open_boards


def figures_of(commands, cli, *options):
    for command in commands[:-1]:
        cli(*shlex.split(command)[1:], *options)
    found = json.loads(cli(*shlex.split(commands[-1])[1:], "--json").out)
    return found["signature"], found["metrics"]


def assert_gives(entry, found, tolerance):
    means = {name: figure.mean for name, figure in entry.result.estimates.items()}
    assert found[0] == entry.result.signature
    assert {name: found[1][name] for name in means} == pytest.approx(means, abs=tolerance)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("board", "method", "features", "tolerance"),
    [
        ("tvsum-canonical", "ridge", "rgb", 1e-4),
        ("tvsum-canonical", "position", "captions", 1e-6),
        ("summe-augmented-without-ovp-youtube", "ridge", "captions", 1e-4),
        # Another processor rounds otherwise, and training carries that on.
        ("tvsum-transfer-without-ovp-youtube", "transformer", "captions", 0.01),
    ],
)
def test_a_shipped_command_gives_its_entrys_figures(real, workplace, cli, board, method, features, tolerance):
    board = open_board(board)
    entry = next(e for e in board.entries() if (e.method, e.features, e.provenance.settings) == (method, features, {}))
    assert_gives(entry, figures_of(training_commands(board, entry), cli), tolerance)


def test_a_linked_entry_is_rescored_by_its_commands(real, workplace, data, cli):
    board = open_board("summe-pgl-sum")
    entry = board.entry("CSNet")
    assert_gives(entry, figures_of(rescoring_commands(board, entry), cli, "--from", data / "published"), 1e-9)


class Reached(Exception):
    pass


def test_every_shipped_command_asks_for_its_entrys_experiment(cli, monkeypatch):
    def stop(*arguments, **options):
        raise Reached(arguments, options)

    monkeypatch.setattr("vsumbench.baselines.runs.experiment.run", stop)
    monkeypatch.setattr("vsumbench.baselines.runs.tuning.tune", stop)
    monkeypatch.setattr("vsumbench.classification.classify.classify", stop)
    trained = [(board, entry) for board in open_boards() for entry in board.entries() if entry.provenance.preset]
    assert trained
    for board, entry in trained:
        with pytest.raises(Reached) as reached:
            cli(*shlex.split(training_commands(board, entry)[0])[1:])
        (model, dataset, *more), given = reached.value.args
        sets = None if entry.features == "caption-text" else entry.features  # text is no feature set
        assert (dataset, given["split"], given.get("features")) == (board.file.dataset, board.file.split, sets)
        if board.file.task == "classification":
            asked = [given[name] for name in ("models", "train_preset", "train_on", "seed")]
            assert asked == [
                entry.method,
                entry.provenance.preset,
                entry.provenance.settings["trained_on"],
                *entry.result.seeds,
            ]
        else:
            method = configure_model(model, given["preset"], given["settings"])
            asked = [given["name"] or method.name, method.preset, method.changed_settings(), list(given["seed"])]
            assert asked == [entry.method, entry.provenance.preset, entry.provenance.settings, list(entry.result.seeds)]
            assert entry.provenance.search or method.epoch_choice == entry.result.epoch
            assert list(more[1] if more[1:] else ()) == list(
                entry.provenance.search.grid if entry.provenance.search else ()
            )


def test_a_tuned_entry_is_reproduced_by_its_search(stand_in, workplace, cli, tmp_path):
    cli("leaderboard", "new", "lab", "--boards", "boards", "-d", "summe", "--split", "canonical", "--protocol", "sspvs")
    tune = ["tune", "ridge", "-d", "summe", "--features", "captions", "--protocol", "sspvs", "--select-by", "f1"]
    cli(*tune, "--try", "penalty=0.01,1000", "-o", "first", "--submit", "--boards", "boards")
    board = open_board("lab", tmp_path / "boards")
    [command] = training_commands(board, entry := board.entry("ridge"))
    assert command.startswith("vsumbench tune ridge ") and "--select-by f1" in command
    assert_gives(entry, figures_of([command], cli), 1e-9)


def test_a_renamed_run_with_settings_and_scattered_seeds_is_reproduced(stand_in, workplace, cli, tmp_path):
    name = 'it\'s $(mine); "ok"'
    run = ["run", "ridge", "-d", "summe", "--features", "captions", "--set", "penalty=3", "--name", name]
    for seed in (1, 4):
        cli(*run, "--seed", seed, "-o", f"first/seed{seed}")
    cli("leaderboard", "new", "lab", "--boards", "boards", "-d", "summe", "--split", "canonical", "--protocol", "sspvs")
    cli("leaderboard", "submit", "first", "--boards", "boards")
    shown = json.loads(cli("leaderboard", "show", "lab", name, "--boards", "boards", "--json").out)["reproduce"]
    entry = open_board("lab", tmp_path / "boards").entry(name)
    assert name in shlex.split(shown["train"][0]) and entry.provenance.settings == {"penalty": 3}
    for way in ("train", "rescore"):
        assert_gives(entry, figures_of(shown[way], cli), 1e-9)
