"""A tiny synthetic sample of each dataset, in its authors' layout. Every label is drawn at random."""

import json

import numpy as np
from scipy.io import savemat

from support.made_up import training_only_h5, write_h5
from vsumbench.core.catalog import builtin_catalog

PARTS = {"train": range(4), "val": range(4, 6), "test": range(6, 9)}
ITEMS = range(9)


def write_sample(name, folder):
    """Fills `folder` with what `data get NAME --from` takes, and returns it."""
    folder.mkdir(parents=True, exist_ok=True)
    WRITERS[name](folder, np.random.default_rng(0))
    return folder


def real_release(name, data):
    """The real files at hand. Mr.HiSum's have no labels."""
    return sorted(path for path in (data / "benchmarks" / name).iterdir() if path.is_file())


def youtube_id(number):
    return f"synthetic{number:02}"


def _write_lines(path, lines):
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def most_replayed_video(random, seconds, scores_key="gtscore"):
    starts = np.arange(0, seconds, 4)
    return {
        scores_key: random.random(seconds),
        "gt_summary": (random.random(len(starts)) < 0.3).repeat(4)[:seconds].astype(np.float32),
        "change_points": np.column_stack((starts, np.append(starts[1:], seconds))),  # half-open
    }


def _most_replayed(folder, random, ids, scores_key, labels, split):
    videos = {id: most_replayed_video(random, 60 + 3 * i, scores_key) for i, id in enumerate(ids)}
    write_h5(folder / labels, videos)
    (folder / split).write_text(json.dumps({f"{part}_keys": [ids[i] for i in PARTS[part]] for part in PARTS}))


def _mrhisum(folder, random):
    _most_replayed(folder, random, [f"video_{i + 1}" for i in ITEMS], "gtscore", "mr_hisum.h5", "mr_hisum_split.json")
    rows = [f"video_{i + 1},train0001,Ab{i}c,{youtube_id(i)},{60 + 3 * i},50000,[  11   20]\n" for i in ITEMS]
    (folder / "metadata.csv").write_text(
        "video_id,yt8m_file,random_id,youtube_id,duration,views,labels\n" + "".join(rows)
    )


def _mrhisum_triplesumm(folder, random):
    _most_replayed(folder, random, [f"video_{i + 1}" for i in ITEMS], "gt_score", "mrhisum_gt.h5", "mrhisum_split.json")


def _mosu(folder, random):
    ids = ["abcd", "ABCD", "0647", *(f"34A{i}" for i in range(6))]
    _most_replayed(folder, random, ids, "gt_score", "mosu_gt.h5", "mosu_split.json")
    rows = [f"{id},{60 + 3 * i},{i % 2}\n" for i, id in enumerate(ids)]
    (folder / "mosu_metadata.csv").write_text("video_id,duration,cluster_id\n" + "".join(rows), "utf-8-sig")
    write_h5(folder / "mosu_feat_visual_clip.h5", {id: random.random((60 + 3 * i, 4)) for i, id in enumerate(ids)})


def _videoxum(folder, random):
    for part, numbers in PARTS.items():
        videos = [
            {
                "video_id": f"v_{youtube_id(i)}",
                "sampled_frames": 40 + i,
                "vsum_onehot": (random.random((10, 40 + i)) < 0.15).astype(int).tolist(),
            }
            for i in numbers
        ]
        (folder / f"{part}_videoxum.json").write_text(json.dumps(videos))


def _qvhighlights(folder, random):
    for part, name in zip(PARTS.values(), ("train_release", "val_release", "test_with_gt"), strict=True):
        queries = [
            {
                "qid": i,
                "query": f"synthetic query {i}",
                "vid": f"{youtube_id(i // 2)}_60.0_100.0",
                "duration": 40,
                "relevant_clip_ids": list(range(i, i + 8)),
                "saliency_scores": random.integers(5, size=(8, 3)).tolist(),
            }
            for i in part
        ]
        _write_lines(folder / f"highlight_{name}.jsonl", queries)


def _youtube_highlights(folder, random):
    for part, numbers in {"train": range(6), "val": range(6, 9)}.items():
        videos = [
            {
                "vid": youtube_id(i),
                "domain": ("dog", "skiing")[i % 2],
                "clip": [[start, start + 100] for start in range(0, 600, 50)],
                "match": [1, *random.integers(-1, 2, 11).tolist()],
            }
            for i in numbers
        ]
        _write_lines(folder / f"youtube_highlight_{part}_release.jsonl", videos)


def _qfvs(folder, random):
    shots, tags = 150, []
    for video in ("P01", "P02", "P03", "P04"):
        vectors = np.empty(shots, object)
        vectors[:] = list((random.random((shots, 48)) < 0.1).astype(np.uint8))
        tags.append({"Bin_Vecs": vectors})
        files = [f"Global_Summaries/{video}/oracle.txt"]
        for query in ("Book_Street", "Cupglass_Sky"):
            files.append(f"Oracle_Summaries/{video}/{query}_oracle.txt")
            files += [f"User_Summaries/{video}/{query}_user{user}.txt" for user in (1, 2, 3)]
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(folder / file, np.sort(random.choice(shots, 4, replace=False)) + 1, "%d")
    savemat(folder / "Tags.mat", {"Tags": np.array(tags, object)})


def _shortest(name):
    """These datasets' ids and lengths are fixed, so a sample labels one real id at random."""
    catalog = builtin_catalog(name)
    id = min(catalog.labelled_ids, key=lambda id: catalog.entries[id]["n_frames"])
    return id, catalog.entries[id]


def _summe(folder, random):
    id, entry = _shortest("summe")
    savemat(folder / f"{id}.mat", {"user_score": random.integers(2, size=(entry["n_frames"], 3))})


def _tvsum(folder, random):
    _, entry = _shortest("tvsum")
    ratings = (",".join(map(str, row)) for row in random.integers(1, 6, (20, entry["n_frames"])))
    (folder / "ydata-tvsum50-anno.tsv").write_text("".join(f"{entry['youtube_id']}\tVT\t{row}\n" for row in ratings))


def _fpvsum(folder, random):
    id, entry = _shortest("fpvsum")
    labels = random.integers(2, size=(3, entry["n_frames"]))
    consensus = {"Name": id, "Score": labels.mean(axis=0), "Binary_score": labels.min(axis=0)}
    savemat(folder / "gt_data.mat", {"gt_data": np.array([consensus, consensus], object)})
    savemat(folder / "raw_data.mat", {"raw_data": np.array([{"Name": id, "Label": row} for row in labels], object)})


def _ytvt(folder, random):
    (folder / "train_list.json").write_text(json.dumps([youtube_id(i) for i in ITEMS]))


WRITERS = {
    "fpvsum": _fpvsum,
    "mosu": _mosu,
    "mrhisum": _mrhisum,
    "mrhisum-triplesumm": _mrhisum_triplesumm,
    "ovp": lambda folder, _: training_only_h5(folder / "ovp.h5", "ovp"),
    "qfvs": _qfvs,
    "qvhighlights": _qvhighlights,
    "summe": _summe,
    "tvsum": _tvsum,
    "videoxum": _videoxum,
    "youtube": lambda folder, _: training_only_h5(folder / "youtube.h5", "youtube"),
    "youtube-highlights": _youtube_highlights,
    "ytvt": _ytvt,
}
