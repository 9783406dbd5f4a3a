"""Build the results page's tables for the collaborative, resource and SNAP papers."""

import numpy as np
import pandas as pd

from benchmarks.results_scores import TaskResults
from benchmarks.results_table import NAIVE_RULE, build_paper_scores
from harness.common.naming import split_settings
from harness.reporting.papers import collaborative
from harness.scoring.selection import BASELINE_MODEL


def _get_encoding(model: str) -> str:
    """Return the encoding of `model`, or its preset, which determines the encoding."""
    settings = split_settings(model)[1]
    return settings.get("preset") or settings.get("encoding", "default")


def strip_settings(rows: pd.DataFrame) -> pd.DataFrame:
    """Replace each model specification in `rows` with its family name."""
    return rows.assign(model=[split_settings(model)[0] for model in rows["model"]])


def compare_collaborative(rows: pd.DataFrame, encoding: str) -> pd.DataFrame:
    """Compare our best model by validation score with the best published score, by (log, task).

    Only models with `encoding` are candidates. Tasks with a constant target are excluded.
    """
    records = []
    for task in sorted(set(rows.loc[rows["protocol"] == collaborative.PROTOCOL, "task"])):
        results = TaskResults(rows, collaborative.PROTOCOL, task)
        candidates = [model for model in results.models if _get_encoding(model) == encoding]
        candidates = [model for model in candidates if model != BASELINE_MODEL]
        scores, published = results.pivot_scores(), results.get_published_scores()
        selected = results.select(models=candidates).find_best_models("validation")
        outcomes = {model: results.compare_with_published(model) for model in set(selected)}
        naive_outcomes = {model: results.compare_with_model(model, NAIVE_RULE) for model in outcomes}
        for log, model in selected.items():
            score, baseline = scores.loc[log, model], scores.loc[log].get(BASELINE_MODEL, np.nan)
            higher_is_better = results.is_higher_better(log)
            if log not in published or baseline == float(higher_is_better):
                continue
            records.append(
                {"log": log, "task": task, "model": split_settings(model)[0], "score": score}
                | {"published": published[log], "outcome": outcomes[model][log], "baseline": baseline}
                | {"naive_score": scores.loc[log].get(NAIVE_RULE, np.nan)}
                | {"naive_outcome": naive_outcomes[model].get(log)}
                | {"is_worse": score < published[log] if higher_is_better else score > published[log]}
            )
    columns = ["log", "task", "model", "score", "published", "outcome", "is_worse"]
    columns += ["baseline", "naive_score", "naive_outcome"]
    return pd.DataFrame(records, columns=columns).set_index(["log", "task"]).sort_index()


def select_log(comparisons: pd.DataFrame, log: str) -> pd.DataFrame:
    """Return the rows of `compare_collaborative` for `log`, indexed by task."""
    return comparisons[comparisons.index.get_level_values("log") == log].droplevel("log")


def select_collaborative(rows: pd.DataFrame, *encodings: str) -> pd.DataFrame:
    """Select the collaborative results of the models whose encoding or preset is one of `encodings`."""
    rows = rows[(rows["protocol"] == collaborative.PROTOCOL) & (rows["model"] != NAIVE_RULE)]
    return rows[rows["model"].map(_get_encoding).isin(encodings)]


def select_timed_results(rows: pd.DataFrame, encoding: str) -> pd.DataFrame:
    """Select the untuned models with `encoding` that were timed on all tasks of a log."""
    rows = select_collaborative(rows, encoding)
    rows = rows[(rows["seed"] == 0) & ~rows["tuned"]]
    rows = rows[rows["fitted_tasks"].notna() & (rows["model"] != BASELINE_MODEL)]
    return rows[
        rows.groupby(["dataset", "model"])["task"].transform("size") == len(collaborative.list_tasks())
    ]


def format_costs(timed_rows: pd.DataFrame) -> pd.DataFrame:
    """Format the total fit seconds and peak memory (GB, in parentheses) as a table of models by logs."""
    groups = strip_settings(timed_rows).groupby(["model", "dataset"])
    return pd.Series(
        {key: collaborative.format_cost(build_paper_scores(rows)) for key, rows in groups}
    ).unstack()


def select_preset_models(models: list[str]) -> list[str]:
    """Return the model specifications that have a `preset` setting."""
    return [model for model in models if "preset" in split_settings(model)[1]]
