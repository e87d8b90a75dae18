"""Datasets, splits, scoring and baselines for video summarization.

The public names are listed in `__init__.pyi`. Each is imported when first used, so that `import vsumbench` is quick
and scoring never loads torch.
"""

import lazy_loader

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)

# Without the two classes that derive from torch's, so that `from vsumbench import *` and `help` work without it.
__all__ = [name for name in _names if name not in ("Network", "TorchMetric")]


def __dir__() -> list[str]:
    return __all__
