import io
import json
import re
from collections import Counter

import numpy as np
import pytest
from pypdf import PdfReader

import vsumbench as vb
from support.made_up import random_scores
from vsumbench.report.video_plots import MOST_POINTS, curve


def drawn_frames(path, n_frames):
    mask = np.zeros(n_frames, bool)
    for first, after in re.findall(r"M(\d+) [^H]+H(\d+)", path):
        mask[int(first) : int(after)] = True
    return mask


def test_the_page_shows_what_was_scored_worst_first(toy, cli, visit, odd_names):
    for epoch, noise in enumerate((0.2, 9)):
        toy.file(f"epochs/toy_{epoch}", noise)
    path, name = toy.folder / "report.html", odd_names[0]
    options = ("--split", "canonical", "--epoch", "0", "--report", path, "--worst-first", "--name", name, "--json")
    rows = json.loads(cli("score", toy.folder / "epochs", "-d", "toy", *options).out)["videos"]
    rows.sort(key=lambda row: row["f1"])
    visit(path, width=360)
    page = visit(path)
    assert page.inner_text("h1") == f"{name} on toy" and page.locator("img, main script").count() == 0
    sections = page.locator(".video").evaluate_all(
        "all => all.map(s => [s.dataset.video,"
        " ...[...s.querySelectorAll('path:not(.shots)')].map(p => p.getAttribute('d'))])"
    )
    assert [section[0] for section in sections] == [row["video"] for row in rows]
    for (id, chosen, annotated, predicted, *annotators), row in zip(sections, rows, strict=True):
        video = toy.dataset[id]
        chosen, users = drawn_frames(chosen, video.n_frames), [drawn_frames(a, video.n_frames) for a in annotators]
        assert np.array_equal(users, video.user_summary)
        assert np.mean([2 * (u & chosen).sum() / (u.sum() + chosen.sum()) for u in users]) == pytest.approx(row["f1"])
        for line, values in ((annotated, video.gtscore), (predicted, toy.scores(0.2)[id])):
            depths, ends = np.array(re.findall(r"([\d.]+)H(\d+)", line), float).T
            heights = 1 - depths[np.searchsorted(ends, video.picks, "right")] / 100
            assert heights == pytest.approx((values - values.min()) / np.ptp(values), abs=1e-3)
    assert page.locator(".video .predicted").first.bounding_box()["width"] > 1000


def test_the_page_lists_its_videos_and_explains_repeats(stand_in, cli, visit, layout_faults, tmp_path):
    run, path = tmp_path / "scores.json", tmp_path / "report.html"
    vb.write_predictions(random_scores(vb.load("summe")), run)
    command = ("score", run, "-d", "summe", "--split", "canonical-random", "--report", path, "--json")
    rows = json.loads(cli(*command).out)["videos"]
    page, tested = visit(path), Counter(row["video"] for row in rows)
    repeated = sum(n > 1 for n in tested.values())
    assert repeated and page.inner_text("#repeats").startswith(f"{repeated} of the {len(tested)} videos are tested")
    page.locator("#list").get_by_role("button", name="tau").click()
    page.reload()
    best = max(rows, key=lambda row: row["kendall"])
    video, first = vb.load("summe")[best["video"]], page.locator("#list tbody tr").first
    assert first.locator("th").inner_text().split("\n") == [video.id, video.raw_text.title or video.aliases[0]]

    users = video.user_summary.astype(float)
    overlaps = 2 * users @ users.T / (users.sum(1) + users.sum(1)[:, None])
    human = f"{(overlaps - np.eye(len(users))).max(1).mean():.3f}"
    assert first.locator('[data-label="human F"]').inner_text() == human
    first.get_by_role("link").click()
    shown = page.locator(":target")
    assert f"{video.id} fold {best['fold']}" in shown.locator("h2").inner_text()
    assert [line.split()[0] for line in shown.locator(".beside").all_inner_texts()] == ["shifted", "random", "human"]
    marks = re.findall(r"M(\d+)", shown.locator(".shots").get_attribute("d"))
    assert list(map(int, marks)) == video.shots[1:, 0].tolist()
    kept = drawn_frames(shown.locator(".chosen").get_attribute("d"), video.n_frames).mean()
    assert shown.locator(".budget").inner_text() == f"keeps {kept:.1%} of the frames; the budget is 15%"
    assert layout_faults(page) == []


def test_figures_are_saved_with_names_as_text(toy, cli, odd_names):
    score = ("score", toy.file("a"), "-d", "toy", "--video", "video_2", "--name", odd_names[1])
    for suffix, start in {"pdf": b"%PDF", "png": b"\x89PNG", "svg": b"<?xml"}.items():
        cli(*score, "--plot", toy.folder / f"figure.{suffix}")
        assert (toy.folder / f"figure.{suffix}").read_bytes().startswith(start)
    texts = re.findall(r"<!-- (.*) -->", (toy.folder / "figure.svg").read_text())
    assert "video_2" in texts and "video_1" not in texts and any(r"\input{secret} $\frac{1$" in text for text in texts)
    assert b"/Type3" not in (toy.folder / "figure.pdf").read_bytes()


def test_summaries_logits_and_single_folds_are_drawn(toy, cli):
    np.savez(toy.folder / "binary.npz", **{video.id: video.user_summary[0] for video in toy.dataset})
    np.savez(toy.folder / "logits.npz", **{id: values - 5 for id, values in toy.scores(1).items()})
    for fold in range(5):
        for epoch in range(2):
            toy.file(f"folds/split{fold + 1}/toy_{epoch}", seed=epoch)
    page = toy.folder / "report.html"

    def drawn(path, *options):
        cli("score", toy.folder / path, "-d", "toy", "--report", page, *options)
        return [page.read_text().count(f'<path class="{part}"') for part in ("predicted", "chosen")]

    assert drawn("binary.npz", "--plot", toy.folder / "binary.svg", "--max-videos", "1") == [0, 1]
    assert drawn("logits.npz", "--metrics", "kendall", "--worst-by", "tau") == [15, 0]
    assert drawn("logits.npz", "--rescale", "sigmoid") == [15, 15]
    assert drawn("folds", "--split", "canonical", "--fold", "4") == [3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plot", "figure.bmp"], ".pdf"),
        (["--report", "a.json"], ".html"),
        (["--worst-first"], "--report or --plot"),
        (["--report", "r.html", "--protocol", "all"], "one protocol"),
        (["--report", "r.html", "--video", "video_99"], "no video"),
        (["--report", "r.html", "--metrics", "tau", "--worst-by", "f1"], "metric of this result"),
        (["--plot", "f.png", "--max-videos", "500"], "1 to 20"),
    ],
)
def test_bad_options(toy, cli, monkeypatch, options, message):
    monkeypatch.chdir(toy.folder)
    assert message in cli("score", toy.file("a"), "-d", "toy", *options, code=2).err


def test_a_long_curve_is_thinned_and_a_flat_one_is_drawn():
    frames = 300_000
    long = curve(np.arange(frames, dtype=float), np.arange(frames), frames)
    assert len(long.heights) == MOST_POINTS and long.edges[-1] == frames
    assert long.heights == pytest.approx(np.linspace(0, 1, MOST_POINTS))
    assert curve(np.ones(3), np.arange(3), 3).heights.tolist() == [0.5]


@pytest.fixture
def long_report(stand_in, cli, tmp_path):
    vb.write_predictions(random_scores(vb.load("tvsum")), tmp_path / "scores.json")
    printed = cli("score", tmp_path / "scores.json", "-d", "tvsum", "--report", tmp_path / "report.html", "--json")
    return tmp_path / "report.html", json.loads(printed.out)["videos"]


def test_on_a_phone_the_report_sorts_by_tau_labels_its_values_and_shows_the_name(long_report, visit):
    path, rows = long_report
    page, best = visit(path, width=390), max(rows, key=lambda row: row["kendall"])
    page.locator("#list").get_by_role("button", name="tau").click()
    first = page.locator("#list tbody tr").first
    labelled = first.locator("td:visible").evaluate_all(
        "all => all.map(cell => [getComputedStyle(cell, '::before').content, cell.innerText])"
    )
    assert ['"tau "', f"{best['kendall']:.3f}"] in labelled and ['"F "', f"{best['f1']:.3f}"] in labelled
    first.get_by_role("link").click()
    key, name = page.locator(".pinned").bounding_box(), page.locator(":target h2").bounding_box()
    assert name["y"] >= max(0, key["y"] + key["height"])
    lefts = page.locator("#summary tr").evaluate_all("all => all.map(r => [...r.cells].map(c => c.offsetLeft).join())")
    assert len(set(lefts)) == 1


def test_in_print_the_key_covers_no_video_and_the_lists_header_is_repeated(long_report, visit):
    page = visit(long_report[0])
    page.locator("#list tbody a").nth(8).click()
    page.emulate_media(media="print")
    key = page.locator(".pinned").bounding_box()
    assert key["y"] + key["height"] <= page.locator(".video").first.bounding_box()["y"]
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4", page_ranges="1-2"))).pages]
    assert all("random F" in text for text in sheets)
