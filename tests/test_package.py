import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import vsumbench as vb

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("name", sorted(set(vb.__all__) - {"__version__"}))
def test_every_public_name_is_there(name):
    assert getattr(vb, name).__name__ == name


def test_help_loads_no_numpy():
    program = (
        "import sys\nfrom vsumbench.cli.main import main\ntry: main(['--help'])\nfinally: print('numpy' in sys.modules)"
    )
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "score" in out and out.endswith("False\n")


def test_the_changelog_and_citation_name_this_version():
    assert re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == vb.__version__
    assert f"\nversion: {vb.__version__}\n" in (ROOT / "CITATION.cff").read_text()


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("vsumbench", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_a_type_checker_sees_the_public_names(tmp_path):
    program = tmp_path / "program.py"
    program.write_text("import vsumbench as vb\nreveal_type(vb.evaluate({}, 'demo'))\nvb.evalaute\n")
    # Without torch and the other libraries, which take minutes to read, so that no cache is needed.
    options = ["--no-site-packages", "--follow-imports=silent", f"--cache-dir={os.devnull}"]
    command = [sys.executable, "-m", "mypy", *options, program]
    out = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    assert 'Revealed type is "vsumbench.scoring.result.Result"' in out
    assert 'has no attribute "evalaute"; maybe "evaluate"' in out
    assert "Found 1 error" in out
