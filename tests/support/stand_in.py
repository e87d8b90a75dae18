"""Made-up TVSum, SumMe, FPVSum and YTVT, in their authors' files and laid out like the folder of real test data.

Ids and lengths are the catalogs'. Every label, shot, feature, title and split is made up.
"""

import hashlib
import json
import zipfile
from dataclasses import replace

import h5py
import numpy as np
import yaml
from scipy.io import savemat

from support.made_up import write_h5
from support.real_data import upstream_path
from support.releases import youtube_id
from vsumbench.core.catalog import builtin_catalog
from vsumbench.store.identity import checksum
from vsumbench.store.manifest import manifest
from vsumbench.summary.select import summarize

CAPTIONS_WIDTH, RGB_WIDTH = 8, 6


class StandIn:
    """Writes the files. `annotations` holds what they say, by dataset and video, for comparing with what is read."""

    def __init__(self, folder):
        self.folder = folder
        random = np.random.default_rng(0)
        makers = {"tvsum": _tvsum_video, "summe": _summe_video, "fpvsum": _fpvsum_video}
        self.annotations = {}
        for name, make in makers.items():
            catalog = builtin_catalog(name)
            self.annotations[name] = {id: make(catalog.entries[id], random) for id in catalog.labelled_ids}

        upstream = folder / "upstream"
        _write_tvsum(upstream, self.annotations["tvsum"])
        _write_summe(upstream, self.annotations["summe"])
        _write_fpvsum(upstream, self.annotations["fpvsum"])
        _write_ytvt(upstream)
        _write_rgb(folder / "features/tvsum-rgb", random)
        for name in ("tvsum", "summe"):
            _write_captions(folder, name, self.annotations[name], random)
            _write_splits(upstream, name, random)

        self._checksums = {
            (name, id): {
                field: checksum(field, video[field]) for field in builtin_catalog(name).entries[id]["checksums"]
            }
            for name, videos in self.annotations.items()
            for id, video in videos.items()
        }

    def make_standard(self, monkeypatch):
        """Puts these files' checksums in the catalogs and manifests, so that this process takes them for the real."""
        for (name, id), checksums in self._checksums.items():
            monkeypatch.setitem(builtin_catalog(name).entries[id], "checksums", checksums)
        for name in (*self.annotations, "ytvt"):
            for parts in (manifest(name), manifest(name, "splits")):
                for part in list(parts.values()):
                    paths = [self.folder / upstream_path(part, file) for file in part.files]
                    if all(path.is_file() for path in paths):
                        monkeypatch.setitem(parts, part.name, with_contents(part, [p.read_bytes() for p in paths]))


def with_contents(part, contents):
    """The download `part`, with the sizes and checksums of other bytes."""
    files = [
        replace(file, bytes=len(content), sha256=hashlib.sha256(content).hexdigest())
        for file, content in zip(part.files, contents, strict=True)
    ]
    return replace(part, files=files)


def _made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _shots(n_frames, random):
    firsts = np.append(0, random.integers(40, 200, n_frames // 40).cumsum())
    firsts = firsts[firsts < n_frames]
    return np.column_stack((firsts, np.append(firsts[1:], n_frames) - 1))


def _selections(n_frames, annotators, random):
    """Each annotator takes 15% of the stretches of 60 frames."""
    stretches = -(-n_frames // 60)
    appeal = random.random(stretches) + random.random((annotators, stretches))
    return (appeal > np.quantile(appeal, 0.85, axis=1, keepdims=True)).repeat(60, axis=1)[:, :n_frames]


def _tvsum_video(entry, random):
    n_frames, clip = entry["n_frames"], round(2 * entry["fps"])
    clips = -(-n_frames // clip)
    ratings = random.integers(1, 4, clips) + random.integers(3, size=(20, clips))
    ratings = ratings.astype(np.uint8).repeat(clip, axis=1)[:, :n_frames]
    shots = _shots(n_frames, random)
    return {
        "user_scores": ratings,
        "gtscore": ((ratings[:, ::15].mean(axis=0) - 1) / 4).astype(np.float32),
        "shots": shots,
        "user_summary": np.array([summarize(row, shots) for row in ratings]),
    }


def _summe_video(entry, random):
    summaries = _selections(entry["n_frames"], 15, random)
    gtscore = summaries.mean(axis=0)[::15].astype(np.float32)
    return {"user_summary": summaries, "gtscore": gtscore, "shots": _shots(entry["n_frames"], random)}


def _fpvsum_video(entry, random):
    summaries = _selections(entry["n_frames"], 3, random)
    gtscore = summaries.mean(axis=0)[::15].astype(np.float32)
    return {"user_summary": summaries, "gtscore": gtscore, "binary_summary": summaries.sum(axis=0) >= 2}


def _write_tvsum(upstream, videos):
    """The MATLAB 7.3 file, the same as a zip of two TSVs, and Zhang et al.'s shots."""
    names = [builtin_catalog("tvsum").entries[id]["youtube_id"] for id in videos]
    titles = [f"Synthetic café {number}" for number in range(1, len(videos) + 1)]
    ratings = [video["user_scores"] for video in videos.values()]

    def characters(text):
        return np.frombuffer(text.encode(), np.uint8).astype(np.uint16)[:, None]

    columns = {"video": map(characters, names), "title": map(characters, titles), "user_anno": ratings}
    with h5py.File(_made(upstream / "tvsum/ydata-tvsum50.mat"), "w", userblock_size=512) as file:
        for column, cells in columns.items():
            references = [
                [file.create_dataset(f"#refs#/{column}{i}", data=cell, compression=1).ref]
                for i, cell in enumerate(cells)
            ]
            file.create_dataset(f"tvsum50/{column}", data=references, dtype=h5py.ref_dtype)
    with (upstream / "tvsum/ydata-tvsum50.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file, synthetic".ljust(124) + b"\x00\x02IM")

    info, lines = ["category\tvideo_id\ttitle\turl\tlength"], []
    for name, title, rows in zip(names, titles, ratings, strict=True):
        info.append(f"VT\t{name}\t{title}\t-\t0:00")
        lines += [f"{name}\tVT\t" + ",".join((row + ord("0")).tobytes().decode()) for row in rows]
    with zipfile.ZipFile(upstream / "tvsum/ydata-tvsum50-data.zip", "w") as archive:
        archive.writestr("data/ydata-tvsum50-info.tsv", "\n".join(info))
        archive.writestr("data/ydata-tvsum50-anno.tsv", "\n".join(lines))

    boundaries = [np.append(0, video["shots"][:, 1] + 1) for video in videos.values()]
    savemat(_made(upstream / "shots/shot_TVSum.mat"), {"shot_boundaries": np.array(boundaries, object)})


def _write_summe(upstream, videos):
    """A file for each video, and the shots as five result files hold them."""
    for id, video in videos.items():
        path = _made(upstream / "summe/GT" / f"{builtin_catalog('summe').entries[id]['aliases'][0]}.mat")
        savemat(path, {"user_score": video["user_summary"].T.astype(np.uint8)}, do_compression=True)
    for fold in range(5):
        lengths = {f"{id}/shot_lengths": np.diff(videos[id]["shots"])[:, 0] + 1 for id in list(videos)[fold::5]}
        write_h5(upstream / f"shots/summe_split{fold}_result.h5", lengths)


def _write_fpvsum(upstream, videos):
    consensus, labels = [], []
    for id, video in videos.items():
        rows = video["user_summary"].astype(np.uint8)
        consensus.append({"Name": id, "Score": rows.mean(axis=0), "Binary_score": video["binary_summary"]})
        labels += [{"Name": id, "Label": row} for row in rows]
    for name, records in (("gt_data", consensus), ("raw_data", labels)):
        savemat(_made(upstream / f"fpvsum/{name}.mat"), {name: np.array(records, object)}, do_compression=True)


def _write_ytvt(upstream):
    for part, numbers in (("train", range(8)), ("val", range(8, 10))):
        _made(upstream / f"ytvt/{part}_list.json").write_text(json.dumps([youtube_id(i) for i in numbers]))


def _write_rgb(folder, random):
    """A row for each whole two seconds."""
    for entry in builtin_catalog("tvsum").entries.values():
        rows = random.random((int(entry["n_frames"] / entry["fps"] / 2), RGB_WIDTH))
        np.save(_made(folder / f"{entry['youtube_id']}.npy"), rows.astype(np.float16))


def _write_captions(folder, name, videos, random):
    """The captions' file, and a community h5 with features in place of their embeddings."""
    captions, groups = {}, {}
    for id, video in videos.items():
        entry = builtin_catalog(name).entries[id]
        picks = np.arange(0, entry["n_frames"], 15)
        captions[entry.get("youtube_id") or entry["aliases"][0]] = {
            "picks": picks.tolist(),
            "captions": [f"synthetic frame {pick}" for pick in picks],
        }
        features = random.normal(size=(len(picks), CAPTIONS_WIDTH))
        features[:, 0] += 5 * video["gtscore"]  # something for a model to learn
        groups[id] = {
            "features": features.astype(np.float32),
            "gtscore": video["gtscore"],
            "picks": picks,
            "n_frames": entry["n_frames"],
            "change_points": video["shots"].astype(np.int32),
            "user_summary": video["user_summary"].astype(np.uint8),
        }
    _made(folder / f"upstream/captions/{name}_captions.json").write_text(json.dumps(captions))
    write_h5(folder / f"h5/{name}_captions.h5", groups)


def _write_splits(upstream, name, random):
    """Random folds in the files of PGL-SUM, DSNet and CSTA."""
    ids = random.permutation(builtin_catalog(name).ids).tolist()
    folds = [{"train_keys": [id for id in ids if id not in ids[i::5]], "test_keys": ids[i::5]} for i in range(5)]
    info = builtin_catalog(name).info
    h5 = f"../datasets/{info.community_file}.h5"
    texts = {
        "pgl-sum": json.dumps(folds),
        "dsnet": yaml.safe_dump([{part: [f"{h5}/{id}" for id in fold[part]] for part in fold} for fold in folds]),
        "csta": "".join(
            f"{info.title}/split{i}/{','.join(fold['train_keys'])}/{','.join(fold['test_keys'])}\n"
            for i, fold in enumerate(folds)
        ),
    }
    for paper, text in texts.items():
        _made(upstream / manifest(name, "splits")[paper].files[0].name).write_text(text)
