import io
import json
import pickle
import re
import shutil
import tarfile
import zipfile

import datasets
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5
from support.videos import write_video
from vsumbench.core.catalog import builtin_catalog

SRT = "1\n00:00:01,000 --> 00:00:02,500\nFry the onions.\n\n2\n00:00:19,000 --> 00:00:23,000\nÀ table !\n"
CUES = ((1, 2.5, "Fry the onions."), (19, 23, "À table !"))


@pytest.fixture
def mine(tmp_path):
    """Six videos of 600 frames (20 seconds), 631, 662 and so on."""
    (tmp_path / "srt").mkdir()
    (tmp_path / "srt/video_1.srt").write_text(SRT, "utf-8")
    (tmp_path / "srt/video_2.srt").touch()
    return vb.get_data("mine", community_h5(tmp_path / "a.h5"), fps=30)


def test_timed_text_is_stored_as_it_is_and_its_gaps_are_named(cli, mine, tmp_path):
    with pytest.raises(vb.MissingDataError, match="add_timed_text"):
        mine.timed_text("transcript")
    said = cli("data", "add-timed-text", "mine", tmp_path / "srt", "--name", "transcript").err
    for remark in ("given for 4 videos: video_3", "empty for 1 video: video_2", "past the end of 1 video: video_1"):
        assert remark in said
    shutil.rmtree(tmp_path / "srt")
    text = pickle.loads(pickle.dumps(mine)).timed_text("transcript")
    assert dict(text) == {"video_1": CUES, "video_2": ()} and text["video_1"][0].end == 2.5
    assert "video_3" not in text and mine.timed_text_names == ("transcript",)
    assert "transcript (2)" in cli("data", "list").out
    cli("data", "remove", "mine", "--timed-text", "transcript", "--yes")
    assert vb.load("mine").timed_text_names == () and vb.load("mine").feature_names


def test_more_text_is_added_and_other_text_needs_replace(mine, tmp_path):
    vb.add_timed_text("mine", tmp_path / "srt", "captions")
    path = tmp_path / "c.json"
    path.write_text(json.dumps({f"video_{n}": {"picks": [0, 300], "captions": ["a", "b"]} for n in (2, 3)}))
    with pytest.raises(vb.InputError, match=r"video_2\. To overwrite it, give replace=True"):
        vb.add_timed_text("mine", path, "captions")
    assert len(vb.load("mine").timed_text("captions")) == 2
    vb.add_timed_text("mine", path, "captions", replace=True)
    text = vb.load("mine").timed_text("captions")
    halves = {id: ((0, 10, "a"), (10, frames / 30, "b")) for id, frames in (("video_2", 631), ("video_3", 662))}
    assert dict(text) == {"video_1": CUES, **halves} and text.origin == "srt; c.json"
    with pytest.raises(vb.InputError, match="Did you mean 'transcript'"):
        vb.add_timed_text("mine", path, "transcripts")


def test_timed_text_is_a_column_and_goes_into_both_exports(mine, tmp_path):
    assert "transcript" not in vb.load_dataset("mine")["train"].column_names
    vb.add_timed_text("mine", tmp_path / "srt", "transcript")
    vb.export("mine", tmp_path / "out")
    exported = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))["train"]
    for rows in (vb.load_dataset("mine")["train"], vb.load_dataset("mine")["train"].with_format("python"), exported):
        assert tuple((cue["start"], cue["end"], cue["text"]) for cue in rows[0]["transcript"]) == CUES
        assert len(rows[1]["transcript"]) == len(rows[2]["transcript"]) == 0
    copy = vb.get_data("copy", vb.export("mine", tmp_path / "out.h5"))
    assert dict(copy.timed_text("transcript")) == {"video_1": CUES, "video_2": ()}


def test_text_and_links_stay_only_with_videos_that_last_as_long(tmp_path):
    def build(**lengths):
        for id, rows in lengths.items():
            np.save(tmp_path / f"{id}.npy", np.random.default_rng(rows).random((rows, 4)))
        return vb.build_from_features(tmp_path, "mine", seconds_per_row=1, fps=10, replace=True)

    build(a=20, b=20)
    for id in "ab":
        (tmp_path / f"{id}.srt").write_text(SRT, "utf-8")
        write_video(tmp_path / f"{id}.mp4", 200)
    assert vb.add_timed_text("mine", tmp_path, "transcript") == vb.add_videos("mine", tmp_path) == 2
    rebuilt = build(b=30)
    assert list(rebuilt.timed_text("transcript")) == ["a"] and rebuilt.video_file("a")
    with pytest.raises(vb.MissingDataError, match="no file for b"):
        rebuilt.video_file("b")


@pytest.mark.parametrize("name", ["tvsum", "summe"])
def test_published_text_downloads_by_name_and_loses_no_cue(real_server, data, name):
    dataset = vb.load(name)
    transcript, captions = dataset.timed_text("transcript"), dataset.timed_text("captions")
    assert tuple(transcript) == tuple(captions) == dataset.ids
    for path in (data / "llm/transcripts" / name).iterdir():
        assert len(transcript[path.stem]) == len(re.findall(r"-->.*\n *\S", path.read_text("utf-8"))), path
    for key, entry in json.loads((data / f"upstream/captions/{name}_captions.json").read_bytes()).items():
        assert [cue.text for cue in captions[key]] == entry["captions"]
        assert [round(cue.start * dataset[key].fps) for cue in captions[key]] == entry["picks"]
    asked = len(real_server.asked)
    assert vb.load(name).timed_text("transcript").digest == transcript.digest and len(real_server.asked) == asked


def test_real_videos_are_linked_though_a_decoder_counts_two_more_frames(cli, data, tmp_path):
    folder = shutil.copytree(data / "summe-videos", tmp_path / "videos", copy_function=shutil.copyfile)
    shutil.copyfile(folder / "Jumps.webm", folder / "Cooking.webm")
    (folder / "Scuba.mp4").write_text("not a video")
    said = cli("data", "add-videos", "summe", folder)
    assert "2 videos" in said.out and "Cooking.webm has 950 frames" in said.err and "Scuba.mp4 cannot" in said.err
    summe = vb.get_data("summe", data / "upstream/summe")
    assert [summe.video_file(key).name for key in ("Jumps", "paluma_jump")] == ["Jumps.webm", "paluma_jump.mp4"]
    with pytest.raises(vb.MissingDataError, match=r"vb.add_videos\('summe'.*2.4 GB.*only=\['videos'\]"):
        summe.video_file("Cooking")


def test_a_linked_file_is_never_deleted_and_is_missed_if_it_goes(cli, mine, home, tmp_path):
    (folder := home / "downloads/mine").mkdir(parents=True)
    first, second = (write_video(folder / f"video_{n}.mp4", 190 + 10 * n) for n in (1, 2))  # at another frame rate
    vb.add_videos("mine", folder)
    assert mine.video_file("video_1") == first.resolve() and "video files (2)" in cli("data", "list").out
    write_video(second, 50)
    with pytest.raises(vb.MissingDataError, match="changed since it was linked"):
        mine.video_file("video_2")
    second.unlink()
    assert "video_2.mp4 is not there" in cli("data", "verify", code=2).err
    assert "Kept 1 file" in cli("data", "remove", "mine", "--yes").out and first.is_file()


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def archive_of(name):
    """Made-up files, each holding its video's id, in the layout of the authors' archive."""
    entries = builtin_catalog(name).entries
    if name == "summe":
        files = {f"videos/{entry['aliases'][0]}.mp4": id for id, entry in entries.items()}
        others = {file.replace(".mp4", ".webm"): "webm" for file in files} | {"GT/Jumps.mat": "", "../../out.mp4": ""}
        return zipped(others | files | {"__MACOSX/videos/._Jumps.mp4": "fork"})
    inner = zipped({f"video/{entry['youtube_id']}.mp4": id for id, entry in entries.items()})
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        for kind, content in (("thumbnail", zipped({})), ("video", inner)):
            member = tarfile.TarInfo(f"./ydata-tvsum50-v1_1/ydata-tvsum50-{kind}.zip")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


@pytest.mark.parametrize("name", ["tvsum", "summe"])
def test_the_authors_archive_of_videos_downloads_only_when_asked(cli, server, home, monkeypatch, name):
    monkeypatch.setattr("vsumbench.sources.archives.MAX_UNPACKED_BYTES", 100)
    server.serve(name, "videos", [archive_of(name)])
    cli("data", "get", name)
    assert not (home / "videos").exists()
    server.use("corrupt")
    assert "wrong checksum" in (error := cli("data", "get", name, "--only", "videos", code=2).err)
    assert "data add-videos" in error
    server.use("good")
    assert "video files" in cli("data", "get", name, "--only", "videos").out
    files = {id: vb.load(name).video_file(id) for id in builtin_catalog(name).ids}
    assert all(path.read_text() == id for id, path in files.items())
    assert len(list(home.rglob("*.mp4"))) == len(files)
    files["video_3"].unlink()
    asked = len(server.asked)
    cli("data", "get", name, "--only", "videos")
    cli("data", "remove", name, "--yes")
    assert len(server.asked) == asked and all(path.is_file() for path in files.values())
    assert not list((home / "downloads" / name).rglob("[!.]*.*"))
