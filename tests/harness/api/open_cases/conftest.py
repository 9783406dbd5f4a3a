import pytest

from harness import api
from tests.harness.api.open_cases.simulation import TRUNCATED_LOG


@pytest.fixture(scope="session")
def model():
    return api.fit(TRUNCATED_LOG, "remaining-time", "lightgbm:rounds=80")


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    return str(model.save(tmp_path_factory.mktemp("model")))


@pytest.fixture(scope="module")
def worklist(model):
    return model.predict(TRUNCATED_LOG, show="priority").set_index("case")
