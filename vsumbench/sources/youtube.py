"""YouTube: for training only, from the h5 that the field shares."""

from vsumbench.core.spec import DatasetInfo, DatasetSpec, Download, PublishedFeatures, published
from vsumbench.sources import ovp
from vsumbench.sources.bundles import DSNET, sspvs_h5

SPEC = DatasetSpec(
    DatasetInfo(
        name="youtube",
        title="YouTube",
        credit="de Avila, Lopes, da Luz and Araújo, 2011",
        licence="See the VSUMM authors",
        training_only=True,
        community_file="eccv16_dataset_youtube_google_pool5",
    ),
    annotations=("gtscore", "gtsummary"),
    citation=ovp.SPEC.citation,
    parts=[
        Download(
            "h5",
            [
                published(
                    "https://media.githubusercontent.com/media/sylvainma/Summarizer/1e8541014da22ae3b3d62343855a60702271b974/"
                    "summarizer/datasets/eccv16_dataset_youtube_google_pool5.h5",
                    "https://media.githubusercontent.com/media/mehryar72/RS-SUM/69461015f54ebbd2dfe21303edec46a1d41e3ad2/"
                    "data/youtube/eccv16_dataset_youtube_google_pool5.h5",
                    f"{DSNET}#eccv16_dataset_youtube_google_pool5.h5",
                    bytes=60_632_496,
                    sha256="2df860644854c1d0c567f5daa600e2b758c687856c13bf2baaaeb1e4583ecddd",
                    other_copies={121_385_000: "39985f1580a1e9be103ad1245c39d94ea30ea7b8d3c9016df948c4a523bad676"},
                ),
            ],
            features=PublishedFeatures("googlenet"),
            provides=["gtscore", "gtsummary"],
            elsewhere=ovp.BUNDLES,
        ),
        sspvs_h5("youtube", "eccv16_dataset_youtube_google_pool5.h5"),
    ],
)
