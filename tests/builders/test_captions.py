import numpy as np
import pytest

import vsumbench as vb
from support.hub import fetch_model
from support.videos import COLOURS
from vsumbench.modeling.chat import Answer


class NamesColours:
    """A stand-in for the model. It is interrupted once `allowed` pictures have been described."""

    name, weights, sees = "stand-in", "0" * 16, True

    def __init__(self):
        self.asked, self.allowed = 0, 100

    def answer(self, messages, max_tokens):
        if self.asked == self.allowed:
            raise KeyboardInterrupt
        self.asked += 1
        colour = messages[0].parts[0][16, 24]
        return Answer(f"colour {np.abs(np.array(COLOURS) - colour).sum(axis=1).argmin()}", 1, 2)


def test_an_interrupted_build_repeats_no_caption(build, cli, clips, monkeypatch):
    build("folder", clips, "--name", "mine")
    chat = NamesColours()
    monkeypatch.setattr("vsumbench.builders.captions.LocalChat", lambda *_: chat)
    (clips / "c.mp4").unlink()
    chat.allowed = 5
    with pytest.raises(KeyboardInterrupt):
        vb.build_captions("mine", captioning=vb.Captioning(seconds=4))
    assert not vb.load("mine").timed_text_names
    chat.allowed = 100
    assert "2 done, 1 unreached" in cli("build", "captions", "mine", "--seconds", 4).out and chat.asked == 8
    captions = vb.load("mine").timed_text("captions")
    assert captions["b"] == ((0, 4, "colour 1"), (4, 8, "colour 2"), (8, 12, "colour 3"), (12, 15, "colour 3"))
    assert (captions.recipe["model"], captions.recipe["seconds"]) == ("stand-in", 4)

    other = ["build", "captions", "mine", "--prompt", "What is it?", "--video", "a"]
    assert "has other captions" in cli(*other, code=2).err and chat.asked == 8
    cli(*other, "--replace")
    mixed = vb.load("mine").timed_text("captions")
    assert (len(mixed["a"]), len(mixed["b"]), mixed.recipe) == (8, 4, {})


def test_without_files_the_error_says_how_to_link_them(cli):
    assert "data add-videos" in cli("build", "captions", "summe", code=2).err


def test_a_real_model_describes_a_real_video(build, data, tmp_path, monkeypatch):
    fetch_model(vb.Captioning.model)
    (tmp_path / "bikes.mp4").symlink_to(data / "videos" / "bikes.mp4")
    build("folder", tmp_path, "--name", "mine", "--fps", 0.2)
    monkeypatch.delenv("VSUMBENCH_OFFLINE")  # for Hugging Face alone
    vb.build_captions("mine", captioning=vb.Captioning(seconds=10))
    [caption] = vb.load("mine").timed_text("captions")["bikes"]
    assert caption[:2] == (0, 10) and "bicycle" in caption.text  # the middle frame shows a cyclist
