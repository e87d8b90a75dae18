import io
import json
import shutil
import tarfile
import zipfile

import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5, community_video, random_scores, training_only_h5, write_h5
from vsumbench.store.contents import pack_files


def test_tvsums_mat_zip_tsvs_and_archive_give_the_same_dataset(data, tmp_path, monkeypatch):
    mat, zipped = data / "upstream/tvsum/ydata-tvsum50.mat", data / "upstream/tvsum/ydata-tvsum50-data.zip"
    zipfile.ZipFile(zipped).extractall(tmp_path / "tsv")
    with tarfile.open(tmp_path / "download", "w:gz") as archive:
        archive.add(zipped, "ydata-tvsum50-v1_1/ydata-tvsum50-data.zip")
    found = []
    for index, source in enumerate(
        [shutil.copyfile(mat, tmp_path / "renamed"), zipped, tmp_path / "tsv", tmp_path / "download"]
    ):
        monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / f"home{index}"))
        found.append([video.to_record() for video in vb.get_data("tvsum", source)])
        np.testing.assert_equal(found[-1], found[0])
    assert found[0][3]["title"] == "ŠKODA Tips How to Repair Your Tyre"
    with h5py.File(data / "h5/tvsum_captions.h5") as h5:
        np.testing.assert_equal(found[0][3]["gtscore"], h5["video_4/gtscore"][()])


@pytest.mark.parametrize(("name", "has_ranks"), [("summe", True), ("tvsum", False)])
def test_a_community_h5_alone(data, name, has_ranks):
    dataset = vb.get_data(name, data / f"h5/{name}_captions.h5")
    file = f"sum-ind/{dataset.info.title}/split0/result.h5"
    expected = json.loads((data / "predictions/expected.json").read_text())[file]
    result = vb.evaluate(data / "predictions" / file, dataset)
    assert result.metrics["f1"] == pytest.approx(expected["f1"]) and result.standard
    assert result.metrics.get("kendall") == (pytest.approx(expected["kendall"]) if has_ranks else None)
    assert dataset.feature_names == (f"{name}_captions",)
    if not has_ranks:
        assert "ydata-tvsum50.mat" in result.notes[0]
        with pytest.raises(vb.MissingDataError, match=r"ydata-tvsum50\.mat"):
            vb.evaluate(data / "predictions" / file, dataset, metrics=["kendall"])


def test_summes_files_are_known_by_length_and_may_come_one_by_one(stand_in_data, tmp_path):
    summe = vb.get_data("summe", shutil.copyfile(stand_in_data / "upstream/summe/GT/Jumps.mat", tmp_path / "Scuba.mat"))
    assert summe["Jumps"].labelled and not summe["Scuba"].labelled
    summe = vb.get_data("summe", stand_in_data / "upstream/summe/GT/Scuba.mat")
    assert vb.evaluate({key: summe[key].gtscore for key in ("Jumps", "Scuba")}, summe).metrics[
        "kendall"
    ] == pytest.approx(1)


def test_a_file_of_another_dataset_is_refused_but_passed_over_in_a_folder(stand_in_data, tmp_path):
    for name, file in (("tvsum", "summe"), ("ovp", "tvsum")):
        with pytest.raises(vb.InputError, match=f"holds {file}, not {name}"):
            vb.get_data(name, stand_in_data / f"h5/{file}_captions.h5")
    with pytest.raises(vb.InputError, match="holds ovp, not tvsum"):
        vb.get_data("tvsum", training_only_h5(tmp_path / "a.h5", "ovp"))
    with pytest.raises(vb.InputError, match="video_1 has 600 frames, but 4494"):
        vb.get_data("summe", community_h5(tmp_path / "b.h5"))
    with pytest.raises(vb.InputError, match="has nothing of summe"):
        vb.get_data("summe", stand_in_data / "upstream/tvsum")
    assert vb.get_data("summe", stand_in_data / "h5").feature_names == ("summe_captions",)


@pytest.mark.parametrize("stem", ["eccv16_dataset_ovp_google_pool5", "googlenet"])
def test_features_of_unknown_checksum_are_never_googlenet(tmp_path, stem):
    (name,) = vb.get_data("ovp", training_only_h5(tmp_path / f"{stem}.h5", "ovp")).feature_names
    assert name.startswith(stem) and name != "googlenet"
    with pytest.raises(vb.MissingDataError, match="Could not download"):
        vb.load("ovp").features("googlenet")


def test_rescaled_ratings_are_restored_and_subsampled_ones_dropped(stand_in, stand_in_data, tmp_path, monkeypatch):
    tvsum = vb.load("tvsum")
    full, short = tvsum["video_5"], tvsum["video_2"]  # whose clips of 50 frames do not begin at steps
    with h5py.File(stand_in_data / "h5/tvsum_captions.h5") as h5:
        copy = {v.id: {name: array[()] for name, array in h5[v.id].items()} for v in (full, short)}
    copy[full.id]["user_scores"], copy[short.id]["user_scores"] = (full.user_scores - 1) / 4, short.user_scores[:, ::15]
    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / "other"))
    imported = vb.get_data("tvsum", write_h5(tmp_path / "copy.h5", copy))
    np.testing.assert_equal(imported[full.id].user_scores, full.user_scores)
    assert imported[short.id].user_scores is None


def test_an_own_dataset_is_not_overwritten_unasked(cli, tmp_path):
    first, second = community_h5(tmp_path / "a/mine.h5"), community_h5(tmp_path / "b/mine.h5", seed=1)
    for _ in range(2):
        cli("data", "get", "mine", "--from", first, "--fps", 30)
    before = vb.load("mine").features()["video_1"]
    assert "--replace" in cli("data", "get", "mine", "--from", second, code=2).err
    np.testing.assert_equal(vb.load("mine").features()["video_1"], before)
    cli("data", "get", "mine", "--from", second, "--replace")
    assert not np.array_equal(vb.load("mine").features()["video_1"], before)
    assert "mine (4-d" in cli("data", "list").out


@pytest.mark.parametrize("name", ["../up", "demo", "a/b", ""])
def test_names_that_cannot_be_used(cli, tmp_path, name):
    assert "name" in cli("data", "get", name, "--from", community_h5(tmp_path / "a.h5"), code=2).err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"change_points": [[1, 300], [301, 600]]}, r"shot 1 is \[301, 600\]"),
        ({"change_points": [[0, 300], [300, 599]]}, "without overlap"),
        ({"picks": np.arange(1, 600, 15)}, "begins with frame 0"),
        ({"gtscore": np.ones(39)}, "39 values for 40 picks"),
        ({"gtscore": np.full(40, np.nan)}, "finite numbers"),
        ({"user_summary": np.ones((600, 3))}, "annotators x 600 frames"),
        ({"features": np.ones((39, 4))}, "39 rows"),
        ({"user_summary": np.arange(600) % 5 + 1}, "name it user_scores"),
        ({"change_points": [[0, 19], [20, 39]]}, "frames, not steps"),
        ({"n_frames": [600, 600]}, "one number"),
        ({"n_frames": 10**12}, "are allowed"),
    ],
)
def test_a_wrong_h5_is_refused_whole(tmp_path, change, cause):
    random = np.random.default_rng(0)
    file = write_h5(
        tmp_path / "a.h5", {"video_1": community_video(random), "video_2": community_video(random) | change}
    )
    with pytest.raises(vb.InputError, match=f"video_2.*{cause}"):
        vb.get_data("mine", file)
    with pytest.raises(vb.InputError, match="Unknown dataset"):
        vb.load("mine")


def test_mr_hisums_layout_and_split_file(tmp_path):
    random = np.random.default_rng(0)
    shots = np.arange(0, 120, 6)[:, None] + [0, 5]
    videos = {
        f"video_{n}": {"gtscore": random.random(120), "change_points": shots, "gt_summary": random.random(120) < 0.15}
        for n in range(1, 5)
    }
    dataset = vb.get_data("hisum", write_h5(tmp_path / "a.h5", videos))
    split = {"train_keys": ["video_1"], "val_keys": ["video_2"], "test_keys": ["video_3", "video_4"]}
    (tmp_path / "split.json").write_text(json.dumps(split))
    result = vb.evaluate({id: video["gtscore"] for id, video in videos.items()}, dataset, split=tmp_path / "split.json")
    assert [result.metrics[name] for name in ("kendall", "map50", "map15")] == pytest.approx([1, 1, 1])
    assert result.scored_videos == 2 and 0 < result.metrics["f1"] < 1


def test_ytvt_from_the_authors_layouts(stand_in_data, tmp_path):
    ytvt = vb.get_data("ytvt", stand_in_data / "upstream/ytvt")
    assert (len(ytvt), sum(video.subset == "validation" for video in ytvt)) == (10, 2)
    listed, earlier = ytvt.ids[0], "-bcdefghijK"
    text = {
        id: {"category": "Sports", "query": "Cycling", "title": "Bikes", "description": ""} for id in (listed, earlier)
    }
    (tmp_path / "text.json").write_text(json.dumps(text))
    for id in text:
        write_h5(tmp_path / "features" / f"{id}.h5", {"features": np.ones((9, 4))})
    ytvt = vb.get_data("ytvt", tmp_path)
    assert len(ytvt) == 11 and ytvt[listed].subset == "train"
    assert (ytvt[earlier].text.title, ytvt[earlier].n_steps, ytvt.features()[earlier].shape) == ("bike", 9, (9, 4))


def test_archive_paths_lead_nowhere(tmp_path):
    content = community_h5(tmp_path / "a.h5").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(f"../../../../../../../..{tmp_path}/escaped.h5", content)
    assert vb.get_data("mine", tmp_path / "a.zip").feature_names == ("escaped",)
    assert not (tmp_path / "escaped.h5").exists()


def test_an_archive_that_declares_too_much_is_refused_unread(tmp_path):
    member = tarfile.TarInfo("huge.h5")
    member.size = 8 * 10**9
    (tmp_path / "a.tar").write_bytes(member.tobuf())
    with pytest.raises(vb.InputError, match="unpacks to more than 2 GiB"):
        vb.get_data("mine", tmp_path / "a.tar")
    content = b""
    for _ in range(4):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("inner.zip", content)
        content = packed.getvalue()
    (tmp_path / "b.zip").write_bytes(content)
    with pytest.raises(vb.InputError, match=r"b\.zip:inner\.zip.*nested"):
        vb.get_data("mine", tmp_path / "b.zip")


@pytest.mark.parametrize("damage", ["flip", "cut"])
def test_damage_in_the_store_is_found_and_never_scored(cli, tmp_path, home, damage):
    mine = vb.get_data("mine", community_h5(tmp_path / "a.h5"))
    scores, path = random_scores(mine), pack_files("mine")["videos"]
    content = path.read_bytes()
    path.write_bytes(content.replace(b'"n_frames": 600', b'"n_frames": 601') if damage == "flip" else content[:20_000])
    assert f"{path} is damaged" in cli("data", "verify", code=2).err
    with pytest.raises(vb.InputError, match="damaged"):
        vb.evaluate(scores, "mine")


def test_options_are_kept_and_a_copy_of_a_benchmark_scores_like_it(data, tmp_path):
    file = community_h5(tmp_path / "a.h5")
    vb.get_data("mine", file, annotators="max", fps=24)
    again = vb.get_data("mine", file)
    assert (again.info.annotators, again["video_1"].fps) == ("max", 24)
    copy = vb.get_data("other-shots", data / "h5/summe_captions.h5")
    assert vb.evaluate(data / "predictions/dr-dsn/result.h5", copy).metrics["f1"] == pytest.approx(0.470702, abs=1e-6)


def test_a_later_h5_takes_nothing_away(stand_in, tmp_path):
    video = vb.load("tvsum")["video_5"]
    bare = {"n_frames": video.n_frames, "picks": video.picks, "change_points": video.shots}
    tvsum = vb.get_data("tvsum", write_h5(tmp_path / "a.h5", {video.id: bare | {"features": video.picks[:, None]}}))
    np.testing.assert_equal(tvsum[video.id].user_summary, video.user_summary)
    assert tvsum.features().name == "tvsum_captions"
    with pytest.raises(vb.InputError, match="other steps for video_5"):
        vb.get_data("tvsum", write_h5(tmp_path / "b.h5", {video.id: bare | {"picks": video.picks[::2]}}))
