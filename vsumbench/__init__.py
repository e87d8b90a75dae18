"""Datasets, splits, scoring and baselines for video summarization.

Names are imported when first used, so that `import vsumbench` is quick and scoring never loads torch.
"""

from importlib import import_module
from typing import Any

from vsumbench.core.version import __version__

_HOMES = {
    "baselines.ablations": ("ablate",),
    "baselines.predicting": ("load_checkpoint", "predict"),
    "baselines.pretraining": ("pretrain",),
    "baselines.experiment": ("run", "train"),
    "baselines.model": ("Model",),
    "baselines.network": ("Network",),
    "baselines.own_loop": ("PredictionWriter", "collate", "unpad"),
    "baselines.query_features": ("add_queries",),
    "baselines.settings": ("Settings", "TrainingSettings"),
    "baselines.torch_metric": ("TorchMetric",),
    "baselines.tuning": ("tune",),
    "baselines.summarize": ("summarize_video",),
    "builders.existing_dataset": ("build_features", "build_text", "download_videos"),
    "builders.folder": ("build_folder",),
    "builders.from_features": ("build_from_features", "build_text_features"),
    "builders.journal": ("build_status",),
    "builders.youtube.datasets": ("build_classification", "build_ytvt"),
    "builders.extractors": ("Extraction",),
    "builders.youtube": ("YouTube",),
    "classification.classifier": ("load_classifier", "train_classifier"),
    "classification.classify": ("classify",),
    "core.dataset": ("Dataset", "FeatureSet"),
    "core.errors": ("InputError", "MissingDataError", "VsumbenchError"),
    "core.predictions": ("Predictions",),
    "core.protocol": ("Protocol",),
    "core.provenance": ("Provenance",),
    "core.split": ("Fold", "Split"),
    "core.time_base": ("TimeBase",),
    "core.video": ("Video",),
    "formats.own_predictions": ("write_predictions",),
    "formats.split_files": ("write_split",),
    "leaderboard.check": ("check_boards",),
    "leaderboard.create": ("complete_board", "new_board"),
    "leaderboard.submit": ("submit",),
    "paper.bibliography": ("cite",),
    "paper.comparison_plot": ("plot_comparison",),
    "paper.main_table": ("table",),
    "scoring.compare": ("compare",),
    "scoring.evaluate": ("evaluate",),
    "scoring.protocols": ("get_protocol",),
    "scoring.references": ("references",),
    "scoring.method": ("Method", "read_method", "read_predictions"),
    "scoring.metric": ("Metric",),
    "scoring.result": ("Result", "load_result"),
    "scoring.scorecard": ("score",),
    "scoring.signature": ("Signature",),
    "report.table": ("Table",),
    "store.import_files": ("add_features", "add_text"),
    "store.export": ("export",),
    "store.hugging_face": ("load_dataset",),
    "store.library": ("get_data", "load"),
    "store.remove": ("remove_data",),
    "store.named_splits": ("audit_split", "load_split", "make_split"),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
# Listed nowhere, so that `from vsumbench import *` and `help` work without torch.
_NEED_TORCH = ("Network", "TorchMetric")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'vsumbench' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"vsumbench.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


__all__ = ["__version__", *(name for name in _MODULES if name not in _NEED_TORCH)]
