"""Methods written after their authors' code, against its parameter counts and against plain loops."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.special import expit, softmax
from sklearn.kernel_ridge import KernelRidge
from torchvision.models import GoogLeNet, resnet18

import vsumbench as vb
from support.tiny_baselines import WIDTH, one_fold, quick, scores_in, tiny_dataset
from vsumbench.baselines import network as training
from vsumbench.baselines.checkpoint import CheckpointFile
from vsumbench.baselines.data import Example, Labels, labels_of
from vsumbench.baselines.models import dsnet, find_model, kernel_ridge
from vsumbench.baselines.parts import layers
from vsumbench.baselines.parts.image_network import ImageNetwork
from vsumbench.baselines.runs.configured import configure_model
from vsumbench.core.catalog import DatasetInfo

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def rows(count):
    x = np.random.default_rng(count).normal(size=(count, WIDTH)).astype(np.float32)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def made(model, **settings):
    network = configure_model(model, "paper", settings).create(WIDTH, None).eval()
    return network, network.arrays()


def labelled(target):
    target = np.array(target, np.float32)
    return replace(Example.of(rows(len(target))), labels=Labels(target, target[None]))


def linear(x, w, name):
    return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)


def norm(x, w, name, eps):
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)
    return standard * w[f"{name}.weight"] + w[f"{name}.bias"]


def head(x, w, eps=1e-6):
    return expit(linear(norm(linear(x, w, "regressor.0").clip(min=0), w, "regressor.3", eps), w, "regressor.4"))[:, 0]


def positions(count, columns, size):
    table = np.zeros((count, columns))
    for p, i in np.ndindex(count, columns // 2):
        table[p, 2 * i : 2 * i + 2] = math.sin(angle := p / 10000 ** (2 * i / size)), math.cos(angle)
    return table


def attention(x, w, name, heads, scale=1, added=0):
    q, k, v = (np.split(linear(x, w, f"{name}.{part}"), heads, axis=1) for part in ("query", "key", "value"))
    each = [softmax(q[h] @ k[h].T * scale + added, axis=1) @ v[h] for h in range(heads)]
    return linear(np.hstack(each), w, f"{name}.output")


@pytest.mark.parametrize(
    ("model", "settings", "count"),
    [
        ("pgl-sum", {}, 9_443_329),
        ("ca-sum", {}, 5_251_073),
        ("dsnet", {}, 4_328_195),
        ("dsnet", {"kind": "anchor-free"}, 4_328_324),
        ("csta", {}, 8_754_851),
    ],
)
def test_parameter_counts(model, settings, count):
    assets = {"image_network": {"torchvision": "googlenet"}}
    network = find_model(model).restore(configure_model(model, "paper", settings).settings, 1024, assets)
    assert sum(parameter.numel() for parameter in network.parameters()) == count


@pytest.mark.parametrize("count", [2, 9, 14])
def test_pgl_sum(count):
    (network, w), x, size = made("pgl-sum", hidden=16, local_hidden=8), rows(count), math.ceil(count / 4)
    whole, mixed = attention(x, w, "whole", 8, added=positions(count, count, 1024)), []
    for t in range(count):
        part = x[t - t % size :][:size]
        local = attention(part, w, f"parts.{t // size}", 4, added=positions(len(part), len(part), 1024))[t % size]
        mixed.append(whole[t] / np.linalg.norm(whole[t]) + local / np.linalg.norm(local) + x[t])
    np.testing.assert_allclose(network.predict(Example.of(x)), head(norm(np.array(mixed), w, "norm.1", 1e-6), w), 1e-4)


@pytest.mark.parametrize("model", ["pgl-sum", "ca-sum", "pgl-sum-mrhisum"])
@pytest.mark.parametrize("rows_at_once", [1, 76, 1000])
def test_a_batchs_gradient_is_that_of_its_videos_in_any_pieces(model, rows_at_once, monkeypatch):
    monkeypatch.setattr(training, "ROWS_AT_ONCE", rows_at_once)
    network, videos = made(model, hidden=8)[0], [labelled([0.2] * 70), labelled([0.9] * 5), labelled([0.5] * 2)]
    # The authors sum their videos' losses, and Mr.HiSum's code takes the mean over all rows.
    weights = [70 / 77, 5 / 77, 2 / 77] if model.endswith("mrhisum") else [1, 1, 1]
    loss = sum(w * network.loss(network.batch([video]))["loss"] for w, video in zip(weights, videos, strict=True))
    expected = torch.autograd.grad(loss, list(network.parameters()))
    assert training._backward(network, network.batch(videos), "float32")["loss"] == pytest.approx(loss.item(), 1e-5)
    torch.testing.assert_close([p.grad for p in network.parameters()], list(expected), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    values = layers.dropped(torch.ones(100_001, 4), share).numpy()
    np.testing.assert_allclose(np.unique(values), [0, 1 / (1 - share)], 1e-6)
    np.testing.assert_allclose((values == 0).mean(axis=0), share, atol=0.005)
    np.testing.assert_allclose(np.corrcoef(values.T), np.eye(4), atol=0.015)


def test_attention_with_dropout_is_on_average_the_fused_one(monkeypatch):
    monkeypatch.setattr(layers, "QUERIES_AT_ONCE", 4)
    (query, key, value), added = torch.randn(3, 2, 9, 5), torch.randn(9, 9)
    found = [layers.attend(query, key, value, added, 0.3, 0.1, "usual") for _ in range(400)]
    fused = layers.attend(query, key, value, added, 0.3, 0, "usual")
    assert not torch.equal(found[0], found[1])
    torch.testing.assert_close(torch.stack(found).mean(dim=0), fused, atol=0.1, rtol=0)


def test_vslstm_reads_both_ways_with_one_lstm_that_starts_from_the_mean_row():
    network, w = made("vslstm", hidden=3)
    assert max(abs(array).max() for array in w.values()) <= 0.02
    w, x = {name: 30 * array for name, array in w.items()}, rows(7)
    network.load_arrays(w)

    def states(x):
        state, cell = np.split(np.tanh(linear(x.mean(axis=0), w, "first_state")), 2)
        for row in x:
            gates = w["lstm.weight_ih_l0"] @ row + w["lstm.weight_hh_l0"] @ state
            i, f, g, o = np.split(gates + w["lstm.bias_ih_l0"] + w["lstm.bias_hh_l0"], 4)
            cell = expit(f) * cell + expit(i) * np.tanh(g)
            yield (state := expit(o) * np.tanh(cell))

    both = np.hstack((list(states(x)), list(states(x[::-1]))[::-1], x))
    expected = linear(expit(linear(both, w, "head.0")), w, "head.2")[:, 0]
    np.testing.assert_allclose(network(network.batch([Example.of(x)]))[0].detach(), expected, atol=1e-5)
    np.testing.assert_allclose(network.predict(Example.of(x)), expected.clip(0, 1), atol=1e-5)
    assert len(set(network.epoch_items(range(40)))) == network.settings.batch_size == 10


@pytest.mark.parametrize(
    ("model", "losses", "epoch"),
    [
        ("pgl-sum", [9, 5, 4.99, 4.8, 4.79, 3], 4),  # a fall of 4%; the least loss came more abruptly
        ("pgl-sum", [9, 5, 4.99, 5.2, 5.19, 3], 3),  # the epoch before a rise
        ("pgl-sum", [9, 5, 4.99, 4.8, 4.79, 4.9], 5),  # the least loss came more gently
        ("pgl-sum", [9, 5, 4.99, 4.98, 4.99], 4),  # no notable change
        ("ca-sum", [0.1, 0.5, 0.3, 0.4], 3),
        ("ca-sum", [0.1], 1),
    ],
)
def test_the_choice_of_epoch_from_the_loss(model, losses, epoch):
    curve = [{"epoch": index + 1, "loss": loss} for index, loss in enumerate(losses)]
    assert made(model, hidden=8, settling_epochs=1)[0].choose_epoch(curve) == epoch


@pytest.mark.parametrize("count", [3, 10])
def test_ca_sum(count):
    (network, w), x = made("ca-sum", hidden=8, block=4), rows(count)
    a, v = softmax(linear(x, w, "query") @ linear(x, w, "key").T, axis=1), linear(x, w, "value")
    u, d = -(a * np.log(a)).sum(axis=1) / np.log(count), np.zeros(count)
    for i in range(count):
        if outside := [j for j in range(count) if j // 4 != i // 4]:
            d[i] = np.average(a[i, outside], weights=[1 - x[i] @ x[j] for j in outside])
    y = [sum((a[i, j] + d[j]) * v[j] for j in range(count) if j // 4 == i // 4) for i in range(count)]
    expected = head(norm(linear(np.column_stack((y, u / u.sum(), d)), w, "output") + x, w, "norm.1", 1e-6), w)
    np.testing.assert_allclose(network.predict(Example.of(x)), expected, 1e-4)
    loss = network.loss(network.batch([Example.of(x)]))["loss"].item()
    assert loss == pytest.approx(abs(expected.mean() - 0.6), abs=1e-5)


def test_csta_with_a_file_of_googlenets_weights(tmp_path):
    googlenet, maps = GoogLeNet(aux_logits=False, init_weights=False), []
    for module in googlenet.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)  # so that the input still shows at the end
    torch.save(googlenet.state_dict(), tmp_path / "weights.pth")
    (network, _), x = made("csta", image_network=tmp_path / "weights.pth"), rows(70)
    torch.nn.init.normal_(network.first_row)
    w = network.arrays()
    image = np.stack([np.vstack((first, x)) for first in w["first_row"]])
    k, v = linear(image, w, "key"), linear(image[0], w, "value")
    googlenet.inception5b.register_forward_hook(lambda module, given, found: maps.append(found.detach()))
    googlenet.eval()(torch.tensor(k)[None])
    pooled = torch.nn.AdaptiveAvgPool2d((71, 1))(maps[0])[0, :, :, 0].T.numpy()
    logits = (pooled + k[0]) / math.sqrt(1 + 1e-5) + positions(71, 1024, 1024)
    mixed = v * (softmax(logits, axis=0) + softmax(logits, axis=1))
    expected = head(np.array([mixed[t : t + 2].mean(axis=0) for t in range(70)]), w)
    np.testing.assert_allclose(network.predict(Example.of(x)), expected, 1e-4)


def test_csta_takes_timms_resnets_and_its_checkpoint_needs_no_download(tmp_path):
    folder, weights = tmp_path / "resnet", resnet18().state_dict()
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet18"}))
    save_file(weights, folder / "model.safetensors")
    vb.run("csta", tiny_dataset(), tmp_path / "run", split=one_fold(), **quick("csta", "", image_network=folder))
    saved = CheckpointFile.read(tmp_path / "run/checkpoints/fold0.safetensors").weights
    for name in ("layer4.1.conv2.weight", "bn1.running_mean"):  # `small` leaves them as they are
        np.testing.assert_array_equal(saved[f"image_network.trunk.{name}"], weights[name])
    save_file({"conv1.weight": weights["conv1.weight"]}, folder / "model.safetensors")
    with pytest.raises(vb.InputError, match=r"no weights for bn1\.weight"):
        ImageNetwork.published(str(folder))
    folder.rename(tmp_path / "gone")
    scores = vb.load_checkpoint(tmp_path / "run").predict(tiny_dataset().features()["v4"])
    np.testing.assert_allclose(scores, scores_in(tmp_path / "run")[0]["v4"], atol=1e-6)


def test_csta_says_what_to_do_without_an_image_network(bert, tmp_path, monkeypatch):
    monkeypatch.setenv("VSUMBENCH_OFFLINE", "1")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    for name, why in (("googlenet", "cannot be downloaded"), (bert, "is a bert model"), ("no/such", "OFFLINE")):
        with pytest.raises(vb.VsumbenchError, match=f"{why}.*timm/resnet18"):
            made("csta", image_network=name)


def test_dsnets_targets_are_the_knapsacks_shots():
    # Of 15 frames' budget, two short shots are worth more than the best one.
    shots, scores = np.array([[0, 14], [15, 19], [20, 29], [30, 99]]), [0.9] * 3 + [0.5, 0.4, 0.6] + [0.1] * 14
    video = vb.Video("v", 100, picks=np.arange(0, 100, 5), gtscore=np.array(scores), shots=shots)
    labels = labels_of(video, DatasetInfo("d"), video.picks)
    assert np.flatnonzero(dsnet.summary_rows(labels, dsnet.DsNetSettings(stretch=False))).tolist() == [3, 4, 5]
    assert np.flatnonzero(dsnet.summary_rows(labels, dsnet.DsNetSettings(targets="rows"))).tolist() == [0, 1, 2]


def iou(one, other):
    one, other = set(range(*one)), set(range(*other))
    return len(one & other) / len(one | other)


SEGMENTS = [(3, 8), (20, 21), (40, 49)]
SUMMARY = [any(first <= t < after for first, after in SEGMENTS) for t in range(120)]


def dsnet_trunk(w):
    return norm(attention(rows(120), w, "attention", 8, scale=2**-0.5) + rows(120), w, "norm", 1e-5)


def test_dsnet_with_anchors(monkeypatch):
    network, w = made("dsnet", hidden=16)
    monkeypatch.setattr(torch, "randperm", torch.arange)  # draws the first negatives
    x, positives, location, apart, incomplete, proposals = dsnet_trunk(w), [], [], [], [], []
    for s, t in ((s, t) for s in (4, 8, 16, 32) for t in range(120)):
        pooled = x[max(0, t - s // 2) : t + s // 2].sum(axis=0) / s
        hidden = norm(np.tanh(linear(pooled, w, "head.project")), w, "head.shared.2", 1e-5)
        p, offsets = expit(linear(hidden, w, "head.confidence"))[0], linear(hidden, w, "head.offsets")
        centre, half = t + offsets[0] * s, np.exp(offsets[1]) * s / 2
        proposals.append((p, centre - half, centre + half))
        best, (first, after) = max((iou((t - s // 2, t + s // 2), each), each) for each in SEGMENTS)
        if best > 0.6:
            positives.append(-np.log(p))
            errors = abs(offsets - [((first + after) / 2 - t) / s, np.log((after - first) / s)])
            location += [error**2 / 2 if error < 1 else error - 0.5 for error in errors]
        elif best <= 0.3:
            (incomplete if best else apart).append(-np.log(1 - p))
    negatives = apart[: 2 * len(positives)] + incomplete[: len(positives)]
    expected = (np.mean(positives) + np.mean(negatives)) / 2 + np.mean(location)
    batch = network.batch([labelled(SUMMARY)])
    assert network.loss(batch)["loss"].item() == pytest.approx(expected, 1e-4)
    found = torch.column_stack(network.head.propose(network.trunk(batch))).detach()
    np.testing.assert_allclose(found, proposals, rtol=1e-3, atol=1e-3)


def test_dsnet_without_anchors():
    network, w = made("dsnet", hidden=16, kind="anchor-free")
    hidden = norm(linear(dsnet_trunk(w), w, "head.shared.0").clip(min=0), w, "head.shared.3", 1e-5)
    p, c = (expit(linear(hidden, w, f"head.{name}"))[:, 0] for name in ("confidence", "centredness"))
    distances, right = np.exp(linear(hidden, w, "head.distances")), np.where(SUMMARY, p, 1 - p)
    total = -((1 - right) ** 2 * np.log(right)).sum()
    for t, *wanted in ((t, t - first, after - 1 - t) for first, after in SEGMENTS for t in range(first, after)):
        shared, centred = sum(map(min, distances[t], wanted)), min(wanted) / (max(wanted) + 1e-8)
        total -= np.log(shared / (distances[t].sum() + sum(wanted) - shared) + 1e-8)
        total -= centred * np.log(c[t]) + (1 - centred) * np.log(1 - c[t])
    batch, t = network.batch([labelled(SUMMARY)]), np.arange(120)
    assert network.loss(batch)["loss"].item() == pytest.approx(total / 15, 1e-4)
    expected = np.column_stack((p * c / max(p * c), t - distances[:, 0], t + distances[:, 1] + 1))
    np.testing.assert_allclose(torch.column_stack(network.head.propose(network.trunk(batch))).detach(), expected, 1e-3)


@pytest.mark.parametrize("kind", ["anchor-based", "anchor-free"])
def test_dsnet_survives_a_crop_without_a_segment(kind):
    network = made("dsnet", hidden=8, kind=kind)[0]
    network.loss(network.batch([labelled([0] * 9)]))["loss"].backward()
    assert all(p.grad.isfinite().all() for p in network.parameters())


def test_dsnets_suppression():
    # [0, 4) suppresses [0, 8) at exactly a half; the empty one is dropped; [3, 6) stays; [9, 10) is clipped.
    segments = torch.tensor([[0, 8], [-3, 4.2], [6.6, 7.2], [3, 6], [9, 50]])
    scores = dsnet.covering_scores(torch.tensor([0.8, 0.9, 1, 0.5, 0.2]), segments, 10, 0.5)
    np.testing.assert_allclose(scores, [0.9, 0.9, 0.9, 0.9, 0.5, 0.5, 0, 0, 0, 0.2])


def test_vasnet_follows_its_authors_code(monkeypatch):
    monkeypatch.setattr(layers, "QUERIES_AT_ONCE", 4)
    (network, w), x = made("vasnet", hidden=64, scale=9, norm="torch"), rows(11)
    a = softmax(9 * linear(x, w, "query") @ linear(x, w, "key").T, axis=1)
    expected = head(norm(linear(a.T @ linear(x, w, "value"), w, "output") + x, w, "norm.1", 1e-5), w, 1e-5)
    np.testing.assert_allclose(network.predict(Example.of(x)), expected, 1e-4)
    assert abs(w["key.weight"]).max() == pytest.approx(math.sqrt(2 * 6 / (64 + WIDTH)), 0.05)
    np.testing.assert_allclose(w["regressor.0.bias"], 0.1)
    np.testing.assert_allclose(network.epoch_items([labelled([0.25, 0.5, 0.75])])[0].labels.target, [0, 0.5, 1])


def test_a_vasnet_of_the_first_release_keeps_its_scores():
    samples = Path(__file__).parents[1] / "samples" / "baselines"
    features = json.loads((samples / "scores.json").read_text())["features"]
    scores = vb.load_checkpoint(samples / "vasnet.safetensors").predict(features)
    np.testing.assert_allclose(scores, json.loads((samples / "vasnet-scores.json").read_text()), atol=1e-5)


def test_kernel_ridge_is_scikit_learns(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "ROWS_AT_ONCE", 6)
    dataset = tiny_dataset()
    vb.run("kernel-ridge", dataset, tmp_path, split=one_fold(), settings={"penalty": 2, "gamma": 3})
    unit = [(each := dataset.features()[id]) / np.linalg.norm(each, axis=1, keepdims=True) for id in dataset.ids]
    x = [each - each.mean(axis=0) for each in unit]
    y = [np.sign(video.gtscore[:, None] - video.gtscore).mean(axis=1) / 2 for video in dataset]  # centred ranks
    train = np.vstack(x[:4])
    gamma = 3 / ((train[:, None] - train) ** 2).sum(axis=2).mean()
    raw = KernelRidge(2, kernel="rbf", gamma=gamma).fit(train, np.concatenate(y[:4])).predict(x[5])
    bell = np.exp(-(np.arange(-4, 5) ** 2) / 2)
    smooth = np.convolve(np.pad(raw, 4, "edge"), bell / bell.sum(), "valid")
    np.testing.assert_allclose(scores_in(tmp_path)[0]["v5"], expit(smooth), atol=1e-5)


def test_kernel_ridge_spreads_its_landmarks_over_the_videos():
    model = configure_model("kernel-ridge", "paper", {"landmarks": 4, "inputs": "raw"}).create(WIDTH, None)
    found = model.spaced_rows([labelled([0] * count) for count in (6, 1, 13)])
    np.testing.assert_array_equal(found, np.vstack((rows(6)[[0, 5]], rows(13)[[3, 8]])))
