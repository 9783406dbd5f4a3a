"""Detection of URLs such as `postgresql://user:password@host/database`, and masking of their secrets."""

import re
from urllib.parse import unquote

_MASK = "***"
# A scheme has at least two characters, unlike a Windows drive letter. JDBC URLs add the prefix `jdbc:`.
_SCHEME_PATTERN = re.compile(r"\s*((?:[a-z][\w+]+:)+)//", re.IGNORECASE)
# The password extends to the last @, which users often do not escape. `host:5432/name?user=a@b` has none.
_CREDENTIALS_PATTERN = re.compile(r"(:/+[^:/]*:)(?!\d+/[^@]*\?)(.+)(?=@)", re.DOTALL)
_SECRET_PARAMETER = re.compile(r"((?:password|passwd|pwd|secret|token|odbc_connect)=)([^&]+)", re.IGNORECASE)
# MLflow loads models from these schemes, and needs the unmasked URI.
_MODEL_SCHEMES = ("models:", "runs:", "dbfs:", "ftp:", "sftp:")
_unmasked_urls: dict[str, str] = {}


def is_url(text: object) -> bool:
    """Return whether `text` is a string that starts with `scheme://`."""
    return isinstance(text, str) and _SCHEME_PATTERN.match(text) is not None


def mask_password(url: str) -> str:
    """Replace the password and the secret query parameters of `url` with `***`."""
    return _SECRET_PARAMETER.sub(rf"\1{_MASK}", _CREDENTIALS_PATTERN.sub(rf"\1{_MASK}", url))


def has_password(url: str) -> bool:
    """Return whether `url` contains a password or a secret query parameter."""
    return mask_password(url) != url


def split_password(url: str) -> tuple[str, str | None]:
    """Return `url` without the password that follows the user name, and the decoded password or `None`."""
    match = _CREDENTIALS_PATTERN.search(url)
    if match is None:
        return url, None
    return url[: match.start(2) - 1] + url[match.end(2) :], unquote(match[2])


def redact_secrets(message: str, url: str, password: str | None) -> str:
    """Replace `password` and the secret query parameters of `url` with `***` in `message`."""
    secrets = [password, *(unquote(match[2]) for match in _SECRET_PARAMETER.finditer(url))]
    for secret in filter(None, secrets):
        message = message.replace(secret, _MASK)
    return message


def mask_argument(argument: str) -> str:
    """Mask the password in a command-line argument, so that no message can contain it.

    `unmask_url` recovers the original URL.
    """
    option_prefix, url = "", argument
    if argument.startswith("--") and "=" in argument:
        option, _, url = argument.partition("=")
        option_prefix = f"{option}="
    if not is_url(url) or url.startswith(_MODEL_SCHEMES) or not has_password(url):
        return argument
    _unmasked_urls[mask_password(url)] = url
    return option_prefix + mask_password(url)


def unmask_url(url: str) -> str:
    """Return the original of a URL that `mask_argument` masked, and any other `url` unchanged."""
    return _unmasked_urls.get(url, url)
