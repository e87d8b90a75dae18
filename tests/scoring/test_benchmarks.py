"""The newer benchmarks, against what their authors' own evaluators gave, and against rows measured apart."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import vsumbench as vb
from support import oracle
from vsumbench.core.catalog import DatasetInfo
from vsumbench.scoring.highlight_measures import TopFive
from vsumbench.scoring.placing import prepare
from vsumbench.sources import mosu, mrhisum, qfvs, qvhighlights, videoxum, youtube_highlights
from vsumbench.store.backings import InMemory

RANKS = {"tau": "kendall", "rho": "spearman"}


@pytest.fixture(scope="module")
def folder(data):
    return data / "benchmarks"


def in_memory(records, protocol):
    videos = (vb.Video.from_record(id, record) for id, record in records.items())
    return InMemory(DatasetInfo("release", protocol=protocol), videos, {})


def read(source, folder):
    return source.read(sorted(path for path in folder.iterdir() if path.is_file() and source.SPEC.in_release(path)))


def loaded(path):
    return json.loads(path.read_text())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def agrees(check, dataset, names, predictions=None, **options):
    """Scores the check's predictions, and compares every item and the means with the authors' figures."""
    expected = loaded(check / "expected.json")
    result = vb.evaluate(predictions or loaded(check / "predictions.json"), dataset, **options)
    found = {row.video: row.values for row in result.videos}
    assert len(found) == len(expected["items"])
    pairs = [(found[dataset.catalog.resolve(id)], theirs, id) for id, theirs in expected["items"].items()]
    for ours, theirs, what in [*pairs, (result.metrics, expected["metrics"], "the mean")]:
        assert {name: ours[names.get(name, name)] for name in theirs} == pytest.approx(theirs, abs=1e-6), what
    return result


def percent(result, dataset, metric):
    beside = vb.references(result, dataset)
    rows = {name: 100 * row.metrics[metric] for name, row in beside.rows.items() if metric in row.metrics}
    return rows | {"spread": 100 * beside.random_spread.get(metric, np.nan)}


def test_mrhisum(folder):
    check = folder / "mrhisum" / "check"
    dataset = in_memory(read(mrhisum, check), "mrhisum")
    result = agrees(check, dataset, {"f": "f1"})
    # The authors' code made these stored summaries of gtscore, so the recomputed ones must equal them.
    assert [row.values["f1_recomputed"] for row in result.videos] == [row.values["f1"] for row in result.videos]
    assert list(result.signature.digests) == ["f", "f-recomputed", "rank", "map"]
    assert {dataset[row.video].subset for row in result.videos} == {"test"}

    stale = [video.annotated(binary_summary=np.roll(video.binary_summary, 20)) for video in dataset]
    other = vb.evaluate(loaded(check / "predictions.json"), InMemory(dataset.info, stale, {}))
    assert other.metrics["f1_recomputed"] == result.metrics["f1"] > other.metrics["f1"]


def test_mrhisum_without_its_labels_lists_its_videos(folder):
    records = read(mrhisum, folder / "mrhisum")
    parts = [record["subset"] for record in records.values()]
    assert [parts.count(part) for part in ("train", "validation", "test")] == [27_892, 2_000, 2_000]
    assert len({record["youtube_id"] for record in records.values()}) == 31_892 - 6
    assert round(sum(record["n_frames"] for record in records.values()) / 3600) == 1788


@pytest.mark.parametrize(("protocol", "expected"), [("mrhisum", (53.70, 21.15)), ("triplesumm", (54.88, 23.40))])
def test_random_map_on_mrhisums_test_durations(folder, protocol, expected):
    random, records = np.random.default_rng(0), read(mrhisum, folder / "mrhisum")
    tested = {id: r | {"gtscore": random.random(r["n_frames"])} for id, r in records.items() if r["subset"] == "test"}
    # Around 0, so that padding does not lower the last clip: the expected figures take all orders as equally likely.
    scores = {id: random.normal(size=record["n_frames"]) for id, record in tested.items()}
    result = vb.evaluate(scores, in_memory(tested, protocol), metrics="map50,map15")
    assert [100 * mean for mean in result.metrics.values()] == pytest.approx(expected, abs=0.6)


def test_mosu(folder):
    check = folder / "mosu" / "check"
    dataset = in_memory(read(mosu, check), "triplesumm")
    result = agrees(check, dataset, RANKS)
    assert list(result.metrics) == ["kendall", "spearman", "map50", "map15"]
    other = vb.evaluate(loaded(check / "predictions.json"), dataset, protocol="mrhisum")
    assert other.signature.digests["map"] != result.signature.digests["map"]


def test_videoxum(folder):
    check = folder / "videoxum" / "check"
    dataset = in_memory(read(videoxum, check), "videoxum")
    result = agrees(check, dataset, RANKS | {"f_mean": "f1", "f_max": "f1_max"})
    assert [metric.name for metric in result.shown_metrics] == ["f1", "f1_max", "kendall", "spearman"]
    # Constant scores select every frame.
    whole = [np.mean([2 * user.sum() / (user.sum() + v.n_frames) for user in v.user_summary]) for v in dataset]
    assert percent(result, dataset, "f1")["constant"] == pytest.approx(100 * np.mean(whole))


def test_qfvs(folder, tmp_path):
    with zipfile.ZipFile(folder / "qfvs" / "origin_data.zip") as archive:
        archive.extractall(tmp_path)
    dataset = in_memory(qfvs.read([folder / "qfvs" / "Tags.mat", *tmp_path.rglob("*.txt")]), "qfvs")
    assert dataset["P01_Cupglass_Garden"].raw_text.query == "Glass, Garden"
    check = folder / "qfvs" / "check"
    result = agrees(check, dataset, {"f": "f1"}, check / "predictions.npz")
    theirs = loaded(check / "expected.json")["groups"]
    assert {name: means["f1"] for name, means in result.categories.items()} == pytest.approx(
        {name: means["f"] for name, means in theirs.items()}
    )
    assert result.distinct_videos == 4
    rows = percent(result, dataset, "f1")
    assert rows["random"] == pytest.approx(46.9, abs=0.15)
    assert [rows["uniform"], rows["query-free oracle"], rows["human"]] == pytest.approx(
        [47.89, 64.72, 74.82], abs=0.005
    )


def test_qvhighlights(folder):
    folder = folder / "qvhighlights"
    records = read(qvhighlights, folder)
    parts = [[r["group"] for r in records.values() if r["subset"] == part] for part in ("train", "validation", "test")]
    assert [(len(part), len(set(part))) for part in parts] == [(7218, 7100), (1550, 1519), (1542, 1529)]

    dataset = in_memory({id: r for id, r in records.items() if r["subset"] == "validation"}, "qvhighlights")
    result = vb.evaluate(folder / "predictions/moment_detr.jsonl", dataset)
    names = [f"{metric}_{level}" for level in ("fair", "good", "very_good") for metric in ("map", "hit1")]
    assert [round(100 * result.metrics[name], 2) for name in names] == [67.77, 66.45, 58.09, 64.45, 35.65, 55.55]
    assert "13 predictions of another length" in result.notes[0]

    beside = vb.references(result, dataset).rows
    constant, random = ([100 * beside[row].metrics[name] for name in names] for row in ("constant", "random"))
    assert constant == pytest.approx([24.78, 21.10, 19.45, 19.74, 11.04, 14.97], abs=0.005)
    # The measured row is one draw, and Hit@1 varies most.
    assert random[::2] == pytest.approx([31.3, 25.5, 15.4], abs=0.5)
    assert random[1::2] == pytest.approx([28.1, 26.8, 21.6], abs=2.5)


def test_youtube_highlights(folder):
    folder = folder / "youtube-highlights"
    dataset = in_memory(read(youtube_highlights, folder), "youtube-highlights")
    result = agrees(folder / "check", dataset, {})
    assert len(dataset) == 385
    assert {row.video for row in result.videos} == {video.id for video in dataset if video.subset == "test"}
    rows = percent(result, dataset, "map")
    assert rows["random"] == pytest.approx(50.5, abs=0.7)
    by_position = [rows[f"{place} first"] for place in ("earliest", "latest", "middle")]
    assert by_position == pytest.approx([52.21, 54.11, 56.88], abs=0.005)


def test_tvsum_highlights(folder, real):
    folder, tvsum = folder / "tvsum-highlights", vb.load("tvsum")
    result = agrees(folder / "check", tvsum, {"map": "top5_map"}, protocol="highlights")
    rows = percent(result, tvsum, "top5_map")
    assert [rows["random"], rows["spread"], rows["best of 200 random"]] == pytest.approx([42.7, 5.0, 81], abs=1.5)
    assert [rows["earliest first"], rows["ground truth"]] == pytest.approx([36.11, 84.35], abs=0.005)
    assert rows["human"] == pytest.approx(61.9, abs=0.4)

    # The same scores for each frame.
    frames = {}
    for id, clips in loaded(folder / "check" / "predictions.json").items():
        starts = np.floor(np.arange(len(clips)) * 2 * tvsum[id].fps + 0.5).astype(int)
        frames[id] = np.repeat(clips, np.diff(starts, append=tvsum[id].n_frames))
    assert vb.evaluate(frames, tvsum, protocol="highlights").metrics == result.metrics


def test_tvsums_clips_have_the_published_ratings(folder, real):
    tvsum, protocol = vb.load("tvsum"), vb.get_protocol("highlights")
    published = [line for path in (folder / "tvsum-highlights").glob("*.jsonl") for line in lines(path)]
    assert len(published) == 50
    for line in published:
        ratings = TopFive.of(prepare(tvsum[line["vid"]], tvsum.info, protocol))._ratings
        assert ratings.T.tolist() == line["label"], line["vid"]


@pytest.mark.parametrize("videos", ["ab", "aa"])
def test_records_go_by_query_or_by_video_as_the_datasets_items_do(tmp_path, videos):
    def dataset(ids, groups):
        shared = {"n_frames": 3, "picks": np.arange(3), "gtscore": np.arange(3.0)}
        items = [vb.Video(id, group=group, **shared) for id, group in zip(ids, groups, strict=True)]
        return InMemory(DatasetInfo("own"), items, {})

    def taus(dataset):
        return {row.video: round(row.values["kendall"]) for row in vb.evaluate(path, dataset, metrics="tau").videos}

    records = [
        {"qid": 1, "vid": videos[0], "pred_saliency_scores": [1, 2, 3]},
        {"qid": 2, "vid": videos[1], "pred_saliency_scores": [3, 2, 1]},
    ]
    path = tmp_path / "p.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    assert taus(dataset("12", videos)) == {"1": 1, "2": -1}
    of_videos = dataset("ab12", [None] * 4)  # two of them are named as the queries are
    if videos == "ab":
        assert taus(of_videos) == {"a": 1, "b": -1}
    else:
        with pytest.raises(vb.InputError, match="has the video a twice"):
            taus(of_videos)


def test_a_videos_values_do_not_depend_on_those_scored_with_it_and_random_keeps_its_spread():
    random, videos = np.random.default_rng(0), []
    for index, n in enumerate([*random.integers(40, 300, 60), 70_000, 1500]):
        firsts = np.unique(np.append(random.integers(n, size=20), 0))
        shots = np.column_stack((firsts, np.append(firsts[1:], n) - 1))
        labels = {"gtscore": random.random(n).round(2), "binary_summary": random.random(n) < 0.15, "shots": shots}
        videos.append(vb.Video(f"v{index}", int(n), 1.0, picks=np.arange(n), **labels))
    others = [replace(videos[0], id=f"unscored{index}") for index in range(5001)]
    dataset = InMemory(DatasetInfo("large", protocol="mrhisum"), videos + others, {})
    scores = {video.id: random.random(video.n_frames).round(1) for video in videos}
    result = vb.evaluate(scores, dataset)
    assert list(result.videos) == [vb.evaluate({id: own}, dataset).videos[0] for id, own in scores.items()]
    beside = vb.references(result, dataset)
    assert beside.draws == 5
    assert min(beside.random_spread[name] for name in ("f1", "map50", "map15")) > 0


@pytest.mark.parametrize("seed", range(3))
def test_many_short_videos_equal_the_oracles_with_gaps_between_shots(seed):
    random, videos = np.random.default_rng(seed), []
    for index, n in enumerate(random.integers(100, 200, 30).tolist()):
        shots = np.sort(random.choice(n, 40, replace=False)).reshape(-1, 2)
        labels = {"gtscore": random.integers(50, size=n) / 64, "user_summary": random.random((3, n)) < 0.3}
        videos.append(vb.Video(f"v{index}", n, 1.0, picks=np.arange(n), shots=shots, **labels))
    scores = {video.id: random.random(video.n_frames) for video in videos}
    result = vb.evaluate(scores, InMemory(DatasetInfo("short"), videos, {}))
    for video, row in zip(videos, result.videos, strict=True):
        own = scores[video.id]
        expected = [
            oracle.f_scores(oracle.summary(own, video.shots), video.user_summary)[:, 2].mean(),
            *oracle.correlations(own, video.gtscore[None]),
            *(oracle.highlight_precision(own, video.gtscore, 5, share) for share in (0.5, 0.15)),
        ]
        found = [row.values[name] for name in ("f1", "kendall", "spearman", "map50", "map15")]
        assert found == pytest.approx(expected, abs=1e-12)


def test_a_split_that_changes_between_calls_is_read_and_audited_again(tmp_path):
    demo, path = vb.load("demo"), tmp_path / "split.json"
    first, second, third = demo.ids[:3]
    scores = {id: np.arange(demo[id].n_steps) for id in (first, second)}
    for tested in (first, second):
        path.write_text(json.dumps([{"train_keys": [third], "test_keys": [tested]}]))
        split = vb.load_split(path, demo)
        for given in (str(path), split, split, str(path)):
            assert [row.video for row in vb.evaluate(scores, demo, split=given).videos] == [tested]
    path.write_text(json.dumps([{"train_keys": [first], "test_keys": [first]}]))
    with pytest.raises(vb.InputError, match="leaks"):
        vb.evaluate(scores, demo, split=str(path))
