import os

import pytest
from hypothesis import settings

import harness  # noqa: F401  (sets the libraries' environment before they load)

# huggingface_hub reads this on import, and its HTTP client overflows on a very large value.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "60"

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolate_environment(tmp_path_factory):
    """Redirect the cache, unset the user's MLflow store, and limit each test worker to one core."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("MLFLOW_TRACKING", "MLFLOW_EXPERIMENT")):
                patch.delenv(name)
        patch.setenv("PPM_ZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        patch.setenv("COLUMNS", "160")
        yield


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """The bytes of an initialized SQLite store. Initialization takes seconds, so tests copy these."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_registered_models()
    return path.read_bytes()


@pytest.fixture
def workdir(tmp_path, monkeypatch, empty_store):
    """A temporary working directory that contains only an empty store."""
    (tmp_path / "mlflow.db").write_bytes(empty_store)
    monkeypatch.chdir(tmp_path)
    return tmp_path
