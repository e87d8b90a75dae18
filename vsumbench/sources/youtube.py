"""YouTube: for training only, from the h5 that the field shares."""

from vsumbench.core.spec import DatasetInfo, DatasetSpec
from vsumbench.sources import ovp
from vsumbench.sources.bundles import training_h5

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
    parts=training_h5(
        "youtube",
        bytes=60_632_496,
        sha256="2df860644854c1d0c567f5daa600e2b758c687856c13bf2baaaeb1e4583ecddd",
        other_copies={121_385_000: "39985f1580a1e9be103ad1245c39d94ea30ea7b8d3c9016df948c4a523bad676"},
    ),
)
