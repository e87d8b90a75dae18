"""An output says itself that it is ours, and stays what other programs read."""

import csv
import io
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import av
import h5py
import opentimelineio as otio
import pandas as pd
import pytest
import yaml
from matplotlib.figure import Figure
from PIL import Image

import vsumbench as vb
from support.videos import write_video
from vsumbench.cli.main import main
from vsumbench.core.files import read_json
from vsumbench.core.outputs import OutputFile

ROWS = [["name", "a,\nb"], ['say "hi",\nthen go', "0.5"], ["é", ""]]


def text(content):
    return lambda path: path.write_bytes(content.encode())


def table(path):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(ROWS)


def rows(path):
    found = list(csv.reader(io.StringIO(path.read_text("utf-8"))))
    assert len(set(map(len, found))) == 1 and len(pd.read_csv(path)) == 2
    return [row[:2] for row in found]


def figure(path):
    Figure((1, 1)).savefig(path)


def pixels(path):
    Image.open(path).verify()
    return Image.open(path).tobytes()


def frames(path):
    with av.open(path) as video:
        return [frame.to_ndarray().tobytes() for frame in video.decode(video=0)]


def h5(path):
    with h5py.File(path, "w") as file:
        file["a"] = [1, 2]


def without_comments(path):
    return [line for line in path.read_bytes().splitlines() if line and not line.startswith((b"%", b"<!--", b"NOTE"))]


def cut_list(path):
    span = otio.opentime.TimeRange(otio.opentime.RationalTime(24, 24), otio.opentime.RationalTime(48, 24))
    clip = otio.schema.Clip("ride", otio.schema.ExternalReference("file:///ride.mp4"), span)
    otio.adapters.write_to_file(otio.schema.Timeline("Summary", [otio.schema.Track("V1", [clip])]), str(path))


def clips(path):
    found = otio.adapters.read_from_file(str(path)).find_clips()
    return [(clip.name, clip.source_range, clip.media_reference.target_url) for clip in found]


KINDS = {
    "object.json": (text('{\n "format": "x", "a": {"b": 1}\n}\n'), read_json),
    "list.json": (text('[{"a": [1]}, {"a": [2]}]'), lambda path: [fold["a"] for fold in json.loads(path.read_bytes())]),
    "a.yml": (text("- a: 1\n"), lambda path: yaml.safe_load(path.read_bytes())),
    "a.CSV": (table, rows),
    **dict.fromkeys(("a.md", "a.tex", "a.bib", "a.html", "a.vtt"), (text("one\ntwo"), without_comments)),
    "a.pdf": (figure, lambda path: (without_comments(path), path.read_bytes()[-6:])),
    "a.svg": (figure, lambda path: ElementTree.tostring(ElementTree.parse(path).getroot())),
    **dict.fromkeys(("a.png", "a.jpg"), (figure, pixels)),
    **dict.fromkeys(("a.mp4", "a.mkv"), (lambda path: write_video(path, 5), frames)),
    **dict.fromkeys(("a.otio", "a.edl"), (cut_list, clips)),
    "a.h5": (h5, lambda path: list(h5py.File(path)["a"])),
}


@pytest.mark.parametrize("name", KINDS)
def test_an_output_is_read_as_before_and_known_anywhere_until_it_is_edited(name, tmp_path, home):
    (make, read), plain, copy = KINDS[name], tmp_path / name, tmp_path / f"copy of {name}"
    make(plain)
    with OutputFile(tmp_path / "out" / name, "score").writing() as partial:
        shutil.copyfile(plain, partial)
    content = (tmp_path / "out" / name).read_bytes()
    copy.write_bytes(content)
    assert read(copy) == read(plain) and not list(home.iterdir())
    OutputFile(copy, "score").check()
    for path, writer in ((copy, "compare"), (plain, "score")):
        with pytest.raises(vb.InputError, match="replace=True"):
            OutputFile(path, writer).check()
    for edited in (content + b"mine", b"x" + content[1:], content[:9] + b"x" + content[9:]):
        copy.write_bytes(edited)
        with pytest.raises(vb.InputError, match="replace=True"):
            OutputFile(copy, "score").check()


@pytest.mark.parametrize("name", ["t.tex", "t.md", "t.csv", "t.json", "t.txt"])
def test_a_table_in_git_is_overwritten_in_a_clone_on_windows(cli, name, tmp_path, home):
    cli("demo", "-o", tmp_path / "p.json")
    command = ("score", tmp_path / "p.json", "-d", "demo", "--format", "latex", "-o")
    cli(*command, tmp_path / name)
    (clone := tmp_path / f"clone-{name}").write_bytes((tmp_path / name).read_bytes().replace(b"\n", b"\r\n"))
    shutil.rmtree(home / "cache", ignore_errors=True)
    cli(*command, clone, "--percent")
    assert clone.read_bytes() != (tmp_path / name).read_bytes()


def test_edited_predictions_are_kept(tmp_path):
    path = tmp_path / "p.json"
    vb.write_predictions({"video_1": [0.25]}, path)
    vb.write_predictions({"video_1": [0.5]}, path)
    path.write_text(path.read_text().replace("0.5", "0.75"))
    with pytest.raises(vb.InputError, match="changed since"):
        vb.write_predictions({"video_1": [1]}, path)


def test_redirected_output_is_utf8_whatever_the_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = subprocess.run([sys.executable, "-m", "vsumbench", "cite", "tvsüm→"], capture_output=True)
    assert "tvsüm→" in done.stderr.decode()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit):
        main(["--version"])
    assert sys.stdout.encoding == "utf-8"


def test_a_star_is_expanded_on_windows(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cli("demo", "-o", "runs/first.json")
    vb.write_predictions({video.id: video.gtscore for video in vb.load("demo")}, "runs/second.json")
    typer_core = sys.modules["typer.core"]
    monkeypatch.setattr(typer_core, "os", SimpleNamespace(**vars(typer_core.os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["vsumbench", "table", "runs/*", "-d", "demo"])
    with pytest.raises(SystemExit) as exit:
        main()
    out, err = capsys.readouterr()
    assert not exit.value.code and "first" in out and "second" in out, err
