"""Bundles, suffixes and stand-ins that people import; removal; a read-only store."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5, write_h5
from support.mirror import mirror
from support.stand_in import CAPTIONS_WIDTH
from vsumbench.core.catalog import builtin_catalog
from vsumbench.store import backings
from vsumbench.store.contents import changing, pack_files
from vsumbench.store.writer import save_features


def test_one_folder_may_hold_every_datasets_files(data, caplog):
    tvsum, summe, fpvsum, ytvt = (vb.get_data(name, data / "upstream") for name in ("tvsum", "summe", "fpvsum", "ytvt"))
    assert all(dataset.holds("shots") and dataset.holds("user_summary") for dataset in (tvsum, summe))
    assert fpvsum.holds("gtscore") and len(ytvt) == 3081 and not ytvt.feature_names


@pytest.mark.parametrize("name", ["tvsum", "summe"])
def test_shots_may_come_first_and_a_later_h5_changes_nothing(data, tmp_path, name):
    vb.get_data(name, data / "upstream/shots")
    before = [video.to_record() for video in vb.get_data(name, data / "upstream" / name)]
    with h5py.File(copy := shutil.copyfile(data / f"h5/{name}_captions.h5", tmp_path / "copy.h5"), "r+") as h5:
        for id, record in zip(builtin_catalog(name).ids, before, strict=True):
            np.testing.assert_equal(record["shots"], h5[id]["change_points"][()])
            np.testing.assert_equal(record["user_summary"], h5[id]["user_summary"][()] > 0)
            h5[id]["gtscore"][:] = h5[id]["gtscore"][()] / 2
    np.testing.assert_equal([video.to_record() for video in vb.get_data(name, copy)], before)


def test_the_standard_shots_undo_others_and_a_result_file_brings_none(stand_in_data, tmp_path):
    standard = vb.get_data("tvsum", [stand_in_data / "upstream/tvsum", stand_in_data / "upstream/shots"])["video_1"]
    other = {"n_frames": 10597, "change_points": [[0, 99], [100, 10596]], "user_summary": np.arange(10597) < 100}
    assert len(vb.get_data("tvsum", write_h5(tmp_path / "a.h5", {"video_1": other}))["video_1"].shots) == 2
    np.testing.assert_equal(
        vb.get_data("tvsum", stand_in_data / "upstream/shots")["video_1"].to_record(), standard.to_record()
    )
    with pytest.raises(vb.InputError, match="has nothing of tvsum"):
        vb.get_data("tvsum", write_h5(tmp_path / "b.h5", {"video_1/shot_lengths": [100, 10497]}))


def test_dsnets_bundle(stand_in_data, tmp_path, monkeypatch):
    monkeypatch.setattr(backings, "GOOGLENET_WIDTH", CAPTIONS_WIDTH)
    bundle, random = tmp_path / "datasets", np.random.default_rng(0)
    for name in ("ovp", "youtube"):
        video = {
            "features": random.random((20, CAPTIONS_WIDTH)),
            "gtscore": random.random(20),
            "picks": np.arange(20) * 15,
        }
        video |= {"n_frames": 299, "change_points": [[0, 149], [150, 298]]}
        write_h5(bundle / f"eccv16_dataset_{name}_google_pool5.h5", dict.fromkeys(builtin_catalog(name).ids, video))
    for name in ("summe", "tvsum"):
        (bundle / f"eccv16_dataset_{name}_google_pool5.h5").symlink_to(stand_in_data / f"h5/{name}_captions.h5")
    with pytest.raises(vb.InputError, match="holds youtube, not ovp"):
        vb.get_data("ovp", bundle / "eccv16_dataset_youtube_google_pool5.h5")
    names = ("summe", "tvsum", "ovp", "youtube")
    assert [len(vb.get_data(name, bundle).features().ids) for name in names] == [25, 50, 50, 39]
    vb.run("ridge", "summe", split="augmented", output=tmp_path / "unknown checksums")
    for name in names[:2]:  # as if they had the known checksums
        with changing(name) as change:
            change.packs["features/googlenet"] = change.packs.pop(f"features/{vb.load(name).feature_names[0]}")
    vb.run("ridge", "summe", split="augmented", output=tmp_path / "known checksums")
    assert len(vb.load_checkpoint(tmp_path / "known checksums").records[0].seen) == 159


def test_the_ytvt_authors_folder(cli, tmp_path):
    folder, id, text = tmp_path / "SSPVS", "-bcdefghijK", {"title": "Bikes"}
    features = write_h5(folder / "x.h5", {"features": np.ones((9, 4))}).rename(tmp_path / "x.h5")
    (folder / "feat.z01").write_bytes(b"PK\x07\x08PK\x03\x04" + bytes(99))
    (folder / "feat.zip").write_bytes(bytes(99) + b"PK\x05\x06" + bytes(18))
    (folder / "damaged.zip").write_bytes(b"PK\x03\x04" + bytes(99))
    (folder / "SumMe_text_info.json").write_text(json.dumps({"paluma_jump": text, "video_1": text}))
    (folder / "TVSum_text_info.json").write_text(json.dumps({"AwmHb44_ouw": text}))
    with zipfile.ZipFile(folder / "YTVT.zip", "w") as archive:
        archive.writestr("YTVT/info.json", json.dumps({id: text}))
        archive.write(features, f"YTVT/{id}.h5")
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        archive.write(write_h5(tmp_path / "s.h5", {"video_1": {"n_frames": 4494, "gtscore": np.ones(300)}}), "a.h5")
        archive.write(features, "TVSum/AwmHb44_ouw.h5")
        archive.write(features, "SumMe/video_1.h5")
    said = cli("data", "get", "ytvt", "--from", folder).err
    assert all(words in said for words in ("feat.zip is damaged", "damaged.zip", "SumMe_text_info.json"))
    ytvt = vb.load("ytvt")
    assert ytvt.ids == ytvt.features().ids == (id,) and ytvt[id].raw_text.title == "Bikes"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.h5", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 125126256\n", "Git LFS"),
        ("a.rar", b"Rar!\x1a\x07\x01\x00" + bytes(99), "RAR"),
    ],
)
def test_a_stand_in_is_named_alone_or_in_a_folder(cli, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    for given in (tmp_path / name, tmp_path):
        assert cause in cli("data", "get", "tvsum", "--from", given, code=2).err
        assert cause in cli("data", "add-features", "tvsum", given, "--name", "mine", code=2).err
    community_h5(tmp_path / "mine.h5")
    assert cause in cli("data", "get", "mine", "--from", tmp_path).err


def test_features_with_suffixes(cli, tmp_path):
    for value, suffix in enumerate(("opt", "rgb")):
        np.save(tmp_path / f"Jumps_{suffix}.npy", np.full((64, 2), value))
    add = ("data", "add-features", "summe", tmp_path, "--name", "mine")
    assert "'opt', 'rgb'. Choose one with --suffix" in cli(*add, code=2).err
    assert "endings are: 'opt', 'rgb'" in cli(*add, "--suffix", "flow", code=2).err
    for suffix in ("rgb", "_rgb"):
        cli(*add, "--suffix", suffix)
        assert backings.open_stored("summe").features("mine")["Jumps"].min() == 1
    (tmp_path / "Jumps_rgb.npy").unlink()
    cli(*add, "--replace")
    assert backings.open_stored("summe").features("mine")["Jumps"].max() == 0


def test_our_googlenet_features_are_exported_at_unit_length(tmp_path):
    mine = vb.get_data("mine", community_h5(tmp_path / "a.h5", videos=1))
    rows = [("video_1", np.tile([[3.0, 4.0], [0, 0]], (20, 1)))]
    save_features(mine, "pool", rows, origin="test", recipe={"extractor": "googlenet", "output": "pool5"})
    save_features(mine, "plain", rows, origin="test")
    for features, expected in (("pool", [[0.6, 0.8], [0, 0]]), ("plain", [[3, 4], [0, 0]])):
        with h5py.File(vb.export("mine", tmp_path / f"{features}.h5", features=features)[0]) as h5:
            np.testing.assert_allclose(h5["video_1/features"][:2], expected)
    assert vb.get_data("again", tmp_path / "pool.h5").features().recipe["output"] != "pool5"


def test_removing_needs_a_yes_and_takes_only_what_is_named(cli, stand_in_store, stand_in_data, home, tmp_path):
    stand_in = shutil.copytree(stand_in_store, home, dirs_exist_ok=True)  # other tests have the linked files open
    assert "features.rgb." in cli("data", "remove", "tvsum", "--features", "rgb", code=2).err
    assert "Unknown feature set" in cli("data", "remove", "tvsum", "--features", "captions", "--yes", code=2).err
    assert vb.load("tvsum").feature_names == ("rgb", "tvsum_captions")
    cli("data", "remove", "tvsum", "--features", "rgb", "--yes")
    assert vb.load("tvsum").feature_names == ("tvsum_captions",)
    cli("data", "remove", "tvsum", "--yes")
    assert [path.name for path in stand_in.glob("d*/tvsum/**/[!.]*") if path.is_file()] == []
    assert vb.load("summe").holds("shots")
    vb.get_data("mine", source := community_h5(tmp_path / "a.h5"))
    pack_files("mine")["videos"].write_bytes(b"damaged")
    assert len(vb.remove_data("mine")) == 2 and source.exists()
    for name in ("mine", "tvsum", "demo", ".."):
        cli("data", "remove", name, "--yes", code=2)


@pytest.mark.parametrize("linked", [False, True])
def test_removing_takes_only_what_was_downloaded(cli, server, home, tmp_path, linked):
    folder = home / "downloads" / "tvsum"
    if linked:
        folder.parent.mkdir()
        folder.symlink_to(tmp_path, target_is_directory=True)
    vb.load("tvsum")
    (downloaded,) = folder.glob("[!.]*")
    mine = [folder / name for name in ("notes.txt", "videos/a.mp4", "shot_TVSum.mat", ".draft.partial")]
    mine += [home / "datasets/tvsum" / name for name in ("notes.sqlite", "packs/mine.sqlite", ".a.partial")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert "notes" not in cli("data", "remove", "tvsum", "--yes").out
    assert all(path.read_text() == "mine" for path in mine) and downloaded.exists() == linked
    vb.load("tvsum").require("shots")
    assert (folder / "shot_TVSum.mat.refused").read_text() == "mine"


READING = """
import vsumbench as vb
mine = vb.load("mine")
vb.export(mine, "out.h5"), vb.export(mine, "out")
assert len(vb.load_dataset(mine)["train"]) == 6
assert vb.score({video.id: video.gtscore for video in mine}, mine)
try:
    vb.load("tvsum")
except vb.MissingDataError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_read_only_store(home, tmp_path):
    vb.get_data("mine", community_h5(tmp_path / "a.h5"))
    for path in (home, *home.rglob("*")):
        path.chmod(0o555)
    as_plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []  # root may write anywhere
    own = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "VSUMBENCH_OFFLINE": "0"}
    with mirror({}) as server:
        environment = os.environ | own | {"VSUMBENCH_MIRRORS": f"{server.url}/good"}
        command = [*as_plain_user, sys.executable, "-c", READING]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "is read-only" in done.stdout, done.stderr
    assert (tmp_path / "out.h5").is_file() and (tmp_path / "out/README.md").is_file()
