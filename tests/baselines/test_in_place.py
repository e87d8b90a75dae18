"""Features that stay in the user's files."""

import h5py
import numpy as np
import pytest

import vsumbench as vb
from vsumbench.core.array_files import Place
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.errors import InputError
from vsumbench.core.video import Video
from vsumbench.store import import_features
from vsumbench.store.contents import pack_files
from vsumbench.store.identity import identities
from vsumbench.store.library import verify
from vsumbench.store.remove import remove_data
from vsumbench.store.writer import save_dataset

ROWS = {f"v{n}": np.random.default_rng(n).random((40, 512), np.float32) for n in range(10)}


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / "home"))
    videos = (Video(id, 40, picks=np.arange(40), gtscore=rows[:, 0]) for id, rows in ROWS.items())
    save_dataset(DatasetInfo("mine"), videos)


def write(folder, layout="datasets"):
    if layout in ("datasets", "groups"):
        with h5py.File(path := folder / "features.h5", "w") as file:
            file.update({id if layout == "datasets" else f"{id}/features": rows for id, rows in ROWS.items()})
        return path
    (path := folder / "files").mkdir()
    for id, rows in ROWS.items():
        np.save(path / id, rows) if layout == "npy" else np.savez(path / id, features=rows, text=rows[:2])
    return path


@pytest.mark.parametrize("layout", ["datasets", "groups", "npy", "npz"])
def test_the_store_keeps_no_copy_and_removes_no_file_of_the_users(tmp_path, layout):
    path = write(tmp_path, layout)
    assert vb.add_features("mine", path, "big", in_place=True) == 10
    assert pack_files("mine")["features/big"].stat().st_size < ROWS["v0"].nbytes
    np.testing.assert_array_equal(vb.load("mine").features()["v3"], ROWS["v3"])
    assert not any(fault for _, fault in verify("mine"))
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    remove_data("mine")
    assert all(file.is_file() for file in files)


def test_large_files_stay_in_place_unless_a_copy_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(import_features, "MOST_COPIED_BYTES", 1000)
    vb.add_features("mine", path := write(tmp_path), "big")
    vb.add_features("mine", path, "copied", in_place=False)
    path.unlink()
    np.testing.assert_array_equal(vb.load("mine").features("copied")["v0"], ROWS["v0"])
    with pytest.raises(InputError, match=r"features\.h5 is not there"):
        vb.load("mine").features("big")["v0"]


def test_workers_train_as_on_a_copy_and_a_checkpoint_outlives_a_move_but_no_change(tmp_path):
    vb.add_features("mine", path := write(tmp_path), "big", in_place=True)
    vb.add_features("mine", path, "copied")
    run = vb.run("ridge", "mine", tmp_path / "a", features="big", workers=2)
    assert run.metrics == vb.run("ridge", "mine", tmp_path / "b", features="copied").metrics
    checkpoint = tmp_path / "a/checkpoints/fold0.safetensors"

    vb.add_features("mine", moved := path.rename(tmp_path / "moved.h5"), "big", in_place=True)
    assert len(vb.predict(checkpoint, "mine").folds[None]) == 2
    with h5py.File(moved, "a") as file:
        file["v4"][17, 3] = 2
    (fault,) = filter(None, (fault for _, fault in verify("mine")))
    assert "other values for v4" in fault
    with pytest.raises(InputError, match="other values for v4"):
        vb.run("ridge", "mine", tmp_path / "c", features="big")
    vb.add_features("mine", moved, "big", in_place=True, replace=True)
    with pytest.raises(InputError, match="holds other values now"):
        vb.predict(checkpoint, "mine")


def test_marks_are_those_of_a_copy_and_take_no_reading(tmp_path, monkeypatch):
    vb.add_features("mine", path := write(tmp_path), "big", in_place=True)
    vb.add_features("mine", path, "copied")
    monkeypatch.delattr(Place, "read")
    dataset = vb.load("mine")
    marks = identities(dataset, ROWS, dataset.features("big"))
    assert marks == identities(dataset, ROWS, dataset.features("copied")) != identities(dataset, ROWS)


@pytest.mark.parametrize("in_place", [True, False])
def test_queries_share_their_videos_file_which_may_be_a_row_off(tmp_path, in_place):
    items = (Video(f"q{n}", 41, picks=np.arange(41), group=f"v{n // 3}") for n in range(30))
    save_dataset(DatasetInfo("asked"), items)
    path = write(tmp_path, "npz")
    with pytest.raises(InputError, match=r"v0 has 40 rows.*rows_off_by"):
        vb.add_features("asked", path, "clip", in_place=in_place)
    with pytest.raises(InputError, match="Choose one of features, text"):
        vb.add_features("asked", path, "clip", array="vision")
    assert vb.add_features("asked", path, "clip", in_place=in_place, rows_off_by=1) == 30
    np.testing.assert_array_equal(vb.load("asked").features()["q8"], ROWS["v2"][[*range(40), 39]])
    assert pack_files("asked")["features/clip"].stat().st_size < 15 * ROWS["v0"].nbytes
