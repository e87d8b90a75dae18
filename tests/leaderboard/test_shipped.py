import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest

import vsumbench as vb
from support.releases import write_sample
from vsumbench.core.files import shipped
from vsumbench.core.spec import dataset_spec
from vsumbench.leaderboard.site import write_site
from vsumbench.leaderboard.standings import standings
from vsumbench.leaderboard.submit import export_entry
from vsumbench.scoring.boards.folder import open_board, open_boards

ROOT = shipped("leaderboards")
SAMPLES = Path(__file__).parents[1] / "samples" / "leaderboard"


def test_every_shipped_figure_is_recomputed(real, releases, data, cli):
    copies = ("published", "predictions", "benchmarks/qvhighlights/predictions")
    assert "FAILED" not in cli("leaderboard", "check", *(f"--from={data / folder}" for folder in copies)).out


@pytest.mark.parametrize("name", ["mrhisum", "mrhisum-triplesumm", "mosu", "videoxum"])
def test_a_board_without_real_labels_says_so_and_is_completed_only_by_a_whole_release(cli, tmp_path, monkeypatch, name):
    said = " ".join(cli("leaderboard", "show", name).out.split())
    assert "made-up labels only" in said and "no signature" in said and "Reported in papers" in said
    assert "made-up labels only" in (shipped("datasets") / name / "README.md").read_text()

    shutil.copytree(ROOT / name, tmp_path / "boards" / name)
    vb.get_data(name, write_sample(name, tmp_path / "synthetic"))
    complete = ("leaderboard", "complete", name, "--boards", tmp_path / "boards")
    assert "labels for 9 of" in cli(*complete, code=2).err
    monkeypatch.setitem(vars(dataset_spec(name)), "items", 9)
    if dataset_spec(name).part_digests:  # its test videos are known, and these are others
        assert "standard" in cli(*complete, code=2).err
        monkeypatch.setitem(vars(dataset_spec(name)), "part_digests", {})
    cli(*complete)
    assert "ok" in cli("leaderboard", "check", "--boards", tmp_path / "boards").out


@pytest.mark.parametrize(
    ("board", "metric", "measured", "tolerance"),
    [
        ("qfvs", "f1", {"random": 46.9}, 0.15),
        ("qfvs", "f1", {"uniform": 47.89, "query-free oracle": 64.72, "human": 74.82}, 0.005),
        ("qvhighlights-val", "map_very_good", {"constant": 11.04}, 0.005),
        ("youtube-highlights", "map", {"earliest first": 52.21, "latest first": 54.11, "middle first": 56.88}, 0.005),
        ("tvsum-highlights", "top5_map", {"earliest first": 36.11, "ground truth": 84.35}, 0.005),
    ],
)
def test_the_newer_boards_have_the_rows_that_were_measured_apart(board, metric, measured, tolerance):
    references = open_board(board).file.references
    assert {row: 100 * references[row].metrics[metric] for row in measured} == pytest.approx(measured, abs=tolerance)


def test_published_runs_are_linked_and_have_the_reference_scorers_figures(data):
    runs = json.loads((data / "published" / "runs.json").read_text())
    boards = {name: open_board(f"{name}-pgl-sum") for name in ("summe", "tvsum")}
    linked = {(name, e.method, e.result.epoch): e for name in boards for e in boards[name].entries() if e.links}
    assert len(runs) == 23
    for run in runs:
        entry = linked[run["dataset"], run["method"], run["epoch_choice"]]
        assert {m: entry.result.metrics[m] for m in run["expected"]} == pytest.approx(run["expected"], abs=1e-6)
        assert [(f.url, f.sha256) for f in entry.links.files] == [(f["url"], f["sha256"]) for f in run["files"]]
        assert entry.run_by in run["run_by"]
        assert not list(boards[run["dataset"]].folder.rglob(f"{entry.id}*.npz"))


def test_a_runs_last_and_best_epochs_stand_together(cli):
    out = cli("leaderboard", "show", "summe-pgl-sum", "--metrics", "f1").out
    assert re.search(r"PGL-SUM +third party .* last .* 0\.420 .*\n +the same run +best on test .* 0\.546\n", out)
    assert re.search(r"random +0\.445", out) and re.search(r"LLMVS +LLMVS \(CVPR 2025\) .* 2025 +csta; ", out)


def test_no_boards_notes_repeat_a_sentence():
    for board in open_boards():
        sentences = (board.file.notes or "").rstrip(".").split(". ")
        assert len(set(sentences)) == len(sentences), board.name


def test_the_manual_lists_every_board():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "boards.md").read_text()
    assert [board.name for board in open_boards() if f"`{board.name}`" not in page] == []


def test_the_readme_shows_todays_boards(cli, tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    page = tmp_path / "README.md"
    page.write_text(readme.replace("| 1 |", "| 99 |"))
    assert page.read_text() != readme
    cli("leaderboard", "readme", page)
    assert page.read_text() == readme, "run: vsumbench leaderboard readme"
    page.write_text("No marks.\n")
    assert "<!-- leaderboard: " in cli("leaderboard", "readme", page, code=2).err


def test_the_schema_is_current_and_every_file_obeys_it(cli):
    schema = json.loads((ROOT / "schema.json").read_text())
    assert schema == json.loads(cli("leaderboard", "schema").out), "run: vsumbench leaderboard schema"
    validator = jsonschema.Draft202012Validator(schema)
    for path in ROOT.glob("*/**/*.json"):
        validator.validate(json.loads(path.read_text()))
    assert not validator.is_valid({"format": "vsumbench-entry", "method": "no figures"})


def test_the_reference_rows_are_those_of_the_sspvs_paper():
    references = open_board("tvsum-canonical").file.references
    for name, expected in {"human": (0.177, 0.204), "ground truth": (0.364, 0.456), "random": (0, 0)}.items():
        assert [references[name].metrics[m] for m in ("kendall", "spearman")] == pytest.approx(expected, abs=5e-4)


def test_where_the_papers_disagree_both_are_kept_unranked():
    table = standings(open_board("summe-canonical"))
    assert {row.source.name: row.metrics["kendall"] for row in table.reported if row.disputed} == {
        "Li et al.": 0.119,
        "Shang et al.": 0.178,
    }
    assert all("rank" not in row for row in table.content()["reported"])


def test_reported_figures_stand_in_their_papers_rows(data):
    checked = 0
    for path in ROOT.glob("*/reported/*.json"):
        paper = data.parent / "papers" / f"{path.stem}.txt"
        if not paper.exists():
            continue
        lines = paper.read_text().splitlines()
        for row in json.loads(path.read_text())["rows"]:
            # The paper's own method has other names there, and its ablations none.
            start = "" if re.match(r"DDPM|SSPVS \(", row["method"]) else re.match(r"[^_]+", row["method"])[0]
            spellings = [rf"{value:.3f}|{100 * value:.1f}" for value in row["metrics"].values()]
            candidates = [re.sub(r"\\text|\\bar|[${}]", "", line) for line in lines if "\t" in line]
            assert any(line.startswith(start) and all(re.search(s, line) for s in spellings) for line in candidates), (
                row
            )
            checked += 1
    if not checked:
        pytest.skip("the papers' text is not beside the data")


def test_boards_of_earlier_releases_open(tmp_path):
    """Made from the synthetic dataset under another name."""
    pages = [page for page in write_site(tmp_path / "site", SAMPLES) if page.parent.name != "methods"]
    assert len(pages) == 1 + sum(1 + len(b.entries()) for b in open_boards(SAMPLES))
    table = standings(open_board("synthetic-v1", SAMPLES))
    ((rank, entry),) = table.verified
    assert (rank, entry.method, list(entry.result.seeds), entry.provenance.settings) == (
        1,
        "ramp",
        [3, 4],
        {"stages": 2},
    )
    assert (table.board.folder / "entries" / f"{entry.id}.json").is_file()
    assert table.reported[0].metrics == {"f1": 0.5}


def test_predictions_of_earlier_releases_open(toy):
    export_entry("synthetic-v1", "ramp", toy.folder / "out", SAMPLES)
    scores = vb.read_predictions(toy.folder / "out" / "seed4").folds[0]["video_1"]
    assert scores == [step / 4 for step in range(len(scores))]


def test_classes_of_earlier_releases_are_rechecked(toy, cli):
    assert "ok" in cli("leaderboard", "check", "synthetic-classes-v1", "--boards", SAMPLES).out
    (entry,) = open_board("synthetic-classes-v1", SAMPLES).entries()
    assert entry.result.metrics["accuracy@15"] == 3 / 5


def test_a_board_and_a_result_of_version_2_keep_their_figures(toy, cli):
    folder = shutil.copytree(SAMPLES / "synthetic-v2", toy.folder / "old" / "synthetic-v2")
    stored = json.loads(next(folder.glob("entries/*.json")).read_text())
    show = ("leaderboard", "show", "synthetic-v2", "--boards", folder.parent, "--rank-by", "f1", "--json")
    [board] = json.loads(cli(*show).out)["boards"]
    [entry] = board["verified"]
    assert (stored["held_out"], entry["held_out"]) == ("checked", "unchecked")  # it records no training video
    assert (entry["seeds"], entry["runs"]) == ([0, 1], stored["figures"]["runs"])
    assert entry["metrics"] == {m: pytest.approx(ends, abs=1e-11) for m, ends in stored["figures"]["metrics"].items()}
    assert "no verdict in F" in board["verdict"]
    cli("leaderboard", "check", "--boards", folder.parent)
    cli("leaderboard", "complete", "synthetic-v2", "--boards", folder.parent)
    assert "constant" in json.loads(cli(*show).out)["boards"][0]["verified"][0]["tests"]
    cli("leaderboard", "check", "--boards", folder.parent)

    path = SAMPLES.parent / "data" / "result-v2.json"
    result = vb.load_result(path)
    assert (result.metrics, result.held_out) == (json.loads(path.read_text())["metrics"], "checked")


def test_no_entry_beats_a_reference_row_in_f_without_beating_the_constant(cli):
    [board] = json.loads(cli("leaderboard", "show", "tvsum-pgl-sum", "--rank-by", "f1", "--json").out)["boards"]
    row = next(row for row in board["verified"] if row["method"] == "AC-SUM-GAN")
    assert row["metrics"]["f1"]["mean"] < board["references"]["constant"]["f1"]["mean"]
    assert row["tests"]["constant"] == "ties" and not {row["tests"].get(name) for name in ("random", "human")} & {
        "beats"
    }
    table = vb.table(f"tvsum-pgl-sum:{row['id']}", metrics="f1", baseline="random").to_dict()
    assert [(value["method"], value["marks"]) for value in table["values"][:3]] == [
        ("AC-SUM-GAN", ""),
        ("random", ""),
        ("constant", ""),
    ]


def test_the_clips_of_one_upload_are_resampled_as_one():
    rows = open_board("qvhighlights-val").entry("Moment-DETR").result.videos
    assert {row.unit for row in rows} == {row.group.rsplit("_", 2)[0] for row in rows}


def test_a_submission_with_only_the_validation_file_names_the_cure(data, cli, tmp_path):
    folder = data / "benchmarks" / "qvhighlights"
    shutil.copytree(ROOT / "qvhighlights-val", tmp_path / "qvhighlights-val")
    vb.get_data("qvhighlights", folder / "highlight_val_release.jsonl")
    submit = ["leaderboard", "submit", folder / "predictions" / "moment_detr.jsonl", "--board", "qvhighlights-val"]
    submit += ["--boards", tmp_path, "--method", "m", "--features", "f", "--epoch-choice", "last"]
    assert "`vsumbench data get qvhighlights`" in cli(*submit, code=2).err
