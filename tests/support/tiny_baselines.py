"""Small synthetic datasets, and settings under which any model trains in a moment."""

import json
from dataclasses import replace

import numpy as np

import vsumbench as vb
from support.hub import fetch_model
from vsumbench.baselines.models import find_model
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.text import Text
from vsumbench.store.backings import InMemory
from vsumbench.store.writer import save_dataset, save_features

WIDTH, TOPICS = 5, ("cooking", "cycling", "gardening")
_QUICK = {"epochs": 2, "hidden": 8, "layers": 1, "heads": 2, "feed_forward": 8, "steps": 10, "samples": 2}


def quick(model, bert, **more):
    fields = find_model(model).Settings.model_fields
    published = {"bert": str(bert), "image_network": f"{bert}/resnet"}
    settings = {name: value for name, value in (_QUICK | published).items() if name in fields}
    return {"preset": "small", "settings": settings | more}


def tiny_dataset(name="tiny", rows=(9, 14, 1, 20, 11, 16), flipped=(), youtube_ids=None, width=WIDTH):
    """The videos in `flipped` have their ratings turned upside down. Another name gives other videos."""
    random, videos, features = np.random.default_rng(0 if name == "tiny" else list(name.encode())), [], {}
    for index, count in enumerate(rows):
        id, picks = f"v{index}", np.arange(count) * 15
        features[id] = random.normal(size=(count, width)).astype(np.float32)
        ratings = np.rint(3 + features[id][:, 0] + random.normal(0, 0.5, (3, count))).clip(1, 5).astype(np.uint8)
        ratings = 6 - ratings if id in flipped else ratings
        video = vb.Video(id, 15 * count, 30.0, picks=picks, shots=np.stack((picks, picks + 14), axis=1))
        videos.append(
            replace(
                video,
                youtube_id=(youtube_ids or {}).get(id),
                raw_text=Text(query=TOPICS[index % 3], title="a video"),
                gtscore=(ratings.mean(axis=0) - 1) / 4,
                user_scores=ratings.repeat(15, axis=1),
                user_summary=ratings.repeat(15, axis=1) > 3,
            )
        )
    info = DatasetInfo(name, ranks_against="user_scores", synthetic=True)
    return InMemory(info, videos, {"made-up": features})


def stored(dataset):
    save_dataset(dataset.info, dataset)
    save_features(vb.load(dataset.name), "made-up", dataset.features().arrays.items(), origin="test")
    return vb.load(dataset.name)


def one_fold(name="tiny", train="0123", validation="", test="45"):
    parts = (tuple(f"{name}/v{digit}" for digit in part) for part in (train, validation, test))
    return vb.Split("mine", name, (vb.Fold(*parts),))


def scores_in(folder):
    return [fold["videos"] for fold in json.loads((folder / "predictions.json").read_text())["folds"]]


def fetch_small_bert():
    """Put the BERT of the `small` presets in Hugging Face's cache, where an offline test finds it."""
    from vsumbench.baselines.parts.bert import BERT_TINY

    fetch_model(BERT_TINY, "vocab.txt")


def save_bert(folder):
    """A BERT of width 8 with random weights, which needs no download."""
    import torch
    from transformers import BertConfig, BertModel

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "video", "cook", "cycle", "garden", *TOPICS, "##s"]
    config = BertConfig(
        vocab_size=len(words), hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    return folder


def save_resnet(folder):
    """A ResNet of 8 channels with random weights."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    with torch.random.fork_rng():
        torch.manual_seed(0)
        ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])).save_pretrained(folder)
