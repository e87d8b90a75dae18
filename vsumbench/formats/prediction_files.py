"""One prediction file, of any layout. To add a layout, add a module with `accepts` and `read` to LAYOUTS."""

from pathlib import Path

from vsumbench.core.errors import InputError
from vsumbench.core.files import first_bytes
from vsumbench.core.predictions import Predictions
from vsumbench.formats import h5_predictions, json_predictions, numpy_predictions, table_predictions

LAYOUTS = (h5_predictions, numpy_predictions, json_predictions, table_predictions)


def read_file(path: Path) -> Predictions:
    if not path.is_file():
        raise InputError(f"{path} is not there. Check the path.")
    head = first_bytes(path, 2)
    if not head:
        raise InputError(f"{path} is empty.")
    if head.startswith(b"\x80"):
        raise InputError(f"{path} is a pickle, which is never opened. Save it with numpy.savez or as JSON.")
    predictions: Predictions = next(layout for layout in LAYOUTS if layout.accepts(path)).read(path)
    if not predictions.folds or not all(predictions.folds.values()):
        raise InputError(f"{path} holds no videos, or has a fold without any.")
    return predictions
