"""YTVT: the authors' lists of YouTube ids. Its text and features come through the general readers."""

import re
from pathlib import Path

from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError
from vsumbench.core.files import first_bytes, read_json
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.core.video import Record
from vsumbench.sources.bundles import YTVT_FEATURES, sspvs_text

YOUTUBE_ID = re.compile(r"[A-Za-z0-9_-]{11}")


def read(path: Path, catalog: Catalog) -> dict[str, Record] | None:
    if not re.match(rb'(\xef\xbb\xbf)?\s*\[\s*"', first_bytes(path)):
        return None
    ids = read_json(path)
    if not any(isinstance(id, str) and YOUTUBE_ID.fullmatch(id) for id in ids):
        return None
    for position, id in enumerate(ids):
        if not isinstance(id, str) or not YOUTUBE_ID.fullmatch(id):
            raise InputError(f"{path}: item {position} is {repr(id)[:40]}, not an 11-character YouTube id.")
    subset = {"train_list": {"subset": "train"}, "val_list": {"subset": "validation"}}.get(path.stem, {})
    return {id: {"youtube_id": id, **subset} for id in ids}


SPEC = DatasetSpec(
    DatasetInfo(
        name="ytvt",
        title="YTVT",
        credit="Li, Ke, Gong and Zhang: the SSPVS paper and HopLee6/SSPVS-PyTorch",
        licence="Non-commercial use",
        training_only=True,
    ),
    annotations=(),
    citation=Citation(
        "misc",
        "li-sspvs",
        {
            "author": "Haopeng Li and Qiuhong Ke and Mingming Gong and Rui Zhang",
            "title": "Video Summarization Based on Video-text Representation",
            "url": "https://github.com/HopLee6/SSPVS-PyTorch",
        },
    ),
    read_file=read,
    any_id=YOUTUBE_ID,
    parts=[
        Download(
            "lists",
            [
                published(
                    "https://raw.githubusercontent.com/HopLee6/SSPVS-PyTorch/e472200069b1697e392f7ac278593c973026b680/"
                    "ssl/list_file/train_list.json",
                    bytes=46_818,
                    sha256="311bb5c1b09d20862b6c5b62374ac3de7aa06508099fbc8513d5d9c758545628",
                ),
                published(
                    "https://raw.githubusercontent.com/HopLee6/SSPVS-PyTorch/e472200069b1697e392f7ac278593c973026b680/"
                    "ssl/list_file/val_list.json",
                    bytes=11_725,
                    sha256="1de16dab59f6b3269cdf43f5e6ffab10b89f351b9f96c3c789b4a743ba1b2278",
                ),
            ],
            provides=["subset"],
        ),
        sspvs_text("ytvt", "YTVT.zip", fills=["title"], needs=["subset"]),
        YTVT_FEATURES,
    ],
)
