"""The examples of the manual and the docstrings run in an empty folder with a filled store; links lead somewhere.

The store has the real data if they are at hand, and otherwise made-up ones. CONTRIBUTING.md lists the pages' marks.
"""

import json
import os
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import vsumbench as vb
from support.chat_server import chat_server
from support.manual import BLOCK, docstring_examples, lines_not_in, page_examples, run_shell
from support.real_data import DATA, has_real_data

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/**/*.md"),
        *ROOT.glob("datasets/*/README.md"),
        *ROOT.glob("leaderboards/*.md"),
    ]
)
DOCSTRINGS = docstring_examples(ROOT / "vsumbench")


def name(page):
    return page.relative_to(ROOT).as_posix()


def examples_to_run():
    """By page. Examples of earlier manuals keep working: a page runs up to the last that today's pages lack."""
    by_page = {name(page): page_examples(page) for page in PAGES}
    todays = {step for examples in by_page.values() for example in examples for step in example.steps()}
    for page in sorted(ROOT.glob("tests/samples/manual-*/*.md")):
        by_page[name(page)] = examples = page_examples(page)
        while examples and examples[-1].steps() <= todays:
            examples.pop()
    return {page: examples for page, examples in by_page.items() if examples}


EXAMPLES = examples_to_run()


@pytest.fixture
def workplace(request, tmp_path, monkeypatch):
    request.getfixturevalue("real" if has_real_data() else "stand_in")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    # Starting workers takes longer than these examples train. An example that asks for workers still gets them.
    monkeypatch.setattr("vsumbench.baselines.runs.workers.usable_cores", lambda: 1)


@pytest.fixture(scope="module")
def language_model():
    """Stands in for the manual's server, and gives each numbered scene a made-up rating."""

    def reply(prompt):
        return "\n".join(f"{number}: {1 + len(rest) % 5}" for number, rest in re.findall(r"(?m)^(\d+) (.*)", prompt))

    with chat_server(reply) as server:
        yield server


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(workplace, cli, language_model, page):
    names = {"__name__": "__main__"}
    for example in EXAMPLES[page]:
        if example.needs_real_data and not has_real_data():
            continue
        if "run llm" in example.code:  # which would download them
            for dataset in ("summe", "tvsum"):
                vb.add_timed_text(dataset, DATA / f"upstream/captions/{dataset}_captions.json", "captions")
        if example.language == "python":
            exec(compile(example.code, page, "exec"), names)
        else:
            printed = run_shell(example.code.replace("http://localhost:8000/v1", language_model.url), cli)
            if has_real_data():
                assert lines_not_in(example.printed, printed) == [], printed


@pytest.mark.parametrize("place", [place for place, code in DOCSTRINGS.items() if not code.startswith("# Needs ")])
def test_docstring_examples_run(workplace, place):
    assert DOCSTRINGS[place], "An Example section holds one fenced Python block."
    exec(compile(DOCSTRINGS[place], place, "exec"), {"__name__": "__main__", "vb": vb})


def test_the_readmes_table_is_what_score_prints(real, data, cli, monkeypatch):
    blocks = [block["code"] for block in BLOCK.finditer((ROOT / "README.md").read_text())]
    place = next(place for place, code in enumerate(blocks) if code.startswith("vsumbench score sum-ind/TVSum"))
    command, table = blocks[place : place + 2]
    monkeypatch.chdir(data / "predictions")
    printed = cli(*shlex.split(command, comments=True)[1:]).out
    assert "Signature" in table and lines_not_in(table, printed) == [], printed


def test_the_readme_opens_with_commands_that_score_and_load(workplace, cli):
    """Its third command, `summarize`, needs a video and a model, and has its own tests."""
    first = BLOCK.search((ROOT / "README.md").read_text())["code"]
    score, load, summarize = (line for line in first.splitlines(keepends=True) if not line.startswith("#"))
    Path("predictions.json").write_text(json.dumps({video.id: [0.5] * video.n_steps for video in vb.load("tvsum")}))
    assert "50 of 50 videos" in run_shell(score, cli)
    names = {"print": lambda folds: names.update(folds=folds)}
    exec(shlex.split(load)[-1], names)
    assert len(names["folds"]["test"]) == 10 and summarize.startswith("vsumbench summarize ")


def test_a_changed_value_or_order_is_not_taken_for_what_was_printed():
    assert lines_not_in("a 1\n\nc 3\n", "a 1 \nb 2\nc 3\n") == []
    assert lines_not_in("a 1.0\nc 3\nb 2\n", "a 1\nb 2\nc 3\n") == ["a 1.0", "b 2"]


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


def test_the_sites_menu_has_every_page_and_no_other():
    """Zensical checks neither. A folder in the menu stands for all its pages."""
    listed = set(re.findall(r" ([\w/-]+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE))
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")}
    gathered = {"index.md", "changelog.md", "contributing.md", "reference/commands.md"}
    assert listed == {page for page in pages if not page.startswith("models/")} | gathered


def test_the_architecture_names_real_files_packages_and_formats():
    page = (ROOT / "docs" / "architecture.md").read_text()
    sources = list((ROOT / "vsumbench").rglob("*.py*"))
    paths = [path.as_posix() for path in (*sources, *ROOT.glob("tests/*.py"))]
    named = re.findall(r"`([\w/]+\.pyi?)`", page)
    assert [file for file in named if not any(path.endswith(f"/{file}") for path in paths)] == []

    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]["layers"]
    assert re.findall(r"^\| `(\w+)` \| [A-Z]", page, re.MULTILINE) == layers[::-1]

    rows = re.findall(r"^\| (`.+?) \| (\d+) \|", page, re.MULTILINE)
    listed = {(name, version) for names, version in rows for name in re.findall(r"`(.+?)`", names)}
    code = "".join(path.read_text() for path in sources if path.suffix == ".py")
    declared = set(re.findall(r'"vsumbench-([\w-]+)", (\d+)', code))
    assert declared and declared - listed == set()
