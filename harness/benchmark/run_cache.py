"""Lets a benchmark that repeats the latest one skip its store queries, its ranking and its report.

The cache is valid only while the store and the installed code are as that run left them. A tracking server
cannot tell whether it has changed, so only a SQLite store is supported.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import mlflow

import harness
import zoo
from harness.common.directories import get_bundled_path, get_cache_directory, get_run_cache_path
from harness.common.files import compute_metadata_digest
from harness.common.naming import compute_digest
from harness.common.version import VERSION
from harness.io.writer import OutputDirectory
from harness.leaderboard.leaderboard import Leaderboard
from harness.store.connection import Store
from harness.store.state import compute_ranking_input_digest, compute_store_digest
from zoo.files import write_atomically


@dataclass(frozen=True)
class _CachedRun:
    #: The digest of the code, the publishing options and the store after the run.
    state_digest: str
    #: The keys of each plan's results, in order.
    result_keys: list[list[str]]
    output_digest: str
    leaderboard: Leaderboard


class RunCache:
    """Compares the plans of a run with those of the latest run, and replaces that in the end.

    `options` are the JSON values that the leaderboard depends on, besides the results.
    """

    def __init__(self, store: Store, output: OutputDirectory, *options: object) -> None:
        self._store, self._output = store, output
        has_own_registry = mlflow.get_registry_uri() == mlflow.get_tracking_uri()
        self._database = store.database if has_own_registry else None
        self._request = [store.uri, store.experiment_id, str(output.path), _compute_code_digest(), *options]
        self._result_keys: list[list[str]] = []
        self._cached_run = _read_cached_run() if self._database else None

    def add_plan(self, result_keys: list[str]) -> bool:
        """Add the next plan. Return whether the store is as the latest run left it, with the same plans."""
        self._result_keys.append(result_keys)
        run = self._get_valid_run()
        return run is not None and run.result_keys[: len(self._result_keys)] == self._result_keys

    def get_or_publish(self, publish: Callable[[], Leaderboard], is_complete: bool) -> Leaderboard:
        """Return the cached leaderboard if the plans, the store and the outputs are unchanged.

        Otherwise call `publish`, and cache its result if `is_complete`: a rerun has nothing to retry.
        """
        if self._database is None or not is_complete:
            return publish()
        run = self._get_valid_run()
        if run and (run.result_keys, run.output_digest) == (self._result_keys, self._compute_output_digest()):
            return run.leaderboard
        input_digest, leaderboard = compute_ranking_input_digest(self._database), publish()
        state_digest = self._compute_state_digest()
        # Another process may have changed the store since it was read.
        if input_digest == compute_ranking_input_digest(self._database) and self._covers_plans(leaderboard):
            run = _CachedRun(state_digest, self._result_keys, self._compute_output_digest(), leaderboard)
            _write_cached_run(run)
        return leaderboard

    def _get_valid_run(self) -> _CachedRun | None:
        if self._cached_run and self._cached_run.state_digest != self._compute_state_digest():
            self._cached_run = None
        return self._cached_run

    def _covers_plans(self, leaderboard: Leaderboard) -> bool:
        """Return whether `leaderboard` has every requested result, and every report snapshot is complete."""
        rankings = leaderboard.rankings
        keys = {result.key for item in rankings for result in (*item.seed_results, *item.unfinished_results)}
        has_results = all(map(keys.issuperset, self._result_keys))
        return has_results and all(snapshot.is_complete for snapshot in leaderboard.snapshots.values())

    def _compute_state_digest(self) -> str:
        assert self._database
        return compute_digest(self._request, compute_store_digest(self._database))

    def _compute_output_digest(self) -> str:
        return compute_metadata_digest(self._output.list_written_files())


def _get_checksum_path() -> Path:
    """Return the file with the digest of the cached run. It is per-user, unlike a working directory."""
    return get_cache_directory() / "runs" / compute_digest(str(get_run_cache_path()))


def _write_cached_run(run: _CachedRun) -> None:
    content = pickle.dumps(run, pickle.HIGHEST_PROTOCOL)
    # A benchmark on the user's own log does not otherwise need a writable cache directory.
    with suppress(OSError):
        with write_atomically(_get_checksum_path()) as path:
            path.write_bytes(hashlib.sha256(content).digest())
        with write_atomically(get_run_cache_path()) as path:
            path.write_bytes(content)


def _read_cached_run() -> _CachedRun | None:
    """Load the latest run. Unpickling can execute code, so only a file that this user wrote is loaded."""
    # The classes of another version of ppm-zoo or of a library can raise any exception.
    with suppress(Exception):
        content = get_run_cache_path().read_bytes()
        if hashlib.sha256(content).digest() == _get_checksum_path().read_bytes():
            return pickle.loads(content)
    return None


def _compute_code_digest() -> str:
    """Return a digest of the version, and of the installed code, templates, published scores and cards."""
    directories = [Path(package.__path__[0]) for package in (harness, zoo)]
    directories += map(get_bundled_path, ("benchmarks/published", "datasets"))
    paths = (path for directory in directories for path in directory.rglob("*"))
    return compute_digest(VERSION, compute_metadata_digest(path for path in paths if path.suffix != ".pyc"))
