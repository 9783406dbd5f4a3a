"""Query the scores of one task and protocol, and compare them, for the results page."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd

from benchmarks.results_table import NAIVE_RULE
from harness.leaderboard.published import PublishedScore, load_published_scores
from harness.scoring.comparison import Scores, SignificanceTest, compare_scores, compute_fold_p_value
from harness.scoring.metrics import get_metric
from harness.scoring.selection import BASELINE_MODEL
from zoo.registry import BUILT_IN

#: The suffix of the name of a log that was benchmarked with its leaky columns.
LEAKY_SUFFIX = "-hindsight"


class TaskResults:
    """The result rows of one task and protocol. Returned series are indexed by log, and omit logs without
    a result.
    """

    def __init__(self, rows: pd.DataFrame, protocol: str, task: str) -> None:
        self.protocol, self.task = protocol, task
        self._all_rows = rows[(rows["protocol"] == protocol) & (rows["task"] == task)]
        # As in the leaderboard, a tuned result supersedes the untuned one.
        has_tuned_result = self._all_rows.groupby(["dataset", "model"])["tuned"].transform("max")
        self.rows = self._all_rows[self._all_rows["tuned"] == has_tuned_result]
        self._primary_metrics = dict(zip(self.rows["dataset"], self.rows["metric"], strict=True))

    def _with_rows(self, rows: pd.DataFrame) -> Self:
        return type(self)(rows, self.protocol, self.task)

    def select(self, logs: Iterable[str] | None = None, models: Iterable[str] | None = None) -> Self:
        """Restrict the results to `logs` and `models`, where given. The naive rule is always retained."""
        rows = self._all_rows if logs is None else self._all_rows[self._all_rows["dataset"].isin(list(logs))]
        return self._with_rows(rows if models is None else rows[rows["model"].isin([*models, NAIVE_RULE])])

    def select_tuned(self, expected: bool = True) -> Self:
        """Select the tuned results, or the untuned ones if `expected` is false. The naive rule is
        retained.
        """
        rows = self._all_rows
        return self._with_rows(rows[(rows["tuned"] == expected) | (rows["model"] == NAIVE_RULE)])

    def select_leaky(self, expected: bool = True) -> Self:
        """Select the results with leaky columns (without `LEAKY_SUFFIX`), or the others if `expected` is
        false.
        """
        rows = self._all_rows[self._all_rows["dataset"].str.endswith(LEAKY_SUFFIX) == expected]
        return self._with_rows(rows.assign(dataset=rows["dataset"].str.removesuffix(LEAKY_SUFFIX)))

    @property
    def models(self) -> list[str]:
        return sorted(set(self.rows["model"]) - {NAIVE_RULE})

    @property
    def default_models(self) -> list[str]:
        """The built-in models that ran with default settings, in registry order."""
        return [name for name in BUILT_IN if name in self.models]

    def list_logs(self, model: str) -> list[str]:
        """Return the logs on which `model` has a score."""
        return self.get_scores(model).index.tolist()

    def pivot_scores(self, column: str = "folds") -> pd.DataFrame:
        """Return the mean of `column` (by default the primary metric) as a table of logs by models."""
        means = [np.mean(cell) if np.size(cell) else np.nan for cell in self.rows[column]]
        return self.rows.assign(mean=np.array(means, float)).pivot_table("mean", "dataset", "model")

    def get_scores(self, model: str, column: str = "folds") -> pd.Series:
        """Return the mean of `column` for `model`, by log."""
        return self.pivot_scores(column).get(model, pd.Series(dtype=float)).dropna()

    def count_seeds(self, model: str) -> pd.Series:
        """Return the number of seeds of `model` by log, as strings."""
        return self.rows[self.rows["model"] == model].groupby("dataset")["seed"].nunique().astype(str)

    def get_naive_scores(self) -> pd.Series:
        """Return the score of the best naive rule, for the logs that have one."""
        return self.get_scores(NAIVE_RULE)

    def is_higher_better(self, log: str) -> bool:
        return get_metric(self._primary_metrics[log]).higher_is_better

    def _rank_models(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Rank the models of `scores` within each log. The best has rank 1, and ties share the mean rank."""
        signs = [-1 if self.is_higher_better(log) else 1 for log in scores.index]
        return scores.drop(columns=NAIVE_RULE, errors="ignore").mul(signs, axis="index").rank(axis="columns")

    def find_best_models(self, column: str = "folds") -> pd.Series:
        """Return the name of the model with the best value of `column`, by log."""
        return self._rank_models(self.pivot_scores(column)).dropna(how="all").idxmin(axis="columns")

    def compute_mean_ranks(self) -> pd.Series:
        """Return the mean rank of each model that ran on every log, best first."""
        return self._rank_models(self.pivot_scores().dropna(axis="columns")).mean().sort_values(kind="stable")

    def get_paired_scores(self, log: str, model: str, column: str = "folds") -> Scores:
        """Return the fold scores and, for the primary metric, the block scores, averaged over seeds."""
        rows = self.rows[(self.rows["dataset"] == log) & (self.rows["model"] == model)]
        folds = np.mean(rows[column].tolist(), axis=0)
        blocks = np.mean(rows["blocks"].tolist(), axis=0).tolist() if column == "folds" else []
        return Scores(float(folds.mean()), folds.tolist(), blocks)

    def _compute_outcomes(
        self, model: str, reference: dict[str, Scores], column: str, test: SignificanceTest = "wilcoxon"
    ) -> pd.Series:
        outcomes = {}
        for log in self.get_scores(model, column).index:
            if log in reference:
                scores = self.get_paired_scores(log, model, column)
                comparison = compare_scores(scores, reference[log], self.is_higher_better(log), test=test)
                outcomes[log] = comparison.outcome
        return pd.Series(outcomes, dtype="str")

    def compare_with_model(
        self, model: str, reference: str | pd.Series, source: Self | None = None
    ) -> pd.Series:
        """Return the outcome (win, tie, loss or untested) of `model` on each log where both have a score.

        `reference` is a model name, or a series of them by log. Its scores come from `source`, or `self`.
        """
        source = source or self
        if isinstance(reference, str):
            reference = pd.Series(reference, source.list_logs(reference))
        scores = {log: source.get_paired_scores(log, name) for log, name in reference.to_dict().items()}
        return self._compute_outcomes(model, scores, "folds")

    def compare_with_naive(self, model: str) -> pd.Series:
        """Return the outcomes against the best naive rule, or against `baseline` on logs without one."""
        outcomes = self.compare_with_model(model, NAIVE_RULE)
        return outcomes.combine_first(self.compare_with_model(model, BASELINE_MODEL))

    def describe_naive_reference(self, model: str) -> str:
        """Describe the reference that `compare_with_naive` uses for `model`."""
        logs_without_rule = self.get_scores(model).index.difference(self.get_naive_scores().index)
        if len(logs_without_rule) == len(self.get_scores(model)):
            return "`baseline`"
        exception = f" (on {format_names(logs_without_rule)}, `baseline`)" if len(logs_without_rule) else ""
        return f"the best naive rule{exception}"

    def find_best_published(
        self, metric: str = "", confirmed_only: bool = False, approach: str = "", requires_folds: bool = False
    ) -> dict[str, PublishedScore]:
        """Return the best published score of `metric` (by default the primary metric) by log.

        `confirmed_only` requires a score on the same test samples as ours, `approach` a specific approach,
        and `requires_folds` published fold values.
        """
        best_by_log = {}
        for log, primary_metric in self._primary_metrics.items():
            candidates = [
                published
                for published in load_published_scores(self.protocol).get((log, self.task), [])
                if published.metric == (metric or primary_metric)
                and approach in ("", published.approach)
                and not (confirmed_only and published.caveat)
                and (published.fold_scores or not requires_folds)
            ]
            if candidates:
                select_best = max if get_metric(metric or primary_metric).higher_is_better else min
                best_by_log[log] = select_best(candidates, key=lambda published: published.mean)
        return best_by_log

    def get_published_scores(
        self, metric: str = "", confirmed_only: bool = False, approach: str = ""
    ) -> pd.Series:
        """Return the mean of each score from `find_best_published`."""
        best_by_log = self.find_best_published(metric, confirmed_only, approach)
        return pd.Series({log: score.mean for log, score in best_by_log.items()}, dtype=float)

    def get_published_approaches(self) -> pd.Series:
        """Return the name of the approach with the best published score, by log."""
        return pd.Series({log: score.approach for log, score in self.find_best_published().items()})

    def compare_with_published(
        self, model: str, confirmed_only: bool = False, approach: str = "", column: str = "folds"
    ) -> pd.Series:
        """Return the outcomes against the best published primary metric. `column` selects our variant of
        that metric.
        """
        best_by_log = self.find_best_published("", confirmed_only, approach)
        references = {log: published.scores for log, published in best_by_log.items()}
        return self._compute_outcomes(model, references, column, "t")

    def compare_published_folds(self, model: str) -> pd.DataFrame:
        """Test by log whether `model` is better than the best published score that has fold values."""
        best_by_log, rows = self.find_best_published(requires_folds=True), {}
        for log in self.get_scores(model).index.intersection(list(best_by_log)):
            scores, reference = self.get_paired_scores(log, model), best_by_log[log].scores
            p_value = compute_fold_p_value(scores, reference, self.is_higher_better(log))
            approach = best_by_log[log].approach + (" (indicative)" if best_by_log[log].caveat else "")
            rows[log] = scores.mean, reference.mean, approach, p_value
        return pd.DataFrame.from_dict(rows, "index", columns=["ours", "published", "approach", "one-sided p"])

    def format_provenance(self, *models: str) -> str:
        return format_provenance(self.select(models=models or None).rows)


def format_provenance(rows: pd.DataFrame) -> str:
    """Format the note under a table: the tuning budget, origin and hardware of `rows`."""
    labels = {"effort": "Effort:", "origin": "From", "hardware": "Run on"}
    return " ".join(
        f"{label} {_summarize_column(rows[rows[name] != ''], name)}."
        for name, label in labels.items()
        if (rows[name] != "").any()
    )


def _summarize_column(rows: pd.DataFrame, column: str) -> str:
    """Describe the values of `column`: each exception with its models and logs, then the most common
    value.
    """
    mode, exceptions = rows[column].value_counts().sort_index().idxmax(), []
    for text, text_rows in rows[rows[column] != mode].groupby(column):
        models: dict[str, list[str]] = defaultdict(list)
        for model, logs in text_rows.groupby("model")["dataset"]:
            is_on_all_logs = len(logs) == (rows["model"] == model).sum()
            models["" if is_on_all_logs else f" on {format_names(sorted(set(logs)))}"].append(str(model))
        scopes = [format_names(names) + log_suffix for log_suffix, names in models.items()]
        if len(text_rows) == rows["dataset"].isin(text_rows["dataset"]).sum():
            scopes = [f"on {format_names(sorted(set(text_rows['dataset'])))}"]
        exceptions.append(f"{text} ({'; '.join(scopes)})")
    return "; ".join([*exceptions, f"otherwise {mode}"]) if exceptions else str(mode)


def format_names(names: Iterable[str]) -> str:
    """Join `names` in code font, as in "`a`, `b` and `c`"."""
    quoted = [f"`{name}`" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
