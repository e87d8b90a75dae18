"""Training videos are not scored as test videos, and what cannot be known is not claimed."""

import json
import shutil
from pathlib import Path

import pytest

import vsumbench as vb
from support import oracle
from support.made_up import as_lists, random_scores, write_h5

CASES = Path(__file__).parents[1] / "samples" / "cases"
DEMO = vb.load("demo")


def whole_folds(folder, name):
    """Each fold's model scores every video, as Summarizer's do."""
    for fold in range(5):
        write_h5(folder / name.format(fold), {id: {"scores": s} for id, s in random_scores(DEMO, fold).items()})
    return folder


def test_seen_videos_are_refused_or_signed_as_no_test(stand_in, cli, tmp_path):
    seen = CASES / "03-includes-seen.json"
    assert "--include-seen" in cli("score", seen, "-d", "summe", code=2).err
    assert "trained on" in cli("compare", seen, "-d", "summe", "--baseline", "random", code=2).err
    saved = tmp_path / "result.json"
    assert "NO TEST" in cli("score", seen, "-d", "summe", "--include-seen", "-o", saved).out
    assert vb.load_result(saved).signature.endswith("|includes-training-videos")
    assert "trained on" in cli("compare", saved, "-d", "summe", "--baseline", "random", code=2).err


@pytest.mark.parametrize("path", ["", "split0", "split0/result.h5"])
def test_folds_that_hold_every_video_need_the_split(cli, tmp_path, path):
    whole_folds(tmp_path, "split{}/result.h5")
    assert "Give --split" in cli("score", tmp_path / path, "-d", "demo", code=2).err
    with pytest.raises(vb.InputError, match="Give split="):
        vb.evaluate([random_scores(DEMO)] * 2, DEMO)


@pytest.mark.parametrize("name", ["split{}/result.h5", "result_{}.h5"])
@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "csv", "json"])
def test_such_folds_are_unchecked_wherever_they_are_shown(cli, tmp_path, name, format):
    command = [whole_folds(tmp_path, name), "-d", "demo", "--split", "canonical-seed1", "--format", format]
    command += ["--epoch", "last"]
    assert "unchecked" in cli("score", *command).out
    assert "unchecked" in cli("compare", *command, "--baseline", "random", "--resamples", 100).out


def test_one_folds_file_is_refused_from_any_depth_and_for_another_fold(cli, tmp_path, monkeypatch):
    whole_folds(tmp_path, "split{}/results/last/result.h5")
    monkeypatch.chdir(tmp_path / "split1" / "results" / "last")
    command = ["score", "result.h5", "-d", "demo", "--split", "canonical"]
    assert "named as fold 1" in cli(*command, code=2).err
    assert "named as fold 1" in cli(*command, "--fold", 0, code=2).err
    assert "6 of 30 videos" in cli(*command, "--fold", 1).out


def test_a_merged_file_scores_easily_and_meta_is_the_users_own(tmp_path):
    meta = {"method": "m", "features": "f", "epoch": "last", "split": "test", "includes_seen": True, "preset": "x"}
    path = tmp_path / "5folds_2026" / "out" / "merged.json"
    vb.write_predictions(vb.Predictions({None: random_scores(DEMO)}, meta=meta), path)
    result = vb.evaluate(path, DEMO, split="canonical")
    assert (result.held_out, result.epoch, result.scored_videos) == ("unchecked", "unknown", 30)
    assert vb.read_predictions(path).meta == meta


def test_a_file_of_version_1_that_names_its_split_or_its_training_data(tmp_path):
    def stored(**meta):
        folds = [{"fold": None, "videos": as_lists(random_scores(DEMO))}]
        meta |= {"method": "m", "features": "f", "epoch": "last"}
        content = {"format": "vsumbench-predictions", "version": 1, "meta": meta, "folds": folds}
        (tmp_path / "copy.json").write_text(json.dumps(content))
        return tmp_path / "copy.json"

    with pytest.raises(vb.InputError, match="trained with the split augmented"):
        vb.evaluate(stored(split="augmented"), DEMO, split="canonical")
    assert vb.evaluate(stored(split="augmented"), DEMO, split="augmented").held_out == "unchecked"
    with pytest.raises(vb.InputError, match="comes from training on summe"):
        vb.evaluate(stored(trained_on=["summe"]), DEMO, split="canonical")
    vb.get_data("alt", vb.export("demo", tmp_path / "demo.h5"))
    with pytest.raises(vb.InputError, match="trained or pretrained on 30 test videos"):
        vb.evaluate(stored(trained_on=["alt"], includes_seen=False), DEMO)


def test_picked_epochs_are_not_called_the_last_and_submit_asks(stand_in, cli, tmp_path):
    folder, split = CASES / "02-picked-epochs", ("--split", CASES / "two_folds_split.json")
    found = json.loads(cli("score", folder, "-d", "summe", *split, "--json").out)
    summe = vb.load("summe")
    scores = [item for path in folder.glob("*/*.json") for item in json.loads(path.read_text()).items()]
    expected = oracle.on_summe((summe[id], oracle.frames_of(values, summe[id])) for id, values in scores)
    assert [found["metrics"][name] for name in ("f1", "kendall", "spearman")] == pytest.approx(expected, abs=1e-6)
    assert (found["epoch"], found["held_out"], found["epochs"]) == ("unknown", "implied", {})
    cli("leaderboard", "new", "two", "-d", "summe", *split, "--boards", tmp_path)
    submit = [
        "leaderboard",
        "submit",
        folder,
        "--board",
        "two",
        "--boards",
        tmp_path,
        "--method",
        "m",
        "--features",
        "f",
    ]
    assert "--epoch-choice" in cli(*submit, code=2).err
    assert "ranks apart" in cli(*submit, "--epoch-choice", "test").out


def test_a_choice_on_validation_is_trusted_only_with_a_split_that_held_them_out(cli, tmp_path):
    for index, fold in enumerate(vb.load_split("canonical", DEMO).folds):
        for epoch in range(2):
            vb.write_predictions(
                random_scores(DEMO, epoch, fold.test + fold.validation), tmp_path / f"out/split{index}/d_{epoch}.json"
            )
    command = ["score", tmp_path / "out", "-d", "demo", "--epoch", "validation", "--split"]
    assert "chosen on validation (unchecked)" in cli(*command, "canonical").out
    held = tmp_path / "held.json"
    cli("split", "export", "canonical", "-d", "demo", "--format", "pgl-sum", "--hold-out-validation", "-o", held)
    assert "Epoch: chosen on validation." in cli(*command, held).out


def test_an_unchecked_entry_stays_so_through_export_and_on_the_site(stand_in, cli, tmp_path):
    boards = tmp_path / "boards"
    vb.new_board("lab", "summe", boards, split="canonical")
    vb.write_predictions(random_scores(vb.load("summe")), tmp_path / "merged.json")
    entry = vb.submit(tmp_path / "merged.json", "lab", boards, method="m", features="f", epoch_choice="none").entry
    cli("leaderboard", "export", "lab", "m", "--boards", boards, "-o", tmp_path / "back")
    moved = shutil.copy(tmp_path / "back" / "predictions.json", tmp_path / "moved.json")
    assert {vb.evaluate(path, "summe", split="canonical").held_out for path in (tmp_path / "back", moved)} == {
        "unchecked"
    }
    cli("leaderboard", "site", "--boards", boards, "-o", tmp_path / "site")
    pages = ("index.html", "boards/lab/index.html", f"boards/lab/{entry.id}.html")
    assert all("unchecked" in (tmp_path / "site" / page).read_text() for page in pages)


def test_another_gtscore_of_tvsum_marks_the_result(stand_in, stand_in_data, tmp_path):
    import h5py

    other = shutil.copyfile(stand_in_data / "h5" / "tvsum_captions.h5", tmp_path / "tvsum_captions.h5")
    with h5py.File(other, "r+") as file:
        file["video_1/gtscore"][:] = file["video_1/gtscore"][()][::-1]
    tvsum = vb.get_data("tvsum", other)
    assert vb.evaluate(random_scores(tvsum), tvsum).signature.endswith("|nonstandard")


@pytest.mark.parametrize("name", ["split0_lr0.1/results/p.json", "kfold0/p.json", "tvsum_fold_2/a/b/p.json"])
def test_other_names_of_one_folds_file(tmp_path, name):
    vb.write_predictions(random_scores(DEMO), tmp_path / name)
    with pytest.raises(vb.InputError, match="named as fold"):
        vb.evaluate(tmp_path / name, DEMO, split="canonical")


@pytest.mark.parametrize(
    "name", ["merged_folds0-4.json", "cv_folds_5/oof.json", "5-fold-1e-4/p.json", "oof_fold5.json"]
)
def test_names_of_merged_files(tmp_path, name):
    vb.write_predictions(random_scores(DEMO), tmp_path / name)
    assert [vb.evaluate(tmp_path / name, DEMO, split=split).scored_videos for split in (None, "canonical")] == [30, 30]


def test_the_files_beside_it_say_that_folds_count_from_1(tmp_path):
    for fold in range(1, 6):
        vb.write_predictions(random_scores(DEMO, fold), tmp_path / f"fold{fold}.json")
    with pytest.raises(vb.InputError, match="fold=0"):
        vb.evaluate(tmp_path / "fold1.json", DEMO, split="canonical", fold=1)
    whole, first = (
        vb.evaluate(*given, DEMO, split="canonical", **fold)
        for *given, fold in ((tmp_path, {}), (tmp_path / "fold1.json", {"fold": 0}))
    )
    assert first.metrics == whole.folds[0]


def test_another_runs_split_beside_the_predictions_is_refused(tmp_path):
    vb.run("position", DEMO, tmp_path / "one")
    vb.run("position", DEMO, tmp_path / "other", split="canonical-seed1")
    shutil.copy(tmp_path / "other" / "predictions.json", tmp_path / "one")
    with pytest.raises(vb.InputError, match="the split beside it is canonical"):
        vb.evaluate(tmp_path / "one", DEMO)
