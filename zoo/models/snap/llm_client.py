"""Client for the chat completions endpoint of an OpenAI-compatible server."""

import os
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from zoo.errors import UserError
from zoo.models.snap.template_generation import ChatFunction, Messages

API_KEY_VARIABLE = "PPM_ZOO_LLM_KEY"
_MAX_RETRY_DELAY_SECONDS = 60


class _BoundedRetry(Retry):
    """Retry policy that caps `Retry-After`, which can be several hours when a quota is exceeded."""

    def parse_retry_after(self, retry_after: str) -> float:
        return min(super().parse_retry_after(retry_after), _MAX_RETRY_DELAY_SECONDS)


# HTTP 429 and 5xx responses are retried after 0, 2, 4 and 8 seconds, or after `Retry-After`.
_RETRY_POLICY = _BoundedRetry(
    total=4,
    connect=0,
    read=False,
    other=0,
    allowed_methods=["POST"],
    status_forcelist=[429, *range(500, 600)],
    backoff_factor=1,
    raise_on_status=False,
)


def build_server_chat(url: str, model: str, timeout: float) -> ChatFunction:
    """Build a chat function that posts to `{url}/chat/completions`, and raises `UserError` on failure.

    Args:
        url: the API's base URL, such as http://localhost:8000/v1.
        model: the model name that is sent to the server.
        timeout: the request timeout in seconds.
    """
    unsupported_params: set[str] = set()

    def send_request(messages: Messages, attempt: int) -> requests.Response:
        """Post with a reproducible temperature and seed, omitting parameters that the server rejects."""
        sampling_params = {"temperature": 0.7 if attempt else 0.0, "seed": attempt}
        params = {name: value for name, value in sampling_params.items() if name not in unsupported_params}
        response = _post_completion(url, {"model": model, "messages": messages, **params}, timeout)
        rejected_params = {name for name in params if name in response.text}
        if response.status_code in (400, 422) and rejected_params:
            unsupported_params.update(rejected_params)
            return send_request(messages, attempt)
        return response

    def complete_chat(messages: Messages, attempt: int) -> str:
        try:
            response = send_request(messages, attempt)
            if response.status_code == 200:
                return str(response.json()["choices"][0]["message"]["content"])
            cause = f"returned HTTP {response.status_code} ({response.text[:200]!r})"
        except requests.Timeout:
            cause = f"did not respond within llm_timeout={timeout:g} s"
        except requests.JSONDecodeError, LookupError, TypeError:
            cause = "returned a body that is not a chat completion"
        except requests.RequestException as error:
            cause = f"is unreachable ({type(error).__name__})"
        raise UserError(f"The LLM server {cause}. Check llm_url, llm and the variable {API_KEY_VARIABLE}.")

    return complete_chat


def _post_completion(url: str, body: dict[str, Any], timeout: float) -> requests.Response:
    headers = {"Authorization": f"Bearer {key}"} if (key := os.environ.get(API_KEY_VARIABLE)) else {}
    endpoint = f"{url.rstrip('/')}/chat/completions"
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY_POLICY))
        # Following a redirect would send values from the log to a host that the user did not configure.
        return session.post(endpoint, json=body, headers=headers, timeout=timeout, allow_redirects=False)
