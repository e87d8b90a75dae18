"""Which of a file's columns or fields holds the scores."""

from collections.abc import Callable, Collection
from pathlib import Path

from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.predictions import Kind
from vsumbench.core.tables import plain_name, warn_unread

SCORE_FIELDS = ("score", "scores", "importance_score", "importance_scores", "importance", "prediction", "pred")
SUMMARY_FIELDS = ("machine_summary", "summary")
FIELDS = SCORE_FIELDS + SUMMARY_FIELDS
# What repositories save beside their scores: annotations, shots, and figures of their own.
COMPANIONS = {
    *("gtscore", "gt_score", "gtsummary", "user_summary", "user_scores", "machine_scores", *SUMMARY_FIELDS),
    *("change_points", "n_frame_per_seg", "segment", "shot_lengths", "selected_shot_idxs", "picks", "n_frames"),
    *("n_steps", "video_name", "fm", "fscore", "f_score", "precision", "recall"),
}
_SCORE_WORDS = {*SCORE_FIELDS, "preds", "predictions", "predicted", "prob", "probs", "logit", "logits", "output"}
_LABEL_WORDS = {"gt", "true", "truth", "target", "label", "user", "human"}
_OTHER_WORDS = {"time", "timestamp", "second", "seconds", "start", "end", "shot", "fps", "epoch", "seed", "note"}


def _is_known_otherwise(name: str) -> bool:
    return plain_name(name) in COMPANIONS or bool(set(plain_name(name).split("_")) & (_LABEL_WORDS | _OTHER_WORDS))


def may_be_scores(name: str) -> bool:
    words = set(plain_name(name).split("_"))
    return bool(words & _SCORE_WORDS) and not words & _LABEL_WORDS and plain_name(name) not in COMPANIONS


def score_field(
    names: Collection[str], column: str | None, where: object, is_array: Callable[[str], bool], in_table: bool = False
) -> str | None:
    """The one to read, if any is of a known spelling. Scores come first: a file's summary has its own shots."""
    plain = {name: plain_name(name) for name in names}
    if column is not None:
        found = [column] if column in plain else [name for name in plain if plain[name] == plain_name(column)]
    else:
        found = [name for name in plain if plain[name] in SCORE_FIELDS]
        found = found or [name for name in plain if plain[name] in SUMMARY_FIELDS]
        if found:
            # Labels go by `importance` too, or in a table by `score`, so an unknown name may be the method's.
            doubtful = plain[found[0]] == "importance" or (in_table and not plain[found[0]].startswith("pred"))
            others = (name for name in plain if name not in found and not _is_known_otherwise(name))
            found += [name for name in others if (doubtful or may_be_scores(name)) and is_array(name)]
    if len(found) > 1:
        raise InputError(
            f"{where} has {listed(map(repr, found))}, and each may be the predictions. "
            f"Choose one, as in {option('column', found[-1])}."
        )
    return found[0] if found else None


def no_scores(names: Collection[str], column: str | None, where: object) -> str:
    wanted = f"none of {listed(FIELDS)}" if column is None else f"no {column!r}"
    return f"{where} has {listed(names) or 'nothing'} but {wanted}. Name the predictions with {option('column')}."


def kind_of(field: str) -> Kind | None:
    return "summary" if plain_name(field) in SUMMARY_FIELDS else None


def warn_of_others(names: Collection[str], path: Path) -> None:
    warn_unread([name for name in names if plain_name(name) not in COMPANIONS], path)
