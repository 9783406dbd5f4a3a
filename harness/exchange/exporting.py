"""Export a store's results to a results file, which another store can import."""

import pandas as pd

from harness.exchange.results_file import is_results_file, write_results
from harness.io.writer import OutputFile
from harness.scoring.active_results import group_active_seeds, select_newest_data
from harness.scoring.predictions import drop_class_columns
from harness.scoring.result_filter import ResultFilter
from harness.scoring.results import Result
from harness.store import runs
from harness.store.connection import Store
from harness.store.runs import ResultRecord
from zoo.errors import UserError

IMPORTED_KEY_PREFIX = "imported-"


def export_results(store: Store, output: OutputFile, result_filter: ResultFilter) -> pd.DataFrame:
    """Write the store's ranked results, except imported ones, to `output`. Return one row per result."""
    path = output.path
    if path.suffix.lower() != ".zip":
        raise UserError(f"The output file must have the suffix .zip, but is {path.name}.")
    if path.exists() and not is_results_file(path):
        raise UserError(f"{path} is not a results file, and its content would be lost. Choose another path.")
    records = runs.load_active_results(store)
    records = [record for record in records if not record.result.key.startswith(IMPORTED_KEY_PREFIX)]
    if not (ranked_results := _select_ranked_results(records)):
        raise UserError(
            f"The store {store.display_uri} holds no results, or only imported ones. Run `ppm-zoo benchmark`."
        )
    results = result_filter.filter_results(ranked_results)
    run_ids = {record.result.key: record.run_id for record in records}
    with output.write() as temporary_path:
        tables = (drop_class_columns(runs.load_predictions(store, run_ids[result.key])) for result in results)
        write_results(temporary_path, results, tables)
    rows = [vars(result.benchmark_key) | {"model": result.model, "seed": result.seed} for result in results]
    return pd.DataFrame(rows, columns=["dataset", "task", "protocol", "model", "seed"])


def _select_ranked_results(records: list[ResultRecord]) -> list[Result]:
    """Select the results that the leaderboard shows: those on each benchmark's newest data and versions."""
    newest_first = sorted(records, key=lambda record: -record.last_requested_at)
    keys = [record.result.benchmark_key for record in newest_first]
    results = []
    for key in sorted(set(select_newest_data(keys, vars, match_fields=("task_version", "protocol_version")))):
        benchmark_results = [record.result for record in records if record.result.benchmark_key == key]
        for _, seed_results in sorted(group_active_seeds(benchmark_results).items()):
            results += seed_results
    return results
