"""A made-up dataset that is not marked synthetic, since boards refuse those, and a private board for it."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from vsumbench.core.catalog import DatasetInfo
from vsumbench.leaderboard.create import new_board
from vsumbench.leaderboard.site import write_site
from vsumbench.leaderboard.submit import submit
from vsumbench.sources import demo
from vsumbench.store.writer import save_dataset

# What a reader would have to scroll sideways for, and each word that lies on two lines.
LAYOUT_FAULTS = """() => {
  const cut = [document.documentElement, ...document.querySelectorAll(".scrolls, .stacks tr > *")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => "cut: " + box.innerText.slice(0, 40));
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), broken = [];
  for (const range = new Range(); texts.nextNode(); ) {
    for (const word of texts.currentNode.data.matchAll(/\\w{2,}/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return [...cut, ...broken];
}"""


@pytest.fixture
def layout_faults():
    def at_each_width(page, widths=(360, 641, 768, 961, 1201, 1280)):
        faults = []
        for width in widths:
            page.set_viewport_size({"width": width, "height": 800})
            faults += [(width, fault) for fault in page.evaluate(LAYOUT_FAULTS)]
        return faults

    return at_each_width


class Workbench:
    def __init__(self, folder):
        self.folder, self.boards = folder, folder / "boards"
        self.entries = self.boards / "toy" / "entries"
        self.dataset = vb.load("toy")

    def scores(self, noise, seed=0):
        random = np.random.RandomState(seed)
        return {video.id: video.gtscore + noise * random.rand(video.n_steps) for video in self.dataset}

    def file(self, name, noise=1.0, seed=0, **fields):
        path = self.folder / f"{name}.json"
        vb.write_predictions(vb.Predictions({None: self.scores(noise, seed)}, **fields), path)
        return path

    def run_folder(self, name, split="canonical", seed=0, **meta):
        """As `vsumbench run` leaves it."""
        folder, scores, split = self.folder / name, self.scores(1.0, seed), vb.load_split(split, "toy")
        folds = {i: {key[4:]: scores[key[4:]] for key in fold.test} for i, fold in enumerate(split.folds)}
        meta = {"method": "net", "features": "rgb", "seed": seed, "preset": "small", "epoch": "last"} | meta
        predictions = vb.Predictions(
            folds, kind="scores", dataset="toy", provenance=vb.Provenance(**meta, split=split.name)
        )
        vb.write_predictions(predictions, folder / "predictions.json")
        vb.write_split(split, folder / "split.json")
        return folder

    def submit(self, method="mine", noise=1.0, path=None, **options):
        options = {"features": "rgb", "epoch_choice": "last"} | options
        return submit(path or self.file("scores", noise), "toy", self.boards, method=method, **options).entry

    def edit(self, path, change):
        content = json.loads(path.read_text())
        change(content)
        path.write_text(json.dumps(content))


@pytest.fixture(scope="session")
def toy_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VSUMBENCH_HOME", str(folder / "home"))
        save_dataset(DatasetInfo("toy", "Toy", ranks_against="user_scores"), list(demo.generate()[0].values())[:15])
        new_board("toy", "toy", folder / "boards", split="canonical")
    return folder


@pytest.fixture
def toy(toy_template, home, tmp_path):
    shutil.copytree(toy_template / "home", home, dirs_exist_ok=True)
    shutil.copytree(toy_template / "boards", tmp_path / "boards")
    return Workbench(tmp_path)


@pytest.fixture
def odd_names():
    return [
        "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">",
        r"\input{secret} $\frac{1$ 100% & a_b ^~#",
        "[bold red]loud[/bold red] [/]",
        "=cmd|' /C calc'!A0",
        "../../outside",
        "a | **b** [c](http://localhost/) {{ 7 * 7 }}",
    ]


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if a page logs an error or asks for anything but a page on disk."""
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: re.match(r"file:[^?]*\.html(\?|$)", r.url) or faults.append(r.url))

    def open_page(path: Path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The shipped boards' pages."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VSUMBENCH_HOME", str(folder / "home"))
        write_site(folder / "site", repository="https://example.org/vsumbench")
    assert not (folder / "home").exists()  # it needs no annotations
    return folder / "site"
