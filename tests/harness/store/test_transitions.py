"""Promotion and version search on a real tracking server, behind a proxy that refuses chosen requests."""

import itertools
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from mlflow import MlflowClient

from harness import api
from harness.store.aliases import Aliases, search_versions
from harness.store.connection import Store
from harness.store.registry import update_version_description
from harness.store.transitions import WARNING_TAG
from tests.support import simulate_order_table, start_server, truncate_log
from zoo.errors import UserError

INITIAL_ALIASES = {"previous": "2", "champion": "3", "challenger": "4"}
EXPECTED_ALIASES = {
    "promote": {"previous": "3", "champion": "4"},
    "rollback": {"previous": "1", "champion": "2", "challenger": "3"},
}


class ProxyHandler(BaseHTTPRequestHandler):
    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.server.get_error_status(self.command, self.path), b"Refused"
        if not status:
            url, headers = self.server.upstream + self.path, {"Content-Type": self.headers["Content-Type"]}
            response = requests.request(self.command, url, data=body, headers=headers, timeout=60)
            status, content = response.status_code, response.content
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward_request  # noqa: N815

    def log_message(self, *_):
        pass


def refuse_deletion(method, path):
    """Return 403 for DELETE requests, as MLflow's basic auth does for an account with EDIT permission."""
    return 403 if method == "DELETE" else None


@pytest.fixture(scope="module")
def tracking_url(tmp_path_factory, empty_store):
    directory = tmp_path_factory.mktemp("server")
    (directory / "mlflow.db").write_bytes(empty_store)
    command = ("mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1")
    with start_server(
        *command, cwd=directory, health_path="/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"
    ) as url:
        MlflowClient(url).create_experiment("ppm-zoo")
        yield url


@pytest.fixture
def proxy(tracking_url, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as proxy:
        proxy.upstream, proxy.get_error_status = tracking_url, refuse_deletion
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        yield proxy
        proxy.shutdown()


@pytest.fixture
def client(tracking_url):
    return MlflowClient(tracking_url)


def create_model(client):
    name = client.create_registered_model(uuid.uuid4().hex).name
    run = client.create_run("0").info
    for number in range(4):
        tags = {"data": str(number), "replaced": str(number or "")}
        client.create_model_version(name, run.artifact_uri, run.run_id, tags)
    reset_aliases(client, name)
    return name


def reset_aliases(client, name):
    for alias, number in INITIAL_ALIASES.items():
        client.set_registered_model_alias(name, alias, number)


def get_stored_aliases(client, name):
    """Return the stored aliases, except those that point to the same version as `@champion`."""
    stored = client.get_registered_model(name).aliases
    return {key: value for key, value in stored.items() if key == "champion" or value != stored["champion"]}


def fail_write(failing_index, is_outage):
    """Return a handler that fails write `failing_index` with 503, and with `is_outage` every later
    request.
    """
    write_count = 0

    def get_error_status(method, path):
        nonlocal write_count
        write_count += method != "GET"
        if write_count > failing_index if is_outage else method != "GET" and write_count == failing_index + 1:
            return 503
        return refuse_deletion(method, path)

    return get_error_status


@pytest.mark.parametrize("is_outage", [False, True])
@pytest.mark.parametrize("command", EXPECTED_ALIASES)
def test_transition_is_atomic_and_resumable_after_failure_at_each_write(proxy, client, command, is_outage):
    name, run_command = create_model(client), getattr(api, command)
    for failing_index in itertools.count():
        reset_aliases(client, name)
        proxy.get_error_status = fail_write(failing_index, is_outage)
        try:
            run_command(name)
            break
        except UserError:
            proxy.get_error_status = refuse_deletion
        assert Aliases.from_registry(Store.open(), name).version_numbers in (
            INITIAL_ALIASES,
            EXPECTED_ALIASES[command],
        )
        if not is_outage:
            assert get_stored_aliases(client, name) in (INITIAL_ALIASES, EXPECTED_ALIASES[command])
        run_command(name)
        assert get_stored_aliases(client, name) == EXPECTED_ALIASES[command]
    assert failing_index >= 6
    assert get_stored_aliases(client, name) == EXPECTED_ALIASES[command]


@pytest.mark.parametrize("command", EXPECTED_ALIASES)
def test_transition_reports_missing_permission_on_403(proxy, client, command):
    name = create_model(client)
    proxy.get_error_status = lambda method, path: 403 if path.endswith("/alias") else None
    with pytest.raises(UserError, match=r"lacks permission.*EDIT") as error:
        getattr(api, command)(name)
    assert "resumes" not in str(error.value)
    assert client.get_registered_model(name).aliases == INITIAL_ALIASES


def test_promote_without_manage_permission_leaves_no_challenger_to_promote(proxy, client):
    name = create_model(client)
    api.promote(name)
    with pytest.raises(UserError, match="has no @challenger"):
        api.promote(name)


def test_update_version_description_clears_warning_without_manage_permission(proxy, client):
    name = create_model(client)
    for warning in ("Unreliable.", ""):
        update_version_description(Store.open(), client.get_model_version(name, "1"), "card", warning)
        assert client.get_model_version(name, "1").tags[WARNING_TAG] == warning


def test_benchmark_replaces_champion_without_manage_permission(proxy, client):
    for model in ("baseline", "markov"):
        api.benchmark(
            truncate_log(simulate_order_table(60))[0], name="shop", task="next-activity", model=model
        )
    expected = {"baseline": "1", "previous": "2", "markov": "3", "champion": "4"}
    assert client.get_registered_model("shop-next-activity").aliases == expected


@pytest.mark.parametrize("refused_method", ["POST", "PUT"])
def test_benchmark_reports_missing_permission_on_403(proxy, refused_method):
    def refuse_write(method, path):
        return 403 if method == refused_method and not path.endswith("/search") else None

    proxy.get_error_status = refuse_write
    with pytest.raises(UserError, match="lacks permission"):
        api.benchmark(simulate_order_table(40), name="refused", task="next-activity", model="baseline")


def test_search_versions_stays_below_url_limit(proxy, client):
    name, run_ids = create_model(client), [uuid.uuid4().hex for _ in range(300)]
    for index in (0, -1):
        run = client.create_run("0").info
        run_ids[index] = client.create_model_version(name, run.artifact_uri, run.run_id).run_id
    proxy.get_error_status = lambda method, path: 414 if len(path) > 2000 else None
    assert [version.run_id for version in search_versions(Store.open(), run_ids)] == [run_ids[0], run_ids[-1]]
