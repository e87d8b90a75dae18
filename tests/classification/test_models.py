"""What is particular to logistic, vslstm, vasnet and h-rnn."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from vsumbench.baselines.checkpoint import TrainingRecord
from vsumbench.baselines.data import Example, Labels
from vsumbench.baselines.model import FoldJob
from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.experiment import run

NAMES = ("logistic", "vslstm", "vasnet", "h-rnn")
ROWS = np.random.default_rng(0).normal(size=(10, 6)).astype(np.float32)


def network(name, **settings):
    """With random weights throughout."""
    method = configure_model(name, "small", {"inputs": "raw"} | settings)
    with method.kind.session(0, "cpu", 1):
        model = method.create(ROWS.shape[1], None)
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter, std=0.3)
    return model.eval()


def outputs(model, rows):
    """Before vsLSTM's are cut to 0 to 1, which with these weights would make them all equal."""
    return model(model.batch([Example.of(rows)]))[0].detach().numpy()


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_the_synthetic_importance(name, tmp_path):
    assert run(name, "demo", tmp_path / "run", split="classification", preset="small").metrics["kendall"] > 0.3


@pytest.mark.parametrize("name", NAMES)
def test_padding_changes_no_score(name):
    model, examples = network(name), [Example.of(ROWS[:rows]) for rows in (10, 1, 6)]
    for scores, example in zip(model(model.batch(examples)).detach().numpy(), examples, strict=True):
        assert scores[: len(example.features)] == pytest.approx(outputs(model, example.features), abs=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_only_logistic_scores_a_row_without_the_later_ones(name):
    model, other = network(name), np.concatenate((ROWS[:4], -ROWS[4:]))
    assert (outputs(model, ROWS)[3] == outputs(model, other)[3]) == (name == "logistic")


def test_logistic_finds_the_fit_of_scikit_learn():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 6)).astype(np.float32)
    target = (rows[:, 0] + random.logistic(size=300) > 0.5).astype(np.float32)
    example = Example("a/b", {"b": rows}, labels=Labels(target, target[None]))
    model = network("logistic", epochs=200, learning_rate=0.1)
    with model.session(0, "cpu", 1):
        model.fit(FoldJob(TrainingRecord.model_construct(), (example,)))
    expected = LogisticRegression(C=1e9).fit(rows, target).predict_proba(rows)[:, 1]
    assert model.predict(example) == pytest.approx(expected, abs=0.005)


def test_vasnet_with_the_usual_attention_follows_its_papers_equations():
    model = network("vasnet", attention="usual", norm="torch")
    weights = model.arrays()

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(x, name):
        standard = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    attention = np.exp(0.06 * linear(ROWS, "query") @ linear(ROWS, "key").T)
    context = attention / attention.sum(axis=1, keepdims=True) @ linear(ROWS, "value")
    hidden = linear(norm(linear(context, "output") + ROWS, "norm.1"), "regressor.0").clip(min=0)
    logits = linear(norm(hidden, "regressor.3"), "regressor.4")[:, 0]
    assert model.predict(Example.of(ROWS)) == pytest.approx(1 / (1 + np.exp(-logits)), abs=1e-5)


def test_h_rnn_scores_sub_shots_and_the_last_may_be_short():
    model, rows = network("h-rnn", sub_shot=4), torch.from_numpy(ROWS)
    encoded = torch.stack([model.within(part)[1][0][0] for part in rows.split(4)])
    scores = model.head(torch.cat((model.across(encoded)[0], encoded), dim=1)).sigmoid().detach().numpy()
    assert model.predict(Example.of(ROWS)) == pytest.approx(scores[:, 0].repeat([4, 4, 2]), abs=1e-6)


def test_the_classifiers_settings_are_listed(cli):
    lines = [line.split() for line in cli("models", "classifier").out.splitlines()]
    assert ["feed_forward", "2048", "64"] in lines
