"""Files of earlier releases keep opening, and users' tables read alike however they were saved."""

import json
import shutil
from pathlib import Path

import pytest

import vsumbench as vb
from vsumbench.builders.annotation_files import read_annotations
from vsumbench.builders.extractors.recipe import checked_recipe, recipe_digest
from vsumbench.builders.journal import Journal, build_status, item_key
from vsumbench.builders.queries import read_queries, read_tree
from vsumbench.builders.youtube.manifest import read_manifest

SAMPLES = Path(__file__).parents[1] / "samples" / "builders"


def test_a_builds_folder_of_version_1(home):
    shutil.copytree(SAMPLES / "build-v1", home / "builds" / "sample")
    manifest = read_manifest(home / "builds" / "sample" / "manifest.json", "ytvt")
    assert (manifest.ids, manifest.seconds) == (["video000000", "video000001"], (300, 1200))
    assert build_status("sample").counts == {"done": 1, "unavailable": 1}
    # A later release must find the same records, or an unfinished build would begin again.
    recipe = checked_recipe(json.loads((SAMPLES / "summary-v1.json").read_text())["recipe"], "sample")
    record = Journal("sample").get(item_key(("video000000", 360, manifest.seconds), recipe_digest(recipe)))
    assert record["features"].shape == (6, 16) and record["title"] == "Synthetic ride"


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "m.json").write_text((SAMPLES / "build-v1" / "manifest.json").read_text().replace(": 1,", ": 2,", 1))
    with pytest.raises(vb.InputError, match="Upgrade"):
        read_manifest(tmp_path / "m.json")


def test_tables_as_a_european_spreadsheet_saves_them(tmp_path):
    def spans(path):
        videos = read_annotations(path).videos
        return {video: [[span[:3] for span in spans] for spans in videos[video]] for video in videos}

    rows = ["My notes;;;;", "Video;Annotator;Start;End;Score", "café;first;1,5;20:50;4,5", ";;;;"]
    rows += ["ride.mp4;Second;10;15;2", "ride.mp4;first;0:00:05;7,5;4", "ride.mp4;First.;0E+00;5;1"]
    (tmp_path / "spans.csv").write_text("\r\n".join(rows), encoding="utf-8-sig", newline="")
    expected = {"ride.mp4": [[(0, 5, 1), (5, 7.5, 4)], [(10, 15, 2)]], "café": [[(1.5, 1250, 4.5)]]}
    assert spans(tmp_path / "spans.csv") == spans(SAMPLES / "spans.csv") == expected

    rows = ["QUERY;Category", " Cycling ;Hobbies & Leisure", "Contests, Awards & Prizes;Hobbies & Leisure", ";"]
    rows += ["Crêpes;Food & Drink", "cycling;Hobbies & Leisure"]
    (tmp_path / "queries.csv").write_text("\r\n".join(rows), encoding="utf-8-sig", newline="")
    assert read_queries(tmp_path / "queries.csv") == read_queries(SAMPLES / "queries.csv")


@pytest.mark.parametrize("tree", ["[]", "{}", '{"children": [1]}', '{"children": [{"name": 1, "children": [{}]}]}'])
def test_what_is_no_category_tree(tmp_path, tree):
    (tmp_path / "tree.json").write_text(tree)
    with pytest.raises(vb.InputError, match="not a Google Trends category tree"):
        read_tree(tmp_path / "tree.json")
