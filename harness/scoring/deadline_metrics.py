"""Scores the risks on a series of worklists: their calibration, and their order under a daily budget.

The input has one row for each case that is not yet late on a worklist, with the columns:

- `sequence` and `as_of`: the case id, and the worklist's time in microseconds;
- `due_time`, `age`, `sla_fraction` and `is_paused`: what the spreadsheet rules know at `as_of`;
- `is_due`: whether `due_time` is before the end of the log, which does not depend on the outcome;
- `late`: 1, 0, or NaN if the outcome is censored;
- `warning_days`: for a late case, the days from `as_of` until it became late.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.scoring.comparison import Scores
from harness.scoring.deadline_results import DeadlineScores, OrderScores, ReliabilityBin, SpreadsheetRule
from harness.scoring.metric import divide_or_default
from harness.scoring.metrics import get_metric
from harness.scoring.resampling import BLOCK_COUNT, add_block_column
from zoo.data.events import Array
from zoo.data.timezones import convert_to_local

# If a larger fraction of the cases is picked, all orders have a similar recall.
_MAX_PICKED_FRACTION = 0.8
_RELIABILITY_EDGES = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])


def compute_deadline_scores(
    rows: pd.DataFrame,
    risk: Array,
    daily_budget: int | None,
    deadline: str = "",
    config_digest: str = "",
    timezone: str | None = None,
    notes: Sequence[str] = (),
) -> DeadlineScores:
    """Score `risk`, of shape (n_rows,), beside the spreadsheet rules. At least one row must be scorable.

    Rows that are not `is_due` are dropped even if their case has ended: only the on-time ones are known.
    The default `daily_budget` is the number of late cases per worklist, as in R-precision.
    """
    all_notes, rows = [*notes, *_describe_censoring(rows)], add_block_column(rows.assign(risk=risk))
    rows = rows[rows["is_due"]].reset_index(drop=True)
    case_count, worklist_count = rows["sequence"].nunique(), rows["as_of"].nunique()
    late_case_count = rows["sequence"][rows["late"] == 1].nunique()
    budget = daily_budget or max(round(late_case_count / worklist_count), 1)
    if (picked_fraction := min(budget * worklist_count / case_count, 1)) > _MAX_PICKED_FRACTION:
        all_notes.append(
            f"The budget suffices for {picked_fraction:.0%} of the cases, so recall_at_k hardly depends "
            "on the order. Compare warning_days and auc."
        )
    known = rows[rows["late"].notna()]
    errors = known["risk"] - known["late"]
    min_bias, max_bias = (float((rows["risk"] - rows["late"].fillna(late)).mean()) for late in (1, 0))
    times = convert_to_local(rows["as_of"].agg(["min", "max"]).to_numpy(), timezone)
    first_date, last_date = times.astype("datetime64[us]").astype("datetime64[D]").astype(str).tolist()
    return DeadlineScores(
        deadline=deadline,
        config_digest=config_digest,
        daily_budget=budget,
        worklist_count=worklist_count,
        first_date=first_date,
        last_date=last_date,
        row_count=len(known),
        case_count=known["sequence"].nunique(),
        late_case_count=late_case_count,
        late_rate=float(known["late"].mean()),
        brier=float((errors**2).mean()),
        risk_bias=Scores(float(errors.mean()), block_scores=errors.groupby(known["block"]).mean().tolist()),
        risk_bias_bounds=(min_bias, max_bias),
        reliability=_compute_reliability(known),
        model_scores=_score_order(rows.assign(urgency=rows["risk"]), budget),
        rule_scores={
            rule: _score_order(rows.assign(urgency=urgency), budget)
            for rule, urgency in _compute_rule_urgencies(rows).items()
        },
        notes=all_notes,
    )


def has_scorable_rows(rows: pd.DataFrame) -> bool:
    """Return whether a row is due before the end of the log and has a known outcome."""
    return not rows.empty and bool((rows["is_due"] & rows["late"].notna()).any())


def pick_cases(rows: pd.DataFrame, column: str, daily_budget: int) -> Array:
    """Return the mask of the picked rows, shape (n_rows,).

    From each worklist, pick the `daily_budget` cases with the highest `column` that no earlier worklist has
    picked. Among equal values, the earlier due time comes first.
    """
    cases, as_of = pd.factorize(rows["sequence"], sort=True)[0], rows["as_of"].to_numpy()
    order = np.lexsort([cases, rows["due_time"], -rows[column], as_of])
    is_picked_row, is_picked_case = np.zeros((2, len(rows)), dtype=bool)
    for indices in np.split(order, np.flatnonzero(np.diff(as_of[order])) + 1):
        picked_indices = indices[~is_picked_case[cases[indices]]][:daily_budget]
        is_picked_row[picked_indices] = is_picked_case[cases[picked_indices]] = True
    return is_picked_row


def _compute_rule_urgencies(rows: pd.DataFrame) -> dict[SpreadsheetRule, pd.Series]:
    """Return the values by which each applicable rule sorts `rows`, in descending order."""
    urgencies = {
        SpreadsheetRule.OLDEST_FIRST: rows["age"],
        SpreadsheetRule.SLA_FRACTION: rows["sla_fraction"],
    }
    if rows["is_paused"].any():
        urgencies[SpreadsheetRule.SLA_FRACTION_PAUSED_LAST] = rows["sla_fraction"] - rows["is_paused"]
    return urgencies


def _score_order(rows: pd.DataFrame, daily_budget: int) -> OrderScores:
    """Compute the `ORDER_METRICS` of the order by descending `urgency`. A censored row can use the budget."""
    picked = rows[pick_cases(rows, "urgency", daily_budget) & rows["late"].notna()]
    hits, late_cases = picked[picked["late"] == 1], rows[rows["late"] == 1].drop_duplicates("sequence")
    block_medians = hits["warning_days"].groupby(hits["block"]).median().reindex(range(BLOCK_COUNT))
    return {
        "recall_at_k": _compute_fraction(hits, late_cases),
        "precision_at_k": _compute_fraction(hits, picked),
        "warning_days": Scores(float(hits["warning_days"].median()), block_scores=block_medians.tolist()),
        "auc": _compute_auc(rows[rows["late"].notna()], "urgency"),
    }


def _compute_fraction(subset: pd.DataFrame, rows: pd.DataFrame) -> Scores:
    """Divide the row count of `subset` by that of `rows`, overall and in each block."""
    subset_counts, counts = (np.bincount(table["block"], minlength=BLOCK_COUNT) for table in (subset, rows))
    block_scores = divide_or_default(subset_counts, counts, np.nan).tolist()
    return Scores(len(subset) / len(rows) if len(rows) else np.nan, block_scores=block_scores)


def _compute_auc(rows: pd.DataFrame, column: str) -> Scores:
    """Compute the ROC AUC of `column` for the outcome `late`, overall and in each block that has rows."""
    metric, y_true = get_metric("auc"), rows["late"].to_numpy(dtype=np.int64)
    inputs = {
        "truth": y_true,
        "prediction": np.ones_like(y_true),
        "probability": rows[column].to_numpy(float),
    }
    block_scores = metric.by_group(inputs, rows["block"].to_numpy()).tolist()
    return Scores(metric.compute_score(inputs), block_scores=block_scores)


def _compute_reliability(rows: pd.DataFrame) -> list[ReliabilityBin]:
    """Group `rows` by the interval of `_RELIABILITY_EDGES` that contains their risk. Omit empty intervals."""
    edges = _RELIABILITY_EDGES.tolist()
    return [
        ReliabilityBin(edges[index], edges[index + 1], len(group), *group[["risk", "late"]].mean().tolist())
        for index, group in rows.groupby(np.digitize(rows["risk"], edges[1:-1]))
    ]


def _describe_censoring(rows: pd.DataFrame) -> list[str]:
    """Format notes on the rows that are not scored, with bounds on the late rate if outcomes are censored."""
    notes, outcomes = [], rows["late"][rows["is_due"]]
    if pending_count := len(rows) - len(outcomes):
        notes.append(
            f"{pending_count:,} of {len(rows):,} rows are due after the end of the log. They are left out "
            "even if the case has ended, because only the early outcomes are known."
        )
    if censored_count := outcomes.isna().sum():
        notes.append(
            f"{censored_count:,} of {len(outcomes):,} rows have no outcome, because the case has SLA time "
            "left at the end of the log or was closed in bulk. With them, the late rate is between "
            f"{outcomes.fillna(0).mean():.1%} and {outcomes.fillna(1).mean():.1%}."
        )
    return notes
