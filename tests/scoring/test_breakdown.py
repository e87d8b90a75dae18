"""`score --by`, and what the per-video table says about each video."""

import io
import json

import pandas as pd
import pytest

import vsumbench as vb
from support.made_up import community_h5, random_scores

TVSUM = ("-d", "tvsum", "--split", "pgl-sum", "--metrics", "f1,kendall")


@pytest.fixture
def scores(real, tmp_path):
    vb.write_predictions(random_scores(vb.load("tvsum"), 0), tmp_path / "p.json")
    return tmp_path / "p.json"


def test_a_category_has_the_means_of_its_videos_rows(scores, cli):
    videos = pd.read_csv(io.StringIO(cli("score", scores, *TVSUM, "--csv").out))
    groups = pd.read_csv(io.StringIO(cli("score", scores, *TVSUM, "--csv", "--by", "category").out))
    own = groups[groups["name"] == "p"].set_index("category")
    assert own["f1"].to_dict() == pytest.approx(videos.groupby("class")["f1"].mean().to_dict())
    assert own["videos"].to_dict() == videos.groupby("class")["video"].nunique().to_dict()
    assert {"shifted", "random", "constant", "human"} < set(groups["name"]) and set(groups["held_out"]) == {"unchecked"}


def test_a_groups_rows_are_those_of_its_videos_scored_alone(scores):
    tvsum = vb.load("tvsum")
    given, groups = random_scores(tvsum, 0), vb.score(scores, tvsum, by="length").breakdown.groups
    assert [len(group.videos) for group in groups.values()] == [17, 17, 16]
    seconds = [tvsum[id].n_frames / tvsum[id].fps for group in groups.values() for id in group.videos]
    assert seconds == pytest.approx(sorted(seconds), abs=0.1) and next(iter(groups)).startswith(f"{seconds[0]:.1f} to")
    for group in groups.values():
        alone = vb.score({id: given[id] for id in group.videos}, tvsum)
        assert group.metrics == pytest.approx(alone.result.metrics)
        assert group.references == {name: pytest.approx(row.metrics) for name, row in alone.references.rows.items()}


def test_every_format_has_the_groups_and_the_videos_facts(scores, cli, tmp_path):
    options = ("--by", "category", "--per-video")
    for format in ("terminal", "markdown", "latex"):
        out = cli("score", scores, "-d", "tvsum", *options, "--format", format).out
        assert "by category" in out and out.count("dog show") >= 6 and "FLAT TIRE" in out and "584.7" in out
    cli("score", scores, "-d", "tvsum", *options, "-o", tmp_path / "saved.json")
    document = json.loads((tmp_path / "saved.json").read_text())
    third = {"video": "video_3", "class": "changing vehicle tire", "title": "#0001: FLAT TIRE", "length_seconds": 584.7}
    assert third.items() <= document["videos"][2].items()
    again = vb.score(tmp_path / "saved.json", "tvsum", by="category", per_video=True)
    assert again.to_dict()["by"] == document["by"] and third.items() <= again.to_frame().iloc[2].to_dict().items()


def test_videos_without_classes_or_a_frame_rate(tmp_path):
    lab = vb.get_data("lab", community_h5(tmp_path / "lab.h5", videos=6))
    with pytest.raises(vb.InputError, match="no classes"):
        vb.score(random_scores(lab, 0), lab, by="category")
    with pytest.raises(vb.InputError, match="category, length"):
        vb.score(random_scores(lab, 0), lab, by="size")
    card = vb.score(random_scores(lab, 0), lab, by="length", per_video=True)
    assert all(name.endswith(" frames") for name in card.breakdown.groups)
    assert list(card.to_frame()["length_frames"]) == [video.n_frames for video in lab]
