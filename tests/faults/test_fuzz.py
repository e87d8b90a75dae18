"""Damaged files end in a result or in an InputError, never in a traceback. VSUMBENCH_FUZZ sets the rounds."""

import json
import os
import random
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import vsumbench as vb
from support.made_up import as_lists, community_h5, random_scores, write_h5
from vsumbench.formats.split_files import FORMATS

ROUNDS = int(os.environ.get("VSUMBENCH_FUZZ", 40))
DEMO = vb.load("demo")
SCORES = {id: scores.round(2) for id, scores in random_scores(DEMO, ids=["video_1", "video_2"]).items()}
TABLE = pd.DataFrame(
    [(id, *pair) for id, s in SCORES.items() for pair in enumerate(s)], columns=["video", "step", "score"]
)
TOKENS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\0",
    b"[",
    b"{}",
    b"-",
    b"/",
    b"1e999",
    b"null",
    b"\xff",
    b"&a ",
    b"*a ",
    b"\\ud800",
]
ODD_VALUES = [None, True, -1, 0, 1e308, 10**30, "", "x", [], [[]], [None], [10**30], {}, {"a": {}}]


def damaged_bytes(content, dice):
    at = dice.randrange(len(content))
    return dice.choice(
        [
            content[:at],
            content[:at] + dice.choice(TOKENS) + content[at:],
            content[:at] + bytes([dice.randrange(256)]) + content[at + 1 :],
            content[:at] + content[at + dice.randrange(1, 30) :],
        ]
    )


def damaged_json(value, dice):
    if not isinstance(value, dict | list) or not value or dice.random() < 0.15:
        return dice.choice(ODD_VALUES)
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = damaged_json(value[key], dice)
    return changed


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(community_h5(path.with_name("inner.h5"), videos=1), "inner.h5")


def score(path):
    return vb.evaluate(path, DEMO)


def load_split(path):
    return vb.load_split(path, DEMO)


def add_text(path):
    return vb.add_text("tvsum", path)


def get(path):
    return list(vb.get_data("mine", path, replace=True))


LISTED = vb.TimeBase("listed", listed={id: DEMO[id].picks for id in SCORES})
READERS = {
    "p.json": (lambda p: p.write_text(json.dumps(as_lists(SCORES))), score),
    "own.json": (lambda p: vb.write_predictions(vb.Predictions({0: SCORES}, LISTED, "scores", "demo"), p), score),
    "p.csv": (lambda p: TABLE.to_csv(p, index=False), score),
    "p.parquet": (TABLE.to_parquet, score),
    "p.npz": (lambda p: np.savez(p, **SCORES), score),
    "video_1.npy": (lambda p: np.save(p, SCORES["video_1"]), score),
    "p.h5": (lambda p: write_h5(p, {id: {"score": s} for id, s in SCORES.items()}), score),
    "text.csv": (lambda p: p.write_text('video,title\nvideo_1,"a, b"\nvideo_2,c\n'), add_text),
    "text.json": (lambda p: p.write_text('{"video_1": {"title": "a", "query": ["b"]}}'), add_text),
    "data.h5": (lambda p: community_h5(p, videos=1), get),
    "data.zip": (zipped, get),
} | {
    f"{format}.split": (
        lambda p, format=format: vb.write_split(vb.make_split("canonical", DEMO), p, format),
        load_split,
    )
    for format in FORMATS
    if format not in ("pgl-sum", "sspvs")
}


@pytest.mark.parametrize("name", READERS)
def test_damage_never_gives_a_traceback(tmp_path, name):
    (write, read), path, dice = READERS[name], tmp_path / name, random.Random(0)
    write(path)
    assert read(path)
    content, refused = path.read_bytes(), 0
    for round in range(ROUNDS):
        if round % 2 and content.startswith((b"{", b"[")):
            path.write_text(json.dumps(damaged_json(json.loads(content), dice)))
        else:
            path.write_bytes(damaged_bytes(content, dice))
        refused += 1
        with suppress(vb.InputError):
            read(path)
            refused -= 1
    assert refused
