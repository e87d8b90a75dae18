import numpy as np

import vsumbench as vb
from support.videos import write_video
from support.youtube import PRIVATE
from vsumbench.store.library import open_dataset


def test_summe_gains_features_only_from_videos_of_its_length(stand_in, build, tmp_path):
    before = vb.load("summe")
    lengths = {name: before[name].n_frames for name in ("Jumps", "Cooking", "Fire Domino")}
    write_video(tmp_path / "Jumps.mp4", lengths["Jumps"], fps=25)
    (tmp_path / "Jumps.webm").write_text("SumMe has each video in two formats; the mp4 is taken")
    write_video(tmp_path / "cooking.mp4", lengths["Cooking"] - 2, fps=15)
    write_video(tmp_path / "Fire_Domino.mp4", lengths["Fire Domino"] // 2, fps=15)
    done = build("folder", tmp_path, "--name", "summe")
    assert f"but the dataset has {lengths['Fire Domino']:,}" in done.out and "lack 23 videos" in done.err

    after = vb.load("summe")
    features = after.features("tiny")
    assert features.recipe["sampling"] == {"every": 15} and features.time_base.unit == "step"
    for name in ("Jumps", "Cooking"):
        assert len(features[name]) == before[name].n_steps
        assert np.array_equal(after[name].shots, before[name].shots) and after[name].n_frames == lengths[name]
    assert after.features().name == "summe_captions"


def test_another_rate_is_stored_with_its_own_frames(build, tmp_path):
    write_video(tmp_path / "Jumps.mp4", 950, fps=25)
    build("features", "summe", tmp_path, "--fps", 1)
    summe = open_dataset("summe")
    assert summe.features("tiny").starts("Jumps", 38).tolist() == list(range(0, 950, 25))
    assert summe["Jumps"].shots is None


def test_a_last_step_that_does_not_decode_repeats_the_last_frame(build, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    write_video(folder / "a.mp4", 31)
    build("folder", folder, "--name", "mine")
    write_video(folder / "a.mp4", 29)
    build("features", "mine", folder, "--features", "again")
    assert len(vb.load("mine").features("again")["a"]) == 7


def test_fpvsum_downloads_from_its_list(stand_in, build, site, tmp_path):
    labelled = site.add("", 2927 / 30, id="Q_maV87d1I8", fps=30)
    unlabelled = site.add("", 10, id="p2xBsiNca7c", fps=30)
    assert "2 done, 96 unavailable" in build("videos", "fpvsum", "-o", tmp_path / "out").out
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == {
        f"{id}.mp4": site.media[id] for id in (labelled, unlabelled)
    }
    site.requests.clear()
    build("videos", "fpvsum", "-o", tmp_path / "out")
    assert not site.requests

    build("features", "fpvsum", tmp_path / "out")
    from_files = vb.load("fpvsum").features("tiny").digest
    build("features", "fpvsum")
    fpvsum = vb.load("fpvsum")
    assert fpvsum.features("tiny").digest == from_files
    assert len(fpvsum.features("tiny")[labelled]) == len(fpvsum[labelled].gtscore)
    assert (fpvsum[unlabelled].n_frames, fpvsum[unlabelled].n_steps, fpvsum[labelled].fps) == (300, 20, 30)
    assert len(fpvsum[labelled].shots) == 20


def test_tvsum_gains_descriptions_and_keeps_its_own_text(stand_in, build, site, tmp_path):
    before = vb.load("tvsum")
    for video in list(before)[:3]:
        site.add("", id=video.youtube_id, media=b"", title="Renamed", description=f"About {video.id}")
    site.videos[before["video_3"].youtube_id]["refusal"] = PRIVATE
    (tmp_path / "mine.csv").write_text("video,description\nvideo_2,Mine")
    vb.add_text("tvsum", tmp_path / "mine.csv")
    assert "2 done, 48 unavailable" in build("text").out
    after = vb.load("tvsum")
    assert [video.raw_text.description for video in after][:3] == ["About video_1", "Mine", ""]
    assert after["video_1"].raw_text.title == before["video_1"].raw_text.title
    assert not site.asked("media")

    site.requests.clear()
    build("text", "--replace")
    assert vb.load("tvsum")["video_2"].raw_text.description == "About video_2" and not site.requests
    assert "no YouTube ids" in build("text", "summe", code=2).err
