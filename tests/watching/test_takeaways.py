import json

import av
import numpy as np
import opentimelineio as otio
import pytest
from PIL import Image

import vsumbench as vb
from support.videos import COLOURS, pictures, pitches, write_video
from vsumbench.builders.encode import write_cut
from vsumbench.core.timed_text import read_subtitles
from vsumbench.watching import takeaways


class Likes(vb.Model):
    """Seconds 2 to 4 and 8 to 10."""

    def predict(self, example):
        return np.isin(example.step_times // 2, (1, 4)) * 1.0


def summarize(video, output=None, **options):
    return vb.summarize_video(video, output=output, **{"model": Likes, "length": "4s"} | options)


def test_a_video_has_the_best_shots_with_their_sound(film, tmp_path):
    summary = summarize(film, tmp_path / "out.mp4")
    assert [(shot["start"], shot["after_cut"]) for shot in summary["shots"] if shot["selected"]] == [(2, 1), (8, 1)]
    times, frames = zip(*pictures(tmp_path / "out.mp4"), strict=True)
    assert times == pytest.approx(np.arange(40) / 10)
    assert np.abs(np.array(frames)[:, 16, 24] - np.repeat([COLOURS[1], COLOURS[4]], 20, axis=0)).max() < 12
    assert pitches(tmp_path / "out.mp4") == [320, 330, 380, 390]
    assert json.loads((tmp_path / "out.json").read_text())["shots"] == summary["shots"]
    assert Image.open(tmp_path / "out.png").format == "PNG"
    assert b"Likes" not in (tmp_path / "out.mp4").read_bytes()


def test_only_what_is_asked_for_is_written(film, tmp_path, monkeypatch):
    monkeypatch.setattr(takeaways, "write_cut", None)
    out = tmp_path / "out"
    summarize(film, [out / f"a.{suffix}" for suffix in ("JPG", "vtt", "otio", "edl")], key_frames=out / "keys")
    names = {"a.JPG", "a.vtt", "a.otio", "a.edl", "keys", "film_00-00-03.000.jpg", "film_00-00-09.000.jpg"}
    assert {path.name for path in out.rglob("*")} == names

    key_frame = np.array(Image.open(out / "keys/film_00-00-09.000.jpg")).astype(int)
    assert key_frame.shape == (32, 48, 3) and np.abs(key_frame[16, 24] - COLOURS[4]).max() < 12
    sheet = np.array(Image.open(out / "a.JPG")).astype(int)
    assert [(np.abs(sheet - colour).max(axis=2) < 20).sum() > 800 for colour in COLOURS] == [0, 1, 0, 0, 1, 0]
    assert [cue[:2] for cue in read_subtitles(out / "a.vtt")] == [(2, 4), (8, 10)]
    for name in ("a.otio", "a.edl"):
        options = {"rate": 24000 / 1001} if name == "a.edl" else {}  # the standard rate nearest to 10
        timeline = otio.adapters.read_from_file(str(out / name), **options)
        for track in (timeline.video_tracks()[0], timeline.audio_tracks()[0]):
            ranges = [(c.source_range.start_time.to_seconds(), c.duration().to_seconds()) for c in track]
            assert np.array(ranges) == pytest.approx(np.array([(2, 2), (8, 2)]), abs=0.04)
            assert track[0].media_reference.target_url == film.as_uri()


def test_a_cut_list_counts_from_the_cameras_timecode(tmp_path):
    video = write_video(
        tmp_path / "a.mov", 300, fps=25, colours=COLOURS, options={"write_tmcd": "1"}, timecode="10:00:00:00"
    )
    summarize(video, tmp_path / "a.edl")
    assert "10:00:02:00 10:00:04:00 00:00:00:00 00:00:02:00" in (tmp_path / "a.edl").read_text()


def test_a_phones_rotated_silent_video_at_a_variable_rate(tmp_path):
    times = [*np.arange(0, 2, 0.1), *np.arange(2, 4, 0.25), *np.arange(4, 8, 0.05), *np.arange(8, 12, 0.1)]
    video = write_video(
        tmp_path / "a.mov", len(times), times=times, colours=[COLOURS[int(t + 0.01) // 2] for t in times], rotation=90
    )
    summarize(video, tmp_path / "out.mov", key_frames=tmp_path / "keys")
    found = pictures(tmp_path / "out.mov")
    assert [time for time, _ in found] == pytest.approx([*np.arange(0, 2, 0.25), *np.arange(2, 4, 0.1)], abs=1e-3)
    assert found[0][1].shape == (48, 32, 3) and Image.open(min((tmp_path / "keys").iterdir())).size == (32, 48)
    with av.open(tmp_path / "out.mov") as container:
        assert not container.streams.audio and container.duration / av.time_base == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize(("name", "container"), [("a.mkv", "matroska"), ("a.ts", "mp4")])
def test_sound_stays_in_step_when_the_clock_starts_late_or_the_sound_ends_early(tmp_path, name, container):
    video = write_video(tmp_path / name, 120, tones=[300 + 100 * second for second in range(10)])
    write_cut(video, tmp_path / "out", [(1, 2), (8, 9), (9, 12)], container)
    assert pitches(tmp_path / "out") == [400, 1100, 1200, 0, 0]


def test_very_short_videos_and_one_long_still_shot(tmp_path, model):
    def kept(frames, **options):
        video = write_video(tmp_path / f"{frames}.mp4", frames, colours=COLOURS[:1])
        summary = vb.summarize_video(video, output=tmp_path / f"{frames}.mkv", extractor=str(model), **options)
        return summary["summary_seconds"], len(pictures(tmp_path / f"{frames}.mkv"))

    assert kept(1, length="45s") == (0.1, 1) and kept(8) == (0.1, 1)
    assert 6.75 <= kept(900)[0] <= 13.5
    with pytest.raises(vb.InputError, match=r"shortest lasts 0\.10 s.*Raise length="):
        kept(2)


def test_nothing_is_overwritten_unasked_and_bad_input_is_named(cli, film, tmp_path):
    (scores := tmp_path / "spans.json").write_text('{"film": "0:02-0:04"}')

    def refused(video, *arguments):
        return cli("summarize", video, "--scores", scores, *arguments, code=2).err

    assert "part of the input" in refused(film, "-o", film, "--replace")
    assert "part of the input" in refused(film, "-o", tmp_path / "spans.mp4", "--replace")
    assert "must end in" in refused(film, "-o", tmp_path / "out.gif")
    assert "not there" in refused(tmp_path / "absent.mp4")
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/film.mp4").write_text("no video")
    assert "cannot be decoded" in refused(tmp_path / "broken/film.mp4", "-o", tmp_path / "out.mp4")
    (tmp_path / "out.json").write_text("mine")
    assert "--replace" in refused(film, "-o", tmp_path / "out.mp4")
    assert [path.name for path in tmp_path.glob("*out*")] == ["out.json"]
    cli("summarize", film, "--scores", scores, "-o", tmp_path / "out.mp4", "--replace")
    assert len(pictures(tmp_path / "out.mp4")) == 20


def test_new_key_frames_take_the_place_of_the_old_and_of_nothing_else(film, tmp_path):
    summarize(film, key_frames=(keys := tmp_path / "keys"))
    (keys / "film_00-00-00.001.jpg").write_text("mine")
    with pytest.raises(vb.InputError, match="Already there"):
        summarize(film, key_frames=keys, length="2s")
    summarize(film, key_frames=keys, length="2s", replace=True)
    assert sorted(path.name for path in keys.iterdir()) == ["film_00-00-00.001.jpg", "film_00-00-03.000.jpg"]


def test_a_folder_is_resumed_and_a_bad_video_stops_no_other(cli, tmp_path, monkeypatch):
    (folder := tmp_path / "videos").mkdir()
    for name in "abd":
        write_video(folder / f"{name}.mp4", 60)
    (folder / "c.mp4").write_text("no video")
    (spans := tmp_path / "spans.csv").write_text("video,start,end\na,0,2\nb,2,4\nc,0,2\nd,4,6")
    command = ["summarize", folder, "--scores", spans, "-o", folder / "short.mkv", "--key-frames", tmp_path / "keys"]
    cut = []

    def cutting(video, *arguments, **options):
        cut.append(video.stem)
        if cut == ["a", "b"]:
            raise KeyboardInterrupt
        write_cut(video, *arguments, **options)

    monkeypatch.setattr(takeaways, "write_cut", cutting)
    monkeypatch.setattr(
        "vsumbench.report.summary_plot.plot_summary", lambda summary, path: Image.new("L", (1, 1)).save(path, "PNG")
    )
    cli(*command, code=130)
    assert sorted(path.name for path in (folder / "short").iterdir()) == ["a.json", "a.mkv", "a.png"]
    out = cli(*command, code=1).out
    assert cut == ["a", "b", "b", "d"] and "cannot be decoded" in out and "Summarized 3 of 4 videos" in out
    (folder / "c.mp4").unlink()
    (folder / "short/d.mkv").unlink()
    assert "Summarized 3 of 3 videos" in cli(*command).out and cut[4:] == ["d"]
    assert "Already there" in cli(*command, "--length", "1s", code=2).err
    (folder / "short/a.json").write_text("my notes")
    assert "a.json" in cli(*command, code=2).err


def test_videos_of_one_name_in_two_folders_do_not_share_their_scores(tmp_path):
    for day in ("one", "two"):
        (tmp_path / "videos" / day).mkdir(parents=True)
        write_video(tmp_path / "videos" / day / "a.mp4", 30)
    (spans := tmp_path / "spans.json").write_text('{"a": "0:00-0:01", "two_a": "0:01-0:02"}')
    report = vb.summarize_folder(tmp_path / "videos", output=tmp_path / "out.vtt", scores=spans)
    assert report.done == ["two_a"] and read_subtitles(tmp_path / "out/two_a.vtt")[0][:2] == (1, 2)


def test_a_truncated_video_is_summarized_only_if_that_is_allowed(tmp_path):
    video = write_video(tmp_path / "a.mp4", 200, colours=COLOURS, options={"movflags": "faststart"})
    video.write_bytes(video.read_bytes()[:-900])
    with pytest.raises(vb.InputError, match="truncated"):
        summarize(video, tmp_path / "out.mp4")
    summary = summarize(video, [tmp_path / "out.mp4", tmp_path / "out.jpg"], allow_truncated=True, length="100%")
    assert 0 < len(pictures(tmp_path / "out.mp4")) == summary["frames"] < 200
