"""Downloading, verifying and caching a catalogue log."""

import gzip
import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from harness.common import directories
from harness.logs.catalogue.download import DatasetUnavailableError
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.readers import files
from harness.logs.simulators.traces import build_trace_table
from zoo.errors import UserError

CONTENT = build_trace_table(["AB", "ABC"]).to_csv(index=False).encode()
TRUNCATED_CONTENT = CONTENT[:-27]


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serve `tiny.csv` from a local HTTP server, and replace the catalogue by one card with its URL."""
    (tmp_path / "www").mkdir()
    (tmp_path / "www" / "tiny.csv").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    http_server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
    source = {
        "file": "tiny.csv",
        "url": f"http://127.0.0.1:{http_server.server_port}/tiny.csv",
        "checksum": f"sha256:{hashlib.sha256(CONTENT).hexdigest()}",
    }
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets" / "tiny.yaml").write_text(
        yaml.safe_dump({"description": "tiny", "source": source})
    )
    monkeypatch.setattr(directories, "get_bundled_path", lambda name: tmp_path / name)
    monkeypatch.setenv("PPM_ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PPM_ZOO_DATA", str(tmp_path / "data"))
    yield http_server
    http_server.shutdown()
    http_server.server_close()


@pytest.fixture
def download_path(tmp_path):
    return tmp_path / "cache" / "downloads" / "tiny.csv"


def test_open_log_downloads_file_to_cache(download_path):
    assert len(open_log("tiny").events) == 5
    assert download_path.read_bytes() == CONTENT


def test_open_log_reuses_parsed_table(tmp_path, monkeypatch):
    expected = open_log("tiny").events.fingerprint
    shutil.rmtree(tmp_path / "www")
    monkeypatch.setattr(files, "read_table", None)
    assert open_log("tiny").events.fingerprint == expected


@pytest.mark.parametrize(
    "corrupt_content",
    [lambda content: content[:200], lambda content: content.replace(b"case", b"cask")],
    ids=["truncated", "modified"],
)
def test_get_or_parse_table_rebuilds_corrupt_cache_file(corrupt_content, tmp_path):
    expected = open_log("tiny").fingerprint
    (cache_path,) = (tmp_path / "cache" / "parsed").glob("*.parquet")
    original_content = cache_path.read_bytes()
    cache_path.write_bytes(corrupt_content(original_content))
    assert open_log("tiny").fingerprint == expected
    assert cache_path.read_bytes() == original_content


def test_open_log_bypasses_cache_for_different_options():
    assert len(open_log("tiny").events.ids) == 2
    swapped_log = open_log("tiny", Reading(case="activity", activity="case"))
    assert (len(swapped_log.events.ids), swapped_log.is_as_published) == (3, False)


def test_fetch_file_replaces_corrupt_download(download_path):
    download_path.parent.mkdir(parents=True)
    download_path.write_bytes(TRUNCATED_CONTENT)
    assert len(open_log("tiny").events) == 5
    assert download_path.read_bytes() == CONTENT


def test_fetch_file_reads_data_directory_without_modifying_it(tmp_path):
    (tmp_path / "www").rename(tmp_path / "data")
    assert len(open_log("tiny").events) == 5
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["tiny.csv"]


def test_fetch_file_reads_gzip_copy_in_data_directory(tmp_path):
    (tmp_path / "www" / "tiny.csv").unlink()
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "tiny.csv.gz").write_bytes(gzip.compress(CONTENT))
    assert len(open_log("tiny").events) == 5


@pytest.mark.parametrize(
    "content",
    [gzip.compress(TRUNCATED_CONTENT), gzip.compress(CONTENT)[:-9], CONTENT],
    ids=["other-content", "truncated", "uncompressed"],
)
def test_fetch_file_rejects_corrupt_gzip_copy(content, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "tiny.csv.gz").write_bytes(content)
    with pytest.raises(UserError, match="does not have the checksum"):
        open_log("tiny")


def test_fetch_file_rejects_user_file_with_checksum_mismatch(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "tiny.csv").write_bytes(TRUNCATED_CONTENT)
    with pytest.raises(UserError, match="does not have the checksum"):
        open_log("tiny")
    assert (tmp_path / "data" / "tiny.csv").read_bytes() == TRUNCATED_CONTENT


@pytest.mark.parametrize(
    ("failure", "cause"),
    [("missing", "404"), ("truncated", "checksum mismatch"), ("offline", "request failed")],
)
def test_fetch_file_reports_cause_and_remedy_of_failed_download(
    failure, cause, server, download_path, tmp_path
):
    if failure == "missing":
        (tmp_path / "www" / "tiny.csv").unlink()
    elif failure == "truncated":
        (tmp_path / "www" / "tiny.csv").write_bytes(TRUNCATED_CONTENT)
    else:
        server.shutdown()
        server.server_close()
    message = f"{cause}.*Put the file 'tiny.csv' in {tmp_path / 'data'}"
    with pytest.raises(DatasetUnavailableError, match=message):
        open_log("tiny")
    assert not download_path.exists()
