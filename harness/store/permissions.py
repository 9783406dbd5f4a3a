"""Detect and translate a tracking server's permission errors (HTTP 403), which a retry does not resolve."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from mlflow.exceptions import MlflowException
from requests import HTTPError

from zoo.errors import UserError


def is_permission_denied(error: Exception) -> bool:
    """Return whether `error` is an HTTP 403: an `HTTPError` for uploads, otherwise an `MlflowException`."""
    if isinstance(error, HTTPError):
        return error.response is not None and error.response.status_code == HTTPStatus.FORBIDDEN
    return isinstance(error, MlflowException) and error.error_code == "PERMISSION_DENIED"


@contextmanager
def translate_permission_errors(permission: str = "EDIT") -> Iterator[None]:
    """Raise a 403 as a `UserError` that names the `permission` level which the block requires."""
    try:
        yield
    except (MlflowException, HTTPError) as error:
        if not is_permission_denied(error):
            raise
        raise UserError(
            f"The MLflow server refused a request (403): this account lacks permission. Ask the server's "
            f"administrator for {permission} permission on the experiment and its registered models. "
            f"Details: {str(error).partition('\n')[0][:300]}"
        ) from None
