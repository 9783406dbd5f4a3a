"""Score a file of another tool's predictions, and record it as a result."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from harness.common.naming import compute_digest
from harness.exchange.external_predictions import align_external_predictions
from harness.fitting.results import create_unscored_result, score_predictions
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.readers.files import read_table
from harness.problems.problem import Problem
from harness.scoring.budget import TuningBudget
from harness.store import runs
from harness.store.connection import Store
from zoo.errors import UserError

_EXTERNAL_NOTE = "Scored from a prediction file. The training is unverified, so the model cannot be champion."


def score_file(store: Store, problem: Problem, path: Path, name: str, seed: int, refit: bool) -> None:
    """Score the predictions in `path` on `problem`, and record them as the model `<name> (external)`.

    `refit` is the user's declaration that the model was also trained on the validation rows.
    """
    if not path.is_file():
        raise UserError(f"There is no file {path.absolute()}. Pass the path of a prediction table.")
    diagnostics = ReadDiagnostics()
    table = read_table(path, diagnostics=diagnostics)
    if "prediction" in diagnostics.unusable_columns and path.suffix == ".parquet":
        # `read_table` drops list columns, but Parquet stores suffix predictions as lists.
        table = pd.read_parquet(path)
    predictions = align_external_predictions(table, problem, path.name)
    model, content_hash = f"{name} (external)", int(pd.util.hash_pandas_object(predictions).sum())
    key = compute_digest(problem.benchmark_key.digest, model, seed, content_hash, refit)
    result = create_unscored_result(problem, model, seed, key)
    notes, budget = [*result.notes, _EXTERNAL_NOTE], TuningBudget(refit=refit)
    result = replace(result, notes=notes, budget=budget, refit_policy=refit)
    result = score_predictions(result, problem, predictions)
    with runs.start_result_run(store, result, predictions):
        pass
