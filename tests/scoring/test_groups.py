"""Named annotations, queries about one video, means of means, and what a protocol computes."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import vsumbench as vb
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.provenance import leaks
from vsumbench.scoring.protocols import PROTOCOLS, protocol_label
from vsumbench.store.backings import InMemory
from vsumbench.store.identity import identities
from vsumbench.store.writer import save_dataset

CLIPS = 20


def item(id, seed, **facts):
    ratings = np.random.default_rng(seed).integers(0, 5, (3, CLIPS))
    return vb.Video(id, CLIPS, 0.5, picks=np.arange(CLIPS), user_scores=ratings, highlights=ratings[0] > 2, **facts)


def queries(copies, protocol="qvhighlights"):
    """Twelve videos, each with the same query several times; then two methods' scores."""
    items = {(n, f"v{n:02}_q{copy}") for n in range(12) for copy in range(copies)}
    videos = [item(id, n, group=f"v{n:02}") for n, id in sorted(items)]
    methods = {
        name: {id: np.random.default_rng([seed, n]).normal(size=CLIPS) for n, id in items}
        for seed, name in enumerate("ab")
    }
    return InMemory(DatasetInfo("queries", protocol=protocol), videos, {}), methods


def test_annotations_are_attributes_by_name():
    video = item("a", 0)
    assert video.highlights is video.annotations["highlights"] and video.gtscore is None
    assert set(replace(video, highlights=None).annotations) == {"user_scores"}
    assert set(pickle.loads(pickle.dumps(video)).annotations) == {"user_scores", "highlights"}
    with pytest.raises(vb.InputError, match="Did you mean 'gtscore'"):
        vb.Video("a", gt_score=np.zeros(3))
    with pytest.raises(AttributeError, match="gt_score"):
        _ = video.gt_score


def test_repeating_a_query_adds_no_evidence(tmp_path):
    once, methods = queries(1)
    expected = vb.compare(methods, once)
    often, methods = queries(5)
    for name, scores in methods.items():
        vb.evaluate(scores, often).save(tmp_path / f"{name}.json")
    for found in (vb.compare(methods, often), vb.compare([tmp_path / "a.json", tmp_path / "b.json"], often)):
        assert [metric.name for metric in found.definitions] == ["map_very_good", "hit1_very_good"]
        assert found.rows[0].metrics["map_very_good"] == pytest.approx(expected.rows[0].metrics["map_very_good"])
        assert vars(found.pairs[0].difference) == pytest.approx(vars(expected.pairs[0].difference))
    assert "60 of 60 queries on 12 videos" in found.result.heading


def test_a_board_keeps_groups_and_ranks_by_the_protocols_metric(tmp_path):
    dataset, methods = queries(3)
    save_dataset(dataset.info, dataset)
    board = vb.new_board("asked", "queries", tmp_path)
    assert board.file.ranked_by == "map_very_good"
    vb.submit(methods["a"], "asked", tmp_path, method="a", features="none", epoch_choice="last")
    [entry] = (tmp_path / "asked" / "entries").glob("*.json")
    assert entry.read_text().count('"group": "v00"') == 2 * 3  # in its own rows and its shifted ones


def test_queries_about_one_video_are_a_leak():
    videos = [item("a1", 0, group="a"), item("a2", 1, group="a"), item("b1", 2, group="b")]
    dataset = InMemory(DatasetInfo("queries"), videos, {})
    assert len(leaks(identities(dataset, ["a1"]), identities(dataset, ["a2"]))) == 1
    assert not leaks(identities(dataset, ["a1"]), identities(dataset, ["b1"]))


def test_a_made_split_keeps_groups_whole_and_one_that_cuts_them_is_refused():
    dataset, methods = queries(3)
    split = vb.make_split("canonical", dataset, folds=4)
    assert [len({key[:-3] for key in fold.test}) * 3 for fold in split.folds] == [len(f.test) for f in split.folds]
    assert vb.evaluate(methods["a"], dataset, split=split).scored_videos == 36
    first = split.folds[0]
    cut = replace(split, folds=(replace(first, train=(*first.train, first.test[0]), test=first.test[1:]),))
    with pytest.raises(vb.InputError, match="leaks"):
        vb.evaluate(methods["a"], dataset, split=cut)


def test_each_category_weighs_the_same(tmp_path):
    videos = [item(f"v{n}", n, label="rare" if n == 0 else "common") for n in range(10)]
    dataset = InMemory(DatasetInfo("clips", protocol="youtube-highlights"), videos, {})
    good = {video.id: video.highlights * 1.0 for video in videos}  # 0s and 1s are scores here
    mixed = good | {"v0": -good["v0"]}
    result = vb.evaluate(mixed, dataset)
    rare = result.videos[0].values["map"]
    assert result.metrics["map"] == pytest.approx((rare + 1) / 2)
    assert vb.compare({"good": good, "mixed": mixed}, dataset).pairs[0].difference.mean == pytest.approx((1 - rare) / 2)
    result.save(tmp_path / "result.json")
    assert vb.load_result(tmp_path / "result.json").metrics == result.metrics

    def spread(ids):
        return vb.references(vb.evaluate({id: good[id] for id in ids}, dataset), dataset).random_spread["map"]

    assert spread(good) == pytest.approx(np.hypot(spread(["v0"]), spread(list(good)[1:])) / 2)
    with pytest.raises(vb.InputError, match="v0 has no class label"):
        vb.evaluate(good, InMemory(dataset.info, [replace(video, label=None) for video in videos], {}))


def test_only_one_protocol_cuts_or_pads():
    ratings = np.array([[0, 0, 4, 0]] * 3)
    video = vb.Video("q", 4, 0.5, label="a", picks=np.arange(4), user_scores=ratings, highlights=ratings[0] > 0)
    dataset = InMemory(DatasetInfo("one", protocol="qvhighlights"), [video], {})
    long = vb.evaluate({"q": [0.1, 0.2, 0.3, 0.2, 0.9]}, dataset)
    assert (long.metrics["map_good"], long.metrics["hit1_good"]) == (1, 0)
    assert "1 prediction of another length" in long.notes[0]
    short = vb.evaluate({"q": [-1, -2]}, dataset)  # the two zeros come first, and tie
    assert (short.metrics["map_good"], short.metrics["hit1_good"]) == (0.5, 0)
    with pytest.raises(vb.InputError, match="Nothing is padded or trimmed"):
        vb.evaluate({"q": [-1, -2]}, dataset, protocol="youtube-highlights")


def test_a_protocol_refuses_the_metrics_of_another():
    dataset, methods = queries(1)
    with pytest.raises(vb.InputError, match=r"qvhighlights has no top5_map.*highlights\.$"):
        vb.evaluate(methods["a"], dataset, metrics="top5_map")
    with pytest.raises(vb.InputError, match="selects none"):
        vb.evaluate(methods["a"], dataset, protocol=replace(PROTOCOLS["standard"], selection="none"))


@pytest.mark.parametrize("protocol", [*PROTOCOLS.values(), replace(PROTOCOLS["mrhisum"], measures=("f", "rank"))])
def test_a_signature_spells_the_whole_protocol(protocol):
    assert vb.get_protocol(protocol_label(protocol)) == protocol
