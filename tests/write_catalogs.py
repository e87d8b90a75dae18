"""Writes each datasets/NAME/catalog.csv, and the top of its card, so that plain `datasets.load_dataset` opens it.

Run it after a change to a catalog.json or to a canonical split.
"""

import hashlib
import re

import pandas as pd
import yaml

import vsumbench as vb
from vsumbench.core.catalog import builtin_catalog, catalogued_names
from vsumbench.core.files import shipped

TYPES = {"n_frames": "int32", "fps": "float64"}


def table(name):
    catalog = builtin_catalog(name)
    folds = [] if catalog.info.training_only else vb.load_split("canonical", name).folds
    parts = [{key: part for part, keys in fold.parts.items() for key in keys} for fold in folds]
    rows = [
        {"video": id, "name": next(iter(entry.get("aliases", ())), None)}
        | {field: entry.get(field) for field in ("youtube_id", "label", "n_frames", "fps")}
        | {f"fold{number}": part_of.get(f"{name}/{id}") for number, part_of in enumerate(parts)}
        for id, entry in catalog.entries.items()
    ]
    return pd.DataFrame(rows, dtype=object).dropna(axis="columns", how="all")


def files(name):
    rows, folder = table(name), shipped("datasets") / name
    text = rows.to_csv(index=False, lineterminator="\n")
    types = TYPES | ({"label": {"class_label": {"names": sorted(set(rows["label"]))}}} if "label" in rows else {})
    # `datasets` keys its cache on the card and not on the data.
    config = {"config_name": "default", "data_files": "catalog.csv"}
    config["description"] = hashlib.sha256(text.encode()).hexdigest()[:16]
    features = [{"name": column, "dtype": types.get(column, "string")} for column in rows]
    head = {"configs": [config], "dataset_info": {"features": features}}
    card = re.sub(r"(?s)\A---\n.*?\n---\n\n", "", (folder / "README.md").read_text("utf-8"))
    top = yaml.safe_dump(head, sort_keys=False, default_flow_style=None, width=120)
    return {folder / "catalog.csv": text, folder / "README.md": f"---\n{top}---\n\n{card}"}


if __name__ == "__main__":
    for name in catalogued_names():
        for path, text in files(name).items():
            path.write_bytes(text.encode())
