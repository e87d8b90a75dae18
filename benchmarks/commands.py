"""What users call, on the command line and in Python, on an input of the usual size and on one ten times as large.

Run: python benchmarks/commands.py [--earlier CHECKOUT] [--only WORD] [--sizes 1 10] [--seed N]

The usual input is synthetic and of TVSum's shape: 50 videos of 2 to 6 minutes, 20 annotators, 64-wide features. The
usual video is half a minute of real clips at 360p. Each job is a new process, so a Python call pays for its imports.
Times are CPU seconds. `--earlier` is a checkout of another release, which gets the same files and a store of its own.
"""

import argparse
import json
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from common import empty_store, measured
from scale import shots_of
from summarizing import make_video

IMAGE_MODEL = "microsoft/resnet-18"


class Job(NamedTuple):
    command: str | None
    call: str | None = None
    grows: bool = True
    prepares: bool = False  # later jobs need what it writes
    label: str = ""


D, SPLIT = "-d mine", "--split canonical"
JOBS = [
    Job("--help", grows=False),
    Job("doctor", grows=False),
    Job("demo", grows=False),
    Job("models", grows=False),
    Job("cite tvsum", "vb.cite(['tvsum'])", grows=False),
    Job("data get mine --from mine.h5 --fps 30", "vb.get_data('twin', 'mine.h5', fps=30)", prepares=True),
    Job("data list", "vb.load('mine')['video_1']"),
    Job("data verify mine"),
    Job("data add-features mine rows --name more", "vb.add_features('twin', 'rows', 'more')"),
    Job("data add-text mine text.csv", "vb.add_text('twin', 'text.csv')"),
    Job("data add-timed-text mine cues --name captions", "vb.add_timed_text('twin', 'cues', 'captions')"),
    Job("data remove mine --features more --yes", "vb.remove_data('twin')"),
    Job(f"data export mine parquet {SPLIT}", "vb.export('mine', 'parquet2', split='canonical')"),
    Job("data export mine out.h5 --format h5", label="data export --format h5"),
    Job(None, "list(vb.load_dataset('mine', split='canonical', fold=0)['test'])", label="load_dataset"),
    Job(f"split make canonical {D} -o split.json", "vb.make_split('canonical', 'mine')"),
    Job(f"split list {D}"),
    Job(f"split audit canonical {D}", "vb.audit_split('canonical', 'mine')"),
    Job(f"score a.json {D}", "vb.evaluate('a.json', 'mine')", prepares=True),
    Job(f"score b.json {D}", "vb.score('b.json', 'mine').render('terminal')", label="score, a second method"),
    Job(f"score spans.csv {D}", label="score, spans"),
    Job(f"score a.json {D} --by length", label="score --by length"),
    Job(f"score a.json {D} --protocol all", label="score --protocol all"),
    Job(f"score epochs {D} {SPLIT} --epoch last", label="score, 200 epochs in five folds"),
    Job(f"score a.json {D} --report report.html", label="score --report"),
    Job(f"compare a.json b.json c.json {D}", "vb.compare(['a.json', 'b.json', 'c.json'], 'mine').render('terminal')"),
    Job(f"run ridge {D} -o ridge", "vb.run('ridge', 'mine', 'ridge2')", prepares=True, label="run ridge"),
    Job(f"run ctvsum {D} -o ctvsum", "vb.run('ctvsum', 'mine', 'ctvsum2')", label="run ctvsum"),
    Job(f"train ridge {D} -o model", "vb.train('ridge', 'mine', 'model2')", prepares=True, label="train ridge"),
    Job(f"predict model {D} --include-seen -o p.json", "vb.predict('model', 'mine', include_seen=True)"),
    Job("table ridge", "vb.table(['ridge']).render('latex')"),
    Job(f"leaderboard new mine {D} {SPLIT} --boards boards", prepares=True),
    Job("leaderboard submit ridge --board mine --boards boards", prepares=True),
    Job("leaderboard check --boards boards", "vb.check_boards(boards_folder='boards')"),
    Job("leaderboard show", grows=False),
    Job("leaderboard show tvsum-canonical", grows=False, label="leaderboard show BOARD"),
    Job("leaderboard site -o site", grows=False),
    Job(f"build folder videos --name clips --extractor {IMAGE_MODEL}"),
    Job("summarize videos/a.mp4 -o short.mp4", "vb.summarize_video('videos/a.mp4', output='short2.mp4', fps=2.01)"),
    Job("study new early.csv late.csv --videos videos -o study"),
]


def write_inputs(folder, size, random):
    import vsumbench as vb

    ids = [f"video_{number + 1}" for number in range(50 * size)]
    frames = dict(zip(ids, random.integers(3600, 10_800, len(ids)) // 60 * 60, strict=True))
    for name in ("rows", "cues", "videos"):
        (folder / name).mkdir()
    with h5py.File(folder / "mine.h5", "w") as file:
        for id, n in frames.items():
            ratings = random.integers(1, 6, (20, n // 60), np.uint8).repeat(60, axis=1)
            video = {"n_frames": n, "picks": np.arange(0, n, 15), "change_points": shots_of(random, n, n // 150)}
            video |= {"user_scores": ratings, "user_summary": ratings == 5, "gtscore": ratings.mean(axis=0)[::15] / 5}
            file.create_group(id).update(video | {"features": random.random((n // 15, 64), np.float32)})
            np.save(folder / "rows" / id, random.random((n // 15, 64), np.float32))
            cues = (
                f"00:{s // 60:02}:{s % 60:02}.000 --> 00:{s // 60:02}:{s % 60:02}.900\nWords" for s in range(0, 99, 2)
            )
            (folder / "cues" / f"{id}.vtt").write_text("\n\n".join(["WEBVTT", *cues]))

    def scores(keys):
        return json.dumps({id: random.random(frames[id] // 15).round(4).tolist() for id in keys})

    for name in "abc":
        (folder / f"{name}.json").write_text(scores(ids))
    (folder / "text.csv").write_text("video,title\n" + "".join(f"{id},A title of {id}\n" for id in ids))
    (folder / "spans.csv").write_text("video,start,end\n" + "".join(f"{id},10,18\n{id},70,78\n" for id in ids))
    with empty_store():
        vb.get_data("mine", folder / "mine.h5", fps=30)
        folds = vb.load_split("canonical", "mine").folds
    for number, fold in enumerate(folds):
        (epochs := folder / "epochs" / f"split{number}").mkdir(parents=True)
        versions = [scores(key.removeprefix("mine/") for key in fold.test) for _ in range(4)]
        for epoch in range(200):
            (epochs / f"epoch-{epoch}.json").write_text(versions[epoch % 4])
    make_video(folder, (640, 360), 30 * size).rename(folder / "videos/a.mp4")
    for name, start in (("early", 0), ("late", 20 * size)):
        (folder / f"{name}.csv").write_text(f"video,start,end\na,{start},{start + 4 * size}")


def timed(words, folder, checkout):
    """None if this release refuses the job."""
    variables = {"VSUMBENCH_HOME": str(folder / "store"), "PYTHONPATH": str(checkout), "VSUMBENCH_OFFLINE": ""}
    try:
        return measured([sys.executable, *words], folder, variables).cpu_seconds
    except SystemExit as refusal:
        print(f"{checkout.name}: {words[-1]}: {str(refusal).strip()[-200:]}", file=sys.stderr)
        return None


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--earlier", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", default="")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    checkouts = [Path(__file__).resolve().parents[1], *filter(None, [arguments.earlier])]
    print(f"| Size | Job | Command | In Python |{' Earlier command | Earlier in Python |' * bool(arguments.earlier)}")
    for size in arguments.sizes:
        with empty_store() as home:
            folders = [home / str(number) for number in range(len(checkouts))]
            folders[0].mkdir()
            write_inputs(folders[0], size, np.random.default_rng(arguments.seed))
            for folder in folders[1:]:
                shutil.copytree(folders[0], folder)
            for job in JOBS:
                words = shlex.split(job.command or "")
                grouped = words[:1] in (["data"], ["split"], ["leaderboard"], ["build"], ["study"])
                label = job.label or " ".join(words[: 1 + grouped])
                if (arguments.only not in label and not job.prepares) or (size > 1 and not job.grows):
                    continue
                ways = [
                    words and ["-m", "vsumbench", *words],
                    job.call and ["-c", f"import vsumbench as vb; {job.call}"],
                ]
                times = [way and timed(way, *where) for where in zip(folders, checkouts, strict=True) for way in ways]
                print(f"| {size} | {label} |", *(f"{time:.2f} |" if time else "|" for time in times), flush=True)


if __name__ == "__main__":
    main()
