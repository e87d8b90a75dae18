import pytest

import vsumbench as vb
from vsumbench.classification.classifier import train_classifier
from vsumbench.classification.classify import classify


@pytest.fixture(scope="session")
def frozen(tmp_path_factory):
    """The small classifier of the demo dataset."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VSUMBENCH_HOME", str(tmp_path_factory.mktemp("classifier")))
        return train_classifier("demo", preset="small")


@pytest.fixture
def judge(frozen):
    """`classify` on the demo with that classifier, and few draws."""
    return lambda methods, **options: classify(methods, "demo", **{"classifier": frozen, "draws": 1} | options)


@pytest.fixture
def demo():
    return vb.load("demo")


@pytest.fixture
def tested(demo):
    return sorted(key.partition("/")[2] for key in vb.load_split("classification", demo).folds[0].test)


@pytest.fixture
def truth(demo):
    return {video.id: video.gtscore for video in demo}
