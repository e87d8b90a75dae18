import numpy as np
import pytest
import torch

import vsumbench as vb
from support.tiny_model import save_tiny_model
from support.videos import COLOURS, pictures, write_video
from vsumbench.baselines.data import Example


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A CLIP with random weights."""
    import transformers as t

    folder, sizes = (
        tmp_path_factory.mktemp("clip"),
        {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1},
    )
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "green"]
    text = sizes | {"vocab_size": len(words), "max_position_embeddings": 8, "eos_token_id": 3, "bos_token_id": 2}
    config = t.CLIPConfig(text_config=text, vision_config=sizes | {"image_size": 16, "patch_size": 8}, projection_dim=8)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        t.CLIPModel(config).save_pretrained(folder)
    t.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    t.BertTokenizer.from_pretrained(folder, model_input_names=["input_ids", "attention_mask"]).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def videos(tmp_path):
    (folder := tmp_path / "videos").mkdir()
    for first, name in enumerate("ab"):
        write_video(folder / f"{name}.mp4", 24, fps=2, colours=COLOURS[first:])
    (tmp_path / "spans.csv").write_text("video,start,end\na,0,2\nb,2,4")
    (tmp_path / "text.csv").write_text("video,query,title\na,red,green\nb,,green")
    return folder


def build(videos, extractor):
    beside = {"annotations": videos.parent / "spans.csv", "text": videos.parent / "text.csv"}
    vb.build_folder(videos, "mine", **beside, extraction=vb.Extraction(extractor, features="made"))


def clips_own_scores(clip, video, words):
    import transformers as t

    images = t.AutoImageProcessor.from_pretrained(clip)([rgb for _, rgb in pictures(video)], return_tensors="pt")
    with torch.no_grad():
        tokens = t.AutoTokenizer.from_pretrained(clip)([words], return_tensors="pt")
        logits = t.CLIPModel.from_pretrained(clip)(**images, **tokens).logits_per_text[0].numpy()
    return (logits - logits.min()) / np.ptp(logits)


def test_frames_stored_features_and_summarize_give_the_models_own_match(clip, videos, tmp_path, monkeypatch):
    build(videos, clip)
    red, green, of_b = (
        pytest.approx(clips_own_scores(clip, videos / name, words), abs=1e-3)
        for name, words in [("a.mp4", "red"), ("a.mp4", "green"), ("b.mp4", "green")]
    )
    (split := tmp_path / "split.json").write_text('[{"train_keys": ["b"], "test_keys": ["a"]}]')
    vb.run("similarity", "mine", tmp_path / "run", split=split, settings={"model": clip})
    written = vb.read_predictions(tmp_path / "run")
    assert np.array(written.folds[0]["a"]) == red and written.provenance.features == "video-frames"
    assert vb.predict(tmp_path / "run", "mine").folds[None]["b"] == of_b

    monkeypatch.setattr(Example, "frames", None)
    stored = vb.predict("similarity", "mine", features="made", settings={"model": clip, "text": "title"})
    assert stored.folds[None]["a"] == green
    assert vb.summarize_video(videos / "a.mp4", query="red", settings={"model": clip})["steps"]["scores"] == red


def test_other_features_and_missing_text_are_refused(clip, videos, tmp_path):
    build(videos, tiny := str(save_tiny_model(tmp_path / "tiny")))
    with pytest.raises(vb.InputError, match="'made' were not built with"):
        vb.predict("similarity", "mine", features="made", settings={"model": clip})
    with pytest.raises(vb.MissingDataError, match="needs a query, and mine/b has none"):
        vb.predict("similarity", "mine", settings={"model": clip, "text": "query"})
    with pytest.raises(vb.InputError, match="does not embed text"):
        vb.predict("similarity", "mine", settings={"model": tiny})
