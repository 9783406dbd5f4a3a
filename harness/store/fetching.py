"""Resolve a model URI to a local directory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import get_model_name_and_version

from harness.store.connection import Store, configure_mlflow
from harness.store.relocation import to_local_path
from harness.store.transitions import WARNING_TAG
from zoo.errors import UserError, format_list


@contextmanager
def fetch_model_directory(model_uri: str) -> Iterator[Path]:
    """Yield the model's artifact directory if it is local, otherwise a temporary download of it."""
    store = Store.open(create=False)
    with configure_mlflow(), tempfile.TemporaryDirectory() as download_directory:
        try:
            if (directory := _find_local_directory(store, model_uri)) is None:
                download = partial(mlflow.artifacts.download_artifacts, dst_path=download_directory)
                directory = Path(download(model_uri, tracking_uri=store.client.tracking_uri))
        except (MlflowException, OSError) as error:
            names = [model.name for model in store.client.search_registered_models()]
            raise UserError(
                f"Cannot load {model_uri}: {str(error).rstrip('.')}. A model URI has the form "
                "models:/<name>@champion, in the store that MLFLOW_TRACKING_URI names. "
                f"Registered models: {format_list(names) or 'none'}."
            ) from None
        if not directory.is_dir():
            raise UserError(f"The files of {model_uri} are missing from {directory}. Restore or retrain it.")
        yield directory


@configure_mlflow()
def get_model_warning(model_uri: str) -> str | None:
    """Return the `WARNING_TAG` of the registered version at `model_uri`, or `None` if it has none."""
    client = Store.open(create=False).client
    match get_model_name_and_version(client, model_uri):
        case (name, version):
            return client.get_model_version(name, version).tags.get(WARNING_TAG)
    return None


def _find_local_directory(store: Store, model_uri: str) -> Path | None:
    """Return the artifact directory of a model in a SQLite store, or `None` for other stores and URIs.

    This uses `store.client`. MLflow's download would reopen the store, and miss a read-only store's
    relocation.
    """
    if store.database is None or not model_uri.startswith("models:/"):
        return None
    match get_model_name_and_version(store.client, model_uri):
        case (name, version):
            return to_local_path(store.client.get_model_version_download_uri(name, version))
        case (model_id,):
            return to_local_path(store.client.get_logged_model(model_id).artifact_location)
    return None
