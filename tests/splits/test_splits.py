import hashlib
import json
import re
from collections import Counter

import pytest
import yaml

import vsumbench as vb
from vsumbench.core.files import read_json, shipped
from vsumbench.store.manifest import manifest

FROZEN = [(kind, name) for name in ("summe", "tvsum") for kind in ("canonical", "augmented", "transfer")]


@pytest.mark.parametrize(("kind", "name"), [*FROZEN, ("fpvsum", "fpvsum")])
def test_frozen_splits_regenerate_with_an_empty_store(cli, tmp_path, kind, name):
    cli("split", "make", kind, "--dataset", name, "-o", tmp_path / "split.json")
    assert read_json(tmp_path / "split.json") == read_json(shipped("datasets") / name / f"splits/{kind}.json")
    assert vb.load_split(kind, name) == vb.make_split(kind, name)
    assert vb.audit_split(kind, name).never_tested == []


def test_the_order_is_the_documented_hash():
    keys = sorted(
        (f"summe/video_{n}" for n in range(1, 26)), key=lambda k: hashlib.sha256(f"7:test:{k}".encode()).digest()
    )
    assert [set(fold.test) for fold in vb.make_split("canonical", "summe", 7).folds] == [
        set(keys[i::5]) for i in range(5)
    ]


@pytest.mark.parametrize(("name", "size", "augmented", "transfer"), [("summe", 25, 159, 139), ("tvsum", 50, 154, 114)])
@pytest.mark.parametrize("seed", [0, 1])
def test_sizes_are_the_fields(name, size, augmented, transfer, seed):
    canonical, more, moved = (vb.make_split(kind, name, seed) for kind in ("canonical", "augmented", "transfer"))
    assert Counter(key for fold in canonical.folds for key in fold.test) == {
        f"{name}/video_{n + 1}": 1 for n in range(size)
    }
    assert [fold.test for fold in more.folds] == [fold.test for fold in canonical.folds]
    assert {len(fold.training) for fold in more.folds} == {augmented}
    assert [(len(fold.training), len(fold.test)) for fold in moved.folds] == [(transfer, size)]
    for split in (canonical, more, moved):
        audit = vb.audit_split(split, name)
        assert not audit.faults and not audit.validation_leaks
        assert all(fold.validation for fold in split.folds)


def test_options():
    plain, usual = vb.make_split("canonical", "tvsum", validation=0), vb.make_split("canonical", "tvsum")
    assert {(len(fold.train), len(fold.validation)) for fold in plain.folds} == {(40, 0)}
    assert plain.digest == usual.digest != vb.make_split("canonical", "tvsum", 1).digest
    drawn = vb.make_split("canonical", "tvsum", random=True)
    assert {len(fold.test) for fold in drawn.folds} == {10} and vb.audit_split(drawn, "tvsum").repeated
    lean = vb.make_split("augmented", "tvsum", 3, folds=2, random=True, without=["youtube", "ovp"])
    assert (lean.name, lean.datasets) == ("augmented-random-2fold-without-ovp-youtube-seed3", ("summe", "tvsum"))
    assert vb.load_split(lean.name, "tvsum") == lean


def test_fpvsum_trains_on_third_person_videos_only():
    (fold,) = vb.make_split("fpvsum", "fpvsum").folds
    assert Counter(key.split("/")[0] for key in fold.training) == {"tvsum": 50, "summe": 21}
    assert len(fold.test) == 56 and "summe/video_2" not in fold.training  # Base jumping


@pytest.mark.parametrize(("name", "tested"), [("tvsum", 15), ("demo", 9), ("fpvsum", 29)])
def test_classification_is_stratified(name, tested):
    from vsumbench.store.library import open_dataset

    dataset, (fold,) = open_dataset(name), vb.make_split("classification", name).folds
    sizes, counts = Counter(video.label for video in dataset), Counter(dataset[key].label for key in fold.test)
    assert len(fold.test) == tested and len(fold.training) == len(dataset) - tested
    assert all(abs(counts[label] - 0.3 * size) < 1 for label, size in sizes.items())


@pytest.mark.parametrize(
    ("kind", "name", "options", "cause"),
    [
        ("canonical", "ovp", {}, "training only"),
        ("canonical", "summe", {"folds": 26}, "cannot make 26 folds"),
        ("canonical", "summe", {"validation": 1}, "validation share"),
        ("transfer", "summe", {"folds": 3}, "fixed folds"),
        ("transfer", "summe", {"without": ["ovp", "tvsum", "youtube"]}, "no other dataset"),
        ("augmented", "summe", {"without": ["ovb"]}, "Did you mean 'ovp'"),
        ("fpvsum", "summe", {}, "dataset='fpvsum'"),
        ("classification", "summe", {}, "0 classes"),
    ],
)
def test_impossible_splits(kind, name, options, cause):
    with pytest.raises(vb.InputError, match=cause):
        vb.make_split(kind, name, **options)


@pytest.mark.parametrize(
    ("paper", "summe", "tvsum"),
    [("vasnet", 17, 31), ("pgl-sum", 18, 34), ("dsnet", 16, 32), ("sspvs", 25, 50), ("csta", 25, 50)],
)
def test_distinct_test_videos_of_published_splits(cli, real, paper, summe, tvsum):
    for name, count, size in (("summe", summe, 25), ("tvsum", tvsum, 50)):
        audit = json.loads(cli("split", "audit", paper, "--dataset", name, "--json").out)
        assert (audit["distinct_test_videos"], len(audit["never_tested"])) == (count, size - count)
        assert bool(audit["repeated"]) == (count < size)


@pytest.mark.parametrize(("name", "sizes"), [("summe", (20, 159, 139)), ("tvsum", (40, 154, 114))])
def test_published_splits_by_name_and_as_files(real, data, name, sizes):
    assert len(manifest(name, "splits")) == 10
    for title, published in manifest(name, "splits").items():
        split = vb.load_split(title, name)
        size = sizes[1 if "augmented" in title else 2 if "transfer" in title else 0]
        assert {len(fold.training) for fold in split.folds} == {size}
        from_file = vb.load_split(data / "upstream" / published.files[0].name, name)
        assert from_file.folds == split.folds and split.digest == published.digest and from_file.name != "custom"


@pytest.mark.parametrize(
    ("kind", "format"),
    [*((k, f) for k in ("canonical", "augmented") for f in ("vsumbench", "vasnet", "dsnet")), ("canonical", "csta")],
)
@pytest.mark.parametrize("windows", [False, True])
def test_exports_read_back_as_the_same_split(cli, tmp_path, kind, format, windows):
    path = tmp_path / "split.txt"
    cli("split", "export", kind, "--dataset", "tvsum", "--format", format, "-o", path)
    if windows:
        path.write_bytes(("\n" + path.read_text() + "\n\n").replace("\n", "\r\n").encode("utf-8-sig"))
    back = vb.load_split(path, "tvsum")
    assert (back.name, back.digest) == (kind, vb.load_split(kind, "tvsum").digest)


@pytest.mark.parametrize(
    ("paper", "file"),
    [
        ("pgl-sum", "pgl-sum/summe_splits.json"),
        ("vasnet-augmented", "vasnet/summe_aug_splits.json"),
        ("dsnet", "dsnet/summe.yml"),
        ("csta", "csta/SumMe_splits.txt"),
    ],
)
def test_exports_spell_keys_as_the_papers_files_do(real, data, tmp_path, paper, file):
    vb.write_split(vb.load_split(paper, "summe"), tmp_path / "out", paper.removesuffix("-augmented"))
    parse = str.split if paper == "csta" else yaml.safe_load
    ours = re.sub(r',\s*"written_by": ".*"', "", (tmp_path / "out").read_text())
    assert parse(ours) == parse((data / "upstream/splits" / file).read_text())


def test_the_audit_reports_each_fault(cli, tmp_path):
    folds = [
        {"train_keys": ["video_1", "video_99"], "val_keys": ["video_1"], "test_keys": ["Air_Force_One", "video_2"]},
        {"train_keys": ["elsewhere/video_1"], "test_keys": ["video_2", "video_2", "tvsum/video_3"]},
    ]
    (tmp_path / "s.json").write_text(json.dumps(folds))
    audit = json.loads(cli("split", "audit", tmp_path / "s.json", "-d", "summe", "--json", code=1).out)
    assert audit["leaks"] == audit["validation_leaks"] == {"0": ["summe/video_1"]}
    assert (audit["repeated"], audit["duplicates"]) == ({"summe/video_2": 2}, {"1": ["summe/video_2"]})
    assert audit["unknown"] == ["elsewhere/video_1", "summe/video_99"]
    assert (audit["foreign_tests"], len(audit["never_tested"])) == (["tvsum/video_3"], 23)
    assert "Unfit for scoring" in cli("split", "audit", tmp_path / "s.json", "-d", "summe", code=1).out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[]", "no folds"),
        ("just words", "train_keys and test_keys"),
        ('{"train_keys": [1], "test_keys": []}', "list of names"),
        ("- " * 5000 + "x", "nested more than"),
        ("- &f {test_keys: [a], train_keys: [" + "a," * 3000 + "]}\n" + "- *f\n" * 2000, "limit of 5,000,000 keys"),
        ('{"train_keys": [], "eval_keys": ["video_1"], "test_keys": ["video_1"]}', "has eval_keys"),
        ("a: [1", "not valid YAML"),
        ("SumMe/split0/video_1\n", "line 1"),
        ('{"folds": [{"train": [], "tests": []}]}', "folds.0.test"),
        (
            '{"format": "vsumbench-split", "version": 1, "dataset": "tvsum", "folds": [{"train": [], "test": ["a"]}]}',
            "tests on tvsum",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_broken_split_files(cli, tmp_path, content, cause):
    (tmp_path / "s.txt").write_text(content)
    assert cause in cli("split", "audit", tmp_path / "s.txt", "-d", "summe", code=2).err


def test_list(cli):
    assert all(
        name in cli("split", "list", "-d", "tvsum").out for name in ("transfer", "classification", "dsnet-augmented")
    )


def test_cstas_format_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "s.csv").write_text('My folds;;\n"SumMe/split0/video_1";"video_2/video_3";"video_4";\n;;\n')
    (fold,) = vb.load_split(tmp_path / "s.csv", "summe").folds
    assert fold == vb.Fold(("summe/video_1", "summe/video_2"), (), ("summe/video_3", "summe/video_4"))


def test_summes_published_file_is_not_taken_for_tvsums(stand_in_data):
    with pytest.raises(vb.InputError, match="pgl-sum split of summe"):
        vb.audit_split(stand_in_data / "upstream/splits/pgl-sum/summe_splits.json", "tvsum")
