"""What the authors' code gave for seeded weights and features. `tests/samples/golden/README.md` has the rule."""

import json
import math
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).parents[1] / "samples" / "golden"


def golden(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


@lru_cache(1)
def state_dict(name):
    document = golden(name)
    random = np.random.RandomState(document["weights_seed"])
    drawn = {
        key: torch.tensor((random.standard_normal(shape) * spread + centre).astype(np.float32))
        for key, shape, centre, spread in document["weights"]
    }
    total = sum(tensor.double().abs().sum() for tensor in drawn.values())
    assert math.isclose(total, document["weights_abs_sum"], rel_tol=1e-6)
    others = {
        key: torch.zeros(shape, dtype=torch.int64 if key.endswith("tracked") else None)
        for key, shape in document["keys_not_drawn"]
    }
    return drawn | others


def features(case, scaled=True):
    random, rows = np.random.RandomState(case["input_seed"]), case["rows"]
    scenes = random.standard_normal((math.ceil(rows / 5), 1024))
    x = (scenes[np.arange(rows) // 5] + random.standard_normal((rows, 1024)) / 2).clip(min=0)
    if not scaled:
        return x.astype(np.float32)
    x = (x / np.linalg.norm(x, axis=1, keepdims=True) if case["unit_rows"] else x).astype(np.float32)
    assert math.isclose(x.sum(dtype=np.float64), case["input_sum"], rel_tol=1e-6)
    return x
