"""Upgrades the results that earlier releases wrote to a store or to a results file.

The tables describe released formats, so they never change with the rest of the code.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from zoo.migrations import rename_keys
from zoo.registry import BUILT_IN

#: Formats 1 and 2 did not store a metric's direction. Their error metrics have these prefixes.
_ERROR_METRICS = ("mae", "rmse", "brier", "log_loss", "calibration_error", "closings_error")
#: Formats 1 to 3 stored display text in place of `UnrankedReason` and `NaiveRule`.
_UNRANKED_REASONS = {
    "": None,
    "its settings let it see the future": "lookahead",
    "the target is constant": "constant_target",
}
_NAIVE_RULES = {
    "always giving the commonest answer": "majority_class",
    "always answering the median": "median",
    "a table by the time waited": "kaplan_meier",
    "always answering zero": "zero",
    "answering the same as now": "persistence",
    "a lookup by the current activity": "activity_lookup",
}
_BACKTEST_KEYS = {
    "earlier": "selection_score",
    "later": "holdout_score",
    "later_blocks": "holdout_block_scores",
}
#: Keys of `result.json` and `outlook.json` in formats 1 to 3, in the form that `rename_keys` takes.
_RESULT_KEYS = {
    "dataset.waits": {
        "usually_until": "modal_successor",
        "share": "time_fraction",
        "open_cases": "open_case_count",
    },
    "dataset": {
        "cases": "case_count",
        "events": "event_count",
        "activities": "activity_count",
        "excluded": "excluded_columns",
        "as_published": "matches_published",
        "first_day": "start_date",
        "last_day": "end_date",
        "median_days": "median_duration_days",
        "running": "open_case_count",
        "steps": "nodes",
        "moves": "edges",
        "notes": "warnings",
        "move_days": "edge_median_days",
        "endings": "end_activity_counts",
        "waits": "waiting_times",
        "columns": "columns_by_role",
    },
    "rules.windows": _BACKTEST_KEYS,
    "windows": _BACKTEST_KEYS,
    "rules": {"folds": "fold_scores", "blocks": "block_scores", "windows": "backtest"},
    "": {
        "contest": "benchmark_key",
        "unranked": "unranked_reason",
        "by_length": "length_scores",
        "blocks": "block_scores",
        "windows": "backtest",
        "validation": "validation_scores",
        "trials": "trial_count",
        "rules": "naive_rule_scores",
        "effort": "budget",
        "recipe": "config_hash",
    },
}
_SNAPSHOT_KEYS = {
    "risks": {
        "open_cases": "open_case_count",
        "settled": "positive_count",
        "expected": "expected_positive_count",
    },
    "": {"directions": "feature_effects", "risks": "worklist"},
}


def migrate_result(content: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of a result in the current format. Unknown values are left for validation to reject."""
    if content["format"] <= 2:
        is_error = str(content["contest"]["metric"]).startswith(_ERROR_METRICS)
        content = content | {"contest": content["contest"] | {"higher_is_better": not is_error}}
    if content["format"] <= 3:
        reason = content.get("unranked", "")
        rules = [rule | {"kind": _NAIVE_RULES.get(rule["words"])} for rule in content.get("rules", [])]
        content = content | {"unranked": _UNRANKED_REASONS.get(reason, reason), "rules": rules}
        content = rename_keys(content, _RESULT_KEYS)
        content |= {"refit_policy": _infer_refit_policy(content), "is_policy_inferred": True}
    return content


def _infer_refit_policy(content: dict[str, Any]) -> bool | None:
    """Return the policy under which a result of formats 1 to 3 is comparable: whether it was refitted."""
    model, budget = str(content.get("model")), content.get("budget") or {}
    settings = (content.get("settings") or [{}])[0]
    # `baseline` was refitted by its default `refit_rows`. Any other model got it from its name or a preset.
    has_row_limit = bool(settings.get("refit_rows"))
    if re.search(r"[:,]\s*refit([_-]rows)?\s*=", model) or (has_row_limit and model != "baseline"):
        return None
    if budget.get("version"):
        return bool(budget.get("refit"))
    return has_row_limit or bool(settings.get("refit")) if settings else None


def migrate_snapshot(content: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of a report snapshot in the current format. A current one is returned as it is."""
    content = rename_keys(content, _SNAPSHOT_KEYS)
    if (worklist := content.get("worklist")) and "rows" not in worklist:
        content = content | {"worklist": worklist | {"rows": _migrate_worklist_rows(worklist)}}
    return content


def _migrate_worklist_rows(worklist: dict[str, Any]) -> dict[str, Any]:
    """Convert the two lists of cases in a snapshot of format 3 to the JSON of `WorklistRows`."""
    cases = [*worklist["riskiest"], *worklist["oldest_settled"]]
    is_positive = [index >= len(worklist["riskiest"]) for index in range(len(cases))]

    def parse_time(text: str | None) -> int | None:
        return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) if text else None

    columns = {name: [case[name] for case in cases] for name in ("risk", "reasons")}
    for name, key in (("deadline", "deadline"), ("expected", "expected_end")):
        if any(case[key] for case in cases):
            columns[name] = [parse_time(case[key]) for case in cases]
    return {
        "noun": "case",
        "ids": [case["case"] for case in cases],
        "sections": list(map(int, is_positive)),
        "is_positive": is_positive,
        "as_of": [parse_time(worklist["as_of"])] * len(cases),
        "ages": [timedelta(days=case["age_days"]).total_seconds() for case in cases],
        "idle_times": [timedelta(days=case["silence_days"]).total_seconds() for case in cases],
        "activities": [case["state"] for case in cases],
        "notes": [case["note"] for case in cases],
        "models": [{"question": "", "columns": columns}],
    }


def is_config_hash_implied(model: str) -> bool:
    """Return whether a result of `model` in format 1 or 2, which has no `config_hash`, matches any.

    That holds for built-in models only, because the code of a user's model may have changed since.
    """
    return model.partition(":")[0] in BUILT_IN


def migrate_run_tags(tags: dict[str, str], params: dict[str, str]) -> dict[str, str]:
    """Return a result run's `tags`. Formats 1 to 3 have no `lineage`, so each data fingerprint is its own."""
    return {"lineage": params["fingerprint"]} | tags


def migrate_version_tags(tags: dict[str, str], metric: str) -> dict[str, str]:
    """Return a model version's `tags`. Formats 1 and 2 have no `metric` tag, and match any `metric`."""
    return {"metric": metric} | tags
