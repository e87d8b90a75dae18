from dataclasses import replace

import numpy as np
import pytest

import vsumbench as vb
from support import oracle
from support.made_up import community_h5, random_scores
from vsumbench.scoring.measures import measures_of
from vsumbench.scoring.protocols import PROTOCOLS


def one_video(dataset, id, **options):
    scores = random_scores(dataset, ids=[id])
    return dataset[id], oracle.frames_of(scores[id], dataset[id]), vb.evaluate(scores, dataset, **options).metrics


def test_every_metric_of_the_standard_protocol():
    video, frames, found = one_video(vb.load("demo"), "video_3")
    each = oracle.f_scores(oracle.summary(frames, video.shots), video.user_summary)
    truth = oracle.frames_of((video.user_scores[:, ::15].mean(axis=0) - 1) / 4, video)
    expected = dict(zip(("precision", "recall", "f1"), each.mean(axis=0), strict=True))
    expected |= {"f1_max": each[:, 2].max(), "f1_mean": each[:, 2].mean()}
    expected |= dict(zip(("kendall", "spearman"), oracle.correlations(frames, video.user_scores), strict=True))
    expected |= {f"map{n}": oracle.highlight_precision(frames, truth, 150, n / 100) for n in (50, 15)}
    assert found == pytest.approx(expected)
    assert set(found) == {metric.name for measure in measures_of(PROTOCOLS["standard"]) for metric in measure.metrics}


@pytest.mark.parametrize("name", ["sspvs", "vasnet", "DSNet"])
def test_sspvs_truncates_shot_values(name):
    demo = vb.load("demo")
    scores = {id: values * 0.0009 for id, values in random_scores(demo).items()}
    assert vb.evaluate(scores, demo, protocol=name).metrics["f1"] == 0
    assert vb.evaluate(scores, demo).metrics["f1"] > 0.2
    video, frames, found = one_video(demo, "video_3", protocol=name)
    summary = oracle.summary(frames, video.shots, lambda shot: int(1000 * float(shot.astype(np.float32).mean())))
    assert found["f1"] == pytest.approx(oracle.f_scores(summary, video.user_summary)[:, 2].mean())


@pytest.mark.parametrize("name", ["ca-sum", "csta"])
@pytest.mark.parametrize("frames_per_row", [1, 15, 40])
def test_ratings_at_every_15th_frame(name, frames_per_row):
    video = vb.load("demo")["video_3"]
    scores = np.random.default_rng(0).random(-(-video.n_frames // frames_per_row))
    found = vb.evaluate({video.id: scores}, "demo", protocol=name, time_base=vb.TimeBase("frame", frames_per_row))
    expected = oracle.correlations(scores.repeat(frames_per_row)[: video.n_frames : 15], video.user_scores[:, ::15])
    assert (found.metrics["kendall"], found.metrics["spearman"]) == pytest.approx(expected)


def test_without_ratings_csta_correlates_the_summary_and_the_others_the_scores(tmp_path):
    own = vb.get_data("own", community_h5(tmp_path / "own.h5"), annotators="max")
    video, frames, found = one_video(own, "video_2", protocol="csta")
    summary = oracle.summary(frames, video.shots)
    expected = oracle.correlations(summary.astype(int), [video.user_summary.mean(axis=0)])
    assert (found["kendall"], found["spearman"]) == pytest.approx(expected)
    assert found["f1"] == pytest.approx(oracle.f_scores(summary, video.user_summary)[:, 2].max())
    expected = oracle.correlations(frames, [oracle.frames_of(video.gtscore, video)])
    assert one_video(own, "video_2", protocol="ca-sum")[2]["kendall"] == pytest.approx(expected[0])


def test_fpvsum_takes_the_top_frames_and_allows_negative_scores(stand_in):
    fpvsum = vb.load("fpvsum")
    video = fpvsum["Jumping_mU-p2wuk90"]
    scores = np.random.default_rng(0).normal(size=video.n_frames)
    top = scores >= np.sort(scores)[-int(0.15 * video.n_frames)]
    result = vb.evaluate({video.id: scores, "Bike_p2xBsiNca7c": [1, 2]}, fpvsum)
    assert result.metrics["f1"] == pytest.approx(oracle.f_scores(top, [video.binary_summary])[0, 2])
    assert "Left out 1 prediction for videos without annotations." in result.notes


def test_signatures_follow_what_makes_numbers_comparable():
    demo = vb.load("demo")
    scores = random_scores(demo)

    def signed(given=scores, **options):
        return vb.evaluate(given, demo, **options).signature

    assert signed() == signed(random_scores(demo, seed=1)) == signed(dict(reversed(scores.items())))
    assert signed() == signed(rescale="minmax")
    assert vb.__version__ not in signed()
    different = [
        signed(),
        *(signed(protocol=name) for name in ("sspvs", "ca-sum", "csta")),
        signed(protocol=replace(PROTOCOLS["standard"], budget=0.2)),
        signed(protocol=vb.Protocol(annotators="max")),
        signed(random_scores(demo, ids=["video_1"])),
        signed(random_scores(demo, ids=["video_2"])),
        signed(split="canonical"),
        signed(split="canonical", fold=1),
        signed(split="canonical-seed1"),
        signed(split="augmented"),
    ]
    assert len(set(different)) == len(different)


def test_signatures_follow_annotations_and_not_features_or_bytes(tmp_path):
    def signed(**options):
        own = vb.get_data("own", community_h5(tmp_path / "own.h5", videos=1, **options), replace=True)
        return vb.evaluate(random_scores(own), own).signature

    assert signed() == signed(width=9)
    assert len({signed(), signed(shot_frames=50), signed(seed=1)}) == 3


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"protocol": "standart"}, "Did you mean 'standard'"),
        ({"metrics": ["kendal"]}, "Did you mean 'kendall'"),
        ({"rescale": "sigmod"}, "Did you mean 'sigmoid'"),
        ({"split": "cannonical"}, "Did you mean 'canonical'"),
        ({"kind": "score"}, "Did you mean 'scores'"),
    ],
)
def test_misspelt_options_are_errors(options, advice):
    with pytest.raises(vb.InputError, match=advice):
        vb.evaluate(random_scores(vb.load("demo")), "demo", **options)
