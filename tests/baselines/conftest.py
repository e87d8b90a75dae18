import pytest

from support.tiny_baselines import save_bert, save_resnet


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    """With CSTA's image network inside, where `quick` looks for it."""
    folder = save_bert(tmp_path_factory.mktemp("bert"))
    save_resnet(folder / "resnet")
    return folder
