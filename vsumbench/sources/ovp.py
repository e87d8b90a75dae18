"""OVP: for training only, from the h5 that the field shares."""

from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec
from vsumbench.sources.bundles import training_h5

SPEC = DatasetSpec(
    DatasetInfo(
        name="ovp",
        title="OVP",
        credit="The Open Video Project; summaries by de Avila, Lopes, da Luz and Araújo, 2011",
        licence="See the Open Video Project and the VSUMM authors",
        training_only=True,
        community_file="eccv16_dataset_ovp_google_pool5",
    ),
    annotations=("gtscore", "gtsummary"),
    citation=Citation(
        "article",
        "avila2011vsumm",
        {
            "author": "Sandra de Avila and Ana Lopes and Antonio da Luz and Arnaldo Araújo",
            "title": "VSUMM: A mechanism designed to produce static video summaries and a novel evaluation method",
            "journal": "Pattern Recognition Letters",
            "volume": "32",
            "number": "1",
            "year": "2011",
        },
    ),
    parts=training_h5(
        "ovp",
        bytes=40_816_768,
        sha256="cdb0ffb5bdfaa8d416d61f9ff5dcdd8cfd57e58647f641f189a6f690d17e4398",
        other_copies={81_693_024: "c64dddbc4ed1f8b0618c82f418a40a9ea408a4b942b0e0759a9e225ba8667184"},
    ),
)
