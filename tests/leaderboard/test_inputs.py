"""A path, a saved result and an entry are each a method, under its own split and time base."""

import json
from dataclasses import replace

import numpy as np
import pytest

import vsumbench as vb
from vsumbench.scoring.result import join_seeds


def test_a_run_its_saved_result_its_entry_and_its_download_score_alike(toy, cli):
    for seed in range(2):
        toy.run_folder(f"run/seed{seed}", seed=seed)
    expected = vb.evaluate(toy.folder / "run", "toy")
    expected.save(toy.folder / "saved.json")
    entry = vb.submit(toy.folder / "run", "toy", toy.boards).entry
    forms = [[toy.folder / "saved.json"], ["toy:net", "--boards", toy.boards], [f"{toy.boards / 'toy'}:net"]]
    forms += [[toy.entries / f"{entry.id}.json"], [toy.entries / entry.predictions_file, "--split", "canonical"]]
    for form in forms:
        found = json.loads(cli("score", *form, "-d", "toy", "--json").out)
        assert (found["signature"], found["metrics"], len(found["runs"])) == (expected.signature, expected.metrics, 2)
    assert vb.evaluate(toy.entries / entry.predictions_file, "toy").metrics == expected.metrics
    assert vb.evaluate("toy:net", "toy", boards_folder=toy.boards).held_out == "checked"
    assert "whole board" in cli("score", toy.boards / "toy", "-d", "toy", code=2).err
    assert "already scored" in cli("score", toy.folder / "saved.json", "-d", "toy", "--fold", 1, code=2).err


def test_an_entry_is_scored_again_under_another_protocol_and_goes_on_another_board(toy):
    path = toy.file("logits", 3)
    toy.submit(path=path, rescale="sigmoid")
    expected = vb.evaluate(path, "toy", split="canonical", protocol="csta", rescale="sigmoid")
    for source in ("toy:mine", "toy"):
        [row, *_] = vb.table(source, protocol="csta", metrics="kendall", boards_folder=toy.boards).to_dict()["values"]
        assert (row["method"], row["signature"], row["mean"]) == (
            "mine",
            expected.signature,
            expected.metrics["kendall"],
        )
    vb.new_board("other", "toy", toy.boards, split="canonical", protocol="csta")
    assert vb.submit("toy:mine", "other", toy.boards).entry.result.metrics["f1"] == pytest.approx(
        expected.metrics["f1"]
    )


def test_each_method_declares_its_own_time_base_and_split(toy, cli):
    random, paths = np.random.RandomState(0), {size: toy.folder / f"every {size}.npz" for size in (30, 60)}
    for size, path in paths.items():
        np.savez(path, **{video.id: random.rand(-(-video.n_frames // size)) for video in toy.dataset})
    typed = [f"{path} --frames-per-row {size} --split canonical" for size, path in paths.items()]
    bases = {path: vb.TimeBase("frame", size) for size, path in paths.items()}
    expected = [vb.evaluate(p, "toy", split="canonical", time_base=base).metrics["f1"] for p, base in bases.items()]
    rows = json.loads(cli("compare", *typed, "-d", "toy", "--json").out)["rows"]
    assert [(row["name"], row["metrics"]["f1"]["mean"]) for row in rows[:2]] == [
        ("every 30", expected[0]),
        ("every 60", expected[1]),
    ]
    rows = json.loads(cli("table", f"A={typed[0]}", typed[1], "-d", "toy", "--json").out)["values"]
    assert [row["mean"] for row in rows[:2]] == expected and rows[0]["method"] == "A"
    assert "In the options of" in cli("compare", f"{paths[30]} --frames 3", typed[1], "-d", "toy", code=2).err


def test_a_pooled_model_is_compared_with_a_model_for_each_category(toy):
    ids = toy.dataset.ids
    pooled = vb.Split("pooled", "toy", (vb.Fold(ids[6:], (), ids[:6]),))
    apart = vb.Split("apart", "toy", tuple(vb.Fold(ids[6 + i :: 3], (), ids[i:6:3]) for i in range(3)))
    runs = {"pooled": toy.run_folder("p", pooled), "apart": toy.run_folder("a", apart, seed=1)}
    found = vb.compare(runs, "toy", metrics="kendall")
    means = [vb.evaluate(run, "toy").metrics["kendall"] for run in runs.values()]
    assert [row.metrics["kendall"].mean for row in found.rows[:2]] == means
    assert found.pairs[0].difference.mean == pytest.approx(means[0] - means[1])
    assert "pooled in 1 fold; apart in 3 folds" in found.sentence and found.render().count("Signature: ") == 2


@pytest.mark.parametrize("keyword", ["any_training", "leak_advice"])
def test_no_keyword_switches_a_refusal_off(toy, keyword):
    path, option = toy.file("a"), {keyword: True}
    for call in (
        lambda: vb.evaluate(path, "toy", **option),
        lambda: vb.score(path, "toy", **option),
        lambda: vb.compare([path], "toy", **option),
        lambda: vb.table([path], **option),
        lambda: vb.submit(path, "toy", toy.boards, **option),
        lambda: vb.classify([path], "toy", **option),
        lambda: vb.Declared(path, **option),
    ):
        with pytest.raises(vb.InputError, match=f"Unknown option .*{keyword}"):
            call()


def test_checked_is_never_taken_on_a_files_word(toy, cli):
    claimed = toy.file("claimed", provenance=vb.Provenance(held_out="checked"))
    assert vb.evaluate(claimed, "toy").held_out == toy.submit(path=claimed).result.held_out == "unchecked"

    saved, result = toy.folder / "saved.json", vb.evaluate(toy.run_folder("run"), "toy")
    tested = f"toy/{result.videos[0].video}"
    leaky = (replace(result.training[0], others=(tested,)), *result.training[1:])
    for training, expected in {result.training: "checked", (): "unchecked", leaky: "unchecked"}.items():
        replace(result, training=training).save(saved)
        assert vb.load_result(saved).held_out == expected
    assert len(json.dumps(result.to_dict()["training"])) < 300

    entry = vb.submit(toy.folder / "run", "toy", toy.boards).entry
    cli("leaderboard", "check", "--boards", toy.boards)
    toy.edit(toy.entries / f"{entry.id}.json", lambda content: content["result"].pop("training"))
    assert "checked" not in cli("leaderboard", "show", "toy", "net", "--boards", toy.boards).out.split()
    assert "held_out is checked" in cli("leaderboard", "check", "--boards", toy.boards, code=1).out


def test_stored_results_that_are_joined_as_seeds_get_an_interval_of_their_own(toy):
    seeds = [toy.submit(name, noise).result for name, noise in (("good", 0.1), ("poor", 9))]
    found = join_seeds([replace(each, provenance=seeds[0].provenance) for each in seeds], "").estimate("kendall")
    assert found.low < found.mean < found.high < seeds[0].estimate("kendall").low
