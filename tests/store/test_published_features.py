import json

import fetch_data
import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.hub import fetch_model
from support.real_data import FetchedData
from vsumbench.modeling import sentences


@pytest.fixture
def quick_embedding(data, monkeypatch):
    """Embedding every caption takes minutes, so the values come from the h5, off by a rounding."""

    def embed(dataset, paths, model):
        with h5py.File(data / f"h5/{dataset.name}_captions.h5") as h5:
            return iter([(id, h5[id]["features"][()] + 5e-5) for id in dataset.ids]), {"text": dataset.name}

    monkeypatch.setattr(sentences, "embed_timed_text", embed)


def test_rgb_by_name_is_what_the_boards_were_trained_on(rgb_server, cli, data, tmp_path):
    assert "rgb (" in cli("data", "list", "--format", "csv").out
    cli("run", "ridge", "-d", "tvsum", "--features", "rgb", "-o", tmp_path / "run")
    assert not [name for _, name in rgb_server.asked if "pool5" in name or "captions" in name]
    vb.add_features("tvsum", data / "features/tvsum-rgb", "by-hand", seconds_per_row=2)
    fetched, by_hand = map(vb.load("tvsum").features, ("rgb", "by-hand"))
    assert (fetched.digest, fetched.time_base) == (by_hand.digest, by_hand.time_base)
    (tvsum,) = (d for d in json.loads(cli("data", "list", "--json").out)["datasets"] if d["name"] == "tvsum")
    transcripts = data / "llm/transcripts/tvsum"
    assert tvsum["downloadable"] == [
        {"part": "h5", "features": "googlenet", "bytes": 125126256},
        {"part": "captions", "features": "captions", "bytes": 1663394},
        {"part": "captions-text", "features": None, "bytes": 1663394},
        {"part": "transcript", "features": None, "bytes": sum(len(f.read_bytes()) for f in transcripts.iterdir())},
        {"part": "videos", "features": None, "bytes": 671779858},
        {"part": "text", "features": None, "bytes": 0},  # figshare's API gives the sizes
        {"part": "sspvs-h5", "features": None, "bytes": 0},
    ]


def test_captions_by_name_equal_the_boards(real_server, data):
    fetch_model(sentences.DEFAULT_MODEL)
    published = json.loads(real_server.files["summe/summe_captions.json"])
    shortest = sorted(published, key=lambda key: len(published[key]["picks"]))[:2]
    real_server.serve("summe", "captions", [json.dumps({key: published[key] for key in shortest}).encode()])
    captions = vb.load("summe").features("captions")
    assert len(captions.ids) == 2 and captions.recipe
    with h5py.File(data / "h5/summe_captions.h5") as h5:
        for id in captions.ids:
            np.testing.assert_allclose(captions[id], h5[id]["features"][()], atol=1e-4, rtol=2**-10)


def test_fetched_captions_mix_with_those_of_an_h5(real_server, quick_embedding, data, tmp_path, monkeypatch):
    if isinstance(data, FetchedData):
        pytest.skip("the h5 files were rebuilt, and have other digests")
    vb.get_data("tvsum", data / "h5/tvsum_captions.h5")
    vb.run("ridge", "tvsum", split="augmented-without-ovp-youtube", features="captions", output=tmp_path / "mixed")
    assert [name for _, name in real_server.asked if "captions" in name] == ["summe/summe_captions.json"]
    old = vb.train("ridge", "tvsum", output=tmp_path / "old.safetensors")
    new = vb.train("ridge", "summe", output=tmp_path / "new.safetensors")
    assert (old.features.name, new.features.name) == ("tvsum_captions", "captions")

    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / "other"))
    vb.get_data("summe", data / "h5/summe_captions.h5")
    for checkpoint, dataset in ((old, "tvsum"), (new, "summe")):
        assert vb.predict(checkpoint, dataset, videos=["video_1"], include_seen=True).folds[None].keys() == {"video_1"}
    tvsum = vb.get_data("tvsum", data / "h5/tvsum_captions.h5")
    assert [tvsum.features(name).name for name in ("captions", "summe_captions")] == ["captions"] * 2


def test_files_given_by_hand_serve_offline(stand_in_data, monkeypatch):
    def frame_numbers(texts, model):
        return ((id, np.array([[float(text.split()[-1])] for text in steps])) for id, steps in texts.items()), {}

    monkeypatch.setattr(sentences, "embed_texts", frame_numbers)
    summe = vb.get_data("summe", stand_in_data / "upstream")
    assert len(summe.features("captions").ids) == 25
    assert summe.features("captions")["Jumps"][:, 0].tolist() == list(range(0, 950, 15))
    with pytest.raises(vb.MissingDataError, match="it has: captions; it can download: googlenet"):
        summe.features("rgb")


def test_without_googlenet_the_error_names_the_other_features(server):
    with pytest.raises(vb.MissingDataError, match=r"(?s)zenodo.*Or choose captions, rgb with features="):
        vb.load("tvsum").features()


def test_a_contributor_can_fetch_the_test_data(rgb_server, quick_embedding, data, tmp_path):
    fetch_data.fetch(tmp_path)
    files = [
        path.relative_to(tmp_path) for folder in ("upstream", "features") for path in tmp_path.glob(f"{folder}/**/*.*")
    ]
    files = [path for path in files if path.parent.name != "rgb"]
    assert len(files) == 1 + 25 + 2 + 2 + 6 + 2 + 20 + 50
    assert all((tmp_path / path).read_bytes() == (data / path).read_bytes() for path in files)
    for name in ("h5/summe_captions.h5", "h5/tvsum_captions.h5"):
        with h5py.File(tmp_path / name) as made, h5py.File(data / name) as known:
            assert list(made) == list(known) and list(made["video_5"]) == list(known["video_5"])
            for key in known["video_5"].keys() - {"video_name"}:
                np.testing.assert_allclose(made["video_5"][key][()], known["video_5"][key][()], atol=3e-4)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="cannot be fetched"):
        FetchedData(tmp_path) / "predictions/expected.json"
