"""Reading one TVSum video through Hugging Face `datasets`, against h5py."""

import h5py
from common import DATA, seconds, store_with_tvsum

import vsumbench as vb


def milliseconds_each(read):
    def read_all():
        for index in range(50):
            read(index)

    return min(seconds(read_all)[0] for _ in range(7)) / 50 * 1e3


def h5py_milliseconds(path):
    with h5py.File(path) as file:
        return milliseconds_each(lambda index: file[f"video_{index + 1}"]["features"][()])


def main():
    with store_with_tvsum() as home:
        rows = vb.load_dataset("tvsum")["train"]
        plain = h5py_milliseconds(vb.export("tvsum", home / "plain.h5")[0])
        packed = h5py_milliseconds(DATA / "h5/tvsum_captions.h5")
        print(f"h5py, a video's features: {plain:.2f} ms uncompressed, {packed:.2f} ms gzip")
        for title, table in (("features", rows.select_columns("features")), ("a whole row", rows)):
            taken = milliseconds_each(table.__getitem__)
            print(f"datasets, {title}: {taken:.2f} ms, {taken / plain:.1f} x uncompressed, {taken / packed:.1f} x gzip")


if __name__ == "__main__":
    main()
