"""Template generation against a local mock of an OpenAI-compatible server."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from harness.logs.simulators.chat import simulate_chat
from tests.support import build_problem, build_training_data
from zoo.errors import UserError
from zoo.model import Runtime
from zoo.models.snap.renderer import STORY_SPACE, StoryRenderer, _generate_llm_template
from zoo.settings import get_defaults


class MockLlmHandler(BaseHTTPRequestHandler):
    """Records each request, and responds with the next item of `server.replies`.

    An item is a function from the prompt's fields to the completion, an HTTP status code, the message of an
    HTTP 400 response, or a delay in seconds (a float) after which the connection is closed.
    """

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = SimpleNamespace(path=self.path, authorization=self.headers.get("Authorization"), body=body)
        self.server.requests.append(request)
        reply = self.server.replies.pop(0)
        if isinstance(reply, float):
            time.sleep(reply)
            return
        status_code, response_body = reply, {}
        if callable(reply):
            prompt_lines = body["messages"][2]["content"].splitlines()
            fields = [line.partition(",")[0] for line in prompt_lines if line[0] == "{"]
            status_code, response_body = 200, {"choices": [{"message": {"content": reply(fields)}}]}
        elif isinstance(reply, str):
            status_code, response_body = 400, {"error": {"message": reply}}
        self.send_response(status_code)
        if status_code == 429:
            self.send_header("Retry-After", "7200")
        self.send_header("Location", "/redirected")
        self.end_headers()
        self.wfile.write(json.dumps(response_body).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def llm_server():
    # The cache key contains the server's port, which the operating system can reuse.
    _generate_llm_template.cache_clear()
    with ThreadingHTTPServer(("127.0.0.1", 0), MockLlmHandler) as server:
        server.replies, server.requests = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def chat_data():
    return build_training_data(build_problem(simulate_chat(60)))


@pytest.fixture
def request_template(llm_server, chat_data):
    """A function that queues the server's replies, fits a renderer and returns its template."""

    def fit_template(replies, **overrides):
        llm_server.replies += replies
        params = {
            "llm": "mock",
            "llm_url": f"http://127.0.0.1:{llm_server.server_port}/v1",
            "domain": "support",
        }
        return StoryRenderer.fit(
            chat_data, get_defaults(STORY_SPACE) | params | overrides, Runtime()
        ).template

    return fit_template


@pytest.fixture
def retry_delays(monkeypatch):
    """The delays, in seconds, that the client requests between retries. It does not sleep."""
    delays = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=delays.append))
    return delays


def join_fields(fields):
    return " and ".join(fields)


def get_last_message(request):
    return request.body["messages"][-1]["content"]


def test_generate_template_retries_with_validation_error(llm_server, request_template):
    replies = [lambda fields: "{activity}", lambda fields: " ".join([*fields, "{mood}"]), join_fields]
    assert request_template(replies).startswith("{activity} and {")
    assert "lacks the field" in get_last_message(llm_server.requests[1])
    assert "unknown field {mood}" in get_last_message(llm_server.requests[2])


def test_generate_template_prompt_has_domain_and_few_example_values(llm_server, request_template, chat_data):
    request_template([join_fields])
    prompt = get_last_message(llm_server.requests[0])
    assert prompt.startswith("Process: support")
    assert sum(text in prompt for text in chat_data.events.attributes["user_utterance"].names) <= 6


def test_server_chat_sends_api_key_to_completions_endpoint(llm_server, request_template, monkeypatch):
    monkeypatch.setenv("PPM_ZOO_LLM_KEY", "secret")
    request_template([lambda fields: "{activity}", join_fields])
    destinations = {(request.path, request.authorization) for request in llm_server.requests}
    assert destinations == {("/v1/chat/completions", "Bearer secret")}


def test_server_chat_retries_transient_errors_with_backoff(request_template, retry_delays):
    assert request_template([429, 503, 500, join_fields]).startswith("{activity} and {")
    assert retry_delays == [60, 2, 4]


def test_server_chat_omits_rejected_temperature(llm_server, request_template):
    replies = ["Unsupported value: 'temperature'", lambda fields: "{activity}", join_fields]
    assert request_template(replies).startswith("{activity} and {")
    sampling_params = [
        (request.body.get("temperature"), request.body["seed"]) for request in llm_server.requests
    ]
    assert sampling_params == [(0, 0), (None, 0), (None, 1)]


@pytest.mark.parametrize(
    ("replies", "expected_message"),
    [
        ([lambda fields: "Once upon a time"] * 4, "no valid template in 4 attempts"),
        ([500] * 5, "returned HTTP 500"),
        ([401], "returned HTTP 401"),
        (["bad temperature"] * 2, "returned HTTP 400"),
        ([307], "returned HTTP 307"),
        ([200], "not a chat completion"),
        ([1.5], "did not respond within llm_timeout=0.5 s"),
    ],
)
def test_fit_reports_cause_of_server_failure(
    llm_server, request_template, retry_delays, replies, expected_message
):
    with pytest.raises(UserError, match=expected_message):
        request_template(replies, llm_timeout=0.5 if replies == [1.5] else 30)
    assert len(llm_server.requests) == len(replies)
