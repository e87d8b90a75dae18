"""`llm` with small published models, in this process and behind a real `transformers serve` on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import vsumbench as vb
from support.hub import fetch_model
from support.real_data import lacking
from support.tiny_baselines import one_fold, stored, tiny_dataset
from vsumbench.core.text import Cue
from vsumbench.modeling.chat import LocalChat, Message
from vsumbench.store.timed_text import save_timed_text

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "generation_config.json")
PROCESSOR = ("preprocessor_config.json", "processor_config.json", "chat_template.json")


@pytest.fixture
def served(tmp_path):
    """The address of a server that has only the models in Hugging Face's cache."""
    fetch_model(TEXT, *TOKENIZER)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    log = tmp_path / "server.log"
    with log.open("w") as file, subprocess.Popen(command, env=offline, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 180
            while "Uvicorn running" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.fixture
def untiled(tmp_path):
    """The vision model in a folder, set to look at a frame whole. Its tiles would take six times as long."""
    from huggingface_hub import try_to_load_from_cache

    fetch_model(VISION, *TOKENIZER, *PROCESSOR)
    cached = Path(try_to_load_from_cache(VISION, "config.json")).parent
    folder = shutil.copytree(cached, tmp_path / "vision", copy_function=os.symlink)
    (path := folder / "preprocessor_config.json").unlink()
    path.write_text(json.dumps(json.loads((cached / path.name).read_text()) | {"do_image_splitting": False}))
    return str(folder)


def kept_answers(home):
    return [json.loads(file.read_text()) for file in (home / "llm").rglob("*.json")]


def test_a_real_server_answers_about_captions_and_frames(served, untiled, real, data, home, tmp_path):
    if not (video := data / "summe-videos" / "Jumps.webm").is_file():
        lacking("needs SumMe's Jumps.webm")
    (tmp_path / "videos").mkdir()
    vb.add_videos("summe", Path(shutil.copy(video, tmp_path / "videos")).parent)
    vb.add_timed_text("summe", data / "upstream" / "captions" / "summe_captions.json", "captions")
    prompt = tmp_path / "prompt.txt"
    prompt.write_text("$content\nHow exciting is this, from 1 to 5? Answer with the number alone.")
    asked = {TEXT: {"scenes": 20}, untiled: {"scenes": 60, "reads": "frames", "prompt": prompt}}
    for model, settings in asked.items():
        settings |= {"model": model, "url": served, "max_tokens": 8, "retries": 0, "timeout": 300}
        [answer] = vb.predict("llm", "summe", videos=["Jumps"], settings=settings).folds[None].values()
        kept = [each for each in kept_answers(home) if each["model"] == model]
        assert sorted(4 * answer.scores + 1) == sorted(float(each["answer"]["text"]) for each in kept)
        assert len(kept) == (2 if model == TEXT else 1)
        assert all(each["answer"]["prompt_tokens"] > 80 for each in kept)  # a frame takes 64


def test_a_local_model_gives_its_written_and_its_expected_rating(home, tmp_path, monkeypatch):
    import torch
    from transformers import AutoTokenizer

    fetch_model(TEXT, *TOKENIZER)
    chat = LocalChat(TEXT, "cpu")
    monkeypatch.setattr("vsumbench.baselines.prompting.asking.LocalChat", lambda *_: chat)  # loaded once
    captions = ["a man jumps off a cliff", "a wall"]
    tiny = stored(tiny_dataset())
    save_timed_text(tiny, "captions", {"v5": [Cue(0, 4, captions[0]), Cue(4, 8, captions[1])]}, origin="test")
    (prompt := tmp_path / "prompt.txt").write_text("Rate from 1 to 5: $content")
    settings = {"model": TEXT, "scenes": 4, "prompt": prompt, "rating": "expected"}
    vb.run("llm", "tiny", tmp_path / "run", split=one_fold(test="5"), settings=settings)
    tokenizer, by_hand = AutoTokenizer.from_pretrained(TEXT, local_files_only=True), []
    for caption in captions:  # each whole, with nothing kept from the one before
        turn = [{"role": "user", "content": f"Rate from 1 to 5: {caption}"}]
        inputs = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=True, return_tensors="pt")
        with torch.inference_mode():
            odds = chat._network(**inputs).logits[0, -1].softmax(0)[[tokenizer.vocab[digit] for digit in "12345"]]
        by_hand.append(float(odds @ torch.arange(5.0) / odds.sum() / 4))
    assert vb.read_predictions(tmp_path / "run").folds[0]["v5"].scores == pytest.approx(by_hand, abs=1e-4)

    written = settings | {"rating": "written", "max_tokens": 2, "scenes": 8}
    failed = vb.predict("llm", "tiny", videos=["v5"], settings=written).folds[None]["v5"]
    begun = chat.answer([Message("user", [f"Rate from 1 to 5: {'; '.join(captions)}"])], 2).text
    assert "cut off" in failed.reason and repr(begun) in failed.reason

    prompt.write_text("Judge: $content")
    with pytest.raises(vb.InputError, match="prompt has changed"):
        vb.predict(tmp_path / "run", "tiny", videos=["v5"])
