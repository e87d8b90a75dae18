import json

import av
import numpy as np
import pytest
from PIL import Image

from support.tiny_model import save_tiny_model
from support.videos import COLOURS, write_video
from vsumbench.builders.encode import write_cut

RED = COLOURS[0]


@pytest.fixture
def summarize(build, cli, model, tmp_path):
    """With a ridge model that has learnt to like red."""
    (folder := tmp_path / "training").mkdir()
    write_video(folder / "a.mp4", 60, fps=2, colours=COLOURS)
    write_video(folder / "b.mp4", 60, fps=2, colours=COLOURS[::-1])
    (tmp_path / "red.csv").write_text("video,start,end\na,0,5\nb,25,30")
    build("folder", folder, "--name", "red", "--annotations", tmp_path / "red.csv")
    cli("train", "ridge", "--dataset", "red", "-o", tmp_path / "ridge")

    def run(video, *arguments, extractor=("--extractor", model), code=0):
        given = ["--checkpoint", tmp_path / "ridge", "-o", tmp_path / "out.mp4", *extractor]
        return cli("summarize", video, *given, *arguments, code=code)

    return run


def pictures(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def pitches(path):
    """The loudest frequency in each second; 0 for silence."""
    with av.open(path) as container:
        rate = container.streams.audio[0].rate
        wave = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    seconds = wave[: round(len(wave) / rate) * rate].reshape(-1, rate)
    return [int(np.abs(np.fft.rfft(second)).argmax()) if second.std() > 0.1 else 0 for second in seconds]


def test_the_summary_has_the_best_shots_with_their_sound(summarize, tmp_path):
    colours = [COLOURS[1 + shot % 5] for shot in range(14)]
    colours[3] = colours[9] = RED
    tones = [300 + 10 * second for second in range(28)]
    video = write_video(tmp_path / "$x^$ film.mp4", 280, colours=colours, tones=tones)
    assert "2 of 14 shots: 4.0 s of 28.0 s" in summarize(video, "--shot-seconds", 2).out

    summary = json.loads((tmp_path / "out.json").read_text())
    assert [(shot["start"], shot["end"]) for shot in summary["shots"] if shot["selected"]] == [(6, 8), (18, 20)]
    times, frames = zip(*pictures(tmp_path / "out.mp4"), strict=True)
    assert times == pytest.approx(np.arange(40) / 10)
    assert np.abs(np.array(frames)[:, 16, 24].astype(int) - RED).max() < 12
    assert pitches(tmp_path / "out.mp4") == [360, 370, 480, 490]
    assert Image.open(tmp_path / "out.png").format == "PNG"


def test_a_silent_rotated_video_at_a_variable_rate(summarize, tmp_path):
    times = [*np.arange(0, 18, 0.9), *np.arange(18, 20, 0.1)]  # red has half of the frames but a tenth of the time
    video = write_video(tmp_path / "a.mp4", 40, times=times, colours=[COLOURS[1], RED], rotation=90)
    summarize(video, "--shots", 2)
    found = pictures(tmp_path / "out.mp4")
    assert len(found) == 20 and found[-1][0] == pytest.approx(1.9) and found[0][1].shape == (48, 32, 3)


@pytest.mark.parametrize(("name", "container"), [("a.mkv", "matroska"), ("a.ts", "mp4")])
def test_sound_stays_in_step_when_the_clock_starts_late_or_the_sound_ends_early(tmp_path, name, container):
    video = write_video(tmp_path / name, 60, tones=[300, 400, 500, 600])
    write_cut(video, tmp_path / "out", [(1, 2), (3, 4), (4, 6)], container)
    assert pitches(tmp_path / "out") == [400, 600, 0, 0]


def test_a_checkpoint_of_other_features_is_refused(summarize, cli, clips, tmp_path):
    other = save_tiny_model(tmp_path / "tiny", seed=1)
    assert "differ in weights" in summarize(clips / "a.mp4", extractor=("--extractor", other), code=2).err
    assert "folder called 'tiny'" in summarize(clips / "a.mp4", extractor=(), code=2).err
    cli("train", "ridge", "--dataset", "demo", "-o", tmp_path / "demo")
    assert "trained on other features" in summarize(clips / "a.mp4", "--checkpoint", tmp_path / "demo", code=2).err
    assert not list(tmp_path.glob("*out*"))


def test_nothing_is_overwritten_unasked_and_bad_input_is_named(summarize, clips, tmp_path):
    video = clips / "a.mp4"
    assert "No shot fits" in summarize(video, "--shot-seconds", 5, code=2).err
    assert "part of the input" in summarize(video, "-o", video, "--replace", code=2).err
    assert "must end in" in summarize(video, "-o", tmp_path / "out.gif", code=2).err
    assert "cannot be decoded" in summarize(tmp_path / "red.csv", code=2).err
    (tmp_path / "out.json").write_text("mine")
    assert "--replace" in summarize(video, "--shot-seconds", 5, "--budget", 0.4, code=2).err
    assert (tmp_path / "out.json").read_text() == "mine"
    summarize(video, "--shot-seconds", 5, "--budget", 0.4, "--replace")
    assert len(pictures(tmp_path / "out.mp4")) == 50
