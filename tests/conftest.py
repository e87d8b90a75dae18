import os
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import settings

import vsumbench as vb
from support import windows_rule
from support.real_data import DATA, FetchedData, has_real_data, lacking
from support.stand_in import StandIn
from vsumbench.cli.main import main
from vsumbench.store import figshare

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

windows_rule.enforce()

# Tests run side by side, and their arrays are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")

OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has an empty store, and downloads nothing unless it starts a mirror of its own."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("VSUMBENCH_HOME", str(path))
    monkeypatch.setenv("VSUMBENCH_OFFLINE", "1")
    monkeypatch.delenv("VSUMBENCH_MIRRORS", raising=False)
    monkeypatch.setattr(figshare, "API", "nowhere://figshare")  # which no request can reach
    return path


@pytest.fixture(scope="session")
def data():
    """The folder of real annotations, features and third-party predictions."""
    if not has_real_data():
        lacking(f"no real data at {DATA}; run `python tests/fetch_data.py FOLDER` and set VSUMBENCH_TEST_DATA")
    return FetchedData(DATA) if (DATA / ".store").is_dir() else DATA


@pytest.fixture(scope="session")
def filled_store(data, tmp_path_factory):
    return filled(tmp_path_factory.mktemp("filled"), data)


@pytest.fixture
def real(filled_store, home):
    """Fills this test's store: TVSum (features `tvsum_captions`, `rgb`), SumMe, FPVSum and the published splits."""
    return linked(filled_store, home)


@pytest.fixture(scope="session")
def stand_in_files(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("stand-in"))


@pytest.fixture
def stand_in_data(stand_in_files, monkeypatch):
    """As `data`, but made up. During this test, its files count as the standard ones."""
    stand_in_files.make_standard(monkeypatch)
    return stand_in_files.folder


@pytest.fixture(scope="session")
def stand_in_store(stand_in_files, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        stand_in_files.make_standard(patch)
        return filled(tmp_path_factory.mktemp("stand-in-store"), stand_in_files.folder)


@pytest.fixture
def stand_in(stand_in_store, stand_in_data, home):
    """As `real`, but made up. A test takes this unless it asserts a published value or a fact of a real file."""
    return linked(stand_in_store, home)


def filled(store, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VSUMBENCH_HOME", str(store))
        patch.setenv("VSUMBENCH_OFFLINE", "1")
        upstream = data / "upstream"
        for name in ("tvsum", "summe"):
            vb.get_data(name, [upstream / name, upstream / "splits", data / "h5" / f"{name}_captions.h5"])
        vb.get_data("fpvsum", upstream / "fpvsum")
        vb.add_features("tvsum", data / "features" / "tvsum-rgb", "rgb", seconds_per_row=2)
    return store


@pytest.fixture(scope="session")
def store_of_releases(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("releases")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VSUMBENCH_HOME", str(path))
        patch.setenv("VSUMBENCH_OFFLINE", "1")
        for name in ("qfvs", "qvhighlights", "youtube-highlights"):
            vb.get_data(name, data / "benchmarks" / name)
    return path


@pytest.fixture
def releases(store_of_releases, home):
    """Adds the real QFVS, QVHighlights and YouTube Highlights to this test's store."""
    return linked(store_of_releases, home)


def linked(store, home):
    # Hard links are safe, since the store replaces files and never changes one in place.
    shutil.copytree(store, home, copy_function=os.link, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    return home


@pytest.fixture
def cli(capsys):
    """Runs `vsumbench` in this process and checks its exit code: `cli("score", path, code=2).err`."""

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (exit.value.code or 0) == code, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        reason = "chromium is not on PATH; install it to test the pages"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)
        yield launched
        launched.close()
