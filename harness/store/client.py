"""An MLflow client whose upserts are safe between concurrent runs."""

import re
from collections.abc import Callable
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

_DUPLICATE_KEY_PATTERN = re.compile("IntegrityError|UniqueViolation")


def _retry_on_duplicate_key(method_name: str) -> Callable[..., None]:
    """Wrap a client method. MLflow selects a row and then inserts it, so another process can insert first."""

    def upsert(client: MlflowClient, *args: Any, **kwargs: Any) -> None:
        method = getattr(MlflowClient, method_name)
        try:
            method(client, *args, **kwargs)
        except MlflowException as error:
            if not _DUPLICATE_KEY_PATTERN.search(str(error)):
                raise
            method(client, *args, **kwargs)

    return upsert


class StoreClient(MlflowClient):
    """Retries an upsert of a row that runs share. The second attempt updates the other process's row."""

    set_experiment_tag = _retry_on_duplicate_key("set_experiment_tag")
    set_model_version_tag = _retry_on_duplicate_key("set_model_version_tag")
    set_registered_model_alias = _retry_on_duplicate_key("set_registered_model_alias")
    set_registered_model_tag = _retry_on_duplicate_key("set_registered_model_tag")
