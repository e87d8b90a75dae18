"""Copies of a video are one group, and the audit names what is wrong with a file."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import originals_of, with_copies, write_h5
from support.releases import write_sample
from vsumbench.store.identity import originals

ANSWERS = Path(__file__).parents[1] / "samples" / "answers"


@pytest.mark.parametrize("same", ["features", "gtscore"])
@pytest.mark.parametrize("name", ["canonical", "canonical-random", "classification"])
def test_a_generated_split_keeps_copies_in_one_part(tmp_path, same, name):
    ids = with_copies(tmp_path / "a.h5", same).ids
    (tmp_path / "classes.json").write_text(json.dumps({id: {"label": "ab"[int(id[1]) % 2]} for id in ids}))
    vb.add_text("twins", tmp_path / "classes.json")
    for fold in vb.load_split(name, "twins").folds:
        assert len(fold.training + fold.test) == 20 and len(fold.parts) == 3
        assert not any(originals_of(a) & originals_of(b) for a, b in combinations(fold.parts.values(), 2))


def test_a_file_that_separates_copies_is_refused(tmp_path):
    twins = with_copies(tmp_path / "a.h5")
    (path := tmp_path / "split.json").write_text(json.dumps({"train": ["v0", "v1"], "test": ["v0 (1)"]}))
    assert vb.audit_split(path, twins).same_videos == {"twins/v0 (1)": "twins/v0"}
    with pytest.raises(vb.InputError, match="the same video as twins/v0"):
        vb.load_split(path, twins)


def test_videos_with_one_youtube_id_stay_together(tmp_path):
    table = write_sample("mrhisum", tmp_path) / "metadata.csv"
    table.write_text(table.read_text().replace("synthetic04", "synthetic00"))
    dataset = vb.get_data("mrhisum", tmp_path)
    for fold in vb.load_split("canonical", dataset).folds:
        assert any({"mrhisum/video_1", "mrhisum/video_5"} <= set(part) for part in fold.parts.values())


def test_equal_simple_labels_and_unchanging_features_make_no_copies(tmp_path):
    video = {"gtscore": np.repeat([0.0, 1, 0, 0], 10), "features": np.tile([0.1, 0.7], (40, 1))}
    dataset = vb.get_data("plain", write_h5(tmp_path / "a.h5", {f"v{number}": video for number in range(5)}))
    assert [len(fold.test) for fold in vb.load_split("canonical", dataset).folds] == [1] * 5


def test_copies_are_joined_through_a_third_video():
    marked = {"d": ["x"], "b": ["y"], "c": ["x", "y"], "a": ["z"], "e": ["c"]}
    assert originals(marked) == dict.fromkeys("bcde", "b")


def test_the_audit_says_that_a_youtube_id_is_two_videos(cli, data, tmp_path):
    header, *rows = (data / "benchmarks/mrhisum/metadata.csv").read_text().splitlines()
    named = {id for ids in json.loads((ANSWERS / "b19-youtube-id-twice.json").read_text()).values() for id in ids}
    (tmp_path / "metadata.csv").write_text("\n".join([header, *(row for row in rows if row.split(",")[3] in named)]))
    vb.get_data("mrhisum", tmp_path)
    audit = vb.audit_split(ANSWERS / "b19-youtube-id-twice.json", "mrhisum")
    assert not audit.unknown and "is 2 videos, video_238" in audit.faults[0]
    with pytest.raises(vb.InputError, match="names each of video_238"):
        vb.load("mrhisum")[next(iter(audit.ambiguous))]


def test_the_audit_says_that_validation_equals_test(cli):
    said = " ".join(cli("split", "audit", ANSWERS / "b20-val-is-test.json", "-d", "summe", code=1).out.split())
    assert "validation equals test" in said and "trains on" not in said


def test_validate_is_read_as_val_is():
    assert vb.load_split(ANSWERS / "b21-train-validate.json", "demo").folds[0].test == ("demo/video_12",)


def test_a_benchmarks_validation_part_is_never_exported_as_training_videos(tmp_path):
    split = vb.load_split("official", vb.get_data("mrhisum", write_sample("mrhisum", tmp_path / "release")))
    vb.write_split(split, tmp_path / "keys.json", "pgl-sum")
    assert json.loads((tmp_path / "keys.json").read_text())[0]["val_keys"] == ["video_5", "video_6"]
    vb.write_split(vb.load_split(tmp_path / "keys.json", "mrhisum"), tmp_path / "ours.json")
    assert vb.load_split(tmp_path / "ours.json", "mrhisum").reserves_validation


def test_val_is_not_taken_as_the_test_beside_a_list_that_may_be_the_test(tmp_path):
    (path := tmp_path / "split.json").write_text('{"train": ["video_1"], "val": ["video_2"], "holdout": ["video_3"]}')
    with pytest.raises(vb.InputError, match="has no test list, but has holdout"):
        vb.load_split(path, "demo")
