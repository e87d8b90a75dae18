"""Reading one TVSum video through Hugging Face `datasets`, against h5py; and a table of scores, against pandas."""

import time
import timeit

import h5py
import numpy as np
import pandas as pd
from common import DATA, cpu_seconds, store_with_tvsum

import vsumbench as vb


def milliseconds_each(read):
    def read_all():
        for index in range(50):
            read(index)

    return min(cpu_seconds(read_all)[0] for _ in range(7)) / 50 * 1e3


def h5py_milliseconds(path):
    with h5py.File(path) as file:
        return milliseconds_each(lambda index: file[f"video_{index + 1}"]["features"][()])


def cpu_milliseconds(read, path, **options):
    return min(timeit.repeat(lambda: read(path, **options), timer=time.process_time, number=1, repeat=9)) * 1e3


def read_tables(home):
    random = np.random.default_rng(0)
    scores = {video.id: random.random(video.n_frames) for video in vb.load("tvsum")}
    table = pd.concat(pd.DataFrame({"video": id, "frame": range(len(s)), "score": s}) for id, s in scores.items())
    table.to_csv(home / "plain.csv", index=False)
    table.to_parquet(home / "table.parquet", index=False)
    european = {"sep": ";", "decimal": ","}
    sheet = f"My scores;;\n;;\n{table.to_csv(index=False, **european)};;\n"
    (home / "spreadsheet.csv").write_text(sheet, encoding="utf-8-sig", newline="\r\n")
    for name, read, options in (
        ("plain.csv", pd.read_csv, {}),
        ("spreadsheet.csv", pd.read_csv, european | {"skiprows": 2}),
        ("table.parquet", pd.read_parquet, {}),
    ):
        np.testing.assert_equal(dict(vb.read_predictions(home / name).folds[None]), scores)
        ours, theirs = (
            cpu_milliseconds(vb.read_predictions, home / name),
            cpu_milliseconds(read, home / name, **options),
        )
        print(f"{name}, {len(table):,} rows: {ours:.0f} ms of CPU, {ours / theirs:.1f} x pandas' {theirs:.0f} ms")


def main():
    with store_with_tvsum() as home:
        rows = vb.load_dataset("tvsum")["train"]
        plain = h5py_milliseconds(vb.export("tvsum", home / "plain.h5")[0])
        packed = h5py_milliseconds(DATA / "h5/tvsum_captions.h5")
        print(f"h5py, a video's features: {plain:.2f} ms uncompressed, {packed:.2f} ms gzip")
        for title, table in (("features", rows.select_columns("features")), ("a whole row", rows)):
            taken = milliseconds_each(table.__getitem__)
            print(f"datasets, {title}: {taken:.2f} ms, {taken / plain:.1f} x uncompressed, {taken / packed:.1f} x gzip")
        read_tables(home)


if __name__ == "__main__":
    main()
