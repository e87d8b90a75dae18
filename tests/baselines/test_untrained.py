"""A model with only `predict` is run, tuned and submitted, is asked nothing twice, and meets no label."""

import gc
import json
import types
from collections import Counter

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5
from support.releases import write_sample
from support.tiny_baselines import one_fold, stored, tiny_dataset
from vsumbench.baselines.examples import example_of_file
from vsumbench.baselines.runs.answers import ask
from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.options import Resources
from vsumbench.core.text import Cue, Text
from vsumbench.store.backings import InMemory
from vsumbench.store.timed_text import save_timed_text
from vsumbench.store.writer import save_features

ASKED = Counter()
TWICE = vb.Split("twice", "tiny", one_fold(test="45").folds + one_fold(train="012", test="34").folds)


@pytest.fixture(autouse=True)
def nothing_asked_yet():
    ASKED.clear()


class Ramp(vb.Model):
    class Settings(vb.Settings):
        rising: bool = True

    def predict(self, example):
        ASKED[example.id, self.settings.rising] += 1
        return np.linspace(0, 1, example.n_steps)[:: 1 if self.settings.rising else -1]


def model_of(predict, **members):
    return type("Mine", (vb.Model,), {"predict": lambda self, example: predict(example), **members})


def test_it_needs_no_features_and_is_checked(tmp_path):
    tiny = tiny_dataset()
    bare = InMemory(tiny.info, list(tiny), {})
    done = vb.run(Ramp, bare, tmp_path, split=TWICE, seed=[0, 1])
    ramps = [{id: np.linspace(0, 1, tiny[id].n_steps) for id in ids} for ids in (("v4", "v5"), ("v3", "v4"))]
    assert done.metrics == pytest.approx(vb.evaluate(ramps, tiny, split=TWICE).metrics)
    result = vb.evaluate(tmp_path, bare)
    assert (result.held_out, result.provenance.features, result.provenance.epoch) == ("checked", "none", "none")
    assert vb.read_predictions(tmp_path / "seed1").provenance.seen == {0: {}, 1: {}}
    vb.run(Ramp, bare, tmp_path, split=TWICE, seed=2)
    assert ASKED == {("v3", True): 1, ("v4", True): 1, ("v5", True): 1}


def test_a_model_that_reads_the_seed_is_asked_at_each(tmp_path):
    def noise(example):
        ASKED[example.id] += 1
        return np.random.default_rng(example.seed).random(example.n_steps)

    for _ in range(2):
        done = vb.run(model_of(noise), tiny_dataset(), tmp_path, split=TWICE, seed=[0, 1], resume=True)
    assert done.results[0].metrics != done.results[1].metrics and set(ASKED.values()) == {2}


class Together(vb.Model):
    """Sees every example first, answers backwards, and is stopped once."""

    tokens = 0

    def predict_all(self, examples):
        ASKED[tuple(example.id for example in examples)] += 1
        for example in reversed(examples):
            self.tokens += 10
            if example.id == "v5" and len(ASKED) == 1:
                raise KeyboardInterrupt
            yield example, np.arange(example.n_frames)

    def usage(self):
        return {"tokens": self.tokens}


def test_an_interruption_repeats_nothing_and_what_was_spent_is_recorded(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        vb.run(Together, tiny_dataset(), tmp_path, split=TWICE)
    with (tmp_path / "answers.jsonl").open("a") as file:
        file.write('\n{"video": "tiny/v5", "quest')  # as a kill leaves it
    for _ in range(2):
        vb.run(Together, tiny_dataset(), tmp_path, split=TWICE)
    assert ASKED == {("v4", "v5", "v3"): 1, ("v4", "v5"): 1}
    assert json.loads((tmp_path / "run.json").read_text())["usage"] == {"tokens": 40}
    vb.run(Together, tiny_dataset(), tmp_path, split=TWICE, replace=True)
    assert ASKED["v4", "v5", "v3"] == 2


def test_an_interrupted_predict_repeats_nothing_and_leaves_nothing_behind(home):
    with pytest.raises(KeyboardInterrupt):
        vb.predict(Together, tiny_dataset(), videos=["v5", "v0"])
    assert list(vb.predict(Together, tiny_dataset(), videos=["v5", "v0"]).folds[None]) == ["v5", "v0"]
    assert ASKED == {("v5", "v0"): 1, ("v5",): 1} and not list(home.rglob("*.jsonl"))


def test_text_is_fetched_when_read_and_a_changed_caption_is_asked_about_again(tmp_path):
    def wordy(example):
        ASKED[example.id] += 1
        return [sum(len(cue.text) for cue in example.captions if cue.start <= t < cue.end) for t in example.step_times]

    def run():
        return vb.run(model_of(wordy), "tiny", tmp_path, split=one_fold(), resume=True)

    dataset = stored(tiny_dataset())
    with pytest.raises(vb.MissingDataError, match="add_timed_text"):
        run()
    ASKED.clear()
    save_timed_text(dataset, "captions", {"v4": [Cue(0, 1, "cat")], "v5": [Cue(1, 2, "a dog")]}, origin="test")
    assert run().result.provenance.features == "caption-text"
    save_timed_text(vb.load("tiny"), "captions", {"v5": [Cue(0.5, 1, "ox")]}, origin="test", replace=True)
    run()
    assert ASKED == {"v4": 1, "v5": 2} and vb.read_predictions(tmp_path).folds[0]["v5"][:3] == [0, 2, 0]


def test_scores_may_be_for_rows_steps_frames_or_shots(tmp_path):
    dataset = vb.get_data("mine", community_h5(tmp_path / "pool.h5"), fps=30)
    rows = ((video.id, np.arange(1.0, 1 - (-video.n_frames // 40))[:, None]) for video in dataset)
    save_features(dataset, "coarse", rows, origin="test", time_base=vb.TimeBase("frame", 40))
    dataset = vb.load("mine")
    kinds = {
        vb.TimeBase("frame", 40): model_of(lambda example: example.features[:, 0]),
        vb.TimeBase("step"): model_of(lambda example: example.step_times),
        vb.TimeBase("frame"): model_of(lambda example: np.arange(example.n_frames)),
        vb.TimeBase("shot"): model_of(lambda example: example.shot_times[:, 0]),
        vb.TimeBase("spread"): model_of(lambda example: [1, 3, 2], time_base=vb.TimeBase("spread")),
    }
    for number, (base, model) in enumerate(kinds.items()):
        done = vb.run(model, dataset, tmp_path / str(number), features="coarse")
        assert vb.read_predictions(tmp_path / str(number)).time_base == base
        assert done.result.provenance.features == ("coarse" if base.size == 40 else "none")
    for answer, message in (([1, 3, 2], "gave 3 scores.*time_base ="), (None, "gave None"), ([np.nan], "finite")):
        with pytest.raises(vb.InputError, match=message):
            vb.run(model_of(lambda _, answer=answer: answer), dataset, tmp_path / "wrong", replace=True)


@pytest.mark.parametrize("learns", [False, True])
def test_an_example_leads_to_no_label(learns, tmp_path):
    def look_everywhere(example):
        scores = np.ones(len(example.features)) + 0 * len(example.shots) * example.duration
        found, waiting = {}, [example]
        while waiting:
            value = waiting.pop()
            if id(value) not in found and not isinstance(value, type | types.ModuleType):
                found[id(value)] = value
                is_function = isinstance(value, types.FunctionType)
                waiting += [value.__closure__, value.__defaults__] if is_function else gc.get_referents(value)
        assert example.labels is None and any(value is example.shots for value in found.values())
        assert not any(isinstance(value, vb.Dataset | vb.Video) for value in found.values())
        return scores

    model = model_of(look_everywhere, **({"fit": lambda self, job: None} if learns else {}))
    vb.run(model, stored(tiny_dataset()), tmp_path, split=one_fold())


def test_tuning_asks_each_candidate_once_and_chooses_on_validation_videos(tmp_path):
    tiny = tiny_dataset()
    split = vb.Split("two", "tiny", one_fold("tiny", "012", "3", "45").folds + one_fold("tiny", "012", "4", "35").folds)
    tuned = vb.tune(Ramp, tiny, tmp_path, {"rising": [True, False]}, split=split)
    taus = [vb.evaluate({id: np.arange(tiny[id].n_steps)}, tiny).metrics["kendall"] for id in ("v3", "v4")]
    assert tuned.validation == [pytest.approx([tau, -tau]) for tau in taus]
    assert tuned.search.chosen == [{"rising": tau > 0} for tau in taus] and set(ASKED.values()) == {1}
    record = vb.read_predictions(tmp_path).provenance
    assert (set(record.seen[0]), set(record.seen[1])) == ({"tiny/v3"}, {"tiny/v4"})
    assert (tuned.result.held_out, record.settings_choice) == ("checked", "validation")


SOURCE = """
import pathlib, numpy as np, vsumbench as vb

class Prompted(vb.Model):
    class Settings(vb.Settings):
        prompt: str = ""
        power: int = 1

    @classmethod
    def identity(cls, settings):
        return {"prompt": pathlib.Path(settings.prompt).read_text()}

    def predict(self, example):
        return np.linspace(0, 1, example.n_steps) ** self.settings.power
"""


def test_from_a_file_through_run_predict_ablate_and_submit(cli, tmp_path):
    vb.get_data("mine", community_h5(tmp_path / "pool.h5"))
    vb.new_board("ours", "mine", tmp_path / "boards", split="canonical")
    (tmp_path / "model.py").write_text(SOURCE)
    (prompt := tmp_path / "prompt.txt").write_text("Rate each step.\n")
    model = (f"{tmp_path / 'model.py'}:Prompted", "-d", "mine", "--set", f"prompt={prompt}")
    assert "Added" in cli("run", *model, "-o", tmp_path / "run", "--submit", "--boards", tmp_path / "boards").err
    cli("leaderboard", "check", "--boards", tmp_path / "boards")

    cli("predict", *model, "-o", tmp_path / "direct.json")
    cli("predict", tmp_path / "run", "-d", "mine", "--model", model[0], "-o", tmp_path / "again.json")
    direct, again = (vb.evaluate(tmp_path / name, "mine") for name in ("direct.json", "again.json"))
    assert direct.held_out == again.held_out == "checked" and direct.metrics == again.metrics
    assert (
        vb.evaluate(tmp_path / "direct.json", "mine", split="canonical").metrics
        == vb.evaluate(tmp_path / "run", "mine").metrics
    )
    assert "needs no training" in cli("train", *model, "-o", tmp_path / "trained", code=2).err

    rows = json.loads(cli("ablate", *model, "--vary", "power=1,2,3", "-o", tmp_path / "rows", "--json").out)["rows"]
    assert [row["power"] for row in rows] == ["1", "2", "3"]
    assert sorted(path.name for path in (tmp_path / "rows").iterdir()) == ["full", "power=2", "power=3"]

    prompt.write_text("Rate each step well.\n")
    assert "prompt was" in cli("run", *model, "-o", tmp_path / "run", code=2).err


def test_how_settings_were_chosen_is_derived_or_declared_and_then_kept(tmp_path):
    def choice(folder, model="ridge", **options):
        vb.run(model, tiny_dataset(), tmp_path / folder, split=one_fold(), **options)
        return vb.read_predictions(tmp_path / folder).provenance.settings_choice

    changed = {"settings": {"penalty": 1}}
    assert (choice("preset"), choice("changed", **changed), choice("own", Ramp)) == ("fixed", None, None)
    assert choice("changed", settings_choice="test", **changed) == choice("changed", **changed) == "test"
    assert vb.load_checkpoint(tmp_path / "changed").provenance.settings_choice == "test"
    assert choice("own", Ramp, settings_choice="fixed") == "fixed"
    assert choice("seen", model_of(lambda e: e.step_times, designed_on=("tiny",)), settings_choice="fixed") == "test"


def test_a_model_with_fit_needs_no_other_method(tmp_path):
    class Mean(vb.Model):
        def fit(self, job):
            self.level = np.mean([example.labels.target.mean() for example in job.train])
            assert all(example.text.query and example.duration for example in job.train)

        def predict(self, example):
            return np.full(len(example.features), self.level)

    assert vb.run(Mean, tiny_dataset(), tmp_path, split=one_fold()).result.held_out == "checked"
    with pytest.raises(vb.InputError, match="give Mean the methods arrays and load_arrays"):
        vb.predict(tmp_path, tiny_dataset(), model=Mean)


def test_a_lone_file_is_an_example(tmp_path):
    import av

    with av.open(tmp_path / "grey.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 10, width=32, height=32)
        for number in range(20):
            picture = np.full((32, 32, 3), 12 * number, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    example = example_of_file(tmp_path / "grey.mp4", np.arange(0, 20, 5), Text(query="light"), {})
    brightness = model_of(lambda example: [picture.mean() for picture in example.frames()])
    [(_, reply)] = ask(configure_model(brightness, None, None), [example], Resources())
    assert reply.answer == pytest.approx([0, 60, 120, 180], abs=4) and reply.time_base == vb.TimeBase("step")
    assert example.duration == pytest.approx(2) and example.frames([1.95])[0].mean() == pytest.approx(228, abs=4)
    with pytest.raises(vb.MissingDataError, match="reads the captions"):
        _ = example.captions


def test_ctvsum_follows_its_equations():
    rows = np.random.default_rng(0).normal(size=(600, 4))
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    distances = ((unit[:, None] - unit[None]) ** 2).sum(axis=2)
    local, whole = np.sort(distances)[:, :60].mean(axis=1), np.log(np.exp(-2 * distances).mean(axis=1))
    expected = np.exp((local - local.min()) / np.ptp(local) * (whole - whole.min()) / np.ptp(whole) - 1)
    model = configure_model("ctvsum", None, {"smoothing": 0}).create(None, None)
    np.testing.assert_allclose(model.predict(vb.Example.of(rows)), expected, atol=1e-5)
    for odd in (rows[:1], np.zeros((7, 4))):
        assert np.ptp(model.predict(vb.Example.of(odd))) == 0


@pytest.mark.parametrize(("dataset", "features", "tau"), [("tvsum", "rgb", 0.085), ("summe", "captions", 0.10)])
def test_ctvsum_gets_the_tau_of_an_independent_implementation(real, dataset, features, tau):
    predictions = vb.predict("ctvsum", dataset, features=features)
    assert vb.evaluate(predictions, dataset, metrics=["kendall"]).metrics["kendall"] == pytest.approx(tau, abs=0.01)


def test_settings_chosen_on_test_labels_are_shown_and_rank_apart(cli, tmp_path):
    vb.get_data("mine", community_h5(tmp_path / "pool.h5"))
    vb.new_board("ours", "mine", boards := tmp_path / "boards", split="canonical")
    fair, peeked = (row.run.folders[0] for row in vb.ablate("ridge", "mine", tmp_path / "rows", {"penalty": [1]}))
    assert "Settings chosen: beforehand." in cli("score", fair, "-d", "mine").out
    names = [row["method"] for row in vb.table([fair, peeked]).tables()[0].sections[0]]
    assert names == ["ridge", "ridge (penalty=1.0)"]

    assert not vb.submit(fair, boards_folder=boards).entry.apart
    assert "ranks apart" in cli("leaderboard", "submit", peeked, "--boards", boards, "--settings-choice", "test").out
    [board] = json.loads(cli("leaderboard", "show", "ours", "--boards", boards, "--json").out)["boards"]
    assert [row["settings_choice"] for row in board["verified"] + board["ranked_apart"]] == ["fixed", "test"]
    assert "--settings-choice test" in board["ranked_apart"][0]["commands"][0]
    shown = cli("table", "ours", "--boards", boards).out
    assert "Chosen on test" in shown and "on test labels" in shown

    vb.run("ridge", "mine", peeked, settings={"penalty": 1}, settings_choice="test")
    assert vb.submit(peeked, boards_folder=boards, settings_choice="fixed").entry.apart
    assert "on test labels" in cli("compare", fair, peeked, "-d", "mine").out


class Early(vb.Model):
    def predict(self, example):
        return vb.Spans([(0, 0.1 * example.duration)])


def test_spans_and_indices_are_a_summary(tmp_path):
    demo = vb.load("demo")
    masks = {video.id: (np.arange(video.n_frames) + 0.5 < 0.1 * video.n_frames) * 1 for video in demo}
    expected = vb.evaluate(masks, demo, split="canonical").metrics["f1"]
    chosen = model_of(lambda example: vb.Spans.of_indices(masks[example.id].nonzero()[0], "frame"))
    for name, model in (("spans", Early), ("indices", chosen)):
        assert vb.run(model, demo, tmp_path / name).metrics["f1"] == pytest.approx(expected, abs=2e-3)
        assert vb.evaluate(tmp_path / name, demo).answers.summary == "given"
    through = vb.run(Early, demo, tmp_path / "spans", as_scores=True).result
    assert through.answers.summary == "knapsack" and vb.evaluate(tmp_path / "spans", demo).metrics == through.metrics


MOODY = """
import vsumbench as vb

class Moody(vb.Model):
    class Settings(vb.Settings):
        share: float = 0.5

    def predict(self, example):
        open(__file__ + ".asked", "a").close()
        if example.id == "video_2":
            return vb.Failed("no reply")
        return vb.Spans([(0, self.settings.share * example.duration)])
"""


def test_failed_and_long_answers_need_a_rule_which_asks_nothing_again_and_is_kept(cli, tmp_path):
    vb.get_data("mine", community_h5(tmp_path / "pool.h5"), fps=30)
    vb.new_board("ours", "mine", boards := tmp_path / "boards", split="canonical")
    (tmp_path / "model.py").write_text(MOODY)
    model, rules = (f"{tmp_path / 'model.py'}:Moody", "-d", "mine"), ("--failed", "flat", "--over-budget", "trim")
    assert "--failed flat" in cli("run", *model, "-o", tmp_path / "run", code=2).err
    (tmp_path / "model.py.asked").unlink()
    assert "--over-budget trim" in cli("run", *model, "-o", tmp_path / "run", *rules[:2], code=2).err
    cli("run", *model, "-o", tmp_path / "run", *rules, "--submit", "--boards", boards)
    assert not (tmp_path / "model.py.asked").exists()
    answers = vb.evaluate(tmp_path / "run", "mine").answers
    assert (len(answers.failed), len(answers.trimmed)) == (1, 5)
    cli("leaderboard", "check", "--boards", boards)
    assert "failed on 1 video" in cli("predict", *model, "-o", tmp_path / "all.json").out
    ablated = " ".join(cli("ablate", *model, "--vary", "share=0.05", "-o", tmp_path / "rows", *rules).out.split())
    assert "shifted F" in ablated and "1 of 6 answers failed" in ablated and "0.5: 5 of 6 answers were over" in ablated
    cli("tune", *model, "--try", "share=0.05,0.1", "-o", tmp_path / "tuned", *rules)
    assert vb.read_predictions(tmp_path / "tuned").provenance.search.metric == "f1"


@pytest.mark.parametrize("name", ["qfvs", "qvhighlights", "youtube-highlights", "mrhisum", "mosu", "videoxum"])
def test_every_benchmark_takes_such_a_model(name, tmp_path):
    vb.get_data(name, write_sample(name, tmp_path / "files"))
    for model in (Ramp,) if name == "youtube-highlights" else (Early, Ramp):  # whose frame rates are not published
        assert vb.run(model, name, tmp_path / model.__name__, over_budget="trim").result.held_out == "checked"
