"""The two publications that hold files of several datasets: the SSPVS authors' figshare article, and DSNet's zip."""

from typing import Any

from vsumbench.core.spec import OnFigshare, PublishedFeatures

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
