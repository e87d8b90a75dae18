"""The papers' equations, against values worked out by hand or by plain loops."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau
from sklearn.linear_model import Ridge

import vsumbench as vb
from support.tiny_baselines import WIDTH, one_fold, quick, scores_in, tiny_dataset
from vsumbench.baselines.data import Example, Labels, labels_of
from vsumbench.baselines.models import ddpm
from vsumbench.baselines.models.dr_dsn import rewards
from vsumbench.baselines.network import rate_share, windows
from vsumbench.baselines.parts.layers import sinusoids
from vsumbench.baselines.parts.video_text_matching import Matching
from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.experiment import run
from vsumbench.baselines.settings import TrainingSettings
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.text import Text


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def rows(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, WIDTH)).astype(np.float32)


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def labelled(features, annotations):
    annotations = np.array(annotations, np.float32)
    return Example("d/v", {"v": features}, labels=Labels(annotations.mean(axis=0), annotations))


def test_ridge_is_scikit_learns(tmp_path):
    dataset = tiny_dataset()
    run("ridge", dataset, tmp_path, split=one_fold())
    x = {id: (rows := unit(dataset.features()[id])) - rows.mean(axis=0) for id in dataset.ids}
    y = [video.gtscore - video.gtscore.mean() for video in dataset]
    fitted = Ridge(10, fit_intercept=False).fit(np.vstack(list(x.values())[:4]), np.concatenate(y[:4]))
    np.testing.assert_allclose(scores_in(tmp_path)[0]["v5"], sigmoid(fitted.predict(x["v5"])), atol=1e-6)


def test_labels_on_rows_of_another_rate():
    ratings = np.array([[1, 1, 5, 5, 3, 3], [1, 2, 2, 2, 2, 5]])
    video = vb.Video("v", 6, picks=np.array([0, 2, 4]), gtscore=np.array([0.0, 0.9, 0.3]), user_scores=ratings)
    labels = labels_of(video, DatasetInfo("d"), np.array([0, 3]))
    np.testing.assert_allclose(labels.target, [0.3, 0.5])
    np.testing.assert_allclose(labels.annotations, [[0, 0.5], [0.25, 0.25]])


def test_the_loss_is_each_videos_mean_squared_error():
    network = configure_model("transformer", **quick("transformer", "")).create(WIDTH, None)
    network.forward = lambda batch: torch.full(batch.mask.shape, 0.5)
    batch = network.batch([labelled(rows(1), [[0.1]]), labelled(rows(3), [[0.5, 0.5, 0.8]])])
    assert network.loss(batch)["loss"].item() == pytest.approx((0.16 + 0.09 / 3) / 2)


def test_a_crop_keeps_features_and_labels_together():
    network = configure_model("transformer", **quick("transformer", "", inputs="raw")).create(WIDTH, None)
    features = np.linspace(0, 1, 30, dtype=np.float32)[:, None].repeat(WIDTH, axis=1)
    batch = network.batch([labelled(features, [features[:, 0]])] * 20, crop=4)
    assert batch.target.shape == (20, 4) and len({span.start for span in batch.spans}) > 1
    torch.testing.assert_close(batch.target, batch.features[..., 0])


def test_warm_up_and_decay():
    settings = TrainingSettings(epochs=3, warmup_epochs=1, schedule="linear")
    assert [rate_share(settings, step, 2) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert rate_share(TrainingSettings(epochs=3, warmup_epochs=1), 5, 2) == 1


def test_sinusoids():
    expected = [math.sin(3), math.sin(0.03), math.cos(3), math.cos(0.03)]
    assert sinusoids(torch.tensor([3]), 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


@given(st.integers(1, 2000), st.integers(1, 600))
def test_windows_cover_each_row_once(count, size):
    parts = windows(count, size)
    assert [row for span, kept in parts for row in range(count)[span][kept]] == list(range(count))
    assert {len(range(count)[span]) for span, _ in parts} == {min(count, size)}


@pytest.mark.parametrize(("model", "stages"), [("sspvs", 1), ("sspvs", 3), ("sspvs-text", 2)])
def test_sspvs_equations_2_to_8(model, stages, bert):
    from transformers import BertModel

    network = configure_model(model, "paper", {"bert": bert, "stages": stages}).create(WIDTH, None)
    published, features = BertModel.from_pretrained(bert).requires_grad_(False), rows(6)
    weights = network.arrays()
    # [CLS] category [SEP] query [SEP] title [SEP] description [SEP], with limits of 1, 3, 10 and 15.
    ids = torch.tensor([[2, 0, 3, 6, 0, 0, 3, 5, 6, *[0] * 8, 3, *[0] * 15, 3]])
    z1 = published(ids, attention_mask=ids > 0).last_hidden_state[0, 0].numpy() if model == "sspvs-text" else 0
    f, s = unit(features) @ weights["encoder.project.weight"].T + weights["encoder.project.bias"], np.zeros(6, "f")
    product = 1
    for stage in range(stages):
        f = f * s[:, None] + f
        g = published(inputs_embeds=torch.tensor(f)[None], token_type_ids=torch.ones(1, 6, dtype=int))[0][0].numpy()
        s = sigmoid((g + f + z1) @ weights[f"heads.{stage}.weight"][0] + weights[f"heads.{stage}.bias"])
        product = product * s
    text = Text(query="Videos", title="A video! https://example.org/x")
    np.testing.assert_allclose(network.predict(Example.of(features, text)), product, atol=1e-6)


def test_pretraining_pairs_and_equation_1(bert):
    network = Matching.create(Matching.Settings(bert=str(bert)), WIDTH, None).eval()
    assert len(network.encoder.tokens(Text(*["a " * 99] * 4))) == 1 + 3 + 3 + 10 + 50 + 4
    # The first two differ only past the query's limit of three.
    texts = [Text(query="a a a video"), Text(query="a a a a"), Text(query="video")]
    examples = [Example.of(rows(300 - 140 * index, index), text) for index, text in enumerate(texts)]
    network._texts = texts
    wrong = network.wrong_texts(examples)
    assert wrong == [texts[2], texts[2], texts[0]]
    batch = network.batch(examples, network.settings.crop)
    assert batch.lengths.tolist() == [256, 160, 20]
    with torch.no_grad():
        right_p, wrong_p = (network.logits(each, batch.features, batch.mask).sigmoid() for each in (texts, wrong))
        unpadded = network.logits(texts[2:], batch.features[2:, :20], batch.mask[2:, :20]).sigmoid()
        torch.testing.assert_close(network.loss(batch)["loss"], -(right_p.log() + (1 - wrong_p).log()).mean() / 2)
    torch.testing.assert_close(right_p[2:], unpadded)


def plain_reward(features, picked, far=20):
    x = unit(features.astype(float))
    pairs = [1 if abs(i - j) > far else 1 - x[i] @ x[j] for i, j in itertools.permutations(picked, 2)]
    nearest = [min(((row - x[j]) ** 2).sum() for j in picked) for row in x]
    return ((np.mean(pairs) if pairs else 0) + np.exp(-np.mean(nearest))) / 2


def test_dr_dsn_reward():
    features, picks = rows(50), [[7], [0, 20], [0, 21], [1, 2, 3, 30, 49], list(range(50))]
    chosen = torch.tensor([[row in picked for row in range(50)] for picked in [[], *picks]])
    expected = [0, *(plain_reward(features, picked) for picked in picks)]
    assert rewards(torch.tensor(unit(features)), chosen, 20).tolist() == pytest.approx(expected, abs=1e-6)


def test_dr_dsn_gradient_and_baseline():
    network, features = configure_model("dr-dsn", "paper", {}).create(WIDTH, None), rows(30)
    logits = torch.linspace(-1, 2, 30)[None].requires_grad_()
    network.logits, network.memory = lambda batch: logits, {"given/video": 0.6}
    with torch.random.fork_rng():
        actions = torch.bernoulli(logits.detach().sigmoid().expand(5, -1)).numpy()
    network.loss(network.batch([Example.of(features)]))["loss"].backward()
    p = sigmoid(logits.detach().numpy()[0])
    earned = np.array([plain_reward(features, np.flatnonzero(episode)) for episode in actions])
    expected = -(earned - 0.6) @ (actions - p) / 30 + 0.01 * 2 * (p.mean() - 0.5) * p * (1 - p) / 30
    np.testing.assert_allclose(logits.grad[0], expected, atol=1e-7)
    assert network.memory["given/video"] == pytest.approx(0.9 * 0.6 + 0.1 * earned.mean())


def test_the_schedule_is_the_start_of_a_thousand_steps():
    noisy = ddpm.add_noise(torch.tensor([[1.0, 0]] * 2), torch.tensor([200, 1]), torch.tensor([[0.0, 1]] * 2))
    np.testing.assert_allclose(noisy**2, [[0.659, 0.341], [0.9999, 0.0001]], rtol=1e-3)
    assert ddpm.ALPHA_BARS[1000] == pytest.approx(4.04e-5, rel=1e-2)


@pytest.mark.parametrize("step", [1, 2, 200, 1000])
def test_equation_8_with_the_true_noise_is_the_posterior_of_equation_3(step):
    betas = [1e-4 + (0.02 - 1e-4) * index / 999 for index in range(step)]
    beta, before = betas[-1], math.prod(1 - each for each in betas[:-1])
    now = before * (1 - beta)
    x0, noise, z = torch.tensor(rows(3), dtype=torch.float64)
    xt = now**0.5 * x0 + (1 - now) ** 0.5 * noise
    mean = (before**0.5 * beta * x0 + (1 - beta) ** 0.5 * (1 - before) * xt) / (1 - now)
    expected = mean + ((1 - before) / (1 - now) * beta) ** 0.5 * z
    torch.testing.assert_close(ddpm.denoise_step(xt, step, noise, z), expected)


def ddpm_with(epsilon, **settings):
    network = configure_model("ddpm", "paper", {"hidden": 8} | settings).create(WIDTH, None)
    network.predictor.forward = lambda features: epsilon
    return network


def test_a_perfect_noise_predictor_has_no_loss_and_recovers_the_scores():
    scores, visited = np.array([0, 0.25, 1], np.float32), []

    def epsilon(noisy, steps):
        visited.append(int(steps[0]))
        kept = torch.tensor(ddpm.ALPHA_BARS)[steps, None]
        return ((noisy - kept.sqrt() * torch.tensor([-1, -0.5, 1])) / (1 - kept).sqrt()).float()

    for settings, steps in (({}, 200), ({"start": "noise"}, 1000), ({"steps": 50, "samples": 3}, 50)):
        network = ddpm_with(epsilon, **settings)
        visited.clear()
        np.testing.assert_allclose(network.predict(Example.of(rows(3))), scores, atol=1e-4)
        assert visited == list(range(steps, 0, -1))
        assert network.loss(network.batch([labelled(rows(3), [scores])]))["loss"] < 1e-6


def test_ddpm_starts_at_the_scaled_scores_and_trains_on_each_annotator():
    inputs = []
    network = ddpm_with(lambda noisy, steps: inputs.append(noisy) or torch.zeros_like(noisy))
    example = labelled(rows(2), [[0, 1], [1, 1], [0.5, 0]])
    network.predict(example)
    np.testing.assert_allclose(inputs[0][0], 2 * network.starter.predict(example) - 1)
    assert [item.labels.annotations.tolist() for item in network.epoch_items([example])] == [
        [[0, 1]],
        [[1, 1]],
        [[0.5, 0]],
    ]


def test_a_ddpm_query_reads_its_own_frame_and_no_other_score():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        predictor = configure_model("ddpm", "small", {}).create(WIDTH, None).predictor.eval()
    features, noisy = torch.tensor(unit(rows(60))).requires_grad_(), torch.zeros(1, 60).requires_grad_()
    predictor(features)(noisy, torch.tensor([100]))[0, 37].backward()
    assert features.grad.norm(dim=1).argmax() == 37
    # Sharing noise between rows leaves each row's distribution as it is only while this holds.
    assert noisy.grad[0].nonzero().tolist() == [[37]]


def test_ddpms_default_sampler_keeps_the_order_that_the_papers_loses():
    means = torch.linspace(-0.2, 0.2, 200)

    def epsilon(noisy, steps):
        """The best there is, if annotators scatter about `means` with a variance of a quarter."""
        kept = float(ddpm.ALPHA_BARS[steps[0]])
        return (1 - kept) ** 0.5 * (noisy - kept**0.5 * means) / (kept / 4 + 1 - kept)

    def tau(**settings):
        network = ddpm_with(epsilon, start="scores.json", **settings)
        return kendalltau(network.predict(replace(Example.of(rows(200)), start=np.full(200, 0.5, "f"))), means)[0]

    assert tau() == pytest.approx(1) and tau(sampling_noise="independent") < 0.3
