"""Our networks against the figures of their authors' code, for the same weights and features."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.golden import FOLDER, features, golden, state_dict
from vsumbench.baselines.data import Example, Labels, labels_of
from vsumbench.baselines.models import dsnet
from vsumbench.baselines.models.dr_dsn import rewards
from vsumbench.baselines.released.state_dicts import ASSETS, read_state_dict
from vsumbench.core.catalog import DatasetInfo

NETWORKS = sorted(path.stem for path in FOLDER.glob("*.json") if path.stem != "dsnet-targets")


def close(found, expected):
    found = found.detach() if isinstance(found, torch.Tensor) else found
    np.testing.assert_allclose(np.ravel(found), expected, atol=1e-5, rtol=2e-6)


def check_loss(network, example, losses, gradient_norm):
    network.zero_grad()
    terms = network.loss(network.batch(network.epoch_items([example])))
    close([terms[name].item() for name in losses], list(losses.values()))
    terms["loss"].backward()
    norm = torch.stack([p.grad.norm() for p in network.parameters() if p.grad is not None]).norm()
    assert norm.item() == pytest.approx(gradient_norm, rel=1e-3)


def check_dr_dsn(network, case, example, monkeypatch):
    episodes = torch.tensor([list(map(float, episode)) for episode in case["episodes"]])
    rows, unscaled = torch.tensor(example.features), features(case, scaled=False)
    close(rewards(rows, episodes > 0, 20), case["rewards"])
    close(rewards(rows, episodes[:1] > 1, 20), case["reward_of_no_row"])
    monkeypatch.setattr(torch.distributions.Bernoulli, "sample", lambda self, shape: episodes)
    close(network.loss(network.batch([Example.of(unscaled / 10)]))["reward"], np.mean(case["rewards_unscaled_tenth"]))
    close(rewards(torch.tensor(unscaled / 10), episodes > 0, 20), case["rewards_unscaled_tenth"])
    for step in case["losses"]:
        network.memory = {example.key: step["baseline"]} if step["baseline"] else {}
        check_loss(network, example, {"loss": step["loss"]}, step["gradient_norm"])
        close(network.memory[example.key], step["next_baseline"])


def check_dsnet(network, case, example, monkeypatch):
    target, offered = np.zeros(case["rows"], np.float32), []
    for first, after in case["target_segments"]:
        target[first:after] = 1
    monkeypatch.setattr(dsnet, "_drawn", lambda allowed, count: offered.append(allowed) or allowed.nonzero()[:, 0])
    check_loss(network, replace(example, labels=Labels(target, target[None])), case["losses"], case["gradient_norm"])
    outputs = network.head(network.trunk(network.batch([example])))
    if "anchor_kinds" in case:
        kinds = "".join(case["anchor_kinds"].values())
        assert [each.tolist() for each in offered] == [[kind == wanted for kind in kinds] for wanted in "0i"]
    if "offsets" in case:
        close(outputs[1].sigmoid().view(4, -1).T, case["confidence"])
        close(outputs[2].view(4, -1, 2).transpose(0, 1), case["offsets"])
    if "distances" in case:
        close(outputs[0].sigmoid(), case["confidence"])
        close(outputs[1], case["distances"])
        close(outputs[2].sigmoid(), case["centredness"])


@pytest.mark.parametrize("name", NETWORKS)
def test_scores_losses_and_gradients_are_those_of_the_authors_code(name, monkeypatch):
    model, file = name.partition("-anchor")[0], io.BytesIO()
    torch.save(state_dict(name), file)
    file.seek(0)
    configured, weights = read_state_dict(model, file, name)
    network = configured.kind.restore(configured.settings, 1024, ASSETS.get(model, {}))
    network.load_arrays(weights)
    for case in golden(name)["cases"]:
        example = Example.of(features(case))
        close(network.predict(example), case["scores"])
        if model in ("dr-dsn", "dsnet"):
            (check_dr_dsn if model == "dr-dsn" else check_dsnet)(network, case, example, monkeypatch)
        else:
            target = np.array(case.get("target", []), np.float32)
            labelled = replace(example, labels=Labels(target, target[None]))
            check_loss(network, labelled, case["losses"], case["gradient_norm"])


@pytest.mark.parametrize("case", golden("dsnet-targets")["cases"])
def test_dsnets_targets_are_those_of_the_authors_code(case):
    picks, scores = np.arange(0, case["n_frames"], 15), np.array(case["gtscore"], np.float32)
    video = vb.Video("v", case["n_frames"], picks=picks, gtscore=scores, shots=np.array(case["shots"]))

    def target(**settings):
        rows = dsnet.summary_rows(labels_of(video, DatasetInfo("d"), picks), dsnet.DsNetSettings(**settings))
        return "".join(str(int(row)) for row in rows)

    assert target() == case["target"]
    assert (target(stretch=False) != case["target"]) == case["stretching_changes_it"]
