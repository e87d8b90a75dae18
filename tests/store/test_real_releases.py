"""The newer benchmarks' files as they really are, and what an import does with files that it cannot use."""

import json
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import random_scores, write_h5
from support.releases import most_replayed_video, write_sample
from vsumbench.store.manifest import remote_files

ANSWERS = Path(__file__).parents[1] / "samples" / "answers"


@pytest.fixture
def real_video(data):
    with h5py.File(data / "mrhisum-real" / "mr_hisum.h5") as file:
        return {key: array[()] for key, array in file["video_2"].items()}


@pytest.mark.parametrize("name", ["mrhisum", "mrhisum-triplesumm", "mine"])
def test_a_real_mrhisum_video_is_summarized_as_its_authors_do(data, real_video, tmp_path, name):
    if name == "mrhisum-triplesumm":
        real_video["gt_score"] = real_video.pop("gtscore")
    dataset = vb.get_data(name, write_h5(tmp_path / "labels.h5", {"video_2": real_video}))
    assert (dataset["video_2"].n_frames, dataset["video_2"].shots[-1].tolist()) == (137, [125, 135])
    protocol = "mrhisum" if name != "mine" else vb.Protocol("inclusive", shot_values="inclusive")
    for case in json.loads((data / "mrhisum-real" / "expected.json").read_text())["cases"]:
        chosen = []
        spy = vb.Metric("spy", lambda mask, _, to=chosen: to.append(mask) or 0, higher_is_better=True, judges="summary")
        result = vb.evaluate({"video_2": case["scores"]}, dataset, protocol=protocol, metrics=["f1", spy])
        assert np.flatnonzero(chosen[0]).tolist() == case["selected"]
        assert result.metrics["f1"] == pytest.approx(case["f"], abs=1e-7)
    again = vb.get_data("again", vb.export(name, tmp_path / "again.h5"))
    np.testing.assert_equal(again["video_2"].shots, dataset["video_2"].shots)


def test_shots_that_end_two_seconds_early_are_refused(tmp_path):
    video = most_replayed_video(np.random.default_rng(0), 60)
    video["change_points"][-1, 1] -= 2
    with pytest.raises(vb.InputError, match="60, or a second before"):
        vb.get_data("mrhisum", write_h5(tmp_path / "mr_hisum.h5", {"video_1": video}))


def test_labels_are_stored_when_only_some_videos_have_features(cli, tmp_path):
    assert "lack 2 videos" in cli("data", "get", "mrhisum", "--from", ANSWERS / "b18-half-filled").err
    assert (len(vb.load("mrhisum").catalog.labelled_ids), vb.load("mrhisum").features().ids) == (3, ("video_1",))

    videos = {id: most_replayed_video(np.random.default_rng(0), 50) for id in ("video_7", "video_8")}
    labels = write_h5(tmp_path / "labels.h5", videos)
    said = cli("data", "add-features", "mrhisum", labels, "--name", "rows", code=2).err
    assert "only labels" in said and "gtscore" not in said
    videos["video_8"]["features"] = np.ones((50, 3))
    assert vb.get_data("mrhisum", write_h5(tmp_path / "late.h5", videos), replace=True).features().ids == ("video_8",)


@pytest.mark.parametrize("in_place", [False, True])
def test_padded_segments_of_qfvs_features_are_joined(tmp_path, in_place):
    vb.get_data("qfvs", write_sample("qfvs", tmp_path / "labels"))
    rows, padded = np.random.default_rng(0).random((151, 4), np.float32), np.zeros((20, 200, 4), np.float32)
    padded[0, :100], padded[1, :51] = rows[:100], rows[100:]
    (tmp_path / "clip").mkdir()
    with h5py.File(tmp_path / "clip" / "P01_clip.h5", "w") as file:
        file.update(features=padded, seg_len=[100, 51] + [0] * 18)
    vb.add_features("qfvs", tmp_path / "clip", "clip", in_place=in_place)
    np.testing.assert_equal(vb.load("qfvs").features("clip")["P01_Book_Street"], rows[:150])


def test_qvhighlights_features_may_be_a_row_too_long_and_no_more(cli, tmp_path):
    video = vb.get_data("qvhighlights", write_sample("qvhighlights", tmp_path / "labels"))["0"]
    for rows, code in ((19, 2), (40, 2), (21, 0)):
        np.savez(path := tmp_path / f"{video.group}.npz", features=np.arange(rows * 2.0).reshape(rows, 2))
        cli("data", "add-features", "qvhighlights", path, "--name", "clip", code=code)
    assert vb.load("qvhighlights").features("clip")["0"][-1].tolist() == [38, 39]


def downloaded_qfvs(data, change=lambda name, content: content):
    """Puts the summaries into the store's downloads, nested as in GitHub's archive of a commit."""
    tags, archive = (file.path for file in remote_files("qfvs"))
    tags.parent.mkdir(parents=True)
    shutil.copy(data / "benchmarks/qfvs/Tags.mat", tags)
    with zipfile.ZipFile(data / "benchmarks/qfvs/origin_data.zip") as source, zipfile.ZipFile(archive, "w") as out:
        out.writestr("CHAN-fd74d9f/config/config.json", "{}")
        for name in source.namelist():
            out.writestr(f"CHAN-fd74d9f/data/{name}", change(name, source.read(name)))


def test_qfvs_comes_from_an_archive_whose_bytes_are_not_known(data):
    downloaded_qfvs(data)
    assert len(vb.get_data("qfvs")) == 180


def test_a_qfvs_download_with_another_summary_is_refused(data, home):
    downloaded_qfvs(data, lambda name, content: b"1\n2\n" if name.endswith("Book_Street_oracle.txt") else content)
    with pytest.raises(vb.MissingDataError, match="not the published ones"):
        vb.get_data("qfvs")
    assert not list(home.rglob("*.sqlite"))


@pytest.mark.parametrize(("name", "id"), [("mosu", "abcd"), ("mrhisum-triplesumm", "video_1")])
def test_triplesumms_youtube_ids_reveal_a_leak(tmp_path, name, id):
    table = write_sample(name, tmp_path / name) / f"{name.partition('-')[0]}_metadata.csv"
    table.write_text(f"video_id,youtube_id,duration\n{id},synthetic06,60\n")
    assert any(file.name == table.name for file in remote_files(name))
    vb.get_data(name, tmp_path / name)
    tested = vb.get_data("videoxum", write_sample("videoxum", tmp_path / "videoxum"))
    scores = vb.Predictions({None: random_scores(tested)}, provenance=vb.Provenance(trained_on=(name,)))
    with pytest.raises(vb.InputError, match=r"1 test video \(videoxum/v_synthetic06\)"):
        vb.evaluate(scores, tested)


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("qvhighlights", "val.jsonl", json.dumps({"qid": 1, "query": "q", "vid": "a_0_1", "duration": 9_000_000})),
        ("mrhisum", "metadata.csv", "video_id,duration\nvideo_1,4000000\n"),
        ("mosu", "mosu_metadata.csv", "video_id,duration\nabcd,1e300\n"),
    ],
)
def test_a_duration_of_months_is_refused(tmp_path, name, file, text):
    (tmp_path / file).write_text(text)
    with pytest.raises(vb.InputError, match="the limit is 3,600"):
        vb.get_data(name, tmp_path / file)


@pytest.mark.parametrize("name", ["mrhisum", "mosu", "videoxum", "qvhighlights", "youtube-highlights", "qfvs"])
def test_a_file_that_gives_nothing_is_refused_if_named_and_reported_if_in_a_folder(cli, tmp_path, name):
    folder = write_sample(name, tmp_path / "release")
    (stray := tmp_path / "val.jsonl").write_text('{"loss": 1}\n')
    assert "val.jsonl has nothing of" in cli("data", "get", name, "--from", folder, "--from", stray, code=2).err
    stray.rename(folder / stray.name)
    assert f"not of {name}: val.jsonl" in cli("data", "get", name, "--from", folder).err


def test_a_query_without_its_oracle_summary_is_not_dropped(tmp_path):
    (write_sample("qfvs", tmp_path) / "Oracle_Summaries/P02/Book_Street_oracle.txt").unlink()
    with pytest.raises(vb.InputError, match="P02/Book_Street has users' summaries"):
        vb.get_data("qfvs", tmp_path)


def test_without_a_split_rows_are_in_the_authors_parts(tmp_path):
    dataset = vb.get_data("videoxum", write_sample("videoxum", tmp_path))
    parts = {part: tuple(rows["key"]) for part, rows in vb.load_dataset(dataset).items()}
    assert parts == vb.load_split("official", dataset).folds[0].parts


def test_features_never_stay_with_other_videos_of_the_same_ids(tmp_path):
    def h5(name, steps):
        return write_h5(tmp_path / name, {"a": {"gtscore": np.arange(steps), "features": np.ones((steps, 2))}})

    vb.get_data("mine", h5("first.h5", 30))
    with pytest.raises(vb.InputError, match="other lengths than the stored features 'first'"):
        vb.get_data("mine", h5("second.h5", 40), replace=True)
    assert vb.get_data("mine", h5("second.h5", 30), replace=True).feature_names == ("first", "second")
