"""Find stored results that a benchmark can reuse instead of recomputing them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from mlflow.entities import Run

from harness.scoring.budget import DEFAULTS_LABEL
from harness.scoring.results import BenchmarkKey, Result
from harness.store import runs
from harness.store.connection import Store
from harness.store.registry import get_versions_by_run


@dataclass(frozen=True)
class ReusableResults:
    """The runs of one benchmark, fetched in one query. A query per result would dominate a rerun's time."""

    store: Store
    #: The finished runs whose model version still exists, by result key.
    finished_runs: dict[str, Run]
    #: The id of the most recently requested run, by result group key.
    latest_run_ids: dict[str, str]

    @classmethod
    def from_store(cls, store: Store, benchmark_key: BenchmarkKey) -> Self:
        """Fetch the runs and model versions of `benchmark_key`."""
        benchmark_runs = runs.search_runs(store, contest=benchmark_key.digest)
        versions = get_versions_by_run(store, benchmark_runs)
        finished_runs = {
            run.data.tags.get("key", ""): run
            for run in reversed(benchmark_runs)
            if run.info.status == "FINISHED"
            and ("model_version" not in run.data.tags or run.info.run_id in versions)
        }
        oldest_first = reversed(runs.select_result_runs(benchmark_runs))
        return cls(store, finished_runs, {run.data.tags["slot"]: run.info.run_id for run in oldest_first})

    def iter_results(self, model: str, is_tuned: bool) -> Iterator[Result]:
        """Load the results of `model` that were fitted in this store: the tuned ones, or else the others."""
        for run in runs.select_result_runs(list(self.finished_runs.values())):
            params = run.data.params
            is_fitted = params.get("ppm_zoo_version") and params["trials"] != "0"
            if (
                is_fitted
                and params["model"] == model
                and params["effort"].startswith(DEFAULTS_LABEL) != is_tuned
            ):
                yield Result.from_json(runs.load_json_artifact(self.store, run.info.run_id, "result.json"))

    def reuse_result(self, result: Result) -> bool:
        """Return whether a finished run has `result.key`. If so, mark it as the most recently requested."""
        if (run := self.finished_runs.get(result.key)) is None:
            return False
        if self.latest_run_ids.get(runs.get_result_group_key(result)) == run.info.run_id:
            runs.touch_run(self.store, run.info.run_id)
        else:
            runs.activate_result(self.store, result, run.info.run_id)
        return True


@dataclass(frozen=True)
class RequestedResults:
    """Replaces `ReusableResults` in a dry run, which lists a plan's result keys without using the store."""

    keys: list[str] = field(default_factory=list)

    def reuse_result(self, result: Result) -> bool:
        """Append the key of `result` to `keys`, and return true, so that nothing is fitted."""
        self.keys.append(result.key)
        return True
