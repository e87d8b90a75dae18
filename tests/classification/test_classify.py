import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import as_lists
from vsumbench.classification.classifier import load_classifier, train_classifier
from vsumbench.classification.classify import classify
from vsumbench.classification.saved import read_classification
from vsumbench.core.catalog import DatasetInfo
from vsumbench.store.backings import InMemory
from vsumbench.summary.select import summarize

SAMPLES = Path(__file__).parents[1] / "samples" / "classification"
QUICK = {"preset": "small", "settings": {"epochs": 1, "layers": 1}}


def changed(demo, video=lambda v: v, rows=lambda id, rows: rows):
    features = {id: rows(id, demo.features()[id]) for id in demo.ids}
    return InMemory(demo.info, map(video, demo), {"synthetic": features})


def test_summaries_of_the_shots_that_show_the_class_beat_crops_and_the_others_lose():
    """Synthetic: 20 shots of 2 rows each, of which 3 show the class."""
    random, videos, features, shows = np.random.default_rng(0), [], {}, {}
    shots = np.arange(0, 600, 30)[:, None] + [0, 29]
    for index in range(80):
        id, label = f"v{index}", index % 4
        shows[id] = (random.permutation(20) < 3).repeat(2).astype(float)
        features[id] = random.normal(0, 0.3, (40, 8)) + 2 * shows[id][:, None] * np.eye(8)[label] + np.eye(8)[7]
        videos.append(vb.Video(id, 600, label="abcd"[label], picks=np.arange(0, 600, 15), shots=shots))
    dataset = InMemory(DatasetInfo("hidden", synthetic=True), videos, {"made": features})
    methods = {"those": shows, "others": {id: 1 - values for id, values in shows.items()}}
    table = classify(methods, dataset, preset="small", settings={"epochs": 5})

    assert table["full video"][1].accuracy > 0.95 and len(table.labels) == 24
    for ratio in (0.05, 0.1, 0.15):
        those, crops, others = (table[name][ratio] for name in ("those", "random crops", "others"))
        assert those.accuracy > 0.9 and those.accuracy > crops.accuracy > others.accuracy
        assert table.beats("those", ratio) == ["random crops", "random scores"] and not table.beats("others", ratio)
        assert those.kept == pytest.approx(ratio) == crops.kept
        assert {len(classes) for classes in crops.predicted.values()} == {10}


def test_the_shares_kept_are_those_of_the_standard_summaries(judge, demo, truth):
    for ratio, cell in judge({"truth": truth})["truth"].items():
        for id, share in cell.shares.items():
            frames = truth[id].repeat(15)[: demo[id].n_frames]
            assert share == pytest.approx(summarize(frames, demo[id].shots, ratio).mean(), abs=1e-6)


def test_empty_summaries_count_as_wrong(judge, truth, tested):
    table = judge({"gaps": truth | {id: 0 * truth[id] for id in tested[:3]}, "truth": truth}, ratios="15%,1%")
    assert table["truth"][0.15].accuracy == 1
    assert (table["gaps"][0.15].accuracy, table["gaps"][0.15].empty) == (pytest.approx(6 / 9), 3)
    assert table["gaps"][0.15].predicted[tested[0]] == [None]
    assert (table["truth"][0.01].accuracy, table["truth"][0.01].kept) == (0, 0)  # no shot is that short
    assert any("gaps 3 of 9" in note for note in table.notes)
    lost = [table.labels[id] for id in tested[:3]]
    assert table["gaps"][0.15].per_class == pytest.approx({name: 1 - lost.count(name) / 3 for name in table.classes})


def test_a_binary_summary_is_judged_only_where_it_fits(judge, demo):
    table = judge({"person": {video.id: video.user_summary[0] for video in demo}})
    assert list(table["person"]) == [0.15] and "| person | - | - | - | - |" in table.to_markdown()
    with pytest.raises(vb.InputError, match="over the budget of 15%"):
        judge({"all": {video.id: np.ones(video.n_frames) for video in demo}})


def test_a_row_depends_on_no_other_row_or_ratio(judge, truth):
    alone, among = judge([], ratios=0.1), judge({"truth": truth})
    assert alone.signature == among.signature
    assert all(alone[name][0.1] == among[name][0.1] for name in ("random crops", "random scores"))


def test_the_classifier_is_trained_once_and_never_sees_a_test_video(demo, tested, caplog):
    caplog.set_level("INFO", "vsumbench")
    first = train_classifier(demo, **QUICK)
    assert train_classifier(demo, **QUICK).digest == first.digest and caplog.text.count("Training the") == 1
    first.path.unlink()
    other_tests = changed(demo, rows=lambda id, rows: -rows if id in tested else rows)
    assert train_classifier(other_tests, **QUICK).digest == first.digest and caplog.text.count("Training the") == 2
    other_training = changed(demo, rows=lambda id, rows: rows if id in tested else -rows)
    assert train_classifier(other_training, **QUICK).digest != first.digest
    assert train_classifier(demo, **QUICK, seed=1).digest != first.digest


def test_validation_videos_can_choose_the_epoch():
    record = train_classifier("demo", preset="small", settings={"epochs": 3, "epoch": "validation"}).record
    assert record.epoch == 1 + np.argmax([row["validation"] for row in record.curve])


def test_the_signature_follows_what_changes_the_figures(demo, frozen, tested):
    def signature(dataset=demo, **options):
        return classify([], dataset, **{"classifier": frozen, "draws": 1, "ratios": 0.1} | options).signature

    plain = signature()
    assert f"|classifier:{frozen.digest[:8]}|" in plain and plain.endswith("|synthetic")
    others = {
        signature(draws=2),
        signature(selection="top-frames"),
        signature(classifier=train_classifier(demo, **QUICK)),
        signature(changed(demo, rows=lambda id, rows: rows + (id == tested[0]))),
        signature(changed(demo, lambda v: replace(v, shots=np.array([[0, v.n_frames - 1]])))),
    }
    assert len(others | {plain}) == 6 and signature(changed(demo)) == plain


def test_without_shots_the_best_frames_can_be_taken(demo, frozen, truth):
    bare = changed(demo, lambda video: replace(video, shots=None))
    with pytest.raises(vb.MissingDataError, match="selection='top-frames'"):
        classify([], bare, classifier=frozen)
    table = classify({"truth": truth}, bare, classifier=frozen, selection="top-frames", draws=1)
    assert table["truth"][0.05].kept == pytest.approx(0.05, abs=1e-3)


def test_the_command_prints_and_writes_every_format(cli, frozen, truth, tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps(as_lists(truth)))
    command = ["classify", file, "--name", "50%_a&b|c", "-d", "demo", "--classifier", frozen.path, "--draws", 1]
    shown = cli(*command, *(part for end in ("json", "tex", "md") for part in ("-o", tmp_path / f"table.{end}")))
    table = read_classification(tmp_path / "table.json")
    assert table.signature in shown.out and "100.0 [70.1, 100.0]" in shown.out and "gardening" in shown.out
    assert "synthetic test videos" in shown.out and "794" in shown.err and "No record of training" in shown.err
    assert r"50\%\_a\&b\textbar{}c & " in (tmp_path / "table.tex").read_text()
    assert r"| 50%\_a\&b\|c |" in (tmp_path / "table.md").read_text()
    assert json.loads(cli(*command, "--json").out) == table.to_dict()
    assert table.to_frame().shape == (1 + 3 * 3, 10)
    assert "part of the input" in cli(*command, "-o", file, code=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-d", "summe"], "have no classes"),
        (["--split", "canonical"], "one fold"),
        (["--ratios", "5,10"], "between 0 and 1"),
        (["--ratios", "nan"], "between 0 and 1"),
        (["--draws", 0], "from 1 to"),
        (["--selection", "best"], "top-frames"),
        (["--set", "layer=2"], "Did you mean 'layers'"),
        (["--models", "ridge"], "Add --train-on"),
        (["--train-on", "summe", "--models", "vasnt"], "Did you mean 'vasnet'"),
        (["--classifier", "nowhere"], "not there"),
        (["--classifier", SAMPLES / "table.json"], "not a vsumbench-classifier file"),
        (["--classifier", SAMPLES / "classifier.safetensors", "--preset", "small"], "frozen"),
        ([SAMPLES / "classifier.safetensors"], "not a vsumbench-checkpoint file"),
        (["nowhere"], "not there"),
        (["x", "--name", "full video"], "already has a row"),
        (["-o", "table.txt"], "ends in"),
    ],
)
def test_bad_input_is_refused_before_any_training(cli, home, arguments, message):
    dataset = [] if "-d" in arguments else ["-d", "demo"]
    assert message in cli("classify", *dataset, *arguments, code=2).err
    assert not (home / "classifiers").exists()


def test_predictions_are_checked_as_for_scoring(judge, truth, tested):
    id = tested[0]
    for fault, message in (
        ({id: truth[id][1:]}, "Nothing is padded"),
        ({id: truth[id] - 1}, "rescale='minmax'"),
        ({id: truth[id] * np.nan}, "must be finite"),
        ({id.upper(): truth[id]}, "same video twice"),
    ):
        with pytest.raises(vb.InputError, match=message):
            judge({"mine": truth | fault})
    with pytest.raises(vb.InputError, match="has no video vidoe"):
        judge({"mine": {"vidoe" if key == id else key: values for key, values in truth.items()}})
    assert judge({"mine": truth | {id: truth[id] - 1}}, rescale="minmax")["mine"][0.15].accuracy == 1


def test_stored_files_of_version_1_still_open_and_give_their_answers(judge, truth):
    stored = read_classification(SAMPLES / "table.json")
    again = judge({"truth": truth}, classifier=load_classifier(SAMPLES / "classifier.safetensors"), ratios=0.15)
    assert again.signature == stored.signature
    for row in stored.rows:
        assert [cell.predicted for cell in again[row.name].values()] == [cell.predicted for cell in row.cells]


def test_a_stored_classifier_of_version_2_opens():
    stored = load_classifier(SAMPLES / "classifier-2.safetensors")
    assert stored.classes == sorted({video.label for video in vb.load("demo")})
    assert classify([], "demo", classifier=stored, draws=1, ratios=0.15)["full video"][1].accuracy == 1


def test_a_table_of_version_2_keeps_its_figures():
    stored, table = json.loads((SAMPLES / "table-2.json").read_text()), read_classification(SAMPLES / "table-2.json")
    for row in stored["rows"]:
        for cell in row["cells"]:
            found = table[row["name"]][cell["ratio"]]._asdict()
            assert found.pop("predicted") == cell.pop("predicted")
            assert found == {name: pytest.approx(value, abs=1e-12) for name, value in cell.items()}
