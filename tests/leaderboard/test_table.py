import csv
import io
import json

import numpy as np
import pytest

import vsumbench as vb
from support.latex import compile_table
from vsumbench.scoring.boards.folder import open_board

SETTINGS = ("canonical", "augmented-without-ovp-youtube", "transfer-without-ovp-youtube")
UNUSUAL = ["[1] λ=Δ≥β", "*starred", "Łukasz's café -- `x`", "视频 Привет ąþ", 'say "a" <b>|c']


def values(table, **wanted):
    return [row for row in table.to_dict()["values"] if all(row[key] == value for key, value in wanted.items())]


def marks(table, metric="kendall"):
    return {(row["method"], row["setting"]): row["marks"] for row in values(table, metric=metric, section="method")}


def test_a_run_its_saved_result_and_its_entry_give_one_value(toy):
    run = toy.run_folder("run")
    result = vb.evaluate(run, "toy")
    result.save(toy.folder / "saved.json")
    vb.submit(run, "toy", toy.boards)
    inputs = {"run": run, "result": result, "saved": toy.folder / "saved.json", "entry": "toy:net"}
    table = vb.table(inputs, boards_folder=toy.boards)
    rows = {row.name: row for row in vb.compare([run], "toy", baseline="random").rows}
    for metric in ("f1", "kendall", "spearman"):
        found = values(table, metric=metric, section="method")
        assert [row["method"] for row in found] == list(inputs)
        for row in found:
            assert [row["mean"], row["mean_low"], row["mean_high"]] == pytest.approx(rows["net"].metrics[metric][:3])
            assert (row["held_out"], row["epoch"]) == (result.held_out, "last")
            assert (row["signature"], row["settings"]) == (result.signature, "small preset")
        for name in ("random", "human"):
            for made in (table, vb.table(run)):
                (row,) = values(made, metric=metric, method=name)
                assert row["mean"] == pytest.approx(rows[name].metrics[metric].mean, abs=1e-6)


def test_only_results_of_one_signature_are_tested(toy):
    def scored(noise, seed, split):
        return vb.evaluate(toy.scores(noise, seed), "toy", split=split)

    results = {"good": scored(0.05, 0, "canonical"), "poor": scored(9, 1, "canonical")}
    assert vb.compare(results, "toy").beats("good", "kendall") == ["poor"]
    table = vb.table(results | {"elsewhere": scored(0, 2, "canonical-seed1")})
    expected = {("good", "canonical"): "*", ("poor", "canonical"): "", ("elsewhere", "canonical-seed1"): ""}
    assert marks(table) == expected and table.render().count("Signature: ") == 2
    assert [row["method"] for row in values(table, metric="kendall", best=True)] == ["good"]
    assert "bold" in table.to_latex() and "bold" not in table.render()

    tied = vb.table(results | {"twin": results["good"]})
    assert list(marks(tied).values()) == ["†", "", "†"]
    assert list(marks(vb.table(results, baseline="poor")).values()) == ["*", ""]
    assert "constant" in vb.table(results, baseline="constant").render().split("Scored by")[0]


def test_splits_of_one_name_and_other_protocols_stay_apart(toy):
    folds = vb.load_split("canonical", "toy").folds
    halves = [vb.Split("mine", "toy", part) for part in (folds[:2], folds[2:])]
    results = [vb.evaluate(toy.scores(1), "toy", split=half) for half in halves]
    assert [key[1] for key in marks(vb.table({"m": results}))] == ["mine (signature 1)", "mine (signature 2)"]
    results = [vb.evaluate(toy.scores(1), "toy", split="canonical", protocol=name) for name in ("standard", "csta")]
    assert [key[1] for key in marks(vb.table({"m": results}))] == ["canonical, standard.v1", "canonical, csta.v1"]


@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "csv", "json", "html"])
def test_what_qualifies_a_value_is_in_every_format(toy, format):
    honest = toy.run_folder("honest")
    inputs = [honest, toy.run_folder("peeked", seed=1, epoch="test"), toy.file("merged")]
    table = vb.table(inputs, dataset="toy", split="canonical")
    held_out = vb.evaluate(honest, "toy").held_out
    assert held_out != "unchecked"
    for words in ("best on test", "last", "unknown", "unchecked", held_out):
        assert words in table.render(format)
    peeked = values(table, epoch="best on test")
    assert {(row["section"], row["method"], row["best"], row["marks"]) for row in peeked} == {
        ("best on test", "net", False, "")
    }


def test_rows_are_named_by_what_differs(toy, cli):
    runs = [toy.run_folder("a"), toy.run_folder("b", settings={"rate": 0.1}), toy.run_folder("c", "canonical-seed1")]
    assert list(marks(vb.table(runs))) == [
        ("net", "canonical"),
        ("net (rate=0.1)", "canonical"),
        ("net", "canonical-seed1"),
    ]
    other = toy.run_folder("lr=1", seed=1)
    assert "seed0, seed1" in cli("table", runs[0], other, code=2).err
    rows = json.loads(cli("table", runs[0], f"lr=1={other}", "--json").out)["values"]
    assert [row["method"] for row in rows[:2]] == ["net", "lr=1"]
    files = [toy.file(f"lr0.{digit}", seed=digit) for digit in (1, 2)]
    assert [name for name, _ in marks(vb.table(files, dataset="toy"))] == ["lr0.1", "lr0.2"]


def test_published_predictions_of_two_datasets_share_a_row(real, data, cli):
    published = json.loads((data / "published" / "runs.json").read_text())
    runs = [run for run in published if run["method"] == "MCSF, early fusion" and run["epoch_choice"] == "last"]
    paths = [data / "published" / name / d / "last" for name in ("mcsf-early", "mcsf-late") for d in ("summe", "tvsum")]
    rows = list(csv.DictReader(io.StringIO(cli("table", *paths, "--split", "pgl-sum", "--format", "csv").out)))
    found = {(row["dataset"], row["metric"]): float(row["mean"]) for row in rows if row["method"] == "mcsf-early"}
    expected = {(run["dataset"], metric): value for run in runs for metric, value in run["expected"].items()}
    assert len(expected) == 6 and found == pytest.approx(expected, abs=1e-6)


def test_boards_need_no_data_and_their_reported_rows_stand_apart():
    table = vb.table([f"{dataset}-{setting}" for setting in SETTINGS[::-1] for dataset in ("summe", "tvsum")])
    assert list(dict.fromkeys((row["dataset"], row["setting"]) for row in values(table))) == [
        (dataset, setting) for dataset in ("summe", "tvsum") for setting in SETTINGS
    ]
    entries = open_board("tvsum-canonical").entries()
    for section, on_test in (("method", False), ("best on test", True)):
        stored = [each.result.metrics["kendall"] for each in entries if each.provenance.chosen_on_test == on_test]
        shown = values(table, dataset="tvsum", setting="canonical", metric="kendall", section=section)
        assert sorted(row["mean"] for row in shown) == pytest.approx(sorted(stored), abs=1e-6)
    reported = values(table, section="reported")
    assert reported and {(row["best"], row["marks"], row["signature"]) for row in reported} == {(False, "", None)}
    assert not values(vb.table("tvsum-canonical", reported=False), section="reported")
    assert "Run by: a third party." in vb.table("summe-pgl-sum:CSNet").render()


def test_an_unsigned_boards_reported_rows_stand_under_results_of_its_split(toy):
    unsigned = {"signature": None, "references": {}}
    toy.edit(toy.boards / "toy" / "board.json", lambda board: board.update(unsigned))
    paper = {"format": "vsumbench-reported", "version": 2, "name": "Theirs", "paper": "Made up."}
    (toy.boards / "toy" / "reported").mkdir(exist_ok=True)
    rows = [{"method": "Old", "metrics": {"f1": 0.9}}]
    (toy.boards / "toy" / "reported" / "theirs.json").write_text(json.dumps(paper | {"rows": rows}))
    (row,) = values(vb.table([toy.boards / "toy", toy.run_folder("run")]), method="Old")
    assert (row["setting"], row["mean"], row["best"]) == ("canonical", 0.9, False)
    alone = vb.table(toy.boards / "toy").render()
    assert "0.900" in alone and not any(words in alone for words in ("Signature", "Scored by", "tau"))


def test_a_lower_error_is_bold(toy):
    error = vb.Metric("error", lambda scores, video: float(np.mean(scores)), higher_is_better=False)
    results = {name: vb.evaluate(toy.scores(n), "toy", metrics=[error]) for name, n in {"high": 9, "low": 1}.items()}
    assert marks(vb.table(results), "error") == {("high", "videos 15/15"): "", ("low", "videos 15/15"): "*"}


def test_mistakes_are_refused_before_anything_is_written(toy, cli):
    run, saved, output = toy.run_folder("run"), toy.folder / "saved.json", toy.folder / "table.tex"
    vb.evaluate(run, "toy").save(saved)
    summary = toy.folder / "summary.json"
    summary.write_text(json.dumps({v.id: v.user_summary[0].astype(int).tolist() for v in toy.dataset}))
    for arguments, message in [
        ([toy.folder / "absent"], "is not there"),
        (["tvsum-canonical:nobody"], "Unknown entry"),
        (["tvsum-canonical:ridge"], "several entries"),
        (["classification"], "a table of its own"),
        (["mine=tvsum-canonical"], "whole board"),
        ([run, "--split", "canonical-seed1"], "was trained with the split canonical"),
        ([saved, "--protocol", "csta"], "Leave out --protocol"),
        ([run, "--baseline", "nobody"], "Unknown baseline"),
        ([run, "--metrics", "bleu"], "Unknown metric"),
        ([run, "--epoch", "3"], "not a folder of epochs"),
        ([run, saved, "--name", "one"], "each of the 2 paths"),
        ([summary], "Give --dataset"),
        ([run, summary, "-d", "toy", "--split", "canonical", "--metrics", "kendall"], "has none of the metrics"),
    ]:
        assert message in cli("table", *arguments, "-o", output, code=2).err
    assert not output.exists()
    assert "part of the input" in cli("table", saved, "-o", saved, "--replace", code=2).err
    with pytest.raises(vb.InputError, match="For scores in memory"):
        vb.table({"mine": toy.scores(1)})


@pytest.mark.parametrize("command", ["score", "compare", "table"])
def test_a_caption_has_caveats_for_readers_and_no_advice_for_users(toy, command):
    half = vb.Metric(
        "half", lambda scores, video: None if video.id in toy.dataset.ids[:2] else scores.mean(), higher_is_better=True
    )
    options = {"split": "canonical", "metrics": ["f1", half]}
    results = {
        "plain": vb.evaluate(toy.scores(1), "toy", **options),
        "logits": vb.evaluate(toy.scores(2), "toy", rescale="sigmoid", **options),
    }
    made = {"score": results["logits"], "compare": vb.compare(results, "toy"), "table": vb.table(results)}[command]
    caption = next(line for line in made.to_latex().splitlines() if line.startswith(r"\caption"))
    for text in (caption, made.to_markdown()):
        assert "One set of predictions" not in text and "Held out: unchecked" in text
        assert text.count("half is undefined for 2 videos") == 1
        assert text.count("rescaled by sigmoid") == 1 and "plain:" not in text
        assert ("logits" in text.split("Held out: unchecked")[1]) == (command != "score")
    assert "% Note: One set of predictions" in made.to_latex()
    assert "Note: One set of predictions" in made._repr_markdown_()


def test_the_latex_of_awkward_names_compiles(toy, cli, odd_names):
    names = [*odd_names, *UNUSUAL]
    results = {name: vb.evaluate(toy.scores(1, seed), "toy", split="canonical") for seed, name in enumerate(names)}
    vb.table(results, baseline=names[1]).save(toy.folder / "table.tex", intervals=True)
    compile_table(toy.folder / "table.tex")
    assert (toy.folder / "table.tex").read_text().count("One set of predictions") == 1
    vb.compare(dict(list(results.items())[-6:]), "toy", resamples=100).save(toy.folder / "compared.tex")
    compile_table(toy.folder / "compared.tex")


@pytest.mark.parametrize(
    "inputs",
    [
        ["tvsum-canonical:vasnet"],
        ["summe-pgl-sum", "tvsum-pgl-sum"],
        [
            f"{dataset}-{setting}"
            for dataset in ("summe", "tvsum")
            for setting in ("canonical", "augmented", "transfer")
        ],
    ],
    ids=["narrow", "published", "long"],
)
def test_the_latex_of_the_boards_compiles_and_fits(cli, tmp_path, inputs):
    cli("table", *inputs, "--percent", "-o", tmp_path / "table.tex")
    compile_table(tmp_path / "table.tex")
    floats = (tmp_path / "table.tex").read_text().split(r"\begin{table}")[1:]
    assert all("Reported, not recomputed" in each for each in floats[1:])
