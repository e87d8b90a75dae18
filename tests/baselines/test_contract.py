"""What every file in `baselines/models` must do."""

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.tiny_baselines import WIDTH, fetch_small_bert, one_fold, quick, scores_in, tiny_dataset
from vsumbench.baselines.data import Example
from vsumbench.baselines.models import find_model, model_names
from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.experiment import run
from vsumbench.baselines.runs.predicting import load_checkpoint

LEARNERS = [name for name in model_names() if find_model(name).learns()]
every_model = pytest.mark.parametrize("model", LEARNERS)
UNSUPERVISED = ("ca-sum", "dr-dsn")


@every_model
def test_scores_repeat_and_do_not_depend_on_test_labels(model, bert, tmp_path):
    def scores(name, seed=0, **changes):
        run(model, tiny_dataset(**changes), tmp_path / name, split=one_fold(), seed=seed, **quick(model, bert))
        return scores_in(tmp_path / name)

    first = scores("first")
    assert scores("test-flipped", flipped=("v4", "v5")) == first
    supervised = model not in UNSUPERVISED
    assert (scores("train-flipped", flipped=("v0", "v1", "v3")) != first) == supervised
    assert (scores("other-seed", seed=1) != first) == find_model(model).uses_torch


@every_model
def test_a_checkpoint_repeats_its_run_and_takes_any_length(model, bert, tmp_path):
    dataset = tiny_dataset()
    run(model, dataset, tmp_path, split=one_fold(), **quick(model, bert))
    checkpoint = load_checkpoint(tmp_path)
    assert checkpoint.seen_videos == {f"tiny/v{index}" for index in range(4)}
    assert (checkpoint.model, checkpoint.features.name, checkpoint.features.width) == (model, "made-up", WIDTH)
    predicted = vb.predict(checkpoint, dataset, videos=["v5", "v4"]).folds[None]
    assert [{id: scores.tolist() for id, scores in predicted.items()}] == scores_in(tmp_path)
    for rows in (1, 2, 513, 1300):
        scores = checkpoint.predict(np.random.default_rng(0).normal(size=(rows, WIDTH)))
        assert scores.shape == (rows,) and scores.dtype == np.float32 and 0 <= scores.min() <= scores.max() <= 1
    assert np.isfinite(checkpoint.predict(np.zeros((7, WIDTH)))).all()


@pytest.mark.parametrize("model", model_names())
def test_both_presets_are_valid_and_a_misspelt_setting_is_an_error(model, cli):
    assert cli("models", model).out.split()[:3] == ["setting", "paper", "small"]
    with pytest.raises(vb.InputError, match="Unknown setting 'epocs'"):
        configure_model(model, "paper", {"epocs": 1})


@pytest.mark.parametrize("model", [name for name in model_names() if find_model(name).uses_torch])
def test_padding_changes_no_score_unless_batches_are_refused(model, bert):
    options = quick(model, bert, batch_size=2)
    if model in ("csta", "ddpm", "dr-dsn", "dsnet"):
        with pytest.raises(vb.InputError, match="batch_size"):
            configure_model(model, **options)
        return
    network = configure_model(model, **options).create(WIDTH, None).eval()
    random = np.random.default_rng(0)
    short, long = (Example.of(random.normal(size=(rows, WIDTH))) for rows in (7, 90))
    with torch.no_grad():
        together, alone = network(network.batch([short, long])), network(network.batch([short]))
    torch.testing.assert_close(together[0, :7], alone[0])


@pytest.mark.parametrize("model", [name for name in LEARNERS if name not in (*UNSUPERVISED, "position")])
def test_a_supervised_model_learns_the_planted_signal(model, bert, tmp_path):
    if model.startswith("sspvs"):
        fetch_small_bert()
    keys = [f"demo/video_{number}" for number in range(1, 31)]
    split = vb.Split("mine", "demo", (vb.Fold(tuple(keys[:16]), (), tuple(keys[26:])),))
    settings = {"image_network": bert / "resnet"} if model == "csta" else {}
    done = run(model, "demo", tmp_path, split=split, preset="small", settings=settings)
    # Chance is 0 and the annotators' own mean gets 0.66.
    assert done.metrics["kendall"] > 0.35
