import contextlib

import pytest


@pytest.fixture(scope="session")
def enter_new_store(tmp_path_factory, empty_store):
    """A context manager that changes to a new directory with an empty store, for module-scoped fixtures."""

    def enter_directory():
        directory = tmp_path_factory.mktemp("workdir")
        (directory / "mlflow.db").write_bytes(empty_store)
        return contextlib.chdir(directory)

    return enter_directory
