"""Selects the results that are ranked when a model was run more than once on a benchmark.

Every function expects its input ordered by request time, newest first.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from harness.migrations import is_config_hash_implied
from harness.scoring.results import Result


def select_active_result(results: Sequence[Result]) -> Result:
    """Select the active one of a model's `results`.

    It has the largest tuning budget among those with the newest result's configuration; ties go to the
    newest. Failed results are ignored unless all failed.
    """
    candidates = [result for result in results if result.status != "failed"] or results
    same_config = [result for result in candidates if _has_same_config(result, candidates[0])]
    return max(same_config, key=lambda result: (result.trial_count, result.budget.time_budget or math.inf))


def group_active_seeds(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Map each model to the finished results that can be averaged with its active result, sorted by seed."""
    results_by_model = defaultdict(list)
    for result in results:
        if result.status == "finished":
            results_by_model[result.model].append(result)
    groups = {}
    for model, model_results in results_by_model.items():
        active = select_active_result(model_results)
        replicates = [result for result in model_results if _is_replicate(result, active)]
        groups[model] = sorted(replicates, key=lambda result: result.seed)
    return groups


def select_newest_data[T](
    newest_first: Iterable[T],
    get_fields: Callable[[T], Mapping[str, object]],
    match_fields: Sequence[str] = (),
) -> list[T]:
    """Return the items that have the fingerprint of the newest item with their dataset, task and protocol.

    Args:
        get_fields: Returns the fields of an item's `BenchmarkKey`.
        match_fields: Further fields that must equal those of the newest item.
    """
    newest: dict[tuple[object, ...], list[object]] = {}
    selected_items = []
    for item in newest_first:
        fields = get_fields(item)
        version = [fields[name] for name in ("fingerprint", *match_fields)]
        if newest.setdefault((fields["dataset"], fields["task"], fields["protocol"]), version) == version:
            selected_items.append(item)
    return selected_items


def select_refit_policy(results: Iterable[Result]) -> bool | None:
    """Return the refit policy of a ranking: that of the newest run, or `None` if no run recorded one.

    External results decide only if no model was fitted in this store.
    """
    finished = [result for result in results if result.status == "finished"]
    candidates = [result for result in finished if result.validation_scores] or finished
    policies = (result.refit_policy for result in candidates if not result.is_policy_inferred)
    return next((policy for policy in policies if policy is not None), None)


def _has_same_config(result: Result, newest: Result) -> bool:
    if result.refit_policy != newest.refit_policy:
        return False
    if not (result.validation_scores and newest.validation_scores):
        # A result without a fit in this store has no tuning budget to compare.
        return result is newest
    if result.config_hash and newest.config_hash:
        return result.config_hash == newest.config_hash
    return result is newest or is_config_hash_implied(result.model)


def _is_replicate(result: Result, active: Result) -> bool:
    """Return whether `result` has the tuning budget, origin and configuration of `active`."""
    same_budget = replace(result.budget, hardware="") == replace(active.budget, hardware="")
    # Results without a recorded budget are compared by their trial count.
    same_trials = bool(result.budget.version) or result.trial_count == active.trial_count
    same_origin = bool(result.validation_scores) == bool(active.validation_scores)
    return same_budget and same_trials and same_origin and result.config_hash == active.config_hash
