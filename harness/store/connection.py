"""Open the MLflow store, translate its errors, and build its UI links and commands."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import mlflow
from filelock import FileLock
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from mlflow.tracking._model_registry.utils import _get_registry_uri_from_context
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from mlflow.utils.uri import is_databricks_unity_catalog_uri, is_oss_unity_catalog_uri
from requests import RequestException
from sqlalchemy.engine import make_url
from sqlalchemy.exc import SQLAlchemyError

from harness.common.shells import format_command
from harness.store.client import StoreClient
from harness.store.database import Database
from harness.store.permissions import translate_permission_errors
from harness.store.relocation import get_relocated_copy, relocate_artifact_paths
from harness.store.schema_version import MissingStoreError, check_schema_version
from zoo.errors import UserError
from zoo.files import is_disk_full

if TYPE_CHECKING:
    from harness.scoring.results import BenchmarkKey

DEFAULT_EXPERIMENT_NAME = "ppm-zoo"
SERVING_PORT = "5001"
LOCAL_UI_URL = "http://127.0.0.1:5000"
_STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error, RequestException)
_MLFLOW_DEFAULTS = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # With its own default, MLflow retries an unreachable server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
}


class ReadOnlyStoreError(UserError):
    """A command that writes was run on a read-only store."""

    def __init__(self, database: Database) -> None:
        super().__init__(
            f"The store {database.path} is read-only, and this command writes to it. "
            "Use a writable copy of its directory, or set MLFLOW_TRACKING_URI."
        )


@contextmanager
def configure_mlflow() -> Iterator[None]:
    """Apply `_MLFLOW_DEFAULTS` and mute MLflow's log handlers, for the duration of the block only.

    MLflow logs a database error with its traceback before it raises the same error.
    """
    missing_defaults = {name: value for name, value in _MLFLOW_DEFAULTS.items() if name not in os.environ}
    os.environ.update(missing_defaults)
    with ExitStack() as stack:
        for name in missing_defaults:
            stack.callback(os.environ.pop, name, None)
        for handler in logging.getLogger("mlflow").handlers:
            handler.addFilter(reject_all := lambda record: False)
            stack.callback(handler.removeFilter, reject_all)
        yield


@contextmanager
def translate_store_errors() -> Iterator[None]:
    """Raise store failures and full-disk errors in the block as a `UserError` with a one-line message."""
    resume_hint = "Finished fits are cached, and the same command resumes."
    try:
        with configure_mlflow(), translate_permission_errors():
            yield
    except UserError:
        raise
    except Exception as error:
        if is_disk_full(error):
            raise UserError(f"The disk is full. Free some space. {resume_hint}") from None
        if isinstance(error, _STORE_ERRORS):
            raise UserError(f"The MLflow store failed: {_summarize_error(error)}. {resume_hint}") from None
        raise


def fetch_all_pages(search: Callable[..., Any]) -> list[Any]:
    """Call a paginated MLflow `search` until its page token is exhausted, and return all items."""
    items = list(page := search())
    while page.token:
        items += (page := search(page_token=page.token))
    return items


def _summarize_error(error: Exception) -> str:
    return str(error).partition("\n")[0][:300].rstrip(".")


def _get_experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", DEFAULT_EXPERIMENT_NAME)


def _reject_unity_catalog() -> None:
    registry_uri = mlflow.get_registry_uri()
    if is_databricks_unity_catalog_uri(registry_uri) or is_oss_unity_catalog_uri(registry_uri):
        raise UserError(
            "Unity Catalog is not supported as the model registry: it requires <catalog>.<schema>.<model> "
            "names, and ppm-zoo uses <dataset>-<task>. Set MLFLOW_REGISTRY_URI to an MLflow server or a "
            "database."
        )


@dataclass(frozen=True)
class Store:
    """A connection to an MLflow tracking store and model registry."""

    client: StoreClient
    uri: str
    #: The SQLite file, if the store is one.
    database: Database | None = None
    #: Cache of artifact URIs by run id, filled by `search_runs`.
    run_locations: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    @configure_mlflow()
    def open(cls, create: bool = True) -> Self:
        """Open the store at MLFLOW_TRACKING_URI, by default `mlflow.db` in the working directory.

        With `create`, a missing store and experiment are created. Without it, nothing is created, and the
        store may be read-only. A database schema is never migrated.
        """
        # MLflow caches artifact locations by run id, and a copy of a store has the same ids.
        _artifact_repos_cache.clear()
        if create:
            _reject_unity_catalog()
        uri = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else "sqlite:///mlflow.db"
        try:
            if (registry_uri := _get_registry_uri_from_context()) and registry_uri != uri:
                check_schema_version(registry_uri, create)
            if uri.startswith("sqlite:///"):
                return cls._open_sqlite(Database.from_uri(uri), create)
            check_schema_version(uri, create)
            store = cls(StoreClient(uri), uri)
            if create:
                with translate_permission_errors():
                    store._ensure_experiment()
            return store
        except (*_STORE_ERRORS, OSError, ImportError) as error:
            if is_disk_full(error):
                raise UserError("The disk is full. Free some space, and run the command again.") from None
            cause = _summarize_error(error)
            raise UserError(f"Cannot open the MLflow store: {cause}. Check MLFLOW_TRACKING_URI.") from None

    @classmethod
    def _open_sqlite(cls, database: Database, create: bool) -> Self:
        if not create and database.is_uninitialized():
            raise MissingStoreError(str(database.path))
        if database.is_read_only:
            if create:
                raise ReadOnlyStoreError(database)
            check_schema_version(database.uri, create)
            return cls(StoreClient(get_relocated_copy(database).uri), database.uri, database)

        database.path.parent.mkdir(parents=True, exist_ok=True)
        # Concurrent initialization by two processes can corrupt a new SQLite store.
        with FileLock(f"{database.path}.lock"):
            if database.is_uninitialized():
                database.create()
            check_schema_version(database.uri, create)
            relocate_artifact_paths(database)
            store = cls(StoreClient(database.uri), database.uri, database)
            if create:
                store._ensure_experiment()
        return store

    def _ensure_experiment(self) -> None:
        if self._find_experiment() is None:
            artifact_location = self.database.artifact_directory.as_uri() if self.database else None
            self.client.create_experiment(_get_experiment_name(), artifact_location)

    def _find_experiment(self) -> Experiment | None:
        # `mlflow run` passes on its experiment, which is the default one (0) unless the user chose another.
        experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID", "0")
        if experiment_id != "0":
            return self.client.get_experiment(experiment_id)
        experiment = self.client.get_experiment_by_name(_get_experiment_name())
        if experiment and experiment.lifecycle_stage != "active":
            raise UserError(
                f"The experiment {experiment.name!r} is deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME."
            )
        return experiment

    @cached_property
    def experiment_id(self) -> str:
        """The id of the selected experiment. It is looked up on first use: loading a model needs none."""
        if (experiment := self._find_experiment()) is None:
            raise UserError(
                f"The store {self.display_uri} has no experiment {_get_experiment_name()!r}. "
                "Run a benchmark, or set MLFLOW_EXPERIMENT_NAME."
            )
        return experiment.experiment_id

    @property
    def is_read_only(self) -> bool:
        return self.database is not None and self.database.is_read_only

    def require_writable(self) -> None:
        """Raise `ReadOnlyStoreError` if the store is read-only."""
        if self.database and self.database.is_read_only:
            raise ReadOnlyStoreError(self.database)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def display_uri(self) -> str:
        """The tracking URI with its password masked."""
        return make_url(self.uri).render_as_string() if "@" in self.uri else self.uri

    def format_ui_command(self) -> str | None:
        """Return the shell command that starts the MLflow UI, or `None` for a tracking server."""
        argv = ["mlflow", "ui", "--backend-store-uri", self.display_uri]
        return None if self.is_server else format_command(argv)

    def format_serve_command(self, model_uri: str) -> str:
        """Return the shell command that serves `model_uri` from this store on `SERVING_PORT`."""
        argv = [
            "mlflow",
            "models",
            "serve",
            "-m",
            model_uri,
            "--env-manager",
            "local",
            "--port",
            SERVING_PORT,
        ]
        return format_command(argv, {"MLFLOW_TRACKING_URI": self.display_uri})

    def get_view_route(self, benchmark_digest: str) -> str:
        """Return the URL fragment of a benchmark's saved ranking view in the MLflow UI."""
        query = f"viewStateShareKey={benchmark_digest}&workflowType=machine_learning"
        return f"#/experiments/{self.experiment_id}/runs?{query}"

    def get_leaderboard_url(self, benchmark_key: BenchmarkKey) -> str:
        """Return the full URL of the ranking view that publishing a leaderboard saves."""
        base_url = self.display_uri.rstrip("/") if self.is_server else LOCAL_UI_URL
        return f"{base_url}/{self.get_view_route(benchmark_key.digest)}"
