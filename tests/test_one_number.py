"""One input gives one set of figures, one signature and one refusal, whichever command is asked."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import as_lists, community_h5, random_scores

METRICS = ("f1", "kendall", "spearman")


@pytest.fixture
def lab(tmp_path, cli):
    """A made-up dataset that boards take, its canonical split, and a board for it."""
    dataset = vb.get_data("lab", community_h5(tmp_path / "pool.h5", videos=15))
    vb.new_board("lab", "lab", tmp_path / "boards", split="canonical")
    return SimpleNamespace(dataset=dataset, split=vb.load_split("canonical", dataset), folder=tmp_path, cli=cli)


def write(path, scores):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(as_lists(scores)))
    return path


def merged_file(lab):
    return write(lab.folder / "merged.json", random_scores(lab.dataset))


def folds(lab, name="folds", seed=0):
    for index, fold in enumerate(lab.split.folds):
        write(lab.folder / name / f"split{index}" / "result.json", random_scores(lab.dataset, seed + index, fold.test))
    return lab.folder / name


def epochs(lab):
    for index, fold in enumerate(lab.split.folds):
        for epoch in range(4):
            scores = random_scores(lab.dataset, 10 * index + epoch, fold.test + fold.validation)
            write(lab.folder / "epochs" / f"split{index}" / f"lab_{epoch}.json", scores)
    return lab.folder / "epochs"


def seeds(lab):
    for seed in range(3):
        folds(lab, f"seeds/seed{seed}", 100 * seed)
    return lab.folder / "seeds"


def run(lab, split="canonical"):
    vb.run("ridge", "lab", lab.folder / "run", split=split, seed=[0, 1], name="MyNet")
    return lab.folder / "run"


def all_videos_in_every_fold(lab):
    for index in range(5):
        write(lab.folder / "whole" / f"split{index}" / "results" / "result.json", random_scores(lab.dataset, index))
    return lab.folder / "whole"


def answers(lab, path, epoch=None):
    """What each command says of the path under the canonical split, or the error that it gives."""
    options = ["-d", "lab", "--split", "canonical", *(["--epoch", epoch] if epoch else [])]
    keywords = {"split": "canonical"} | ({"epoch": epoch} if epoch else {})

    def told(signature, figures, held_out):
        return {"signature": str(signature), "held_out": held_out} | {m: round(figures[m], 9) for m in METRICS}

    def evaluate():
        result = vb.evaluate(path, "lab", **keywords)
        return told(result.signature, result.metrics, result.held_out)

    def score():
        found = vb.score(path, "lab", **keywords).to_dict()
        return told(found["signature"], found["metrics"], found["held_out"])

    def compare():
        found = vb.compare({"it": path}, "lab", baseline="random", resamples=100, **keywords).to_dict()
        row = found["rows"][0]
        return told(found["signature"], {m: e["mean"] for m, e in row["metrics"].items()}, row["held_out"])

    def table():
        rows = [row for row in vb.table({"it": path}, dataset="lab", **keywords).to_dict()["values"] if row["runs"]]
        return told(rows[0]["signature"], {row["metric"]: row["mean"] for row in rows}, rows[0]["held_out"])

    def submit():
        described = {} if path.name == "run" else {"method": "m", "features": "f", "epoch_choice": epoch or "last"}
        entry = vb.submit(path, "lab", lab.folder / "boards", **described).entry
        return told(
            entry.result.signature, {m: f.mean for m, f in entry.result.estimates.items()}, entry.result.held_out
        )

    def page():
        vb.score(path, "lab", **keywords)  # so that a refusal is raised, and not printed
        found = json.loads(lab.cli("score", path, *options, "--report", lab.folder / "page.html", "--json").out)
        text = (lab.folder / "page.html").read_text().replace("<wbr>", "")
        assert found["signature"] in text and f"Held out: {found['held_out']}" in text
        assert all(f">{found['metrics'][metric]:z.4f}<" in text for metric in METRICS)
        return told(found["signature"], found["metrics"], found["held_out"])

    found = {}
    for command in (evaluate, score, compare, table, submit, page):
        try:
            found[command.__name__] = command()
        except vb.InputError as error:
            found[command.__name__] = str(error)
    return found


@pytest.mark.parametrize(
    ("make", "epoch", "held_out"),
    [
        (merged_file, None, "unchecked"),
        (folds, None, "implied"),
        (epochs, None, "implied"),
        (epochs, "validation", "implied"),
        (seeds, None, "implied"),
        (run, None, "checked"),
        (all_videos_in_every_fold, None, "unchecked"),
    ],
)
def test_every_command_gives_the_same_figures(lab, make, epoch, held_out):
    found = answers(lab, make(lab), epoch)
    assert found == dict.fromkeys(found, found["evaluate"]) and found["evaluate"]["held_out"] == held_out


def another_split(lab):
    fewer = tuple(vb.Fold(fold.train, (), fold.test) for fold in lab.split.folds)
    return run(lab, vb.Split("fewer", "lab", fewer))


def copied_out_of_another_split(lab):
    return shutil.copy(another_split(lab) / "seed0" / "predictions.json", lab.folder / "copy.json")


def seen_videos(lab):
    scores = vb.predict(vb.train("ridge", "lab", lab.folder / "all"), "lab", include_seen=True)
    vb.write_predictions(scores, lab.folder / "seen.json")
    return lab.folder / "seen.json"


def one_folds_file(lab):
    return all_videos_in_every_fold(lab) / "split0" / "results" / "result.json"


def two_methods_as_seeds(lab):
    vb.run("position", "lab", lab.folder / "other", seed=1)
    shutil.rmtree(run(lab) / "seed1")
    return shutil.move(lab.folder / "other", lab.folder / "run" / "seed1").parent


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (another_split, "was trained with the split fewer"),
        (copied_out_of_another_split, "was trained with the split fewer"),
        (seen_videos, "trained or pretrained on"),
        (one_folds_file, "named as fold 0"),
        (two_methods_as_seeds, "differ in their method"),
    ],
)
def test_every_command_gives_the_same_refusal(lab, make, message):
    found = answers(lab, make(lab))
    assert found == dict.fromkeys(found, found["evaluate"]) and message in found["evaluate"]


def test_classify_reads_and_refuses_as_score_does(tmp_path):
    demo, quick = vb.load("demo"), {"preset": "small", "settings": {"epochs": 1, "layers": 1}, "draws": 1}
    fold = vb.load_split("classification", demo).folds[0]
    for epoch in range(3):
        write(tmp_path / "epochs" / f"demo_{epoch}.json", random_scores(demo, epoch, fold.test + fold.validation))
    vb.run("ridge", demo, tmp_path / "run", split="classification", seed=[0, 1], name="MyNet")
    paths = [write(tmp_path / "all.json", random_scores(demo)), tmp_path / "epochs", tmp_path / "run"]
    table = vb.classify(paths, demo, epoch="validation", **quick)
    for path, row in zip(paths, table.comparison.methods.values(), strict=True):
        result = vb.evaluate(path, demo, split="classification", epoch="validation" if path == paths[1] else None)
        assert (row.name, row.held_out, row.epoch, row.seeds) == (
            result.name,
            result.held_out,
            result.epoch,
            result.seeds,
        )
        assert table.signature.videos == result.signature.videos
    [chosen] = vb.score(paths[1], demo, split="classification").epochs["validation"].epochs.values()
    alone = vb.classify({"epochs": paths[1] / f"demo_{chosen}.json"}, demo, **quick)
    assert alone["epochs"][0.15].shares == table["epochs"][0.15].shares

    vb.write_predictions(
        vb.predict(vb.train("ridge", demo, tmp_path / "m"), demo, include_seen=True), tmp_path / "s.json"
    )
    for call in (vb.classify, lambda path, dataset, **_: vb.evaluate(path, dataset, split="classification")):
        with pytest.raises(vb.InputError, match="is refused: it was trained or pretrained on 9 test videos"):
            call(tmp_path / "s.json", demo, **quick)


def test_the_epoch_does_not_depend_on_the_command_or_the_metrics_shown(lab):
    options = [epochs(lab), "-d", "lab", "--split", "canonical", "--epoch", "validation", "--json"]
    expected = []
    for index, fold in enumerate(lab.split.folds):
        files = [json.loads((options[0] / f"split{index}" / f"lab_{e}.json").read_text()) for e in range(4)]
        best = max(files, key=lambda f, keys=fold.validation: vb.evaluate({k: f[k] for k in keys}, "lab").metrics["f1"])
        expected.append(vb.evaluate({key: best[key] for key in fold.test}, "lab").metrics["kendall"])
    scored = json.loads(lab.cli("score", *options, "--metrics", "kendall").out)["metrics"]["kendall"]
    compared = json.loads(lab.cli("compare", *options, "--metrics", "kendall", "--baseline", "random").out)
    assert [scored, compared["rows"][0]["metrics"]["kendall"]["mean"]] == pytest.approx([np.mean(expected)] * 2)


def test_evaluate_refuses_a_run_under_another_split(tmp_path):
    vb.run("ridge", "demo", tmp_path)
    for given in (tmp_path, vb.read_predictions(tmp_path)):
        with pytest.raises(vb.InputError, match="was trained with the split canonical"):
            vb.evaluate(given, "demo", split="augmented")


def test_score_gives_the_mean_and_spread_of_seeds(lab):
    folder = seeds(lab)
    each = [vb.evaluate(folder / f"seed{seed}", "lab", split="canonical").metrics["kendall"] for seed in range(3)]
    found = json.loads(lab.cli("score", folder, "-d", "lab", "--split", "canonical", "--json").out)
    assert [found[key]["kendall"] for key in ("metrics", "seed_spread")] == pytest.approx(
        [np.mean(each), np.std(each, ddof=1)]
    )
    assert "spread over seeds" in lab.cli("score", folder, "-d", "lab", "--split", "canonical").out


def test_a_lower_error_is_better_everywhere(lab):
    error = vb.Metric(
        "mse", lambda s, v: ((s[v.picks] - v.gtscore) ** 2).mean(), higher_is_better=False, needs=["gtscore"]
    )
    methods = {"perfect": {video.id: video.gtscore for video in lab.dataset}, "noise": random_scores(lab.dataset)}
    comparison = vb.compare(methods, "lab", metrics=[error])
    assert (comparison.beats("perfect", "mse"), comparison.beats("noise", "mse")) == (["noise"], [])
    assert comparison.pairs[0].difference.wins == 15 and "| perfect | **0.000**" in comparison.to_markdown()

    boards = lab.folder / "boards"
    vb.new_board("errors", "lab", boards, metrics=[error])
    for epoch, (name, scores) in enumerate(methods.items()):
        path = write(lab.folder / "epochs" / f"lab_{epoch}.json", scores)
        vb.submit(path, "errors", boards, method=name, features="none", epoch_choice="none", metrics=[error])
    [board] = json.loads(lab.cli("leaderboard", "show", "errors", "--boards", boards, "--json").out)["boards"]
    assert [row["method"] for row in board["verified"]] == ["perfect", "noise"]
    assert vb.check_boards(boards, "errors", metrics=[error])[0].faults == ()
    assert vb.score(path.parent, "lab", select_by=error).epochs["best-on-test"].epochs == {None: 0}


def test_a_board_stores_a_changed_protocol(lab):
    protocol, boards = vb.Protocol(selection="top-frames", budget=0.2), lab.folder / "boards"
    vb.new_board("top", "lab", boards, protocol=protocol)
    entry = vb.submit(merged_file(lab), "top", boards, method="m", features="none", epoch_choice="none").entry
    expected = vb.evaluate(merged_file(lab), "lab", protocol=protocol)
    assert (entry.result.signature, entry.result.metrics["f1"]) == (
        expected.signature,
        pytest.approx(expected.metrics["f1"]),
    )
    lab.cli("leaderboard", "check", "--boards", boards)


@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "csv", "json"])
def test_what_qualifies_a_figure_is_in_the_table(lab, format):
    vb.run("position", "lab", lab.folder / "usual")
    paths = (lab.folder / "usual", another_split(lab), folds(lab))
    out = lab.cli("compare", *paths, "-d", "lab", "--no-intervals", "--format", format).out
    assert all(word in out for word in ("canonical", "fewer", "unchecked", "unknown")) and "bootstrap" not in out


def test_a_runs_name_is_shown_and_a_module_has_no_preset(lab):
    import torch

    def module(width):
        return torch.nn.Sequential(torch.nn.Linear(width, 1), torch.nn.Sigmoid())

    folder, figure = lab.folder / "exp7", lab.folder / "figure.svg"
    vb.run(module, "lab", folder, name="MyNet", settings={"epochs": 1})
    assert vb.compare([folder], "lab", baseline="random").rows[0].name == "MyNet"
    lab.cli("score", folder, "-d", "lab", "--plot", figure)
    assert {"predicted: MyNet"} <= set(re.findall(r"<!-- (.*) -->", figure.read_text()))
    assert "Held out: checked" in figure.read_text()
    vb.submit(folder, "lab", lab.folder / "boards")
    shown = lab.cli("leaderboard", "show", "lab", "--boards", lab.folder / "boards").out
    assert "MyNet" in shown and "preset" not in shown


def test_map_is_undefined_on_short_videos_and_they_are_counted(tmp_path):
    # From 600 frames, in steps of 31: at 25 fps the first five have under seven clips, so 15% of them is none.
    own = vb.get_data("own", community_h5(tmp_path / "own.h5", videos=9, annotators=50), fps=25)
    result = vb.evaluate({video.id: video.gtscore for video in own}, own)
    assert result.metrics["map15"] == pytest.approx(1) and result.undefined == {"map15": 5}
    assert any("mAP@15 is undefined for 5 videos" in note for note in result.notes)
    assert vb.references(result, own).rows["ground truth"].metrics["map15"] == pytest.approx(1)
    assert result.estimate("map15")[:3] == pytest.approx((1, 1, 1))
    with pytest.raises(vb.InputError, match="undefined for every one"):
        vb.evaluate({"video_1": own["video_1"].gtscore}, own, metrics="map15")


def test_a_time_base_that_is_changed_in_place_is_read_again():
    demo, starts, scores = vb.load("demo"), np.array([0, 100, 200, 900]), {"video_1": [0.1, 0.9, 0.4, 0.6]}
    base = vb.TimeBase("listed", listed={"video_1": starts})
    before = vb.evaluate(scores, demo, time_base=base).metrics
    starts[1:3] = 500, 700
    frames = np.repeat(scores["video_1"], np.diff(starts, append=demo["video_1"].n_frames))
    after = vb.evaluate(scores, demo, time_base=base).metrics
    assert after == pytest.approx(vb.evaluate({"video_1": frames}, demo).metrics) and after != before


@pytest.mark.parametrize("command", [["compare", "--baseline", "random"], ["score"], ["table"]])
def test_a_table_overwrites_only_its_own_earlier_self(lab, command):
    folder, table = run(lab) / "seed0", lab.folder / "table.tex"
    before, command = (folder / "predictions.json").read_bytes(), [*command, folder, "-d", "lab"]
    assert "part of the input" in lab.cli(*command, "-o", folder / "predictions.json", "--replace", code=2).err
    assert (folder / "predictions.json").read_bytes() == before
    lab.cli(*command, "-o", table)
    lab.cli(*command, "-o", table, "--percent")
    table.write_text(edited := table.read_text() + "% my edit")
    assert "--replace" in lab.cli(*command, "-o", table, code=2).err and table.read_text() == edited
    lab.cli(*command, "-o", table, "--replace")


@pytest.mark.parametrize(("option", "name"), [("--plot", "photo.png"), ("--report", "home.html"), ("-o", "mine.json")])
def test_pictures_and_the_demo_keep_other_files(lab, option, name):
    (lab.folder / name).write_text("mine")
    command = ["demo"] if option == "-o" else ["score", merged_file(lab), "-d", "lab"]
    lab.cli(*command, option, lab.folder / name, code=2)
    with pytest.raises(vb.InputError, match="replace=True"):
        vb.write_predictions({"video_1": [1]}, lab.folder / name)
    assert (lab.folder / name).read_text() == "mine"


def test_folds_are_paired_by_their_videos_and_not_their_numbers(lab):
    first, second = folds(lab, "first"), folds(lab, "second", 50)
    expected = vb.compare([first, second], "lab").pairs
    for index in reversed(range(5)):
        (second / f"split{index}").rename(second / f"split{index + 1}")
    assert vb.compare([first, second], "lab").pairs == expected


def test_an_earlier_epoch_cannot_be_submitted_as_the_last(lab):
    with pytest.raises(vb.InputError, match="not the last"):
        vb.submit(epochs(lab), "lab", lab.folder / "boards", method="m", features="f", epoch=1, epoch_choice="last")


def test_a_tables_score_beside_unknown_numbers_needs_a_choice(lab):
    scores, path = random_scores(lab.dataset), lab.folder / "table.csv"
    rows = [f"{v.id},{i},{v.gtscore[i]},{scores[v.id][i]},{i / 2}" for v in lab.dataset for i in range(v.n_steps)]
    path.write_text("\n".join(["video,step,score,my_model,time", *rows]))
    assert "'score', 'my_model', and each" in lab.cli("score", path, "-d", "lab", code=2).err
    found = json.loads(lab.cli("score", path, "-d", "lab", "--column", "my_model", "--json").out)
    assert found["metrics"] == vb.evaluate(scores, "lab").metrics


def board_page(lab, board, method):
    """An entry's verdicts on its board, and the p of each row on its page."""
    boards = lab.folder / "boards"
    [shown] = json.loads(lab.cli("leaderboard", "show", board, "--boards", boards, "--json").out)["boards"]
    row = next(row for row in shown["verified"] if row["method"] == method)
    lab.cli("leaderboard", "site", "--boards", boards, "-o", lab.folder / "site")
    page = (lab.folder / "site" / "boards" / board / f"{row['id']}.html").read_text()
    lines = re.findall(r'<th scope="row">(.*?)</th>(.*?)</tr>', page.partition('id="rivals"')[2], re.DOTALL)
    names = (re.sub(r"<small>.*|<.*?>", "", name) for name, _ in lines)
    p_values = (float(re.findall(r'data-value="(.*?)"', cells)[-1]) for _, cells in lines)
    return row["tests"], dict(zip(names, p_values, strict=True))


@pytest.mark.parametrize("metric", ["kendall", "f1"])
def test_every_command_gives_the_same_verdicts(lab, metric):
    boards, methods = lab.folder / "boards", {}
    vb.new_board("ranked", "lab", boards, split="canonical", ranked_by=metric)
    for seed, (name, noise) in enumerate({"good": 0.3, "close": 0.35, "poor": 50}.items()):
        drawn = random_scores(lab.dataset, seed)
        methods[name] = write(lab.folder / f"{name}.json", {v.id: v.gtscore + noise * drawn[v.id] for v in lab.dataset})
        vb.submit(methods[name], "ranked", boards, method=name, features="f", epoch_choice="none")
    entries = {name: f"{boards / 'ranked'}:{name}" for name in methods}
    tests, on_page = board_page(lab, "ranked", "good")
    for baseline in (None, "random", "human"):
        options = {"split": "canonical", "metrics": metric, "baseline": baseline}
        comparison = vb.compare(methods, "lab", **options)
        p_values = {pair[1:3]: pair.difference.p_holm for pair in comparison.pairs}
        assert p_values == {pair[1:3]: pair.difference.p_holm for pair in vb.compare(entries, "lab", **options).pairs}
        assert all(on_page[other] == p for (name, other), p in p_values.items() if name == "good")
        beats = {name: comparison.beats(name, metric) for name in methods}
        for inputs in (methods, entries):
            rows = vb.table(inputs, dataset="lab", **options).to_dict()["values"]
            marks = {row["method"]: row["marks"] for row in rows if row["runs"]}
            if baseline:
                assert marks == {name: "*" if baseline in beats[name] else "" for name in methods}
                assert (tests.get(baseline) == "beats") == (baseline in beats["good"])
            else:
                assert beats["good"] == ["poor"] and marks == {"good": "†", "close": "†", "poor": ""}
                assert board_page(lab, "ranked", "poor")[0]["leader"] == "below"
