"""The datasets that are imported as whole releases, from `data get` to a score and an export."""

import json
import shutil
import zipfile
from dataclasses import replace

import datasets
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import as_lists, community_h5, random_scores, write_h5
from support.releases import most_replayed_video, real_release, write_sample
from vsumbench.core.spec import builtin_names, dataset_spec
from vsumbench.store import import_features
from vsumbench.store.writer import save_dataset

NAMES = [name for name in builtin_names() if dataset_spec(name).read_release]
RANKS = {"tau": "kendall", "rho": "spearman"}


def scored(cli, path, name, *options):
    return json.loads(cli("score", path, "--dataset", name, *options, "--json").out)


def agrees(result, check, names, catalog):
    expected = json.loads((check / "expected.json").read_text())
    found = {row["video"]: row for row in result["videos"]}
    pairs = [(found.pop(catalog.resolve(id)), theirs) for id, theirs in expected["items"].items()]
    assert not found
    for ours, theirs in [*pairs, (result["metrics"], expected["metrics"])]:
        assert {name: ours[names.get(name, name)] for name in theirs} == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "names"),
    [("mrhisum", {"f": "f1"}), ("mosu", RANKS), ("videoxum", RANKS | {"f_mean": "f1", "f_max": "f1_max"})],
)
def test_the_authors_values_on_made_up_labels(cli, data, name, names):
    check = data / "benchmarks" / name / "check"
    assert "The whole release has" in cli("data", "get", name, "--from", check).err
    result = scored(cli, check / "predictions.json", name, "--split", "official")
    agrees(result, check, names, vb.load(name).catalog)


@pytest.mark.parametrize(
    ("folder", "file", "options", "names"),
    [
        ("qfvs", "predictions.npz", "qfvs --split official", {"f": "f1"}),
        ("youtube-highlights", "predictions.json", "youtube-highlights", {}),
        ("tvsum-highlights", "predictions.json", "tvsum --split highlights", {"map": "top5_map"}),
    ],
)
def test_the_authors_values_on_real_labels(cli, real, releases, data, monkeypatch, folder, file, options, names):
    monkeypatch.setattr("vsumbench.scoring.references.MOST_DRAWS", 5)
    check, options = data / "benchmarks" / folder / "check", options.split()
    agrees(scored(cli, check / file, *options), check, names, vb.load(options[0]).catalog)


def test_moment_detrs_published_values_from_one_file_of_the_release(cli, data):
    folder = data / "benchmarks" / "qvhighlights"
    cli("data", "get", "qvhighlights", "--from", folder / "highlight_val_release.jsonl")
    result = scored(cli, folder / "predictions/moment_detr.jsonl", "qvhighlights")
    assert "|split:official-val#" in result["signature"] and "nonstandard" not in result["signature"]
    metrics = result["metrics"]
    names = [f"{metric}_{level}" for level in ("fair", "good", "very_good") for metric in ("map", "hit1")]
    assert [round(100 * metrics[name], 2) for name in names] == [67.77, 66.45, 58.09, 64.45, 35.65, 55.55]
    assert "tests on the test part" in cli("split", "audit", "official", "--dataset", "qvhighlights", code=2).err


def test_the_audit_finds_the_two_videos_that_straddle_mrhisums_training_and_validation(cli, data):
    vb.get_data("mrhisum", real_release("mrhisum", data))
    audit = json.loads(cli("split", "audit", "official", "--dataset", "mrhisum", "--json").out)
    assert audit["ok"] and audit["sizes"] == [{"train": 27_892, "validation": 2_000, "test": 2_000}]
    assert audit["validation_leaks"] == {"0": list(audit["same_videos"])}
    assert audit["same_videos"] == {f"mrhisum/video_{n}": f"mrhisum/video_{n + 6}" for n in (23835, 23838)}


def test_a_video_in_training_and_validation_leaves_the_split_usable(cli, tmp_path):
    table = write_sample("mrhisum", tmp_path) / "metadata.csv"
    table.write_text(table.read_text().replace("synthetic04", "synthetic00"))
    dataset = vb.get_data("mrhisum", tmp_path)
    assert vb.audit_split("official", dataset).validation_leaks == {0: ["mrhisum/video_5"]}
    assert vb.evaluate(random_scores(dataset), dataset, split="official").scored_videos == 3


def test_a_real_csta_run_is_read_as_summaries_of_the_listed_durations(cli, data, tmp_path):
    folder = data / "benchmarks" / "mrhisum"
    run = dict(list(json.loads((folder / "predictions/summary_results.json").read_text()).items())[:20])
    rows = (line.split(",") for line in (folder / "metadata.csv").read_text().splitlines()[1:])
    seconds, random = {row[0]: row[4] for row in rows}, np.random.default_rng(0)
    labels = {id: most_replayed_video(random, int(seconds[id])) | {"gt_summary": run[id]} for id in run}
    vb.get_data("mrhisum", write_h5(tmp_path / "mr_hisum.h5", labels))
    (tmp_path / "summary_results.json").write_text(json.dumps(run))
    metrics = scored(cli, tmp_path / "summary_results.json", "mrhisum")["metrics"]
    assert metrics["f1"] == 1 and "kendall" not in metrics


@pytest.mark.parametrize("name", NAMES)
def test_each_scores_under_its_own_protocol_and_exports_and_comes_back(cli, tmp_path, monkeypatch, name):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    dataset = vb.get_data(name, write_sample(name, tmp_path / "synthetic"))
    (path := tmp_path / "scores.json").write_text(json.dumps(as_lists(random_scores(dataset))))
    result = scored(cli, path, name)
    assert f"|{dataset_spec(name).info.protocol}.v1|" in result["signature"]
    assert "official" in cli("split", "list", "--dataset", name).out

    cli("data", "export", name, tmp_path / "parquet", "--split", "official")
    fold = vb.load_split("official", dataset).folds[0]
    exported = datasets.load_dataset(str(tmp_path / "parquet"), "fold0").with_format("numpy")
    for loaded in (vb.load_dataset(name, split="official", fold=0), exported):
        assert {part: tuple(rows["key"]) for part, rows in loaded.items()} == fold.parts
        row = loaded["test"][0]
        video = dataset[row["video"]]
        assert (row.get("group"), row["raw_query"] or "") == (video.group, video.raw_text.query)
        for annotation, values in video.annotations.items():
            np.testing.assert_allclose(row[annotation], values, atol=1e-7)

    cli("data", "export", name, tmp_path / "copy.h5")
    assert "not read" not in cli("data", "get", "copy", "--from", tmp_path / "copy.h5").err
    again = scored(cli, path, "copy")
    assert again["metrics"] == pytest.approx(result["metrics"])
    assert vb.load("copy")[video.id].annotations.keys() == video.annotations.keys()


@pytest.mark.parametrize("name", NAMES)
def test_an_archive_or_a_file_at_a_time_gives_what_the_folder_gives(tmp_path, name):
    def signature():
        dataset = vb.load(name)
        found = vb.evaluate(random_scores(dataset, ids=sorted(dataset.ids)), dataset, split="official").signature
        vb.remove_data(name)
        return found

    folder = write_sample(name, tmp_path / "synthetic")
    vb.get_data(name, folder)
    expected = signature()
    vb.get_data(name, shutil.make_archive(tmp_path / "release", "gztar", tmp_path, "synthetic"))
    assert signature() == expected
    if name != "qfvs":  # whose summaries mean nothing without the tags
        for path in sorted(folder.iterdir(), reverse=True):
            vb.get_data(name, path)
        assert signature() == expected


@pytest.mark.parametrize("name", NAMES)
def test_each_trains_on_its_official_split(cli, tmp_path, name):
    dataset, random = vb.get_data(name, write_sample(name, tmp_path / "synthetic")), np.random.default_rng(0)
    rows = {video.group or video.id: random.random((video.n_steps, 4)) for video in dataset}
    vb.add_features(name, write_h5(tmp_path / "rows.h5", rows), "rows")
    cli("run", "ridge", "--dataset", name, "--features", "rows", "-o", tmp_path / "run")
    result = scored(cli, tmp_path / "run", name, "--split", "official")
    assert result["held_out"] == "checked" and result["signature"].startswith(f"{name}|split:official#")


def test_triplesumms_version_of_mrhisum_is_signed_apart(tmp_path):
    results = []
    for name in ("mrhisum", "mrhisum-triplesumm"):
        dataset = vb.get_data(name, write_sample(name, tmp_path / name))
        results.append(vb.evaluate(random_scores(dataset), dataset, split="official"))
    assert results[0].metrics["kendall"] == results[1].metrics["kendall"]  # the labels are the same
    assert not results[0].signature.agrees_with(results[1].signature)


@pytest.mark.parametrize(
    ("name", "other", "file", "cause"),
    [
        ("mrhisum", "mrhisum-triplesumm", "mrhisum_gt.h5", "should have gtscore"),
        ("mrhisum-triplesumm", "mrhisum", "mr_hisum.h5", "should have gt_score"),
        ("mrhisum", "mosu", "mosu_split.json", "ids are video_1"),
        ("mrhisum-triplesumm", "mosu", "mosu_gt.h5", "are of MoSu"),
        ("mosu", "mrhisum-triplesumm", "mrhisum_gt.h5", "a version of Mr.HiSum"),
        ("mosu", "mosu", "mosu_feat_visual_clip.h5", "None of these files is"),
        ("qvhighlights", "youtube-highlights", "youtube_highlight_val_release.jsonl", "None of these files is"),
    ],
)
def test_the_wrong_files_are_refused_and_nothing_is_stored(cli, home, tmp_path, name, other, file, cause):
    assert cause in cli("data", "get", name, "--from", write_sample(other, tmp_path) / file, code=2).err
    assert not list(home.rglob("*.sqlite"))


def test_other_labels_need_replace_and_other_files_in_a_folder_are_left(cli, tmp_path):
    (write_sample("mrhisum", tmp_path) / "losses.csv").write_text("epoch,loss\n1,0.5\n")
    assert vb.get_data("mrhisum", tmp_path)["video_1"].shots[[0, -1]].tolist() == [[0, 3], [56, 59]]
    other = write_h5(tmp_path / "new/mr_hisum.h5", {"video_1": most_replayed_video(np.random.default_rng(1), 70)})
    assert "--replace" in cli("data", "get", "mrhisum", "--from", other, code=2).err
    dataset = vb.get_data("mrhisum", other, replace=True)
    assert (dataset["video_1"].n_frames, dataset["video_1"].subset, len(dataset)) == (70, "train", 9)


def test_large_features_stay_in_place_unless_they_came_out_of_an_archive(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(import_features, "MOST_COPIED_BYTES", 100)
    folder = write_sample("mosu", tmp_path / "synthetic")
    assert "visual_clip (4-d, a row per step, in place)" in cli("data", "get", "mosu", "--from", folder).out
    with zipfile.ZipFile(tmp_path / "audio.zip", "w") as archive:
        archive.write(folder / "mosu_feat_visual_clip.h5", "mosu_feat_audio_ast.h5")
    mosu = vb.get_data("mosu", tmp_path / "audio.zip")
    np.testing.assert_equal(mosu.features("audio_ast")["ABCD"], mosu.features("visual_clip")["ABCD"])
    assert [len(mosu.features("audio_ast")[id]) for id in ("abcd", "ABCD")] == [60, 63]


def test_features_that_were_added_to_the_labels_file_are_taken(tmp_path):
    video = most_replayed_video(np.random.default_rng(0), 50) | {"features": np.ones((50, 3))}
    dataset = vb.get_data("mrhisum", write_h5(tmp_path / "mr_hisum.h5", {"video_7": video}))
    assert dataset.features("imported")["video_7"].shape == (50, 3)


@pytest.mark.parametrize(("name", "file"), [("mrhisum", "mr_hisum.h5"), ("mosu", "mosu_gt.h5")])
def test_half_open_shots_and_gt_score_are_read_under_a_name_of_ones_own_too(tmp_path, name, file):
    path = write_sample(name, tmp_path) / file
    own, builtin = vb.get_data("mine", path), vb.get_data(name, path)
    for video in own:
        np.testing.assert_equal(video.shots, builtin[video.id].shots)
        np.testing.assert_allclose(video.gtscore, builtin[video.id].gtscore, atol=1e-7)


def test_a_dataset_that_a_user_stored_under_such_a_name_stays_theirs(cli, home, tmp_path):
    mine = vb.get_data("mine", community_h5(tmp_path / "a.h5"))
    expected = vb.evaluate(scores := random_scores(mine), mine).metrics
    save_dataset(replace(mine.info, name="mrhisum"), mine)
    assert vb.evaluate(scores, "mrhisum").metrics == expected
    folder = write_sample("mrhisum", tmp_path / "synthetic")
    assert "of your own" in cli("data", "get", "mrhisum", code=2).err
    assert "of your own" in cli("data", "get", "mrhisum", "--from", folder, code=2).err
    assert vb.get_data("mrhisum", folder, replace=True).info.protocol == "mrhisum"


@pytest.mark.parametrize("duration", ["258", "258.00", "2.58E+02"])
def test_a_duration_is_read_as_a_spreadsheet_writes_it(tmp_path, duration):
    (path := tmp_path / "metadata.csv").write_text(f"video_id,duration\nvideo_1,{duration}\n")
    assert vb.get_data("mrhisum", path)["video_1"].n_frames == 258


def test_queries_are_not_called_videos(cli, tmp_path):
    said = cli("data", "get", "qvhighlights", "--from", write_sample("qvhighlights", tmp_path)).out
    assert "queries, not videos, for qvhighlights" in said
    assert "Distinct test queries" in cli("split", "audit", "official", "--dataset", "qvhighlights").out


def test_list_and_doctor_know_them(cli, tmp_path):
    vb.get_data("videoxum", write_sample("videoxum", tmp_path))
    facts = json.loads(cli("doctor", "--json").out)["facts"]
    assert (facts["videoxum"], facts["mosu"]) == ("gtscore", "nothing stored")
    listed = {each["name"]: each for each in json.loads(cli("data", "list", "--json").out)["datasets"]}
    assert listed.keys() >= set(NAMES) and listed["videoxum"]["stored"] == ["summaries", "gtscore"]
    assert "lists (2.8 MB), labels (size unknown)" in cli("data", "list").out


def test_a_score_of_a_partial_release_says_so(cli, tmp_path):
    dataset = vb.get_data("mrhisum", write_sample("mrhisum", tmp_path / "synthetic"))
    scores = {video.id: video.gtscore for video in dataset}
    result, warning = vb.evaluate(scores, "mrhisum", split="official"), "3 of the 2,000 test items"
    assert warning in " ".join(result.notes) and result.signature.marks == ("nonstandard",)
    result.save(tmp_path / "result.json")
    assert warning in cli("table", tmp_path / "result.json", "mrhisum", "--format", "markdown").out


def test_one_fold_of_a_whole_release_is_not_called_a_part_of_the_release(releases):
    scores = {video.id: video.gtscore for video in vb.load("youtube-highlights")}
    notes = vb.evaluate(scores, "youtube-highlights", split="official", fold=0).notes
    assert notes == ("Left out 369 predictions for videos outside the test part.",)  # all but the 16 of dogs
