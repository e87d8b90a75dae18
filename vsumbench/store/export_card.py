"""The text of an exported folder's card."""

import re

from vsumbench.core.split import Split
from vsumbench.store.selection import Selection

_COLUMNS = """\
| Column | Meaning |
|---|---|
| `key`, `dataset`, `video` | `dataset/video`, and its two halves |
| `youtube_id`, `label` | The video's YouTube id and class, or null |
| `category`, `query`, `title`, `description` | Cleaned, lemmatised text; `raw_category` and so on hold the original |
| `n_frames`, `fps`, `picks` | Frames, frame rate (or null), and the frame of each step |
| `shots` | First and last frame of each shot, from 0, both included |
| `gtscore`, `gtsummary` | Mean annotation and key frames, per step |
| `user_summary`, `user_scores` | Annotators x frames: selections and ratings |
| `binary_summary` | A consensus summary, per frame |
"""
_FEATURE_COLUMNS = """\
| `features`, `starts` | Rows x width, and the first frame of each row |
| `target` | The mean of `gtscore` over each row's frames |
"""


def _plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|#&!~$])", r"\\\1", " ".join(text.split()))


def card_text(selection: Selection, split: Split | None) -> str:
    info = selection.target.info
    lines = [f"# {_plain(info.title or info.name)}", "", "A video summarization dataset, exported by vsumbench.", ""]
    if info.synthetic:
        lines += ["**This data is synthetic.**", ""]
    if split is not None:
        lines += [f"The split is {_plain(split.name)} (digest `{split.digest}`), with a config for each fold.", ""]
    config = ', "fold0"' if split else ""
    lines += [
        "```python",
        "import datasets",
        f'videos = datasets.load_dataset("THIS_FOLDER"{config}).with_format("numpy")',
    ]
    lines += [
        "```",
        "",
        "## Credit and terms",
        "",
        "Check the terms of each source before you publish this folder.",
        "",
    ]
    for name, dataset in selection.datasets.items():
        credit, licence = dataset.info.credit or "credit not recorded", dataset.info.licence or "terms not recorded"
        lines.append(f"- **{_plain(dataset.info.title or name)}**: {_plain(credit)}. {_plain(licence)}.")
        if features := selection.features.get(name):
            lines.append(f"  Features: {_plain(features.origin)}; {features.width} wide, {features.time_base}.")
    lines += ["", "## Columns", "", "What a video lacks is an empty list or empty text.", ""]
    return "\n".join([*lines, _COLUMNS + _FEATURE_COLUMNS * bool(selection.features)])
