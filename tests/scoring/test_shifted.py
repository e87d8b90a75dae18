"""The reference row of a method's own output at circular shifts, and the verdicts that rest on it."""

import gc
import json
import pickle
import weakref

import numpy as np
import pytest

import vsumbench as vb
from support import oracle
from support.made_up import random_scores
from vsumbench.scoring.inputs import open_input
from vsumbench.scoring.placing import checked_output, prepare
from vsumbench.scoring.shifts import shifted_outputs

DEMO = vb.load("demo")
VIDEO = DEMO["video_1"]


def best_spans(dataset, frames=31):
    """Around each video's best step, and cutting through its shots."""
    best = {video.id: min(video.picks[video.gtscore.argmax()] + 1, video.n_frames - frames) for video in dataset}
    return {id: vb.Spans([(first, first + frames)], "frame") for id, first in best.items()}


def by_oracle(frames, form):
    mask = frames > 0 if form == "spans" else oracle.summary(frames, VIDEO.shots)
    each = oracle.f_scores(mask, VIDEO.user_summary)[:, 2]
    found = {"f1_mean": each.mean(), "f1_max": each.max()}
    if form != "steps":  # SciPy would take seconds for a shift by every frame
        return found
    rated = VIDEO.user_scores if VIDEO.user_scores is not None else [oracle.frames_of(VIDEO.gtscore, VIDEO)]
    return found | dict(zip(("kendall", "spearman"), oracle.correlations(frames, rated), strict=True))


@pytest.mark.parametrize("form", ["steps", "spans", "scored spans"])
def test_the_row_is_the_mean_over_every_shift(monkeypatch, form):
    """With as many parts as there are shifts, each shift is drawn once."""
    if form == "steps":
        answer = np.random.RandomState(0).rand(VIDEO.n_steps)
        every = [oracle.frames_of(np.roll(answer, by), VIDEO) for by in range(VIDEO.n_steps)]
    else:
        frames, firsts = np.zeros(VIDEO.n_frames), [*range(7, 40, 3), *range(100, 131, 3)]
        spans = [(first, first + 3, np.sqrt(first)) for first in firsts]  # no two shots tie
        for first, end, score in spans:
            frames[first:end] = score
        answer = vb.Spans([span[:2] for span in spans] if form == "spans" else spans, "frame")
        every = [np.roll(frames, by) for by in range(VIDEO.n_frames)]
    monkeypatch.setattr("vsumbench.scoring.shifts.FEWEST_SHIFTS", len(every))
    found, rows = vb.evaluate({VIDEO.id: answer}, DEMO).shifted.metrics, [by_oracle(f, form) for f in every]
    expected = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_rows_of_another_rate_move_whole():
    scores = np.arange(VIDEO.n_frames // 20, dtype=float)
    given = vb.Predictions({None: {VIDEO.id: scores}}, time_base=vb.TimeBase("frame", 20))
    prepared = prepare(VIDEO, DEMO.info, vb.get_protocol(None))
    output = checked_output(given, None, prepared, None, True)
    [moved] = shifted_outputs(output, prepared, np.array([3.5 / len(scores)]))
    assert (moved.scores.tolist(), moved.starts.tolist()) == (np.roll(scores, 3).tolist(), output.starts.tolist())


@pytest.mark.parametrize("method", ["csta", "vasnet", "vslstm"])
def test_trained_models_beat_the_mean_of_plain_random_shifts(real, method):
    """The F of one plain draw has a spread of about 0.013, and the row is a mean of ten."""
    first, random = open_input(f"tvsum-canonical:{method}").predictions().runs[0].given, np.random.RandomState(0)
    scores = {id: rows for fold in first.folds.values() for id, rows in fold.items()}
    draws = [{id: np.roll(rows, random.randint(len(rows))) for id, rows in scores.items()} for _ in range(50)]
    f1 = np.mean([vb.evaluate(draw, "tvsum", metrics="f1", time_base=first.time_base).metrics["f1"] for draw in draws])
    result = vb.evaluate(first, "tvsum", split="canonical", metrics="f1,kendall")
    assert result.shifted.metrics == pytest.approx({"f1": f1, "kendall": 0}, abs=0.012)
    assert vb.compare({method: result}, "tvsum", baseline="shifted").beats(method, "f1") == ["shifted"]


def test_every_interface_gives_one_row(toy_board, cli, tmp_path):
    summe, seeds = vb.load("summe"), [tmp_path / "mine" / f"seed{seed}" / "p.json" for seed in (0, 1)]
    for seed, path in enumerate(seeds):
        vb.write_predictions(random_scores(summe, seed), path)
    result = vb.evaluate(tmp_path / "mine", summe)
    result.save(tmp_path / "saved.json")
    entry = toy_board(tmp_path / "mine", "mine").entry
    document = json.loads(cli("score", tmp_path / "mine", "-d", "summe", "--json").out)
    compared = vb.compare({"mine": tmp_path / "saved.json"}, summe, baseline="shifted")
    tabled = vb.table({"mine": result}, metrics="f1", baseline="shifted").to_dict()["values"]
    [board] = json.loads(cli("leaderboard", "show", "lab", "--boards", tmp_path / "boards", "--json").out)["boards"]
    found = [
        vb.references(result, summe).rows["shifted"].metrics["f1"],
        vb.evaluate([vb.evaluate(path, summe) for path in seeds], summe).shifted.metrics["f1"],
        vb.score(tmp_path / "saved.json", summe).references.rows["shifted"].metrics["f1"],
        pickle.loads(pickle.dumps(vb.evaluate(tmp_path / "mine", summe))).shifted.metrics["f1"],
        document["references"]["shifted"]["f1"],
        document["shifted"]["metrics"]["f1"],
        next(row.metrics["f1"].mean for row in compared.rows if row.name == "mine, shifted"),
        next(value["mean"] for value in tabled if value["method"] == "mine, shifted"),
        entry.result.shifted.metrics["f1"],
        board["verified"][0]["shifted"]["f1"],
    ]
    assert found == pytest.approx([result.shifted.metrics["f1"]] * len(found), abs=1e-11)
    cli("score", tmp_path / "mine", "-d", "summe", "--report", tmp_path / "page.html")
    assert f"{found[0]:.4f}" in (tmp_path / "page.html").read_text()


def test_the_row_is_of_the_scores_as_they_were_when_scored():
    scores = random_scores(DEMO, 0)
    result, expected = vb.evaluate(scores, DEMO), vb.evaluate(scores, DEMO).shifted.metrics
    for each in scores.values():
        each[:] = 0
    assert result.shifted.metrics == expected


def test_a_result_does_not_keep_its_dataset_or_what_was_prepared(stand_in):
    summe = vb.load("summe")
    scores = random_scores(summe, 0)
    result, expected = vb.evaluate(scores, summe), vb.evaluate(scores, summe).shifted.metrics
    prepared = weakref.ref(prepare(summe["video_1"], summe.info, result.protocol))
    del summe
    gc.collect()
    assert prepared() is None and result.shifted.metrics == expected


def test_own_segments_are_judged_against_their_shifts_and_ranked_apart(real):
    tvsum = vb.load("tvsum")
    methods = {"spans": best_spans(tvsum, 300), "a": random_scores(tvsum, 0), "b": random_scores(tvsum, 1)}
    results = {name: vb.evaluate(given, tvsum, metrics="f1") for name, given in methods.items()}
    for baseline in (None, "random", "a"):
        found = vb.compare(results, tvsum, baseline=baseline, resamples=999)
        assert [(p.first, p.second) for p in found.pairs if "spans" in p[1:3]] == [("spans", "shifted")]
        assert found.beats("spans", "f1") == ["shifted"] and "spans" not in found.beats("b", "f1")
    assert "the summaries of spans as given, otherwise knapsack" in found.sentence
    assert "knapsack" not in vb.compare({"spans": results["spans"]}, tvsum, baseline="random").sentence
    card = vb.score(results["spans"], tvsum)
    assert card.to_dict()["over_random"] is None and "their chance level is their shifted row" in card.to_markdown()
    values = {value["method"]: value for value in vb.table(results, baseline="random").to_dict()["values"]}
    assert (values["spans"]["section"], values["spans"]["marks"]) == ("own segments", "*")
    assert "spans, shifted" in values and "a, shifted" not in values


def clips_of(video, seconds, merit):
    """The 0s and 1s of the best clips that fit in 15% of the video."""
    length = round(seconds * video.fps)
    clips = np.arange(video.n_frames // length * length).reshape(-1, length)
    mask = np.zeros(video.n_frames, int)
    mask[clips[np.argsort(merit(clips))[::-1][: int(0.15 * video.n_frames) // length]]] = 1
    return mask


def test_spans_from_the_ground_truth_beat_their_chance_level_and_say_how_they_became_a_summary(real):
    tvsum, random = vb.load("tvsum"), np.random.RandomState(0)
    truth = {v.id: clips_of(v, 10, lambda clips, v=v: v.user_scores.mean(axis=0)[clips].mean(axis=1)) for v in tvsum}
    blind = {v.id: clips_of(v, 10, lambda clips: random.rand(len(clips))) for v in tvsum}
    found = vb.compare({"truth": truth, "blind": blind}, tvsum, baseline="random", resamples=999)
    assert (found.beats("truth", "f1"), found.beats("blind", "f1")) == (["shifted"], [])
    assert all(0.13 < result.metrics["f1"] < 0.15 for result in found.shifted.values())
    assert {pair.second for pair in found.pairs} == {"shifted"} and "knapsack" not in found.to_markdown()
    for answers, options, way in [
        (truth, {}, "the method's own 0s and 1s"),
        ({v.id: truth[v.id][v.picks] for v in tvsum}, {}, "made from the scores by the protocol's knapsack"),
        ({id: mask + 1 for id, mask in truth.items()}, {}, "made from the scores by the protocol's knapsack"),
        (truth, {"as_scores": True}, "by the protocol's knapsack"),
    ]:
        result = vb.evaluate(answers, tvsum, metrics="f1", **options)
        assert way in result.to_markdown() and result.own_segments == ("own" in way)


@pytest.mark.parametrize("form", ["frames", "steps", "trimmed"])
def test_chosen_shots_are_not_tested_against_shifts_which_they_would_beat_by_chance(form):
    masks = {}
    for video in DEMO:
        frames = oracle.frames_of(np.random.RandomState(0).rand(video.n_steps), video)
        mask = oracle.summary(frames, video.shots, budget=0.3 if form == "trimmed" else 0.15)
        masks[video.id] = mask[video.picks] if form == "steps" else mask
    result = vb.evaluate(masks, DEMO, kind="summary", over_budget="trim")
    assert "own-segments" not in result.signature and result.shifted
    with pytest.raises(vb.InputError, match="their chance level is the random row"):
        vb.compare({"shots": result}, DEMO, baseline="shifted")


@pytest.fixture
def toy_board(stand_in, tmp_path):
    vb.new_board("lab", "summe", tmp_path / "boards", metrics=["f1"])

    def submit(given, method, epoch_choice="none"):
        return vb.submit(given, "lab", tmp_path / "boards", method=method, features="none", epoch_choice=epoch_choice)

    return submit


def test_a_board_ranks_each_kind_apart(toy_board, cli, tmp_path):
    summe, boards = vb.load("summe"), ("--boards", tmp_path / "boards")
    spans = toy_board(best_spans(summe), "spans")
    assert "ranked apart" in str(spans)
    toy_board(random_scores(summe, 0), "scores")
    toy_board(random_scores(summe, 1), "lucky", "test")
    [board] = json.loads(cli("leaderboard", "show", "lab", *boards, "--json").out)["boards"]
    assert [row["method"] for row in board["verified"]] == ["scores"]
    apart = {row["method"]: row for row in board["ranked_apart"]}
    assert (apart["spans"]["rank"], apart["lucky"]["rank"]) == (1, 1)
    assert apart["spans"]["tests"]["shifted"] == "beats" and not {"random", "constant"} & set(apart["spans"]["tests"])
    assert cli("leaderboard", "show", "lab", *boards).out.count("Ranked apart: ") == 2
    cli("leaderboard", "site", *boards, "-o", tmp_path / "site")
    for page in ("index", spans.entry.id):
        text = (tmp_path / "site" / "boards" / "lab" / f"{page}.html").read_text()
        assert "not made of the dataset" in text and f"{spans.entry.result.shifted.metrics['f1']:.3f}" in text


def test_a_board_that_ranks_by_tau_judges_summaries_in_f(stand_in, cli, tmp_path):
    vb.new_board("lab", "summe", tmp_path, metrics=["kendall", "f1"])
    vb.submit(best_spans(vb.load("summe")), "lab", tmp_path, method="spans", features="none", epoch_choice="none")
    shown, apart = cli("leaderboard", "show", "lab", "--boards", tmp_path, "--rank-by", "kendall").out.split("Ranked a")
    assert "Tests in tau" in shown and "Tests in F" in apart and "beats shifted" in apart


def test_an_earlier_entry_stays_valid_and_gains_the_row_when_submitted_again(toy_board, cli, tmp_path):
    made, boards = toy_board(random_scores(vb.load("summe"), 0), "mine"), tmp_path / "boards"
    path = made.board.entry_path(made.entry.id)
    whole = path.read_text()
    document = json.loads(whole)
    del document["result"]["shifted"]
    path.write_text(json.dumps(document))
    cli("leaderboard", "check", "--boards", boards)
    with pytest.raises(vb.InputError, match="no shifted row"):
        vb.compare(["lab:mine"], "summe", baseline="shifted", boards_folder=boards)
    assert vb.submit("lab:mine", "lab", boards).action == "Unchanged" and path.read_text() == whole
