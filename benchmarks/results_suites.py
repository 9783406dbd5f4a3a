"""Query the scores of a suite whose logs have different tasks, for the results page."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from benchmarks.results_scores import TaskResults
from harness.benchmark.suites import read_suite


class SuiteResults:
    """The results of each pair of log and task in `suite`, whose display names are `names`, in that order."""

    def __init__(self, rows: pd.DataFrame, suite: str, names: Sequence[str]) -> None:
        results = [
            TaskResults(rows, str(config.protocol), task).select([log])
            for config in read_suite(suite)[1]
            for log in config.logs
            for task in config.tasks
        ]
        self._results = {name: item for name, item in zip(names, results, strict=True) if len(item.rows)}
        self.rows = pd.concat([item.rows for item in results])

    def collect(self, method: str, *arguments: Any, **options: Any) -> pd.Series:
        """Call `method` of each pair's `TaskResults`, and index the values by display name."""
        series = {name: getattr(item, method)(*arguments, **options) for name, item in self._results.items()}
        return pd.Series({name: values.iloc[0] for name, values in series.items() if len(values)})
