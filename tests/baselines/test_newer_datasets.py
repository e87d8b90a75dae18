"""Training on a synthetic sample of each dataset that comes as a release, with nothing but defaults."""

import numpy as np
import pytest

import vsumbench as vb
from support.releases import write_sample
from support.tiny_baselines import quick
from vsumbench.core.spec import builtin_names, dataset_spec

ASKED = ("qfvs", "qvhighlights")


@pytest.mark.parametrize("name", [name for name in builtin_names() if dataset_spec(name).read_release])
def test_a_model_trains_with_the_datasets_own_split_and_protocol(name, tmp_path):
    vb.get_data(name, write_sample(name, tmp_path / "release"))
    dataset, random = vb.load(name), np.random.default_rng(0)
    if not dataset.feature_names:
        videos = {item.group or item.id: item.n_steps for item in dataset}
        (tmp_path / "rows").mkdir()
        for video, steps in videos.items():
            np.save(tmp_path / "rows" / f"{video}.npy", random.normal(size=(steps, 4)))
        vb.add_features(name, tmp_path / "rows", "clip")
    if name in ASKED:
        (tmp_path / "queries").mkdir()
        for id in dataset.ids:
            np.save(tmp_path / "queries" / f"{id}.npy", random.normal(size=4))
        vb.add_queries(name, tmp_path / "queries")

    for model, options in (("ridge", {}), ("transformer", quick("transformer", "", epoch="validation"))):
        result = vb.run(model, name, tmp_path / model, **options).result
        assert result.provenance.split == "official" and result.held_out == "checked"
        assert result.signature == vb.evaluate(tmp_path / model, name, protocol=dataset.info.protocol).signature
        assert np.isfinite(list(result.metrics.values())).all()
        if name in ASKED:
            scores = vb.read_predictions(tmp_path / model).folds[0]
            first, second = [id for id in scores if dataset[id].group == dataset[next(iter(scores))].group]
            assert not np.allclose(scores[first], scores[second])
