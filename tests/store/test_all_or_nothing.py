"""Whatever stops a change of the store, it holds the old content or the new. `conftest.py` adds Windows' rule."""

import errno
import gc
import itertools
import os
import pickle
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5
from vsumbench.core.arrays import digest
from vsumbench.core.files import write_text
from vsumbench.store import pack
from vsumbench.store.backings import dataset_names
from vsumbench.store.contents import own_files, pack_files

SAMPLES = Path(__file__).parents[1] / "samples" / "data"
watchers = []


def watch(event, arguments):
    if not watchers:
        return
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(arguments[0], int)
    is_step = writes or event in ("os.rename", "os.remove", "os.mkdir", "os.utime", "sqlite3.connect", "row")
    if is_step and not str(arguments[0]).endswith(("mode=ro", ".lock")):
        watcher = watchers.pop()  # so that its own work is no step
        try:
            watcher()
        finally:
            watchers.append(watcher)


sys.addaudithook(watch)


@contextmanager
def before_each_step(watcher):
    """A step writes, renames or deletes a file, or adds a row to a pack."""
    crc = pack._crc

    def row(*content):
        if sys._getframe(1).f_code.co_name == "write_pack":
            sys.audit("row", "")
        return crc(*content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pack, "_crc", row)
        watchers.append(watcher)
        try:
            yield
        finally:
            watchers.clear()


def content(dataset):
    videos = [(video.id, *itertools.chain(*sorted(video.to_record().items()))) for video in dataset]
    sets = {name: digest(*dataset.features(name).arrays.values()) for name in dataset.feature_names}
    return digest(*itertools.chain(*videos)), sets


def stored():
    return content(vb.load("sample")) if "sample" in dataset_names() else None


def rows(folder, seed, lengths, width=4):
    folder.mkdir(exist_ok=True)
    for id, length in lengths.items():
        np.save(folder / f"{id}.npy", np.random.default_rng([seed, length]).random((length, width)))
    return folder


def build(tmp, seed=1):
    folder = rows(tmp / f"rows{seed}", seed, {"a": 20 + seed, "b": 30 + seed})
    vb.build_from_features(folder, "sample", seconds_per_row=2, replace=True)


def add_features(tmp, seed=1):
    steps = {video.id: video.n_steps for video in vb.load("sample")}
    vb.add_features("sample", rows(tmp / "more", seed, steps), "more", replace=True)


def import_h5(tmp):
    vb.get_data("sample", tmp / "sample.h5", replace=True)


def built(tmp):
    build(tmp, 0)
    add_features(tmp, 0)
    (tmp / "text.json").write_text('{"a": {"title": "Onions"}}')
    vb.add_text("sample", tmp / "text.json")


def stored_by_an_earlier_release(tmp):
    shutil.copytree(SAMPLES / "store-v1", os.environ["VSUMBENCH_HOME"], dirs_exist_ok=True)


CHANGES = {
    "build": (lambda tmp: None, build),
    "build again": (built, build),
    "build over an earlier release's": (stored_by_an_earlier_release, build),
    "import": (lambda tmp: None, import_h5),
    "import over an earlier release's": (stored_by_an_earlier_release, import_h5),
    "replace features": (built, add_features),
    "remove features": (built, lambda tmp: vb.remove_data("sample", "more")),
    "remove": (built, lambda tmp: vb.remove_data("sample")),
    "remove an earlier release's": (stored_by_an_earlier_release, lambda tmp: vb.remove_data("sample")),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Ctrl-C while a pack closes
@pytest.mark.parametrize("name", CHANGES)
def test_a_kill_or_failure_at_any_step_leaves_the_old_content_or_the_new(name, home, tmp_path, monkeypatch):
    prepare, change = CHANGES[name]
    community_h5(tmp_path / "sample.h5", videos=2)
    prepare(tmp_path)
    old, numbers = stored(), itertools.count()
    gc.collect()

    def copy(store):
        ignored = shutil.ignore_patterns(".lock")  # which Windows would not let be read
        return shutil.copytree(store, tmp_path / f"store{next(numbers)}", ignore=ignored)

    # A kill leaves the files as they are at that moment.
    untouched, killed = copy(home), []
    with before_each_step(lambda: killed.append(copy(home))):
        change(tmp_path)
    new, found = stored(), []
    assert new != old and len(killed) > 5

    for step, store in enumerate(killed):
        monkeypatch.setenv("VSUMBENCH_HOME", str(store))
        found.append(stored())
        assert found[-1] in (old, new)
        if step % 3 == 0 and (found[-1] == old or "remove" not in name):
            change(tmp_path)
            assert stored() == new and own_files("sample") == sorted(pack_files("sample").values())
    assert old in found and new in found

    # All steps from one on fail, as on a disk that is full or gone. Every third step also fails alone, as with Ctrl-C.
    every = range(len(killed))
    for step, lasting in [*((step, True) for step in every), *((step, False) for step in every[::3])]:
        steps = itertools.count()

        def fail(step=step, lasting=lasting, steps=steps):
            if (now := next(steps)) == step or (lasting and now > step):
                raise OSError(errno.ENOSPC, "No space left on device") if lasting else KeyboardInterrupt

        monkeypatch.setenv("VSUMBENCH_HOME", str(store := copy(untouched)))
        succeeded = False
        with suppress(OSError, KeyboardInterrupt, vb.InputError), before_each_step(fail):
            change(tmp_path)
            succeeded = True
        assert stored() in ([new] if succeeded else [old, new])


def test_a_rebuild_with_a_file_of_another_width_names_it_and_loses_nothing(tmp_path):
    built(tmp_path)
    before, folder = stored(), rows(tmp_path / "new", 1, {"a": 25, "b": 26})
    rows(folder, 1, {"c": 27}, width=5)
    with pytest.raises(vb.InputError, match="width"):
        vb.build_from_features(folder, "sample", seconds_per_row=2, replace=True)
    assert stored() == before and list(before[1]) == ["imported", "more"]


@pytest.mark.parametrize("name", ["build again", "replace features", "remove", "build over an earlier release's"])
def test_an_open_dataset_and_its_workers_keep_their_content(name, home, tmp_path):
    prepare, change = CHANGES[name]
    prepare(tmp_path)
    old, reader = stored(), vb.load("sample")
    change(tmp_path)
    assert content(pickle.loads(pickle.dumps(reader))) == content(reader) == old != stored()
    del reader
    gc.collect()
    assert sorted(home.rglob("*.sqlite*")) == sorted(pack_files("sample").values())


def test_an_open_dataset_takes_up_new_features_unless_they_are_of_other_videos(tmp_path):
    build(tmp_path, 0)
    first, second = vb.load("sample"), vb.load("sample")
    add_features(tmp_path)
    assert first.features("more")["a"].shape == (20, 4)
    build(tmp_path, 1)
    add_features(tmp_path)
    with pytest.raises(vb.MissingDataError, match="Load it again"):
        second.features("more")


def test_a_damaged_list_of_packs_is_named_and_can_be_removed(cli, home, tmp_path):
    build(tmp_path)
    (home / "datasets/sample/contents.json").write_text('{"format": "vsumbench-con')
    assert "contents.json is damaged" in cli("data", "verify", code=2).err
    cli("data", "remove", "sample", "--yes")
    assert not list(home.rglob("*.sqlite")) and stored() is None


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX path")
def test_a_store_whose_path_looks_like_a_network_share(home, tmp_path, monkeypatch):
    monkeypatch.setenv("VSUMBENCH_HOME", f"/{home}/a share?#%41")
    build(tmp_path)
    assert vb.load("sample").ids == ("a", "b")


def test_the_tests_run_under_windows_rule(tmp_path, monkeypatch):
    if sys.platform == "darwin":
        pytest.skip("the rule needs /proc")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with (tmp_path / "open.txt").open("w"), pytest.raises(PermissionError):
        write_text(tmp_path / "open.txt", "new")
