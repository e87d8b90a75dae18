import pytest

from support.tiny_model import save_tiny_model
from support.videos import COLOURS, write_video
from support.youtube import loopback_youtube


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model") / "tiny")


@pytest.fixture
def build(cli, model):
    """`vsumbench build` with the tiny model, in this process, and with no waiting for the stand-in YouTube."""

    def run(command, *arguments, code=0):
        extracting = (
            {} if command in ("text", "videos") else {"--extractor": model, "--workers": 1, "--shot-seconds": 5}
        )
        waiting = {} if command == "folder" else {"--pause": 0, "--backoff": 0.001}
        usual = [word for pair in (extracting | waiting).items() if pair[0] not in arguments for word in pair]
        return cli("build", command, *usual, *arguments, code=code)

    return run


@pytest.fixture
def site(tmp_path_factory, monkeypatch):
    with loopback_youtube(tmp_path_factory.mktemp("site"), monkeypatch) as site:
        yield site


@pytest.fixture
def clips(tmp_path):
    """Three videos of 15 s at 10 fps, with cuts at frames 50 and 100."""
    folder = tmp_path / "clips"
    folder.mkdir()
    for first, name in enumerate("abc"):
        write_video(folder / f"{name}.mp4", 150, colours=COLOURS[first : first + 3])
    return folder
