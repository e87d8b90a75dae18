"""What every dataset promises; and text and features."""

import ast
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5, write_h5
from support.releases import write_sample
from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.catalog import builtin_names
from vsumbench.core.files import shipped
from vsumbench.core.spec import dataset_spec
from vsumbench.core.text import clean_text


@pytest.mark.parametrize("name", [*builtin_names(), "demo", "mine"])
def test_the_contract_of_every_loader_on_a_synthetic_sample(tmp_path, name):
    if name != "demo":
        vb.get_data(name, community_h5(tmp_path / "a.h5") if name == "mine" else write_sample(name, tmp_path))
    dataset = keeps_the_contract(name)
    held = {annotation for video in dataset for annotation in video.annotations}
    assert len(dataset) and bool(held) == (name != "ytvt")
    if name in builtin_names():
        spec = dataset_spec(name)
        assert held == set(spec.annotations) if spec.read_release else held <= set(spec.annotations)
        assert spec.citation.fields["title"]


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("tvsum", ["upstream/tvsum/ydata-tvsum50.mat", "upstream/shots/shot_TVSum.mat"]),
        ("tvsum", ["upstream/tvsum/ydata-tvsum50-data.zip", "h5/tvsum_captions.h5"]),
        ("summe", ["upstream/summe", "upstream/shots"]),
        ("summe", ["h5/summe_captions.h5"]),
        ("fpvsum", ["upstream/fpvsum"]),
    ],
)
def test_each_reader_gives_what_a_synthetic_file_holds(stand_in_files, stand_in_data, name, paths):
    vb.get_data(name, [stand_in_data / path for path in paths])
    dataset = keeps_the_contract(name)
    for id, written in stand_in_files.annotations[name].items():
        for field, values in written.items():
            assert np.array_equal(getattr(dataset[id], field), values), (id, field)
    assert name != "tvsum" or dataset["video_4"].raw_text.title == "Synthetic café 4"


@pytest.mark.parametrize("paper", ["pgl-sum", "dsnet", "csta"])
def test_each_papers_split_file_gives_the_synthetic_folds(stand_in, stand_in_data, paper):
    written = json.loads((stand_in_data / "upstream/splits/pgl-sum/summe_splits.json").read_text())
    for fold, keys in zip(vb.load_split(paper, "summe").folds, written, strict=True):
        assert set(fold.test) == {f"summe/{id}" for id in keys["test_keys"]}
        assert set(fold.training) == {f"summe/{id}" for id in keys["train_keys"]}


@pytest.mark.parametrize(
    ("name", "items", "labelled"),
    [
        ("tvsum", 50, 50),
        ("summe", 25, 25),
        ("fpvsum", 98, 56),
        ("ytvt", 3081, 0),
        ("qfvs", 180, 180),
        ("qvhighlights", 10_310, 10_310),
        ("youtube-highlights", 385, 385),
    ],
)
def test_the_contract_on_real_files(real, releases, data, name, items, labelled):
    if name == "ytvt":
        vb.get_data(name, data / "upstream/ytvt")
    dataset = keeps_the_contract(name)
    assert (len(dataset), len(dataset.catalog.labelled_ids)) == (items, labelled)
    assert tuple(video.id for video in dataset if video.labelled) == dataset.catalog.labelled_ids
    assert dataset_spec(name).items in (0, items)


def keeps_the_contract(name):
    dataset = pickle.loads(pickle.dumps(vb.load(name)))
    labelled = set(dataset.catalog.labelled_ids)
    assert len(dataset) == len(set(dataset.ids))
    for video in dataset:
        # A query's YouTube id names its video, which other queries share.
        keys = [f"{name}/{video.id}", *video.aliases, *([] if video.group else [video.youtube_id or video.id])]
        assert {dataset[key].id for key in keys} == {video.id}
        if video.labelled:
            assert video.id in labelled
            assert video.picks[0] == 0 and video.picks[-1] < video.n_frames
            assert video.gtscore.shape == (video.n_steps,) and 0 <= video.gtscore.min() <= video.gtscore.max() <= 1
        for annotation, values in video.annotations.items():
            kind, per, _, _ = ANNOTATIONS[annotation]
            assert values.shape[-1] == {"frame": video.n_frames, "step": video.n_steps, None: 2}[per]
            assert (values.dtype == bool) == (kind == "mask")
        if video.shots is not None:
            assert [*video.shots[:, 0], video.n_frames] == [0, *(video.shots[:, 1] + 1)]
    for features in map(dataset.features, dataset.feature_names):
        for id in features.ids:
            rows = features[id]
            assert rows.dtype == np.float32 and rows.shape == (len(features.starts(id, len(rows))), features.width)
    if name in builtin_names():
        card = (shipped("datasets") / name / "README.md").read_text()
        assert dataset.info.credit and dataset.info.licence and "Credit" in card and "Licence" in card
        held = {field for video in dataset for field, value in video.to_record().items() if np.count_nonzero(value)}
        assert {field for field in held if f"`{field}`" not in card} == set()
    return dataset


def test_every_dataset_with_a_card_is_listed_under_its_specs_name():
    cards = sorted(path.parent.name for path in shipped("datasets").glob("*/README.md"))
    assert [dataset_spec(name).info.name for name in builtin_names()] == cards


def test_no_general_code_names_a_dataset_that_its_spec_states():
    """Only the lists of datasets, of protocols and of released weights may have such a name."""
    names = {name for name in builtin_names() if dataset_spec(name).read_release}
    package = Path(vb.__file__).parent
    own = {package / "sources" / f"{name.replace('-', '_')}.py" for name in names}
    own |= {package / "scoring/protocols.py", package / "core/spec.py", package / "baselines/released/releases.py"}
    found = [
        f"{path.relative_to(package)}:{node.lineno}"
        for path in set(package.rglob("*.py")) - own
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert len(names) >= 7 and found == []


def test_no_general_code_branches_on_a_datasets_name():
    """A name may be a default or an argument. Only `sources` and YTVT's own builder may compare one."""
    package = Path(vb.__file__).parent
    own = {*package.glob("sources/*.py"), *package.glob("builders/youtube/*.py")}
    found = [
        f"{path.relative_to(package)}:{node.lineno}"
        for path in set(package.rglob("*.py")) - own
        for branch in ast.walk(ast.parse(path.read_text()))
        if isinstance(branch, ast.Compare | ast.MatchValue | ast.Set)
        for node in ast.walk(branch)
        if isinstance(node, ast.Constant) and node.value in builtin_names()
    ]
    assert found == []


def test_fpvsum_has_all_annotations_and_classes(real):
    fpvsum = vb.load("fpvsum")
    assert sum(len(video.user_summary) for video in fpvsum if video.labelled) == 978
    assert len({video.label for video in fpvsum}) == 14


def test_text_is_filled_as_the_paper_says(stand_in):
    summe, tvsum = vb.load("summe"), vb.load("tvsum")
    assert vars(summe["video_13"].raw_text) == {
        "category": "",
        "query": "Kids playing in leaves",
        "title": "",
        "description": "",
    }
    assert len({video.raw_text.query for video in tvsum}) == 10
    assert all(video.text.title and not video.text.category and not video.text.description for video in tvsum)
    assert (tvsum["video_1"].raw_text.query, tvsum["video_1"].text.query) == (
        "changing vehicle tire",
        "change vehicle tire",
    )
    assert summe["video_25"].text.query == "play ball"


def test_cleaning():
    raw = "Two  DOGS were running!\nSee https://example.org/a?b=1, www.example.org or mail me@example.org"
    assert clean_text(raw) == "two dog be run see or mail"


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"-esJrBWj2d8": {"description": "Cats; dogs", "title": None}, "unknown_id0": {"title": "x"}}),
        json.dumps([{"Video": "video_50", "Description": ["Cats;", "dogs"]}]),
        'Descriptions\r\n\r\nYouTube ID;Title;DESCRIPTION\r\n-esJrBWj2d8;;"Cats; dogs"\r\n;;\r\n',
        "video\tdescription\nvideo_50\tCats; dogs\n",
    ],
)
def test_descriptions_are_imported_and_the_rest_kept(cli, stand_in, tmp_path, content):
    title = vb.load("tvsum")["video_50"].raw_text.title
    (tmp_path / "text").write_bytes(content.encode("utf-8-sig"))
    cli("data", "add-text", "tvsum", tmp_path / "text")
    video = vb.load("tvsum")["video_50"]
    assert (video.raw_text.description, video.text.description, video.raw_text.title) == (
        "Cats; dogs",
        "cat dog",
        title,
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("video,title\nvideo_1,a\nvideo_1,b\n", "line 3 has video_1 a second time"),
        ("video,title\nvideo_1,a\nAwmHb44_ouw,b\n", "video_1 twice"),
        ("video,title\nother,a\n", "names no video of tvsum"),
        ("video,notes\nvideo_1,a\n", "has no text"),
        ("video,title\nvideo_1,a, b\n", "Put quotes"),
        ('video,title\nvideo_1,"a\nvideo_2,b\n', "Check its quotes"),
    ],
)
def test_ambiguous_text_is_refused(cli, tmp_path, content, cause):
    (tmp_path / "text.csv").write_text(content)
    assert cause in cli("data", "add-text", "tvsum", tmp_path / "text.csv", code=2).err


def test_rgb_features_have_a_row_per_two_seconds(stand_in, stand_in_data):
    tvsum = vb.load("tvsum")
    rgb = tvsum.features("rgb")
    np.testing.assert_equal(rgb["video_1"], np.load(stand_in_data / "features/tvsum-rgb/AwmHb44_ouw.npy"))
    # The annotators rated two-second clips, of 60, 50 and 48 frames in these videos.
    assert [rgb.starts(id, len(rgb[id]))[1] for id in ("video_1", "video_2", "video_3")] == [60, 50, 48]
    assert (tvsum.features().name, tvsum.features("captions").name) == ("tvsum_captions", "tvsum_captions")
    with pytest.raises(
        vb.InputError, match=r"-esJrBWj2d8 has 115 rows, but a row per step makes 461.*seconds_per_row="
    ):
        vb.add_features("tvsum", stand_in_data / "features/tvsum-rgb", "wrong")


@pytest.fixture
def arrays(tmp_path):
    mine = vb.get_data("mine", community_h5(tmp_path / "mine.h5"))
    return {video.id: np.full((video.n_steps, 3), video.n_frames) for video in mine}


@pytest.mark.parametrize("layout", ["flat", "groups", "files"])
def test_features_from_h5(cli, tmp_path, arrays, layout):
    groups = {id: {"features": array} for id, array in arrays.items()}
    if layout == "files":
        path = [write_h5(tmp_path / "f" / f"{id}.h5", group) for id, group in groups.items()][-1].parent
    else:
        path = write_h5(tmp_path / "f.h5", arrays if layout == "flat" else groups)
    cli("data", "add-features", "mine", path, "--name", "new", "--origin", "a model")
    features = vb.load("mine").features("new")
    np.testing.assert_equal({id: features[id] for id in features.ids}, arrays)
    assert features.origin == "a model"


def test_wrong_features_are_all_named_and_nothing_is_stored(cli, tmp_path, arrays):
    arrays |= {
        "video_1": arrays["video_1"][:, :2],
        "video_2": arrays["video_2"][1:],
        "video_3": arrays["video_3"] * np.nan,
    }
    path = write_h5(tmp_path / "f.h5", arrays | {"video_9": arrays["video_4"]})
    error = cli("data", "add-features", "mine", path, "--name", "new", code=2).err
    for fault in (
        "video_1 has width 2, the others 3",
        "video_2 has 42 rows",
        "video_3 has NaN",
        "video_9 is not a video",
    ):
        assert fault in error
    assert vb.load("mine").feature_names == ("mine",)


def test_features_are_not_overwritten_unasked(cli, tmp_path, arrays):
    command = ["data", "add-features", "mine", write_h5(tmp_path / "f.h5", arrays), "--name"]
    assert "--replace" in cli(*command, "mine", code=2).err
    assert "kept for the community" in cli(*command, "googlenet", code=2).err
    assert "cannot name" in cli(*command, "../x", code=2).err
    cli(*command, "mine", "--replace")
    assert vb.load("mine").features().width == 3
