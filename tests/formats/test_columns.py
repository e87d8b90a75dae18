"""No column or key of a user's file is guessed at, or dropped in silence."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import vsumbench as vb
from support.made_up import as_lists, random_scores, write_h5

DEMO = vb.load("demo")
SCORES = random_scores(DEMO, ids=["video_1", "video_2"])
LABELS = {id: scores[::-1] for id, scores in SCORES.items()}


def table(**fields):
    return pd.concat(
        pd.DataFrame({"video": id, "step": range(len(SCORES[id]))} | {name: fields[name][id] for name in fields})
        for id in SCORES
    )


def by_video(fields):
    return {id: {name: values[id].tolist() for name, values in fields.items()} for id in SCORES}


WRITERS = {
    "csv": lambda path, fields: table(**fields).to_csv(path, index=False),
    "parquet": lambda path, fields: table(**fields).to_parquet(path),
    "h5": lambda path, fields: write_h5(path, by_video(fields)),
    "json": lambda path, fields: path.write_text(json.dumps(by_video(fields))),
}


def folds_of(tmp_path, frame):
    frame.to_csv(tmp_path / "p.csv", index=False)
    return dict(vb.read_predictions(tmp_path / "p.csv").folds)


@pytest.mark.parametrize("layout", WRITERS)
@pytest.mark.parametrize(
    ("labels", "scores"), [("importance", "prediction"), ("score", "pred_score"), ("importance", "MyNet")]
)
def test_two_score_columns_are_named_and_one_can_be_chosen(cli, tmp_path, layout, labels, scores):
    WRITERS[layout](tmp_path / "p", {labels: LABELS, scores: SCORES})
    error = cli("score", tmp_path / "p", "--dataset", "demo", code=2).err
    assert repr(labels) in error and repr(scores) in error and "--column" in error
    from vsumbench.formats.prediction_files import read_file

    np.testing.assert_equal(as_lists_of(read_file(tmp_path / "p", scores)), as_lists(SCORES))
    with pytest.raises(vb.InputError, match=r"no 'absent'\. Name the predictions with column="):
        read_file(tmp_path / "p", "absent")


def as_lists_of(predictions):
    return {id: list(values) for id, values in predictions.folds[None].items()}


@pytest.mark.parametrize("layout", ["h5", "json"])
@pytest.mark.parametrize("other", ["importance", "summary"])
def test_videos_with_different_fields_are_refused(tmp_path, layout, other):
    videos = {"video_1": {"score": [0.5]}, "video_2": {other: [1]}}
    write_h5(tmp_path / "p", videos) if layout == "h5" else (tmp_path / "p").write_text(json.dumps(videos))
    with pytest.raises(vb.InputError, match=f"video_1 has 'score' but video_2 has '{other}'"):
        vb.read_predictions(tmp_path / "p")


@pytest.mark.parametrize("layout", WRITERS)
def test_what_is_not_read_is_named_once(tmp_path, caplog, layout):
    for fold in range(3):
        (tmp_path / f"split{fold}").mkdir()
        fields = {"score": SCORES, "shot": LABELS, "gtscore": LABELS, "machine_summary": LABELS}
        WRITERS[layout](tmp_path / f"split{fold}" / f"result.{layout}", fields)
    np.testing.assert_equal(list(vb.read_predictions(tmp_path).folds[2]["video_1"]), list(SCORES["video_1"]))
    [warning] = caplog.messages
    assert warning.endswith("not read: 'shot'.")


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("video_name", lambda t: t.step % 2, "video"),
        ("frame", lambda t: t.groupby("video").step.transform("max") - t.step, "position"),
        ("split", lambda t: 1, "fold"),
    ],
)
def test_two_columns_for_one_role_must_agree(tmp_path, name, values, role):
    frame = table(score=SCORES).reset_index(drop=True).assign(fold=0)
    agreeing = frame.reset_index().assign(video_name=frame.video + ".mp4", frame=frame.step * 15, split="fold0")
    np.testing.assert_equal(folds_of(tmp_path, agreeing), {0: SCORES})
    with pytest.raises(vb.InputError, match=f"may each be the {role}, and they differ"):
        folds_of(tmp_path, frame.assign(**{name: values}))


@pytest.mark.parametrize("name", ["split", "subset"])
def test_rows_marked_train_are_never_scored(tmp_path, caplog, name):
    frame = table(score=SCORES).assign(**{name: lambda t: np.where(t.video == "video_1", "Train", "Test")})
    np.testing.assert_equal(folds_of(tmp_path, frame.assign(fold=3)), {3: {"video_2": SCORES["video_2"]}})
    assert "left out 1 video not marked test" in caplog.text
    np.testing.assert_equal(folds_of(tmp_path, frame), {None: {"video_2": SCORES["video_2"]}})
    with pytest.raises(vb.InputError, match="only rows marked test"):
        folds_of(tmp_path, frame.assign(**{name: "train"}))
    with pytest.raises(vb.InputError, match="video_1 has test and other rows"):
        folds_of(tmp_path, pd.concat([frame, frame.assign(**{name: "test"})]))


@pytest.mark.parametrize("name", ["Stars", "Judge", "unit", "importance"])
def test_an_annotation_column_that_may_matter_is_refused_by_name(cli, tmp_path, name):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "spans.csv").write_text(f"video,start,end,score,{name}\na,0,1,1,2\n")
    command = ("build", "folder", tmp_path, "--name", "mine", "--annotations", tmp_path / "spans.csv")
    assert repr(name) in cli(*command, code=2).err


def test_a_forms_ratings_and_annotators_are_read(tmp_path, caplog):
    from vsumbench.builders.annotation_files import read_annotations

    text = "Video,Annotator name,Start (s),End (s),Rating (1-5),Comment\na,Ann,0,1,2,dull\na,Bo,0,1,5,\n"
    (tmp_path / "spans.csv").write_text(text.replace(" (s)", ""))
    assert [spans[0].score for spans in read_annotations(tmp_path / "spans.csv").videos["a"]] == [2, 5]
    assert "not read: 'Comment'" in caplog.text
    (tmp_path / "spans.csv").write_text(text)
    assert [spans[0].end for spans in read_annotations(tmp_path / "spans.csv").videos["a"]] == [1, 1]


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        ("video,title,Synopsis\nvideo_1,a,b\n", 0, "not read: 'Synopsis'"),
        ('{"video_1": {"title": "a", "Synopsis": "b"}}', 0, "not read: 'Synopsis'"),
        ("video,label,class\nvideo_1,3,sport\n", 2, "'label' and 'class' may each be the label"),
        ('[{"video": "video_1", "desc": "a", "description": "b"}]', 2, "'description' and 'desc' may each be"),
    ],
)
def test_text_columns(cli, stand_in, tmp_path, content, code, said):
    (tmp_path / "text").write_text(content)
    assert said in cli("data", "add-text", "tvsum", tmp_path / "text", code=code).err


def test_query_columns(cli, tmp_path):
    (tmp_path / "q.csv").write_text("query,class\nCycling,sport\n")
    assert "'query' and 'class' may each be" in cli("build", "ytvt", "--queries", tmp_path / "q.csv", code=2).err
    (tmp_path / "q.csv").write_text("query,Topic\nCycling,sport\n")
    assert "not read: 'Topic'" in cli("build", "ytvt", "--queries", tmp_path / "q.csv", code=2).err


def test_a_point_among_decimal_commas_may_group_thousands(cli, tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "spans.csv").write_text("video;start;end\na;0,5;1.250\n")
    command = ("build", "folder", tmp_path, "--name", "mine", "--annotations", tmp_path / "spans.csv")
    assert "line 2: the point in '1.250' may mark decimals or thousands" in cli(*command, code=2).err


@pytest.mark.parametrize("as_archive", [False, True])
def test_a_folders_text_file_is_passed_over_with_the_reason(cli, tmp_path, as_archive):
    source = tmp_path / "text"
    source.mkdir()
    (source / "good.csv").write_text("video,title\nvideo_2,Kept\n")
    for name in ("a.csv", "b.csv"):
        (source / name).write_text("video,description,desc\nvideo_1,one,another\n")
    if as_archive:
        source = shutil.make_archive(source, "zip", source)
    said = cli("data", "get", "tvsum", "--from", source).err
    assert said.count("'description' and 'desc' may each be the description") == 1
    assert "a.csv" in said and "b.csv" in said and str(source) in said and "not of tvsum" not in said
    assert vb.load("tvsum")["video_2"].raw_text.title == "Kept"
