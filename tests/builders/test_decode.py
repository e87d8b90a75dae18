import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from support.videos import write_video
from vsumbench.builders import pipeline
from vsumbench.builders.decode import BadVideoError, Frames, open_video
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.extractors.recipe import make_recipe


@pytest.fixture
def extract(model):
    def run(path, **chosen):
        settings = Extraction(str(model), **chosen)
        return pipeline.extract(path, settings, make_recipe(settings))

    return run


def first_picture(path):
    with open_video(path) as container:
        frames = Frames(container)
        return frames.picture(next(iter(frames))[2])


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "h264"),
        ("a.mkv", "h264"),
        ("a.webm", "libvpx"),
        ("a.avi", "mpeg4"),
        ("a.avi", "h264"),
        ("a.ts", "h264"),
        ("a.flv", "h264"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_two_a_second_in_every_container(tmp_path, extract, name, codec):
    found = extract(write_video(tmp_path / name, 120, fps=30, codec=codec))
    assert found["picks"].tolist() == list(range(0, 120, 15))
    assert len(found["times"]) == 121
    assert found["times"][-1] == pytest.approx(4, abs=0.01)


def test_sampling_follows_the_clock_and_not_the_frame_number(tmp_path, extract):
    path = write_video(tmp_path / "a.mp4", 75, fps=25)
    assert extract(path)["picks"].tolist() == [0, 13, 25, 38, 50, 63]
    assert extract(path, every=15)["picks"].tolist() == [0, 15, 30, 45, 60]
    assert extract(path, fps=100)["picks"].tolist() == list(range(75))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_frame_rate(tmp_path, extract, name):
    times = [*np.arange(0, 1, 0.05), *np.arange(1, 3, 0.25), 6, 6.1, 6.5]  # 20 fps, 4 fps, then a freeze
    found = extract(write_video(tmp_path / name, len(times), times=times))
    assert found["times"][found["picks"]] == pytest.approx([0, 0.5, 1, 1.5, 2, 2.5, 6, 6.5])


@pytest.mark.parametrize(
    ("rotation", "mirrored", "shape", "corner"),
    [
        (0, False, (32, 48), (0, 0)),
        (90, False, (48, 32), (-1, 0)),  # anticlockwise: the top left corner goes down
        (180, False, (32, 48), (-1, -1)),
        (-90, False, (48, 32), (0, -1)),
        (0, True, (32, 48), (0, -1)),
    ],
)
def test_pictures_are_upright(tmp_path, rotation, mirrored, shape, corner):
    picture = first_picture(write_video(tmp_path / "a.mp4", 3, rotation=rotation, mirrored=mirrored))
    assert picture.shape[:2] == shape
    assert [(y, x) for y in (0, -1) for x in (0, -1) if picture[y, x].min() > 200] == [corner]


def test_pixels_are_made_square(tmp_path):
    assert first_picture(write_video(tmp_path / "a.mp4", 3, aspect=Fraction(3, 2))).shape == (32, 72, 3)


@pytest.mark.parametrize("declared", [0, 7, 5000])
def test_a_wrong_frame_count_in_the_header_is_ignored(tmp_path, extract, declared):
    path = write_video(tmp_path / "a.avi", 60, codec="mpeg4")
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"strh") + 40, declared)
    path.write_bytes(content)
    with av.open(path) as container:
        assert container.streams.video[0].frames == declared
    assert extract(path)["shots"][-1, 1] == 59


def test_sound_that_outlasts_the_picture_is_no_truncation(tmp_path, extract):
    assert len(extract(write_video(tmp_path / "a.mkv", 20, tones=[440] * 6))["times"]) == 21


@pytest.mark.parametrize("kept", [0.6, 0.7])
@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "h264"), ("a.mkv", "h264"), ("a.avi", "mpeg4")])
def test_a_truncated_file_is_reported_or_kept_if_asked(tmp_path, extract, name, codec, kept):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, 200, codec=codec, options=options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(BadVideoError, match="truncated"):
        extract(path)
    assert 10 < len(extract(path, allow_truncated=True)["times"]) < 200


def test_too_many_steps_are_refused(tmp_path, extract, monkeypatch):
    monkeypatch.setattr("vsumbench.builders.decode.MAX_STEPS", 10)
    for frames in (60, 600):
        with pytest.raises(BadVideoError, match="limit of 10 steps"):
            extract(write_video(tmp_path / "a.mp4", frames))


def test_the_batch_size_does_not_change_the_features(clips, extract):
    assert extract(clips / "a.mp4", batch_size=7)["features"] == pytest.approx(
        extract(clips / "a.mp4", batch_size=64)["features"], abs=1e-4
    )
