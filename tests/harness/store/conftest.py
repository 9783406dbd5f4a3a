import contextlib
import shutil

import pytest

from harness import api
from tests.support import simulate_order_table


@pytest.fixture(scope="session")
def original_directory(tmp_path_factory, empty_store):
    """A working directory after one benchmark. Tests must not modify it, and use copies instead."""
    directory = tmp_path_factory.mktemp("original")
    (directory / "mlflow.db").write_bytes(empty_store)
    with contextlib.chdir(directory):
        api.benchmark(simulate_order_table(60), task="next-activity", model="markov")
    return directory


@pytest.fixture
def copied_directory(original_directory, tmp_path, monkeypatch):
    """A copy of `original_directory` as the working directory, with a name that needs URL escaping."""
    directory = shutil.copytree(original_directory, tmp_path / "Zoë's 100%20 copy")
    monkeypatch.chdir(directory)
    return directory
