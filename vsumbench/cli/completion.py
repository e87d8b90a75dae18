"""The names that the shell offers where the choices depend on the store or on registries."""

import typer


def datasets() -> list[str]:
    from vsumbench.store.backings import dataset_names

    return dataset_names()


def splits(context: typer.Context) -> list[str]:
    from vsumbench.store.library import open_dataset
    from vsumbench.store.named_splits import split_names

    name = context.params.get("dataset")
    return list(split_names(open_dataset(name))) if name in datasets() else []


def protocols() -> list[str]:
    from vsumbench.scoring.protocols import PROTOCOLS

    return list(PROTOCOLS)


def models() -> list[str]:
    from vsumbench.baselines.models import model_names

    return model_names()


def boards() -> list[str]:
    from vsumbench.scoring.boards.folder import open_boards

    return [board.name for board in open_boards()]
