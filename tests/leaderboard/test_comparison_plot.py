import json
import re

import matplotlib.image
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5
from support.videos import COLOURS, write_video


@pytest.fixture
def two(tmp_path):
    """Two methods. In `video_1`, which has 600 frames, one likes the first 80 and the other 400 to 480."""
    dataset = vb.get_data("lab", community_h5(tmp_path / "pool.h5", videos=3))
    for name, first in {"early": 0, "late": 400}.items():
        scores = {v.id: np.where((v.picks >= first) & (v.picks < first + 80), 0.9, 0.1).tolist() for v in dataset}
        (tmp_path / f"{name}.json").write_text(json.dumps(scores))
    return tmp_path / "early.json", tmp_path / "late.json"


@pytest.mark.parametrize("metrics", ["f1,kendall", "kendall"])
def test_thumbnails_are_of_what_each_method_chose(two, cli, tmp_path, metrics):
    video, path = write_video(tmp_path / "video_1.mp4", 600, colours=COLOURS), tmp_path / "figure.png"
    cli("compare", *two, "-d", "lab", "--metrics", metrics, "--plot", path, "--video-file", video)
    pixels = matplotlib.image.imread(path)[..., :3] * 255
    # For each of the video's six colours, the rows of the picture in which it fills a thumbnail.
    rows = [np.flatnonzero((np.abs(pixels - colour).max(axis=2) < 12).sum(axis=1) > 60) for colour in COLOURS]
    assert len(rows[0]) > 40 and len(rows[4]) > 40 and rows[0].min() < rows[4].max()
    if "f1" in metrics:
        assert rows[0].max() < rows[4].min() and not any(len(rows[other]) for other in (1, 2, 3, 5))


def test_each_panel_has_its_methods_values_on_that_video(two, tmp_path, odd_names):
    names, path = [odd_names[1], "late"], tmp_path / "figure.svg"
    assert vb.plot_comparison(vb.compare(dict(zip(names, two, strict=True)), "lab"), path, video="video_2") == "video_2"
    texts = re.findall(r"<!-- (.*) -->", path.read_text())
    expected = [vb.evaluate(file, "lab").videos[1].values for file in two]
    assert [text for text in texts if text.startswith("F ")] == [
        f"F {each['f1']:.3f}   tau {each['kendall']:z.3f}   rho {each['spearman']:z.3f}" for each in expected
    ]
    assert "late: held out unchecked, epoch unknown." in " ".join(texts)


def test_mistakes_leave_no_picture(two, cli, tmp_path):
    path, saved = tmp_path / "figure.pdf", tmp_path / "saved.json"
    vb.evaluate(two[0], "lab").save(saved)
    short = write_video(tmp_path / "holiday.mp4", 60)
    for arguments, message in [
        (["--video-file", short], "Name one with --video"),
        (["--video-file", short, "--video", "video_1"], "has 60 frames, but the dataset has 600"),
        (["--video-file", two[0], "--video", "video_1"], "cannot be decoded"),
        (["--video-file", tmp_path / "absent.mp4"], "is not a file"),
        (["--video", "video_9"], "video_9"),
        ([saved], "Give the predictions of saved"),
    ]:
        assert message in cli("compare", *two, *arguments, "-d", "lab", "--plot", path, code=2).err
    assert not path.exists()
    assert "need --plot" in cli("compare", *two, "-d", "lab", "--video", "video_1", code=2).err
    path.write_text("mine")
    assert "--replace" in cli("compare", *two, "-d", "lab", "--plot", path, code=2).err and path.read_text() == "mine"


def test_a_file_at_another_frame_rate_is_placed_by_time(tmp_path):
    demo = vb.load("demo")
    video = demo["video_1"]
    seconds = video.n_frames / video.fps
    scores = {v.id: np.where(v.picks > 0.86 * v.n_frames, 0.9, 0.1) for v in demo}
    summaries = {v.id: np.arange(v.n_frames) > 0.86 * v.n_frames for v in demo}
    comparison, path = vb.compare({"scores": scores, "summary": summaries}, demo), tmp_path / "figure.png"
    slow = write_video(tmp_path / "slow.mp4", round(2 * seconds), fps=2, colours=COLOURS)
    vb.plot_comparison(comparison, path, video=video.id, video_file=slow)
    pixels = matplotlib.image.imread(path)[..., :3] * 255
    assert (np.abs(pixels - COLOURS[-1]).max(axis=2) < 12).sum() > 20_000
    short = write_video(tmp_path / "short.mp4", round(seconds), fps=2)
    with pytest.raises(vb.InputError, match="another cut"):
        vb.plot_comparison(comparison, path, video=video.id, video_file=short)


def test_every_named_video_is_drawn(two, cli, tmp_path):
    cli("compare", *two, "-d", "lab", "--plot", tmp_path / "both.svg", "--video", "video_3", "--video", "video_1")
    assert re.findall(r"<!-- \w+ of (video_\d)", (tmp_path / "both.svg").read_text()) == ["video_3", "video_1"]
