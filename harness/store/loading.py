"""Load a packaged model from a directory or a model URI. MLflow is imported only for a URI."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.packaging.loading import load_packaged_predictor
from zoo.errors import UserError
from zoo.inference.predictor import Predictor


@contextmanager
def open_model_directory(model_uri: str | Path) -> Iterator[Path]:
    """Yield a read-only local directory with the model's files. A directory path needs no store."""
    if (path := Path(model_uri).expanduser()).is_dir():
        yield path
        return
    if ":/" not in str(model_uri):
        raise UserError(f"There is no directory {path.absolute()}. Pass a path or models:/<name>@champion.")
    # Importing MLflow takes longer than computing a typical worklist.
    from harness.store.fetching import fetch_model_directory

    with fetch_model_directory(str(model_uri)) as directory:
        yield directory


def load_predictor(model_uri: str | Path) -> Predictor:
    """Load the predictor from a model directory or an MLflow model URI."""
    with open_model_directory(model_uri) as directory:
        return load_packaged_predictor(directory)
