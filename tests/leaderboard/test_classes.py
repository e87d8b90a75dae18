import json

import pytest
from scipy.stats import binomtest

import vsumbench as vb
from vsumbench.classification.saved import read_classification
from vsumbench.scoring.boards.folder import open_board


def row(name, kind, labels, right, draws=1, **meta):
    """The first `right` videos get their class. The stated accuracies are wrong on purpose."""
    predicted = {id: [label if i < right else None] * draws for i, (id, label) in enumerate(labels.items())}
    stated = {"accuracy": 1, "interval": [1, 1], "kept": 0.1, "empty": 0, "per_class": {}, "shares": {}}
    cells = [stated | {"ratio": ratio, "predicted": predicted} for ratio in ([1] if kind == "full" else [0.05, 0.15])]
    return {"name": name, "kind": kind, "meta": meta, "cells": cells}


@pytest.fixture
def result(toy, cli):
    split = vb.load_split("classification", "toy")
    labels = {key[4:]: toy.dataset[key].label for key in split.folds[0].test}
    meta = {"features": "rgb", "epoch": "last", "trained_on": ["summe"]}
    content = {"format": "vsumbench-classification", "version": 1, "dataset": "toy", "synthetic": False}
    content |= {"signature": f"toy|split:classification#{split.digest}|classifier:1", "split": "classification"}
    content |= {"features": "rgb", "selection": "knapsack", "ratios": [0.05, 0.15], "classes": [], "labels": labels}
    content["classifier"] = {
        "digest": "1",
        "preset": "small",
        "settings": {},
        "seed": 0,
        "epoch": 1,
        "training_videos": 9,
    }
    content["notes"] = []
    content["rows"] = [row("full", "full", labels, 5), row("crops", "crops", labels, 1, 10)]
    content["rows"] += [
        row("two", "method", labels, 2, **meta),
        row("four", "method", labels, 4, 2, seed=[0, 1], **meta),
    ]
    path = toy.folder / "result.json"
    path.write_text(json.dumps(content))
    cli("leaderboard", "new", "classes", "--classification", path, "--boards", toy.boards)
    return path


def test_accuracies_are_recomputed_from_the_classes(toy, cli, result):
    boards = ("--boards", toy.boards)
    cli("leaderboard", "submit", result, *boards)
    (shown,) = json.loads(cli("leaderboard", "show", "classes", "--json", *boards).out)["boards"]
    first, second = shown["verified"]
    assert (first["method"], first["seeds"], first["settings"]) == ("four", [0, 1], {"trained_on": "summe"})
    low, high = binomtest(4, 5).proportion_ci(method="wilson")
    assert first["metrics"]["accuracy@15"] == pytest.approx({"mean": 0.8, "low": low, "high": high})
    assert second["metrics"]["accuracy@5"]["mean"] == 0.4
    assert [figures["accuracy@5"]["mean"] for figures in shown["references"].values()] == [0.2, 1]
    cli("leaderboard", "check", "classes", *boards)

    board = open_board("classes", toy.boards)
    toy.edit(board.folder / "board.json", lambda b: b.update(cautions={"four": "peeks.", "absent": "cheats."}))
    shown = cli("leaderboard", "show", "classes", "--format", "markdown", *boards).out
    assert "four: peeks." in shown and "cheats" not in shown
    toy.edit(board.entry_path(first["id"]), lambda entry: entry["result"]["metrics"].update({"accuracy@5": 1.0}))
    toy.edit(
        board.folder / "board.json", lambda b: b["references"]["random crops"]["metrics"].update({"accuracy@5": 0.0})
    )
    out = cli("leaderboard", "check", "classes", *boards, code=1).out
    assert "accuracy@5 mean is 1.0, but recomputed it is 0.8" in out and "random crops accuracy@5 mean is 0.0" in out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(signature=content["signature"] + "2"), "another signature"),
        (lambda content: content.update(synthetic=True), "synthetic"),
        (lambda content: content["rows"][-1]["cells"][0]["predicted"].popitem(), "test videos"),
        (lambda content: content["rows"][-1].update(name="two"), "twice"),
        (lambda content: content["rows"][-1].update(meta={}), "--features"),
    ],
)
def test_what_does_not_fit_is_refused_whole(toy, cli, result, change, message):
    toy.edit(result, change)
    assert message in cli("leaderboard", "submit", result, "--boards", toy.boards, code=2).err
    assert not open_board("classes", toy.boards).entries()


def test_a_board_and_its_page_give_the_tests_of_classify(toy, cli, result):
    """Five hits of five are no surprise where each crop is right nine times in ten."""

    def change(content):
        labels, rows = content["labels"], content["rows"]
        rows[1:] = [row("c", "crops", labels, 5, 10), row("r", "random", labels, 0, 10)]
        rows.append(row("all", "method", labels, 5, features="rgb", epoch="last"))
        for cell in rows[1]["cells"]:
            cell["predicted"] = {id: [None, *9 * [label]] for id, label in labels.items()}

    toy.edit(result, change)
    boards = ("--boards", toy.boards)
    cli("leaderboard", "new", "classes", "--classification", result, "--replace", *boards)
    cli("leaderboard", "submit", result, *boards)
    table = read_classification(result)
    # Exact tails, doubled for two sides, and again by Holm for two ratios.
    expected = {"crops": 1, "random": 4 * (1 / 11) ** 5}
    assert table["all"][0.15].p == pytest.approx(expected) and table.beats("all", 0.15) == ["random scores"]
    (shown,) = json.loads(cli("leaderboard", "show", "classes", "--json", *boards).out)["boards"]
    assert shown["verified"][0]["tests"] == {"random crops": "ties", "random scores": "beats", "full videos": "ties"}
    assert shown["verdict"] == "No entry is significantly better than random crops in accuracy@15%."
    cli("leaderboard", "site", *boards, "-o", toy.folder / "site")
    page = (toy.folder / "site" / "boards" / "classes" / f"{shown['verified'][0]['id']}.html").read_text()
    assert f'data-value="{table["all"][0.15].p["random"]}"><b>' in page
