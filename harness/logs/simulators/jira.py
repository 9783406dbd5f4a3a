"""Simulates a Jira-style export: an issue table as of the export, and a changelog of field changes."""

import numpy as np
import pandas as pd

_START_TIME = pd.Timestamp("2024-01-01")
_PRIORITIES, _ASSIGNEES = np.array(["High", "Low"]), np.array(["ana", "ben", "chloe", "dev"])
_MEAN_STEP_DAYS = np.array([1.0, 3.0])


def simulate_jira_export(cases: int, seed: int = 0, days: float = 180.0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate `cases` issues that arrive over `days` days. Return the issue table and the changelog.

    An issue is assigned, and passes through In Progress to Done. A third of the issues are also reassigned
    and wait once. The export is at the end of the last day.
    """
    rng = np.random.default_rng(seed)
    ids, priority = np.arange(cases) + 10_001, rng.integers(len(_PRIORITIES), size=cases)
    created_days = np.sort(rng.uniform(0, days, cases))
    first, second = _ASSIGNEES[rng.integers(len(_ASSIGNEES), size=(2, cases))]
    all_cases, waits = np.ones(cases, dtype=bool), rng.random(cases) < 1 / 3
    steps = [
        ("assignee", None, first, all_cases),
        ("status", "Open", "In Progress", all_cases),
        ("status", "In Progress", "Waiting", waits),
        ("assignee", first, second, waits),
        ("status", "Waiting", "In Progress", waits),
        ("status", "In Progress", "Done", all_cases),
    ]
    parts, change_days = [], created_days
    for field, old_value, new_value, has_step in steps:
        change_days = change_days + has_step * (0.01 + rng.exponential(_MEAN_STEP_DAYS[priority]))
        columns = {"issueid": ids, "created": _to_timestamps(change_days), "field": field}
        step = pd.DataFrame(columns | {"fromString": old_value, "toString": new_value})
        parts.append(step[has_step & (change_days < days)])
    changelog = pd.concat(parts).sort_values("created", ignore_index=True)

    final_values = changelog.groupby(["field", "issueid"])["toString"].last()
    resolved = changelog[changelog["toString"] == "Done"].set_index("issueid")["created"]
    issues = {
        "id": ids,
        "created": _to_timestamps(created_days),
        "priority": _PRIORITIES[priority],
        "status": final_values["status"].reindex(ids).fillna("Open").array,
        "assignee": final_values["assignee"].reindex(ids).array,
        "resolved": resolved.reindex(ids).array,
        "comment_count": rng.poisson(changelog["issueid"].value_counts().reindex(ids, fill_value=0)),
    }
    return pd.DataFrame(issues), changelog


def _to_timestamps(days: np.ndarray) -> pd.DatetimeIndex:
    return _START_TIME + pd.to_timedelta(np.round(days * 86_400), unit="s")
