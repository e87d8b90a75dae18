"""An edited model never gets the old model's figures, and an unedited one is not refused."""

import subprocess
import sys
from functools import partial

import pytest
import torch

import vsumbench as vb
from support.tiny_baselines import WIDTH, one_fold, scores_in, tiny_dataset

FILES = {
    "model.py": """
import types
import numpy as np
import torch
from parts.activations import act

DROP = torch.nn.Dropout(0.0)
GAIN = torch.tensor(1.0)
SHIFT = np.zeros(1)
CONFIG = types.SimpleNamespace(power=1)
CALLS = []

class Net(torch.nn.Linear):
    def __init__(self, width):
        super().__init__(width, 1)

    def forward(self, x):
        from late import scale

        CALLS.append(len(x))
        return super().forward(scale(act(DROP(x) * GAIN + SHIFT[0]))).sigmoid() ** CONFIG.power
""",
    "parts/activations.py": "from .inner import chosen as act",
    "parts/inner.py": "from torch import tanh as chosen",
    "late.py": "def scale(x): return x * 1",
    "unrelated.py": "SIZE = 1",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "parts").mkdir()
    for name, source in FILES.items():
        (tmp_path / name).write_text(source)
    return tmp_path


def run(model, folder, **options):
    vb.run(model, tiny_dataset(), folder / "run", split=one_fold(), settings={"epochs": 1}, **options)
    return scores_in(folder / "run")


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("model.py", "Dropout(0.0)", "Dropout(0.9)"),
        ("model.py", "tensor(1.0)", "tensor(2.0)"),
        ("model.py", "zeros", "ones"),
        ("model.py", "power=1", "power=2"),
        ("parts/inner.py", "tanh", "relu"),
        ("late.py", "* 1", "* -3"),
    ],
)
def test_an_edit_in_any_of_its_files_is_refused_and_then_takes_effect(project, file, old, new):
    model = f"{project / 'model.py'}:Net"
    first = run(model, project)
    (project / "unrelated.py").write_text("SIZE = 2")
    (project / file).write_text(f"# A remark.\n{FILES[file]}")
    assert run(model, project) == first
    (project / file).write_text(FILES[file].replace(old, new))
    with pytest.raises(vb.InputError, match="code_digest differs"):
        run(model, project, resume=True)
    assert run(model, project, replace=True) != first


def linear(width, bias=True):
    return torch.nn.Sequential(torch.nn.Linear(width, 1, bias), torch.nn.Sigmoid())


def in_a_notebook():
    namespace = {"__name__": "notebook", "linear": linear}
    exec("def net(width): return linear(width)", namespace)
    return namespace["net"]


@pytest.mark.parametrize("model", [in_a_notebook(), linear(WIDTH), partial(linear, bias=False), lambda n: linear(n)])
def test_a_model_that_no_file_shows_is_resumed_only_on_the_users_word(model, tmp_path):
    first = run(model, tmp_path)
    with pytest.raises(vb.InputError, match=r"no source file shows.*resume=True"):
        run(model, tmp_path)
    assert run(model, tmp_path, resume=True) == first
    with pytest.raises(vb.InputError, match="layers_digest differs"):
        run(torch.nn.Sequential(torch.nn.Dropout(), linear(WIDTH)), tmp_path, resume=True)


def test_a_file_that_changed_after_its_import_vouches_for_nothing(project, monkeypatch):
    monkeypatch.syspath_prepend(project)
    (project / "imported_early.py").write_text(FILES["model.py"])
    from imported_early import Net

    (project / "imported_early.py").write_text(FILES["model.py"].replace("power=1", "power=2"))
    run(Net, project)
    with pytest.raises(vb.InputError, match="resume=True"):
        run(Net, project)


def test_a_script_is_known_by_its_source_and_its_arguments(tmp_path):
    (tmp_path / "train.py").write_text(
        "import sys, vsumbench as vb\n"
        "from vsumbench.baselines.models.ridge import Ridge\n"
        "class Mine(Ridge):\n"
        "    def predict(self, example): return super().predict(example) ** int(sys.argv[1])\n"
        "vb.run(Mine, 'demo', 'run', split='canonical-2fold')"
    )
    first, again, other = (
        subprocess.run([sys.executable, "train.py", power], cwd=tmp_path, capture_output=True, text=True)
        for power in "112"
    )
    assert (first.returncode, again.returncode) == (0, 0) and "2 of them done already" in again.stderr
    assert "code_digest differs" in other.stderr
