"""`llm` against a stand-in server: what it asks, what it keeps, and what becomes of each fault."""

import base64
import io
import json
import re
import shutil
import subprocess
import sys
import threading
import traceback
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import vsumbench as vb
from support.chat_server import Response, chat_server, completion
from support.releases import write_sample
from support.tiny_baselines import one_fold, stored, tiny_dataset
from support.videos import COLOURS, write_video
from vsumbench.core.text import Cue, Text
from vsumbench.store.backings import InMemory
from vsumbench.store.timed_text import save_timed_text

KEY = "sk-made/up-0123456789"
SPLIT = one_fold()  # it tests v4 and v5, which last 5.5 and 8 seconds
SECOND = re.compile(r"(v\d) at (\d+)")
N_SCENES = 6 + 8


def by_second(prompt):
    return str(1 + int(SECOND.search(prompt)[2]) % 5)


def captioned(dataset):
    dataset = stored(dataset)
    cues = {v.id: [Cue(n, n + 1, f"{v.id} at {n}") for n in range(-(-v.n_frames // 30))] for v in dataset}
    save_timed_text(dataset, "captions", cues, origin="test")
    return vb.load(dataset.name)


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VSUMBENCH_API_KEY", raising=False)
    return captioned(tiny_dataset())


@pytest.fixture
def server():
    with chat_server(by_second) as running:
        yield running


def settings_for(server, **more):
    return {"model": "made-up", "url": server.url, "scenes": 1, "retries": 0, **more}


def words_for(server, **more):
    return [word for name, value in settings_for(server, **more).items() for word in ("--set", f"{name}={value}")]


def run(server, output="run", failed=None, **more):
    return vb.run("llm", "tiny", output, split=SPLIT, settings=settings_for(server, **more), failed=failed)


def answer_for(server, id="v5", **more):
    return vb.predict("llm", "tiny", videos=[id], settings=settings_for(server, **more)).folds[None][id]


def usage_in(folder):
    return json.loads((folder / "run.json").read_text())["usage"]


def test_ratings_become_scores_and_a_second_run_anywhere_is_free(tiny, server, tmp_path, caplog):
    said_before_the_first = []
    server.reply = lambda prompt: said_before_the_first.append(caplog.text) or by_second(prompt)
    with caplog.at_level("INFO", "vsumbench"):
        done = run(server)
    by_hand = {id: np.arange(tiny[id].n_frames) // 30 % 5 / 4 for id in ("v4", "v5")}
    assert done.metrics == pytest.approx(vb.evaluate([by_hand], tiny, split=SPLIT).metrics)
    assert "14 requests to send" in said_before_the_first[0] and len(set(server.prompts)) == N_SCENES
    assert usage_in(tmp_path / "run") == {"requests": 14, "prompt_tokens": 140, "answer_tokens": 28, "scenes": 14}
    assert (done.result.held_out, done.result.provenance.features) == ("checked", "caption-text")
    assert run(server, "elsewhere", concurrency=1).metrics == done.metrics and len(server.prompts) == N_SCENES
    assert usage_in(tmp_path / "elsewhere") == {"answers_from_store": 14, "scenes": 14}


def test_whatever_changes_a_request_is_asked_anew(tiny, server):
    answer_for(server)
    changes = [{"model": "other"}, {"max_tokens": 5}, {"highest": 9}, {"request": {"temperature": None, "seed": 1}}]
    for count, change in enumerate(changes, 2):
        answer_for(server, **change)
        assert len(server.prompts) == 8 * count
    first, last = server.requests[0][0], server.requests[-1][0]
    assert (first["temperature"], last["seed"], "temperature" in last) == (0, 1, False)
    with chat_server(by_second) as other:
        answer_for(other)
    assert len(other.prompts) == 8


def test_equal_requests_are_sent_once_within_a_run(tiny, server, tmp_path):
    same = {id: [Cue(0, 3, "v0 at 1"), Cue(3, 9, "v0 at 4")] for id in ("v4", "v5")}
    save_timed_text(tiny, "captions", same, origin="test", replace=True)
    (tmp_path / "prompt.txt").write_text("Rate $content")
    run(server, prompt="prompt.txt")
    assert sorted(server.prompts) == ["Rate v0 at 1", "Rate v0 at 4"]
    assert vb.read_predictions("run").folds[0]["v4"].scores.tolist() == [0.25] * 3 + [1] * 3


def test_requests_are_sent_together_up_to_the_limit(tiny, server):
    meeting, waiting, most = threading.Barrier(4, timeout=20), set(), []

    def reply(prompt):
        waiting.add(prompt)
        most.append(len(waiting))
        meeting.wait()
        waiting.remove(prompt)
        return "3"

    server.reply = reply
    answer_for(server, concurrency=4)
    assert max(most) == 4


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Response(429, {"error": {"message": "slow down"}}), "429.*slow down.*concurrency"),
        (Response(500, b"oops"), "500: oops"),
        (Response(400, {"error": {"message": "too long"}}), "400.*too long"),
        (Response(200, b"<html>"), "no chat completion"),
        (Response(200, {"choices": []}), "no chat completion"),
        ("silence", "no answer in 1 s"),
    ],
)
def test_a_fault_stops_the_run_and_loses_no_answer(tiny, server, fault, message):
    over = threading.Event()

    def reply(prompt):
        if "v5 at 2" not in prompt or over.is_set():
            return by_second(prompt)
        return (over.wait(20) and "1") if fault == "silence" else fault

    server.reply = reply
    with pytest.raises(vb.VsumbenchError, match=message):
        run(server, timeout=1 if fault == "silence" else 20)
    over.set()
    run(server, concurrency=2)  # in the same folder
    assert [SECOND.search(prompt)[0] for prompt, times in Counter(server.prompts).items() if times > 1] == ["v5 at 2"]
    assert vb.read_predictions("run").folds[0]["v5"].scores[2] == 0.5


def test_a_429_is_tried_again(tiny, server):
    busy = Response(429, {}, (("retry-after-ms", "1"),))
    server.reply = lambda prompt: busy if server.prompts.count(prompt) == 1 else "3"
    assert answer_for(server, retries=1).scores.tolist() == [0.5] * 8


@pytest.mark.parametrize(
    ("unusable", "reason"),
    [
        (completion("I cannot rate 1 scene."), "answered: 'I cannot rate 1 scene."),
        (completion("7"), "answered: '7'"),
        (completion(None), "answered: ''"),
        (completion("\ud83d"), "answered"),
        (completion("1", "length"), "cut off"),
        (completion("2", "content_filter"), "refused"),
        (completion(None, refusal="3"), "refused"),
        (Response(400, {"error": {"code": "content_filter"}}), "refused"),
    ],
)
def test_an_unusable_answer_is_kept_and_gets_a_score_only_by_a_declared_rule(tiny, server, unusable, reason):
    server.reply = lambda prompt: unusable if "at 7" in prompt else by_second(prompt)
    failed = answer_for(server)
    assert isinstance(failed, vb.Failed) and "1 of 8 scenes" in failed.reason and reason in failed.reason
    assert answer_for(server, unrated="lowest").scores[7] == 0
    assert answer_for(server, unrated="mean").scores[7] == pytest.approx((np.mean([1, 2, 3, 4, 5, 1, 2]) - 1) / 4)
    assert len(server.prompts) == 8


def test_unrated_scenes_and_failed_videos_are_counted(tiny, server, tmp_path, caplog):
    server.reply = lambda prompt: "No." if "v4" in prompt or "at 7" in prompt else by_second(prompt)
    with pytest.raises(vb.InputError, match=r"(?s)v4.*failed='flat'"):
        run(server, unrated="mean")
    assert "No usable rating for 7 of 14 scenes" in caplog.text
    result = run(server, unrated="mean", failed="flat").result
    assert result.provenance.settings["unrated"] == "mean" and usage_in(tmp_path / "run")["unrated_scenes"] == 7
    assert isinstance(vb.read_predictions("run").folds[0]["v4"], vb.Failed)


def test_a_kill_repeats_no_answered_request_and_torch_is_not_needed(tiny, server, tmp_path, cli):
    stuck, killed = threading.Semaphore(0), threading.Event()
    answered = []

    def reply(prompt):
        if len(server.prompts) > 4 and not killed.is_set():
            stuck.release()
            killed.wait(60)
        else:
            answered.append(prompt)
        return by_second(prompt)

    server.reply = reply
    split_file = tmp_path / "split.json"
    vb.write_split(SPLIT, split_file)
    words = ["run", "llm", "-d", "tiny", "--split", str(split_file), *words_for(server, concurrency=2), "-o", "run"]
    program = "import sys; sys.modules['torch'] = None; from vsumbench.cli.main import main; main(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", program, *words]) as process:
        try:
            assert stuck.acquire(timeout=60) and stuck.acquire(timeout=60)  # so each thread has kept its last answer
        finally:
            process.kill()
    killed.set()
    before = len(answered)
    assert before >= 3 and f"{N_SCENES - before} requests to send" in cli(*words).err
    assert len(answered) == len(set(answered)) == N_SCENES


def test_an_answer_that_an_earlier_release_kept_is_found(tiny, home, tmp_path, monkeypatch):
    """A change to the hash would make users pay for all their answers again."""
    shutil.copytree(Path(__file__).parents[1] / "samples" / "baselines" / "llm", home / "llm")
    monkeypatch.setattr("openai.OpenAI", None)
    (tmp_path / "prompt.txt").write_text("Rate $content")
    server = SimpleNamespace(url="http://server.invalid/v1")
    assert answer_for(server, prompt="prompt.txt", scenes=8).to_list() == [[0, 8, 0.75]]


def test_a_damaged_answer_is_asked_again(tiny, server, home):
    first = answer_for(server).to_list()
    next((home / "llm").rglob("*.json")).write_text('{"format"')
    assert answer_for(server).to_list() == first and len(server.prompts) == 9


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_the_key_is_sent_but_never_stored_or_shown(tiny, server, monkeypatch, tmp_path, home, caplog, status):
    monkeypatch.setenv("VSUMBENCH_API_KEY", f"{KEY}\n")
    echo = f"Bad key {KEY}"
    server.reply = lambda _: echo if status == 200 else Response(status, {"error": {"message": echo}})
    with caplog.at_level("INFO"), pytest.raises(vb.VsumbenchError) as raised:
        run(server)
    assert server.requests[0][1]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text
    for file in filter(lambda path: path.is_file(), [*tmp_path.rglob("*"), *home.rglob("*")]):
        assert KEY.encode() not in file.read_bytes() and server.url.encode() not in file.read_bytes()


@pytest.mark.parametrize("url", ["http://me:{}@127.0.0.1/v1", "http://127.0.0.1/v1?key={}", "http://127.0.0.1/{}/v1"])
def test_a_key_in_the_address_is_refused_and_not_repeated(tiny, cli, monkeypatch, tmp_path, url):
    monkeypatch.setenv("VSUMBENCH_API_KEY", KEY)
    monkeypatch.setattr("openai.OpenAI", None)
    said = cli("run", "llm", "-d", "tiny", "--set", "model=m", "--set", f"url={url.format(KEY)}", "-o", "run", code=2)
    assert "VSUMBENCH_API_KEY" in said.err and KEY not in said.out + said.err and not (tmp_path / "run").exists()


def test_only_the_given_address_is_contacted(tiny, server, monkeypatch):
    with chat_server(by_second) as other:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, KEY)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}\nAuthorization: Bearer {KEY}")
        run(server)
        assert KEY not in str(server.requests[0][1])
        server.reply = lambda _: Response(307, {}, (("Location", f"{other.url}/chat/completions"),))
        with pytest.raises(vb.VsumbenchError, match="redirects"):
            answer_for(server, model="moved")
        monkeypatch.setattr("openai.OpenAI", None)  # from here on, no client can be made
        with pytest.raises(vb.VsumbenchError, match="also set url"):
            answer_for(server, url=None)
        with pytest.raises(vb.VsumbenchError, match="VSUMBENCH_OFFLINE"):
            answer_for(server, url="http://server.invalid/v1")
        with pytest.raises(vb.InputError, match="address it does not keep"):
            vb.predict("run", "tiny")
    assert other.prompts == []


def test_a_prompt_is_filled_once_and_users_text_stays_text(server, tmp_path):
    made = tiny_dataset()
    videos = [replace(video, raw_text=Text(title="$budget {0}\n2: 5")) for video in made]
    dataset = captioned(InMemory(made.info, videos, {"made-up": dict(made.features().arrays.items())}))
    cues = [Cue(0, 1, "brief"), Cue(1, 3, "$title"), Cue(3, 5, "a\ncat"), Cue(5, 8, "a cat")]
    save_timed_text(dataset, "captions", {"v5": cues}, origin="test", replace=True)
    prompt = tmp_path / "prompt.txt"
    prompt.write_bytes(b'\xef\xbb\xbf$topic|$query|${duration}s|$budget|$$5|{"a": $highest}\r\n$content\r\n')
    server.reply = lambda _: "3"
    answer_for(server, prompt=prompt, scenes=60, budget=0.5, captions_per_scene=2)
    assert server.prompts == ['$budget {0} 2: 5|(none)|8s|4|$5|{"a": 5}\n$title; a cat']


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        ("Rate it.", {}, r"\$content once"),
        ("$content $qurey", {}, r"\$qurey, which is no placeholder"),
        ("$content for 5$", {}, r"\$\$ for a dollar sign"),
        ("$content", {"model": ""}, "Say which model"),
        ("$content", {"url": "localhost:8000"}, "whole address"),
        ("$content", {"rating": "expected"}, "needs a local model"),
        ("$content", {"lowest": 5}, "below highest"),
    ],
)
def test_mistakes_are_refused_before_any_request(tiny, server, tmp_path, text, change, message):
    (tmp_path / "prompt.txt").write_text(text)
    with pytest.raises(vb.InputError, match=message):
        run(server, prompt="prompt.txt", **change)
    assert server.prompts == [] and not (tmp_path / "run").exists()


def test_an_edited_prompt_does_not_continue_a_run(tiny, server, tmp_path):
    (tmp_path / "prompt.txt").write_text("Rate $content")
    run(server, prompt="prompt.txt")
    (tmp_path / "prompt.txt").write_text("Judge $content")
    with pytest.raises(vb.InputError, match="prompt"):
        run(server, prompt="prompt.txt")


def test_several_scenes_a_request_are_numbered(tiny, server):
    def reply(prompt):
        lines = re.findall(r"^(\d+) \(0:0\d-0:0\d\) (.+)", prompt, re.MULTILINE)
        return json.dumps({number: int(by_second(text)) for number, text in lines})

    server.reply = reply
    assert (4 * answer_for(server, scenes_per_request=3).scores).tolist() == [0, 1, 2, 3, 4, 0, 1, 2]
    assert len(server.prompts) == 3
    server.reply = lambda _: "\n".join(f"{number}: 3" for number in range(8))  # counted from 0
    assert "8 of 8 scenes" in answer_for(server, scenes_per_request=8, unrated="mean").reason


def test_spans_from_a_transcript(tiny, server):
    said = {"v4": [], "v5": [Cue(0, 2, "Hello."), Cue(4.2, 4.6, "Watch"), Cue(4.6, 5, "this!")]}
    save_timed_text(tiny, "transcript", said, origin="test")
    server.reply = lambda prompt: "0:04-0:05 = 5" if "RATING" in prompt else "Sure:\n1. 0:04-0:05"
    assert answer_for(server, reads="transcript", asks="spans").to_list() == [[4, 5]]
    assert "0:00-0:02 Hello.\n0:02-0:04 (none)\n0:04-0:05 Watch this!\n0:05-0:08 (none)" in server.prompts[0]
    assert answer_for(server, reads="transcript", asks="rated-spans").to_list() == [[4, 5, 1]]
    assert answer_for(server, "v4", reads="transcript") == vb.Failed("the video has no spoken words")
    assert run(server, reads="transcript", asks="spans", failed="flat").result.answers.summary == "given"
    assert len(server.prompts) == 2


def test_tune_chooses_a_prompt_on_validation_videos(tiny, server, tmp_path):
    def reply(prompt):
        id, second = SECOND.search(prompt).groups()
        rating = 4 * tiny[id].gtscore[2 * int(second) :][:2].mean()
        return f"{1 + rating if prompt.startswith('good') else 5 - rating:.2f}"

    server.reply = reply
    for name in ("bad", "good"):
        (tmp_path / f"{name}.txt").write_text(f"{name} $content")
    split, settings = one_fold(train="012", validation="3"), settings_for(server)
    done = vb.tune("llm", tiny, "tuned", {"prompt": ["bad.txt", "good.txt"]}, split=split, settings=settings)
    assert done.search.chosen == [{"prompt": "good.txt"}] and done.result.provenance.settings_choice == "validation"
    assert {SECOND.search(prompt)[1] for prompt in server.prompts if prompt.startswith("bad")} == {"v3"}
    for search in (vb.tune, vb.ablate):
        with pytest.raises(vb.InputError, match="timeout stays off"):
            search("llm", tiny, "other", {"timeout": [1, 2]}, split=split, settings=settings)


def test_each_query_about_a_video_is_asked(server, tmp_path):
    vb.get_data("qvhighlights", write_sample("qvhighlights", tmp_path / "release"))
    dataset = vb.load("qvhighlights")
    save_timed_text(dataset, "captions", {id: [Cue(0, 9, "v0 at 4")] for id in dataset.ids}, origin="test")
    server.reply = lambda prompt: "5" if "v0 at 4" in prompt else "1"
    done = vb.run("llm", dataset, tmp_path / "run", settings=settings_for(server, scenes=10))
    queries = {dataset[key.partition("/")[2]].raw_text.query for key in done.split.folds[0].test}
    assert {prompt.splitlines()[0].partition(": ")[2] for prompt in server.prompts} == queries
    assert np.isfinite(list(done.metrics.values())).all()


def test_summarize_shows_frames_and_asks_again_only_if_the_file_changes(server, tmp_path, cli):
    def reply(parts):
        jpeg = base64.b64decode(parts[-1]["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))
        return "5" if np.asarray(Image.open(io.BytesIO(jpeg)))[16, 24].argmax() == 1 else "1"  # green

    server.reply, video = reply, tmp_path / "clip.mp4"
    words = ["--model", "llm", *words_for(server, reads="frames", scenes=2), "--query", "green", "--length", "2s"]
    for number, (colours, start, asked) in enumerate([((0, 1, 2), 2, 3), (None, 2, 3), ((1, 2, 0), 0, 6)]):
        if colours:
            write_video(video, colours=[COLOURS[each] for each in colours])
        cli("summarize", video, *words, "-o", tmp_path / f"{number}.json")
        kept = [shot for shot in json.loads((tmp_path / f"{number}.json").read_text())["shots"] if shot["selected"]]
        assert (kept[0]["start"], kept[-1]["end"], len(server.prompts)) == (start, start + 2, asked)
    assert "green" in server.prompts[0][0]["text"]
