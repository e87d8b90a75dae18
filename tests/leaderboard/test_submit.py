import json
import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from vsumbench.leaderboard.check import check_boards
from vsumbench.leaderboard.create import new_board
from vsumbench.leaderboard.standings import standings
from vsumbench.leaderboard.submit import export_entry, submit
from vsumbench.scoring.boards.folder import open_board
from vsumbench.store.writer import save_dataset


def faults(toy):
    return [fault for board in check_boards(toy.boards) for fault in board.faults]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_run_of_seeds_finds_its_board_and_describes_itself(toy):
    folders = [toy.run_folder(f"net/seed{seed}", seed=seed, settings={"stages": 1}) for seed in (0, 2, 10)]
    entry = submit(toy.folder / "net", None, toy.boards).entry
    assert (entry.method, entry.features, list(entry.result.seeds), entry.result.epoch) == (
        "net",
        "rgb",
        [0, 2, 10],
        "last",
    )
    assert entry.provenance.variant == "small preset, stages=1"
    each = [vb.evaluate(folder, "toy", split="canonical").metrics["kendall"] for folder in folders]
    assert [run["kendall"] for run in entry.result.run_metrics] == pytest.approx(each)
    found = entry.result.estimates["kendall"]
    assert found.low < found.mean == pytest.approx(np.mean(each)) and found.mean < found.high
    assert not faults(toy)


def test_run_submits_itself(stand_in, cli, tmp_path):
    cli("leaderboard", "new", "own", "-d", "summe", "--split", "canonical", "--boards", tmp_path / "boards")
    cli("run", "position", "-d", "summe", "-o", tmp_path / "run", "--submit", "--boards", tmp_path / "boards")
    (entry,) = open_board("own", tmp_path / "boards").entries()
    scored = vb.evaluate(tmp_path / "run", "summe", split="canonical")
    assert (entry.method, entry.result.metrics["f1"]) == ("position", pytest.approx(scored.metrics["f1"]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.uint8])
def test_predictions_come_back_bit_for_bit_and_take_no_more_than_their_type(toy, dtype):
    scores = {id: (100 * values).astype(dtype) for id, values in toy.scores(1).items()}
    np.savez(toy.folder / "scores.npz", **scores)
    entry = toy.submit(path=toy.folder / "scores.npz")
    assert (toy.entries / entry.predictions_file).stat().st_size < sum(v.nbytes for v in scores.values()) + 1000
    export_entry("toy", "MINE", toy.folder / "back", toy.boards)
    back = {
        id: values for fold in vb.read_predictions(toy.folder / "back").folds.values() for id, values in fold.items()
    }
    assert back == {id: values.tolist() for id, values in scores.items()}
    assert submit(toy.folder / "back", None, toy.boards).action == "Unchanged"


def test_logits_on_another_time_base_and_binary_summaries_are_rechecked(toy):
    random = np.random.RandomState(0)
    np.savez(toy.folder / "logits.npz", **{v.id: random.randn(v.n_frames // 60) for v in toy.dataset})
    np.savez(toy.folder / "binary.npz", **{v.id: v.user_summary[0] for v in toy.dataset})
    toy.submit("logits", path=toy.folder / "logits.npz", rescale="sigmoid", time_base=vb.TimeBase("frame", 60))
    assert list(toy.submit("binary", path=toy.folder / "binary.npz").result.estimates) == ["f1"]
    assert not faults(toy)
    board = open_board("toy", toy.boards)
    assert [(rank, e.method) for rank, e in standings(board).verified] == [(1, "logits"), (None, "binary")]
    assert [(rank, e.method) for rank, e in standings(board, "F").verified] == [(1, "binary"), (2, "logits")]


def test_choosing_on_test_ranks_apart_and_features_filter(toy):
    for epoch, noise in enumerate((9, 0, 3)):
        toy.file(f"epochs/toy_{epoch}", noise)
    last = toy.submit(path=toy.folder / "epochs", epoch_choice=None)
    best = toy.submit(path=toy.folder / "epochs", epoch_choice="test")
    twin, unknown = toy.submit("twin", 3, features="text"), toy.submit("who", epoch_choice="unknown")
    assert last.result.epoch == "last" and last.result.videos == twin.result.videos
    board = open_board("toy", toy.boards)
    assert standings(board).verified == [(1, last), (1, twin)]
    assert standings(board).apart == [(1, best), (2, unknown)]
    assert standings(board, features="Text").verified == [(1, twin)]


def test_nothing_is_overwritten_unasked(toy):
    first = toy.submit()
    before = files(toy.boards)
    assert toy.submit() == first
    for change in ({"noise": 2}, {"method": "MINE"}, {"paper": "Another"}):
        with pytest.raises(vb.InputError, match="replace=True"):
            toy.submit(**change)
    assert files(toy.boards) == before
    second = toy.submit(noise=2, replace=True)
    assert sorted(path.name for path in toy.entries.iterdir()) == sorted([f"{first.id}.json", second.predictions_file])


def test_an_entry_only_adds_files_of_its_own(toy, odd_names):
    """So two pull requests cannot conflict."""
    for name in [*odd_names, "A+B", "A B", "视频", "摘要"]:
        before = files(toy.boards)
        toy.submit(name)
        after = files(toy.boards)
        assert before.items() <= after.items()
        assert [path.parent for path in after.keys() - before.keys()] == [toy.entries] * 2


def test_what_does_not_fit_the_board_is_refused(toy):
    def refused(message, paths, board="toy", **options):
        with pytest.raises(vb.InputError, match=message):
            submit(paths, board, toy.boards, **options)

    described = {"method": "m", "features": "f", "epoch_choice": "last"}
    np.savez(toy.folder / "short.npz", **dict(list(toy.scores(1).items())[1:]))
    refused("lacks test videos.*video_1", toy.folder / "short.npz", **described)
    refused("method=, features= .* epoch_choice=", toy.file("bare"))
    refused("board=", toy.file("bare"), None, **described)
    refused("printable", toy.file("bare"), **described | {"method": "two\nlines"})
    refused("once", [toy.file("bare")] * 2, **described)
    refused("1 run and the seeds 1, 2", toy.file("bare"), seeds=[1, 2], **described)
    refused("trained on", toy.file("seen", provenance=vb.Provenance(includes_seen=True)), **described)
    refused("training on summe", toy.file("other", provenance=vb.Provenance(trained_on=("summe",))), **described)
    refused("the split transfer", toy.file("other", provenance=vb.Provenance(split="transfer")), **described)

    # The same test videos, but other training videos.
    canonical = vb.load_split("canonical", "toy")
    fewer = replace(canonical, folds=tuple(replace(fold, validation=()) for fold in canonical.folds))
    refused("trained with the split", toy.run_folder("fewer", fewer))
    refused("trained with the split", toy.folder / "fewer" / "predictions.json")
    refused("No board", toy.folder / "fewer", None)
    refused("synthetic", toy.run_folder("made-up", synthetic=True))
    refused("records its epoch", toy.run_folder("peeked", epoch="test"), epoch_choice="last")
    refused("differ in their features", [toy.run_folder("a"), toy.run_folder("b", seed=1, features="text")])
    refused("seed of its own", [toy.run_folder("a"), toy.run_folder("c")])
    (toy.folder / "a" / "run.json").write_text('{"format": "vsumbench-run", "version": 1, "complete": false}')
    refused("has not finished", toy.folder / "a")

    videos = [replace(video, user_summary=video.user_summary[1:]) for video in toy.dataset]
    save_dataset(toy.dataset.info, videos, replace=True)
    refused("another signature", toy.file("bare"), **described)
    assert not toy.entries.exists()


def test_boards_refuse_synthetic_data_odd_names_and_the_package(toy, cli, monkeypatch):
    def new(name, *options, code=2):
        return cli("leaderboard", "new", name, "--boards", toy.boards, *options, code=code).err

    assert "synthetic" in new("demo", "-d", "demo")
    assert "cannot name a board" in new("../up", "-d", "toy")
    assert "--replace" in new("toy", "-d", "toy", "--protocol", "sspvs")
    installed = Path(vb.__file__).parent / "_shipped" / "leaderboards"
    monkeypatch.setattr("vsumbench.scoring.boards.folder.shipped", lambda name: installed)
    assert "installed package" in cli("leaderboard", "submit", toy.run_folder("run"), code=2).err
    assert "installed package" in cli("leaderboard", "new", "mine", "-d", "toy", code=2).err
    assert not installed.exists()


def test_a_board_keeps_its_split_file_or_tests_all_videos(toy):
    path = toy.folder / "folds.json"
    vb.write_split(vb.make_split("canonical", "toy", 7, random=True), path)
    new_board("drawn", "toy", toy.boards, split=path, protocol="sspvs", metrics="f1")
    new_board("all", "toy", toy.boards)
    run = toy.run_folder("run", path)
    path.unlink()
    assert submit(run, None, toy.boards).board.name == "drawn"
    described = {"method": "m", "features": "none", "epoch_choice": "none"}
    assert "|videos:15/15|" in submit(toy.file("flat"), "all", toy.boards, **described).entry.result.signature
    assert not faults(toy)


def command(toy, path, method, *more, before="", **options):
    arguments = ["leaderboard", "submit", path, "--boards", toy.boards, "--board", "toy", "--method", method, *more]
    arguments += ["--features", "rgb", "--epoch-choice", "last"]
    program = f"{before}\nfrom vsumbench.cli.main import main\nmain()"
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", program, *arguments], env=environment, text=True, **pipes, **options)


def test_submissions_at_once_lose_none(toy):
    paths = [toy.file(seed, seed=seed) for seed in range(3)]
    running = [command(toy, path, method) for path, method in zip(paths, ("a", "b", "b"), strict=True)]
    errors = [process.communicate()[1] for process in running]
    assert sorted(process.returncode for process in running) == [0, 0, 2], errors
    assert [entry.method for entry in open_board("toy", toy.boards).entries()] == ["a", "b"]
    assert not faults(toy)


KILL = """
import os, signal, sys
def kill(event, arguments):
    if event == {event!r} and any(str(a).endswith({suffix!r}) and "entries" in str(a) for a in arguments):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
"""


@pytest.mark.parametrize(("event", "suffix"), [("os.rename", ".npz"), ("os.rename", ".json"), ("os.remove", ".npz")])
def test_a_kill_at_each_write_leaves_a_whole_entry(toy, event, suffix):
    old, path = toy.submit(), toy.file("new", seed=1)
    process = command(toy, path, "mine", "--replace", before=KILL.format(event=event, suffix=suffix))
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert (open_board("toy", toy.boards).entries() == [old]) == (event == "os.rename")
    assert not faults(toy)
    assert toy.submit(path=path, replace=True) != old
    assert len(list(toy.entries.iterdir())) == 2


def test_a_full_disk_loses_nothing(toy):
    toy.submit()
    before = files(toy.boards)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    process = command(toy, toy.file("new", seed=1), "mine", "--replace", preexec_fn=limit)
    error = process.communicate()[1]
    assert process.returncode == 2 and "too large" in error and "Traceback" not in error
    assert files(toy.boards) == before


def test_published_outputs_go_on_a_private_board(real, data, cli, tmp_path):
    boards, folder = ("--boards", tmp_path), data / "predictions"
    cli("leaderboard", "new", "ours", "-d", "summe", "--split", "pgl-sum", *boards)
    described = ("--board", "ours", "--method", "MCSF", "--features", "googlenet", "--epoch-choice", "test")
    cli("leaderboard", "submit", folder / "mcsf" / "SumMe", *described, *boards)
    (shown,) = json.loads(cli("leaderboard", "show", "ours", "--json", *boards).out)["boards"]
    reported = json.loads((folder / "expected.json").read_text())
    best = [max(reported[f"mcsf/SumMe/split{i}/summe_{e}.json"]["reported_f1"] for e in (0, 10, 19)) for i in range(5)]
    assert not shown["verified"]
    assert shown["ranked_apart"][0]["metrics"]["f1"]["mean"] == pytest.approx(np.mean(best), abs=1e-6)
    cli("leaderboard", "check", *boards)
