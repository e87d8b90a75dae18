import csv
import io
import json
from statistics import stdev

import numpy as np
import pytest
from markdown_it import MarkdownIt

import vsumbench as vb
from vsumbench.report.cells import latex_text
from vsumbench.scoring.compare import compare
from vsumbench.scoring.names import path_names
from vsumbench.summary.hold import hold
from vsumbench.summary.select import summarize


def pair(comparison, metric, first, second):
    return next(p.difference for p in comparison.pairs if p[:3] == (metric, first, second))


def test_a_better_method_is_marked_and_a_copy_is_not(toy):
    good, poor = toy.scores(0.1), toy.scores(9)
    found = compare({"good": good, "poor": poor, "copy": good}, "toy", split="canonical")
    result = vb.evaluate(good, "toy", split="canonical")
    assert found.signature == result.signature
    assert found.rows[0].metrics["kendall"].mean == pytest.approx(result.metrics["kendall"])
    assert [row.name for row in found.rows] == [
        "good",
        "poor",
        "copy",
        "random",
        "constant",
        "human",
        "other annotators' mean",
        *(f"{name}, shifted" for name in ("good", "poor", "copy")),
    ]
    assert found.beats("good", "kendall") == found.beats("copy", "kendall") == ["poor"]
    same, worse = pair(found, "kendall", "good", "copy"), pair(found, "kendall", "poor", "copy")
    assert (same.p, same.p_holm, same.ties, same.low, same.high) == (1, 1, 15, 0, 0)
    assert worse.losses == 15 and worse.high < 0 and worse.p_holm == pytest.approx(3 * worse.p)
    assert "split canonical, 5 folds, 15 distinct test videos" in found.sentence and "standard.v1" in found.sentence
    assert len(found.to_frame()) == 5 * 3 + 1 + 2 + 3 * 3 + 3 * 3  # the last are the methods' shifted rows


def test_repeating_folds_adds_no_evidence(toy):
    first, second = toy.scores(3, 1), toy.scores(3, 2)
    once = compare({"a": first, "b": second}, "toy").pairs[0].difference
    same_fold = vb.Split("thrice", "toy", (vb.Fold(test=toy.dataset.ids),) * 3)
    thrice = compare({"a": [first] * 3, "b": [second] * 3}, "toy", split=same_fold).pairs[0].difference
    assert vars(thrice) == pytest.approx(vars(once))


def test_seeds_are_one_method_and_runs_bring_their_split(toy):
    folders = [toy.run_folder(f"net/seed{seed}", seed=seed) for seed in range(3)]
    found = compare([toy.folder / "net"], "toy", baseline="random")
    each = [vb.evaluate(folder, "toy", split="canonical").metrics["f1"] for folder in folders]
    assert (found.rows[0].name, found.rows[0].runs, found.result.split) == ("net", 3, "canonical")
    estimate = found.rows[0].metrics["f1"]
    assert (estimate.mean, estimate.seed_spread) == pytest.approx((np.mean(each), stdev(each)))
    assert found.beats("net", "kendall") == ["random"]
    with pytest.raises(vb.InputError, match="trained with the split canonical"):
        compare([toy.folder / "net"], "toy", baseline="random", split="canonical-seed1")


def test_an_epoch_chosen_on_test_is_pointed_out(toy):
    assert (
        "Epoch: best on test" in compare([toy.run_folder("peeked", epoch="test")], "toy", baseline="random").to_latex()
    )


def test_a_binary_summary_is_tested_in_f_alone(toy):
    summary = {v.id: summarize(hold(v.gtscore, v.picks, v.n_frames), v.shots) for v in toy.dataset}
    found = compare({"binary": summary, "a": toy.scores(1), "b": toy.scores(2)}, "toy")
    assert list(found.rows[0].metrics) == ["f1"]
    assert [p.metric for p in found.pairs] == ["f1"] * 3 + ["kendall", "spearman"]


def test_what_is_not_comparable_is_refused(toy):
    scores = toy.scores(1)
    result = vb.evaluate(scores, "toy")
    for other in (dict(list(scores.items())[1:]), vb.evaluate(scores, "toy", protocol="sspvs")):
        with pytest.raises(vb.InputError, match="not scored on the same videos"):
            compare({"a": result, "b": other}, "toy")
    with pytest.raises(vb.InputError, match="scored on toy, not demo"):
        compare({"a": result, "b": result}, "demo")


def test_too_few_videos_are_said_to_decide_nothing(toy):
    good, poor = (dict(list(toy.scores(noise).items())[:5]) for noise in (0, 9))
    assert "no difference can reach significance" in compare({"a": good, "b": poor}, "toy").notes[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--name", "one"], "a different --name"),
        (["--name", "a\x1b[2J", "--name", "b"], "printable"),
        (["--baseline", "randm"], "Did you mean 'random'"),
        (["--format", "pdf"], "--format"),
        (["--alpha", "5"], "alpha"),
        (["--epoch", "best-on-test"], "--epoch takes"),
        (["--epoch", "3"], "Leave out --epoch"),
        (["-o", "table.xlsx"], ".tex"),
    ],
)
def test_bad_options(toy, cli, arguments, message):
    assert message in cli("compare", toy.file("a"), toy.file("b"), "-d", "toy", *arguments, code=2).err


def test_a_table_never_overwrites_predictions(toy, cli):
    path = toy.file("a")
    assert "part of the input" in cli("compare", path, toy.file("b"), "-d", "toy", "-o", path, code=2).err


def test_names_come_from_what_differs_in_the_paths():
    assert path_names(["x/sum-ind/TVSum", "x/mcsf/TVSum"]) == ["sum-ind", "mcsf"]
    assert path_names(["a/predictions.json", "b/c.h5"]) == ["a", "c"]
    assert path_names(["a/x", "a/y", "b/x"]) == ["a/x", "a/y", "b/x"]
    assert path_names(["/x/a/x", "/x/a/y", "/x/b/x"]) == ["a/x", "a/y", "b/x"]
    assert path_names(["a.json", "a.json"]) == ["a", "a (2)"]
    assert path_names(["a.json", "a.npz"]) == ["a.json", "a.npz"]


def test_names_stay_text_in_every_format(toy, cli, odd_names):
    arguments = [part for i, name in enumerate(odd_names) for part in (toy.file(i, seed=i), f"--name={name}")]
    arguments = ["compare", *arguments, "-d", "toy", "--metrics", "f1", "--resamples", "999"]
    terminal = cli(*arguments).out
    assert all(name in terminal for name in odd_names)
    assert [row["name"] for row in json.loads(cli(*arguments, "--json").out)["rows"]][:6] == odd_names

    cells = [row["method"] for row in csv.DictReader(io.StringIO(cli(*arguments, "--format", "csv").out))]
    assert cells[:6] == [f"'{name}" if name.startswith("=") else name for name in odd_names]

    tokens = MarkdownIt("commonmark").enable("table").parse(cli(*arguments, "--format", "markdown").out)
    plain = [t.children[0].content for t in tokens if t.children and [c.type for c in t.children] == ["text"]]
    assert set(odd_names) <= set(plain)

    cli(*arguments, "-o", toy.folder / "table.tex")
    latex = (toy.folder / "table.tex").read_text()
    assert r"\textbackslash{}input\{secret\} \$\textbackslash{}frac\{1\$ 100\% \& a\_b" in latex
    assert r"\input" not in latex and "<" not in latex and r"\toprule" in latex
    assert latex_text("\N{GREEK SMALL LETTER BETA}-\N{GREEK SMALL LETTER OMEGA}") == r"$\beta$-$\omega$"


def test_published_outputs_give_their_authors_figures(real, data):
    folder = data / "predictions"
    reported = json.loads((folder / "expected.json").read_text())
    found = compare([folder / "sum-ind" / "SumMe", folder / "mcsf" / "SumMe"], "summe", split="pgl-sum")
    for row, file in zip(found.rows, ("result.h5", "summe_19.json"), strict=False):
        folds = [reported[f"{row.name}/SumMe/split{fold}/{file}"]["reported_f1"] for fold in range(5)]
        assert row.metrics["f1"].mean == pytest.approx(np.mean(folds), abs=1e-6)
    first = found.pairs[0].difference
    assert first.wins + first.ties + first.losses == 18


@pytest.mark.parametrize("chosen", ["epoch", "settings_choice"])
def test_a_choice_on_test_never_beats_a_fair_one(toy, chosen):
    peeked = toy.file("peeked", 0, provenance=vb.Provenance(**{chosen: "test"}))
    found = compare({"peeked": peeked, "fair": toy.scores(1), "poor": toy.scores(99)}, "toy", metrics="kendall")
    assert (found.beats("peeked", "kendall"), found.beats("fair", "kendall")) == ([], ["poor"])
    assert "| fair | **" in found.to_markdown()


def test_a_comparison_of_own_segments_says_what_ran():
    demo = vb.load("demo")
    spans = {"spans": {video.id: vb.Spans([(1, 9)], "frame") for video in demo}}
    sentence = compare(spans, demo, baseline="random").sentence
    assert "across the comparisons with shifted, at" in sentence and "with random" not in sentence
    assert "own-segments" in compare(spans | {"truth": {v.id: v.gtscore for v in demo}}, demo).to_markdown()
