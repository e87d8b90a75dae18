"""The manual's examples run, page by page, in an empty folder with a filled store; and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/**/*.md"),
        *ROOT.glob("datasets/*/README.md"),
        *ROOT.glob("leaderboards/*.md"),
    ]
)
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```(sh|python)\n((?:.*\n)*?)```", re.MULTILINE)


def name(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return [(language, code) for skipped, language, code in BLOCK.findall(page.read_text()) if not skipped]


CURRENT = [page for page in PAGES if examples(page)]
# The examples of earlier manuals keep working. They are run wherever today's pages no longer have the same.
EARLIER = [
    page for page in sorted(ROOT.glob("tests/samples/manual-*/*.md")) if examples(page) not in map(examples, CURRENT)
]


@pytest.mark.parametrize("page", CURRENT + EARLIER, ids=name)
def test_examples_run(real, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, name(page), "exec"), names)
        else:
            run = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True)
            assert run.returncode == 0, f"{code}\n{run.stderr}"


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if anchor and target.is_file() else []
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{name(page)}: {file}#{anchor}")
    assert broken == []
