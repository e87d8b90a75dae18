import shutil
import subprocess

import av
import numpy as np
import pytest

import vsumbench as vb
from support.real_data import lacking
from support.videos import write_video
from vsumbench.builders import seeking
from vsumbench.builders.decode import Frames, open_video
from vsumbench.builders.encode import write_cut
from vsumbench.builders.seeking import frame_times, pictures_at, pictures_of


def every_picture(path):
    with open_video(path) as container:
        frames = Frames(container)
        return [frames.picture(frame) for _, _, frame in frames], frames.times


def assert_as_when_decoded_whole(path, numbers):
    pictures, times = every_picture(path)
    assert frame_times(path) == pytest.approx(times, abs=2e-3)
    assert np.array_equal(pictures_at(path, frames=numbers), [pictures[number] for number in numbers])
    middles = ((times[:-1] + times[1:]) / 2)[numbers]
    assert np.array_equal(pictures_at(path, seconds=middles), [pictures[number] for number in numbers])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"rotation": 90}),
        ("a.mkv", {"times": np.cumsum([0.04, 0.1, 0.3] * 100)}),
        ("a.webm", {"codec": "libvpx"}),
        ("a.avi", {}),
        ("a.ts", {}),
    ],
)
def test_chosen_pictures_are_those_of_a_whole_decoding(tmp_path, name, options):
    assert_as_when_decoded_whole(write_video(tmp_path / name, 300, **options), [299, 0, 101, 99, 100, 101, 250, 7])


def test_real_files_are_sought(data):
    for path, numbers in (("summe-videos/Jumps.webm", [949, 400, 15]), ("videos/bikes.mp4", [249, 29, 30, 138, 139])):
        assert_as_when_decoded_whole(data / path, numbers)
        assert seeking._index(data / path) is not None


def test_a_late_picture_needs_no_decoding_of_the_frames_before_it(tmp_path, monkeypatch):
    path, counted = write_video(tmp_path / "a.mp4", 300), []
    timestamp = Frames._timestamp
    monkeypatch.setattr(Frames, "_timestamp", lambda *given: counted.append(1) or timestamp(*given))
    assert pictures_at(path, seconds=[29.95], longest_side=24)[0].shape == (16, 24, 3) and len(counted) < 5
    for outside in ({"seconds": [31]}, {"frames": [300]}, {"frames": [-1]}, {"seconds": [np.nan]}):
        with pytest.raises(vb.InputError, match="300 frames in 30"):
            pictures_at(path, **outside)


def test_a_datasets_frames_are_found_at_another_rate_but_not_in_another_cut(tmp_path):
    path = write_video(tmp_path / "a.mp4", 60)
    assert np.array_equal(pictures_of(path, vb.Video("a", 62, 10), [61]), pictures_at(path, frames=[59]))
    assert np.array_equal(pictures_of(path, vb.Video("a", 3, 0.5), [1]), pictures_at(path, frames=[30]))
    with pytest.raises(vb.InputError, match="another cut"):
        pictures_of(path, vb.Video("a", 90, 10), [0])


def ffmpeg(*arguments, stdin=None):
    if not shutil.which("ffmpeg"):
        lacking("needs the ffmpeg program")
    return subprocess.run(["ffmpeg", "-v", "error", *arguments], input=stdin, capture_output=True, check=True).stdout


@pytest.mark.parametrize("curve", ["arib-std-b67", "smpte2084"])
def test_hdr_is_tone_mapped_as_ffmpeg_does(tmp_path, curve):
    """Random colours, in which white is as bright as 600 nits."""
    colours = np.random.default_rng(0).integers(40, 256, (64, 64, 3), np.uint8).tobytes()
    to_hdr = f"zscale=tin=bt709:pin=bt709:t={curve}:p=bt2020:m=bt2020nc:r=tv:npl=600:agamma=0,format=yuv444p10le"
    tags = ["-color_trc", curve, "-color_primaries", "bt2020", "-colorspace", "bt2020nc", "-color_range", "tv"]
    source, path = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "64x64", "-i", "-"], tmp_path / "a.mkv"
    ffmpeg(*source, "-vf", f"format=gbrp,{to_hdr}", *tags, "-c:v", "ffv1", path, stdin=colours)
    linear = "zscale=t=linear:npl=203:agamma=0,format=gbrpf32le,zscale=p=bt709"
    to_screen = f"{linear},tonemap=mobius:desat=0:peak={1000 / 203},zscale=t=bt709,format=gbrp"
    shown = ffmpeg("-i", path, "-vf", to_screen, "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    expected = np.frombuffer(shown, np.uint8).reshape(64, 64, 3).astype(int)
    with av.open(path) as container:
        code_values = next(container.decode(video=0)).to_ndarray(format="rgb24")
    assert np.abs(pictures_at(path, frames=[0])[0] - expected).mean() < 2.5 < 20 < np.abs(code_values - expected).mean()

    write_cut(path, tmp_path / "cut.mp4", [(0, 1)])
    with av.open(tmp_path / "cut.mp4") as container:
        assert container.streams.video[0].codec_context.color_trc == 1


def test_a_cut_does_not_seek_again_for_each_frame(tmp_path, monkeypatch):
    class Counting:
        def __init__(self, container):
            self.container, self.seek = container, container.seek

        def demux(self, stream):
            return (packets.append(packet.pts) or packet for packet in self.container.demux(stream))

    packets, sought = [], seeking._sought
    monkeypatch.setattr(seeking, "_sought", lambda container, *rest: sought(Counting(container), *rest))
    write_cut(write_video(tmp_path / "a.mp4", 300), tmp_path / "cut.mp4", [(21, 24)])
    assert 30 <= len(packets) < 60
