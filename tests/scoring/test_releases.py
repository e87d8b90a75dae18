"""Readers of whole releases, on parts of one and on wrong files."""

import json

import h5py
import pytest

import vsumbench as vb
from support.releases import write_sample
from vsumbench.sources import mosu, mrhisum, qfvs, qvhighlights, videoxum, youtube_highlights

QUERY = {"qid": 7, "query": "a dog", "vid": "ab_cd_efghi_60.0_210.0", "duration": 8}
RATED = QUERY | {"relevant_clip_ids": [1], "saliency_scores": [[4, 2, 0]]}


def written(path, *lines):
    path.write_text("\r\n\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
    return path


def labels(path, shots):
    with h5py.File(path, "w") as file:
        file["0647/gt_score"], file["0647/change_points"] = [0.1, 0.5, 0.2, 0.9], shots
    return path


@pytest.mark.parametrize("reader", [mosu, mrhisum, qfvs, qvhighlights, videoxum, youtube_highlights])
def test_other_files_are_named_as_such(reader, tmp_path):
    with pytest.raises(vb.InputError, match="None of these files is"):
        vb.get_data(reader.SPEC.info.name, written(tmp_path / "val.json", {"other": 1}))


def test_half_open_shots_become_closed_and_a_table_adds_facts(tmp_path):
    table = tmp_path / "mosu_metadata.csv"
    table.write_text("video_id;duration;cluster_id\n0647;4;3\n\n34A1;9;0\n", encoding="utf-8-sig")
    records = mosu.read([table, labels(tmp_path / "gt.h5", [[0, 1], [1, 4]])])
    assert records["0647"]["shots"].tolist() == [[0, 0], [1, 3]] and records["0647"]["label"] == "3"
    assert records["34A1"]["n_frames"] == 9 and "gtscore" not in records["34A1"]
    with pytest.raises(vb.InputError, match="each shot starts where the one before ends"):
        mosu.read([labels(tmp_path / "gt.h5", [[0, 0], [1, 3]])])


def test_a_video_in_two_parts_is_refused(tmp_path):
    with pytest.raises(vb.InputError, match="video_1 was read before, with another subset"):
        mrhisum.read([written(tmp_path / "split.json", {"train_keys": ["video_1"], "test_keys": ["video_1"]})])


def test_labels_join_the_release_that_had_none(tmp_path):
    bare = written(tmp_path / "highlight_test_release.jsonl", QUERY)
    assert "user_scores" not in qvhighlights.read([bare])["7"]
    record = qvhighlights.read([bare, written(tmp_path / "highlight_test_with_gt.jsonl", RATED)])["7"]
    assert record["user_scores"].tolist() == [[0, 4, 0, 0], [0, 2, 0, 0], [0, 0, 0, 0]]
    assert (record["youtube_id"], record["group"], record["subset"]) == ("ab_cd_efghi", QUERY["vid"], "test")


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("val.jsonl", RATED | {"relevant_clip_ids": [4]}, "query 7: relevant_clip_ids should be"),
        ("val.jsonl", RATED | {"saliency_scores": [[5, 2, 0]]}, "saliency_scores"),
        ("val.jsonl", QUERY | {"duration": 10**12}, "the limit is 3,600"),
        ("queries.jsonl", RATED, "train, val and test in its name"),
    ],
)
def test_a_wrong_query_is_named(tmp_path, name, line, message):
    with pytest.raises(vb.InputError, match=message):
        qvhighlights.read([written(tmp_path / name, line)])


def test_qfvs_needs_its_tags_and_counts_shots_from_one(tmp_path):
    (summary := tmp_path / "P03" / "Car_Sky_oracle.txt").parent.mkdir()
    summary.write_text("1\n150\n")
    with pytest.raises(vb.InputError, match=r"Tags\.mat"):
        qfvs.read([summary])
    files = [summary, write_sample("qfvs", tmp_path / "sample") / "Tags.mat"]
    assert qfvs.read(files)["P03_Car_Sky"]["binary_summary"].nonzero()[0].tolist() == [0, 149]
    summary.write_text("0\n")
    with pytest.raises(vb.InputError, match="from 1 to 150"):
        qfvs.read(files)
