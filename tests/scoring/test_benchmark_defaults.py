"""Without options, a benchmark is scored as its authors score it, and `official` is said only of their items."""

import json
import shutil

import pytest

import vsumbench as vb
from support.made_up import random_scores
from support.releases import real_release, write_sample
from vsumbench.scoring.coverage import departures
from vsumbench.scoring.request import Request


@pytest.fixture
def sample(tmp_path):
    return lambda name: vb.get_data(name, write_sample(name, tmp_path / name))


@pytest.mark.parametrize("name", ["mrhisum", "mosu", "videoxum", "qvhighlights", "youtube-highlights", "qfvs"])
def test_predictions_for_every_video_are_scored_on_the_official_split(sample, name):
    dataset = sample(name)
    scores = random_scores(dataset)
    default, official = vb.evaluate(scores, dataset), vb.evaluate(scores, dataset, split="official")
    assert (default.signature, default.metrics) == (official.signature, official.metrics)


def test_a_file_of_the_validation_part_is_scored_on_that_part(sample):
    queries, videos = sample("qvhighlights"), sample("mrhisum")
    result = vb.evaluate(random_scores(queries, ids=["0", "1", "4", "5"]), queries)
    assert (result.split, result.scored_videos) == ("official-val", 2)
    assert vb.evaluate(random_scores(videos, ids=["video_1", "video_5", "video_6"]), videos).scored_videos == 2
    assert vb.evaluate(random_scores(videos), videos, part="validation").scored_videos == 2


def test_the_authors_training_videos_are_scored_only_when_asked_for(sample):
    dataset = sample("mrhisum")
    private = random_scores(dataset, ids=["video_1", "video_2", "video_7"])
    with pytest.raises(vb.InputError, match="2 of mrhisum's training videos among its 3"):
        vb.evaluate(private, dataset)
    result = vb.evaluate(random_scores(dataset), dataset, include_seen=True)
    assert result.scored_videos == 9 and "includes-training-videos" in result.signature.marks
    own = vb.Split("mine", "mrhisum", (vb.Fold(train=("video_3",), test=tuple(private)),))
    assert vb.evaluate(private, dataset, split=own).scored_videos == 3


def test_a_model_of_another_dataset_is_scored_on_the_test_part(sample):
    dataset = sample("mrhisum")
    transferred = vb.Predictions({None: random_scores(dataset)}, provenance=vb.Provenance(trained_on=("demo",)))
    result = vb.evaluate(transferred, dataset)
    assert (result.scored_videos, result.split) == (3, None)


def test_the_highlights_split_brings_its_protocol_by_name_or_as_a_file(stand_in, tmp_path):
    scores = random_scores(vb.load("tvsum"))
    vb.write_split(vb.load_split("highlights", "tvsum"), tmp_path / "folds.json", "pgl-sum")
    for split in ("highlights", "highlights-seed1", tmp_path / "folds.json"):
        assert list(vb.evaluate(scores, "tvsum", split=split).metrics) == ["top5_map"]
    assert "f1" in vb.evaluate(scores, "tvsum", split="highlights", protocol="standard").metrics


def test_a_file_cannot_call_itself_official(sample, tmp_path):
    dataset, path = sample("mrhisum"), tmp_path / "split.json"
    path.write_text(json.dumps({"name": "official", "folds": [{"train": ["video_9"], "test": ["video_1"]}]}))
    assert vb.load_split(path, dataset).name == "custom"
    vb.write_split(vb.load_split("official", dataset), path, replace=True)
    assert vb.load_split(path, dataset).name == "official"


def marks(name, **options):
    dataset = vb.load(name)
    ids = [key.partition("/")[2] for key in vb.load_split(options["split"], dataset).folds[0].test]
    return vb.evaluate(random_scores(dataset, ids=ids), dataset, fold=0, **options).signature.marks


def test_youtube_highlights_with_its_two_files_exchanged_is_nonstandard(cli, data, tmp_path):
    train, val = real_release("youtube-highlights", data)
    assert "nonstandard" not in cli("data", "get", "youtube-highlights", "--from", train, "--from", val).err
    assert marks("youtube-highlights", split="official") == ()
    shutil.copy(train, tmp_path / val.name)
    shutil.copy(val, tmp_path / train.name)
    assert "nonstandard" in cli("data", "get", "youtube-highlights", "--from", tmp_path, "--replace").err
    assert marks("youtube-highlights", split="official") == ("nonstandard",)


def test_one_edited_rating_makes_qvhighlights_nonstandard_with_or_without_a_split(data, tmp_path):
    name = "highlight_val_release.jsonl"
    queries = [json.loads(line) for line in (data / "benchmarks/qvhighlights" / name).read_text().splitlines()]
    queries[0]["saliency_scores"][0][0] = (queries[0]["saliency_scores"][0][0] + 1) % 5
    (tmp_path / name).write_text("\n".join(map(json.dumps, queries)))
    dataset = vb.get_data("qvhighlights", tmp_path / name)
    assert marks("qvhighlights", split="official-val") == ("nonstandard",)
    assert vb.evaluate(random_scores(dataset, ids=dataset.ids[:2]), dataset).signature.marks == ("nonstandard",)


def test_mrhisums_test_videos_are_known_without_its_labels(cli, data, tmp_path):
    published = data / "benchmarks/mrhisum/mr_hisum_split.json"
    assert "nonstandard" not in cli("data", "get", "mrhisum", "--from", published).err
    split = json.loads(published.read_text())
    split["train_keys"][0], split["test_keys"][0] = split["test_keys"][0], split["train_keys"][0]
    (tmp_path / published.name).write_text(json.dumps(split))
    assert "test items are not the published" in cli("data", "get", "mrhisum", "--from", tmp_path, "--replace").err
    dataset = vb.load("mrhisum")
    request = Request(dataset, vb.get_protocol("mrhisum"), vb.make_split("official", dataset))
    assert "test items of mrhisum are not the published" in departures(request, split["test_keys"])[0]
