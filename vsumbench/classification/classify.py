"""The evaluation from end to end. Whatever can be refused is refused before the classifier is trained."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from vsumbench.baselines.data import FeatureInfo
from vsumbench.baselines.runs.predicting import Checkpoint
from vsumbench.classification.classifier import Classifier, configure_classifier, load_classifier, train_classifier
from vsumbench.classification.judging import judge_rows
from vsumbench.classification.methods import ADVICE, evaluation_of, model_list, summarizer_of, train_summarizers
from vsumbench.classification.result import REFERENCES, Classification
from vsumbench.classification.videos import Videos, choose_videos
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, listed, option
from vsumbench.core.files import PathLike
from vsumbench.core.protocol import Protocol
from vsumbench.core.split import Split
from vsumbench.scoring.evaluation import check_epoch_applies
from vsumbench.scoring.inputs import Given
from vsumbench.scoring.names import named_sources, recorded_names
from vsumbench.scoring.request import ReadingOptions, Request
from vsumbench.scoring.signature import SYNTHETIC, Signature, Tested
from vsumbench.store.library import as_dataset

PROTOCOL_VERSION = 1
RATIOS = (0.05, 0.10, 0.15)
MAX_DRAWS = 1000


def classify(
    methods: Mapping[str, Given | Checkpoint] | Sequence[Given] | PathLike,
    dataset: Dataset | str,
    *,
    features: str | None = None,
    split: Split | PathLike | None = None,
    ratios: Iterable[float | str] | str | float = RATIOS,
    draws: int = 10,
    selection: str = "knapsack",
    classifier: Classifier | PathLike | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    train_on: Dataset | str | None = None,
    models: Iterable[str] | None = None,
    train_preset: str | None = None,
    pretrained: PathLike | None = None,
    device: str = "auto",
    threads: int = 1,
    boards_folder: PathLike | None = None,
    **reading: Unpack[ReadingOptions],
) -> Classification:
    """Judge summaries by whether a frozen classifier still recognises each video's class.

    The classifier is also tested on full videos, random crops and summaries of random scores.

    Args:
        methods: Paths, or `{name: path, checkpoint or predictions}`. None may have been trained on a test video.
        dataset: A dataset whose videos have classes, or its name.
        features: The feature set that the classifier reads. By default, the dataset's own.
        split: A split with one fold. By default `classification`, which tests on 30% of each class.
        ratios: The summaries' lengths as shares of a video, such as `[0.05, 0.1]` or `"5%,10%"`.
        draws: The number of random crops, and of random scores, for each video.
        selection: `knapsack` over shots, or `top-frames` for a dataset without shots.
        classifier: A trained classifier or its file. By default, one is trained and kept in the store.
        preset: The classifier's preset: `paper` (the default) or `small`.
        settings: Settings that override the classifier's preset.
        seed: The seed of the classifier, and of the baselines that `train_on` trains.
        train_on: Also judge baselines that are trained on all of this other dataset.
        models: The baselines for `train_on`. By default, the eight in Table 4 of the SSPVS paper, but for
            `sspvs-text` where the text names the class.
        train_preset: Those baselines' preset: `paper` (the default) or `small`.
        pretrained: What `pretrain` wrote, for `sspvs` and `sspvs-text`.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        threads: CPU threads.
        boards_folder: Where the boards of `"BOARD:ENTRY"` are. By default, the shipped ones.
        **reading: The keywords of `evaluate` that say how files are read, such as `epoch` and `time_base`.

    Returns:
        A table of accuracies. `table[name][ratio]` is one cell.

    Example:
        ```python
        demo = vb.load("demo")
        table = vb.classify({"annotations": {video.id: video.gtscore for video in demo}}, demo, preset="small")
        print(table["annotations"][0.15].accuracy)
        ```
    """
    check_options(reading, ReadingOptions, "classify")
    budgets = _ratios(ratios)
    protocol = Protocol(budget=budgets[-1], selection=selection)  # type: ignore[arg-type]
    if not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"The number of random draws must be from 1 to {MAX_DRAWS}; found {draws}.")
    if train_on is None and (models or train_preset or pretrained):
        given = listed(map(option, ("models", "train_preset", "pretrained")))
        raise InputError(f"{given} say which baselines to train. Add {option('train_on')}.")
    if classifier is not None and (preset or settings):
        raise InputError(f"A stored classifier is frozen. Give {option('classifier')} or settings for one, not both.")
    dataset, preset = as_dataset(dataset), preset or "paper"
    sources = named_sources([methods] if isinstance(methods, str | os.PathLike) else methods, dataset.name)
    videos = choose_videos(dataset, features, split)
    to_train = [] if train_on is None else model_list(models, videos)
    if taken := [name for name in sources if name in REFERENCES or name in to_train]:
        raise InputError(f"The table already has a row named {listed(taken)}. Choose another.")

    if selection == "knapsack":
        videos.require_shots()
    if classifier is None:
        configure_classifier(preset, settings)
    else:
        classifier = classifier if isinstance(classifier, Classifier) else load_classifier(classifier)
        classifier.check(videos)
    request = Request.of(dataset, split=videos.split, protocol=protocol, **reading)
    request = replace(request, any_training=True, leak_advice=ADVICE)
    evaluations = {
        name: evaluation_of(source, videos, request, device, boards_folder) for name, source in sources.items()
    }
    check_epoch_applies(list(evaluations.values()))
    judged = [summarizer_of(name, evaluation) for name, evaluation in evaluations.items()]
    if not isinstance(methods, Mapping):
        names = recorded_names({each.row.name: each.row.provenance.method for each in judged}, [*REFERENCES, *to_train])
        judged = [replace(each, row=replace(each.row, name=names[each.row.name])) for each in judged]
    where: dict[str, Any] = {"device": device, "threads": threads}
    if train_on is not None:
        trained = train_summarizers(
            as_dataset(train_on), to_train, videos, seed, pretrained, preset=train_preset or "paper", **where
        )
        ours = [summarizer_of(name, evaluation_of(each, videos, request, device)) for name, each in trained.items()]
        judged = ours + judged
    frozen = classifier or train_classifier(
        dataset, features=features, split=videos.split, preset=preset, settings=settings, seed=seed, **where
    )
    with frozen.judging(device, threads) as judge:
        rows = judge_rows(judge, videos, judged, protocol, budgets, draws)
    record = frozen.record
    synthetic = videos.dataset.info.synthetic or record.provenance.synthetic
    about: dict[str, Any] = {"digest": frozen.digest, "preset": record.provenance.preset, "settings": record.settings}
    about |= {"seed": record.provenance.seed, "epoch": record.epoch, "training_videos": len(record.seen)}
    table = Classification(
        _signature(videos, frozen, selection, draws, synthetic),
        videos.split.name,
        FeatureInfo.of(videos.features).family,
        selection,
        budgets,
        about,
        frozen.classes,
        videos.test,
        rows,
    )
    notes = list(table.caveats())
    if unchecked := [name for name, result in table.comparison.methods.items() if result.held_out != "checked"]:
        notes.append(
            f"No record of training videos: {listed(unchecked)}. Their scores hold only if none was a test video."
        )
    return replace(table, notes=notes + [f"{each.row.name}: {note}" for each in judged for note in each.notes])


def _ratios(given: Iterable[float | str] | str | float) -> list[float]:
    if isinstance(given, str):
        given = given.split(",")
    elif not isinstance(given, Iterable):
        given = [given]
    texts = [str(item).strip() for item in given]
    try:
        ratios = sorted({round(float(text.removesuffix("%")) / (100 if "%" in text else 1), 9) for text in texts})
    except ValueError:
        ratios = []
    if not ratios or not all(0 < ratio < 1 for ratio in ratios):
        raise InputError(f"Ratios lie between 0 and 1, such as 0.05,0.1 or 5%,10%; found {','.join(texts)!r}.")
    return ratios


def _signature(videos: Videos, classifier: Classifier, selection: str, draws: int, synthetic: bool) -> Signature:
    def cuts(id: str) -> str:
        video, starts = videos.dataset[id], videos.features.starts(id, len(videos.features.arrays[id]))
        shots = video.shots.tolist() if selection == "knapsack" and video.shots is not None else None
        return digest(video.n_frames, video.picks.tolist(), starts.tolist(), shots)

    tested = digest(videos.digest(videos.test), *map(cuts, videos.test))
    protocol = f"classification-v{PROTOCOL_VERSION},{selection},{draws}draws"
    digests = {"classifier": classifier.digest[:8], "tested": tested[:8]}
    return Signature.of(
        videos.dataset.name, Tested.in_split(videos.split), protocol, digests, [SYNTHETIC] if synthetic else []
    )
