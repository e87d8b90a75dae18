"""The two publications that hold files of several datasets: the SSPVS authors' figshare article, and DSNet's zip."""

from typing import Any

from vsumbench.core.spec import Download, OnFigshare, PublishedFeatures, published

SSPVS_ARTICLE = 29979121
SSPVS_PAGE = f"https://figshare.com/articles/journal_contribution/SSPVS/{SSPVS_ARTICLE}"
DSNET = "https://dl.dropboxusercontent.com/s/tdknvkpz1jp6iuz/dsnet_datasets.zip"


def _by_hand(files: str) -> str:
    return f"Get {files} from {SSPVS_PAGE} in a browser."


def sspvs_text(dataset: str, file: str, **more: Any) -> OnFigshare:
    return OnFigshare(
        "text", [], ["text"], advice=_by_hand(file), article=SSPVS_ARTICLE, dataset=dataset, names=[file], **more
    )


def sspvs_h5(dataset: str, member: str, *needs: str) -> OnFigshare:
    """What it `needs` comes from checked files first, and stays."""
    advice = _by_hand("data.zip")
    return OnFigshare(
        "sspvs-h5",
        [],
        [],
        list(needs),
        advice=advice,
        article=SSPVS_ARTICLE,
        dataset=dataset,
        names=["data.zip"],
        h5=member,
    )


def training_h5(dataset: str, **checksums: Any) -> list[Download]:
    """OVP's or YouTube's h5, which the same repositories and bundles hold."""
    name, github = f"eccv16_dataset_{dataset}_google_pool5.h5", "https://media.githubusercontent.com/media"
    file = published(
        f"{github}/sylvainma/Summarizer/1e8541014da22ae3b3d62343855a60702271b974/summarizer/datasets/{name}",
        f"{github}/mehryar72/RS-SUM/69461015f54ebbd2dfe21303edec46a1d41e3ad2/data/{dataset}/{name}",
        f"{DSNET}#{name}",
        **checksums,
    )
    bundles = [
        "datasets.tar of https://zenodo.org/records/4884870 (3.2 GB; unpack it first)",
        "the SSPVS authors' data.zip, which is the part sspvs-h5 of this dataset",
    ]
    h5 = Download("h5", [file], ["gtscore", "gtsummary"], features=PublishedFeatures("googlenet"), elsewhere=bundles)
    return [h5, sspvs_h5(dataset, name)]


YTVT_FEATURES = OnFigshare(
    "features",
    [],
    needs=["subset"],
    features=PublishedFeatures("googlenet", "The SSPVS authors' feat.zip: GoogLeNet, according to their paper"),
    advice=_by_hand("all parts of feat.zip") + " Unpack them into a folder (`7z x`).",
    article=SSPVS_ARTICLE,
    dataset="ytvt",
    names=["feat.z[0-9][0-9]", "feat.z[0-9][0-9][0-9]", "feat.zip"],
)
