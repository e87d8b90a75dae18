"""What a model is given to learn from: no copy of a held-out video, and none of a benchmark's validation part."""

import json

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import originals_of, with_copies, write_h5
from support.releases import write_sample
from vsumbench.baselines.runs import experiment
from vsumbench.classification import classifier


@pytest.fixture
def jobs(monkeypatch):
    """The ids in each part of every job that is trained."""
    found = []

    def spy_on(module):
        def run_job(method, job, real=module.run_job):
            found.append({part: {e.id for e in getattr(job, part)} for part in ("train", "validation", "test")})
            return real(method, job)

        monkeypatch.setattr(module, "run_job", run_job)

    for module in (experiment, classifier):
        spy_on(module)
    return found


def keeps_copies_apart(jobs):
    return jobs and all(
        originals_of(job["train"]).isdisjoint(originals_of(job["validation"] | job["test"])) for job in jobs
    )


def test_copies_of_noise_teach_nothing_about_test_videos(tmp_path, jobs):
    vb.tune("ridge", with_copies(tmp_path / "a.h5"), tmp_path / "run", grid={"penalty": [1, 2]})
    assert len(jobs) == 15 and keeps_copies_apart(jobs)


@pytest.mark.parametrize("named", [{}, {"validation": ["v0"]}])
def test_no_copy_of_a_validation_video_is_trained_on(tmp_path, jobs, named):
    twins = with_copies(tmp_path / "a.h5")
    (tmp_path / "classes.json").write_text(json.dumps({id: {"label": "ab"[int(id[1]) % 2]} for id in twins.ids}))
    vb.add_text("twins", tmp_path / "classes.json")
    fold = {"train": [id for id in twins.ids if id[1] != "9" and [id] not in named.values()], "test": ["v9"]} | named
    (split := tmp_path / "split.json").write_text(json.dumps({"folds": [fold]}))
    options = {"split": split, "preset": "small", "settings": {"epoch": "validation", "epochs": 1}}
    vb.run("vslstm", "twins", tmp_path / "run", **options)
    vb.train_classifier("twins", **options)
    vb.tune("ridge", "twins", tmp_path / "tuned", split=split, grid={"penalty": [1, 2]})
    assert jobs[0]["validation"] and jobs[1]["validation"] and keeps_copies_apart(jobs)


def test_a_loop_of_ones_own_cannot_train_on_a_copy_of_a_test_video(tmp_path):
    twins = with_copies(tmp_path / "a.h5")
    tested = vb.load_split("canonical", twins).folds[0].test
    writer = vb.PredictionWriter(tmp_path / "loop", twins, "canonical", method="Mine", epoch="none")
    with pytest.raises(vb.InputError, match="2 test videos"):
        writer.trained_on(0, tested[0])


def with_rows(name, folder):
    dataset, random = vb.get_data(name, write_sample(name, folder / "release")), np.random.default_rng(0)
    rows = {video.group or video.id: random.random((video.n_steps, 4)) for video in dataset}
    vb.add_features(name, write_h5(folder / "rows.h5", rows), "rows")
    return {"dataset": name, "features": "rows"}


@pytest.mark.parametrize("name", ["qvhighlights", "mrhisum", "mosu", "videoxum"])
def test_only_the_authors_training_part_is_trained_on(tmp_path, jobs, name):
    given = with_rows(name, tmp_path)
    run = vb.run("ridge", output=tmp_path / "run", **given)
    told = vb.run("ridge", output=tmp_path / "told", settings={"epoch": "validation"}, **given)
    vb.tune("ridge", output=tmp_path / "tuned", grid={"penalty": [1, 2]}, **given)
    vb.train("ridge", output=tmp_path / "whole", **given)
    training = {video.id for video in vb.load(name) if video.subset == "train"}
    assert [job["train"] for job in jobs] == [training] * 6 and told.metrics == run.metrics
    seen = [len(vb.read_predictions(tmp_path / folder).provenance.seen_in(0)) for folder in ("run", "tuned")]
    assert seen == [4, 6]  # the two validation videos chose the settings


def test_settings_are_tuned_on_videos_drawn_from_the_authors_training_part(tmp_path):
    given = with_rows("qvhighlights", tmp_path)
    tuned = vb.tune("ridge", output=tmp_path / "run", split="official-val", grid={"penalty": [1, 2]}, **given)
    assert tuned.result.scored_videos == 2


def test_a_model_without_epochs_cannot_be_told_to_choose_one(tmp_path):
    with pytest.raises(vb.InputError, match="has no epochs"):
        vb.run("ridge", "demo", tmp_path, settings={"epoch": "validation"})
