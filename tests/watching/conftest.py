import pytest

import vsumbench as vb
from support.tiny_model import save_tiny_model
from support.videos import COLOURS, write_video


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model") / "tiny")


@pytest.fixture
def film(tmp_path):
    """Six shots of 2 s at 10 fps, each of its own colour. Second s has a tone of 300 + 10 s Hz."""
    return write_video(tmp_path / "film.mp4", 120, colours=COLOURS, tones=[300 + 10 * s for s in range(12)])


@pytest.fixture
def red(model, tmp_path):
    """The folder of a dataset's videos. Its annotator likes red."""
    (folder := tmp_path / "training").mkdir()
    write_video(folder / "a.mp4", 60, fps=2, colours=COLOURS)
    write_video(folder / "b.mp4", 60, fps=2, colours=COLOURS[::-1])
    (tmp_path / "red.csv").write_text("video,start,end\na,0,5\nb,25,30")
    vb.build_folder(folder, "red", annotations=tmp_path / "red.csv", extraction=vb.Extraction(str(model)))
    return folder


@pytest.fixture
def decodings(monkeypatch):
    """The names of the files that are decoded from start to end."""
    from vsumbench.builders.decode import Frames

    names, check_whole = [], Frames._check_whole

    def noted(self, *arguments):
        names.append(self._container.name.rpartition("/")[2])
        return check_whole(self, *arguments)

    monkeypatch.setattr(Frames, "_check_whole", noted)
    return names
