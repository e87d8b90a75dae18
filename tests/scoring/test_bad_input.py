"""Inputs that other scripts get wrong."""

import json
import shutil

import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import as_lists, community_h5, random_scores


@pytest.fixture
def demo():
    return vb.load("demo")


@pytest.fixture
def scores(demo):
    return random_scores(demo, ids=["video_1", "video_2"])


@pytest.mark.parametrize("off", [-1, 1])
def test_a_wrong_length_names_the_video_and_both_valid_lengths(demo, off):
    video = demo["video_2"]
    with pytest.raises(vb.InputError, match=rf"video_2 has \d+ values.* {video.n_steps} .* {video.n_frames} "):
        vb.evaluate({"video_2": np.ones(video.n_steps + off)}, demo)


def test_columns_rows_lists_tensors_and_frames_are_all_the_same(demo, scores):
    import torch

    expected = vb.evaluate(scores, demo).metrics
    changes = [lambda s: s[:, None], lambda s: s[None], list, lambda s: torch.tensor(s, requires_grad=True)]
    for change in changes:
        assert vb.evaluate({id: change(s) for id, s in scores.items()}, demo).metrics == expected
    frames = {id: s.repeat(15)[: demo[id].n_frames] for id, s in scores.items()}
    assert vb.evaluate(frames, demo).metrics == pytest.approx(expected, abs=1e-12)
    with pytest.raises(vb.InputError, match=r"video_1 has shape \(2, "):
        vb.evaluate({"video_1": np.stack([scores["video_1"]] * 2)}, demo)


def test_scores_are_not_changed(demo, scores):
    before = {id: values.copy() for id, values in scores.items()}
    vb.evaluate(scores, demo, rescale="minmax")
    np.testing.assert_equal(scores, before)


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), None, "0.5", "high", 1e200, 10**400])
def test_what_is_not_a_number_names_video_and_position(cli, tmp_path, scores, bad):
    lists = as_lists(scores)
    lists["video_2"][7] = bad
    (tmp_path / "p.json").write_text(json.dumps(lists))
    error = cli("score", tmp_path / "p.json", "--dataset", "demo", code=2).err
    assert "video_2" in error and "position 7" in error


def test_negative_scores_need_rescaling_but_not_for_ranks(demo, scores):
    logits = {id: np.log(s / (1 - s)) for id, s in scores.items()}
    with pytest.raises(vb.InputError, match=r"video_1.*rescale='sigmoid'.*rescale='minmax'"):
        vb.evaluate(logits, demo)
    expected = vb.evaluate(scores, demo).metrics
    assert vb.evaluate(logits, demo, rescale="sigmoid").metrics == pytest.approx(expected)
    assert vb.evaluate(logits, demo, metrics=["kendall"]).metrics == {"kendall": expected["kendall"]}
    stretched = {id: (s - s.min()) / np.ptp(s) for id, s in logits.items()}
    assert vb.evaluate(logits, demo, rescale="minmax").metrics == pytest.approx(vb.evaluate(stretched, demo).metrics)
    saturated = vb.evaluate({id: s * 1e4 for id, s in logits.items()}, demo, rescale="sigmoid")
    assert saturated.metrics["kendall"] == expected["kendall"]


def test_constant_scores_count_as_0_and_are_named(demo, scores):
    alone = vb.evaluate({"video_1": scores["video_1"]}, demo).metrics["kendall"]
    result = vb.evaluate(scores | {"video_2": np.full(demo["video_2"].n_steps, 0.3)}, demo)
    assert result.metrics["kendall"] == pytest.approx(alone / 2)
    assert result.notes == ("Constant scores, so the correlation counts as 0: video_2.",)


def test_a_binary_summary_is_taken_as_it_is_within_the_budget(demo):
    video = demo["video_1"]
    summary = np.zeros(video.n_frames)
    summary[: int(0.15 * video.n_frames)] = 1
    result = vb.evaluate({"video_1": summary}, demo)
    shared = video.user_summary[:, summary > 0].sum(axis=1)
    assert result.metrics["f1"] == pytest.approx(np.mean(2 * shared / (summary.sum() + video.user_summary.sum(1))))
    assert "kendall" not in result.metrics
    summary[: video.n_frames // 2] = 1
    with pytest.raises(vb.InputError, match=r"video_1 is a summary of 50.0%"):
        vb.evaluate({"video_1": summary}, demo)
    assert "kendall" in vb.evaluate({"video_1": summary}, demo, kind="scores").metrics


def test_a_submissions_own_shots_are_ignored(tmp_path, demo, scores):
    own = {id: {"scores": s, "change_points": [[0, 9]], "summary": [1]} for id, s in as_lists(scores).items()}
    (tmp_path / "p.json").write_text(json.dumps(own))
    assert vb.evaluate(tmp_path / "p.json", demo).metrics == vb.evaluate(scores, demo).metrics


def test_when_no_shot_fits_f_is_0_with_the_reason(tmp_path):
    own = vb.get_data("own", community_h5(tmp_path / "own.h5", videos=1, shot_frames=300))
    result = vb.evaluate(random_scores(own), own, metrics=["f1"])
    assert result.metrics == {"f1": 0}
    assert result.notes == ("F is 0 because no shot fits the budget of 15%: video_1.",)


@pytest.mark.parametrize("ids", [["video_1"], ["video_1", "video_40"]])
def test_the_wrong_dataset_names_the_one_that_fits(stand_in, ids):
    with pytest.raises(vb.InputError, match="fit TVSum: use dataset='tvsum'"):
        vb.evaluate(random_scores(vb.load("tvsum"), ids=ids), "summe")


def test_a_video_twice_is_refused(stand_in, tmp_path):
    scores = random_scores(vb.load("summe"), ids=["video_2", "Base jumping"])
    with pytest.raises(vb.InputError, match=r"twice: video_2 \(as video_2 and Base jumping\)"):
        vb.evaluate(scores, "summe")
    (tmp_path / "p.json").write_text('{"video_2": [1], "video_2": [2]}')
    with pytest.raises(vb.InputError, match="video_2 twice"):
        vb.read_predictions(tmp_path / "p.json")


def test_some_videos_are_shown_and_signed_as_such(cli, tmp_path, scores):
    np.savez(tmp_path / "p.npz", **scores)
    out = cli("score", tmp_path / "p.npz", "--dataset", "demo").out
    assert "2 of 30 videos" in out and "|videos:2/30#" in out


def test_the_spellings_of_a_video(stand_in):
    summe, tvsum = vb.load("summe"), vb.load("tvsum")
    path = "../x/eccv16_dataset_summe_google_pool5.h5/video_2"
    for key in ("Base jumping", "Base_jumping", "base_jumping.mp4", "video_2", path, "C:\\videos\\Base jumping.webm"):
        assert vb.evaluate({key: np.ones(summe["video_2"].n_steps)}, summe).videos[0].video == "video_2"
    assert [tvsum[key].id for key in ("-esJrBWj2d8", "_xMr-HKMfVA.mp4")] == ["video_50", "video_35"]
    assert "-esjrbwj2d8" not in tvsum


@pytest.mark.parametrize("name", ["ovp", "youtube"])
def test_training_only_datasets_are_not_scored(name):
    with pytest.raises(vb.InputError, match="for training only"):
        vb.evaluate({"video_11": [0.5]}, name)


def test_other_shots_load_and_are_marked(cli, stand_in, stand_in_data, tmp_path):
    vb.write_predictions(random_scores(vb.load("summe"), ids=["video_14"]), file := tmp_path / "scores.json")
    standard = vb.evaluate(file, "summe")
    other = shutil.copyfile(stand_in_data / "h5/summe_captions.h5", tmp_path / "summe_captions.h5")
    with h5py.File(other, "r+") as h5:
        h5["video_14/change_points"][:2] += np.array([[0, 1], [1, 0]], np.int32)
    assert "not the standard shots" in cli("data", "get", "summe", "--from", other).err
    marked = vb.evaluate(file, "summe")
    assert not marked.standard and marked.signature.endswith("|nonstandard")
    assert "NON-STANDARD" in cli("score", file, "--dataset", "summe").out
    vb.get_data("summe", stand_in_data / "h5/summe_captions.h5")
    assert vb.evaluate(file, "summe").signature == standard.signature


def test_a_missing_test_video_is_listed(demo):
    scores = random_scores(demo)
    del scores["video_7"], scores["video_9"]
    with pytest.raises(vb.InputError, match=r"lacks test videos.*(video_7.*video_9|video_9.*video_7)"):
        vb.evaluate(scores, demo, split="canonical")


def test_training_videos_are_left_out_with_a_count(demo):
    scores, test = random_scores(demo), vb.make_split("canonical", demo).folds[2].test
    result = vb.evaluate(scores, demo, split="canonical", fold=2)
    assert result.metrics == vb.evaluate({key: scores[key.split("/")[1]] for key in test}, demo).metrics
    assert result.notes == ("Left out 24 predictions for training videos.",)


def test_a_video_in_two_folds_has_two_predictions(demo):
    split = vb.Split("two", "demo", (vb.Fold(test=("video_1", "video_2")), vb.Fold(test=("video_1",))))
    folds = [random_scores(demo, 0, ["video_1", "video_2"]), random_scores(demo, 1, ["video_1"])]
    result = vb.evaluate(folds, demo, split=split)
    assert [row[:2] for row in result.videos] == [(0, "video_1"), (0, "video_2"), (1, "video_1")]
    each = [vb.evaluate(fold, demo).metrics["kendall"] for fold in folds]
    assert result.metrics["kendall"] == pytest.approx(np.mean(each))


def test_a_split_that_leaks_is_refused(demo, scores):
    split = vb.Split("leaky", "demo", (vb.Fold(("video_3",), ("Video_1.mp4", "video_2"), ("video_1",)),))
    with pytest.raises(vb.InputError, match=r"fold 0 leaks.*demo/video_1"):
        vb.evaluate(scores, demo, split=split)
