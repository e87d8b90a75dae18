"""`build classification`, then `classify`, against the loopback stand-in for YouTube. The videos are synthetic."""

import json

from support.tiny_model import save_tiny_model
from support.videos import write_video
from support.youtube import loopback_youtube

CLASSES = {"cycling": (220, 30, 30), "skiing": (30, 30, 220)}


def shots(colour, place):
    """Dark and light grey by turns, but for two of ten shots."""
    return [colour if shot in (place, (place + 5) % 10) else (60 + 120 * (shot % 2),) * 3 for shot in range(10)]


def test_from_a_search_to_the_table(cli, tmp_path, monkeypatch):
    extracting = ["--extractor", save_tiny_model(tmp_path / "tiny"), "--workers", 1, "--shots", 10]
    (queries := tmp_path / "classes.txt").write_text("\n".join(["query", *CLASSES]))
    (tmp_path / "val_list.json").write_text('["aBcDeFgHiJk"]')
    cli("data", "get", "ytvt", "--from", tmp_path / "val_list.json")
    with loopback_youtube(tmp_path, monkeypatch) as site:
        for query, colour in CLASSES.items():
            for place in range(10):
                shade = tuple(level + 8 * (place // 5) for level in colour)  # or two videos would be copies
                site.add(query, 500, fps=0.04, colours=shots(shade, place))
        cli("build", "classification", "--queries", queries, "--pause", 0, *extracting)

    (folder := tmp_path / "annotated").mkdir()
    # Other shades, or these would be copies of test videos.
    for place, colour in enumerate(2 * [(210, 35, 35), (35, 35, 210)]):
        write_video(folder / f"{place}.mp4", 20, fps=1, colours=shots(colour, place))
    spans = [f"{place},{first},{first + 2}" for place in range(4) for first in (2 * place, 2 * place + 10)]
    (tmp_path / "spans.csv").write_text("\n".join(["video,start,end", *spans]))
    cli("build", "folder", folder, "--name", "annotated", "--annotations", tmp_path / "spans.csv", *extracting)

    training = ["--train-on", "annotated", "--models", "ridge", "--preset", "small"]
    table = json.loads(cli("classify", "-d", "classification", *training, "--ratios", "10%", "--json").out)
    cells = {row["name"]: row["cells"][0] for row in table["rows"]}
    assert sorted(table["labels"].values()) == 3 * ["cycling"] + 3 * ["skiing"]
    assert cells["full video"]["accuracy"] == cells["ridge"]["accuracy"] == 1
    assert cells["random crops"]["accuracy"] < 0.9 and set(cells["ridge"]["shares"].values()) == {0.1}
