"""All votes here are synthetic."""

import json
from itertools import product

import numpy as np
import pytest
from scipy import stats

import vsumbench as vb
from vsumbench.core.files import write_json
from vsumbench.watching.study.key import Key, key_path
from vsumbench.watching.study.statistics import CrossedMean


def new_key(folder, methods=("ours", "theirs"), videos=8):
    key = Key.of({method: {f"v{n}": [(0, 1)] for n in range(videos)} for method in methods}, "Which is better?")
    write_json(key_path(folder), key.model_dump())
    return key


def write_votes(path, key, rater, choose, *, most=None, saved="2027-01-01T10:00:00Z", synthetic=True):
    """`choose(video, methods)` gives a method or None."""
    answers = []
    for trial in [trial for each in key.for_raters()["sets"] for trial in each][:most]:
        names = {key.clips[name].method: name for name in trial["clips"]}
        answers.append({"clips": trial["clips"], "chosen": names.get(choose(trial["video"], names)), "watched": [1, 1]})
    header = {"format": "vsumbench-votes", "version": 1, "study": key.study, "rater": rater, "saved": saved}
    write_json(path, header | {"synthetic": synthetic, "answers": answers})
    return path


def mostly_ours(video, methods):
    return {0: "theirs", 1: None}.get(video, "ours")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = new_key("study", videos=20)
    for rater in range(8):
        write_votes(tmp_path / "votes" / f"{rater}.json", key, str(rater), mostly_ours)
    return key


def test_shares_are_the_counted_votes(study):
    results = vb.study_results("study", "votes")
    assert {name: found.chosen for name, found in results.shares.items()} == {"ours": 144, "theirs": 8, "neither": 8}
    assert results.shares["ours"].share == pytest.approx(0.9)
    assert results.beats("ours") == ["theirs"] and results.beats("theirs") == []
    assert results.pairs["ours", "theirs"].p == pytest.approx(2 / 2**8)  # eight raters agree


def test_every_format_and_the_plot_say_that_scripted_votes_are_synthetic(study, cli, tmp_path):
    names = ["t.md", "t.tex", "t.csv"]
    outputs = [word for name in names for word in ("-o", name)]
    assert "SYNTHETIC" in cli("study", "results", "study", "votes", *outputs, "--plot", "p.svg").out
    assert all("SYNTHETIC" in (tmp_path / name).read_text() for name in [*names, "p.svg"])
    assert json.loads(cli("study", "results", "study", "votes", "--json").out)["synthetic"] is True


def test_repeated_partial_and_foreign_files_are_named(study, cli, tmp_path):
    votes = tmp_path / "votes"
    write_votes(votes / "0 earlier.json", study, "0", lambda *_: "theirs", saved="2027-01-01T09:00:00Z")
    write_votes(votes / "short.json", study, "9", lambda *_: "ours", most=3)
    write_votes(votes / "foreign.json", new_key("other"), "10", lambda *_: "theirs")
    edited = json.loads((votes / "1.json").read_text()) | {"rater": "11"}
    write_json(votes / "twice.json", edited | {"answers": edited["answers"] * 2})
    (votes / "letter.txt").write_text("Here are my votes.")
    done = cli("study", "results", "study", "votes", "--json")
    assert json.loads(done.out)["shares"]["ours"]["chosen"] == 147
    assert json.loads(done.out)["votes"] == 163
    for said in ("0 earlier.json repeats", "short.json is partial", "foreign.json belongs to another study"):
        assert said in done.err
    assert "twice.json was changed" in done.err and "letter.txt is not valid JSON" in done.err


def test_scripted_votes_are_not_mixed_with_others(study, tmp_path):
    write_votes(tmp_path / "votes" / "marked.json", study, "p", mostly_ours, synthetic=False)
    results = vb.study_results("study", "votes")
    assert results.sizes["rater"] == 1 and len(results.votes.left_out) == 8
    assert results.shares["ours"][1:3] == (0, 1) and results.pairs["ours", "theirs"].p == 1


def test_without_the_key_or_votes_the_error_says_what_to_do(study, cli, tmp_path):
    (tmp_path / "study.key.json").rename(tmp_path / "moved.json")
    assert "give its path" in cli("study", "results", "study", "votes", code=2).err
    assert vb.study_results("moved.json", "votes").sizes["vote"] == 160
    new_key("other")
    assert "belongs to another study" in cli("study", "results", "other", "votes", code=2).err


def test_neither_votes_nor_results_enter_a_board(study, cli):
    vb.study_results("study", "votes").save("results.json")
    for path in ("results.json", "votes/0.json"):
        cli("leaderboard", "submit", path, "--board", "tvsum-canonical", "--method", "m", code=2)


def crossed(values):
    raters, videos = np.indices(values.shape)
    return CrossedMean(values.ravel(), raters.ravel(), videos.ravel())


def test_if_only_raters_differ_the_test_is_no_bolder_than_scipys_on_their_means():
    leanings = np.random.default_rng(0).normal(0.3, 0.4, 12)
    by_t = stats.ttest_1samp(leanings, 0).pvalue
    by_flips = stats.permutation_test([leanings], np.mean, permutation_type="samples").pvalue
    assert crossed(np.tile(leanings[:, None], 40)).p_value() == pytest.approx(max(by_t, by_flips))


def test_votes_that_all_agree_get_scipys_interval_for_as_many_votes_as_raters():
    assert crossed(np.ones((7, 30))).interval(0, 1, 0.05) == pytest.approx(stats.binomtest(7, 7).proportion_ci())


def simulated(random, shape, by_rater, by_video, lead=0.0):
    raters, videos = shape
    leaning = by_rater * random.normal(size=(raters, 1)) + by_video * random.normal(size=videos)
    values = lead + leaning + random.normal(size=shape)
    return crossed(np.sign(values) * (np.abs(values) > 0.2))


NO_WINNER = {"at random": (0, 0), "each has a favourite": (50, 0), "each video has one": (0, 50), "both": (1, 1)}


@pytest.mark.parametrize(("shape", "kind"), list(product([(5, 12), (10, 12)], NO_WINNER)))
def test_without_a_better_method_a_winner_is_found_no_more_often_than_the_level(shape, kind):
    random, studies = np.random.default_rng(0), 300
    means = [simulated(random, shape, *NO_WINNER[kind]) for _ in range(studies)]
    winners = sum(mean.p_value() <= 0.05 for mean in means)
    missed = sum(not low <= 0 <= high for low, high in (mean.interval(-1, 1, 0.05) for mean in means))
    assert max(winners, missed) <= stats.binom.ppf(0.95, studies, 0.05)  # what the level allows in so few studies


def test_a_clearly_better_method_is_found():
    random = np.random.default_rng(0)
    assert sum(simulated(random, (10, 12), 0.3, 0.3, lead=0.8).p_value() <= 0.05 for _ in range(50)) >= 45
