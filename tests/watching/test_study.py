"""Making a study, and its page in a real browser. All votes here are synthetic."""

import json
import shutil
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import random_scores
from support.videos import COLOURS, pictures, write_video
from vsumbench.builders import encode
from vsumbench.watching.study.key import read_key

SPANS = {"opening": (0, 2), "closing": (10, 12), "halfway": (4, 6)}
VIDEOS = ["birthday", "harbour", "mountain", "wedding"]


@pytest.fixture
def inputs(film, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("videos").mkdir()
    for name in VIDEOS:
        shutil.copy(film, f"videos/{name}.mp4")
    for method, (start, end) in SPANS.items():
        Path(f"{method}.csv").write_text("video,start,end\n" + "".join(f"{v},{start},{end}\n" for v in VIDEOS))
    return [f"{method}.csv" for method in SPANS]


@pytest.fixture
def study(inputs):
    vb.new_study(inputs[:2], "videos", "study", question="Is <b>one</b> better? </script>")
    return Path("study").resolve()


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_each_clip_shows_its_methods_span_and_nothing_sent_out_tells_the_method(inputs, cli):
    done = cli("study", "new", *inputs, "--videos", "videos", "-o", "study")
    assert "Keep" in done.out and "12 pairs" in done.err
    key = read_key("study")
    assert Counter(clip.method for clip in key.clips.values()) == dict.fromkeys(SPANS, 4)
    for name, clip in key.clips.items():
        shown = np.array([picture[16, 24] for _, picture in pictures(f"study/clips/{name}.mp4")], float)
        assert len(shown) == 20 and np.abs(shown - COLOURS[SPANS[clip.method][0] // 2]).max() < 12
    for path, content in files_of("study").items():
        assert not [word for word in (*SPANS, *VIDEOS) if word in str(path) or word.encode() in content]


def test_a_model_and_a_file_with_options_of_its_own_are_methods(inputs, cli):
    Path("own.py").write_text(
        "import vsumbench as vb\nclass Late(vb.Model):\n"
        "    def predict(self, example):\n        return vb.Spans([(8, example.duration)])\n"
    )
    Path("shots.json").write_text(json.dumps({video: [[20, 39]] for video in VIDEOS}))
    methods = ["own.py:Late", "shots.json --kind spans --unit frame", "--name", "a", "--name", "b"]
    cli("study", "new", *methods, "--videos", "videos", "-o", "study")
    found = {(clip.method, *np.round(clip.stretches[0])) for clip in read_key("study").clips.values()}
    assert found == {("a", 8, 12), ("b", 2, 4)}


def test_a_benchmarks_summaries_are_those_that_are_scored(tmp_path, caplog):
    demo, folder = vb.load("demo"), tmp_path / "videos"
    first, second = sorted(demo, key=lambda video: video.n_frames)[:2]
    folder.mkdir()
    for video in (first, second):
        write_video(folder / f"{video.id}.mp4", video.n_frames, fps=video.fps)
    scores = random_scores(demo)
    spans = {id: vb.Spans([] if id == second.id else [(1, 3)]) for id in demo.ids}
    with pytest.raises(vb.InputError, match=f"cannot be shown: spans of {second.id}"):
        vb.new_study({"scores": scores, "spans": spans}, folder, tmp_path / "study", dataset="demo")
    del spans[second.id]
    vb.new_study({"scores": scores, "spans": spans}, folder, tmp_path / "study", dataset="demo")
    assert f"Left out {second.id}," in caplog.text
    found = {clip.method: clip.stretches for clip in read_key(tmp_path / "study").clips.values()}
    assert found["spans"] == [(1, 3)]
    shown = vb.Spans(found["scores"])
    f1 = [vb.evaluate({first.id: each}, demo, metrics="f1").metrics["f1"] for each in (shown, scores[first.id])]
    assert f1[0] == pytest.approx(f1[1]) and f1[0] > 0


def test_a_model_is_not_shown_on_its_training_videos(red, tmp_path):
    (tmp_path / "rows").mkdir()
    for video in vb.load("red"):
        np.save(tmp_path / f"rows/{video.id}.npy", video.gtscore[:, None])
    vb.add_features("red", tmp_path / "rows", "imported")
    vb.train("ridge", "red", tmp_path / "ridge", features="imported")
    for videos in (red, shutil.copytree(red, tmp_path / "copies")):
        with pytest.raises(vb.InputError, match="trained on 2 videos"):
            vb.new_study([tmp_path / "ridge", "ctvsum"], videos, tmp_path / "study")


def test_an_interrupted_study_continues_and_a_key_is_never_replaced(inputs, monkeypatch):
    write_cut, written = encode.write_cut, []

    def fails_once(*arguments):
        written.append(arguments)
        if len(written) == 3:
            raise KeyboardInterrupt
        write_cut(*arguments)

    monkeypatch.setattr(encode, "write_cut", fails_once)
    with pytest.raises(KeyboardInterrupt):
        vb.new_study(inputs[:2], "videos", "study")
    assert not Path("study/index.html").exists()
    key = Path("study.key.json").read_bytes()
    vb.new_study(inputs[:2], "videos", "study")
    assert len(written) == 9 and len(list(Path("study/clips").iterdir())) == 8
    sent = files_of("study")
    with pytest.raises(vb.InputError, match="give a new folder"):
        vb.new_study(inputs[1:], "videos", "study")
    assert (Path("study.key.json").read_bytes(), files_of("study")) == (key, sent)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("opening.csv -o study", "Give 2 to"),
        ("opening.csv tvsum-canonical:ridge -o study", "give --dataset"),
        ("opening.csv closing.csv -o videos/study", "outside"),
        ("opening.csv closing.csv -o opening.csv", "not a study"),
        ("opening.csv closing.csv -o study --name a --name neither", "another name"),
        ("opening.csv closing.csv -o study --boards boards", "cannot use --boards."),
        ("opening.csv closing.csv -o study -d demo --length 5s", "cannot use --length"),
    ],
)
def test_a_wrong_call_writes_nothing(inputs, cli, words, said):
    before = files_of(".")
    assert said in cli("study", "new", *words.split(), "--videos", "videos", code=2).err
    assert files_of(".") == before


@pytest.fixture
def rater(browser):
    """Opens a page as a new person. The test fails if the page logs an error or asks for an outside file."""
    contexts, faults = [], []

    def open_page(address, **device):
        contexts.append(browser.new_context(**device))
        page, folder = contexts[-1].new_page(), address.rpartition("/")[0]
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith((folder, "blob:", "data:")) or faults.append(r.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def shown_methods(page, key):
    sources = page.eval_on_selector_all("video", "players => players.map((player) => player.src)")
    return [key.clips[Path(source.partition("#")[0]).stem].method for source in sources]


def saved(page, press, path):
    with page.expect_download() as download:
        press()
    download.value.save_as(path)


def test_a_rater_votes_by_keyboard_from_disk_through_a_reload(study, rater):
    key, page = read_key(study), rater((study / "index.html").as_uri())
    assert page.inner_text("#welcome .question") == key.question
    page.keyboard.press("Enter")
    page.keyboard.press("p")
    page.wait_for_selector("video")
    page.evaluate("new Promise((done) => document.querySelectorAll('video')[1].addEventListener('ended', done))")
    page.keyboard.press("0")
    page.keyboard.press("b")  # and changes the first vote
    for number in range(4):
        before = shown_methods(page, key)
        page.reload()
        assert (shown_methods(page, key), page.inner_text("#place")) == (before, f"Pair {number + 1} of 4")
        page.keyboard.press("0" if number == 3 else str(1 + before.index("closing")))
    saved(page, lambda: page.keyboard.press("s"), "votes.json")
    results = vb.study_results(study, "votes.json")
    assert {name: share.chosen for name, share in results.shares.items()} == {"opening": 0, "closing": 3, "neither": 1}
    assert results.synthetic and results.votes.unwatched == {"votes.json": 3}


def test_a_rater_votes_on_a_phone_from_a_static_host(study, rater):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=study))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        phone = {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True}
        page = rater(f"http://127.0.0.1:{server.server_port}/index.html", **phone)
        page.tap("#start")
        for _ in range(4):
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            box = page.locator("[data-side='0']").bounding_box()
            assert box["height"] >= 44 and box["y"] + box["height"] <= 700
            page.tap("[data-side='0']")
        saved(page, lambda: page.tap("#end .save"), "votes.json")
    finally:
        server.shutdown()
        server.server_close()
    # Always the first side, and the sides are balanced.
    assert [share.chosen for share in vb.study_results(study, "votes.json").shares.values()] == [2, 2, 0]


def test_every_rater_gets_every_pair_once_in_an_order_of_their_own_with_balanced_sides(inputs, rater):
    vb.new_study(inputs, "videos", "study")
    key, page = read_key("study"), rater(Path("study/index.html").resolve().as_uri())
    raters = page.evaluate("Array.from({length: 200}, () => newRater().trials.map((trial) => trial.clips))")
    for trials in raters:
        assert len({frozenset(trial) for trial in trials}) == len(trials) == 12
        sides = Counter((key.clips[first].method, key.clips[second].method) for first, second in trials)
        assert list(sides.values()) == [2] * 6
    assert len({str(trials) for trials in raters}) > 190
    assert len({tuple(trials[0]) for trials in raters}) >= 22  # of the 24 that can come first
